import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skcours.datasets import make_plane
from skcours.decision import MinimumRiskClassifier
from skcours.metrics import ExpectedLossScorer


class Echo(ClassifierMixin, BaseEstimator):
    """Its probabilities are its input."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.asarray(X)


def decider(classes, **parameters):
    return MinimumRiskClassifier(Echo(), **parameters).fit(None, classes)


def test_the_less_probable_class_can_win():
    model = decider([0, 1], loss=[[0, 5], [1, 0]])
    assert_allclose(model.predict_risk([[0.2, 0.8]]), [[0.8, 1.0]])
    assert model.predict([[0.2, 0.8]]) == [0]
    assert decider([0, 1]).predict([[0.2, 0.8]]) == [1]


@given(st.integers(0, 999), st.integers(2, 5), st.floats(0, 1))
def test_no_other_action_costs_less(seed, n_classes, reject_cost):
    rng = np.random.default_rng(seed)
    loss = rng.uniform(0, 2, (n_classes, n_classes)) * (1 - np.eye(n_classes))
    proba = rng.dirichlet(np.ones(n_classes), 30)
    model = decider(range(n_classes), loss=loss, reject_cost=reject_cost)
    for row, answer in zip(proba, model.predict(proba), strict=True):
        costs = {a: sum(loss[t, a] * row[t] for t in range(n_classes)) for a in range(n_classes)}
        costs[-1] = reject_cost
        assert costs[answer] <= min(costs.values()) + 1e-12
    assert_array_equal(model.rejected(proba), model.predict(proba) == -1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_does_not_decide_a_tie(dtype):
    three_votes = dtype(0.2) + dtype(0.2) + dtype(0.2)
    proba = np.array([[three_votes, 0.4], [0.39, 0.61], [0.4, three_votes]], dtype=dtype)
    assert decider([0, 1], reject_confidence=0.6).rejected(proba).tolist() == [True, False, True]
    assert not decider([0, 1], reject_cost=0.4).rejected(proba).any()
    assert decider([0, 1], loss=[[0, 3], [2, 0]]).predict(proba)[2] == 0


@pytest.mark.parametrize(
    ("classes", "asked", "label"),
    [
        (["a", "b"], None, "reject"),
        (np.array(["a", "b"], dtype=object), None, "reject"),
        (["accept", "reject"], None, "(reject)"),
        ([0, 1], None, -1),
        ([-1, 1], None, -2),
        ([False, True], None, -1),
        (np.array([0, 255], dtype=np.uint8), None, -1),
        (np.array([0, 2**64 - 1], dtype=np.uint64), None, -1),
        ([0, 1], "?", "?"),
        (["a", "b"], 0, 0),
    ],
)
def test_rejection_keeps_every_label_intact(classes, asked, label):
    model = decider(classes, reject_confidence=0.6, reject_label=asked)
    proba = [[0.9, 0.1], [0.1, 0.9], [0.5, 0.5]]
    assert model.predict(proba).tolist() == [*np.asarray(classes).tolist(), label]
    assert model.reject_label_ == label
    assert model.score(proba, np.asarray(classes)[[0, 1, 1]]) == pytest.approx(2 / 3)


def test_a_frame_is_read_by_its_labels():
    frame = pd.DataFrame([[9, 1, 0], [9, 0, 5], [0, 9, 9]], list("bac"), list("cab"))
    assert_array_equal(decider(["a", "b"], loss=frame).loss_, [[0, 5], [1, 0]])
    frame = pl.DataFrame({"1": [0, 5], "0": [1, 0]})
    assert_array_equal(decider([0, 1], loss=frame).loss_, [[0, 5], [1, 0]])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"loss": np.ones((3, 3))}, "each of the 2 classes"),
        ({"loss": [[0, -1], [1, 0]]}, "negative"),
        ({"loss": [[0, np.nan], [1, 0]]}, "NaN"),
        ({"loss": pd.DataFrame(np.eye(2), columns=["a", "b"])}, "rows of `loss`.*lack"),
        ({"loss": pd.DataFrame(np.eye(3), list("aab"), list("abc"))}, "repeat"),
        ({"reject_label": "a"}, "one of the classes"),
    ],
)
def test_mistakes_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        decider(["a", "b"], **parameters)


def test_undefined_probabilities_are_not_an_answer():
    with pytest.raises(ValueError, match="NaN"):
        decider([0, 1]).predict([[np.nan, np.nan]])


@pytest.mark.parametrize("labels", [["no", "yes"], [-1, 1]])
def test_a_search_scores_rejections(labels):
    X, y = make_plane(120, noise=0.6, random_state=0)
    y = np.array(labels)[(y > 0).astype(int)]
    levels, folds = [0.5, 0.8, 1.0], KFold(3)
    model, grid = MinimumRiskClassifier(GaussianNB()), {"reject_confidence": levels}
    search = GridSearchCV(model, grid, scoring=ExpectedLossScorer(reject_cost=0.2), cv=folds)
    search.fit(X, y)
    proba = cross_val_predict(GaussianNB(), X, y, cv=folds, method="predict_proba")
    wrong = np.array(labels)[proba.argmax(axis=1)] != y
    costs = [np.where(proba.max(axis=1) <= level, 0.2, wrong).mean() for level in levels]
    assert_allclose(-search.cv_results_["mean_test_score"], costs)
    assert search.best_params_ == {"reject_confidence": 0.8}
    assert GridSearchCV(model, grid).fit(X, y).best_params_ == {"reject_confidence": 0.5}


def test_frames_and_fit_parameters_reach_a_pipeline():
    X = pd.DataFrame({"colour": ["red", "blue"]})
    model = MinimumRiskClassifier(make_pipeline(OneHotEncoder(), DummyClassifier()))
    model.fit(X, [0, 1], dummyclassifier__sample_weight=[1, 3])
    assert_allclose(model.predict_proba(X)[0], [0.25, 0.75])
    assert model.feature_names_in_ == ["colour"]


def test_weights_are_routed_to_the_fit_and_the_scorer():
    X, y, weights = np.zeros((4, 1)), [0, 0, 0, 1], np.array([1, 1, 1, 5])
    with config_context(enable_metadata_routing=True):
        model = MinimumRiskClassifier(DummyClassifier().set_fit_request(sample_weight=True))
        search = GridSearchCV(model, {}, scoring=ExpectedLossScorer(), cv=[[np.arange(4)] * 2])
        search.fit(X, y, sample_weight=weights)
    assert search.best_score_ == -3 / 8


def test_a_frozen_classifier_is_not_refitted():
    fitted = DummyClassifier().fit([[0]] * 4, [0, 1, 1, 1])
    model = MinimumRiskClassifier(FrozenEstimator(fitted)).fit([[0]] * 2, [0, 1])
    assert_allclose(model.predict_proba([[0]]), [[0.25, 0.75]])


@config_context(enable_metadata_routing=True)
def test_weights_are_routed_to_score():
    X, y, weights = np.zeros((4, 1)), [0, 0, 0, 1], np.array([1, 1, 1, 5])
    model = MinimumRiskClassifier(DummyClassifier().set_fit_request(sample_weight=True))
    search = GridSearchCV(model.set_score_request(sample_weight=True), {}, cv=[[np.arange(4)] * 2])
    assert search.fit(X, y, sample_weight=weights).best_score_ == 5 / 8


def test_a_failed_refit_leaves_the_earlier_model():
    model = MinimumRiskClassifier(DummyClassifier(), loss=[[0, 1], [1, 0]]).fit(
        [[0]] * 3, [0, 1, 1]
    )
    with pytest.raises(ValueError, match="shape"):
        model.fit([[0]] * 3, ["a", "b", "c"])
    assert model.predict([[0]]).tolist() == [1]
