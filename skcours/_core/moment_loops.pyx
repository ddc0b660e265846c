"""Two passes over X for its weighted column means and variances. `shares` sum to 1."""

from cython cimport floating
from libc.math cimport fmax
from libc.stdint cimport int32_t, int64_t

import numpy as np

ctypedef fused index_t:
    int32_t
    int64_t


cdef inline void add_row(
    const floating* row, Py_ssize_t step, double share, const double* centre, bint squared,
    double* sums, Py_ssize_t n_columns,
) noexcept nogil:
    cdef Py_ssize_t j
    cdef double gap
    for j in range(n_columns):
        gap = row[j * step] - centre[j]
        sums[j] += share * gap * gap if squared else share * gap


cdef inline double sum_column(
    const floating* column, const double* shares, double centre, bint squared, Py_ssize_t n_rows
) noexcept nogil:
    """Eight running sums, which the compiler turns into vectors."""
    cdef Py_ssize_t block, i, k
    cdef double gap, total = 0
    cdef double[8] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    for block in range(n_rows // 8):
        for k in range(8):
            i = 8 * block + k
            gap = column[i] - centre
            sums[k] += shares[i] * gap * gap if squared else shares[i] * gap
    for i in range(n_rows - n_rows % 8, n_rows):
        gap = column[i] - centre
        total += shares[i] * gap * gap if squared else shares[i] * gap
    for k in range(8):
        total += sums[k]
    return total


def dense_moments(
    const floating[:, :] X, const double[::1] shares, Py_ssize_t anchor,
    double[::1] mean, double[::1] variance,
):
    """Fill `mean` and `variance`, which start at 0, reading X in the order it is stored."""
    cdef Py_ssize_t i, j, n_rows = X.shape[0], n_columns = X.shape[1]
    cdef Py_ssize_t size = sizeof(floating), step = X.strides[1] // size
    cdef double[::1] origin = np.array(X[anchor], dtype=np.float64)
    with nogil:
        if X.strides[0] == size:
            for j in range(n_columns):
                mean[j] = origin[j] + sum_column(&X[0, j], &shares[0], origin[j], False, n_rows)
                variance[j] = sum_column(&X[0, j], &shares[0], mean[j], True, n_rows)
        else:
            for i in range(n_rows):
                add_row(&X[i, 0], step, shares[i], &origin[0], False, &mean[0], n_columns)
            for j in range(n_columns):
                mean[j] += origin[j]
            for i in range(n_rows):
                add_row(&X[i, 0], step, shares[i], &mean[0], True, &variance[0], n_columns)


def sparse_moments(
    const floating[::1] data, const index_t[::1] indices, const index_t[::1] indptr, bint by_rows,
    const double[::1] shares, Py_ssize_t anchor, double[::1] mean, double[::1] variance,
):
    """As `dense_moments`, for CSR if `by_rows`, else CSC."""
    cdef Py_ssize_t major, entry, i, j, n_columns = mean.shape[0]
    cdef Py_ssize_t n_weighted = np.count_nonzero(shares)
    cdef Py_ssize_t[::1] n_stored = np.zeros(n_columns, dtype=np.intp)
    cdef double[::1] origin = np.zeros(n_columns), stored_share = np.zeros(n_columns)
    cdef double gap, zeros_share
    with nogil:
        for major in range(indptr.shape[0] - 1):
            for entry in range(indptr[major], indptr[major + 1]):
                i = major if by_rows else indices[entry]
                j = indices[entry] if by_rows else major
                mean[j] += shares[i] * data[entry]
                stored_share[j] += shares[i]
                n_stored[j] += shares[i] > 0
                if i == anchor:
                    origin[j] = data[entry]
        # A full column may sit on an offset: measure it again from the anchor row.
        for j in range(n_columns):
            if n_stored[j] == n_weighted:
                mean[j] = 0
        for major in range(indptr.shape[0] - 1):
            for entry in range(indptr[major], indptr[major + 1]):
                i = major if by_rows else indices[entry]
                j = indices[entry] if by_rows else major
                if n_stored[j] == n_weighted:
                    mean[j] += shares[i] * (data[entry] - origin[j])
        for j in range(n_columns):
            if n_stored[j] == n_weighted:
                mean[j] += origin[j]
            else:
                zeros_share = fmax(1 - stored_share[j], 0)
                variance[j] = zeros_share * mean[j] * mean[j]
        for major in range(indptr.shape[0] - 1):
            for entry in range(indptr[major], indptr[major + 1]):
                i = major if by_rows else indices[entry]
                j = indices[entry] if by_rows else major
                gap = data[entry] - mean[j]
                variance[j] += shares[i] * gap * gap
