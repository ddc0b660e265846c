"""Turn input as users hold it into what compiled loops may trust."""

import numbers
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skcours._core.typing import Array, Data, Matrix

FLOAT_DTYPES = (np.float64, np.float32)

# The options that ask nothing more of a finite float array.
_IDLE_OPTIONS = {
    *("dtype", "accept_sparse", "ensure_2d", "ensure_all_finite"),
    *("reset", "multi_output", "y_numeric"),
}
_QUERY_OPTIONS = {"accept_sparse", "ensure_all_finite"}
# On a larger array, scikit-learn's fixed cost of some 0.1 ms no longer shows.
_MAX_QUICK_SIZE = 2**18


def check_sparse_structure(X: Data) -> None:
    """Refuse indices that point outside the matrix, before any compiled code follows them."""
    if isinstance(X, np.ndarray) or not sparse.issparse(X) or X.ndim != 2:
        return
    if X.format in {"csr", "csc", "bsr"}:
        blocks = np.floor_divide(X.shape, getattr(X, "blocksize", 1))
        n_major, n_minor = blocks[::-1] if X.format == "csc" else blocks
        sound = (
            len(X.indptr) == n_major + 1
            and X.indptr[0] == 0
            and (X.indptr[1:] >= X.indptr[:-1]).all()
            and X.indptr[-1] <= len(X.indices) == len(X.data)
            and _all_below(X.indices[: X.indptr[-1]], n_minor)
        )
    elif X.format == "coo":
        sound = len(X.row) == len(X.col) == len(X.data) and all(map(_all_below, X.coords, X.shape))
    else:
        return
    if not sound:
        raise ValueError(
            f"The sparse matrix is malformed: its indices do not fit its shape {X.shape} and data."
        )


def _all_below(indices: Array, end: int) -> bool:
    return indices.size == 0 or bool(indices.min() >= 0 and indices.max() < end)


def is_foreign_array(values: Any) -> bool:
    """Whether this is an array of another library, such as PyTorch, JAX or CuPy."""
    return not isinstance(values, np.ndarray) and hasattr(type(values), "__dlpack__")


def in_numpy(values: Data, name: str) -> Data:
    """An array of another library as NumPy's, if it is in main memory; anything else as it is."""
    if not is_foreign_array(values):
        return values
    try:
        return np.asarray(values) if hasattr(values, "__array__") else np.from_dlpack(values)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        library = type(values).__module__.partition(".")[0]
        raise ValueError(
            f"{name} is an array of {library} that NumPy cannot read: {error}\nskcours computes on "
            "the CPU. Copy the array there, as a NumPy array."
        ) from None


def _canonical(X: Matrix) -> Matrix:
    """X with sorted indices and no duplicate entries, or aligned if dense; a copy if need be."""
    if isinstance(X, np.ndarray):
        return X if X.flags.aligned else X.copy(order="K")
    if not sparse.issparse(X) or X.format not in {"csr", "csc"}:
        return X
    parts = (X.data, X.indices, X.indptr)
    # A fresh wrapper, because SciPy caches this flag and users may edit indices afterwards.
    if all(part.flags.c_contiguous for part in parts) and (
        X.indices.dtype == X.indptr.dtype
        and len(X.data) == X.indptr[-1]
        and type(X)(parts, shape=X.shape).has_canonical_format
    ):
        return X
    X = X.copy()
    X.sum_duplicates()
    return X


def _is_plain(values: Data, ndim: int) -> bool:
    """Whether this is a small NumPy array of finite numbers."""
    return (
        type(values) is np.ndarray
        and values.ndim == ndim
        and 0 < values.size <= _MAX_QUICK_SIZE
        and values.flags.aligned
        and values.dtype.kind in "biuf"
        and bool(np.isfinite(values).all())
    )


def _listed(value: Any) -> tuple[Any, ...] | list[Any]:
    return value if isinstance(value, tuple | list) else (value,)


def _needs_no_change(X: Data, options: dict[str, Any]) -> bool:
    """Whether `check_array` would surely return X as it is. On small data it outlasts a fit."""
    if isinstance(X, sparse.csr_array | sparse.csr_matrix):
        is_taken = X.ndim == 2 and {"csr", True} & {*_listed(options.get("accept_sparse"))}
        values = X.data if is_taken and _is_plain(X.data, 1) else None
    else:
        is_plain = _is_plain(X, 2) or (not options.get("ensure_2d", True) and _is_plain(X, 1))
        values = X if is_plain else None
    if values is None or values.dtype not in FLOAT_DTYPES:
        return False
    met: dict[str, Any] = {"order": "C" if values.flags.c_contiguous else None, "copy": False}
    met["ensure_min_samples"] = min(X.shape[0], 2)
    return values.dtype.type in _listed(options["dtype"]) and all(
        name in _IDLE_OPTIONS or (name, value) in met.items() for name, value in options.items()
    )


def _is_plain_target(y: Data, n_rows: int, options: dict[str, Any]) -> bool:
    is_plain = _is_plain(y, 1) or (options.get("multi_output", False) and _is_plain(y, 2))
    return is_plain and y.flags.c_contiguous and len(y) == n_rows


@contextmanager
def _checking() -> Iterator[None]:
    """The quick test for NaN sums the array, which may overflow on finite values. And under array
    API dispatch, which we have no use for, scikit-learn 1.7 refuses a list."""
    with np.errstate(over="ignore", invalid="ignore"), config_context(array_api_dispatch=False):
        yield


