# A sparse vector, as `count` values at their `places`, with a dense float64 one.

from cython cimport floating
from libc.stdint cimport int32_t, int64_t

ctypedef fused index_t:
    int32_t
    int64_t


cdef inline double gathered_dot(
    const floating* values, const index_t* places, Py_ssize_t count, const double* source
) noexcept nogil:
    """Four running sums, so that an addition need not wait for the last."""
    cdef double a = 0, b = 0, c = 0, d = 0
    while count >= 4:
        a += values[0] * source[places[0]]
        b += values[1] * source[places[1]]
        c += values[2] * source[places[2]]
        d += values[3] * source[places[3]]
        values, places, count = values + 4, places + 4, count - 4
    if count >= 2:
        a += values[0] * source[places[0]]
        b += values[1] * source[places[1]]
    if count & 1:
        c += values[count - 1] * source[places[count - 1]]
    return (a + b) + (c + d)


cdef inline void scatter(
    const floating* values, const index_t* places, Py_ssize_t count, double factor, double* target
) noexcept nogil:
    """target[places] += factor * values."""
    cdef Py_ssize_t entry
    for entry in range(count):
        target[places[entry]] += factor * values[entry]
