"""A kernel with its parameters settled, and the rows that the engine needs for it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from skcours._core.estimator.parameters import CALLABLE, NON_NEGATIVE, OneOf
from skcours._core.estimator.validation import check_no_overflow
from skcours._core.kernels.table import ALIASES, KERNEL_NAMES, KernelType, kernel_type
from skcours._core.pairwise.rows import Rows, typical_row
from skcours._core.pairwise.tiles import FORMULAS
from skcours._core.typing import Array, Matrix

KERNEL_RULES = [OneOf(*KERNEL_NAMES), CALLABLE]
GAMMA_RULES = [OneOf("scale", "auto"), NON_NEGATIVE]

LEAST_SPREAD = 1e-290  # below it, squared gaps lose digits to underflow
_LEAST_NORM = 1e-280  # and likewise squared norms
_VARIANCE_CHUNK = 2**15  # entries at a time, which stay in cache
# Rows with so many features have steady lengths, so that a few of them speak for all.
_WIDE, _JUDGED_ROWS = 200, 8


@dataclass(frozen=True)
class Kernel:
    """A kernel's name, or a function k(X, Y) that returns a matrix, with numeric parameters.

    The engine also computes the distances "sqeuclidean" and "manhattan" under this guise.
    Estimators store the parameters, not this object, so that their pickles last.
    """

    name: str | Callable[[Matrix, Matrix], Any]
    gamma: float = 1.0
    degree: float = 3
    coef0: float = 0.0

    def __post_init__(self) -> None:
        if isinstance(self.name, str):
            object.__setattr__(self, "name", ALIASES.get(self.name, self.name))

    @property
    def type(self) -> KernelType:
        """Its row of the table."""
        return kernel_type(self.name)

    @property
    def is_definite(self) -> bool:
        """Whether it is known to be positive semidefinite."""
        return self.type.is_definite(self)

    @property
    def power(self) -> int:
        """Its degree as a polynomial, if it `has_features`."""
        return int(self.degree) if "degree" in self.type.parameters else 1

    @property
    def has_features(self) -> bool:
        """Whether `features.FeatureMap` can give its features."""
        is_constant = self.power == 0 or ("gamma" in self.type.parameters and self.gamma == 0)
        return self.type.base is not None and self.is_definite and not is_constant

    @property
    def is_fused(self) -> bool:
        """Whether the engine computes it. Other kernels go through blocks in NumPy."""
        if "degree" in self.type.parameters and not float(self.degree).is_integer():
            return False
        return isinstance(self.name, str) and self.name in FORMULAS

    def centre(self, X: Matrix) -> Array | None:
        """The point to subtract from both sides; None if that changes the kernel, or is no gain."""
        return typical_row(X) if self.type.distance and not _is_centred(X) else None

    def rows(self, X: Matrix, centre: Array | None, dtype: DTypeLike = np.float64) -> Rows:
        """X as the engine reads it for this kernel."""
        if self.type.non_negative and X.min() < 0:
            raise ValueError(f"Negative values in data passed to the {self.name!r} kernel.")
        return Rows(X, centre, dtype, self.type.distance == 1)


def _is_centred(X: Matrix) -> bool:
    """Whether wide dense rows lie closer to 0 than to each other, and have few equal entries.

    A centre would then save under a bit of their distances, and reveal no zeros.
    """
    if type(X) is not np.ndarray or len(X) < _JUDGED_ROWS or X.shape[1] < _WIDE:
        return False
    sample = X[:: len(X) // _JUDGED_ROWS][:_JUDGED_ROWS].astype(float)
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = sample[1:] - sample[:-1]
        are_apart = np.einsum("ij,ij->i", gaps, gaps) > np.einsum("ij,ij->i", sample, sample)[1:]
    return bool(are_apart.all()) and np.count_nonzero(gaps == 0) < gaps.size / 4


def of_blocks(function: Callable[..., float], options: dict[str, Any] | None) -> Callable[..., Any]:
    """A kernel function of two rows, as scikit-learn takes it, made one of two blocks of rows."""
    return partial(pairwise_kernels, metric=function, **options or {})


def kernel_of_pairs(model: Any) -> Kernel:
    """The kernel of a fitted model whose function, if it has one, takes two rows."""
    if callable(model.kernel):
        return Kernel(of_blocks(model.kernel, model.kernel_params))
    return Kernel(model.kernel, model.gamma_, model.degree, model.coef0)


def as_matrix(rows: Rows) -> Matrix:
    """The engine's rows as an array or a CSR array, without a copy of the values."""
    if rows.starts is None:
        return rows.values
    return sparse.csr_array((rows.values, rows.features, rows.starts), rows.shape)


