import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors as reference
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from skcours.neighbors import KNeighborsClassifier, KNeighborsClassifierCV, KNeighborsRegressor

WEIGHTS = ["uniform", "distance", lambda distances: np.exp(-distances)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("shape", [(90,), (90, 2)])
def test_agrees_with_scikit_learn_where_no_distances_tie(rng, weights, shape):
    X, y = rng.normal(size=(90, 4)), rng.integers(0, 4, shape)
    for queries in (np.r_[X[:5], rng.normal(size=(30, 4))], None):
        ours = KNeighborsClassifier(4, weights=weights).fit(X, y)
        theirs = reference.KNeighborsClassifier(4, weights=weights).fit(X, y)
        assert_array_equal(ours.predict(queries), theirs.predict(queries))
        assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
        ours = KNeighborsRegressor(4, weights=weights).fit(X, y)
        theirs = reference.KNeighborsRegressor(4, weights=weights).fit(X, y)
        assert_allclose(ours.predict(queries), theirs.predict(queries))


def test_a_timestamp_column_hides_no_row_from_itself(rng):
    X = rng.normal(size=(100, 16))
    X[:, 0] += 1.7e9
    y = rng.integers(0, 2, 100)
    assert KNeighborsClassifier(1).fit(X, y).score(X, y) == 1


def test_predictions_on_a_grid_do_not_depend_on_the_algorithm(rng):
    X, y = rng.integers(0, 4, (200, 2)), rng.integers(0, 2, 200)
    first_copies = np.array([np.flatnonzero((row == X).all(axis=1))[:5] for row in X])
    for algorithm in ("auto", "brute", "kd_tree", "ball_tree"):
        model = KNeighborsClassifier(algorithm=algorithm).fit(X, y)
        assert_array_equal(model.predict(X), y[first_copies].mean(axis=1) > 0.5)


def test_rows_at_distance_zero_share_all_the_weight():
    model = KNeighborsRegressor(3, weights="distance").fit([[0], [0], [1]], [2, 4, 100])
    assert_allclose(model.predict([[0], [0.25]]), [3, (4 * 2 + 4 * 4 + 400 / 3) / (8 + 4 / 3)])


def test_a_unanimous_vote_has_a_share_of_exactly_one(rng):
    y = np.arange(200) % 2
    X = rng.normal(size=(200, 2)) + 50 * y[:, None]
    shares = KNeighborsClassifier(19, weights="distance").fit(X, y).predict_proba(None)
    assert_array_equal(shares, np.eye(2)[y])
    tuned = KNeighborsClassifierCV(19, weights="distance", scoring="neg_brier_score").fit(X, y)
    assert_array_equal(tuned.cv_scores_, 0)


def test_a_tree_stands_for_its_rows(rng):
    X, y = rng.normal(size=(20, 2)), np.arange(20) % 2
    assert KNeighborsClassifier(1).fit(reference.KDTree(X), y).score(X, y) == 1


def test_mistakes_are_named(rng):
    X, y = rng.normal(size=(20, 2)), np.arange(20) % 2
    with pytest.raises(ValueError, match="zero weights"):
        KNeighborsClassifier(weights=np.zeros_like).fit(X, y).predict(X)
    with pytest.raises(ValueError, match="does not support 0 < p < 1"):
        KNeighborsClassifier(p=0.5, algorithm="kd_tree").fit(X, y)
    with pytest.warns(UserWarning, match="0 < p < 1"):
        KNeighborsClassifier(p=0.5).fit(X, y)


def test_many_classes_are_counted_in_pieces(rng):
    X = rng.normal(size=(1500, 2))
    y = np.arange(1500) // 3
    assert_array_equal(KNeighborsClassifier(1).fit(X, y).predict(X), y)


@pytest.mark.parametrize("weights", WEIGHTS)
def test_leave_one_out_scores_are_those_of_refitting(rng, weights):
    X, y = rng.integers(0, 4, (24, 2)), np.array(["a", "b", "c"])[rng.integers(0, 3, 24)]
    model = KNeighborsClassifierCV(4, weights=weights).fit(X, y)
    by_loss = KNeighborsClassifierCV(4, weights=weights, scoring="neg_log_loss").fit(X, y)
    for k in range(1, 5):
        plain = KNeighborsClassifier(k, weights=weights)
        shares = cross_val_predict(plain, X, y, cv=LeaveOneOut(), method="predict_proba")
        assert model.cv_scores_[k - 1] == np.mean(model.classes_[shares.argmax(axis=1)] == y)
        assert_allclose(by_loss.cv_scores_[k - 1], -log_loss(y, shares))
    assert model.best_score_ == model.cv_scores_.max()
    chosen = KNeighborsClassifier(model.n_neighbors_, weights=weights).fit(X, y)
    assert_array_equal(model.predict_proba(X), chosen.predict_proba(X))


def test_the_limit_on_k_follows_the_rows():
    model = KNeighborsClassifierCV().fit([[0], [1], [5], [6]], [0, 0, 1, 1])
    assert_array_equal(model.cv_scores_, [1, 0.5, 0])
    assert model.n_neighbors_ == 1
