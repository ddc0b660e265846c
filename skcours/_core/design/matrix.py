"""The design matrix: X with implicit centring, scaling and weights.

Centring after a product, as in Xv − (centreᵀv), costs nothing and keeps X sparse, but cancels the
digits of a column that lies far from zero, such as a timestamp. Such columns are centred before
they are multiplied: on the fly if X is dense, and in a copy if it is sparse.

A float32 X is not copied to float64. Products with it are exact to float64 rounding, unless the
caller says by `single` that float32 accuracy is enough, as it is for a search direction or a
preconditioner. They are then two to eight times quicker.
"""

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import sparse

from skcours._core.design import dense_products
from skcours._core.design.column_sums import centred_sums, subtract_products
from skcours._core.design.moments import ColumnMoments, check_no_underflow, column_moments
from skcours._core.design.row_grams import class_pair_grams, weighted_gram
from skcours._core.design.sparse_grams import sparse_gram
from skcours._core.design.sparse_products import sparse_product
from skcours._core.linalg.gram import add_gram, gram
from skcours._core.pairwise.rows import subtract_centre
from skcours._core.runtime import machine
from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.routes import takes
from skcours._core.runtime.slices import row_slices
from skcours._core.typing import Array, Matrix

Order: TypeAlias = Literal["C", "F"] | None
Index: TypeAlias = slice | Array

# A column is far from zero if its centre is this many standard deviations away. Centring a nearer
# one after a product costs at most one digit, or two in a Gram matrix.
_FAR_FROM_ZERO = 8.0
# Sums of products of values within this factor of 1 are far from the ends of float32's range.
_SINGLE_RANGE = 1e12
_ALL = slice(None)


