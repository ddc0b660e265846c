"""Weighted Gram matrices of X, summed over blocks of rows that stay in the cache."""

from cython cimport floating
from libc.math cimport sqrt
from scipy.linalg.cython_blas cimport dgemm, dsyrk, sgemm, ssyrk

from skcours._core.simd.prefetch cimport prefetch
from skcours._core.runtime.buffer cimport Arena
from skcours._core.runtime.interrupts cimport InterruptCheck
from skcours._core.runtime.team cimport Task, Team
from skcours._core.simd.vector cimport axpy

import numpy as np
from scipy import sparse

from skcours._core.linalg.gram import safe_blas
from skcours._core.runtime import machine
from skcours._core.runtime.routes import takes
from skcours._core.runtime.slices import row_slices
from skcours._core.runtime.threads import serial_blas

cdef extern from "skcours/_core/simd/gram.h" nogil:
    enum: GRAM_PADDING
    void add_lower_gram "sk_add_lower_gram"(
        void* sums, const void* block, Py_ssize_t n_rows, Py_ssize_t width, Py_ssize_t stride)

ctypedef fused stored_t:
    float
    double

cdef enum:
    BLOCK_ROWS = 256
    # Columns of a block lie this far apart: a power of two would crowd a few cache sets.
    BLOCK_STRIDE = 272
    # A sparse X is made dense by pieces of this many entries.
    PIECE_ENTRIES = 1 << 20
    MAX_PARTS = 16
    # So many pairs of classes are multiplied at a time, which keeps them in the cache.
    PAIRS_AT_ONCE = 192
    CACHE_LINE = 64
    # Rows of up to this many columns are too short for a loop of their own.
    MAX_NARROW = 8

#: Sums in float32 are carried over to float64 after this many rows.
SINGLE_ROWS = 8192
# About this many multiplications are done between two chances to hear Ctrl-C.
cdef double WAVE_COST = 4e9

cdef struct Job:
    # Row i of Z is (X[i, columns] − shift) * scale, followed by extra[i].
    const void* X
    bint stored_single
    Py_ssize_t n_rows, row_stride, column_stride
    const Py_ssize_t* columns
    const double* shift
    const double* scale
    const double* extra
    Py_ssize_t extra_row_stride, extra_column_stride
    int n_columns, width
    int tiled_stride  # of the rows of a block and of the sums, or 0 if BLAS multiplies
    bint every_column
    const double* weights
    const double* probabilities
    int n_classes
    bint single
    # Part k sums the rows from first + k * part_rows onwards, into its own `sums`.
    Py_ssize_t first, part_rows
    char* sums
    char* scratch
    Py_ssize_t sums_bytes, scratch_bytes


