"""Each kernel straight from its definition, for tests to compare against."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

KERNELS = ["linear", "poly", "rbf", "sigmoid", "laplacian", "min"]


def dense(X):
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)


def kernel_by_definition(X, Y, kernel, gamma=1.0, degree=3, coef0=0.0):
    X, Y = dense(X), dense(Y)
    formulas = {
        "linear": lambda: X @ Y.T,
        "poly": lambda: (gamma * X @ Y.T + coef0) ** degree,
        "sigmoid": lambda: np.tanh(gamma * X @ Y.T + coef0),
        "rbf": lambda: np.exp(-gamma * cdist(X, Y, "sqeuclidean")),
        "laplacian": lambda: np.exp(-gamma * cdist(X, Y, "cityblock")),
        "min": lambda: np.array([np.minimum(x, Y).sum(axis=1) for x in X]),
    }
    return formulas[kernel]()
