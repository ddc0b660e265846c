"""Least angle regression and the lasso by its exact path."""

from collections.abc import Iterable, Iterator, Sequence
from math import inf
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from skcours._core.cv.path import PathMixin, copy_fit
from skcours._core.design.least_squares import LeastSquaresProblem
from skcours._core.estimator.linear import LinearRegressorMixin, linear_scores_together
from skcours._core.estimator.parameters import (
    BOOLEAN,
    FRACTION,
    NON_NEGATIVE,
    RANDOM_STATE,
    VERBOSE,
    Integer,
    Rules,
    check_arguments,
    check_parameters,
)
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.runtime.warning import warn
from skcours._core.typing import EPSILON, Array, Data
from skcours.linear_model._base import PENALTY_RULES, penalty_factors
from skcours.linear_model._lars.path import PRECOMPUTE
from skcours.linear_model._lars.solver import LarsPath, at_l1_norm, interpolate, trace_paths
from skcours.linear_model._least_squares.base import (
    checked_data,
    problem_of,
    store_coefficients,
)

_POINT_RULES: Rules = {"alpha": [NON_NEGATIVE], "l1_norm": [NON_NEGATIVE], "fraction": [FRACTION]}


class _BaseLars(MultiOutputMixin, LinearRegressorMixin, BaseEstimator):
    """Fitting, and reading the path. A subclass says which path, and where it ends."""

    method: str
    positive: bool
    _rules: Rules = {
        "fit_intercept": [BOOLEAN],
        "verbose": VERBOSE,
        "precompute": PRECOMPUTE,
        "eps": [NON_NEGATIVE],
        "copy_X": [BOOLEAN],
        "fit_path": [BOOLEAN],
        "jitter": [NON_NEGATIVE, None],
        "random_state": RANDOM_STATE,
        **PENALTY_RULES,
    }

    def _end(self) -> tuple[float, int]:
        """The level to reach, and the most steps."""
        raise NotImplementedError

    @all_or_nothing
    def fit(self, X: Data, y: Data, Xy: Data = None) -> Self:
        """Follow the path from all zeros.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        Xy : array-like, default=None
            Has no effect: the products are taken from X and y.

        Returns
        -------
        self
            The fitted model.
        """
        check_parameters(self)
        return self._fit_problem(*self._pose(X, y))

    def _pose(self, X: Data, y: Data, Xy: Data = None) -> tuple[LeastSquaresProblem, int]:
        """Validate. Gives the problem, and the number of dimensions that its targets came in."""
        X, y, _ = checked_data(self, X, y, None, accept_sparse=False)
        if self.jitter is not None:
            y = (y.T + check_random_state(self.random_state).uniform(0, self.jitter, len(y))).T
        return problem_of(self, X, y, None), y.ndim

    def _fit_problem(self, problem: LeastSquaresProblem, y_ndim: int) -> Self:
        """Solve and store. The problem may be the merged factors of many blocks."""
        (model,) = self._fit_together([self], problem, y_ndim)
        return model

    @classmethod
    def _fit_together(
        cls, models: Sequence[Self], problem: LeastSquaresProblem, y_ndim: int
    ) -> Iterator[Self]:
        """Fit models that differ only in where they end, on one walk down the path."""
        models = sorted(models, key=cls._end, reverse=True)
        first = models[0]
        weights = penalty_factors(problem, first.penalty_weights, first.standardize, 1)
        traced = trace_paths(
            problem,
            weights,
            method=first.method,
            ends=[model._end()[0] for model in models],
            max_iter=first._end()[1],
            positive=first.positive,
            keep_path=first.fit_path,
            verbose=first.verbose,
        )
        for model, paths in zip(models, traced, strict=True):
            yield model._store(problem, y_ndim, weights, paths)

    def _store(
        self, problem: LeastSquaresProblem, y_ndim: int, weights: Array, paths: list[LarsPath]
    ) -> Self:
        (alpha_min, max_iter), self._l1_weights = self._end(), weights
        for path in paths:
            if not path.complete and (self.method == "lasso" or len(path.events) < max_iter):
                warn(
                    f"{type(self).__name__} stopped after {len(path.events)} steps at "
                    f"alpha={path.alphas[-1]:.4g}, short of {alpha_min:.4g}. Raise max_iter, or "
                    "set jitter to break ties.",
                    ConvergenceWarning,
                )
        coef = np.transpose([path.coefs[:, -1] for path in paths])
        flat = self.fit_path and len(paths) == 1
        store_coefficients(self, problem, coef, flat_coef=flat, y_ndim=y_ndim if flat else 2)

        of_x, of_y = (
            part.moments.mean * problem.centred for part in (problem.design, problem.targets)
        )
        found: dict[str, list] = {
            "alphas_": [path.alphas.astype(problem.dtype) for path in paths],
            "n_iter_": [len(path.events) for path in paths],
            "events_": [path.events for path in paths],
        }
        of_path: dict[str, list] = {
            "active_": [path.active for path in paths],
            "coef_path_": [path.coefs.astype(problem.dtype, copy=False) for path in paths],
            "intercept_path_": [
                mean - of_x @ path.coefs for mean, path in zip(of_y, paths, strict=True)
            ],
            "l1_norms_": [weights @ np.abs(path.coefs) for path in paths],
        }
        for name, values in (found | of_path).items():
            if self.fit_path or name in found:
                setattr(self, name, values[0] if len(paths) == 1 else values)
            else:
                self.__dict__.pop(name, None)
        return self

    def coef_at(
        self,
        *,
        alpha: float | None = None,
        l1_norm: float | None = None,
        fraction: float | None = None,
    ) -> Array:
        """The exact coefficients at a point of the fitted path, named in one of three ways.

        Parameters
        ----------
        alpha : float, optional
            The level, which the path must have reached.
        l1_norm : float, optional
            The budget τ for the (weighted) L1 norm. A larger one than the path ever uses gives
            its end.
        fraction : float, optional
            That budget as a share of the norm at the end of the path.

        Returns
        -------
        ndarray of the shape of ``coef_``
            The slopes there.
        """
        check_is_fitted(self, "coef_path_", msg="Fit this %(name)s with fit_path=True first.")
        point = {"alpha": alpha, "l1_norm": l1_norm, "fraction": fraction}
        given = {name: value for name, value in point.items() if value is not None}
        if len(given) != 1:
            raise ValueError("Give exactly one of alpha, l1_norm and fraction.")
        check_arguments("coef_at", _POINT_RULES, **given)

        def locate(alphas: Array, coefs: Array, norms: Array) -> Array:
            if alpha is None:
                budget = given["l1_norm"] if fraction is None else fraction * norms[-1]
                return at_l1_norm(coefs, self._l1_weights, inf if fraction == 1 else budget)
            if alpha < alphas[-1]:
                raise ValueError(f"The fitted path ends at alpha={alphas[-1]:g}, above {alpha:g}.")
            return interpolate(-alphas, coefs, -alpha)

        path = self.alphas_, self.coef_path_, self.l1_norms_
        return np.array(list(map(locate, *path))) if self.coef_.ndim == 2 else locate(*path)


