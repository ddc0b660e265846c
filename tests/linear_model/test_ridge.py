from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse, stats
from sklearn import config_context
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.preprocessing import StandardScaler

from skcours._core.design.least_squares import LeastSquaresProblem
from skcours.linear_model import LinearRegression, Ridge, RidgeClassifier, RidgeCV, ridge_path
from skcours.linear_model._least_squares.leave_one_out import LeftOutErrors
from skcours.linear_model._least_squares.spectrum import decompose
from tests.public_api import needs_sklearn

SHAPES = [(30, 5), (12, 11), (12, 12), (10, 40)]
FORMS = [np.asarray, sparse.csr_array]


def problem(n, p, seed=0):
    r = np.random.default_rng(seed)
    X = r.normal(1, 1, (n, p)) * (r.random((n, p)) < 0.8) * r.uniform(0.5, 3, p)
    return X, X[:, 0] + r.normal(size=n), r.uniform(0.5, 2, n)


def by_definition(X, y, weights, penalty, intercept=True):
    """The intercept, then the slopes, from the normal equations."""
    design = np.c_[np.full(len(y), float(intercept)), X]
    matrix = design.T * weights @ design + np.diag(np.r_[not intercept, penalty])
    return np.linalg.solve(matrix, design.T @ (weights * y))


@given(
    st.sampled_from(SHAPES),
    st.sampled_from(FORMS),
    st.booleans(),
    st.booleans(),
    st.integers(0, 2),
    st.integers(0, 99),
)
def test_every_route_solves_the_normal_equations(shape, form, intercept, standardize, n_free, seed):
    X, y, weights = problem(*shape, seed)
    weights[0] = 0
    factors = np.r_[np.zeros(n_free), np.linspace(0.5, 2, shape[1] - n_free)]
    centre = np.average(X, 0, weights) * intercept
    penalty = 3 * factors * (np.average((X - centre) ** 2, 0, weights) if standardize else 1)
    expected = by_definition(X, y, weights, penalty, intercept)

    options = {"fit_intercept": intercept, "standardize": standardize, "penalty_weights": factors}
    models = [Ridge(3, **options), RidgeCV([3], **options)]
    for model in models + [Ridge(3, solver="svd", **options)] * (form is np.asarray):
        model.fit(form(X), y, weights)
        assert_allclose(np.r_[model.intercept_, model.coef_], expected, atol=1e-9)
    path = ridge_path(form(X), y, alphas=[3, 50], sample_weight=weights, **options)
    assert_allclose(np.r_[path.intercepts[1], path.coefs[:, 1]], expected, atol=1e-9)
    gram = (X - centre).T * weights @ (X - centre)
    trace = np.linalg.solve(gram + np.diag(penalty), gram).trace()
    assert path.degrees_of_freedom[1] == pytest.approx(trace)


def test_standardize_is_a_scaler_with_raw_coefficients():
    X, y, _ = problem(30, 5)
    X *= np.geomspace(1e-6, 1e6, 5)
    scaler = StandardScaler().fit(X)
    expected = Ridge(7).fit(scaler.transform(X), y).coef_ / scaler.scale_
    assert_allclose(Ridge(7, standardize=True).fit(X, y).coef_, expected, rtol=1e-10)


