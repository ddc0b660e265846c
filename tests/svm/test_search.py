import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from threadpoolctl import threadpool_limits

from skcours._core.runtime.routes import forced
from skcours.svm import SVC, SVCCV, SVR, SVRCV, NuSVC, NuSVR, OneClassSVM
from skcours.svm._estimators.folds import Sample, plan_sharing
from tests.public_api import needs_sklearn
from tests.svm.optimality import gram, noisy_wave, overlapping_classes

CS = [10, 0.1, 1.0]


def assert_same_search(ours, theirs):
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key, expected in theirs.cv_results_.items():
        if key.startswith("param"):
            assert list(ours.cv_results_[key]) == list(expected)
        elif not key.endswith("_time"):
            assert_allclose(ours.cv_results_[key], expected, atol=1e-6, err_msg=key, strict=True)
    assert (ours.best_params_, ours.best_index_) == (theirs.best_params_, theirs.best_index_)
    assert_allclose(ours.best_score_, theirs.best_score_, atol=1e-6)


def few_support_vectors(model, X, y):
    return -len(model.support_) + model.score(X[:5], y[:5])


@pytest.mark.parametrize(
    ("n_classes", "fixed", "options"),
    [
        (3, {}, {"return_train_score": True}),
        (2, {"class_weight": "balanced"}, {"scoring": "roc_auc"}),
        (2, {"fit_intercept": False}, {"scoring": few_support_vectors}),
        (3, {"kernel": "laplacian"}, {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"}),
        (2, {"probability": True, "random_state": 0}, {"scoring": "neg_log_loss"}),
    ],
)
def test_classifier_equals_grid_search_cell_by_cell(n_classes, fixed, options):
    X, y = overlapping_classes(520, n_classes=n_classes)
    fixed, gammas = fixed | {"tol": 1e-9}, [0.1, "scale"]
    options = options | {"cv": ShuffleSplit(2, random_state=0)}
    ours = SVCCV(Cs=CS, gammas=gammas, **fixed, **options).fit(X, y)
    theirs = GridSearchCV(SVC(**fixed), {"C": CS, "gamma": gammas}, **options).fit(X, y)
    assert_same_search(ours, theirs)
    assert_array_equal(ours.decision_function(X), theirs.decision_function(X))
    assert ours.score(X, y) == theirs.score(X, y)


def mean_score(model, X, y):
    return np.abs(model.decision_function(X)).mean()


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_folds_that_share_kernel_rows_equal_separate_fits(kernel, layout):
    X, y = overlapping_classes(700, n_classes=3)
    rng = np.random.default_rng(0)
    everyone, test = np.arange(700), np.arange(0, 700, 7)
    lacks_a_class, repeats_rows = everyone[y != 1], rng.choice(700, 600)
    cv = [(train, test) for train in (everyone[100:], lacks_a_class, repeats_rows, everyone[:500])]
    weights, fixed = rng.integers(3, size=700), {"kernel": kernel, "degree": 2, "tol": 1e-8}

    def scoring(model, X, y, sample_weight=None):
        return mean_score(model, X, y)

    options = {"cv": cv, "scoring": scoring}
    ours = SVCCV(Cs=CS, gammas=[0.3], decision_function_shape="ovo", **fixed, **options)
    single = SVC(decision_function_shape="ovo", **fixed)
    theirs = GridSearchCV(single, {"C": CS, "gamma": [0.3]}, **options)
    assert_same_search(*(each.fit(layout(X), y, sample_weight=weights) for each in (ours, theirs)))


def test_the_threads_change_no_bit_of_a_search(monkeypatch):
    X, y = overlapping_classes(600, n_classes=3)
    search = SVCCV(Cs=CS, gammas=[0.1, 0.3, 1], scoring=mean_score, refit=False)
    found = []
    for n_threads in (1, 2, 7):
        monkeypatch.setenv("OMP_NUM_THREADS", str(n_threads))
        with threadpool_limits(n_threads, "openmp"):
            results = search.fit(X, y).cv_results_
        found.append([results[f"split{fold}_test_score"] for fold in range(5)])
    assert_array_equal(found[0], found[1])
    assert_array_equal(found[0], found[2])


@pytest.mark.parametrize(
    ("model", "name", "values"),
    [
        (SVC(), "C", [0.5, 4, 4, 1]),
        (SVR(), "epsilon", [0.4, 0.1, 0.2]),
        (NuSVC(), "nu", [0.6, 0.5, 0.8]),
        (NuSVR(), "nu", [0.2, 0.5]),
        (NuSVR(), "C", [0.5, 2]),
        (OneClassSVM(), "nu", [0.3, 0.1, 0.5]),
    ],
)
def test_a_path_gives_the_models_of_separate_fits(model, name, values):
    X, y = overlapping_classes(450, n_classes=3) if is_classifier(model) else noisy_wave(300)
    model = clone(model).set_params(tol=1e-8)
    assert name in model._path_parameters
    path = [clone(model).set_params(**{name: value}) for value in values]
    assert len(list(type(model)._fit_path(path, X, y))) == len(values)
    for fitted, value in zip(path, values, strict=True):
        alone = clone(model).set_params(**{name: value}).fit(X, y)
        method = "decision_function" if hasattr(model, "decision_function") else "predict"
        assert fitted.get_params() == alone.get_params()
        assert_allclose(getattr(fitted, method)(X), getattr(alone, method)(X), atol=1e-5)


def test_a_stored_kernel_can_be_sent_to_a_cluster():
    X, y = overlapping_classes(40, 400)
    sharing = plan_sharing(SVC(gamma=0.01), Sample(X, y, None), n_settings=3, n_folds=5)
    assert pickle.loads(pickle.dumps(sharing)).stored.is_stored


@pytest.mark.parametrize(
    "routes, n_plans", [(["matrix_free"], 1), ([], 3)], ids=["computed", "stored"]
)
def test_only_stored_kernels_are_planned_anew_and_one_is_held(monkeypatch, routes, n_plans):
    kernels, n_held = [], []

    def watched(*arguments):
        n_held.append(sum(kernel() is not None for kernel in kernels))
        sharing = plan_sharing(*arguments)
        if sharing.stored:
            kernels.append(weakref.ref(sharing.stored))
        return sharing

    monkeypatch.setattr("skcours.svm._estimators.scoring.plan_sharing", watched)
    with forced(*routes):
        SVCCV(Cs=CS, gammas=[0.01, 0.03, 0.1]).fit(*overlapping_classes(60, 400))
    assert n_held == [0] * n_plans


@needs_sklearn(7, "a search's scorer gets no weights")
def test_regressor_equals_grid_search_with_groups_and_weights():
    X, y = noisy_wave(420)
    extras = {"groups": np.arange(420) % 7, "sample_weight": np.arange(420) % 3}
    options = {"cv": GroupKFold(3), "scoring": "neg_mean_absolute_error"}
    ours = SVRCV(Cs=CS, gammas=[0.2, 1], epsilons=[0.3, 0.05], tol=1e-9, **options)
    theirs = GridSearchCV(
        SVR(tol=1e-9), {"C": CS, "gamma": [0.2, 1], "epsilon": [0.3, 0.05]}, **options
    )
    assert_same_search(ours.fit(X, y, **extras), theirs.fit(X, y, **extras))


@pytest.mark.parametrize("form", ["wide", "sparse", "precomputed", "callable", "linear"])
def test_every_form_of_kernel_is_split_rightly(form):
    X, y = overlapping_classes(90, 120 if form == "wide" else 3, n_classes=3)
    kernel = {"precomputed": form, "linear": form, "callable": lambda A, B: A @ B.T}.get(
        form, "rbf"
    )
    X = {"precomputed": gram(SVC(gamma=0.2), X), "sparse": sparse.csr_array(X)}.get(form, X)
    options = {"cv": 3, "scoring": lambda model, X, y: model.decision_function(X).std()}
    ours = SVCCV(kernel=kernel, Cs=[0.02, 0.005], gammas=[0.01, 0.02], **options).fit(X, y)
    theirs = GridSearchCV(SVC(kernel=kernel), {"C": ours.Cs, "gamma": ours.gammas}, **options)
    assert_allclose(
        ours.cv_results_["mean_test_score"], theirs.fit(X, y).cv_results_["mean_test_score"]
    )


@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian"])
def test_default_grids_follow_the_data(kernel):
    X, y = noisy_wave(60)
    plain = SVRCV(kernel=kernel, Cs=3, gammas=3, epsilons=2, cv=3).fit(X, y)
    moved = SVRCV(kernel=kernel, Cs=3, gammas=3, epsilons=2, cv=3).fit(50 * X + [0, 1e6, 0], y / 99)
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (moved, plain)), atol=1e-5)


