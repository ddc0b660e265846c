"""Minimise a risk plus a penalty, until `certificate` bounds the excess by `tol` times the whole.

A quick method from `newton` or `proximal_newton` takes the steps, and on ordinary data that is
all. If it stalls, or the gradient is small and yet the bound is not, the solver *escalates*: each
step is then made exact, by `block_newton`, on the columns that the penalty holds least. That is all
of them if it can be afforded, and more of them after each further stall.
"""

from bisect import bisect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skcours._core.optimize.block_newton import BlockStep, block_newton
from skcours._core.optimize.certificate import MAX_CHANGE, duality_gap, estimated_gap
from skcours._core.optimize.line_search import line_search
from skcours._core.optimize.newton import (
    LBFGS,
    Method,
    NewtonCG,
    NewtonCholesky,
    SampledLBFGS,
    is_quasi_newton,
    looks_correlated,
)
from skcours._core.optimize.penalty import Penalty, Point
from skcours._core.optimize.proximal_newton import ProximalNewton
from skcours._core.optimize.risk import LocalRisk, Risk
from skcours._core.runtime import machine
from skcours._core.runtime.progress import SILENT, Progress
from skcours._core.runtime.routes import takes
from skcours._core.typing import EPSILON, Array

# Small and unpenalised problems are solved to this violation whatever the tolerance, which makes
# their answers independent of the route taken. The second is a violation's rounding error.
_EXACT, _ROUNDING = 1e-11, 1e-14
# Sums in float32 cannot show a gain below this share of the objective.
_ROUGH_GAIN = 1e-6
# No smaller gap is asked for, as a share of the objective.
_MIN_RELATIVE_GAP = 1e-10
# A method has stalled when so many steps have cut neither the violation, nor the estimated gap, nor
# the objective to these shares; or when the line search leaves less of a step than this.
_PATIENCE, _PROGRESS, _STUCK = 5, (0.5, 0.5, 0.99), 1e-6
# The first exact block may cost this many evaluations, and each stall quadruples that. The last
# figure is the most parameters of a block, or of an unpenalised fit by plain Newton steps.
_BLOCK_EVALUATIONS, _MAX_LEVEL, _MAX_EXACT_SIZE = 50, 4, 2500


class Solution(NamedTuple):
    """A fit. Objectives and losses are means over the rows."""

    #: Of shape (n_scores, n_features + 1), for the columns as given, with the intercepts last.
    parameters: Array
    #: The largest entry of the smallest subgradient, on centred columns of variance 1.
    violation: float
    #: A bound on the objective's excess over its infimum, and whether that meets the tolerance.
    gap: float
    converged: bool
    #: Whether the objective was found to have no minimum, as when classes are separated.
    diverges: bool
    #: Whether `observe` ended the fit.
    stopped: bool
    #: After each iteration.
    objectives: Array
    losses: Array


def takes_plain_steps(risk: Risk, penalty: Penalty) -> bool:
    """Whether the problem is solved to full precision; if smooth, by the textbook's iteration."""
    size = risk.shape[0] * risk.shape[1]
    return risk.is_small() or (penalty.is_free.all() and size <= _MAX_EXACT_SIZE)


def minimise(
    risk: Risk,
    penalty: Penalty,
    start: Point | None = None,
    *,
    tol: float,
    max_iter: int,
    least_loss: float = 0.0,
    negligible: float = EPSILON,
    observe: Callable[[Array], bool] | None = None,
    progress: Progress = SILENT,
) -> Solution:
    """Iterate from `start` or from zero, until the gap and the violation both meet `tol`.

    A loss below `least_loss` is taken as proof that there is no minimum, and a `negligible` gap
    meets any tolerance. `observe` is given the parameters at the start and after each step, and
    may ask to stop.
    """
    curve: list[tuple[float, float]] = []
    with risk.threads():
        start = start or penalty.evaluate(risk, np.zeros(risk.shape))
        solver = _Solver(risk, penalty, start, tol, max_iter, negligible)
        while True:
            solver.leave_rough_sums(len(curve) >= max_iter)
            violation, point = solver.violation(), solver.point
            progress.update(f"iteration {len(curve)}, KKT violation {violation:.2e}")
            stopped = observe is not None and observe(solver.risk.to_parameters(point.theta))
            is_last = stopped or len(curve) >= max_iter
            if point.loss < least_loss:
                solver.diverges, solver.finished = True, violation <= max(tol, _EXACT)
                step = None if solver.finished or is_last else solver.quick_step()
            else:
                step = None if solver.finished else solver.next_step(violation, is_last)
            if step is None or is_last or not solver.move(step):
                break
            curve.append((solver.point.objective, solver.point.loss))
        risk.is_rough = False
    parameters, gap = solver.risk.to_parameters(solver.point.theta), solver.gap
    converged = gap <= solver.allowed_gap()
    objectives, losses = np.reshape(curve, (-1, 2)).T
    return Solution(
        parameters, violation, gap, converged, solver.diverges, stopped, objectives, losses
    )


