from libc.stdint cimport uint32_t

from skcours._core.runtime.buffer cimport Arena
from skcours._core.trees.columns cimport Entry


cdef struct Part:
    # One side of a split holds all the `fixed` rows, and from `least` to `most` of the `entries`.
    const Entry* fixed
    const Entry* entries
    Py_ssize_t n_fixed, size, least, most
    # `rate` may leave out a cut that gains less than another by more than `tie`, if that other
    # leaves at least `least_weight` on both sides.
    double tie, least_weight


cdef struct Cuts:
    # For each place where a part may end: how many entries it takes, its weight, and the fall in
    # weighted impurity, in units of `Criterion.gain_unit`.
    uint32_t* positions
    double* weights
    double* gains
    # What the part and the rest would predict, if the criterion `tells_values`.
    double* part_values
    double* rest_values
    # Room for `Criterion.n_sums` numbers, which are zero between two calls.
    double* sums


cdef struct Memo:
    # What a node's summary may start from, if `weight` is not 0: the sums of its rows' deviations
    # (y - pivot) * scale, and the largest sums from which those were subtracted.
    double pivot, scale, weight, sum, squares, outer_weight, outer_squares


cdef class Criterion:
    cdef readonly Py_ssize_t n_rows, n_outputs, n_values
    cdef Py_ssize_t n_sums
    cdef bint tells_values, averages
    cdef const double* weights
    cdef Arena arena
    # The node last summarised.
    cdef double weight, impurity, gain_unit, largest_gain
    cdef bint is_pure
    cdef Py_ssize_t only_class
    cdef Memo memo

    cdef void summarise(self, const uint32_t* rows, Py_ssize_t n) noexcept nogil
    cdef void hand_down(
        self, const uint32_t* rows, Py_ssize_t n, Memo* smaller, Memo* larger
    ) noexcept nogil
    cdef void write_value(self, double* value) noexcept nogil
    cdef double target(self, Py_ssize_t row) noexcept nogil
    cdef Py_ssize_t rate(self, const Part* part, Cuts* cuts) noexcept nogil
    cdef void add(self, const Entry* entries, Py_ssize_t n, double* sums) noexcept nogil
    cdef double gain(self, const double* sums, double weight, double* values) noexcept nogil
    cdef void clear(self, const Part* part, double* sums) noexcept nogil


cdef inline bint is_cut(const Part* part, Py_ssize_t position) noexcept nogil:
    return position == part.size or part.entries[position] & 1


cdef inline void skip_light_cuts(
    const Cuts* cuts, const Part* part, double node_weight, Py_ssize_t* first, Py_ssize_t* end
) noexcept nogil:
    """Narrow a range of cuts to those that leave the part's `least_weight` on both sides."""
    while first[0] < end[0] and cuts.weights[first[0]] < part.least_weight:
        first[0] += 1
    while first[0] < end[0] and node_weight - cuts.weights[end[0] - 1] < part.least_weight:
        end[0] -= 1
