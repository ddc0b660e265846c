"""What a model of centres does once they are found."""

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import Tags

from skcours._core.design.moments import ColumnMoments
from skcours._core.estimator.containers import cast_result
from skcours._core.estimator.validation import (
    check_no_overflow,
    check_queries,
    check_weights,
)
from skcours._core.kernels.kernel import Kernel
from skcours._core.pairwise.few import FEW_ROWS, kernel_block
from skcours._core.typing import Array, Data, Matrix
from skcours.cluster._kmeans.centred_rows import CentredRows, Coordinates
from skcours.cluster._restarts import (
    Descent,
)

_SQUARED_DISTANCE = Kernel("sqeuclidean")


class NearestCentre(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """A clustering in which each row belongs to the nearest of `cluster_centers_`."""

    def _adopt_on(
        self,
        X: Matrix,
        weights: Array,
        rows: CentredRows,
        centres: Array,
        run: Descent,
        moments: ColumnMoments,
    ) -> None:
        """Label all of X. The centres were found on `rows`, which are those of positive weight."""
        # Labels come from the centres as they are published, so that `predict` agrees with them.
        centres = rows.coordinates.inverse_transform(centres, X.dtype)
        if not weights.all():
            rows = CentredRows(X, weights, Coordinates.of(X, [centres]), len(centres))
        self._adopt(centres, run, *rows.label(rows.coordinates.transform(centres)), moments)

    def _adopt(
        self, centres: Array, run: Descent, labels: Array, within: Array, moments: ColumnMoments
    ) -> None:
        """Become the model with these centres, wherever the rows were summed."""
        with np.errstate(over="ignore"):
            self.total_sum_ = float(moments.total_weight * moments.variance.sum())
        check_no_overflow(self.total_sum_)
        self.cluster_centers_, self.labels_ = centres, labels
        self.within_sums_, self.inertia_ = within, float(within.sum())
        self.between_sum_ = max(self.total_sum_ - self.inertia_, 0.0)
        self.objective_curve_, self.n_iter_ = np.array(run.curve), len(run.curve)

    def fit_predict(self, X: Data, y: Data = None, sample_weight: Data = None) -> Array:
        """Find the clusters, and return ``labels_``. The parameters are those of ``fit``."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Data, y: Data = None, sample_weight: Data = None) -> Array:
        """Find the clusters, and return ``transform(X)``. The parameters are those of ``fit``."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Data) -> Array:
        """Give each row its nearest centre.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Positions in ``cluster_centers_``.
        """
        X = check_queries(self, X)
        if X.shape[0] <= FEW_ROWS and isinstance(X, np.ndarray):
            squares = kernel_block(_SQUARED_DISTANCE, X, self._checked_centres(X))
            if 1e-280 < squares.max() < 1e280:
                return squares.argmin(axis=1).astype(np.int32)
        rows, centres = self._beside_centres(X)
        return rows.assign(centres, labels_only=True).labels

    def transform(self, X: Data) -> Array:
        """Measure each row's distance to each centre.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters)
            Euclidean distances, not squared.
        """
        X = check_queries(self, X)
        rows, centres = self._beside_centres(X)
        squares = rows.squared_distances(centres)
        return cast_result(np.sqrt(squares, out=squares), X.dtype)

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """Minus the weighted sum of squared distances from rows to their nearest centres.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row.

        Returns
        -------
        float
            Higher is better.
        """
        rows, centres = self._beside_centres(check_queries(self, X), sample_weight)
        return -rows.assign(centres).inertia

    def _beside_centres(self, X: Matrix, sample_weight: Data = None) -> tuple[CentredRows, Array]:
        """Validated rows and the fitted centres, in common coordinates."""
        centres, weights = self._checked_centres(X), check_weights(sample_weight, X.shape[0])
        rows = CentredRows(X, weights, Coordinates.of(X, [centres]), len(centres))
        return rows, rows.coordinates.transform(centres)

    def _checked_centres(self, X: Matrix) -> Array:
        centres = np.asarray(self.cluster_centers_)
        if centres.ndim != 2 or centres.shape[1] != X.shape[1] or len(centres) == 0:
            raise ValueError(
                f"cluster_centers_ has shape {centres.shape}; expected (n_clusters, {X.shape[1]})."
            )
        return centres

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
