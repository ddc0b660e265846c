import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_diabetes
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

from skcours.kernel_ridge import IterativeKernelRegressor

METHODS = ["cg", "landweber", "spectral"]


def problem(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, 5 + np.sin(2 * X[:, 0]) + 0.3 * rng.normal(size=n_rows)


@given(seed=st.integers(0, 2**16), method=st.sampled_from(METHODS), fit_intercept=st.booleans())
def test_each_stage_applies_its_filter(seed, method, fit_intercept):
    X, y = problem(40, seed)
    model = IterativeKernelRegressor(6, method=method, gamma=0.5, fit_intercept=fit_intercept)
    stages = np.array(list(model.fit(X, y).staged_predict(X)))

    K, H = rbf_kernel(X, gamma=0.5), np.eye(40) - fit_intercept / 40
    values, vectors = np.linalg.eigh(H @ K @ H)
    fitted = (model.filter_factors(values) * (y @ H @ vectors)) @ vectors.T + (y - H @ y)
    path = model.dual_coef_path_
    assert_allclose(stages, fitted, atol=1e-8)
    assert_allclose(stages, path @ K + model.intercept_path_[:, None], atol=1e-10)
    assert_allclose(model.predict(X), stages[-1])
    assert_allclose(model.residual_norms_, np.linalg.norm(y - stages, axis=1))
    assert_allclose(model.solution_norms_**2, np.diag(path @ K @ path.T))
    assert np.all(np.diff(model.residual_norms_) <= 1e-12)
    assert np.all(np.diff(model.solution_norms_) >= -1e-12)


def test_landweber_is_gradient_descent():
    X, y = problem(30)
    options = {"method": "landweber", "kernel": "linear", "fit_intercept": False}
    model = IterativeKernelRegressor(70, step=1e-3, **options).fit(X, y)
    slopes = np.zeros(3)
    for found in model.staged_predict(X):
        slopes += 1e-3 * X.T @ (y - X @ slopes)
        assert_allclose(found, X @ slopes)
    limit = 2 / np.linalg.norm(X, 2) ** 2
    assert_allclose(IterativeKernelRegressor(**options).fit(X, y).step_, limit / 2)
    with pytest.raises(ValueError, match="diverges"):
        IterativeKernelRegressor(step=1.01 * limit, **options).fit(X, y)


@pytest.mark.parametrize("n_stages", [1, 3, 7])
def test_linear_stages_are_partial_least_squares_and_principal_components(n_stages):
    X, y = load_diabetes(return_X_y=True)
    X = X + 3
    peers = {
        "cg": PLSRegression(n_stages, scale=False),
        "spectral": make_pipeline(PCA(n_stages, svd_solver="full"), LinearRegression()),
    }
    for method, peer in peers.items():
        model = IterativeKernelRegressor(n_stages, method=method, kernel="linear").fit(X, y)
        assert_allclose(model.predict(X + 0.1), peer.fit(X, y).predict(X + 0.1))
        assert_allclose(X @ (X.T @ model.dual_coef_) + model.intercept_, peer.predict(X), 1e-6)


@pytest.mark.parametrize("method", ["cg", "spectral"])
def test_the_stages_end_at_least_squares(method):
    X, y = problem(50)
    model = IterativeKernelRegressor(20, method=method, kernel="linear").fit(X + 1e6, y)
    assert model.n_iter_ == 3
    assert_allclose(model.predict(X + 1e6), LinearRegression().fit(X, y).predict(X))


@pytest.mark.parametrize("method", METHODS)
def test_weights_are_repeated_rows_with_any_source_of_the_kernel(method):
    (X, y), counts = problem(300), np.arange(300) % 4
    repeated = IterativeKernelRegressor(method=method, gamma=0.5, cache_size=0)
    expected = repeated.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict(X)
    K = rbf_kernel(X, gamma=0.5)
    for kernel, data in [("precomputed", K), (lambda A, B: rbf_kernel(A, B, 0.5), X)]:
        model = IterativeKernelRegressor(method=method, kernel=kernel).fit(data, y, counts)
        assert_allclose(model.predict(data), expected)


def test_stopping_regularises():
    (X, y), (X_test, y_test) = problem(80), problem(300, seed=1)
    model = IterativeKernelRegressor(60).fit(X, y)
    errors = [np.mean((y_test - found) ** 2) for found in model.staged_predict(X_test)]
    assert 1.5 * min(errors) < min(errors[0], errors[-1])


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_kernel_predicts_the_mean(method):
    y = problem(9)[1]
    model = IterativeKernelRegressor(method=method).fit(np.ones((9, 2)), y)
    assert_allclose(model.predict([[1, 1], [2, 0]]), y.mean())
    assert model.filter_factors([0.0]).tolist() == [[0]] * model.n_iter_


@pytest.mark.parametrize("method", ["cg", "landweber", "spectral"])
@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_a_linear_fit_does_not_depend_on_the_unit_of_the_rows(method, unit):
    X = np.random.default_rng(0).normal(size=(500, 30))
    model = IterativeKernelRegressor(3, method=method, kernel="linear")
    expected = model.fit(X, X[:, 0]).predict(X)
    assert_allclose(model.fit(X * unit, X[:, 0]).predict(X * unit), expected, atol=1e-7)
