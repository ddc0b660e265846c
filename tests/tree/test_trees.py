"""Growth, constraints, pruning, categories and the tools around a tree."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import tree as theirs
from sklearn.datasets import load_iris, make_friedman1

from skcours._core.trees.nodes import Tree
from skcours.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    export_graphviz,
    export_text,
    plot_tree,
)
from tests.tree.definitions import assert_same_tree

X, Y = make_friedman1(400, noise=1, random_state=0)
X = X.astype(np.float32)


@pytest.mark.parametrize(
    "limit",
    [
        {"max_leaf_nodes": 17},
        {"max_leaf_nodes": 40, "max_depth": 4},
        {"min_impurity_decrease": 0.2},
        {"min_samples_split": 0.1},
        {"min_weight_fraction_leaf": 0.05},
        {"ccp_alpha": 0.2},
        {"monotonic_cst": [1, -1, 0, 1, 0, 0, 0, 0, 0, 0], "max_depth": 5},
    ],
    ids=str,
)
def test_limits_give_scikit_learns_tree(limit):
    ours = DecisionTreeRegressor(min_samples_leaf=8, **limit).fit(X, Y)
    other = theirs.DecisionTreeRegressor(min_samples_leaf=8, **limit).fit(X, Y)
    assert_same_tree(ours.tree_, Tree._from_arrays(other.tree_))
    assert ours.get_depth() == other.get_depth()


def least_cost(tree, alpha, node=0):
    weights = tree.weighted_n_node_samples
    own = tree.impurity[node] * weights[node] / weights[0] + alpha
    children = tree.children_left[node], tree.children_right[node]
    return own if children[0] < 0 else min(own, sum(least_cost(tree, alpha, c) for c in children))


@pytest.mark.parametrize("cls", [DecisionTreeRegressor, DecisionTreeClassifier])
def test_pruning_minimises_the_cost(cls):
    y = Y if cls is DecisionTreeRegressor else np.digitize(Y, [11, 17])
    whole = cls(random_state=0).fit(X, y)
    path = whole.cost_complexity_pruning_path(X, y)
    assert (np.diff(path.ccp_alphas) >= 0).all()
    for alpha in path.ccp_alphas[::-11]:
        tree = cls(random_state=0, ccp_alpha=alpha).fit(X, y).tree_
        leaves = tree.children_left < 0
        impurity = tree.impurity[leaves] @ tree.weighted_n_node_samples[leaves] / len(y)
        assert impurity + alpha * tree.n_leaves == pytest.approx(least_cost(whole.tree_, alpha))
        assert impurity == pytest.approx(path.impurities[path.ccp_alphas <= alpha][-1], abs=1e-12)
    assert cls(random_state=0, ccp_alpha=path.ccp_alphas[-1]).fit(X, y).get_n_leaves() == 1


@settings(max_examples=20)
@given(
    seed=st.integers(0, 10**6),
    criterion=st.sampled_from(["gini", "entropy", "squared_error", "absolute_error", "poisson"]),
    splitter=st.sampled_from(["best", "random"]),
    max_leaf_nodes=st.sampled_from([None, 20]),
)
def test_predictions_are_monotonic(seed, criterion, splitter, max_leaf_nodes):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(150, 3)) * (rng.random((150, 3)) < 0.7)
    y = np.exp(rows[:, 0] - rows[:, 1] + rng.normal(size=150))
    rows[rng.random(rows.shape) < 0.05] = np.nan
    classifies = criterion in {"gini", "entropy"}
    model = (DecisionTreeClassifier if classifies else DecisionTreeRegressor)(
        criterion=criterion,
        splitter=splitter,
        max_leaf_nodes=max_leaf_nodes,
        monotonic_cst=[1, -1, 0],
        random_state=seed,
    ).fit(rows, y > 1 if classifies else y)
    predict = (lambda rows: model.predict_proba(rows)[:, 1]) if classifies else model.predict
    queries = rng.normal(size=(500, 3))
    rise = predict(np.add(queries, [0.5, -0.5, 0])) - predict(queries)
    assert rise.min() >= 0 < rise.max()


def test_missing_values_that_were_not_seen_follow_most_rows():
    model = DecisionTreeRegressor().fit([[0], [1], [2], [3], [4]], [0, 0, 0, 1, 1])
    assert model.predict([[np.nan]]) == 0
    assert model.fit([[0], [1], [2], [3], [4]], [0, 0, 1, 1, 1]).predict([[np.nan]]) == 1


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("chosen", ["from_dtype", ["colour"], [1], [False, True]], ids=str)
def test_categories_in_a_frame(library, chosen):
    frames = pytest.importorskip(library)
    kind = "category" if library == "pandas" else frames.Categorical

    def frame(colours):
        colour = frames.Series(colours, dtype=kind)
        return frames.DataFrame({"size": np.ones(len(colours)), "colour": colour})

    model = DecisionTreeRegressor(categorical_features=chosen, max_depth=1)
    model.fit(frame(["red", "green", "blue", None, "green", "green"]), [5, 0, 5, 5, 0, 0])
    model = pickle.loads(pickle.dumps(model))
    assert_array_equal(model.predict(frame(["green", "blue", None, "unseen"])), [0, 5, 5, 5])
    assert model.categories_[1].tolist() == ["blue", "green", "red"]
    side = "green" if model.tree_.value[2] == 0 else "blue, red"
    assert f"[colour in {{{side}}}] <= 0.5" in export_text(model, feature_names=["size", "colour"])


def test_thousands_of_categories_and_random_splits_of_many_classes():
    rng = np.random.default_rng(0)
    codes, labels = rng.integers(2000, size=(6000, 1)), rng.integers(4, size=2000)
    y = labels[codes[:, 0]]
    assert DecisionTreeClassifier(categorical_features=[0]).fit(codes, y > 1).get_depth() == 1
    model = DecisionTreeClassifier(categorical_features=[0], splitter="random")
    assert model.fit(codes, y).score(codes, y) == 1
    with pytest.raises(ValueError, match="binary classification"):
        model.set_params(splitter="best").fit(codes, y)


def test_class_weights_are_row_weights():
    y = np.digitize(Y, [11, 17])
    by_class = DecisionTreeClassifier(class_weight={0: 3, 1: 1, 2: 0.5}, random_state=0).fit(X, y)
    by_row = DecisionTreeClassifier(random_state=0).fit(X, y, np.array([3, 1, 0.5])[y])
    assert_same_tree(by_class.tree_, by_row.tree_)


def test_a_chain_as_deep_as_there_are_rows():
    rows = np.arange(3000.0)[:, None]
    model = DecisionTreeClassifier().fit(rows, rows[:, 0] % 2)
    assert model.get_depth() == 2999
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(rows), rows[:, 0] % 2)


def test_the_arrays_refuse_edits_that_would_change_nothing():
    tree = DecisionTreeRegressor(max_depth=2).fit(X, Y).tree_
    with pytest.raises(ValueError, match="read-only"):
        tree.children_left[1] = -1


@pytest.mark.parametrize(("field", "value"), [("skip", 99), ("test", 10), ("threshold", -9.0)])
def test_a_damaged_pickle_is_refused(field, value):
    state = DecisionTreeClassifier(max_depth=2).fit(X, Y > 14).tree_._state()
    state["nodes"] = state["nodes"].copy()
    state["nodes"][field][2] = value
    with pytest.raises(ValueError, match="tree"):
        Tree._from_state(state)


@pytest.mark.parametrize("chosen", [[0], ["colour"], "from_dtype"])
def test_categories_need_a_table(chosen):
    column = pytest.importorskip("pandas").Series(list("aab"), dtype="category", name="colour")
    for rows in (column, 3.0):
        with pytest.raises(ValueError, match="Expected 2D array"):
            DecisionTreeClassifier(categorical_features=chosen).fit(rows, [0, 0, 1])


@pytest.mark.parametrize("names", [["a"], ["a", "b", "c"]])
def test_an_export_of_categories_needs_a_name_for_each_column(names):
    model = DecisionTreeClassifier(categorical_features=[1]).fit([[0, 0], [0, 1]], [0, 1])
    with pytest.raises(ValueError, match="must contain 2 elements"):
        export_text(model, feature_names=names)


def test_no_export_reads_a_category_as_markup():
    name = r'<$1 & "\N" $2>'
    rows = np.array([[name], ["other"], ["other"]], object)
    model = DecisionTreeClassifier(categorical_features=[0]).fit(rows, [1, 0, 0])
    assert name in export_text(model)
    assert r"<$1 & \"\\N\" $2>" in export_graphviz(model)
    in_html = export_graphviz(model, special_characters=True)
    assert r"&lt;$1 &amp; &quot;\\N&quot; $2&gt;" in in_html
    figure = pytest.importorskip("matplotlib.figure").Figure()
    pytest.importorskip("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
    assert r'<\$1 & "\N" \$2>' in plot_tree(model, ax=figure.subplots())[0].get_text()


def test_the_nodes_show_no_inner_workings():
    ours, other = (
        {name for name in dir(kind(max_depth=1).fit(X, Y).tree_) if not name.startswith("_")}
        for kind in (DecisionTreeRegressor, theirs.DecisionTreeRegressor)
    )
    assert ours - other <= {"left_categories"}


def test_exports_are_scikit_learns():
    rows, y = load_iris(return_X_y=True)
    rows = rows[:, :3].astype(np.float32)
    ours = DecisionTreeClassifier(max_depth=2).fit(rows, y)
    other = theirs.DecisionTreeClassifier(max_depth=2).fit(rows, y)
    assert export_text(ours, show_weights=True) == theirs.export_text(other, show_weights=True)
    assert export_graphviz(ours, filled=True) == theirs.export_graphviz(other, filled=True)
    assert export_text(other) == theirs.export_text(other)
    figure = pytest.importorskip("matplotlib.figure").Figure()
    canvas = pytest.importorskip("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
    boxes = plot_tree(ours, ax=canvas.figure.subplots(), class_names=list("abc"))
    assert "gini = 0.667" in boxes[0].get_text()
