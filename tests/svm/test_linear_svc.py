import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

from skcours.svm import LinearSVC

KINDS = [{}, {"loss": "hinge"}, {"penalty": "l1"}]


def problem(n, p, density=1.0, seed=0):
    r = np.random.default_rng(seed)
    X = r.normal(0.5, 1, (n, p)) * (r.random((n, p)) < density)
    scores = X @ r.normal(size=p) + r.normal(size=n)
    return X, np.where(scores > np.median(scores), 1, -1)


def augmented(model, X):
    """X with the constant feature, and the whole weight vector."""
    constant = model.intercept_scaling * model.fit_intercept
    w = np.r_[model.coef_[0], np.ravel(model.intercept_) / model.intercept_scaling]
    return np.c_[X, np.full(len(X), constant)], w


def objective(model, X, y, weights=1):
    X, w = augmented(model, X)
    losses = np.maximum(1 - y * (X @ w), 0) ** (1 if model.loss == "hinge" else 2)
    return (np.abs(w).sum() if model.penalty == "l1" else w @ w / 2) + model.C * np.sum(
        weights * losses
    )


def lower_bound(model, X, y, weights):
    """The dual objective at multipliers recovered from the coefficients alone."""
    X, w = augmented(model, X)
    costs, slack, signed = model.C * weights, 1 - y * (X @ w), y[:, None] * X
    if model.loss == "hinge":
        edge = (np.abs(slack) < 1e-4) & (costs > 0)
        alpha = np.where((slack > 0) & ~edge, costs, 0.0)
        if edge.any():
            rest = w - alpha @ signed
            alpha[edge] = optimize.lsq_linear(signed[edge].T, rest, (0, costs[edge]), "bvls").x
        return alpha.sum() - np.sum((alpha @ signed) ** 2) / 2
    excess = np.maximum(slack, 0)
    pull = 2 * costs * excess @ signed
    scale = 1 / max(1, np.abs(pull).max()) if model.penalty == "l1" else 1
    value = scale * costs @ (2 * excess - scale * excess**2)
    return value if model.penalty == "l1" else value - pull @ pull / 2


@pytest.mark.parametrize("kind", KINDS)
@given(
    shape=st.sampled_from([(40, 3), (30, 30), (20, 60)]),
    C=st.sampled_from([0.02, 1, 100]),
    intercept=st.sampled_from([0, 1, 10]),
    form=st.sampled_from([np.asarray, sparse.csr_array]),
    seed=st.integers(0, 99),
)
def test_the_gap_is_closed(kind, shape, C, intercept, form, seed):
    X, y = problem(*shape, 0.3 if seed % 2 else 1, seed)
    weights = np.random.default_rng(seed).integers(0, 3, len(y))
    model = LinearSVC(C=C, tol=1e-9, fit_intercept=intercept > 0, **kind)
    model.set_params(intercept_scaling=intercept or 1).fit(form(X), y, weights)
    value = objective(model, X, y, weights)
    assert value - lower_bound(model, X, y, weights) <= 1e-6 * value
    assert model.objective_curve_[-1] == pytest.approx(value)
    assert len(model.objective_curve_) == model.n_iter_


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("spread", [1, 100], ids=["descent", "conjugate gradients"])
def test_wide_sparse_rows_stop_within_the_reported_gap(kind, spread):
    X, y = problem(500, 1600, 0.02)
    X[:, :20] *= spread
    rough, tight = (LinearSVC(tol=tol, **kind).fit(sparse.csr_array(X), y) for tol in (1e-4, 1e-9))
    best = objective(tight, X, y)
    assert best - lower_bound(tight, X, y, np.ones(500)) <= 1e-6 * best
    value = objective(rough, X, y)
    assert value - best <= rough.dual_gap_ + 1e-12 * value <= 1e-4 * value


