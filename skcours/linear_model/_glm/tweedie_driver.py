"""Pose a Tweedie regression to the solver in `_core.optimize`.

With weights u on the rows, the objective is Σ u_i deviance_i / (2 Σ u_i) + alpha · penalty, where

    penalty = l1_ratio Σ v_j |s_j w_j| + ½ (1 − l1_ratio) Σ v_j (s_j w_j)².

The solver sees it in a `Frame`, where the units of y have gone.
"""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skcours._core.design.checks import naming_non_finite
from skcours._core.design.matrix import Design, Order
from skcours._core.design.moments import ColumnMoments, check_no_underflow, column_moments
from skcours._core.estimator.validation import check_no_overflow
from skcours._core.optimize.penalty import Penalty, Point
from skcours._core.optimize.risk import LocalRisk, Risk
from skcours._core.optimize.solver import Solution, minimise
from skcours._core.optimize.tweedie_loss import Family
from skcours._core.runtime.progress import SILENT, Progress
from skcours._core.runtime.warning import warn
from skcours._core.typing import EPSILON, Array, Matrix
from skcours.linear_model._glm.settings import RecentFits, Settings

# In a frame, a smaller objective than this is an exact fit: residuals are 1e-11 of the spread of y.
_EXACT_FIT = 1e-22
# Sums over the exponentials of larger offsets could overflow.
_MAX_OFFSET = 150.0
# A barrier starts at this share of the objective, and falls by this factor from stage to stage.
_BARRIER_SHARE = 0.01


class Rows(NamedTuple):
    """Validated rows, of which some have weight."""

    X: Matrix
    y: Array
    weights: Array
    offset: Array | None


class Totals(NamedTuple):
    """What must be known of all the rows before the risk on any of them can be posed."""

    moments: ColumnMoments
    #: Of y with the offset taken out, under weights that make its mean the best constant.
    target: ColumnMoments
    #: Over the rows that have weight.
    lowest_y: float
    lowest_offset: float
    n_rows: int

    @classmethod
    def of_rows(cls, rows: Rows, family: Family) -> "Totals":
        """The totals of these rows, whose y is checked against the family."""
        X, y, weights, offset = rows
        family.check_target(y)
        with naming_non_finite(X):
            moments = column_moments(X, weights)
        check_no_underflow(X, moments, "X")
        counts = weights > 0
        counted = slice(None) if counts.all() else counts
        lowest_y, lowest_offset = y[counted].min(), 0.0 if offset is None else offset[counted].min()
        if offset is not None and family.is_log:
            offset = _check_log_offset(offset * counts, family)
            y, weights = y * np.exp(-offset), weights * np.exp((2 - family.power) * offset)
        elif offset is not None:
            y = y - offset
        with np.errstate(over="ignore"):
            check_no_overflow(max(y.max(), -y.min()) ** 2, "y")
        target = column_moments(y[:, None], weights)
        check_no_underflow(y[:, None], target, "y")
        return cls(moments, target, lowest_y, lowest_offset, len(y))

    def merge(self, other: "Totals") -> "Totals":
        """The totals of these rows and the other's together."""
        return Totals(
            self.moments.merge(other.moments),
            self.target.merge(other.target),
            min(self.lowest_y, other.lowest_y),
            min(self.lowest_offset, other.lowest_offset),
            self.n_rows + other.n_rows,
        )


def _check_log_offset(offset: Array, family: Family) -> Array:
    largest = np.abs(offset).max()
    if largest * max(abs(2 - family.power), 1) > _MAX_OFFSET:
        raise ValueError(
            f"offset holds a value of size {largest:g}, whose exponential is too large to compute "
            "with. With a log link, pass the logarithm of the exposure."
        )
    return offset


