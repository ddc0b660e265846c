"""What `SVCCV` and `SVRCV` share: the grid, its results as `GridSearchCV` has them, the refit."""

import numbers
import time
from collections.abc import Callable
from inspect import signature
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skcours._core.cv.driver import cross_validate
from skcours._core.cv.folds import weighty_folds
from skcours._core.cv.scoring import own_score
from skcours._core.cv.table import results_table
from skcours._core.design.moments import column_moments
from skcours._core.design.used_columns import UsedColumns
from skcours._core.estimator.parameters import (
    ARRAY_LIKE,
    BOOLEAN,
    CALLABLE,
    CV,
    N_JOBS,
    Integer,
    OneOf,
    check_arguments,
    check_parameters,
)
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import FLOAT_DTYPES, check_input, check_no_overflow
from skcours._core.kernels.kernel import LEAST_SPREAD, resolve_gamma, uses_gamma
from skcours._core.runtime.progress import Progress
from skcours._core.typing import Array, Data, Matrix
from skcours.svm._estimators.base import BaseSVM, check_svm_weights
from skcours.svm._estimators.folds import Sample
from skcours.svm._estimators.scoring import Scoring, score_on, search_cost, search_paths

GRID_RULES = [Integer(1), ARRAY_LIKE]


def spread_out(values: Any, low: float, high: float) -> list[Any]:
    """The values given, or that many from `low` to `high` on a logarithmic scale."""
    if isinstance(values, numbers.Integral):
        if values == 1:
            return [low**0.5 * high**0.5]
        return np.geomspace(low, high, int(values)).tolist()
    return list(values)


def after_refit(model: Any) -> bool:
    if not model.refit:
        raise AttributeError(f"This {type(model).__name__} was initialized with `refit=False`.")
    return True


