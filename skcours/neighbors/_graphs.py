"""The graph of each row's neighbours, in one call."""

from typing import Any

from scipy import sparse

from skcours._core.estimator.parameters import (
    ARRAY_LIKE,
    BOOLEAN,
    Integer,
    Kind,
    OneOf,
    Rules,
    check_arguments,
)
from skcours._core.estimator.public import public
from skcours._core.typing import Data, Matrix
from skcours.neighbors._base import NeighborsBase
from skcours.neighbors._unsupervised import MODE, RADIUS, NearestNeighbors

_RULES: Rules = {
    **NeighborsBase._rules,
    "X": [ARRAY_LIKE, Kind("a sparse matrix", sparse.issparse), NeighborsBase],
    "n_neighbors": [Integer(1)],
    "radius": [RADIUS],
    "mode": MODE,
    "include_self": [BOOLEAN, OneOf("auto")],
}


def _searcher(
    function: str, X: Data, mode: str, include_self: bool | str, **parameters: Any
) -> tuple[NearestNeighbors, Data]:
    """A model of the rows, and the queries that give their graph."""
    check_arguments(function, _RULES, X=X, mode=mode, include_self=include_self, **parameters)
    if isinstance(X, NeighborsBase):
        for name in ("metric", "p", "metric_params"):
            if parameters[name] != (own := getattr(X, name)):
                raise ValueError(
                    f"Got {parameters[name]} for {name}, while the estimator has {own}."
                )
    model = NearestNeighbors(**parameters).fit(X)
    has_loops = mode == "connectivity" if isinstance(include_self, str) else include_self
    return model, X if has_loops else None


@public
def kneighbors_graph(
    X: Data,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Matrix:
    """The directed graph from each row to its k nearest rows.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows, or a neighbour estimator of ours that was fitted on them.
    n_neighbors : int
        The number k of neighbours. Equal distances go to the lower row.
    mode : {"connectivity", "distance"}, default="connectivity"
        Whether the entries are ones or distances.
    metric, p, metric_params : optional
        As in :class:`KNeighborsClassifier`.
    include_self : bool or "auto", default=False
        Whether a row may be its own neighbour. With ``"auto"``, it may for ``"connectivity"``.
    n_jobs : int, default=None
        Accepted for compatibility.

    Returns
    -------
    sparse matrix of shape (n_samples, n_samples)
        In CSR, with each row's nearest neighbour first.

    Examples
    --------
    >>> from skcours.neighbors import kneighbors_graph
    >>> kneighbors_graph([[0], [1], [3]], 1, mode="distance").toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 2., 0.]])
    """
    parameters = {"metric": metric, "p": p, "metric_params": metric_params, "n_jobs": n_jobs}
    model, queries = _searcher(
        "kneighbors_graph", X, mode, include_self, n_neighbors=n_neighbors, **parameters
    )
    return model.kneighbors_graph(queries, mode=mode)


@public
def radius_neighbors_graph(
    X: Data,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Matrix:
    """The graph that joins the rows at a distance of at most `radius`.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows, or a neighbour estimator of ours that was fitted on them.
    radius : float
        The longest edge.
    mode, metric, p, metric_params, include_self, n_jobs : optional
        As in :func:`kneighbors_graph`.

    Returns
    -------
    sparse matrix of shape (n_samples, n_samples)
        In CSR.

    Examples
    --------
    >>> from skcours.neighbors import radius_neighbors_graph
    >>> radius_neighbors_graph([[0], [1], [3]], 2).toarray()
    array([[0., 1., 0.],
           [1., 0., 1.],
           [0., 1., 0.]])
    """
    parameters = {"metric": metric, "p": p, "metric_params": metric_params, "n_jobs": n_jobs}
    model, queries = _searcher(
        "radius_neighbors_graph", X, mode, include_self, radius=radius, **parameters
    )
    return model.radius_neighbors_graph(queries, mode=mode)