@public
class Lars(_BaseLars):
    """Least angle regression.

    The active coefficients move so that their columns' correlations with the residual stay equal
    in size, and a column enters when its own catches up. The path ends at a minimiser of
    ``‖y − intercept − X coef‖²``. A column that depends on the active ones never enters.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    verbose : bool or int, default=False
        Show progress.
    precompute, eps, copy_X : optional
        Have no effect: the shape of X chooses the method, tolerances follow the data, and X is
        never changed.
    n_nonzero_coefs : int, default=500
        Stop when this many columns have entered and the next is about to.
    fit_path : bool, default=True
        Keep every knot, rather than the last.
    jitter : float, default=None
        Add noise, uniform between 0 and this, to y. Ties do not need it.
    random_state : int or RandomState, default=None
        The seed of that noise.
    penalty_weights : array-like of shape (n_features,), default=None
        Divides each column's correlation; 0 puts the column in from the start.
    standardize : bool, default=False
        Work as if each column had unit variance. Coefficients stay on the raw scale.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The slopes at the end of the path. Always two-dimensional without ``fit_path``.
    intercept_ : float or ndarray of shape (n_targets,)
        The intercept there.
    alphas_ : ndarray of shape (n_knots,)
        The largest ``|x_j·residual| / n`` at each knot. With several targets, this attribute and
        those down to ``n_iter_`` are lists with an entry for each.
    coef_path_ : ndarray of shape (n_features, n_knots)
        The slopes at each knot.
    intercept_path_ : ndarray of shape (n_knots,)
        The intercept at each knot.
    l1_norms_ : ndarray of shape (n_knots,)
        The L1 norm τ of the slopes at each knot, weighted as the penalty is.
    events_ : list of (int, str)
        The column that does "enter" or "leave" at each knot but the last.
    active_ : list of int
        The columns active at the end, in their order of entry.
    n_iter_ : int
        The number of steps.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with string names.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skcours.linear_model import Lars
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = Lars(n_nonzero_coefs=3).fit(X, y)
    >>> list(model.feature_names_in_[model.active_])
    ['bmi', 's5', 'bp']
    """

    method = "lar"
    positive = False
    _rules = {**_BaseLars._rules, "n_nonzero_coefs": [Integer(1)]}

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        verbose: bool | int = False,
        precompute: Any = "auto",
        n_nonzero_coefs: int = 500,
        eps: float = EPSILON,
        copy_X: bool = True,
        fit_path: bool = True,
        jitter: float | None = None,
        random_state: Any = None,
        penalty_weights: Data = None,
        standardize: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.verbose = verbose
        self.precompute = precompute
        self.n_nonzero_coefs = n_nonzero_coefs
        self.eps = eps
        self.copy_X = copy_X
        self.fit_path = fit_path
        self.jitter = jitter
        self.random_state = random_state
        self.penalty_weights = penalty_weights
        self.standardize = standardize

    def _end(self) -> tuple[float, int]:
        return 0.0, self.n_nonzero_coefs


