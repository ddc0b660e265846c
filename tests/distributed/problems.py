"""Small problems in awkward blocks, and the comparison of a fit on them with a local one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import pairwise_kernels

from skcours import distributed

da = pytest.importorskip("dask.array", reason="needs Dask, from the `distributed` extra")

# Uneven, with empty blocks at both ends and within, and one block shorter than it is wide.
CHUNKS = (0, 700, 3, 0, 1297, 400, 600, 0)
N_ROWS = sum(CHUNKS)

_rng = np.random.default_rng(0)
#: Sorted, so that most blocks lack a class.
CODES = np.sort(_rng.choice(3, N_ROWS, p=[0.5, 0.35, 0.15]))
LABELS = np.array(["ant", "bee", "cat"])[CODES]
X = _rng.normal(size=(N_ROWS, 5)) * [1, 1, 1, 2, 0.5] + 3 * np.eye(5)[CODES] + [0, 0, 0, 4, 0]
TARGET = X @ [1, -2, 0, 0.5, 0] + np.sin(X[:, 0]) + 0.3 * _rng.normal(size=N_ROWS)
COUNTS = _rng.poisson(1 + np.eye(5)[CODES]).astype(float)
#: One whole block has no weight.
WEIGHTS = _rng.integers(0, 4, N_ROWS) * np.repeat([1, 1, 1, 1, 1, 0, 1, 1], CHUNKS) / 2


def lazy(values, chunks=CHUNKS):
    if values is None:
        return None
    return da.from_array(values, chunks=(chunks, *values.shape[1:]), asarray=False)


def fit_both(model, X, y=None, weights=None):
    """The model fitted on blocks, and fitted locally."""
    options = {} if weights is None else {"sample_weight": weights}
    spread = distributed.fit(clone(model), lazy(X), lazy(y), sample_weight=lazy(weights))
    return spread, clone(model).fit(X, y, **options)


def assert_same_model(spread, local, tol=1e-8, skip=()):
    """They have the same attributes, with the same types and values but for the solver's steps."""
    assert vars(spread).keys() == vars(local).keys()
    steps = {"n_iter_", "dual_gap_", "kkt_violation_", *skip}
    for name, expected in vars(local).items():
        found = getattr(spread, name)
        assert type(found) is type(expected), name
        if name.endswith("_") and name not in steps:
            assert_same_value(found, expected, tol, name)


def assert_same_value(found, expected, tol, name):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), name
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same_value(*pair, tol, name)
    elif np.asarray(expected).dtype.kind == "f":
        assert_allclose(found, expected, rtol=tol, atol=tol, err_msg=name, strict=True)
    else:
        assert_array_equal(found, expected, err_msg=name)


def svm_certificates(model, X, y, weights=None):
    """Each machine's KKT violation and duality gap over all rows, from their definitions."""
    weights = np.ones(len(y)) if weights is None else weights
    X = X.toarray() if sparse.issparse(X) else X
    counted = np.broadcast_to(weights[:, None], X.shape)
    variance = np.average((X - np.average(X, weights=counted)) ** 2, weights=counted)
    gamma = 1 / (X.shape[1] * variance) if model.gamma == "scale" else model.gamma
    parameters = {"gamma": gamma, "degree": model.degree, "coef0": model.coef0}
    K = pairwise_kernels(X, X[model.support_], model.kernel, filter_params=True, **parameters)
    dual = np.zeros((model.dual_coef_.shape[0], len(y)))
    dual[:, model.support_] = sparse.csr_array(model.dual_coef_).toarray()

    results = []
    for machine, (beta, target, lower, upper) in enumerate(_machines(model, dual, y, weights)):
        epsilon, f = getattr(model, "epsilon", 0), K @ beta[model.support_]
        assert (lower <= beta).all()
        assert (beta <= upper).all()
        residual = target - f - model.intercept_[machine]
        top = (residual - np.where(beta >= 0, epsilon, -epsilon))[beta < upper].max()
        bottom = (residual + np.where(beta <= 0, epsilon, -epsilon))[beta > lower].min()
        if getattr(model, "fit_intercept", True):
            assert abs(beta.sum()) < 1e-9 * max(np.abs(beta).sum(), 1)
        else:
            top, bottom = max(top, 0), min(bottom, 0)
        loss = upper @ (residual - epsilon).clip(0) - lower @ (-residual - epsilon).clip(0)
        gap = beta @ f + loss - target @ beta + epsilon * np.abs(beta).sum()
        results.append((max(top - bottom, 0), gap))
    return np.transpose(results)


def _machines(model, dual, y, weights):
    if not hasattr(model, "classes_"):
        yield dual[0], y, -model.C * weights, model.C * weights
        return
    codes = np.searchsorted(model.classes_, y)
    caps = model.C * (weights * model.class_weight_[codes])
    for i, j in zip(*np.triu_indices(len(model.classes_), 1), strict=True):
        signs = ((codes == i) * 1.0 - (codes == j)) * (1 if len(model.classes_) > 2 else -1)
        beta = dual[j - 1] * (codes == i) + dual[i] * (codes == j)
        yield beta, signs, np.minimum(signs * caps, 0), np.maximum(signs * caps, 0)


def assert_certified_svm(spread, local, X, y, weights=None):
    violations, gaps = svm_certificates(spread, X, y, weights)
    unit = 1 if hasattr(spread, "classes_") else min(1, np.cov(y, aweights=weights, ddof=0) ** 0.5)
    assert (violations <= spread.tol * unit).all()
    assert_allclose(spread.kkt_violation_, violations, atol=1e-9)
    assert_allclose(spread.dual_gap_, gaps, atol=1e-6)
    assert vars(spread).keys() == vars(local).keys()
    assert spread.shape_fit_ == X.shape
    assert spread.support_.dtype == local.support_.dtype
    assert (spread.support_vectors_ != X[spread.support_]).sum() == 0
    method = "decision_function" if hasattr(local, "classes_") else "predict"
    assert_allclose(getattr(spread, method)(X), getattr(local, method)(X), atol=50 * local.tol)
