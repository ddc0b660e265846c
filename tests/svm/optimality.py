"""The optimality conditions of an SVM, recomputed in NumPy from its public attributes."""

from itertools import combinations

import numpy as np

from tests.kernel_definitions import dense, kernel_by_definition


def overlapping_classes(n_rows, n_features=4, n_classes=2, seed=0):
    """Non-negative rows, so that every kernel takes them."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_rows, n_features)) + rng.normal(size=(n_classes, n_features))[y]
    return X - X.min(axis=0), y


def noisy_wave(n_rows, n_features=3, seed=0):
    rng = np.random.default_rng(seed)
    X = 3 * rng.random((n_rows, n_features))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] + 0.2 * rng.normal(size=n_rows)


def gram(model, X, Y=None):
    """The model's kernel. Its gamma must be a number, unless the kernel has none."""
    Y = X if Y is None else Y
    return kernel_by_definition(X, Y, model.kernel, model.gamma, model.degree, model.coef0)


def dual_by_row(model, n_rows):
    table = np.zeros((model.dual_coef_.shape[0], n_rows))
    table[:, model.support_] = dense(model.dual_coef_)
    return table


def machines(model, y):
    """For each pair of classes: its rows, their signs, and their β = αy."""
    table, codes = dual_by_row(model, len(y)), np.searchsorted(model.classes_, y)
    first = -1.0 if len(model.classes_) == 2 else 1.0
    for i, j in combinations(range(len(model.classes_)), 2):
        rows = np.flatnonzero((codes == i) | (codes == j))
        is_first = codes[rows] == i
        beta = np.where(is_first, table[j - 1, rows], table[i, rows])
        yield rows, np.where(is_first, first, -first), beta


def violation(beta, residual, lower, upper, epsilon=0.0, intercept=True):
    """The steepest descent over pairs of variables. It also checks that β is feasible."""
    assert np.all((lower * (1 + 1e-12) <= beta) & (beta <= upper * (1 + 1e-12)))
    assert not intercept or abs(beta.sum()) <= 1e-10 * np.abs(beta).sum()
    gains = (residual - epsilon * np.where(beta < 0, -1, 1))[beta < upper * (1 - 1e-12)]
    losses = (residual - epsilon * np.where(beta > 0, 1, -1))[beta > lower * (1 - 1e-12)]
    if not intercept:
        gains, losses = np.r_[gains, 0], np.r_[losses, 0]
    return max(gains.max(initial=-np.inf) - losses.min(initial=np.inf), 0)


def classifier_certificate(model, K, y, weights=None):
    """Each pair's KKT violation, duality gap and margin."""
    weights = np.ones(len(y)) if weights is None else weights
    found = []
    for (rows, signs, beta), a0 in zip(machines(model, y), model.intercept_, strict=True):
        f, caps = K[np.ix_(rows, rows)] @ beta, model.C * weights[rows]
        box = np.where(signs > 0, 0, -caps), np.where(signs > 0, caps, 0)
        prices = np.where(np.isinf(caps), np.abs(beta).max(), caps)
        gap = beta @ f + prices @ np.maximum(1 - signs * (f + a0), 0) - np.abs(beta).sum()
        worst = violation(beta, signs - f, *box, intercept=model.fit_intercept)
        found.append((worst, gap, abs(beta @ f) ** -0.5))
    return np.array(found).T


def regressor_certificate(model, K, y, weights=None):
    """The KKT violation, the duality gap and the margin."""
    caps = model.C * (np.ones(len(y)) if weights is None else weights)
    (beta,) = dual_by_row(model, len(y))
    f = K @ beta
    slack = np.maximum(np.abs(y - f - model.intercept_) - model.epsilon_, 0)
    gap = beta @ f + caps @ slack + model.epsilon_ * np.abs(beta).sum() - beta @ y
    return violation(beta, y - f, -caps, caps, model.epsilon_), gap, (beta @ f) ** -0.5
