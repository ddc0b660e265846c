import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor

from skcours.datasets import make_cosine
from skcours.model_selection import resample_bias_variance, simulate_bias_variance

X, _ = make_cosine(12)


class PolynomialFit(RegressorMixin, BaseEstimator):
    def __init__(self, degree):
        self.degree = degree

    def fit(self, X, y):
        self.polynomial_ = Polynomial.fit(X[:, 0], y, self.degree)
        return self

    def predict(self, X):
        return self.polynomial_(X[:, 0])


@pytest.mark.parametrize(
    ("degree", "squared_bias"), [(1, 0.534722), (2, 0.055305), (4, 0.000466), (11, 0)]
)
def test_the_cosine_example(degree, squared_bias):
    model = PolynomialFit(degree)
    exact = simulate_bias_variance(model, np.cos, X, noise_variance=0, n_repeats=2)
    assert exact.squared_bias == pytest.approx(squared_bias, abs=1e-6)

    terms = simulate_bias_variance(
        model, np.cos, X, noise_variance=0.08, n_repeats=500, random_state=0
    )
    assert terms.variance == pytest.approx(0.08 * (degree + 1) / 12, rel=0.1)
    assert terms.squared_bias == pytest.approx(squared_bias, abs=1e-3)
    # The error is measured on fresh targets, so nothing forces these sums.
    assert terms.error == pytest.approx(terms.squared_bias + terms.variance + terms.noise, rel=0.04)
    each = terms.pointwise
    assert_allclose(each["error"], each["squared_bias"] + each["variance"] + 0.08, rtol=0.25)


def test_drawn_inputs_add_their_own_variance():
    terms = simulate_bias_variance(
        DummyRegressor(),
        np.ravel,
        lambda generator: generator.normal(size=(10, 1)),
        [[0.0], [2.0]],
        noise_variance=1,
        n_repeats=400,
        random_state=0,
    )
    assert terms.variance == pytest.approx((1 + 1) / 10, rel=0.2)
    assert_allclose(terms.pointwise["squared_bias"], [0, 4], atol=0.25)


def test_resampling_gives_the_variance_of_a_mean():
    train, test = make_cosine(40, random_state=0), make_cosine(30, random_state=1)
    frame, target = pd.DataFrame(train[0]), pd.Series(train[1], index=range(40, 80))
    terms = resample_bias_variance(DummyRegressor(), frame, target, *test, random_state=0)
    assert terms.variance == pytest.approx(train[1].var() / 40, rel=0.25)
    each = terms.pointwise
    assert_allclose(each["error"], each["variance"] + each["squared_bias_plus_noise"])
    assert (terms.squared_bias, terms.noise) == (None, None)


def test_workers_change_nothing():
    def predictions(n_jobs):
        options = {"noise_variance": 1, "n_repeats": 8, "n_jobs": n_jobs, "random_state": 3}
        return simulate_bias_variance(PolynomialFit(2), np.cos, X, **options).predictions

    with parallel_config("threading"):
        assert_array_equal(predictions(1), predictions(2))


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="needs a regressor"):
        resample_bias_variance(DummyClassifier(), X, np.ones(12), X, np.ones(12))
    with pytest.raises(ValueError, match="give `X_test`"):
        simulate_bias_variance(DummyRegressor(), np.cos, lambda _: X, noise_variance=1)