def check_input(estimator: Any, X: Data, y: Data = "no_validation", **options: Any) -> Any:
    """scikit-learn's `validate_data`, and sparse input comes back sound and canonical.

    `dtype` defaults to float64. Returns X, or (X, y) if y is given and not None.
    """
    options.setdefault("dtype", np.float64)
    X, y = in_numpy(X, "X"), in_numpy(y, "y")
    check_sparse_structure(X)
    if not hasattr(estimator, "feature_names_in_") and _needs_no_change(X, options):
        has_y = not (isinstance(y, str) and y == "no_validation")
        if not has_y or _is_plain_target(y, X.shape[0], options):
            if options.get("reset", True) and X.ndim == 2:
                estimator.n_features_in_ = X.shape[1]
            if X.shape[1:] == (getattr(estimator, "n_features_in_", None),):
                return (_canonical(X), y) if has_y else _canonical(X)

    with _checking():
        checked = validate_data(estimator, X, y, **options)
    if isinstance(checked, tuple):
        return _canonical(checked[0]), _canonical(checked[1])
    return _canonical(checked)


def check_matrix(X: Data, name: str = "X", **options: Any) -> Matrix:
    """As `check_input`, for the argument of a function."""
    options.setdefault("dtype", np.float64)
    X = in_numpy(X, name)
    check_sparse_structure(X)
    if _needs_no_change(X, options):
        return _canonical(X)
    with _checking():
        return _canonical(check_array(X, input_name=name, **options))


def check_queries(estimator: Any, X: Data, **options: Any) -> Matrix:
    """Check that the estimator is fitted, and X against it: by default CSR or dense floats."""
    fitted = vars(estimator)
    if (
        options.keys() <= _QUERY_OPTIONS
        and _is_plain(X, 2)
        and X.shape[1] == fitted.get("n_features_in_")
        and X.dtype in FLOAT_DTYPES
        and "feature_names_in_" not in fitted
    ):
        return X  # all that a web service pays
    check_is_fitted(estimator)
    options = {"accept_sparse": "csr", "dtype": FLOAT_DTYPES} | options
    return check_input(estimator, X, reset=False, **options)


def check_vector(values: Data, name: str, **options: Any) -> Array:
    """As `check_matrix`, for a vector or a single column."""
    values = check_matrix(values, name, ensure_2d=False, **options)
    return np.ascontiguousarray(values) if values.ndim == 1 else column_or_1d(values)


def check_labels(y: Data, *, warn: bool = True) -> Array:
    """A vector of labels of any type. A column is flattened, with a warning if `warn`."""
    y = column_or_1d(in_numpy(y, "y"), warn=warn)
    return check_matrix(y, "y", ensure_2d=False, dtype=None)


def check_weights(sample_weight: Data, n_rows: int) -> Array:
    """Finite, non-negative float64 weights, not all zero; ones for None. Do not write to them."""
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_matrix(sample_weight, "sample_weight", ensure_2d=False, order="C")
    if weights.ndim != 1:
        raise ValueError(f"Sample weights must be 1D array or scalar, got shape {weights.shape}.")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}!")
    if weights.min() < 0:
        raise ValueError("Negative values in data passed to `sample_weight`.")
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


def check_offset(offset: Data, n_rows: int) -> Array | None:
    """A known part of each row's linear predictor, as finite float64; None for none."""
    if offset is None:
        return None
    offset = np.full(n_rows, offset) if isinstance(offset, numbers.Real) else offset
    offset = check_vector(offset, "offset", order="C")
    if len(offset) != n_rows:
        raise ValueError(f"offset.shape == {offset.shape}, expected {(n_rows,)}!")
    return offset


def check_target(y: Data, X: Matrix) -> Array:
    """A regression target as finite, contiguous float64, with one row for each row of X."""
    y = check_matrix(y, "y", ensure_2d=False, order="C")
    check_consistent_length(X, y)
    return y


def check_target_penalties(alpha: Data, n_targets: int) -> Array:
    """One finite, non-negative penalty for each target, from one for all or one for each."""
    alphas = np.asarray(alpha, dtype=float).ravel()
    if len(alphas) not in {1, n_targets}:
        raise ValueError(
            "Number of targets and number of penalties do not correspond: "
            f"{len(alphas)} != {n_targets}"
        )
    if not (np.isfinite(alphas) & (alphas >= 0)).all():
        raise ValueError(f"Every alpha must be finite and non-negative; got {alpha!r}.")
    return np.broadcast_to(alphas, n_targets)


def encode_labels(y: Array, *, min_classes: int = 2) -> tuple[Array, Array]:
    """The sorted classes of a validated y, and each row's position among them."""
    if y.dtype.kind not in "biu":
        check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if y.dtype.kind in "iu" and 2 * len(classes) > len(y):
        check_classification_targets(y)  # warns that y looks like a regression target
    if len(classes) < min_classes:
        raise ValueError(
            "The number of classes has to be greater than one; got 1 class. This solver needs "
            f"samples of at least 2 classes, but the data contains only one class: {classes[0]!r}."
        )
    return classes, codes


class OverflowingInputError(ValueError):
    """Finite input is too large to compute with."""


def check_no_overflow(values: Data, what: str = "X") -> None:
    """Raise if quantities computed from finite input are not finite."""
    if not np.isfinite(values).all():
        raise OverflowingInputError(
            f"{what} holds values too large to compute with: they overflow, so the results are "
            "not finite. Rescale."
        )
