"""Products with the weights of a graph: computed on the fly, or sparse."""

from cython cimport floating

from skcours._core.pairwise cimport Pairing, Selection, select
from skcours._core.pulse cimport Pulse
from skcours._core.team cimport Team
from skcours._core.tiles cimport (
    BLOCK_ROWS, PRODUCT, STRIP_VECTORS, Tile, dense_block, lanes, pick, round_up, tile_decay,
    tile_sums,
)

import numpy as np

cdef enum:
    WIDEST_PANEL = 64
    GROUP = 8  # vectors of a sparse product whose sums stay in registers
    TASK_ROWS = 256


cdef struct Streamed:
    const Py_ssize_t* rows
    bint square
    const double* left_inverse_scales  # NULL without local scaling
    const void* right_inverse_scales
    # Few vectors are held one after another, `stride` apart; many, as lines of `stride` values.
    bint few
    const void* vectors
    Py_ssize_t stride
    Py_ssize_t n_vectors
    double* out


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
    cdef floating* vectors = <floating*>job.vectors
    cdef Py_ssize_t i, k, count = job.n_vectors, start = 0
    cdef double* out = job.out + first_row * count
    if job.few:
        for k in range(count):
            tile_sums(
                lines, n_rows, tile.width, vectors + k * job.stride + first_column, out + k, count
            )
        return
    cdef floating* block[BLOCK_ROWS]
    cdef floating sums[BLOCK_ROWS * WIDEST_PANEL]
    while start < n_rows:
        for i in range(BLOCK_ROWS):
            block[i] = lines + min(start + i, n_rows - 1) * tile.stride
        dense_block(
            PRODUCT, &sums[0], &block[0], tile.n_columns, vectors + first_column * job.stride,
            job.stride, job.stride, NULL, NULL,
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
    cdef Streamed job = Streamed(
        left.index, pairing.left is pairing.right, NULL, NULL, vectors.shape[1] < lanes(single),
        NULL, 0, vectors.shape[1], NULL,
    )
    packed = padded(vectors.T if job.few else vectors, strip, dtype)
    out = np.zeros((left.count, job.n_vectors))
    job.vectors, job.stride, job.out = address(packed), packed.shape[1], <double*>address(out)
    if inverse_scales is not None:
        left_scales = np.ascontiguousarray(inverse_scales[0], dtype=np.float64)
        right_scales = padded(inverse_scales[1].reshape(1, -1), strip, dtype)
        job.left_inverse_scales = <const double*>address(left_scales)
        job.right_inverse_scales = address(right_scales)
    with nogil:
        pairing.sweep(left, right, add_tile, &job)
    return out


cdef struct Recurrence:
    const double* values
    const Py_ssize_t* columns
    const Py_ssize_t* starts
    Py_ssize_t n_rows
    Py_ssize_t width
    double factor
    const double* current
    double* previous


cdef void advance_rows(void* context, Py_ssize_t task, int thread) noexcept nogil:
    """previous ← factor A current − previous."""
    cdef Recurrence* step = <Recurrence*>context
    cdef double sums[GROUP]
    cdef const double* line
    cdef double* out
    cdef Py_ssize_t i, entry, group, k
    for i in range(task * TASK_ROWS, min((task + 1) * TASK_ROWS, step.n_rows)):
        for group in range(step.width // GROUP):
            for k in range(GROUP):
                sums[k] = 0
            for entry in range(step.starts[i], step.starts[i + 1]):
                line = step.current + step.columns[entry] * step.width + group * GROUP
                for k in range(GROUP):
                    sums[k] += step.values[entry] * line[k]
            out = step.previous + i * step.width + group * GROUP
            for k in range(GROUP):
                out[k] = step.factor * sums[k] - out[k]


cdef class ChebyshevFilter:
    """T(A) times a block of vectors, for the Chebyshev polynomial T of a degree and CSR A."""

    cdef object values, columns, starts
    cdef Py_ssize_t degree
    cdef Team team
    cdef Pulse pulse

    def __cinit__(self, A, Py_ssize_t degree):
        self.values = np.ascontiguousarray(A.data, dtype=np.float64)
        self.columns = np.ascontiguousarray(A.indices, dtype=np.intp)
        self.starts = np.ascontiguousarray(A.indptr, dtype=np.intp)
        self.degree, self.team, self.pulse = degree, Team(), Pulse()

    def __call__(self, vectors):
        if len(vectors) != len(self.starts) - 1:
            raise ValueError("The vectors do not have one row for each vertex.")
        even = padded(vectors, GROUP, np.float64)
        odd = np.zeros_like(even)
        cdef Recurrence step = Recurrence(
            <const double*>address(self.values), <const Py_ssize_t*>address(self.columns),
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
