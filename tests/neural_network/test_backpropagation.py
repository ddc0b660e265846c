"""Forward passes and gradients against their definitions, and networks set by hand."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

from skcours.neural_network import MLPClassifier, MLPRegressor

UNITS = {
    "identity": lambda s: s,
    "logistic": special.expit,
    "tanh": np.tanh,
    "relu": lambda s: np.maximum(s, 0),
}
SQUARE = [[0, 0], [0, 1], [1, 0], [1, 1]]


def forward(coefs, intercepts, activation, X):
    hidden = [X]
    for coef, intercept in zip(coefs[:-1], intercepts[:-1], strict=True):
        hidden.append(UNITS[activation](hidden[-1] @ coef + intercept))
    return hidden[1:], hidden[-1] @ coefs[-1] + intercepts[-1]


def row_losses(kind, scores, y):
    if kind == "squared_error":
        return ((scores - y) ** 2).sum(axis=1)
    if kind == "poisson":
        return special.kl_div(y, np.exp(scores)).sum(axis=1)
    logits = np.c_[0 * scores, scores] if kind == "binary" else scores
    return -special.log_softmax(logits, axis=1)[np.arange(len(y)), y]


@given(
    seed=st.integers(0, 1000),
    kind=st.sampled_from(["squared_error", "poisson", "binary", "softmax"]),
    activation=st.sampled_from(list(UNITS)),
    hidden=st.lists(st.integers(1, 30), max_size=2),
    # Rows one at a time, one product, several shards, and several tiles in each.
    n_rows=st.sampled_from([1, 2, 7, 200, 2051]),
    form=st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_gradients_match_finite_differences(seed, kind, activation, hidden, n_rows, form):
    rng = np.random.default_rng(seed)
    sizes = [4, *hidden, 1 if kind == "binary" else 3]
    coefs = [rng.normal(0, 0.4, shape) for shape in pairwise(sizes)]
    intercepts = [rng.normal(0, 0.4, size) for size in sizes[1:]]
    X, weights = rng.normal(size=(n_rows, 4)).clip(0), rng.uniform(0.5, 2, n_rows)
    if kind in {"binary", "softmax"}:
        y = rng.integers(0, max(sizes[-1], 2), n_rows)
        model = MLPClassifier.from_weights(coefs, intercepts, activation=activation)
    else:
        y = rng.poisson(1, (n_rows, 3))
        model = MLPRegressor.from_weights(coefs, intercepts, activation=activation, loss=kind)

    def loss():
        return weights @ row_losses(kind, forward(coefs, intercepts, activation, X)[1], y)

    found = model.gradients(form(X), y, weights)
    assert_allclose(found.loss, loss(), rtol=1e-11)
    for array, gradient in zip(coefs + intercepts, found.coefs + found.intercepts, strict=True):
        move = 1e-8 * rng.normal(size=array.shape)
        array += move
        ahead = loss()
        array -= 2 * move
        behind = loss()
        array += move
        assert_allclose((gradient * move).sum(), (ahead - behind) / 2, 1e-4, 1e-14 * (1 + ahead))
    expected = forward(coefs, intercepts, activation, X)[0]
    for ours, theirs in zip(model.hidden_activations(form(X)), expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-13)


def test_a_large_network_takes_the_unsharded_route():
    rng = np.random.default_rng(0)
    X, y, coef = rng.normal(size=(300, 600)), rng.normal(size=(300, 450)), np.zeros((600, 450))
    found = MLPRegressor.from_weights([coef], [coef[0]]).gradients(X, y)
    assert_allclose(found.coefs[0], -2 * X.T @ y, atol=1e-10)


def test_and_is_one_step_unit():
    unit = MLPClassifier.from_weights([[[1], [1]]], [[-1.5]], activation="step", classes=["n", "y"])
    assert_array_equal(unit.predict(SQUARE), ["n", "n", "n", "y"])
    assert_array_equal(unit.predict_proba(SQUARE)[:, 1], [0, 0, 0, 1])
    assert_array_equal(np.exp(unit.predict_log_proba(SQUARE)), unit.predict_proba(SQUARE))
    assert unit.predict([[0.75, 0.75]]) == "n"  # the step is 0 at 0


def test_xor_takes_two_hidden_step_units():
    layers = [[[1, -1], [-1, 1]], [[1], [1]]], [[-0.5, -0.5], [-0.5]]
    xor = MLPClassifier.from_weights(*layers, activation="step")
    assert_array_equal(xor.hidden_activations(SQUARE)[0], [[0, 0], [0, 1], [1, 0], [0, 0]])
    assert_array_equal(xor.predict(SQUARE), [0, 1, 1, 0])
    with pytest.raises(ValueError, match="no gradient"):
        xor.gradients(SQUARE, [0, 1, 1, 0])
    with pytest.raises(ValueError, match="'activation' parameter"):
        xor.fit(SQUARE, [0, 1, 1, 0])


@pytest.mark.parametrize("activation", ["logistic", "tanh"])
def test_saturated_units_stay_exact(activation):
    model = MLPClassifier.from_weights([[[1]], [[2000]]], [[0], [-1000]], activation=activation)
    X = np.array([[-1e300], [-800.0], [800.0], [1e300]])
    assert_allclose(model.hidden_activations(X)[0], UNITS[activation](X))
    assert_allclose(model.predict_log_proba(X)[3], [-1000, 0])
    assert_allclose(model.gradients(X[3:], [0]).loss, 1000)


def test_layers_must_fit_together():
    with pytest.raises(ValueError, match="do not chain"):
        MLPRegressor.from_weights([np.ones((2, 3)), np.ones((2, 1))], [np.ones(3), np.ones(1)])
    with pytest.raises(ValueError, match="2 distinct labels"):
        MLPClassifier.from_weights([[[1]]], [[0]], classes=[0, 1, 2])
    model = MLPRegressor.from_weights([[[1], [1]]], [[0]])
    model.coefs_ = [np.ones((5, 1))]
    with pytest.raises(ValueError, match="there are 2 features"):
        model.predict(SQUARE)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("width", [1, 3, 4, 7, 8, 9, 26])
def test_a_step_on_one_row_follows_its_gradient(width, dtype):
    rng = np.random.default_rng(0)
    coefs = [rng.normal(0, 0.4, shape) for shape in pairwise([5, 6, width, 2])]
    intercepts = [rng.normal(0, 0.4, coef.shape[1]) for coef in coefs]
    x, y = rng.normal(size=(1, 5)).astype(dtype), rng.normal(size=(1, 2))
    model = MLPRegressor.from_weights(
        coefs, intercepts, activation="tanh", solver="online", alpha=0, learning_rate_init=0.1
    )
    hidden, scores = forward(coefs, intercepts, "tanh", x)
    model.partial_fit(x, y)
    delta = 2 * (scores - y)
    for layer, below in reversed(list(enumerate([x, *hidden]))):
        expected = coefs[layer] - 0.1 * below.T @ delta
        assert_allclose(model.coefs_[layer], expected, atol=100 * np.finfo(dtype).eps)
        delta = delta @ coefs[layer].T * (1 - below**2)
