import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import stats
from scipy.sparse.csgraph import laplacian

from skcours import datasets

GENERATORS = [getattr(datasets, name) for name in datasets.__all__ if name.startswith("make_")]


@pytest.mark.parametrize("make", GENERATORS)
def test_generators_are_seeded_and_check_their_size(make):
    assert_equal(make(random_state=0), make(random_state=0))
    with pytest.raises(AssertionError):
        assert_equal(make(random_state=0), make(random_state=1))
    with pytest.raises(ValueError, match="n_samples"):
        make(0)


@pytest.mark.parametrize("spacing", ["even", "random"])
def test_cosine_noise_is_given_by_its_variance(spacing):
    X, y = datasets.make_cosine(5000, spacing=spacing, random_state=0)
    assert np.mean((y - np.cos(X[:, 0])) ** 2) == pytest.approx(0.08, rel=0.06)
    assert stats.kstest(X[:, 0], stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 0.01


@pytest.mark.parametrize("labels", [[-1, 1], [0, 1, 2]])
def test_hyperbolas_part_the_plane_into_equal_classes(labels):
    X, y = datasets.make_plane(60, n_classes=len(labels), noise=0, random_state=0)
    assert_array_equal(y[np.argsort((X + 2).prod(axis=1))], np.repeat(labels, 60 // len(labels)))


def test_the_ball_is_uniform():
    X = datasets.make_uniform_ball(4000, 5, random_state=0)
    assert stats.kstest(np.linalg.norm(X, axis=1) ** 5, "uniform").pvalue > 0.01
    assert_allclose(X.T @ X / 4000, np.eye(5) / 7, atol=0.01)


def test_groups_have_the_stated_covariance():
    options = {"n_groups": 2, "group_size": 2, "correlation": 0.8, "noise": 2, "random_state": 0}
    X, y, coef = datasets.make_correlated_groups(20_000, 5, **options)
    expected = np.eye(5)
    expected[[0, 1, 2, 3], [1, 0, 3, 2]] = 0.8
    assert_allclose(np.cov(X.T), expected, atol=0.04)
    assert np.std(y - X @ coef) == pytest.approx(2, rel=0.03)


def test_inverting_the_blur_amplifies_the_noise():
    A, y, signal = datasets.make_blurred_signal(random_state=0)
    assert np.std(y - A @ signal) == pytest.approx(0.02, rel=0.2)
    assert np.linalg.norm(A, 2) <= 1
    assert np.abs(np.linalg.lstsq(A, y)[0]).max() > 1e6


def test_tables():
    outputs = [datasets.load_logic_gate(gate)[1].tolist() for gate in ("and", "or", "xor")]
    assert outputs == [[0, 0, 0, 1], [0, 1, 1, 1], [0, 1, 1, 0]]
    X, y = datasets.load_logic_gate("xor", signed=True)
    assert_array_equal(y, -X.prod(axis=1))
    spectrum = np.linalg.eigvalsh(laplacian(datasets.load_five_vertex_graph()))
    assert_allclose(spectrum, [0, 1.932322, 5.185681, 12.427598, 14.454399], atol=1e-6)
