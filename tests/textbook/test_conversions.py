import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

from skcours import textbook
from skcours.linear_model import LogisticRegression


def test_kernel_widths():
    assert_allclose([textbook.sigma_to_gamma(s**0.5) for s in (0.25, 1, 2)], [2, 0.5, 0.25])
    assert textbook.sigma_to_gamma(2, convention="parzen") == 0.25
    assert textbook.gamma_to_sigma(0.25, convention="parzen") == 2
    assert textbook.gamma_to_sigma(0.125) == 2


def test_the_two_meanings_of_the_mixture():
    regression = textbook.lambda_to_alpha(**textbook.split_lambda(6, l1_share=0.2), n_samples=50)
    assert regression == pytest.approx({"alpha": 6 * 1.8 / 100, "l1_ratio": 0.2 / 1.8})
    logistic = textbook.lambda_to_C(**textbook.split_lambda(6, l2_share=0.2), n_classes=3)
    assert logistic == pytest.approx({"C": 1 / (6 * 1.2), "l1_ratio": 0.8 / 1.2})
    with pytest.raises(ValueError, match="exactly one"):
        textbook.split_lambda(6)


@pytest.mark.parametrize("lambdas", [(0, 0), (3, 0), (0, 3), (2, 5)])
def test_there_and_back(lambdas):
    there = textbook.lambda_to_alpha(*lambdas, n_samples=7)
    assert_allclose([*textbook.alpha_to_lambda(**there, n_samples=7).values()], lambdas)
    for n_classes in (2, 4):
        there = textbook.lambda_to_C(*lambdas, n_classes=n_classes)
        assert_allclose([*textbook.C_to_lambda(**there, n_classes=n_classes).values()], lambdas)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_logistic_parameters_maximise_the_course_s_objective(n_classes):
    X, y = (part[-50 * n_classes :] for part in load_iris(return_X_y=True))
    model = LogisticRegression(**textbook.lambda_to_C(3, 2, n_classes=n_classes), tol=1e-10)
    model.fit(X, y)
    a = np.r_[-model.coef_, model.coef_] / 2 if n_classes == 2 else model.coef_
    pull = ((y[:, None] == model.classes_) - model.predict_proba(X)).T @ X - 2 * 2 * a
    assert_allclose(pull[a != 0], 3 * np.sign(a[a != 0]), atol=1e-6)
    assert np.abs(pull).max() <= 3 + 1e-6


def test_bad_values_are_named():
    with pytest.raises(ValueError, match="'sigma' parameter"):
        textbook.sigma_to_gamma(0)
    with pytest.raises(ValueError, match="'lambda2' parameter"):
        textbook.lambda_to_C(1, -1, n_classes=2)
