"""Between a data matrix and stumps: sort its columns, and evaluate many stumps on it."""

from typing import Any

import numpy as np
from scipy import sparse

from skcours._core.memory import check_memory
from skcours._core.typing import Array, Matrix
from skcours.ensemble._cuts import Cuts

STUMP_INPUT: dict[str, Any] = {"accept_sparse": ("csr", "csc")}
# While sorting: the values twice, their order, and an entry and a cut for each.
_BYTES_PER_ENTRY = 52
# Rows times stumps in one block of a prediction, which then stays in cache.
_BLOCK_CELLS = 1 << 16
_LEAST_BLOCK_ROWS = 64


def sort_columns(X: Matrix, codes: Array, n_classes: int) -> Cuts:
    """All the cuts of a validated float64 X, for rows of these classes."""
    n_rows, n_columns = X.shape
    if n_rows > np.iinfo(np.int32).max:
        raise ValueError(f"A search for stumps takes fewer than 2**31 rows, got {n_rows}.")
    check_memory(_BYTES_PER_ENTRY * X.size, "Sorting the columns of X", "Fit on fewer rows.")
    if sparse.issparse(X):
        X = X.tocsc(copy=True)
        X.eliminate_zeros()
        order = np.lexsort((X.data, np.repeat(np.arange(n_columns), np.diff(X.indptr))))
        indptr, rows, values = X.indptr.astype(np.intp), X.indices[order], X.data[order]
    else:
        columns = np.array(X.T, order="C")
        rows = columns.argsort(axis=1).ravel()
        columns.sort(axis=1)
        indptr, values = np.arange(n_columns + 1) * n_rows, columns.ravel()
    return Cuts(indptr, rows.astype(np.intp, copy=False), values, codes, n_classes)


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
        X = X[:, used].tocsr()
    result = np.empty((X.shape[0], below.shape[1]))
    step = max(_BLOCK_CELLS // max(len(features), 1), _LEAST_BLOCK_ROWS)
    for start in range(0, X.shape[0], step):
        block = X[start : start + step]
        block = block.toarray() if sparse.issparse(block) else block
        is_above = (block[:, features] > thresholds).astype(float)
        result[start : start + step] = is_above @ above + (1 - is_above) @ below
    return result
