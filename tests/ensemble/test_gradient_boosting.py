"""Each round fits a tree to the gradient, and its leaves minimise the loss."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble as theirs
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss, mean_pinball_loss

from skcours.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from skcours.tree import DecisionTreeRegressor

X, Y = make_friedman1(600, noise=1, random_state=0)
X = X.astype(np.float32)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(Y))
LABELS = np.digitize(Y, [11, 17])


def test_least_squares_boosting_from_its_definition():
    model = GradientBoostingRegressor(n_estimators=8, learning_rate=0.3).fit(X, Y, WEIGHTS)
    fitted = np.full(len(Y), np.average(Y, weights=WEIGHTS))
    for stage, loss in zip(model.staged_predict(X), model.train_score_, strict=True):
        fitted += 0.3 * DecisionTreeRegressor(max_depth=3).fit(X, Y - fitted, WEIGHTS).predict(X)
        assert_allclose(stage, fitted)
        assert loss == pytest.approx(np.average((Y - fitted) ** 2, weights=WEIGHTS))
    assert_array_equal(model.predict(X), stage)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_the_leaves_of_quantile_regression_minimise_its_loss(level):
    model = GradientBoostingRegressor(loss="quantile", alpha=level, n_estimators=1, learning_rate=1)
    leaves, fitted = model.fit(X, Y, WEIGHTS).apply(X)[:, 0], model.predict(X)
    for rows in (leaves == leaf for leaf in np.unique(leaves)):
        errors = Y[rows] - np.append(fitted[rows][0], Y[rows])[:, None]
        losses = (errors * (level - (errors < 0))) @ WEIGHTS[rows]
        assert losses[0] == pytest.approx(losses.min())
    loss = mean_pinball_loss(Y, fitted, alpha=level, sample_weight=WEIGHTS)
    assert model.train_score_[0] == pytest.approx(loss)


@pytest.mark.parametrize(
    ("y", "parameters"),
    [
        (Y, {"loss": "squared_error", "init": LinearRegression()}),
        (Y, {"loss": "squared_error", "ccp_alpha": 0.3, "init": "zero"}),
        (Y, {"loss": "absolute_error"}),
        (Y, {"loss": "huber", "alpha": 0.7}),
        (Y, {"loss": "quantile", "alpha": 0.4}),
        (Y > 14, {"loss": "log_loss", "max_leaf_nodes": 4}),
        (Y > 14, {"loss": "exponential"}),
        (LABELS, {"loss": "log_loss"}),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_without_ties_it_is_scikit_learns_model(y, parameters):
    cls = GradientBoostingRegressor if y is Y else GradientBoostingClassifier
    parameters = {"n_estimators": 6, "max_depth": 2, "min_samples_leaf": 40, **parameters}
    ours = cls(**parameters).fit(X, y, WEIGHTS)
    other = getattr(theirs, cls.__name__)(**parameters).fit(X, y, WEIGHTS)
    for method in ["predict"] if y is Y else ["decision_function", "predict_proba"]:
        assert_allclose(getattr(ours, method)(X), getattr(other, method)(X), atol=1e-9)
        staged = [list(getattr(model, f"staged_{method}")(X)) for model in (ours, other)]
        assert_allclose(*staged, atol=1e-9)
    assert_allclose(ours.train_score_, other.train_score_)
    assert_allclose(ours.feature_importances_, other.feature_importances_, atol=1e-12)
    assert ours.apply(X).shape == other.apply(X).shape


@pytest.mark.parametrize("y", [Y > 14, LABELS], ids=["two", "three"])
def test_the_training_score_of_equal_weights(y):
    model = GradientBoostingClassifier(n_estimators=4).fit(X, y, np.full(len(y), 3))
    losses = [log_loss(y, shares) for shares in model.staged_predict_proba(X)]
    assert_allclose(model.train_score_, np.multiply(losses, 2 if model.n_classes_ == 2 else 1))


def test_a_subsample_and_the_losses_in_and_out_of_it():
    masks = []
    model = GradientBoostingClassifier(n_estimators=20, subsample=0.3, random_state=0)
    model.fit(X, LABELS, monitor=lambda number, model, state: masks.append(state["sample_mask"]))
    assert (np.sum(masks, axis=1) == 180).all()
    assert np.mean(masks, axis=0).std() == pytest.approx(np.sqrt(0.3 * 0.7 / 20), rel=0.15)
    for number, (shares, mask) in enumerate(zip(model.staged_predict_proba(X), masks, strict=True)):
        assert model.train_score_[number] == pytest.approx(log_loss(LABELS[mask], shares[mask]))
        assert model.oob_scores_[number] == pytest.approx(log_loss(LABELS[~mask], shares[~mask]))
    assert_allclose(model.oob_improvement_[1:], -np.diff(model.oob_scores_))
    assert model.oob_improvement_[0] > 0


def test_a_warm_start_goes_on_as_one_fit_would():
    parameters = {"subsample": 0.5, "max_features": 2, "random_state": 0}
    whole = GradientBoostingRegressor(n_estimators=9, **parameters).fit(X, Y)
    model = GradientBoostingRegressor(n_estimators=4, warm_start=True, **parameters).fit(X, Y)
    model.set_params(n_estimators=9).fit(X, Y)
    assert_allclose(model.predict(X), whole.predict(X))
    assert_allclose(model.oob_improvement_, whole.oob_improvement_)


def test_early_stopping_is_scikit_learns():
    parameters = {"n_iter_no_change": 3, "tol": 0.3, "min_samples_leaf": 30, "random_state": 0}
    ours = GradientBoostingRegressor(**parameters).fit(X, Y)
    other = theirs.GradientBoostingRegressor(**parameters).fit(X, Y)
    assert ours.n_estimators_ == len(ours.estimators_) == other.n_estimators_ < 100
    assert_allclose(ours.train_score_, other.train_score_)


def test_a_monitor_sees_the_model_so_far_and_may_stop_it():
    model = GradientBoostingRegressor().fit(X, Y, monitor=lambda i, m, _: m.score(X, Y) > 0.8)
    scores = [1 - np.mean((stage - Y) ** 2) / Y.var() for stage in model.staged_predict(X)]
    assert scores[-2] <= 0.8 < scores[-1]


@pytest.mark.parametrize("loss", ["log_loss", "exponential"])
def test_separable_classes_over_many_rounds(loss):
    model = GradientBoostingClassifier(loss=loss, n_estimators=900, learning_rate=1, max_depth=1)
    model.fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    assert_allclose(model.predict_proba([[0], [3]]), np.eye(2), atol=1e-100)


@pytest.mark.parametrize("y", [[0, 1], [0, 1, 2]])
def test_log_probabilities_stay_finite(y):
    rows = np.c_[y]
    model = GradientBoostingClassifier(n_estimators=1, learning_rate=1000).fit(rows, y)
    # With q classes, the Newton steps put a row's own score q above the others.
    assert_allclose(model.predict_log_proba(rows), 1000 * len(y) * (np.eye(len(y)) - 1))


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_array, sparse.csc_matrix])
@pytest.mark.parametrize(
    ("kind", "y"), [(GradientBoostingRegressor, Y), (GradientBoostingClassifier, LABELS)]
)
def test_rows_held_out_of_a_sparse_matrix_leave_the_dense_model(kind, y, container):
    rows = X * (X > 0.3)
    dense, other = (
        kind(n_estimators=10, n_iter_no_change=3, min_samples_leaf=20, random_state=0).fit(each, y)
        for each in (rows, container(rows))
    )
    assert_array_equal(other.apply(rows), dense.apply(rows))
    assert_allclose(other.train_score_, dense.train_score_)


def test_a_warm_start_without_a_seed_holds_out_the_same_rows():
    seen = []
    model = GradientBoostingRegressor(n_iter_no_change=5, warm_start=True)
    for size in (1, 2):
        model.set_params(n_estimators=size).fit(X, Y, monitor=lambda *state: seen.append(state[2]))
    assert_array_equal(seen[0]["y"], seen[1]["y"])
