import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import decomposition
from sklearn.datasets import load_iris, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.preprocessing import KernelCenterer, scale

from skcours.decomposition import PCA, KernelPCA
from tests.shared_data import load_data, load_reference


@given(
    seed=st.integers(0, 2**16),
    n_rows=st.sampled_from([30, 640]),  # a direct solve, and a matrix-free one
    kernel=st.sampled_from(["rbf", "laplacian", "poly", "linear", "cosine"]),
    center=st.booleans(),
    cache_size=st.sampled_from([0, 10]),
)
def test_eigenpairs_and_projections_from_the_definition(seed, n_rows, kernel, center, cache_size):
    X, queries = np.split(np.random.default_rng(seed).normal(1, size=(n_rows + 5, 4)), [n_rows])
    model = KernelPCA(3, kernel=kernel, center=center, cache_size=cache_size)
    components = model.fit_transform(X)

    K, cross = pairwise_kernels(X, metric=kernel), pairwise_kernels(queries, X, kernel)
    if center:
        K, cross = map(KernelCenterer().fit(K).transform, (K, cross))
    values, vectors, alphas = model.eigenvalues_, model.eigenvectors_, model.expansion_coef_
    assert_allclose(values, np.linalg.eigvalsh(K)[:-4:-1], rtol=1e-11)
    residuals = np.linalg.norm(K @ vectors - vectors * values, axis=0)
    assert np.all(residuals <= 1.01e-9 * values)
    assert_allclose(model.eigen_residual_, residuals.max() / values[0], atol=1e-13)
    assert_allclose(alphas.T @ K @ alphas, np.eye(3), atol=1e-9)
    assert_allclose(components, K @ alphas, atol=1e-7)
    assert_allclose(model.transform(queries), cross @ alphas, atol=1e-10)
    assert_allclose(model.explained_variance_ratio_, values / np.trace(K))


