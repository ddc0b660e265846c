"""Ridge regression with its penalty chosen by leave-one-out or by given folds."""

from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter

from skcours._core.cv.folds import Fold, weighty_folds
from skcours._core.cv.routing import cv_router, route_fit_metadata
from skcours._core.cv.rule import CV_RULE, choose_candidate
from skcours._core.cv.scoring import metadata_of_rows, weighted_score
from skcours._core.design.least_squares import LeastSquaresProblem
from skcours._core.estimator.linear import LinearRegressorMixin
from skcours._core.estimator.parameters import (
    ARRAY_LIKE,
    BOOLEAN,
    CALLABLE,
    CV,
    POSITIVE,
    Kind,
    OneOf,
    check_parameters,
)
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import check_no_overflow
from skcours._core.estimator.versions import is_transitional, with_added_parameters
from skcours._core.typing import Array, Data, Matrix
from skcours.linear_model._base import PENALTY_RULES, check_alphas, penalty_factors
from skcours.linear_model._least_squares.base import (
    checked_data,
    problem_of,
    store_coefficients,
)
from skcours.linear_model._least_squares.folds import PreparedFold, score_folds
from skcours.linear_model._least_squares.leave_one_out import (
    LeftOutErrors,
    left_out_residuals,
    squared_errors,
)
from skcours.linear_model._least_squares.ridge import Ridge
from skcours.linear_model._least_squares.spectrum import DualSpectrum, Spectrum, decompose

_SCORER_NAME = Kind(
    "a str among sklearn.metrics.get_scorer_names()",
    lambda value: isinstance(value, str) and value in get_scorer_names(),
)


