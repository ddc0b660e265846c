import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from scipy.sparse import csgraph
from sklearn import cluster as reference
from sklearn.datasets import make_blobs, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from skcours._core.runtime.routes import forced
from skcours.cluster import KMeans, SpectralClustering
from skcours.cluster._spectral import laplacian as _laplacian
from skcours.graph import full_graph, knn_graph, threshold_graph
from tests.shared_data import load_data

LAPLACIANS = ["random_walk", "symmetric", "unnormalized"]
FIVE_VERTICES = np.array(
    [[0, 2, 0, 0, 6], [2, 0, 3, 0, 0], [0, 3, 0, 5, 1], [0, 0, 5, 0, 0], [6, 0, 1, 0, 0]]
)


@pytest.fixture
def _as_if_large():
    """Send small graphs down the routes of large ones."""
    with forced("iterative", "matrix_free", "float32"):
        yield


def spectral(n_clusters, **parameters):
    return SpectralClustering(n_clusters, **{"random_state": 0, "n_init": 3} | parameters)


def blobs(n_rows=300, spread=1.0, seed=0):
    centres = [[0, 0, 0], [6, 0, 0], [0, 7, 0]]
    return make_blobs(n_rows, centers=centres, cluster_std=spread, random_state=seed)


def assert_same_partition(found, expected):
    assert adjusted_rand_score(found, expected) == 1


def assert_eigenpairs(model, tol=1e-6):
    """The eigenvalues are the smallest, and the embedding solves Lf = λf or Lf = λDf."""
    W = sparse.csr_array(model.affinity_matrix_).toarray()
    np.fill_diagonal(W, 0)
    degrees, values = W.sum(axis=1), model.eigenvalues_
    normed = model.laplacian != "unnormalized"
    L, unit = csgraph.laplacian(W, normed=normed), 1 if normed else degrees.max()
    assert_allclose(model.degrees_, degrees, rtol=1e-9)
    assert_allclose(values, np.linalg.eigvalsh(L)[: len(values)], atol=1e-3 * tol * unit)
    assert model.n_connected_components_ == csgraph.connected_components(W > 0)[0]
    if model.laplacian == "symmetric":
        F = np.linalg.eigh(L)[1][:, : len(values)]
        F /= np.linalg.norm(F, axis=1, keepdims=True)
        assert_allclose(model.embedding_ @ model.embedding_.T, F @ F.T, atol=1e-3)
        return
    masses = np.where(degrees > 0, degrees, degrees.mean()) if normed else np.ones(len(W))
    F = model.embedding_ * np.sqrt(masses)[:, None]
    assert_allclose(F.T @ F, np.eye(len(values)), atol=1e-6)
    assert np.linalg.norm(L @ F - F * values, axis=0).max() <= tol * unit


@pytest.mark.parametrize("laplacian", LAPLACIANS)
def test_five_vertex_graph(laplacian):
    options = {"affinity": "precomputed", "laplacian": laplacian, "n_init": 10}
    model = spectral(2, **options).fit(FIVE_VERTICES)
    assert_same_partition(model.labels_, [0, 1, 1, 1, 0])
    assert_array_equal(model.degrees_, [8, 5, 9, 5, 7])
    expected = [0, 0.282863, 1, 1.717137, 2]
    if laplacian == "unnormalized":
        expected = [0, 1.932322, 5.185681, 12.427598, 14.454399]
    assert_allclose(spectral(5, **options).fit(FIVE_VERTICES).eigenvalues_, expected, atol=1e-6)


GRAPHS = [
    {"gamma": 0.2},
    {"gamma": "local"},
    {"affinity": "laplacian", "gamma": 0.5},
    {"affinity": "poly", "degree": 2},
    {"affinity": "linear", "graph": "full"},
    {"affinity": "nearest_neighbors", "n_neighbors": 20},
    {"graph": "knn", "gamma": "local"},
    {"graph": "threshold", "gamma": 0.05, "threshold": 0.3},
]


