"""Read the columns of a table whose types may differ, and whose values may be missing."""

import numbers
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from skcours._core.estimator.validation import check_input
from skcours._core.runtime.slices import row_slices
from skcours._core.typing import Array, Data

# The cells of a sparse matrix that are made dense at a time.
_BLOCK_CELLS = 1 << 18
Content: TypeAlias = Literal["flags", "quantities", "categories"]
_CONTENT_OF_KIND: dict[str, Content] = {"b": "flags", **dict.fromkeys("iufMm", "quantities")}


def _is_frame(X: Data) -> bool:
    return hasattr(X, "columns") and (hasattr(X, "iloc") or hasattr(X, "to_series"))


def _is_missing(value: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA answers no comparison.
    differs = value != value
    return value is None or not isinstance(differs, bool | np.bool_) or bool(differs)


def _is_quantity(kind: type) -> bool:
    """Whether objects of this type are numbers, or can be read as a number of seconds."""
    return issubclass(kind, numbers.Number | date | timedelta)


def _as_number(value: Any) -> Any:
    """A duration in seconds, or a date in seconds since 1970 began in UTC; else the value."""
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return value.total_seconds() if isinstance(value, timedelta) else value


def sort_categories(categories: Iterable[Any]) -> Array:
    """An object array in a fixed order: the numbers by value, then the rest by their text."""
    ordered = sorted(
        categories, key=lambda item: (0, item) if isinstance(item, numbers.Real) else (1, str(item))
    )
    return np.fromiter(ordered, object, len(ordered))


def distinct_values(column: Array) -> tuple[Array, Array]:
    """The sorted distinct values but NaN, and each item's position among them or else -1."""
    distinct = np.unique(column)
    positions = np.searchsorted(distinct, column)
    if distinct[-1] != distinct[-1]:
        return distinct[:-1], np.where(np.isnan(column), -1, positions)
    return distinct, positions


class Table:
    """A pandas or polars frame, an array or a sparse matrix, checked against an estimator."""

    def __init__(self, data: Any, names: Any) -> None:
        self._data, self.names, self.shape = data, names, data.shape

    @classmethod
    def check(
        cls, estimator: Any, X: Data, *, reset: bool, accept_sparse: str | bool = "csr"
    ) -> "Table":
        """Check X's shape and column names, and note them on the estimator if `reset`."""
        if _is_frame(X) and 0 not in X.shape:
            validate_data(estimator, X, reset=reset, skip_check_array=True)
        else:
            if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
                X = np.array(X, dtype=object)  # or its numbers would turn into strings
            options = {"accept_sparse": accept_sparse, "dtype": None, "ensure_all_finite": False}
            X = check_input(estimator, X, reset=reset, **options)
        return cls(X, getattr(estimator, "feature_names_in_", range(X.shape[1])))

    def dense_blocks(self) -> Iterator[tuple[slice, "Table"]]:
        """The whole table, or successive rows of a sparse one. Only these can be read."""
        if not sparse.issparse(self._data):
            yield slice(None), self
            return
        for rows in row_slices(self.shape[0], _BLOCK_CELLS // self.shape[1]):
            yield rows, Table(self._data[rows].toarray(), self.names)

    def _column(self, j: int) -> Array:
        """Column j as NumPy numbers, times or objects."""
        if not _is_frame(self._data):
            return self._data[:, j]
        if not hasattr(self._data, "iloc"):
            return self._data.to_series(j).to_numpy()
        series = self._data.iloc[:, j]
        if isinstance(series.dtype, np.dtype):
            return series.to_numpy()
        if series.dtype.kind in "Mm":
            if series.dtype.type is date:  # pandas cannot convert Arrow's missing dates directly
                series = series.astype("timestamp[us][pyarrow]")
            return series.to_numpy(f"{series.dtype.kind}8[us]")
        if series.dtype.kind in "bf":
            return series.to_numpy(float, na_value=np.nan)
        return np.asarray(series.astype(object))

    def content(self, j: int) -> Content:
        """What column j's type says that it holds. Only untyped objects are looked at."""
        if not _is_frame(self._data):
            dtype = self._data.dtype
        elif hasattr(self._data, "iloc"):
            dtype = self._data.iloc[:, j].dtype
        else:
            dtype = self._data.to_series(j).dtype
            if dtype.is_numeric() or dtype.is_temporal():
                return "categories" if str(dtype) == "Time" else "quantities"
            return "flags" if str(dtype) == "Boolean" else "categories"
        if not (isinstance(dtype, np.dtype) and dtype.kind == "O"):
            if dtype.kind == "O" and _is_quantity(dtype.type):  # Arrow's decimals
                return "quantities"
            return _CONTENT_OF_KIND.get(dtype.kind, "categories")
        types = set(map(type, self.categories(j)[0]))
        if types and types <= {bool, np.bool_}:
            return "flags"
        return "quantities" if types and all(map(_is_quantity, types)) else "categories"

    def categories(self, j: int) -> tuple[Array, Array]:
        """Column j's sorted distinct values, and each row's position among them or else -1."""
        column = self._column(j)
        if column.dtype.kind in "Mm":
            column = self.floats(j)
        if column.dtype != object:
            distinct, positions = distinct_values(column)
            return distinct.astype(object), positions
        items = column.tolist()
        try:
            position = dict.fromkeys(items, -1)
        except TypeError as error:
            raise TypeError(
                f"Column {self.names[j]!r} holds an {error}. Each value of the argument must be a "
                "string, a number or another hashable object."
            ) from None
        distinct = sort_categories(item for item in position if not _is_missing(item))
        position.update(zip(distinct, range(len(distinct)), strict=True))
        return distinct, np.fromiter(map(position.__getitem__, items), np.intp, len(items))

    def floats(self, j: int) -> Array:
        """Column j as numbers: times in seconds, and NaN where a value is missing."""
        column = self._column(j)
        if column.dtype.kind in "Mm":
            return (column - np.zeros((), column.dtype)) / np.timedelta64(1, "s")
        if column.dtype.kind in "biuf":
            return column
        try:
            distinct, positions = self.categories(j)
            return np.array([*map(_as_number, distinct), np.nan], float)[positions]
        except ValueError as error:
            raise ValueError(f"Column {self.names[j]!r} must hold numbers: {error}.") from None

    def numbers(self, columns: list[int]) -> Array:
        """These columns in float64, with NaN where missing."""
        if _is_frame(self._data) or self._data.dtype.kind not in "biuf":
            return np.array([self.floats(j) for j in columns], dtype=float).T
        X = self._data if len(columns) == self.shape[1] else self._data[:, columns]
        return X.astype(float, copy=False)