def origin_for(kernel: object, X: Matrix, *, centred: bool = True) -> Array | None:
    """The most accurate origin for a linear kernel, if `centred` says that any gives one model."""
    if kernel != "linear":
        return None
    origin = typical_row(X) if centred and not _is_centred(X) else None
    if Rows(X[:2], origin).norms.max() < _LEAST_NORM:  # rarely, which spares a copy of X
        check_resolution(Rows(X, origin))
    return origin


def check_resolution(rows: Rows) -> None:
    """Raise if the rows are not all 0, but so close to it that their squares vanish."""
    if rows.norms.max() < _LEAST_NORM and rows.values.any():
        raise ValueError("X holds values too small to compute with: they underflow. Rescale.")


def uses_gamma(kernel: object) -> bool:
    """Whether this value of a `kernel` parameter has a gamma."""
    return "gamma" in kernel_type(kernel).parameters


def resolve_gamma(
    gamma: str | float | None, kernel: object, X: Matrix, weights: Array | None = None
) -> float:
    """`gamma` as a number: 1/p for "auto" and usually for None, and 1/(p var X) for "scale".

    The variance is that of all entries together, with each row counted by its weight.
    """
    if gamma is not None and not isinstance(gamma, str):
        return float(gamma)
    if gamma is None and (default := kernel_type(kernel).default_gamma):
        return default
    if gamma != "scale" or not uses_gamma(kernel):
        return 1 / X.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):
        spread = X.shape[1] * _entry_variance(X, weights)
        check_no_overflow(spread)
    if spread > LEAST_SPREAD:
        return 1 / spread
    X = X.tocsr() if sparse.issparse(X) else X
    counted = X if weights is None else X[weights > 0]
    if counted.min() < counted.max():
        raise ValueError("X holds values too small to compute with: they underflow. Rescale.")
    return 1.0


def _entry_variance(X: Matrix, weights: Array | None) -> float:
    n_rows, n_features = X.shape
    weights = np.ones(n_rows) if weights is None else weights
    shares = weights / (weights.sum() * n_features)
    if sparse.issparse(X) and n_rows * n_features <= _VARIANCE_CHUNK:
        X = X.toarray()  # one chunk, summed as dense input is
    if sparse.issparse(X):
        X = X.tocsr()
        counts = np.diff(X.indptr)
        entry_shares = np.repeat(shares, counts)
        mean = (entry_shares * X.data).sum()
        zeros_share = (shares * (n_features - counts)).sum()
        return float((entry_shares * (X.data - mean) ** 2).sum() + zeros_share * mean**2)

    # Deviations from one entry, so that equal entries have variance 0 exactly.
    origin = np.float64(X[np.argmax(weights), 0])
    sums, squares = np.empty(n_rows), np.empty(n_rows)
    step = max(1, _VARIANCE_CHUNK // n_features)
    for start in range(0, n_rows, step):
        rows = slice(start, start + step)
        gaps = np.subtract(X[rows], origin, order="C")
        np.einsum("ij->i", gaps, out=sums[rows])
        np.einsum("ij,ij->i", gaps, gaps, out=squares[rows])
    return float((shares * squares).sum() - (shares * sums).sum() ** 2)
