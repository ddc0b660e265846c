"""Every split is the best one, however the columns are stored and arranged."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import tree as theirs
from threadpoolctl import threadpool_limits

from skcours._core.runtime.routes import forced
from skcours.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.public_api import needs_sklearn
from tests.tree.definitions import CLASS_CRITERIA, CRITERIA, assert_greedy, assert_same_tree

SEEDS = st.integers(0, 10**6)


def tree_for(criterion, **parameters):
    cls = DecisionTreeClassifier if criterion in CLASS_CRITERIA else DecisionTreeRegressor
    return cls(criterion=criterion, random_state=0, **parameters)


def mixed_columns(rng, n_rows):
    """Continuous, few-valued, binary, mostly zero with both signs, mostly one value, constant."""
    normal = rng.normal(size=(3, n_rows))
    rare = rng.random((3, n_rows)) < 0.3
    columns = normal[0], rng.integers(-2, 3, n_rows), rare[0], normal[1] * rare[1]
    return np.column_stack([*columns, 7 + normal[2].round() * rare[2], np.full(n_rows, 3)])


def targets(rng, criterion, shape):
    if criterion in CLASS_CRITERIA:
        return rng.integers(rng.integers(2, 6), size=shape)
    return rng.poisson(2.0, shape) * rng.choice([1, 1.37], shape)


@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=12)
@given(seed=SEEDS, n_outputs=st.sampled_from([1, 1, 2]), holes=st.booleans(), ranks=st.booleans())
def test_each_split_is_the_best(criterion, seed, n_outputs, holes, ranks):
    rng = np.random.default_rng(seed)
    X, y = mixed_columns(rng, 30), targets(rng, criterion, (30, n_outputs))
    X[holes & (rng.random(X.shape) < 0.2)] = np.nan
    weights = rng.choice([0, 1, 1, 2, 0.37], 30)
    limits = {
        "min_samples_leaf": rng.choice([1, 1, 3]),
        "min_weight_fraction_leaf": rng.choice([0, 0.081]),
    }
    with forced(*["matrix_free"] * ranks):
        model = tree_for(criterion, **limits).fit(X, y, weights)
    assert_greedy(model, X, y, weights)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
@settings(max_examples=6)
@given(seed=SEEDS, ranks=st.booleans())
def test_each_split_of_categories_is_the_best_subset(criterion, seed, ranks):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(5, size=40), rng.normal(size=40), rng.integers(3, size=40)])
    X[rng.random(X.shape) < 0.1] = np.nan
    y = rng.integers(2, size=40) if criterion in CLASS_CRITERIA else rng.exponential(size=40)
    weights = rng.choice([1, 2, 0.37], 40)
    with forced(*["matrix_free"] * ranks):
        model = tree_for(criterion, categorical_features=[0, 2]).fit(X, y, weights)
    assert_greedy(model, X, y, weights)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("n_outputs", [1, 2])
@needs_sklearn(8, "the weighted absolute error gives other trees")
def test_a_tree_without_ties_is_scikit_learns(criterion, n_outputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 5)).astype(np.float32)
    y = np.exp(X[:, :n_outputs] / 2 + X[:, 2:3] ** 2 / 4 + rng.normal(size=(1500, n_outputs)) / 2)
    y = np.digitize(y, [0.8, 1.5, 3]) if criterion in CLASS_CRITERIA else y
    weights = rng.uniform(0.5, 2, 1500)
    ours = tree_for(criterion, max_depth=4, min_samples_leaf=30).fit(X, y, weights)
    cls = getattr(theirs, type(ours).__name__)
    other = cls(criterion=criterion, max_depth=4, min_samples_leaf=30).fit(X, y, weights)
    assert_same_tree(ours.tree_, other.tree_)
    assert_allclose(ours.feature_importances_, other.feature_importances_, atol=1e-12)
    assert (ours.decision_path(X) != other.decision_path(X)).nnz == 0
    assert_array_equal(ours.tree_.compute_node_depths(), other.tree_.compute_node_depths())


@settings(max_examples=25)
@given(
    seed=SEEDS,
    criterion=st.sampled_from(CRITERIA),
    splitter=st.sampled_from(["best", "random"]),
    max_features=st.sampled_from([None, 3, 1]),
    n_rows=st.sampled_from([50, 700]),
)
def test_storage_and_arranger_change_nothing(seed, criterion, splitter, max_features, n_rows):
    rng = np.random.default_rng(seed)
    X, y = mixed_columns(rng, n_rows), targets(rng, criterion, n_rows)
    X = np.column_stack([X, rng.normal(size=(n_rows, 6)) * (rng.random((n_rows, 6)) < 0.02)])
    weights = rng.integers(3, size=n_rows)
    model = tree_for(criterion, splitter=splitter, max_features=max_features)
    expected = model.fit(X, y, weights).tree_
    assert_same_tree(model.fit(sparse.csr_array(X), y, weights).tree_, expected)
    assert_array_equal(model.apply(sparse.csc_array(X)), expected.apply(X))
    with forced("matrix_free"):
        assert_same_tree(model.fit(sparse.csc_array(X), y, weights).tree_, expected)
    X[:, 1::2][rng.random((n_rows, 6)) < 0.2] = np.nan
    X = np.pad(X, [(0, 0), (0, 12)])  # mostly zeros, so that random splits take any arranger
    expected = model.fit(X, y, weights).tree_
    for route in ("matrix_free", "screened"):
        with forced(route):
            assert_same_tree(model.fit(X, y, weights).tree_, expected)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_many_rows_and_wide_ranks_on_any_threads(criterion):
    rng = np.random.default_rng(0)
    X = mixed_columns(rng, 70_000)
    y = np.digitize(X[:, 0] + X[:, 3] + rng.normal(size=len(X)), [-1, 0, 1])
    model = tree_for(criterion, max_depth=7)
    with forced("threaded"):
        expected = model.fit(X, y).tree_
    with threadpool_limits(1):
        assert_array_equal(model.fit(X, y).tree_.impurity, expected.impurity)
    with forced("matrix_free"):
        assert_same_tree(model.fit(X, y).tree_, expected)


@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(("least_share", "threshold"), [(0, 399.5), (0.3, 899.5)])
def test_of_thousands_of_cuts_the_lowest_of_the_best_wins(container, least_share, threshold):
    x = np.arange(3000.0)
    y = 1.0 * (np.abs(x - x.mean()) > 1100)
    model = DecisionTreeRegressor(max_depth=1, min_weight_fraction_leaf=least_share)
    assert model.fit(container(x[:, None]), y).tree_.threshold[0] == threshold


def test_ties_between_columns_are_drawn_by_lot():
    X = np.repeat(np.arange(4.0)[:, None], 3, axis=1)
    roots = [DecisionTreeClassifier(random_state=s).fit(X, [0, 0, 1, 1]) for s in range(150)]
    assert np.bincount([root.tree_.feature[0] for root in roots]).min() > 30


def test_random_thresholds_are_uniform_over_the_node():
    X, y = np.array([[0.0], [0], [0], [0], [-2], [8]]), np.arange(6)
    stumps = [DecisionTreeRegressor(splitter="random", random_state=s) for s in range(300)]
    thresholds = [stump.fit(X, y).tree_.threshold[0] for stump in stumps]
    assert_allclose(np.quantile(thresholds, [0, 0.25, 0.5, 1]), [-2, 0.5, 3, 8], atol=0.7)


def test_constant_columns_use_up_draws_but_never_end_the_search():
    X = np.column_stack([np.arange(8), np.arange(8) % 2, np.zeros((8, 8))])
    y = np.arange(8) > 3
    fits = [DecisionTreeClassifier(max_features=5, random_state=s).fit(X, y) for s in range(400)]
    assert all(fit.score(X, y) == 1 for fit in fits)
    # The better column is among five draws of ten, or neither is and it comes up first.
    chance = 1 / 2 + (5 / 10 * 4 / 9) / 2
    assert np.mean([fit.tree_.feature[0] == 0 for fit in fits]) == pytest.approx(chance, abs=0.07)


class TestHardCases:
    def test_timestamps(self):
        X, y = 1.7e9 + np.arange(60.0)[:, None], np.arange(60) >= 30
        assert DecisionTreeClassifier().fit(X, y).tree_.threshold[0] == 1.7e9 + 29.5

    def test_tiny_values(self):
        X = np.random.default_rng(0).normal(size=(200, 2)) * 1e-8
        assert DecisionTreeClassifier(max_depth=1).fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) == 1

    @pytest.mark.parametrize("values", [[1, np.nextafter(1, 2)], [-1e308, 1.7e308], [0, 5e-324]])
    @pytest.mark.parametrize("splitter", ["best", "random"])
    def test_any_two_numbers_are_told_apart(self, values, splitter):
        X = np.array(values)[:, None]
        assert DecisionTreeClassifier(splitter=splitter).fit(X, [0, 1]).score(X, [0, 1]) == 1

    @pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
    @pytest.mark.parametrize(("offset", "step"), [(1.7e9, 1), (0, 1e-200), (0, 1e200)])
    def test_a_stump_on_targets_of_any_size(self, criterion, offset, step):
        X = np.random.default_rng(0).normal(size=(200, 2))
        y = offset + step * (X[:, 0] > 0)
        assert_array_equal(tree_for(criterion, max_depth=1).fit(X, y).predict(X), y)

    @pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
    def test_a_constant_target_is_one_leaf(self, criterion):
        X = np.random.default_rng(0).normal(size=(200, 2))
        assert tree_for(criterion).fit(X, np.full(200, 19.99)).get_n_leaves() == 1

    def test_targets_whose_sums_overflow_are_refused(self):
        with pytest.raises(ValueError, match="too large"):
            DecisionTreeRegressor().fit([[0], [1]], [-1e308, 1e308])

    def test_weights_whose_sum_overflows_are_refused(self):
        with pytest.raises(ValueError, match="sample_weight holds values too large"):
            DecisionTreeRegressor().fit([[0], [1]], [0, 1], [1e308, 1e308])

    def test_pruning_refuses_impurities_that_overflow(self):
        with pytest.raises(ValueError, match="y holds values too large"):
            DecisionTreeRegressor(ccp_alpha=1).fit([[0], [1]], [0, 1e200])

    def test_a_sentinel_target_does_not_blunt_the_other_splits(self):
        X = np.random.default_rng(0).normal(size=(200, 2))
        y, X[0] = 1e-3 * (X[:, 0] > 0), 9
        y[0] = 1e18
        assert_array_equal(DecisionTreeRegressor(max_depth=2).fit(X, y).predict(X), y)

    @pytest.mark.parametrize("criterion", CRITERIA)
    @pytest.mark.parametrize("unit", [2.0**-900, 2.0**900])
    def test_the_unit_of_the_weights_changes_nothing(self, criterion, unit):
        rng = np.random.default_rng(0)
        X, y = mixed_columns(rng, 60), targets(rng, criterion, 60)
        weights, model = rng.uniform(1, 2, 60), tree_for(criterion)
        expected = model.fit(X, y, weights).apply(X)
        assert_array_equal(model.fit(X, y, unit * weights).apply(X), expected)

    @pytest.mark.parametrize("criterion", CRITERIA)
    def test_weights_over_many_orders_of_magnitude(self, criterion):
        rng = np.random.default_rng(1)
        X, y = mixed_columns(rng, 40), targets(rng, criterion, 40)
        weights = 10 ** rng.uniform(-9, 0, 40)
        assert_greedy(tree_for(criterion).fit(X, y, weights), X, y, weights)
