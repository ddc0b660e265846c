"""The kernel SVMs on dirty tables, against the optimum found in 130 decimal digits."""

import warnings
from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

from skcours._core.runtime.routes import forced
from skcours.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from tests.certificates.dirty_tables import dirty_table, seeds
from tests.kernel_definitions import dense

exact = np.vectorize(lambda value: Decimal(float(value)), otypes=[object])
RIDGE = Decimal("1e-70")


@pytest.fixture(autouse=True)
def many_digits():
    with localcontext(prec=130):
        yield


def exact_kernel(model, X):
    products, gamma = X @ X.T, Decimal(model.gamma_)
    if model.kernel == "linear":
        return products
    if model.kernel == "poly":
        return (gamma * products + Decimal(model.coef0)) ** model.degree
    norms = products.diagonal()
    with localcontext(prec=80):
        return np.exp(-gamma * (norms[:, None] + norms - 2 * products))


def solve(matrix, sides):
    system = np.c_[matrix, sides]
    for k in range(len(system)):
        pivot = k + np.argmax(abs(system[k:, k]))
        system[[k, pivot]] = system[[pivot, k]]
        row = system[k] / system[k, k]
        system[:, k:] -= np.outer(system[:, k], row[k:])
        system[k] = row
    return system[:, len(system) :].T


def dual_optimum(K, rows, signs, target, caps, alpha, total):
    """The most of target·α − ½‖Σ α σ k‖² in the box, with Σ σα = total unless that is None; and α.

    An active-set method, which ends only where the KKT conditions hold, wherever it started.
    """
    Q = np.outer(signs, signs) * K[np.ix_(rows, rows)]
    Q[np.diag_indices(len(Q))] *= 1 + RIDGE
    Q[np.diag_indices(len(Q))] += RIDGE**2
    alpha = np.minimum(alpha, caps)
    for k in range(len(alpha)) if total is not None else ():
        alpha[k] = min(max(alpha[k] + signs[k] * (total - signs @ alpha), 0), caps[k])
    is_free = (alpha > 0) & (alpha < caps)
    is_free[0] |= not is_free.any()
    for _ in range(1000):
        free, gradient = np.flatnonzero(is_free), target - Q @ alpha
        (step, along), offset = solve(Q[np.ix_(free, free)], np.c_[gradient, signs][free]), 0
        if total is not None:
            offset = (signs[free] @ step) / (signs[free] @ along)
            step = (step - offset * along) * (len(free) > 1)
        ends = np.where(step > 0, caps[free], 0)
        shares = [(e - a) / s if s else 1 for e, a, s in zip(ends, alpha[free], step, strict=True)]
        share = min([1, *shares])
        alpha[free] += share * step
        if share < 1:
            blocking = np.argmin(shares)
            alpha[free[blocking]], is_free[free[blocking]] = ends[blocking], False
            continue
        gradient = target - Q @ alpha - offset * signs
        gains = np.where(is_free, 0, np.where(alpha == 0, gradient, -gradient))
        if gains.max() <= 0:
            return target @ alpha - alpha @ Q @ alpha / 2, alpha
        is_free[gains.argmax()] = True
    raise AssertionError("The reference did not converge.")


def excess_and_optimum(model, X, y, weights):
    """The model's primal objective less the optimum, and that. ν is read as the C or ε it found."""
    X, weights, n_rows = exact(X), exact(weights), len(y)
    K, beta = exact_kernel(model, X), exact(np.zeros(n_rows))
    beta[model.support_] = exact(dense(model.dual_coef_)[0]) if len(model.support_) else []
    scores, intercept = K @ beta, Decimal(model.intercept_[0])
    squared_norm = beta @ scores
    if model.kernel == "linear":
        coef = exact(dense(model.coef_)[0])
        scores, squared_norm = X @ coef, coef @ coef

    rows, total = np.arange(n_rows), 0 if getattr(model, "fit_intercept", True) else None
    if is_classifier(model):
        signs, target = exact(2.0 * y - 1), exact(np.ones(n_rows))
        C = Decimal(model.C) if isinstance(model, SVC) else Decimal(model._costs[0])
    elif is_regressor(model):
        rows, signs, C = np.tile(rows, 2), exact(np.repeat([1, -1], n_rows)), Decimal(model.C)
        target = signs * exact(y)[rows] - Decimal(model.epsilon_)
    else:
        signs, target, C = exact(np.ones(n_rows)), exact(np.zeros(n_rows)), 1
        total = Decimal(model.nu) * weights.sum()
    caps, slack = C * weights[rows], np.maximum(target - signs * (scores[rows] + intercept), 0)
    primal = squared_norm / 2 + caps @ slack + intercept * (total or 0)
    start = np.maximum(signs * beta[rows], Decimal(0))
    optimum, _ = dual_optimum(K, rows, signs, target, caps, start, total)
    return float(primal - optimum), float(optimum), float(weights[rows] @ (slack > 0))


