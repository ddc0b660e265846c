"""The similarities between rows, and the edges that a graph keeps of them."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from skcours._core.kernels.kernel import Kernel
from skcours._core.kernels.operators import KernelOperator, kernel_operator
from skcours._core.neighbors.distances import FUSED, Distances
from skcours._core.neighbors.search import NeighborSearch
from skcours._core.neighbors.shortlist import smallest
from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.slices import row_slices
from skcours._core.runtime.warning import warn
from skcours._core.typing import Array, Matrix

#: Entries in one block of similarities.
BLOCK_ENTRIES = 2**21
# A similarity may be asymmetric by this share of the largest, as rounding leaves it in float32.
_ASYMMETRY = 1e-6


class Similarity:
    """s(x, y) for each row x of X and each vertex y, a row of Y.

    Parameters
    ----------
    kernel : Kernel
        With "precomputed", X, or Y in its absence, is the matrix itself.
    Y : validated matrix
    X : validated matrix, optional
        Without it the rows are the vertices themselves, and none is joined to itself.
    scales : pair of arrays, optional
        The σ of the rows of X and of Y. Then s(x, y) = exp(−‖x − y‖² / (σₓ σᵧ)).
    """

    def __init__(
        self,
        kernel: Kernel,
        Y: Matrix,
        X: Matrix | None = None,
        scales: tuple[Array, Array] | None = None,
    ) -> None:
        self.kernel = kernel if scales is None else FUSED[2.0]
        self.Y, self.X = Y, X
        self.inverse_scales = None if scales is None else (1 / scales[0], 1 / scales[1])
        self.is_square = X is None
        self.shape = ((Y if X is None else X).shape[0], Y.shape[0])
        #: The Minkowski order of the distance of which s is a falling function, if there is one.
        self.order = self.kernel.type.distance

    @cached_property
    def operator(self) -> KernelOperator:
        """The kernel, or the squared distances under local scaling."""
        sides = (self.Y,) if self.is_square else (self.X, self.Y)
        return kernel_operator(self.kernel, *sides)

    def block(self, rows: Array | None = None, columns: Array | None = None) -> Array:
        """A new array of the similarities, those of a row with itself included."""
        block = self.operator.matrix(rows, columns)
        if self.inverse_scales is not None:
            left, right = self.inverse_scales
            with np.errstate(over="ignore"):
                block *= -(left if rows is None else left[rows])[:, None]
                block *= right if columns is None else right[columns]
            np.exp(block, out=block)
        return block

    def bands(self, own: float = 0.0) -> Iterator[tuple[slice, Array]]:
        """The similarities of a few rows at a time, with `own` for a row with itself."""
        for rows in row_slices(self.shape[0], BLOCK_ENTRIES // self.shape[1]):
            index = np.arange(rows.start, rows.stop)
            band = self.block(index)
            if self.is_square:
                band[index - rows.start, index] = own
            yield rows, band

    def full(self) -> Array:
        """The dense matrix of the edges: every positive similarity."""
        weights = self.block()
        if self.is_square:
            np.fill_diagonal(weights, 0)
        return np.maximum(weights, 0, out=weights)

    def above(self, threshold: float) -> sparse.csr_array:
        """The edges of at least `threshold`."""
        pieces, n_edges = [], 0
        for _, band in self.bands():
            band[band < threshold] = 0
            pieces.append(sparse.csr_array(band))
            n_edges += pieces[-1].nnz
            check_memory(48.0 * n_edges, "The threshold graph", "Raise the threshold.")
        edges = sparse.vstack(pieces, "csr")
        return edges.maximum(edges.T) if self.is_square else edges

    def nearest(self, k: int, *, mutual: bool = False) -> sparse.csr_array:
        """The edges from each row to its k most similar vertices, or nearest under local scaling.

        Between vertices an edge needs the choice of either end, or of both if `mutual`.
        """
        _check_neighbor_count(k, self.shape[1] - self.is_square, "n_neighbors")
        if self.order is None:
            found = [smallest(-band, k) for _, band in self.bands(own=-np.inf)]
            values, indices = -np.vstack([f[0] for f in found]), np.vstack([f[1] for f in found])
        else:
            search = NeighborSearch(Distances(self.Y, "minkowski", {"p": self.order}))
            gaps, indices = (
                search.nearest_others(k) if self.is_square else search.nearest(self.X, k)
            )
            with np.errstate(over="ignore"):
                if self.inverse_scales is None:
                    values = np.exp(-self.kernel.gamma * gaps**self.order)
                else:
                    left, right = self.inverse_scales
                    values = np.exp(-(gaps * left[:, None]) * (gaps * right[indices]))
        edges = choice_graph(indices, np.maximum(values, 0), self.shape[1])
        if self.is_square:
            edges = edges.minimum(edges.T) if mutual else edges.maximum(edges.T)
        edges.eliminate_zeros()
        return edges


def choice_graph(indices: Array, values: Array, n_vertices: int) -> sparse.csr_array:
    """The matrix that has `values[i]` in the columns `indices[i]` of row i."""
    # Parts of scikit-learn refuse 64-bit indices.
    dtype = np.int32 if max(2 * indices.size, n_vertices) < 2**31 else np.int64
    starts = np.arange(0, indices.size + 1, indices.shape[1], dtype=dtype)
    parts = (values.flatten(), indices.astype(dtype).ravel(), starts)
    graph = sparse.csr_array(parts, shape=(len(indices), n_vertices))
    graph.sort_indices()
    return graph


def _check_neighbor_count(k: int, available: int, name: str) -> None:
    """Raise unless each row has k rows to choose from."""
    if k > available:
        raise ValueError(
            f"Expected {name} <= the number of rows to choose from, but {name} = {k} and "
            f"n_samples leaves {available}."
        )


def scales_of(Y: Matrix, k: int, X: Matrix | None = None) -> Array:
    """The distance from each row of X to its k-th nearest row of Y; without X, to the k-th other.

    If that is 0, it is the distance to the nearest row that differs, or 1 if none does.
    """
    _check_neighbor_count(k, Y.shape[0] - (X is None), "scale_neighbors")
    X, k = (Y, k + 1) if X is None else (X, k)
    search = NeighborSearch(Distances(Y))
    distances, indices = search.nearest(X, k)
    scales = distances[:, -1].copy()
    crowded = np.flatnonzero(scales == 0)
    # One row stands for all its copies, which keeps the wider searches small.
    originals, copy_of = np.unique(indices[crowded, 0], return_inverse=True)
    gaps = np.full(len(originals), np.inf)
    while k < Y.shape[0] and np.isinf(gaps).any():
        k, pending = min(4 * k, Y.shape[0]), np.flatnonzero(np.isinf(gaps))
        distances = search.nearest(Y[originals[pending]], k).distances
        gaps[pending] = distances.min(axis=1, where=distances > 0, initial=np.inf)
    scales[crowded] = np.where(np.isinf(gaps), 1, gaps)[copy_of]
    return scales


def symmetric(S: Matrix) -> Matrix:
    """A square matrix of similarities, averaged with its transpose if it differs from that."""
    if S.shape[0] != S.shape[1]:
        raise ValueError(
            f"A precomputed similarity must be 2-dimensional and square; got shape {S.shape}."
        )
    if sparse.issparse(S):
        gap = abs(S - S.T).max()
    else:
        bands = row_slices(len(S), BLOCK_ENTRIES // len(S))
        gap = max(np.abs(S[rows] - S[:, rows].T).max() for rows in bands)
    if gap > _ASYMMETRY * max(S.max(), -S.min()):
        warn("The similarity is not symmetric: averaging it with its transpose.")
    return (S + S.T) / 2 if gap else S


def row_of_each_entry(W: sparse.csr_array) -> Array:
    """What `indices` is to the columns."""
    return np.repeat(np.arange(W.shape[0], dtype=W.indices.dtype), np.diff(W.indptr))


def without_loops(W: Matrix) -> Matrix:
    """A copy with a diagonal of zeros. A sparse one is a CSR array that stores no zero."""
    if not sparse.issparse(W):
        W = np.array(W, order="C")
        np.fill_diagonal(W, 0)
        return W
    W = sparse.csr_array(W, copy=True)
    W.data[row_of_each_entry(W) == W.indices] = 0
    W.eliminate_zeros()
    return W


def check_local(kernel: object) -> None:
    """Raise unless local scaling applies to this kernel."""
    if kernel != "rbf":
        raise ValueError(f"gamma='local' needs the 'rbf' similarity, not {kernel!r}.")
