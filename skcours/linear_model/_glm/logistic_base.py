"""What the logistic estimators and the path function share: rules, the problem, and predictions."""

from math import inf
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skcours._core.design.checks import DESIGN_CHECKS, naming_non_finite
from skcours._core.design.matrix import Design
from skcours._core.design.used_columns import UsedColumns
from skcours._core.estimator.class_weights import check_two_classes, weights_of_classes
from skcours._core.estimator.linear import LinearClassifierMixin, SparseCoefMixin, dense_coef
from skcours._core.estimator.parameters import (
    BOOLEAN,
    CLASS_WEIGHT,
    FRACTION,
    N_JOBS,
    NON_NEGATIVE,
    POSITIVE,
    RANDOM_STATE,
    VERBOSE,
    Integer,
    OneOf,
    Real,
    Rules,
)
from skcours._core.estimator.validation import check_input, check_weights, encode_labels
from skcours._core.estimator.versions import is_transitional, with_added_parameters
from skcours._core.optimize.solver import Solution
from skcours._core.runtime.memory import check_memory
from skcours._core.typing import Array, Data, Matrix
from skcours.linear_model._base import PENALTY_RULES
from skcours.linear_model._glm.logistic_driver import LogisticSolver, Totals

#: The `l1_ratio` that the older `penalty` parameter stands for.
NAMED_RATIOS = {"l1": 1.0, "l2": 0.0}
_SOLVERS = (
    *("auto", "lbfgs", "liblinear", "sag", "saga"),
    *("newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky"),
)
#: The rules that the estimators and the path function share.
LOGISTIC_RULES: Rules = {
    **PENALTY_RULES,
    "C": [Real(0, inf, "right")],
    "l1_ratio": [FRACTION],
    "dual": [BOOLEAN, OneOf("deprecated")],
    "tol": [NON_NEGATIVE],
    "fit_intercept": [BOOLEAN],
    "intercept_scaling": [POSITIVE, OneOf("deprecated")],
    "multi_class": [OneOf("auto", "multinomial", "ovr", "deprecated")],
    "class_weight": CLASS_WEIGHT,
    "random_state": RANDOM_STATE,
    "solver": [OneOf(*_SOLVERS)],
    "max_iter": [Integer(0)],
    "verbose": VERBOSE,
    "n_jobs": N_JOBS,
}


class Problem(NamedTuple):
    """A solver on the columns of X that are not empty, and the float type of X."""

    solver: LogisticSolver
    columns: UsedColumns
    dtype: Any

    @classmethod
    def of_rows(
        cls,
        X: Matrix,
        codes: Array,
        weights: Array,
        n_classes: int,
        fit_intercept: bool,
        *,
        has_l1: bool,
        n_models: int = 1,
    ) -> "Problem":
        """From validated rows, whose `weights` include those of their classes."""
        columns, n_scores = UsedColumns.of(X), n_classes if n_classes > 2 else 1
        n_features, X = X.shape[1], columns.take(X)
        # The models to return; a few copies of the scores; and the solver's vectors.
        n_values = n_models * n_features + 3 * X.shape[0] + (12 + n_models) * X.shape[1]
        check_memory(
            8 * n_scores * n_values,
            f"Fitting {n_models:,} model(s) of {n_classes:,} classes and {n_features:,} features",
            "Use fewer classes, features or values of C.",
        )
        with naming_non_finite(X):
            totals = Totals.of_rows(X, codes, weights, n_classes)
        check_two_classes(totals.class_weights)
        risk = totals.risk(
            Design(X), codes, weights, fit_intercept, "F" if has_l1 and sparse.issparse(X) else None
        )
        return cls(LogisticSolver(risk, totals), columns, X.dtype)

    def faithful_dtype(self, parameters: Array) -> Any:
        """That of X, unless rounding parameters to it would move the scores, and void the bound."""
        sizes = np.abs(parameters) @ (np.abs(self.solver.risk.mean) + self.solver.risk.scale)
        return self.dtype if np.finfo(self.dtype).eps * sizes.max() < 1e-2 else np.float64


