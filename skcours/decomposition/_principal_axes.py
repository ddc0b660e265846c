"""The principal axes of a design matrix A: the leading eigenpairs of its scatter matrix AᵀA.

A few axes of a large matrix come from block Lanczos iterations, and otherwise from the smaller of
AᵀA and AAᵀ. Either fixes an eigenvalue only to about 1e-16 of the largest, which one sentinel value
makes useless for the rest. So the axes that are well resolved are deflated, and the others are
found again from the rows, nearly as accurately as by an SVD of A.
"""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from scipy import linalg
from scipy.linalg.blas import dgemm

from skcours._core.design.matrix import Design
from skcours._core.linalg.eigen import (
    Eigenpairs,
    Product,
    block_for,
    dense_cost,
    dense_eigenpairs,
    largest_eigenpairs,
)
from skcours._core.linalg.gram import gram
from skcours._core.linalg.lanczos import (
    capacity_for,
    narrow_eigenpairs,
    step_cost,
    typical_steps,
    width_for,
)
from skcours._core.runtime import machine
from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.routes import takes
from skcours._core.runtime.slices import row_slices
from skcours._core.runtime.threads import blas_for, serial_blas
from skcours._core.typing import EPSILON, Array

#: Gives VᵀAᵀAV for a basis V in columns, or AᵀA for None. Those of blocks of rows add up.
Scatter = Callable[[Array | None], Array]

#: Smaller sums of squares lose digits to underflow.
LEAST_VARIANCE = 1e-280
#: Eigenvalues below this share of the largest are found again.
RESOLUTION = 1e-6
_SINGLE_RESOLUTION = 1e-5
# Rounding in the larger axes leaks this share of the largest eigenvalue into the others.
_LEAK = EPSILON**2 / RESOLUTION
# About how many block products Lanczos's method needs where the spectrum decays slowly.
_LANCZOS_STEPS = 30


