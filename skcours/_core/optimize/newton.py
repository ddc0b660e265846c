"""Quick steps for a smooth objective, from Nocedal and Wright, *Numerical Optimization* (2006).

None of them is trusted: they propose, and `certificate` judges.
"""

from collections.abc import Callable
from itertools import pairwise
from math import log
from typing import TypeAlias

import numpy as np
from scipy.linalg import eigh, lapack

from skcours._core.linalg.conjugate_gradients import conjugate_gradients
from skcours._core.linalg.gram import cholesky, gram
from skcours._core.optimize.certificate import estimated_gap
from skcours._core.optimize.loss import gram_with_ones
from skcours._core.optimize.penalty import Penalty, Point
from skcours._core.optimize.risk import LocalRisk, Risk
from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.routes import takes
from skcours._core.typing import Array

#: Gives the change in theta to try from a point. It is told whether its last step was shortened.
Method: TypeAlias = Callable[[Point, bool], Array]

# A float32 Hessian is trusted while no squared pivot falls below this fraction of its diagonal
# entry. Below the second fraction, a float64 one is singular.
_SINGLE_PIVOT = 1e-5
_SINGULAR_PIVOT = 1e-13
# A Hessian serves for at most this many steps (from `adult` and `letter`).
_MAX_HESSIAN_AGE = 5
# A gap within this factor of its goal takes a step or two more.
_NEAR_THE_END = 20
_MAX_CG_STEPS = 1000
# L-BFGS remembers this many steps, and its rate of convergence is judged over the last few.
_MEMORY, _RATE_STEPS = 8, 3
# A sampled Hessian has this many rows for each column. It is taken anew when the curvatures have
# changed by this share of their sum.
_ROWS_PER_COLUMN, _STALE_CHANGE = 4, 1.0
_SAMPLED_MEMORY, _MAX_SAMPLED_STEPS = 16, 60
# So many rows show the variance of standardised columns along a direction. It is 1 where they are
# uncorrelated, or a little more along a gradient that the same rows made.
_PROBED_ROWS, _UNCORRELATED_SPREAD = 64, 2.0
#: Damping starts at this multiple of the violation (from `reviews` at C=100, and `shuttle`).
FIRST_DAMPING = 0.1


def adapted_damping(factor: float, overshot: bool) -> float:
    """Levenberg's term is this factor times the violation, so it vanishes at the minimum.

    A column whose rows are all fitted with near certainty has almost no curvature, and the plain
    model would send its slope far beyond where the model holds.
    """
    return max(4 * factor, FIRST_DAMPING) if overshot else factor / 2


def _two_loop(solve: Callable[[Array], Array], history: list[Point]) -> Array:
    """The L-BFGS step from the last point, where `solve` is the first guess at H⁻¹."""
    pairs = [
        (s, y, product)
        for old, new in pairwise(history)
        for s, y in [(new.theta - old.theta, new.subgradient - old.subgradient)]
        if (product := np.vdot(s, y)) > 0
    ]
    gradient, weights = history[-1].subgradient, []
    for s, y, product in reversed(pairs):
        weights.append(np.vdot(s, gradient) / product)
        gradient = gradient - weights[-1] * y
    result = solve(gradient)
    if pairs and (estimate := np.vdot(pairs[-1][1], solve(pairs[-1][1]))) > 0:
        result *= pairs[-1][2] / estimate
    for s, y, product in pairs:
        result += (weights.pop() - np.vdot(y, result) / product) * s
    return -result


def _hessian_evaluations(risk: Risk) -> float:
    """How many evaluations take as long as a float32 Hessian, at twice float64's rate."""
    size = risk.shape[0] * risk.shape[1]
    if isinstance(risk, LocalRisk) and risk.design.is_sparse:
        return 1 + risk.sparse_hessian_cost(size) / risk.evaluation_cost
    return 1 + risk.hessian_cost(size) / 2 / risk.evaluation_cost


def _has_costly_hessian(risk: Risk) -> bool:
    return _hessian_evaluations(risk) > 6


