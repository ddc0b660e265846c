"""The points, regions and arrows are where the models put them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_diabetes, load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcours import plot
from skcours.cluster import KMeans, SpectralClustering
from skcours.datasets import load_five_vertex_graph, make_cosine, make_plane
from skcours.decision import MinimumRiskClassifier
from skcours.decomposition import PCA
from skcours.inference import summary
from skcours.linear_model import LinearRegression, LogisticRegression
from skcours.svm import SVC, NuSVR

X, y = make_plane(30, random_state=0)


def legend_of(display):
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_reject_zone_is_where_the_model_doubts(frame):
    table, labels = frame({"width": X[:, 0], "height": X[:, 1]}), np.where(y > 0, "yes", "no")
    model = MinimumRiskClassifier(LogisticRegression(), reject_confidence=0.8).fit(table, labels)
    display = plot.DecisionRegionDisplay.from_estimator(model, table, labels, grid_resolution=20)
    (a1, a2), (x1, x2) = model.estimator_.coef_[0], display.grid
    log_odds = model.estimator_.intercept_ + a1 * x1 + a2 * x2[:, None]
    assert_array_equal(display.rejected, np.abs(log_odds) <= np.log(4))
    assert legend_of(display) == ["no", "yes", "rejected"]
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("width", "height")


def test_regions_of_a_clustering_without_points():
    display = plot.DecisionRegionDisplay.from_estimator(KMeans(3, random_state=0).fit(X), X)
    assert legend_of(display) == ["0", "1", "2"]


def test_support_vectors_are_ringed_on_the_raw_scale():
    model = make_pipeline(StandardScaler(), SVC()).fit(100 * X, y)
    display = plot.MarginDisplay.from_estimator(model, 100 * X, y, grid_resolution=10)
    assert_array_equal(display.rings_.get_offsets(), 100 * X[model[-1].support_])
    with pytest.raises(ValueError, match="30 training rows"):
        plot.MarginDisplay.from_estimator(model, X[:20], y[:20], grid_resolution=10)


def test_without_support_vectors_the_band_is_ringed():
    model = LogisticRegression().fit(X, y)
    display = plot.MarginDisplay.from_estimator(model, X, y, grid_resolution=10)
    assert_array_equal(display.support, np.flatnonzero(y * model.decision_function(X) <= 1))


def test_rows_without_a_ring_are_inside_the_tube():
    x, target = make_cosine(30, random_state=0)
    display = plot.TubeDisplay.from_estimator(NuSVR().fit(x, target), x, target)
    residuals = np.abs(target - np.interp(x[:, 0], *display.line_.get_data()))
    assert np.delete(residuals, display.support).max() < display.epsilon + 2e-3
    assert residuals[display.support].min() > display.epsilon - 2e-3


def test_the_path_of_two_points():
    display = plot.SVMPathDisplay.from_estimator(SVC(kernel="linear", C=10), [[-1], [1]], [0, 1])
    for line in display.lines_:
        Cs, shares = line.get_data()
        assert_allclose(shares * Cs, np.minimum(Cs, 0.5))
        assert Cs[0] < 0.5 < Cs[-1] == 10


def test_residuals_are_standardised_as_the_summary_does():
    data = load_diabetes(return_X_y=True)
    model = LinearRegression().fit(*data)
    display, table = plot.ResidualDisplay.from_estimator(model, *data), summary(model, *data)
    odds = table.leverage / (1 - table.leverage)
    assert_allclose(display.standardized**2 * odds / 11, table.cooks_distance)
    marked = {int(text.get_text()) for text in display.ax_[1, 1].texts}
    assert marked == set(np.argsort(table.cooks_distance)[-3:])
    other_rows = plot.ResidualDisplay.from_estimator(model, data[0][:50], data[1][:50])
    assert other_rows.ax_[1, 1].get_xlabel() == "row"


def test_a_row_of_leverage_one_is_left_out():
    display = plot.ResidualDisplay([0, 0, 1], [1, -1, 0], leverage=[0.5, 0.5, 1]).plot()
    assert_array_equal(display.standardized, [1, -1, np.nan])


def test_components():
    iris = np.c_[load_iris().data, np.full(150, 0.1)]
    pca = PCA(4, scale=True).fit(iris)
    circle = plot.CorrelationCircleDisplay.from_estimator(pca, iris, components=(0, 2))
    tips = (np.sqrt(pca.eigenvalues_) * pca.components_.T)[:, [0, 2]]
    assert_allclose(np.c_[circle.arrows_.U, circle.arrows_.V], tips, atol=1e-12)
    heights = [bar.get_height() for bar in plot.ScreeDisplay.from_estimator(pca).bars_]
    assert_allclose(heights, 25 * np.array([2.918498, 0.914030, 0.146757, 0.020715]), atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_spectrum_and_the_cut_of_the_five_vertices(form):
    W = form(load_five_vertex_graph() + np.eye(5))
    display = plot.GraphSpectrumDisplay.from_graph(W, laplacian="symmetric")
    assert_allclose(display.eigenvalues, [0, 0.282863, 1, 1.717137, 2], atol=1e-6)
    model = SpectralClustering(2, affinity="precomputed", random_state=0).fit(W)
    edges = plot.GraphSpectrumDisplay.from_estimator(model).edges_
    # From the heaviest edge to the lightest: only those of weights 2 and 1 are cut.
    assert [dashes is not None for _, dashes in edges.get_linestyle()] == [0, 0, 0, 1, 1]


def test_a_graph_without_edges():
    assert_array_equal(plot.GraphSpectrumDisplay.from_graph(np.eye(3)).eigenvalues, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.DecisionRegionDisplay.from_estimator(SVC(), np.eye(3)), "2 column"),
        (lambda: plot.MarginDisplay.from_estimator(SVC().fit(X, np.arange(30) % 3), X, y), "two"),
        (lambda: plot.TubeDisplay.from_estimator(SVC().fit(X[:, :1], y), X[:, :1], y), "tube"),
        (lambda: plot.GraphSpectrumDisplay.from_graph([[0, 1], [2, 0]]), "symmetric"),
        (lambda: plot.GraphSpectrumDisplay.from_graph(-np.ones((2, 2))), "Negative"),
        (lambda: plot.ResidualDisplay([0, 1], [1, -1]).plot(ax=[None]), "4 axes"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
