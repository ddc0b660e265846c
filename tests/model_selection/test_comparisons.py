"""Each test against its definition, then its false alarm rate between equally good models."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

from skcours.model_selection import (
    corrected_t_test,
    five_by_two_test,
    friedman_test,
    mcnemar_test,
    wilcoxon_test,
)

LEVEL = 0.05


class Threshold(ClassifierMixin, BaseEstimator):
    """Cuts one column halfway between the means of the two classes."""

    def __init__(self, column):
        self.column = column

    def fit(self, X, y):
        self.cut_ = (X[y == 0, self.column].mean() + X[y == 1, self.column].mean()) / 2
        return self

    def score(self, X, y):
        return np.mean((X[:, self.column] > self.cut_) == y)


def two_columns(rng, gaps=(1, 1)):
    y = np.arange(200) % 2
    return rng.normal(size=(200, 2)) + y[:, None] * gaps, y


def alarm_rate(p_values):
    return np.mean(np.array(p_values) < LEVEL)


def disagreeing(only_a, only_b):
    counts = [only_a, only_b, 3, 2]
    return [1] * sum(counts), np.repeat([1, 0, 1, 0], counts), np.repeat([0, 1, 1, 0], counts)


def test_mcnemar_equals_its_definitions():
    answers = disagreeing(12, 4)
    exact = stats.binomtest(4, 16).pvalue
    assert_allclose(mcnemar_test(*answers).p_value, exact)
    assert_allclose(mcnemar_test(*answers, method="mid-p").p_value, exact - 1820 / 2**16)
    assert_allclose(mcnemar_test(*answers, method="chi2").statistic, 49 / 16)
    assert_allclose(mcnemar_test(*answers).difference, 8 / 21)


@pytest.mark.parametrize(
    ("method", "low", "high"), [("exact", 0.03, 0.05), ("chi2", 0.03, 0.05), ("mid-p", 0.04, 0.06)]
)
def test_mcnemar_false_alarms(method, low, high):
    """Summed over every outcome of 30 to 50 fair tosses, rather than drawn."""
    rates = []
    for tosses in (30, 40, 50):
        wins = np.arange(tosses + 1)
        p = [mcnemar_test(*disagreeing(k, tosses - k), method=method).p_value for k in wins]
        rates.append(stats.binom.pmf(wins, tosses, 0.5) @ (np.array(p) < LEVEL))
    assert low < np.mean(rates) < high


def test_five_by_two_equals_its_definitions():
    X, y = two_columns(np.random.default_rng(0), (3, 0.5))
    folds = RepeatedStratifiedKFold(n_splits=2, n_repeats=5, random_state=0)
    a, b = Threshold(0), Threshold(1)
    d = (cross_val_score(a, X, y, cv=folds) - cross_val_score(b, X, y, cv=folds)).reshape(5, 2)
    squares = np.sum((d - d.mean(axis=1, keepdims=True)) ** 2)
    f, t = (five_by_two_test(a, b, X, y, method=method, random_state=0) for method in "ft")
    assert_allclose([f.statistic, f.difference], [np.sum(d**2) / (2 * squares), d.mean()])
    assert_allclose(t.statistic, d[0, 0] / np.sqrt(squares / 5))
    assert_allclose([f.p_value, t.p_value], stats.f.sf([f.statistic, t.statistic**2], [10, 1], 5))
    assert f.p_value < 0.01


@pytest.mark.parametrize("method", ["f", "t"])
def test_five_by_two_false_alarms(method, monkeypatch):
    def quick_scores(model, X, y, cv, **_):
        return [model.fit(X[train], y[train]).score(X[test], y[test]) for train, test in cv]

    monkeypatch.setattr("skcours.model_selection._two_models.cross_val_score", quick_scores)
    rng, models = np.random.default_rng(0), (Threshold(0), Threshold(1))
    # The rows are drawn anew each time, so one set of folds serves all.
    splitter = RepeatedStratifiedKFold(n_splits=2, n_repeats=5, random_state=0)
    folds = list(splitter.split(*two_columns(rng)))
    monkeypatch.setattr(RepeatedStratifiedKFold, "split", lambda *_: folds)
    results = [five_by_two_test(*models, *two_columns(rng), method=method) for _ in range(600)]
    # The design is known to be cautious: near 3% at a level of 5%.
    assert 0.01 < alarm_rate([result.p_value for result in results]) < 0.065


def test_corrected_t_is_the_plain_t_with_a_wider_variance():
    a, b = np.random.default_rng(0).normal(size=(2, 20))
    result = corrected_t_test(a, b, n_train=90, n_test=10)
    assert_allclose(result.statistic, stats.ttest_rel(a, b).statistic / np.sqrt(1 + 20 / 9))
    assert_allclose(result.p_value, stats.f.sf(result.statistic**2, 1, 19))


def test_the_correction_restores_the_level():
    rng, corrected, plain = np.random.default_rng(0), [], []
    for _ in range(300):
        X, y = two_columns(rng)
        splits = [np.split(rng.permutation(200), [160]) for _ in range(15)]
        a, b = (
            [model.fit(X[train], y[train]).score(X[test], y[test]) for train, test in splits]
            for model in (Threshold(0), Threshold(1))
        )
        corrected.append(corrected_t_test(a, b, n_train=160, n_test=40).p_value)
        plain.append(stats.ttest_rel(a, b).pvalue)
    assert 0.015 < alarm_rate(corrected) < 0.085
    assert alarm_rate(plain) > 0.25


def test_wilcoxon_sees_ties_through_rounding():
    a, b = [0.81, 0.70, 0.93, 0.55, 0.3], [0.80, 0.71, 0.90, 0.50, 0.1 + 0.2]
    sums = np.array([np.dot(signs, [1.5, 1.5, 3, 4]) for signs in product([0, 1], repeat=4)])
    result = wilcoxon_test(a, b)
    assert (result.statistic, result.p_value) == (1.5, 2 * np.mean(sums <= 1.5))


def test_wilcoxon_false_alarms():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(600, 2, 15)) + rng.normal(0, 5, (600, 1, 15))
    assert 0.025 < alarm_rate([wilcoxon_test(*pair).p_value for pair in scores]) < 0.075


def test_friedman_equals_its_definition():
    errors = pd.DataFrame(np.random.default_rng(0).normal(size=(14, 4)), columns=list("abcd"))
    ranking = friedman_test(errors, greater_is_better=False)
    ranks = errors.rank(axis=1).mean()
    assert ranking.names == list("abcd")
    assert_allclose(ranking.mean_ranks, ranks)
    assert_allclose(ranking.statistic, 12 * 14 / 20 * np.sum((ranks - 2.5) ** 2))
    # The tabulated 5% point of the range of four normals is 3.633.
    assert_allclose(ranking.critical_difference, 3.633 * np.sqrt(20 / (12 * 14)), rtol=1e-4)
    gap = abs(ranks["a"] - ranks["b"])
    at_the_edge = friedman_test(errors, significance=ranking.pairwise_p_values[0, 1])
    assert_allclose(at_the_edge.critical_difference, gap, rtol=1e-6)


def test_friedman_and_nemenyi_false_alarms():
    rankings = [friedman_test(table) for table in np.random.default_rng(0).random((400, 20, 4))]
    assert 0.02 < alarm_rate([ranking.p_value for ranking in rankings]) < 0.08
    assert 0.02 < alarm_rate([ranking.pairwise_p_values.min() for ranking in rankings]) < 0.08


def test_identical_models_give_no_evidence():
    X, y = two_columns(np.random.default_rng(0))
    results = [
        *(mcnemar_test(*disagreeing(0, 0), method=m) for m in ("exact", "mid-p", "chi2")),
        five_by_two_test(DummyClassifier(), DummyClassifier(), X, y),
        corrected_t_test([1, 2], [1, 2], n_train=1, n_test=1),
        wilcoxon_test([0, 0], [0, 0]),
        friedman_test(np.ones((4, 3))),
    ]
    assert [result.p_value for result in results] == [1] * 7


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: friedman_test(np.ones((5, 2))), "wilcoxon_test"),
        (lambda: friedman_test(np.ones((5, 3)), names=["a"]), "1 names"),
        (lambda: wilcoxon_test([1, np.nan], [1, 2]), "NaN"),
        (lambda: wilcoxon_test([1, 2, 3], [1, 2]), "inconsistent"),
        (lambda: mcnemar_test([0, 1], [0, 1], ["0", "1"]), "Mix of label"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
