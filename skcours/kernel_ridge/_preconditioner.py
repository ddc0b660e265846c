"""The randomly pivoted Cholesky preconditioner.

Díaz, Epperly, Frangella, Tropp and Webber (2023), "Robust, randomized preconditioning for kernel
ridge regression".
"""

import numpy as np
from scipy.linalg.lapack import dpstrf

from skcours._core.linalg.gram import gram
from skcours._core.runtime import machine
from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.progress import Progress
from skcours._core.typing import EPSILON, Array
from skcours.kernel_ridge._system import RidgeSystem

# The factor grows by this many pivots at a time.
_PIVOT_BLOCK = 96
# Whatever the cache size, it may take the memory of this many vectors.
_MIN_RANK = 256
_RANK_FACTOR = 10.5


def affordable_rank(n_rows: int, entry_cost: float, cache_size: float) -> int:
    """The rank r that balances the factor's n r² operations against the iterations' n² entries.

    Those fall about as 1 / r, so it grows as a cube root.
    """
    rank = _RANK_FACTOR * np.cbrt(n_rows * entry_cost * machine.PRODUCT_RATE)
    return int(min(rank, max(cache_size * 2**20 / (8 * n_rows), _MIN_RANK), n_rows))


class Preconditioner:
    """The inverse of FᵀF + αI, with FᵀF a low-rank part of √W K √W.

    F is a partial Cholesky factor whose pivots are drawn in proportion to what is left of the
    diagonal. It changes only how soon conjugate gradients end.
    """

    def __init__(self, system: RidgeSystem, rank: int, progress: Progress) -> None:
        operator, roots = system.operator, system.roots[:, 0]
        check_memory(
            8.0 * len(roots) * rank, f"A preconditioner of rank {rank:,}", "Lower cache_size."
        )
        left = roots**2 * operator.diagonal()
        trace = float(np.abs(left).sum())
        negligible = 1e3 * EPSILON * np.abs(left)
        factor, count = np.empty((rank, len(roots))), 0
        rng = np.random.default_rng(0)
        while count < rank:
            left[left <= negligible] = 0
            # With a trace below α left, the preconditioned condition number is below 2.
            if left.sum() <= system.alphas.min():
                break
            progress.update(f"preconditioner, rank {count} of at most {rank}")
            draws = rng.choice(len(left), min(_PIVOT_BLOCK, rank - count), p=left / left.sum())
            pivots = np.unique(draws)
            rows = operator.matrix(pivots)
            rows *= roots
            rows *= roots[pivots, None]
            rows -= factor[:count, pivots].T @ factor[:count]
            # Pivots that nearly repeat the others of their block are passed over.
            floor = max(1e-8 * left[pivots].max(), negligible[pivots].max())
            corner, order, n_new, _ = dpstrf(rows[:, pivots], tol=floor, lower=True)
            if n_new == 0:
                break
            mixture = np.zeros((n_new, len(pivots)))
            mixture[:, order[:n_new] - 1] = np.linalg.inv(np.tril(corner[:n_new, :n_new]))
            new = np.matmul(mixture, rows, out=factor[count : count + n_new])
            left -= np.einsum("ij,ij->j", new, new)
            count += n_new

        self.factor = factor[:count]
        # What F leaves out is stood for by its mean eigenvalue.
        floor = max(left.clip(0).mean(), 1e3 * EPSILON * trace, np.finfo(float).tiny)
        squares, self.axes = np.linalg.eigh(gram(self.factor.T))
        self.shifted = squares[:, None] + (system.alphas + floor)

    def __call__(self, residual: Array) -> Array:
        """By Woodbury's identity, but for a constant factor in each column."""
        inner = self.axes.T @ (self.factor @ residual) / self.shifted
        return residual - ((self.axes @ inner).T @ self.factor).T
