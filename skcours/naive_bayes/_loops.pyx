# skcours: compile up to avx2
"""Sums by class, and the log-likelihoods that are not matrix products. NaN is a missing value."""

from cython cimport floating
from libc.math cimport isnan, log
from libc.stdint cimport int32_t, int64_t

from skcours._core.runtime.interrupts cimport InterruptCheck
from skcours._core.simd.vector cimport dot, exp_in_place

import numpy as np

ctypedef fused index_t:
    int32_t
    int64_t

cdef enum:
    # Kernel terms that are exponentiated together; they stay in the first cache.
    CHUNK = 512


cdef inline void read_row(const floating[:, :] X, Py_ssize_t i, double* row) noexcept nogil:
    cdef Py_ssize_t j
    cdef const floating* first = &X[i, 0]
    if X.strides[1] == sizeof(floating):
        for j in range(X.shape[1]):
            row[j] = first[j]
    else:
        for j in range(X.shape[1]):
            row[j] = X[i, j]


def class_moments(
    const floating[:, :] X, const Py_ssize_t[::1] codes, const double[::1] weights,
    Py_ssize_t n_classes,
):
    """For each class and column: the observed weight, the mean, and Σ weight (x - mean)².

    Deviations are first taken from a value of the class, so that an offset costs no accuracy and
    a constant column has exactly no scatter.
    """
    cdef Py_ssize_t i, j, k, n_columns = X.shape[1]
    result = np.zeros((3, n_classes, n_columns))
    cdef double[:, ::1] count = result[0], mean = result[1], scatter = result[2]
    cdef double[:, ::1] anchor = np.zeros((n_classes, n_columns))
    cdef double[::1] row = np.empty(n_columns)
    cdef unsigned char[::1] is_anchored = np.zeros(n_classes, np.uint8)
    cdef unsigned char[::1] is_complete = np.empty(X.shape[0], np.uint8)
    cdef double weight, gap
    with nogil:
        for i in range(X.shape[0]):
            k, weight = codes[i], weights[i]
            if not weight:
                continue
            read_row(X, i, &row[0])
            is_complete[i] = not isnan(dot(&row[0], &row[0], n_columns))
            if is_complete[i] and is_anchored[k]:  # the usual case, as vector code
                for j in range(n_columns):
                    count[k, j] += weight
                    mean[k, j] += weight * (row[j] - anchor[k, j])
                continue
            for j in range(n_columns):
                if not isnan(row[j]):
                    if count[k, j] == 0:
                        anchor[k, j] = row[j]
                    count[k, j] += weight
                    mean[k, j] += weight * (row[j] - anchor[k, j])
            is_anchored[k] |= is_complete[i]
        for k in range(n_classes):
            for j in range(n_columns):
                if count[k, j]:
                    mean[k, j] = anchor[k, j] + mean[k, j] / count[k, j]
        for i in range(X.shape[0]):
            k, weight = codes[i], weights[i]
            if not weight:
                continue
            read_row(X, i, &row[0])
            for j in range(0 if is_complete[i] else n_columns):
                if isnan(row[j]):
                    row[j] = mean[k, j]
            for j in range(n_columns):
                gap = row[j] - mean[k, j]
                scatter[k, j] += weight * gap * gap
    return tuple(result)


def pooled_moments(const double[:, :] count, const double[:, :] mean, const double[:, :] scatter):
    """The same three for each column, over all classes.

    Measured from the heaviest class, a constant column has exactly no scatter.
    """
    result = np.zeros((3, count.shape[1]))
    cdef double[:, ::1] pooled = result
    cdef Py_ssize_t j, k, heaviest
    cdef double total, shift, squares, gap
    with nogil:
        for j in range(count.shape[1]):
            heaviest, total, shift, squares = 0, 0, 0, 0
            for k in range(count.shape[0]):
                heaviest = k if count[k, j] > count[heaviest, j] else heaviest
                total += count[k, j]
            for k in range(count.shape[0]):
                if count[k, j]:
                    shift += count[k, j] * (mean[k, j] - mean[heaviest, j])
            shift /= total or 1
            for k in range(count.shape[0]):
                if count[k, j]:
                    gap = mean[k, j] - mean[heaviest, j] - shift
                    squares += scatter[k, j] + count[k, j] * (gap * gap)
            pooled[0, j], pooled[1, j], pooled[2, j] = total, mean[heaviest, j] + shift, squares
    return tuple(result)


