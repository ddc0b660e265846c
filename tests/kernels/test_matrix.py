import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

from skcours.kernels import kernel_matrix, kernel_product
from tests.kernel_definitions import KERNELS, kernel_by_definition

FORMS = [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix, sparse.coo_array]


def random_rows(rng, n_rows, n_features, density):
    return rng.random((n_rows, n_features)) * (rng.random((n_rows, n_features)) < density)


@pytest.mark.parametrize("kernel", KERNELS)
@given(
    shape=st.tuples(st.integers(1, 130), st.integers(1, 130), st.sampled_from([1, 7, 40, 1100])),
    density=st.sampled_from([0.02, 0.3, 1]),
    forms=st.tuples(st.sampled_from(FORMS), st.sampled_from(FORMS)),
    n_outputs=st.sampled_from([1, 3, 9, 37]),
)
def test_matrix_and_product_equal_the_definition(kernel, shape, density, forms, n_outputs):
    rng = np.random.default_rng(shape)
    X, Y = (random_rows(rng, n_rows, shape[2], density) for n_rows in shape[:2])
    weights = rng.normal(size=(shape[1], n_outputs))
    parameters = {"kernel": kernel, "gamma": 2 / shape[2], "degree": 5, "coef0": -0.5}
    expected = kernel_by_definition(X, Y, **parameters)
    X, Y = forms[0](X), forms[1](Y)

    assert_allclose(kernel_matrix(X, Y, **parameters), expected, rtol=1e-12, atol=1e-13)
    assert_allclose(kernel_product(X, Y, weights, **parameters), expected @ weights, atol=1e-10)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("density", [0.1, 1])
def test_gram_matrix_is_exactly_symmetric(kernel, density):
    X = random_rows(np.random.default_rng(0), 301, 30, density)
    K = kernel_matrix(X, kernel=kernel, gamma=0.1, coef0=0)
    assert_array_equal(K, K.T)
    assert_allclose(K, kernel_by_definition(X, X, kernel, 0.1), atol=1e-13)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("shift", [0, 1.7e9])
def test_wide_rows_keep_their_digits_with_or_without_a_centre(kernel, shift):
    X = np.random.default_rng(0).normal(size=(43, 300))
    X[:, 0] += shift
    X[-1] = X[1]
    K = kernel_matrix(X, kernel=kernel)
    assert_allclose(K, kernel_by_definition(X, X, kernel, 1 / 300), atol=1e-13)
    assert_array_equal([*K.diagonal(), K[1, -1]], 1)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shifted", [slice(None), slice(0, 30)], ids=["all", "one cluster"])
def test_distance_kernels_keep_their_digits_far_from_the_origin(kernel, form, shifted):
    X = np.random.default_rng(0).normal(size=(100, 3))
    X[shifted, 0] += 1.7e9
    K = kernel_matrix(form(X), kernel=kernel, gamma=0.5)
    # Centring may round a coordinate near 1.7e9, by up to 1.2e-7, only in the far cluster.
    tolerance = 1e-13 if shifted.stop is None else 3e-7
    assert_allclose(K, kernel_by_definition(X, X, kernel, 0.5), atol=tolerance)


def test_exponential_is_accurate_over_its_whole_range():
    x = np.linspace(0, 690, 5001)[:, None]
    K = kernel_matrix(x, [[0.0]], kernel="laplacian", gamma=1)
    assert_allclose(K, np.exp(-x), rtol=2e-13)
    assert kernel_matrix([[1e9]], [[0.0]], kernel="laplacian", gamma=1) == 0


def test_float32_is_the_rounded_float64_answer():
    X = (np.random.default_rng(0).normal(size=(50, 4)) + 1e4).astype(np.float32)
    K = kernel_matrix(X, gamma=0.3)
    assert K.dtype == np.float32
    assert_allclose(K, kernel_by_definition(X, X, "rbf", 0.3), rtol=1e-7)


def test_callable_precomputed_and_fractional_degree():
    rng = np.random.default_rng(0)
    X, Y, weights = rng.random((1100, 2)), rng.random((1030, 2)), rng.normal(size=1030)
    K = X @ Y.T
    assert_allclose(kernel_product(X, Y, weights, kernel=lambda A, B: A @ B.T), K @ weights)
    assert_allclose(kernel_product(K, Y, weights, kernel="precomputed"), K @ weights)
    assert_allclose(kernel_matrix(X, Y, kernel="poly", degree=0.5, gamma=1), np.sqrt(K + 1))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_gamma_scale_uses_the_variance_of_all_entries(form):
    X = random_rows(np.random.default_rng(0), 20, 5, 0.5)
    expected = kernel_by_definition(X, X, "rbf", 1 / (5 * X.var()))
    assert_allclose(kernel_matrix(form(X), gamma="scale"), expected)


def test_product_has_the_same_bits_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(1500, 5)), rng.normal(size=(1500, 7))
    with threadpool_limits(1):
        serial = kernel_product(X, None, weights)
    with threadpool_limits(2):
        assert_array_equal(kernel_product(X, None, weights), serial)


def test_product_does_not_store_the_matrix():
    X = np.random.default_rng(0).normal(size=(4000, 2))
    tracemalloc.start()
    kernel_product(X, None, np.ones(4000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 4000 * 8 / 50


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        (([[-1.0]],), {"kernel": "min"}, "Negative values"),
        (([[1e300], [-1e300]],), {}, "overflow"),
        (([[1e100]],), {"kernel": "poly"}, "overflow"),
        (([[np.nan]],), {}, "NaN"),
        (([[1.0]], [[1.0, 2.0]]), {}, "Incompatible dimension"),
        (([[1.0, 2.0]],), {"kernel": "precomputed"}, "square"),
        (([[1.0]],), {"kernel": "gauss"}, "'kernel' parameter"),
        (([[1.0], [2.0]],), {"kernel": lambda A, B: 1.0}, "must return a matrix"),
    ],
)
def test_bad_input_is_named(arguments, options, words):
    with pytest.raises(ValueError, match=words):
        kernel_matrix(*arguments, **options)


def test_a_matrix_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"32,000\.0 GB.*kernel_product"):
        kernel_matrix(np.zeros((2_000_000, 1)))


def test_sparse_and_dense_rows_give_the_same_bits_and_a_unit_diagonal():
    X = random_rows(np.random.default_rng(0), 150, 5, 0.9).round(1)
    K = kernel_matrix(X, gamma=1)
    assert_array_equal(kernel_matrix(sparse.csr_array(X), gamma=1), K)
    assert_array_equal(K.diagonal(), 1)


@pytest.mark.parametrize("n_outputs", [1, 2, 3, 8, 16, 29])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_symmetric_product_from_half_the_values_equals_the_definition(n_outputs, form):
    rng = np.random.default_rng(0)
    X, weights = random_rows(rng, 1237, 4, 0.7), rng.normal(size=(1237, n_outputs))
    expected = kernel_by_definition(X, X, "rbf", 2) @ weights
    assert_allclose(kernel_product(form(X), None, weights, gamma=2), expected, atol=1e-11)
