"""Our searches give the results of scikit-learn's, and do less work for them."""

import pickle
import threading
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import loguniform
from sklearn import config_context
from sklearn import model_selection as theirs
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler, TargetEncoder

from skcours import accelerate
from skcours import model_selection as ours
from skcours.decomposition import PCA, KernelPCA
from skcours.ensemble import AdaBoostClassifier
from skcours.kernel_ridge import KernelRidge
from skcours.linear_model import ElasticNet, LogisticRegression, Ridge
from skcours.naive_bayes import GaussianNB, MultinomialNB
from skcours.neighbors import KNeighborsClassifier, KNeighborsRegressor
from skcours.svm import SVC, SVR, LinearSVC, NuSVC
from tests.public_api import needs_sklearn

X, LABELS = make_classification(90, 6, n_informative=4, n_classes=3, random_state=0)
TARGET = X[:, 0] - 2 * X[:, 1] + np.sin(3 * X[:, 2])
WEIGHTS, GROUPS = 1.0 + np.arange(90) % 3, np.arange(90) // 6
TOL = {"tol": 1e-10}

TRANSFORMERS = [
    ("passthrough", {}),
    (StandardScaler(copy=False), {"with_mean": [True, False]}),
    (MinMaxScaler(copy=False), {}),
    (SelectKBest(f_regression, k=4), {"k": [4, 5]}),
    (PCA(4, whiten=True), {"n_components": [4, 2, 0.8], "whiten": [True, False]}),
    (KernelPCA(4, kernel="rbf"), {"n_components": [4, 5]}),
    (make_pipeline(StandardScaler(), PCA(4)), {"pca__n_components": [4, 3]}),
]
CLASSIFIERS = [
    (SVC(**TOL), {"C": [3, 0.1, 1], "gamma": ["scale", 0.05, 0.5], "kernel": ["rbf", "linear"]}),
    (NuSVC(**TOL), {"nu": [0.5, 0.7], "gamma": [0.3, 0.1]}),
    (LinearSVC(**TOL), {"C": [1, 0.01, 10], "fit_intercept": [True, False]}),
    (LogisticRegression(**TOL), {"C": [1, 0.1, 30], "l1_ratio": [0, 0.5]}),
    (KNeighborsClassifier(), {"n_neighbors": [7, 1, 3], "weights": ["uniform", "distance"]}),
    (GaussianNB(), {"var_smoothing": [1e-9, 0.5]}),
    (AdaBoostClassifier(), {"n_estimators": [6, 2, 9], "learning_rate": [1, 0.3]}),
]
REGRESSORS = [
    (Ridge(), {"alpha": [10, 0.1, 1]}),
    (ElasticNet(**TOL), {"alpha": [0.01, 1, 0.1], "l1_ratio": [0.2, 1]}),
    (KernelRidge(kernel="rbf"), {"alpha": [1, 0.01], "gamma": [0.1, 1]}),
    (SVR(**TOL), {"C": [1, 10], "epsilon": [0.3, 0.1], "gamma": [0.1, 0.4]}),
    (KNeighborsRegressor(), {"n_neighbors": [2, 5], "p": [1, 2]}),
]


def assert_same_results(found, expected, atol=1e-5):
    assert list(found.cv_results_) == list(expected.cv_results_)
    assert repr(found.cv_results_["params"]) == repr(expected.cv_results_["params"])
    for key, values in expected.cv_results_.items():
        if key.startswith("split"):
            assert_allclose(found.cv_results_[key], values, atol=atol, err_msg=key)


def compare(model, grid, *data, search="GridSearchCV", options=None, **metadata):
    found, expected = (
        getattr(module, search)(model, grid, **{"cv": 3} | (options or {})).fit(*data, **metadata)
        for module in (ours, theirs)
    )
    assert_same_results(found, expected)
    return found, expected


