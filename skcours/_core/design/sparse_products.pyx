# skcours: compile up to avx2
"""A sparse matrix of either float type times a few float64 vectors, with no copy of its data."""

from cython cimport floating
from libc.stdint cimport int32_t, int64_t

from skcours._core.design.sparse_vector cimport gathered_dot, index_t, scatter
from skcours._core.runtime.team cimport Team

import numpy as np

from skcours._core.runtime.machine import POOL_COST, SCALAR_RATE
from skcours._core.runtime.routes import takes

cdef enum:
    # The sums of this many vectors stay in registers.
    PANEL = 8
    MAX_PARTS = 8


def sparse_product(X, vectors, bint transposed=False):
    """X @ vectors, or Xᵀ @ vectors, for a validated CSR or CSC matrix."""
    n_out, n_in = X.shape[::-1] if transposed else X.shape
    if len(vectors) != n_in:
        raise ValueError(f"Expected {n_in} values to match X, got {len(vectors)}.")
    product = np.zeros((n_out, *vectors.shape[1:]))
    if product.size and len(X.data):
        multiply(
            X.data, X.indices, X.indptr, (X.format == "csr") != transposed,
            np.ascontiguousarray(vectors, float).reshape(n_in, -1), product.reshape(n_out, -1),
        )
    return product


cdef struct Job:
    const void* data
    const void* indices
    const void* indptr
    bint is_single, is_long, gathers
    Py_ssize_t n_runs, n_parts, width
    const double* vectors
    double* product
    # Parts that scatter would collide, so each but the first has a product of its own.
    double* spares
    Py_ssize_t size


def multiply(
    const floating[::1] data, const index_t[::1] indices, const index_t[::1] indptr, bint gathers,
    const double[:, ::1] vectors, double[:, ::1] product,
):
    """Each stored run gathers rows of `vectors` into its own row, or else scatters its own."""
    cdef Job job = Job(
        &data[0], &indices[0], &indptr[0], floating is float, index_t is int64_t, gathers,
        indptr.shape[0] - 1, 1, vectors.shape[1],
        &vectors[0, 0], &product[0, 0], NULL, product.shape[0] * product.shape[1],
    )
    cdef double cost = data.shape[0] * (3.0 + job.width) / 4 / SCALAR_RATE
    # The shape alone fixes the parts, and so the order of the sums. A solver's products lie far
    # apart, so each finds the threads asleep, and leaves them spinning.
    cdef double most = min(cost / (2 * POOL_COST), <double>MAX_PARTS)
    if not gathers:
        most = min(most, data.shape[0] / (8.0 * product.shape[0]))
    if not takes("threaded", most >= 2):
        with nogil:
            multiply_part(&job, 0, 0)
        return
    job.n_parts = 2 * max(<Py_ssize_t>most // 2, 1)
    spares = np.zeros((1 if gathers else job.n_parts - 1, 1 if gathers else job.size))
    cdef double[:, ::1] spare_values = spares
    cdef Team team = Team()
    job.spares = &spare_values[0, 0]
    with nogil:
        team.run(multiply_part, &job, job.n_parts, cost)
    if not gathers:
        np.asarray(product).reshape(-1)[:] += spares.sum(axis=0)


cdef void multiply_runs(
    const Job* job, const floating* data, const index_t* indices, Py_ssize_t part
) noexcept nogil:
    cdef Py_ssize_t i, k, count, width = job.width
    cdef const index_t* indptr = <const index_t*>job.indptr
    cdef const floating* values
    cdef const index_t* places
    cdef bint gathers = job.gathers
    cdef const double* source = job.vectors
    cdef double* target = job.product
    if part > 0 and not gathers:
        target = job.spares + (part - 1) * job.size
    for i in range(job.n_runs * part // job.n_parts, job.n_runs * (part + 1) // job.n_parts):
        values, places = data + indptr[i], indices + indptr[i]
        count, k = indptr[i + 1] - indptr[i], 0
        if width == 1:
            if gathers:
                target[i] = gathered_dot(values, places, count, source)
            else:
                scatter(values, places, count, source[i], target)
            continue
        # Constant widths let the compiler use vectors.
        while k + PANEL <= width:
            add_run(values, places, count, gathers, i, source + k, target + k, width, PANEL)
            k += PANEL
        if k + 4 <= width:
            add_run(values, places, count, gathers, i, source + k, target + k, width, 4)
            k += 4
        if k + 2 <= width:
            add_run(values, places, count, gathers, i, source + k, target + k, width, 2)
            k += 2
        if k < width:
            add_run(values, places, count, gathers, i, source + k, target + k, width, 1)


cdef void multiply_part(void* context, Py_ssize_t part, int thread) noexcept nogil:
    cdef const Job* job = <const Job*>context
    if job.is_single and job.is_long:
        multiply_runs(job, <const float*>job.data, <const int64_t*>job.indices, part)
    elif job.is_single:
        multiply_runs(job, <const float*>job.data, <const int32_t*>job.indices, part)
    elif job.is_long:
        multiply_runs(job, <const double*>job.data, <const int64_t*>job.indices, part)
    else:
        multiply_runs(job, <const double*>job.data, <const int32_t*>job.indices, part)


cdef inline void add_run(
    const floating* values, const index_t* places, Py_ssize_t count, bint gathers, Py_ssize_t own,
    const double* source, double* target, Py_ssize_t stride, int width,
) noexcept nogil:
    cdef Py_ssize_t entry
    cdef int k
    cdef double value
    cdef double[PANEL] held
    cdef const double* read
    cdef double* written
    if gathers:
        for k in range(width):
            held[k] = 0
        for entry in range(count):
            value, read = values[entry], source + places[entry] * stride
            for k in range(width):
                held[k] += value * read[k]
        for k in range(width):
            target[own * stride + k] = held[k]
    else:
        for k in range(width):
            held[k] = source[own * stride + k]
        for entry in range(count):
            value, written = values[entry], target + places[entry] * stride
            for k in range(width):
                written[k] += value * held[k]
