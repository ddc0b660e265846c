"""Statistics of row blocks merge into those of all the rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skcours.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB, NaiveBayes
from skcours.naive_bayes._statistics import merge_summaries

MIXED = NaiveBayes({"a": "categorical", "b": "poisson", "c": "kde", "e": "bernoulli"})
MODELS = [GaussianNB(), MultinomialNB(), BernoulliNB(), CategoricalNB(), MIXED]
N_ROWS = 40


def table(model):
    """Rows sorted by class, so that most blocks lack a class and some categories."""
    rng = np.random.default_rng(0)
    y = np.array(["ash", "birch", "cedar"])[np.sort(rng.integers(0, 3, N_ROWS))]
    X = pd.DataFrame(rng.poisson(2, (N_ROWS, 5)).clip(max=[9, 9, 9, 9, 1]), columns=[*"abcde"])
    if model is MIXED:
        X = X.mask(rng.random(X.shape) < 0.2)
    return X, y, rng.uniform(0.5, 2, N_ROWS)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@settings(max_examples=6)
@given(cuts=st.lists(st.integers(0, N_ROWS), max_size=4), order=st.randoms())
def test_blocks_give_the_model_of_all_the_rows(model, cuts, order):
    X, y, weights = table(model)
    expected = clone(model).fit(X, y, weights).predict_joint_log_proba(X)
    blocks = [(X.iloc[i], y[i], weights[i]) for i in np.split(np.arange(N_ROWS), sorted(cuts))]
    order.shuffle(blocks)

    merged, streamed = clone(model), clone(model)
    summaries = [pickle.loads(pickle.dumps(merged._summarise_block(*block))) for block in blocks]
    assert vars(merged).keys() == vars(model).keys()
    merged._fit_summary(merge_summaries(summaries))
    for rows, labels, block_weights in blocks:
        if len(labels):
            streamed.partial_fit(rows, labels, np.unique(y), block_weights)
    for fitted in (merged, streamed):
        assert_array_equal(fitted.feature_names_in_, X.columns)
        assert_array_equal(fitted.classes_, np.unique(y))
        assert_allclose(fitted.predict_joint_log_proba(X), expected, rtol=1e-11)


def test_merged_variances_survive_an_offset():
    X, y = np.random.default_rng(0).normal(size=(60, 2)) * [1, 0] + 1.7e9, np.arange(60) % 2
    model = GaussianNB()
    for start in range(0, 60, 7):
        model.partial_fit(X[start : start + 7], y[start : start + 7], [0, 1])
    assert_allclose(model.var_[0], (X[y == 0] - 1.7e9).var(axis=0), rtol=1e-6)


def test_blocks_must_have_the_same_columns():
    model = NaiveBayes()
    first, second = (model._summarise_block(X, [0]) for X in ([[1.0]], [["text"]]))
    with pytest.raises(ValueError, match="differ in families_"):
        first.merge(second)


def test_no_rows_at_all():
    model = GaussianNB()
    with pytest.raises(ValueError, match="0 sample"):
        model._fit_summary(merge_summaries([model._summarise_block(np.empty((0, 2)), [])]))


def test_a_refused_batch_changes_nothing():
    model = MultinomialNB().partial_fit([[1, 2]], [0], classes=[0, 1])
    with pytest.raises(ValueError, match=r"\[2\] in y do not exist"):
        model.partial_fit([[5, 5]], [2])
    assert_array_equal(model.partial_fit([[3, 4]], [1]).feature_count_, [[1, 2], [3, 4]])
