from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

# Twice a row's number, plus 1 if its value differs from that of the entry before it.
ctypedef uint32_t Entry

cdef enum:
    LOW, HIGH, MISSING

cdef enum:
    # Stands for the rows that a column does not list, where the others have their last bit set.
    AT_MODE = 0


cdef struct Arms:
    # Some rows in the order of one column, without those at its mode. The LOW arm rises from the
    # least value to the mode, the HIGH arm falls from the largest to it, and the MISSING follow.
    Entry* entries
    uint32_t size[3]
    int32_t column


cdef class Columns:
    cdef readonly Py_ssize_t n_rows, n_features, n_columns, longest
    cdef readonly object X, entries, features
    cdef const int64_t[::1] starts, feature_of, source_of
    cdef const uint32_t[:, ::1] sizes
    cdef const double[::1] modes
    cdef const uint8_t[::1] is_categorical
    cdef Entry* first_entry
    # The sorted values of the columns that `list_grids` chooses, and where each column's begin.
    cdef double[::1] grids
    cdef int64_t[::1] grid_starts
    # Where the values of X lie.
    cdef const char* values
    cdef bint is_narrow, is_sparse
    cdef Py_ssize_t row_stride, column_stride
    cdef const int32_t[::1] indices
    cdef const int64_t[::1] indptr

    cdef double value_of(self, Entry entry, Py_ssize_t column) noexcept nogil
    cdef double value_at(self, Entry entry, Py_ssize_t column) noexcept nogil
    cdef void fetch(self, Entry entry, Py_ssize_t column) noexcept nogil
    cdef Arms whole(self, Py_ssize_t column) noexcept nogil
    cdef Py_ssize_t fill_grid(self, Py_ssize_t column, double* grid) noexcept nogil
    cdef void close_in(self, Py_ssize_t column, double at, double* low, double* high) noexcept nogil


cdef void sort_by_key(
    uint64_t* keys, uint32_t* items, Py_ssize_t n, uint64_t* spare_keys, uint32_t* spare_items
) noexcept nogil


cdef union Bits:
    double number
    uint64_t integer


cdef inline uint64_t key_of(double value) noexcept nogil:
    """An integer that sorts as the number does."""
    cdef Bits bits
    bits.number = value + 0.0  # -0.0 is 0.0
    return bits.integer ^ (<uint64_t>(<int64_t>bits.integer >> 63) | 1ULL << 63)


cdef inline Entry* arm_of(const Arms* arms, int arm) noexcept nogil:
    return arms.entries + (arm > LOW) * arms.size[<int>LOW] + (arm > HIGH) * arms.size[<int>HIGH]


cdef inline Py_ssize_t n_entries(const Arms* arms) noexcept nogil:
    return <Py_ssize_t>arms.size[0] + arms.size[1] + arms.size[2]


cdef inline Entry entry_after(
    const Arms* arms, Py_ssize_t n_rows, int arm, Py_ssize_t position
) noexcept nogil:
    """What comes next among so many rows, after `position` entries of the low or the high arm."""
    if position < arms.size[arm]:
        return arm_of(arms, arm)[position] | 1
    if n_entries(arms) < n_rows:
        return AT_MODE
    return arm_of(arms, 1 - arm)[arms.size[1 - arm] - 1] | 1


cdef inline double midpoint(double low, double high) noexcept nogil:
    """A threshold that `high` exceeds and `low` does not, even if they are adjacent floats."""
    cdef double middle = low / 2 + high / 2
    return middle if low < middle < high else low


cdef inline bint varies(const Arms* arms, Py_ssize_t n_rows) noexcept nogil:
    """Whether so many rows, of which these are listed, hold two values or more."""
    cdef Py_ssize_t i, size = n_entries(arms)
    if size < n_rows:
        return size > 0
    if size > max(arms.size[0], arms.size[1], arms.size[2]):
        return True
    for i in range(1, size):
        if arms.entries[i] & 1:
            return True
    return False


cdef inline double read(Columns columns, Py_ssize_t offset) noexcept nogil:
    """The value of X that lies so many bytes after the first."""
    cdef const char* place = columns.values + offset
    return (<const float*>place)[0] if columns.is_narrow else (<const double*>place)[0]