@pytest.mark.usefixtures("_as_if_large")
@pytest.mark.parametrize("laplacian", LAPLACIANS)
@pytest.mark.parametrize("graph", GRAPHS, ids=str)
def test_iterated_eigenpairs(graph, laplacian):
    model = spectral(3, laplacian=laplacian, **graph).fit(blobs(200, 1.5)[0])
    assert model.n_iter_ > 1
    assert_eigenpairs(model)


@pytest.mark.usefixtures("_as_if_large")
@pytest.mark.parametrize(("n_clusters", "gamma"), [(3, 0.3), (14, "local"), (40, 0.1)])
def test_a_streamed_graph_of_several_blocks(monkeypatch, n_clusters, gamma):
    monkeypatch.setattr(_laplacian, "_MAX_FACTOR_BYTES", 0)
    assert_eigenpairs(spectral(n_clusters, gamma=gamma, n_init=1).fit(blobs(801, 1.5)[0]))


@pytest.mark.usefixtures("_as_if_large")
@pytest.mark.parametrize("gamma", [1e-4, 1e-9])
def test_a_wide_kernel_embeds_by_the_principal_axes(gamma):
    X = np.random.default_rng(0).normal(size=(300, 20)) * np.linspace(1, 3, 20)
    axis = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[0][:, 0]
    embedding = spectral(2, gamma=gamma).fit(X).embedding_
    assert abs(np.corrcoef(axis, embedding[:, 1])[0, 1]) > 0.99


def test_a_callable_affinity_takes_two_rows_and_the_kernel_params():
    X = blobs(20)[0]
    model = spectral(
        3, affinity=lambda x, y, by: by / (1 + abs(x - y).sum()), kernel_params={"by": 2}
    )
    assert_allclose(model.fit(X).affinity_matrix_, 2 / (1 + abs(X[:, None] - X).sum(axis=2)))


@given(st.integers(8, 60), st.integers(1, 8), st.floats(0.03, 1), st.integers(0, 2**16))
@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
def test_eigenpairs_of_any_small_graph(size, n_clusters, density, seed):
    edges = sparse.random_array((size, size), density=density, random_state=seed)
    W = edges + edges.T + sparse.coo_array(([1.0, 1.0], ([0, 1], [1, 0])), shape=edges.shape)
    for laplacian, form in [("random_walk", W), ("unnormalized", W.toarray())]:
        assert_eigenpairs(
            spectral(n_clusters, affinity="precomputed", laplacian=laplacian).fit(form)
        )


@pytest.mark.parametrize("form", [sparse.csr_array, lambda W: W.toarray()], ids=["sparse", "dense"])
def test_the_crowded_double_eigenvalues_of_a_long_cycle(form):
    size = 900
    step = sparse.csr_array((np.ones(size), (np.arange(size), (np.arange(size) + 1) % size)))
    model = spectral(5, affinity="precomputed", eigen_tol=1e-10).fit(form(step + step.T))
    expected = 1 - np.cos(2 * np.pi * np.array([0, 1, 1, 2, 2]) / size)
    assert_allclose(model.eigenvalues_, expected, rtol=1e-8)
    assert np.count_nonzero(model.labels_ != np.roll(model.labels_, 1)) == 5


@pytest.mark.usefixtures("_as_if_large")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_weakest_of_many_weak_links_is_cut(form):
    y = np.repeat(np.arange(5), 30)
    W = (y[:, None] == y).astype(float)
    for group, weight in enumerate([1e-5, 1e-5, 1e-8, 1e-5]):
        W[30 * group, 30 * group + 31] = W[30 * group + 31, 30 * group] = weight
    assert_same_partition(spectral(2, affinity="precomputed").fit(form(W)).labels_, y > 2)


