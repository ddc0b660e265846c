"""Convex problems over all stumps, solved on a working set that the search of edges extends.

A stump is named by its cut. For row weights u, its edge is Σ_i u_i y_i h(x_i), with h = ±1.
"""

from math import log
from typing import NamedTuple

import numpy as np
from scipy import linalg, special
from scipy.optimize import linprog

from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.progress import Progress
from skcours._core.runtime.threads import raise_if_cancelled
from skcours._core.typing import Array
from skcours.ensemble._cuts import Cuts

# An iteration admits this many stumps, or half as many as are in use if that is more (spam).
_LEAST_ENTRANTS = 10
# Edges that agree to this many decimals of their bound are ties, which go to the earlier cut.
_TIE_DECIMALS = 10
# Stumps are often linearly dependent. The Hessian is damped by this times the violation, so the
# damping fades at the end, but by no less than a share of its diagonal that rounding respects.
_DAMPING = 1e-2
_LEAST_DAMPING = 1e-11
# Armijo's rule: the share of the predicted decrease that a step must achieve.
_SUFFICIENT_DECREASE = 1e-4
_MOST_HALVINGS = 40
# Rows converted to floats at a time, when the Hessian is summed.
_BLOCK_ROWS = 1024
# The feasibility tolerance of the linear programmes: the tightest that HiGHS takes.
_LP_TOLERANCE = 1e-10


class L1Solution(NamedTuple):
    """The cuts in use, in increasing order, with their weights and the certificates."""

    active: Array
    coef: Array
    intercept: float
    violation: float
    gap: float
    objectives: list[float]


def solve_l1_boost(
    cuts: Cuts,
    signs: Array,
    weights: Array,
    alpha: float,
    *,
    fit_intercept: bool,
    tol: float,
    max_iter: int,
    progress: Progress,
) -> L1Solution:
    """Minimise Σ_i w_i exp(-y_i F(x_i)) + alpha ‖β‖₁, with y in `signs`.

    Each iteration finds the edges of all stumps under u = w exp(-y F), admits the worst that
    exceed alpha, and takes a damped Newton step that keeps every weight's sign. It stops when no
    edge misses its optimality condition by more than `tol * alpha`, or no step makes progress.
    """
    active, coef, intercept = np.empty(0, np.intp), np.empty(0), 0.0
    duals, objectives = weights.copy(), []
    while True:
        raise_if_cancelled()
        # Invariant: duals == weights * exp(-y F).
        if fit_intercept:
            shift = 0.5 * (log(duals[signs > 0].sum()) - log(duals[signs < 0].sum()))
            intercept += shift
            duals *= np.exp(-shift * signs)
        edges = cuts.edges(duals * signs) / alpha
        largest = np.abs(edges).max(initial=1)
        violation = max(largest - 1, np.abs(edges[active] - np.sign(coef)).max(initial=0))
        objectives.append(duals.sum() + alpha * np.abs(coef).sum())
        progress.update(f"{len(active)} stumps, KKT violation {violation:.1e}")
        if violation <= tol or len(objectives) == max_iter:
            break

        entrants = _entrants(cuts, edges, active)
        working, sizes = np.r_[active, entrants], np.r_[np.abs(coef), np.zeros(len(entrants))]
        orientation = np.r_[np.sign(coef), np.sign(edges[entrants])]
        sides = cuts.sides(working)
        # In terms of the sizes |β| ≥ 0 the objective is smooth, with this gradient.
        gradient = alpha * (1 - orientation * edges[working])
        hessian, means = _hessian(sides, duals, fit_intercept=fit_intercept)
        hessian *= np.outer(orientation, orientation)
        damping = max(_DAMPING * min(alpha * violation / duals.sum(), 1), _LEAST_DAMPING)
        hessian.flat[:: len(working) + 1] += damping * duals.sum()
        step = _feasible_newton_step(hessian, gradient, sizes)

        move = orientation * step
        shift = -means @ move
        gains = signs * (2 * np.einsum("h,hi->i", move, sides) - move.sum() + shift)
        length = _line_search(duals, gains, gradient @ step)
        if length == 0:
            break
        duals *= np.exp(-length * gains)
        intercept += length * shift
        sizes += length * step
        kept = np.flatnonzero(sizes > 0)
        kept = kept[working[kept].argsort()]
        active, coef = working[kept], orientation[kept] * sizes[kept]

    # Scaled until no edge exceeds alpha, u is feasible for the dual, max Σ u - u log(u / w).
    feasible = duals / largest
    gap = objectives[-1] - (feasible - special.rel_entr(feasible, weights)).sum()
    return L1Solution(active, coef, float(intercept), float(violation), max(gap, 0.0), objectives)


