"""The stump against brute force, and AdaBoost round by round."""

import numpy as np
import pytest
import sklearn.ensemble
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from skcours import tree
from skcours.ensemble import AdaBoostClassifier, DecisionStump
from skcours.ensemble._cuts import Cuts
from tests.ensemble.stumps import all_stumps, awkward_table
from tests.shared_data import load_data


def impurity(sides, y, weights):
    tallies = [np.bincount(y[sides == side], weights[sides == side]) for side in (-1, 1)]
    return sum(tally.sum() - (tally**2).sum() / tally.sum() for tally in tallies)


@given(st.integers(0, 1000), st.integers(5, 30), st.integers(2, 5))
def test_stump_is_the_first_of_least_impurity(seed, n_rows, n_classes):
    X, y, weights = awkward_table(seed, n_rows, n_classes)
    cuts, outputs = all_stumps(X)
    impurities = np.array([impurity(sides, y, weights) for sides in outputs.T])
    feature, threshold = cuts[np.argmax(impurities < impurities.min() + 1e-11)]
    above = X[:, feature] > threshold
    tally = np.bincount(y[above], weights[above], n_classes)
    for form in (X, sparse.csr_array(X)):
        stump = DecisionStump().fit(form, y, weights)
        assert (stump.feature_, stump.threshold_) == (feature, threshold)
        assert_allclose(stump.predict_proba(form)[above][0], tally / tally.sum())
        assert stump.predict(form)[above][0] == tally.argmax()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_cut_is_listed_once(container, dtype):
    X, y, weights = awkward_table(0, 60)
    X = np.c_[X, X[:, 0] + 9, X[:, 0] - 9, X[:, 3] - 0.5].astype(dtype)  # columns without a zero
    expected, outputs = all_stumps(X.astype(float))
    cuts, numbers = Cuts(container(X), y, 2), np.arange(len(expected))
    assert_allclose(cuts.edges(weights), weights @ outputs)
    assert_array_equal(cuts.sides(numbers), outputs.T > 0)
    assert_array_equal(np.c_[cuts.features(numbers), cuts.thresholds(numbers)], expected)


@pytest.mark.parametrize("low", [1.7e9, -1.7e308, 5e-324, 1 + 2**-52])
def test_stump_separates_adjacent_floats(low):
    X = [[low], [np.nextafter(low, np.inf)]]
    assert_array_equal(DecisionStump().fit(X, [0, 1]).predict(X), [0, 1])


def test_stump_with_nothing_to_split():
    stump = DecisionStump().fit(np.ones((3, 2)), [0, 1, 1])
    assert_allclose(stump.predict_proba([[9, 9]]), [[1 / 3, 2 / 3]])
    assert_array_equal(stump.feature_importances_, 0)
    assert DecisionStump().fit([[0], [1]], [0, 1], [0, 1]).threshold_ == np.inf


@pytest.fixture(params=[2, 4], ids="{} classes".format)
def cloud(request):
    # Enough entries for several blocks of columns, in values that float32 holds exactly.
    X, y = make_classification(900, 12, n_informative=6, n_classes=request.param, random_state=0)
    return (X * 64).round(), y, np.random.default_rng(0).integers(0, 4, 900)


