"""All that naive Bayes needs from its training rows, in a form that merges across row blocks.

Each kind of statistic has the classes on its first axis, is zero for a class without rows, and
has `merge`, which is associative and commutative up to rounding.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from skcours._core.estimator.labels import locate_labels
from skcours._core.estimator.table import sort_categories
from skcours._core.runtime.memory import check_memory
from skcours._core.typing import Array, Matrix
from skcours.naive_bayes._loops import (
    class_moments,
    dense_class_sums,
    pooled_moments,
    sparse_class_sums,
)


class Labels(NamedTuple):
    """The class of each row of a block, as a position below `n_classes`, and its weight."""

    codes: Array
    weights: Array
    n_classes: int

    def class_weights(self) -> Array:
        return np.bincount(self.codes, self.weights, self.n_classes)


class Moments(NamedTuple):
    """For each class and column: the observed weight, the mean, and Σ weight (x - mean)²."""

    weight: Array
    mean: Array
    scatter: Array

    @classmethod
    def of(cls, X: Array, labels: Labels) -> "Moments":
        return cls(*class_moments(X, *labels))

    def merge(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        share = np.divide(other.weight, weight, out=np.zeros_like(weight), where=weight > 0)
        gap = other.mean - self.mean
        scatter = self.scatter + other.scatter + self.weight * share * gap * gap
        return Moments(weight, self.mean + share * gap, scatter)

    def pooled(self) -> "Moments":
        """The moments of each column over all classes."""
        return Moments(*pooled_moments(*self))


class Sums(NamedTuple):
    """For each class and column: the observed weight, and Σ weight x.

    Where no value can be missing, `weight` has one column that stands for all.
    """

    weight: Array
    total: Array

    @classmethod
    def of(cls, X: Matrix, labels: Labels, threshold: float | None = None) -> "Sums":
        """With a threshold, x is 1 above it and else 0."""
        if sparse.issparse(X):
            total = sparse_class_sums(X.data, X.indices, X.indptr, X.shape[1], *labels, threshold)
        else:
            total = dense_class_sums(X, *labels, threshold)
        return cls(labels.class_weights()[:, None], total)

    @classmethod
    def of_observed(cls, X: Array, labels: Labels) -> "Sums":
        """NaN is a missing value."""
        weight = dense_class_sums(X, *labels, -np.inf)
        return cls(weight, dense_class_sums(np.where(np.isnan(X), 0, X), *labels, None))

    def merge(self, other: "Sums") -> "Sums":
        return Sums(self.weight + other.weight, self.total + other.total)


class ValueCounts(NamedTuple):
    """The weight of each distinct value of one column in each class. `values` is sorted."""

    weight: Array
    values: Array

    @classmethod
    def of(cls, values: Array, positions: Array, labels: Labels) -> "ValueCounts":
        """`positions` locates each row's value in `values`; -1 is a missing value."""
        width = len(values) + 1
        check_memory(
            24.0 * labels.n_classes * width,
            f"A table of {len(values):,} distinct values by {labels.n_classes:,} classes",
            'Group or round the values, or give the column the family "gaussian".',
        )
        cells = labels.codes * width + (positions + 1)
        weight = np.bincount(cells, labels.weights, labels.n_classes * width)
        return cls(weight.reshape(-1, width)[:, 1:], values)

    def without_empty(self) -> "ValueCounts":
        """Forget the values that only rows of weight 0 have."""
        kept = self.weight.any(axis=0)
        return ValueCounts(self.weight[:, kept], self.values[kept])

    def merge(self, other: "ValueCounts") -> "ValueCounts":
        if self.values.dtype == object:
            values = sort_categories({*self.values, *other.values})
        else:
            values = np.union1d(self.values, other.values)
        weight = np.zeros((len(self.weight), len(values)))
        for counts in (self, other):
            weight[:, locate(counts.values, values)] += counts.weight
        return ValueCounts(weight, values)


def locate(wanted: Array, values: Array) -> Array:
    """The position of each wanted item among the sorted values; for objects, -1 if absent."""
    if values.dtype != object:
        return np.searchsorted(values, wanted)
    position = {value: index for index, value in enumerate(values)}
    return np.array([position.get(item, -1) for item in wanted], dtype=np.intp)


Statistic: TypeAlias = Moments | Sums | ValueCounts
_KINDS: dict[frozenset[str], Any] = {
    frozenset(kind._fields): kind for kind in (Moments, Sums, ValueCounts)
}


def statistic_from(fields: dict[str, Array]) -> Statistic:
    """The inverse of `_asdict`, in which form a pickle holds a statistic."""
    return _KINDS[frozenset(fields)](**fields)


class Summary(NamedTuple):
    """The sufficient statistics of some rows. Only `ValueCounts` grow with their number.

    `schema` holds the fitted attributes that describe the columns, such as `n_features_in_`.
    """

    schema: dict[str, Any]
    classes: Array
    class_weights: Array
    parts: list[Any]

    def over(self, classes: Array) -> "Summary":
        """The same rows, with zeros for the other members of these sorted classes."""
        if np.array_equal(classes, self.classes):
            return self._replace(classes=classes)
        positions = locate_labels(self.classes, classes)

        def widen(array: Array) -> Array:
            wide = np.zeros((len(classes), *array.shape[1:]))
            wide[positions] = array
            return wide

        parts = [
            part._replace(**{name: widen(array) for name, array in _by_class(part).items()})
            for part in self.parts
        ]
        return Summary(self.schema, classes, widen(self.class_weights), parts)

    def merge(self, other: "Summary") -> "Summary":
        """The summary of both sets of rows, whose classes and categories may differ."""
        for name in self.schema.keys() | other.schema.keys():
            mine, theirs = self.schema.get(name), other.schema.get(name)
            if not np.array_equal(mine, theirs):  # type: ignore[arg-type]
                raise ValueError(f"Two blocks of rows differ in {name}: {mine} against {theirs}.")
        classes = np.union1d(self.classes, other.classes)
        first, second = self.over(classes), other.over(classes)
        parts = merge_parts(first.parts, second.parts)
        return Summary(self.schema, classes, first.class_weights + second.class_weights, parts)


def _by_class(part: Statistic) -> dict[str, Array]:
    return {name: array for name, array in part._asdict().items() if name != "values"}


def merge_parts(first: list[Any], second: list[Any]) -> list[Any]:
    """Merge two lists of statistics that are over the same classes. Estimates report overflow."""
    with np.errstate(over="ignore", invalid="ignore"):
        return [mine.merge(theirs) for mine, theirs in zip(first, second, strict=True)]


def merge_summaries(summaries: Iterable[Summary | None]) -> Summary | None:
    """Merge the summaries of several blocks. None stands for a block with no rows."""
    present = [summary for summary in summaries if summary is not None]
    return reduce(Summary.merge, present) if present else None
