"""The matrix of a graph's weights, as the functions of this package take it."""

import numpy as np
from sklearn.utils.validation import check_non_negative

from skcours._core.estimator.validation import check_matrix, check_no_overflow
from skcours._core.neighbors.similarity import symmetric
from skcours._core.typing import Array, Data, Matrix


def check_graph(W: Data) -> Matrix:
    """Symmetric, non-negative float64 weights, dense or CSR. They may be the caller's own."""
    W = symmetric(check_matrix(W, "W", accept_sparse="csr"))
    check_non_negative(W, "the weights W")
    return W


def degrees_of(W: Matrix) -> Array:
    """The row sums of weights without loops."""
    with np.errstate(over="ignore"):
        degrees = W.sum(axis=1)
    check_no_overflow(degrees, "W")
    return degrees