class LogisticModel(LinearClassifierMixin, SparseCoefMixin, BaseEstimator):
    """The predictions and the readings of a fitted logistic model."""

    def _check_rows(self, X: Data, y: Data, sample_weight: Data) -> tuple[Matrix, Array, Array]:
        """Set `classes_`, and return X, each row's class code, and the sample weights."""
        if self.dual and not is_transitional(self.dual) and self.solver != "liblinear":
            raise ValueError(f"Solver {self.solver} supports only dual=False, got dual=True.")
        X, y = check_input(self, X, y, **DESIGN_CHECKS)
        self.classes_, codes = encode_labels(y)
        return X, codes, check_weights(sample_weight, len(y))

    def _check_multi_class(self) -> None:
        """Refuse the two cases in which the former `multi_class` names another model."""
        if self.multi_class == "ovr" and len(self.classes_) > 2:
            raise ValueError(
                "multi_class='ovr' is not supported with more than two classes. Leave it out, and "
                "wrap the model in sklearn.multiclass.OneVsRestClassifier."
            )
        if self.multi_class == "multinomial" and len(self.classes_) == 2:
            raise ValueError(
                "multi_class='multinomial' is not supported with two classes. Leave it out; with "
                "the L2 penalty, doubling C then gives the same probabilities."
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "coef_" in state:
            state = {"solver_": state["solver"]} | state
        super().__setstate__(with_added_parameters(type(self), state))

    def _with_class_weights(self, codes: Array, weights: Array) -> Array:
        return weights * weights_of_classes(self.class_weight, self.classes_, codes, weights)[codes]

    def _keep_parameters(self, parameters: Array, columns: UsedColumns, dtype: Any) -> None:
        self.coef_ = np.ascontiguousarray(columns.expand(parameters[:, :-1], dtype))
        self.intercept_ = parameters[:, -1].astype(dtype)

    def _keep_solution(self, solution: Solution, problem: Problem) -> None:
        parameters, total_weight = solution.parameters, problem.solver.totals.moments.total_weight
        self._keep_parameters(parameters, problem.columns, problem.faithful_dtype(parameters))
        self.kkt_violation_ = solution.violation
        self.separated_ = solution.diverges
        self.objective_curve_ = total_weight * solution.objectives
        self.log_likelihood_curve_ = -total_weight * solution.losses

    def predict_proba(self, X: Data) -> Array:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of ``classes_``.
        """
        scores = self.decision_function(X)
        return softmax(scores, 1) if scores.ndim > 1 else expit(np.column_stack([-scores, scores]))

    def predict_log_proba(self, X: Data) -> Array:
        """Estimate the logarithm of each class's probability, which stays finite where it is tiny.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The log-probabilities, in the order of ``classes_``.
        """
        scores = self.decision_function(X)
        if scores.ndim > 1:
            return log_softmax(scores, 1)
        return log_expit(np.column_stack([-scores, scores]))

    def against_reference(self, reference: Any = None) -> tuple[Array, Array]:
        """Give the same model as log-odds of each other class against one class.

        Parameters
        ----------
        reference : label, optional
            The class to compare with. By default the last; with two classes the first, as in
            ``coef_``.

        Returns
        -------
        intercept : ndarray of shape (n_classes - 1,)
            For the other classes, in the order of ``classes_``.
        coef : ndarray of shape (n_classes - 1, n_features)
            ``log(P(class) / P(reference))`` is ``intercept + coef @ x``.
        """
        check_is_fitted(self)
        labels = self.classes_.tolist()
        if reference is None:
            reference = labels[-1 if len(labels) > 2 else 0]
        if reference not in labels:
            raise ValueError(
                f"The reference must be one of the classes {labels}; got {reference!r}."
            )
        rows = np.column_stack([self.intercept_, dense_coef(self)])
        if len(rows) == 1:
            rows = np.vstack([np.zeros_like(rows), rows])
        position = labels.index(reference)
        rows = np.delete(rows - rows[position], position, axis=0)
        return rows[:, 0], rows[:, 1:]

    def odds_ratios(self, reference: Any = None) -> Array:
        """Give the factor by which one more unit of a feature multiplies the odds of a class.

        Parameters
        ----------
        reference : label, optional
            The class that the odds are against, as in `against_reference`.

        Returns
        -------
        ndarray of shape (n_classes - 1, n_features)
            A row for each other class, in the order of ``classes_``.
        """
        with np.errstate(over="ignore"):
            return np.exp(self.against_reference(reference)[1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
