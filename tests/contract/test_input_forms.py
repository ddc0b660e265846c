"""Input as users hold it gives one result, and is never changed."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from tests.contract.problems import (
    Problem,
    Recipe,
    assert_agree,
    on_random_problems,
    solve,
    takes_sparse,
    takes_weights,
)


def strided(X):
    return np.repeat(X[::-1], 2, axis=-1)[::-1][..., ::2]


def read_only(X):
    X = X.copy(order="K")
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


def column_names(X):
    return [f"x{j}" for j in range(X.shape[1])]


def with_indices(X, dtype):
    X.indices, X.indptr = X.indices.astype(dtype), X.indptr.astype(dtype)
    return X


def untidy(X):
    """Each entry as two halves, with the indices of each row or column in falling order."""
    major = np.repeat(np.arange(len(X.indptr) - 1), np.diff(X.indptr))
    order = np.repeat(np.lexsort((-X.indices, major)), 2)
    return type(X)((X.data[order] / 2, X.indices[order], 2 * X.indptr), shape=X.shape)


def with_stored_zeros(X):
    stored = sparse.csr_array(np.ones_like(X))
    stored.data[:] = X.ravel()
    return stored


def frozen(X):
    X.data, X.indices, X.indptr = map(read_only, (X.data, X.indices, X.indptr))
    return X


LAYOUTS = {
    "list": np.ndarray.tolist,
    "Fortran, read-only": lambda X: read_only(np.asfortranarray(X)),
    "strided": strided,
    "unaligned, read-only": unaligned,
    "byte-swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "pandas": lambda X: pd.DataFrame(X, columns=column_names(X), index=np.arange(len(X))[::-1]),
    "polars": lambda X: pl.DataFrame(X, schema=column_names(X), orient="row"),
}
SPARSE_FORMS = {
    "CSR matrix, read-only": lambda X: frozen(sparse.csr_matrix(X)),
    "CSC array, read-only, 64-bit": lambda X: frozen(with_indices(sparse.csc_array(X), np.int64)),
    "CSR, unsorted, duplicates, 64-bit": lambda X: with_indices(untidy(sparse.csr_array(X)), "i8"),
    "CSC, unsorted, duplicates": lambda X: untidy(sparse.csc_matrix(X)),
    "CSR with stored zeros": with_stored_zeros,
    "COO": sparse.coo_array,
}


@on_random_problems
def test_layouts_and_frames(traits, recipe):
    problem = recipe.problem(traits)
    expected = solve(traits.make(), problem)
    for name, convert in LAYOUTS.items():
        y = {"pandas": pd.Series, "polars": pl.Series}.get(name, convert)(problem.y)
        found = solve(traits.make(), replace(problem.map(convert), y=y))
        assert_agree(found, expected, traits.tolerance, name)


def test_memory_map(traits, tmp_path):
    problem = Recipe().problem(traits)
    for name, values in vars(problem).items():
        np.save(tmp_path / name, values)
    mapped = Problem(*(np.load(tmp_path / f"{name}.npy", mmap_mode="r") for name in vars(problem)))
    assert_agree(solve(traits.make(), mapped), solve(traits.make(), problem), traits.tolerance)


@on_random_problems
def test_float32(traits, recipe):
    problem = recipe.problem(traits)
    found = solve(traits.make(), problem.map(np.float32))
    assert_agree(found, solve(traits.make(), problem), traits.tolerance32)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", "longdouble", "bool"])
@pytest.mark.once
def test_other_dtypes(traits, dtype):
    problem = Recipe(n_columns=8).problem(traits)
    problem = problem.map(lambda X: np.floor(np.abs(X) * 2).astype(dtype))
    expected = solve(traits.make(), problem.map(np.float64))
    assert_agree(solve(traits.make(), problem), expected, traits.tolerance)


@pytest.mark.applies(test=takes_sparse)
@on_random_problems
def test_sparse_forms(traits, recipe):
    problem = recipe.problem(traits)
    expected = solve(traits.make(), problem)
    for name, convert in SPARSE_FORMS.items():
        assert_agree(solve(traits.make(), problem.map(convert)), expected, traits.tolerance, name)


@pytest.mark.once
@pytest.mark.applies(test=takes_sparse)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_sparse_input_stays_sparse(traits):
    narrow = Recipe(n_rows=600).problem(traits)
    problem = narrow.map(lambda X: sparse.hstack([X, sparse.csr_array((len(X), 20_000))], "csr"))
    tracemalloc.start()
    try:
        solve(traits.make(), problem)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.75 * 8 * np.prod(problem.X.shape)


@pytest.mark.once
@pytest.mark.applies(test=lambda traits: traits.tags.estimator_type == "classifier")
@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-7, 300], [1.0, 2.0]], ids=str)
def test_label_types(traits, labels):
    problem, labels = Recipe(n_classes=2).problem(traits), np.array(labels)
    expected = solve(traits.make(), problem)
    expected["predict"] = labels[expected["predict"]]
    found = solve(traits.make(), replace(problem, y=labels[problem.y]))
    assert_agree(found, expected, traits.tolerance)


def test_input_is_left_unchanged(traits):
    forms = [np.ascontiguousarray, np.asfortranarray, np.float32]
    if takes_sparse(traits):
        forms += [sparse.csr_array, sparse.csc_array, lambda X: untidy(sparse.csr_array(X))]

    def contents(X):
        return pickle.dumps((X.data, X.indices, X.indptr) if sparse.issparse(X) else X)

    for convert in forms:
        problem = Recipe().problem(traits).map(convert)
        weights = 1.0 + np.arange(len(problem.y)) % 4
        before = [contents(part) for part in vars(problem).values()]
        solve(traits.make(), problem)
        if takes_weights(traits):
            solve(traits.make(), problem, sample_weight=weights)
        assert [contents(part) for part in vars(problem).values()] == before
        assert_array_equal(weights, 1.0 + np.arange(len(problem.y)) % 4)
