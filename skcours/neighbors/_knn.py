"""Classification and regression by the k nearest rows."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags

from skcours._core.cv.path import OneFitPath
from skcours._core.estimator.containers import as_dense
from skcours._core.estimator.parameters import check_parameters
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import FLOAT_DTYPES, check_matrix, encode_labels
from skcours._core.runtime.machine import L3_BYTES
from skcours._core.runtime.slices import row_slices
from skcours._core.runtime.warning import warn
from skcours._core.typing import Array, Data
from skcours.neighbors._base import KNeighborsBase


def _class_votes(codes: Array, weights: Array, n_classes: int) -> Array:
    """For each row of neighbours' classes and weights, the total weight of each class."""
    cells = codes + n_classes * np.arange(len(codes))[:, None]
    return np.bincount(cells.ravel(), weights.ravel(), len(codes) * n_classes).reshape(
        -1, n_classes
    )


def class_shares(codes: Array, weights: Array, n_classes: int) -> Array:
    """Each class's share of the votes. Dividing by their own sum keeps every share within 1."""
    votes = _class_votes(codes, weights, n_classes)
    return votes / votes.sum(axis=1, keepdims=True)


def plurality(codes: Array, weights: Array, n_classes: int) -> Array:
    """The class of most weight in each row, the first among equals, in memory O(rows × k)."""
    step = max(codes.size, L3_BYTES // 32) // n_classes
    tables = (
        _class_votes(codes[rows], weights[rows], n_classes) for rows in row_slices(len(codes), step)
    )
    return np.concatenate([votes.argmax(axis=1) for votes in tables])


def weighted_sums(y: Array, indices: Array, weights: Array) -> Array:
    """Σⱼ weights[i, j] y[indices[i, j]] for each i, without a copy of y for each neighbour."""
    if y.ndim == 1:
        return (weights * y[indices]).sum(axis=1)
    starts = np.arange(0, indices.size + 1, indices.shape[1])
    return sparse.csr_array((weights.ravel(), indices.ravel(), starts), (len(indices), len(y))) @ y


class _OneSearchForEveryK(OneFitPath):
    """The k nearest rows are the first k of any larger number, whatever their weights."""

    _path_parameters = frozenset({"n_neighbors", "weights"})

    @classmethod
    def _respond_together(cls, models: Sequence[Any], method: str, X: Data) -> Iterator[Any]:
        distances, indices = max(models, key=lambda model: model.n_neighbors)._nearest(X)
        for model in models:
            k = model.n_neighbors
            yield getattr(model, f"_{method}_from")(distances[:, :k], indices[:, :k])


class KNeighborsVote(ClassifierMixin, KNeighborsBase):
    """The vote of the neighbours, whoever chooses their number."""

    def _fit_vote(self, X: Data, y: Data, *, multi_output: bool) -> None:
        check_parameters(self)
        X, y = self._check_rows(X, y, multi_output=multi_output)
        y = as_dense(y)
        if y.ndim == 2 and y.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected. Use ravel()."
            warn(message, DataConversionWarning)
        outputs = y.reshape(len(y), -1).T
        classes, codes = zip(*(encode_labels(y, min_classes=1) for y in outputs), strict=True)
        self._fit_rows(X)
        self.outputs_2d_ = len(outputs) > 1
        self.classes_: Any = list(classes) if self.outputs_2d_ else classes[0]
        self._codes = np.array(codes)

    def _outputs(self) -> list[tuple[Array, Array]]:
        """For each column of y, its classes and the class of each training row."""
        classes = self.classes_ if self.outputs_2d_ else [self.classes_]
        return list(zip(classes, self._codes, strict=True))

    def predict(self, X: Data) -> Array:
        """The class with the largest share among the neighbours; the first one among equals.

        With ``X=None``, each training row is predicted from the others.
        """
        return self._predict_from(*self._nearest(X))

    def _predict_from(self, distances: Array, indices: Array) -> Array:
        weights = self._vote_weights(distances)
        labels = [
            classes[plurality(codes[indices], weights, len(classes))]
            for classes, codes in self._outputs()
        ]
        return np.column_stack(labels) if self.outputs_2d_ else labels[0]

    def predict_proba(self, X: Data) -> Any:
        """The share of each class among the neighbours; a list of such arrays for several outputs.

        With ``X=None``, each training row is predicted from the others.
        """
        return self._predict_proba_from(*self._nearest(X))

    def _predict_proba_from(self, distances: Array, indices: Array) -> Any:
        weights = self._vote_weights(distances)
        shares = [
            class_shares(codes[indices], weights, len(classes))
            for classes, codes in self._outputs()
        ]
        return shares if self.outputs_2d_ else shares[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@public
class KNeighborsClassifier(_OneSearchForEveryK, KNeighborsVote):
    """Predict the class with the largest share among the k nearest training rows.

    The neighbours are exact: those of least float64 distance, with equal distances going to the
    lower row, whatever the algorithm.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number k of neighbours.
    weights : {"uniform", "distance"}, callable or None, default="uniform"
        With ``"distance"``, a neighbour weighs the inverse of its distance, and neighbours at
        distance 0 share all the weight. A callable maps an array of distances to weights.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        A hint that never changes the result. ``"auto"`` takes the cheaper of a fused scan and a
        k-d tree; both tree names ask for the k-d tree wherever the metric allows it.
    leaf_size : int, default=30
        Accepted for compatibility.
    p : float, default=2
        The order of the Minkowski distance: 1 is Manhattan and 2 is Euclidean.
    metric : str, callable or DistanceMetric, default="minkowski"
        Any name in ``sklearn.neighbors.VALID_METRICS``, or a function of two rows. With
        ``"precomputed"``, X holds the distances to the training rows; if it is sparse, only its
        stored entries can be neighbours.
    metric_params : dict, default=None
        Further arguments of the metric.
    n_jobs : int, default=None
        Accepted for compatibility. Threads follow ``OMP_NUM_THREADS`` and threadpoolctl.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list of them for several outputs
        The sorted labels.
    outputs_2d_ : bool
        Whether y had several columns.
    effective_metric_ : str or callable
        The metric in use, such as ``"euclidean"`` for ``"minkowski"`` with ``p=2``.
    effective_metric_params_ : dict
        Its arguments.
    n_samples_fit_ : int
        The number of training rows.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from skcours.neighbors import KNeighborsClassifier
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [3], [7]], ["a", "a", "b", "b"])
    >>> model.kneighbors([[2]], return_distance=False)
    array([[1, 2, 0]])
    >>> model.predict_proba([[2]]).round(2)
    array([[0.67, 0.33]])
    """

    @all_or_nothing
    def fit(self, X: Data, y: Data) -> Self:
        """Keep the training rows and their labels, which may have several columns."""
        self._fit_vote(X, y, multi_output=True)
        return self


@public
class KNeighborsRegressor(_OneSearchForEveryK, RegressorMixin, KNeighborsBase):
    """Predict the weighted mean of the targets of the k nearest training rows.

    The neighbours are exact: those of least float64 distance, with equal distances going to the
    lower row, whatever the algorithm.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number k of neighbours.
    weights, algorithm, leaf_size, p, metric, metric_params, n_jobs : optional
        As in :class:`KNeighborsClassifier`, with the same defaults.

    Attributes
    ----------
    effective_metric_ : str or callable
        The metric in use, such as ``"euclidean"`` for ``"minkowski"`` with ``p=2``.
    effective_metric_params_ : dict
        Its arguments.
    n_samples_fit_ : int
        The number of training rows.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from skcours.neighbors import KNeighborsRegressor
    >>> KNeighborsRegressor(2).fit([[0], [1], [3], [7]], [0, 10, 30, 70]).predict([[2.5]])
    array([20.])
    """

    @all_or_nothing
    def fit(self, X: Data, y: Data) -> Self:
        """Keep the training rows and their targets, which may have several columns."""
        check_parameters(self)
        X, y = self._check_rows(X, y, multi_output=True)
        self._y = check_matrix(y, "y", ensure_2d=False, dtype=FLOAT_DTYPES)
        self._fit_rows(X)
        return self

    def predict(self, X: Data) -> Array:
        """The neighbours' mean. With ``X=None``, each training row is predicted from the others."""
        return self._predict_from(*self._nearest(X))

    def _predict_from(self, distances: Array, indices: Array) -> Array:
        weights = self._vote_weights(distances)
        if self.weights in ("uniform", None):
            means = weighted_sums(self._y, indices, weights) / indices.shape[1]
            return means.astype(self._y.dtype, copy=False)
        return weighted_sums(self._y, indices, weights / weights.sum(axis=1, keepdims=True))