@public
class LassoLars(PathMixin, _BaseLars):
    """The lasso by its exact path: minimise ``‖y − intercept − X coef‖² / (2n) + alpha ‖coef‖₁``.

    It is :class:`Lars`, except that a column leaves when its coefficient reaches 0. With
    ``penalty_weights`` v and ``standardize``, the penalty is ``alpha Σ v_j s_j |coef_j|``, where
    s_j is the standard deviation of column j.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty: the textbook's λ / (2n). 0 gives the whole path.
    fit_intercept, verbose, precompute : optional
        As in :class:`Lars`.
    max_iter : int, default=500
        The most steps. A ``ConvergenceWarning`` says if they do not reach ``alpha``.
    eps, copy_X, fit_path : optional
        As in :class:`Lars`.
    positive : bool, default=False
        Keep every coefficient non-negative.
    jitter, random_state : optional
        As in :class:`Lars`.
    penalty_weights : array-like of shape (n_features,), default=None
        A factor on each feature's penalty; 0 leaves the feature free.
    standardize : bool, default=False
        Penalise as if each column had unit variance. Coefficients stay on the raw scale.

    Attributes
    ----------
    coef_, intercept_, alphas_, coef_path_, intercept_path_, l1_norms_, events_, active_, n_iter_
        As in :class:`Lars`.
    n_features_in_, feature_names_in_
        As in :class:`Lars`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skcours.linear_model import LassoLars
    >>> model = LassoLars(alpha=0).fit(*load_diabetes(return_X_y=True))
    >>> model.events_[-2:]
    [(6, 'leave'), (6, 'enter')]
    >>> model.coef_at(fraction=0.1).round().tolist()
    [0.0, 0.0, 203.0, 0.0, 0.0, 0.0, 0.0, 0.0, 143.0, 0.0]
    """

    method = "lasso"
    _path_parameters = frozenset({"alpha"})
    _rules = {
        **_BaseLars._rules,
        "alpha": [NON_NEGATIVE],
        "max_iter": [Integer(0)],
        "positive": [BOOLEAN],
    }

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        verbose: bool | int = False,
        precompute: Any = "auto",
        max_iter: int = 500,
        eps: float = EPSILON,
        copy_X: bool = True,
        fit_path: bool = True,
        positive: bool = False,
        jitter: float | None = None,
        random_state: Any = None,
        penalty_weights: Data = None,
        standardize: bool = False,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.verbose = verbose
        self.precompute = precompute
        self.max_iter = max_iter
        self.eps = eps
        self.copy_X = copy_X
        self.fit_path = fit_path
        self.positive = positive
        self.jitter = jitter
        self.random_state = random_state
        self.penalty_weights = penalty_weights
        self.standardize = standardize

    def _end(self) -> tuple[float, int]:
        return self.alpha, self.max_iter

    @classmethod
    def _fit_path(cls, models: Sequence[Self], X: Data, y: Data, **options: Any) -> Iterator[Self]:
        problem, y_ndim = models[0]._pose(X, y, **options)
        for model in models[1:]:
            copy_fit(models[0], model)
        return cls._fit_together(models, problem, y_ndim)

    @classmethod
    def _respond_together(cls, models: Sequence[Self], method: str, X: Data) -> Iterable[Array]:
        return linear_scores_together(models, X)
