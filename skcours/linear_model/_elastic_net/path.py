"""Lasso and elastic net solutions along a grid of alphas."""

from typing import Any

import numpy as np
from scipy import sparse

from skcours._core.design.checks import DESIGN_CHECKS, naming_non_finite
from skcours._core.design.used_columns import UsedColumns
from skcours._core.estimator.containers import as_dense
from skcours._core.estimator.parameters import (
    ARRAY_LIKE,
    BOOLEAN,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    RANDOM_STATE,
    VERBOSE,
    Integer,
    OneOf,
    Rules,
    check_arguments,
)
from skcours._core.estimator.public import public
from skcours._core.estimator.validation import check_matrix, check_target, check_weights
from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.progress import Progress
from skcours._core.typing import Data, Matrix
from skcours.linear_model._base import PENALTY_RULES, falling_alphas, used_penalty_weights
from skcours.linear_model._elastic_net.driver import (
    Settings,
    alpha_grid,
    in_dtype,
    solve_path,
    warn_unless_certified,
)
from skcours.linear_model._elastic_net.group_descent import solve_group_path
from skcours.linear_model._elastic_net.quadratic import LeastSquares

#: The rules that the path functions and the estimators share.
DESCENT_RULES: Rules = {
    **PENALTY_RULES,
    "l1_ratio": [FRACTION],
    "eps": [POSITIVE],
    "alphas": [Integer(1), ARRAY_LIKE],
    "fit_intercept": [BOOLEAN],
    "precompute": [OneOf("auto"), BOOLEAN, ARRAY_LIKE],
    "copy_X": [BOOLEAN],
    "max_iter": [Integer(1)],
    "tol": [NON_NEGATIVE],
    "positive": [BOOLEAN],
    "random_state": RANDOM_STATE,
    "selection": [OneOf("cyclic", "random")],
    "verbose": VERBOSE,
}
_PATH_RULES: Rules = {
    **DESCENT_RULES,
    "n_alphas": [Integer(1), OneOf("deprecated")],
    "alphas": [Integer(1), ARRAY_LIKE, OneOf("warn"), None],
    "Xy": [ARRAY_LIKE, None],
    "coef_init": [ARRAY_LIKE, None],
    "return_n_iter": [BOOLEAN],
    "check_input": [BOOLEAN],
}
_SOLVER_DEFAULTS = {"tol": 1e-4, "max_iter": 1000, "random_state": None, "selection": "cyclic"}