def test_a_fit_that_fails_scores_nan_and_spares_the_others():
    X, y = overlapping_classes(60, 1)
    search = SVCCV(kernel="linear", Cs=[np.inf, 1], cv=2)
    with (
        pytest.warns(UserWarning, match="test scores are non-finite"),
        pytest.warns(FitFailedWarning, match="cannot be separated"),
    ):
        search.fit(X, y)
    assert np.isnan(search.cv_results_["mean_test_score"][0])
    assert search.best_params_ == {"C": 1}
    with pytest.raises(ValueError, match="cannot be separated"):
        search.set_params(error_score="raise").fit(X, y)


def test_refit_may_be_a_rule_or_off(capsys):
    X, y = overlapping_classes(40)
    search = SVCCV(Cs=CS, gammas=[1], refit=lambda results: 2, verbose=True).fit(X, y)
    assert CS[2] == search.best_estimator_.C
    assert "15 of 15 fits" in capsys.readouterr().out
    search.set_params(refit=False).fit(X, y)
    for name in ("predict", "best_estimator_", "refit_time_", "n_iter_"):
        assert not hasattr(search, name)
    with pytest.raises(ValueError, match="multi-metric"):
        search.set_params(refit=True, scoring=["accuracy", "f1"]).fit(X, y)
    with pytest.raises(ValueError, match="'Cs' parameter"):
        SVCCV(Cs=[1, -1]).fit(X, y)


def test_a_row_stays_at_its_cap_when_c_rises_by_an_inexact_factor():
    X, y = overlapping_classes(300)
    models = [SVC(C=C) for C in np.geomspace(0.013, 7, 12)]
    path = SVC._fit_path(models, X, y, np.linspace(0.3, 1.7, 300))
    assert max(model.kkt_violation_[0] for model in path) <= 1e-3
