# skcours: compile up to avx2
"""The arranger for nodes that draw a few columns, and the ranks that it reads."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from skcours._core.runtime.address cimport address
from skcours._core.runtime.buffer cimport Arena
from skcours._core.runtime.team cimport Team
from skcours._core.simd.prefetch cimport prefetch
from skcours._core.trees.arranger cimport Arranger, Span, select
from skcours._core.trees.columns cimport Arms, Columns, Entry, arm_of, n_entries, varies

import numpy as np

from skcours._core.runtime.machine import L3_BYTES
from skcours._core.runtime.routes import takes

cdef enum:
    RADIX_BITS = 11
    # Up to 2**FEW_BITS ranks are sorted by counting, for each, those below it.
    FEW_BITS = 5

# The ranks of a sparse X may take this many bytes for each of its entries.
cdef Py_ssize_t RANK_BYTES_AN_ENTRY = 8

ctypedef fused rank_t:
    uint8_t
    uint16_t
    uint32_t


cdef struct RankedColumn:
    # Rank 0 is the mode's. The others follow the arms, and arm a ends at the rank `last[a]`.
    char* ranks
    # The bytes from one row's rank to the next's, unless the ranks are bits.
    size_t stride
    uint32_t last[3]
    # From so many rows on, a node is better off sifting the column's own entries.
    uint32_t least_to_sift


cdef inline int bits_of(const RankedColumn* column) noexcept nogil:
    cdef uint32_t top = column.last[2]
    return 1 if top < 2 else 8 if top < 1 << 8 else 16 if top < 1 << 16 else 32


@cython.final
cdef class Ranks:
    """The rank of each row in each column, in the narrowest type that holds it.

    Of a sparse X, only the longest columns get them. A table too large for the cache lies row by
    row: a small node's rows then share their cache lines among all the columns that its branch
    draws. Columns of two values are bits, and always lie apart.
    """

    cdef Columns columns
    cdef RankedColumn* ranked
    cdef Arena arena
    cdef tuple tables

    def __init__(self, Columns columns, max_threads):
        self.columns, self.arena = columns, Arena()
        self.ranked = <RankedColumn*>self.arena.zeros(columns.n_columns, sizeof(RankedColumn))
        cdef int64_t[::1] all_bits = np.zeros(columns.n_columns, np.int64)
        cdef Py_ssize_t column
        with nogil:
            for column in range(columns.n_columns):
                self.count_values(column)
                all_bits[column] = bits_of(&self.ranked[column])

        bits, chosen = np.asarray(all_bits), np.arange(columns.n_columns)
        lengths = (bits * columns.n_rows + 31) // 32 * 4
        if columns.is_sparse:
            chosen = np.argsort(-np.sum(columns.sizes, axis=1, dtype=np.int64), kind="stable")
            chosen = chosen[lengths[chosen].cumsum() <= RANK_BYTES_AN_ENTRY * len(columns.entries)]
        by_rows = (bits[chosen] > 1) & takes("matrix_free", lengths[chosen].sum() > 2 * L3_BYTES)
        self.tables = (
            self.lay_out_by_rows(chosen[by_rows], bits // 8),
            self.lay_out_by_columns(chosen[~by_rows], lengths),
        )
        cdef Team team = Team(max_threads)
        cdef double cost = len(columns.entries)
        with nogil:
            team.run(rank_column, <void*>self, columns.n_columns, cost)

    cdef object lay_out_by_columns(self, chosen, lengths):
        table = np.zeros(lengths[chosen].sum(), np.uint8)
        cdef char* place = <char*>address(table)
        cdef Py_ssize_t column
        for column in chosen:
            self.settle(column, place, bits_of(&self.ranked[column]) // 8, 0.7)
            place += <Py_ssize_t>lengths[column]
        return table

    cdef object lay_out_by_rows(self, chosen, widths):
        """The widest ranks come first in a row, so that each is aligned."""
        cdef Py_ssize_t column, stride = (widths[chosen].sum() + 3) // 4 * 4
        table = np.zeros(self.columns.n_rows * stride, np.uint8)
        cdef char* place = <char*>address(table)
        for column in chosen[np.argsort(-widths[chosen], kind="stable")]:
            self.settle(column, place, stride, 6)
            place += <Py_ssize_t>widths[column]
        return table

    cdef void settle(self, Py_ssize_t column, char* place, size_t stride, double cost) noexcept:
        """Give a column its place, where reading a rank costs as much as sifting `cost` entries.

        Sifting reads the whole column. Gathering reads the node, and sorts its share of it.
        """
        cdef RankedColumn* ranked = &self.ranked[column]
        cdef Arms arms = self.columns.whole(column)
        cdef double size = n_entries(&arms), sort_cost = 4 * (ranked.last[2] > 1)
        ranked.ranks, ranked.stride = place, stride
        ranked.least_to_sift = <uint32_t>(size / (cost + sort_cost * size / self.columns.n_rows))

    cdef void count_values(self, Py_ssize_t column) noexcept nogil:
        cdef Arms arms = self.columns.whole(column)
        cdef const Entry* entries
        cdef uint32_t i, count = 0
        cdef int arm
        for arm in range(3):
            entries = arm_of(&arms, arm)
            for i in range(arms.size[arm]):
                count += entries[i] & 1
            self.ranked[column].last[arm] = count


cdef void rank_column(void* context, Py_ssize_t column, int thread) noexcept nogil:
    cdef Arms arms = (<Ranks>context).columns.whole(column)
    cdef RankedColumn* ranked = &(<Ranks>context).ranked[column]
    cdef Py_ssize_t i
    cdef uint32_t row, rank = 0
    cdef int bits = bits_of(ranked)
    for i in range(n_entries(&arms) if ranked.ranks else 0):
        rank, row = rank + (arms.entries[i] & 1), arms.entries[i] >> 1
        if bits == 1:
            (<uint32_t*>ranked.ranks)[row // 32] |= 1U << row % 32
        elif bits == 8:
            (<uint8_t*>(ranked.ranks + row * ranked.stride))[0] = rank
        elif bits == 16:
            (<uint16_t*>(ranked.ranks + row * ranked.stride))[0] = rank
        else:
            (<uint32_t*>(ranked.ranks + row * ranked.stride))[0] = rank


cdef struct Ranked:
    uint32_t* ranks
    uint32_t* rows


@cython.final
cdef class Gathered(Arranger):
    """Arranges a column when it is asked for: by sifting its sorted rows, or by sorting ranks."""

    cdef Ranks ranks
    cdef Entry* entries
    cdef Entry* kept
    cdef Ranked gathered, spare
    cdef uint8_t* is_member
    cdef bint has_members
    # For each column, the rows of the last node in which it proved constant.
    cdef const uint32_t** constant_in

    def __init__(self, Ranks ranks):
        super().__init__(ranks.columns, 1)
        cdef Py_ssize_t room = self.columns.longest + (1 << FEW_BITS)
        cdef uint32_t* memory = <uint32_t*>self.arena.empty(6 * room, sizeof(uint32_t))
        self.ranks, self.entries, self.kept = ranks, memory, memory + room
        self.gathered = Ranked(memory + 2 * room, memory + 3 * room)
        self.spare = Ranked(memory + 4 * room, memory + 5 * room)
        self.is_member = <uint8_t*>self.arena.zeros(self.columns.n_rows, 1)
        self.constant_in = <const uint32_t**>self.arena.empty(
            2 * self.columns.n_columns, sizeof(void*)
        )

    cdef int start(self, Span* root) except -1 nogil:
        memset(self.constant_in, 0, 2 * self.columns.n_columns * sizeof(void*))
        return 0

    cdef inline bint is_known_constant(self, const Span* span, Py_ssize_t column) noexcept nogil:
        cdef const uint32_t** rows = self.constant_in + 2 * column
        return (rows[0] <= span.rows) & (span.rows + span.n_rows <= rows[1])

    cdef void expect(self, const Span* span, const int32_t* columns, Py_ssize_t n) noexcept nogil:
        """The few rows of a small node are far apart, so ask for all their ranks at once."""
        cdef const RankedColumn* ranked
        cdef Py_ssize_t i, j
        for j in range(n if span.n_rows <= 1 << FEW_BITS else 0):
            ranked = &self.ranks.ranked[columns[j]]
            if ranked.ranks and ranked.last[2] > 1 and not self.is_known_constant(span, columns[j]):
                for i in range(span.n_rows):
                    prefetch(ranked.ranks + span.rows[i] * ranked.stride)

    cdef bint arrange(self, const Span* span, Py_ssize_t column, Arms* arms) noexcept nogil:
        cdef const uint32_t** constant_in = self.constant_in + 2 * column
        if self.is_known_constant(span, column):
            return False
        cdef const RankedColumn* ranked = &self.ranks.ranked[column]
        cdef Py_ssize_t arm, size
        arms[0] = self.columns.whole(column)
        if span.n_rows >= ranked.least_to_sift:
            self.set_members(span, True)
            arms[0] = select(arms[0], self.is_member, self.entries)
        elif bits_of(ranked) == 1:
            arms.entries = self.entries
            size = gather_bits(<const uint32_t*>ranked.ranks, span, self.entries)
            for arm in range(3):
                arms.size[arm] = size * (arms.size[arm] > 0)
        else:
            self.sort_node(span, ranked, arms)
        if varies(arms, span.n_rows):
            return True
        constant_in[0], constant_in[1] = span.rows, span.rows + span.n_rows
        return False

    cdef inline void set_members(self, const Span* span, bint value) noexcept nogil:
        cdef Py_ssize_t i
        cdef uint8_t* is_member = self.is_member
        cdef const uint32_t* rows = span.rows
        if self.has_members != value:
            for i in range(span.n_rows):
                is_member[rows[i]] = value
            self.has_members = value

    cdef void sort_node(
        self, const Span* span, const RankedColumn* column, Arms* arms
    ) noexcept nogil:
        cdef Py_ssize_t i, size
        cdef Ranked found = self.gathered
        if bits_of(column) == 8:
            size = gather(<const uint8_t*>column.ranks, column.stride, span, found)
        elif bits_of(column) == 16:
            size = gather(<const uint16_t*>column.ranks, column.stride, span, found)
        else:
            size = gather(<const uint32_t*>column.ranks, column.stride, span, found)
        if size > 1:
            found = sort_ranks(found, size, self.spare)

        cdef Entry* entries = self.entries
        cdef uint32_t n_low = 0, n_known = 0, last_low = column.last[0], last_high = column.last[1]
        entries[0] = found.rows[0] << 1
        for i in range(1, size):
            entries[i] = found.rows[i] << 1 | (found.ranks[i] != found.ranks[i - 1])
        for i in range(size):
            n_low += found.ranks[i] <= last_low
            n_known += found.ranks[i] <= last_high
        arms.entries = entries
        arms.size[0], arms.size[1], arms.size[2] = n_low, n_known - n_low, size - n_known

    cdef void keep(self) noexcept nogil:
        self.entries, self.kept = self.kept, self.entries

    cdef void close(self, const Span* span) noexcept nogil:
        self.set_members(span, False)


cdef inline Py_ssize_t gather(
    const rank_t* ranks, size_t stride, const Span* span, Ranked found
) noexcept nogil:
    """The node's rows that are not at the mode."""
    cdef Py_ssize_t i, size = 0
    cdef uint32_t row, rank
    cdef const uint32_t* rows = span.rows
    for i in range(span.n_rows):
        row = rows[i]
        rank = (<const rank_t*>(<const char*>ranks + row * stride))[0]
        found.ranks[size], found.rows[size] = rank, row
        size += rank != 0
    return size


