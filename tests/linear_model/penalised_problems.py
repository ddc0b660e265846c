"""Problems for the lasso and logistic tests, and their optimality conditions in plain NumPy."""

import tracemalloc

import numpy as np
from scipy import sparse
from scipy.special import log_softmax


def correlated(n_rows, n_columns, seed=0, density=1.0):
    """Columns that share a factor and lie off zero, and a target made from the first five."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1)) + 0.5
    X *= rng.random(X.shape) < density
    signal = X[:, :5] @ np.array([2, -3, 1, -1, 1.5])[:n_columns]
    y = signal + signal.std() * rng.normal(size=n_rows) / 2 + 1
    return (X if density == 1 else sparse.csr_array(X)), y


def labelled(n_rows, n_columns, n_classes, seed=0, density=1.0):
    """The same columns, with overlapping classes."""
    X, y = correlated(n_rows, n_columns, seed, density)
    y = y + y.std() * np.random.default_rng(seed + 1).normal(size=n_rows) / 2
    return X, np.digitize(y, np.quantile(y, np.linspace(0, 1, n_classes + 1)[1:-1]))


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def _frame(model, X, weights):
    """The centred X, the rows' shares, the columns' scales, and the two penalties' weights."""
    X = dense(X)
    shares = np.ones(len(X)) if weights is None else weights
    shares = shares / shares.sum()
    X = X - shares @ X * model.fit_intercept
    scale = np.sqrt(shares @ X**2)
    factors = np.ones(X.shape[1]) if model.penalty_weights is None else model.penalty_weights
    unit = scale if model.standardize else 1
    return X, shares, np.where(scale > 1e-12, scale, 1), factors * unit, factors * unit**2


def _violations(pull, coef, l1, positive=False):
    excess = np.maximum((pull if positive else np.abs(pull)) - l1, 0)
    return np.where(coef == 0, excess, np.abs(pull - l1 * np.sign(coef)))


def elastic_net_certificate(model, X, y, weights=None):
    """The objective, a duality gap if every column is penalised, and the scaled KKT violation."""
    residual, coef = y - model.predict(X), model.coef_
    X, shares, scale, l1, l2 = _frame(model, X, weights)
    l1, l2 = model.alpha * model.l1_ratio * l1, model.alpha * (1 - model.l1_ratio) * l2
    objective = shares @ residual**2 / 2 + l1 @ np.abs(coef) + l2 @ coef**2 / 2
    correlation = (shares * residual) @ X
    pull = correlation - l2 * coef
    violation = (_violations(pull, coef, l1, model.positive) / scale).max()
    violation = max(violation, abs(shares @ residual) * model.fit_intercept)

    def size(values):
        return np.maximum(values, 0) if model.positive else np.abs(values)

    def dual(factor, ridge_term):
        return factor * (shares * residual) @ y - factor**2 * shares @ residual**2 / 2 - ridge_term

    duals = [-np.inf]
    if l1.all():
        factor = 1 / max(1, (size(pull) / l1).max())
        duals.append(dual(factor, factor**2 * l2 @ coef**2 / 2))
    if l2.all():
        duals.append(dual(1, (np.maximum(size(correlation) - l1, 0) ** 2 / (2 * l2)).sum()))
    return objective, objective - max(duals), violation


def logistic_certificate(model, X, y, weights=None):
    """The summed objective, and the KKT violation of the mean one on standardised columns."""
    scores, coef = dense(X) @ model.coef_.T + model.intercept_, model.coef_
    if len(coef) == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    logs, truth = log_softmax(scores, axis=1), y[:, None] == model.classes_
    total = len(y) if weights is None else weights.sum()
    X, shares, scale, l1, l2 = _frame(model, X, weights)
    l1, l2 = model.l1_ratio * l1 / (model.C * total), (1 - model.l1_ratio) * l2 / (model.C * total)
    residuals = (shares[:, None] * (truth - np.exp(logs)))[:, -len(coef) :]
    violation = (_violations(residuals.T @ X - l2 * coef, coef, l1) / scale).max()
    violation = max(violation, np.abs(residuals.sum(axis=0)).max() * model.fit_intercept)
    mean = -shares @ logs[truth] + (l1 * np.abs(coef) + l2 * coef**2 / 2).sum()
    return total * mean, violation


def peak_bytes(function):
    """The most memory that NumPy holds at once during the call."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
