import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn import linear_model as theirs
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from skcours._core.design.matrix import Design
from skcours.linear_model import LogisticRegression, logistic_path
from tests.linear_model.penalised_problems import labelled, logistic_certificate, peak_bytes
from tests.public_api import MIRRORED_IS_INSTALLED, needs_callbacks
from tests.shared_data import load_data, load_reference

# Between them they take every route: each way to form a Hessian, and each way to do without.
SHAPES = {
    "small": (80, 5, 3),
    "tall": (3000, 120, 2),
    "three classes": (1000, 40, 3),
    "many classes": (1500, 6, 9),
    "wide": (50, 1500, 2),
    "wide softmax": (60, 500, 4),
    "sparse": (1000, 800, 2, 0, 0.03),
    "sparse softmax": (600, 300, 3, 0, 0.05),
}


@pytest.fixture(scope="module", params=SHAPES)
def problem(request):
    return labelled(*SHAPES[request.param])


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("tol", [1e-4, 1e-10])
def test_certificate_is_true_and_within_tolerance(problem, l1_ratio, tol):
    model = LogisticRegression(l1_ratio=l1_ratio, tol=tol).fit(*problem)
    objective, violation = logistic_certificate(model, *problem)
    assert violation <= tol
    assert model.kkt_violation_ == pytest.approx(violation, abs=1e-13)
    assert model.objective_curve_[-1] == pytest.approx(objective, rel=1e-12)
    assert model.objective_curve_.shape == (model.n_iter_[0],)
    assert (np.diff(model.objective_curve_) <= 1e-12 * objective).all()


@pytest.mark.parametrize("l1_ratio", [0, 0.8])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_weights_free_columns_and_standardisation(problem, l1_ratio, fit_intercept):
    X, y = problem
    rng = np.random.default_rng(0)
    weights, factors = rng.integers(0, 4, len(y)).astype(float), rng.uniform(0.5, 2, X.shape[1])
    factors[2] = 0
    options = {"penalty_weights": factors, "standardize": True, "fit_intercept": fit_intercept}
    model = LogisticRegression(C=0.1, l1_ratio=l1_ratio, tol=1e-8, **options)
    model.fit(X if sparse.issparse(X) else np.asfortranarray(X), y, weights)
    assert logistic_certificate(model, X, y, weights)[1] <= 1e-8
    assert model.coef_[:, 2].any()


@settings(max_examples=100)
@given(
    shape=st.tuples(st.integers(5, 40), st.integers(1, 12)),
    n_classes=st.integers(2, 4),
    seed=st.integers(0, 999),
    C=st.sampled_from([1e-4, 1, 1e4]),
    l1_ratio=st.sampled_from([0, 0.5, 1]),
    flags=st.tuples(*[st.booleans()] * 3),
)
def test_optimal_with_ties_duplicates_and_constants(shape, n_classes, seed, C, l1_ratio, flags):
    rng = np.random.default_rng(seed)
    X = rng.integers(-1, 2, shape).astype(float)[:, rng.integers(0, shape[1], shape[1])]
    X[:, 0] = 3
    y, weights = np.arange(len(X)) % n_classes, rng.integers(0, 3, len(X)).astype(float)
    weights[:2] = 1
    model = LogisticRegression(C=C, l1_ratio=l1_ratio, tol=1e-9)
    model.fit_intercept, model.standardize, as_sparse = flags
    model.fit(sparse.csr_array(X) if as_sparse else X, y, weights)
    assert logistic_certificate(model, X, y, weights)[1] <= 1e-9


def test_no_worse_than_scikit_learn(problem):
    other = theirs.LogisticRegression(max_iter=1000).fit(*problem)
    vars(other).update(C=1.0, l1_ratio=0.0, penalty_weights=None, standardize=False)
    ours = LogisticRegression().fit(*problem).objective_curve_[-1]
    assert ours <= logistic_certificate(other, *problem)[0] * (1 + 1e-5)


@pytest.mark.parametrize(
    ("name", "atol"), [("glmnet_binomial_spam", 2e-6), ("glmnet_multinomial_iris", 2e-7)]
)
def test_path_matches_glmnet(name, atol):
    reference = load_reference(name)
    data = load_data(reference["data"].removesuffix(".npz"))
    X, y = scale(data["X"]), data["y"]
    for case in reference["cases"]:
        Cs = 1 / (len(y) * np.array(case["lambda"]))
        path = logistic_path(X, y, Cs=Cs, l1_ratio=case["alpha"], tol=1e-11)
        assert_allclose(np.moveaxis(path.coefs, -1, 0).squeeze(), case["coef"], atol=atol)
        assert_allclose(path.intercepts.T.squeeze(), case["intercept"], atol=atol)


