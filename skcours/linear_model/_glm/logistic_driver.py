"""Pose logistic regression to the solver in `_core.optimize`.

With weights u on the rows, the objective is Σ u_i loss_i + penalty / C, where

    penalty = l1_ratio Σ v_j |s_j w_kj| + ½ (1 − l1_ratio) Σ v_j (s_j w_kj)².

The solver works on that divided by Σ u_i.
"""

from collections.abc import Callable, Sequence
from math import log
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skcours._core.design.matrix import Design, Order
from skcours._core.design.moments import ColumnMoments, check_no_underflow, column_moments
from skcours._core.optimize.logistic_loss import LogisticLoss, SoftmaxLoss
from skcours._core.optimize.penalty import Penalty, Point
from skcours._core.optimize.risk import LocalRisk, Risk
from skcours._core.optimize.solver import Solution, minimise, takes_plain_steps
from skcours._core.runtime.progress import SILENT, Progress
from skcours._core.runtime.warning import warn
from skcours._core.typing import Array, Matrix
from skcours.linear_model._glm.settings import RecentFits, Settings

# A class without weight has its intercept at minus infinity. This far below the others is as good.
_ABSENT = -50.0
# A start lies at most this many times the last move beyond the last fit.
_MAX_EXTRAPOLATION = 1.5


class Totals(NamedTuple):
    """What must be known of all the rows before the risk on any of them can be posed."""

    moments: ColumnMoments
    class_weights: Array
    lightest_weight: float
    n_rows: int

    @classmethod
    def of_rows(cls, X: Matrix, codes: Array, weights: Array, n_classes: int) -> "Totals":
        """The totals of validated rows, which may have no weight."""
        class_weights = np.bincount(codes, weights, n_classes)
        if not class_weights.any():
            zeros = np.zeros(X.shape[1])
            return cls(ColumnMoments(zeros, zeros, 0.0), class_weights, np.inf, 0)
        moments = column_moments(X, weights)
        check_no_underflow(X, moments, "X")
        lightest = weights.min(where=weights > 0, initial=np.inf)
        return cls(moments, class_weights, lightest, len(codes))

    def merge(self, other: "Totals") -> "Totals":
        """The totals of these rows and the other's together."""
        if not other.n_rows:
            return self
        return Totals(
            self.moments.merge(other.moments),
            self.class_weights + other.class_weights,
            min(self.lightest_weight, other.lightest_weight),
            self.n_rows + other.n_rows,
        )

    def scored_classes(self, fit_intercept: bool) -> Array:
        """A mask of the rows of `coef_` to solve for: not those that an intercept can rule out."""
        present = self.class_weights > 0
        if len(present) == 2:
            return np.ones(1, bool)
        return present | (not fit_intercept or present.sum() < 2)

    def risk(
        self, design: Design, codes: Array, weights: Array, fit_intercept: bool, order: Order = None
    ) -> LocalRisk:
        """The part of the risk that these rows make."""
        scored, shares = self.scored_classes(fit_intercept), weights / self.moments.total_weight
        if len(scored) == 1:
            loss = LogisticLoss(codes, shares)
        else:
            positions = np.maximum(scored.cumsum() - 1, 0)
            loss = SoftmaxLoss(positions[codes], shares, int(scored.sum()))
        return LocalRisk(design, loss, self.moments, fit_intercept, order)