def margin_is_lost_in_rounding(model, X, y, weights):
    """Whether ν asks for a C at which scores of 1 are differences of terms above 1e9; or for a
    linear kernel, which has no such excuse, whether the hulls meet."""
    K, signs = exact_kernel(model, exact(X)), exact(2.0 * y - 1)
    C = 10**20 if model.kernel == "linear" else 10**9 / np.sort(K.diagonal())[len(K) // 2]
    caps = exact(weights) * C
    _, alpha = dual_optimum(K, np.arange(len(K)), signs, abs(signs), caps, 0 * caps, 0)
    return alpha.sum() / caps.sum() > model.nu


def drawn_fit(seed, kernel, **fixed):
    """A machine of each kind in turn, fitted on a dirty table; and its warnings."""
    X, signal, _, rng = dirty_table(seed, rows=(25, 50))
    y, C = signal + 0.3 * rng.normal(size=len(X)), 10 ** rng.uniform(-2, 3)
    weights = rng.choice([0.5, 1, 3], len(X)) if rng.random() < 0.3 else np.ones(len(X))
    labels = y > np.median(y)
    most = 2 * min(weights @ labels, weights @ ~labels) / weights.sum()
    model = [
        SVC(C=C),
        SVR(C=C),
        NuSVC(nu=0.9 * most),
        SVC(C=C, fit_intercept=False),
        NuSVR(C=C, nu=0.4),
        OneClassSVM(nu=0.23),
    ][seed % 6].set_params(kernel=kernel, **fixed)
    y = labels if is_classifier(model) else y
    X = X.astype(np.float32) if rng.random() < 0.1 else X
    routes = ("screened", "float32", "matrix_free") if rng.random() < 0.3 else ()
    with warnings.catch_warnings(record=True, action="always") as caught, forced(*routes):
        model.fit(sparse.csr_array(X) if rng.random() < 0.2 else X, y, weights)
    return model, (X, y, weights), [str(each.message) for each in caught]


def assert_true_gap(model, data):
    excess, optimum, with_slack = excess_and_optimum(model, *data)
    assert excess <= model.dual_gap_[0] * (1 + 1e-9) + 1e-15 * abs(optimum)
    if model.fit_status_ == 0:
        # A one-class optimum may be 0, where only the scores give a unit.
        unit = abs(optimum) + (model.nu * data[2].sum() if isinstance(model, OneClassSVM) else 0)
        assert excess <= model.tol * unit
        assert with_slack <= getattr(model, "nu", np.inf) * data[2].sum() * (1 + 1e-12)


@pytest.mark.parametrize("seed", seeds(21))
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_the_fit_is_optimal_and_its_gap_is_true(kernel, seed):
    model, data, messages = drawn_fit(seed, kernel)
    if messages and isinstance(model, NuSVC) and margin_is_lost_in_rounding(model, *data):
        return
    assert messages == []
    assert_true_gap(model, data)


def test_rows_whose_scores_are_least_accurate_still_bound_the_intercept():
    """On heavy tails, k(x, x) spans twenty orders, and only the largest rows are on the edges."""
    model, data, messages = drawn_fit(266, "poly")
    assert messages == []
    assert_true_gap(model, data)


@pytest.mark.parametrize("seed", seeds(12))
@pytest.mark.parametrize("kernel", ["poly", "rbf"])
def test_a_kernel_that_does_not_scale_with_the_data_is_solved_or_warns(kernel, seed):
    model, data, messages = drawn_fit(seed, kernel, gamma=0.2, coef0=1.0)
    assert len(messages) == model.fit_status_ <= (kernel == "poly")
    if not any("no margin" in message for message in messages):
        assert_true_gap(model, data)
