"""Between a data matrix and stumps: choose its rows, and evaluate many stumps on it."""

from typing import Any

import numpy as np
from scipy import sparse

from skcours._core.design.used_columns import UsedColumns
from skcours._core.estimator.containers import as_dense
from skcours._core.estimator.validation import FLOAT_DTYPES
from skcours._core.runtime.slices import row_slices
from skcours._core.typing import Array, Matrix

STUMP_INPUT: dict[str, Any] = {"accept_sparse": ("csr", "csc")}
# The search for cuts reads float32 as it is.
STUMP_TRAINING = {**STUMP_INPUT, "dtype": FLOAT_DTYPES}
# Rows times stumps in one block of a prediction, which then stays in cache.
_BLOCK_CELLS = 1 << 16
_LEAST_BLOCK_ROWS = 64


def weighted_rows(X: Matrix, codes: Array, weights: Array) -> tuple[Matrix, Array, Array]:
    """Leave out the rows of weight 0, so that they place no threshold."""
    if weights.all():
        return X, codes, weights
    kept = np.flatnonzero(weights)
    return X[kept], codes[kept], weights[kept]


def as_shares(weights: Array) -> Array:
    """Weights scaled to sum to 1, without overflow."""
    shares = weights / weights.max()
    return shares / shares.sum()


def sum_stumps(X: Matrix, features: Array, thresholds: Array, below: Array, above: Array) -> Array:
    """Add up, for each row, what every stump gives below or above its threshold.

    `below` and `above` have shape (n_stumps, n_outputs), and the result (n_samples, n_outputs).
    """
    if sparse.issparse(X):
        used, features = np.unique(features, return_inverse=True)
        X = UsedColumns(used, X.shape[1]).restrict(X)
    result = np.empty((X.shape[0], below.shape[1]))
    step = max(_BLOCK_CELLS // max(len(features), 1), _LEAST_BLOCK_ROWS)
    for rows in row_slices(X.shape[0], step):
        is_above = (as_dense(X[rows])[:, features] > thresholds).astype(float)
        result[rows] = is_above @ above + (1 - is_above) @ below
    return result
