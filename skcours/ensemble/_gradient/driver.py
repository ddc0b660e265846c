"""The rounds of gradient boosting."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from skcours._core.estimator.validation import check_no_overflow
from skcours._core.runtime.threads import raise_if_cancelled
from skcours._core.trees.estimator import SEED_END
from skcours._core.trees.growth import Features, Grower, Growth, Targets
from skcours._core.trees.nodes import Tree
from skcours._core.trees.sampling import subsample
from skcours._core.trees.walk import Walk
from skcours._core.typing import Array, Matrix
from skcours.ensemble._gradient.losses import Leaves, Loss

# The seeds of a model's trees follow one another. Those of neighbouring models begin so far apart.
_SEED_STRIDE = 1_000_003


class Rows(NamedTuple):
    """Training or validation rows, and the model's scores on them, which each round updates."""

    X: Matrix
    y: Array
    weights: Array
    scores: Array


class Round(NamedTuple):
    trees: list[Tree]
    seeds: list[int]
    #: The rows of the round's subsample, or None for all.
    is_drawn: Array | None
    #: The mean loss of those, and of the others before the round, if it is the first, and after.
    loss: float
    out_of_bag_losses: tuple[float, float]


@dataclass(frozen=True)
class Boosting:
    loss: Loss
    growth: Growth
    learning_rate: float
    subsample: float
    ccp_alpha: float
    seed: int

    def rounds(self, features: Features, rows: Rows, first: int) -> Iterator[Round]:
        """The rounds from the number `first` on, without end."""
        n_rows, n_trees = rows.scores.shape
        target, of_rows = np.zeros(n_rows), np.zeros(n_rows, np.intp)
        arranger = features.arranger_for(self.growth)
        grower = Grower(arranger(), Targets.of_numbers(target), self.growth, keeps_inner=True)
        sees_all = self.subsample == 1 and not self.ccp_alpha and rows.weights.all()
        walk = None if sees_all else Walk(rows.X)
        is_even = self.subsample == 1 and not np.ptp(rows.weights)
        residuals = None
        for number in count(first):
            raise_if_cancelled()
            start = _SEED_STRIDE * self.seed + number * n_trees
            seeds = [(start + k) % SEED_END for k in range(n_trees)]
            is_drawn, weights = self._draw(rows.weights, seeds[0])
            if residuals is None:
                residuals = self.loss.residuals(rows.y, rows.scores, rows.weights)
            out_weights = None if is_drawn is None else rows.weights - weights
            before = np.nan if number else self.mean_loss(rows, out_weights)
            trees = []
            for k, seed in enumerate(seeds):
                target[:] = residuals[k]
                tree = grower.grow(weights, seed, of_rows)._pruned(self.ccp_alpha)
                leaves = of_rows if walk is None else walk.find_leaves([tree])[:, 0]
                if self.loss.searches_line:
                    means = np.where(tree.children_left < 0, tree._leaf_answers(), 0)
                    found = Leaves(leaves, weights, tree.weighted_n_node_samples, means)
                    tree._rewrite_leaves(self.loss.steps(rows.y, rows.scores, target, found))
                rows.scores[:, k] += self.learning_rate * tree._leaf_answers().take(leaves)
                trees.append(tree)
            residuals, after = None, self.mean_loss(rows, out_weights)
            if is_even:
                with np.errstate(over="ignore", invalid="ignore"):
                    loss, residuals = self.loss.mean_and_residuals(rows.y, rows.scores)
            else:
                loss = self.mean_loss(rows, weights)
            if not np.isfinite(loss):
                check_no_overflow(rows.scores, "The boosted model")
            yield Round(trees, seeds, is_drawn, loss, (before, after))

    def _draw(self, weights: Array, seed: int) -> tuple[Array | None, Array]:
        """A subsample, and its weights. One without any weight is drawn again."""
        if self.subsample == 1:
            return None, weights
        n_draws = max(int(self.subsample * len(weights)), 1)
        while not (drawn := weights * (is_drawn := subsample(seed, len(weights), n_draws))).any():
            seed += SEED_END
        return is_drawn, drawn

    def mean_loss(self, rows: Rows, weights: Array | None) -> float:
        if weights is None:
            return np.nan
        with np.errstate(over="ignore", invalid="ignore"):
            return self.loss.total(rows.y, rows.scores, weights) / weights.sum()


class EarlyStopping:
    """Stops once a round's validation loss is not below any of the last few by `tol`."""

    def __init__(self, boosting: Boosting, rows: Rows, patience: int, tol: float) -> None:
        self._boosting, self._rows, self._walk = boosting, rows, Walk(rows.X)
        self._recent, self._tol = [np.inf] * patience, tol

    def stops_after(self, trees: list[Tree]) -> bool:
        rows = self._rows
        self._walk.add_answers(trees, rows.scores, self._boosting.learning_rate)
        loss = self._boosting.mean_loss(rows, rows.weights)
        improves = loss + self._tol < max(self._recent)
        self._recent = [*self._recent[1:], loss]
        return not improves