@pytest.mark.usefixtures("_as_if_large")
def test_running_out_of_products_warns(monkeypatch):
    monkeypatch.setattr(_laplacian, "_MAX_PRODUCTS", 2)
    monkeypatch.setattr(_laplacian, "_MAX_FACTOR_BYTES", 0)
    with pytest.warns(ConvergenceWarning, match="residual"):
        assert spectral(3).fit(blobs()[0]).eigen_residual_ > 1e-6


@pytest.mark.parametrize("assign_labels", ["kmeans", "discretize", "cluster_qr"])
@pytest.mark.parametrize("graph", [{"gamma": 0.2}, {"affinity": "nearest_neighbors"}], ids=str)
def test_agrees_with_scikit_learn(graph, assign_labels):
    X = blobs(150, 2)[0]
    parameters = {"random_state": 0, "n_init": 3, "assign_labels": assign_labels, **graph}
    ours = SpectralClustering(3, **parameters).fit(X)
    theirs = reference.SpectralClustering(3, **parameters).fit(X)
    assert type(ours.affinity_matrix_) is type(theirs.affinity_matrix_)
    assert abs(ours.affinity_matrix_ - theirs.affinity_matrix_).max() < 1e-12
    assert_same_partition(ours.labels_, theirs.labels_)
    if assign_labels == "kmeans":
        assert_array_equal(ours.labels_, theirs.labels_)


def test_the_graphs_are_those_of_the_graph_module():
    X = blobs(60, 2)[0]
    for name, expected in {
        "full": full_graph(X, gamma=0.02),
        "threshold": threshold_graph(X, 0.5, gamma=0.02),
        "knn": knn_graph(X, gamma=0.02),
        "mutual_knn": knn_graph(X, mutual=True, gamma=0.02),
    }.items():
        assert (
            abs(spectral(3, graph=name, gamma=0.02).fit(X).affinity_matrix_ - expected).max() == 0
        )


@pytest.mark.parametrize("laplacian", LAPLACIANS)
@pytest.mark.parametrize("graph", [None, "threshold", "knn", "mutual_knn"])
def test_rings(graph, laplacian):
    X, y = make_circles(400, factor=0.4, noise=0.04, random_state=0)
    model = spectral(2, gamma=50, graph=graph, threshold=0.01, n_neighbors=15, laplacian=laplacian)
    labels = model.fit(X[:300]).labels_
    assert_same_partition(np.r_[labels, model.predict(X[300:])], y)
    assert_array_equal(model.predict(X[:300]), labels)
    assert abs(adjusted_rand_score(KMeans(2, random_state=0).fit_predict(X), y)) < 0.05


def test_predict_is_not_drawn_to_the_larger_cluster_by_a_wide_kernel():
    X, y = make_blobs([300, 60], centers=[[0, 0], [9, 0]], random_state=0)
    model = spectral(2, gamma=0.002).fit(X[::2])
    assert_same_partition(np.r_[model.labels_, model.predict(X[1::2])], np.r_[y[::2], y[1::2]])


def test_predict_from_precomputed_input_and_for_a_row_with_no_edge():
    X, y = blobs(120, 0.8)
    distances = np.linalg.norm(X[:, None] - X[:90], axis=2)
    for affinity, data in [
        ("precomputed", np.exp(-(distances**2))),
        ("precomputed", sparse.csr_array(np.exp(-(distances**2)))),
        ("precomputed_nearest_neighbors", distances),
    ]:
        model = spectral(3, affinity=affinity).fit(data[:90])
        assert_same_partition(np.r_[model.labels_, model.predict(data[90:])], y)
    model = spectral(3).fit(X)
    assert_array_equal(
        model.predict([[1e3, 0, 0], [0, 1e3, 0]]), model.predict([[6, 0, 0], [0, 7, 0]])
    )


@pytest.mark.parametrize("graph", [{"gamma": 0.3}, {"gamma": 1e-1, "graph": "threshold"}], ids=str)
def test_the_eigengap_counts_the_blobs(graph):
    X, y = blobs(150, 0.6)
    model = spectral("auto", **graph).fit(X)
    assert model.n_clusters_ == 3 == model.eigengaps_.argmax() + 1 == model.embedding_.shape[1]
    assert len(model.eigenvalues_) == 11
    assert_same_partition(model.labels_, y)


