# skcours: compile up to avx2
"""The exact distance between two rows.

It has one definition: the float64 terms of the gaps, added in the order of the features. Dense and
sparse rows, every instruction set and every way of searching give its bits.
"""

cimport cython
from cython cimport floating
from libc.math cimport INFINITY, fabs, pow, sqrt

from skcours._core.runtime.address cimport address
from skcours._core.runtime.team cimport Team
from skcours._core.simd.prefetch cimport prefetch

import numpy as np
from scipy import sparse

cdef enum:
    SEVERAL = 8  # exact distances at a time
    RUN = 64  # of whose terms so many at a time

ctypedef fused query_t:
    float
    double


@cython.final
cdef class Points:
    """Rows as the user gave them: dense in either float type, or canonical CSR."""

    def __cinit__(self, X):
        self.n_rows, self.n_features = X.shape
        self.compressed = sparse.issparse(X)
        self.single = not self.compressed and X.dtype == np.float32
        dtype = np.float32 if self.single else np.float64
        self.array = np.asarray(X.data if self.compressed else X, dtype).ravel()
        self.values = address(self.array)
        if self.compressed:
            self.features = np.ascontiguousarray(X.indices, dtype=np.intp)
            self.starts = np.ascontiguousarray(X.indptr, dtype=np.intp)


cdef inline double entry(Points points, Py_ssize_t at) noexcept nogil:
    if points.single:
        return (<const float*>points.values)[at]
    return (<const double*>points.values)[at]


cdef inline double add_gap(double total, double gap, double order) noexcept nogil:
    # A stored term cannot be fused with the addition, which only some processors would do.
    cdef volatile double square
    if order == 2:
        square = gap * gap
        return total + square
    if order == 1:
        return total + fabs(gap)
    return max(total, fabs(gap)) if order == INFINITY else total + pow(fabs(gap), order)


cdef double minkowski(
    Points left, Py_ssize_t i, Points right, Py_ssize_t j, double order
) noexcept nogil:
    cdef Py_ssize_t a, b, in_left, in_right, n_features = left.n_features
    cdef double gap, total = 0
    cdef const double* x = <const double*>left.values
    cdef const double* y = <const double*>right.values
    if left.compressed:
        a, b = left.starts[i], right.starts[j]
        while a < left.starts[i + 1] or b < right.starts[j + 1]:
            in_left = left.features[a] if a < left.starts[i + 1] else n_features
            in_right = right.features[b] if b < right.starts[j + 1] else n_features
            gap = x[a] if in_left <= in_right else 0
            gap -= y[b] if in_right <= in_left else 0
            a += in_left <= in_right
            b += in_right <= in_left
            total = add_gap(total, gap, order)
    else:
        for a in range(n_features):
            gap = entry(left, i * n_features + a) - entry(right, j * n_features + a)
            total = add_gap(total, gap, order)
    if order == 2:
        return sqrt(total)
    return total if order == 1 or order == INFINITY else pow(total, 1 / order)


cdef void measure_all(
    Points left, Py_ssize_t i, Points right, Candidate* items, Py_ssize_t count, double order
) noexcept nogil:
    """Set each key to the `minkowski` distance from left-hand row i to the item's row."""
    cdef Py_ssize_t j, at = i * left.n_features, p = left.n_features
    if order != 2 or left.compressed:
        for j in range(count):
            items[j].key = minkowski(left, i, right, items[j].index, order)
    elif left.single and right.single:
        measure_dense(<float*>left.values + at, <float*>right.values, p, items, count)
    elif left.single:
        measure_dense(<float*>left.values + at, <double*>right.values, p, items, count)
    elif right.single:
        measure_dense(<double*>left.values + at, <float*>right.values, p, items, count)
    else:
        measure_dense(<double*>left.values + at, <double*>right.values, p, items, count)


cdef void measure_dense(
    const query_t* x, const floating* values, Py_ssize_t n_features, Candidate* items,
    Py_ssize_t count,
) noexcept nogil:
    """Euclidean distances. Vectors make the terms, which are stored, and so not fused.

    One sum waits for each of its additions in turn, so several take little longer.
    """
    cdef double squares[SEVERAL][RUN]
    cdef double totals[SEVERAL]
    cdef const floating* row
    cdef double gap
    cdef Py_ssize_t a, j, length, start
    while count > 0:
        start = 0
        for j in range(SEVERAL):
            totals[j] = 0
        while start < n_features:
            length = min(n_features - start, <Py_ssize_t>RUN)
            for j in range(SEVERAL):
                if j + SEVERAL < count:
                    row = values + items[j + SEVERAL].index * n_features + start
                    for a in range(0, length, 8):
                        prefetch(row + a)
                row = values + items[min(j, count - 1)].index * n_features + start
                for a in range(length):
                    gap = <double>x[start + a] - row[a]
                    squares[j][a] = gap * gap
            for a in range(length):
                for j in range(SEVERAL):
                    totals[j] += squares[j][a]
            start += length
        for j in range(min(count, <Py_ssize_t>SEVERAL)):
            items[j].key = sqrt(totals[j])
        items, count = items + SEVERAL, count - SEVERAL


cdef check_alike(Points left, Points right):
    if left.compressed != right.compressed or left.n_features != right.n_features:
        raise ValueError("Both sets of points need the same layout and the same features.")


cdef struct Pairs:
    void* left
    void* right
    double order
    Py_ssize_t width
    double* out


cdef void measure_row(void* context, Py_ssize_t i, int thread) noexcept nogil:
    cdef Pairs* pairs = <Pairs*>context
    cdef double* line = pairs.out + i * pairs.width
    cdef Py_ssize_t j
    for j in range(pairs.width):
        line[j] = minkowski(<Points>pairs.left, i, <Points>pairs.right, j, pairs.order)


def distances_to(Points left not None, Points right not None, double order):
    """The Minkowski distance from each left-hand row to each right-hand one."""
    check_alike(left, right)
    distances = np.empty((left.n_rows, right.n_rows))
    cdef double[:, ::1] out = distances
    cdef Pairs pairs = Pairs(<void*>left, <void*>right, order, right.n_rows, &out[0, 0])
    cdef double cost = pairs.width * (5.0 * left.n_rows + left.array.size)
    cdef Team team = Team()
    with nogil:
        team.run(measure_row, &pairs, left.n_rows, cost)
    return distances