class Frame(NamedTuple):
    """The linear predictor is offset + origin + unit · score, and the loss is scaled by `factor`.

    At the score 0, which is the best constant, the curvature is about 1 and the loss at most so.
    """

    family: Family
    moments: ColumnMoments
    fit_intercept: bool
    origin: float
    unit: float
    factor: float
    #: The size of a mean.
    typical: float
    #: The weight of a barrier that keeps the means positive, under the identity link.
    barrier: float = 0.0

    @classmethod
    def of(cls, totals: Totals, family: Family, fit_intercept: bool) -> "Frame":
        """The frame that suits these rows."""
        mean, spread = totals.target.mean[0], np.sqrt(totals.target.variance[0])
        size = np.hypot(mean, spread) or np.float64(1)
        typical = mean if mean > 0 and family.power > 0 else size
        if not (fit_intercept and spread):
            spread = size
        with np.errstate(over="ignore", divide="ignore"):
            if family.is_log:
                origin, unit = np.log(typical), min(spread / typical, 1)
                information = totals.target.total_weight / totals.moments.total_weight
                information *= typical ** (2 - family.power)
            else:
                origin, unit, information = mean, min(spread, typical), typical**-family.power
                if family.power and not origin + totals.lowest_offset > 0:
                    origin = typical - totals.lowest_offset
            factor = 1 / (information * unit**2)
            check_no_overflow([factor, 1 / factor], "y")
        origin *= fit_intercept
        return cls(family, totals.moments, fit_intercept, origin, unit, factor, typical)

    def risk(self, rows: Rows, order: Order = None) -> LocalRisk:
        """The part of the risk that these rows make."""
        loss = self.family.loss(
            rows.y,
            rows.weights / self.moments.total_weight,
            self.origin if rows.offset is None else rows.offset + self.origin,
            unit=self.unit,
            factor=self.factor,
            typical=self.typical,
            barrier=self.barrier,
        )
        return LocalRisk(Design(rows.X), loss, self.moments, self.fit_intercept, order)

    def enter(self, parameters: Array) -> Array:
        """From the slopes and the intercept of the linear predictor to those of the score."""
        return np.append(parameters[:-1], parameters[-1] - self.origin)[None] / self.unit

    def leave(self, parameters: Array) -> Array:
        """The inverse of `enter`."""
        parameters = self.unit * parameters[0]
        parameters[-1] += self.origin
        return parameters


