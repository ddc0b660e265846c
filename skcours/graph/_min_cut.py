"""The lightest cut of a graph, by contracting edges that no lighter cut can cross."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skcours._core.estimator.public import public
from skcours._core.neighbors.similarity import row_of_each_entry, without_loops
from skcours._core.runtime.memory import check_memory
from skcours._core.typing import Array, Data
from skcours.graph._ordering import maximum_adjacency_order
from skcours.graph._weights import check_graph, degrees_of


@public
def min_cut(W: Data) -> tuple[float, Array]:
    """The split of the vertices in two whose :func:`cut` is least.

    Nothing balances the two sides, so one is often a single outlier. That is the fault that
    :func:`normalized_cut` corrects. The answer is exact, by the method of Nagamochi and Ibaraki
    (1992), "Computing edge-connectivity in multigraphs and capacitated graphs".

    Parameters
    ----------
    W : {array-like, sparse matrix} of shape (n_vertices, n_vertices)
        Symmetric, non-negative weights, on at least two vertices. The diagonal is ignored.

    Returns
    -------
    value : float
        The total weight of the edges between the sides; 0 if the graph is not connected.
    labels : ndarray of shape (n_vertices,)
        0 on the side of the first vertex, and 1 on the other.

    Examples
    --------
    >>> from skcours.graph import min_cut
    >>> value, labels = min_cut([[0, 4, 1], [4, 0, 2], [1, 2, 0]])
    >>> value, labels.tolist()
    (3.0, [0, 0, 1])
    """
    W = check_graph(W)
    if W.shape[0] < 2:
        raise ValueError("A cut needs at least 2 vertices; W has 1.")
    n_edges = W.nnz if sparse.issparse(W) else np.count_nonzero(W)
    check_memory(
        56.0 * n_edges, f"The minimum cut of {n_edges // 2:,} edges", "Use a neighbour graph."
    )
    value, side = _lightest_side(without_loops(sparse.csr_array(W)))
    return value, (side != side[0]).astype(np.int32)


def _lightest_side(W: sparse.csr_array) -> tuple[float, Array]:
    """A vertex of the contracted graph is a set of vertices, and its degree is their cut."""
    n_components, components = connected_components(W, directed=False)
    if n_components > 1:
        return 0.0, components == components[0]
    least, groups = np.inf, np.arange(W.shape[0])
    while W.shape[0] > 1:
        # Invariant: a cut that is lighter than `least`, if there is one, is a cut of W.
        degrees = degrees_of(W)
        if degrees.min() < least:
            least, side = float(degrees.min()), groups == degrees.argmin()
        merged = _inseparable_groups(W, degrees, least)
        members = sparse.csr_array((np.ones(len(merged)), merged, np.arange(len(merged) + 1)))
        W, groups = without_loops(members.T.tocsr() @ W @ members), merged[groups]
    return least, side


def _inseparable_groups(W: sparse.csr_array, degrees: Array, least: float) -> Array:
    """Groups of vertices that some cut below `least` leaves whole, if there is any such cut."""
    # Every cut between a vertex and the one before it weighs at least the vertex's attachment.
    # That of the last is its degree, whatever rounding says, so each round merges two vertices.
    order, attachments = maximum_adjacency_order(W)
    attachments[-1] = np.inf
    places = np.flatnonzero(attachments >= least)
    # A vertex can follow one neighbour that holds half its degree, and no cut grows by that. This
    # test of Padberg and Rinaldi (1990) contracts a chain or a ring at once.
    rows = row_of_each_entry(W)
    heavy = np.flatnonzero(W.data >= degrees[rows] / 2)
    heavy = heavy[np.unique(rows[heavy], return_index=True)[1]]
    ends = np.r_[order[places], rows[heavy]], np.r_[order[places - 1], W.indices[heavy]]
    links = sparse.csr_array((np.ones(len(ends[0])), ends), W.shape)
    return connected_components(links, directed=False)[1]
