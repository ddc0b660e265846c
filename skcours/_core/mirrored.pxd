from skcours._core.pairwise cimport Pairing, Reduction, Selection


cdef int sweep_mirrored(
    Pairing pairing, Selection rows, Reduction by_rows, Reduction by_columns, void* context
) except -1 nogil
