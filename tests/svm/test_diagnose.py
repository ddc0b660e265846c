import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcours.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM, diagnose
from tests.svm.optimality import machines, noisy_wave, overlapping_classes


def test_every_status_of_a_classifier():
    x = np.array([-3, -1, -0.5, 0.5, 2.5, 1, 4])
    y = np.array([0, 0, 0, 0, 0, 1, 1])
    weights = np.array([1, 100, 0.01, 0.01, 0.01, 100, 1])
    model = SVC(kernel="linear").fit(x[:, None], y, weights)  # g(x) = x
    found = diagnose(model, x[:, None], y, weights)
    expected = ["beyond", "edge", "inside", "inside_wrong", "beyond_wrong", "edge", "beyond"]
    assert found.status.tolist() == expected
    assert_allclose(found.slack, [0, 0, 0.5, 1.5, 3.5, 0, 0], atol=1e-12)
    assert_allclose(found.distance, x, atol=1e-12)
    assert_allclose(found.alpha + found.mu, weights)
    assert_array_equal(found.side, 2 * y - 1)


@pytest.mark.parametrize("model", [SVC(C=3, class_weight={1: 2}), NuSVC(nu=0.6)])
def test_many_classes_get_a_column_for_each_opponent(model):
    X, y = overlapping_classes(600, n_classes=3)
    found = diagnose(model.fit(X, y), X, y)
    rows, signs, beta = list(machines(model, y))[1]  # class 0 against class 2
    columns = np.where(y[rows] == 0, 1, 0)
    assert_allclose((found.alpha * found.side)[rows, columns], beta)
    assert_array_equal(found.side[rows, columns], signs)
    assert_allclose(found.primal - found.dual, model.dual_gap_, atol=1e-8)
    assert np.all(found.mu[found.slack > 1e-3] < 1e-9)


@pytest.mark.parametrize("model", [SVR(C=2, epsilon=0.2), NuSVR(C=2)])
def test_a_regressor(model):
    X, y = noisy_wave(90)
    found = diagnose(model.fit(X, y), X, y)
    errors = model.predict(X) - y
    excess = np.abs(errors) - model.epsilon_
    expected = np.select([excess > 1e-8, excess < -1e-8], ["outside", "inside"], "edge")
    assert_array_equal(found.status, expected)
    assert set(expected) == {"outside", "inside", "edge"}
    assert_array_equal(found.side, np.sign(errors))
    assert_allclose(found.alpha[expected == "outside"], 2)
    assert_allclose(found.primal, found.dual)


def test_other_data_and_other_models_are_refused():
    X, y = overlapping_classes(20)
    model = SVC().fit(X, y)
    with pytest.raises(ValueError, match="the 20 rows"):
        diagnose(model, X[:5], y[:5])
    with pytest.raises(ValueError, match="labels"):
        diagnose(model, X, y + 1)
    with pytest.raises(TypeError, match="diagnose takes"):
        diagnose(OneClassSVM().fit(X), X, y)