@pytest.mark.parametrize("shape", [(40, 6), (15, 30)])
def test_wild_scales_and_copies_keep_every_digit(shape):
    X, y, _ = problem(*shape)
    scales = np.ones(shape[1])
    scales[:2] = 1e13, 1e-7
    # Two copies that share a coefficient are one column with half the penalty.
    expected = by_definition(X, y, 1, np.r_[0.5, np.ones(shape[1] - 1)] / scales**2)[1:] / scales
    expected = np.r_[expected[0] / 2, expected[1:], expected[0] / 2]
    X = np.c_[X * scales, X[:, 0] * scales[0]]
    assert_allclose(Ridge().fit(X, y).coef_, expected, rtol=1e-7)
    assert_allclose(RidgeCV([1]).fit(X, y).coef_, expected, rtol=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("alpha", [0, 1e-25])
def test_a_vanishing_penalty_gives_the_shortest_least_squares(shape, alpha):
    X, y, _ = problem(*shape)
    X = np.c_[X, X[:, 0] - X[:, 1]]
    assert_allclose(Ridge(alpha).fit(X, y).coef_, LinearRegression().fit(X, y).coef_, atol=1e-9)


def test_default_path_runs_from_no_freedom_to_all():
    X, y, _ = problem(30, 5)
    path = ridge_path(X, np.c_[y, -y])
    squares = linalg.svdvals(X - X.mean(axis=0))[:, None] ** 2
    assert_allclose(path.degrees_of_freedom, (squares / (squares + path.alphas)).sum(axis=0))
    assert path.degrees_of_freedom[0] < 0.05 and path.degrees_of_freedom[-1] > 4.95
    assert_allclose(path.coefs[1, :, 40], Ridge(path.alphas[40]).fit(X, -y).coef_)


@pytest.mark.parametrize("p", [8, 1100], ids=["active set", "descent"])
def test_positive_satisfies_kkt(p):
    X, y, _ = problem(30, p)
    model = Ridge(20, positive=True).fit(X, y)
    gradient = X.T @ (y - model.predict(X)) - 20 * model.coef_
    assert model.coef_.min() == 0 < model.coef_.max()
    assert_allclose(gradient[model.coef_ > 0], 0, atol=1e-5)
    assert gradient.max() < 1e-5


def test_large_sparse_fit_is_certified_or_warns():
    r = np.random.default_rng(0)
    X, y = (
        sparse.random_array((400, 3000), density=0.01, random_state=r).tocsr(),
        r.normal(size=400),
    )
    model = Ridge(0.5).fit(X, y)
    assert model.n_iter_[0] > 1 and model.kkt_violation_ <= 1e-8
    assert_allclose(X.T @ (y - model.predict(X)), 0.5 * model.coef_, atol=1e-6)
    with pytest.warns(ConvergenceWarning, match="after 2 iterations.*KKT violation"):
        Ridge(0.5, max_iter=2).fit(X, y)


def test_least_squares_classifier_is_parallel_to_lda():
    X, y, _ = problem(60, 4)
    model = RidgeClassifier(alpha=0).fit(X, y > 1)
    ratio = model.coef_ / LinearDiscriminantAnalysis().fit(X, y > 1).coef_[0]
    assert_allclose(ratio, ratio[0])
    regression = LinearRegression().fit(X, np.where(y > 1, 1, -1))
    assert_allclose(model.decision_function(X), regression.predict(X))


def left_out(X, y, weights, **parameters):
    """Each row's residual in the fit where it has no weight."""
    model, rows = Ridge(solver="svd", **parameters), np.arange(len(y))
    return np.array(
        [y[i] - model.fit(X, y, weights * (rows != i)).predict(X[[i]])[0] for i in rows]
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("alpha", "n_free"), [(2, 0), (2, 2), (1e-14, 0)])
def test_leave_one_out_equals_refitting(shape, form, alpha, n_free):
    X, y, weights = problem(*shape)
    X[1:, -1], X[0, -1] = 0, 1  # least squares fits the first row exactly
    weights[3] = 0
    options = {"penalty_weights": np.arange(shape[1]) >= n_free}
    expected = left_out(X, y, weights, alpha=alpha, **options)
    model = RidgeCV([alpha], store_cv_results=True, **options).fit(form(X), y, weights)
    assert_allclose(model.cv_results_[:, 0], weights * expected**2, rtol=1e-6)
    assert model.best_score_ == pytest.approx(-np.mean(weights * expected**2))
    model.set_params(scoring="r2").fit(form(X), y, weights)
    assert_allclose(model.cv_results_[:, 0], y - expected, rtol=1e-6)


@pytest.mark.parametrize("shape", [(30, 5), (10, 40)])
def test_a_row_that_alone_sets_a_free_coefficient_is_not_scored(shape):
    X, y, _ = problem(*shape)
    X[:, 0] = np.arange(len(y)) == 0
    with pytest.warns(UserWarning, match="1 row.s. alone determine"):
        model = RidgeCV(penalty_weights=np.arange(shape[1]) > 0).fit(X, y)
    assert_allclose(model.cv_scores_, RidgeCV().fit(X[1:, 1:], y[1:]).cv_scores_)


@needs_sklearn(7, "a search's scorer gets no weights")
def test_folds_score_as_a_grid_search_and_one_se_follows_its_definition():
    X, y, weights = problem(60, 8)
    alphas = np.geomspace(0.1, 1000, 9)
    search = GridSearchCV(Ridge(standardize=True), {"alpha": alphas}, cv=4)
    results = search.fit(X, y, sample_weight=weights).cv_results_
    scores = np.array([results[f"split{k}_test_score"] for k in range(4)])
    mean, error = scores.mean(axis=0), stats.sem(scores)

    model = RidgeCV(alphas, cv=4, standardize=True).fit(X, y, weights)
    assert_allclose([model.cv_scores_, model.cv_std_errors_], [mean, error])
    assert model.alpha_ == search.best_params_["alpha"]
    model.set_params(cv_rule="one_se").fit(X, y, weights)
    assert model.alpha_ == alphas[mean >= mean.max() - error[mean.argmax()]].max()
    assert model.alpha_ > search.best_params_["alpha"]
    assert_allclose(model.coef_, Ridge(model.alpha_, standardize=True).fit(X, y, weights).coef_)


def test_one_se_under_leave_one_out():
    X, y, _ = problem(60, 8)
    alphas = np.geomspace(1000, 0.1, 20)
    model = RidgeCV(alphas, cv_rule="one_se", store_cv_results=True).fit(X, y)
    loss, error = model.cv_results_.mean(axis=0), stats.sem(model.cv_results_)
    assert model.alpha_ == alphas[loss <= loss.min() + error[loss.argmin()]].max()
    with pytest.raises(ValueError, match="needs a standard error"):
        model.set_params(scoring="r2").fit(X, y)


def test_a_fold_of_weight_zero_counts_for_nothing():
    X, y, _ = problem(50, 4)
    found = RidgeCV(cv=5).fit(X, y, np.arange(50) >= 10)
    assert_allclose(found.cv_scores_, RidgeCV(cv=KFold(4)).fit(X[10:], y[10:]).cv_scores_)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(30, 5), (10, 40)])
