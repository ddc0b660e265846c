"""The proximal Newton method for ‖w‖₁ + Σ C_i (ξ_i)₊², with ξ_i = 1 − y_i x_i·w.

Each step minimises the penalty plus a quadratic model of the loss by coordinate descent, as in
Yuan, Ho and Lin (2012), "An improved GLMNET for L1-regularized logistic regression".
"""

from collections.abc import Iterator

import numpy as np

from skcours._core.design.matrix import Design
from skcours._core.optimize.coordinate_descent import descend_from
from skcours._core.optimize.curvature import Gram, WeightedColumns
from skcours._core.optimize.line_search import line_search
from skcours._core.runtime.routes import takes
from skcours._core.typing import Array
from skcours.svm._linear.problem import Iterate, Problem, Start

# Descent ends when the model's worst violation has shrunk by this factor, or after so many sweeps.
# The model changes whenever a row crosses its margin, so a close solution would be wasted.
_REDUCTION, _MAX_SWEEPS, _MAX_CG_STEPS = 0.3, 3, 25
# Without a Gram matrix, a step takes about this many passes.
_PASSES = 20
# A step admits this many new columns, or as many as are in use if that is more.
_LEAST_ENTRANTS = 1000
_LEAST_DAMPING = 1e-10


def l1_steps(problem: Problem, start: Start) -> Iterator[Iterate]:
    """Iterate until rounding leaves no step. The design is laid out by columns.

    Rows beyond their margin have no curvature, so a pure Newton step may carry them far inside.
    The model gives them a share, `damping`, of the others' curvature, which falls while steps hold.
    """
    design, costs, signs = problem.design, problem.costs, np.where(problem.own[1], 1.0, -1.0)
    is_matrix_free = takes("matrix_free", design.gram_cost > _PASSES * design.pass_cost)
    w, damping = start.w[0], 0.1
    slack = 1 - signs * design.matvec(w)
    gradient = design.rmatvec(-2 * costs * signs * np.maximum(slack, 0))
    while True:
        weights = 2 * costs * np.where(slack > 0, 1, damping)
        step = _newton_step(design, weights, gradient, w, is_matrix_free)
        length = _step_length(w, step, slack, signs * design.matvec(step), costs, gradient)
        damping = max(damping / 4, _LEAST_DAMPING) if length == 1 else min(damping * 4, 1)
        w = w + length * step
        start.w = w[None]
        slack = 1 - signs * design.matvec(w)
        alpha = 2 * costs * np.maximum(slack, 0)
        gradient = design.rmatvec(-signs * alpha)
        objective, alpha = np.abs(w).sum() + alpha @ slack / 2, alpha[None]
        yield Iterate(w[None], objective, objective - problem.lower_bound(alpha, gradient), alpha)
        if length == 0:
            return


def _newton_step(
    design: Design, weights: Array, gradient: Array, w: Array, is_matrix_free: bool
) -> Array:
    """Roughly minimise the model, over the support and the columns that most want to join it."""
    violations = np.where(w != 0, np.abs(gradient + np.sign(w)), np.abs(gradient) - 1)
    entrants, support = np.flatnonzero((w == 0) & (violations > 0)), np.flatnonzero(w)
    entrants = entrants[np.argsort(-violations[entrants])[: max(_LEAST_ENTRANTS, len(support))]]
    columns, step = np.union1d(support, entrants), np.zeros_like(w)
    if not len(columns):
        return step
    if is_matrix_free:
        curvature = WeightedColumns(design.X, columns, weights)
    else:
        curvature = Gram(design.gram(weights, columns=columns))
    step[columns] = descend_from(
        w[columns],
        curvature,
        -gradient[columns],
        np.ones(len(columns)),
        np.zeros(len(columns)),
        violation_limit=_REDUCTION * (violations[columns] / curvature.norms).max(),
        max_iter=_MAX_SWEEPS,
        plain_sweeps=1,
        max_cg_steps=_MAX_CG_STEPS,
    )
    return step


def _step_length(
    w: Array, step: Array, slack: Array, gains: Array, costs: Array, gradient: Array
) -> float:
    """`gains` is what a whole step adds to each margin."""
    before = np.maximum(slack, 0)

    def penalty_change(length: float) -> float:
        return float((np.abs(w + length * step) - np.abs(w)).sum())

    def change(length: float) -> float:
        after = np.maximum(slack - length * gains, 0)
        return penalty_change(length) + float(costs @ ((after - before) * (after + before)))

    slope = gradient @ step + penalty_change(1)
    return line_search(change, slope) if slope < 0 else 0.0
