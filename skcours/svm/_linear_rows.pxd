# What the linear SVM's loops do with one float64 row, dense or compressed.

from libc.stdint cimport uint64_t

from skcours._core.rows cimport RowSet
from skcours._core.vector cimport axpy, dot


cdef inline Py_ssize_t row_start(const RowSet* rows, Py_ssize_t i) noexcept nogil:
    return rows.starts[i] if rows.compressed else i * rows.n_features


cdef inline double row_dot(const RowSet* rows, Py_ssize_t i, const double* w) noexcept nogil:
    cdef const double* values = <const double*>rows.values
    cdef Py_ssize_t k = row_start(rows, i), end = row_start(rows, i + 1)
    cdef double even = 0, odd = 0
    if not rows.compressed:
        return dot(values + k, w, end - k)
    while k + 1 < end:
        even += values[k] * w[rows.features[k]]
        odd += values[k + 1] * w[rows.features[k + 1]]
        k += 2
    return even + odd + (values[k] * w[rows.features[k]] if k < end else 0)


cdef inline void row_add(const RowSet* rows, Py_ssize_t i, double factor, double* w) noexcept nogil:
    """w += factor * row i."""
    cdef const double* values = <const double*>rows.values
    cdef Py_ssize_t k, start = row_start(rows, i), end = row_start(rows, i + 1)
    if rows.compressed:
        for k in range(start, end):
            w[rows.features[k]] += factor * values[k]
    else:
        axpy(factor, values + start, w, end - start)


cdef inline double clip(double value, double low, double high) noexcept nogil:
    value = value if value > low else low
    return value if value < high else high


cdef inline void shuffle(Py_ssize_t* items, Py_ssize_t n, uint64_t* state) noexcept nogil:
    """Fisher and Yates's shuffle, on the high bits of a linear congruential generator."""
    cdef Py_ssize_t i, other
    for i in range(n - 1, 0, -1):
        state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
        other = <Py_ssize_t>(((state[0] >> 32) * <uint64_t>(i + 1)) >> 32)
        items[i], items[other] = items[other], items[i]
