"""The least squares problem ‖B − Aa‖², where A and B are the design matrices of X and of Y.

Both are weighted, and centred if the model has an intercept. With A = QR, a fit depends on the
data only through R, QᵀB and the moments, so those can stand in for the rows with no loss of
accuracy. The factors of blocks of rows merge into that of the whole, which is the TSQR of Demmel,
Grigori, Hoemmen and Langou (2012), "Communication-optimal parallel and sequential QR and LU
factorizations".
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from skcours._core.design.matrix import Design
from skcours._core.design.moments import ColumnMoments, check_no_underflow, column_moments
from skcours._core.design.used_columns import UsedColumns
from skcours._core.estimator.validation import check_no_overflow
from skcours._core.linalg.qr_update import absorb_rows
from skcours._core.runtime import machine
from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.routes import takes
from skcours._core.runtime.slices import row_slices
from skcours._core.runtime.threads import map_in_threads
from skcours._core.typing import EPSILON, Array, Matrix

Result = TypeVar("Result")

_MAX_CHUNKS = 16
# A sparse problem passes over each column at least so often, in iterations or in a Gram matrix.
_COLUMN_PASSES = 100
_FEWER_COLUMNS = "Use fewer features or targets."


@dataclass(frozen=True)
class LeastSquaresProblem:
    """A and B, with what the solvers need to know of the data that they stand for."""

    design: Design
    targets: Design
    centred: bool
    #: How many rows of positive weight the data have.
    n_rows: int
    #: The float type that the data's X came in.
    dtype: Any
    #: Which of the data's columns are in A.
    used: UsedColumns
    #: None if the rows are the data's. If they are R and QᵀB, the rest of each target's ‖B‖².
    remainder: Array | None = None

    @classmethod
    def of(
        cls, X: Matrix, y: Array, weights: Array | None, *, centred: bool, drop_empty: bool = False
    ) -> Self:
        """Wrap a validated X (dense, CSR or CSC), targets, and weights that are not all zero."""
        Y = np.asarray(y, dtype=np.float64).reshape(X.shape[0], -1)
        n_coefs = X.shape[1] * Y.shape[1]
        check_memory(8 * n_coefs, f"A model of {n_coefs:,} coefficients", _FEWER_COLUMNS)
        used = UsedColumns.of(X, _COLUMN_PASSES) if drop_empty else UsedColumns(None, X.shape[1])
        X = used.take(X).tocsr() if sparse.issparse(X) else X
        design, moments = Design.of(X, weights, centred=centred), column_moments(Y, weights)
        check_no_underflow(Y, moments, "y")
        targets = Design(Y, moments.mean * centred, weights=weights, moments=moments)
        n_rows = X.shape[0] if weights is None else int(np.count_nonzero(weights))
        return cls(design, targets, centred, n_rows, X.dtype, used)

    @property
    def n_features(self) -> int:
        return int(self.design.shape[1])

    @property
    def n_targets(self) -> int:
        return int(self.targets.shape[1])

    @property
    def total_weight(self) -> float:
        return self.design.moments.total_weight

    @property
    def is_compressed(self) -> bool:
        return self.remainder is not None

    @property
    def is_wide(self) -> bool:
        """Whether the rows are the data's, and too few to determine every coefficient."""
        return not self.is_compressed and self.design.shape[0] < self.n_features + self.centred

    # Lengths.

    @cached_property
    def norms(self) -> Array:
        """The length of each column of A."""
        return _lengths(self.design.moments, self.centred)

    @cached_property
    def target_norms(self) -> Array:
        """The length of each column of B, or 1 in place of 0."""
        norms = _lengths(self.targets.moments, self.centred)
        return np.where(norms > 0, norms, 1.0)

    @property
    def rounding(self) -> float:
        """The relative change that the sums of a stable solver may make to a column."""
        return 16 * max(self.n_rows, self.n_features) ** 0.5 * EPSILON

    @cached_property
    def noise(self) -> Array:
        """For each column of A, the length of the change that rounding alone may make to it.

        One part comes from solving. The other is already in the data, whose last digit is
        relative to the values before centring.
        """
        raw = np.hypot(self.norms, self.design.moments.mean * self.total_weight**0.5 * self.centred)
        stored = (1 + (self.n_features / self.n_rows) ** 0.5) * float(np.finfo(self.dtype).eps)
        return np.where(raw > 0, self.rounding * self.norms + stored * raw, 1.0)

    def penalised_norms(self, penalty: Array) -> Array:
        """√(‖a_j‖² + penalty_j) for each column of A, or 1 in place of 0."""
        norms = np.sqrt(self.norms**2 + penalty)
        return np.where(norms > 0, norms, 1.0)

    def kkt_violation(self, gradient: Array, penalty: Array) -> Array:
        """For each target, the largest entry of ±½ the gradient, relative to the lengths."""
        scaled = np.abs(gradient) / self.penalised_norms(penalty)[:, None]
        return scaled.max(axis=0) / self.target_norms

    def scales(self) -> Array:
        """What `standardize=True` divides each feature by: 1 for a constant one."""
        return np.where(self.norms > self.noise, self.design.moments.scale(centred=self.centred), 1)

    # Products.

    def intercept(self, coef: Array) -> Array:
        """The intercepts that go with `coef`, of shape (..., n_features, n_targets)."""
        means = self.design.moments.mean * self.centred
        return self.targets.moments.mean * self.centred - means @ coef

    def residual(self, coef: Array) -> Array:
        """B − A coef."""
        residual = self.targets.dense()
        residual -= self.design.matvec(coef)
        return residual

    def normal_equations(self, *, single: bool = False) -> tuple[Array, Array]:
        """AᵀA and AᵀB. With `single`, they may be as if rounded to float32."""
        (n, p), B = self.design.shape, self.targets
        check_memory(32 * p * p, f"The normal equations of {p:,} features", "Use fewer features.")
        # A few targets are cheaper to take along, BᵀB and all, than to give a pass of their own.
        if machine.product_cost(n * self.n_targets**2) < self.design.pass_cost:
            # Powers of two bring them within float32's range, and change no digit.
            units = np.ldexp(1.0, np.frexp(self.target_norms / self.total_weight**0.5)[1])
            extra = np.subtract(B.X, B.centre, order="F")
            if B.weights is not None:
                extra[B.weights == 0] = 0  # they could overflow
            extra /= units
            gram = self.design.gram(extra=extra, single=single)
            return gram[:p, :p], gram[:p, p:] * units
        many = single and self.n_targets > 4
        # The columns of a centred A sum to 0, so targets near 0 need no centred copy.
        is_near = all((each.centre**2 <= each.moments.variance).all() for each in (self.design, B))
        is_whole = B.weights is None and self.total_weight == n
        values = B.X if is_near and is_whole and not many else B.dense()
        return self.design.gram(single=single), self.design.rmatvec(values, single=many)

    # Parts.

    def take_targets(self, targets: Array) -> Self:
        remainder = None if self.remainder is None else self.remainder[targets]
        return replace(self, targets=self.targets.take_columns(targets), remainder=remainder)

    def take_rows(self, rows: slice) -> Self:
        """A range of the rows, still centred on the means of all."""
        design, targets = self.design.take_rows(rows), self.targets.take_rows(rows)
        return replace(self, design=design, targets=targets)

    def with_rows(self, X: Matrix, y: Array, weights: Array) -> Self:
        """What `take_rows` would give, for a block of the data that were compressed."""
        X, Y = X.tocsr() if sparse.issparse(X) else X, np.asarray(y, float).reshape(len(y), -1)
        design, targets = (
            Design(values, moments.mean * self.centred, weights=weights, moments=moments)
            for values, moments in ((X, self.design.moments), (Y, self.targets.moments))
        )
        return replace(self, design=design, targets=targets, remainder=None)

    def blocks(self, max_rows: int | None = None) -> Iterator[Self]:
        """Consecutive rows that fit in the cache, or the few hundred that BLAS needs for speed."""
        n, p = self.design.shape
        step = max(machine.L2_BYTES // (8 * (p + self.n_targets)), 384)
        return map(self.take_rows, row_slices(n, min(step, max_rows or n)))

    def map_chunks(self, function: Callable[[Self], Result]) -> list[Result]:
        """Apply a function as costly as QR to ranges of rows fixed by the shape, on threads."""
        n, p = self.design.shape
        cost = machine.product_cost(n * p * (p + self.n_targets)) + 10 * self.design.pass_cost
        most = min(cost / (4 * machine.POOL_COST), n / (8 * p), _MAX_CHUNKS)
        if not takes("threaded", most >= 2) or n < 2:
            return [function(self)]
        n_chunks = 2 ** int(np.log2(max(most, 2)))
        ends = [n * chunk // n_chunks for chunk in range(n_chunks + 1)]
        return map_in_threads(lambda span: function(self.take_rows(slice(*span))), pairwise(ends))

    # Factors.

    def compress(self) -> Self:
        """The same problem in no more rows than it has features, by Householder's QR."""
        n, p = self.design.shape
        if self.is_compressed and n <= p:
            return self
        n_entries = min(n, p) * (p + self.n_targets)
        check_memory(32 * n_entries, f"A QR factor of {n_entries:,} entries", _FEWER_COLUMNS)
        if n <= p:
            return self._standing_on(self.design.dense(order="F"), self.targets.dense(), 0.0)
        (R, Z, remainder), *others = self.map_chunks(type(self)._factor)
        for A, B, rest in others:
            absorb_rows(R, A, Z, B)
            remainder += rest + np.einsum("ij,ij->j", B, B)
        return self._standing_on(R, Z, remainder)

    def _factor(self) -> tuple[Array, Array, Array]:
        p, remainder = self.n_features, np.zeros(self.n_targets)
        R, Z = np.zeros((p, p), order="F"), np.zeros((p, self.n_targets), order="F")
        for block in self.blocks():
            B = block.targets.dense(order="F")
            absorb_rows(R, block.design.dense(order="F"), Z, B)
            remainder += np.einsum("ij,ij->j", B, B)
        return R, Z, remainder

    def _standing_on(self, R: Array, Z: Array, lost: Array | float) -> Self:
        before = np.zeros(self.n_targets) if self.remainder is None else self.remainder
        design = Design(R, moments=self.design.moments)
        targets = Design(Z, moments=self.targets.moments)
        return replace(self, design=design, targets=targets, remainder=before + lost)

    def merge(self, other: Self) -> Self:
        """These rows and the other's together, compressed."""
        first, second = self.compress(), other.compress()
        weight = self.total_weight * other.total_weight / (self.total_weight + other.total_weight)

        def stack(top: Design, bottom: Design) -> Design:
            # Each part is centred on its own mean; one more row holds the scatter between them.
            between = weight**0.5 * (bottom.moments.mean - top.moments.mean)
            rows = np.vstack([top.X, bottom.X] + [between] * int(self.centred))
            return Design(rows, moments=top.moments.merge(bottom.moments))

        return replace(
            first,
            design=stack(first.design, second.design),
            targets=stack(first.targets, second.targets),
            n_rows=self.n_rows + other.n_rows,
            remainder=np.add(first.remainder, second.remainder),  # type: ignore[arg-type]
        ).compress()


def _lengths(moments: ColumnMoments, centred: bool) -> Array:
    mean, variance, total = moments
    with np.errstate(over="ignore"):
        squares = total * (variance if centred else variance + mean**2)
    check_no_overflow(squares)
    return np.sqrt(squares)
