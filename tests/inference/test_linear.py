import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from skcours.inference import summary
from skcours.linear_model import ElasticNet, Lars, Lasso, LinearRegression, Ridge, RidgeCV
from skcours.textbook import ConstrainedRegression, PenalizedRegression
from tests.shared_data import load_data, load_reference

r = np.random.default_rng(0)
X = r.normal(2, 1, (40, 3))
y = X @ [1, 0, -2] + r.normal(size=40) * X[:, 0]
WEIGHTS, DESIGN = r.uniform(0.5, 2, 40), np.c_[np.ones(40), X]
NIST = ["filip", "norris", "pontius", "noint1", "noint2", "longley", "wampler3", "wampler5"]


def summarise(X, y, weights=None, model=None, **options):
    model = (model or LinearRegression()).fit(X, y, weights)
    return summary(model, X, y, sample_weight=weights, **options)


def test_everything_that_r_gives():
    data, reference = load_data("prostate"), load_reference("lm_prostate")
    result = summarise(data["X"][data["train"]], data["y"][data["train"]])
    new = data["X"][reference["prediction_rows"]]
    same = "df_residual coef std_error p_value rss sigma r2 r2_adjusted f_p_value aic bic leverage"
    found = {name: getattr(result, name) for name in [*same.split(), "cooks_distance", "press"]} | {
        "n": result.n_samples,
        "t": result.statistic,
        "conf_int": result.conf_int(),
        "cov": result.covariance,
        "f": result.f_statistic,
        "f_df": [result.df_model, result.df_residual],
        "loglik": result.log_likelihood,
        "prediction": result.mean_interval(new).mean(axis=1),
        "prediction_std_error_of_mean": result.mean_std_error(new),
        "confidence_interval": result.mean_interval(new),
        "prediction_interval": result.prediction_interval(new),
        "studentized_residual_internal": result.standardized_residuals,
        "studentized_residual_external": result.studentized_residuals,
    }
    for name, expected in reference["answers"].items():
        assert_allclose(found[name], expected, rtol=1e-10, err_msg=name)


@pytest.mark.parametrize("name", NIST)
def test_certified_errors(name):
    problem = load_reference(f"nist_{name}")
    columns, answers = np.array(problem["X"]), problem["answers"]
    columns = columns ** np.array(problem["powers"]) if problem["powers"] else columns
    model = LinearRegression(fit_intercept=problem["fit_intercept"])
    result = summarise(columns, problem["y"], model=model)
    assert_allclose(
        [*result.std_error, result.sigma, result.r2, result.f_statistic],
        [*answers["std_error"], answers["sigma"], answers["r2"], answers["f"]],
        rtol=1e-6 if name == "filip" else 1e-10,
    )


def test_diabetes_facts():
    result = summarise(*load_diabetes(return_X_y=True))
    assert result.log_likelihood == pytest.approx(-2385.993, abs=1e-3)
    assert_allclose([result.noise_variance_ml * 442, result.noise_variance * 431], 1_263_985.79)


def test_precision_weights_scale_the_rows():
    roots, bare = np.sqrt(WEIGHTS), LinearRegression(fit_intercept=False)
    for cov_type in ("nonrobust", "HC3"):
        result = summarise(np.r_[X, [[99] * 3]], np.r_[y, 0], np.r_[WEIGHTS, 0], cov_type=cov_type)
        scaled = summarise(roots[:, None] * DESIGN, roots * y, model=bare, cov_type=cov_type)
        for name in ("coef", "covariance", "p_value", "sigma", "press"):
            assert_allclose(getattr(result, name), getattr(scaled, name), err_msg=name)
    assert_allclose(result.cooks_distance, [*scaled.cooks_distance, 0])
    assert result.bic == pytest.approx(scaled.bic - np.log(WEIGHTS).sum())


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(9)])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1", "HC3"])
def test_frequency_weights_repeat_the_rows(model, cov_type):
    counts = np.arange(40) % 4
    result = summarise(X, y, counts, model, weight_type="frequency", cov_type=cov_type)
    repeated = summarise(X.repeat(counts, 0), y.repeat(counts), model=model, cov_type=cov_type)
    assert_allclose(result.covariance, repeated.covariance)
    assert repr(result) == repr(repeated)


def test_hc3_and_cook_come_from_leaving_rows_out():
    result, plain = summarise(X, y, cov_type="HC3"), summarise(X, y)
    fits = [np.linalg.lstsq(np.delete(DESIGN, i, 0), np.delete(y, i))[0] for i in range(40)]
    moves = result.coef - fits
    assert_allclose(result.covariance, moves.T @ moves)
    assert_allclose(plain.cooks_distance, ((moves @ DESIGN.T) ** 2).sum(1) / 4 / plain.sigma**2)
    wald = result.coef[1:] @ np.linalg.solve(result.covariance[1:, 1:], result.coef[1:])
    assert result.f_statistic == pytest.approx(wald / 3)
    with pytest.raises(ValueError, match="Row 7 has leverage 1"):
        summarise(np.c_[X, np.arange(40) == 7], y, cov_type="HC3")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_offsets_and_units_change_no_test(form):
    expected = summarise(X, y)
    moved = X * [1, 1e-9, 1e9] + [1.7e9, 0, 0]
    result = summarise(form(moved), y)
    assert_allclose(result.statistic[1:], expected.statistic[1:], rtol=1e-5)
    assert_allclose(result.mean_interval(form(moved)), expected.mean_interval(X), atol=1e-5)


