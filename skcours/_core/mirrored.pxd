from skcours._core.pairwise cimport Pairing, Reduction


cdef int sweep_mirrored(
    Pairing pairing, Reduction by_rows, Reduction by_columns, void* context
) except -1 nogil
