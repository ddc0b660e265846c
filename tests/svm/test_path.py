import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skcours.svm import SVC, diagnose, svm_path
from tests.shared_data import load_data, load_reference
from tests.svm.optimality import classifier_certificate, dual_by_row, gram, overlapping_classes


def assert_path_is_optimal(path, X, y, parameters, weights=None, n_checked=12):
    """At and between knots, the statuses alone must describe an optimum found from scratch."""
    knots = np.r_[path.Cs[:1] / 3, path.Cs, path.C_max]
    candidates = np.unique(np.r_[knots, np.sqrt(knots[1:] * knots[:-1])])
    K, signs = gram(SVC(**parameters), X), 2 * y - 1
    counted = np.ones(len(y), bool) if weights is None else weights > 0
    for C in candidates[np.linspace(0, len(candidates) - 1, n_checked).astype(int)]:
        model, status = path.estimator(C), path.status(C)
        assert classifier_certificate(model, K, y, weights)[0] <= 1.1e-6
        fresh = SVC(C=C, tol=1e-9, **parameters).fit(X, y, weights)
        # The rows' conditions confine the intercept to an interval, which must not be empty.
        intercepts = signs - K @ dual_by_row(fresh, len(y))[0]
        at_least = counted & ((status == "edge") | ((status == "beyond") == (signs > 0)))
        at_most = counted & ((status == "edge") | ((status == "beyond") == (signs < 0)))
        assert intercepts[at_least].max() <= intercepts[at_most].min() + 1e-5


@given(
    n_rows=st.integers(3, 90),
    n_features=st.integers(1, 4),
    kernel=st.sampled_from(["linear", "rbf", "laplacian", "min"]),
    rounded=st.booleans(),
    weighted=st.booleans(),
    every=st.sampled_from([2, 3, 7]),
)
def test_the_path_is_optimal(n_rows, n_features, kernel, rounded, weighted, every):
    rng = np.random.default_rng(n_rows)
    y = (np.arange(n_rows) % every == 0).astype(int)
    X = 3 * rng.random((n_rows, n_features)) + y[:, None]
    X = X.round() if rounded else X  # duplicates, ties and a singular kernel
    weights = np.r_[1, 1, rng.integers(0, 4, n_rows - 2)].astype(float) if weighted else None
    parameters = {"kernel": kernel, "gamma": 0.7}
    path = svm_path(X, y, C_max=200, sample_weight=weights, **parameters)
    assert_path_is_optimal(path, X, y, parameters, weights)


@pytest.mark.parametrize("cache_size", [200, 0.01])
def test_a_long_path_needs_no_solver_to_be_read(cache_size):
    X, y = overlapping_classes(400, 3)
    path = svm_path(X, y, gamma=0.5, C_max=100, cache_size=cache_size)
    assert len(path.Cs) > 500
    assert_path_is_optimal(path, X, y, {"gamma": 0.5}, n_checked=6)
    for knot in (10, 300, len(path.Cs) - 2):
        low, high = path.Cs[knot : knot + 2]
        models = [path.estimator(C) for C in (low, (low + high) / 2, high)]
        ends = [dual_by_row(model, 400) for model in models]
        assert_allclose(ends[1], (ends[0] + ends[2]) / 2, atol=1e-6 * high)
        assert models[1].n_iter_[0] <= 2
        found = diagnose(models[1], X, y).status
        assert_array_equal(found == "beyond", path.status(models[1].C) == "beyond")


def test_separable_classes_end_at_the_hard_margin():
    X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 0, 0, 1]
    path = svm_path(X, y, kernel="linear", C_max=np.inf)
    assert_allclose(path.Cs[-1], 4)  # the largest α of the hard margin
    for C in (1e6, np.inf):
        assert_allclose(path.estimator(C).coef_, [[2, 2]])


def test_classes_whose_hulls_meet_have_no_slope_at_any_C():
    path = svm_path([[0], [1], [2], [3], [1.5]], [0, 0, 0, 0, 1], kernel="linear")
    assert_allclose(path.estimator(50).coef_, 0, atol=1e-10)


def test_sparse_precomputed_and_callable_input_give_the_same_knots():
    X, y = overlapping_classes(30)
    expected = svm_path(X, y, kernel="linear").Cs
    assert_allclose(svm_path(sparse.csr_array(X + 1e5), y, kernel="linear").Cs, expected)
    assert_allclose(svm_path(X @ X.T, y, kernel="precomputed").Cs, expected)
    assert_allclose(svm_path(X, y, kernel=lambda A, B: A @ B.T).Cs, expected)


@pytest.mark.parametrize("name", ["balanced", "unbalanced", "mixture", "unbalanced_radial_grid"])
def test_against_r(name):
    reference = load_reference(f"svmpath_{name}")
    data = load_data("mixture") if name == "mixture" else reference
    X, y = np.array(data["X"]), (np.array(data["y"]) > 0).astype(int)
    for case in reference["cases"]:
        Cs = 1 / np.array(case["lambda"])
        kernel = "rbf" if case["kernel"] == "radial" else "linear"
        path = svm_path(X, y, kernel=kernel, gamma=case.get("gamma", 1), C_max=1.001 * Cs.max())
        if not name.endswith("grid"):
            distances = np.abs(np.log(path.Cs[:, None] / Cs))
            assert distances.min(axis=1).max() < 1e-6
            assert distances.min(axis=0).max() < 1e-6
        for at, alpha in list(zip(case["alpha_at"], case["alpha"], strict=True))[::3]:
            found = np.abs(dual_by_row(path.estimator(Cs[at]), len(y))[0]) / Cs[at]
            assert_allclose(found, alpha, atol=1e-4)


def test_what_has_no_path_is_refused():
    X, y = overlapping_classes(30, n_classes=3)
    with pytest.raises(ValueError, match="two classes"):
        svm_path(X, y)
    with pytest.raises(ValueError, match="positive semidefinite"):
        svm_path(-X @ X.T, y > 0, kernel="precomputed")
    with pytest.raises(ValueError, match="'C' parameter"):
        svm_path(X, y > 0, C_max=1).estimator(2)
