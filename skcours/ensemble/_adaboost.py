"""AdaBoost."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d, get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from skcours._core.cv.path import PathMixin, copy_fit
from skcours._core.estimator.labels import locate_labels
from skcours._core.estimator.parameters import (
    POSITIVE,
    RANDOM_STATE,
    VERBOSE,
    Integer,
    OneOf,
    check_parameters,
    has_methods,
)
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import check_input, check_weights, encode_labels
from skcours._core.estimator.versions import with_added_parameters
from skcours._core.runtime.progress import Progress
from skcours._core.runtime.warning import warn
from skcours._core.trees.estimator import seed_of
from skcours._core.typing import Array, Data, Matrix
from skcours.ensemble._columns import (
    STUMP_INPUT,
    STUMP_TRAINING,
    as_shares,
    sum_stumps,
    weighted_rows,
)
from skcours.ensemble._cuts import Cuts
from skcours.ensemble._members import MembersMixin
from skcours.ensemble._rounds import Rounds, RowWeights, boost, loss_curve
from skcours.ensemble._stump import DecisionStump
from skcours.tree import DecisionTreeClassifier

# Another learner may take images or strings: leave its input as it is.
_ANY_INPUT = {**STUMP_INPUT, "dtype": None, "allow_nd": True}


@public
class AdaBoostClassifier(ClassifierMixin, MembersMixin, PathMixin, BaseEstimator):
    """AdaBoost: a weighted vote of weak learners, each fitted to the errors of the earlier ones.

    With two classes, y = ±1, it lowers the exponential loss ``Σ_i exp(-y_i F(x_i))`` of
    ``F = Σ_t β_t h_t``, one term at a time. A learner h_t of weighted error e_t gets
    ``β_t = ½ log((1 - e_t) / e_t)``. With q classes it is SAMME, which adds ``½ log(q - 1)``.

    Parameters
    ----------
    estimator : classifier, default=None
        The weak learner, whose `fit` must take `sample_weight`. None is a `DecisionStump`. For
        that, and for our `DecisionTreeClassifier`, the columns are sorted once for all rounds.
    n_estimators : int, default=50
        The most rounds. They end sooner if a learner is perfect, or no better than chance.
    learning_rate : float, default=1.0
        A factor on every β_t.
    algorithm : {"SAMME"}, optional
        Accepted for compatibility: there is no other.
    random_state : int, RandomState instance or None, default=None
        Draws a seed for each learner that takes one. Stumps take none.
    verbose : int or bool, default=0
        Whether to show the rounds as they go.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    n_classes_ : int
        Their number.
    estimator_ : classifier
        The learner of which each round fits a copy.
    estimators_ : list of classifiers
        The fitted learners, one for each round.
    estimator_weights_ : ndarray of shape (n_estimators,)
        Their votes 2 β_t, and 0 for the rounds not run. A perfect learner's vote is 1.
    estimator_errors_ : ndarray of shape (n_estimators,)
        Their weighted errors e_t, and 1 for the rounds not run.
    betas_ : ndarray of shape (n_iter_,)
        The textbook's β_t.
    l1_norms_ : ndarray of shape (n_iter_,)
        Their running sum.
    objective_curve_ : ndarray of shape (n_iter_,)
        The mean exponential loss of the training rows after each round.
    n_iter_ : int
        The number of rounds run.
    feature_importances_ : ndarray of shape (n_features_in_,)
        The learners' importances, averaged by vote.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had names that are all strings.

    Examples
    --------
    >>> from skcours.ensemble import AdaBoostClassifier
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 0, 1, 1, 0]
    >>> model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    >>> model.predict(X)
    array([0, 0, 1, 1, 0])
    >>> next(model.staged_row_weights(X, y))
    array([0.125, 0.125, 0.125, 0.125, 0.5  ])
    """

    _rules = {
        "estimator": [has_methods("fit", "predict"), None],
        "n_estimators": [Integer(1)],
        "learning_rate": [POSITIVE],
        "algorithm": [OneOf("SAMME", "deprecated")],
        "random_state": RANDOM_STATE,
        "verbose": VERBOSE,
    }
    _path_parameters = frozenset({"n_estimators"})

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        algorithm: str = "deprecated",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.algorithm = algorithm
        self.random_state = random_state
        self.verbose = verbose

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(with_added_parameters(type(self), state))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        known = hasattr(self.estimator, "__sklearn_tags__")
        tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse if known else True
        return tags

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Run the rounds.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights in the first round, up to a factor.

        Returns
        -------
        self
            The fitted ensemble.
        """
        check_parameters(self)
        return self._keep(self._boost(X, y, sample_weight))

    @classmethod
    def _fit_path(
        cls, models: Sequence[Self], X: Data, y: Data, sample_weight: Data = None
    ) -> Iterator[Self]:
        """A shorter ensemble is the beginning of the longest."""
        longest = max(models, key=lambda model: model.n_estimators)
        rounds = longest._boost(X, y, sample_weight)
        for model in models:
            copy_fit(longest, model)
        yield from (model._keep(rounds.first(model.n_estimators)) for model in models)

    def _keep(self, rounds: Rounds) -> Self:
        self.estimators_, self.n_iter_ = rounds.learners, len(rounds.learners)
        votes, errors = np.array(rounds.votes), np.array(rounds.errors)
        n_left = self.n_estimators - self.n_iter_
        self.estimator_weights_ = np.concatenate([votes, np.zeros(n_left)])
        self.estimator_errors_ = np.concatenate([errors, np.ones(n_left)])
        self.betas_, self.l1_norms_ = votes / 2, np.cumsum(votes / 2)
        self.objective_curve_ = loss_curve(votes, errors, self.n_classes_)
        if rounds.overflowed:
            warn(
                f"Sample weights have reached infinite values after round {self.n_iter_}, so "
                "boosting stopped there. Lower learning_rate."
            )
        return self

    def _boost(self, X: Data, y: Data, sample_weight: Data) -> Rounds:
        self.estimator_ = DecisionStump() if self.estimator is None else self.estimator
        if not has_fit_parameter(self.estimator_, "sample_weight"):
            raise ValueError(f"{type(self.estimator_).__name__} doesn't support sample_weight.")
        X, y = check_input(self, X, y, **(STUMP_TRAINING if self._has_stumps() else _ANY_INPUT))
        classes, codes = encode_labels(y, min_classes=1)
        self.classes_, self.n_classes_ = classes, len(classes)
        shares = as_shares(check_weights(sample_weight, len(y)))
        if self._has_stumps():
            X, codes, shares = weighted_rows(X, codes, shares)
            fit_learner = _stump_fitter(X, codes, classes)
        elif type(self.estimator_) is DecisionTreeClassifier:
            fit_learner = _tree_fitter(self.estimator_, X, y, self.random_state)
        else:
            fit_learner = _clone_fitter(self.estimator_, X, y, self.random_state)
        with Progress(type(self).__name__, self.verbose) as progress:
            return boost(
                fit_learner,
                shares,
                len(classes),
                n_rounds=self.n_estimators,
                learning_rate=self.learning_rate,
                progress=progress,
            )

    def _has_stumps(self) -> bool:
        return type(self.estimator_) is DecisionStump

    @property
    def feature_importances_(self) -> Array:
        """The learners' importances, averaged by vote."""
        check_is_fitted(self)
        total = sum(vote * learner.feature_importances_ for learner, vote in self._voters())
        return total / self.estimator_weights_.sum()

    def _voters(self) -> Iterator[tuple[Any, float]]:
        return zip(self.estimators_, self.estimator_weights_, strict=False)

    def _check_rows(self, X: Data) -> Matrix:
        check_is_fitted(self)
        options = STUMP_INPUT if self._has_stumps() else _ANY_INPUT
        return check_input(self, X, reset=False, **options)

    def _check_labels(self, X: Data, y: Data) -> Array:
        check_is_fitted(self)
        check_consistent_length(X, y)
        return locate_labels(column_or_1d(y), self.classes_)

    def _staged_answers(self, X: Data) -> Iterator[tuple[Array, float]]:
        """Each learner's answers, as positions in `classes_`, and its vote."""
        X = self._check_rows(X)
        for learner, vote in self._voters():
            if self._has_stumps():
                yield learner._predict_codes(X), vote
            else:
                yield locate_labels(learner.predict(X), self.classes_), vote

    def _staged_shares(self, X: Data) -> Iterator[Array]:
        """The share of the votes that each row gives to each class, after each round."""
        tally, total = 0.0, 0.0
        for answers, vote in self._staged_answers(X):
            tally = tally + vote * (answers[:, None] == np.arange(self.n_classes_))
            total += vote
            yield np.divide(tally, total)

    def _shares(self, X: Data) -> Array:
        check_is_fitted(self)
        if not self._has_stumps():
            return deque(self._staged_shares(X), maxlen=1)[0]
        stumps, votes = self.estimators_, self.estimator_weights_[: len(self)]
        answers = np.array([stump.shares_ for stump in stumps]).argmax(axis=2)
        below, above = votes[:, None] * (answers.T[:, :, None] == np.arange(self.n_classes_))
        features = np.array([stump.feature_ for stump in stumps])
        thresholds = np.array([stump.threshold_ for stump in stumps])
        return sum_stumps(self._check_rows(X), features, thresholds, below, above) / votes.sum()

    def decision_function(self, X: Data) -> Array:
        """Score the classes by their votes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes ``2 F / Σβ``, positive for ``classes_[1]``. With q classes, each one's
            share of the votes, less the others' shares over q - 1.
        """
        return _decision(self._shares(X))

    def predict(self, X: Data) -> Array:
        """Predict the class with the most votes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        winners = self._shares(X).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: Data) -> Array:
        """Turn the scores into probabilities by a softmax. They are not calibrated.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return _probabilities(self._shares(X))

    def predict_log_proba(self, X: Data) -> Array:
        """Compute the logarithm of `predict_proba`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return np.log(self.predict_proba(X))

    def margins(self, X: Data, y: Data) -> Array:
        """Compute ``y F(x) / Σβ``: the true class's share of the votes less the best other's.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their labels.

        Returns
        -------
        ndarray of shape (n_samples,)
            Between -1 and 1, and negative where the vote is wrong.
        """
        return _margins(self._shares(X), self._check_labels(X, y))

    def staged_decision_function(self, X: Data) -> Iterator[Array]:
        """Yield `decision_function` after each round.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Yields
        ------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The scores.
        """
        yield from map(_decision, self._staged_shares(X))

    def staged_predict(self, X: Data) -> Iterator[Array]:
        """Yield `predict` after each round.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Yields
        ------
        ndarray of shape (n_samples,)
            The labels.
        """
        for shares in self._staged_shares(X):
            yield self.classes_[shares.argmax(axis=1)]

    def staged_predict_proba(self, X: Data) -> Iterator[Array]:
        """Yield `predict_proba` after each round.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Yields
        ------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        yield from map(_probabilities, self._staged_shares(X))

    def staged_score(self, X: Data, y: Data, sample_weight: Data = None) -> Iterator[float]:
        """Yield the accuracy after each round.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row.

        Yields
        ------
        float
            The share of right answers.
        """
        for predicted in self.staged_predict(X):
            yield accuracy_score(y, predicted, sample_weight=sample_weight)

    def staged_margins(self, X: Data, y: Data) -> Iterator[Array]:
        """Yield `margins` after each round.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their labels.

        Yields
        ------
        ndarray of shape (n_samples,)
            The margins.
        """
        codes = self._check_labels(X, y)
        for shares in self._staged_shares(X):
            yield _margins(shares, codes)

    def staged_row_weights(self, X: Data, y: Data, sample_weight: Data = None) -> Iterator[Array]:
        """Yield the rows' weights after each round, in proportion to ``exp(-y F(x))``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights before the first round.

        Yields
        ------
        ndarray of shape (n_samples,)
            They sum to 1. On the training rows, they are those that the next round was given.
        """
        codes = self._check_labels(X, y)
        weights = RowWeights(as_shares(check_weights(sample_weight, len(codes))))
        for answers, vote in self._staged_answers(X):
            weights.update(answers != codes, vote)
            yield weights.values.copy()

    def staged_exponential_loss(
        self, X: Data, y: Data, sample_weight: Data = None
    ) -> Iterator[float]:
        """Yield the mean of ``exp(-y F(x))`` after each round.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row.

        Yields
        ------
        float
            On the training rows, the entries of `objective_curve_`. With q classes the exponent
            is the sum of the wrong learners' votes, less (q - 1) / q of all the votes.
        """
        codes = self._check_labels(X, y)
        shares = as_shares(check_weights(sample_weight, len(codes)))
        exponent = np.zeros(len(codes))
        for answers, vote in self._staged_answers(X):
            exponent += vote * (1 / self.n_classes_ - (answers == codes))
            with np.errstate(over="ignore"):
                loss = (shares * np.exp(np.where(shares > 0, exponent, 0))).sum()
            yield float(loss)


