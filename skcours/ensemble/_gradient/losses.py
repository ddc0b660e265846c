"""The losses of gradient boosting (Friedman, 2001): what a tree is fitted to, and its leaves.

`y` is a vector of numbers or of positions among the classes. `scores` has one column for each
tree of a round.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn.dummy import DummyClassifier, DummyRegressor

from skcours._core.optimize.logistic_rows import LogisticRows
from skcours._core.typing import EPSILON, Array

# A leaf whose mean curvature is below this takes no Newton step.
_LEAST_CURVATURE = 1e-150


class Leaves(NamedTuple):
    """Where a new tree put the rows. Those that it did not see have weight 0."""

    of_rows: Array
    weights: Array
    #: The weight of each node.
    totals: Array
    #: At each leaf, the mean residual.
    means: Array

    def mean(self, values: Array) -> Array:
        return np.bincount(self.of_rows, self.weights * values, len(self.totals)) / self.totals

    def quantile(self, values: Array, level: float) -> Array:
        """In each leaf, the least value up to which lies that share of its weight."""
        order = np.flatnonzero(self.weights)
        order = order[values[order].argsort()]
        narrow = self.of_rows[order].astype(np.min_scalar_type(len(self.totals)))
        order = order[narrow.argsort(kind="stable")]
        leaves, below = self.of_rows[order], np.append(0, self.weights[order].cumsum())
        counts = np.bincount(leaves, minlength=len(self.totals))
        starts = counts.cumsum() - counts
        wanted = (1 - 4 * EPSILON) * level * (below[starts + counts] - below[starts])
        is_short = below[1:] - below[starts][leaves] < wanted[leaves]
        n_short = np.bincount(leaves[is_short], minlength=len(counts))
        return values[order[np.minimum(starts + n_short, len(order) - 1)]]


class Loss:
    """By default, the squared error."""

    #: Whether `steps` replaces the mean residuals that the leaves hold.
    searches_line = False

    def initial_model(self) -> Any:
        """The estimator of the best constant."""
        return DummyRegressor(strategy="mean")

    def scores_of(self, model: Any, X: Any) -> Array:
        """A fitted initial model's answers, as scores."""
        return np.array(model.predict(X), float).reshape(-1, 1)

    def residuals(self, y: Array, scores: Array, weights: Array) -> Array:
        """Minus the gradient, with one row for each column of `scores`. It begins a round."""
        return (y - scores[:, 0])[None]

    def steps(self, y: Array, scores: Array, residuals: Array, leaves: Leaves) -> Array:
        """The value of each leaf of a tree that was fitted to these residuals."""
        raise NotImplementedError

    def of_rows(self, y: Array, scores: Array) -> Array:
        errors = y - scores[:, 0]
        return np.square(errors, out=errors)

    def total(self, y: Array, scores: Array, weights: Array) -> float:
        """The weighted sum of the loss that `train_score_` averages."""
        return np.einsum("i,i", weights, self.of_rows(y, scores))

    def mean_and_residuals(self, y: Array, scores: Array) -> tuple[float, Array | None]:
        """The mean loss of rows of equal weight, and the next `residuals` if they come with it."""
        return self.of_rows(y, scores).mean(), None


class Pinball(Loss):
    """The loss whose minimiser is a quantile, times `factor`."""

    searches_line = True

    def __init__(self, level: float, factor: float = 1) -> None:
        self.level, self.factor = level, factor

    def initial_model(self) -> Any:
        return DummyRegressor(strategy="quantile", quantile=self.level)

    def residuals(self, y: Array, scores: Array, weights: Array) -> Array:
        return self.factor * (self.level - (y < scores[:, 0]))[None]

    def steps(self, y: Array, scores: Array, residuals: Array, leaves: Leaves) -> Array:
        return leaves.quantile(y - scores[:, 0], self.level)

    def of_rows(self, y: Array, scores: Array) -> Array:
        errors = y - scores[:, 0]
        return self.factor * errors * (self.level - (errors < 0))


