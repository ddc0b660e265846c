"""Dependent rows, nested models, frames and separation, from their definitions."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcours.inference import f_test, lr_test, summary
from skcours.inference._likelihood import saturated_log_density
from skcours.linear_model import (
    GammaRegressor,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    TweedieRegressor,
)

N = 120
r = np.random.default_rng(0)
X = r.normal(size=(N, 4))
TARGET, COUNTS = X[:, 0] + r.normal(size=N), r.poisson(np.exp(1 + X[:, 0] / 2))
LABELS, GROUPS = TARGET > 0, r.integers(12, size=N)
MODELS = {
    "least squares": (LinearRegression, TARGET),
    "logistic": (lambda: LogisticRegression(C=np.inf), LABELS),
    "Poisson": (lambda: PoissonRegressor(alpha=0), COUNTS),
    "Gamma": (lambda: GammaRegressor(alpha=0), np.exp(TARGET)),
}
EACH_MODEL = pytest.mark.parametrize("kind", MODELS)


def summarise(kind, X=X, y=None, weights=None, **options):
    make, target = MODELS[kind]
    y, offset = target if y is None else y, {k: options[k] for k in options.keys() & {"offset"}}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = make().fit(X, y, weights, **offset)
    return summary(model, X, y, sample_weight=weights, **options)


@given(st.integers(0, N - 1), st.integers(2, N), st.sampled_from([0, 3]))
def test_sandwiches_are_their_double_sums(max_lag, n_groups, alpha):
    model, Z = Ridge(alpha).fit(X, TARGET), np.c_[np.ones(N), X]
    bread = np.linalg.inv(Z.T @ Z + np.diag([0] + [alpha] * 4))
    changes = (TARGET - model.predict(X))[:, None] * Z @ bread
    rows, spare = np.arange(N), N - np.trace(Z @ bread @ Z.T)
    near = np.maximum(1 - np.abs(rows[:, None] - rows) / (max_lag + 1), 0)
    found = summary(model, X, TARGET, cov_type="HAC", max_lag=max_lag)
    assert_allclose(found.covariance, changes.T @ near @ changes, atol=1e-12)
    together = (rows[:, None] - rows) % n_groups == 0
    found = summary(model, X, TARGET, cov_type="cluster", groups=rows % n_groups)
    correction = n_groups / (n_groups - 1) * (N - 1) / spare
    assert_allclose(found.covariance, correction * changes.T @ together @ changes, atol=1e-12)


@EACH_MODEL
@pytest.mark.parametrize("groups", [GROUPS, np.c_[GROUPS, np.arange(N) % 7]], ids=["one", "two"])
def test_frequency_weights_are_repeated_rows_of_a_cluster(kind, groups):
    counts = np.arange(N) % 3 * (GROUPS > 0)
    rows = np.arange(N).repeat(counts)
    weighted = summarise(
        kind, weights=counts, weight_type="frequency", cov_type="cluster", groups=groups
    )
    repeated = summarise(
        kind, X[rows], MODELS[kind][1][rows], cov_type="cluster", groups=groups[rows]
    )
    assert_allclose(weighted.to_frame(), repeated.to_frame(), rtol=1e-7)
    assert_allclose(weighted.aic, repeated.aic)


def test_groups_as_users_hold_them():
    expected, words = summarise("Poisson", cov_type="cluster", groups=GROUPS), GROUPS.astype(str)
    days = pd.Series(pd.to_datetime(GROUPS, unit="D"))
    for groups in words.tolist(), pd.Series(words, dtype="category"), days, days.to_frame():
        found = summarise("Poisson", cov_type="cluster", groups=groups)
        assert_allclose(found.std_error, expected.std_error)
    assert "clustered (12 clusters)" in repr(expected)
    mixed = pd.DataFrame({"firm": words, "year": np.arange(N) % 7})
    assert "12 and 7 clusters" in repr(summarise("Gamma", cov_type="cluster", groups=mixed))
    assert np.isnan(summarise("least squares", cov_type="cluster", groups=GROUPS % 3).f_statistic)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov_type": "cluster"}, "needs groups"),
        ({"groups": GROUPS}, "needs groups"),
        ({"max_lag": 2}, "Only cov_type='HAC'"),
        ({"cov_type": "HAC", "max_lag": N}, "less than"),
        ({"cov_type": "HAC", "max_lag": -1}, "'max_lag' parameter"),
        ({"cov_type": "HAC", "weights": GROUPS, "weight_type": "frequency"}, "no frequency"),
        ({"cov_type": "cluster", "groups": GROUPS[1:]}, "a label for each"),
        ({"cov_type": "cluster", "groups": 0 * GROUPS}, "at least 2"),
        ({"cov_type": "cluster", "groups": np.where(GROUPS, GROUPS, np.nan)}, "missing"),
        ({"cov_type": "cluster", "groups": [None, *"a" * (N - 1)]}, "missing"),
        ({"dispersion": 2}, "Only Poisson"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        summarise("least squares", **options)


@EACH_MODEL
def test_nesting_is_that_of_the_spans(kind):
    larger, pooled = summarise(kind), np.c_[X[:, 0] + X[:, 1] + 1.7e6, 1e5 * X[:, 2]]
    assert lr_test(summarise(kind, sparse.csr_array(pooled)), larger).df == 2
    assert lr_test(summarise(kind, X[:, :1].astype(np.float32)), larger).df == 3
    assert lr_test(summarise(kind, X[:, [0, 0]]), pickle.loads(pickle.dumps(larger))).df == 3
    for smaller, message in [
        (summarise(kind, X[:, :2] + 0.01 * X[:, 2:] ** 2), r"not nested in the second\.$"),
        (summarise(kind, np.c_[X, X[:, 0] ** 2]), "smaller one first"),
        (summarise(kind, 2 * X), "are the same"),
        (summarise(kind, X[:, :1], MODELS[kind][1][::-1]), "same y"),
        (summarise(kind, X[:, :1], weights=1 + GROUPS), "same y"),
        (summarise("Poisson" if kind == "Gamma" else "Gamma", X[:, :1]), "different kinds"),
    ]:
        with pytest.raises(ValueError, match=message):
            lr_test(smaller, larger)
    with pytest.raises(ValueError, match="wald_test"):
        lr_test(summarise(kind, X[:, :1]), summarise(kind, cov_type="HC0"))


def test_an_offset_is_a_slope_held_at_1():
    larger = summarise("Poisson")
    assert lr_test(summarise("Poisson", X[:, 1:], offset=X[:, 0]), larger).p_value < 1e-10
    assert lr_test(summarise("Poisson", X[:, 1:], offset=X[:, 0] / 2), larger).p_value > 0.05
    with pytest.raises(ValueError, match="not nested"):
        lr_test(summarise("Poisson", X[:, 1:], offset=X[:, 0] ** 2), larger)
    with pytest.raises(ValueError, match="Use lr_test"):
        f_test(summarise("Poisson", X[:, 1:]), larger)
    with pytest.raises(TypeError, match="summaries of two"):
        f_test(LinearRegression(), larger)


@EACH_MODEL
def test_wald_tests(kind):
    result = summarise(kind, np.c_[X, X[:, 0]], cov_type="cluster", groups=GROUPS)
    assert_allclose(result.wald_test("x1").p_value, result.p_value[2])
    assert result.wald_test(["x1"], result.coef[2]).statistic == 0
    stamped = summarise(kind, X + np.array([1.7e9, 0, 1.7e9, 0]), cov_type="cluster", groups=GROUPS)
    slopes = ["x0", "x1", "x2"]
    assert_allclose(stamped.wald_test(slopes).statistic, result.wald_test(slopes).statistic, 1e-4)
    for terms, message in [
        ("age", "not among"),
        ("x4", "aliased"),
        (["x1", "x1"], "depend"),
        ([[1, 2]], "a column for each"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.wald_test(terms)


def test_a_restriction_may_be_in_any_units_but_a_name_must_be_clear():
    columns = pd.DataFrame(X[:, :3], columns=["intercept", "a", "b"])
    y = X[:, 3]
    result = summary(LinearRegression().fit(columns, y), columns, y)
    expected = result.wald_test(["a", "b"]).statistic
    assert_allclose(result.wald_test([[0, 0, 1e-20, 0], [0, 0, 0, 1]]).statistic, expected)
    with pytest.raises(ValueError, match="Several terms are called 'intercept'"):
        result.wald_test("intercept")


def test_frames():
    table = pd.DataFrame(np.c_[X[:, :2], X[:, 0]], columns=["a", "b", "c"])
    frame = summarise("Poisson", table).to_frame()
    assert list(frame.index) == ["intercept", "a", "b", "c"]
    assert frame.loc["c"].isna().all()
    result = summarise("logistic", table, np.array(["p", "q", "r"])[GROUPS % 3])
    assert result.to_frame().loc[("q", "b"), "odds_ratio"] == result.odds_ratio[1, 2]
    ridge = summary(Ridge().fit(table, TARGET), table, TARGET)
    assert_allclose(ridge.to_frame(), np.c_[ridge.coef, ridge.std_error])


def test_glm_refusals():
    offset = X[:, 3]
    model = PoissonRegressor(alpha=0).fit(X[:, :3], COUNTS, offset=offset)
    with pytest.raises(ValueError, match="with any offset"):
        summary(model, X[:, :3], COUNTS)
    with pytest.raises(ValueError, match="data that it was fitted on"):
        summary(model, X[:90, :3], COUNTS[:90], offset=offset[:90])
    for options, message in [({}, "alpha=0"), ({"l1_ratio": 0.5}, "L1")]:
        with pytest.raises(ValueError, match=message):
            summary(PoissonRegressor(**options).fit(X, COUNTS), X, COUNTS)


def test_means_at_the_edge_of_their_range():
    model = TweedieRegressor(power=1, link="identity", alpha=0)
    assert summary(model.fit(X[:, 1:], COUNTS), X[:, 1:], COUNTS).fitted_values.min() > 1
    y = COUNTS * (X[:, 0] > 0)
    with pytest.raises(ValueError, match="edge of their range"):
        summary(model.fit(X, y), X, y)


def test_glm_on_awkward_tables():
    plain = summarise("Gamma")
    assert_allclose(summarise("Gamma", y=1e9 * np.exp(TARGET)).std_error, plain.std_error)
    assert_allclose(summarise("Gamma", X.astype(np.float32)).std_error, plain.std_error, 1e-4)
    assert summarise("Gamma", y=np.exp(X[:, 0])).dispersion < 1e-15
    assert np.isnan(summarise("Gamma", X[:5], np.exp(TARGET[:5])).std_error).all()
    sentinel, y = np.vstack([X, [-999999, 0, 0, 0]]), np.append(COUNTS, 0)
    assert_allclose(summarise("Poisson", sentinel, y).std_error, summarise("Poisson").std_error)
    pipeline = make_pipeline(StandardScaler(), TweedieRegressor(power=2.5, alpha=0))
    text = repr(summary(pipeline.fit(X, np.exp(TARGET / 3)), X, np.exp(TARGET / 3)))
    assert text.startswith("Tweedie (power 2.5) regression with a log link")
    assert "nan" not in text


@pytest.mark.parametrize("power", [1.02, 1.5, 1.97])
@pytest.mark.parametrize("dispersion", [30, 1, 0.01, 1e-4])
def test_the_compound_density_is_its_whole_series(power, dispersion):
    y = np.array([0.003, 1, 17.0])
    number, scale = np.arange(1, 4e5 if dispersion < 0.01 else 1e4)[:, None], y ** (power - 1)
    chances = stats.poisson.logpmf(number, y / scale / dispersion / (2 - power))
    shapes, scale = number * (2 - power) / (power - 1), dispersion * (power - 1) * scale
    whole = np.logaddexp.reduce(chances + stats.gamma.logpdf(y, shapes, scale=scale))
    assert_allclose(saturated_log_density(y, power, np.full(3, dispersion)), whole, atol=1e-7)


def named(kind, columns, y, container=pd.DataFrame):
    """The columns that the refusal names, among some noise."""
    table = pd.DataFrame(X, columns=list("wxyz")).assign(**columns)
    with pytest.raises(ValueError, match="separated") as caught:
        summarise(kind, container(table), y)
    return set(str(caught.value).split("'")[1::2])


def test_separation_names_its_columns():
    rows = np.arange(N)
    rare, scarce = LABELS & (rows < 9), ~LABELS & (rows > 110)
    assert named("logistic", {"leak": 3 + TARGET}, LABELS) == {"leak"}
    assert named("logistic", {"rare": rare, "scarce": 5 - 2 * scarce}, LABELS) == {"rare", "scarce"}
    assert named("logistic", {}, X[:, 1] - 2 * X[:, 3] > 0.5) == {"x", "z"}
    assert named("logistic", {"rare": rare * 1.0}, LABELS, sparse.csr_array) == {"x4"}
    start = 1.7e9 + 1e3 * X[:, 0] ** 2
    assert named("logistic", {"start": start, "end": start + TARGET}, LABELS) == {"start", "end"}
    # The category that has no column is set apart by all the others.
    others = {"a": ~rare & (rows % 2 == 0), "b": ~rare & (rows % 2 == 1)}
    assert named("logistic", others, LABELS) == {"a", "b"}
    three = GROUPS % 3
    assert named("logistic", {"lacks": (three > 0) & (rows < 30)}, three) == {"lacks"}
    assert named("logistic", {"first": (three == 0) + X[:, 0] ** 2 / 20}, three) == {"first"}


def test_separated_zeros_name_their_columns():
    quiet = (COUNTS == 0) & (np.arange(N) < 70)
    assert named("Poisson", {"quiet": quiet}, COUNTS) == {"quiet"}
    assert named("Poisson", {"sum": X[:, 1] + quiet}, COUNTS) == {"x", "sum"}
    with pytest.raises(ValueError, match="by the intercept"):
        summarise("Poisson", y=0 * COUNTS)


@pytest.mark.parametrize("kind", ["logistic", "Poisson"])
def test_separation_by_a_difference_of_columns_is_not_lost_in_rounding(kind):
    """Its last steps are as large as their errors, so the fit itself may miss a few."""
    n_flagged = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        rows = rng.normal(size=(N, 4))
        y = rng.poisson(np.exp(0.8 + 0.4 * rows[:, 0]))
        rows = np.c_[rows, rows[:, 1] + ((y == 0) & (np.arange(N) < 70))]
        y = y > 0 if kind == "logistic" else y
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = MODELS[kind][0]().fit(rows, y)
        n_flagged += model.separated_
        with pytest.raises(ValueError, match="separated"):
            summary(model, rows, y)
    assert n_flagged >= 36


@pytest.mark.parametrize("kind", ["logistic", "Poisson"])
def test_separation_that_the_fit_did_not_record(kind):
    make, y = MODELS[kind]
    Z = np.c_[X, (y == 0) & (np.arange(N) < 70)]
    with pytest.warns(ConvergenceWarning):
        model = make().set_params(max_iter=14).fit(Z, y)
    assert not model.separated_
    with pytest.raises(ValueError, match="by the column 'x4'"):
        summary(model, Z, y)
