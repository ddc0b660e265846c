import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from skcours.kernels import (
    check_kernel,
    distances_to_kernel,
    expansion_norm,
    kernel_matrix,
    kernel_to_vectors,
    polynomial_feature_map,
)

SQUARE = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


@pytest.fixture
def X():
    return np.random.default_rng(0).random((120, 3))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian", "min"])
def test_rounding_does_not_fail_a_kernel(X, kernel, scale, dtype):
    assert check_kernel(dtype(scale * kernel_matrix(X, kernel=kernel)))


@pytest.mark.parametrize("scale", [1e-20, 1])
def test_a_gaussian_of_the_manhattan_distance_is_no_kernel(scale):
    K = scale * distances_to_kernel(cdist(SQUARE, SQUARE, "cityblock"), gamma=1 / 4)
    verdict = check_kernel(K)
    assert not verdict
    assert_allclose(verdict.min_eigenvalue / scale, -0.189722, atol=1e-6)
    assert_allclose(verdict.witness @ K @ verdict.witness, verdict.min_eigenvalue)
    assert check_kernel(K, tol=0.2)
    with pytest.raises(ValueError, match="positive semidefinite"):
        kernel_to_vectors(K)


def test_an_asymmetric_matrix_is_no_kernel():
    verdict = check_kernel([[2, 1], [0, 2]])
    assert not verdict
    assert_allclose([verdict.asymmetry, verdict.min_eigenvalue], [1, 1.5])


def test_distances_give_the_inner_products_of_the_centred_rows(X):
    rows, new = X[:100], X[100:]
    centred, D = X - rows.mean(axis=0), cdist(rows, rows)
    assert_allclose(distances_to_kernel(D), centred[:100] @ centred[:100].T, atol=1e-14)
    found = distances_to_kernel(cdist(new, rows), training=D)
    assert_allclose(found, centred[100:] @ centred[:100].T, atol=1e-14)
    with pytest.raises(ValueError, match="training"):
        distances_to_kernel(cdist(new, rows))


def test_distances_to_a_kernel_to_vectors_recovers_the_rows(X):
    vectors = kernel_to_vectors(distances_to_kernel(cdist(X, X)))
    assert vectors.shape == X.shape
    assert_allclose(cdist(vectors, vectors), cdist(X, X), atol=1e-12)
    assert (np.diff(np.linalg.norm(vectors, axis=0)) < 0).all()


@given(st.integers(1, 5), st.integers(1, 5), st.floats(0.1, 3), st.sampled_from([0, 0.5, 2]))
def test_the_feature_map_realises_the_kernel(n_features, degree, gamma, coef0):
    X = np.random.default_rng(0).integers(-1, 3, (7, n_features)) / 2
    parameters = {"degree": degree, "gamma": gamma, "coef0": coef0}
    features = polynomial_feature_map(X, **parameters)
    assert_allclose(features @ features.T, (gamma * X @ X.T + coef0) ** degree, atol=1e-9)
    assert_allclose(polynomial_feature_map(sparse.csc_array(X), **parameters).toarray(), features)


def test_a_feature_map_too_large_is_refused():
    with pytest.raises(MemoryError, match="kernel='poly'"):
        polynomial_feature_map(np.ones((2, 1000)), degree=10)


def test_the_min_kernel_measures_the_slope_of_the_broken_line():
    points, values = np.array([[0.2], [0.5], [0.9]]), np.array([1, -1, 2])
    weights = np.linalg.solve(kernel_matrix(points, kernel="min"), values)
    assert_allclose(expansion_norm(points, weights, kernel="min") ** 2, 1 / 0.2 + 4 / 0.3 + 9 / 0.4)


def test_the_norm_is_that_of_the_explicit_vector(X):
    weights = np.random.default_rng(1).normal(size=(len(X), 2))
    expected = np.linalg.norm(polynomial_feature_map(X).T @ weights, axis=0)
    assert_allclose(expansion_norm(X, weights, kernel="poly"), expected)


def test_only_rounding_may_make_a_squared_norm_negative(X):
    null_vectors = np.linalg.svd(X)[0][:, 3:]
    assert_allclose(expansion_norm(X, null_vectors, kernel="linear"), 0, atol=1e-6)
    with pytest.raises(ValueError, match="not a kernel"):
        expansion_norm([[1, 2], [2, 1]], [1, -1], kernel="precomputed")


def test_of_equally_large_entries_the_first_is_positive():
    for size in np.linspace(0.1, 3, 30):
        vectors = kernel_to_vectors(size * np.array([[2, -1, 0], [-1, 2, -1], [0, -1, 2]]))
        assert_allclose(vectors[:, 1], np.sqrt(size) * np.array([1, 0, -1]), atol=1e-12)
