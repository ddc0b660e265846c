"""Logistic regression on dirty tables, against an optimum found in extended precision."""

import warnings
from functools import cache

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from skcours.linear_model import LogisticRegression, LogisticRegressionCV, logistic_path
from tests.certificates.dirty_tables import dirty_table, drawn_penalty, seeds
from tests.certificates.long_newton import LONG, newton_step, step_length

pytestmark = pytest.mark.skipif(np.finfo(LONG).eps > 1e-18, reason="needs extended precision")


class Reference:
    """The summed objective from its definition, and Newton's method on it with |w| smoothed."""

    def __init__(self, X, y, weights, C, l1_ratio, fit_intercept=True):
        self.centre = np.median(X, axis=0).astype(LONG) * fit_intercept
        self.Z = np.column_stack([X - self.centre, np.full(len(X), fit_intercept)])
        self.truth, self.weights = y[:, None] == np.unique(y), weights
        self.n_scores = self.truth.shape[1] if self.truth.shape[1] > 2 else 1
        strength = np.append(np.full(X.shape[1], 1 / C, LONG), 0)
        self.l1, self.l2 = l1_ratio * strength, (1 - l1_ratio) * strength

    def terms(self, theta, smoothing=0):
        """The objective, its gradient, the probabilities, and the penalty's curvature."""
        scores = self.Z @ theta.T
        scores = np.column_stack([0 * scores, scores]) if self.n_scores == 1 else scores
        scores = scores - scores[self.truth][:, None]
        losses = np.logaddexp.reduce(scores, axis=1)
        p = np.exp(np.maximum(scores - losses[:, None], -2000))
        errors = np.where(self.truth, np.expm1(-losses)[:, None], p)[:, -self.n_scores :]
        sizes = np.hypot(self.l1 * theta, smoothing + LONG(1e-300))
        value = self.weights @ losses + (sizes + self.l2 * theta**2 / 2).sum()
        gradient = (errors.T * self.weights) @ self.Z + (self.l1**2 / sizes + self.l2) * theta
        return value, gradient, p, self.l2 + (self.l1 * smoothing) ** 2 / sizes**3

    def of(self, coef, intercept):
        coef = coef.astype(LONG)
        return self.terms(np.column_stack([coef, intercept + coef @ self.centre]))[0]

    def newton_step(self, gradient, p, curvature):
        roots = np.sqrt(self.weights[:, None] * p)[..., None] * (np.eye(p.shape[1]) - p[:, None])
        A = (roots[..., -self.n_scores :, None] * self.Z[:, None, None]).reshape(-1, gradient.size)
        step = newton_step(A, curvature.ravel(), gradient.ravel()).reshape(gradient.shape)
        return step - step.mean(axis=0) * (self.l1 == 0) * (self.n_scores > 1)

    def minimum(self):
        theta = np.zeros((self.n_scores, self.Z.shape[1]), LONG)
        for share in 0.03 ** np.arange(1, 8) if self.l1.any() else [0]:
            for _ in range(150):
                smoothing = share * self.terms(theta)[0] / theta.size
                value, gradient, *rest = self.terms(theta, smoothing)
                step = self.newton_step(gradient, *rest)
                if -np.vdot(gradient, step) < 1e-16 * value or value < 1e-20:
                    break
                theta = theta + step * step_length(self.terms, theta, step, gradient, smoothing)
        return self.terms(theta)[0]


def drawn_problem(seed):
    X, signal, _, rng = dirty_table(seed, columns=(3, 7))
    noisy = signal + rng.choice([0.3, 1]) * rng.logistic(size=len(X))
    y = np.digitize(noisy, np.quantile(noisy, [[0.5], [0.5], [0.3, 0.6]][rng.integers(3)]))
    weights = rng.choice([0.5, 1, 3], len(X)) if rng.random() < 0.3 else np.ones(len(X))
    C = rng.choice([1, 1 / drawn_penalty(rng), np.inf], p=[0.35, 0.5, 0.15])
    options = {"C": C, "l1_ratio": rng.choice([0, 0.5, 1]), "fit_intercept": rng.random() < 0.85}
    return X, y, weights, options


@cache
def solved_problem(seed):
    X, y, weights, options = drawn_problem(seed)
    reference = Reference(X, y, weights, **options)
    return X, y, weights, options, reference, reference.minimum()


def assert_optimal(seed, container):
    """Any warning is an error, but for a true report of separated classes."""
    X, y, weights, options, reference, best = solved_problem(seed)
    with warnings.catch_warnings():
        if options["C"] == np.inf:
            warnings.filterwarnings("ignore", "The classes are separated", ConvergenceWarning)
        model = LogisticRegression(**options).fit(container(X), y, weights)
    if not (model.separated_ and best < np.log(2) * weights.min()):
        assert reference.of(model.coef_, model.intercept_) <= best * (1 + 1e-4) + 1e-13


@pytest.mark.parametrize("seed", seeds(10))
def test_dirty_tables(seed):
    assert_optimal(seed, np.asarray)
    assert_optimal(seed, sparse.csr_array)


