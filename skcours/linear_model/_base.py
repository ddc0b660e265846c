"""What the penalised linear models share: a penalty for each feature.

With `penalty_weights` v and column scales s (1 unless `standardize`), the penalties are
Σ v_j |s_j a_j| and Σ v_j (s_j a_j)². The weights are used as given, never renormalised.
"""

import numpy as np

from skcours._core.parameters import ARRAY_LIKE, BOOLEAN, Rules
from skcours._core.typing import Array, Data
from skcours._core.validation import check_matrix

#: Merge these into an estimator's `_rules`.
PENALTY_RULES: Rules = {"penalty_weights": [ARRAY_LIKE, None], "standardize": [BOOLEAN]}


def check_penalty_weights(penalty_weights: Data, n_features: int) -> Array:
    """One finite, non-negative float64 weight for each feature; ones for None. Do not write."""
    if penalty_weights is None:
        return np.ones(n_features)
    weights = check_matrix(penalty_weights, "penalty_weights", ensure_2d=False, order="C")
    if weights.shape != (n_features,):
        raise ValueError(
            f"penalty_weights must hold one weight for each of the {n_features} features; "
            f"got shape {weights.shape}."
        )
    if weights.min() < 0:
        raise ValueError("penalty_weights must be non-negative; 0 leaves a feature unpenalised.")
    return weights