def check_gram(precompute: Data, X: Matrix) -> None:
    """Refuse a `precompute` matrix that is not the Gram matrix of X. It is not used otherwise."""
    if isinstance(precompute, bool | np.bool_ | str) or sparse.issparse(X):
        return
    gram, n_features = check_matrix(precompute, "precompute"), X.shape[1]
    if gram.shape == (n_features, n_features):
        columns = X[:, [n_features // 2, -1]].astype(np.float64)
        for pair in (columns, columns - columns.mean(axis=0)):
            error = abs(pair[:, 0] @ pair[:, 1] - gram[n_features // 2, -1])
            if error <= 1e-4 * np.linalg.norm(pair, axis=0).prod():
                return
    raise ValueError(
        "Gram matrix given as `precompute` did not pass validation: it is not X.T @ X. Leave it "
        "out, as the solver forms one by itself where that pays."
    )


@public
def enet_path(
    X: Data,
    y: Data,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int | str = "deprecated",
    alphas: Data = "warn",
    precompute: Data = "auto",
    Xy: Data = None,
    copy_X: bool = True,
    coef_init: Data = None,
    verbose: int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    penalty_weights: Data = None,
    standardize: bool = False,
    **params: Any,
) -> tuple[Any, ...]:
    """Solve the elastic net for each alpha of a grid.

    The objective is that of :class:`ElasticNet` without an intercept, so centre X and y first if
    the model should have one. For a two-dimensional y, ``|w_j|`` stands for the Euclidean norm of
    feature j's slopes over the targets, which then all select the same features.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The training rows.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        The targets.
    l1_ratio : float, default=0.5
        The share of the L1 penalty: 1 is the lasso, and 0 is ridge regression.
    eps : float, default=1e-3
        The smallest alpha of an automatic grid, as a fraction of the largest.
    n_alphas : int, optional
        The older way to give an integer `alphas`.
    alphas : int or array-like, default=100
        The grid, or the size of a geometric one that starts where the first slope leaves zero.
    precompute, Xy, copy_X, check_input
        Accepted for compatibility. The solver forms a Gram matrix where that pays, never changes
        X, and always checks its input.
    coef_init : array-like of shape (n_features,) or (n_targets, n_features), optional
        Where to start at the largest alpha.
    verbose : bool or int, default=False
        Whether to show a line of progress.
    return_n_iter : bool, default=False
        Whether to return the iteration counts too.
    positive : bool, default=False
        Whether the slopes must be non-negative. For a one-dimensional y only.
    penalty_weights : array-like of shape (n_features,), optional
        Multiplies each feature's penalty; 0 leaves the feature free.
    standardize : bool, default=False
        Whether to penalise each slope times the root mean square of its column.
    **params
        ``tol``, ``max_iter``, ``selection`` and ``random_state`` as in :class:`ElasticNet`, and
        ``sample_weight``.

    Returns
    -------
    alphas : ndarray of shape (n_alphas,)
        The grid, in decreasing order.
    coefs : ndarray of shape (n_features, n_alphas) or (n_targets, n_features, n_alphas)
        The solutions.
    dual_gaps : ndarray of shape (n_alphas,)
        How far above its minimum each solution's objective can be.
    n_iters : list of int
        The sweeps taken for each alpha, if `return_n_iter`.

    Examples
    --------
    >>> import numpy as np
    >>> from skcours.linear_model import enet_path
    >>> alphas, coefs, gaps = enet_path(np.eye(2), [4.0, 1.0], alphas=[2.0, 0.5])
    >>> coefs.round(2)
    array([[0.67, 2.33],
           [0.  , 0.33]])
    """
    sample_weight = params.pop("sample_weight", None)
    if unknown := params.keys() - _SOLVER_DEFAULTS.keys():
        raise ValueError(f"Unexpected parameters in params: {sorted(unknown)}.")
    params = _SOLVER_DEFAULTS | params
    if params["selection"] not in ("cyclic", "random"):
        raise ValueError("selection should be either random or cyclic.")
    arguments = {name: value for name, value in locals().items() if name in _PATH_RULES}
    check_arguments("enet_path", _PATH_RULES, **arguments, **params)

    X = check_matrix(X, **DESIGN_CHECKS)
    y = check_target(as_dense(y), X)
    if y.ndim > 1 and positive:
        raise ValueError("positive=True is not allowed for multi-output (y.ndim != 1).")
    check_gram(precompute, X)
    if coef_init is not None:
        coef_init = check_matrix(coef_init, "coef_init", ensure_2d=False)
        if coef_init.shape != (shape := (*y.shape[1:], X.shape[1])):
            raise ValueError(f"coef_init must have shape {shape}; got {coef_init.shape}.")
    if alphas is None or isinstance(alphas, str):
        alphas = 100 if isinstance(n_alphas, str) else n_alphas
    grid = None if np.isscalar(alphas) else falling_alphas(alphas)

    used, Y = UsedColumns.of(X), y.reshape(len(y), -1)
    count = alphas if grid is None else len(grid)
    check_memory(
        8.0 * count * Y.shape[1] * X.shape[1],
        f"The coefficients of {count:,} alphas",
        "Use fewer alphas, or fewer features.",
    )
    factors = used_penalty_weights(penalty_weights, used)
    settings = Settings(l1_ratio, factors, standardize, positive, params["tol"], params["max_iter"])
    weights = check_weights(sample_weight, len(y))
    with naming_non_finite(X):
        problem = LeastSquares(used.take(X), Y, weights, False, count).quadratic()
    grid = alpha_grid(problem, settings, alphas, eps) if grid is None else grid
    start = None if coef_init is None else used.select(coef_init)
    with Progress("enet_path", verbose) as progress:
        if y.ndim == 1:
            coefs, _, reports, _ = solve_path(
                problem, grid, settings, start=start, progress=progress
            )
        else:
            coefs, reports = solve_group_path(problem, grid, settings, start)
            progress.update(f"duality gap {reports['gap'].max():.2e}")
    warn_unless_certified(reports, settings)
    coefs, _, gaps = in_dtype(problem, coefs, np.zeros(coefs.shape[:-1]), reports, X.dtype)
    result = grid, np.moveaxis(used.expand(coefs), 0, -1), gaps
    return (*result, reports["n_iter"].tolist()) if return_n_iter else result


@public
def lasso_path(
    X: Data,
    y: Data,
    *,
    eps: float = 1e-3,
    n_alphas: int | str = "deprecated",
    alphas: Data = "warn",
    precompute: Data = "auto",
    Xy: Data = None,
    copy_X: bool = True,
    coef_init: Data = None,
    verbose: int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    penalty_weights: Data = None,
    standardize: bool = False,
    **params: Any,
) -> tuple[Any, ...]:
    """Solve the lasso for each alpha of a grid.

    This is :func:`enet_path` with ``l1_ratio=1``; the parameters and results are described there.
    The objective is ``‖y − Xw‖² / (2 n) + alpha ‖w‖₁``, without an intercept.

    Examples
    --------
    >>> import numpy as np
    >>> from skcours.linear_model import lasso_path
    >>> alphas, coefs, gaps = lasso_path(np.eye(2), [4.0, 1.0], alphas=3, eps=0.01)
    >>> alphas
    array([2.  , 0.2 , 0.02])
    >>> coefs.round(2)
    array([[0.  , 3.6 , 3.96],
           [0.  , 0.6 , 0.96]])
    """
    arguments = {name: value for name, value in locals().items() if name in _PATH_RULES}
    check_arguments("lasso_path", _PATH_RULES, **arguments)
    return enet_path(X, y, l1_ratio=1.0, **arguments, **params)
