"""k-means that chooses k."""

from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from skcours._core.design.moments import column_moments
from skcours._core.estimator.parameters import Integer, check_parameters
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import FLOAT_DTYPES, check_input, check_weights
from skcours._core.kernels.kernel import check_resolution
from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.progress import Progress
from skcours._core.runtime.warning import warn
from skcours._core.typing import Data
from skcours.cluster._kmeans.base import NearestCentre
from skcours.cluster._kmeans.centred_rows import CentredRows, Coordinates
from skcours.cluster._kmeans.driver import check_room_for_centres
from skcours.cluster._kmeans.x_means_search import Search
from skcours.cluster._restarts import SHARED_RULES

# What a typical search costs, in passes over all the rows with the most centres.
_PASSES = 50


@public
class XMeans(NearestCentre):
    """k-means that chooses the number of clusters by the Bayesian information criterion.

    It seeks the partition of lowest ``BIC = −2 log L + k (p + 1) log n``. In the likelihood L each
    row belongs to its own cluster, and the clusters are round and normal, with one variance.
    Clusters are split in two by k-means up to `max_clusters`, and merged again where that pays.

    Parameters
    ----------
    min_clusters : int, default=1
        The least k.
    max_clusters : int, default=50
        The largest k that is tried, unless half the number of rows is less. Time grows with it.
    max_iter : int, default=300
        The most passes over the rows in one run of k-means.
    tol : float, default=1e-4
        A run stops when the mean squared move of the centres in one pass is at most ``tol`` times
        the mean squared distance from a row to its centre. With 0 it ends at a fixed point.
    verbose : int, default=0
        Whether to show progress.
    random_state : int, RandomState or None, default=None
        Seeds the splits.

    Attributes
    ----------
    n_clusters_ : int
        The chosen k. If it is near `max_clusters`, raise that, or the clusters are not round.
    bic_ : float
        Its BIC. Lower is better.
    cluster_counts_ : ndarray of shape (n_tried,)
        The values of k that the search met, rising.
    bic_curve_ : ndarray of shape (n_tried,)
        The lowest BIC found for each.
    cluster_centers_ : ndarray of shape (n_clusters_, n_features)
        The means.
    labels_ : ndarray of shape (n_samples,)
        The nearest centre of each row.
    inertia_, total_sum_, between_sum_ : float
        The within-cluster, total and between-cluster sums, as in `KMeans`.
    within_sums_ : ndarray of shape (n_clusters_,)
        Each cluster's part of ``inertia_``.
    objective_curve_ : ndarray of shape (n_iter_,)
        The within-cluster sum after each pass of the run that gave the chosen partition.
    n_iter_ : int
        The passes of that run.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had any.

    References
    ----------
    Pelleg and Moore, "X-means: extending k-means with efficient estimation of the number of
    clusters", ICML, 2000.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from skcours.cluster import XMeans
    >>> X, _ = make_blobs(600, n_features=5, centers=7, random_state=0)
    >>> XMeans(random_state=0).fit(X).n_clusters_
    7
    """

    _rules = {
        "min_clusters": [Integer(1)],
        "max_clusters": [Integer(1)],
        **{name: SHARED_RULES[name] for name in ("max_iter", "tol", "verbose", "random_state")},
    }

    def __init__(
        self,
        *,
        min_clusters: int = 1,
        max_clusters: int = 50,
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Find the clusters, and their number.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            How many times each row counts. In the BIC, weights whose mean is under 1 are scaled up
            to that. A row of weight 0 gets a label, and has no other effect.

        Returns
        -------
        self
            The fitted model.
        """
        check_parameters(self)
        X = check_input(self, X, accept_sparse="csr", dtype=FLOAT_DTYPES)
        weights = check_weights(sample_weight, X.shape[0])
        kept = weights > 0
        least, most = self._check_range(int(kept.sum()))
        counted = (X, weights) if kept.all() else (X[kept], weights[kept])
        coordinates = Coordinates.of(counted[0])
        check_room_for_centres(coordinates, most, X.dtype.itemsize, n_runs=4, n_at_once=1)
        check_memory(24.0 * most**2, f"Merging {most:,} clusters", "Lower max_clusters.")
        rows = CentredRows(*counted, coordinates, most, _PASSES)
        check_resolution(rows.rows)
        moments, rng = column_moments(rows.X, rows.weights), check_random_state(self.random_state)
        with Progress(type(self).__name__, self.verbose) as line:
            search = Search(rows, moments, rng, line.update, max_iter=self.max_iter, tol=self.tol)
            best = search.best(least, most)

        self._adopt_on(X, weights, rows, best.centres, best.run, moments)
        self.n_clusters_, self.bic_ = len(best.centres), best.bic
        self.cluster_counts_ = np.array(sorted(search.scores))
        self.bic_curve_ = np.array([search.scores[k] for k in self.cluster_counts_])
        if not best.run.converged:
            warn(
                f"XMeans was still moving after max_iter={self.max_iter} passes, at inertia "
                f"{self.inertia_:.6g}. Raise max_iter or tol.",
                ConvergenceWarning,
            )
        if self.n_clusters_ < least:
            warn(
                f"Number of distinct clusters ({self.n_clusters_}) found smaller than min_clusters "
                f"({least}). Possibly due to duplicate points in X.",
                ConvergenceWarning,
            )
        return self

    def _check_range(self, n_rows: int) -> tuple[int, int]:
        least, most = int(self.min_clusters), int(self.max_clusters)
        if most < least:
            raise ValueError(f"max_clusters={most} should be >= min_clusters={least}.")
        if n_rows < least:
            raise ValueError(f"n_samples={n_rows} should be >= min_clusters={least}.")
        return least, min(most, n_rows)
