"""A forest is the mean of its trees, each of which is the tree of its own sample."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble as theirs
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_friedman1
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import mean_absolute_error

from skcours._core.runtime.routes import forced
from skcours.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from skcours.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.tree.definitions import assert_same_tree

FORESTS = [RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor]
X, Y = make_friedman1(500, noise=1, random_state=0)
LABELS = np.digitize(Y, [11, 17])


def target(model):
    return LABELS if is_classifier(model) else Y


def answers(model, rows):
    return model.predict_proba(rows) if is_classifier(model) else model.predict(rows)


@pytest.mark.parametrize("cls", FORESTS)
@pytest.mark.parametrize("limits", [{}, {"min_samples_leaf": 4, "ccp_alpha": 0.002}], ids=str)
def test_a_forest_from_its_definition(cls, limits):
    forest = cls(30, bootstrap=True, oob_score=True, random_state=0, **limits)
    forest.fit(X, target(forest))
    counts = np.array([np.bincount(rows, minlength=len(X)) for rows in forest.estimators_samples_])
    assert (counts.sum(axis=1) == len(X)).all()
    assert np.mean(counts == 0) == pytest.approx(np.exp(-1), abs=0.015)
    for tree, weights in zip(forest[:3], counts, strict=False):
        assert_same_tree(tree.tree_, clone(tree).fit(X, target(forest), weights).tree_)
    each = np.array([answers(tree, X) for tree in forest])
    assert_allclose(answers(forest, X), each.mean(axis=0))
    assert_array_equal(forest.apply(X).T, [tree.apply(X) for tree in forest])
    paths, starts = forest.decision_path(X)
    assert (paths[:, starts[1] : starts[2]] != forest[1].decision_path(X)).nnz == 0

    out_of_bag = np.einsum("ti...,ti->i...", each, (counts == 0) / (counts == 0).sum(axis=0))
    name = "oob_decision_function_" if is_classifier(forest) else "oob_prediction_"
    assert_allclose(getattr(forest, name), out_of_bag)
    if is_classifier(forest):
        assert forest.oob_score_ == np.mean(getattr(forest, name).argmax(axis=1) == LABELS)
    else:
        assert forest.oob_score_ == pytest.approx(1 - np.mean((out_of_bag - Y) ** 2) / Y.var())


@pytest.mark.parametrize("cls", FORESTS)
def test_as_accurate_as_scikit_learn_in_half_the_pickle(cls):
    rows, y = make_friedman1(3000, noise=1, random_state=1)
    y = np.digitize(y, [11, 17]) if is_classifier(cls()) else y
    ours = cls(40, random_state=0).fit(X, target(cls()))
    other = getattr(theirs, cls.__name__)(40, random_state=0).fit(X, target(cls()))
    assert ours.score(rows, y) == pytest.approx(other.score(rows, y), abs=0.025)
    assert_allclose(ours.feature_importances_, other.feature_importances_, atol=0.03)
    sizes = [np.mean([tree.tree_.node_count for tree in forest]) for forest in (ours, other)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.05)
    assert len(pickle.dumps(ours)) < len(pickle.dumps(other)) / 2


@pytest.mark.parametrize("cls", FORESTS)
def test_threads_and_warm_starts_change_no_bit(cls):
    expected = answers(cls(9, n_jobs=1, random_state=0).fit(X, target(cls())), X + 0.1)
    with forced("threaded"):
        forest = cls(4, warm_start=True, random_state=0).fit(X, target(cls()))
        forest.set_params(n_estimators=9).fit(X, target(forest))
        assert_array_equal(answers(forest, X + 0.1), expected)


@pytest.mark.parametrize("y", [2 * LABELS - 1, np.c_[2 * LABELS - 1, 5 + (Y > 14)]], ids=np.ndim)
def test_the_trees_predict_positions_among_the_classes(y):
    ours, other = (
        cls(1, bootstrap=False).fit(X, y)
        for cls in (RandomForestClassifier, theirs.RandomForestClassifier)
    )
    assert_array_equal(ours[0].predict(X), other[0].predict(X), strict=True)
    assert repr(ours.n_classes_) == repr(other.n_classes_)
    assert repr(ours[0].n_classes_) == repr(other[0].n_classes_)
    assert set(ours.estimator_params) == {*other.estimator_params, "categorical_features"}


def test_a_sample_too_large_for_the_machine_is_refused():
    with pytest.raises(MemoryError, match="Lower max_samples"):
        RandomForestRegressor(max_samples=0.5).fit(X, Y, np.full(len(X), 1e13))


def test_a_warm_start_refuses_other_classes():
    forest = RandomForestClassifier(2, warm_start=True).fit(X, LABELS)
    with pytest.raises(ValueError, match="same classes_"):
        forest.set_params(n_estimators=4).fit(X, LABELS + 1)


def test_rows_that_every_tree_drew_are_left_out_of_the_score():
    rows = np.random.default_rng(0).normal(size=(500, 2))
    y = 100 + rows[:, 0]
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        forest = RandomForestRegressor(8, oob_score=True, random_state=0).fit(rows, y)
    assert forest.oob_score_ > 0.99
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        forest.set_params(oob_score=mean_absolute_error).fit(rows, y)
    assert forest.oob_score_ == pytest.approx(np.nanmean(np.abs(forest.oob_prediction_ - y)))


def test_a_bootstrap_draws_in_proportion_to_the_weights():
    weights = np.arange(500) % 4
    forest = RandomForestRegressor(40, max_depth=1, max_samples=0.5, random_state=0)
    rows = np.concatenate(forest.fit(X, Y, weights).estimators_samples_)
    assert len(rows) == 40 * weights.sum() / 2
    assert_allclose(np.bincount(rows % 4) / len(rows), np.arange(4) / 6, rtol=0.05)


@pytest.mark.parametrize(
    ("preset", "bootstrap"), [("balanced_subsample", True), ("balanced", False)]
)
def test_balanced_trees_have_equal_classes_at_the_root(preset, bootstrap):
    forest = RandomForestClassifier(3, class_weight=preset, bootstrap=bootstrap).fit(X, Y > 20)
    assert_allclose([tree.tree_.value[0, 0] for tree in forest], 0.5)


def test_several_outputs_with_their_own_classes():
    y = np.column_stack(
        [np.array(["low", "mid", "high"])[LABELS], np.where(X[:, 0] > 0.5, "a", "b")]
    )
    forest = RandomForestClassifier(40, oob_score=True, random_state=0).fit(X, y)
    assert_array_equal(forest.predict(X), y)
    assert [shares.shape for shares in forest.predict_proba(X)] == [(500, 3), (500, 2)]
    assert forest.oob_decision_function_.shape == (500, 3, 2)
    assert 0.6 < forest.oob_score_ < 0.9


def test_trees_may_be_moved_between_forests():
    first, second = (RandomForestRegressor(3, random_state=s).fit(X, Y) for s in (0, 1))
    expected = (first.predict(X) + second.predict(X)) / 2
    first.estimators_ += second.estimators_
    assert_allclose(first.predict(X), expected)
    first.estimators_.append(DecisionTreeRegressor().fit(X[:, :5], Y))
    with pytest.raises(ValueError, match="other features"):
        first.predict(X)


@pytest.mark.parametrize(
    "model",
    [DecisionTreeRegressor(max_depth=7), RandomForestRegressor(20), GradientBoostingRegressor()],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_tools_around_the_trees(model):
    model = clone(model).set_params(random_state=0).fit(X, Y)
    assert set(SelectFromModel(model, threshold="median").fit(X, Y).get_support(True)) == {
        *range(5)
    }
    falls = permutation_importance(model, X, Y, n_repeats=2, random_state=0).importances_mean
    assert falls.argmax() == 3
    curve = partial_dependence(model, X, [3], grid_resolution=10)
    assert np.polyfit(curve.grid_values[0], curve.average[0], 1)[0] == pytest.approx(10, rel=0.25)


def test_bagging_our_trees():
    bagging = theirs.BaggingClassifier(DecisionTreeClassifier(), 30, oob_score=True, random_state=0)
    assert bagging.fit(X, LABELS).oob_score_ > 0.68


def test_a_forest_too_large_for_the_machine_is_refused_at_its_first_tree(monkeypatch):
    monkeypatch.setattr("skcours._core.runtime.memory.total_memory", lambda: 1e8)
    with pytest.raises(MemoryError, match=r"needs 2\.\d GB.*min_samples_leaf"):
        RandomForestRegressor(10**5).fit(X, Y)