@pytest.mark.parametrize("seed", seeds(10))
def test_dirty_tables_by_the_routes_of_large_data(seed, monkeypatch):
    from skcours._core.optimize.risk import LocalRisk
    from skcours._core.runtime.routes import forced

    monkeypatch.setattr(LocalRisk, "is_small", lambda self: False)
    with forced("threaded"):
        assert_optimal(seed, np.asarray)
    with forced("matrix_free", "screened"):
        assert_optimal(seed, sparse.csr_array)


@pytest.mark.parametrize("seed", seeds(10))
def test_the_gap_is_never_understated(seed):
    from skcours.linear_model._glm.logistic_base import Problem
    from skcours.linear_model._glm.settings import Settings

    X, y, weights, options, reference, best = solved_problem(seed)
    C, l1_ratio, fit_intercept = options.values()
    for max_iter in 2 + seed % 4, 6 + seed % 6, 12 + seed % 17, 100:
        problem = Problem.of_rows(X, y, weights, y.max() + 1, fit_intercept, has_l1=False)
        fit = problem.solver.solve(C, Settings(l1_ratio, 1, False, 1e-4, max_iter))
        excess = reference.of(fit.parameters[:, :-1], fit.parameters[:, -1]) - best
        assert excess <= (1 + 1e-6) * fit.gap * weights.sum() + 1e-9 * best + 1e-13


def timestamps():
    r = np.random.default_rng(0)
    start, duration = 1.7e9 + r.uniform(0, 3e7, 300), r.exponential(1, 300)
    return np.c_[start, start + duration], duration + 0.1 * r.normal(size=300) > 0.7, 0.94


def sentinel_cell():
    r = np.random.default_rng(0)
    X = r.normal(size=(5000, 20))
    y = 2 * X[:, 0] + X[:, 1] + r.logistic(size=5000) > 0
    X[y.argmax(), 0] = 999999
    return X, y, 0.785


def sentinel_row():
    r = np.random.default_rng(0)
    X = r.normal(size=(300, 3))
    y = X[:, 0] - X[:, 1] + 0.5 * r.logistic(size=300) > 0
    X[0] = 999999999
    return X, y, 0.8


KNOWN_TRAPS = pytest.mark.parametrize("case", [timestamps, sentinel_cell, sentinel_row])
PENALTIES = pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}, {"C": np.inf}], ids=str)


@KNOWN_TRAPS
@PENALTIES
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_known_traps(case, options, container):
    X, y, accuracy = case()
    assert LogisticRegression(**options).fit(container(X), y).score(X, y) >= accuracy


@KNOWN_TRAPS
@PENALTIES
def test_known_traps_on_dask(case, options):
    dask_array = pytest.importorskip("dask.array")
    from skcours.distributed import fit

    X, y, _ = case()
    model = fit(LogisticRegression(**options), dask_array.from_array(X, (len(X) // 2, -1)), y)
    local = LogisticRegression(**options).fit(X, y)
    assert model.objective_curve_[-1] == pytest.approx(local.objective_curve_[-1], rel=1e-4)
    assert model.score(X, y) >= case()[2]


@KNOWN_TRAPS
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_known_traps_along_a_path(case, l1_ratio):
    X, y, accuracy = case()
    path = logistic_path(X, y, Cs=[0.01, 1, 100], l1_ratio=l1_ratio)
    assert np.mean((X @ path.coefs[0, :, -1] + path.intercepts[0, -1] > 0) == y) >= accuracy
    search = LogisticRegressionCV(Cs=[1, 100], l1_ratios=[l1_ratio], cv=3).fit(X, y)
    assert search.scores_[True].mean() >= accuracy - 0.02
    assert search.score(X, y) >= accuracy


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_float32_coefficients_do_not_spoil_the_fit(l1_ratio):
    X, y, _ = sentinel_row()
    X = X.astype(np.float32)
    for y[0] in (True, False):
        reference = Reference(X, y, np.ones(len(y)), 1, l1_ratio)
        model = LogisticRegression(l1_ratio=l1_ratio).fit(X, y)
        assert reference.of(model.coef_, model.intercept_) <= reference.minimum() * (1 + 1e-4)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_timestamps_and_a_sentinel_among_too_many_columns_to_factorise(l1_ratio):
    r = np.random.default_rng(0)
    words = sparse.random_array((2000, 6000), density=0.002, format="csr", random_state=r)
    start, (duration, size) = 1.7e9 + r.uniform(0, 3e7, 2000), r.normal(size=(2, 2000))
    y = 2 * duration + 2 * size + r.logistic(size=2000) > 0
    size[y.argmax()] = 99999999
    X = sparse.hstack([sparse.csr_array(np.c_[start, start + duration, size]), words], "csr")
    model = LogisticRegression(l1_ratio=l1_ratio).fit(X, y)
    np.testing.assert_allclose(model.coef_[0, :3], [-2, 2, 2], atol=0.4)
