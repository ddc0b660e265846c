"""The distributions P(x_j | class): their estimates from statistics, and their logarithms.

Parameters have the classes on their first axis. A log-likelihood has shape (n_samples, n_classes);
"terms" are its addends, with one more axis for the columns.
"""

from math import log, pi

import numpy as np
from scipy import special

from skcours._core.design.used_columns import UsedColumns
from skcours._core.estimator.validation import check_no_overflow
from skcours._core.runtime import machine
from skcours._core.runtime.slices import row_slices
from skcours._core.typing import Array, Matrix
from skcours.naive_bayes._loops import gaussian_sums, log_kernel_sums
from skcours.naive_bayes._statistics import Labels, Moments, Sums, ValueCounts

# Without smoothing, a class that is constant in a column gets a spike as narrow as rounding.
_LEAST_SMOOTHING = np.finfo(float).eps ** 2
# A column shares the floor of one whose variance is up to this many times its own within the
# classes. At the default smoothing, that adds at most 0.1% to it. The rarest pixel of `digits` has
# a ratio near 1e5.
_MAX_SHARED_RATIO = 1e6
# The factor of the bandwidth that is best for a normal density: (4/3)^(1/5).
_NORMAL_REFERENCE = (4 / 3) ** 0.2
# Kernel terms that sum to less than e^-40 of the result cannot change it in float64.
_NEGLIGIBLE_LOG = 40.0


def logarithm(values: Array, out: Array | None = None) -> Array:
    """The logarithm, with 0 taken to minus infinity in silence."""
    with np.errstate(divide="ignore"):
        return np.log(values, out=out)


def _ratio(top: Array, bottom: Array, otherwise: Array | float, out: Array | None = None) -> Array:
    """top / bottom where bottom is positive. The result may be written to `out`."""
    if (bottom > 0).all():
        return np.divide(top, bottom, out=out)
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), otherwise)


def estimate_gaussian(
    moments: Moments, smoothing: float, *, shared_floor: bool = False
) -> tuple[Array, Array, Array]:
    """The means, the variances, and the floor in them: `smoothing` times the column's variance.

    With `shared_floor` it is `smoothing` times the largest variance, as far as a column bears it.
    A class with no value in a column gets the moments of all classes together. A variance is 0
    only if its column is constant.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        pooled = moments.pooled()
        overall = _ratio(pooled.scatter, pooled.weight, 0)
        floor = smoothing * overall
        if shared_floor:
            bearable = _MAX_SHARED_RATIO * _ratio(moments.scatter.sum(axis=0), pooled.weight, 0)
            floor = smoothing * np.clip(bearable, overall, overall.max())
        variance = _ratio(moments.scatter, moments.weight, overall)
        variance += floor
    check_no_overflow(variance)
    mean = np.where(moments.weight > 0, moments.mean, pooled.mean)
    least = _LEAST_SMOOTHING * overall
    if overall[least == 0].any() or (mean[:, least == 0] != pooled.mean[least == 0]).any():
        raise ValueError("X holds values too small to compute with: they underflow. Rescale.")
    return mean, np.maximum(variance, least, out=variance), floor


def _gaussian_factors(variance: Array) -> tuple[Array, Array]:
    """The log density is log_normaliser - (scale (x - mean))². A constant column gives 0."""
    scale, is_constant = np.sqrt(variance, dtype=float, order="C"), variance == 0
    scale[is_constant] = np.inf
    peak = np.divide(0.5**0.5, scale, out=scale) * pi**-0.5
    peak[is_constant] = 1
    return scale, np.log(peak, out=peak)


def gaussian_log_likelihood(X: Array, mean: Array, variance: Array) -> Array:
    if not mean.shape == variance.shape == (len(mean), X.shape[1]):
        raise ValueError(f"Means {mean.shape} and variances {variance.shape} do not fit X.")
    return gaussian_sums(X, np.ascontiguousarray(mean, float), *_gaussian_factors(variance))


def gaussian_terms(X: Array, mean: Array, variance: Array) -> Array:
    scale, log_normaliser = _gaussian_factors(variance)
    with np.errstate(over="ignore", invalid="ignore"):
        terms = log_normaliser - (scale * (X[:, None, :] - mean)) ** 2
    terms[np.isnan(terms)] = 0
    return terms


def estimate_shares(weight: Array, alpha: Array | float, out: Array | None = None) -> Array:
    """Probabilities along the last axis, from weights raised by alpha; uniform if all are 0."""
    smoothed = np.add(weight, alpha, out=out)
    with np.errstate(over="ignore"):
        total = smoothed.sum(axis=-1, keepdims=True)
    check_no_overflow(total)
    return _ratio(smoothed, total, 1 / max(weight.shape[-1], 1), out=smoothed)


def estimate_bernoulli(sums: Sums, alpha: Array | float) -> Array:
    """The probability of a 1, with alpha added to the weights of the ones and of the zeros."""
    ones, total = sums.total + alpha, sums.weight + 2 * alpha
    ones = _ratio(ones, total, 0.5, out=ones)
    return np.minimum(ones, 1, out=ones)


def _check_width(X: Matrix, log_p: Array) -> None:
    if np.shape(log_p)[1:] != X.shape[1:]:
        raise ValueError(f"Log probabilities of shape {np.shape(log_p)} do not fit X.")


def count_log_likelihood(X: Matrix, log_p: Array) -> Array:
    """Σ_j x_j log p_j, where 0 log 0 is 0."""
    _check_width(X, log_p)
    used = UsedColumns.of(X, len(log_p))
    X, log_p = used.take(X), used.select(log_p)
    never = log_p == -np.inf
    with np.errstate(over="ignore", invalid="ignore"):
        if not never.any():
            return X @ log_p.T
        return np.where(X @ never.T > 0, -np.inf, X @ np.where(never, 0, log_p).T)


def bernoulli_log_likelihood(X: Matrix, log_p: Array) -> Array:
    """Σ_j x_j log p_j + (1 - x_j) log(1 - p_j), where 0 log 0 is 0."""
    _check_width(X, log_p)
    used = UsedColumns.of(X, len(log_p))
    result = _bernoulli_sums(used.take(X), used.select(log_p))
    if used.indices is not None:
        is_empty = np.ones(X.shape[1], bool)
        is_empty[used.indices] = False
        for columns in row_slices(X.shape[1], machine.L2_BYTES // (8 * len(log_p))):
            result += logarithm(-np.expm1(log_p[:, columns])).sum(axis=1, where=is_empty[columns])
    return result


def _bernoulli_sums(X: Matrix, log_p: Array) -> Array:
    log_q = logarithm(-np.expm1(log_p))
    always = log_q == -np.inf
    log_q[always] = 0
    result = count_log_likelihood(X, log_p - log_q) + log_q.sum(axis=1)
    if always.any():
        result[X @ always.T.astype(float) < always.sum(axis=1)] = -np.inf
    return result


def bernoulli_terms(X: Array, p: Array) -> Array:
    x = X[:, None, :]
    return special.xlogy(x, p) + special.xlog1py(1 - x, -p)


def estimate_poisson(sums: Sums, alpha: float) -> Array:
    """The rates, as if each class had alpha more rows at the column's overall mean."""
    check_no_overflow(sums.total)
    overall = _ratio(sums.total.sum(axis=0), sums.weight.sum(axis=0), 0)
    return _ratio(sums.total + alpha * overall, sums.weight + alpha, overall)