def test_matches_glm():
    data = load_data("saheart")
    for case in load_reference("glm_binomial_saheart")["cases"]:
        X = data["X"][:, case["columns"]]
        model = LogisticRegression(C=np.inf).fit(X, data["y"])
        assert_allclose(np.r_[model.intercept_, model.coef_[0]], case["coef"], rtol=1e-10)
        assert model.log_likelihood_curve_[-1] == pytest.approx(case["loglik"], rel=1e-13)
        assert_allclose(model.predict_proba(X[:5])[:, 1], case["probability_first_rows"])
        assert_allclose(model.odds_ratios()[0], np.exp(case["coef"][1:]))


@pytest.mark.parametrize("name", ["multinom_iris", "multinom_satimage"])
def test_matches_multinom(name):
    reference = load_reference(name)
    data = load_data(reference["data"].removesuffix(".npz"))
    model = LogisticRegression(C=np.inf).fit(scale(data["X"][:, reference["columns"]]), data["y"])
    found = np.column_stack(model.against_reference(0))
    assert_allclose(found, reference["answers"]["coef"], atol=5e-6)
    assert model.log_likelihood_curve_[-1] == pytest.approx(reference["answers"]["loglik"])
    assert not model.separated_


def test_iterates_are_those_of_newton_raphson():
    X, y = (part[50:] for part in load_iris(return_X_y=True))
    model = LogisticRegression(C=np.inf, store_iterates=True).fit(X, y)
    design, theta, iterates = np.column_stack([np.ones(100), X]), np.zeros(5), []
    for _ in range(12):
        p = expit(design @ theta)
        theta = theta + np.linalg.solve(design.T * p * (1 - p) @ design, design.T @ (y - 1 - p))
        iterates.append(theta)
    assert_allclose(np.column_stack([model.intercept_curve_, model.coef_curve_[:, 0]]), iterates)
    assert_allclose(theta, [-42.6378, -2.4652, -6.6809, 9.4294, 18.2861], atol=1e-4)
    assert model.log_likelihood_curve_[-1] == pytest.approx(-5.949273, abs=1e-6)
    assert not hasattr(model.set_params(store_iterates=False).fit(X, y), "coef_curve_")


def test_any_class_can_be_the_reference():
    X, y = labelled(90, 3, 3)
    model = LogisticRegression().fit(X, np.array(["a", "b", "c"])[y])
    logs = model.predict_log_proba(X)
    for reference, others, position in [(None, [0, 1], 2), ("b", [0, 2], 1)]:
        intercept, coef = model.against_reference(reference)
        assert_allclose(X @ coef.T + intercept, logs[:, others] - logs[:, [position]], atol=1e-12)
    with pytest.raises(ValueError, match="reference"):
        model.odds_ratios("d")


def rare_category(n_rows, n_exceptions):
    """Overlapping classes, but for a flag whose 20 rows are all positive save the exceptions."""
    X, y = labelled(n_rows, 4, 2)
    y[:20] = np.arange(20) >= n_exceptions
    return np.column_stack([X, np.arange(n_rows) < 20]), y


SEPARATED = {
    "two points": lambda: ([[0], [1]], [0, 1]),
    "tie on the boundary": lambda: ([[0], [1], [1], [2]], [0, 0, 1, 1]),
    "thin margin": lambda: ([[0], [1], [1.0001], [2]], [0, 0, 1, 1]),
    "setosa": lambda: load_iris(return_X_y=True),
    "breast cancer": lambda: load_breast_cancer(return_X_y=True),
    "rare category": lambda: rare_category(20_000, 0),
    "wide": lambda: labelled(30, 3000, 2),
    "sparse": lambda: labelled(300, 150, 3, 0, 0.02),
}


@pytest.mark.parametrize("case", SEPARATED)
def test_separation_is_reported(case):
    with pytest.warns(ConvergenceWarning, match="classes are separated"):
        model = LogisticRegression(C=np.inf).fit(*SEPARATED[case]())
    assert model.separated_
    assert model.kkt_violation_ <= 1e-4


def with_outlier():
    X, y = labelled(200, 2, 2)
    X[np.flatnonzero(y)[0], 0] = 1e5
    return X, y


OVERLAPPING = {
    "one exception": lambda: rare_category(20_000, 1),
    "thin overlap": lambda: ([[0], [1.0001], [1], [2]], [0, 0, 1, 1]),
    "outlier": with_outlier,
    "collinear": lambda: (np.eye(3)[np.arange(30) % 3], np.arange(30) % 4 == 0),
    "no signal": lambda: ([[0], [0], [1], [1]], [0, 1, 0, 1]),
}