class Design:
    """A = √weights · (X − centre) / scale, which is never formed whole. Results are float64.

    Parameters
    ----------
    X : ndarray, CSR or CSC matrix of shape (n_rows, n_features)
        Validated, in float32 or float64, with any strides. It is neither copied nor changed.
    centre, scale : ndarray of shape (n_features,), optional
    weights : ndarray of shape (n_rows,), optional
    moments : ColumnMoments, optional
        They tell which columns are far from zero. For one block of a larger table, give those of
        the table. By default they are computed under `weights`, when first needed.
    """

    def __init__(
        self,
        X: Matrix,
        centre: Array | None = None,
        *,
        scale: Array | None = None,
        weights: Array | None = None,
        moments: ColumnMoments | None = None,
    ) -> None:
        self.X, self.shape, self.is_sparse = X, X.shape, sparse.issparse(X)
        self.centre = (
            np.zeros(X.shape[1]) if centre is None else np.ascontiguousarray(centre, float)
        )
        self.scale, self.weights = scale, weights
        for values, length in (centre, X.shape[1]), (scale, X.shape[1]), (weights, X.shape[0]):
            _check_length(values, length)
        #: What `laid_out` has subtracted from the caller's X.
        self.offset = np.zeros(X.shape[1])
        # Found when first needed. A `cached_property` would lock out other threads' instances.
        self._moments = moments
        self._roots: Array | None = None
        self._operands: tuple[Any, ...] | None = None
        self._is_single: bool | None = None
        self._gram_cost: float | None = None

    @classmethod
    def of(cls, X: Matrix, weights: Array | None = None, *, centred: bool = True) -> "Design":
        """X centred on its weighted mean, unless its squares overflow or underflow."""
        design = cls(X, weights=weights)
        check_no_underflow(X, design.moments, "X")
        if centred:
            design.centre = design.moments.mean
        return design

    @property
    def moments(self) -> ColumnMoments:
        """Those of the columns of X."""
        if self._moments is None:
            self._moments = column_moments(self.X, self.weights)
        return self._moments

    @property
    def roots(self) -> Array:
        """The square roots of the weights."""
        if self._roots is None:
            self._roots = np.ones(self.shape[0]) if self.weights is None else np.sqrt(self.weights)
        return self._roots

    @property
    def is_single(self) -> bool:
        """Whether X is dense float32, of sizes whose products float32 can hold."""
        if self._is_single is None:
            self._is_single = not self.is_sparse and self.X.dtype == np.float32
            if self._is_single:
                sizes = self.moments.scale(centred=False)
                self._is_single = bool(np.all(np.maximum(sizes, 1 / sizes) < _SINGLE_RANGE))
        return self._is_single

    # Other designs on the same data.

    def replace(self, **changes: Any) -> "Design":
        """This design with other arguments. Moments that are known are kept, unless replaced."""
        arguments = {
            "X": self.X,
            "centre": self.centre,
            "scale": self.scale,
            "weights": self.weights,
            "moments": self._moments,
        }
        design = Design(**arguments | changes)
        if design.shape[1] == self.shape[1]:
            design.offset = self.offset
        return design

    def take_rows(self, rows: Index) -> "Design":
        """These rows of A."""
        return self.replace(X=self.X[rows], weights=_part(self.weights, rows))

    def take_columns(self, columns: Index) -> "Design":
        """These columns of A."""
        moments = self._moments and self._moments.take(columns)
        X, centre, scale = self.X[:, columns], self.centre[columns], _part(self.scale, columns)
        design = self.replace(X=X, centre=centre, scale=scale, moments=moments)
        design.offset = self.offset[columns]
        return design

    def laid_out(self, order: Order = None, *, single: bool = False) -> "Design":
        """The same A on an X that compiled loops can read: float64, and contiguous or compressed.

        "C" asks for C order or CSR, and "F" for Fortran order or CSC. Columns far from zero are
        centred outright, so the `centre` that is left may be taken after a product. X is copied
        once at most. A constant column alone, which a solver leaves out, causes no dense copy.
        With `single` a float32 X stays so, unless centring it would change a digit.
        """
        X, far = self.X, self._far_columns()
        if not self.is_sparse and far is not None and not self.moments.variance[far].any():
            far = None
        dtype = X.dtype if single and (far is None or self._shifts_exactly(far)) else np.float64
        shift = None if far is None else np.where(far, self.centre, 0).astype(dtype)
        if self.is_sparse:
            form = {"C": "csr", "F": "csc", None: X.format}[order]
            X = X.astype(dtype, copy=False)
            X = (X if shift is None else subtract_centre(X, shift)).asformat(form)
        else:
            order = order or ("C" if X.flags.c_contiguous and (single or far is None) else "F")
            X = np.asarray(X, dtype, order) if shift is None else np.subtract(X, shift, order=order)
        if shift is None:
            return self if X is self.X else self.replace(X=X)
        moments = self.moments._replace(mean=self.moments.mean - shift)
        design = self.replace(X=X, centre=self.centre - shift, moments=moments)
        design.offset = self.offset + shift
        return design

    def _shifts_exactly(self, far: Array) -> bool:
        """By Sterbenz's lemma, a difference is exact between numbers within a factor of two."""
        if self.is_sparse or self.X.dtype != np.float32:
            return False
        ratios = np.array([self.X.min(axis=0), self.X.max(axis=0)])[:, far] / self.centre[far]
        return bool(ratios.min() > 0.51 and ratios.max() < 1.99)

    def _far_columns(self) -> Array | None:
        """A mask of the columns to centre before a product, if there are any."""
        if not np.count_nonzero(self.centre):
            return None
        far = np.abs(self.centre) > _FAR_FROM_ZERO * np.sqrt(self.moments.variance)
        # Only uneven weights put a mostly empty column far from zero. X must stay sparse even so.
        if self.is_sparse and np.count_nonzero(far) * self.shape[0] > 4 * self.X.nnz:
            far &= 2 * stored_per_column(self.X) > self.shape[0]
        return far if np.count_nonzero(far) else None

    def _direct_operands(self, single: bool = False) -> tuple[Any, ...]:
        """(M, m) with X − centre = M − m, for M to be multiplied as it lies; or () if none is."""
        if self._operands is None:
            if self.is_sparse:
                near = self.laid_out(single=True)
                self._operands = near.X, near.centre
            else:
                is_direct = self.X.flags.forc and self._far_columns() is None
                self._operands = (self.X, self.centre) if is_direct else ()
        is_usable = self.is_sparse or self.X.dtype == np.float64 or (single and self.is_single)
        return self._operands if is_usable else ()

    # Dense parts.

    def dense(self, rows: Index = _ALL, columns: Index = _ALL, order: Order = None) -> Array:
        """A[rows][:, columns] as a new array."""
        X = self.X if rows is _ALL else self.X[rows]
        X = X if columns is _ALL else X[:, columns]
        X = X.toarray(order) if self.is_sparse else X
        block = np.subtract(X, self.centre[columns], order=order or "K")
        if self.scale is not None:
            block /= self.scale[columns]
        if self.weights is not None:
            block *= self.roots[rows, None]
        return block

    def blocks(self, order: Order = None) -> Iterator[tuple[slice, Array]]:
        """Consecutive rows of A, as new arrays that fit in the cache."""
        by_rows = self.replace(X=self.X.tocsr()) if self.is_sparse else self
        for rows in dense_products.block_slices(*self.shape):
            yield rows, by_rows.dense(rows, order=order)

    # Products.

    def matvec(self, coef: Array, *, single: bool = False) -> Array:
        """A times a vector or a matrix."""
        coef = np.asarray(coef if self.scale is None else (coef.T / self.scale).T, np.float64)
        if operands := self._direct_operands(single):
            X, centre = operands
            if self.is_sparse:
                product = sparse_product(X, coef)
            elif X.dtype == np.float64:
                product = dense_products.plain_product(X, coef)
            else:
                product = dense_products.single_product(X, coef)
            product -= centre @ coef
        else:
            product = dense_products.exact_product(self.X, self.centre, coef)
        return product if self.weights is None else (product.T * self.roots).T

    def rmatvec(self, values: Array, *, single: bool = False) -> Array:
        """Aᵀ times a vector or a matrix."""
        values = values if self.weights is None else (values.T * self.roots).T
        product = self._centred_sums(np.asarray(values, np.float64), single)
        return product if self.scale is None else (product.T / self.scale).T

    def _centred_sums(self, values: Array, single: bool = False) -> Array:
        """(X − centre)ᵀ values."""
        if not (operands := self._direct_operands(single)):
            return dense_products.exact_sums(self.X, self.centre, values)
        X, centre = operands
        if self.is_sparse:
            product = sparse_product(X, values, transposed=True)
        elif X.dtype == np.float64:
            product = (values.T @ X).T  # BLAS is quicker when the long operand comes second
        else:
            product = dense_products.single_sums(X, values)
        if np.count_nonzero(centre):
            subtract_products(product, centre, np.einsum("i...->...", values))
        return product

    def column_squares(self, weights: Array | None = None) -> Array:
        """The diagonal of `gram(weights)`."""
        weights = self._times_weights(weights)
        if self.is_sparse:
            X, centre = self._direct_operands()
            sums, squares = (sparse_product(M, weights, True) for M in (X, X.power(2, float)))
            squares = np.maximum(squares - centre * (2 * sums - centre * weights.sum()), 0)
        else:
            squares = centred_sums(self.X, self.centre, weights, True)[1]
        return squares if self.scale is None else squares / self.scale**2

    def row_squares(self) -> Array:
        """The diagonal of `row_gram()`."""
        if not self.is_sparse:
            return np.concatenate([np.einsum("ij,ij->i", rows, rows) for _, rows in self.blocks()])
        X, centre = self._direct_operands()
        metric = self._inverse_scale() ** 2
        squares = X.power(2, float) @ metric - 2 * (X @ (centre * metric)) + centre**2 @ metric
        return np.maximum(squares, 0) * self._times_weights(None)

    # Gram matrices.

    def gram(
        self,
        weights: Array | None = None,
        *,
        extra: Array | None = None,
        columns: Array | None = None,
        single: bool = False,
    ) -> Array:
        """Bᵀ diag(weights) B for B = [A[:, columns], √self.weights · extra], in C order.

        `columns` increase. `extra` has a few columns, such as ones or a target. With `single`,
        float32 accuracy is enough.
        """
        if self.is_sparse and columns is not None and len(columns) < self.shape[1]:
            return self.take_columns(columns).gram(weights, extra=extra, single=single)
        extra = np.empty((self.shape[0], 0)) if extra is None else extra
        width = (self.shape[1] if columns is None else len(columns)) + extra.shape[1]
        check_memory(16 * width**2, f"A Gram matrix of {width:,} columns", "Use fewer features.")
        weights = self._times_weights(weights)
        if self.is_sparse and takes("screened", self.gram_cost < self._dense_gram_cost()):
            return self._sparse_gram(weights, extra)
        return weighted_gram(self.X, extra, weights, single=single, **self._transform(columns))

    def pair_grams(
        self,
        weights: Array,
        probabilities: Array,
        *,
        extra: Array,
        columns: Array | None = None,
        single: bool = False,
    ) -> Array:
        """`gram` of a dense X under weights · probabilities[k] · probabilities[l], for k < l."""
        weights, transform = self._times_weights(weights), self._transform(columns)
        return class_pair_grams(self.X, extra, weights, probabilities, single=single, **transform)

    def _sparse_gram(self, weights: Array, extra: Array) -> Array:
        X, centre = self._direct_operands()
        matrix = np.zeros((self.shape[1],) * 2)
        sums = sparse_product(X, weights, transposed=True) - centre * (weights.sum() / 2)
        sparse_gram(X, weights, centre, sums, self._inverse_scale(), matrix)
        return self._bordered(matrix, weights, extra)

    def _bordered(self, matrix: Array, weights: Array, extra: Array) -> Array:
        """A Gram matrix of A, with the rows and columns of `extra`."""
        if not extra.shape[1]:
            return matrix
        p, matrix = len(matrix), np.pad(matrix, (0, extra.shape[1]))
        sums = self._centred_sums(weights[:, None] * extra)
        matrix[:p, p:] = sums * self._inverse_scale()[:, None]
        matrix[p:, :p] = matrix[:p, p:].T
        matrix[p:, p:] = gram(np.sqrt(weights)[:, None] * extra)
        return matrix

    def row_gram(self, *, single: bool = False) -> Array:
        """AAᵀ."""
        n, p = self.shape
        check_memory(16 * n**2, f"A Gram matrix of {n:,} rows", "Use fewer rows.")
        operands = self._direct_operands(single)
        if self.is_sparse:
            X, centre = operands
            matrix, metric = np.zeros((n, n)), self._inverse_scale() ** 2
            sums = sparse_product(X, centre * metric) - centre**2 @ metric / 2
            sparse_gram(X.T, metric, np.ones(n), sums, self.roots, matrix)
            return matrix
        if operands and self.scale is None and self.weights is None:
            sums = self.matvec(self.centre) + self.centre @ self.centre / 2
            matrix = (gram if self.X.dtype == float else dense_products.single_gram)(self.X.T)
            matrix -= sums
            matrix -= sums[:, None]
            return matrix
        matrix = np.zeros((n, n))
        # Each block costs a pass over the matrix, so it should be about as large.
        for columns in row_slices(p, max(machine.L3_BYTES // (8 * n), n)):
            add_gram(matrix, self.dense(columns=columns).T)
        return matrix

    # Costs, in nanoseconds.

    @property
    def pass_cost(self) -> float:
        """The time of `matvec` or `rmatvec` on a vector."""
        return machine.pass_cost(self.X.size, sparse=self.is_sparse)

    @property
    def gram_cost(self) -> float:
        """The time of `gram`."""
        if self._gram_cost is None:
            dense = self._dense_gram_cost()
            self._gram_cost = min(dense, self._sparse_gram_cost()) if self.is_sparse else dense
        return self._gram_cost

    def _dense_gram_cost(self) -> float:
        n, p = self.shape
        passes = 4 if self.is_sparse else 1
        return machine.product_cost(n * p * p / 2) + passes * machine.pass_cost(n * p)

    def _sparse_gram_cost(self) -> float:
        counts = stored_per_column(self.X.T).astype(float)
        steps = counts @ counts / 2 + 8 * self.X.nnz + self.shape[1] ** 2
        return machine.pass_cost(steps, sparse=True) + 200 * machine.CALL_COST

    def _times_weights(self, weights: Array | None) -> Array:
        _check_length(weights, self.shape[0])
        if self.weights is not None:
            weights = self.weights if weights is None else weights * self.weights
        return np.ones(self.shape[0]) if weights is None else np.ascontiguousarray(weights, float)

    def _inverse_scale(self) -> Array:
        return np.ones(self.shape[1]) if self.scale is None else 1 / self.scale

    def _transform(self, columns: Array | None) -> dict[str, Array]:
        """The arguments by which the loops in `row_grams` centre and scale these columns."""
        columns = np.arange(self.shape[1]) if columns is None else np.asarray(columns, np.intp)
        shift, scale = self.centre[columns], self._inverse_scale()[columns]
        return {"columns": columns, "shift": shift, "scale": scale}


def stored_per_column(X: Matrix) -> Array:
    """How many entries each column of a CSR or CSC matrix stores."""
    if X.format == "csc":
        return np.diff(X.indptr)
    return np.bincount(X.indices, minlength=X.shape[1])


def _check_length(values: Array | None, length: int) -> None:
    if values is not None and values.shape != (length,):
        raise ValueError(f"Expected a vector of {length} values to match X, got {values.shape}.")


def _part(values: Array | None, index: Index) -> Array | None:
    return None if values is None else values[index]