class BaseSVMCV(BaseEstimator):
    """A subclass names its `_model_class`, and may extend `_grid`."""

    _model_class: type[BaseSVM]
    _LARGEST_C: float
    _rules: dict[str, list[Any]] = {
        "Cs": GRID_RULES,
        "gammas": GRID_RULES,
        "cv": CV,
        "scoring": [str, CALLABLE, list, tuple, set, dict, None],
        "refit": [BOOLEAN, str, CALLABLE],
        "error_score": [OneOf("raise"), numbers.Real],
        "return_train_score": [BOOLEAN],
        "n_jobs": N_JOBS,
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = self._model().__sklearn_tags__().input_tags
        return tags

    def _model(self, **setting: Any) -> Any:
        """An unfitted model with our fixed parameters. Progress is ours to show."""
        names = signature(self._model_class).parameters.keys() & vars(self).keys() - {"verbose"}
        return self._model_class(**{name: getattr(self, name) for name in names} | setting)

    def _grid(self, X: Matrix, y: Array, weights: Array) -> dict[str, list[Any]]:
        """The values to try. Default ranges follow the scale of the kernel and of the columns."""
        kernel_size, gamma = 1.0, 1.0
        shares = weights / weights.sum()
        if self.kernel in ("rbf", "laplacian", "linear"):
            variances = column_moments(UsedColumns.of(X).take(X), weights).variance
            spread = (np.sqrt(variances) if self.kernel == "laplacian" else variances).sum()
            check_no_overflow(spread)
            gamma = (
                1 / spread if spread > LEAST_SPREAD else resolve_gamma("scale", "rbf", X, weights)
            )
            kernel_size = 1 / gamma if self.kernel == "linear" else 1.0
        elif uses_gamma(self.kernel):
            gamma = resolve_gamma("scale", self.kernel, X, weights)
        elif self.kernel == "min":
            kernel_size = (X.T @ shares).sum()
        elif self.kernel == "precomputed":
            kernel_size = np.abs(X.diagonal()) @ shares
        unit = self._target_unit(y, weights) / (kernel_size or 1.0)
        grid = {"C": spread_out(self.Cs, unit / 10, unit * self._LARGEST_C)}
        if uses_gamma(self.kernel) or not isinstance(self.gammas, numbers.Integral):
            grid["gamma"] = spread_out(self.gammas, gamma / 10, gamma * 10)
        return grid

    def _target_unit(self, y: Array, weights: Array) -> float:
        return 1.0

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Score every setting on every fold, and refit the best on all the rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, or with ``kernel="precomputed"`` their square kernel matrix.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the fits and the scores. A fold with no weight on one side is left out.
        groups : array-like of shape (n_samples,), default=None
            Passed to the splitter.

        Returns
        -------
        self
            The fitted search.
        """
        check_parameters(self)
        checked, y = check_input(self, X, y, accept_sparse="csr", dtype=FLOAT_DTYPES)
        weights = check_svm_weights(sample_weight, len(y))
        data = Sample(checked, y, None if sample_weight is None else weights)
        probe = self._model()
        probe._problems(*probe._check_data(*data)[1:])  # faults of the data, not of a fold
        if is_classifier(self):
            self.classes_ = probe.classes_
        grid = self._grid(checked, y, weights)
        self._check_grid(grid)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        folds = weighty_folds(splitter.split(checked, y, groups), weights)
        scorers = {"score": own_score} if self.scoring is None else self._scorers(probe)
        scoring = Scoring(scorers, self.return_train_score)

        candidates = list(ParameterGrid(grid))
        # Only a scorer can ask the folds' models for probabilities.
        unused = {"probability": False} if is_classifier(self) and self.scoring is None else {}
        with Progress(type(self).__name__, self.verbose) as progress:
            outcomes = cross_validate(
                search_paths(self._model(**unused), candidates, data, len(folds), scoring),
                folds,
                len(candidates),
                cost=search_cost(len(y), len(candidates) * len(folds)),
                n_jobs=self.n_jobs,
                progress=progress,
                tolerated=() if self.error_score == "raise" else (ValueError,),
            )
        self.cv_results_ = results_table(candidates, outcomes, self.error_score)
        self.n_splits_ = len(folds)
        self._choose(X, y, sample_weight)
        return self

    def _check_grid(self, grid: dict[str, list[Any]]) -> None:
        owner = type(self).__name__
        for name, values in grid.items():
            if not values:
                raise ValueError(f"The {name + 's'!r} parameter of {owner} must not be empty.")
            for value in values:
                rules = {name + "s": self._model_class._rules[name]}
                check_arguments(owner, rules, **{name + "s": value})

    def _scorers(self, model: Any) -> dict[Any, Callable]:
        named: Any = {"score": self.scoring}
        if isinstance(self.scoring, list | tuple | set):
            named = {name: name for name in self.scoring}
        elif isinstance(self.scoring, dict):
            named = self.scoring
        return {name: check_scoring(model, scoring) for name, scoring in named.items()}

    def _metric(self) -> str | None:
        """The name of the score that chooses, if there is one."""
        names = [key[len("rank_test_") :] for key in self.cv_results_ if "rank_test_" in key]
        if names == ["score"]:
            return "score"
        if self.refit and not callable(self.refit) and self.refit not in names:
            raise ValueError(
                "For multi-metric scoring, the parameter refit must be set to a scorer key among "
                f"{names}, to a callable, or to False. Got {self.refit!r}."
            )
        return self.refit if self.refit in names else None

    def _choose(self, X: Data, y: Array, sample_weight: Data) -> None:
        results, metric = self.cv_results_, self._metric()
        for name in [key for key in vars(self) if key.startswith(("best_", "refit_", "n_iter_"))]:
            delattr(self, name)
        if callable(self.refit):
            self.best_index_ = int(self.refit(results))
        elif metric is not None:
            self.best_index_ = int(results[f"rank_test_{metric}"].argmin())
            self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]
        else:
            return
        self.best_params_ = results["params"][self.best_index_]
        if self.refit:
            start = time.perf_counter()
            self.best_estimator_ = self._model(**self.best_params_).fit(X, y, sample_weight)
            self.refit_time_ = time.perf_counter() - start
            self.n_iter_ = self.best_estimator_.n_iter_

    def _best(self, X: Data) -> Any:
        """The refitted model. A wrong X is reported under our name, not its."""
        check_is_fitted(self)
        if getattr(X, "ndim", 0) == 2 and X.shape[1] != self.n_features_in_:
            check_input(self, X, accept_sparse="csr", reset=False)
        return self.best_estimator_

    @available_if(after_refit)
    def predict(self, X: Data) -> Array:
        """Predict with the best model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or with ``kernel="precomputed"`` their kernel against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions of ``best_estimator_``.
        """
        return self._best(X).predict(X)

    @available_if(after_refit)
    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Score the best model by the metric that chose it.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or with ``kernel="precomputed"`` their kernel against the training rows.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights.

        Returns
        -------
        float
            Higher is better. With several metrics and a callable ``refit``, the first is used.
        """
        model, metric = self._best(X), self._metric()
        scorers = self._scorers(model)
        scorer = scorers.get(metric) or next(iter(scorers.values()))
        value = score_on(Sample(X, y, sample_weight), scorer, model)
        return value.get(metric, next(iter(value.values()))) if isinstance(value, dict) else value
