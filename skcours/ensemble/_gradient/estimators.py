"""Gradient boosting for classes and for numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from skcours._core.estimator.docs import with_docs
from skcours._core.estimator.parameters import OneOf, Real, has_methods
from skcours._core.estimator.posterior import log_posteriors, posteriors
from skcours._core.estimator.public import public
from skcours._core.estimator.validation import check_queries, check_vector, encode_labels
from skcours._core.trees.parameters import DOCS
from skcours._core.typing import Array, Data
from skcours.ensemble._gradient.base import BaseGradientBoosting
from skcours.ensemble._gradient.losses import Exponential, Huber, LogLoss, Loss, Pinball

_DOCS = {
    "boosting": f"""\
learning_rate : float, default=0.1
    The factor ν on every tree.
n_estimators : int, default=100
    The most rounds.
subsample : float, default=1.0
    The share of the rows that each round draws, without replacement.
criterion : str, default="deprecated"
    It has no effect: every tree minimises the squared error of the residuals.
max_depth : int or None, default=3
    The most tests on the way to a leaf.
max_features : int, float, {{"sqrt", "log2"}} or None, default=None
{DOCS["max_features"]}
{DOCS["limits"]}
init : estimator, "zero" or None, default=None
    The model that the rounds begin from, of which a copy is fitted. None is the best constant.
n_iter_no_change : int, default=None
    If given, the rounds stop when the loss of some held-out rows is not below that of any of so
    many rounds before, by `tol`.
validation_fraction : float, default=0.1
    The share of the rows that is then held out.
tol : float, default=1e-4
    See `n_iter_no_change`.
random_state : int, RandomState instance or None, default=None
    Draws the rows and the columns, and decides between columns of equal gain.
verbose : int or bool, default=0
    Whether to show the rounds as they go.
warm_start : bool, default=False
    Whether a further `fit` keeps the rounds, and adds to them up to `n_estimators`.""",
    "rounds": """\
estimators_ : ndarray of DecisionTreeRegressor of shape (n_estimators_, n_trees_per_iteration_)
    The trees, before the factor ν.
n_estimators_ : int
    The number of rounds run.
n_trees_per_iteration_ : int
    The number of classes if there are more than two, else 1.
init_ : estimator or "zero"
    The fitted initial model.
train_score_ : ndarray of shape (n_estimators_,)
    After each round, the mean loss of the rows that it drew.
oob_scores_, oob_improvement_ : ndarray of shape (n_estimators_,)
    With `subsample`, that of the other rows, and its fall since the round before.
oob_score_ : float
    The last of `oob_scores_`.
