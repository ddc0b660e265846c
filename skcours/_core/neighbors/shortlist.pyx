"""The k smallest distances of each query, with equal ones going to the lower index."""

cimport cython
from cython cimport floating
from libc.math cimport INFINITY, isnan, sqrt
from libc.stdint cimport uint64_t

from skcours._core.runtime.buffer cimport Arena
from skcours._core.neighbors.cells cimport Cells
from skcours._core.pairwise.mirrored cimport sweep_mirrored
from skcours._core.pairwise.matrix cimport PairwiseMatrix, Selection, select
from skcours._core.neighbors.points cimport Points, check_alike, measure_all
from skcours._core.neighbors.ranking cimport (
    Candidate, bits_within, bring_forward, keep_within, kth_key, lowest_bit, write_sorted
)
from skcours._core.neighbors.rounding cimport Rounding, rounding_of, slack_of
from skcours._core.pairwise.tiles cimport Tile, fill_distances, panel_width, pick

import numpy as np


cdef extern from "skcours/_core/neighbors/shortlist.h" nogil:
    uint64_t bits_below "sk_bits_below"(const void* line, double limit)
    uint64_t bits_below_each "sk_bits_below_each"(const void* line, const void* limits)


# A shortlist has room for 2k rows and this many more (`letter`, k = 5).
cdef Py_ssize_t SPARE_ROOM = 6
# One row in this many sets the first limits. Otherwise sorted data would approach a query row by
# row, and half of them would enter its shortlist.
cdef Py_ssize_t PRIMING_STEP = 64
cdef Py_ssize_t FINISH_QUERIES = 32  # in one task
# Rows in bytes leave several times k candidates, for which a shortlist has this much more room.
cdef Py_ssize_t BYTE_ROOM_FACTOR = 5
# Loading a panel costs as much as scanning its rows for this many queries.
cdef Py_ssize_t FEW_QUERIES = 4


def smallest(values, Py_ssize_t k, labels=None, starts=None):
    """The k smallest values of each row, in rising order, and their labels.

    `values` is a matrix, or flat with the row `starts` of CSR. `labels` has the same shape and
    defaults to the columns. NaN counts as infinity.
    """
    if starts is None:
        starts = np.arange(values.shape[0] + 1) * values.shape[1]
    if not 1 <= k <= np.diff(starts).min():
        raise ValueError(f"Some rows have fewer than {k} values.")
    cdef const double[::1] keys = np.asarray(values, dtype=np.float64).ravel()
    cdef const Py_ssize_t[::1] first = np.ascontiguousarray(starts, dtype=np.intp)
    cdef const Py_ssize_t[::1] index = (
        None if labels is None else np.asarray(labels, dtype=np.intp).ravel()
    )
    cdef bint by_column = labels is None
    cdef Py_ssize_t i, j, count, n_rows = first.shape[0] - 1, room = 2 * k + SPARE_ROOM
    found = np.empty((n_rows, k)), np.empty((n_rows, k), np.intp)
    cdef double[:, ::1] out_keys = found[0]
    cdef Py_ssize_t[:, ::1] out_index = found[1]
    cdef Arena arena = Arena()
    cdef Candidate* items = <Candidate*>arena.zeros(room, sizeof(Candidate))
    cdef double limit
    with nogil:
        for i in range(n_rows):
            count, limit = 0, INFINITY
            for j in range(first[i], first[i + 1]):
                if keys[j] > limit:
                    continue
                items[count].key = INFINITY if isnan(keys[j]) else keys[j]
                items[count].index = j - first[i] if by_column else index[j]
                count += 1
                if count == room:
                    bring_forward(items, count, k)
                    count, limit = k, items[k - 1].key
            bring_forward(items, count, k)
            write_sorted(items, k, &out_keys[i, 0], &out_index[i, 0])
    return found


cdef inline double largest_norm(
    const Candidate* items, Py_ssize_t count, double limit, const double* norms
) noexcept nogil:
    """Among the rows whose keys do not exceed the limit."""
    cdef double largest = 0
    cdef Py_ssize_t first
    cdef uint64_t bits
    for first in range(0, count, 64):
        bits = bits_within(items + first, count - first, limit)
        while bits:
            largest = max(largest, norms[items[first + lowest_bit(bits)].index])
            bits &= bits - 1
    return largest