class _Precomputed(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are already made: they are passed as X."""

    def predict(self, predictions: Array) -> Array:
        return predictions


@public
class RidgeCV(MultiOutputMixin, LinearRegressorMixin, BaseEstimator):
    """:class:`Ridge` with ``alpha`` chosen by cross-validation.

    It minimises ``Σ w_i (y_i − intercept − x_i·coef)² + alpha_ ‖coef‖²``. By default the choice
    is by exact leave-one-out: one decomposition gives every row's residual ``e_i / (1 − H_ii)``
    at every alpha. With ``cv``, each fold takes one decomposition.

    Parameters
    ----------
    alphas : float or array-like of shape (n_alphas,), default=(0.1, 1.0, 10.0)
        The penalties to try. Leave-one-out needs them positive.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is never penalised.
    scoring : str or callable, default=None
        By default the negated squared error for leave-one-out, and R² for folds. Leave-one-out
        scores all its predictions at once.
    cv : int, splitter or iterable, default=None
        The folds; None is leave-one-out.
    gcv_mode : {"auto", "svd", "eigen"}, default=None
        Has no effect: the shape and conditioning of X choose the decomposition.
    store_cv_results : bool, default=False
        Keep ``cv_results_``. Only for leave-one-out.
    store_cv_values : bool, optional
        The older name of `store_cv_results`.
    alpha_per_target : bool, default=False
        Choose an alpha for each column of y. Only for leave-one-out.
    penalty_weights : array-like of shape (n_features,), default=None
        A factor on each feature's penalty; 0 leaves the feature free.
    standardize : bool, default=False
        Penalise as if each column had unit variance; ``coef_`` stays on the raw scale. A fold
        takes the scales from its training rows, and leave-one-out from all rows.
    cv_rule : {"best", "one_se"}, default="best"
        "one_se" takes the largest alpha that scores within one standard error of the best. With
        ``scoring`` it needs ``cv``.

    Attributes
    ----------
    alpha_ : float or ndarray of shape (n_targets,)
        The chosen penalty: an array only with ``alpha_per_target`` and several targets.
    best_score_ : float or ndarray of shape (n_targets,)
        The score at ``alpha_``.
    cv_scores_ : ndarray of shape (n_alphas,) or (n_targets, n_alphas)
        The score at each of ``alphas``.
    cv_std_errors_ : ndarray of the same shape
        Their standard errors over the folds or rows; NaN for leave-one-out with ``scoring``.
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        Each row's weighted squared leave-one-out error or, with ``scoring``, its prediction.
    cv_values_ : ndarray
        The older name of ``cv_results_``.
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The slopes, fitted on all rows.
    intercept_ : float or ndarray of shape (n_targets,)
        0.0 without ``fit_intercept``.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with string names.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skcours.linear_model import RidgeCV
    >>> X, y = load_diabetes(return_X_y=True)
    >>> alphas = [0.001, 0.01, 0.1, 0.3, 1]
    >>> RidgeCV(alphas).fit(X, y).alpha_, RidgeCV(alphas, cv_rule="one_se").fit(X, y).alpha_
    (0.01, 0.3)
    """

    alpha_: float | Array
    _rules = {
        "alphas": [ARRAY_LIKE, POSITIVE],
        "fit_intercept": [BOOLEAN],
        "scoring": [_SCORER_NAME, CALLABLE, None],
        "cv": CV,
        "gcv_mode": [OneOf("auto", "svd", "eigen"), None],
        "store_cv_results": [BOOLEAN, None],
        "store_cv_values": [BOOLEAN, OneOf("deprecated")],
        "alpha_per_target": [BOOLEAN],
        "cv_rule": CV_RULE,
        **PENALTY_RULES,
    }

    def __init__(
        self,
        alphas: Data = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        store_cv_values: bool | str = "deprecated",
        penalty_weights: Data = None,
        standardize: bool = False,
        cv_rule: str = "best",
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.store_cv_values = store_cv_values
        self.penalty_weights = penalty_weights
        self.standardize = standardize
        self.cv_rule = cv_rule

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None, **params: Any) -> Self:
        """Score every alpha, choose one, and fit on all rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : float or array-like of shape (n_samples,), default=None
            Weights for the fits and the scores. Leave-one-out removes a row with all its weight.
            With `cv` or `scoring`, a row of weight 0 is refused if its squares overflow.
        **params : dict
            Metadata for the splitter and the scorer, if metadata routing is enabled.

        Returns
        -------
        self
            The fitted model.
        """
        check_parameters(self)
        alphas = self._checked_alphas()
        X, y, weights = checked_data(self, X, y, sample_weight)
        problem = problem_of(self, X, y, weights)
        for_splitter, for_scorer = route_fit_metadata(self, weights, params)
        if self.cv is not None or self.scoring is not None:
            _check_weightless_rows(problem)
        self.__dict__.pop("cv_results_", None)
        if self.cv is None:
            spectrum = self._decompose(problem, alphas)
            scores = self._score_left_out(problem, y.ndim, spectrum, alphas, for_scorer)
        else:
            y = problem.targets.X.reshape(y.shape)
            scores = self._score_folds(X, y, weights, alphas, for_splitter, for_scorer)
            spectrum = self._decompose(problem, alphas)
        return self._fit_scores(problem, y.ndim, spectrum, alphas, *scores)

    @property
    def cv_values_(self) -> Array:
        """The older name of ``cv_results_``."""
        return self.cv_results_

    def _stores_results(self) -> bool:
        older = self.store_cv_values
        return bool(self.store_cv_results or (older and not is_transitional(older)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(with_added_parameters(type(self), state))

    def _checked_alphas(self) -> Array:
        """The grid as an array, once the parameters are known to suit each other."""
        asked = {
            "store_cv_results": self._stores_results(),
            "alpha_per_target": self.alpha_per_target,
        }
        for name, is_asked in asked.items():
            if self.cv is not None and is_asked:
                raise ValueError(f"cv!=None and {name}=True are incompatible.")
        if self.cv is None and self.scoring is not None and self.cv_rule == "one_se":
            raise ValueError(
                "cv_rule='one_se' needs a standard error, which leave-one-out has only for the "
                "default scoring. Set cv, or scoring=None."
            )
        alphas = [self.alphas] if np.ndim(self.alphas) == 0 else list(self.alphas)
        return check_alphas(alphas, allow_zero=self.cv is not None)

    def _scorer(self) -> Any:
        scorer = check_scoring(self, self.scoring or "r2")
        if self.scoring is None and get_config()["enable_metadata_routing"]:
            scorer.set_score_request(sample_weight=True)
        return scorer

    def _decompose(self, problem: LeastSquaresProblem, alphas: Array) -> Spectrum | DualSpectrum:
        factors = penalty_factors(problem, self.penalty_weights, self.standardize, 2)
        return decompose(problem, factors, alphas.min())

    def _score_left_out(
        self,
        problem: LeastSquaresProblem,
        y_ndim: int,
        spectrum: Spectrum | DualSpectrum,
        alphas: Array,
        for_scorer: dict,
    ) -> tuple[Array, Array]:
        """The scores and their standard errors, with a row for each choice to make."""
        Y, weights = problem.targets.X, problem.design.weights
        if self.scoring is None and not self._stores_results():
            errors = LeftOutErrors.of_blocks(spectrum, problem, alphas, self.alpha_per_target)
            return errors.scores(len(alphas))

        residuals = left_out_residuals(spectrum, problem, alphas)
        scores = LeftOutErrors.of(residuals, problem, self.alpha_per_target).scores(len(alphas))
        if self.scoring is not None:
            results = Y[:, :, None] - residuals
            usable, scorer = np.flatnonzero(np.isfinite(residuals).all(axis=(1, 2))), self._scorer()
            kept, Y = metadata_of_rows(for_scorer, usable, len(Y)), Y[usable]
            apart = self.alpha_per_target or y_ndim == 1
            predictions = np.moveaxis(results[usable], -1, 0)
            table = [
                [
                    weighted_score(scorer, _Precomputed(), each[:, at], Y[:, at], kept)
                    for each in predictions
                ]
                for at in (range(problem.n_targets) if apart else [np.s_[:]])
            ]
            scores = np.array(table), np.full(np.shape(table), np.nan)
        elif self._stores_results():
            results = squared_errors(residuals, weights)
            results *= 1 if weights is None else weights[:, None, None]
        if self._stores_results():
            self.cv_results_ = results[:, 0] if y_ndim == 1 else results
        return scores

    def _score_folds(
        self,
        X: Matrix,
        y: Array,
        weights: Array | None,
        alphas: Array,
        for_splitter: dict,
        for_scorer: dict,
    ) -> tuple[Array, Array]:
        """As `_score_left_out`. A fold without weight on either side counts for nothing."""
        splits = check_cv(self.cv).split(X, y, **for_splitter)
        folds = weighty_folds(splits, np.ones(len(y)) if weights is None else weights)
        # What follows may be pickled for a cluster, so it keeps clear of `self` and its `cv`.
        shared = ("fit_intercept", "penalty_weights", "standardize")
        scorer, options = self._scorer(), {name: getattr(self, name) for name in shared}

        def prepare(fold: Fold) -> PreparedFold:
            train, test = fold
            part = None if weights is None else weights[train]
            problem = problem_of(Ridge(**options), X[train], y[train], part)
            held_out = X[test], y[test], metadata_of_rows(for_scorer, test, len(y))

            def score(alpha: float, coef: Array) -> float:
                model = Ridge(alpha, **options)
                model.n_features_in_ = X.shape[1]
                flat = problem.n_targets == 1
                store_coefficients(model, problem, coef, flat_coef=flat, y_ndim=y.ndim)
                return weighted_score(scorer, model, *held_out)

            return problem, score

        return score_folds(folds, prepare, alphas, self.penalty_weights, self.standardize)

    def _fit_scores(
        self,
        problem: LeastSquaresProblem,
        y_ndim: int,
        spectrum: Spectrum | DualSpectrum,
        alphas: Array,
        scores: Array,
        errors: Array,
    ) -> Self:
        """Choose and fit. The problem may be merged factors, and the scores sums over blocks."""
        pairs = zip(scores, errors, strict=True)
        chosen = [choose_candidate(-score, error, alphas, self.cv_rule) for score, error in pairs]
        if len(chosen) > 1:
            self.alpha_, self.best_score_ = alphas[chosen], scores[np.arange(len(chosen)), chosen]
            self.cv_scores_, self.cv_std_errors_ = scores, errors
        else:
            self.alpha_, self.best_score_ = float(alphas[chosen[0]]), scores[0, chosen[0]]
            self.cv_scores_, self.cv_std_errors_ = scores[0], errors[0]
        coef = spectrum.coef(alphas[None, chosen])[0]
        store_coefficients(self, problem, coef, flat_coef=problem.n_targets == 1, y_ndim=y_ndim)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Say which metadata ``fit`` hands to the scorer and the splitter.

        Returns
        -------
        MetadataRouter
            The routes.
        """
        return cv_router(self, self.cv, self._scorer())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _check_weightless_rows(problem: LeastSquaresProblem) -> None:
    """A scorer squares the errors of rows of weight 0 too, and 0 times infinity is no score."""
    weights = problem.design.weights
    if weights is not None and not weights.all():
        with np.errstate(over="ignore"):
            for name, values in (("X", problem.design.X), ("y", problem.targets.X)):
                check_no_overflow(np.float64(abs(values[weights == 0]).max()) ** 2, name)