class Huber(Loss):
    """Quadratic up to a quantile of the errors' sizes, which each round finds anew; then linear."""

    searches_line = True

    def __init__(self, level: float) -> None:
        self.level, self.delta = level, np.inf

    def initial_model(self) -> Any:
        return DummyRegressor(strategy="quantile", quantile=0.5)

    def residuals(self, y: Array, scores: Array, weights: Array) -> Array:
        errors = y - scores[:, 0]
        one_leaf = Leaves(np.zeros(len(y), np.intp), weights, np.ones(1), np.zeros(1))
        self.delta = one_leaf.quantile(np.abs(errors), self.level)[0]
        return errors.clip(-self.delta, self.delta)[None]

    def steps(self, y: Array, scores: Array, residuals: Array, leaves: Leaves) -> Array:
        errors = y - scores[:, 0]
        medians = leaves.quantile(errors, 0.5)
        return medians + leaves.mean(
            (errors - medians[leaves.of_rows]).clip(-self.delta, self.delta)
        )

    def of_rows(self, y: Array, scores: Array) -> Array:
        sizes = np.abs(y - scores[:, 0])
        quadratic = np.minimum(sizes, self.delta)
        return quadratic * (sizes - quadratic / 2)


class LogLoss(Loss):
    """The deviance of two classes, or the cross-entropy of q. A leaf takes one Newton step.

    With more than two classes, that is shortened by (q - 1) / q.
    """

    searches_line = True

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes

    def initial_model(self) -> Any:
        return DummyClassifier(strategy="prior")

    def scores_of(self, model: Any, X: Any) -> Array:
        shares = np.clip(model.predict_proba(X), EPSILON, 1 - EPSILON, dtype=float, order="C")
        if self.n_classes == 2:
            return special.logit(shares[:, 1:])
        return np.log(shares) - np.log(shares).mean(axis=1, keepdims=True)

    def log_odds(self, scores: Array) -> Array:
        """Of each class against the likeliest, in shape (n_classes, n_rows)."""
        if self.n_classes == 2:
            return np.minimum([[-1], [1]] * scores.T, 0)
        odds = scores.T.copy()
        return np.subtract(odds, odds.max(axis=0), out=odds)

    def residuals(self, y: Array, scores: Array, weights: Array) -> Array:
        return self.mean_and_residuals(y, scores)[1]

    def curvatures(self, residuals: Array) -> Array:
        return np.abs(residuals) - np.square(residuals)

    def steps(self, y: Array, scores: Array, residuals: Array, leaves: Leaves) -> Array:
        curvatures = leaves.mean(self.curvatures(residuals))
        steps = leaves.means / np.where(curvatures < _LEAST_CURVATURE, np.inf, curvatures)
        return steps if self.n_classes == 2 else (1 - 1 / self.n_classes) * steps

    def total(self, y: Array, scores: Array, weights: Array) -> float:
        return _log_loss(y, scores, weights)[0]

    def mean_and_residuals(self, y: Array, scores: Array) -> tuple[float, Any]:
        total, residuals = _log_loss(y, scores, np.full(len(y), -1.0))
        return -total / len(y), residuals


def _log_loss(y: Array, scores: Array, weights: Array) -> tuple[float, Array]:
    """The weighted sum, doubled for two classes, and the gradient of the sum itself."""
    gradient = scores.T.copy()
    total = LogisticRows(y, weights, len(gradient)).replace_scores(gradient, False)
    return (2 if len(gradient) == 1 else 1) * total, gradient


class Exponential(LogLoss):
    """AdaBoost's loss, for two classes. Its scores are half the log-odds."""

    def scores_of(self, model: Any, X: Any) -> Array:
        return super().scores_of(model, X) / 2

    def log_odds(self, scores: Array) -> Array:
        return super().log_odds(2 * scores)

    def residuals(self, y: Array, scores: Array, weights: Array) -> Array:
        return ((2 * y - 1) * self.of_rows(y, scores))[None]

    def curvatures(self, residuals: Array) -> Array:
        return np.abs(residuals)

    def of_rows(self, y: Array, scores: Array) -> Array:
        return np.exp((1 - 2 * y) * scores[:, 0])

    total, mean_and_residuals = Loss.total, Loss.mean_and_residuals
