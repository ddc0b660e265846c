"""What the penalised linear models share: a penalty for each feature, and grids of alphas.

With `penalty_weights` v and column scales s (1 unless `standardize`), the penalties are
Σ v_j |s_j a_j| and Σ v_j (s_j a_j)². The weights are used as given, never renormalised.
"""

import numbers

import numpy as np
from sklearn.utils import check_scalar

from skcours._core.design.least_squares import LeastSquaresProblem
from skcours._core.design.used_columns import UsedColumns
from skcours._core.estimator.parameters import ARRAY_LIKE, BOOLEAN, Rules
from skcours._core.estimator.validation import check_matrix
from skcours._core.typing import Array, Data

#: Merge these into an estimator's `_rules`.
PENALTY_RULES: Rules = {"penalty_weights": [ARRAY_LIKE, None], "standardize": [BOOLEAN]}


def used_penalty_weights(penalty_weights: Data, used: UsedColumns) -> Array:
    """A finite, non-negative float64 weight for each used column; ones for None. Do not write."""
    n_features = used.n_features
    if penalty_weights is None:
        return np.ones(n_features if used.indices is None else len(used.indices))
    weights = check_matrix(penalty_weights, "penalty_weights", ensure_2d=False, order="C")
    if weights.shape != (n_features,):
        raise ValueError(
            f"penalty_weights must hold one weight for each of the {n_features} features; "
            f"got shape {weights.shape}."
        )
    if weights.min() < 0:
        raise ValueError("penalty_weights must be non-negative; 0 leaves a feature unpenalised.")
    return used.select(weights)


def penalty_factors(
    problem: LeastSquaresProblem, penalty_weights: Data, standardize: bool, power: int
) -> Array:
    """The factor of each |a_j| ** power in the penalty, for the columns that the problem uses."""
    scales = problem.scales() ** power if standardize else 1.0
    return scales * used_penalty_weights(penalty_weights, problem.used)


def check_alphas(alphas: Data, *, allow_zero: bool = True) -> Array:
    """A given grid as finite, non-negative float64 values, in the order given."""
    if len(alphas) == 0:
        raise ValueError("alphas must hold at least one value.")
    ends = "left" if allow_zero else "neither"
    for position, alpha in enumerate(alphas):
        if not (isinstance(alpha, float) and 0 < alpha < np.inf):
            name = f"alphas[{position}]"
            check_scalar(alpha, name, numbers.Real, min_val=0.0, include_boundaries=ends)
            if not np.isfinite(alpha):
                raise ValueError(f"{name} == {alpha}, must be finite.")
    return np.array(alphas, dtype=np.float64)


def falling_alphas(alphas: Data) -> Array:
    """`check_alphas`, from the largest to the smallest."""
    return np.sort(check_alphas(alphas))[::-1].copy()
