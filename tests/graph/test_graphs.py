from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import cdist

from skcours.graph import cut, full_graph, knn_graph, local_scales, normalized_cut, threshold_graph

FIVE_VERTICES = np.array(
    [[0, 2, 0, 0, 6], [2, 0, 3, 0, 0], [0, 3, 0, 5, 1], [0, 0, 5, 0, 0], [6, 0, 1, 0, 0]]
)
SIMILARITIES = {
    "rbf": lambda X: np.exp(-0.5 * cdist(X, X) ** 2),
    "laplacian": lambda X: np.exp(-0.5 * cdist(X, X, "cityblock")),
    "linear": lambda X: X @ X.T,
}


def chosen(closeness, k):
    """Whether j is among the k closest other rows of i."""
    order = np.argsort(np.diag(np.full(len(closeness), np.inf)) - closeness, kind="stable")
    return np.argsort(order) < k


@given(
    st.sampled_from(sorted(SIMILARITIES)),
    st.sampled_from(["dense", "sparse", "precomputed", "callable"]),
    st.integers(1, 29),
    st.integers(0, 2**16),
)
def test_graphs_equal_their_definitions(kernel, form, k, seed):
    X = np.random.default_rng(seed).integers(-4, 5, (30, 3)) / 4
    if kernel == "rbf":
        X += np.random.default_rng(seed).normal(size=X.shape)
    S = SIMILARITIES[kernel](X)
    W = np.maximum(S - np.diag(S.diagonal()), 0)
    data, options = X, {"kernel": kernel, "gamma": 0.5}
    if form == "sparse":
        data = sparse.coo_matrix(X)
    elif form == "precomputed":
        data, options = S, {"kernel": "precomputed"}
    elif form == "callable":
        data = np.arange(30)[:, None]
        options = {"kernel": lambda a, b: S[a.astype(int), b.T.astype(int)]}

    picks = chosen(S, k)
    assert_allclose(full_graph(data, **options), W)
    assert_allclose(threshold_graph(data, 0.25, **options).toarray(), W * (W >= 0.25))
    for mutual, edges in [(False, picks | picks.T), (True, picks & picks.T)]:
        graph = knn_graph(data, k, mutual=mutual, **options)
        assert_allclose(graph.toarray(), W * edges)
        assert graph.nnz == np.count_nonzero(W * edges)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_local_scaling_needs_no_unit(scale):
    X = np.random.default_rng(0).normal(size=(40, 2))
    distances = cdist(X, X)
    scales = np.sort(distances)[:, 7]
    W = np.exp(-(distances**2) / np.outer(scales, scales)) - np.eye(40)
    picks = chosen(-distances, 4)
    assert_allclose(local_scales(X * scale), scales * scale)
    assert_allclose(full_graph(X * scale, gamma="local"), W)
    assert_allclose(knn_graph(X * scale, 4, gamma="local").toarray(), W * (picks | picks.T))


def test_copies_have_a_positive_local_scale():
    X = np.repeat([[0], [2], [7]], [50, 3, 1], axis=0)
    assert_array_equal(local_scales(X, 2), np.repeat([2, 2, 5], [50, 3, 1]))
    assert_array_equal(local_scales(np.zeros((9, 1))), 1)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="n_neighbors = 3"):
        knn_graph(np.eye(3), 3)
    with pytest.raises(ValueError, match="needs the 'rbf'"):
        full_graph(np.eye(9), kernel="poly", gamma="local")
    with pytest.raises(ValueError, match="Negative"):
        cut(-FIVE_VERTICES, np.arange(5))
    with pytest.warns(UserWarning, match="not symmetric"):
        assert_array_equal(full_graph([[1, 2], [0, 1]], kernel="precomputed"), [[0, 1], [1, 0]])


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_cuts_of_the_five_vertex_graph(form):
    W = form(FIVE_VERTICES + 9 * np.eye(5))
    assert cut(W, list("abbba")) == 3
    assert_allclose(normalized_cut(W, list("abbba")), 3 / 15 + 3 / 19)
    splits = [(0, *rest) for rest in product([0, 1], repeat=4) if any(rest)]
    assert min(splits, key=lambda labels: normalized_cut(W, labels)) == (0, 1, 1, 1, 0)


def test_a_cut_is_a_quadratic_form_of_the_laplacian():
    rng = np.random.default_rng(0)
    W, labels = knn_graph(rng.normal(size=(50, 2)), 4), rng.integers(0, 3, 50)
    members = np.eye(3)[labels]
    leaving = np.diag(members.T @ (laplacian(W) @ members))
    assert_allclose(cut(W, labels), leaving.sum() / 2)
    assert_allclose(normalized_cut(W, labels), (leaving / (W.sum(axis=1) @ members)).sum())


def test_a_tiny_cut_and_an_isolated_vertex():
    W = np.diag([1, 1e-200, 1, 0], 1)
    assert cut(W + W.T, [0, 0, 1, 1, 2]) == 1e-200
    assert_allclose(normalized_cut(W + W.T, [0, 0, 1, 1, 2]), 1e-200)