@cython.final
cdef class Shortlists:
    """A search that screens with the engine's rounded distances and decides with exact ones.

    Each query keeps the rows that could still be among its k nearest, under the bound of
    `rounding`.

    Parameters
    ----------
    pairwise : PairwiseMatrix
        Of "sqeuclidean" or "manhattan", with the queries on the left.
    left, right : Points
        The same rows, uncentred and unrounded. If the matrix has one `Rows` on both sides, each
        distance is computed once and serves both its ends.
    k : int
    cells : Cells, optional
        Those of the right-hand rows, to skip the ones out of reach. The matrix then has their
        `rows` on its right, and on its left the queries taken in `query_order`.
    query_order : ndarray of intp, optional
    """

    cdef PairwiseMatrix pairwise
    cdef Points left, right
    cdef Py_ssize_t k, room
    cdef bint squared, priming
    cdef Rounding rounding
    cdef Cells cells
    # The numbers among the points of the matrix's rows, left and right; NULL if they are in order.
    cdef const Py_ssize_t[::1] query_order
    cdef const Py_ssize_t* query_numbers
    cdef const Py_ssize_t* row_numbers
    cdef Arena arena
    cdef Candidate* items
    cdef Py_ssize_t* counts
    cdef Py_ssize_t* capacities  # the count at which a list is next pruned
    cdef double* limits  # rounded distances from here up cannot be among the nearest
    cdef Py_ssize_t* last_rows  # nor can later rows than these
    cdef Py_ssize_t[::1] n_refined
    cdef double[:, ::1] distances
    cdef Py_ssize_t[:, ::1] indices

    def __cinit__(
        self, PairwiseMatrix pairwise not None, Points left not None, Points right not None,
        Py_ssize_t k, Cells cells=None, query_order=None,
    ):
        check_alike(left, right)
        shape = pairwise.left.shape[0], pairwise.right.shape[0]
        if shape != (left.n_rows, right.n_rows) or not 1 <= k <= right.n_rows:
            raise ValueError("The points and k do not fit the matrix.")
        self.pairwise, self.left, self.right = pairwise, left, right
        if cells is not None:
            self.cells, self.row_numbers = cells, &cells.order[0]
            self.query_order = query_order
            self.query_numbers = select(self.query_order, left.n_rows).index
        self.k, self.room = k, 2 * k + SPARE_ROOM
        if pairwise.left.data.scales != NULL:
            self.room *= BYTE_ROOM_FACTOR
        self.squared = not pairwise.left.manhattan
        self.rounding = rounding_of(pairwise.left, pairwise.right)
        self.arena = Arena()
        self.items = <Candidate*>self.arena.zeros(left.n_rows * self.room, sizeof(Candidate))
        self.counts = <Py_ssize_t*>self.arena.zeros(left.n_rows, sizeof(Py_ssize_t))
        self.capacities = <Py_ssize_t*>self.arena.zeros(left.n_rows, sizeof(Py_ssize_t))
        self.limits = <double*>self.arena.zeros(left.n_rows, sizeof(double))
        self.last_rows = <Py_ssize_t*>self.arena.zeros(left.n_rows, sizeof(Py_ssize_t))
        self.n_refined = np.zeros(left.n_rows, np.intp)

    def search(self, double[:, ::1] distances, Py_ssize_t[:, ::1] indices):
        """Fill both arrays. Returns the exact distances taken, and the share of pairs screened."""
        cdef Py_ssize_t i, n_queries = self.left.n_rows
        for shape in (np.shape(distances), np.shape(indices)):
            if shape != (n_queries, self.k):
                raise ValueError("The output does not have one row of k for each query.")
        self.distances, self.indices = distances, indices
        for i in range(n_queries):
            self.limits[i], self.last_rows[i] = INFINITY, self.right.n_rows
            self.capacities[i] = self.capacity_after(self.k)
        cdef double share = 1
        if self.cells is None and self.has_few_queries():
            with nogil:
                for i in range(n_queries):
                    self.screen_one(i)
        elif self.cells is None:
            self.screen_all()
        else:
            share = self.cells.sweep(self.pairwise, self.limits, screen_cell, <void*>self)
        cdef double cost = 4.0 * n_queries * self.k * (10 + self.pairwise.left.longest)
        with nogil:
            self.pairwise.team.run(
                finish_task, <void*>self, 1 + (n_queries - 1) // FINISH_QUERIES, cost
            )
        cdef Py_ssize_t n_refined = 0
        for i in range(n_queries):
            n_refined += self.n_refined[i]
        return n_refined, share

    cdef bint has_few_queries(self):
        cdef bint is_dense = not (
            self.pairwise.left.data.compressed or self.pairwise.right.data.compressed
        )
        is_plain = is_dense and self.squared and self.pairwise.left.data.single
        return is_plain and self.left.n_rows <= FEW_QUERIES

    cdef void screen_one(self, Py_ssize_t query) noexcept nogil:
        cdef float line[64]  # no panel is wider
        cdef Py_ssize_t j, count, first = 0
        cdef uint64_t bits
        while first < self.right.n_rows:
            count = min(panel_width(True), self.right.n_rows - first)
            fill_distances(self.pairwise.left, query, self.pairwise.right, first, count, line)
            for j in range(count, 64):
                line[j] = INFINITY
            bits = bits_below(&line[0], self.limits[query])
            while bits:
                j = lowest_bit(bits)
                bits &= bits - 1
                if self.offer(query, line[j], first + j):
                    bits &= bits_below(&line[0], self.limits[query])
            first += count

    cdef screen_all(self):
        sample = np.arange(0, self.right.n_rows, PRIMING_STEP, dtype=np.intp)
        cdef Selection primer = select(sample, self.right.n_rows)
        cdef Selection queries = Selection(NULL, self.left.n_rows)
        cdef Selection everything = Selection(NULL, self.right.n_rows)
        cdef Py_ssize_t i
        with nogil:
            if primer.count >= 2 * self.capacity_after(self.k):
                self.priming = True
                self.pairwise.sweep(queries, primer, screen_tile, <void*>self)
                self.priming = False
            for i in range(queries.count):
                self.counts[i] = 0
            if self.pairwise.left is self.pairwise.right:
                sweep_mirrored(self.pairwise, queries, screen_tile, screen_mirror, <void*>self)
            else:
                self.pairwise.sweep(queries, everything, screen_tile, <void*>self)

    cdef inline bint offer(self, Py_ssize_t query, double key, Py_ssize_t row) noexcept nogil:
        """Add a row to a shortlist, and say whether the limit has moved."""
        self.items[query * self.room + self.counts[query]] = Candidate(key, row)
        self.counts[query] += row <= self.last_rows[query]
        if self.counts[query] < self.capacities[query]:
            return False
        self.make_room(query)
        self.capacities[query] = self.capacity_after(self.counts[query])
        return True

    cdef inline Py_ssize_t capacity_after(self, Py_ssize_t count) noexcept nogil:
        """A list that is pruned whenever it has doubled keeps its limit low at little cost."""
        return min(2 * count + self.k + SPARE_ROOM, self.room)

    cdef inline double slack(self, Py_ssize_t query, double right_norm) noexcept nogil:
        return slack_of(self.rounding, self.pairwise.left, self.pairwise.right, query, right_norm)

    cdef void prune(self, Py_ssize_t query) noexcept nogil:
        """Lower the limit to what the k-th rounded distance allows, and drop the rows above it."""
        cdef Candidate* items = self.items + query * self.room
        cdef Py_ssize_t count = self.counts[query]
        cdef double kth = kth_key(items, count, self.k, self.limits[query])
        cdef double rate = self.rounding.rate, largest = self.pairwise.right.max_norm
        cdef double norm = largest
        cdef bint in_bytes = self.pairwise.left.data.scales != NULL
        if in_bytes:  # whose error grows with the length of a row
            norm = largest_norm(items, count, kth, self.pairwise.right.data.norms)
        cdef double farthest = (kth + self.slack(query, norm)) / (1 - 2 * rate)
        if in_bytes:  # a row within that reach is no longer than the query and the reach together
            norm = sqrt(self.pairwise.left.data.norms[query]) + sqrt(farthest)
            norm = min(norm * norm * (1 + rate), largest)
        farthest = farthest * (1 + 2 * rate) + self.slack(query, norm)
        self.limits[query] = min(self.limits[query], farthest)
        self.counts[query] = keep_within(items, count, max(self.limits[query], kth))

    cdef void refine(self, Py_ssize_t query) noexcept nogil:
        """Keep the k nearest rows of a pruned shortlist, with their exact distances as keys.

        The farthest of the first k then rules out more of the others than its rounded key could.
        """
        cdef Candidate* items = self.items + query * self.room
        cdef double order = 2 if self.squared else 1, farthest = 0
        cdef double right_norm = self.pairwise.right.max_norm
        cdef Py_ssize_t j, count = self.k, point = pick(self.query_numbers, query)
        if self.counts[query] > self.k:
            bring_forward(items, self.counts[query], self.k)
        measure_all(self.left, point, self.right, items, self.k, order)
        for j in range(self.k):
            farthest = max(farthest, items[j].key)
        farthest *= (farthest if self.squared else 1) * (1 + 2 * self.rounding.rate)
        for j in range(self.k, self.counts[query]):
            if self.row_numbers == NULL:
                right_norm = self.pairwise.right.data.norms[items[j].index]
            items[count] = items[j]
            count += items[j].key <= farthest + self.slack(query, right_norm)
        measure_all(self.left, point, self.right, items + self.k, count - self.k, order)
        self.n_refined[query] += count
        bring_forward(items, count, self.k)
        self.counts[query] = self.k

    cdef void make_room(self, Py_ssize_t query) noexcept nogil:
        cdef Candidate* items = self.items + query * self.room
        cdef Py_ssize_t j
        self.prune(query)
        if 2 * self.counts[query] <= self.k + self.room:
            return
        if self.priming:  # only the limit matters
            bring_forward(items, self.counts[query], self.k)
            self.counts[query] = self.k
            return
        self.refine(query)
        if items[self.k - 1].key == 0:  # a later row could only tie, and lose
            self.last_rows[query] = items[self.k - 1].index
        if self.squared:
            for j in range(self.k):
                items[j].key *= items[j].key