def poisson_terms(X: Array, rate: Array) -> Array:
    x = X[:, None, :]
    with np.errstate(over="ignore", invalid="ignore"):
        terms = special.xlogy(x, rate) - rate - special.gammaln(x + 1)
    terms[np.isnan(terms)] = 0
    return terms


def estimate_kernel(counts: ValueCounts, smoothing: float) -> tuple[Array, Array]:
    """Each class's shares on the distinct values, and its normal reference bandwidth."""
    codes, positions = np.nonzero(counts.weight)
    labels = Labels(codes.copy(), counts.weight[codes, positions], len(counts.weight))
    _, variance, _ = estimate_gaussian(
        Moments.of(counts.values[positions, None], labels), smoothing
    )
    weight = np.where(
        counts.weight.any(axis=1, keepdims=True), counts.weight, counts.weight.sum(axis=0)
    )
    n_rows = np.maximum(weight.sum(axis=1), 1)
    return estimate_shares(weight, 0), _NORMAL_REFERENCE * np.sqrt(variance[:, 0]) * n_rows**-0.2


def kernel_log_likelihood(x: Array, points: Array, shares: Array, bandwidths: Array) -> Array:
    """The logarithm of Σ_i share_i N(x; point_i, bandwidth²) for each x; 0 without a bandwidth."""
    result = np.zeros((len(x), len(shares)))
    if points.size and bandwidths.all():
        for k, (share, bandwidth) in enumerate(zip(shares, bandwidths, strict=True)):
            used = share > 0
            result[:, k] = _log_density(x, points[used], share[used], bandwidth)
    return result


def _log_density(queries: Array, points: Array, shares: Array, bandwidth: float) -> Array:
    nearest = np.searchsorted(points[:-1] / 2 + points[1:] / 2, queries)
    with np.errstate(over="ignore"):
        squares = ((queries - points[nearest]) / bandwidth) ** 2
        reach = bandwidth * np.sqrt(squares + 2 * (_NEGLIGIBLE_LOG - np.log(shares[nearest])))
        starts = np.minimum(np.searchsorted(points, queries - reach), nearest)
        ends = np.maximum(np.searchsorted(points, queries + reach, "right"), nearest + 1)
    sums = log_kernel_sums(queries, points[nearest], starts, ends, points, shares, bandwidth)
    return np.fmax(sums - squares / 2, -np.inf) - log(bandwidth) - 0.5 * log(2 * pi)
