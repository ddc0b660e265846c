import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV

from skcours.linear_model import Lasso, LinearRegression
from skcours.textbook import ConstrainedRegression, PenalizedRegression
from tests.shared_data import load_data, load_reference

X, y = load_diabetes(return_X_y=True)
N, P = X.shape
CENTRED = y - y.mean()


@pytest.mark.parametrize(("lambda1", "lambda2"), [(0, 0), (100, 0), (0, 2), (100, 2)])
def test_optimality_in_the_course_s_notation(lambda1, lambda2):
    model = PenalizedRegression(lambda1, lambda2).fit(X, y)
    a, residual = model.coef_, y - model.predict(X)
    pull = 2 * X.T @ residual - 2 * lambda2 * a
    assert_allclose(pull[a != 0], lambda1 * np.sign(a[a != 0]), atol=1e-5)
    assert (np.abs(pull) <= lambda1 + 1e-5).all()
    assert model.rss_ == pytest.approx(residual @ residual)
    assert model.objective_ == pytest.approx(model.rss_ + lambda1 * abs(a).sum() + lambda2 * a @ a)
    assert model.kkt_violation_ < 1e-8


@pytest.mark.parametrize("factors", [None, [0, 2, 1, 0, 1, 1, 1, 1, 3, 1]])
def test_slopes_vanish_exactly_from_lambda_max(factors):
    model = PenalizedRegression(penalty_weights=factors, standardize=True)
    top, penalised = model.fit(X, y).lambda_max_, np.array(factors or [1] * P) > 0
    assert factors or top == pytest.approx(39_921.467, abs=1e-3)
    assert not model.set_params(lambda1=top * 1.0001).fit(X, y).coef_[penalised].any()
    assert model.set_params(lambda1=top * 0.9999).fit(X, y).coef_[penalised].any()


def test_rescaling_is_right_on_either_scale():
    assert PenalizedRegression(100, 2).fit(X, y).score(X, y) == pytest.approx(0.3739, abs=1e-4)
    raw = X * np.arange(1, P + 1) + 5
    for columns, model in [
        (X, PenalizedRegression(100, 2)),
        (X * np.sqrt(N), PenalizedRegression(100 * np.sqrt(N), 2 * N)),
        (raw, PenalizedRegression(100 * np.sqrt(N), 2 * N, standardize=True)),
        (raw, PenalizedRegression(100, 2, standardize="unit_norm")),
    ]:
        model.set_params(rescale=True).fit(columns, y)
        assert model.score(columns, y) == pytest.approx(0.2753, abs=1e-4)
        assert_allclose(model.coef_, 3 * model.naive_coef_)
    assert_allclose(model.standardized_coef_, model.coef_ * np.arange(1, P + 1))


def test_the_elastic_net_is_a_lasso_on_augmented_data():
    stretch = np.sqrt(1 + 2)
    lasso = Lasso(100 / stretch / (2 * (N + P)), fit_intercept=False, tol=1e-12)
    lasso.fit(np.r_[X, np.sqrt(2) * np.eye(P)] / stretch, np.r_[CENTRED, np.zeros(P)])
    model = PenalizedRegression(100, 2, rescale=True).fit(X, y)
    assert_allclose([model.naive_coef_, model.coef_], np.outer([1 / stretch, stretch], lasso.coef_))


def test_grouping_effect():
    a = PenalizedRegression(10, 50).fit(X, y).coef_
    bound = np.linalg.norm(CENTRED) * np.sqrt(2 * np.maximum(1 - X.T @ X, 0)) / 50
    assert (np.abs(a - a[:, None]) <= bound)[np.outer(a, a) > 0].all()


def test_a_huge_lambda2_leaves_soft_thresholding():
    pull = X.T @ y
    expected = np.sign(pull) * np.maximum(np.abs(pull) - 400, 0)
    assert_allclose(
        PenalizedRegression(800, 1e8, rescale=True).fit(X, y).coef_, expected, atol=1e-3
    )


def test_the_elastic_net_keeps_more_variables_than_rows():
    r = np.random.default_rng(0)
    wide, target = r.normal(size=(10, 30)), r.normal(size=10)
    assert np.count_nonzero(PenalizedRegression(0.1).fit(wide, target).coef_) <= 9
    assert np.count_nonzero(PenalizedRegression(0.1, 5).fit(wide, target).coef_) > 20


def test_knots_of_zou_and_hastie():
    data = load_data("prostate")
    rows = data["X"][data["train"]], data["y"][data["train"]]
    for case in load_reference("enet_prostate")["cases"]:
        for k, lambda1 in enumerate(case["lambda1"]):
            model = PenalizedRegression(max(lambda1, 0), case["lambda2"], rescale=True)
            model.set_params(standardize="unit_norm").fit(*rows)
            assert_allclose(model.naive_coef_, case["coef_naive"][k], atol=1e-8)
            assert_allclose(model.coef_, case["coef_rescaled"][k], atol=1e-8)
            assert model.intercept_ == pytest.approx(case["intercept_rescaled"][k])


@given(
    st.sampled_from([0, 0.3, 1]),
    st.sampled_from([(30, 5), (12, 25)]),
    st.floats(0.05, 0.9),
    st.sampled_from([False, True, "unit_norm"]),
    st.integers(0, 99),
)
def test_a_binding_budget_is_spent_at_the_matching_lambda(share, shape, fraction, scale, seed):
    r = np.random.default_rng(seed)
    data = r.normal(size=shape) * r.uniform(1, 3, shape[1]), r.normal(size=shape[0])
    weights = r.uniform(0.5, 2, shape[0])
    options = {"standardize": scale, "penalty_weights": np.arange(shape[1]) % 4 * 0.5 + seed % 2}
    model = ConstrainedRegression(fraction=fraction * 0.7, l1_share=share, **options)
    a = model.fit(*data, weights).standardized_coef_
    spent = options["penalty_weights"] @ (share * np.abs(a) + (1 - share) * a**2)
    assert spent == pytest.approx(model.tau_)
    twin = PenalizedRegression(model.lambda1_, model.lambda2_, **options).fit(*data, weights)
    assert_allclose(model.coef_, twin.coef_, atol=1e-7)
    assert share * twin.l1_norm_ + (1 - share) * twin.squared_norm_ == pytest.approx(model.tau_)


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_the_two_ends_of_the_budget(share):
    ample = ConstrainedRegression(1e9, l1_share=share).fit(X, y)
    assert ample.lambda_ == 0
    assert_allclose(ample.coef_, LinearRegression().fit(X, y).coef_)
    assert_array_equal(ConstrainedRegression(0, l1_share=share).fit(X, y).coef_, 0)


@pytest.mark.parametrize(("share", "order"), [(1, 1), (0, 2)])
def test_fraction_is_of_the_least_squares_norm(share, order):
    coef = ConstrainedRegression(fraction=0.4, l1_share=share).fit(X, y).coef_
    whole = np.linalg.norm(LinearRegression().fit(X, y).coef_, order)
    assert np.linalg.norm(coef, order) == pytest.approx(0.4 * whole)
    with pytest.raises(ValueError, match="not both"):
        ConstrainedRegression(1, fraction=0.4).fit(X, y)


def test_lambda_itself_can_be_searched():
    search = GridSearchCV(PenalizedRegression(), {"lambda1": [1e4, 10, 1e3]}, cv=3).fit(X, y)
    assert search.best_params_ == {"lambda1": 10}
