"""Shifts, scales and weights change the answer only as the mathematics says."""

import numpy as np
import pytest

from tests.contract.problems import (
    Problem,
    assert_agree,
    needs_non_negative,
    on_random_problems,
    solve,
    takes_weights,
)

TIMESTAMP = 1.7e9
# An intercept beside a timestamp keeps about seven digits, whatever the solver.
SHIFT_TOLERANCE = 1e-4


def without_units(found):
    """Coordinates and distances follow the scale of X; their proportions do not."""
    if "transform" in found:
        found["transform"] = found["transform"] / np.abs(found["transform"]).max()
    return found


@pytest.mark.applies(test=lambda traits: traits.shift and not needs_non_negative(traits))
@on_random_problems
def test_shift(traits, recipe):
    problem = recipe.problem(traits)
    offsets = np.resize([TIMESTAMP, 0, -1e5], recipe.n_columns)
    found = solve(traits.make(), problem.map(lambda X: X + offsets))
    assert_agree(found, solve(traits.make(), problem), max(traits.tolerance, SHIFT_TOLERANCE))


@pytest.mark.applies(test=lambda traits: traits.scale)
@on_random_problems
def test_scale(traits, recipe):
    problem = recipe.problem(traits)
    expected = without_units(solve(traits.make(), problem))
    factors = [2.0**-30, 2.0**30]
    if traits.scale == "per column":
        factors.append(np.resize([2.0**25, 1, 2.0**-20], recipe.n_columns))
    for factor in factors:
        found = without_units(solve(traits.make(), problem.map(lambda X, by=factor: X * by)))
        assert_agree(found, expected, traits.tolerance, f"X times {factor}")


@pytest.mark.applies(test=lambda traits: traits.weights and takes_weights(traits))
@on_random_problems
def test_weights_are_repeated_rows(traits, recipe):
    problem = recipe.problem(traits)
    rows = np.arange(recipe.n_rows)
    counts = np.random.default_rng(recipe.seed).integers(0, 4, recipe.n_rows)
    # A far outlier of weight 0 must leave no trace.
    counts[-1], problem.X[-1] = 0, 500

    def fit(kept, **weights):
        model = traits.make()
        if "cv" in model.get_params(deep=False):
            fold = kept // 6 % 3
            model.cv = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(3)]
        found = solve(model, Problem(problem.X[kept], problem.y[kept], problem.queries), **weights)
        found.pop("labels_", None)
        return found

    assert_agree(fit(rows, sample_weight=counts), fit(np.repeat(rows, counts)), traits.tolerance)


@pytest.mark.applies(test=takes_weights)
@on_random_problems
def test_unit_weights_are_no_weights(traits, recipe):
    problem = recipe.problem(traits)
    found = solve(traits.make(), problem, sample_weight=np.ones(recipe.n_rows))
    assert_agree(found, solve(traits.make(), problem), traits.tolerance)
