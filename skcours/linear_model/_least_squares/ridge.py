"""Ridge regression, and the least squares classifier."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin
from sklearn.utils import Tags, column_or_1d, compute_sample_weight
from sklearn.utils.multiclass import type_of_target

from skcours._core.cv.path import PathMixin, copy_fit
from skcours._core.design.checks import DESIGN_CHECKS
from skcours._core.design.least_squares import LeastSquaresProblem
from skcours._core.estimator.class_weights import weights_of_classes
from skcours._core.estimator.containers import as_dense
from skcours._core.estimator.linear import (
    LinearClassifierMixin,
    LinearRegressorMixin,
)
from skcours._core.estimator.parameters import (
    ARRAY_LIKE,
    BOOLEAN,
    CLASS_WEIGHT,
    NON_NEGATIVE,
    RANDOM_STATE,
    Integer,
    OneOf,
    Rules,
    check_parameters,
)
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import (
    check_input,
    check_target_penalties,
    check_weights,
    encode_labels,
)
from skcours._core.runtime.memory import check_memory
from skcours._core.typing import Array, Data
from skcours.linear_model._base import PENALTY_RULES, penalty_factors
from skcours.linear_model._least_squares.base import (
    checked_data,
    problem_of,
    store_coefficients,
    warn_unless_converged,
)
from skcours.linear_model._least_squares.solver import solve_ridge


def signed_targets(codes: Array, n_classes: int) -> Array:
    """+1 for a row's class and −1 for the others. Of two classes, only the second has a column."""
    return np.where(codes[:, None] == (1 if n_classes <= 2 else np.arange(n_classes)), 1.0, -1.0)


