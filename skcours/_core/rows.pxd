from libc.stdint cimport int32_t


cdef struct RowSet:
    Py_ssize_t n_rows
    Py_ssize_t n_features
    bint single               # `values` are float, else double
    bint compressed           # CSR, else C order
    const void* values
    const int32_t* features   # CSR only
    const Py_ssize_t* starts  # CSR only
    const double* norms       # sums of squares, or of absolute values for Manhattan distances


cdef class Rows:
    cdef RowSet data
    cdef readonly object values, features, starts, norms
    cdef readonly bint manhattan
    cdef readonly Py_ssize_t longest


cdef double direct_distance(
    const RowSet* left, Py_ssize_t i, const RowSet* right, Py_ssize_t j, bint manhattan
) noexcept nogil