def test_aliased_columns_are_named_and_the_rest_is_the_smaller_model():
    a, b, c = X.T
    frame = pd.DataFrame({"a": a, "flat": 7.0, "b": b, "sum": 1e6 * (a + b), "c": c, "copy": c})
    result, smaller = summarise(frame, y), summarise(X, y)
    assert result.aliased == ["flat", "sum", "copy"]
    for name in ("coef", "std_error", "p_value"):
        assert np.isnan(getattr(result, name)[[2, 4, 6]]).all()
        assert_allclose(getattr(result, name)[[0, 1, 3, 5]], getattr(smaller, name))
    assert result.aic == pytest.approx(smaller.aic)
    assert_allclose(result.prediction_interval(frame), smaller.prediction_interval(X))
    assert "sum" in next(line for line in repr(result).splitlines()[6:] if "aliased" in line)


def test_no_spare_rows_or_no_slopes_give_nan_and_still_print():
    saturated, flat = summarise(X[:3], y[:3]), summarise(np.ones((40, 1)), y)
    assert saturated.df_residual == 0 and np.isnan(saturated.std_error).all()
    assert flat.std_error[0] == pytest.approx(y.std(ddof=1) / np.sqrt(40))
    assert "nan" in repr(saturated) and "F nan" in repr(flat)


def test_a_pipeline_names_its_terms_and_takes_raw_rows():
    frame = pd.DataFrame({"<size>": X[:, 0], "town": np.array(["a", "b", "c"])[np.arange(40) % 3]})
    steps = make_column_transformer(
        (StandardScaler(), ["<size>"]), (OneHotEncoder(), ["town"]), verbose_feature_names_out=False
    )
    model = make_pipeline(steps, "passthrough", make_pipeline(LinearRegression())).fit(frame, y)
    result, predictions = summary(model, frame, y), model.predict(frame)
    assert result.names == ["intercept", "<size>", "town_a", "town_b", "town_c"]
    assert result.aliased == ["town_c"]
    assert "&lt;size&gt;" in result._repr_html_() and "<size>" not in result._repr_html_()
    model.fit(frame[:9], y[:9])
    assert_allclose(pickle.loads(pickle.dumps(result)).mean_interval(frame).mean(1), predictions)

    nameless = make_pipeline(FunctionTransformer(np.square), LinearRegression()).fit(X, y)
    assert summary(nameless, X, y).names == ["intercept", "x0", "x1", "x2"]


@pytest.mark.parametrize(
    "model",
    [
        Ridge(9, penalty_weights=[0, 1, 2]),
        RidgeCV([9], penalty_weights=[0, 1, 2]),
        Ridge(9, penalty_weights=np.array([0, 1, 2]) / X.var(axis=0), standardize=True),
        PenalizedRegression(
            0, 9, penalty_weights=np.array([0, 1, 2]) / X.var(axis=0) / 40, standardize="unit_norm"
        ),
    ],
)
def test_ridge_moments_from_their_formulas(model):
    result, truth = summarise(X, y, model=model), np.array([5, 1, 0, -2])
    smoother = np.linalg.solve(DESIGN.T @ DESIGN + np.diag([0, 0, 9, 18]), DESIGN.T)
    hat = DESIGN @ smoother
    assert_allclose(result.coef, smoother @ y)
    assert_allclose(result.unscaled_covariance, smoother @ smoother.T)
    assert_allclose(result.bias(truth[1:]), smoother @ DESIGN @ truth - truth)
    assert_allclose(result.leverage, hat.diagonal())
    assert result.degrees_of_freedom == pytest.approx(hat.trace() - 1)
    variance = ((y - hat @ y) ** 2).sum() / ((np.eye(40) - hat) ** 2).sum()
    assert_allclose(result.covariance, variance * smoother @ smoother.T)


def test_ridge_varies_less_than_least_squares():
    plain = summarise(X, y, model=Ridge(0))
    saved = plain.covariance / plain.sigma**2 - summarise(X, y, model=Ridge(3)).unscaled_covariance
    assert np.linalg.eigvalsh(saved[1:, 1:]).min() > 0


@pytest.mark.parametrize(
    "model", [Lasso(), ElasticNet(), Lars(), PenalizedRegression(1), ConstrainedRegression(1)]
)
def test_l1_models_are_refused_with_the_reason(model):
    with pytest.raises(ValueError, match=r"L1 penalty.*biased"):
        summary(model.fit(X, y), X, y)


def test_other_mistakes_are_refused():
    model = LinearRegression().fit(X, y, WEIGHTS)
    for arguments, weights in [((X, y), None), ((X, y + 1), WEIGHTS), ((X[::-1], y), WEIGHTS)]:
        with pytest.raises(ValueError, match="data that it was fitted on"):
            summary(model, *arguments, sample_weight=weights)
    with pytest.raises(ValueError, match="one target"):
        summarise(X, np.c_[y, y])
    with pytest.raises(ValueError, match="positive=True"):
        summarise(X, y, model=LinearRegression(positive=True))
    with pytest.raises(ValueError, match="'level'"):
        summarise(X, y).conf_int(95)
    with pytest.raises(NotFittedError):
        summary(LinearRegression(), X, y)
    with pytest.raises(TypeError, match="StandardScaler"):
        summary(StandardScaler(), X, y)
