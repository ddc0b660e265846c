"""k-means."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from skcours._core.design.moments import ColumnMoments, column_moments
from skcours._core.estimator.parameters import ARRAY_LIKE, BOOLEAN, CALLABLE, check_parameters
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import (
    FLOAT_DTYPES,
    check_input,
    check_matrix,
    check_weights,
)
from skcours._core.kernels.kernel import check_resolution
from skcours._core.runtime import machine
from skcours._core.runtime.threads import thread_count
from skcours._core.runtime.warning import warn
from skcours._core.typing import Array, Data, Matrix
from skcours.cluster._kmeans.base import NearestCentre
from skcours.cluster._kmeans.centred_rows import CentredRows, Coordinates
from skcours.cluster._kmeans.driver import check_room_for_centres, run_kmeans
from skcours.cluster._restarts import (
    SHARED_RULES,
    START_NAMES,
    Start,
    best_descent,
    check_enough_rows,
    check_partition,
    count_runs,
    draw_starts,
)

# What the seeding and the iterations of a typical run cost, in passes over all the rows.
_PASSES_PER_RUN = 20


@public
class KMeans(NearestCentre):
    """Partition rows around k means.

    It seeks a local minimum of the within-cluster sum Σᵢ wᵢ ‖xᵢ − m(i)‖², where m(i) is the
    centre of the cluster of row i. On float64 rows, and from one start or seed, Lloyd's algorithm
    gives scikit-learn's clusters, unless rounding decides a tie or a cluster empties.

    Parameters
    ----------
    n_clusters : int, default=8
        The number k of clusters.
    init : {"k-means++", "random", "random_partition"}, callable or array-like, default="k-means++"
        The start: greedy k-means++, k rows at random, or k random groups of equal size. An array
        of shape (n_clusters, n_features) gives the centres, and one of shape (n_samples,) a
        partition, with labels from 0 to k − 1. A function is called as
        ``init(X, n_clusters, random_state=...)`` and returns either.
    n_init : "auto" or int, default="auto"
        The number of starts, of which the best is kept. "auto" is 1 for k-means++ or an array,
        and otherwise 10.
    max_iter : int, default=300
        The most passes over the rows in one run.
    tol : float, default=1e-4
        A run stops when the squared moves of the centres in one pass add up to at most ``tol``
        times the mean variance of the columns. With 0 it ends at a fixed point.
    verbose : int, default=0
        Whether to show progress.
    random_state : int, RandomState or None, default=None
        Seeds the starts.
    copy_x : bool, default=True
        Has no effect: X is never changed.
    algorithm : {"lloyd", "elkan", "online", "hartigan"}, default="lloyd"
        "lloyd" updates the means after each pass, and "elkan" is another name for it. "online"
        moves each row in turn to its closest mean and updates the means at once. "hartigan" moves
        a row whenever that lowers the objective, which escapes many fixed points of the others.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The means.
    labels_ : ndarray of shape (n_samples,)
        The nearest centre of each row; of equally near ones, the first.
    inertia_ : float
        The within-cluster sum.
    within_sums_ : ndarray of shape (n_clusters,)
        Each cluster's part of ``inertia_``.
    total_sum_ : float
        The weighted sum of squared distances to the overall mean.
    between_sum_ : float
        ``total_sum_ - inertia_``: at a fixed point, Σₗ Wₗ ‖mₗ − x̄‖² with Wₗ a cluster's weight.
    objective_curve_ : ndarray of shape (n_iter_,)
        The within-cluster sum after each pass of the best run.
    n_iter_ : int
        The passes of that run.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had any.

    References
    ----------
    Lloyd, "Least squares quantization in PCM", IEEE Transactions on Information Theory 28, 1982.

    Arthur and Vassilvitskii, "k-means++: the advantages of careful seeding", SODA, 2007.

    Hamerly, "Making k-means even faster", SIAM International Conference on Data Mining, 2010.

    Telgarsky and Vattani, "Hartigan's method: k-means clustering without Voronoi", AISTATS, 2010.

    Examples
    --------
    >>> from skcours.cluster import KMeans
    >>> X = [[0.0], [1.0], [10.0], [11.0]]
    >>> model = KMeans(2, init=[0, 1, 1, 1], algorithm="online").fit(X)
    >>> model.labels_.tolist(), model.cluster_centers_.tolist()
    ([0, 0, 1, 1], [[0.5], [10.5]])
    >>> model.inertia_, model.between_sum_
    (1.0, 100.0)
    """

    _rules = SHARED_RULES | {"init": [START_NAMES, CALLABLE, ARRAY_LIKE], "copy_x": [BOOLEAN]}

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm

    @all_or_nothing
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight 0 gets a label, and has no other effect.

        Returns
        -------
        self
            The fitted model.
        """
        check_parameters(self)
        X = check_input(self, X, accept_sparse="csr", dtype=FLOAT_DTYPES)
        weights = check_weights(sample_weight, X.shape[0])
        check_enough_rows(X.shape[0], self.n_clusters)
        n_clusters, kept = int(self.n_clusters), weights > 0
        starts = self._starts(X, weights)
        counted = (X, weights) if kept.all() else (X[kept], weights[kept])
        given = (start.centres for start in starts if start.centres is not None)
        coordinates = Coordinates.of(counted[0], given)
        check_room_for_centres(
            coordinates, n_clusters, X.dtype.itemsize, len(starts), thread_count()
        )
        rows = CentredRows(*counted, coordinates, n_clusters, _PASSES_PER_RUN * len(starts))
        check_resolution(rows.rows)
        moments = column_moments(rows.X, rows.weights)

        run = partial(
            run_kmeans,
            rows,
            n_clusters=n_clusters,
            algorithm=self.algorithm,
            max_iter=self.max_iter,
            max_shift=self._max_shift(moments, X.shape[1]),
        )
        # Threads overlap only the compiled part of a pass, and contend for the rest.
        compiled = rows.pass_cost - 20 * machine.CALL_COST
        parallel = machine.repays_threads(_PASSES_PER_RUN * len(starts) * compiled)
        best = best_descent(self, run, starts, parallel=parallel)
        self._adopt_on(X, weights, rows, best.solution, best, moments)
        self._warn_of_empty_clusters(np.bincount(self.labels_, weights))
        return self

    def _max_shift(self, moments: ColumnMoments, n_features: int) -> float:
        """`tol` in the units of the data, whose empty columns `moments` may leave out."""
        return self.tol * moments.variance.sum() / n_features

    def _warn_of_empty_clusters(self, masses: Array) -> None:
        if (n_found := np.count_nonzero(masses)) < self.n_clusters:
            warn(
                f"Number of distinct clusters ({n_found}) found smaller than n_clusters "
                f"({self.n_clusters}). Possibly due to duplicate points in X.",
                ConvergenceWarning,
            )

    def _starts(self, X: Matrix, weights: Array) -> list[Start]:
        kept = weights > 0
        if isinstance(self.init, str):
            return draw_starts(self, weights[kept])
        rng = check_random_state(self.random_state)
        given = (
            self.init(X, self.n_clusters, random_state=rng) if callable(self.init) else self.init
            for _ in range(count_runs(self))
        )
        return [self._check_start(start, X.shape[1], kept) for start in given]

    def _check_start(self, start: Data, n_features: int, kept: Array) -> Start:
        start = check_matrix(start, "init", ensure_2d=False)
        if start.ndim == 1:
            return check_partition(start, self.n_clusters, kept)
        mismatch = f"The shape of the initial centers {start.shape} does not match the number of"
        if start.shape[0] != self.n_clusters:
            raise ValueError(f"{mismatch} clusters {self.n_clusters}.")
        if start.shape[1] != n_features:
            raise ValueError(f"{mismatch} features of the data {n_features}.")
        return Start(centres=start)