def dense_class_sums(
    const double[:, :] X, const Py_ssize_t[::1] codes, const double[::1] weights,
    Py_ssize_t n_classes, threshold,
):
    """Σ weight x for each class and column, or Σ weight [x > threshold] if that is not None."""
    result = np.zeros((n_classes, X.shape[1]))
    cdef double[:, ::1] total = result
    cdef bint binarise = threshold is not None
    cdef double weight, level = threshold or 0
    cdef Py_ssize_t i, j, k
    with nogil:
        for i in range(X.shape[0]):
            k, weight = codes[i], weights[i]
            if binarise:
                for j in range(X.shape[1]):
                    total[k, j] += weight * <double><int>(X[i, j] > level)
            else:
                for j in range(X.shape[1]):
                    total[k, j] += weight * X[i, j]
    return result


def sparse_class_sums(
    const double[::1] data, const index_t[::1] indices, const index_t[::1] indptr,
    Py_ssize_t n_columns, const Py_ssize_t[::1] codes, const double[::1] weights,
    Py_ssize_t n_classes, threshold,
):
    """As `dense_class_sums`, for the parts of a CSR matrix and a threshold of 0 or more."""
    result = np.zeros((n_classes, n_columns))
    cdef double[:, ::1] total = result
    cdef bint binarise = threshold is not None
    cdef double weight, value, level = threshold or 0
    cdef Py_ssize_t i, j, k
    with nogil:
        for i in range(codes.shape[0]):
            k, weight = codes[i], weights[i]
            for j in range(indptr[i], indptr[i + 1]):
                value = <double><int>(data[j] > level) if binarise else data[j]
                total[k, indices[j]] += weight * value
    return result


def gaussian_sums(
    const floating[:, :] X, const double[:, ::1] mean, const double[:, ::1] scale,
    const double[:, ::1] log_normaliser,
):
    """For each class, Σ log_normaliser - (scale (x - mean))² over a row's observed values."""
    cdef Py_ssize_t i, j, k, n_columns = X.shape[1]
    result = np.empty((X.shape[0], mean.shape[0]))
    cdef double[:, ::1] out = result
    cdef double[::1] constant = np.sum(log_normaliser, axis=1)
    cdef double[::1] row = np.empty(n_columns), gap = np.empty(n_columns)
    cdef double total
    cdef InterruptCheck interrupt = InterruptCheck()
    with nogil:
        for i in range(X.shape[0]):
            read_row(X, i, &row[0])
            for k in range(mean.shape[0]):
                for j in range(n_columns):
                    gap[j] = (row[j] - mean[k, j]) * scale[k, j]
                total = constant[k] - dot(&gap[0], &gap[0], n_columns)
                if isnan(total):
                    total = 0
                    for j in range(n_columns):
                        if not isnan(gap[j]):
                            total += log_normaliser[k, j] - gap[j] * gap[j]
                out[i, k] = total
            if i % CHUNK == 0:
                interrupt.check()
    return result


def log_kernel_sums(
    const double[::1] queries, const double[::1] nearest, const Py_ssize_t[::1] starts,
    const Py_ssize_t[::1] ends, const double[::1] points, const double[::1] weights,
    double bandwidth,
):
    """log Σ weight k(query, point) / k(query, nearest), over each query's range of points.

    The Gaussian kernel k is taken relative to the nearest point, so the sum cannot underflow.
    """
    result = np.empty(queries.shape[0])
    cdef double[::1] out = result
    cdef double terms[CHUNK]
    cdef double total, near, gap, scale = 1 / bandwidth
    cdef Py_ssize_t i, j, start, count
    cdef InterruptCheck interrupt = InterruptCheck()
    with nogil:
        for i in range(queries.shape[0]):
            total, start, near = 0, starts[i], (queries[i] - nearest[i]) * scale
            while start < ends[i]:
                count = min(CHUNK, ends[i] - start)
                for j in range(count):
                    # With far = near + gap, this is (near² - far²) / 2 without the cancellation.
                    gap = (nearest[i] - points[start + j]) * scale
                    terms[j] = min(0.0, -gap * (near + 0.5 * gap))
                exp_in_place(&terms[0], count)
                total += dot(&terms[0], &weights[start], count)
                start += count
            out[i] = log(total)
            interrupt.check()
    return result