@pytest.mark.parametrize("learner", [None, DecisionTreeClassifier(max_depth=2, max_features=2)])
def test_agrees_with_scikit_learn_round_by_round(cloud, learner):
    parameters = {"n_estimators": 15, "learning_rate": 0.8, "random_state": 0}
    ours = AdaBoostClassifier(learner, **parameters).fit(*cloud)
    with np.errstate(divide="ignore"):
        theirs = sklearn.ensemble.AdaBoostClassifier(learner, **parameters).fit(*cloud)
    for name in ("estimator_errors_", "estimator_weights_", "feature_importances_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-12)
    for method in ("decision_function", "predict_proba", "predict"):
        expected = list(getattr(theirs, f"staged_{method}")(cloud[0]))
        assert_allclose(list(getattr(ours, f"staged_{method}")(cloud[0])), expected, atol=1e-12)
        assert_allclose(getattr(ours, method)(cloud[0]), expected[-1], atol=1e-12)


def test_agrees_with_scikit_learn_on_spam():
    data = load_data("spam")
    ours = AdaBoostClassifier(n_estimators=30).fit(data["X"], data["y"])
    theirs = sklearn.ensemble.AdaBoostClassifier(n_estimators=30).fit(data["X"], data["y"])
    assert_allclose(ours.estimator_errors_, theirs.estimator_errors_, rtol=1e-10)


def test_each_round_fits_the_stump_of_the_last_weights(cloud):
    X, y, start = cloud
    model = AdaBoostClassifier(n_estimators=8).fit(X, y, start)
    staged = list(model.staged_row_weights(X, y, start))
    for last, following, weights in zip(model, model[1:], staged, strict=False):
        assert_allclose(weights @ (last.predict(X) == y), 1 / model.n_classes_)
        alone = DecisionStump().fit(X, y, weights)
        assert (alone.feature_, alone.threshold_) == (following.feature_, following.threshold_)
    assert_allclose(list(model.staged_exponential_loss(X, y, start)), model.objective_curve_)
    assert_array_equal(model.margins(X, y) > 0, model.predict(X) == y)


def test_textbook_identities():
    X, y, _ = awkward_table(0, 60)
    model = AdaBoostClassifier(n_estimators=25).fit(X, y)
    errors = model.estimator_errors_
    assert_allclose(model.betas_, 0.5 * np.log((1 - errors) / errors))
    F = np.cumsum([b * (2 * h.predict(X) - 1) for b, h in zip(model.betas_, model, strict=True)], 0)
    losses = np.exp(-(2 * y - 1) * F)
    assert_allclose(model.objective_curve_, losses.mean(axis=1))
    assert_allclose(model.objective_curve_, np.cumprod(2 * np.sqrt(errors * (1 - errors))))
    assert (1 - np.array(list(model.staged_score(X, y))) <= model.objective_curve_).all()
    assert_allclose(list(model.staged_row_weights(X, y)), losses / losses.sum(axis=1)[:, None])
    margins = (2 * y - 1) * F / model.l1_norms_[:, None]
    assert_allclose(list(model.staged_margins(X, y)), margins)
    assert_allclose(model.decision_function(X), 2 * F[-1] / model.betas_.sum())


def test_rounds_end_early():
    perfect = AdaBoostClassifier().fit([[0], [1]], [0, 1])
    assert (perfect.n_iter_, perfect.estimator_weights_.sum()) == (1, 1)
    assert AdaBoostClassifier().fit(np.ones((7, 1)), [0, 0, 1, 1, 1, 1, 1]).n_iter_ == 1
    with pytest.raises(ValueError, match="worse than random"):
        AdaBoostClassifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    X, y, _ = awkward_table(0)
    with pytest.warns(UserWarning, match="Lower learning_rate"):
        model = AdaBoostClassifier(learning_rate=50).fit(X, y)
    assert np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize("parameters", [{"max_features": 2}, {"class_weight": "balanced"}], ids=str)
def test_our_trees_on_shared_columns_are_those_fitted_apart(parameters):
    class Apart(tree.DecisionTreeClassifier):
        pass

    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    y = np.digitize(X[:, 0] * X[:, 1] + rng.normal(size=300), [0, 1])
    shared, apart = (
        AdaBoostClassifier(cls(max_depth=3, **parameters), n_estimators=8, random_state=0).fit(X, y)
        for cls in (tree.DecisionTreeClassifier, Apart)
    )
    np.testing.assert_array_equal(shared.estimator_errors_, apart.estimator_errors_)
    np.testing.assert_array_equal(shared.decision_function(X), apart.decision_function(X))
