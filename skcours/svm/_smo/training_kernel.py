"""The kernel between training rows, prepared once for all class pairs, folds and parameters."""

import copy
from collections.abc import Callable
from math import sqrt
from typing import NamedTuple, Self

import numpy as np

from skcours._core.design.used_columns import UsedColumns
from skcours._core.estimator.validation import OverflowingInputError
from skcours._core.kernels.kernel import Kernel
from skcours._core.kernels.operators import FusedKernel
from skcours._core.kernels.storage import float32_errors, in_float32, repays_storing
from skcours._core.pairwise.rows import Rows, typical_row
from skcours._core.pairwise.tiles import CANCELLATION
from skcours._core.runtime import machine
from skcours._core.runtime.interrupts import InterruptCheck
from skcours._core.runtime.routes import takes
from skcours._core.typing import Array, Matrix
from skcours.svm._smo.programme import MAX_EXACT_SIZE
from skcours.svm._smo.row_cache import RowCache
from skcours.svm._smo.sources import FusedSource, KernelSource, LinearSource, StoredSource

NOT_FINITE = "The dual coefficients or intercepts are not finite"

# One fit computes about as many kernel values as this many whole matrices hold, and reads again and
# again this share of the rows: those of the free support vectors.
_READS_PER_FIT, _HOT_SHARE = 3.75, 1 / 6
# Float32 with shrinking needs far fewer values. A cache beats it clearly only once computing them
# all would take this many times as long as to touch the memory.
_LEAST_CACHE_GAIN = 10


class KernelReader(NamedTuple):
    """What one thread reads a `TrainingKernel` through. See there for the arrays."""

    exact: KernelSource
    #: The same matrix in float32, if that pays.
    fast: KernelSource | None
    interrupt: InterruptCheck
    position: Array
    diagonal: Array
    entry_errors: Array
    fast_errors: Array | None
    #: For a linear kernel, X less `centre`.
    X: Rows | None
    centre: Array | None


class TrainingKernel:
    """The kernel matrix of the rows `used` of X, in whichever form is quickest to read.

    Parameters
    ----------
    kernel : Kernel
        One of the engine's, or "precomputed", for which X is the matrix.
    X : validated matrix
    used : intp array
        The rows that count, with those that are read together side by side.
    centred : bool
        Whether every programme has Σβ = 0, so that a linear kernel may be centred.
    cache_bytes : float
        The most that a stored matrix may take.

    Attributes
    ----------
    position : the row of the matrix that stands for each used row of X.
    columns, centre : the columns of X that are read, and what was subtracted from them, or None.
    diagonal : by position, the size of k(x, x), or a bound on it.
    entry_errors : by position, the error of k(x, y) in units of rounding and of √(k(x, x) k(y, y)).
    """

    def __init__(
        self, kernel: Kernel, X: Matrix, used: Array, *, centred: bool, cache_bytes: float
    ) -> None:
        self.kernel, self._cache_bytes = kernel, cache_bytes
        self.position, self.columns = np.arange(X.shape[0]), UsedColumns(None, X.shape[1])
        self.centre: Array | None = None
        self._matrix: Array | None = None
        self._fast: FusedKernel | None = None
        self._fast_errors: Array | None = None
        if kernel.name == "precomputed":
            # The matrix is symmetric, so Fortran order needs no copy.
            self._hold(np.ascontiguousarray(X.T if X.flags.f_contiguous else X))
            self.entry_errors = np.zeros(len(X))
            return
        if len(used) < X.shape[0]:
            X = X[used]
            self.position[used] = np.arange(len(used))
        self.columns = UsedColumns.of(X)
        try:
            self._prepare(self.columns.take(X), used, centred)
        except OverflowingInputError as error:
            raise OverflowingInputError(f"{NOT_FINITE}: {error}") from None

    def _prepare(self, X: Matrix, used: Array, centred: bool) -> None:
        kernel, is_linear = self.kernel, self.kernel.name == "linear"
        origin = typical_row(X) if centred and is_linear else None
        self._exact = exact = FusedKernel(kernel, X, origin=origin)
        self.centre, self.diagonal = exact.centre, exact.diagonal_bound()
        # A sum over the columns; a power, or the cancellation in a distance, amplifies its error.
        growth = np.full(len(used), kernel.degree if "degree" in kernel.type.parameters else 1.0)
        if kernel.type.distance:
            with np.errstate(over="ignore"):
                growth += np.minimum(2 * kernel.gamma * exact.left.norms, 1 / CANCELLATION)
        self.entry_errors = (2 + sqrt(exact.left.longest)) * growth
        if is_linear:
            return
        if repays_storing(len(used), exact.entry_cost, _READS_PER_FIT, self._cache_bytes):
            order = self.position[used]
            self._hold(exact.matrix(order, order))
            self.entry_errors = self.entry_errors[order]
            self.position[used] = np.arange(len(used))
            del self._exact  # which could not be sent to another process
        elif takes("float32", len(used) > MAX_EXACT_SIZE) and (fast := in_float32(exact)):
            self._fast, self._fast_errors = fast, float32_errors(fast)

    def _hold(self, matrix: Array) -> None:
        self._matrix = matrix
        self.diagonal = np.abs(matrix.diagonal(), dtype=float)

    @property
    def is_stored(self) -> bool:
        return self._matrix is not None

    @property
    def n_columns(self) -> int:
        """How many columns of X are read."""
        indices, n_features = self.columns
        return n_features if indices is None else len(indices)

    def restricted(self, rows: Array) -> Self:
        """The kernel of `X[rows]`, which shares all its memory with this one."""
        part = copy.copy(self)
        part.position = self.position[rows]
        return part

    def repays_caching(self, n_rows: int, n_fits: int) -> bool:
        """Whether a machine of this many rows, solved so many times, gains from keeping them."""
        if self.is_stored or self.kernel.name == "linear" or n_fits < 2:
            return False
        # The rows that are read again must stay in cache, to beat float32 with shrinking.
        is_hot = _HOT_SHARE * 8 * n_rows**2 <= machine.L3_BYTES
        reads, cost = _READS_PER_FIT * n_fits, self._exact.entry_cost
        is_dear = reads * cost > _LEAST_CACHE_GAIN * machine.allocation_cost(8)
        is_worthwhile = takes("screened", n_rows > MAX_EXACT_SIZE and is_dear)
        return is_worthwhile and is_hot and repays_storing(n_rows, cost, reads, self._cache_bytes)

    def reader(
        self, report: Callable[[float], None] | None = None, cached: Array | None = None
    ) -> KernelReader:
        """Fresh workspaces. `report` hears the KKT violation ten times a second.

        `cached` promises that only these distinct rows of X will be read, and keeps their values.
        """
        interrupt, fast, X = InterruptCheck(report), None, None
        if self._matrix is not None:
            exact = StoredSource(self._matrix, interrupt)
        else:
            pairwise = self._exact.pairwise(None, interrupt)
            X = self._exact.left if self.kernel.name == "linear" else None
            if cached is not None:
                exact = RowCache(pairwise, self.position[cached])
            # On few rows the engine is as quick, and gives sparse and dense input the same bits.
            elif X is not None and takes("matrix_free", len(self.diagonal) > MAX_EXACT_SIZE):
                exact = LinearSource(pairwise)
            else:
                exact = FusedSource(pairwise)
            if self._fast is not None:
                fast = FusedSource(self._fast.pairwise(pairwise.team, interrupt))
        errors = self.entry_errors, self._fast_errors
        return KernelReader(
            exact, fast, interrupt, self.position, self.diagonal, *errors, X, self.centre
        )
