"""The Hessian H of a quadratic, as coordinate descent needs it: one coordinate at a time.

A *state* is a vector that stands for some v, and is all zeros for v = 0. `push` adds to one
coordinate of v, and `read` gives one coordinate of H v. Each subclass keeps in the state whatever
makes both cheap: H v itself for a Gram matrix, the weighted X v for the columns of X.
"""

cimport cython
from libc.stdint cimport int32_t

from skcours._core.design.sparse_vector cimport gathered_dot, scatter
from skcours._core.runtime.interrupts cimport InterruptCheck
from skcours._core.simd.vector cimport axpy, dot

import numpy as np
from scipy import sparse


cdef class Curvature:
    """The interface. Instances are read-only, so threads may share them.

    Attributes
    ----------
    size, state_size : int
        The lengths of v and of a state.
    diagonal : ndarray of shape (size,)
        The diagonal of H.
    norms : ndarray of shape (size,)
        The rounding error of H[j, k] is proportional to norms[j] * norms[k].
    read_costs, push_costs : ndarray of shape (size,)
        The multiplications that each operation takes.
    """

    cdef void push(self, Py_ssize_t j, double step, double* state) noexcept nogil:
        pass

    cdef double read(self, Py_ssize_t j, const double* state) noexcept nogil:
        return 0

    def state_of(self, const double[::1] vector):
        """The state that stands for `vector`."""
        cdef double[::1] state = np.zeros(self.state_size)
        cdef Py_ssize_t j
        with nogil:
            for j in range(self.size):
                if vector[j] != 0:
                    self.push(j, vector[j], &state[0])
        return state.base

    def read_all(self, const double[::1] state):
        """H v, for the v that `state` stands for."""
        cdef double[::1] product = np.empty(self.size)
        cdef Py_ssize_t j
        with nogil:
            for j in range(self.size):
                product[j] = self.read(j, &state[0])
        return product.base

    def block(self, const Py_ssize_t[::1] columns):
        """The lower triangle of H[columns][:, columns]."""
        cdef double[:, ::1] block = np.zeros((len(columns), len(columns)))
        cdef double[::1] state = np.empty(self.state_size)
        cdef InterruptCheck interrupt = InterruptCheck()
        cdef Py_ssize_t i, k
        with nogil:
            for i in range(columns.shape[0]):
                state[:] = 0
                self.push(columns[i], 1, &state[0])
                for k in range(i + 1):
                    block[i, k] = self.read(columns[k], &state[0])
                interrupt.check()
        return block.base


@cython.final
cdef class Gram(Curvature):
    """H as a symmetric matrix. A `diagonal` may mark coordinates as unusable, with zeros."""

    cdef const double[:, :] matrix  # each row is contiguous

    def __init__(self, matrix, diagonal=None, norms=None):
        self.matrix = matrix if matrix.strides[1] == 8 else np.ascontiguousarray(matrix)
        self.size = self.state_size = len(matrix)
        self.diagonal = np.maximum(matrix.diagonal(), 0) if diagonal is None else diagonal
        self.norms = np.sqrt(self.diagonal) if norms is None else norms
        self.read_costs = np.ones(self.size)
        self.push_costs = np.full(self.size, float(self.size))

    cdef void push(self, Py_ssize_t j, double step, double* state) noexcept nogil:
        axpy(step, &self.matrix[j, 0], state, self.size)

    cdef double read(self, Py_ssize_t j, const double* state) noexcept nogil:
        return state[j]


cdef struct Column:
    const double* values
    const int32_t* rows  # NULL if every row has a value
    Py_ssize_t count


cdef class ColumnCurvature(Curvature):
    """What is common to Hessians made of the chosen `columns` of a Fortran-ordered or CSC X."""

    cdef const double[::1] values
    cdef const int32_t[::1] rows
    cdef const Py_ssize_t[::1] starts, counts
    cdef Py_ssize_t n_rows

    def __init__(self, X, columns):
        self.n_rows, self.size = X.shape[0], len(columns)
        if sparse.issparse(X):
            if self.n_rows >= 2**31:
                raise ValueError("An L1 penalty on sparse X allows fewer than 2**31 rows.")
            self.values, self.rows = X.data, X.indices.astype(np.int32, copy=False)
            self.starts = X.indptr[columns].astype(np.intp)
            counts = (X.indptr[columns + 1] - X.indptr[columns]).astype(np.intp)
        else:
            self.values = X.ravel(order="F")
            self.starts = columns * self.n_rows
            counts = np.full(self.size, self.n_rows, np.intp)
        self.counts = counts
        self.read_costs = self.push_costs = counts + 1.0

    @cython.final
    cdef inline Column column(self, Py_ssize_t j) noexcept nogil:
        cdef Column x
        x.values, x.rows, x.count = NULL, NULL, self.counts[j]
        if x.count > 0:
            x.values = &self.values[self.starts[j]]
            if x.count < self.n_rows:
                x.rows = &self.rows[self.starts[j]]
        return x

    cdef measure(self, const double[:, ::1] weights, const Py_ssize_t[::1] groups):
        """Set diagonal[j] to the sum of column j's squares under weights[groups[j]]."""
        cdef double[::1] squares = np.zeros(self.size)
        cdef Py_ssize_t j, e
        cdef Column x
        cdef double total
        with nogil:
            for j in range(self.size):
                x, total = self.column(j), 0
                for e in range(x.count):
                    total += x.values[e] * x.values[e] * weights[groups[j], row_of(x, e)]
                squares[j] = total
        self.diagonal = squares.base
        self.norms = np.sqrt(self.diagonal)


