"""Timestamps, sentinels, very many classes and altered attributes."""

import copy
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from skcours.svm import SVC, SVCCV, SVR, NuSVC, NuSVR, OneClassSVM, svm_path
from tests.svm.optimality import noisy_wave, overlapping_classes


def start_and_end(n_rows):
    """Two timestamps, their difference, and a noisy copy of it."""
    rng = np.random.default_rng(0)
    start, duration = 1.7e9 + rng.uniform(0, 3e7, n_rows), rng.exponential(1, n_rows)
    return np.c_[start, start + duration], duration, duration + 0.1 * rng.normal(size=n_rows)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "model", [SVC(), NuSVC(nu=0.3), SVC(probability=True), SVCCV(Cs=[1, 10], cv=2), SVR(), NuSVR()]
)
def test_a_linear_kernel_finds_the_difference_of_two_timestamps(model, form):
    X, _, y = start_and_end(600)
    y = y if isinstance(model, SVR | NuSVR) else y > 0.7
    model = clone(model).set_params(kernel="linear").fit(form(X), y)
    assert model.score(form(X), y) > 0.94
    if hasattr(model, "predict_proba"):
        assert np.mean(model.predict_proba(X).argmax(axis=1) == y) > 0.94


def test_a_hard_margin_between_two_timestamps():
    X, duration, _ = start_and_end(300)
    y = duration > 0.7
    model = SVC(kernel="linear", C=np.inf).fit(X, y)
    assert (np.where(y, 1, -1) * model.decision_function(X)).min() > 1 - 1e-3


def test_a_timestamp_beside_more_sparse_columns_than_rows():
    rng = np.random.default_rng(0)
    words = sparse.random_array((150, 900), density=0.02, random_state=rng)
    X = sparse.hstack([words, 1.7e9 + rng.uniform(0, 3e7, (150, 1))], format="csr")
    y = np.arange(150) % 2
    model = SVC(kernel="linear", C=10).fit(X, y)
    assert model.score(X, y) == 1
    assert model.dual_gap_[0] < 1e-3


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_one_sentinel_row_leaves_the_others_well_classified(kernel, sign):
    X = np.random.default_rng(0).normal(size=(500, 3))
    y = X[:, 0] - X[:, 1] > 0
    X[0] = sign * 99999999
    assert SVC(kernel=kernel, gamma=0.5, coef0=1).fit(X, y).score(X, y) > 0.96


def test_a_sentinel_target_costs_the_others_no_digits():
    X, y = noisy_wave(400)
    far, farther = (SVR().fit(X, np.r_[value, y[1:]]).predict(X) for value in (100, 1e18))
    assert_allclose(farther, far, atol=5e-3)


def test_a_path_stops_where_rounding_hides_its_events():
    X, _, y = start_and_end(80)
    with pytest.warns(ConvergenceWarning, match="rounding hides"):
        assert svm_path(X, y > 0.7, kernel="linear").C_max < 1


@pytest.mark.parametrize("nu", [0.002, 0.05])
def test_at_most_nu_of_the_rows_are_outliers(nu):
    X = np.random.default_rng(0).normal(size=(1000, 3))
    model = OneClassSVM(nu=nu).fit(X)
    assert np.mean(model.predict(X) < 0) <= nu <= len(model.support_) / len(X)


def test_at_most_nu_of_the_rows_have_slack():
    X = np.random.default_rng(0).normal(size=(1000, 3))
    y = np.sin(X[:, 0]) + X[:, 1]
    scores = NuSVC(nu=0.02).fit(X, y > 0).decision_function(X)
    assert np.mean(np.sign(y) * scores < 1) <= 0.02
    model = NuSVR(nu=0.02).fit(X, y)
    assert np.mean(np.abs(model.predict(X) - y) > model.epsilon_) <= 0.02


@pytest.mark.timeout(20)
def test_too_many_classes_are_refused_at_once():
    with pytest.raises(MemoryError, match=r"199,990,000 pairs of 20,000 classes needs .* GB"):
        SVC().fit(np.arange(60_000.0)[:, None], np.arange(60_000) // 3)


def test_empty_columns_cost_one_coef():
    X, y = overlapping_classes(60, n_classes=4)
    wide = sparse.hstack([sparse.csr_array(X), sparse.csr_array((60, 2**19))], format="csr")
    tracemalloc.start()
    predicted = SVC(kernel="linear").fit(wide, y).predict(wide)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.4 * 6 * 8 * 2**19
    assert_array_equal(predicted, SVC(kernel="linear").fit(X, y).predict(X))


@pytest.mark.parametrize("model", [SVC(probability=True), SVR(), OneClassSVM(kernel="poly")])
def test_an_attribute_of_the_wrong_shape_is_refused(model):
    X, y = overlapping_classes(60, n_classes=3)
    model, method = clone(model).fit(X, y), "predict_proba" if isinstance(model, SVC) else "predict"
    names = ["support_vectors_", "dual_coef_", "n_support_", "intercept_", "support_"]
    for name in names + ["probA_", "probB_"] * isinstance(model, SVC):
        value = getattr(model, name)
        for altered in (value[None], np.r_[value, value], value.T[1:].T, np.ravel(value)[0]):
            broken = copy.copy(model)
            setattr(broken, name, altered)
            with pytest.raises(ValueError, match=r"_ (has shape|must count)"):
                getattr(broken, method)(X)
    model.n_support_ = model.n_support_ + 1
    with pytest.raises(ValueError, match="n_support_"):
        model.predict(X)
