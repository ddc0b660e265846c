from skcours._core.pairwise cimport Pairing, Selection
from skcours._core.tiles cimport Tile


cdef class TileEdit:
    cdef void apply(
        self, Tile* tile, const Py_ssize_t* rows, Py_ssize_t first_row, Py_ssize_t n_rows
    ) noexcept nogil


cdef int add_block_product(
    Pairing pairing, Selection rows, Selection columns, const double* weights,
    Py_ssize_t n_outputs, double* out,
) except -1 nogil
cdef int add_symmetric_product(
    Pairing pairing, Selection rows, const double* weights, Py_ssize_t n_outputs, double* out
) except -1 nogil