@pytest.mark.parametrize("case", OVERLAPPING)
def test_overlap_is_not_taken_for_separation(case):
    model = LogisticRegression(C=np.inf).fit(*OVERLAPPING[case]())
    assert not model.separated_
    assert model.kkt_violation_ <= 1e-13


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [200, 50_000])
def test_a_column_of_timestamps(l1_ratio, container, n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 2)) * [1, 1e6]
    y = X[:, 0] + rng.normal(size=n_rows) / 2 > 0
    model = LogisticRegression(l1_ratio=l1_ratio, tol=1e-8)
    expected, shifted = model.fit(X, y).predict_proba(X), X + np.array([0, 1.7e9])
    assert_allclose(model.fit(container(shifted), y).predict_proba(shifted), expected, atol=1e-6)
    assert model.score(shifted, y) > 0.8


def test_maximum_likelihood_follows_the_scale():
    X, y = labelled(100, 3, 2)
    expected = LogisticRegression(C=np.inf).fit(X, y).coef_
    assert_allclose(LogisticRegression(C=np.inf).fit(X * 1e-4, y).coef_, 1e4 * expected)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_unscaled_columns_converge_with_the_defaults(problem, l1_ratio):
    X, y = problem
    X = X * 10.0 ** (np.arange(X.shape[1]) % 7 - 3)
    model = LogisticRegression(l1_ratio=l1_ratio).fit(X, y)
    assert logistic_certificate(model, X, y)[1] <= 1e-4


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_class_without_weight_is_never_predicted(l1_ratio):
    X, y = labelled(120, 4, 4)
    weighted = LogisticRegression(l1_ratio=l1_ratio).fit(X, y, y > 0)
    removed = LogisticRegression(l1_ratio=l1_ratio).fit(X[y > 0], y[y > 0])
    assert_allclose(weighted.predict_proba(X)[:, 1:], removed.predict_proba(X), atol=1e-8)
    with pytest.raises(ValueError, match="at least 2 classes"):
        weighted.fit(X, y, y == 0)


def test_weak_l1_penalty_on_nearly_separable_sparse_data():
    X, y = labelled(500, 2000, 2, density=0.005)
    model = LogisticRegression(C=1e3, l1_ratio=1).fit(X, y)
    assert logistic_certificate(model, X, y)[1] <= 1e-4


def test_outliers_that_inflate_a_scale_do_not_end_the_fit_early():
    X, y = labelled(3000, 30, 2)
    X[np.flatnonzero(y)[:3], 0] = 3e3
    default, tight = (LogisticRegression(tol=tol).fit(X, y) for tol in (1e-4, 1e-12))
    assert default.objective_curve_[-1] == pytest.approx(tight.objective_curve_[-1], rel=1e-4)


def test_running_out_of_iterations_warns(problem):
    with pytest.warns(ConvergenceWarning, match="after 1 iteration"):
        model = LogisticRegression(max_iter=1).fit(*problem)
    assert model.kkt_violation_ == pytest.approx(logistic_certificate(model, *problem)[1])


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_warm_start(problem, l1_ratio):
    model = LogisticRegression(l1_ratio=l1_ratio, warm_start=True).fit(*problem)
    objective = model.objective_curve_[-1]
    assert model.fit(*problem).n_iter_ == 0
    model.coef_ = model.coef_ * -1e6
    assert model.fit(*problem).objective_curve_[-1] == pytest.approx(objective)


@needs_callbacks
def test_callbacks_see_each_step():
    from sklearn.callback import ScoringMonitor

    names = ("scoring", "data") if MIRRORED_IS_INSTALLED else ("scoring_train", "train_scores")
    monitor = ScoringMonitor(**{names[0]: "neg_log_loss"})
    X, y = labelled(100, 3, 2)
    model = LogisticRegression().set_callbacks(monitor).fit(X, y)
    steps = [row for row in getattr(monitor.get_logs(), names[1]) if row["task_name"] != "fit"]
    assert_allclose([row["neg_log_loss"] for row in steps], model.log_likelihood_curve_ / 100)


