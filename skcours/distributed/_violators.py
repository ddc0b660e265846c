"""Hold rows against the KKT conditions of a fitted `SVC` or `SVR`, and pick the worst.

The residual of a row in a machine is its target less its score, with ε taken off in the direction
of a move. A machine is optimal when no variable that can rise has a higher residual than one that
can fall: the violation is `top − bottom`, and the intercept puts 0 between the two.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skcours._core.typing import Array, Matrix
from skcours.distributed._blocks import Block


class Sample(NamedTuple):
    """Rows that travel, with their numbers among all rows. For `SVC`, y holds class codes."""

    X: Matrix
    y: Array
    weights: Array
    numbers: Array

    @classmethod
    def of(cls, block: Block) -> "Sample":
        return cls(block.X, block.y, block.weights, block.start + np.arange(len(block.y)))

    def take(self, rows: Array) -> "Sample":
        return Sample._make(field[rows] for field in self)

    def join(self, other: "Sample") -> "Sample":
        stack = sparse.vstack if sparse.issparse(self.X) else np.vstack
        rest = map(np.concatenate, zip(self[1:], other[1:], strict=True))
        return Sample(stack([self.X, other.X]), *rest)


class Residuals(NamedTuple):
    """Each has a line for each row, and a column for each machine that the row belongs to."""

    machines: Array
    #: −inf where the variable cannot rise, and +inf where it cannot fall.
    rising: Array
    falling: Array

    @classmethod
    def of(cls, model: Any, rows: Sample, dual: Array | float = 0.0) -> "Residuals":
        """`dual` holds the rows' variables, laid out as the transpose of `dual_coef_`."""
        y = rows.y[:, None]
        if hasattr(model, "classes_"):
            n_classes, epsilon = len(model.classes_), 0.0
            machines = model._pair_slots()[rows.y]
            is_positive = y == 1 if n_classes == 2 else np.arange(n_classes - 1) >= y
            targets, can_be = np.where(is_positive, 1.0, -1.0), (is_positive, ~is_positive)
        else:
            machines, epsilon = np.zeros((len(y), 1), np.intp), model.epsilon
            targets, can_be = y, (np.True_, np.True_)
        caps = model.C * rows.weights[:, None]
        upper, lower = np.where(can_be[0], caps, 0), np.where(can_be[1], -caps, 0)

        residuals, done = np.array(targets, dtype=float), 0
        for scores in model._score_chunks(rows.X) if len(y) else ():
            chunk, done = slice(done, done + len(scores)), done + len(scores)
            residuals[chunk] -= np.take_along_axis(scores, machines[chunk], axis=1)
        rising = residuals - np.where(dual >= 0, epsilon, -epsilon)
        falling = residuals + np.where(dual <= 0, epsilon, -epsilon)
        return cls(
            machines,
            np.where(dual < upper, rising, -np.inf),
            np.where(dual > lower, falling, np.inf),
        )

    def extremes(self, n_machines: int) -> tuple[Array, Array]:
        """The `top` and the `bottom` of each machine."""
        top, bottom = np.full(n_machines, -np.inf), np.full(n_machines, np.inf)
        np.maximum.at(top, self.machines.ravel(), self.rising.ravel())
        np.minimum.at(bottom, self.machines.ravel(), self.falling.ravel())
        return top, bottom

    def excess(self, top: Array, bottom: Array) -> Array:
        """How far each row lies beyond these extremes, in the machine where it is farthest."""
        beyond = np.maximum(self.rising - top[self.machines], bottom[self.machines] - self.falling)
        return beyond.max(axis=1)


class Findings(NamedTuple):
    """What some blocks have to say against a model, from their rows that it was not fitted on."""

    top: Array
    bottom: Array
    #: Each machine's loss on those rows, which is their part of its duality gap, per unit of C.
    losses: Array
    worst: Sample
    excess: Array
    #: How many rows `worst` may hold.
    room: int

    def merge(self, other: "Findings") -> "Findings":
        excess = np.concatenate([self.excess, other.excess])
        kept = largest(excess, self.room)
        return Findings(
            np.maximum(self.top, other.top),
            np.minimum(self.bottom, other.bottom),
            self.losses + other.losses,
            self.worst.join(other.worst).take(kept),
            excess[kept],
            self.room,
        )


class Inquiry(NamedTuple):
    """A model, and what a block needs to examine it."""

    model: Any
    #: The sorted numbers of the rows that it was fitted on.
    gathered: Array
    #: A row is worth sending if its excess over these is above `-nearness`.
    top: Array
    bottom: Array
    nearness: float
    #: The most rows that one block sends, and that all together do.
    quota: int
    room: int

    def examine(self, block: Block) -> Findings:
        rows = Sample.of(block)
        first, last = np.searchsorted(self.gathered, [block.start, block.start + len(block.y)])
        outside = block.weights > 0
        outside[self.gathered[first:last] - block.start] = False
        rows = rows if outside.all() else rows.take(np.flatnonzero(outside))
        residuals = Residuals.of(self.model, rows)
        losses = np.maximum(residuals.rising, -residuals.falling).clip(0)
        if np.isfinite(self.model.C):
            losses *= rows.weights[:, None]
        excess = residuals.excess(self.top, self.bottom)
        sent = largest(excess, self.quota)
        sent = sent[excess[sent] > -self.nearness]
        return Findings(
            *residuals.extremes(len(self.top)),
            np.bincount(residuals.machines.ravel(), losses.ravel(), len(self.top)),
            rows.take(sent),
            excess[sent],
            self.room,
        )


def largest(values: Array, count: int) -> Array:
    """The positions of the `count` largest values."""
    return (
        np.argpartition(-values, count)[:count] if count < len(values) else np.arange(len(values))
    )
