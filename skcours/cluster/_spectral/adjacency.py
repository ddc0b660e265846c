"""The weights W of a graph, stored or computed whenever they are read."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import cast

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skcours._core.estimator.validation import check_no_overflow
from skcours._core.kernels.operators import FusedKernel
from skcours._core.kernels.storage import in_float32
from skcours._core.neighbors.similarity import BLOCK_ENTRIES, Similarity, without_loops
from skcours._core.runtime.slices import row_slices
from skcours._core.typing import Array, Matrix
from skcours.cluster._spectral.adjacency_loops import EdgeWeights

# A similarity may be negative by this share of the largest one, through rounding.
_ROUNDING = 1e-12
# Degrees and scales outside these bounds leave the range of float32.
_SINGLE_RANGE = (1e-15, 1e15)


def without_negatives(weights: Matrix, *, strict: bool) -> Matrix:
    """Set the negative weights to 0, in place; if `strict`, raise unless they are rounding."""
    values = weights.data if sparse.issparse(weights) else weights
    least = values.min(initial=0)
    if least < 0:
        if strict and least < -_ROUNDING * values.max():
            raise ValueError(
                f"Negative values in data: the affinity has negative similarities, down to "
                f"{least:.3g}, and a graph needs weights of 0 or more. Choose another affinity, "
                "or drop them with graph='full'."
            )
        np.maximum(values, 0, out=values)
        if sparse.issparse(weights):
            weights.eliminate_zeros()
    return weights


class Adjacency(ABC):
    """Non-negative weights from some rows to the vertices, with no vertex joined to itself."""

    shape: tuple[int, int]
    is_sparse = False

    @abstractmethod
    def product(self, vectors: Array, rows: Array | None = None) -> Array:
        """`W[rows] @ vectors`."""

    @abstractmethod
    def block(self, rows: Array | None = None, columns: Array | None = None) -> Matrix:
        """A copy of `W[rows][:, columns]`, for disjoint indices, or of all of W."""

    def rough_product(self, vectors: Array) -> Array:
        """`W @ vectors` to float32 accuracy, if `has_rough_product`."""
        return self.product(vectors)

    @property
    def has_rough_product(self) -> bool:
        return False

    @cached_property
    def degrees(self) -> Array:
        with np.errstate(over="ignore"):
            degrees = self.product(np.ones((self.shape[1], 1)))[:, 0]
            check_no_overflow(degrees.sum(), "The affinity")
        return degrees

    def components(self) -> Array:
        """The connected component of each vertex, by a search that reads each pair at most once."""
        labels = np.arange(self.shape[0])
        unseen = np.flatnonzero(self.degrees)
        while len(unseen):
            root, queue, unseen = unseen[0], unseen[:1], unseen[1:]
            while len(queue) and len(unseen):
                # The stragglers of a dense graph are often reached from the first few vertices.
                front, queue = np.split(queue, [1 + BLOCK_ENTRIES // 8 // len(unseen)])
                reached = self.block(unseen, front).any(axis=1)
                labels[unseen[reached]] = root
                queue, unseen = np.r_[queue, unseen[reached]], unseen[~reached]
        return np.unique(labels, return_inverse=True)[1]


class StoredAdjacency(Adjacency):
    """Weights that are held in memory, dense or CSR."""

    def __init__(self, weights: Matrix) -> None:
        self.weights, self.shape = weights, weights.shape
        self.is_sparse = sparse.issparse(weights)

    @classmethod
    def of(cls, affinity: Matrix, *, square: bool, strict: bool) -> "StoredAdjacency":
        """From a matrix that may have loops and negative entries, and that is left unchanged."""
        if square:
            weights = without_loops(affinity)
        elif sparse.issparse(affinity):
            weights = sparse.csr_array(affinity, copy=True)
        else:
            weights = np.array(affinity, order="C")
        return cls(without_negatives(weights, strict=strict))

    def product(self, vectors: Array, rows: Array | None = None) -> Array:
        return (self.weights if rows is None else self.weights[rows]) @ vectors

    def block(self, rows: Array | None = None, columns: Array | None = None) -> Matrix:
        if rows is None or columns is None:
            return self.weights.copy()
        return self.weights[np.ix_(rows, columns)]

    def components(self) -> Array:
        if self.is_sparse:
            return connected_components(self.weights, directed=False)[1]
        return super().components()


class StreamedAdjacency(Adjacency):
    """The full graph of any similarity, computed a band of rows at a time."""

    def __init__(self, similarity: Similarity, *, strict: bool = False) -> None:
        self.similarity, self.shape, self.strict = similarity, similarity.shape, strict

    def product(self, vectors: Array, rows: Array | None = None) -> Array:
        rows = np.arange(self.shape[0]) if rows is None else rows
        out = np.empty((len(rows), vectors.shape[1]))
        for part in row_slices(len(rows), BLOCK_ENTRIES // self.shape[1]):
            band = self.similarity.block(rows[part])
            if self.similarity.is_square:
                band[np.arange(len(band)), rows[part]] = 0
            out[part] = without_negatives(band, strict=self.strict) @ vectors
        return out

    def block(self, rows: Array | None = None, columns: Array | None = None) -> Array:
        if rows is None or columns is None:
            return self.similarity.full()
        return np.maximum(self.similarity.block(rows, columns), 0)


class FusedAdjacency(StreamedAdjacency):
    """The full graph of a similarity that falls with a distance, by the pairwise engine."""

    def product(self, vectors: Array, rows: Array | None = None) -> Array:
        return self._product(self._double, vectors, rows)

    def rough_product(self, vectors: Array) -> Array:
        return self._product(self._single or self._double, vectors, None)

    @property
    def has_rough_product(self) -> bool:
        return self._single is not None

    @property
    def _double(self) -> FusedKernel:
        return cast(FusedKernel, self.similarity.operator)

    @cached_property
    def _single(self) -> FusedKernel | None:
        low, high = _SINGLE_RANGE
        scales = self.similarity.inverse_scales
        values = np.hstack([self.degrees[self.degrees > 0], 1, *(scales or ())])
        if not (low < values.min() and values.max() < high):
            return None
        return in_float32(self._double, None if scales is None else np.median(scales[0]) ** 2)

    def _product(self, operator: FusedKernel, vectors: Array, rows: Array | None) -> Array:
        edges = EdgeWeights(self.similarity.is_square, self.similarity.inverse_scales)
        return operator.edited_product(edges, vectors, rows)