@st.composite
def pipelines(draw):
    is_label = draw(st.booleans())
    parts = draw(st.lists(st.sampled_from(TRANSFORMERS[:3]), max_size=2))
    parts += draw(st.lists(st.sampled_from(TRANSFORMERS[3:]), max_size=1))
    parts += [draw(st.sampled_from(CLASSIFIERS if is_label else REGRESSORS))]
    grid = {
        f"s{place}__{name}": values
        for place, (_, space) in enumerate(parts)
        for name, values in space.items()
        if draw(st.booleans())
    }
    if len(parts) > 1 and not any(key.startswith("s0") for key in grid) and draw(st.booleans()):
        grid["s0"] = [StandardScaler(copy=False), "passthrough", PCA(5)]
    steps = [(f"s{place}", clone(step, safe=False)) for place, (step, _) in enumerate(parts)]
    return Pipeline(steps), grid, LABELS if is_label else TARGET


@pytest.mark.filterwarnings("ignore:The total space of parameters")
@settings(max_examples=40)
@given(pipelines(), st.booleans())
def test_every_split_of_a_random_pipeline_scores_as_in_scikit_learn(case, train_scores):
    model, grid, y = case
    # scikit-learn's own search lets `copy=False` overwrite the rows that it then scores.
    train_scores &= "copy=False" not in repr([model.steps, grid])
    options = {"n_iter": 7, "random_state": 0, "refit": False, "return_train_score": train_scores}
    before = X.copy()
    compare(model, grid, X, y, search="RandomizedSearchCV", options=options)
    assert_array_equal(X, before)


class Spy(TransformerMixin, BaseEstimator):
    """Notes the rows of each fit, and spoils whatever it is given."""

    seen = []

    def __init__(self, factor=1):
        self.factor = factor

    def fit(self, X, y=None):
        self.seen.append(frozenset(X[:, 0]))
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        result = (X - self.mean_) * self.factor
        X[:] = np.nan
        return result


def test_a_prefix_is_fitted_once_a_fold_on_the_training_rows_alone():
    Spy.seen.clear()
    grid = {"spy__factor": [1, 2], "ridge__alpha": [0.1, 1, 10]}
    search = ours.GridSearchCV(make_pipeline(Spy(), Ridge()), grid, cv=3, refit=False)
    search.fit(X, TARGET)
    folds = [frozenset(X[train, 0]) for train, _ in theirs.KFold(3).split(X)]
    assert sorted(map(folds.index, Spy.seen)) == [0, 0, 1, 1, 2, 2]
    assert search.profile()["step"] == ["spy", "ridge"]
    assert search.profile()["path"] == ["", "alpha"]
    assert search.profile()["n_requested"].tolist() == [18, 18]
    assert search.profile()["n_performed"].tolist() == [6, 6]
    shares = 3 * search.cv_results_["mean_fit_time"].sum()
    assert shares >= search.profile()["fit_time"].sum() * (1 - 1e-9) > 0


def test_a_step_that_overwrites_its_input_spoils_no_sibling():
    model = make_pipeline(StandardScaler(), Spy(), Ridge())
    grid = {"spy__factor": [1, 2, 3], "ridge__alpha": [1, 10]}
    compare(model, grid, X, TARGET, options={"refit": False})


@needs_sklearn(9, "`TargetEncoder` takes no splitter")
def test_a_step_whose_fit_transform_is_cross_fitted_is_called_as_a_pipeline_would():
    categories = (X[:, :2] > 0) + 2 * (X[:, 2:4] > 0)
    model = make_pipeline(TargetEncoder(cv=theirs.KFold(3)), Ridge())
    compare(model, {"ridge__alpha": [0.1, 10]}, categories, TARGET)


