import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.neighbors import KernelDensity

from skcours.neighbors import ParzenClassifier

RULES = ["vote", "balanced", "normalized"]


def clouds(sizes=(18, 12), seed=0):
    """Training rows, their classes, and queries."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.normal(size=(len(y), 3)) + 0.8 * y[:, None], y, 2 * rng.normal(size=(25, 3))


def by_definition(X, y, queries, gamma, rule, metric="euclidean"):
    """One score for each class, before any scale."""
    members = np.eye(y.max() + 1)[y]
    alphas = members if rule == "vote" else members / members.sum(axis=0)
    scores = np.exp(-gamma * cdist(queries, X, metric) ** 2) @ alphas
    if rule == "normalized":
        scores -= np.diag(alphas.T @ np.exp(-gamma * cdist(X, X, metric) ** 2) @ alphas) / 2
    return scores


@given(
    st.sampled_from(RULES),
    st.sampled_from(["euclidean", "cityblock", "chebyshev", "cosine", "sqeuclidean", "canberra"]),
    st.lists(st.integers(8, 600), min_size=2, max_size=3),
    st.floats(-5, 0.5),
)
def test_scores_equal_their_definition(rule, metric, sizes, log_gamma):
    X, y, queries = clouds(sizes)
    model = ParzenClassifier(10**log_gamma, rule=rule, metric=metric).fit(X, y)
    expected = by_definition(X, y, queries, model.gamma_, rule, metric)
    assert_array_equal(model.predict(queries), expected.argmax(axis=1))
    if len(sizes) == 2:
        expected = expected[:, 1] - expected[:, 0]
    found = model.window_sum(queries)
    if rule == "normalized":
        assert_allclose(model.decision_function(queries) * model.scale_, expected, atol=1e-13)
        found -= model.offset_
    assert_allclose(found, expected, rtol=1e-9, atol=1e-13)


def test_the_balanced_rule_compares_two_densities():
    X, y, queries = clouds()
    sigma = 1.3
    model = ParzenClassifier(sigma**-2, rule="balanced").fit(X, y)
    minus, plus = (
        np.exp(KernelDensity(bandwidth=sigma / 2**0.5).fit(X[y == c]).score_samples(queries))
        for c in (0, 1)
    )
    assert_allclose(model.window_sum(queries), (np.pi * sigma**2) ** 1.5 * (plus - minus))
    assert_allclose(model.predict_proba(queries)[:, 1], plus / (plus + minus))
    assert_allclose(model.decision_function(queries), np.log(plus / minus))
    assert_allclose(model.weights_, np.where(y, 1 / 12, 1 / 18))


def test_the_normalized_score_averages_one_on_each_class():
    X, y, _ = clouds()
    model = ParzenClassifier(0.7, rule="normalized").fit(X, y)
    f = ParzenClassifier(0.7, rule="balanced").fit(X, y).window_sum(X)
    g = model.decision_function(X)
    assert_allclose([g[y == 0].mean(), g[y == 1].mean()], [-1, 1])
    assert_allclose(g, (f - model.offset_) / model.scale_)
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize("gamma", [1e6, 1e308])
@pytest.mark.parametrize(("rule", "sizes"), [("vote", (18, 12)), ("balanced", (9, 14, 7))])
def test_a_narrow_window_is_the_nearest_neighbour(rule, sizes, gamma):
    X, y, queries = clouds(sizes)
    model = ParzenClassifier(gamma, rule=rule).fit(X, y)
    nearest = y[cdist(queries, X).argmin(axis=1)]
    scores = model.decision_function(queries)
    assert_array_equal(model.predict(queries), nearest)
    assert_array_equal(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1), nearest)
    assert_allclose(model.predict_proba(queries), np.eye(len(sizes))[nearest])


def test_the_normalized_rule_in_a_narrow_window():
    X, y, queries = clouds((12, 18))
    model = ParzenClassifier(1e8, rule="normalized").fit(X, y)
    assert_allclose(model.decision_function(X), 2 * y - 1)
    assert_allclose(model.decision_function(queries), (18 - 12) / 30)


@pytest.mark.parametrize("gamma", [1e-11, 1e-30, 1e-200])
def test_a_wide_window_is_the_linear_rule_between_the_means(gamma):
    X, y, queries = clouds()
    means = np.array([X[y == c].mean(axis=0) for c in (0, 1)])
    gap = cdist(queries, means, "sqeuclidean") @ [1, -1]
    g = ParzenClassifier(gamma, rule="normalized").fit(X, y).decision_function(queries)
    assert_allclose(g, gap / ((means[1] - means[0]) ** 2).sum(), rtol=1e-8)
    f = ParzenClassifier(gamma, rule="balanced").fit(X, y).window_sum(queries)
    assert_allclose(f / gamma, gap + X[y == 0].var(0).sum() - X[y == 1].var(0).sum(), rtol=1e-8)


@pytest.mark.parametrize("rule", RULES)
def test_leave_one_out_takes_a_row_away_with_its_copies(rule):
    X, y, _ = clouds((10, 7, 8))
    X, y = np.r_[X, X[:9]], np.r_[y, y[:6], (y[6:9] + 1) % 3]
    model = ParzenClassifier(rule=rule).fit(X, y)
    importance = None if rule == "vote" else 1 / np.bincount(y)[y]
    for gamma, score in zip(model.gammas_, model.cv_scores_, strict=True):
        right = []
        for row, label in zip(X, y, strict=True):
            others = (row != X).any(axis=1)
            scores = by_definition(X[others], y[others], [row], gamma, rule)
            right.append(scores.argmax() == label)
        assert_allclose(score, np.average(right, weights=importance))
    assert_allclose(model.cv_scores_[model.gammas_ == model.gamma_], model.cv_scores_.max())


@pytest.mark.parametrize("rule", RULES)
def test_precomputed_distances(rule):
    X, y, queries = clouds()
    weights = np.arange(len(y)) % 3
    model = ParzenClassifier(rule=rule, metric="precomputed").fit(cdist(X, X), y, weights)
    expected = ParzenClassifier(rule=rule).fit(X, y, weights).decision_function(queries)
    assert_allclose(model.decision_function(cdist(queries, X)), expected)


@pytest.mark.parametrize("rule", RULES)
def test_a_class_of_weight_zero_is_never_predicted(rule):
    X, y, queries = clouds((10, 10, 10))
    model = ParzenClassifier(rule=rule).fit(X, y, sample_weight=y > 0)
    without = ParzenClassifier(rule=rule).fit(X[y > 0], y[y > 0])
    assert_array_equal(model.predict(queries), without.predict(queries))


def test_equal_class_means_have_no_normalized_rule():
    with pytest.raises(ValueError, match="undefined"):
        ParzenClassifier(1, rule="normalized").fit([[0], [1], [0], [1]], [0, 0, 1, 1])


def test_three_points_by_hand():
    X, y = [[0], [1], [3]], [1, 1, -1]
    near, far = np.exp(-1), np.exp(-4)
    vote, balanced, normalized = (ParzenClassifier(1, rule=rule).fit(X, y) for rule in RULES)
    assert_allclose(vote.window_sum([[2]]), far)
    assert_allclose(balanced.window_sum([[2]]), (far + near) / 2 - near)
    assert_allclose(normalized.decision_function([[2]]), -0.020116, atol=5e-7)


@pytest.mark.parametrize(("fitted", "later"), [RULES[:2], RULES[1:], RULES[::-2]])
def test_a_new_rule_waits_for_the_next_fit(fitted, later):
    X, y, queries = clouds()
    model = ParzenClassifier(0.7, rule=fitted).fit(X, y)
    before = model.decision_function(queries)
    assert_array_equal(model.set_params(rule=later).decision_function(queries), before)