def test_path_keeps_the_order_of_its_grid():
    X, y = labelled(100, 8, 3)
    options = {"l1_ratio": 0.5, "class_weight": {0: 3}, "standardize": True}
    path = logistic_path(X, y, Cs=[1, 0.01, 10], **options)
    assert_array_equal(path.Cs, [1, 0.01, 10])
    for C, coef in zip(path.Cs, np.moveaxis(path.coefs, -1, 0), strict=True):
        assert_allclose(coef, LogisticRegression(C=C, **options).fit(X, y).coef_, atol=1e-7)
    with pytest.raises(ValueError, match="positive"):
        logistic_path(X, y, Cs=[1, -1])


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_memory(l1_ratio):
    model, (X, y) = LogisticRegression(l1_ratio=l1_ratio), labelled(20_000, 60, 2)
    assert peak_bytes(lambda: model.fit(X, y)) < 0.4 * X.nbytes
    X = sparse.random_array(
        (20_000, 20_000), density=2e-4, format="csr", random_state=np.random.default_rng(0)
    )
    assert peak_bytes(lambda: model.fit(X, y)) < 10e6


@pytest.mark.parametrize(("n_columns", "n_classes"), [(80, 2), (80, 4), (200, 2)])
def test_uncorrelated_columns_need_no_hessian(n_columns, n_classes, monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, n_columns))
    noise = random.gumbel(size=(3000, n_classes))
    y = (X @ random.normal(size=(n_columns, n_classes)) / n_columns**0.5 + noise).argmax(axis=1)
    best = LogisticRegression(tol=1e-11).fit(X, y).objective_curve_[-1]
    monkeypatch.setattr(Design, "gram", None)
    monkeypatch.setattr(Design, "pair_grams", None)
    assert best <= LogisticRegression().fit(X, y).objective_curve_[-1] <= best * (1 + 1e-4)


@pytest.mark.parametrize("C", [1, 10])
def test_few_rows_of_many_classes_need_no_whole_hessian(C, monkeypatch):
    random, y = np.random.default_rng(0), np.arange(200) % 12
    latent = random.normal(size=(200, 10)) + 0.7 * random.normal(size=(12, 10))[y]
    X = latent @ random.normal(size=(10, 66)) / 4 + 0.7 * random.normal(size=(200, 66))
    best = LogisticRegression(C=C, tol=1e-9).fit(X, y).objective_curve_[-1]
    monkeypatch.setattr(Design, "pair_grams", None)
    assert LogisticRegression(C=C, max_iter=1000).fit(X, y).objective_curve_[-1] <= best * 1.0001


def test_signal_in_the_gap_between_near_copies():
    # At the fit that ignores the duration, the standardised gradient is already below `tol`.
    random = np.random.default_rng(0)
    others, duration = random.normal(size=(4000, 40)), random.normal(size=4000)
    start = 1e5 * random.normal(size=4000)
    y = others[:, 0] + 2 * duration + random.logistic(size=4000) > 0
    model = LogisticRegression().fit(np.column_stack([start, start + duration, others]), y)
    assert_allclose(model.coef_[0, :3], [-2, 2, 1], atol=0.2)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_number_of_threads_changes_no_bit(n_classes):
    X, y = labelled(20_000, 30, n_classes)
    fits = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            fits.append(LogisticRegression().fit(X, y).coef_)
    assert_array_equal(*fits)


def test_empty_columns_change_nothing():
    X, y = labelled(200, 10, 3, density=0.5)
    hashed = sparse.csr_array((X.data, 1000 * X.indices, X.indptr), (200, 2**18))
    options = {"l1_ratio": 0.5, "warm_start": True, "store_iterates": True}
    factors = np.random.default_rng(0).uniform(1, 2, 2**18)
    model = LogisticRegression(penalty_weights=factors, **options).fit(hashed, y)
    expected = LogisticRegression(penalty_weights=factors[:10_000:1000], **options).fit(X, y)
    assert_array_equal(model.coef_curve_[..., :10_000:1000], expected.coef_curve_)
    assert np.count_nonzero(model.coef_) == np.count_nonzero(expected.coef_)
    assert model.fit(hashed, y).n_iter_ == 0
    assert peak_bytes(lambda: LogisticRegression().fit(hashed, y)) < 1.2 * model.coef_.nbytes


def test_too_many_classes_are_refused_at_once():
    X = sparse.csr_array((np.ones(40_000), np.arange(40_000), np.arange(40_001)), (40_000, 2**25))
    with pytest.raises(MemoryError, match=r"20,000 classes .* GB"):
        LogisticRegression().fit(X, np.arange(40_000) // 2)


def test_separation_by_a_free_column_is_reported():
    model = LogisticRegression(penalty_weights=[1, 1, 1, 1, 0])
    with pytest.warns(ConvergenceWarning, match="classes are separated"):
        assert model.fit(*rare_category(2000, 0)).separated_