def test_a_frame_of_mixed_columns_keeps_its_names():
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(g=np.where(X[:, 0] > 0, "up", "down"))
    encode = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["g"]), remainder=StandardScaler()
    )
    model = make_pipeline(encode, PCA(), LogisticRegression(**TOL)).set_output(transform="pandas")
    grid = {"pca__n_components": [2, 4], "logisticregression__C": [0.1, 1]}
    found, expected = compare(model, grid, frame, LABELS, options={"scoring": "neg_log_loss"})
    assert found.best_estimator_[-1].feature_names_in_[0] == "pca0"
    assert_array_equal(found.feature_names_in_, expected.feature_names_in_)
    assert_allclose(
        pickle.loads(pickle.dumps(found)).score(frame, LABELS), found.score(frame, LABELS)
    )


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_raw_text(n_jobs):
    words = np.array(["red", "green", "blue", "cyan", "black", "white"])
    texts = [" ".join(words[row > 0]) for row in X]
    grid = {"tfidfvectorizer__ngram_range": [(1, 1), (1, 2)], "multinomialnb__alpha": [0.1, 1]}
    options = {"n_jobs": n_jobs, "scoring": "neg_log_loss"}
    compare(make_pipeline(TfidfVectorizer(), MultinomialNB()), grid, texts, LABELS, options=options)


def test_a_precomputed_kernel():
    compare(SVC(kernel="precomputed", **TOL), {"C": [0.1, 1]}, X @ X.T, LABELS)


def test_several_metrics_a_callable_scorer_and_a_callable_refit():
    def n_vectors(pipeline, rows, y):
        assert rows.shape[1] == X.shape[1]
        return pipeline.score(rows, y) + len(pipeline["pca"].components_)

    options = {
        "scoring": {"auc": "roc_auc", "f1": "f1", "own": n_vectors},
        "refit": lambda results: int(results["mean_test_auc"].argmax()),
        "return_train_score": True,
    }
    grid = {"pca__n_components": [2, 3], "svc__C": [0.5, 5]}
    found, expected = compare(
        make_pipeline(PCA(), SVC(**TOL)), grid, X, LABELS > 0, options=options
    )
    assert found.best_params_ == expected.best_params_


@pytest.mark.parametrize("routing", [False, True])
def test_functions_that_overwrite_their_arguments_spoil_no_other_candidate(routing):
    def relative_error(truth, predicted):
        truth += 10
        return np.abs(1 - (predicted + 10) / truth).mean()

    def softened_inverse(distances):
        distances += 1
        return 1 / distances

    model, grid = KNeighborsRegressor(weights=softened_inverse), {"n_neighbors": [2, 5, 9]}
    with config_context(enable_metadata_routing=routing):
        compare(model, grid, X, TARGET, options={"scoring": make_scorer(relative_error)})


@needs_sklearn(7, "a search's scorer gets no weights")
def test_groups_and_weights():
    options = {"cv": theirs.GroupKFold(3)}
    compare(
        Ridge(),
        {"alpha": [1, 50]},
        X,
        TARGET,
        options=options,
        groups=GROUPS,
        sample_weight=WEIGHTS,
    )
    model, grid = make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1, 50]}
    compare(model, grid, X, TARGET, ridge__sample_weight=WEIGHTS)


def test_metadata_routing():
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False),
            SVC(**TOL).set_fit_request(sample_weight="to_fit"),
        )
        scorer = make_scorer(accuracy_score).set_score_request(sample_weight="to_score")
        options = {"cv": theirs.GroupKFold(3), "scoring": scorer}
        metadata = {"groups": GROUPS, "to_fit": WEIGHTS, "to_score": WEIGHTS[::-1]}
        compare(model, {"svc__C": [0.3, 3]}, X, LABELS, options=options, **metadata)


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (NuSVC(**TOL), {"nu": [0.3, 1.0, 0.5]}),
        (SVC(**TOL), {"C": [1, -1, 2]}),
        (make_pipeline(PCA(), SVC(**TOL)), {"pca__n_components": [2, 99, 3]}),
    ],
)
def test_one_failing_candidate_spoils_no_other(model, grid):
    y = LABELS > 0
    with pytest.warns(FitFailedWarning, match="3 fits failed out of a total of 9"):
        found, _ = compare(model, grid, X, y, options={"error_score": -1})
    assert (found.cv_results_["mean_test_score"] == -1).tolist() == [False, True, False]
    with pytest.raises(ValueError):
        ours.GridSearchCV(model, grid, error_score="raise").fit(X, y)