def _entrants(cuts: Cuts, edges: Array, active: Array) -> Array:
    """Cuts whose edges exceed 1: at most one between two active cuts of a column, and no twins."""
    excess = (np.abs(edges) - 1).round(_TIE_DECIMALS)
    excess[active] = 0
    found = np.flatnonzero(excess > 0)
    found = found[np.argsort(-excess[found], kind="stable")]
    stretch = cuts.features(found) + np.searchsorted(active, found)
    found = found[np.sort(np.unique(stretch, return_index=True)[1])]
    found = found[: max(_LEAST_ENTRANTS, len(active) // 2)]

    # Twins split the rows alike, up to the sign of the stump.
    candidates = np.r_[active, found]
    check_memory(
        3.0 * len(candidates) * (cuts.n_rows + 8 * len(candidates)),
        f"A working set of {len(candidates):,} stumps",
        "Fit on fewer rows, or raise the penalty.",
    )
    sides = cuts.sides(candidates)
    first_with: dict[bytes, int] = {}
    for position, pattern in enumerate(np.packbits(sides ^ sides[:, :1], axis=1)):
        first_with.setdefault(pattern.tobytes(), position)
    return candidates[[position for position in first_with.values() if position >= len(active)]]


def _hessian(sides: Array, duals: Array, *, fit_intercept: bool) -> tuple[Array, Array]:
    """Σ_i u_i h(x_i) h(x_i)ᵀ and the stumps' means, on which a free intercept centres them."""
    hessian, means = np.zeros((len(sides), len(sides))), np.zeros(len(sides))
    for start in range(0, len(duals), _BLOCK_ROWS):
        roots = np.sqrt(duals[start : start + _BLOCK_ROWS])
        block = sides[:, start : start + _BLOCK_ROWS] * (2 * roots) - roots
        hessian += block @ block.T
        if fit_intercept:
            means += block @ roots / duals.sum()
    return hessian - duals.sum() * np.outer(means, means), means


def _feasible_newton_step(hessian: Array, gradient: Array, sizes: Array) -> Array:
    """A step that lowers the quadratic model and keeps `sizes + step` non-negative.

    It heads for the model's minimum; a size that reaches 0 on the way is held there, and the
    others head for their new minimum. One factorisation serves throughout.
    """
    factor = linalg.cho_factor(hessian, overwrite_a=True, check_finite=False)
    target = -linalg.cho_solve(factor, gradient, check_finite=False)
    step, held = np.zeros(len(sizes)), np.zeros(len(sizes), bool)
    # Holding sizes takes `downdate.T @ downdate` from the inverse Hessian.
    downdate, n_held = np.empty_like(hessian), 0
    while (crossing := np.flatnonzero((sizes + target < 0) & ~held)).size:
        room = np.maximum(sizes + step, 0)[crossing]
        reach = room / (room - (sizes + target)[crossing])
        first = crossing[reach.argmin()]
        step += reach.min() * (target - step)
        held[first] = True
        column = linalg.cho_solve(factor, np.eye(1, len(sizes), first)[0], check_finite=False)
        column -= downdate[:n_held, first] @ downdate[:n_held]
        target -= column * (sizes[first] + target[first]) / column[first]
        downdate[n_held] = column / np.sqrt(column[first])
        n_held += 1
    return np.where(held, -sizes, target)


def _line_search(duals: Array, gains: Array, slope: float) -> float:
    """A step length that meets Armijo's rule, or 0 if rounding leaves none."""
    length = 1.0
    for _ in range(_MOST_HALVINGS if slope < 0 else 0):
        # The objective's rise above its tangent, in a form that survives tiny steps.
        with np.errstate(over="ignore", invalid="ignore"):
            rise = (duals * (np.expm1(-length * gains) + length * gains)).sum()
        if rise <= -(1 - _SUFFICIENT_DECREASE) * length * slope:
            return length
        length /= 2
    return 0.0


def maximise_margin(
    cuts: Cuts, signs: Array, *, fit_intercept: bool
) -> tuple[Array, Array, float, Array]:
    """Maximise min_i y_i F(x_i) subject to ‖β‖₁ ≤ 1, by generating stumps.

    The dual on the working set minimises a bound on its edges, over row weights that sum to 1.
    When no other stump exceeds that bound, the dual's multipliers are the optimal β. The working
    set only grows, so this ends. Returns the cuts in use, β, the intercept and the row weights.
    """
    n_rows = len(signs)
    sums = np.array([np.r_[np.ones(n_rows), 0], np.r_[signs, 0]])[: 1 + fit_intercept]
    tolerances = {f"{side}_feasibility_tolerance": _LP_TOLERANCE for side in ("primal", "dual")}
    working = np.empty(0, np.intp)
    while True:
        raise_if_cancelled()
        agreement = np.where(cuts.sides(working), signs, -signs)
        result = linprog(
            np.r_[np.zeros(n_rows), 1],
            A_ub=np.c_[np.r_[agreement, -agreement], -np.ones(2 * len(working))],
            b_ub=np.zeros(2 * len(working)),
            A_eq=sums,
            b_eq=[1, 0][: len(sums)],
            options=tolerances,
        )
        if not result.success:
            raise RuntimeError(f"The margin's linear programme failed: {result.message}")
        weights, bound = np.maximum(result.x[:-1], 0), result.x[-1]
        entrants = _entrants(cuts, cuts.edges(weights * signs) / (bound + _LP_TOLERANCE), working)
        if not entrants.size:
            break
        working = np.union1d(working, entrants)
    for_above, for_below = result.ineqlin.marginals.reshape(2, -1)
    coef = for_below - for_above
    intercept = -float(result.eqlin.marginals[1]) if fit_intercept else 0.0
    return working[coef != 0], coef[coef != 0], intercept, weights