cdef inline void screen(
    Shortlists lists, floating* lines, Tile* tile, const Py_ssize_t* queries, Py_ssize_t first,
    Py_ssize_t n_lines,
) noexcept nogil:
    """Offer the tile's columns, of which the first is the lowest, to the queries of its lines."""
    cdef uint64_t bits, real_columns = ~(<uint64_t>0) >> (64 - tile.n_columns)
    cdef Py_ssize_t i, j, query, lowest_row = pick(lists.row_numbers, tile.columns[0])
    cdef floating* line
    for i in range(n_lines):
        query, line = pick(queries, first + i), lines + i * tile.stride
        if lowest_row > lists.last_rows[query]:
            continue
        bits = bits_below(line, lists.limits[query]) & real_columns
        while bits:
            j = lowest_bit(bits)
            bits &= bits - 1
            if lists.offer(query, line[j], pick(lists.row_numbers, tile.columns[j])):
                bits &= bits_below(line, lists.limits[query])


cdef void screen_tile(
    void* context, Tile* tile, Py_ssize_t first_row, Py_ssize_t n_rows, Py_ssize_t first_column
) noexcept nogil:
    if tile.single:
        screen(<Shortlists>context, <float*>tile.values, tile, NULL, first_row, n_rows)
    else:
        screen(<Shortlists>context, <double*>tile.values, tile, NULL, first_row, n_rows)


