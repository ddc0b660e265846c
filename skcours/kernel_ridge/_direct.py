"""Solve a `RidgeSystem` from its stored matrix, and refine on the true residual."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from skcours._core.kernels.storage import cached
from skcours._core.linalg.eigen import dense_cost, dense_eigenpairs
from skcours._core.linalg.gram import cholesky
from skcours._core.linalg.rank import blas_for_factoring
from skcours._core.runtime import machine, memory
from skcours._core.runtime.progress import Progress
from skcours._core.runtime.warning import warn
from skcours._core.typing import EPSILON, Array
from skcours.kernel_ridge._system import RidgeSystem, Solution


class DirectSolver:
    """A Cholesky factor for each α, or one eigendecomposition for all if they are many."""

    def __init__(self, system: RidgeSystem, cache_size: float, progress: Progress) -> None:
        self.operator, self.roots, self.size = system.operator, system.roots, len(system.b)
        self.cache_size, self.progress = cache_size, progress
        self.eigenpairs: tuple[Array, Array] | None = None

    def cost(self, alphas: Array) -> float:
        """The nanoseconds for columns with these penalties."""
        return min(self._costs(alphas)) + machine.product_cost(2.0 * self.size**2 * alphas.size)

    def _costs(self, alphas: Array) -> tuple[float, float]:
        """Those of the Cholesky factors, and of the eigendecomposition."""
        n_entries = float(self.size) ** 2
        forming = n_entries * self.operator.entry_cost / 2 + machine.allocation_cost(8 * n_entries)
        factor = machine.product_cost(n_entries * self.size / 6)
        # With its workspace the decomposition holds four such matrices.
        has_room = 32 * n_entries < min(self.cache_size * 2**20, memory.total_memory() / 2)
        eigenpairs = 2 * dense_cost(self.size) if has_room else np.inf
        return len(np.unique(alphas)) * (forming + factor), forming + eigenpairs

    def expect(self, alphas: Array) -> None:
        """Prepare what the solves for these penalties share."""
        if alphas.size == 0:
            return
        memory.check_memory(
            8.0 * self.size**2,
            f"Factoring a kernel matrix of {self.size:,} rows",
            "Use solver='cg' and a positive alpha, which never store it.",
        )
        self.progress.update(f"factoring the {self.size:,} x {self.size:,} matrix")
        by_factors, by_eigenpairs = self._costs(alphas)
        if by_eigenpairs < by_factors:
            values, vectors = dense_eigenpairs(self._matrix(0), self.size)
            self.eigenpairs = values[:, None], np.asfortranarray(vectors)
        else:  # each factor reads K, and so does the residual of its solution
            self.operator = cached(self.operator, self.cache_size, 2 * len(np.unique(alphas)))

    def solve(self, system: RidgeSystem, tol: float, *, may_fail: bool) -> Solution:
        """Where A is not positive definite, least squares; or an infinite bound if `may_fail`."""
        system = replace(system, operator=self.operator)
        x, worst = np.empty_like(system.b), np.nan
        with blas_for_factoring(self.size):
            for alpha in np.unique(system.alphas):
                columns = system.alphas == alpha
                x[:, columns], bound = self._solve(system.take(columns), alpha, tol, may_fail)
                worst = float(np.fmax(worst, bound))
        return Solution(x, worst)

    def _solve(
        self, system: RidgeSystem, alpha: float, tol: float, may_fail: bool
    ) -> tuple[Array, float]:
        if (inverse := self._inverse(alpha)) is not None:
            x, bounds, _ = system.refine(lambda _, residual: inverse(residual), tol)
            return x, bounds.max()
        if may_fail:
            return system.b, np.inf
        warn(
            "Singular matrix in solving dual problem: the kernel matrix plus alpha is not "
            "positive definite. Using the least-squares solution instead.",
            linalg.LinAlgWarning,
        )
        x = linalg.lstsq(self._matrix(alpha), system.b, self.size * EPSILON, True)[0]
        bounds = system.relative(system.b - system.times(x)) + system.rounding(x)
        # Without a penalty y may have no exact fit, and the warning above has said so.
        return x, bounds.max() if alpha else np.nan

    def _inverse(self, alpha: float) -> Callable[[Array], Array] | None:
        if self.eigenpairs is not None:
            values, vectors = self.eigenpairs
            if values[-1] + alpha > self.size * EPSILON * abs(values[0]):
                return lambda residual: vectors @ (vectors.T @ residual / (values + alpha))
        factor, failed = cholesky(self._matrix(alpha), lower=True, overwrite=True)
        return None if failed else partial(linalg.cho_solve, (factor, True), check_finite=False)

    def _matrix(self, alpha: float) -> Array:
        A = self.operator.matrix()
        if (self.roots != 1).any():
            A *= self.roots
            A *= self.roots.T
        A.flat[:: self.size + 1] += alpha
        return A.T  # in Fortran order, so that LAPACK works in place