def test_a_huge_row_of_weight_zero_never_sways_the_choice(shape, form):
    X, y = (np.random.default_rng(0).normal(size=size) for size in (shape, shape[0]))
    weights = np.r_[0.0, np.ones(len(y) - 1)]
    far = form(X * np.where(weights, 1, 1e160)[:, None])
    for stores in (False, True):
        near = RidgeCV(store_cv_results=stores).fit(X, y, weights)
        model = RidgeCV(store_cv_results=stores).fit(far, y, weights)
        assert_allclose(model.cv_scores_, near.cv_scores_)
    assert_allclose(model.cv_results_, near.cv_results_)
    for scored in (RidgeCV(cv=3), RidgeCV(scoring="r2")):
        with pytest.raises(ValueError, match="X holds values too large"):
            scored.fit(far, y, weights)
        with pytest.raises(ValueError, match="y holds values too large"):
            scored.fit(form(X), np.where(weights, y, 1e160), weights)


def test_groups_are_routed_to_the_splitter():
    X, y, weights = problem(30, 4)
    groups = np.arange(30) % 3
    with config_context(enable_metadata_routing=True):
        routed = RidgeCV(cv=GroupKFold(3)).fit(X, y, weights, groups=groups)
    explicit = RidgeCV(cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y, weights)
    assert_array_equal(routed.cv_scores_, explicit.cv_scores_)


