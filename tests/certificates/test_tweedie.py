"""Poisson, Gamma and Tweedie regression on dirty tables, against extended precision."""

import warnings
from functools import cache

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from skcours._core.optimize.risk import LocalRisk
from skcours._core.runtime.routes import forced
from skcours.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor
from tests.certificates.dirty_tables import dirty_table, drawn_penalty, seeds
from tests.certificates.long_newton import LONG, newton_step, step_length

pytestmark = pytest.mark.skipif(np.finfo(LONG).eps > 1e-18, reason="needs extended precision")


class Reference:
    """The objective from its definition, and Newton's method on it with |w| smoothed.

    The link is the identity for a power of 0, and else the logarithm.
    """

    def __init__(self, X, y, weights, offset, power, alpha, l1_ratio, fit_intercept):
        self.centre = np.median(X, axis=0).astype(LONG) * fit_intercept
        self.Z = np.column_stack([X - self.centre, np.full(len(X), fit_intercept)])
        self.y, self.shares = y.astype(LONG), weights.astype(LONG) / weights.sum()
        self.offset, self.power = offset, LONG(power)
        self.sizes = np.append(np.median(np.abs(X), axis=0).astype(float), 0)
        strength = np.append(np.full(X.shape[1], alpha, LONG), 0)
        self.l1, self.l2 = l1_ratio * strength, (1 - l1_ratio) * strength

    def half_deviances(self, z):
        """With their first two derivatives."""
        y, a, b = self.y, 2 - self.power, 1 - self.power
        if self.power == 0:
            return (z - y) ** 2 / 2, z - y, np.ones(len(z))
        first = np.exp(np.minimum(a * z, 5000))
        second = y * np.exp(np.minimum(b * z, 5000))
        t = z - np.log(np.where(y > 0, y, 1))
        rise_a, rise_b = (np.expm1(np.minimum(c * t, 5000)) / c if c else t for c in (a, b))
        values = np.where(y > 0, y**a * (rise_a - rise_b), first / (a or 1))
        return values, first - second, a * first - b * second

    def terms(self, theta, smoothing=0):
        """The objective, its gradient, and the curvatures of the rows and of the penalty."""
        values, slopes, curvatures = self.half_deviances(self.Z @ theta + self.offset)
        sizes = np.hypot(self.l1 * theta, smoothing + LONG(1e-300))
        value = self.shares @ values + (sizes + self.l2 * theta**2 / 2).sum()
        gradient = (self.shares * slopes) @ self.Z + (self.l1**2 / sizes + self.l2) * theta
        ridge = self.l2 + (self.l1 * smoothing) ** 2 / sizes**3
        return value, gradient, self.shares * curvatures, ridge

    def of(self, model):
        coef = model.coef_.astype(LONG)
        return self.terms(np.append(coef, model.intercept_ + coef @ self.centre))[0]

    def minimum(self):
        theta = np.zeros(self.Z.shape[1], LONG)
        theta[-1] = np.log(self.shares @ self.y) if self.power else 0
        # Without a penalty, a slope could grow until it fitted the last bits of its column.
        l2 = self.l2
        self.l2 = l2 + self.terms(theta)[0] * (1e-13 * self.sizes) ** 2 * (l2 == 0)
        for share in 0.03 ** np.arange(1, 8) if self.l1.any() else [0]:
            for _ in range(200):
                smoothing = share * self.terms(theta)[0] / theta.size
                value, gradient, curvatures, ridge = self.terms(theta, smoothing)
                step = newton_step(np.sqrt(curvatures)[:, None] * self.Z, ridge, gradient)
                if -gradient @ step < 1e-16 * value:
                    break
                theta = theta + step * step_length(self.terms, theta, step, gradient, smoothing)
        self.l2 = l2
        return self.terms(theta)[0]


def drawn_problem(seed):
    X, signal, _, rng = dirty_table(seed, columns=(3, 7))
    power, n_rows = rng.choice([0, 1, 1, 1.2, 1.8, 2]), len(X)
    offset = rng.normal(size=n_rows) * rng.choice([0, 1])
    means = np.exp(signal * rng.choice([0.3, 1]) + offset)
    if power == 0:
        y = rng.choice([0, 1.7e9]) + signal + offset + rng.normal(size=n_rows)
    elif power == 1:
        y = rng.poisson(means * rng.choice([0.5, 5, 1e6])).astype(float)
    else:
        shapes = rng.choice([0.5, 100]) if power == 2 else rng.poisson(2 * means ** (2 - power))
        y = rng.gamma(shapes, means ** (power - 1)) * 10.0 ** rng.integers(-4, 7)
    if rng.random() < 0.15:
        y[rng.integers(n_rows)] = 99999999
    weights = rng.choice([0.5, 1, 3], n_rows) if rng.random() < 0.3 else np.ones(n_rows)
    options = {
        "power": power,
        "alpha": rng.choice([1, drawn_penalty(rng), 0], p=[0.3, 0.5, 0.2]),
        "l1_ratio": rng.choice([0, 0.5, 1]),
        "fit_intercept": rng.random() < 0.85,
    }
    return X, y, weights, offset, options


