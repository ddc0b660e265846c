"""The estimators that give the neighbours themselves."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import inf
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from skcours._core.cv.path import OneFitPath
from skcours._core.estimator.containers import csr_type
from skcours._core.estimator.parameters import (
    OneOf,
    Real,
    check_parameters,
)
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.neighbors.balls import sort_by_distance
from skcours._core.neighbors.search import Balls, check_ball_memory
from skcours._core.runtime.memory import total_memory
from skcours._core.typing import Array, Data, Matrix
from skcours.neighbors._base import NeighborsBase, check_mode

MODE = [OneOf("connectivity", "distance")]
RADIUS = Real(0, inf, "both")
# So many evenly spaced queries tell whether the balls of all will fit in memory.
_SAMPLE_ROWS = 128


@public
class NearestNeighbors(NeighborsBase):
    """Find the k nearest training rows of a query, or all those within a radius.

    Both searches are exact, and use one definition of the distance: a ball whose radius
    :meth:`kneighbors` gave for some row contains that row.

    Parameters
    ----------
    n_neighbors : int, default=5
        The default k of :meth:`kneighbors`.
    radius : float, default=1.0
        The default radius of :meth:`radius_neighbors`.
    algorithm, leaf_size, metric, p, metric_params, n_jobs : optional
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
    >>> from skcours.neighbors import NearestNeighbors
    >>> model = NearestNeighbors(n_neighbors=2).fit([[0], [1], [3], [7]])
    >>> model.kneighbors([[4]])
    (array([[1., 3.]]), array([[2, 1]]))
    >>> model.radius_neighbors([[4]], radius=3, return_distance=False)[0]
    array([1, 2, 3])
    """

    _rules = {**NeighborsBase._rules, "radius": [RADIUS, None]}

    def __init__(
        self,
        *,
        n_neighbors: int | None = 5,
        radius: float | None = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Data, y: Data = None) -> Self:
        """Keep the training rows; y is ignored."""
        check_parameters(self)
        self._fit_rows(self._check_rows(X))
        return self

    def radius_neighbors(
        self,
        X: Data = None,
        radius: Data = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """The training rows at a distance of at most `radius` from each query.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), default=None
            None stands for the training rows, none of which is then its own neighbour.
        radius : float or array-like of shape (n_queries,), default=None
            By default the model's.
        return_distance : bool, default=True
            Whether to return the distances too.
        sort_results : bool, default=False
            Put the nearest first, which needs `return_distance`. Otherwise the rows rise.

        Returns
        -------
        distances : ndarray of shape (n_queries,)
            An array for each query. Only if `return_distance`.
        indices : ndarray of shape (n_queries,)
            For each query, an array of positions among the training rows.
        """
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        parts = list(self._balls(X, radius, return_distance, sort_results))
        indices = _by_query(parts, "indices")
        return (_by_query(parts, "distances"), indices) if return_distance else indices

    def radius_neighbors_graph(
        self,
        X: Data = None,
        radius: Data = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Matrix:
        """The result of :meth:`radius_neighbors` as CSR, of shape (n_queries, n_samples_fit).

        Its entries are 1 if `mode` is ``"connectivity"``, and the distances if ``"distance"``.
        Only the distances can be sorted.
        """
        check_mode(mode)
        weighted = mode == "distance"
        parts = list(self._balls(X, radius, weighted, sort_results and weighted))
        counts = np.concatenate([np.diff(part.starts) for part in parts])
        indices = np.concatenate([part.indices for part in parts])
        values = np.concatenate([p.distances for p in parts]) if weighted else np.ones(len(indices))
        shape = len(counts), self.n_samples_fit_
        return csr_type()((values, indices, np.append(0, counts.cumsum())), shape=shape)

    def _balls(self, X: Data, radius: Data, with_distances: bool, sort: bool) -> Iterator[Balls]:
        if "_fit_X" not in vars(self):
            check_is_fitted(self, "_fit_X")
        queries = self._search.space.Y if X is None else self._check_rows(X, reset=False)
        n_queries = queries.shape[0]
        radii = _check_radii(self.radius if radius is None else radius, n_queries)
        if n_queries > _SAMPLE_ROWS and 16.0 * n_queries * self.n_samples_fit_ > total_memory():
            sample = np.linspace(0, n_queries - 1, _SAMPLE_ROWS).astype(int)
            found = self._search.within(queries[sample], radii[sample], with_distances=False)
            n_found = sum(len(balls.indices) for _, balls in found)
            check_ball_memory(n_found / _SAMPLE_ROWS * n_queries, n_queries)
        for rows, balls in self._search.within(queries, radii, with_distances=with_distances):
            if X is None:
                balls = balls.only(balls.indices != balls.owners + rows.start)
            if sort:
                sort_by_distance(*balls)
            yield balls


def _check_radii(radius: Data, n_queries: int) -> Array:
    radii = np.asarray(radius, float)
    if radii.shape not in {(), (n_queries,)} or not (radii >= 0).all():
        raise ValueError(
            f"radius must be >= 0: one number, or one for each of the {n_queries} queries. "
            f"Got radius == {radius!r}."
        )
    return np.full(n_queries, radii)


def _by_query(parts: Sequence[Balls], field: str) -> Array:
    """An array of objects, each of which is one query's piece of a field."""
    pieces = [
        values[start:stop]
        for part in parts
        for values in [getattr(part, field)]
        for start, stop in pairwise(part.starts.tolist())
    ]
    return np.fromiter(pieces, object, len(pieces))


@public
class KNeighborsTransformer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, OneFitPath, NeighborsBase
):
    """Turn rows into the sparse graph of their k nearest training rows.

    It is the first step of a pipeline whose next takes ``metric="precomputed"``. Each row of the
    graph has its nearest neighbour first, and equal distances go to the lower row.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether the entries are distances or ones.
    n_neighbors : int, default=5
        The number k of neighbours. With ``"distance"`` there is one more, since each training row
        is its own nearest.
    algorithm, leaf_size, metric, p, metric_params, n_jobs : optional
        As in :class:`KNeighborsClassifier`, with the same defaults.

    Attributes
    ----------
    effective_metric_ : str or callable
        The metric in use, such as ``"euclidean"`` for ``"minkowski"`` with ``p=2``.
    effective_metric_params_ : dict
        Its arguments.
    n_samples_fit_ : int
        The number of training rows, and so of the graph's columns.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from skcours.neighbors import KNeighborsTransformer
    >>> KNeighborsTransformer(n_neighbors=1).fit([[0], [1], [3], [7]]).transform([[6]]).toarray()
    array([[0., 0., 3., 1.]])
    """

    _rules = {**NeighborsBase._rules, "mode": MODE}
    _path_parameters = frozenset({"n_neighbors"})

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Data, y: Data = None) -> Self:
        """Keep the training rows; y is ignored."""
        check_parameters(self)
        self._fit_rows(self._check_rows(X))
        return self

    def transform(self, X: Data) -> Matrix:
        """The graph from these rows to the training rows, as CSR."""
        return self.kneighbors_graph(X, self._n_stored, self.mode)

    @property
    def _n_stored(self) -> Any:
        return self.n_neighbors and self.n_neighbors + (self.mode == "distance")

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_

    @classmethod
    def _respond_together(cls, models: Sequence[Self], method: str, X: Data) -> Iterator[Any]:
        """The k nearest rows are the first k of any larger number."""
        distances, indices = models[0]._nearest(X, max(model._n_stored for model in models))
        for model in models:
            k = model._n_stored
            yield model._graph_of(distances[:, :k], indices[:, :k], model.mode)
