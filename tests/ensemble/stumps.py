"""All the stumps of a table, by brute force."""

import numpy as np


def awkward_table(seed, n_rows=30, n_classes=2):
    """Ties, runs of zeros at either end and in the middle, a constant column and a twin."""
    rng = np.random.default_rng(seed)
    smooth, thin = rng.normal(size=n_rows), rng.normal(size=n_rows) * (rng.random(n_rows) < 0.4)
    counts = rng.poisson(1, n_rows)
    X = np.c_[smooth, np.ones(n_rows), thin, counts, -rng.poisson(1, n_rows), counts]
    return X, rng.permutation(n_rows) % n_classes, rng.integers(1, 4, n_rows).astype(float)


def all_stumps(X):
    """Their (column, threshold) pairs in order, and their ±1 outputs as columns."""
    values = [np.unique(column) for column in X.T]
    cuts = [(j, t) for j, v in enumerate(values) for t in (v[:-1] + v[1:]) / 2]
    return cuts, np.array([np.where(X[:, j] > t, 1, -1) for j, t in cuts]).T
