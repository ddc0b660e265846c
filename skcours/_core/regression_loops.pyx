"""Fold blocks of rows into a Gram matrix or a QR factor, without the GIL."""

from scipy.linalg.cython_blas cimport dsyrk
from scipy.linalg.cython_lapack cimport dtpqrt

import numpy as np


def add_gram(double[::1, :] gram, const double[:, :] block, double weight=1):
    """Add `weight * block.T @ block` to the upper triangle of `gram`.

    The block is contiguous along one axis, and not empty.
    """
    cdef int n_rows = block.shape[0], width = block.shape[1]
    cdef bint by_rows = block.strides[1] == sizeof(double) and width > 1
    cdef int lead = max(
        block.strides[0 if by_rows else 1] // <Py_ssize_t>sizeof(double),
        width if by_rows else n_rows,
    )
    cdef char* transpose = "N" if by_rows else "T"
    cdef double one = 1
    with nogil:
        dsyrk("U", transpose, &width, &n_rows, &weight, <double*>&block[0, 0], &lead,
              &one, &gram[0, 0], &width)


def absorb_rows(double[::1, :] triangle, double[::1, :] block):
    """Replace `triangle` by the R of [triangle; block] = QR, spoiling `block`."""
    cdef int n_rows = block.shape[0], width = block.shape[1], trapezoid = 0, info
    # Narrow panels were fastest from 27 to 500 columns, because LAPACK factors them with BLAS 2.
    cdef int panel = min(width, max(4, min(32, width // 16)))
    cdef double[:, ::1] work = np.empty((2, panel * width))
    with nogil:
        dtpqrt(&n_rows, &width, &trapezoid, &panel, &triangle[0, 0], &width, &block[0, 0], &n_rows,
               &work[0, 0], &panel, &work[1, 0], &info)
