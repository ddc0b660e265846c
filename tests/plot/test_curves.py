"""The curves hold the numbers of the models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.datasets import load_diabetes, load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcours.datasets import make_cosine, make_plane
from skcours.linear_model import ElasticNetCV, LassoCV, LogisticRegressionCV, Ridge, RidgeCV
from skcours.model_selection import simulate_bias_variance
from skcours.neighbors import KNeighborsClassifierCV, KNeighborsRegressor, ParzenClassifier
from skcours.neural_network import MLPClassifier
from skcours.plot import (
    BiasVarianceDisplay,
    CoefficientPathDisplay,
    CriticalDifferenceDisplay,
    CrossValidationDisplay,
    SearchMapDisplay,
)
from skcours.svm import SVC, SVCCV

PLANE = make_plane(60, noise=0.6, random_state=0)
DIABETES = load_diabetes(return_X_y=True, as_frame=True)


def test_paths_are_named_and_end_at_the_freest_fit():
    model = make_pipeline(StandardScaler(), Ridge())
    grid = {"param_name": "ridge__alpha", "param_range": [1, 1e4, 100]}
    display = CoefficientPathDisplay.from_estimator(model, *DIABETES, max_labels=4, **grid)
    coef = model.fit(*DIABETES)[-1].coef_
    assert_allclose([line.get_xydata()[-1] for line in display.lines_], np.c_[np.ones(10), coef])
    assert (display.ax_.get_xscale(), display.ax_.xaxis_inverted()) == ("log", True)
    names = {text.get_text() for text in display.ax_.texts}
    assert names == set(DIABETES[0].columns[np.argsort(-np.abs(coef))[:4]])


def test_names_of_equal_paths_do_not_overlap():
    ax = CoefficientPathDisplay([0, 1], [[0, 1]] * 4 + [[0, 0]]).plot().ax_
    heights = np.sort([text.get_position()[1] for text in ax.texts])
    assert len(heights) == 4
    assert np.diff(heights).min() > 0.05 * np.ptp(ax.get_ylim())


def test_several_outputs_need_a_choice():
    with pytest.raises(ValueError, match="`output`"):
        CoefficientPathDisplay.from_estimator(Ridge(), PLANE[0], PLANE[0], param_range=[1])


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (LassoCV(alphas=8), DIABETES),
        (ElasticNetCV(l1_ratio=[0.5, 1, 0.1], alphas=8), DIABETES),
        (ElasticNetCV(l1_ratio=[0.5, 1], alphas=[0.01, 1, 0.1]), DIABETES),
        (RidgeCV([1, 0.001, 0.01, 10]), DIABETES),
        (RidgeCV([1, 0.001, 0.01, 10], cv=3), DIABETES),
        (KNeighborsClassifierCV(), PLANE),
        (SVCCV(Cs=[0.01, 1, 100], gammas=[1]), PLANE),
        *(
            (LogisticRegressionCV(Cs=4, scoring="neg_log_loss", **shape), PLANE)
            for shape in [
                {},
                {"l1_ratios": [1, 0], "use_legacy_attributes": True},
                {"l1_ratios": [1, 0], "use_legacy_attributes": False},
            ]
        ),
    ],
)
def test_the_chosen_value_is_the_best_of_the_curve(model, data):
    display = CrossValidationDisplay.from_estimator(model.fit(*data))
    x, y = display.line_.get_data()
    assert np.all(np.diff(x) > 0)
    assert x[y.argmax() if display.greater_is_better else y.argmin()] == display.chosen
    if hasattr(model, "mse_path_"):
        assert_allclose(y.min(), model.mse_path_.mean(axis=-1).min())


def test_a_search_is_cut_through_its_best_candidate():
    grid = {"n_neighbors": [9, 1, 3], "p": [1, 2], "weights": ["uniform", "distance"]}
    search = GridSearchCV(KNeighborsRegressor(), grid, scoring="neg_mean_squared_error", cv=3)
    search.fit(*PLANE)
    best, results = search.best_params_, search.cv_results_

    def folds(**changes):
        at = results["params"].index(best | changes)
        return [results[f"split{k}_test_score"][at] for k in range(3)]

    curve = CrossValidationDisplay.from_estimator(search, param_name="weights")
    scores = np.array([folds(weights=weights) for weights in grid["weights"]])
    assert_allclose(curve.line_.get_ydata(), -scores.mean(axis=1))
    assert_allclose(curve.standard_error, stats.sem(scores, axis=1))
    assert curve.ax_.get_ylabel() == "cross-validated mean squared error"

    image = SearchMapDisplay.from_estimator(search, param_names=("n_neighbors", "p")).image_
    cells = [[np.mean(folds(n_neighbors=k, p=p)) for k in (1, 3, 9)] for p in (1, 2)]
    assert_allclose(image.get_array(), cells)
    for display in (CrossValidationDisplay, SearchMapDisplay):
        with pytest.raises(ValueError, match="of the searched parameters"):
            display.from_estimator(search)


def test_a_list_of_grids_and_mixed_values():
    grids = [{"kernel": ["linear"], "C": [1e-6, 2e-6]}, {"C": [1, 10], "gamma": ["scale", 0.1]}]
    search = GridSearchCV(SVC(), grids, cv=2).fit(*make_plane(61, noise=0, random_state=0))
    display = SearchMapDisplay.from_estimator(search)
    assert (display.x_values, display.y_values) == ([1, 10], ["scale", 0.1])
    assert display.mean.max() == search.best_score_


def test_a_model_without_a_curve_is_refused():
    with pytest.raises(ValueError, match="no cross-validation curve"):
        CrossValidationDisplay.from_estimator(Ridge().fit(*load_iris(return_X_y=True)))


def test_bias_and_variance_use_the_same_samples_at_every_value():
    X, _ = make_cosine()
    options = {"noise_variance": 0.1, "n_repeats": 5}
    sweep = {"param_name": "alpha", "param_range": [2, 2], **options}
    first, second = BiasVarianceDisplay.from_function(Ridge(), np.cos, X, **sweep).decompositions
    assert_array_equal(first.predictions, second.predictions)
    lines = BiasVarianceDisplay.from_function(Ridge(), np.cos, X, random_state=0, **sweep).lines_
    terms = simulate_bias_variance(Ridge(2), np.cos, X, random_state=0, **options)
    assert all(line.get_ydata()[0] == getattr(terms, name) for name, line in lines.items())


@pytest.mark.parametrize(
    ("scores", "groups"),
    [
        ([[4, 3, 2, 1]] * 12, ["ab", "bc", "cd"]),
        ([[4, 3, 2, 1]] * 5, ["abc", "bcd"]),
        ([[1, 2, 3, 4]] * 40, []),
        ([[4, 3, 2, 1], [1, 2, 3, 4]], ["abcd"]),
    ],
)
def test_bars_join_the_largest_groups_that_do_not_differ(scores, groups):
    display = CriticalDifferenceDisplay.from_scores(scores, names=list("abcd"))
    assert ["".join(group) for group in display.groups_] == groups


def test_the_bandwidth_of_a_parzen_rule_at_the_end_of_a_pipeline():
    model = make_pipeline(StandardScaler(), ParzenClassifier()).fit(*PLANE)
    display = CrossValidationDisplay.from_estimator(model)
    assert_allclose(display.line_.get_xydata(), np.c_[model[-1].gammas_, model[-1].cv_scores_])
    assert display.chosen == model[-1].gamma_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("sizes", [[(2,), (3,)], [(2,), (2, 2)]])
def test_tuples_are_drawn_as_names(sizes):
    network = MLPClassifier(max_iter=2, random_state=0)
    search = GridSearchCV(network, {"hidden_layer_sizes": sizes}, cv=2).fit(*PLANE)
    ticks = CrossValidationDisplay.from_estimator(search).ax_.get_xticklabels()
    assert [tick.get_text() for tick in ticks] == list(map(str, sizes))