cdef inline Py_ssize_t row_of(Column x, Py_ssize_t entry) noexcept nogil:
    return entry if x.rows == NULL else x.rows[entry]


@cython.final
cdef class WeightedColumns(ColumnCurvature):
    """H = Xᵀ diag(weights) X. The state is weights * (X v). `diagonal` saves a pass if known."""

    cdef const double[::1] weights
    cdef bint uniform

    def __init__(self, X, columns, weights, diagonal=None):
        super().__init__(X, columns)
        self.weights = weights
        self.uniform = weights.min() == weights.max()
        self.state_size = self.n_rows
        if diagonal is None:
            self.measure(weights.reshape(1, -1), np.zeros(self.size, np.intp))
        else:
            self.diagonal, self.norms = diagonal, np.sqrt(diagonal)

    cdef void push(self, Py_ssize_t j, double step, double* state) noexcept nogil:
        cdef Column x = self.column(j)
        cdef const double* weights = &self.weights[0]
        cdef Py_ssize_t e
        if not self.uniform:
            for e in range(x.count):
                state[row_of(x, e)] += step * x.values[e] * weights[row_of(x, e)]
        elif x.rows == NULL:
            axpy(step * weights[0], x.values, state, x.count)
        else:
            scatter(x.values, x.rows, x.count, step * weights[0], state)

    cdef double read(self, Py_ssize_t j, const double* state) noexcept nogil:
        cdef Column x = self.column(j)
        if x.rows == NULL:
            return dot(x.values, state, x.count)
        return gathered_dot(x.values, x.rows, x.count, state)


@cython.final
cdef class SoftmaxColumns(ColumnCurvature):
    """The Hessian of the softmax loss. Coordinate j is the slope of columns[j] for classes[j].

    With p the probabilities, of shape (n_classes, n_rows), the state holds each class's scores
    u_k = X v_k and then their mean ū = Σ p_k u_k, so that (H v)_k = Xᵀ(weights p_k (u_k − ū)).
    """

    cdef const Py_ssize_t[::1] classes
    cdef const double[:, ::1] probabilities, weighted

    def __init__(self, X, columns, classes, weights, probabilities):
        super().__init__(X, columns)
        weighted = weights * probabilities
        self.classes, self.probabilities, self.weighted = classes, probabilities, weighted
        self.state_size = (len(probabilities) + 1) * self.n_rows
        self.measure(weighted * (1 - probabilities), classes)

    cdef void push(self, Py_ssize_t j, double step, double* state) noexcept nogil:
        cdef Column x = self.column(j)
        cdef const double* probabilities = &self.probabilities[self.classes[j], 0]
        cdef double* scores = state + self.classes[j] * self.n_rows
        cdef double* means = state + self.state_size - self.n_rows
        cdef Py_ssize_t e, i
        for e in range(x.count):
            i = row_of(x, e)
            scores[i] += step * x.values[e]
            means[i] += step * x.values[e] * probabilities[i]

    cdef double read(self, Py_ssize_t j, const double* state) noexcept nogil:
        cdef Column x = self.column(j)
        cdef const double* weighted = &self.weighted[self.classes[j], 0]
        cdef const double* scores = state + self.classes[j] * self.n_rows
        cdef const double* means = state + self.state_size - self.n_rows
        cdef double total = 0
        cdef Py_ssize_t e, i
        for e in range(x.count):
            i = row_of(x, e)
            total += x.values[e] * weighted[i] * (scores[i] - means[i])
        return total


@cython.final
cdef class Centred(Curvature):
    """H = inner − M Mᵀ: what is left once the intercepts are minimised out.

    For least squares M is the column of means, so X is centred without being changed. The state
    is that of `inner`, followed by Mᵀ v. `diagonal` is that of H, free of cancellation.
    """

    cdef Curvature inner
    cdef const double[:, ::1] means

    def __init__(self, Curvature inner, means, diagonal):
        self.inner, self.means = inner, np.ascontiguousarray(means)
        self.size, self.state_size = inner.size, inner.state_size + means.shape[1]
        self.diagonal, self.norms = diagonal, inner.norms
        self.read_costs, self.push_costs = inner.read_costs, inner.push_costs

    cdef void push(self, Py_ssize_t j, double step, double* state) noexcept nogil:
        cdef Py_ssize_t k
        self.inner.push(j, step, state)
        for k in range(self.means.shape[1]):
            state[self.inner.state_size + k] += step * self.means[j, k]

    cdef double read(self, Py_ssize_t j, const double* state) noexcept nogil:
        cdef double total = self.inner.read(j, state)
        cdef Py_ssize_t k
        for k in range(self.means.shape[1]):
            total -= self.means[j, k] * state[self.inner.state_size + k]
        return total