@pytest.mark.parametrize("kind", KINDS)
def test_timestamps_act_as_a_free_intercept(kind):
    X, y = problem(300, 3)
    X = np.round(X * 1024) / 1024
    model = LinearSVC(**kind).fit(X + np.array([2.0**31, 2.0**31, 0]), y)
    # A tiny sum of the two slopes is an intercept that costs nothing, so only their difference
    # is a true feature.
    unit = 2 if model.penalty == "l1" else np.sqrt(2)
    reduced = np.c_[(X[:, 0] - X[:, 1]) / unit, X[:, 2]]
    twin = LinearSVC(tol=1e-7, intercept_scaling=1e3, **kind).fit(reduced, y)
    assert model.objective_curve_[-1] == pytest.approx(objective(twin, reduced, y), rel=2e-4)


@pytest.mark.parametrize("C", [0.1, 0.4, 3])
def test_two_points_without_an_offset(C):
    model = LinearSVC(loss="hinge", C=C, fit_intercept=False, tol=1e-12).fit([[-1], [1]], [0, 1])
    assert model.coef_[0, 0] == pytest.approx(min(2 * C, 1))


# Rounding can keep the reference from its own stopping rule at this `tol`.
@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
@pytest.mark.parametrize("kind", [*KINDS, {"multi_class": "crammer_singer"}])
@pytest.mark.parametrize("first", [0, 50], ids=["three classes", "two"])
def test_weighted_classes_agree_with_liblinear(kind, first):
    X, y = (part[first:] for part in load_iris(return_X_y=True))
    X = X - X.mean(axis=0)
    options = {"class_weight": {1: 3, 2: 0.5}, "tol": 1e-10, "max_iter": 10**5, **kind}
    ours, theirs = (cls(random_state=0, **options).fit(X, y) for cls in (LinearSVC, svm.LinearSVC))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=2e-4)


@pytest.mark.parametrize("kind", [*KINDS, {"multi_class": "crammer_singer"}])
def test_running_out_of_iterations_warns_with_the_gap(kind):
    with pytest.warns(ConvergenceWarning, match="after 1 iterations the relative duality gap"):
        LinearSVC(max_iter=1, C=100, **kind).fit(*load_iris(return_X_y=True))


def test_sparsify_keeps_the_predictions():
    X, y = problem(50, 20)
    model = LinearSVC("l1", C=0.1).fit(X, y)
    scores = model.decision_function(X)
    assert model.sparsify().coef_.nnz < 20
    assert_allclose(model.decision_function(sparse.csr_array(X)), scores)
    assert isinstance(model.densify().coef_, np.ndarray)


def test_l1_converges_on_separable_classes_under_a_huge_c():
    X, y = problem(60, 200)
    model = LinearSVC("l1", C=100).fit(X, y)
    value = objective(model, X, y)
    assert value - lower_bound(model, X, y, np.ones(60)) <= 1e-4 * value


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(200, 20), (40, 90)])
def test_l1_under_a_huge_c_is_the_linear_programme(shape, form):
    X, _ = problem(*shape, 0.5)
    X[:, 3] = 0
    y = np.where(X[:, :3].sum(axis=1) > 0.7, 1, -1)
    weights = np.arange(len(y)) % 3
    model = LinearSVC("l1", C=1e9).fit(form(X), y, weights)

    signed = (y[:, None] * augmented(model, X)[0])[weights > 0]
    least = optimize.linprog(
        np.ones(2 * signed.shape[1]), np.c_[-signed, signed], -np.ones(len(signed))
    )
    assert objective(model, X, y, weights) == pytest.approx(least.fun, rel=1e-4)
    assert model.dual_gap_ <= 1e-4 * least.fun
    assert np.count_nonzero(augmented(model, X)[1]) == np.count_nonzero(least.x)


def test_l1_obeys_max_iter_on_the_central_path():
    X, y = problem(60, 200)
    with pytest.warns(ConvergenceWarning):
        model = LinearSVC("l1", C=1e6, max_iter=15).fit(X, y)
    assert model.n_iter_ == 15
    assert model.objective_curve_[-1] == pytest.approx(objective(model, X, y))
