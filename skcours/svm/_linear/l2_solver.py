"""Choose between the two methods of `l2_loops`, and drive them."""

from collections.abc import Generator, Iterator

import numpy as np
from scipy import sparse

from skcours._core.estimator.validation import check_no_overflow
from skcours._core.pairwise.rows import Rows, typical_row
from skcours._core.runtime import machine
from skcours._core.runtime.routes import takes
from skcours._core.typing import EPSILON, Array, Matrix
from skcours.svm._linear.l2_loops import L2Loops
from skcours.svm._linear.problem import Iterate, Start

# Descent takes about so many passes over X where it works well, and a Newton step about so many
# with a factored Hessian and without one.
_DESCENT_PASSES, _FACTORED_PASSES, _ITERATIVE_PASSES = 40, 6, 200
# Descent gives way when two rounds do not shrink the gap by this factor: the first where Newton
# is at its best, the second for a plain loss without a factored Hessian.
_SLOW_DESCENT, _STALLED_DESCENT = 0.3, 0.9
# In descent, the intercept adds these shares of the mean row's and of a typical row's curvature.
_MEAN_ROW_SHARE, _TYPICAL_ROW_SHARE = 0.3, 0.02
# Descent aims a little under the tolerance, since it only estimates its gap.
# A round that misses by less than this factor may have stopped too soon, so the next aims lower.
_GOAL, _NEAR = 0.9, 10
# A step that promises less than this share of the objective is lost in rounding.
_NO_PROGRESS = 1e-17
# The Lagrangian's penalty grows by this factor at each update of its multipliers, up to a limit.
_PENALTY_GROWTH, _MAX_PENALTY = 3.0, 1e6


class L2Solver:
    """What the problems on one X share."""

    def __init__(self, X: Matrix, constant: float, squared: bool, tol: float, seed: int) -> None:
        self.squared, self.tol, self.seed, (n, p) = squared, tol, seed, X.shape
        centre = np.zeros(p) if sparse.issparse(X) else typical_row(X)
        self.rows, self.common = Rows(X, centre), np.r_[centre, constant]
        with np.errstate(over="ignore"):
            check_no_overflow(self.common @ self.common * n**2)
        stored = self.rows.values
        if is_sparse := self.rows.starts is not None:
            lengths = np.diff(self.rows.starts).astype(float)
            hessian = machine.pass_cost(np.square(lengths).sum(), sparse=True)
        else:
            hessian = machine.product_cost(n * p * p / 2)
        pass_cost = machine.pass_cost(stored.size + 8 * n, sparse=is_sparse)
        factor = machine.product_cost(p**3 / 6)
        # Two squares of this order stay within a few times the last cache.
        self.factored = not takes("iterative", 8 * p * p > 2.2 * machine.L3_BYTES)
        affordable = _DESCENT_PASSES * pass_cost + machine.POOL_COST
        self.newton_is_cheap = self.factored and hessian + factor <= affordable
        passes = _FACTORED_PASSES if self.factored else _ITERATIVE_PASSES
        self.step_cost = passes * pass_cost + self.factored * factor
        if not self.newton_is_cheap:
            if is_sparse:
                stored = sparse.csr_array((stored, self.rows.features, self.rows.starts), X.shape)
            self.along_centre = stored @ centre if centre.any() else np.zeros(n)
            self.mean_square = np.square(np.full(n, 1 / n) @ stored + centre).sum()

    def steps(self, low: Array, high: Array, costs: Array, start: Start) -> Iterator[Iterate]:
        """Descend while that is quick, then take Newton steps until rounding leaves none."""
        at_zero = np.maximum(np.maximum(low, -high), 0)
        worst = float((costs * at_zero ** (1 + self.squared)).sum())
        if start.descends and not self.newton_is_cheap:
            last = yield from self._descent_steps(low, high, costs, start)
            start.descends = False
            if not last.objective <= worst:
                start.w, start.alpha = np.zeros_like(start.w), np.zeros_like(start.alpha)
        else:
            start.alpha = start.growth * start.alpha
        penalty = 2.0 if self.squared else 2 / np.median(at_zero[at_zero > 0])
        yield from self._newton_steps(self._loops(low, high, costs, start), costs, start, penalty)

    def _loops(self, low: Array, high: Array, costs: Array, start: Start) -> L2Loops:
        state = start.w[0], start.alpha[0]
        return L2Loops(self.rows, self.common, low, high, costs, self.squared, *state)

    def _descent_steps(
        self, low: Array, high: Array, costs: Array, start: Start
    ) -> Generator[Iterate, None, Iterate]:
        alpha, has_cost = start.alpha[0], costs > 0
        ridge = np.divide(0.5 * self.squared, costs, out=np.zeros_like(costs), where=has_cost)
        if alpha.any():
            linear = (np.maximum(alpha, 0) * low + np.minimum(alpha, 0) * high).sum()
            quadratic = np.square(start.w).sum() + (ridge * alpha * alpha).sum()
            start.rescale(linear, quadratic, bounded=not self.squared)
            if not self.squared:
                np.clip(start.alpha, -costs, costs, out=start.alpha)
        # The better the other columns can stand in for the intercept, the longer the mean row is.
        curvature = _MEAN_ROW_SHARE * self.mean_square
        curvature += _TYPICAL_ROW_SHARE * (self.rows.norms + ridge).mean()
        share = curvature / self.common[-1] ** 2 if 0 < curvature < self.common[-1] ** 2 else 1
        loops = self._loops(low, high, costs, start)
        loops.start_descent(self.along_centre, share, self.seed)
        gaps, slow = [1.0], _SLOW_DESCENT if self.squared or self.factored else _STALLED_DESCENT
        goal = _GOAL * self.tol
        while len(gaps) <= 3 or min(gaps[-2:]) < slow * min(gaps[:-2]):
            loops.descend(goal)
            last = Iterate(start.w.copy(), loops.objective, loops.gradient_gap + loops.slack_gap)
            yield last
            gaps.append(last.gap / last.objective)
            if gaps[-1] < _NEAR * self.tol:
                goal = max(goal / 2, self.tol / _NEAR)
        return last

    def _newton_steps(
        self, loops: L2Loops, costs: Array, start: Start, penalty: float
    ) -> Iterator[Iterate]:
        loops.start_newton(self.factored, penalty)
        total_cost, max_penalty = costs.sum(), _MAX_PENALTY * penalty
        # A squared loss is solved to rounding where that costs a step or two more, and a plain
        # one where a step costs less than the calls around it.
        exact = self.newton_is_cheap and (self.squared or self.step_cost < 10 * machine.CALL_COST)
        while True:
            decrease = loops.newton_step(1e-6 if self.factored else 0.1)
            gap = loops.gradient_gap + loops.slack_gap
            refining = exact and gap > _NO_PROGRESS * loops.objective
            yield Iterate(start.w.copy(), loops.objective, gap, refining=refining)
            # Beside a large offset, the last digit of w blurs every score.
            blur = 4 * EPSILON * np.abs(self.common) @ np.abs(start.w[0])
            lost = _NO_PROGRESS * loops.objective + loops.penalty * total_cost * blur**2
            stalled = not decrease > lost
            if stalled and (self.squared or loops.penalty == max_penalty):
                break
            if not self.squared and (stalled or loops.gradient_gap < 0.1 * loops.slack_gap):
                loops.update_multipliers(min(loops.penalty * _PENALTY_GROWTH, max_penalty))
        # The allowance for rounding may be all that is left of the gap.
        alpha = np.maximum(np.r_[start.alpha, -start.alpha], 0)
        yield Iterate(start.w.copy(), loops.objective, 0.0, alpha)
