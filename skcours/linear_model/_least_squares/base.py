"""What the estimators of a least squares problem share: posing it, and storing its solution."""

from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skcours._core.design.checks import DESIGN_CHECKS, naming_non_finite
from skcours._core.design.least_squares import LeastSquaresProblem
from skcours._core.estimator.validation import (
    check_input,
    check_target,
    check_weights,
)
from skcours._core.runtime.warning import warn
from skcours._core.typing import Array, Data, Matrix
from skcours.linear_model._least_squares.iterative import LeastSquaresFit


def checked_data(
    model: Any, X: Data, y: Data, sample_weight: Data, *, accept_sparse: bool = True
) -> tuple[Matrix, Array, Array | None]:
    """A regressor's X, y and weights, validated. NaN in X is left for `problem_of` to find."""
    checks = DESIGN_CHECKS if accept_sparse else DESIGN_CHECKS | {"accept_sparse": False}
    X, y = check_input(model, X, y, **checks, multi_output=True, y_numeric=True)
    if not (isinstance(y, np.ndarray) and y.dtype.kind in "biuf"):
        y = check_target(y, X)
    return X, y, None if sample_weight is None else check_weights(sample_weight, X.shape[0])


def problem_of(model: Any, X: Matrix, y: Array, weights: Array | None) -> LeastSquaresProblem:
    """The problem that a model poses on validated data."""
    with naming_non_finite(X):
        return LeastSquaresProblem.of(X, y, weights, centred=model.fit_intercept, drop_empty=True)


def store_coefficients(
    model: Any,
    problem: LeastSquaresProblem,
    coef: Array,
    intercept: Array | None = None,
    *,
    flat_coef: bool,
    y_ndim: int,
) -> None:
    """Set `coef_` and `intercept_` in the float type of X. `coef` has a row per feature."""
    intercept = problem.intercept(coef) if intercept is None else intercept
    rounded = coef.astype(problem.dtype, order="F")
    if problem.dtype != np.float64:
        # On an offset, rounding a slope moves the fit. The intercept takes that up.
        intercept = (intercept + problem.design.moments.mean @ (coef - rounded)).astype(np.float32)
    model.coef_ = problem.used.expand(rounded[:, 0] if flat_coef else rounded.T)
    model.intercept_ = (intercept[0] if y_ndim == 1 else intercept) if problem.centred else 0.0


def warn_unless_converged(model: Any, fit: LeastSquaresFit, advice: str) -> None:
    if not fit.converged:
        warn(
            f"{type(model).__name__} did not converge after {fit.n_iter.max()} iterations: the "
            f"KKT violation is {fit.kkt_violation:.2e}. {advice}",
            ConvergenceWarning,
        )
