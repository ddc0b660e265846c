"""One interface to a kernel matrix, whether it is fused, computed by a function, or given."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from skcours._core.estimator.containers import as_dense
from skcours._core.estimator.validation import check_no_overflow, check_sparse_structure
from skcours._core.kernels.kernel import Kernel, as_matrix
from skcours._core.pairwise.matrix import PairwiseMatrix
from skcours._core.pairwise.products import TileEdit, add_product_to
from skcours._core.pairwise.tiles import CANCELLATION
from skcours._core.runtime import machine
from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.routes import takes
from skcours._core.runtime.slices import row_slices
from skcours._core.runtime.threads import raise_if_cancelled
from skcours._core.typing import Array, Matrix

#: The nanoseconds for an entry that goes through NumPy: some passes over a new block.
NUMPY_COST = 2.5 * machine.allocation_cost(8)
# Kernels outside the engine are computed in blocks of this many rows and columns.
_BLOCK = 1024
_DIAGONAL_BLOCK = 64


class KernelOperator(ABC):
    """K(X, Y), read by blocks or products. `rows` and `columns` are index arrays, or None for all.

    Several threads may read one operator at once. For a symmetric block pass one object as both
    `rows` and `columns`, and the engine computes half of it.
    """

    shape: tuple[int, int]

    @property
    @abstractmethod
    def entry_cost(self) -> float:
        """Roughly, the nanoseconds that one thread takes to get an entry."""

    def matrix(
        self, rows: Array | None = None, columns: Array | None = None, dtype: DTypeLike = np.float64
    ) -> Array:
        """The block `K[rows][:, columns]`, as a new array."""
        shape = self._block_shape(rows, columns)
        check_memory(
            shape[0] * shape[1] * np.dtype(dtype).itemsize,
            f"A {shape[0]:,} x {shape[1]:,} kernel matrix",
            "Use fewer rows, or a method that never stores it, such as `kernel_product`.",
        )
        out = np.empty(shape, dtype)
        self._write_matrix(out, rows, columns)
        return out

    def product(
        self, weights: Array, rows: Array | None = None, columns: Array | None = None
    ) -> Array:
        """`K[rows][:, columns] @ weights` in float64, for a vector or a matrix of weights."""
        n_rows, n_columns = self._block_shape(rows, columns)
        weights = np.asarray(weights)
        if weights.ndim not in (1, 2) or len(weights) != n_columns:
            raise ValueError(f"Expected {n_columns} rows of weights, got shape {weights.shape}.")
        block = np.ascontiguousarray(weights[:, None] if weights.ndim == 1 else weights, float)
        out = np.zeros((n_rows, block.shape[1]))
        with np.errstate(over="ignore", invalid="ignore"):
            self._add_product(out, block, rows, columns)
        check_no_overflow(out, "The kernel matrix")
        return out[:, 0] if weights.ndim == 1 else out

    def diagonal(self) -> Array:
        """k(xᵢ, yᵢ) for every i."""
        blocks = (index for _, index in _blocks(None, min(self.shape), _DIAGONAL_BLOCK))
        return np.concatenate([self.matrix(index, index).diagonal().copy() for index in blocks])

    def rounding_scales(self) -> Array:
        """For a square matrix, s such that rounding changes entry (i, j) by about ε sᵢ sⱼ."""
        return np.sqrt(np.abs(self.diagonal()))

    def _block_shape(self, rows: Array | None, columns: Array | None) -> tuple[int, int]:
        return (
            self.shape[0] if rows is None else len(rows),
            self.shape[1] if columns is None else len(columns),
        )

    @abstractmethod
    def _write_matrix(self, out: Array, rows: Array | None, columns: Array | None) -> None: ...

    @abstractmethod
    def _add_product(
        self, out: Array, weights: Array, rows: Array | None, columns: Array | None
    ) -> None: ...


class FusedKernel(KernelOperator):
    """A kernel of the engine, on the rows less `centre`: `origin`, or else the kernel's choice."""

    def __init__(
        self, kernel: Kernel, X: Matrix, Y: Matrix | None = None, origin: Array | None = None
    ) -> None:
        self.kernel = kernel
        self.centre = kernel.centre(X if Y is None else Y) if origin is None else origin
        self.left = kernel.rows(X, self.centre)
        self.right = self.left if Y is None else kernel.rows(Y, self.centre)
        self.shape = (self.left.shape[0], self.right.shape[0])

    @cached_property
    def entry_cost(self) -> float:
        return float(self.pairwise().entry_cost)

    def pairwise(self, team: Any = None, interrupt: Any = None) -> PairwiseMatrix:
        """A workspace of the engine for the calling thread, which compiled loops can read."""
        return PairwiseMatrix(self.kernel, self.left, self.right, team, interrupt)

    def diagonal(self) -> Array:
        is_window = self.kernel.type.distance and "gamma" in self.kernel.type.parameters
        return (
            np.ones(self.shape[0]) if is_window and self.left is self.right else super().diagonal()
        )

    def diagonal_bound(self) -> Array:
        """For each row of X, the size of k(x, x) or a bound on it."""
        with np.errstate(over="ignore"):
            bounds = self.kernel.type.bound(self.kernel, self.left)
            check_no_overflow(bounds.sum(), "The kernel matrix")
        return bounds

    def rounding_scales(self) -> Array:
        kernel, growth = self.kernel, max(self.kernel.power, 1)
        if kernel.type.distance:
            # A distance is found from the norms unless it is below a share of them. So beyond
            # that share, the values that lose digits to the norms fall off exponentially.
            with np.errstate(over="ignore"):
                exponents = np.minimum(kernel.gamma * self.left.norms, 1e3 / CANCELLATION)
            growth = 1 + exponents * np.exp(np.minimum(1 - CANCELLATION * exponents, 0))
        return np.sqrt(self.diagonal_bound()) * np.sqrt(growth)

    def edited_product(self, edit: TileEdit, weights: Array, rows: Array | None = None) -> Array:
        """As `product`, for a matrix of weights, with each tile of K changed by `edit` first."""
        out = np.zeros((self._block_shape(rows, None)[0], weights.shape[1]))
        weights = np.ascontiguousarray(weights, float)
        add_product_to(out, self.pairwise(), weights, *_as_indices(rows, None), edit)
        return out

    def _write_matrix(self, out: Array, rows: Array | None, columns: Array | None) -> None:
        self.pairwise().write_matrix(out, *_as_indices(rows, columns))
        may_overflow = (
            "degree" in self.kernel.type.parameters or out.itemsize < self.left.values.itemsize
        )
        if may_overflow and out.size:
            check_no_overflow([out.min(), out.max()], "The kernel matrix")

    def _add_product(
        self, out: Array, weights: Array, rows: Array | None, columns: Array | None
    ) -> None:
        add_product_to(out, self.pairwise(), weights, *_as_indices(rows, columns))