@pytest.mark.parametrize("name", ["iris", "usarrests"])
def test_against_kernlab(name):
    X, reference = scale(load_data(name)["X"]), load_reference(f"kpca_{name}")
    for case in reference["cases"]:
        options = {key: case[key] for key in case.keys() & {"kernel", "gamma", "degree", "coef0"}}
        model = KernelPCA(4, **options).fit(X)
        assert_allclose(model.eigenvalues_ / len(X), case["eigenvalues"], rtol=1e-12)
        found = model.transform(np.r_[X, reference["X_new"]]) * np.sqrt(len(X))
        expected = np.r_[case["rotated"], case["rotated_new"]]
        assert_allclose(found * np.sign(found[0] * expected[0]), expected, atol=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", lambda x, y, power: (1 + x @ y) ** power])
def test_against_scikit_learn(kernel):
    X, queries = np.split(np.random.default_rng(0).normal(size=(25, 3)), [20])
    options = {"kernel": kernel, "kernel_params": {"power": 2}, "fit_inverse_transform": True}
    ours, theirs = KernelPCA(4, **options).fit(X), decomposition.KernelPCA(4, **options).fit(X)
    found = ours.transform(queries)
    assert_allclose(found, theirs.transform(queries))
    assert_allclose(ours.inverse_transform(found), theirs.inverse_transform(found))


def test_the_linear_kernel_on_iris():
    X = load_iris().data
    assert_allclose(KernelPCA(2).fit(X).eigenvalues_, [630.008, 36.158], atol=1e-3)
    assert_allclose(KernelPCA(2, center=False).fit(X).eigenvalues_, [9208.305, 315.454], atol=1e-3)
    normed = KernelPCA().fit(scale(X) / np.sqrt(150))
    assert_allclose(normed.eigenvalues_, PCA(scale=True).fit(X).eigenvalues_)
    shifted = KernelPCA().fit(X + 1.7e9).transform(X + 1.7e9)
    assert_allclose(np.abs(shifted), np.abs(PCA().fit_transform(X)), atol=1e-5)


@pytest.mark.parametrize("cache_size", [0, 500])
@pytest.mark.parametrize("shift", [0, 2.0**30])
def test_the_linear_kernel_on_wide_rows_is_pca(shift, cache_size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(640, 4)) @ rng.normal(size=(4, 900)) + 4 * rng.normal(size=(640, 900))
    X = (X + shift) - shift
    left, singular, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    model = KernelPCA(3, cache_size=cache_size).fit(X + shift)
    assert_allclose(model.eigenvalues_, singular[:3] ** 2, rtol=1e-10)
    assert_allclose(abs(model.transform(X + shift)), abs(left * singular)[:, :3], atol=1e-5)


@pytest.mark.parametrize(("factor", "component"), [(3, 0), (1, 2)])
def test_one_component_separates_the_rings(factor, component):
    X, y = make_circles(200, factor=0.3, noise=0.05, random_state=0)
    components = KernelPCA(3, kernel="rbf", gamma=0.25).fit_transform(factor * X)
    assert roc_auc_score(y, components[:, component]) in {0, 1}


@pytest.mark.parametrize("n_rows", [60, 640])
@pytest.mark.parametrize("gamma", [1e-7, 1e7])
def test_both_limits_of_the_bandwidth(n_rows, gamma):
    X = np.random.default_rng(0).normal(size=(n_rows, 3))
    found = KernelPCA(3, kernel="rbf", gamma=gamma, cache_size=0).fit(X).eigenvalues_
    expected = 1 if gamma > 1 else 2 * gamma * PCA().fit(X).singular_values_ ** 2
    assert_allclose(found, expected, rtol=1e-4)


def test_components_beyond_the_rank_are_zero():
    X = np.random.default_rng(0).normal(size=(640, 2))
    assert (KernelPCA(4).fit(X).transform(X)[:, 2:] == 0).all()
    assert KernelPCA(4, remove_zero_eig=True).fit_transform(X).shape == (640, 2)


def test_running_out_of_products_warns(capsys):
    X = np.random.default_rng(0).normal(size=(640, 5))
    with pytest.warns(ConvergenceWarning, match="residual"):
        model = KernelPCA(3, kernel="rbf", max_iter=2, verbose=1).fit(X)
    assert model.eigen_residual_ > 1e-6
    assert "of 3 pairs, residual" in capsys.readouterr().out


def test_the_kernel_matrix_is_not_stored():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    tracemalloc.start()
    try:
        KernelPCA(2, kernel="rbf", cache_size=10).fit(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * len(X) ** 2 / 5


def test_all_components_of_too_many_rows_are_refused():
    with pytest.raises(MemoryError, match=r"GB.*Ask for a few"):
        KernelPCA(kernel="rbf").fit(np.arange(2e6)[:, None])


def test_a_linear_kernel_that_underflows_is_refused():
    with pytest.raises(ValueError, match="too small"):
        KernelPCA().fit(np.random.default_rng(0).normal(size=(20, 2)) * 1e-170)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_matrix_free_solver_does_not_depend_on_the_unit(unit):
    X = np.random.default_rng(0).normal(size=(900, 40))
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[:2] ** 2
    assert_allclose(KernelPCA(2).fit(X * unit).eigenvalues_, expected * unit**2, rtol=1e-10)


@pytest.mark.parametrize("shape", [(40, 3), (500, 3), (20, 50)])
def test_a_column_of_timestamps_hides_no_component(shape):
    rng = np.random.default_rng(0)
    rest, times = rng.normal(size=shape), 1.7e9 + rng.uniform(0, 3e8, shape[0])
    X = np.c_[rest, times]
    model = KernelPCA(3, fit_inverse_transform=True, alpha=1e-6).fit(X)
    known = np.linalg.qr(np.c_[np.ones(len(X)), times - 1.7e9])[0]
    left, singular, _ = np.linalg.svd(rest - known @ (known.T @ rest), full_matrices=False)
    assert_allclose(model.eigenvalues_[1:], singular[:2] ** 2, rtol=1e-9)
    components = model.transform(X)
    assert_allclose(abs(components[:, 1:]), abs(left * singular)[:, :2], atol=1e-8)
    axes = components / np.linalg.norm(components, axis=0)
    assert_allclose(model.inverse_transform(components)[:, 0], axes @ axes.T @ X[:, 0], atol=1e-5)


def test_components_that_neither_the_kernel_nor_the_cache_can_hold_warn():
    X = np.random.default_rng(0).normal(size=(60, 50))
    X[:, 0] *= 1e9
    with pytest.warns(ConvergenceWarning, match="very unequal size"):
        KernelPCA(20, kernel="poly", cache_size=0).fit(X)


def test_a_path_whose_wider_models_need_the_features():
    X = np.random.default_rng(0).normal(size=(50, 4)) * [1, 2, 3, 1e9]
    path = list(KernelPCA._fit_path([KernelPCA(k) for k in (1, 3, 2)], X))
    for model, found in zip(path, KernelPCA._respond_together(path, "transform", X), strict=True):
        assert_allclose(found, KernelPCA(model.n_components).fit(X).transform(X), atol=1e-9)
