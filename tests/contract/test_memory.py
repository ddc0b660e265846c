"""Memory follows the data that are there, and a job that cannot fit is refused before it starts."""

import pickle
import tracemalloc
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from skcours._core.runtime.routes import takes
from skcours._core.runtime.threads import thread_count
from tests.contract.problems import Recipe, assert_agree, solve, takes_sparse

HASHED_COLUMNS = 2**20


@contextmanager
def traced():
    """Gives the peak of what NumPy and Python allocate meanwhile."""
    usage = SimpleNamespace()
    tracemalloc.start()
    try:
        yield usage
        usage.peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def spread_out(X):
    """The same entries, among a million empty columns."""
    X = sparse.csr_array(X)
    return sparse.csr_array((X.data, 1000 * X.indices, X.indptr), (X.shape[0], HASHED_COLUMNS))


@pytest.mark.once
@pytest.mark.applies(test=lambda traits: takes_sparse(traits) and not traits.learns_empty_columns)
def test_empty_columns_cost_little_beyond_the_fitted_model(traits):
    problem = Recipe().problem(traits).map(spread_out)
    model = traits.make()
    with traced() as usage:
        solve(model, problem)
    one_vector = 8 * HASHED_COLUMNS
    # A search that runs on threads holds a fold's model on each.
    n_models = thread_count() if traits.wrapped and takes("threaded", False) else 1
    assert usage.peak < n_models * len(pickle.dumps(model)) + 1.5 * one_vector


def takes_many_targets(traits):
    return traits.tags.estimator_type == "regressor" and traits.tags.target_tags.multi_output


@pytest.mark.once
@pytest.mark.applies(test=takes_many_targets)
def test_memory_is_linear_in_the_targets(traits):
    problem = Recipe().problem(traits)
    Y = problem.y[:, None] + np.random.default_rng(0).normal(size=(len(problem.y), 1500))
    model = traits.make()
    with traced() as usage:
        solve(model, replace(problem, y=Y))
    square = 8 * Y.shape[1] ** 2
    assert usage.peak < len(pickle.dumps(model)) + 0.75 * square


@pytest.mark.once
def test_a_job_too_large_for_the_machine_is_refused_with_its_size(traits, monkeypatch):
    """Any fit that allocates several times its data must have asked first."""
    problem = Recipe(0, 120, 60, 30).problem(traits)
    with traced() as usage:
        expected = solve(traits.make(), problem)
    monkeypatch.setattr("skcours._core.runtime.memory.total_memory", lambda: usage.peak / 8)
    if usage.peak > 40 * problem.X.nbytes:
        with pytest.raises(MemoryError, match=r"needs [\d.,]+ GB.*GB\. \w+"):
            solve(traits.make(), problem)
    monkeypatch.setattr("skcours._core.runtime.memory.total_memory", lambda: 4e8)
    assert_agree(solve(traits.make(), problem), expected, 0)
