"""What the Poisson, Gamma and Tweedie estimators share: the fit, the predictions and the score."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_consistent_length

from skcours._core.cv.path import PathMixin, copy_fit
from skcours._core.design.checks import DESIGN_CHECKS
from skcours._core.design.used_columns import UsedColumns
from skcours._core.estimator.linear import linear_scores, linear_scores_together
from skcours._core.estimator.parameters import (
    BOOLEAN,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    VERBOSE,
    Integer,
    OneOf,
    Rules,
    check_parameters,
)
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import (
    check_input,
    check_matrix,
    check_offset,
    check_vector,
    check_weights,
)
from skcours._core.optimize.tweedie_loss import Family
from skcours._core.runtime.progress import Progress
from skcours._core.typing import Array, Data
from skcours.linear_model._base import PENALTY_RULES
from skcours.linear_model._glm.settings import Settings, solver_name
from skcours.linear_model._glm.tweedie_driver import (
    Frame,
    Rows,
    Totals,
    TweedieSolver,
    warn_unless_converged,
)

_SOLVERS = ("auto", "lbfgs", "newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky")


class TweedieModel(PathMixin, RegressorMixin, BaseEstimator):
    """A regression on the deviance of the family that a subclass gives."""

    _rules: Rules = {
        **PENALTY_RULES,
        "alpha": [NON_NEGATIVE],
        "l1_ratio": [FRACTION],
        "fit_intercept": [BOOLEAN],
        "solver": [OneOf(*_SOLVERS)],
        "max_iter": [Integer(1)],
        "tol": [POSITIVE],
        "warm_start": [BOOLEAN],
        "verbose": VERBOSE,
    }
    _path_parameters = frozenset({"alpha", "l1_ratio"})

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        penalty_weights: Data = None,
        standardize: bool = False,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose
        self.penalty_weights = penalty_weights
        self.standardize = standardize

    def _family(self) -> Family:
        raise NotImplementedError

    def _needs_non_negative_target(self) -> bool:
        """It is asked before the parameters are checked."""
        return True

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None) -> Self:
        """Minimise the objective.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : float or array-like of shape (n_samples,), optional
            How many times each row counts.
        offset : float or array-like of shape (n_samples,), optional
            A known part of each row's linear predictor, such as the logarithm of its exposure.

        Returns
        -------
        self
            The fitted model.
        """
        return next(self._fit_path([self], X, y, sample_weight, offset=offset))

    @classmethod
    def _fit_path(
        cls,
        models: Sequence[Self],
        X: Data,
        y: Data,
        sample_weight: Data = None,
        offset: Data = None,
    ) -> Iterator[Self]:
        first = models[0]
        check_parameters(first)
        X, y = check_input(first, X, y, y_numeric=True, **DESIGN_CHECKS)
        for model in models[1:]:
            copy_fit(first, model)
        columns, family = UsedColumns.of(X), first._family()
        y = check_matrix(y.astype(float, copy=False), "y", ensure_2d=False, order="C")
        weights = check_weights(sample_weight, len(y))
        rows = Rows(columns.take(X), y, weights, check_offset(offset, len(y)))
        has_l1 = any(model.alpha * model.l1_ratio > 0 for model in models)
        pose = partial(Frame.risk, rows=rows, order="F" if has_l1 and sparse.issparse(X) else None)
        solver = TweedieSolver(Totals.of_rows(rows, family), family, first.fit_intercept, pose)
        for model in sorted(models, key=lambda model: (-model.alpha, model.l1_ratio)):
            model._fit_with(solver, columns, X.dtype)
            yield model

    def _fit_with(self, solver: TweedieSolver, columns: UsedColumns, dtype: Any) -> None:
        """Fit on sums over rows, wherever they are gathered. `dtype` is that of X."""
        settings = Settings.of(self, self.l1_ratio, columns)
        with Progress(type(self).__name__, self.verbose) as progress:
            solution = solver.solve(self.alpha, settings, self._start(columns), progress)
        warn_unless_converged(solution, settings)
        parameters = solution.parameters.astype(solver.faithful_dtype(solution, dtype))
        self.coef_, self.intercept_ = columns.expand(parameters[:-1]), parameters[-1]
        self.n_iter_, self.objective_curve_ = len(solution.objectives), solution.objectives
        self.dual_gap_, self.separated_ = float(solution.gap), bool(solution.diverges)
        shape = solver.totals.n_rows, columns.n_features
        self.solver_ = solver_name(self.solver, self.l1_ratio > 0, shape)

    def _start(self, columns: UsedColumns) -> Array | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        if self.coef_.shape != (columns.n_features,):
            raise ValueError(
                f"warm_start needs the features of the last fit, which had {self.coef_.size}; "
                f"these data have {columns.n_features}."
            )
        return np.append(columns.select(self.coef_), self.intercept_).astype(float)

    def _predictors(self, X: Data, offset: Data) -> Array:
        scores = linear_scores(self, X)
        return scores if offset is None else scores + check_offset(offset, len(scores))

    def predict(self, X: Data, *, offset: Data = None) -> Array:
        """Estimate the mean of y at each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to predict.
        offset : float or array-like of shape (n_samples,), optional
            Added to the linear predictor. Without it, a model that was fitted with the logarithm
            of an exposure gives the mean for one unit of exposure.

        Returns
        -------
        ndarray of shape (n_samples,)
            The inverse of the link at ``X @ coef_ + intercept_ + offset``.
        """
        predictors = self._predictors(X, offset)
        return self._family().mean(predictors)

    @classmethod
    def _respond_together(cls, models: Sequence[Self], method: str, X: Data) -> Iterator[Array]:
        return map(models[0]._family().mean, linear_scores_together(models, X))

    def score(self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None) -> float:
        """Give D², the share of the deviance that the model explains.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to predict.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : float or array-like of shape (n_samples,), optional
            How many times each row counts.
        offset : float or array-like of shape (n_samples,), optional
            Added to the linear predictor, of the model and of the constant alike.

        Returns
        -------
        float
            1 − the model's deviance over that of the best constant. It is R² for ``power=0``.
        """
        predictors = self._predictors(X, offset).astype(float)
        y, family = check_vector(y, "y", order="C"), self._family()
        check_consistent_length(predictors, y)
        family.check_target(y)
        weights, offset = check_weights(sample_weight, len(y)), check_offset(offset, len(y))
        deviance = family.deviance(y, predictors, weights)
        null_deviance = family.null_deviance(y, weights, offset)
        # As for R², a constant y is explained wholly or not at all.
        return 1 - deviance / null_deviance if null_deviance else float(deviance == 0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.positive_only = bool(self._needs_non_negative_target())
        return tags