class LinearKernel(FusedKernel):
    """(X − origin)(Y − origin)ᵀ, whose products cost no more than those of X and Y."""

    def diagonal(self) -> Array:
        return self.left.norms.copy() if self.left is self.right else super().diagonal()

    def _add_product(
        self, out: Array, weights: Array, rows: Array | None, columns: Array | None
    ) -> None:
        X, Y = as_matrix(self.left), as_matrix(self.right)
        X, Y = X if rows is None else X[rows], Y if columns is None else Y[columns]
        for outputs in row_slices(weights.shape[1], 1 + _BLOCK**2 // max(Y.shape[1], 1)):
            out[:, outputs] += X @ (Y.T @ weights[:, outputs])


class _BlockKernel(KernelOperator):
    """A kernel whose blocks come from NumPy."""

    @abstractmethod
    def _block(self, rows: Array, columns: Array) -> Array: ...

    def _tiles(
        self, rows: Array | None, columns: Array | None
    ) -> Iterator[tuple[slice, slice, Array]]:
        for down, row_index in _blocks(rows, self.shape[0], _BLOCK):
            for across, column_index in _blocks(columns, self.shape[1], _BLOCK):
                raise_if_cancelled()
                yield down, across, self._block(row_index, column_index)

    def _write_matrix(self, out: Array, rows: Array | None, columns: Array | None) -> None:
        for down, across, tile in self._tiles(rows, columns):
            out[down, across] = tile

    def _add_product(
        self, out: Array, weights: Array, rows: Array | None, columns: Array | None
    ) -> None:
        for down, across, tile in self._tiles(rows, columns):
            out[down] += tile @ weights[across]


class FunctionKernel(_BlockKernel):
    """A user's function k(X, Y), or a kernel of the table that the engine lacks."""

    entry_cost = NUMPY_COST

    def __init__(self, kernel: Kernel, X: Matrix, Y: Matrix | None = None) -> None:
        self.kernel = kernel
        self.X = _by_rows(X)
        self.Y = self.X if Y is None else _by_rows(Y)
        self.shape = (self.X.shape[0], self.Y.shape[0])

    def _block(self, rows: Array, columns: Array) -> Array:
        kernel = self.kernel
        X, Y = self.X[rows].astype(float, copy=False), self.Y[columns].astype(float, copy=False)
        if callable(kernel.name):
            block = kernel.name(X, Y)
        else:
            parameters = {name: getattr(kernel, name) for name in kernel.type.parameters}
            assert kernel.type.function is not None
            block = kernel.type.function(X, Y, **parameters)
        return checked_block(block, (len(rows), len(columns)))


class StoredKernel(_BlockKernel):
    """A matrix that is already there, dense or sparse."""

    entry_cost = 8 / machine.BANDWIDTH

    def __init__(self, K: Matrix) -> None:
        self.K = _by_rows(K)
        self.shape = K.shape

    def diagonal(self) -> Array:
        return self.K.diagonal().astype(float)

    def _block(self, rows: Array, columns: Array) -> Array:
        block = self.K[np.ix_(rows, columns)]
        return as_dense(block)

    def _write_matrix(self, out: Array, rows: Array | None, columns: Array | None) -> None:
        if columns is None and not sparse.issparse(self.K):
            for down, index in _blocks(rows, self.shape[0], 1 + _BLOCK**2 // self.shape[1]):
                raise_if_cancelled()
                out[down] = self.K[down if rows is None else index]
        else:
            super()._write_matrix(out, rows, columns)

    def _add_product(
        self, out: Array, weights: Array, rows: Array | None, columns: Array | None
    ) -> None:
        if rows is None and columns is None and self.K.dtype == np.float64:
            out += self.K @ weights
        else:
            super()._add_product(out, weights, rows, columns)


def kernel_operator(
    kernel: Kernel, X: Matrix, Y: Matrix | None = None, origin: Array | None = None
) -> KernelOperator:
    """K(X, Y), or K(X, X). With "precomputed", X is the matrix itself.

    A linear kernel is taken about `origin`, which the others ignore. X is validated input. Y and
    `origin` may be fitted attributes, which anyone can overwrite, so their shapes are checked.
    """
    if kernel.name == "precomputed":
        if Y is None:
            check_square(X)
        return StoredKernel(X)
    if Y is not None and (np.ndim(Y) != 2 or np.shape(Y)[1] != X.shape[1] or np.shape(Y)[0] == 0):
        raise ValueError(
            f"The fitted rows have shape {np.shape(Y)}; expected (n_rows, {X.shape[1]})."
        )
    if not kernel.is_fused:
        return FunctionKernel(kernel, X, Y)
    is_linear = kernel.name == "linear"
    origin = origin if is_linear else None
    if origin is not None and np.shape(origin) != X.shape[1:]:
        raise ValueError(f"The origin has shape {np.shape(origin)}; expected {X.shape[1:]}.")
    return (LinearKernel if is_linear else FusedKernel)(kernel, *on_used_columns(X, Y, origin))


def on_used_columns(
    X: Matrix, Y: Matrix | None, origin: Array | None = None
) -> tuple[Matrix, Matrix | None, Array | None]:
    """Without the columns that are 0 in all three, if sorting the indices beats a pass over all."""
    sides = [X] if Y is None else [X, Y]
    if not all(sparse.issparse(side) and side.format == "csr" for side in sides):
        return X, Y, origin
    n_values = sum(side.nnz for side in sides)
    if not takes("screened", n_values * np.log2(n_values + 2) < X.shape[1]):
        return X, Y, origin
    for side in sides:
        check_sparse_structure(side)
    shifted = np.flatnonzero(0 if origin is None else origin)
    used = np.unique(np.concatenate([[0], shifted, *(side.indices for side in sides)]))

    def narrowed(side: Matrix) -> Matrix:
        parts = side.data, np.searchsorted(used, side.indices), side.indptr
        return sparse.csr_array(parts, (side.shape[0], len(used)))

    return narrowed(X), Y if Y is None else narrowed(Y), origin if origin is None else origin[used]


def rows_of_positive_weight(X: Matrix, weights: Array, kernel: object) -> Matrix:
    """X without the rows of weight 0; a precomputed kernel matrix loses their columns too."""
    if kernel == "precomputed":
        check_square(X)
    if weights.all():
        return X
    return X[weights > 0][:, weights > 0] if kernel == "precomputed" else X[weights > 0]


def check_square(K: Matrix) -> None:
    """Raise unless K could be the kernel matrix of some rows with themselves."""
    if K.shape[0] != K.shape[1]:
        raise ValueError(
            "Precomputed matrix must be a square matrix. "
            f"Input is a {K.shape[0]}x{K.shape[1]} matrix."
        )


def checked_block(block: Matrix, shape: tuple[int, int]) -> Array:
    """What a kernel function returned, as a finite float64 array of the right shape."""
    block = np.asarray(as_dense(block), dtype=float)
    if block.shape != shape:
        raise ValueError(
            f"The kernel function must return a matrix of shape {shape}, one row for each row of "
            f"X and one column for each row of Y; it returned shape {block.shape}."
        )
    if not np.isfinite(block).all():
        raise ValueError("The kernel function returned NaN or infinity.")
    return block


def _by_rows(X: Matrix) -> Matrix:
    return X.tocsr() if sparse.issparse(X) else X


def _as_indices(rows: Array | None, columns: Array | None) -> tuple[Array | None, Array | None]:
    """As the engine takes them. One index for both sides stays one, which marks a symmetry."""
    left, right = (i if i is None else np.ascontiguousarray(i, np.intp) for i in (rows, columns))
    return left, left if columns is rows else right


def _blocks(index: Array | None, count: int, size: int) -> Iterator[tuple[slice, Array]]:
    index = np.arange(count) if index is None else index
    for start in range(0, len(index), size):
        yield slice(start, start + size), index[start : start + size]