class _Solver:
    """The state of one minimisation. `gap` always holds for `point`."""

    def __init__(
        self,
        risk: Risk,
        penalty: Penalty,
        start: Point,
        tol: float,
        max_iter: int,
        negligible: float,
    ) -> None:
        self.risk, self.penalty, self.point, self.negligible = risk, penalty, start, negligible
        self.tol, self.max_iter, self.plain = tol, max_iter, takes_plain_steps(risk, penalty)
        self.free_columns = np.flatnonzero((penalty.is_free & risk.movable)[:-1])
        # No loss or penalty is negative, so the objective is itself a bound.
        self.gap, self.finished, self.diverges = start.objective, False, False
        #: How often it has escalated; since then, each violation, estimated gap and objective.
        self.level = 0
        self.history: list[tuple[float, float, float]] = []
        self.method = self.choose_method()
        #: The last step, the gain that it promised, and whether it was shortened.
        self.step, self.promise, self.overshot = np.zeros(risk.shape), np.inf, False
        self.score_error = 0.0
        #: Steps in a row: that began at a small gradient, that gained nothing, and that also
        #: moved some score far.
        self.n_stationary = self.n_idle = self.n_receding = 0
        risk.is_rough = risk.gains_from_rough_sums() and not (self.plain or len(self.free_columns))

    def leave_rough_sums(self, is_last: bool) -> None:
        """Float32 proves nothing, so go on in float64 once the end is near, or in doubt."""
        point = self.point
        if self.risk.is_rough and (
            is_last
            or self.promise < _ROUGH_GAIN * point.objective
            or estimated_gap(self.risk, self.penalty, point) <= self.allowed_gap()
        ):
            self.evaluate_exactly()

    def evaluate_exactly(self) -> None:
        self.risk.is_rough = False
        self.point = self.penalty.evaluate(self.risk, self.point.theta)
        self.gap = self.point.objective

    def choose_method(self) -> Method:
        risk, penalty, is_unpenalised = self.risk, self.penalty, self.penalty.is_free.all()
        scale = risk.weighted_scale(self.point.theta) if self.level else risk.scale
        if not penalty.is_smooth:
            return ProximalNewton(risk, penalty, scale)
        is_forced = any(takes(route, False) for route in ("iterative", "matrix_free", "float32"))
        is_textbook = self.plain and not (is_forced or risk.has_costly_sparse_hessian())
        if not isinstance(risk, LocalRisk) or is_textbook:
            return NewtonCholesky(risk, penalty, self.tol, self.plain or is_unpenalised)
        newton: Method = NewtonCG(risk, penalty, scale)
        if not self.level and risk.repays_factor():
            newton = NewtonCholesky(risk, penalty, self.tol, is_unpenalised)
        is_tall = not (risk.design.is_sparse or self.plain) and risk.n_rows > 2 * risk.shape[1]
        if self.level or len(self.free_columns) or not takes("iterative", is_tall):
            return newton
        if not SampledLBFGS.suits(risk):
            return LBFGS(risk, penalty, newton, self.tol, self.max_iter // 3)
        sampled = SampledLBFGS(risk, penalty, newton, self.max_iter // 2)
        if takes("screened", looks_correlated(risk, self.point)):
            return sampled
        return LBFGS(risk, penalty, sampled, self.tol, self.max_iter // 5)

    def violation(self) -> float:
        risk, subgradient = self.risk, self.point.subgradient
        if self.level:
            shift = (risk.mean - risk.centre) * risk.movable
            subgradient = subgradient - subgradient[:, -1:] * shift
        return float(np.abs(subgradient / risk.scale).max())

    def allowed_gap(self) -> float:
        return max(max(self.tol, _MIN_RELATIVE_GAP) * self.point.objective, self.negligible)

    def quick_step(self) -> Array:
        return (self.choose_method() if self.level else self.method)(self.point, self.overshot)

    def next_step(self, violation: float, is_last: bool) -> Array | None:
        """Try to certify the point if that is promising, and give the step to take, if any."""
        risk, point, free = self.risk, self.point, self.free_columns
        goal = max(self.tol * min(1, 10 * point.objective), _ROUNDING)
        is_stationary = violation <= (min(goal, _EXACT) if self.plain else goal)
        may_stop = is_stationary or is_last
        is_receding = len(free) > 0 and (may_stop or self.level > 0) and self.is_receding()
        if self.diverges or point.objective <= self.negligible or self.n_idle > 4 * _PATIENCE:
            return None
        if may_stop and len(free) and len(free) > self.width(_MAX_LEVEL):
            return None  # no certificate can be afforded
        self.n_stationary = (self.n_stationary + 1) * (is_stationary and not is_receding)
        estimate = estimated_gap(risk, self.penalty, point) if may_stop else np.inf
        self.history.append((violation, estimate, point.objective))

        if not (self.level or is_receding or risk.is_rough) and estimate <= self.allowed_gap():
            newton, gap = self.certify(0 * self.step, free)
            if gap <= self.allowed_gap():
                return self.finish(newton)
            if gap == np.inf:
                self.escalate()
        if self.has_stalled(is_last):
            self.escalate()
        if not self.level:
            return None if is_last else self.quick_step()

        (columns, is_complete), last_gap = self.block_columns(), self.gap
        step = 0 * self.step if is_complete or is_last else self.quick_step()
        newton, gap = self.certify(step, columns)
        is_settled = (is_stationary or gap >= last_gap / 2) and not (
            is_receding and self.n_receding
        )
        if gap <= self.allowed_gap() and is_settled:
            return self.finish(newton)
        return newton.step

    def is_receding(self) -> bool:
        """Whether the last step moved some score by about 1, as each does if there is no minimum.

        So does each while an outlier is being fitted, but that ends while float64 sees a gain.
        Once it sees none, the rounding of the gradient can shorten a step by half.
        """
        is_futile = self.promise <= _ROUNDING * self.point.objective
        least = MAX_CHANGE / 2 if is_futile else MAX_CHANGE
        is_long = self.risk.largest_change(self.point.theta, self.step) > least
        self.n_receding = (self.n_receding + is_long) * is_futile
        self.diverges = self.n_receding >= 3
        return bool(is_long)

    def certify(self, step: Array, columns: Array) -> tuple[BlockStep, float]:
        arguments = self.risk, self.penalty, self.point
        newton = block_newton(*arguments, step, columns, by_qr=self.level > 0)
        gap = duality_gap(*arguments, newton)
        self.gap, self.score_error = min(self.gap, gap), newton.score_error
        return newton, gap

    def finish(self, newton: BlockStep) -> Array | None:
        """An exact step that has been paid for is still taken. The bound holds after it too."""
        self.finished = True
        return newton.step if self.level or self.penalty.is_free.all() else None

    def has_stalled(self, is_last: bool) -> bool:
        """Whether to escalate: sooner if that gives the exact step in all columns."""
        if is_quasi_newton(self.method) and not self.level:
            self.history.clear()  # its steps are cheap, and its successor has yet to try
            return False
        old, recent = self.history[:-_PATIENCE], self.history[-_PATIENCE:]
        # Along a narrow valley the objective can fall steadily for hundreds of steps.
        is_long = len(self.history) > 8 * _PATIENCE
        if old and all(
            min(row[i] for row in recent) >= share * min(row[i] for row in old)
            for i, share in enumerate(_PROGRESS[:-1] if is_long else _PROGRESS)
        ):
            return True
        is_late = is_last or is_long or self.n_stationary > _PATIENCE
        return is_late and not self.level and self.block_columns()[1]

    def escalate(self) -> None:
        self.risk.is_rough = False
        if not self.level:
            parameters, self.risk = self.risk.to_parameters(self.point.theta), self.risk.recentred()
            self.point = self.penalty.evaluate(self.risk, self.risk.to_theta(parameters))
            self.gap, self.step = self.point.objective, 0 * self.step
        self.level, self.history = min(self.level + 1, _MAX_LEVEL), []

    def width(self, level: int) -> int:
        """The most columns of an exact block."""
        risk, n_scores = self.risk, self.risk.shape[0]
        # Several scores make a pass a matrix product.
        speed = min(n_scores, machine.PRODUCT_RATE / machine.VECTOR_RATE)
        evaluation = max(risk.evaluation_cost / speed, 100 * machine.CALL_COST)
        budget = _BLOCK_EVALUATIONS * 4 ** (level - 1) * evaluation
        size = bisect(range(4 * _MAX_EXACT_SIZE), budget, key=risk.hessian_cost)
        if not self.penalty.is_smooth:  # each change of the active set is a factorisation
            size = min(size, _MAX_EXACT_SIZE // 3)
        elif level == _MAX_LEVEL or self.plain:
            size = max(size, _MAX_EXACT_SIZE)
        return 2 if level == 1 and takes("screened", False) else max(size // n_scores, 2)

    def block_columns(self) -> tuple[Array, bool]:
        """The columns of the exact block, and whether they include all that would move."""
        risk, penalty, point = self.risk, self.penalty, self.point
        wanted = (point.theta != 0) | (point.subgradient != 0) | (penalty.l1 == 0)
        wanted = (wanted.any(axis=0) & risk.movable)[:-1]
        n_wanted, n_free = np.count_nonzero(wanted), len(self.free_columns)
        with np.errstate(over="ignore"):
            strength = (penalty.l1 / risk.scale + penalty.l2 / risk.scale**2)[:-1]
        order = np.lexsort((strength, ~wanted))
        width = min(max(self.width(max(self.level, 1)), int(n_free)), 2 * int(n_wanted) + 30)
        return np.sort(order[risk.movable[order]][:width]), bool(n_wanted <= width)

    def move(self, step: Array) -> bool:
        """Search along the step, and say whether to go on."""
        point, penalty = self.point, self.penalty
        trials: dict[float, Point] = {}
        l1_change = penalty.l1_change(point.theta, step)
        slope = penalty.slope(point, step) + l1_change
        noise = 10 * _ROUNDING * point.objective + self.score_error * point.loss**0.5
        noise += self.risk.is_rough * _ROUGH_GAIN / 10 * point.objective

        def trial(length: float) -> Point:
            if length not in trials:
                trials.clear()
                trials[length] = penalty.evaluate(self.risk, point.theta + length * step)
            return trials[length]

        # A well-fitted outlier has no curvature, and is a wall that the model cannot see: only a
        # search on the derivative stops at it. Longer steps would hide the lack of a minimum.
        is_careful = self.level > 0 and -slope > noise and not self.finished
        length = line_search(
            lambda t: trial(t).objective - point.objective,
            slope,
            noise=noise,
            longest=64 if is_careful and not len(self.free_columns) else 1,
            derivative=(lambda t: penalty.slope(trial(t), step) + l1_change)
            if is_careful
            else None,
        )
        self.point = trial(length) if length else point
        gain = point.objective - self.point.objective
        self.gap = min(self.gap + max(-gain - noise, 0), self.point.objective)
        self.step, self.promise, self.overshot = length * step, -slope, length < 1
        self.n_idle = (self.n_idle + 1) * (gain <= noise)
        if length < _STUCK and self.level < _MAX_LEVEL and not (self.finished or self.diverges):
            self.escalate()
            return True
        return length > 0
