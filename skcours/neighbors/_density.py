"""The Parzen estimate of a density."""

from math import log
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from skcours._core.cv.path import OneFitPath
from skcours._core.estimator.containers import as_dense
from skcours._core.estimator.parameters import (
    BOOLEAN,
    NON_NEGATIVE,
    POSITIVE,
    Integer,
    OneOf,
    check_arguments,
    check_parameters,
)
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import (
    FLOAT_DTYPES,
    check_input,
    check_queries,
    check_weights,
)
from skcours._core.neighbors.distances import Distances
from skcours._core.neighbors.search import NeighborSearch
from skcours._core.runtime.memory import check_memory
from skcours._core.typing import Array, Data
from skcours.neighbors._density_loops import KERNELS
from skcours.neighbors._window_sums import WindowSums
from skcours.neighbors._windows import draw_offsets, log_integral


@public
class KernelDensity(OneFitPath, BaseEstimator):
    """The Parzen estimate of a density: the mean of a window around each training row.

    With h the bandwidth and p the number of features::

        f(x) = Σ wᵢ k(d(x, xᵢ) / h) / (c hᵖ Σ wᵢ)

    where c makes the window integrate to 1 under the Euclidean distance. The sum is exact, and is
    taken in logarithms, so log f stays right where f itself underflows.

    Parameters
    ----------
    bandwidth : float, "scott" or "silverman", default=1.0
        The width h. The rules give n^(−1/(p+4)) and (n (p+2)/4)^(−1/(p+4)) for n rows of positive
        weight, and so suit columns of variance 1.
    algorithm : {"auto", "kd_tree", "ball_tree"}, default="auto"
        A hint that never changes the result.
    kernel : str, default="gaussian"
        The profile k(r): ``"gaussian"``, exp(−r²/2); ``"exponential"``, exp(−r); or, for r < 1
        only, ``"tophat"``, 1; ``"epanechnikov"``, 1 − r²; ``"linear"``, 1 − r; ``"cosine"``,
        cos(πr/2).
    metric : str, default="euclidean"
        Any name in ``sklearn.neighbors.BallTree.valid_metrics``. Under another than the Euclidean,
        f is a density only up to a factor.
    atol : float, default=0
        Has no effect.
    rtol : float, default=0
        Has no effect.
    breadth_first : bool, default=True
        Has no effect.
    leaf_size : int, default=40
        Has no effect.
    metric_params : dict, default=None
        Further arguments of the metric.

    Attributes
    ----------
    bandwidth_ : float
        The width h.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from skcours.neighbors import KernelDensity
    >>> model = KernelDensity(bandwidth=0.5).fit([[0], [1], [3]])
    >>> model.score_samples([[1], [1003]]).round(3).tolist()
    [-1.197, -2000001.324]
    """

    _rules = {
        "bandwidth": [POSITIVE, OneOf("scott", "silverman")],
        "algorithm": [OneOf("auto", "kd_tree", "ball_tree")],
        "kernel": [OneOf(*KERNELS)],
        "metric": [OneOf(*sorted(BallTree.valid_metrics))],
        "atol": [NON_NEGATIVE],
        "rtol": [NON_NEGATIVE],
        "breadth_first": [BOOLEAN],
        "leaf_size": [Integer(1)],
        "metric_params": [dict, None],
    }
    _path_parameters = frozenset({"bandwidth", "kernel"})

    def __init__(
        self,
        *,
        bandwidth: float | str = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.algorithm = algorithm
        self.kernel = kernel
        self.metric = metric
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.metric_params = metric_params

    @all_or_nothing
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Keep the training rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            At a given bandwidth, a weight of 2 repeats a row. A weight of 0 removes it.

        Returns
        -------
        self
            The fitted model.
        """
        check_parameters(self)
        if self.algorithm == "kd_tree" and self.metric not in KDTree.valid_metrics:
            raise ValueError(f"{self.metric!r} is an invalid metric for 'kd_tree'. Use 'auto'.")
        X = check_input(self, X, accept_sparse="csr", order="C", dtype=FLOAT_DTYPES)
        weights = None
        if sample_weight is not None:
            weights = check_weights(sample_weight, X.shape[0])
            X, weights = X if weights.all() else X[weights > 0], weights[weights > 0]
        self._fit_X, self._weights = X, weights
        self._metric, self._metric_params = self.metric, dict(self.metric_params or {})
        self._prepare()
        self._settle_path_parameters()
        return self

    def _prepare(self) -> None:
        space = Distances(self._fit_X, self._metric, self._metric_params)
        self._sums = WindowSums(NeighborSearch(space), self._weights)

    def _settle_path_parameters(self) -> None:
        n, p = self._fit_X.shape
        rules = {"scott": n, "silverman": n * (p + 2) / 4}
        h = self.bandwidth
        self.bandwidth_ = rules[h] ** (-1 / (p + 4)) if isinstance(h, str) else h

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_sums"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_fit_X" in state:
            self._prepare()

    def score_samples(self, X: Data) -> Array:
        """The logarithm of the density at each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_queries,)
            log f. It is −∞ only outside every window of a kernel without tails.
        """
        X = check_queries(self, X)
        h, p = float(self.bandwidth_), X.shape[1]
        return self._sums.log_means(X, self.kernel, h) - (log_integral(self.kernel, p) + p * log(h))

    def score(self, X: Data, y: Data = None) -> float:
        """The log-likelihood of the rows: the sum of ``score_samples(X)``. y is ignored."""
        return self.score_samples(X).sum()

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draw rows from the density. Their windows are Euclidean, whatever the metric.

        Parameters
        ----------
        n_samples : int, default=1
            How many.
        random_state : int, RandomState or None, default=None
            The source of the draws.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Training rows drawn by their weights, each moved by a draw from its window.
        """
        check_is_fitted(self)
        check_arguments("KernelDensity.sample", {"n_samples": [Integer(0)]}, n_samples=n_samples)
        n, p = self._fit_X.shape
        check_memory(24.0 * n_samples * p, f"Drawing {n_samples:,} rows", "Draw fewer at a time.")
        random = check_random_state(random_state)
        quantiles = random.uniform(size=n_samples)
        if self._weights is None:
            chosen = (quantiles * n).astype(np.intp)
        else:
            ends = (self._weights / self._weights.max()).cumsum()
            chosen = np.searchsorted(ends, quantiles * ends[-1])
        offsets = draw_offsets(self.kernel, (n_samples, p), random)
        return as_dense(self._fit_X[chosen]) + self.bandwidth_ * offsets

    @property
    def tree_(self) -> KDTree | BallTree:
        """A new scikit-learn tree of the rows of positive weight. The model does not use it."""
        check_is_fitted(self)
        is_kd = self.algorithm != "ball_tree" and self._metric in KDTree.valid_metrics
        if not isinstance(self._fit_X, np.ndarray):
            raise AttributeError("A model of sparse rows has no tree_.")
        return (KDTree if is_kd else BallTree)(
            self._fit_X, self.leaf_size, self._metric, self._weights, **self._metric_params
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
