"""Naive Bayes with a normal distribution for every column."""

from typing import Any

from skcours._core.estimator.parameters import ARRAY_LIKE, NON_NEGATIVE
from skcours._core.estimator.public import public
from skcours._core.estimator.validation import FLOAT_DTYPES, check_input
from skcours._core.typing import Array, Data
from skcours.naive_bayes import _distributions as distributions
from skcours.naive_bayes._base import BaseNaiveBayes, choose_priors
from skcours.naive_bayes._statistics import Labels, Moments, Summary


@public
class GaussianNB(BaseNaiveBayes):
    """Naive Bayes in which each column is normal within each class.

    It predicts by ``P(class | x) ∝ P(class) Π_j N(x_j; theta_[class, j], var_[class, j])``, with
    the means and variances that maximise the likelihood, plus a floor. A column in large units
    cannot drown the others in that floor. A constant column is ignored.

    Parameters
    ----------
    priors : array-like of shape (n_classes,), default=None
        The classes' probabilities. None takes their shares of the training weight.
    var_smoothing : float, default=1e-9
        The share of the largest column variance that is added to all variances. For a far narrower
        column, it is a share of 1e6 times its variance within the classes instead, or of its
        overall variance if that is more.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    class_count_ : ndarray of shape (n_classes,)
        The weight of each class's rows.
    class_prior_ : ndarray of shape (n_classes,)
        The priors.
    theta_ : ndarray of shape (n_classes, n_features)
        The means.
    var_ : ndarray of shape (n_classes, n_features)
        The variances, floor included.
    var_floor_ : ndarray of shape (n_features,)
        What was added to each column's variances.
    epsilon_ : float
        The largest of those.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had names that are all strings.

    Examples
    --------
    >>> from skcours.naive_bayes import GaussianNB
    >>> model = GaussianNB().fit([[0], [2], [10], [14]], ["low", "low", "high", "high"])
    >>> model.theta_.ravel(), model.var_.ravel().round(3)
    (array([12.,  1.]), array([4., 1.]))
    >>> print(model.predict([[5]]))
    ['high']
    """

    _rules = {"priors": [ARRAY_LIKE, None], "var_smoothing": [NON_NEGATIVE]}
    _path_parameters = frozenset({"var_smoothing"})

    def __init__(self, *, priors: Data = None, var_smoothing: float = 1e-9) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def _check_data(self, X: Data, y: Data, *, reset: bool) -> tuple[Array, Array]:
        return check_input(self, X, y, reset=reset, dtype=FLOAT_DTYPES)

    def _check_rows(self, X: Data) -> Array:
        return check_input(self, X, reset=False, dtype=FLOAT_DTYPES)

    def _statistics(self, X: Array, labels: Labels) -> list[Any]:
        return [Moments.of(X, labels)]

    def _estimate(self, summary: Summary) -> None:
        priors = choose_priors(self.priors, summary.class_weights)
        fitted = distributions.estimate_gaussian(
            summary.parts[0], self.var_smoothing, shared_floor=True
        )
        self.theta_, self.var_, self.var_floor_ = fitted
        self.class_prior_, self.epsilon_ = priors, self.var_floor_.max()

    def _log_prior(self) -> Array:
        return distributions.logarithm(self.class_prior_)

    def _log_likelihood(self, X: Array) -> Array:
        return distributions.gaussian_log_likelihood(X, self.theta_, self.var_)

    def _terms(self, X: Array) -> Array:
        return distributions.gaussian_terms(X, self.theta_, self.var_)
