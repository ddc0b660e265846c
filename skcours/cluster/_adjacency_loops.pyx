"""Products with the weights of a graph: computed on the fly, or sparse."""

from cython cimport floating
from libc.stdint cimport int64_t

from skcours._core.mirrored cimport sweep_mirrored
from skcours._core.pairwise cimport Pairing, Selection, select
from skcours._core.pulse cimport Pulse
from skcours._core.team cimport Team
from skcours._core.tiles cimport (
    BLOCK_ROWS, PRODUCT, STRIP_VECTORS, Tile, dense_block, lanes, pick, round_up, tile_decay,
    tile_sums,
)

import numpy as np


cdef extern from "skcours/cluster/sparse_line.h" nogil:
    enum: GROUP
    void reflect_line "sk_reflect_line"(
        double* out, double factor, const double* values, const int64_t* columns,
        Py_ssize_t n_values, const double* lines, Py_ssize_t stride)


cdef enum:
    WIDEST_PANEL = 64
    TASK_ROWS = 256


cdef struct Streamed:
    const Py_ssize_t* rows
    bint square
    const double* left_inverse_scales  # NULL without local scaling
    const void* right_inverse_scales
    Py_ssize_t n_vectors
    const void* runs   # the vectors one after another, `run_length` apart
    Py_ssize_t run_length
    const void* lines  # and side by side, in lines of `line_length`, unless they are few
    Py_ssize_t line_length
    double* out
    double* mirrored   # what the tiles add to their columns, laid out as `runs`


cdef inline void weigh_lines(
    Streamed* job, floating* lines, Tile* tile, Py_ssize_t first_row, Py_ssize_t n_rows,
    Py_ssize_t first_column,
) noexcept nogil:
    """Turn the tile into weights: scale it locally if asked, and remove the loops."""
    cdef const floating* right
    cdef floating left
    cdef Py_ssize_t i, j
    if job.left_inverse_scales != NULL:
        right = <const floating*>job.right_inverse_scales + first_column
        for i in range(n_rows):
            left = <floating>job.left_inverse_scales[pick(job.rows, first_row + i)]
            for j in range(tile.width):
                lines[i * tile.stride + j] = lines[i * tile.stride + j] * left * right[j]
        tile_decay(lines, n_rows, tile.width, 1)
    # Subtracting a loop afterwards would erase every degree below the rounding error of 1.
    if job.square:
        for i in range(n_rows):
            j = pick(job.rows, first_row + i) - first_column
            if 0 <= j < tile.n_columns:
                lines[i * tile.stride + j] = 0


cdef inline void add_lines(
    Streamed* job, floating* lines, Tile* tile, Py_ssize_t first_row, Py_ssize_t n_rows,
    Py_ssize_t first_column,
) noexcept nogil:
    weigh_lines(job, lines, tile, first_row, n_rows, first_column)
    cdef Py_ssize_t i, k, count = job.n_vectors, start = 0
    cdef double* out = job.out + first_row * count
    cdef floating* runs = <floating*>job.runs + first_column
    if job.lines == NULL:
        for k in range(count):
            tile_sums(lines, n_rows, tile.width, runs + k * job.run_length, out + k, count)
        return
    cdef floating* block[BLOCK_ROWS]
    cdef floating sums[BLOCK_ROWS * WIDEST_PANEL]
    while start < n_rows:
        for i in range(BLOCK_ROWS):
            block[i] = lines + min(start + i, n_rows - 1) * tile.stride
        dense_block(
            PRODUCT, &sums[0], &block[0], tile.n_columns,
            <floating*>job.lines + first_column * job.line_length, job.line_length,
            job.line_length, NULL, NULL,
        )
        for i in range(min(<Py_ssize_t>BLOCK_ROWS, n_rows - start)):
            for k in range(count):
                out[(start + i) * count + k] += sums[i * tile.stride + k]
        start += BLOCK_ROWS


cdef void add_tile(
    void* context, Tile* tile, Py_ssize_t first_row, Py_ssize_t n_rows, Py_ssize_t first_column
) noexcept nogil:
    if tile.single:
        add_lines(<Streamed*>context, <float*>tile.values, tile, first_row, n_rows, first_column)
    else:
        add_lines(<Streamed*>context, <double*>tile.values, tile, first_row, n_rows, first_column)


cdef inline void add_columns(
    Streamed* job, floating* lines, Tile* tile, Py_ssize_t first_row, Py_ssize_t n_rows,
    Py_ssize_t first_column,
) noexcept nogil:
    """The transposed product: the vectors are the rows of a block, and the tile is its panel."""
    cdef floating* block[BLOCK_ROWS]
    cdef floating sums[BLOCK_ROWS * WIDEST_PANEL]
    cdef double* out
    cdef Py_ssize_t j, k, start = 0
    while start < job.n_vectors:
        for k in range(BLOCK_ROWS):
            block[k] = <floating*>job.runs + min(start + k, job.n_vectors - 1) * job.run_length
            block[k] += first_row
        dense_block(
            PRODUCT, &sums[0], &block[0], n_rows, lines, tile.stride, tile.width, NULL, NULL
        )
        for k in range(min(<Py_ssize_t>BLOCK_ROWS, job.n_vectors - start)):
            out = job.mirrored + (start + k) * job.run_length + first_column
            for j in range(tile.n_columns):
                out[j] += sums[k * tile.stride + j]
        start += BLOCK_ROWS