@np.errstate(over="ignore", invalid="ignore")  # in a row without weight
def looks_correlated(risk: LocalRisk, point: Point) -> bool:
    """Whether a few rows spread along the gradient more than uncorrelated columns would."""
    direction = (point.subgradient / risk.scale)[:, :-1]
    rows = risk.standardised.dense(slice(None, None, max(risk.n_rows // _PROBED_ROWS, 1)))
    spread = np.square(rows @ direction.T).sum() / len(rows)
    return not spread <= _UNCORRELATED_SPREAD * np.square(direction).sum()


def is_quasi_newton(method: Method) -> bool:
    """Whether the steps are still those of L-BFGS, of either kind."""
    if not isinstance(method, LBFGS | SampledLBFGS):
        return False
    return method.leads or is_quasi_newton(method.successor)


class LBFGS:
    """L-BFGS, for as long as it is on course to finish before its Newton `successor` would.

    It takes a dozen passes where the columns are nearly uncorrelated. It needs a ridge on every
    slope, by which it sees its distance from the minimum.
    """

    def __init__(
        self, risk: LocalRisk, penalty: Penalty, successor: Method, tol: float, max_steps: int
    ) -> None:
        self.risk, self.penalty, self.successor = risk, penalty, successor
        self.tol, self.max_steps = tol, max_steps
        self.history: list[Point] = []
        #: The least estimated gap so far, before each step.
        self.gaps: list[float] = []

    @property
    def leads(self) -> bool:
        """Whether it has yet to hand over."""
        return bool(self.history)

    def __call__(self, point: Point, overshot: bool) -> Array:
        if not self.gaps:
            curvature = max(self.risk.loss_at(point.theta).curvature.sum(), 1e-12)
            # The same for each class, so that the steps of a softmax model sum to zero over them.
            self.diagonal = curvature * self.risk.scale**2 + self.penalty.l2
        elif not self.leads:
            return self.successor(point, overshot)
        self.gaps.append(min([estimated_gap(self.risk, self.penalty, point), *self.gaps[-1:]]))
        # A step that had to be shortened is the first sign of correlated columns. Before a costly
        # Hessian, some rows must confirm it.
        gives_up = overshot and (
            not _has_costly_hessian(self.risk) or looks_correlated(self.risk, point)
        )
        if gives_up or not self.is_on_course(self.tol * point.objective):
            self.history.clear()
            return self.successor(point, False)
        self.history = [*self.history[-_MEMORY:], point]
        return _two_loop(lambda gradient: gradient / self.diagonal, self.history)

    def is_on_course(self, goal: float) -> bool:
        n_steps, gap = len(self.gaps) - 1, self.gaps[-1]
        # Newton's method takes about two Hessians and six evaluations.
        steps_left = min(2 * _hessian_evaluations(self.risk) + 6, self.max_steps - n_steps)
        if steps_left <= 0 or not (goal > 0 and 0 < gap < np.inf):
            return False
        if n_steps < _RATE_STEPS:
            return True
        rate = log(self.gaps[-1 - _RATE_STEPS] / gap) / _RATE_STEPS
        return rate > 0 and log(gap) - log(goal) <= rate * steps_left


class SampledLBFGS:
    """L-BFGS from the Hessian of a sample of the rows, until it hands over to its `successor`.

    Rows are taken in proportion to their curvature, as by Xu, Yang, Roosta-Khorasani, Ré and
    Mahoney (2016), "Sub-sampled Newton methods with non-uniform sampling", but at even intervals.
    Several scores share it. The sample only guides the steps: a gradient is that of all the rows.
    """

    def __init__(
        self, risk: LocalRisk, penalty: Penalty, successor: Method, max_steps: int
    ) -> None:
        self.risk, self.penalty, self.successor = risk, penalty, successor
        self.steps_left = min(max_steps, _MAX_SAMPLED_STEPS)
        self.history: list[Point] = []
        #: The curvatures from which the last sample was taken.
        self.sampled: Array | None = None

    @staticmethod
    def suits(risk: LocalRisk) -> bool:
        """Whether the whole Hessian costs many passes, and a sample's few."""
        is_costly = _has_costly_hessian(risk) and risk.shape[1] >= 96
        return takes("screened", is_costly and risk.n_rows > _ROWS_PER_COLUMN * risk.shape[1])

    @property
    def leads(self) -> bool:
        """Whether it has yet to hand over."""
        return self.steps_left > 0

    def __call__(self, point: Point, overshot: bool) -> Array:
        self.steps_left -= 1
        if self.steps_left < 0:
            return self.successor(point, overshot)
        curvature = self.risk.loss_at(point.theta).curvature
        last = self.sampled
        if last is None or np.abs(curvature - last).sum() > _STALE_CHANGE * curvature.sum():
            self.sampled = curvature.copy()
            self.solve = _block_solver(self.risk, self.penalty.l2, self.risk.scale, sample=True)
            self.history = self.history[-1:] * (last is not None and self.risk.shape[0] > 1)
        self.history = [*self.history[-_SAMPLED_MEMORY:], point]
        return _two_loop(self.solve, self.history)


def _sampled_rows(weights: Array, count: int) -> tuple[Array, Array]:
    """About `count` rows, by systematic sampling, and weights that keep their sums unbiased."""
    share = weights * (count / weights.sum())
    chances = np.minimum(share * (count / np.minimum(share, 1).sum()), 1)
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    return rows, weights[rows] / chances[rows]


def _block_solver(
    risk: LocalRisk, l2: Array, scale: Array, *, sample: bool = False
) -> Callable[[Array], Array]:
    """Roughly the inverse of the Hessian's diagonal block for one score, taken for them all."""
    weights = risk.loss.curvature + 1e-12 * risk.loss.weights
    design = risk.design.replace(scale=scale[:-1])
    (n_scores, width), rows = risk.shape, np.arange(risk.n_rows)
    if sample and (count := _ROWS_PER_COLUMN * width * n_scores) < risk.n_rows:
        rows, weights = _sampled_rows(weights, count)
        design = design.take_rows(rows)
    block = gram_with_ones(design, weights, None, True)
    floor = _SINGLE_PIVOT * (block.diagonal() + block.diagonal().mean())
    means, masses = np.zeros((n_scores, width)), np.ones((n_scores, 1))
    if n_scores > 1 and risk.fit_intercept:
        # A class has its curvature around its own mean, which its intercept takes up.
        parts = risk.loss.curvature_shares(rows) * weights
        masses = parts.sum(axis=1, keepdims=True) + 1e-12 * weights.sum()
        means[:, :-1] = design.rmatvec(parts.T, single=True).T / masses
        block -= gram(np.sqrt(masses) * means)
        block[-1], block[:, -1], block[-1, -1] = 0, 0, weights.sum()
        masses *= n_scores / weights.sum()
    block.flat[:: width + 1] += floor + l2 / scale**2
    root, factor = cholesky(block.T, lower=True, overwrite=True)[0], risk.movable / scale

    def solve(residual: Array) -> Array:
        residual = factor * residual
        residual -= means * residual[:, -1:]
        step = lapack.dpotrs(root, residual.T, lower=True)[0].T
        step[:, -1] = step[:, -1] / masses[:, 0] - np.einsum("kj,kj->k", means, step)
        return factor * (step - step.mean(axis=0) if n_scores > 1 else step)

    return solve


class NewtonCholesky:
    """Newton's step from the factorised Hessian.

    Unless `plain`, the Hessian is damped, summed in float32, and kept for a few steps, during
    which it preconditions L-BFGS.
    """

    def __init__(self, risk: Risk, penalty: Penalty, tol: float, plain: bool) -> None:
        self.risk, self.penalty, self.tol = risk, penalty, tol
        self.plain, self.single = plain, not plain
        self.used = np.flatnonzero(risk.movable)
        size = risk.shape[0] * len(self.used)
        check_memory(32 * size**2, f"A Hessian of {size:,} parameters", "Use fewer features.")
        self.scale = risk.scale[self.used]
        self.scale_products = np.outer(self.scale, self.scale)[:, None]
        self.ridge, self.damping = penalty.l2[self.used] / self.scale**2, 0.0
        self.lifetime = 1
        if not plain and isinstance(risk, LocalRisk):
            self.lifetime = min(round(_hessian_evaluations(risk)), _MAX_HESSIAN_AGE)
        self.history: list[Point] = []

    def __call__(self, point: Point, overshot: bool) -> Array:
        self.damping = 0 if self.plain else adapted_damping(self.damping, overshot)
        if overshot or not self.may_keep_hessian(point):
            self.history.clear()
            damping = self.damping and self.damping * abs(point.subgradient / self.risk.scale).max()
            self.factorise(point.theta, self.ridge + damping)
        self.history.append(point)
        return _two_loop(self.solve, self.history)

    def may_keep_hessian(self, point: Point) -> bool:
        """It may serve twice its lifetime if the end is near."""
        age = len(self.history)
        if self.lifetime == 1 or not 0 < age < 2 * self.lifetime:
            return False
        near = _NEAR_THE_END * self.tol * point.objective
        return age < self.lifetime or estimated_gap(self.risk, self.penalty, point) < near

    def factorise(self, theta: Array, ridge: Array) -> None:
        """Factorise the Hessian of the objective in the standardised parameters."""
        n_scores, width = len(theta), len(self.used)
        columns = self.used[:-1] if self.risk.fit_intercept else self.used
        blocks = self.risk.hessian(theta, columns, self.single)[:, :width, :, :width]
        blocks = blocks / self.scale_products
        if n_scores > 1:
            # Adding a constant to all scores changes no probability. No step goes that way, so
            # giving it curvature changes none, and the Hessian becomes regular.
            same_column = np.einsum("kjlj->jkl", blocks)  # a view
            same_column += same_column.trace(axis1=1, axis2=2)[:, None, None] / n_scores**2
        hessian = blocks.reshape(n_scores * width, -1)
        ridges = np.concatenate([ridge] * n_scores)
        hessian.flat[:: len(hessian) + 1] += ridges
        self.root, failed = cholesky(hessian.T, lower=True)
        least = (_SINGLE_PIVOT if self.single else _SINGULAR_PIVOT) * hessian.diagonal()
        self.is_regular = not failed and (self.root.diagonal() ** 2 > least).all()
        if not self.is_regular and self.single:
            self.single = False
            self.factorise(theta, ridge)
        elif not self.is_regular:
            # The pseudo-inverse, with a heavy ridge kept from dwarfing the other directions.
            shrink = 1 / np.sqrt(1 + ridges)
            values, vectors = eigh(hessian * np.outer(shrink, shrink), check_finite=False)
            kept = values > _SINGULAR_PIVOT / 10 * values[-1]
            self.root = shrink[:, None] * vectors[:, kept] / np.sqrt(values[kept])

    def solve(self, gradient: Array) -> Array:
        vector = (gradient.take(self.used, axis=1) / self.scale).ravel()
        if self.is_regular:
            vector = lapack.dpotrs(self.root, vector, lower=True)[0]
        else:
            vector = self.root @ (vector @ self.root)
        result = np.zeros(gradient.shape)
        result[:, self.used] = vector.reshape(len(result), -1) / self.scale
        return result


class NewtonCG:
    """Newton's step by conjugate gradients, with no Hessian formed. `scale` is the columns'."""

    def __init__(self, risk: LocalRisk, penalty: Penalty, scale: Array) -> None:
        self.risk, self.l2, self.scale = risk, penalty.l2, scale
        self.first_norm = 0.0

    def __call__(self, point: Point, overshot: bool) -> Array:
        def times(direction: Array) -> Array:
            return self.risk.hessian_product(point.theta, direction) + self.l2 * direction

        precondition, descent = self.preconditioner(point.theta), -point.subgradient
        for iterate in conjugate_gradients(
            times, descent, precondition, max_iter=_MAX_CG_STEPS, min_curvature=1e-14
        ):
            norm = float(iterate.squared_norm)
            if iterate.n_iter == 0:
                self.first_norm = self.first_norm or norm
                goal = norm and norm * np.clip((norm / self.first_norm) ** 0.5, 1e-3, 0.1)
            if norm <= goal:
                break
        return iterate.x if iterate.x.any() else precondition(descent)

    def preconditioner(self, theta: Array) -> Callable[[Array], Array]:
        """Roughly the inverse of the Hessian's diagonal block for one score, taken for them all."""
        risk, loss = self.risk, self.risk.loss_at(theta)
        weights = loss.curvature + 1e-12 * loss.weights
        if risk.shape[1] > risk.n_rows or not risk.repays_hessian(risk.shape[1]):
            # A hundredth of the diagonal evens out the large columns, and leaves the eigenvalues
            # of the small ones clustered at the ridge, where they cost nothing.
            diagonal = self.l2 + weights.sum() * self.scale**2 * np.where(self.l2 > 0, 0.01, 1)
            return lambda residual: residual / diagonal
        return _block_solver(risk, self.l2, self.scale)