def weighted_gram(X, extra, weights, *, shift, scale=None, columns=None, bint single=False):
    """Zᵀ diag(weights) Z, where Z = [(X[:, columns] − shift) * scale, extra].

    X is dense with any strides, CSR or CSC, in either float type. `columns` increase. With
    `single`, the products are taken in float32, and only their long sums in float64.
    """
    if sparse.issparse(X):
        X, gram = X.tocsr(), 0
        step = max(PIECE_ENTRIES // (X.shape[1] or 1), BLOCK_ROWS, X.shape[1])
        for rows in row_slices(X.shape[0], step):
            gram += weighted_gram(
                (X[rows] if X.shape[0] > step else X).toarray(), extra[rows], weights[rows],
                shift=shift, scale=scale, columns=columns, single=single,
            )
        return gram

    columns = np.arange(X.shape[1]) if columns is None else columns
    scale = np.ones(len(columns)) if scale is None else scale
    width = len(columns) + extra.shape[1]
    if width == 0 or X.shape[0] == 0:
        return np.zeros((width, width))
    # Tiles need a block in the second-level cache, and parts for the threads.
    itemsize, order = 4 if single else 8, width
    cost = width * (width + 20) / 2
    is_tiled = GRAM_PADDING and X.strides[1] == X.itemsize and MAX_NARROW < width and (
        width * itemsize * BLOCK_ROWS <= 4 * machine.L2_BYTES
        and (X.shape[0] >= 2 * width or not machine.repays_threads(cost * X.shape[0] / 16))
    )
    if is_tiled:  # an odd number of cache lines spreads a column over the cache's sets
        order = (-(-width * itemsize // CACHE_LINE) | 1) * CACHE_LINE // itemsize
    gram = sum_over_rows(
        add_gram_part, X, columns, shift, scale, extra, weights, None, single,
        (order, order), order, cost, order if is_tiled else 0,
    )
    gram = np.ascontiguousarray(gram[:width, :width])
    mirror_lower(gram)
    return gram


def mirror_lower(double[:, ::1] gram):
    """Copy the lower triangle over the upper."""
    cdef Py_ssize_t i, j, band, order = gram.shape[0]
    with nogil:
        for band in range((order + 31) // 32):  # so that the writes fill whole cache lines
            for j in range(min(32 * band + 32, order)):
                for i in range(max(32 * band, j + 1), min(32 * band + 32, order)):
                    gram[j, i] = gram[i, j]


def add_multiple(double[:, ::1] total, double factor, const double[:, :] gram):
    """total += factor * gram. Fresh memory for a temporary matrix would cost more than the sum."""
    cdef Py_ssize_t i
    if gram.strides[1] != sizeof(double):
        gram = np.ascontiguousarray(gram)
    with nogil:
        for i in range(total.shape[0]):
            axpy(factor, &gram[i, 0], &total[i, 0], total.shape[1])


def subtract_outer(double[:, ::1] gram, const double[::1] vector):
    """Subtract vector vectorᵀ, in place, from the leading rows and columns of `gram`."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(vector.shape[0]):
            axpy(-vector[i], &vector[0], &gram[i, 0], vector.shape[0])


def class_pair_grams(X, extra, weights, probabilities, *, shift, scale, columns, bint single):
    """`weighted_gram` of a dense X under weights * p[k] * p[l], for each k < l.

    All come from one matrix product, of the pairs of columns with the pairs of classes. With
    few columns that is much faster than a product for each pair of classes.
    """
    width, n_classes = len(columns) + extra.shape[1], len(probabilities)
    n_pairs, n_products = n_classes * (n_classes - 1) // 2, width * (width + 1) // 2
    packed = sum_over_rows(
        add_pairs_part, X, columns, shift, scale, extra, weights, probabilities, single,
        (n_pairs, n_products), width + n_products + n_classes + min(n_pairs, PAIRS_AT_ONCE),
        n_pairs * n_products, 0,
    )
    cdef Py_ssize_t[:, ::1] place = np.empty((width, width), np.intp)
    cdef Py_ssize_t j, k, n_placed = 0
    for j in range(place.shape[0]):
        for k in range(j, place.shape[0]):
            place[j, k] = place[k, j] = n_placed
            n_placed += 1
    return packed[:, place.base]


cdef Py_ssize_t count_parts(Py_ssize_t n_rows, Py_ssize_t width, double cost) except -1:
    """How many ranges of rows to sum apart. The shape alone decides, so the bits are always alike.

    The parts' sums together stay below the size of X. A lone part leaves threads to BLAS.
    """
    # Each part must repay waking a thread and limiting BLAS.
    cdef double affordable = cost / (6 * machine.WAKE_COST)
    cdef Py_ssize_t n_parts = 2
    if not takes("threaded", affordable >= 2 and n_rows >= 2 * width):
        return 1
    while 2 * n_parts <= min(MAX_PARTS, affordable / 4, n_rows / (32.0 * width)):
        n_parts *= 2
    return n_parts


cdef sum_over_rows(
    Task task, X, const Py_ssize_t[::1] columns, const double[::1] shift, const double[::1] scale,
    extra_columns, const double[::1] weights, const double[:, ::1] probabilities, bint single,
    shape, scratch_columns, double row_cost, int tiled_stride,
):
    """Cut the rows into parts for the threads, and add up what `task` made of each."""
    cdef Job job
    cdef const double[:, :] extra = np.asarray(extra_columns, float)
    cdef const double[:, :] doubles
    cdef const float[:, :] floats
    if not X.shape[0] == len(weights) == len(extra) or not len(columns) == len(shift) == len(scale):
        raise ValueError("The weights, shifts and scales do not match the shape of X.")
    job.stored_single = X.dtype == np.float32
    if job.stored_single:
        floats = X
        job.X = &floats[0, 0] if X.size else NULL
    else:
        doubles = X
        job.X = &doubles[0, 0] if X.size else NULL
    job.n_rows = X.shape[0]
    job.row_stride, job.column_stride = X.strides[0] // X.itemsize, X.strides[1] // X.itemsize
    job.n_columns, job.width = columns.shape[0], columns.shape[0] + extra.shape[1]
    job.every_column, job.tiled_stride = job.n_columns == X.shape[1], tiled_stride
    if job.n_columns > 0:
        job.columns, job.shift, job.scale = &columns[0], &shift[0], &scale[0]
    job.extra = &extra[0, 0] if extra.shape[1] else NULL
    job.extra_row_stride, job.extra_column_stride = extra.strides[0] // 8, extra.strides[1] // 8
    job.weights, job.single = &weights[0], single
    if probabilities is not None:
        job.probabilities, job.n_classes = &probabilities[0, 0], probabilities.shape[0]

    cdef double cost = machine.product_cost(row_cost * job.n_rows)
    cdef Py_ssize_t n_parts = count_parts(job.n_rows, job.width, cost)
    cdef Team team = Team() if n_parts > 1 else None
    cdef InterruptCheck interrupt = InterruptCheck()
    dtype = np.float32 if single else np.float64
    sums = np.zeros((n_parts, *shape), dtype)
    cdef unsigned char[:, ::1] sums_bytes = sums.reshape(n_parts, -1).view(np.uint8)
    cdef Arena arena = Arena()
    job.sums, job.sums_bytes = <char*>&sums_bytes[0, 0], sums_bytes.shape[1]
    job.scratch_bytes = scratch_columns * BLOCK_STRIDE * sums.itemsize
    job.scratch = <char*>arena.zeros(team.n_threads if n_parts > 1 else 1, job.scratch_bytes)
    cdef Py_ssize_t n_waves = 1 + <Py_ssize_t>(row_cost * job.n_rows / WAVE_COST)
    if single:
        n_waves = max(n_waves, 1 + job.n_rows // (n_parts * SINGLE_ROWS))
    job.part_rows = 1 + job.n_rows // (n_parts * n_waves)
    if n_waves > 1:
        job.part_rows += -job.part_rows & (BLOCK_ROWS - 1)  # whole blocks
    job.first, total = 0, None
    cdef Py_ssize_t stop, stretch = n_parts * SINGLE_ROWS if single else job.n_rows
    with serial_blas() if n_parts > 1 else safe_blas(job.width):
        while True:
            stop = min(job.first + stretch, job.n_rows)
            with nogil:
                while job.first < stop:
                    if n_parts == 1:
                        task(&job, 0, 0)
                    else:
                        team.run(task, &job, n_parts, cost)
                    job.first += n_parts * job.part_rows
                    interrupt.check()
            if n_parts == 1 and not single:
                return sums[0]
            if total is None:
                total = sums.sum(axis=0, dtype=np.float64)
            else:
                total += sums.sum(axis=0, dtype=np.float64)
            if job.first >= job.n_rows:
                return total
            sums.fill(0)


cdef void add_gram_part(void* context, Py_ssize_t part, int thread) noexcept nogil:
    add_part(<Job*>context, part, thread, False)


cdef void add_pairs_part(void* context, Py_ssize_t part, int thread) noexcept nogil:
    add_part(<Job*>context, part, thread, True)


cdef void add_part(const Job* job, Py_ssize_t part, int thread, bint pairs) noexcept nogil:
    cdef char* scratch = job.scratch + thread * job.scratch_bytes
    cdef char* sums = job.sums + part * job.sums_bytes
    cdef Py_ssize_t start = job.first + part * job.part_rows
    cdef Py_ssize_t stop = min(start + job.part_rows, job.n_rows)
    cdef int count
    while start < stop:
        count = min(stop - start, BLOCK_ROWS)
        if job.single:
            add_block(job, start, count, pairs, <float*>scratch, <float*>sums)
        else:
            add_block(job, start, count, pairs, <double*>scratch, <double*>sums)
        start += count


cdef void add_block(
    const Job* job, Py_ssize_t start, int count, bint pairs, floating* block, floating* sums
) noexcept nogil:
    cdef bint by_rows = job.column_stride == 1 and job.width > MAX_NARROW and not pairs
    cdef int width = job.width, stride = width if by_rows else BLOCK_STRIDE
    cdef char transpose = b"N" if by_rows else b"T"
    cdef floating one = 1
    if by_rows and job.stored_single:
        fill_rows(job, <const float*>job.X, start, count, block)
    elif by_rows:
        fill_rows(job, <const double*>job.X, start, count, block)
    elif job.stored_single:
        fill_columns(job, <const float*>job.X, start, count, block)
    else:
        fill_columns(job, <const double*>job.X, start, count, block)
    if pairs:
        add_pair_products(job, start, count, block, sums)
    elif job.tiled_stride:
        add_lower_gram(sums, block, count, width, job.tiled_stride)
    elif floating is float:
        ssyrk("U", &transpose, &width, &count, &one, block, &stride, &one, sums, &width)
    else:
        dsyrk("U", &transpose, &width, &count, &one, block, &stride, &one, sums, &width)


cdef inline double extra_at(const Job* job, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return job.extra[i * job.extra_row_stride + j * job.extra_column_stride]


cdef void fill_rows(
    const Job* job, const stored_t* X, Py_ssize_t start, int count, floating* block
) noexcept nogil:
    """Write √weights * Z row after row, from a C-ordered X."""
    cdef Py_ssize_t i, j, m = job.n_columns, n_extra = job.width - m
    cdef const stored_t* row
    cdef double root
    for i in range(start, start + count):
        row, root = X + i * job.row_stride, sqrt(job.weights[i])
        if job.every_column:
            for j in range(m):
                block[j] = <floating>((row[j] - job.shift[j]) * job.scale[j] * root)
        else:
            for j in range(m):
                block[j] = <floating>((row[job.columns[j]] - job.shift[j]) * job.scale[j] * root)
        for j in range(n_extra):
            block[m + j] = <floating>(extra_at(job, i, j) * root)
        block += job.tiled_stride or job.width


cdef void fill_columns(
    const Job* job, const stored_t* X, Py_ssize_t start, int count, floating* block
) noexcept nogil:
    """Write √weights * Z column after column."""
    cdef Py_ssize_t i, j, n_extra = job.width - job.n_columns
    cdef const stored_t* column
    cdef double shift, scale
    cdef double[BLOCK_ROWS] roots
    for i in range(count):
        roots[i] = sqrt(job.weights[start + i])
    for j in range(job.n_columns):
        column = X + job.columns[j] * job.column_stride + start * job.row_stride
        shift, scale = job.shift[j], job.scale[j]
        # These runs are too short for the processor to see the next one coming.
        if job.row_stride == 1 and j + 1 < job.n_columns:
            for i in range(0, count, 8):
                prefetch(X + job.columns[j + 1] * job.column_stride + start + i)
        for i in range(count):
            block[i] = <floating>((column[i * job.row_stride] - shift) * scale * roots[i])
        block += BLOCK_STRIDE
    for j in range(n_extra):
        for i in range(count):
            block[i] = <floating>(extra_at(job, start + i, j) * roots[i])
        block += BLOCK_STRIDE


cdef void add_pair_products(
    const Job* job, Py_ssize_t start, int count, floating* block, floating* sums
) noexcept nogil:
    cdef int n_products = job.width * (job.width + 1) // 2, stride = BLOCK_STRIDE
    cdef int n_pairs, n_left = job.n_classes * (job.n_classes - 1) // 2
    cdef floating* products = block + job.width * BLOCK_STRIDE
    cdef floating* chances = products + n_products * BLOCK_STRIDE
    cdef floating* pairs = chances + job.n_classes * BLOCK_STRIDE
    cdef floating one = 1
    # Products of smaller probabilities would be subnormal numbers, which are slow.
    cdef double least = 1e-12 if floating is float else 1e-100
    cdef Py_ssize_t i, k
    cdef const double* row
    for k in range(job.n_classes):
        row = job.probabilities + k * job.n_rows + start
        for i in range(count):
            chances[k * BLOCK_STRIDE + i] = <floating>(row[i] + least)
    multiply_pairs(block, job.width, 0, count, 0, n_products, products)
    k = 0
    while n_left > 0:
        n_pairs = min(n_left, PAIRS_AT_ONCE)
        multiply_pairs(chances, job.n_classes, 1, count, k, n_pairs, pairs)
        if floating is float:
            sgemm("T", "N", &n_products, &n_pairs, &count, &one, products, &stride, pairs, &stride,
                  &one, sums + k * n_products, &n_products)
        else:
            dgemm("T", "N", &n_products, &n_pairs, &count, &one, products, &stride, pairs, &stride,
                  &one, sums + k * n_products, &n_products)
        k, n_left = k + n_pairs, n_left - n_pairs


cdef void multiply_pairs(
    const floating* columns, Py_ssize_t width, int offset, int count, Py_ssize_t first,
    Py_ssize_t n_pairs, floating* products,
) noexcept nogil:
    """Write column j times column k, for some of the pairs with k ≥ j + offset, in their order."""
    cdef Py_ssize_t i, j = 0, k = offset + first
    for _ in range(n_pairs):
        while k >= width:
            j += 1
            k += j + offset - width
        for i in range(count):
            products[i] = columns[j * BLOCK_STRIDE + i] * columns[k * BLOCK_STRIDE + i]
        products, k = products + BLOCK_STRIDE, k + 1