@pytest.mark.parametrize("laplacian", LAPLACIANS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_components_and_isolated_vertices(form, laplacian):
    W = form(linalg.block_diag(FIVE_VERTICES, [[1]], np.full((3, 3), 9)))
    components = np.repeat([0, 1, 2], [5, 1, 3])
    options = {"affinity": "precomputed", "laplacian": laplacian, "n_init": 10}
    model = spectral(3, **options).fit(W)
    assert_array_equal(model.eigenvalues_, 0)
    assert_same_partition(model.labels_, components)
    assert_same_partition(spectral(4, **options).fit(W).labels_, [0, 3, 3, 3, 0, 1, 2, 2, 2])
    with pytest.warns(UserWarning, match="not fully connected: it has 3 components"):
        assert_same_partition(spectral(2, **options).fit(W).labels_, components > 0)


@pytest.mark.parametrize("laplacian", ["random_walk", "symmetric"])
@pytest.mark.parametrize("large", [False, True])
def test_a_row_of_tiny_degree_follows_its_neighbours(request, large, laplacian):
    if large:
        request.getfixturevalue("_as_if_large")
    X, y = blobs(200, 0.7)
    X, y = np.r_[X, [[22, 0, 0], [0, 30, 0]]], np.r_[y, 1, 2]
    model = spectral(3, laplacian=laplacian).fit(X)
    assert 0 < model.degrees_[-1] < 1e-150
    assert_same_partition(model.labels_, y)


def test_underflowing_similarities_name_gamma_and_local_scaling_mends_them():
    X, y = blobs(90, 0.6)
    with pytest.warns(UserWarning, match="Lower gamma, or use gamma='local'"):
        spectral(3).fit(30 * X)
    assert_same_partition(spectral(3, gamma="local").fit(30 * X).labels_, y)


def test_more_pieces_than_rounding_can_rank():
    with pytest.warns(UserWarning, match="negligible weights"):
        spectral(2, gamma=3).fit(blobs(90, 0.2)[0])


@pytest.mark.parametrize("large", [False, True])
def test_negative_similarities_are_named(request, large):
    if large:
        request.getfixturevalue("_as_if_large")
    with pytest.raises(ValueError, match="negative similarities"):
        spectral(3, affinity="linear").fit(blobs()[0])


def test_a_large_affinity_matrix_is_built_only_when_read():
    X = blobs(2000)[0]
    tracemalloc.start()
    with forced("matrix_free"):  # a build without vectors would store one of this size
        model = spectral(3, gamma=0.1).fit(X)
    assert "affinity_matrix_" not in dir(model)
    model._repr_html_()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * len(X) ** 2

    loaded = pickle.loads(pickle.dumps(model.set_params(gamma=5)))
    assert_allclose(loaded.affinity_matrix_[0], np.exp(-0.1 * ((X - X[0]) ** 2).sum(axis=1)))
    assert len(pickle.dumps(loaded)) < len(X) ** 2


def test_progress(capsys):
    spectral(3, verbose=True).fit(blobs(30)[0])
    assert "SpectralClustering: building the graph" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["jain", "spiral3", "aggregation"])
def test_published_shapes(name):
    data = load_data(f"shape_{name}")
    model = spectral(len(np.unique(data["y"])), gamma="local", graph="knn", scale_neighbors=2)
    assert adjusted_rand_score(model.fit_predict(data["X"]), data["y"]) > 0.98


@pytest.mark.parametrize("assign_labels", ["discretize", "cluster_qr"])
def test_a_rotation_leaves_no_cluster_empty(assign_labels):
    X = np.random.default_rng(1).standard_t(3, (40, 2))
    model = SpectralClustering(8, assign_labels=assign_labels, gamma=0.1, random_state=0).fit(X)
    assert_array_equal(np.unique(model.labels_), np.arange(8))
