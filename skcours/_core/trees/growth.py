"""From arrays to trees: the settings of growth, and the choice of an arranger."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from skcours._core.estimator.validation import check_no_overflow
from skcours._core.runtime.routes import takes
from skcours._core.trees.absolute_error import AbsoluteError
from skcours._core.trees.builder import Builder
from skcours._core.trees.columns import Columns
from skcours._core.trees.criteria import (
    Entropy,
    Gini,
    Poisson,
    SquaredError,
    SquaredErrors,
    TwoClassGini,
)
from skcours._core.trees.gathered import Gathered, Ranks
from skcours._core.trees.nodes import Tree
from skcours._core.trees.partitioned import Partitioned
from skcours._core.trees.unsorted import Unsorted
from skcours._core.typing import Array, Matrix

CLASSIFICATION = {"gini": Gini, "entropy": Entropy, "log_loss": Entropy}
REGRESSION = {
    "squared_error": SquaredErrors,
    "friedman_mse": SquaredErrors,
    "absolute_error": AbsoluteError,
    "poisson": Poisson,
}
# Sorting a column at a node costs about this many times as much as carrying its order there.
_SORTS_A_PARTITION = 3
# With more of X off the modes, a random threshold is found sooner in X than in its sorted columns.
_DENSE_SHARE = 0.3
_SAMPLE_ROWS = 16
# A weighted sum of targets is less than this many times the largest.
_HEADROOM = 2.0**134
# The time of one entry at one level of a tree, in nanoseconds.
_ENTRY_COST = 2.0


class Growth(NamedTuple):
    """The parameters of a tree, with fractions turned into counts."""

    criterion: str
    is_random: bool
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    max_features: int
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    #: For each feature, 1 if the prediction may only rise with it, -1 if only fall, else 0.
    monotonic: Array | None


class Targets(NamedTuple):
    """`y` has shape (n_rows, n_outputs): float64, or int32 positions among each one's classes."""

    y: Array
    n_classes: Array

    @classmethod
    def of_numbers(cls, y: Array) -> "Targets":
        check_no_overflow(_HEADROOM * float(np.abs(y).max()), "y")
        return cls(y.reshape(len(y), -1), np.ones(y[0].size, np.intp))

    def criterion(self, name: str) -> Any:
        if self.y.shape[1] == 1 and REGRESSION.get(name) is SquaredErrors:
            return SquaredError(self.y[:, 0])
        if self.n_classes.tolist() == [2] and name == "gini":
            return TwoClassGini(self.y[:, 0].astype(float))
        if name in REGRESSION:
            return REGRESSION[name](self.y)
        widest = int(self.n_classes.max())
        firsts = widest * np.arange(len(self.n_classes), dtype=np.int32)
        return CLASSIFICATION[name](self.y + firsts if len(firsts) > 1 else self.y, widest)


@dataclass
class Features:
    """A validated numeric X. It is sorted when first needed, once for all the trees on it."""

    X: Matrix
    is_categorical: Array | None = None
    max_threads: int | None = None

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.X, self.is_categorical, self.max_threads)

    @cached_property
    def ranks(self) -> Ranks:
        return Ranks(self.columns, self.max_threads)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.X, self.is_categorical, self.max_threads)

    @cached_property
    def share_off_mode(self) -> float:
        """Roughly the share of the entries that differ from their column's commonest value."""
        if not isinstance(self.X, np.ndarray):
            return self.X.nnz / self.X.shape[0] / self.X.shape[1]
        some = self.X[:: max(len(self.X) // _SAMPLE_ROWS, 1)]
        return np.count_nonzero(some[1:] != some[:-1]) / some.size

    def arranger_for(self, growth: Growth, *, last_use: bool = False) -> Callable[[], Any]:
        """Prepare the columns for such trees, and return what makes each thread's arranger.

        At their `last_use`, one tree may be grown in their own memory.
        """
        draws_few = _SORTS_A_PARTITION * growth.max_features < self.X.shape[1]
        is_plain = isinstance(self.X, np.ndarray) and self.is_categorical is None
        if growth.is_random and is_plain and takes("screened", self.share_off_mode > _DENSE_SHARE):
            return partial(Unsorted, Columns(self.X, sorts=False))
        if takes("matrix_free", draws_few):
            return partial(Gathered, self.ranks)
        return partial(Partitioned, self.columns, self.max_threads, consumes=last_use)

    def tree_cost(self, growth: Growth) -> float:
        """Roughly the time to grow one tree."""
        n_rows, n_features = self.X.shape
        n_read = min(_SORTS_A_PARTITION * growth.max_features, n_features) * self.share_off_mode
        return _ENTRY_COST * min(growth.max_depth, n_rows.bit_length()) * n_rows * (n_read + 2)


class Grower:
    """Grows trees one after another, with one arranger and one set of targets."""

    def __init__(
        self, arranger: Any, targets: Targets, growth: Growth, *, keeps_inner: bool = False
    ) -> None:
        self._builder = Builder(arranger, targets.criterion(growth.criterion), growth, keeps_inner)
        self._shape = arranger.columns.n_features, targets.n_classes

    def grow(self, weights: Array, seed: int, leaves: Array | None = None) -> Tree:
        """A tree on the rows of positive weight, each of whose leaves is written to `leaves`."""
        arrays = self._builder.grow(weights, seed, leaves)
        check_no_overflow(arrays["weights"][0], "sample_weight")
        return Tree(arrays, *self._shape)
