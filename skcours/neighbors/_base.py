"""What the neighbour estimators share: the metric, the search and the weights."""

import numbers
from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.neighbors import VALID_METRICS, BallTree, KDTree
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_non_negative

from skcours._core.estimator.containers import csr_type
from skcours._core.estimator.parameters import CALLABLE, N_JOBS, Integer, OneOf, Real, Rules
from skcours._core.estimator.validation import FLOAT_DTYPES, check_input
from skcours._core.neighbors.distances import METRIC_RULES, Distances
from skcours._core.neighbors.search import Neighbors, NeighborSearch
from skcours._core.runtime.warning import warn
from skcours._core.typing import Array, Data, Matrix

_MINKOWSKI_NAMES = {1: "manhattan", 2: "euclidean", inf: "chebyshev"}
_ROW_CHECKS: dict[str, Any] = {"accept_sparse": "csr", "order": "C", "dtype": FLOAT_DTYPES}


def check_mode(mode: str) -> None:
    """Raise unless this names what the entries of a graph may be."""
    if mode not in {"connectivity", "distance"}:
        raise ValueError(
            'Unsupported mode, must be one of "connectivity", or "distance" but got '
            f'"{mode}" instead'
        )


class DistanceEstimator(BaseEstimator):
    """An estimator with the parameters `metric`, `p` and `metric_params`."""

    metric: Any
    p: float | None
    metric_params: dict[str, Any] | None

    _rules: Rules = {
        "metric": METRIC_RULES,
        "p": [Real(0, inf, "right"), None],
        "metric_params": [dict, None],
    }

    def _check_rows(self, X: Data, y: Data = "no_validation", **options: Any) -> Any:
        """Validated rows, or distances if they are precomputed; with y if it is given."""
        if isinstance(X, KDTree | BallTree):
            X = np.asarray(X.data)
        elif isinstance(X, NeighborsBase):
            check_is_fitted(X, "_fit_X")
            X = X._fit_X
        if (
            self.metric == "precomputed"
            and sparse.issparse(X)
            and X.format in {"dok", "bsr", "dia"}
        ):
            raise TypeError(
                f"A graph of distances in {X.format.upper()} format is not supported due to its "
                "handling of explicit zeros, which are neighbours. Use CSR."
            )
        finite = "allow-nan" if self.metric == "nan_euclidean" else True
        checked = check_input(self, X, y, **_ROW_CHECKS, ensure_all_finite=finite, **options)
        if self.metric == "precomputed":
            X = checked[0] if isinstance(checked, tuple) else checked
            check_non_negative(X, "precomputed distance matrix")
            if options.get("reset", True) and X.shape[0] != X.shape[1]:
                raise ValueError(
                    "Precomputed matrix must be square. "
                    f"Input is a {X.shape[0]}x{X.shape[1]} matrix."
                )
        return checked

    def _settle_metric(self) -> None:
        """Set `effective_metric_` and `effective_metric_params_`."""
        metric, parameters = self.metric, dict(self.metric_params or {})
        if "p" in parameters and self.p is not None:
            message = "Parameter p is found in metric_params, so the estimator's own is ignored."
            warn(message, SyntaxWarning)
        if metric in ("minkowski", "p"):
            p, w = parameters.pop("p", self.p), parameters.pop("w", None)
            if p is None:
                raise ValueError("The Minkowski metric needs p, here or in `metric_params`.")
            if w is None and p in _MINKOWSKI_NAMES:
                metric = _MINKOWSKI_NAMES[p]
            else:
                parameters |= {"p": p, "w": w}
        self.effective_metric_, self.effective_metric_params_ = metric, parameters

    def _distances_to(self, rows: Matrix) -> Distances:
        return Distances(rows, self.effective_metric_, self.effective_metric_params_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        return tags


class NeighborsBase(DistanceEstimator):
    """The search behind every neighbour estimator."""

    n_neighbors: int | None
    algorithm: str

    _rules: Rules = {
        **DistanceEstimator._rules,
        "n_neighbors": [Integer(1), None],
        "algorithm": [OneOf("auto", "ball_tree", "kd_tree", "brute")],
        "leaf_size": [Integer(1)],
        "n_jobs": N_JOBS,
    }

    def _fit_rows(self, X: Matrix) -> None:
        self._settle_metric()
        self._check_algorithm(X)
        self._fit_X, self.n_samples_fit_ = X, X.shape[0]
        self._search = NeighborSearch(self._distances_to(X), self.algorithm)

    def _check_algorithm(self, X: Matrix) -> None:
        """Refuse or warn where scikit-learn does."""
        metric, algorithm = self.metric, self.algorithm
        tree = algorithm.endswith("tree")
        if algorithm == "kd_tree" and callable(metric):
            raise ValueError(f"kd_tree does not support callable metric {metric!r}.")
        if tree and isinstance(metric, str) and metric not in VALID_METRICS[algorithm]:
            raise ValueError(f"Metric {metric!r} not valid with {algorithm=}. Use 'auto'.")
        if metric == "minkowski" and self.effective_metric_params_.get("p", 1) < 1:
            if tree:
                raise ValueError(
                    f'algorithm="{algorithm}" does not support 0 < p < 1 for the Minkowski metric.'
                )
            warn("For 0 < p < 1, Minkowski metrics are not distances.")
        if tree and sparse.issparse(X):
            warn("Search cannot use tree with sparse input, and scans.")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_search"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_fit_X" in state:
            self._search = NeighborSearch(self._distances_to(self._fit_X), self.algorithm)

    @property
    def _default_k(self) -> int | None:
        return self.n_neighbors

    def _nearest(self, X: Data, n_neighbors: int | None = None) -> Neighbors:
        if "_fit_X" not in vars(self):
            check_is_fitted(self, "_fit_X")
        k = self._default_k if n_neighbors is None else n_neighbors
        if not isinstance(k, numbers.Integral):
            raise TypeError(f"n_neighbors does not take {type(k)} value, enter integer value.")
        if k <= 0:
            raise ValueError(f"Expected n_neighbors > 0. Got {k}.")
        X = None if X is None else self._check_rows(X, reset=False)
        if k + (X is None) > self.n_samples_fit_:
            raise ValueError(
                f"Expected n_neighbors {'<' if X is None else '<='} n_samples_fit, but "
                f"n_neighbors = {k}, n_samples_fit = {self.n_samples_fit_}, "
                f"n_samples = {self.n_samples_fit_ if X is None else X.shape[0]}"
            )
        return self._search.nearest_others(int(k)) if X is None else self._search.nearest(X, int(k))

    def kneighbors(
        self, X: Data = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The nearest training rows, nearest first. Equal distances go to the lower row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), default=None
            None stands for the training rows, none of which is then its own neighbour.
        n_neighbors : int, default=None
            How many; by default the model's.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only if `return_distance`.
        indices : ndarray of shape (n_queries, n_neighbors)
            Positions among the training rows.
        """
        found = self._nearest(X, n_neighbors)
        return tuple(found) if return_distance else found.indices

    def kneighbors_graph(
        self, X: Data = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Matrix:
        """The result of :meth:`kneighbors` as a CSR matrix of shape (n_queries, n_samples_fit).

        Its entries are 1 if `mode` is ``"connectivity"``, and the distances if ``"distance"``.
        """
        check_mode(mode)
        return self._graph_of(*self._nearest(X, n_neighbors), mode)

    def _graph_of(self, distances: Array, indices: Array, mode: str) -> Matrix:
        values = distances.flatten() if mode == "distance" else np.ones(indices.size)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        return csr_type()(
            (values, indices.flatten(), starts), shape=(len(indices), self.n_samples_fit_)
        )


class KNeighborsBase(NeighborsBase):
    """An estimator that predicts from its neighbours, with weights."""

    _rules: Rules = {
        **NeighborsBase._rules,
        "weights": [OneOf("uniform", "distance"), CALLABLE, None],
    }

    def __init__(
        self,
        n_neighbors: int | None = 5,
        *,
        weights: str | Callable | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def _vote_weights(self, distances: Array) -> Array:
        """The weight of each neighbour; those of a query have a sum other than 0."""
        if callable(self.weights):
            # It may write to its argument, whose distances serve other numbers of neighbours too.
            weights = np.asarray(self.weights(distances.copy()), dtype=float)
            if not np.isfinite(weights).all():
                raise ValueError("The `weights` function returned NaN or infinity.")
            if not weights.sum(axis=1).all():
                raise ValueError("All neighbors of some sample get zero weights from `weights`.")
            return weights
        weights = np.ones_like(distances)
        if self.weights == "distance":
            # Relative to the nearest, so that nothing overflows and rows at distance 0 take all.
            nearest = distances[:, :1]
            np.divide(nearest, distances, out=weights, where=distances > nearest)
        return weights

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