class _BaseRidge(PathMixin, BaseEstimator):
    """The parameters and the solve that the regressor and the classifier share."""

    solver_: str
    n_iter_: Array
    kkt_violation_: float
    _path_parameters = frozenset({"alpha"})
    _rules: Rules = {
        "alpha": [NON_NEGATIVE, ARRAY_LIKE],
        "fit_intercept": [BOOLEAN],
        "copy_X": [BOOLEAN],
        "max_iter": [Integer(1), None],
        "tol": [NON_NEGATIVE],
        "solver": [OneOf("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")],
        "positive": [BOOLEAN],
        "random_state": RANDOM_STATE,
        **PENALTY_RULES,
    }

    def __init__(
        self,
        alpha: Data = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        penalty_weights: Data = None,
        standardize: bool = False,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.penalty_weights = penalty_weights
        self.standardize = standardize

    def _resolve_solver(self, is_sparse: bool) -> str:
        """Refuse the combinations that scikit-learn refuses, and name what "auto" stands for."""
        solver = self.solver
        if solver == "auto":
            return "lbfgs" if self.positive else "sparse_cg" if is_sparse else "cholesky"
        if solver == "lbfgs" and not self.positive:
            raise ValueError("'lbfgs' solver can be used only when positive=True; try 'auto'.")
        if solver != "lbfgs" and self.positive:
            raise ValueError(f"solver={solver!r} does not support positive fitting; try 'auto'.")
        if is_sparse and self.fit_intercept and solver in {"svd", "cholesky", "saga"}:
            raise ValueError(
                f"solver={solver!r} does not support fitting the intercept on sparse data; "
                "try 'auto'."
            )
        return solver

    def _pose(
        self, X: Data, y: Data, sample_weight: Data = None
    ) -> tuple[LeastSquaresProblem, int]:
        """Validate. Gives the problem, and the number of dimensions that its targets came in."""
        raise NotImplementedError

    def _fit_problem(self, problem: LeastSquaresProblem, y_ndim: int) -> Self:
        """Solve and store. The problem may be the merged factors of many blocks."""
        return next(self._fit_together([self], problem, y_ndim))

    @classmethod
    def _fit_path(cls, models: Sequence[Self], X: Data, y: Data, **options: Any) -> Iterator[Self]:
        problem, y_ndim = models[0]._pose(X, y, **options)
        for model in models[1:]:
            copy_fit(models[0], model)
        return cls._fit_together(models, problem, y_ndim)

    @classmethod
    def _fit_together(
        cls, models: Sequence[Self], problem: LeastSquaresProblem, y_ndim: int
    ) -> Iterator[Self]:
        first, flat = models[0], problem.n_targets == 1
        solver = first._resolve_solver(problem.design.is_sparse)
        grid = [check_target_penalties(model.alpha, problem.n_targets) for model in models]
        falling = sorted(range(len(models)), key=lambda place: -grid[place][0])
        fits = solve_ridge(
            problem,
            np.array([grid[place] for place in falling]),
            penalty_factors(problem, first.penalty_weights, first.standardize, 2),
            positive=first.positive,
            tol=first.tol,
            max_iter=first.max_iter,
            force_qr=solver == "svd",
        )
        for model, fit in zip((models[place] for place in falling), fits, strict=True):
            warn_unless_converged(model, fit, "Raise max_iter, tol or alpha.")
            store_coefficients(
                model, problem, fit.coef, fit.intercept, flat_coef=flat, y_ndim=y_ndim
            )
            model.solver_, model.n_iter_ = solver, fit.n_iter
            model.kkt_violation_ = fit.kkt_violation
            yield model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        refused = self.fit_intercept and self.solver in ("svd", "cholesky", "saga")
        tags.input_tags.sparse = not refused
        return tags


@public
class Ridge(MultiOutputMixin, LinearRegressorMixin, _BaseRidge):
    """Ridge regression: minimise ``Σ w_i (y_i − intercept − x_i·coef)² + alpha ‖coef‖²``.

    With ``penalty_weights`` v and ``standardize``, the penalty is ``alpha Σ v_j (s_j coef_j)²``,
    where s_j is the standard deviation of column j. :func:`skcours.inference.summary` gives the
    covariance, the bias and the degrees of freedom.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The strength of the penalty: the textbook's λ. 0 is least squares.
    fit_intercept : bool, default=True
        Whether the model has an intercept, which is never penalised.
    copy_X : bool, default=True
        Has no effect: X is never changed.
    max_iter : int, default=None
        The most iterations for each target, where the problem is too large for a direct solve.
    tol : float, default=1e-4
        There, the duality gap must fall to ``tol ** 2`` times the objective, and the KKT violation
        to ``tol ** 2``, or with ``positive`` to ``tol``.
    solver : str, default="auto"
        One of "auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga" and "lbfgs". "svd"
        avoids products of X with itself. Otherwise the shape and conditioning of X choose.
    positive : bool, default=False
        Keep every coefficient non-negative.
    random_state : int or RandomState, default=None
        Has no effect: no solver is random.
    penalty_weights : array-like of shape (n_features,), default=None
        A factor on each feature's penalty; 0 leaves the feature free.
    standardize : bool, default=False
        Penalise as if each column had unit variance (unit mean square, without an intercept).
        ``coef_`` stays on the raw scale.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The slopes.
    intercept_ : float or ndarray of shape (n_targets,)
        0.0 without ``fit_intercept``.
    kkt_violation_ : float
        The largest entry of half the gradient, relative to the lengths of its column and of y.
    n_iter_ : ndarray of shape (n_targets,)
        1 after a direct solve.
    solver_ : str
        ``solver``, with "auto" resolved as scikit-learn resolves it.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with string names.

    Examples
    --------
    >>> from skcours.linear_model import Ridge
    >>> X, y = [[-1, -1], [-1, 1], [1, -1], [1, 1]], [-4, 0, 0, 4]
    >>> Ridge(alpha=4).fit(X, y).coef_
    array([1., 1.])
    >>> Ridge(alpha=4, penalty_weights=[0, 1]).fit(X, y).coef_
    array([2., 1.])
    """

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Find the ridge coefficients.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : float or array-like of shape (n_samples,), default=None
            A weight of 2 repeats a row, and a weight of 0 removes it.

        Returns
        -------
        self
            The fitted model.
        """
        check_parameters(self)
        return self._fit_problem(*self._pose(X, y, sample_weight))

    def _pose(
        self, X: Data, y: Data, sample_weight: Data = None
    ) -> tuple[LeastSquaresProblem, int]:
        X, y, weights = checked_data(self, X, y, sample_weight)
        return problem_of(self, X, y, weights), y.ndim


@public
class RidgeClassifier(LinearClassifierMixin, _BaseRidge):
    """Classify by ridge regression on targets of +1 for a class and −1 for the others.

    Each class minimises ``Σ w_i (±1 − intercept − x_i·coef)² + alpha ‖coef‖²``; two classes need
    one regression. With ``alpha=0`` this is the least squares classifier.

    Parameters
    ----------
    alpha : float or array-like of shape (n_classes,), default=1.0
        The strength of the penalty.
    fit_intercept, copy_X, max_iter, tol : optional
        As in :class:`Ridge`.
    class_weight : dict or "balanced", default=None
        A factor on the weights of each class's rows. "balanced" gives the classes equal totals.
    solver, positive, random_state, penalty_weights, standardize : optional
        As in :class:`Ridge`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels, or the positions of the columns of a multilabel y.
    coef_ : ndarray of shape (n_features,) or (n_classes, n_features)
        The slopes: one vector for two classes.
    intercept_ : float or ndarray of shape (1,) or (n_classes,)
        0.0 without ``fit_intercept``.
    kkt_violation_, n_iter_, solver_, n_features_in_, feature_names_in_
        As in :class:`Ridge`.

    Examples
    --------
    >>> from skcours.linear_model import RidgeClassifier
    >>> model = RidgeClassifier(alpha=0).fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
    >>> model.decision_function([[1], [4]])
    array([-0.4,  2. ])
    """

    _rules = {**_BaseRidge._rules, "class_weight": CLASS_WEIGHT}

    def __init__(
        self,
        alpha: Data = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        class_weight: Any = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        penalty_weights: Data = None,
        standardize: bool = False,
    ) -> None:
        super().__init__(
            alpha,
            fit_intercept=fit_intercept,
            copy_X=copy_X,
            max_iter=max_iter,
            tol=tol,
            solver=solver,
            positive=positive,
            random_state=random_state,
            penalty_weights=penalty_weights,
            standardize=standardize,
        )
        self.class_weight = class_weight

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Regress each class's ±1 code on X.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            The classes, or a 0/1 column for each label.
        sample_weight : float or array-like of shape (n_samples,), default=None
            A weight of 2 repeats a row, and a weight of 0 removes it.

        Returns
        -------
        self
            The fitted model.
        """
        check_parameters(self)
        return self._fit_problem(*self._pose(X, y, sample_weight))

    def _pose(
        self, X: Data, y: Data, sample_weight: Data = None
    ) -> tuple[LeastSquaresProblem, int]:
        X, y = check_input(self, X, y, **DESIGN_CHECKS, multi_output=True)
        weights = check_weights(sample_weight, X.shape[0])
        self._multilabel = y.ndim == 2 and type_of_target(y) == "multilabel-indicator"
        if self._multilabel:
            y = as_dense(y)
            self.classes_, targets = np.arange(y.shape[1]), np.where(y > 0, 1.0, -1.0)
            if self.class_weight is not None:
                weights = weights * compute_sample_weight(self.class_weight, y)
        else:
            y = column_or_1d(y, warn=True) if y.ndim > 1 else y
            self.classes_, codes = encode_labels(y, min_classes=1)
            n_codes = len(codes) * len(self.classes_)
            what = f"Coding {len(self.classes_):,} classes for {len(codes):,} rows"
            check_memory(16 * n_codes, what, "Use fewer classes, or skcours.distributed.fit.")
            targets = signed_targets(codes, len(self.classes_))
            of_classes = weights_of_classes(self.class_weight, self.classes_, codes, weights)
            weights = weights * of_classes[codes]
        plain = sample_weight is None and self.class_weight is None
        in_force = None if plain else check_weights(weights, len(weights))
        return problem_of(self, X, targets, in_force), 2

    def predict(self, X: Data) -> Array:
        """Give each row the class with the highest score, or every label with a positive one.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_labels)
            Labels from ``classes_``, or a 0/1 column for each label.
        """
        return super().predict(X)

    def _labels(self, scores: Array) -> Array:
        if getattr(self, "_multilabel", False):
            return (scores > 0).astype(int)
        return super()._labels(scores)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
