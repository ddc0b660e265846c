"""The lasso and the elastic net, at one alpha."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin
from sklearn.utils import Tags, metadata_routing

from skcours._core.cv.path import PathMixin, copy_fit
from skcours._core.design.checks import DESIGN_CHECKS, naming_non_finite
from skcours._core.design.used_columns import UsedColumns
from skcours._core.estimator.containers import as_sparse
from skcours._core.estimator.linear import LinearRegressorMixin
from skcours._core.estimator.parameters import (
    ARRAY_LIKE,
    BOOLEAN,
    NON_NEGATIVE,
    Rules,
    check_parameters,
)
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import check_input as check_fit_input
from skcours._core.estimator.validation import check_target, check_weights
from skcours._core.optimize.coordinate_descent import REPORT
from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.progress import SILENT, Progress
from skcours._core.typing import Array, Data
from skcours.linear_model._base import used_penalty_weights
from skcours.linear_model._elastic_net.driver import (
    Settings,
    in_dtype,
    solve_path,
    warn_unless_certified,
)
from skcours.linear_model._elastic_net.path import (
    DESCENT_RULES,
    check_gram,
    enet_path,
    lasso_path,
)
from skcours.linear_model._elastic_net.quadratic import LeastSquares, Quadratic

# The most coefficients that the models of a search hold at once (32 MB).
_RUN_COEFFICIENTS = 2**22


def settings_of(model: Any, l1_ratio: float, used: UsedColumns) -> Settings:
    """What the driver needs of an estimator's parameters."""
    weights = used_penalty_weights(model.penalty_weights, used)
    return Settings(l1_ratio, weights, model.standardize, model.positive, model.tol, model.max_iter)


def fit_in_turn(
    models: Sequence[Any],
    alphas: Array,
    problem: Quadratic,
    settings: Settings,
    used: UsedColumns,
    dtype: Any,
    starts: Array | None = None,
    progress: Progress = SILENT,
) -> tuple[Array, Array]:
    """Give each model the fitted attributes of its alpha; these must not increase.

    Returns the coefficients of the used columns and the reports, by model and then by target.
    """
    n_targets, coefs = len(problem.linear), np.empty((len(alphas), *problem.linear.shape))
    intercepts, reports = np.empty(coefs.shape[:2]), np.empty(coefs.shape[:2], REPORT)
    for t in range(n_targets):
        start = None if starts is None else starts[t]
        coefs[:, t], intercepts[:, t], reports[:, t], _ = solve_path(
            problem, alphas, settings, target=t, start=start, progress=progress
        )
    one_or_all = 0 if n_targets == 1 else slice(None)
    for model, coef, intercept, report in zip(models, coefs, intercepts, reports, strict=True):
        coef, intercept, gaps = in_dtype(problem, coef, intercept, report, dtype)
        coef = coef.copy() if len(models) > 1 else coef  # or one model would keep all alive
        model.coef_ = used.expand(coef[one_or_all])
        model.intercept_ = intercept[one_or_all] if problem.fit_intercept else 0.0
        with np.errstate(over="ignore"):
            model.dual_gap_ = gaps.astype(coef.dtype)[one_or_all]
        model.kkt_violation_ = report["violation"].copy()[one_or_all]
        model.n_iter_ = report["n_iter"][one_or_all].tolist()
    return coefs, reports


def _runs(models: Sequence[Any], length: int) -> list[list[Any]]:
    """Lists of one `l1_ratio` and falling `alpha`, in falling order of their first L1 penalty."""
    by_ratio: dict[float, list[Any]] = {}
    for model in sorted(models, key=lambda model: -model.alpha):
        by_ratio.setdefault(model.l1_ratio, []).append(model)
    runs = [run[k : k + length] for run in by_ratio.values() for k in range(0, len(run), length)]
    return sorted(runs, key=lambda run: -run[0].alpha * run[0].l1_ratio)