def test_leave_one_out_from_blocks_equals_the_local_fit():
    X, y, weights = problem(50, 4)
    alphas = np.array([0.1, 3, 100])
    blocks = [
        LeastSquaresProblem.of(X[at], y[at], weights[at], centred=True)
        for at in np.split(np.arange(50), [2, 30])
    ]
    whole = reduce(LeastSquaresProblem.merge, blocks)
    spectrum = decompose(whole, np.ones(4), alphas.min())
    errors = [
        LeftOutErrors.of(
            spectrum.leave_one_out(
                whole.with_rows(block.design.X, block.targets.X, block.design.weights), alphas
            ),
            block,
            False,
        )
        for block in blocks
    ]
    scores = reduce(LeftOutErrors.merge, errors).scores(3)
    merged = RidgeCV()._fit_scores(whole, 1, spectrum, alphas, *scores)
    local = RidgeCV(alphas).fit(X, y, weights)
    assert_allclose(merged.cv_scores_, local.cv_scores_)
    assert_allclose([*merged.coef_, merged.intercept_], [*local.coef_, local.intercept_])


@pytest.mark.parametrize("form", FORMS)
def test_many_targets_and_alphas_are_scored_in_blocks(form):
    X, y, weights = problem(400, 3)
    Y = y[:, None] + np.random.default_rng(0).normal(size=(400, 20)) * np.arange(20)
    model = RidgeCV(np.geomspace(0.1, 1e4, 50), alpha_per_target=True)
    scores = model.fit(form(X), Y, weights).cv_scores_
    errors = model.set_params(store_cv_results=True).fit(X, Y, weights).cv_results_
    assert_allclose(scores, -errors.mean(axis=0))
    assert_allclose(model.coef_, Ridge(model.alpha_).fit(X, Y, weights).coef_)


@pytest.mark.parametrize("factors", [[1, 1], [1, -1, 1], [1, np.nan, 1], [[1, 1, 1]]])
def test_bad_penalty_weights_are_refused(factors):
    with pytest.raises(ValueError, match="penalty_weights"):
        Ridge(penalty_weights=factors).fit(*problem(9, 3))


@pytest.mark.parametrize("shape", [(30, 5), (10, 40), (400, 900)])
@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"solver": "lsqr", "max_iter": 2}])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_search_path_gives_the_separate_fits(shape, options):
    """The small tables share a decomposition, and the large one takes warm starts."""
    r = np.random.default_rng(0)
    X, Y = r.normal(size=shape), r.normal(size=(shape[0], 2))
    X = sparse.csr_array(X * (r.random(shape) < 0.005)) if shape[0] > 100 else X
    alphas = [3.0, 20.0, np.array([5.0, 1.0]), 3.0] + [0.0] * (shape[0] < 100)
    models = [Ridge(alpha, **options) for alpha in alphas]
    assert len(list(Ridge._fit_path(models, X, Y))) == len(models)
    for model, predicted in zip(models, Ridge._respond_together(models, "predict", X), strict=True):
        alone = clone(model).fit(X, Y)
        atol = model.tol if sparse.issparse(X) else 1e-9
        assert_allclose(model.coef_, alone.coef_, atol=atol)
        assert_allclose(predicted, alone.predict(X), atol=atol)
        assert model.kkt_violation_ <= max(alone.kkt_violation_, 1e-8)


def test_one_column_of_targets_has_one_alpha():
    X, y, _ = problem(30, 5)
    model = RidgeCV(alpha_per_target=True).fit(X, y[:, None])
    assert np.ndim(model.alpha_) == np.ndim(model.best_score_) == 0
    assert model.alpha_ == RidgeCV().fit(X, y).alpha_


@pytest.mark.parametrize("unit", [1e-60, 1, 1e60])
def test_float32_products_take_targets_of_any_size(unit):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(200, 12)).astype(np.float32), np.r_[0, np.ones(199)]
    y = X @ rng.normal(size=12) + rng.normal(size=200)
    expected = Ridge().fit(X[1:].astype(float), y[1:]).coef_
    problem = LeastSquaresProblem.of(X, np.r_[1e300, unit * y[1:]], weights, centred=True)
    gram, correlation = problem.normal_equations(single=True)
    found = np.linalg.solve(gram + np.eye(12), correlation[:, 0] / unit)
    np.testing.assert_allclose(found, expected, atol=1e-5)