@cache
def solved_problem(seed):
    *data, options = drawn_problem(seed)
    reference = Reference(*data, **options)
    return *data, options, reference, reference.minimum()


def assert_optimal(seed, container):
    """Any warning is an error, but for a report of zeros that an unpenalised model sets apart."""
    X, y, weights, offset, options, reference, best = solved_problem(seed)
    with warnings.catch_warnings():
        if options["alpha"] == 0 and not y.all():
            warnings.filterwarnings("ignore", "The deviance has no minimum", ConvergenceWarning)
        model = TweedieRegressor(**options).fit(container(X), y, weights, offset=offset)
    assert reference.of(model) <= best * (1 + 1e-4)


@pytest.mark.parametrize("seed", seeds(10))
def test_dirty_tables(seed):
    assert_optimal(seed, np.asarray)
    assert_optimal(seed, sparse.csr_array)


# On table 474, proximal Newton steps descend a narrow valley too steadily to seem stalled.
@pytest.mark.parametrize("seed", sorted({*seeds(10), 474}))
def test_dirty_tables_by_the_routes_of_large_data(seed, monkeypatch):
    monkeypatch.setattr(LocalRisk, "is_small", lambda self: False)
    with forced("threaded"):
        assert_optimal(seed, np.asarray)
    with forced("matrix_free", "screened"):
        assert_optimal(seed, sparse.csr_array)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", seeds(10))
def test_the_gap_is_never_understated(seed):
    X, y, weights, offset, options, reference, best = solved_problem(seed)
    for max_iter in 1 + seed % 4, 5 + seed % 6, 12 + seed % 17, 100:
        model = TweedieRegressor(**options, max_iter=max_iter).fit(X, y, weights, offset=offset)
        assert reference.of(model) - best <= (1 + 1e-6) * model.dual_gap_ + 1e-9 * best


def timestamps(r):
    start, duration = 1.7e9 + r.uniform(0, 3e7, 300), r.uniform(0, 2, 300)
    return np.c_[start, start + duration], np.exp(2 + duration), [-1, 1]


def sentinel_cell(r):
    """The true mean of that row is 0, or as near as a Gamma variable may come."""
    X = r.normal(size=(3000, 20))
    means = np.exp(2 - X[:, 0] + X[:, 1] / 2)
    X[0, 0], means[0] = 999999, 0
    return X, means, [-1, 0.5]


def sentinel_row(r):
    X = r.normal(size=(300, 3))
    means = np.exp(2 + X[:, 0] - X[:, 1])
    X[0] = 999999999
    return X, means, [1, -1]


KNOWN_TRAPS = pytest.mark.parametrize("case", [timestamps, sentinel_cell, sentinel_row])
PENALTIES = pytest.mark.parametrize(
    "options", [{"alpha": 1e-3}, {"alpha": 1e-3, "l1_ratio": 1}, {"alpha": 0}], ids=str
)


def counts(case):
    r = np.random.default_rng(0)
    X, means, slopes = case(r)
    return X, r.poisson(means), slopes


@KNOWN_TRAPS
@PENALTIES
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_known_traps(case, options, container):
    X, y, slopes = counts(case)
    model = PoissonRegressor(**options).fit(container(X), y)
    np.testing.assert_allclose(model.coef_[:2], slopes, atol=0.1)


@KNOWN_TRAPS
@PENALTIES
def test_known_traps_on_dask(case, options):
    dask_array = pytest.importorskip("dask.array")
    from skcours.distributed import fit

    X, y, slopes = counts(case)
    model = fit(PoissonRegressor(**options), dask_array.from_array(X, (len(X) // 2, -1)), y)
    np.testing.assert_allclose(model.coef_[:2], slopes, atol=0.1)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_float32_coefficients_do_not_spoil_the_fit(l1_ratio):
    r = np.random.default_rng(0)
    X, means, _ = sentinel_row(r)
    X, y = X.astype(np.float32), r.gamma(5, means)
    reference = Reference(X, y, np.ones(len(y)), 0, 2, 1e-3, l1_ratio, True)
    model = GammaRegressor(alpha=1e-3, l1_ratio=l1_ratio).fit(X, y)
    assert reference.of(model) <= reference.minimum() * (1 + 1e-4)
