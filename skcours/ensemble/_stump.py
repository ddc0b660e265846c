"""A tree of one split."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import check_input, check_weights, encode_labels
from skcours._core.typing import Array, Data, Matrix
from skcours.ensemble._columns import STUMP_INPUT, STUMP_TRAINING, as_shares, weighted_rows
from skcours.ensemble._cuts import Cuts


@public
class DecisionStump(ClassifierMixin, BaseEstimator):
    """Classify by one threshold on one column.

    Among all midpoints of two neighbouring values of a column, it takes the one that minimises
    the weighted Gini impurity ``Σ_sides W (1 - Σ_classes share²)``, where W is the weight on a
    side. Ties go to the lowest column, then to the lowest threshold. Each side answers with its
    heaviest class. This is the default learner of `AdaBoostClassifier`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    n_classes_ : int
        Their number.
    feature_ : int
        The column that is tested.
    threshold_ : float
        A row goes to the second side if its value exceeds this. It is infinite if there is
        nothing to split: one class, or only constant columns.
    shares_ : ndarray of shape (2, n_classes)
        The classes' shares of the weight up to the threshold, and above it.
    feature_importances_ : ndarray of shape (n_features_in_,)
        1 for the tested column and 0 for the others.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had names that are all strings.

    Examples
    --------
    >>> from skcours.ensemble import DecisionStump
    >>> stump = DecisionStump().fit([[5, 1], [4, 2], [5, 4], [4, 8]], ["a", "a", "b", "b"])
    >>> stump.feature_, stump.threshold_
    (1, 3.0)
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.poor_score = True
        return tags

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Find the best split.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. Rows of weight 0 are left out.

        Returns
        -------
        self
            The fitted stump.
        """
        X, y = check_input(self, X, y, **STUMP_TRAINING)
        classes, codes = encode_labels(y, min_classes=1)
        weights = as_shares(check_weights(sample_weight, len(y)))
        X, codes, weights = weighted_rows(X, codes, weights)
        *split, _ = Cuts(X, codes, len(classes)).best_stump(weights)
        return self._set_split(classes, X.shape[1], *split)

    def _set_split(self, classes: Array, n_features: int, *split: Any) -> Self:
        self.classes_, self.n_classes_, self.n_features_in_ = classes, len(classes), n_features
        self.feature_, self.threshold_, self.shares_, self._record = split
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"_record": None} | state if "shares_" in state else state)

    @property
    def feature_importances_(self) -> Array:
        """1 for the tested column and 0 for the others."""
        check_is_fitted(self)
        importances = np.zeros(self.n_features_in_)
        importances[self.feature_] = self.threshold_ < np.inf
        return importances

    def _sides(self, X: Matrix) -> Array:
        column = (
            X[:, [self.feature_]].toarray()[:, 0] if sparse.issparse(X) else X[:, self.feature_]
        )
        return (column > self.threshold_).astype(np.intp)

    def _predict_codes(self, X: Matrix) -> Array:
        """The positions in `classes_` of the predictions for a validated X."""
        return self.shares_.argmax(axis=1)[self._sides(X)]

    def predict(self, X: Data) -> Array:
        """Predict the heaviest class on each row's side.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        check_is_fitted(self)
        return self.classes_[self._predict_codes(check_input(self, X, reset=False, **STUMP_INPUT))]

    def predict_proba(self, X: Data) -> Array:
        """Give the classes' shares on each row's side.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        check_is_fitted(self)
        return self.shares_[self._sides(check_input(self, X, reset=False, **STUMP_INPUT))]