def scatter_matrix(design: Design, basis: Array | None) -> Array:
    """The `Scatter` of the rows of a design matrix."""
    if basis is None:
        return _gram_of_varying(design)
    step = max(machine.L3_BYTES // (8 * basis.shape[1]), basis.shape[1])
    parts = (design.take_rows(rows) for rows in row_slices(design.shape[0], step))
    with blas_for(machine.product_cost(design.X.size * basis.shape[1])):
        return reduce(np.add, (gram(part.matvec(basis)) for part in parts))


def _gram_of_varying(design: Design) -> Array:
    """AᵀA, with no work for the columns of a dense A that are 0, as the border of an image is."""
    moments, size = design.moments, design.shape[1]
    columns = np.flatnonzero((moments.variance > 0) | (moments.mean != design.centre))
    if design.is_sparse or not takes("screened", len(columns) < 0.9 * size):
        return design.gram()
    matrix = np.zeros((size, size))
    matrix[np.ix_(columns, columns)] = design.gram(columns=columns)
    return matrix


def _column_scatter(design: Design, basis: Array | None) -> Array:
    """The `Scatter` of the transposed design matrix."""
    return design.row_gram() if basis is None else gram(design.rmatvec(basis))


def scatter_axes(scatter: Scatter, count: int) -> tuple[Array, Array]:
    """The `count` largest eigenvalues of AᵀA, falling, and their eigenvectors in columns.

    `scatter` is called once, and once more for each factor of 1e6 between the eigenvalues.
    """
    matrix = scatter(None)
    size = len(matrix)
    varies = matrix.diagonal() > 0
    n_varying = np.count_nonzero(varies)
    if n_varying == size:
        return _refined_axes(matrix, scatter, count)

    def scatter_of_varying(basis: Array) -> Array:
        padded = np.zeros((size, basis.shape[1]))
        padded[varies] = basis
        return scatter(padded)

    # Constant columns are axes of their own, and cost LAPACK nothing.
    n_solved, matrix = min(count, int(n_varying)), matrix[np.ix_(varies, varies)]
    found, axes = _refined_axes(matrix, scatter_of_varying, n_solved)
    values, vectors = np.zeros(count), np.zeros((size, count), order="F")
    values[:n_solved], vectors[varies, :n_solved] = found, axes
    vectors[np.flatnonzero(~varies)[: count - n_solved], np.arange(n_solved, count)] = 1
    return values, vectors


def _refined_axes(
    matrix: Array, scatter: Callable[[Array], Array], count: int
) -> tuple[Array, Array]:
    """Decompose the matrix, then the scatter within the span of its faint axes, and so on."""
    if count == 0:
        return np.empty(0), np.empty((len(matrix), 0))
    # LAPACK gains little from threads here, and they would spin against the next pass over A.
    with blas_for(dense_cost(len(matrix)) / 2):
        values, axes = dense_eigenpairs(matrix.T, count)
        if values[-1] >= RESOLUTION * values[0]:
            return values, axes
        if count < len(matrix):
            values, axes = dense_eigenpairs(matrix.T, len(matrix))
    start = 0
    while RESOLUTION * values[start] > _LEAK * values[0]:
        start += int(np.sum(values[start:] >= RESOLUTION * values[start]))
        if start >= count:
            break
        tail = np.asfortranarray(axes[:, start:])
        values[start:], rotation = dense_eigenpairs(scatter(tail), tail.shape[1])
        axes[:, start:] = dgemm(1.0, tail, rotation)
    return np.minimum.accumulate(values[:count].clip(0)), axes[:, :count]


def _lanczos_axes(
    product: Product, solve: Callable[..., Eigenpairs | None], size: int, count: int, max_iter: int
) -> tuple[Array, Array] | None:
    """As `scatter_axes`, from products with AᵀA alone; None if `max_iter` of them do not do."""
    values, vectors, noise = np.empty(0), np.empty((size, 0)), 0.0

    def deflated(block: Array) -> Array:
        image = product(block)
        return image - vectors @ (vectors.T @ image) if len(values) else image

    while n_missing := count - len(values):
        pairs = solve(
            deflated, size, n_missing, tol=1e-10, noise=noise, max_iter=max_iter, exclude=vectors
        )
        if pairs is None or not pairs.converged:
            return None
        found = pairs.values.clip(0)
        largest = values[0] if len(values) else found[0]
        resolved = (found >= RESOLUTION * found[0]) | (RESOLUTION * found[0] <= _LEAK * largest)
        values, vectors = np.r_[values, found[resolved]], np.c_[vectors, pairs.vectors[:, resolved]]
        # A product rounds in proportion to ‖A‖ times the largest singular value that is left.
        left = found[~resolved].max(initial=EPSILON * found[0])
        noise = 8 * EPSILON * np.sqrt(largest) * np.sqrt(left)
    return np.minimum.accumulate(values), vectors


def _single_axes(design: Design, count: int) -> tuple[Array, Array] | None:
    """As `scatter_axes`, from products in float32; None if they do not resolve the last axis."""
    n_rows, n_columns = design.shape
    if not takes("float32", design.gram_cost > machine.POOL_COST):
        return None
    values, axes = dense_eigenpairs(design.gram(single=True).T, count)
    # The rounding errors of many blocks of rows cancel, in part.
    least = _SINGLE_RESOLUTION * (1 if n_rows >= 10 * n_columns else 100)
    return (values, axes) if values[-1] > least * values[0] else None


def _product_cost(design: Design, block: int) -> float:
    """The time to multiply so many vectors by A, and then by Aᵀ."""
    if design.is_sparse:
        return design.pass_cost * block
    return 2 * (design.pass_cost + machine.product_cost(design.X.size * block))


def _scatter_product(design: Design, transposed: Design) -> Product:
    """By the smaller of AᵀA and AAᵀ. Products with Aᵀ go through `transposed`, the same A."""
    if design.shape[0] < design.shape[1]:
        return lambda block: design.matvec(transposed.rmatvec(block))
    return lambda block: transposed.rmatvec(design.matvec(block))


def _iterated_axes(design: Design, count: int) -> tuple[Array, Array] | None:
    """By Lanczos's method on narrow or wide blocks, for no longer than the direct route takes."""
    size, block = min(design.shape), block_for(count)
    direct = machine.product_cost(design.X.size * size / 2) + size**3 / (2 * machine.VECTOR_RATE)
    bookkeeping = machine.product_cost(100 * size * block**2) + 300 * machine.CALL_COST
    wide_step = _product_cost(design, block) + bookkeeping
    narrow_step = _product_cost(design, width_for(count)) + step_cost(size, count)
    steps = typical_steps(count)
    is_cheapest = steps * narrow_step < min(direct / 2, _LANCZOS_STEPS * wide_step)
    if design.is_sparse and size > capacity_for(count) + count and takes("iterative", is_cheapest):
        # Sums along the stored runs of a sparse matrix are twice as quick as those across them.
        product = _scatter_product(
            design.laid_out("C", single=True), design.laid_out("F", single=True)
        )
        max_iter = max(int(direct / narrow_step), 2 * steps)
        with serial_blas():
            found = _lanczos_axes(product, narrow_eigenpairs, size, count, max_iter)
        if found is not None:
            return found
    if not takes("iterative", direct >= _LANCZOS_STEPS * wide_step):
        return None
    max_iter = max(int(direct / wide_step), _LANCZOS_STEPS)
    return _lanczos_axes(
        _scatter_product(design, design), largest_eigenpairs, size, count, max_iter
    )


def principal_axes(design: Design, count: int) -> tuple[Array, Array]:
    """As `scatter_axes`, by the route that suits the shape. `count` is at most the shorter side."""
    n_rows, n_columns = design.shape
    if count == 0:
        return np.empty(0), np.empty((n_columns, 0))
    wide, size = n_rows < n_columns, min(n_rows, n_columns)
    found = _iterated_axes(design, count)
    if found is None and not wide and design.is_single:
        found = _single_axes(design, count)
    if found is None:
        check_memory(
            8.0 * (4 * size**2 + 2 * n_columns * count),
            f"Finding {count:,} components of {n_rows:,} x {n_columns:,} data",
            "Set n_components to a small number.",
        )
        found = scatter_axes(partial(_column_scatter if wide else scatter_matrix, design), count)

    values, vectors = found
    if wide:
        # The images are orthogonal already. QR scales them, and replaces those that are null.
        vectors = linalg.qr(design.rmatvec(vectors), mode="economic", check_finite=False)[0]
    return values, vectors


def squared_residuals(design: Design, axes: Array, projected: Array) -> Array:
    """Each row's squared distance from the span of the axes, given its squared length within it."""
    residuals = design.row_squares() - projected
    # Beside a huge first axis, Pythagoras's difference has no digit left.
    doubtful = np.flatnonzero(residuals < RESOLUTION * projected)
    for part in row_slices(len(doubtful), machine.L3_BYTES // (8 * design.shape[1])):
        rows = design.dense(doubtful[part])
        rows -= (rows @ axes) @ axes.T
        residuals[doubtful[part]] = np.einsum("ij,ij->i", rows, rows)
    return residuals


def total_residual(design: Design, axes: Array) -> float:
    """The sum of the rows' squared distances from the span of the axes."""
    return float(squared_residuals(design, axes, np.square(design.matvec(axes)).sum(axis=1)).sum())
