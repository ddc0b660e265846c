"""Logistic regression at one C."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import Any, Self

import numpy as np

from skcours._core.cv.path import PathMixin
from skcours._core.design.used_columns import UsedColumns
from skcours._core.estimator.linear import dense_coef
from skcours._core.estimator.parameters import (
    BOOLEAN,
    FRACTION,
    NON_NEGATIVE,
    OneOf,
    Rules,
    check_parameters,
)
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.versions import (
    CallbackSupportMixin,
    callback_metadata,
    is_transitional,
    with_callbacks,
)
from skcours._core.runtime.progress import Progress
from skcours._core.runtime.warning import warn
from skcours._core.typing import Array, Data
from skcours.linear_model._glm.logistic_base import (
    LOGISTIC_RULES,
    NAMED_RATIOS,
    LogisticModel,
    Problem,
)
from skcours.linear_model._glm.logistic_callbacks import StepReporter
from skcours.linear_model._glm.logistic_driver import warn_unless_converged
from skcours.linear_model._glm.settings import Settings, solver_name

_OF_THE_DATA = ("classes_", "n_features_in_", "feature_names_in_")


@public
class LogisticRegression(PathMixin, CallbackSupportMixin, LogisticModel):
    """Logistic regression, binary or softmax, with any mixture of L1 and L2 penalties.

    With u the row weights, v the `penalty_weights` and s the column scales (1 unless
    `standardize`), it minimises::

        −Σ u_i log P(y_i | x_i) + l1_ratio Σ v_j |s_j w_kj| / C
                                + (1 − l1_ratio) Σ v_j (s_j w_kj)² / (2 C)

    Two classes have one vector of slopes w, and more have one each. Columns need not be scaled.

    Parameters
    ----------
    penalty : {"l1", "l2", "elasticnet", None}, optional
        The older way to set `l1_ratio`, or with None to set ``C=np.inf``.
    C : float, default=1.0
        The inverse of the penalty's strength. ``np.inf`` gives maximum likelihood.
    alpha : float, default=1.0
        The penalty's strength, 1 / C, as scikit-learn states it from 1.10. Set one of the two.
    l1_ratio : float, default=0.0
        The share of the L1 penalty. Any value works with any `solver`.
    tol : float, default=1e-4
        The fit stops when a duality gap proves the objective within this share of its minimum, and
        ``kkt_violation_`` is below this too. Small and unpenalised problems go to full precision.
    fit_intercept : bool, default=True
        Whether to fit intercepts, which are never penalised.
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's rows.
    max_iter : int, default=100
        The most Newton or quasi-Newton steps to take.
    verbose : bool or int, default=0
        Whether to show a line of progress.
    warm_start : bool, default=False
        Whether to start from the last fit's coefficients.
    solver, dual, intercept_scaling, random_state, n_jobs : optional
        Accepted for compatibility. The method follows from the penalty and the shape of X.
    multi_class : {"auto", "multinomial", "ovr"}, optional
        Accepted where it names this model: "ovr" with two classes, and "multinomial" with more.
    penalty_weights : array-like of shape (n_features,), optional
        Multiplies each feature's penalty; 0 leaves the feature free.
    standardize : bool, default=False
        Whether to penalise as if each column had variance 1 (mean square 1 without an
        intercept). ``coef_`` is on the scale of the X given.
    store_iterates : bool, default=False
        Whether to keep the coefficients after each step.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The slopes. With two classes they give the log-odds of the second.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts. Those of a softmax model sum to zero.
    kkt_violation_ : float
        The largest entry of the smallest subgradient of the objective, per unit of row weight,
        on centred columns of variance 1.
    separated_ : bool
        Whether the objective was found to have no minimum, for want of a penalty. The fit warns.
    n_iter_ : ndarray of shape (1,)
        The steps taken.
    objective_curve_, log_likelihood_curve_ : ndarray of shape (n_iter,)
        The objective and the weighted log-likelihood after each step.
    coef_curve_, intercept_curve_ : ndarray
        ``coef_`` and ``intercept_`` after each step, along a first axis, if `store_iterates`.
    solver_ : str
        `solver`, or what scikit-learn would take for "auto".
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from skcours.linear_model import LogisticRegression
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LogisticRegression(C=np.inf).fit(X[50:], y[50:])
    >>> model.coef_.round(2)
    array([[-2.47, -6.68,  9.43, 18.29]])
    >>> float(model.log_likelihood_curve_[-1].round(4))
    -5.9493
    """

    _rules: Rules = {
        **LOGISTIC_RULES,
        "penalty": [OneOf("l1", "l2", "elasticnet", "deprecated"), None],
        "C": [*LOGISTIC_RULES["C"], OneOf("deprecated")],
        "alpha": [NON_NEGATIVE],
        "l1_ratio": [FRACTION, None],
        "warm_start": [BOOLEAN],
        "store_iterates": [BOOLEAN],
    }
    _path_parameters = frozenset({"C", "alpha", "l1_ratio"})

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        alpha: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        multi_class: str = "deprecated",
        penalty_weights: Data = None,
        standardize: bool = False,
        store_iterates: bool = False,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.multi_class = multi_class
        self.penalty_weights = penalty_weights
        self.standardize = standardize
        self.store_iterates = store_iterates

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None, **params: Any) -> Self:
        """Minimise the objective.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : float or array-like of shape (n_samples,), optional
            How many times each row counts.
        **params
            Metadata for the callbacks, if metadata routing is enabled.

        Returns
        -------
        self
            The fitted model.
        """
        return next(self._fit_path([self], X, y, sample_weight, **params))

    @classmethod
    def _fit_path(
        cls, models: Sequence[Self], X: Data, y: Data, sample_weight: Data = None, **params: Any
    ) -> Iterator[Self]:
        first = models[0]
        check_parameters(first)
        X, codes, weights = first._check_rows(X, y, sample_weight)
        of_the_data = {name: vars(first)[name] for name in _OF_THE_DATA if name in vars(first)}
        weights = first._with_class_weights(codes, weights)
        has_l1 = any(model._strength_and_ratio()[1] > 0 for model in models)
        problem = Problem.of_rows(
            X, codes, weights, len(first.classes_), first.fit_intercept, has_l1=has_l1
        )
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        for model in sorted(models, key=cls._strength_and_ratio):
            model.__dict__.update(of_the_data)
            metadata = callback_metadata(model, params)
            if hasattr(model, "_skl_callbacks"):
                model._fit_with_callbacks(problem, metadata, X=X, y=y)
            else:
                model._fit_problem(problem)
            yield model

    @with_callbacks
    def _fit_with_callbacks(self, problem: Problem, metadata: Any, **data: Any) -> None:
        reporter = StepReporter(self, problem.columns, metadata, **data)
        self._fit_problem(problem, reporter)
        reporter.finish()

    def _fit_problem(self, problem: Problem, reporter: StepReporter | None = None) -> None:
        """Fit on sums over rows, wherever they are gathered."""
        self._check_penalty()
        self._check_multi_class()
        (C, l1_ratio), columns = self._strength_and_ratio(), problem.columns
        shape = problem.solver.totals.n_rows, columns.n_features
        self.solver_ = solver_name(self.solver, l1_ratio > 0, shape)
        settings, start = Settings.of(self, l1_ratio, columns), self._start(columns)
        iterates = []

        def observe(parameters: Array) -> bool:
            if self.store_iterates:
                iterates.append(parameters)
            return reporter is not None and reporter(parameters)

        is_watched = self.store_iterates or reporter is not None
        with Progress(type(self).__name__, self.verbose) as progress:
            solution = problem.solver.solve(
                C, settings, start, observe=observe if is_watched else None, progress=progress
            )
        warn_unless_converged([solution], settings)
        self._keep_solution(solution, problem)
        self.n_iter_ = np.array([len(solution.objectives)], np.int32)
        if self.store_iterates:
            curve = np.array(iterates)[1:]
            self.coef_curve_ = columns.expand(curve[..., :-1])
            self.intercept_curve_ = curve[..., -1]
        else:
            for name in ("coef_curve_", "intercept_curve_"):
                self.__dict__.pop(name, None)

    def _given_C(self) -> float:
        """C, whether it was set as such or by `alpha`."""
        if self.alpha == 1:
            return 1.0 if is_transitional(self.C) else self.C
        return 1 / float(self.alpha) if self.alpha else inf

    def _strength_and_ratio(self) -> tuple[float, float]:
        """C and l1_ratio, once `alpha` and `penalty` have had their say."""
        if self.penalty is None or inf == self._given_C():
            return inf, 0.0
        return self._given_C(), NAMED_RATIOS.get(self.penalty, self.l1_ratio or 0.0)

    def _check_penalty(self) -> None:
        """Point out what `penalty` overrides."""
        if self.alpha != 1 and self.C not in (1, "deprecated"):
            raise ValueError(
                f"You must set either 'alpha' or 'C', but not both; got {self.alpha} and {self.C}."
            )
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
        if self.penalty is None and self._given_C() not in (1, inf):
            warn("Setting penalty=None will ignore the C parameter.")
        ratio = self.l1_ratio
        if self.penalty in NAMED_RATIOS and ratio and ratio != NAMED_RATIOS[self.penalty]:
            warn(
                f"Inconsistent values: penalty={self.penalty} with l1_ratio={self.l1_ratio}. The "
                f"l1_ratio parameter is only used when penalty is 'elasticnet'. Got "
                f"(penalty={self.penalty})."
            )

    def _start(self, columns: UsedColumns) -> Array | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        shape = (len(self.classes_) if len(self.classes_) > 2 else 1, columns.n_features)
        if self.coef_.shape != shape:
            raise ValueError(
                f"warm_start needs the classes and features of the last fit: its coefficients have "
                f"shape {self.coef_.shape}, and these data need {shape}."
            )
        return np.column_stack([columns.select(dense_coef(self)), self.intercept_]).astype(float)
