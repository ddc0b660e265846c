"""Quick steps for an objective with an L1 penalty.

The method is that of Yuan, Ho and Lin (2012), "An improved GLMNET for L1-regularized logistic
regression": coordinate descent on the risk's quadratic model plus the penalty.
"""

import numpy as np
from scipy.linalg import lapack

from skcours._core.linalg.gram import gram
from skcours._core.optimize.coordinate_descent import descend_from
from skcours._core.optimize.curvature import Centred, Curvature, Gram
from skcours._core.optimize.newton import FIRST_DAMPING, adapted_damping
from skcours._core.optimize.penalty import Penalty, Point
from skcours._core.optimize.risk import LocalRisk, Risk
from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.routes import takes
from skcours._core.typing import Array

# A step admits this many new coordinates, or as many as the support has, and reduces the violation
# of its model by this factor (from `reviews`, `spam` and `dna`).
_MIN_ADMITTED = 300
_REDUCTION = 0.1
_MAX_SWEEPS, _MAX_CG_STEPS = 20, 25
# Damping beyond this hides the error of a standardised Hessian that is summed in float32.
_SINGLE_ERROR = 1e-6


class ProximalNewton:
    """Moves a working set of slopes, with the intercepts minimised out of the model first.

    `scale` is that of the columns.
    """

    def __init__(self, risk: Risk, penalty: Penalty, scale: Array) -> None:
        self.risk, self.penalty, self.scale = risk, penalty, scale
        self.damping = FIRST_DAMPING

    def __call__(self, point: Point, overshot: bool) -> Array:
        urgency = np.abs(point.subgradient) / self.scale
        self.damping = adapted_damping(self.damping, overshot)
        scores, columns = self.working_set(point.theta[:, :-1] != 0, urgency[:, :-1])
        origin = point.theta[scores, columns]
        strength = self.damping * urgency.max()
        damping = strength * self.scale[columns] ** 2
        hessian, coupling, root = self.model(point.theta, scores, columns, strength > _SINGLE_ERROR)
        intercept_gradient = point.gradient[:, -1] @ root
        correction = coupling @ intercept_gradient
        violations = np.maximum(np.abs(point.subgradient[scores, columns]), np.abs(correction))
        change = descend_from(
            origin,
            hessian,
            damping * origin - point.gradient[scores, columns] + correction,
            self.penalty.l1[columns],
            self.penalty.l2[columns] + damping,
            violation_limit=_REDUCTION * (violations / np.sqrt(hessian.diagonal)).max(),
            max_iter=_MAX_SWEEPS,
            max_cg_steps=_MAX_CG_STEPS,
        )
        step = np.zeros(point.theta.shape)
        step[scores, columns] = change
        step[:, -1] = -root @ (intercept_gradient + change @ coupling)
        return step

    def working_set(self, support: Array, urgency: Array) -> tuple[Array, Array]:
        """The scores and columns of the non-zero slopes and the worst violators; never none."""
        urgency = np.where(support, np.inf, urgency)
        chosen = np.flatnonzero(urgency)
        if len(chosen) == 0:
            return np.zeros(1, np.intp), np.array([self.risk.movable.argmax()])
        n_active = int(np.count_nonzero(support))
        size = n_active + max(n_active, 2 if takes("screened", False) else _MIN_ADMITTED)
        if len(chosen) > size:
            chosen = np.sort(chosen[np.argpartition(-urgency.ravel()[chosen], size)[:size]])
        return np.divmod(chosen, urgency.shape[1])

    def model(
        self, theta: Array, scores: Array, columns: Array, single: bool
    ) -> tuple[Curvature, Array, Array]:
        """The Hessian A − M Mᵀ of the slopes, M, and R.

        Here A, B and C are the Hessian's blocks of slopes, slopes by intercepts, and intercepts;
        R Rᵀ is the pseudo-inverse of C, and M = B R.
        """
        risk = self.risk
        used = np.flatnonzero(np.bincount(columns))
        size = len(theta) * (len(used) + 1)
        # Where the curvature has died away, this keeps the step finite.
        floor = 1e-14 * self.scale[columns] ** 2
        if isinstance(risk, LocalRisk) and not risk.repays_hessian(size):
            X, loss = risk.design.X, risk.loss_at(theta)
            if risk.design.is_sparse:
                raw, cross = loss.column_hessian(X.tocsc(), scores, columns)
            elif X.flags.f_contiguous and X.dtype == float:
                raw, cross = loss.column_hessian(X, scores, columns)
            else:
                X = X.T[used].T.astype(float, copy=False)
                raw, cross = loss.column_hessian(X, scores, used.searchsorted(columns))
            corner = loss.intercept_hessian()
            root = self.inverse_root(corner)
            means = cross @ root
            diagonal = np.maximum(raw.diagonal - (means**2).sum(axis=1), 1e-12 * raw.diagonal)
            coupling = means - risk.design.centre[columns, None] * (corner @ root)[scores]
            return Centred(raw, means, diagonal + floor), coupling, root

        check_memory(32 * size**2, f"A Hessian of {size:,} parameters", "Use a stronger penalty.")
        hessian, places = risk.hessian(theta, used, single), used.searchsorted(columns)
        root = self.inverse_root(hessian[:, -1, :, -1])
        rows = hessian[scores, places]
        coupling = rows[:, :, -1] @ root
        matrix = rows[:, scores, places] - gram(coupling.T)
        np.fill_diagonal(matrix, np.maximum(matrix.diagonal(), 0) + floor)
        return Gram(matrix), coupling, root

    def inverse_root(self, corner: Array) -> Array:
        if not self.risk.fit_intercept:
            return np.zeros((len(corner), 0))
        values, vectors = lapack.dsyev(corner)[:2]
        kept = values > max(1e-12 * values[-1], 1e-16)
        return vectors[:, kept] / np.sqrt(values[kept])