@public
class ElasticNet(MultiOutputMixin, LinearRegressorMixin, PathMixin, BaseEstimator):
    """Least squares with an L1 and an L2 penalty.

    It minimises, with v the `penalty_weights` and s the column scales (1 unless `standardize`)::

        ‖y − b − Xw‖² / (2 n) + alpha l1_ratio Σ v_j |s_j w_j|
                              + alpha (1 − l1_ratio) Σ v_j (s_j w_j)² / 2

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty.
    l1_ratio : float, default=0.5
        The share of the L1 penalty: 1 is the lasso, and 0 is ridge regression.
    fit_intercept : bool, default=True
        Whether to fit b, which is never penalised.
    precompute : bool or array-like, default=False
        Accepted for compatibility. The solver forms a Gram matrix where that pays.
    max_iter : int, default=1000
        The most sweeps to take. A sweep may be followed by a Newton step.
    copy_X : bool, default=True
        Accepted for compatibility. X is never changed.
    tol : float, default=1e-4
        The fit stops when the duality gap is below `tol` times the mean square of the centred y,
        and below ten times `tol` of the objective.
    warm_start : bool, default=False
        Whether to start from the last fit's coefficients.
    positive : bool, default=False
        Whether the coefficients must be non-negative.
    random_state : int, RandomState instance or None, default=None
        Accepted for compatibility. The fit is deterministic.
    selection : {"cyclic", "random"}, default="cyclic"
        Accepted for compatibility. The solver chooses the order of the coordinates.
    penalty_weights : array-like of shape (n_features,), optional
        Multiplies each feature's penalty; 0 leaves the feature free.
    standardize : bool, default=False
        Whether to penalise as if each column had variance 1 (mean square 1 without an
        intercept). ``coef_`` is on the scale of the X given.
    verbose : bool or int, default=0
        Whether to show a line of progress.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The slopes w. Several targets are fitted independently.
    intercept_ : float or ndarray of shape (n_targets,)
        The intercept b.
    dual_gap_ : float or ndarray of shape (n_targets,)
        How far above its minimum the objective can be.
    kkt_violation_ : float or ndarray of shape (n_targets,)
        The largest violation of an optimality condition, divided by its column's scale.
    n_iter_ : int or list of int
        The sweeps taken, and the rounds of the active set method if that was needed.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if X had any.

    Examples
    --------
    Two equal columns share their coefficient:

    >>> from skcours.linear_model import ElasticNet
    >>> model = ElasticNet(alpha=0.1).fit([[0, 0], [1, 1], [2, 2]], [0, 2, 4])
    >>> model.coef_.round(3)
    array([0.928, 0.928])
    """

    __metadata_request__fit = {"check_input": metadata_routing.UNUSED}
    _rules: Rules = {
        **DESCENT_RULES,
        "alpha": [NON_NEGATIVE],
        "precompute": [BOOLEAN, ARRAY_LIKE],
        "warm_start": [BOOLEAN],
    }
    _path_parameters = frozenset({"alpha", "l1_ratio"})
    path: Any = staticmethod(enet_path)
    coef_: Array
    intercept_: Any

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Data = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_weights: Data = None,
        standardize: bool = False,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.penalty_weights = penalty_weights
        self.standardize = standardize
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None, check_input: bool = True) -> Self:
        """Minimise the objective.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : float or array-like of shape (n_samples,), optional
            How many times each row counts.
        check_input : bool, default=True
            Accepted for compatibility. The input is always checked.

        Returns
        -------
        self
            The fitted model.
        """
        return next(self._fit_path([self], X, y, sample_weight))

    @classmethod
    def _fit_path(
        cls, models: Sequence[Self], X: Data, y: Data, sample_weight: Data = None, **_: Any
    ) -> Iterator[Self]:
        first = models[0]
        check_parameters(first)
        X, y = check_fit_input(first, X, y, **DESIGN_CHECKS, multi_output=True)
        y = check_target(y, X)
        if sample_weight is None:
            check_gram(first.precompute, X)
        Y, weights = y.reshape(len(y), -1), check_weights(sample_weight, len(y))
        check_memory(
            8.0 * Y.shape[1] * X.shape[1],
            f"The coefficients of {Y.shape[1]:,} targets",
            "Fit fewer targets at a time.",
        )
        used, n_solutions = UsedColumns.of(X), len(models) * Y.shape[1]
        with naming_non_finite(X):
            rows = LeastSquares(used.take(X), Y, weights, first.fit_intercept, n_solutions)
            problem = rows.quadratic()
        for model in models[1:]:
            copy_fit(first, model)
        return cls._fit_quadratic(models, problem, used, y.ndim, X.dtype)

    @classmethod
    def _fit_quadratic(
        cls, models: Sequence[Self], problem: Quadratic, used: UsedColumns, y_ndim: int, dtype: Any
    ) -> Iterator[Self]:
        """Fit on products of columns, wherever they were summed."""
        first, n_targets = models[0], len(problem.linear)
        settings, verbose = settings_of(first, first.l1_ratio, used), first.verbose
        starts = first._starts(n_targets, used.n_features)
        # The last run's solutions, each of which may start the next, and their L1 penalties.
        solved: Any = [None if starts is None else used.select(starts)]
        strengths = np.zeros(1)
        for run in _runs(models, max(_RUN_COEFFICIENTS // (n_targets * used.n_features), 1)):
            alphas = np.array([model.alpha for model in run], float)
            settings = settings._replace(l1_ratio=run[0].l1_ratio)
            starts = solved[np.abs(strengths - alphas[0] * settings.l1_ratio).argmin()]
            with Progress(cls.__name__, verbose) as progress:
                solved, reports = fit_in_turn(
                    run, alphas, problem, settings, used, dtype, starts, progress
                )
            strengths = alphas * settings.l1_ratio
            for model, report in zip(run, reports, strict=True):
                warn_unless_certified(report, settings)
                if y_ndim > 1 and problem.fit_intercept:
                    model.intercept_ = np.atleast_1d(model.intercept_)
                yield model

    def _starts(self, n_targets: int, n_features: int) -> Array | None:
        """Where each target's descent starts, if not from zero."""
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        starts = np.atleast_2d(self.coef_)
        if starts.shape != (n_targets, n_features):
            raise ValueError(
                f"warm_start needs the shape of the last fit: its coefficients have shape "
                f"{starts.shape}, and these data need {(n_targets, n_features)}."
            )
        return starts

    @property
    def sparse_coef_(self) -> Any:
        """``coef_`` as a sparse matrix of shape (n_targets, n_features)."""
        return as_sparse(self.coef_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@public
class Lasso(ElasticNet):
    """Least squares with an L1 penalty, which sets coefficients to exactly zero.

    It minimises ``‖y − b − Xw‖² / (2 n) + alpha Σ v_j |s_j w_j|``. This is :class:`ElasticNet`
    with ``l1_ratio=1``, and has the same attributes.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty.
    fit_intercept : bool, default=True
        Whether to fit b, which is never penalised.
    max_iter : int, default=1000
        The most sweeps to take.
    tol : float, default=1e-4
        The duality gap to reach, relative as in :class:`ElasticNet`.
    penalty_weights : array-like of shape (n_features,), optional
        The weights v; 0 leaves a feature free.
    standardize : bool, default=False
        Whether s holds the columns' standard deviations, rather than ones.
    warm_start, positive, verbose : bool, default=False
        As in :class:`ElasticNet`.
    precompute, copy_X, random_state, selection : optional
        Accepted for compatibility.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skcours.linear_model import Lasso
    >>> X, y = load_diabetes(return_X_y=True)
    >>> Lasso(alpha=1.0).fit(X, y).coef_.nonzero()
    (array([2, 3, 8]),)
    """

    _path_parameters = frozenset({"alpha"})
    path: Any = staticmethod(lasso_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Data = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_weights: Data = None,
        standardize: bool = False,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            copy_X=copy_X,
            max_iter=max_iter,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
            penalty_weights=penalty_weights,
            standardize=standardize,
            verbose=verbose,
        )
