"""Boosting with an L1 penalty in place of early stopping, and its maximum-margin limit."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from skcours._core.estimator.class_weights import check_two_classes
from skcours._core.estimator.labels import locate_labels
from skcours._core.estimator.parameters import (
    BOOLEAN,
    NON_NEGATIVE,
    POSITIVE,
    VERBOSE,
    Integer,
    check_arguments,
    check_parameters,
)
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import (
    check_input,
    check_labels,
    check_matrix,
    check_no_overflow,
    check_weights,
    encode_labels,
)
from skcours._core.runtime.progress import Progress
from skcours._core.runtime.threads import serial_blas
from skcours._core.runtime.warning import warn
from skcours._core.typing import Array, Data, Matrix
from skcours.ensemble._columns import STUMP_INPUT, sum_stumps, weighted_rows
from skcours.ensemble._cuts import Cuts
from skcours.ensemble._working_set import maximise_margin, solve_l1_boost


def _two_classes(y: Array) -> tuple[Array, Array]:
    classes, codes = encode_labels(y)
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported, and y has {len(classes)} classes. "
            "sklearn.multiclass.OneVsRestClassifier splits such a problem."
        )
    return classes, codes


def _vote(X: Matrix, features: Array, thresholds: Array, weights: Array) -> Array:
    return sum_stumps(X, features, thresholds, -weights[:, None], weights[:, None])[:, 0]


@public
class L1BoostClassifier(ClassifierMixin, BaseEstimator):
    """The sparse vote of stumps that minimises a penalised exponential loss, for two classes.

    With y = ±1, it minimises ``Σ_i w_i exp(-y_i F(x_i)) + alpha Σ_h |β_h|`` over
    ``F = intercept + Σ_h β_h h``. The sum runs over *all* stumps: h is +1 where a column exceeds
    a midpoint of two of its neighbouring values, and -1 elsewhere.

    At the optimum the edge ``Σ_i w_i exp(-y_i F(x_i)) y_i h(x_i)`` of every stump is at most
    `alpha` in size, and equals ``alpha sign(β_h)`` for those in use. The solver stops on this
    condition. F is unique on the training rows; β need not be.

    Parameters
    ----------
    alpha : float, default=1.0
        The penalty λ. The loss is a sum, so this is an edge counted in rows.
    fit_intercept : bool, default=True
        Whether F has an intercept, which is not penalised.
    tol : float, default=1e-6
        Stop when no edge misses its condition by more than ``tol * alpha``.
    max_iter : int, default=1000
        The most iterations. Each searches all stumps, and takes a Newton step on those in use.
    verbose : int or bool, default=0
        Whether to show the iterations as they go.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The sorted labels. The second is y = +1.
    stump_features_ : ndarray of shape (n_stumps,)
        The column of each stump in use, in increasing order.
    stump_thresholds_ : ndarray of shape (n_stumps,)
        Their thresholds.
    stump_weights_ : ndarray of shape (n_stumps,)
        Their weights β, none of them 0.
    intercept_ : float
        The intercept.
    kkt_violation_ : float
        By how much the worst edge misses its condition, over `alpha`.
    dual_gap_ : float
        A bound on how far the objective is above its minimum.
    objective_curve_ : ndarray of shape (n_iter_,)
        The objective at each iteration; the last is that of the model.
    n_iter_ : int
        The number of searches over all stumps.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of ``Σ|β|``.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had names that are all strings.

    See Also
    --------
    max_margin_stumps : The limit of the normalised vote as `alpha` falls to 0.

    Examples
    --------
    >>> from skcours.ensemble import L1BoostClassifier
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 0, 1, 1, 0, 0]
    >>> model = L1BoostClassifier(alpha=0.5).fit(X, y)
    >>> model.stump_thresholds_, model.stump_weights_.round(2)
    (array([1.5, 3.5]), array([ 1.73, -1.73]))
    """

    _rules = {
        "alpha": [POSITIVE],
        "fit_intercept": [BOOLEAN],
        "tol": [NON_NEGATIVE],
        "max_iter": [Integer(1)],
        "verbose": VERBOSE,
    }

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 1000,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = False
        return tags

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Minimise the objective.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights w. Rows of weight 0 are left out.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_parameters(self)
        X, y = check_input(self, X, y, **STUMP_INPUT)
        classes, codes = _two_classes(y)
        X, codes, weights = weighted_rows(X, codes, check_weights(sample_weight, len(y)))
        check_two_classes(np.bincount(codes))
        with np.errstate(over="ignore"):
            check_no_overflow(weights.sum(), "sample_weight")
        cuts = Cuts(X, codes, 2)
        # The solver alternates NumPy's BLAS and SciPy's, whose threads would spin on each other.
        with serial_blas(), Progress(type(self).__name__, self.verbose) as progress:
            result = solve_l1_boost(
                cuts,
                2.0 * codes - 1,
                weights,
                self.alpha,
                fit_intercept=self.fit_intercept,
                tol=self.tol,
                max_iter=self.max_iter,
                progress=progress,
            )
        self.classes_ = classes
        self.stump_features_ = cuts.features(result.active)
        self.stump_thresholds_ = cuts.thresholds(result.active)
        self.stump_weights_, self.intercept_ = result.coef, result.intercept
        self.kkt_violation_, self.dual_gap_ = result.violation, result.gap
        self.objective_curve_, self.n_iter_ = np.array(result.objectives), len(result.objectives)
        if result.violation > self.tol:
            warn(
                f"L1BoostClassifier did not converge: the KKT violation is {result.violation:.2e} "
                f"after {self.n_iter_} iterations. Raise max_iter, tol or alpha.",
                ConvergenceWarning,
            )
        return self

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the L1 norm."""
        check_is_fitted(self)
        sizes = np.abs(self.stump_weights_)
        return np.bincount(self.stump_features_, sizes, self.n_features_in_) / (sizes.sum() or 1.0)

    def decision_function(self, X: Data) -> Array:
        """Compute F(x).

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Positive for ``classes_[1]``.
        """
        check_is_fitted(self)
        X = check_input(self, X, reset=False, **STUMP_INPUT)
        stumps = self.stump_features_, self.stump_thresholds_, self.stump_weights_
        return _vote(X, *stumps) + self.intercept_

    def predict(self, X: Data) -> Array:
        """Predict by the sign of F(x).

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(np.intp)]

    def predict_proba(self, X: Data) -> Array:
        """Estimate probabilities: the exponential loss makes F half the log-odds.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            In the order of `classes_`.
        """
        return special.expit(np.outer(self.decision_function(X), [-2, 2]))

    def _signed_scores(self, X: Data, y: Data) -> Array:
        scores = self.decision_function(X)
        check_consistent_length(scores, y)
        return scores * (2 * locate_labels(column_or_1d(y), self.classes_) - 1)

    def margins(self, X: Data, y: Data) -> Array:
        """Compute ``y F(x) / Σ|β|``, or ``y F(x)`` if no stump is in use.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their labels.

        Returns
        -------
        ndarray of shape (n_samples,)
            Negative where the prediction is wrong.
        """
        return self._signed_scores(X, y) / (np.abs(self.stump_weights_).sum() or 1.0)

    def row_weights(self, X: Data, y: Data, sample_weight: Data = None) -> Array:
        """Compute ``w exp(-y F(x))``: on the training rows, the dual variables.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights w.

        Returns
        -------
        ndarray of shape (n_samples,)
            They gather on the rows near the boundary, and their sum is the loss.
        """
        scores = self._signed_scores(X, y)
        return check_weights(sample_weight, len(scores)) * np.exp(-scores)


@public
class MaxMargin(NamedTuple):
    """What :func:`max_margin_stumps` returns.

    Examples
    --------
    >>> from skcours.ensemble import max_margin_stumps
    >>> max_margin_stumps([[0], [1], [2], [3]], [0, 0, 1, 1]).stump_thresholds
    array([1.5])
    """

    #: The least margin. It is 0 if no vote of stumps separates the classes, and else
    #: ``Σ|β| = 1``.
    margin: float
    #: The best edge under `row_weights`, less `margin`.
    dual_gap: float
    #: The column of each stump in use, of shape (n_stumps,).
    stump_features: Array
    #: Their thresholds.
    stump_thresholds: Array
    #: Their weights β.
    stump_weights: Array
    #: The intercept of the vote.
    intercept: float
    #: The dual solution, of shape (n_samples,), which is 0 on rows beyond the margin.
    row_weights: Array


@public
def max_margin_stumps(X: Data, y: Data, *, fit_intercept: bool = True) -> MaxMargin:
    """Find the vote of stumps whose least margin is largest, for two classes.

    With y = ±1 and F as in `L1BoostClassifier`, it solves the linear programme that maximises
    ``min_i y_i F(x_i)`` subject to ``Σ_h |β_h| <= 1``, adding stumps as they are needed. The dual
    minimises the best edge ``max_h |Σ_i w_i y_i h(x_i)|`` over row weights that sum to 1, and the
    two values are equal. It suits up to a few thousand rows.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,)
        Their labels. The larger is y = +1.
    fit_intercept : bool, default=True
        Whether F has a free intercept. If so, the dual gives each class half of the weight.

    Returns
    -------
    MaxMargin
        The least margin, the stumps in use with their weights, and the dual solution.

    Examples
    --------
    >>> from skcours.ensemble import max_margin_stumps
    >>> result = max_margin_stumps([[0], [1], [2], [3], [4], [5]], [0, 0, 1, 1, 0, 0])
    >>> round(result.margin, 9), result.stump_weights
    (0.5, array([ 0.5, -0.5]))
    """
    check_arguments("max_margin_stumps", {"fit_intercept": [BOOLEAN]}, fit_intercept=fit_intercept)
    X = check_matrix(X, **STUMP_INPUT)
    y = check_labels(y)
    check_consistent_length(X, y)
    _, codes = _two_classes(y)
    signs, cuts = 2.0 * codes - 1, Cuts(X, codes, 2)
    active, coef, intercept, weights = maximise_margin(cuts, signs, fit_intercept=fit_intercept)
    stumps = cuts.features(active), cuts.thresholds(active), coef
    margin = float((signs * (_vote(X, *stumps) + intercept)).min())
    gap = max(float(np.abs(cuts.edges(weights * signs)).max(initial=0)) - margin, 0.0)
    return MaxMargin(margin, gap, *stumps, intercept, weights)