max_features_ : int
    The number of columns that a node draws.""",
}


@public
@with_docs(DOCS, _DOCS)
class GradientBoostingClassifier(ClassifierMixin, BaseGradientBoosting):
    """Gradient boosting of exact regression trees, for classes (Friedman, 2001).

    It lowers ``Σ_i w_i loss(y_i, F(x_i))`` by rounds ``F ← F + ν h``. The tree h is fitted to minus
    the gradient of the loss, and each of its leaves then takes one Newton step. With more than two
    classes, each has its own F.

    Parameters
    ----------
    loss : {"log_loss", "exponential"}, default="log_loss"
        The loss of logistic regression, or that of AdaBoost, for two classes only.
    $boosting

    Attributes
    ----------
    $rounds
    classes_ : ndarray of shape (n_classes_,)
        The sorted labels.
    n_classes_ : int
        Their number.
    $features

    Examples
    --------
    >>> from skcours.ensemble import GradientBoostingClassifier
    >>> X, y = [[0], [1], [2], [3]], ["a", "a", "b", "b"]
    >>> model = GradientBoostingClassifier(n_estimators=1, learning_rate=0.5).fit(X, y)
    >>> model.decision_function(X)
    array([-1., -1.,  1.,  1.])
    """

    _rules = BaseGradientBoosting._rules | {
        "loss": [OneOf("log_loss", "exponential")],
        "init": [OneOf("zero"), None, has_methods("fit", "predict_proba")],
    }

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        criterion: str = "deprecated",
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: Any = None,
        random_state: Any = None,
        max_features: float | str | None = None,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        ccp_alpha: float = 0.0,
    ) -> None:
        self.loss = loss
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.subsample = subsample
        self.criterion = criterion
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_depth = max_depth
        self.min_impurity_decrease = min_impurity_decrease
        self.init = init
        self.random_state = random_state
        self.max_features = max_features
        self.verbose = verbose
        self.max_leaf_nodes = max_leaf_nodes
        self.warm_start = warm_start
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.ccp_alpha = ccp_alpha

    def _make_loss(self) -> LogLoss:
        return (LogLoss if self.loss == "log_loss" else Exponential)(self.n_classes_)

    def _read_targets(self, y: Array, weights: Array) -> Array:
        self.classes_, codes = encode_labels(y, min_classes=1)
        self.n_classes_ = len(self.classes_)
        self.n_trees_per_iteration_ = self.n_classes_ if self.n_classes_ > 2 else 1
        if np.count_nonzero(np.bincount(codes, weights)) < 2:
            raise ValueError(
                "y contains 1 class after sample_weight trimmed classes with zero weights, and "
                "boosting needs at least 2 classes."
            )
        if self.loss == "exponential" and self.n_classes_ > 2:
            raise ValueError(
                "loss='exponential' is only suitable for a binary classification problem; got "
                f"{self.n_classes_} classes."
            )
        return codes

    def _labels(self, scores: Array) -> Array:
        winners = scores.argmax(axis=1) if self.n_classes_ > 2 else scores[:, 0] >= 0
        return self.classes_[winners.astype(np.intp)]

    @with_docs(DOCS)
    def decision_function(self, X: Data) -> Array:
        """Compute F.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes it is positive for ``classes_[1]``.
        """
        scores = self._scores(check_queries(self, X))
        return scores if self.n_classes_ > 2 else scores[:, 0]

    @with_docs(DOCS)
    def predict(self, X: Data) -> Array:
        """Predict the most probable class.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        return self._labels(self._scores(check_queries(self, X)))

    @with_docs(DOCS)
    def predict_proba(self, X: Data) -> Array:
        """Turn F into probabilities.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        scores = self._scores(check_queries(self, X))
        return posteriors(self._make_loss().log_odds(scores))

    @with_docs(DOCS)
    def predict_log_proba(self, X: Data) -> Array:
        """Compute the logarithm of `predict_proba`, which stays finite where that underflows.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        scores = self._scores(check_queries(self, X))
        return log_posteriors(self._make_loss().log_odds(scores))

    @with_docs(DOCS)
    def staged_decision_function(self, X: Data) -> Iterator[Array]:
        """Yield F after each round.

        Parameters
        ----------
        $X

        Yields
        ------
        ndarray of shape (n_samples, n_trees_per_iteration_)
            The scores.
        """
        yield from self._staged_scores(X)

    @with_docs(DOCS)
    def staged_predict(self, X: Data) -> Iterator[Array]:
        """Yield `predict` after each round.

        Parameters
        ----------
        $X

        Yields
        ------
        ndarray of shape (n_samples,)
            The labels.
        """
        yield from map(self._labels, self._staged_scores(X))

    @with_docs(DOCS)
    def staged_predict_proba(self, X: Data) -> Iterator[Array]:
        """Yield `predict_proba` after each round.

        Parameters
        ----------
        $X

        Yields
        ------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        for scores in self._staged_scores(X):
            yield posteriors(self._make_loss().log_odds(scores))

    @with_docs(DOCS)
    def apply(self, X: Data) -> Array:
        """Find the leaf of each row in each tree.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples, n_estimators_, n_trees_per_iteration_)
            Positions in the arrays of each `tree_`, as floats.
        """
        return self._leaves(X)


@public
@with_docs(DOCS, _DOCS)
class GradientBoostingRegressor(RegressorMixin, BaseGradientBoosting):
    """Gradient boosting of exact regression trees (Friedman, 2001).

    It lowers ``Σ_i w_i loss(y_i - F(x_i))`` by rounds ``F ← F + ν h``. The tree h is fitted to
    minus the gradient of the loss, and each leaf then gets the constant that suits its rows.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "huber", "quantile"}, default="squared_error"
        F estimates the mean, the median, a robust mean, or the quantile `alpha`.
    alpha : float, default=0.9
        That quantile; or, for "huber", the share of the errors on which the loss is quadratic.
    $boosting

    Attributes
    ----------
    $rounds
    $features

    Examples
    --------
    >>> from skcours.ensemble import GradientBoostingRegressor
    >>> model = GradientBoostingRegressor(n_estimators=3, learning_rate=0.5).fit([[0], [1]], [0, 8])
    >>> [float(stage[0]) for stage in model.staged_predict([[1]])]
    [6.0, 7.0, 7.5]
    """

    _rules = BaseGradientBoosting._rules | {
        "loss": [OneOf("squared_error", "absolute_error", "huber", "quantile")],
        "init": [OneOf("zero"), None, has_methods("fit", "predict")],
        "alpha": [Real(0, 1)],
    }

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        criterion: str = "deprecated",
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: Any = None,
        random_state: Any = None,
        max_features: float | str | None = None,
        alpha: float = 0.9,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        ccp_alpha: float = 0.0,
    ) -> None:
        self.loss = loss
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.subsample = subsample
        self.criterion = criterion
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_depth = max_depth
        self.min_impurity_decrease = min_impurity_decrease
        self.init = init
        self.random_state = random_state
        self.max_features = max_features
        self.alpha = alpha
        self.verbose = verbose
        self.max_leaf_nodes = max_leaf_nodes
        self.warm_start = warm_start
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.ccp_alpha = ccp_alpha

    def _make_loss(self) -> Loss:
        return {
            "squared_error": Loss(),
            "absolute_error": Pinball(0.5, factor=2),
            "huber": Huber(self.alpha),
            "quantile": Pinball(self.alpha),
        }[self.loss]

    def _read_targets(self, y: Array, weights: Array) -> Array:
        self.n_trees_per_iteration_ = 1
        return check_vector(y, "y")

    @with_docs(DOCS)
    def predict(self, X: Data) -> Array:
        """Compute F.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions.
        """
        return self._scores(check_queries(self, X))[:, 0]

    @with_docs(DOCS)
    def staged_predict(self, X: Data) -> Iterator[Array]:
        """Yield `predict` after each round.

        Parameters
        ----------
        $X

        Yields
        ------
        ndarray of shape (n_samples,)
            The predictions.
        """
        yield from (scores[:, 0] for scores in self._staged_scores(X))

    @with_docs(DOCS)
    def apply(self, X: Data) -> Array:
        """Find the leaf of each row in each tree.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples, n_estimators_)
            Positions in the arrays of each `tree_`, as floats.
        """
        return self._leaves(X)[:, :, 0]