class TweedieSolver:
    """Fits on one set of rows. Each starts from the nearest one solved, so ask by falling alpha.

    `pose` gives the risk of all the rows in a frame.
    """

    def __init__(
        self, totals: Totals, family: Family, fit_intercept: bool, pose: Callable[[Frame], Risk]
    ) -> None:
        self.totals, self.pose = totals, pose
        self.frame = Frame.of(totals, family, fit_intercept)
        self.risk = pose(self.frame)
        self.recent = RecentFits()

    def solve(
        self,
        alpha: float,
        settings: Settings,
        start: Array | None = None,
        progress: Progress = SILENT,
    ) -> Solution:
        """The fit, in the caller's units. Its parameters, like `start`, are a vector."""
        risk, frame, ratio = self.risk, self.frame, settings.l1_ratio
        penalty = settings.penalty(risk, alpha * frame.factor, frame.unit)
        # Without a penalty the minimum may be missing or not unique, and a start would show.
        if start is None and alpha > 0:
            start = self.recent.nearest(alpha, ratio)
        with risk.threads(), np.errstate(over="ignore", invalid="ignore"):
            point = self._first_point(penalty, start)
            solution = self._minimise(penalty, point, settings, progress)
        parameters = frame.leave(solution.parameters)
        if alpha > 0:
            self.recent.add(alpha, ratio, parameters)
        return solution._replace(
            parameters=parameters,
            gap=solution.gap / frame.factor,
            objectives=solution.objectives / frame.factor,
            losses=solution.losses / frame.factor,
        )

    def faithful_dtype(self, solution: Solution, dtype: Any) -> Any:
        """`dtype`, unless rounding the parameters to it would move the fit, and void the bound."""
        risk, frame = self.risk, self.frame
        size = np.abs(solution.parameters) @ (np.abs(risk.mean) + risk.scale) / frame.unit
        objective = frame.factor * solution.objectives.min(initial=1 / frame.factor)
        return dtype if (np.finfo(dtype).eps * size) ** 2 < 1e-4 * max(objective, 1e-6) else float

    def _first_point(self, penalty: Penalty, start: Array | None) -> Point:
        """The better of the given start and the best constant, or else any that is possible."""
        risk, frame = self.risk, self.frame
        point = penalty.evaluate(risk, np.zeros(risk.shape))
        if start is not None:
            given = penalty.evaluate(risk, risk.to_theta(frame.enter(start)))
            point = given if given.objective < point.objective else point
        if not (point.objective < inf or frame.family.is_log):
            # Least squares brings the means near y, and so mostly above 0.
            level = frame._replace(family=Family(0, False), factor=frame.unit**-2)
            ridge = Penalty(0 * risk.scale, 1e-9 * risk.scale**2)
            near = minimise(self.pose(level), ridge, tol=1e-4, max_iter=20).parameters
            point = penalty.evaluate(risk, risk.to_theta(near))
        if not point.objective < inf:
            raise ValueError(
                "No coefficients were found that give every row a positive, finite mean. Use "
                "link='log', or fit an intercept."
            )
        return point

    def _minimise(
        self, penalty: Penalty, point: Point, settings: Settings, progress: Progress
    ) -> Solution:
        family, has_zeros = self.frame.family, self.totals.lowest_y <= 0
        if not family.is_log and family.power and (has_zeros or family.power < 0):
            return self._minimise_within_barrier(penalty, point, settings, progress)
        # With a log link, only an infinite predictor fits a zero exactly.
        may_recede = has_zeros and family.is_log
        exact_fit = EPSILON if may_recede else _EXACT_FIT
        solution = minimise(
            self.risk,
            penalty,
            point,
            tol=settings.tol,
            max_iter=settings.max_iter,
            negligible=exact_fit,
            progress=progress,
        )
        objective = np.append(point.objective, solution.objectives)[-1]
        return solution._replace(
            diverges=solution.diverges or (may_recede and objective <= exact_fit)
        )

    def _minimise_within_barrier(
        self, penalty: Penalty, point: Point, settings: Settings, progress: Progress
    ) -> Solution:
        """A mean may be 0 at the minimum. A barrier keeps it above, at a cost of its weight."""
        curves, tol = np.empty((2, 0)), max(settings.tol, 1e-9) / 2
        barrier, theta = _BARRIER_SHARE * max(point.objective, EPSILON), point.theta
        while True:
            risk, steps = self.pose(self.frame._replace(barrier=barrier)), curves.shape[1]
            point = penalty.evaluate(risk, theta)
            solution = minimise(
                risk, penalty, point, tol=tol, max_iter=settings.max_iter - steps, progress=progress
            )
            curves = np.hstack([curves, [solution.objectives, solution.losses]])
            theta = risk.to_theta(solution.parameters)
            objective = np.append(point.objective, solution.objectives)[-1]
            is_close = barrier <= max(tol / 10 * objective, EPSILON)
            if is_close or curves.shape[1] >= settings.max_iter:
                return solution._replace(
                    gap=solution.gap + barrier,
                    converged=solution.converged and is_close,
                    objectives=curves[0],
                    losses=curves[1],
                )
            barrier *= _BARRIER_SHARE


def warn_unless_converged(solution: Solution, settings: Settings) -> None:
    """Warn of a deviance without a minimum, and of a fit that lacks its certificate."""
    n_steps = len(solution.objectives)
    if solution.diverges:
        warn(
            "The deviance has no minimum: y is 0 in every row, or in some rows that unpenalised "
            "columns set apart. Their means fall to 0, so some coefficients grow without bound, "
            "and their size means nothing. Penalise those columns, or remove those rows.",
            ConvergenceWarning,
        )
    elif not solution.converged:
        advice = "No more can be proved in float64: raise alpha, or use fewer features."
        if n_steps >= settings.max_iter:
            advice = f"Increase the number of iterations (max_iter={settings.max_iter}) or tol."
        warn(
            f"The solver failed to converge after {n_steps} iteration(s): the objective may be "
            f"{solution.gap:.3e} above its minimum, for tol={settings.tol:g}. {advice}",
            ConvergenceWarning,
        )
