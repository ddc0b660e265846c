from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from sklearn.base import BaseEstimator
from sklearn.tree import DecisionTreeClassifier

from skcours.datasets import make_uniform_ball
from skcours.theory import (
    distance_concentration,
    median_nearest_distance,
    nearest_distance_sample_size,
    shatters,
    vc_bound,
    vc_sample_size,
)

SQUARE = [[0, 0], [0, 1], [1, 0], [1, 1]]


class Sine(BaseEstimator):
    """The sign of sin(αx), for the points 10⁻¹, 10⁻², ..."""

    def fit(self, X, y):
        self.alpha_ = np.pi * (1 + np.sum((y < 0) / X[:, 0]))
        return self

    def predict(self, X):
        return np.sign(np.sin(self.alpha_ * X[:, 0]))


class Picky(DecisionTreeClassifier):
    def fit(self, X, y):
        if y[0] != y[1]:
            raise ValueError("cannot be separated")
        return super().fit(X, y)


@pytest.mark.parametrize(
    ("points", "achieved"),
    [
        (SQUARE[:3], 8),
        ([[0, 0], [1, 1], [2, 2]], 6),
        (SQUARE, 14),
        ([[1, 1]] * 2, 2),
        ([[0, 0]], 2),
    ],
)
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), ([1e-9, 1e9], 0), (1, 1e9)])
def test_lines_in_the_plane(points, achieved, scale, shift):
    result = shatters("half-spaces", np.multiply(points, scale) + shift)
    assert result.achieved.sum() == achieved
    assert bool(result) == (len(result.missed) == 0) == (achieved == 2 ** len(points))


@pytest.mark.parametrize(("n", "p"), [(4, 3), (5, 3), (5, 2)])
def test_half_spaces_achieve_covers_count(n, p):
    X = np.random.default_rng(0).normal(size=(n, p))
    result = shatters("half-spaces", X)
    assert result.achieved.sum() == 2 * sum(comb(n - 1, k) for k in range(p + 1))
    for labels, coef in zip(result.labellings, result.separators, strict=True):
        if coef is not None:
            assert_array_equal(np.sign(coef[0] + X @ coef[1:]), labels)


def test_classifiers_are_judged_by_their_training_error():
    assert shatters(Sine(), 10.0 ** -np.arange(1, 6)[:, None])
    stumps = shatters(DecisionTreeClassifier(max_depth=1), [[0], [1], [2]])
    assert stumps.missed.tolist() == [[-1, 1, -1], [1, -1, 1]]


def test_a_refusal_is_a_miss_unless_nothing_can_be_fitted():
    assert shatters(Picky(), [[0], [1], [2]]).achieved.sum() == 4
    with pytest.raises(ValueError, match="max_depth"):
        shatters(DecisionTreeClassifier(max_depth=-1), SQUARE)


def test_known_bounds():
    bounds = vc_bound([100, 1000, 10_000], 3, empirical_risk=0.1)
    assert_allclose(bounds, [0.989136, 0.270601, 0.144143], atol=1e-6)
    assert vc_bound(1000, 3) == pytest.approx(0.107556, abs=1e-6)
    assert vc_sample_size(0.1, 3) == 1086


@given(st.floats(1e-3, 0.5), st.integers(1, 1000), st.floats(0, 0.4), st.floats(0.5, 2))
def test_sample_size_is_the_least_that_suffices(gap, h, error, beta):
    setting = {"empirical_risk": error, "beta": beta}
    n = vc_sample_size(error + gap, h, **setting)
    assert vc_bound(n, h, **setting) <= error + gap < vc_bound(n - 1, h, **setting)


def test_known_distances():
    table = [[0.03406, 0.001385, 3.466e-5], [0.3242, 0.1115, 0.03260], [0.7132, 0.5178, 0.3581]]
    assert_allclose(median_nearest_distance([20, 500, 20_000], [[1], [3], [10]]), table, rtol=4e-4)
    assert_allclose(median_nearest_distance([2e14, 1e17], 10), [0.03581, 0.01923], rtol=3e-4)
    assert nearest_distance_sample_size(0.01, 1000) == np.inf


@given(st.floats(1, 1e30), st.integers(1, 200))
def test_the_inverse_is_one(n, p):
    assert_allclose(nearest_distance_sample_size(median_nearest_distance(n, p), p), n, rtol=1e-11)


@pytest.mark.parametrize("p", [1, 3, 10])
def test_half_of_the_samples_come_that_close(p):
    radii = np.linalg.norm(make_uniform_ball(20 * 2000, p, random_state=0), axis=1)
    closest = radii.reshape(2000, 20).min(axis=1)
    assert np.mean(closest < median_nearest_distance(20, p)) == pytest.approx(0.5, abs=0.035)


def test_concentration_equals_its_definition_across_blocks():
    X = np.random.default_rng(0).random((1500, 2)) + 1e9
    distances = np.sort(squareform(pdist(X, "cityblock")), axis=1)
    ratios = distance_concentration(X, metric="cityblock")
    assert_allclose(ratios, distances[:, -1] / distances[:, 1])
    assert_array_equal(distance_concentration([[0], [3]], [[1], [0]]), [2, np.inf])
    assert_array_equal(distance_concentration([[1], [1]]), [1, 1])


def test_distances_concentrate():
    rng = np.random.default_rng(0)
    ratios = [np.median(distance_concentration(rng.random((50, p)))) for p in (2, 20, 200, 2000)]
    assert ratios == sorted(ratios, reverse=True)
    assert ratios[-1] < 1.1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vc_bound([3, 10], 3), "n_samples"),
        (lambda: vc_bound(10, 3, empirical_risk=[0, np.nan]), "empirical_risk"),
        (lambda: vc_bound(10, 3, alpha=5), "alpha"),
        (lambda: vc_sample_size(0.1, 3, empirical_risk=0.1), "No sample"),
        (lambda: median_nearest_distance(0, 1), "n_samples"),
        (lambda: nearest_distance_sample_size(1, 1), "distance"),
        (lambda: shatters("half-spaces", np.eye(17)), "at most 16"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
