"""The penalised and the maximum-margin votes, against the dictionary of all stumps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog, minimize
from sklearn.exceptions import ConvergenceWarning

from skcours.ensemble import AdaBoostClassifier, L1BoostClassifier, max_margin_stumps
from tests.ensemble.stumps import all_stumps, awkward_table
from tests.shared_data import load_data


def assert_optimal(model, X, y, weights, atol):
    cuts, outputs = all_stumps(X)
    used = [
        cuts.index(cut) for cut in zip(model.stump_features_, model.stump_thresholds_, strict=True)
    ]
    F = outputs[:, used] @ model.stump_weights_ + model.intercept_
    assert_allclose(model.decision_function(X), F, atol=1e-10)
    signs = 2.0 * y - 1
    duals = weights * np.exp(-signs * F)
    assert_allclose(model.row_weights(X, y, weights), duals)
    edges = duals * signs @ outputs / model.alpha
    assert np.abs(edges).max() <= 1 + atol
    assert_allclose(edges[used], np.sign(model.stump_weights_), atol=atol)
    assert abs(duals @ signs / model.alpha if model.fit_intercept else model.intercept_) <= atol
    objective = duals.sum() + model.alpha * np.abs(model.stump_weights_).sum()
    assert_allclose(model.objective_curve_[-1], objective)


@given(st.integers(0, 1000), st.sampled_from([1e-3, 0.3, 3, 100]), st.booleans(), st.booleans())
def test_every_stump_meets_its_condition(seed, alpha, fit_intercept, thin):
    X, y, weights = awkward_table(seed)
    model = L1BoostClassifier(alpha, fit_intercept=fit_intercept, tol=1e-9)
    model.fit(sparse.csc_array(X) if thin else X, y, weights)
    assert_optimal(model, X, y, weights, atol=2e-9)
    assert (np.diff(model.objective_curve_) <= 1e-12).all()
    assert model.dual_gap_ <= 1e-8 * model.objective_curve_[-1]


def test_optimal_on_real_data():
    data = load_data("saheart")
    model = L1BoostClassifier(2.0).fit(data["X"], data["y"])
    assert_optimal(model, data["X"], data["y"], np.ones(462), atol=1e-6)


def test_an_unfinished_fit_bounds_its_distance_to_the_optimum():
    X, y, _ = awkward_table(0)
    outputs = all_stumps(X)[1] * (2 * y - 1)[:, None]
    both = np.c_[outputs, -outputs]

    def objective(sizes):
        losses = np.exp(-both @ sizes)
        return losses.sum() + sizes.sum(), 1 - losses @ both

    start = np.zeros(both.shape[1])
    best = minimize(objective, start, jac=True, bounds=[(0, None)] * len(start), tol=1e-13).fun
    model = L1BoostClassifier(fit_intercept=False)
    assert_allclose(model.fit(X, y).objective_curve_[-1], best, rtol=1e-8)
    with pytest.warns(ConvergenceWarning, match="KKT violation"):
        model.set_params(max_iter=4).fit(X, y)
    assert 0 < model.objective_curve_[-1] - best <= model.dual_gap_


def test_one_stump_in_closed_form():
    model = L1BoostClassifier(0.5, tol=1e-12).fit([[0], [0], [1], [1]], ["a", "a", "b", "b"])
    assert_allclose(model.stump_weights_, [np.log(4 / 0.5)])
    assert_allclose(model.predict_proba([[1]]), [[1 / 65, 64 / 65]])
    assert_allclose(model.margins([[0], [0]], ["a", "b"]), [1, -1])
    assert_allclose(model.feature_importances_, [1])


def test_without_any_stump_the_vote_is_the_priors():
    model = L1BoostClassifier().fit(np.ones((4, 2)), [0, 1, 1, 1])
    assert_allclose(model.predict_proba([[0, 0]]), [[0.25, 0.75]])


@settings(max_examples=10)
@given(st.integers(0, 1000), st.booleans())
def test_best_margin_is_the_least_best_edge(seed, fit_intercept):
    X, y, _ = awkward_table(seed, 20)
    result = max_margin_stumps(X, y, fit_intercept=fit_intercept)
    signs, weights = 2 * y - 1, result.row_weights
    outputs = np.where(X[:, result.stump_features] > result.stump_thresholds, 1, -1)
    # A feasible vote and feasible row weights of equal value prove each other optimal.
    assert_allclose([np.abs(result.stump_weights).sum(), weights.sum()], 1)
    assert weights.min() >= 0
    assert abs(weights @ signs if fit_intercept else result.intercept) < 1e-9
    assert_allclose(
        (signs * (outputs @ result.stump_weights + result.intercept)).min(), result.margin
    )
    assert_allclose(np.abs(weights * signs @ all_stumps(X)[1]).max(), result.margin)
    assert result.dual_gap < 1e-9


def test_margins_rise_to_the_best_as_the_penalty_falls():
    X, y, _ = awkward_table(1)
    outputs = all_stumps(X)[1] * (2 * y - 1)[:, None]
    # With the best margin m, the least norm that gives every row a margin of 1 is 1 / m.
    best = 1 / linprog(np.ones(2 * outputs.shape[1]), np.c_[-outputs, outputs], -np.ones(30)).fun
    assert_allclose(max_margin_stumps(X, y, fit_intercept=False).margin, best)
    margins = [
        L1BoostClassifier(alpha, fit_intercept=False).fit(X, y).margins(X, y).min()
        for alpha in (1, 1e-2, 1e-8)
    ]
    assert margins[0] < margins[1] < margins[2] < best < 1.2 * margins[2]
    assert AdaBoostClassifier().fit(X, y).margins(X, y).min() <= max_margin_stumps(X, y).margin


def test_xor_has_no_margin():
    result = max_margin_stumps([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert_allclose([result.margin, result.dual_gap], 0, atol=1e-12)