cdef inline Py_ssize_t gather_bits(
    const uint32_t* bits, const Span* span, Entry* entries
) noexcept nogil:
    """The same, as entries, in a column of two values."""
    cdef Py_ssize_t i, size = 0
    cdef uint32_t row
    cdef const uint32_t* rows = span.rows
    for i in range(span.n_rows):
        row = rows[i]
        entries[size] = row << 1
        size += bits[row // 32] >> row % 32 & 1
    return size


cdef inline int bit_length(uint32_t number) noexcept nogil:
    cdef int length = 0
    while number >> length:
        length += 1
    return length


cdef inline Ranked sort_ranks(Ranked given, Py_ssize_t n, Ranked spare) noexcept nogil:
    """Sort stably, and return whichever of the two holds the result."""
    cdef Py_ssize_t i
    cdef uint32_t least = given.ranks[0], largest = least
    for i in range(n):
        least, largest = min(least, given.ranks[i]), max(largest, given.ranks[i])
    if least == largest:
        return given
    if n <= 1 << FEW_BITS and largest < 1 << (31 - FEW_BITS):
        sort_few(given, n, spare)
        return spare

    # A radix sort from the last digit, with about as many buckets as there are ranks to sort.
    cdef int n_bits = bit_length(largest - least)
    cdef int n_passes = (n_bits - 1) // min(bit_length(n) + 1, RADIX_BITS) + 1
    cdef int digit_bits = (n_bits - 1) // n_passes + 1, shift = 0
    cdef uint32_t[1 << RADIX_BITS] starts
    cdef uint32_t place, digit, mask = (1 << digit_bits) - 1
    for _ in range(n_passes):
        memset(starts, 0, (mask + 1) * sizeof(uint32_t))
        for i in range(n):
            starts[(given.ranks[i] - least) >> shift & mask] += 1
        place = 0
        for digit in range(mask + 1):
            starts[digit], place = place, place + starts[digit]
        for i in range(n):
            digit = (given.ranks[i] - least) >> shift & mask
            place = starts[digit]
            starts[digit] = place + 1
            spare.ranks[place], spare.rows[place] = given.ranks[i], given.rows[i]
        given, spare = spare, given
        shift += digit_bits
    return given


cdef inline void sort_few(Ranked given, int32_t n, Ranked result) noexcept nogil:
    """Each goes to the place that the count of lesser keys gives it: vector code, no branch."""
    cdef int32_t[1 << FEW_BITS] keys, places
    cdef int32_t i, j
    for j in range(1 << FEW_BITS):
        keys[j], places[j] = given.ranks[j] << FEW_BITS | j, 0
    for i in range(n):
        for j in range(1 << FEW_BITS):
            places[j] += keys[i] < keys[j]
    for i in range(n):
        result.ranks[places[i]], result.rows[places[i]] = given.ranks[i], given.rows[i]
