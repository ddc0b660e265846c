"""Drive the linear SVM's loops until the duality gap is at most `tol` times the objective.

Every weight vector ends with the weight of the intercept's constant feature, which is 0 if there
is no intercept.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from skcours._core.rank import Cholesky, try_cholesky
from skcours._core.regression_rows import EPSILON, RegressionRows
from skcours._core.rows import Rows, typical_row
from skcours._core.threads import raise_if_cancelled
from skcours._core.typing import Array, Matrix
from skcours._core.validation import check_no_overflow
from skcours.svm._linear_joint import JointProblem
from skcours.svm._linear_l1 import sweep_columns
from skcours.svm._linear_l2 import MarginProblem

# Newton's method starts at once if its Hessians cost no more than this many passes over the rows
# (adult, mnist5k), or than the second figure in multiplications.
_CHEAP_PASSES = 40
_CHEAP_WORK = 2e6
# It takes over from descent with a factored Hessian up to this many features.
_MAX_FACTORED = 1500
# Descent gives way when three rounds do not shrink the gap by this factor: the first where Newton
# is at its best, the second for the hinge without a factored Hessian.
_SLOW_DESCENT, _STALLED_DESCENT = 0.3, 0.9
# A step that promises less than this share of the objective is lost in rounding.
_NO_PROGRESS = 1e-17
# The hinge's Lagrangian stiffens by this factor at each move of its anchor, up to a limit.
_STIFFENING, _MAX_STIFFNESS = 3.0, 1e6
# The L1 descent sweeps its working set this often between two evaluations of the gap.
_SWEEPS_PER_ROUND = 2
_MAX_HALVINGS = 25
# If so many rounds leave this gap, it starts again from a small C, which it multiplies by the
# third figure whenever that easier problem's gap is below the fourth (chosen on raw mnist5k).
_PATIENT_ROUNDS, _HOPELESS_GAP, _EASING, _EASED_GAP = 15, 0.3, 3.0, 0.05
# Its Newton step factors the Hessian of a support up to this size, and drops this many of its
# members at most. Beyond, it takes this many steps of conjugate gradients (chosen on reviews).
_MAX_FACTORED_SUPPORT, _MAX_DROPS, _SUPPORT_CG_STEPS = 250, 30, 20
# Products of columns with a mean square above this lose what tells such columns apart.
_LARGE_MEAN_SQUARE = 1e8

Report = Callable[[int, float], None]


class LinearFit(NamedTuple):
    w: Array
    #: The objective after each iteration.
    curve: list[float]
    #: The duality gap as a share of the objective.
    gap: float
    converged: bool


class L2Solver:
    """½‖w‖² + Σ C_i loss_i, for any labelling of one X."""

    def __init__(self, X: Matrix, constant: float, *, squared: bool) -> None:
        centre = typical_row(X)
        self.rows, self.common, self.squared = Rows(X, centre), np.r_[centre, constant], squared
        with np.errstate(over="ignore"):
            check_no_overflow(self.common @ self.common * X.shape[0] ** 2)
        n, p = X.shape
        # BLAS multiplies some 12 times faster than a pass over the rows does.
        if self.rows.starts is None:
            hessian = n * p * p / 12
        else:
            hessian = (np.diff(self.rows.starts).astype(float) ** 2).sum()
        self.pass_cost = self.rows.values.size + 8 * n
        self.factored = p <= _MAX_FACTORED
        self.newton_is_cheap = hessian + p**3 / 6 <= max(
            _CHEAP_PASSES * self.pass_cost, _CHEAP_WORK
        )

    def solve(
        self, signs: Array, costs: Array, tol: float, max_iter: int, seed: int, report: Report
    ) -> LinearFit:
        problem = MarginProblem(self.rows, self.common, signs, costs, self.squared, seed)
        curve: list[float] = []
        gaps, total_cost = [1.0], costs.sum()

        def record() -> None:
            raise_if_cancelled()
            curve.append(problem.objective)
            gaps.append((problem.gradient_gap + problem.slack_gap) / problem.objective)
            report(len(curve), gaps[-1])

        exact = self.squared and self.newton_is_cheap
        slow = _SLOW_DESCENT if self.squared or self.factored else _STALLED_DESCENT
        while not exact and len(curve) < max_iter and gaps[-1] > tol:
            problem.descend()
            record()
            if len(gaps) > 4 and not min(gaps[-3:]) < slow * min(gaps[:-3]):
                break

        settled = False
        if len(curve) < max_iter and (exact or not gaps[-1] <= tol):
            if curve and not curve[-1] < total_cost:  # descent did worse than w = 0
                problem = MarginProblem(self.rows, self.common, signs, costs, self.squared, seed)
            problem.start_newton(self.factored)
            while len(curve) < max_iter and not settled:
                decrease = problem.newton_step(1e-6 if self.factored else 0.1)
                record()
                # Where it costs a step or two more, the squared hinge is solved to rounding.
                if gaps[-1] <= (min(tol, _NO_PROGRESS) if exact else tol):
                    break
                # Beside a large offset, the last digit of w blurs every margin.
                blur = 4 * EPSILON * np.abs(self.common) @ np.abs(problem.w)
                lost = _NO_PROGRESS * problem.objective + problem.stiffness * total_cost * blur**2
                stalled = not decrease > lost
                settled = stalled and (self.squared or problem.slack_gap <= tol * problem.objective)
                solved = stalled or problem.gradient_gap < 0.1 * problem.slack_gap
                if solved and not (settled or self.squared):
                    problem.stiffness = min(problem.stiffness * _STIFFENING, _MAX_STIFFNESS)
                    problem.move_anchor()
        # On columns of huge size, rounding alone keeps the gap large.
        converged = gaps[-1] <= tol or (settled and problem.scaled_gradient() <= tol)
        return LinearFit(np.array(problem.w), curve, gaps[-1], converged)


class L1Solver:
    """‖w‖₁ + Σ C_i (ξ_i)₊², by coordinate descent and Newton steps on the support."""

    def __init__(self, X: Matrix, constant: float) -> None:
        ones = np.full((1, X.shape[0]), constant)
        if sparse.issparse(X):
            self.matrix = sparse.vstack([sparse.csr_array(X.T), sparse.csr_array(ones)], "csr")
        else:
            self.matrix = np.empty((X.shape[1] + 1, X.shape[0]))
            self.matrix[:-1], self.matrix[-1] = X.T, ones
        self.columns = Rows(self.matrix, compress=False)
        self.pass_cost = self.matrix.size

    def solve(
        self, signs: Array, costs: Array, tol: float, max_iter: int, seed: int, report: Report
    ) -> LinearFit:
        w, slack = np.zeros(self.matrix.shape[0]), np.ones(len(signs))
        curve: list[float] = []
        first_pull = pull = self.matrix @ (2 * costs * signs)
        # The rounds work on the problem whose costs are `ease` times the true ones.
        gap, ease = 1.0, 1.0
        while len(curve) < max_iter and gap > tol:
            if len(curve) == _PATIENT_ROUNDS and gap > _HOPELESS_GAP:
                # Nearly separable classes under a huge C: come up from a small one instead.
                w[:], slack[:], pull = 0, 1, first_pull
                ease = min(_EASING / np.abs(pull).max(), 1)
            working = np.flatnonzero((w != 0) | (ease * np.abs(pull) > 1))
            loss_terms = signs, ease * costs, slack
            sweep_columns(
                self.columns, *loss_terms, w, working, _SWEEPS_PER_ROUND, seed + len(curve)
            )
            if w.any():
                support = np.flatnonzero(w)
                w[support] = _support_step(self.matrix[support], *loss_terms, w[support])

            slack = 1 - signs * (self.matrix.T @ w)
            excess = np.maximum(slack, 0)
            pull = self.matrix @ (2 * costs * signs * excess)
            sums = np.array([np.abs(pull).max(), costs @ excess, costs @ excess**2])
            curve.append(np.abs(w).sum() + sums[2])
            gap = _l1_gap(np.abs(w).sum(), *sums)
            report(len(curve), gap)
            stalled = len(curve) > 3 and curve[-4] - curve[-1] <= _NO_PROGRESS * curve[-1]
            if ease < 1:
                if stalled or _l1_gap(np.abs(w).sum(), *(ease * sums)) < _EASED_GAP:
                    ease = min(ease * _EASING, 1)
            elif stalled and gap > tol:
                # On columns of huge size, rounding alone keeps the gap large.
                error = np.where(w != 0, np.abs(pull - np.sign(w)), np.abs(pull) - 1)
                if (error <= tol * np.sqrt(self.columns.norms * costs.max() * curve[-1])).all():
                    return LinearFit(w, curve, gap, True)
        return LinearFit(w, curve, gap, gap <= tol)


def _l1_gap(norm: float, top_pull: float, total_excess: float, loss: float) -> float:
    """The multipliers 2 C ξ are feasible once scaled so that no column pulls by more than 1."""
    scale = 1 / max(1, top_pull)
    return 1 - scale * (2 * total_excess - scale * loss) / (norm + loss)


def _support_step(columns: Matrix, signs: Array, costs: Array, slack: Array, w: Array) -> Array:
    """Better non-zero coefficients, by a Newton step under which none changes sign."""
    inside = np.flatnonzero(slack * costs > 0)
    if not len(inside):
        return w
    block, curvature = columns[:, inside], 2 * costs[inside]
    pull = block @ (curvature * (signs * slack)[inside]) - np.sign(w)
    if len(w) <= _MAX_FACTORED_SUPPORT:
        step = _step_with_drops(block, curvature, pull, w)
    else:
        shape, squares = (len(w), len(w)), block**2 @ curvature
        hessian = LinearOperator(shape, lambda v: block @ (curvature * (block.T @ v)), dtype=float)
        scaling = sparse.diags_array(1 / np.where(squares > 0, squares, np.inf))
        with np.errstate(all="ignore"):  # on a singular Hessian; the search refuses the step
            step = cg(hessian, pull, rtol=1e-3, maxiter=_SUPPORT_CG_STEPS, M=scaling)[0]

    before = np.abs(w).sum() + costs @ np.maximum(slack, 0) ** 2
    for length in 0.5 ** np.arange(_MAX_HALVINGS):
        trial = w + length * step
        trial[~(trial * w > 0)] = 0
        moved = slack - signs * (columns.T @ (trial - w))
        if np.abs(trial).sum() + costs @ np.maximum(moved, 0) ** 2 <= before:
            return trial
    return w


def _step_with_drops(block: Matrix, curvature: Array, pull: Array, w: Array) -> Array:
    """Minimise the quadratic model, fixing at 0 each coefficient that gets there on the way.

    A slight shift of the Hessian makes dependent columns trade weight until one of them does.
    """
    hessian = (block * curvature) @ block.T
    hessian = hessian.toarray() if sparse.issparse(hessian) else hessian
    sizes = np.maximum(hessian.diagonal(), curvature.min())
    root = None
    if sizes.max() > _LARGE_MEAN_SQUARE * curvature.sum():
        root = RegressionRows.of(block.T, curvature, curvature, centred=False).factor()[:, :-1]

    def factor(free: Array) -> Cholesky | None:
        if root is None:
            return try_cholesky(hessian[np.ix_(free, free)], 0, 1e-13 * sizes[free])
        stacked = np.vstack([root[:, free], np.diag(1e-13 * np.sqrt(sizes[free]))])
        return Cholesky(np.asarray(np.linalg.qr(stacked, mode="r")), 0)

    step = np.zeros_like(w)
    for _ in range(_MAX_DROPS):
        free = np.flatnonzero(w + step)
        if not len(free) or (cholesky := factor(free)) is None:
            break
        move = cholesky.solve(pull[free])
        overshoot = -move / (w + step)[free]
        first = overshoot.argmax()
        share = 1 / max(overshoot[first], 1)
        step[free] += share * move
        if share == 1:
            break
        step[free[first]], pull = -w[free[first]], (1 - share) * pull
    return step


def solve_joint(
    X: Matrix,
    constant: float,
    codes: Array,
    costs: Array,
    tol: float,
    max_iter: int,
    seed: int,
    report: Report,
) -> LinearFit:
    """Crammer and Singer's machine. `w` has a row for each class."""
    problem = JointProblem(Rows(X), constant, codes, codes.max() + 1, costs, seed)
    curve: list[float] = []
    gap = 1.0
    while len(curve) < max_iter and gap > tol:
        problem.descend()
        curve.append(problem.objective)
        gap = problem.gap / problem.objective
        report(len(curve), gap)
    return LinearFit(np.array(problem.w), curve, gap, gap <= tol)
