"""Rows as the pairwise engine reads them: centred, in one float type, dense or compressed."""

cimport cython
from cython cimport floating
from libc.float cimport DBL_MAX, DBL_MIN, FLT_MAX
from libc.math cimport fabs, rint, sqrt
from libc.stdint cimport int8_t

from skcours._core.runtime.address cimport address
from skcours._core.simd.vector cimport dot, largest_size, squared_distance, wide_norm

import numpy as np
from scipy import sparse

from skcours._core.estimator.validation import check_sparse_structure, check_no_overflow
from skcours._core.runtime.routes import takes

cdef extern from * nogil:
    """
    #if defined(__FMA__) || defined(FP_FAST_FMA)
    #define sk_add_square(sum, x) fma(x, x, sum)
    #else
    #define sk_add_square(sum, x) ((sum) + (x) * (x))
    #endif
    """
    # Rounded as the tiles round. Left to itself, a compiler fuses only some steps of a loop.
    double add_square "sk_add_square"(double total, double x)


cdef extern from "skcours/_core/pairwise/bytes.h" nogil:
    int sk_byte_levels()

#: The largest size of a quantised value; 0 where this variant gains nothing from bytes.
BYTE_LEVELS = sk_byte_levels()
#: The products of so many bytes still fit an integer, and their sum a float32.
MAX_BYTE_FEATURES = 2**15

# The centre and the density are judged on this many evenly spaced rows.
cdef Py_ssize_t SAMPLE_ROWS = 31
# A value this much smaller than the centre would keep under ten digits once that is subtracted.
cdef double SWAMPED = 1e-6
# In a tile, a compressed row costs as much as this many dense values: for each of its own, which
# needs a load for every multiplication, and once for the row.
cdef double COMPRESSED_VALUE_COST = 2.4
cdef double COMPRESSED_ROW_COST = 12


def _checked(X):
    """X may be a fitted attribute, which anyone can overwrite."""
    X = X if sparse.issparse(X) else np.asarray(X)
    if X.ndim != 2 or X.shape[0] == 0:
        raise ValueError(f"Expected a matrix with at least one row, got shape {X.shape}.")
    if X.shape[1] >= 2**31:
        raise ValueError("More than 2**31 - 1 features are not supported.")
    check_sparse_structure(X)
    return X


def _sample(X):
    return X[:: 1 + (X.shape[0] - 1) // SAMPLE_ROWS]


def typical_row(X):
    """The column medians of a sample of X, in float64: the centre for a distance kernel.

    A median serves as well as a mean against cancellation, and ignores outliers. It is also the
    commonest value of a one-hot or mostly empty column, standardised or not, so subtracting it
    leaves sparse data sparse and reveals the zeros of dense data. A column keeps the centre 0 if
    its median would swamp its other values, as where most rows hold a sentinel.
    """
    X = _checked(X)
    sample = _sample(X)
    middle = sample.shape[0] // 2
    centre = np.zeros(X.shape[1])
    columns = slice(None)
    if sparse.issparse(X):
        sample = sample.tocsr()
        columns, counts = np.unique(sample.indices, return_counts=True)
        columns = columns[counts >= middle]
        if len(columns) == 0:
            return centre
        sample = sample[:, columns].toarray()
    median = np.sort(sample, axis=0)[middle].astype(np.float64)
    swamped = (sample != 0) & (abs(sample) < SWAMPED * abs(median))
    median[swamped.any(axis=0)] = 0
    centre[columns] = median
    return centre


def subtract_centre(X, centre):
    """`X - centre` in float64; sparse if X is."""
    if not sparse.issparse(X):
        return X - centre
    X = X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centre[None])
    X.sort_indices()
    return X