cdef void add_mirror(
    void* context, Tile* tile, Py_ssize_t first_row, Py_ssize_t n_rows, Py_ssize_t first_column
) noexcept nogil:
    cdef Streamed* job = <Streamed*>context
    if tile.single:
        add_columns(job, <float*>tile.values, tile, first_row, n_rows, first_column)
    else:
        add_columns(job, <double*>tile.values, tile, first_row, n_rows, first_column)


cdef const void* address(array) except? NULL:
    return <const void*><size_t>array.ctypes.data


cdef padded(values, Py_ssize_t step, dtype):
    """A copy in C order, with zeros that make the last axis a multiple of `step`."""
    result = np.zeros((len(values), round_up(values.shape[1], step)), dtype)
    result[:, : values.shape[1]] = values
    return result


def streamed_product(Pairing pairing not None, vectors, rows, inverse_scales):
    """`W[rows] @ vectors`, where W is the pairing's matrix, without its diagonal if it is square.

    With `inverse_scales`, one array for each side, the pairing holds squared distances d² and W is
    exp(−d² / (σσ')).
    """
    cdef bint single = pairing.left.data.single
    cdef Py_ssize_t strip = STRIP_VECTORS * lanes(single), most = pairing.tiles[0].stride
    cdef Selection left = select(rows, pairing.left.data.n_rows)
    cdef Selection right = Selection(NULL, pairing.right.data.n_rows)
    if len(vectors) != right.count:
        raise ValueError("The vectors do not have one row for each vertex.")
    if vectors.shape[1] > most:
        parts = np.split(vectors, range(most, vectors.shape[1], most), axis=1)
        return np.hstack([streamed_product(pairing, part, rows, inverse_scales) for part in parts])

    dtype = np.float32 if single else np.float64
    runs = padded(vectors.T, strip, dtype)
    out, mirrored = np.zeros((left.count, len(runs))), np.zeros(runs.shape)
    cdef Streamed job = Streamed(
        left.index, pairing.left is pairing.right, NULL, NULL, len(runs), address(runs),
        runs.shape[1], NULL, 0, <double*>address(out), <double*>address(mirrored),
    )
    if job.n_vectors >= lanes(single):
        lines = padded(vectors, strip, dtype)
        job.lines, job.line_length = address(lines), lines.shape[1]
    if inverse_scales is not None:
        left_scales = np.ascontiguousarray(inverse_scales[0], dtype=np.float64)
        right_scales = padded(inverse_scales[1].reshape(1, -1), strip, dtype)
        job.left_inverse_scales = <const double*>address(left_scales)
        job.right_inverse_scales = address(right_scales)
    if rows is None and job.square:
        with nogil:
            sweep_mirrored(pairing, right, add_tile, add_mirror, &job)
        out += mirrored[:, : right.count].T
    else:
        with nogil:
            pairing.sweep(left, right, add_tile, &job)
    return out


cdef struct Recurrence:
    const double* values
    const int64_t* columns
    const Py_ssize_t* starts
    Py_ssize_t n_rows
    Py_ssize_t width
    double factor
    const double* current
    double* previous


cdef void advance_rows(void* context, Py_ssize_t task, int thread) noexcept nogil:
    """previous ← factor A current − previous."""
    cdef Recurrence* step = <Recurrence*>context
    cdef Py_ssize_t i, group, first
    for i in range(task * TASK_ROWS, min((task + 1) * TASK_ROWS, step.n_rows)):
        first = step.starts[i]
        for group in range(step.width // GROUP):
            reflect_line(
                step.previous + i * step.width + group * GROUP, step.factor, step.values + first,
                step.columns + first, step.starts[i + 1] - first, step.current + group * GROUP,
                step.width,
            )


cdef class ChebyshevFilter:
    """T(A) times a block of vectors, for the Chebyshev polynomial T of a degree and CSR A."""

    cdef object values, columns, starts
    cdef Py_ssize_t degree
    cdef Team team
    cdef Pulse pulse

    def __cinit__(self, A, Py_ssize_t degree):
        self.values = np.ascontiguousarray(A.data, dtype=np.float64)
        self.columns = np.ascontiguousarray(A.indices, dtype=np.int64)
        self.starts = np.ascontiguousarray(A.indptr, dtype=np.intp)
        self.degree, self.team, self.pulse = degree, Team(), Pulse()

    def __call__(self, vectors):
        if len(vectors) != len(self.starts) - 1:
            raise ValueError("The vectors do not have one row for each vertex.")
        even = padded(vectors, GROUP, np.float64)
        odd = np.zeros_like(even)
        cdef Recurrence step = Recurrence(
            <const double*>address(self.values), <const int64_t*>address(self.columns),
            <const Py_ssize_t*>address(self.starts), len(even), even.shape[1], 1,
            <double*>address(even), <double*>address(odd),
        )
        cdef double cost = 0.3 * len(self.values) * step.width
        cdef Py_ssize_t _
        with nogil:
            for _ in range(self.degree):
                self.team.run(advance_rows, &step, 1 + (step.n_rows - 1) // TASK_ROWS, cost)
                step.current, step.previous, step.factor = step.previous, <double*>step.current, 2
                self.pulse.check()
        return (odd if self.degree % 2 else even)[:, : vectors.shape[1]]