def _stump_fitter(X: Matrix, codes: Array, classes: Array) -> Callable[[Array], tuple[Any, Array]]:
    """Fit stumps on columns that are sorted once."""
    cuts = Cuts(X, codes, len(classes))

    def fit_stump(weights: Array) -> tuple[DecisionStump, Array]:
        *split, wrong = cuts.best_stump(weights)
        return DecisionStump()._set_split(classes, X.shape[1], *split), wrong

    return fit_stump


def _tree_fitter(
    tree: DecisionTreeClassifier, X: Matrix, y: Array, random_state: Any
) -> Callable[[Array], tuple[Any, Array]]:
    """Fit deeper trees on columns that are sorted once."""
    refit, random = tree._refitter(X, y), check_random_state(random_state)

    def fit_tree(weights: Array) -> tuple[Any, Array]:
        learner, predicted = refit(weights, seed_of(random))
        return learner, predicted != y

    return fit_tree


def _clone_fitter(
    estimator: Any, X: Matrix, y: Array, random_state: Any
) -> Callable[[Array], tuple[Any, Array]]:
    """Fit copies of any learner, each with seeds of its own."""
    random = check_random_state(random_state)
    names = sorted(clone(estimator).get_params())
    seeded = [name for name in names if name.rpartition("__")[2] == "random_state"]

    def fit_clone(weights: Array) -> tuple[Any, Array]:
        learner = clone(estimator)
        learner.set_params(**{name: seed_of(random) for name in seeded})
        learner.fit(X, y, sample_weight=weights.copy())
        return learner, learner.predict(X) != y

    return fit_clone


def _class_scores(shares: Array) -> Array:
    """A vote counts 1 for its class and -1 / (q - 1) for each of the others."""
    n_classes = shares.shape[1]
    return (n_classes * shares - 1) / (n_classes - 1) if n_classes > 1 else np.zeros_like(shares)


def _decision(shares: Array) -> Array:
    return 2 * (shares[:, 1] - shares[:, 0]) if shares.shape[1] == 2 else _class_scores(shares)


def _probabilities(shares: Array) -> Array:
    return special.softmax(_class_scores(shares) / max(shares.shape[1] - 1, 1), axis=1)


def _margins(shares: Array, codes: Array) -> Array:
    is_true = codes[:, None] == np.arange(shares.shape[1])
    return shares[is_true] - np.where(is_true, 0, shares).max(axis=1)