@cython.final
cdef class Rows:
    """The rows of `X - centre`, with their norms.

    Parameters
    ----------
    X : ndarray or canonical sparse matrix
        With at least one row. It is shared rather than copied when it can be.
    centre : ndarray of shape (n_features,), optional
        Subtracted in float64, before any rounding to `dtype`. For sparse X it should be sparse.
    dtype : float32, float64 or int8
        With int8, each dense row is rounded to multiples of its own scale, for Euclidean screening
        in float32 tiles. `lost` is then the largest share of a row's length that rounding changed.
    manhattan : bool
        Whether `norms` are sums of absolute values rather than of squares.
    compress : bool
        Whether dense X may be held as CSR when most of `X - centre` is zero.
    """

    def __cinit__(self, X, centre=None, dtype=np.float64, bint manhattan=False, compress=True):
        X = _checked(X)
        self.manhattan = manhattan
        self.data.n_rows, self.data.n_features = X.shape
        dtype = np.dtype(dtype)
        self.data.single = dtype != np.float64
        if dtype.char not in ("fdb" if can_quantise(X) and not manhattan else "fd"):
            raise ValueError(f"These rows cannot be held in {dtype}.")
        if centre is not None:
            if np.shape(centre) != X.shape[1:]:
                raise ValueError(f"Rows of shape {X.shape} have no centre of {np.shape(centre)}.")
            centre = np.ascontiguousarray(centre, np.float64) if np.any(centre) else None
        if dtype == np.int8:
            self._hold_bytes(X, np.zeros(X.shape[1]) if centre is None else centre)
            return
        with np.errstate(over="ignore", invalid="ignore"):
            if sparse.issparse(X):
                self._hold_sparse(X.tocsr(), centre, dtype)
            elif compress and takes("screened", repays_compressing(X, centre)):
                self._compress(X, np.zeros(X.shape[1]) if centre is None else centre, dtype)
            elif centre is None:
                self.values = np.ascontiguousarray(X, dtype=dtype)
            else:
                self.values = np.subtract(X, centre, out=np.empty(X.shape, dtype))
        self._point_at_arrays()

    @property
    def shape(self):
        return self.data.n_rows, self.data.n_features

    def _hold_bytes(self, X, centre):
        self.longest = self.data.n_features
        self.values = np.zeros((X.shape[0], (X.shape[1] + 3) // 4 * 4), np.int8)
        self.norms, self.scales_and_totals = np.empty(X.shape[0]), np.empty((2, X.shape[0]))
        self.data.values, self.data.norms = address(self.values), <double*>address(self.norms)
        self.data.scales = <double*>address(self.scales_and_totals)
        self.data.totals = self.data.scales + self.data.n_rows
        self.requantise(X, centre)

    def requantise(self, X, const double[::1] centre):
        """Make rows that are held in bytes those of `X - centre`, from the first on."""
        if self.data.scales == NULL or len(X) > self.data.n_rows or not (
            X.shape[1] == len(centre) == self.data.n_features
        ):
            raise ValueError("X does not fit these rows.")
        X = np.ascontiguousarray(X, None if X.dtype == np.float32 else np.float64)
        cdef double[::1] scratch = np.empty(len(centre))
        cdef void* values = address(X)
        cdef Py_ssize_t n_rows = len(X)
        cdef bint single = X.dtype == np.float32
        with nogil:
            if single:
                quantise(self, <float*>values, n_rows, &centre[0], &scratch[0])
            else:
                quantise(self, <double*>values, n_rows, &centre[0], &scratch[0])
        if not self.max_norm < FLT_MAX / 4:
            check_no_overflow(np.inf)

    def _hold_sparse(self, X, centre, dtype):
        if centre is not None:
            X = subtract_centre(X, centre)
        self.values = np.ascontiguousarray(X.data, dtype=dtype)
        self.features = np.ascontiguousarray(X.indices, dtype=np.int32)
        self.starts = np.ascontiguousarray(X.indptr, dtype=np.intp)

    def _compress(self, X, centre, dtype):
        if X.dtype == np.float32:
            self.values, self.features, self.starts = compressed_rows[float](X, centre)
        else:
            X = np.asarray(X, dtype=np.float64)
            self.values, self.features, self.starts = compressed_rows[double](X, centre)
        self.values = self.values.astype(dtype, copy=False)

    def _point_at_arrays(self):
        self.data.compressed = self.starts is not None
        self.data.values = address(self.values)
        self.longest = self.data.n_features
        if self.data.compressed:
            self.data.features = <const int32_t*>address(self.features)
            self.data.starts = <const Py_ssize_t*>address(self.starts)
            self.longest = np.diff(self.starts).max()
        self.norms = np.empty(self.data.n_rows)
        cdef double* norms = <double*>address(self.norms)
        self.data.norms = norms
        if self.data.single:
            fill_norms(&self.data, <float*>self.data.values, self.manhattan, norms)
        else:
            fill_norms(&self.data, <double*>self.data.values, self.manhattan, norms)
        # A squared distance is at most four times the larger norm.
        self.max_norm = self.norms.max()
        if not self.max_norm < (FLT_MAX if self.data.single else DBL_MAX) / 4:
            check_no_overflow(np.inf)


def can_quantise(X):
    """Whether the rows of X can be held in bytes."""
    return BYTE_LEVELS > 0 and isinstance(X, np.ndarray) and X.shape[1] <= MAX_BYTE_FEATURES


cdef void quantise(
    Rows rows, const floating* X, Py_ssize_t n_rows, const double* centre, double* row
) noexcept nogil:
    cdef Py_ssize_t i, k, p = rows.data.n_features
    cdef double norm, scale, factor, level, levels = sk_byte_levels()
    cdef int8_t* out
    cdef int total
    rows.lost = rows.max_norm = 0
    for i in range(n_rows):
        for k in range(p):
            row[k] = X[i * p + k] - centre[k]
        norm, total = dot(row, row, p), 0
        if not norm < FLT_MAX:
            rows.max_norm = FLT_MAX
            return
        # The tiles hold a scale in float32. A row too small for that is left to their underflow.
        scale = <float>(largest_size(row, p) / levels) if norm > 1e-50 else 0
        factor = 1 / scale if scale else 0
        out = <int8_t*>rows.data.values + 4 * i * dense_length(&rows.data)
        for k in range(p):
            level = rint(row[k] * factor)
            row[k] -= scale * level
            out[k] = <int8_t><int>level
            total += <int>level
        (<double*>rows.data.norms)[i], (<double*>rows.data.scales)[i] = norm, scale
        (<double*>rows.data.totals)[i], rows.max_norm = total, max(rows.max_norm, norm)
        rows.lost = max(rows.lost, sqrt(dot(row, row, p) / (norm + DBL_MIN)) if scale else 0)


def repays_compressing(X, centre):
    """Whether a dense X, less its centre, is quicker to multiply as CSR."""
    if X.shape[1] <= COMPRESSED_ROW_COST:
        return False
    sample = _sample(X)
    n_values = np.count_nonzero(sample != (0 if centre is None else centre)) / len(sample)
    return COMPRESSED_ROW_COST + COMPRESSED_VALUE_COST * n_values < X.shape[1]


cdef tuple compressed_rows(const floating[:, :] X, const double[::1] centre):
    """The values, features and row starts of `X - centre`."""
    cdef Py_ssize_t i, k, count = 0
    cdef double value
    with nogil:
        for i in range(X.shape[0]):
            for k in range(X.shape[1]):
                count += X[i, k] != centre[k]
    # One spare entry lets the loop write first and decide afterwards, without a branch.
    arrays = np.empty(count + 1), np.empty(count + 1, np.int32), np.zeros(X.shape[0] + 1, np.intp)
    cdef double[::1] values = arrays[0]
    cdef int32_t[::1] features = arrays[1]
    cdef Py_ssize_t[::1] starts = arrays[2]
    count = 0
    with nogil:
        for i in range(X.shape[0]):
            for k in range(X.shape[1]):
                value = X[i, k]
                values[count] = value - centre[k]
                features[count] = <int32_t>k
                count += value != centre[k]
            starts[i + 1] = count
    return arrays[0][:count], arrays[1][:count], arrays[2]


cdef void fill_norms(
    const RowSet* rows, const floating* values, bint manhattan, double* norms
) noexcept nogil:
    """Sum in the order of the tiles, so that in float64 equal rows are at distance 0 exactly."""
    cdef Py_ssize_t i, k, done = 0
    cdef double norm, value
    if floating is double:
        while not (manhattan or rows.compressed) and done + 4 <= rows.n_rows:
            fill_four_norms(values + done * rows.n_features, rows.n_features, norms + done)
            done += 4
    for i in range(done, rows.n_rows):
        if floating is float and not (manhattan or rows.compressed):
            norms[i] = wide_norm(values + i * rows.n_features, rows.n_features)
            continue
        norm = 0
        for k in range(row_start(rows, i), row_start(rows, i + 1)):
            value = values[k]
            norm = norm + fabs(value) if manhattan else add_square(norm, value)
        norms[i] = norm


cdef inline void fill_four_norms(const double* rows, Py_ssize_t n, double* norms) noexcept nogil:
    """Each sum waits on its last term, so four take no longer than one."""
    cdef double[4] sums = [0, 0, 0, 0]
    cdef Py_ssize_t k, r
    for k in range(n):
        for r in range(4):
            sums[r] = add_square(sums[r], rows[r * n + k])
    for r in range(4):
        norms[r] = sums[r]


cdef inline Py_ssize_t feature_at(const RowSet* rows, Py_ssize_t i, Py_ssize_t k) noexcept nogil:
    """The feature of entry k, which belongs to row i; past the row's end, `n_features`."""
    if k == row_start(rows, i + 1):
        return rows.n_features
    return rows.features[k] if rows.compressed else k - i * rows.n_features


cdef double direct_distance(
    const RowSet* left, Py_ssize_t i, const RowSet* right, Py_ssize_t j, bint manhattan
) noexcept nogil:
    """The squared Euclidean or the Manhattan distance of two float64 rows, from their gaps."""
    cdef const double* x = <const double*>left.values
    cdef const double* y = <const double*>right.values
    cdef Py_ssize_t a = row_start(left, i), b = row_start(right, j), in_x, in_y
    cdef double gap, distance = 0
    if not (manhattan or left.compressed or right.compressed):
        return squared_distance(x + a, y + b, left.n_features)
    while True:
        in_x, in_y = feature_at(left, i, a), feature_at(right, j, b)
        if in_x == in_y == left.n_features:
            return distance
        gap = 0
        if in_x <= in_y:
            gap += x[a]
            a += 1
        if in_y <= in_x:
            gap -= y[b]
            b += 1
        distance += fabs(gap) if manhattan else gap * gap