cdef void screen_cell(
    void* context, Tile* tile, const Py_ssize_t* queries, Py_ssize_t n_queries
) noexcept nogil:
    screen(<Shortlists>context, <float*>tile.values, tile, queries, 0, n_queries)


cdef inline void screen_columns(
    Shortlists lists, floating* lines, Tile* tile, Py_ssize_t first_row, Py_ssize_t n_rows,
    Py_ssize_t first_column,
) noexcept nogil:
    """As `screen`, with the tile's columns as the queries."""
    cdef floating limits[64]  # no panel is wider
    cdef Py_ssize_t i, j
    cdef uint64_t bits
    for j in range(tile.stride):
        limits[j] = <floating>lists.limits[first_column + j] if j < tile.n_columns else -1
    for i in range(n_rows):
        bits = bits_below_each(lines + i * tile.stride, &limits[0])
        while bits:
            j = lowest_bit(bits)
            bits &= bits - 1
            if lists.offer(first_column + j, lines[i * tile.stride + j], first_row + i):
                limits[j] = <floating>lists.limits[first_column + j]


cdef void screen_mirror(
    void* context, Tile* tile, Py_ssize_t first_row, Py_ssize_t n_rows, Py_ssize_t first_column
) noexcept nogil:
    if tile.single:
        screen_columns(
            <Shortlists>context, <float*>tile.values, tile, first_row, n_rows, first_column
        )
    else:
        screen_columns(
            <Shortlists>context, <double*>tile.values, tile, first_row, n_rows, first_column
        )


cdef inline void finish(Shortlists lists, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t query, point
    for query in range(first, min(first + FINISH_QUERIES, lists.left.n_rows)):
        lists.prune(query)
        lists.refine(query)
        point = pick(lists.query_numbers, query)
        write_sorted(
            lists.items + query * lists.room, lists.k,
            &lists.distances[point, 0], &lists.indices[point, 0],
        )


cdef void finish_task(void* context, Py_ssize_t task, int thread) noexcept nogil:
    finish(<Shortlists>context, task * FINISH_QUERIES)
