import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from skcours.inference import summary
from skcours.linear_model import LogisticRegression
from tests.shared_data import load_data, load_reference

r = np.random.default_rng(0)
X = r.normal(size=(90, 2))
THREE = np.array(["a", "b", "c"])[np.digitize(X[:, 0] + r.normal(size=90), [-0.5, 0.5])]


def summarise(X, y, weights=None, parameters=(), **options):
    model = LogisticRegression(**{"C": np.inf, **dict(parameters)}).fit(X, y, weights)
    return summary(model, X, y, sample_weight=weights, **options)


def test_iris_facts():
    result = summarise(*(part[50:] for part in load_iris(return_X_y=True)))
    assert_allclose(result.coef, [-42.6378, -2.4652, -6.6809, 9.4294, 18.2861], atol=1e-4)
    assert_allclose(result.std_error, [25.7077, 2.3943, 4.4796, 4.7372, 9.7426], atol=1e-4)
    assert result.log_likelihood == pytest.approx(-5.949273, abs=1e-6)
    assert_allclose(np.log(result.odds_ratio), result.coef)
    assert_allclose(np.log(result.odds_ratio_conf_int(0.9)), result.conf_int(0.9))
    assert "Log-odds of 2 against 1" in repr(result)


def test_binary_is_r_s_glm():
    data = load_data("saheart")
    for case in load_reference("glm_binomial_saheart")["cases"]:
        result = summarise(data["X"][:, case["columns"]], data["y"])
        same = ["coef", "std_error", "p_value", "deviance", "null_deviance", "aic", "bic"]
        found = {name: getattr(result, name) for name in same} | {
            "z": result.statistic,
            "conf_int_wald": result.conf_int(),
            "cov": result.covariance,
            "loglik": result.log_likelihood,
        }
        for name, value in found.items():
            assert_allclose(value, case[name], rtol=1e-7, err_msg=name)


@pytest.mark.parametrize("name", ["iris", "satimage"])
def test_multinomial_is_r_s_multinom(name):
    data, reference = load_data(name), load_reference(f"multinom_{name}")
    result = summarise(scale(data["X"][:, reference["columns"]]), data["y"], reference=0)
    for key in ("coef", "std_error", "deviance", "aic"):
        assert_allclose(getattr(result, key), reference["answers"][key], atol=1e-5, err_msg=key)


def test_the_reference_is_the_last_class_unless_named():
    last, first = summarise(X, THREE), summarise(X, THREE, reference="a")
    assert (last.reference, list(last.classes), list(first.classes)) == (
        "c",
        ["a", "b"],
        ["b", "c"],
    )
    assert_allclose(last.statistic[0], -first.statistic[1])
    assert repr(last).count("against c") == last._repr_html_().count("<table>") == 2
    with pytest.raises(ValueError, match="'z' is not among"):
        summarise(X, THREE, reference="z")


@pytest.mark.parametrize("y", [THREE, THREE == "a"])
@pytest.mark.parametrize("intercept", [True, False])
def test_hc3_is_the_one_step_jackknife(y, intercept):
    weights = np.linspace(0.5, 2, 90)
    result = summarise(X, y, weights, {"fit_intercept": intercept}, cov_type="HC3")
    design = np.c_[np.ones(90), X] if intercept else X
    odds = np.exp(design @ np.atleast_2d(result.coef).T)
    shares = odds / (1 + odds.sum(axis=1, keepdims=True))
    rows = list(zip(weights, design, shares, y[:, None] == result.classes, strict=True))
    hessians = [w * np.kron(np.diag(p) - np.outer(p, p), np.outer(x, x)) for w, x, p, _ in rows]
    scores = [w * np.kron(hit - p, x) for w, x, p, hit in rows]
    moves = np.linalg.solve(sum(hessians) - np.array(hessians), np.array(scores)[..., None])[..., 0]
    assert_allclose(result.covariance, moves.T @ moves)
    plain = summarise(X, y, weights, {"fit_intercept": intercept})
    assert_allclose(plain.covariance, linalg.inv(sum(hessians)))


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3"])
def test_frequency_weights_repeat_the_rows(cov_type):
    counts = np.arange(90) % 3
    result = summarise(X, THREE, counts, weight_type="frequency", cov_type=cov_type)
    repeated = summarise(X.repeat(counts, 0), THREE.repeat(counts), cov_type=cov_type)
    assert_allclose(result.covariance, repeated.covariance)
    assert result.bic == pytest.approx(repeated.bic)


def test_class_weights_count_as_sample_weights():
    result = summarise(X, THREE, parameters={"class_weight": {"a": 3}})
    assert_allclose(result.std_error, summarise(X, THREE, np.where(THREE == "a", 3, 1)).std_error)


def test_aliases_and_timestamps():
    result, smaller = (
        summarise(np.c_[X + np.array([1.7e9, 0]), 2 * X[:, 1]], THREE),
        summarise(X, THREE),
    )
    assert result.aliased == ["x2"] and np.isnan(result.std_error[:, 3]).all()
    assert_allclose(result.statistic[:, 1:3], smaller.statistic[:, 1:], rtol=1e-4)
    assert result.aic == pytest.approx(smaller.aic)


def test_what_has_no_standard_errors_is_refused():
    with pytest.raises(ValueError, match="L1 penalty"):
        summarise(X, THREE, parameters={"C": 1, "l1_ratio": 0.5})
    with pytest.raises(ValueError, match=r"penalised.*C=np.inf"):
        summarise(X, THREE, parameters={"C": 1})
    with pytest.warns(ConvergenceWarning), pytest.raises(ValueError, match="separated"):
        summarise(X, X[:, 0] > 0)
    with pytest.raises(ValueError, match="data that it was fitted on"):
        summary(LogisticRegression(C=np.inf).fit(X, THREE), X[:60], THREE[:60])
