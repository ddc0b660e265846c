import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse, stats
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV
from sklearn.tree import DecisionTreeClassifier

from skcours.datasets import make_plane
from skcours.model_selection import OneStandardErrorRule, train_validation_test_split


@given(st.integers(4, 200), st.integers(0, 99))
def test_the_parts_are_a_partition_and_stay_aligned(n_rows, seed):
    rows = np.arange(n_rows)
    tables = sparse.coo_array(rows[:, None]), pd.DataFrame({"row": rows})
    parts = train_validation_test_split(rows, *tables, random_state=seed)
    assert_array_equal(np.sort(np.concatenate(parts[:3])), rows)
    assert np.abs([len(part) for part in parts[:3]] - n_rows * np.r_[2, 1, 1] / 4).max() <= 1
    for part, matrix, frame in zip(parts[:3], parts[3:6], parts[6:], strict=True):
        assert_array_equal(matrix.toarray().ravel(), part)
        assert_array_equal(frame["row"], part)
    assert_array_equal(train_validation_test_split(rows, random_state=seed)[1], parts[1])


def test_every_part_is_stratified():
    y = pd.Series(["rare"] * 8 + ["common"] * 72, index=range(80, 0, -1))
    parts = train_validation_test_split(y, stratify=y, random_state=0)
    assert [(part == "rare").sum() for part in parts] == [4, 2, 2]


def test_without_shuffling_the_parts_follow_one_another():
    parts = train_validation_test_split(list("abcde"), shares=(0.6, 0.2, 0.2), shuffle=False)
    assert parts == [["a", "b", "c"], ["d"], ["e"]]


@pytest.mark.parametrize("shares", [(0.5, 0.5), (50, 25, 25), (1, 0, 0), (0.98, 0.01, 0.01)])
def test_impossible_shares_are_refused(shares):
    with pytest.raises(ValueError, match="shares"):
        train_validation_test_split(range(10), shares=shares)


def results(means, **grid):
    """Two splits, at 0.1 from the mean: the standard error is 0.1."""
    means = np.array(means)
    return {
        "params": pd.DataFrame(grid).to_dict("records"),
        "mean_test_score": means,
        "split0_test_score": means - 0.1,
        "split1_test_score": means + 0.1,
    }


def test_rule_takes_the_simplest_within_one_standard_error():
    table = results([0.71, 0.8, 0.69, np.nan, 0.75], size=[2, 3, 1, 0, 4])
    assert OneStandardErrorRule("size", simpler="smaller")(table) == 0
    assert OneStandardErrorRule("size", simpler="larger")(table) == 4
    assert OneStandardErrorRule(lambda p: abs(p["size"] - 3), simpler="smaller")(table) == 1


@pytest.mark.parametrize(
    ("simpler", "sizes"), [("smaller", [1, 1, 1, 2]), ("larger", [2, 2, 2, 1])]
)
def test_the_better_of_equally_simple_models_wins(simpler, sizes):
    table = results([0.72, 0.76, 0.74, 0.8], size=sizes)
    assert OneStandardErrorRule("size", simpler=simpler)(table) == 1


def test_rule_inside_searches():
    X, y = make_plane(200, random_state=0)
    tree, grid = DecisionTreeClassifier(random_state=0), {"max_depth": [6, 4, 3, 2, 1]}
    rule = OneStandardErrorRule("max_depth", simpler="smaller", metric="f1")
    search = GridSearchCV(tree, grid, scoring=["accuracy", "f1"], refit=rule).fit(X, y)
    scores = np.array([search.cv_results_[f"split{k}_test_f1"] for k in range(5)])
    best = scores.mean(axis=0).argmax()
    near = scores.mean(axis=0) >= scores[:, best].mean() - stats.sem(scores[:, best])
    assert search.best_estimator_.max_depth == np.array(grid["max_depth"])[near].min()

    rule = OneStandardErrorRule("max_depth", simpler="smaller")
    with pytest.raises(ValueError, match=r"metric.*accuracy"):
        rule(search.cv_results_)
    halving = HalvingGridSearchCV(tree, grid, cv=2, random_state=0).fit(X, y)
    assert halving.cv_results_["iter"][rule(halving.cv_results_)] == halving.n_iterations_ - 1


@pytest.mark.parametrize(("name", "message"), [("size", "no place"), ("depth", "no parameter")])
def test_rule_needs_an_order(name, message):
    with pytest.raises(ValueError, match=message):
        OneStandardErrorRule(name, simpler="smaller")(results([1, 1], size=["auto", 2]))