class LogisticSolver:
    """Fits on one set of rows. Each starts from the nearest one solved, so ask by rising C."""

    def __init__(self, risk: Risk, totals: Totals) -> None:
        self.risk, self.totals = risk, totals
        self.scored = totals.scored_classes(risk.fit_intercept)
        self.recent = RecentFits()

    def solve(
        self,
        C: float,
        settings: Settings,
        start: Array | None = None,
        *,
        observe: Callable[[Array], bool] | None = None,
        progress: Progress = SILENT,
    ) -> Solution:
        """`start` is shaped as `Solution.parameters`, and is used if it is a good one."""
        risk, totals, ratio = self.risk, self.totals, settings.l1_ratio
        total = totals.moments.total_weight
        penalty = settings.penalty(risk, 1 / (C * total))
        # Without a penalty the minimum may be missing or not unique, and a start would show.
        starts = [] if start is None else [start]
        if not starts and np.inf > C:
            starts = self._starts(C, ratio)
        with risk.threads():
            solution = minimise(
                risk,
                penalty,
                _first_point(risk, penalty, totals, [each[self.scored] for each in starts]),
                tol=settings.tol,
                max_iter=settings.max_iter,
                # One row on the wrong side would cost more than this, so the classes are separated.
                least_loss=0.5 * totals.lightest_weight / total * penalty.is_free.all(),
                observe=observe and (lambda parameters: observe(self.for_all_classes(parameters))),
                progress=progress,
            )
        parameters = self.for_all_classes(solution.parameters)
        self.recent.add(C, ratio, parameters)
        return solution._replace(parameters=parameters)

    def _starts(self, C: float, ratio: float) -> list[Array]:
        """The nearest fit; and for a ridge, the line through the last two, continued in log C."""
        nearest = self.recent.nearest(C, ratio)
        starts = [] if nearest is None else [nearest]
        if len(self.recent.fits) > 1:
            *_, (older_C, older_ratio, older), (last_C, last_ratio, last) = self.recent.fits
            if ratio == older_ratio == last_ratio == 0 and older_C < last_C < C:
                share = min(log(C / last_C) / log(last_C / older_C), _MAX_EXTRAPOLATION)
                starts.append(last + share * (last - older))
        return starts

    def follow(self, Cs: Array, settings: Settings, progress: Progress = SILENT) -> list[Solution]:
        """A fit for each of the `Cs`, which come in any order."""
        solutions: dict[int, Solution] = {}
        for position in np.argsort(Cs, kind="stable"):
            solutions[position] = self.solve(Cs[position], settings)
            progress.update(f"{len(solutions)} of {len(Cs)} values of C")
        return [solutions[position] for position in range(len(Cs))]

    def for_all_classes(self, parameters: Array) -> Array:
        """Add the classes that have no score, and make softmax intercepts sum to zero."""
        if len(self.scored) == 1:
            return parameters
        full = np.zeros((len(self.scored), self.risk.shape[1]))
        full[self.scored] = parameters
        full[~self.scored, -1] = (parameters[:, -1] + parameters @ self.risk.mean).min() + _ABSENT
        full[:, -1] -= full[:, -1].mean()
        return full


def _first_point(risk: Risk, penalty: Penalty, totals: Totals, starts: list[Array]) -> Point:
    """The best of the starts, unless the class frequencies alone do better; else those frequencies.

    Plain Newton-Raphson starts from zero instead, so that its iterates are the textbook's.
    """
    theta, frequencies = np.zeros(risk.shape), totals.class_weights / totals.moments.total_weight
    if len(frequencies) > max(len(theta), 2):
        frequencies = frequencies[frequencies > 0]
    logs = np.log(np.maximum(frequencies, np.exp(_ABSENT))) * risk.fit_intercept
    points = []
    for start in starts:
        given = risk.to_theta(start)
        if len(given) > 1:  # without an L1 penalty, each column sums to zero at the optimum
            given -= given.mean(axis=0) * (penalty.l1 == 0)
        points.append(penalty.evaluate(risk, given))
    null_objective = np.logaddexp.reduce(logs) - frequencies @ logs
    if points := [point for point in points if point.objective < null_objective]:
        return min(points, key=lambda point: point.objective)
    if not (takes_plain_steps(risk, penalty) and frequencies.all()):
        theta[:, -1] = logs - logs.mean() if len(theta) > 1 else logs[1] - logs[0]
    return penalty.evaluate(risk, theta)


def warn_unless_converged(solutions: Sequence[Solution], settings: Settings) -> None:
    """Warn of separated classes, and of fits that lack their certificate."""

    def report(failed: list[Solution], message: str) -> None:
        share = f" This holds for {len(failed)} of {len(solutions)} fits." * (len(solutions) > 1)
        warn(message + share, ConvergenceWarning)

    if separated := [solution for solution in solutions if solution.diverges]:
        report(
            separated,
            "The classes are separated, completely or in part, so the likelihood has no maximum: "
            "some coefficients grow without bound, and their size means nothing. Use a finite C.",
        )
    if failed := [fit for fit in solutions if not (fit.converged or fit.diverges or fit.stopped)]:
        worst = max(failed, key=lambda solution: solution.gap)
        advice = "No more can be proved in float64 at this size: lower C, or use fewer features."
        if len(worst.objectives) >= settings.max_iter:
            advice = f"Increase the number of iterations (max_iter={settings.max_iter}) or tol."
        report(
            failed,
            f"The solver failed to converge after {len(worst.objectives)} iteration(s): the mean "
            f"objective may be {worst.gap:.3e} above its minimum, and the KKT violation is "
            f"{worst.violation:.3e}, for tol={settings.tol:g}. {advice}",
        )
