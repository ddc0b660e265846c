"""The one rule for a kernel matrix that is read many times: store it, or compute it in float32."""

import copy
from contextlib import AbstractContextManager

import numpy as np

from skcours._core.kernels.kernel import as_matrix
from skcours._core.kernels.operators import FusedKernel, KernelOperator, LinearKernel, StoredKernel
from skcours._core.pairwise.rows import Rows
from skcours._core.runtime import machine
from skcours._core.runtime.memory import total_memory
from skcours._core.runtime.routes import takes
from skcours._core.runtime.threads import blas_for, serial_blas
from skcours._core.typing import Array

#: The products with the whole matrix that an iterative solver typically takes.
TYPICAL_PRODUCTS = 20
# Float32 can guide a search while γ‖x‖² stays within these limits: below, kernel values are too
# close to 1, and above, distances lose too many digits.
_FLOAT32_EXPONENTS = (1e-3, 1e4)
_FLOAT32_ROUNDING = 2.0**-24


def repays_storing(
    n_rows: int, entry_cost: float, n_reads: float, cache_bytes: float, forming_cost: float = 0
) -> bool:
    """Whether to store a square matrix of which each entry will be read about `n_reads` times.

    It is stored if it fits, and if computing it once into fresh memory and then reading it is
    quicker than computing it each time, at `entry_cost` nanoseconds an entry. `forming_cost` is
    that of an entry to be stored, if it is higher.
    """
    n_entries = float(n_rows) ** 2
    if 8 * n_entries > min(cache_bytes, total_memory() / 2):
        return False
    computing, forming = n_entries * entry_cost, n_entries * max(entry_cost, forming_cost)
    stored = (
        forming + machine.allocation_cost(8 * n_entries) + n_reads * machine.pass_cost(n_entries)
    )
    return not takes("matrix_free", n_reads * computing < stored)


def worth_storing(
    operator: KernelOperator, cache_bytes: float, n_products: float = TYPICAL_PRODUCTS
) -> bool:
    """`repays_storing`, for a square matrix that is read by whole products."""
    n_rows = operator.shape[0]
    forming_cost = 0.0
    if isinstance(operator, LinearKernel):  # whose products go through X, and form no entry
        if operator.left.values.size < n_rows**2:
            return False
        forming_cost = operator.entry_cost / 2
    entry_cost = product_cost(operator) / n_rows**2
    return repays_storing(n_rows, entry_cost, n_products, cache_bytes, forming_cost)


def cached(
    operator: KernelOperator, cache_size: float, n_products: float = TYPICAL_PRODUCTS
) -> KernelOperator:
    """The same square matrix, stored within `cache_size` megabytes if that is `worth_storing`."""
    if isinstance(operator, StoredKernel):
        return operator
    is_stored = worth_storing(operator, cache_size * 2**20, n_products)
    return StoredKernel(operator.matrix()) if is_stored else operator


def product_cost(operator: KernelOperator) -> float:
    """The nanoseconds of one thread for the product of a square matrix with a vector."""
    n_entries = float(operator.shape[0]) ** 2
    if isinstance(operator, LinearKernel):
        rows = operator.left
        work = 2 * machine.pass_cost(rows.values.size, sparse=rows.starts is not None)
    else:
        # Beyond the size of the cache, the engine uses each tile for both triangles.
        mirrored = isinstance(operator, FusedKernel) and 8 * n_entries > machine.L3_BYTES
        work = n_entries * operator.entry_cost / (1 + mirrored)
    return work + 10 * machine.CALL_COST


def in_float32(operator: KernelOperator, gamma: float | None = None) -> FusedKernel | None:
    """A square matrix computed in float32, if that is accurate enough to guide a search, and pays.

    It halves the cost of an entry, for a second copy of the rows. `gamma` replaces the kernel's,
    for distances that the caller turns into exp(−γd) itself.
    """
    if not isinstance(operator, FusedKernel) or not operator.kernel.type.distance:
        return None
    rows, gamma = operator.left, operator.kernel.gamma if gamma is None else gamma
    low, high = _FLOAT32_EXPONENTS
    if not (1e-20 < gamma < 1e20 and low / gamma < rows.norms.mean()):
        return None
    copying = machine.allocation_cost(4 * rows.values.size) + 20 * machine.CALL_COST
    if rows.norms.max() > high / gamma or not takes(
        "float32", product_cost(operator) / 2 > copying
    ):
        return None
    rough = copy.copy(operator)
    rough.left = rough.right = Rows(
        as_matrix(rows), dtype=np.float32, manhattan=rows.manhattan, compress=False
    )
    return rough


def float32_errors(rough: FusedKernel) -> Array:
    """For each row x, a bound on the error of every k(x, y) of a result of `in_float32`."""
    rows, exponents = rough.left, rough.kernel.gamma * rough.left.norms
    # With r = γ‖x‖ᵖ and u the rounding, the exponential itself adds 10 u to what follows.
    if rough.kernel.type.distance == 1:
        # A distance d of t terms is off by at most (2t + 2) u (‖x‖ + ‖y‖), and ‖y‖ ≤ ‖x‖ + d.
        growth = (2 * rows.longest + 2) * (2 * exponents + 0.37)
    else:
        # A squared distance d of t terms is off by at most (t/2 + 6) u (‖x‖ + ‖y‖)², and
        # ‖y‖ ≤ ‖x‖ + √d. So exp(−γd) is off by (t/2 + 6) u (4r + 1.72 √r + 0.37) whatever y is.
        growth = (rows.longest / 2 + 6) * (4 * exponents + 1.72 * np.sqrt(exponents) + 0.37)
    return _FLOAT32_ROUNDING * (growth + 10)


def blas_beside(operator: KernelOperator) -> AbstractContextManager[None]:
    """The context in which to alternate BLAS with the products of this square matrix."""
    on_our_threads = isinstance(operator, FusedKernel) and not isinstance(operator, LinearKernel)
    return serial_blas() if on_our_threads else blas_for(TYPICAL_PRODUCTS * product_cost(operator))
