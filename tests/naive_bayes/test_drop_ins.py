"""The four naive Bayes estimators that have a scikit-learn namesake."""

import numpy as np
import pytest
import sklearn.naive_bayes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.datasets import load_digits

from skcours.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB


@pytest.fixture
def counts():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 90)
    return rng.poisson(0.5 + np.outer(y, rng.random(6))), y, rng.uniform(0.2, 3, 90)


@pytest.mark.parametrize("order", "CF")
def test_gaussian_sums_float32_in_float64(counts, order):
    X, y, weights = counts
    X = np.asarray(1e4 + X / 7, np.float32, order)
    narrow, wide = (GaussianNB().fit(rows, y, weights) for rows in (X, X.astype(float)))
    assert_array_equal(narrow.predict_log_proba(X), wide.predict_log_proba(X.astype(float)))


def test_gaussian_is_the_likelihood_estimate(counts):
    X, y, weights = counts
    model = GaussianNB(var_smoothing=0).fit(X, y, weights)
    for k in range(3):
        mean = np.average(X[y == k], axis=0, weights=weights[y == k])
        variance = np.average((X[y == k] - mean) ** 2, axis=0, weights=weights[y == k])
        assert_allclose(model.theta_[k], mean)
        assert_allclose(model.var_[k], variance)
        terms = stats.norm.logpdf(X, mean, variance**0.5)
        prior = weights[y == k].sum() / weights.sum()
        assert_allclose(model.contributions(X)[:, k], terms)
        assert_allclose(model.predict_joint_log_proba(X)[:, k], terms.sum(axis=1) + np.log(prior))


@pytest.mark.parametrize(
    ("cls", "parameters"),
    [
        (GaussianNB, {"var_smoothing": 0, "priors": [0.2, 0.3, 0.5]}),
        (MultinomialNB, {"alpha": np.linspace(0.1, 2, 6), "fit_prior": False}),
        (MultinomialNB, {}),
        (BernoulliNB, {"binarize": 1.0, "alpha": 0.3, "class_prior": [1, 2, 3]}),
        (CategoricalNB, {"min_categories": 12}),
        (CategoricalNB, {"alpha": 0.1}),
    ],
)
def test_agrees_with_scikit_learn(counts, cls, parameters):
    ours = cls(**parameters).fit(*counts)
    theirs = getattr(sklearn.naive_bayes, cls.__name__)(**parameters).fit(*counts)
    X = counts[0]
    for method in ("predict_joint_log_proba", "predict_log_proba", "predict_proba", "predict"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-12)
    log_prior = ours.predict_joint_log_proba(X) - ours.contributions(X).sum(axis=2)
    assert_allclose(log_prior, np.tile(ours._log_prior(), (len(X), 1)), atol=1e-12)


def test_a_huge_noise_column_does_not_drown_a_good_one():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = np.c_[y + 0.05 * rng.normal(size=200), 1e7 * rng.normal(size=200)]
    model = GaussianNB().fit(X, y)
    assert model.score(X, y) == 1
    within = np.array([X[y == k].var(axis=0) for k in range(2)])
    assert_allclose(model.var_, within, rtol=2e-3)
    assert_allclose(model.var_floor_, [1e-3 * within[:, 0].mean(), 1e-9 * X[:, 1].var()])
    assert model.epsilon_ == model.var_floor_[1]


@pytest.mark.parametrize("smoothing", [1e-9, 1e-2])
def test_pixels_share_the_floor_of_scikit_learn(smoothing):
    X, y = load_digits(return_X_y=True)
    ours = GaussianNB(var_smoothing=smoothing).fit(X[::2], y[::2])
    theirs = sklearn.naive_bayes.GaussianNB(var_smoothing=smoothing).fit(X[::2], y[::2])
    varies = X[::2].var(axis=0) > 0
    assert_allclose(ours.var_[:, varies], theirs.var_[:, varies])
    assert_allclose(ours.predict_proba(X[1::2]), theirs.predict_proba(X[1::2]), atol=1e-6)


@pytest.mark.parametrize("value", [0.0, 0.1, 1.7e9 + 0.1])
def test_constant_columns_give_the_priors(value):
    model = GaussianNB().fit(np.full((4, 2), value), [0, 1, 1, 1])
    assert_allclose(model.predict_proba([[value, value], [5, -5]]), [[0.25, 0.75]] * 2)


def test_a_class_without_spread_is_a_spike():
    model = GaussianNB(var_smoothing=0).fit([[1], [1], [0], [3]], [0, 0, 1, 1])
    assert_allclose(model.predict_proba([[1], [1.001]]), [[1, 0], [0, 1]], atol=1e-12)


def test_values_whose_squares_underflow_are_refused(counts):
    with pytest.raises(ValueError, match="too small"):
        GaussianNB().fit(counts[0] * 1e-200, counts[1])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_zero_counts_without_smoothing(form):
    X, y = form([[2, 0, 0], [0, 1, 0], [1, 1, 0]]), [0, 1, 1]
    new = form([[1, 0, 0], [0, 1, 0], [0, 0, 1]])
    # The last row is impossible in both classes, and gets the priors.
    expected = [[0.6, 0.4], [0, 1], [1 / 3, 2 / 3]]
    assert_allclose(MultinomialNB(alpha=0).fit(X, y).predict_proba(new), expected)
    assert_allclose(BernoulliNB(alpha=0).fit(X, y).predict_proba(new), [[1, 0], *expected[1:]])


def test_categorical_without_smoothing_gives_the_frequencies():
    model = CategoricalNB(alpha=0).fit([[0], [0], [1], [2]], [0, 0, 0, 1])
    assert_allclose(np.exp(model.feature_log_prob_[0]), [[2 / 3, 1 / 3, 0], [0, 0, 1]])
    assert_array_equal(model.predict([[1], [2]]), [0, 1])


@pytest.mark.parametrize("error", [ValueError, IndexError])
def test_categorical_names_an_unknown_code(error):
    with pytest.raises(error, match="index 5 is out of bounds for column 1"):
        CategoricalNB().fit([[0, 0], [1, 1]], [0, 1]).predict([[0, 5]])


def test_bernoulli_needs_flags_when_it_does_not_binarize():
    with pytest.raises(ValueError, match="between 0 and 1"):
        BernoulliNB(binarize=None).fit([[3], [0]], [0, 1])