def test_a_seed_draws_the_same_candidates():
    space = {"C": loguniform(0.1, 100), "gamma": loguniform(0.01, 1)}
    options = {"random_state": 3, "scoring": "roc_auc"}
    compare(SVC(**TOL), space, X, LABELS > 0, search="RandomizedSearchCV", options=options)


def test_validation_curve():
    model = make_pipeline(StandardScaler(), ElasticNet(**TOL))
    options = {"param_name": "elasticnet__alpha", "param_range": [0.3, 0.01, 1], "cv": 3}
    found, expected = (m.validation_curve(model, X, TARGET, **options) for m in (ours, theirs))
    assert_allclose(found, expected, atol=1e-6)


def test_accelerate_gives_our_search_which_is_still_theirs():
    search = accelerate(theirs.GridSearchCV(Ridge(), {"alpha": [1, 2]}))
    assert type(search) is ours.GridSearchCV
    assert isinstance(search, theirs.GridSearchCV)


def test_on_a_dask_cluster():
    dask = pytest.importorskip("distributed")
    model, grid = make_pipeline(PCA(), SVC(**TOL)), {"pca__n_components": [2, 3], "svc__C": [1, 5]}
    expected = ours.GridSearchCV(model, grid, cv=3).fit(X, LABELS)
    options = {"processes": False, "n_workers": 2, "threads_per_worker": 1}
    with dask.Client(dashboard_address=None, **options) as client, joblib.parallel_config("dask"):
        found = ours.GridSearchCV(model, grid, cv=3, n_jobs=-1).fit(X, LABELS)
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > 0
    assert_same_results(found, expected)


def test_progress_is_one_line_that_ends_with_all_the_fits(capsys):
    ours.GridSearchCV(Ridge(), {"alpha": [1, 2, 3]}, verbose=2).fit(X, TARGET)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) <= 2
    assert lines[-1].startswith("GridSearchCV: 15 of 15 fits")


def test_verbose_3_prints_the_scores_of_each_fit(capsys):
    search = ours.GridSearchCV(Ridge(), {"alpha": [1, -1]}, verbose=3, refit="r2", scoring=["r2"])
    with pytest.warns(Warning, match="fits failed|non-finite"):
        results = search.fit(X, TARGET).cv_results_
    shown = capsys.readouterr().out
    for fold in range(5):
        score = results[f"split{fold}_test_r2"][0]
        assert f"Fold {fold + 1} of 5, alpha=1: r2={score:.4f} in " in shown
        assert f"Fold {fold + 1} of 5, alpha=-1: failed in " in shown


def test_an_interrupt_is_no_failed_fit_and_leaves_no_thread():
    class Impatient(Spy):
        def fit(self, X, y=None):
            raise KeyboardInterrupt

    n_threads = threading.active_count()
    search = ours.GridSearchCV(make_pipeline(Impatient(), Ridge()), {"ridge__alpha": [1, 2]})
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, TARGET)
    assert not hasattr(search, "cv_results_")
    assert threading.active_count() <= n_threads


def test_memory_does_not_grow_with_the_candidates():
    rows = np.random.default_rng(0).normal(size=(4000, 60))

    def peak(n_candidates):
        grid = {"minmaxscaler__feature_range": [(0, 1 + top) for top in range(n_candidates)]}
        search = ours.GridSearchCV(make_pipeline(MinMaxScaler(), Ridge()), grid, cv=2, n_jobs=1)
        tracemalloc.start()
        try:
            search.fit(rows, rows[:, 0])
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(20) < peak(2) + rows.nbytes / 2
