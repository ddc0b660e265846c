# skcours: compile once
"""Sort each column of X once, for all the trees, rounds and candidates that will be fitted on it.

A column leaves out the rows at its *mode*: zero if X is sparse, otherwise a value that fills much
of it. A split's gain follows from the rows on the side away from the mode, so one-hot columns,
counts and pixels cost only their other entries. No tree depends on which value is left out.
"""

cimport cython
from libc.math cimport INFINITY, isnan
from libc.string cimport memcpy, memset

from skcours._core.runtime.address cimport address
from skcours._core.runtime.buffer cimport Arena
from skcours._core.runtime.interrupts cimport InterruptCheck
from skcours._core.runtime.team cimport Task, Team
from skcours._core.simd.prefetch cimport prefetch

import numpy as np

from skcours._core.design.used_columns import UsedColumns
from skcours._core.runtime.memory import check_memory

cdef enum:
    RADIX_BITS = 11
    # Up to so many keys are sorted by insertion.
    FEW_KEYS = 24
    # A grid has at most so many values, and one more for every 8 rows.
    GRID_VALUES = 4096
    # A row-major X is read this many columns at a time.
    BLOCK = 16
    # A mode fills an eighth of so many rows.
    SAMPLE = 32
    # A column's values are asked for so many rows ahead.
    FETCH_AHEAD = 48

# Rows times columns between two checks for Ctrl-C.
cdef Py_ssize_t SLICE_CELLS = 1 << 22


@cython.final
cdef class Columns:
    """The columns of X that are not constant, each as `Arms`.

    Parameters
    ----------
    X : ndarray, or canonical CSR or CSC matrix, of float32 or float64
        It is kept, and thresholds are read from it.
    is_categorical : ndarray of bool of shape (n_features,), optional
        These columns list all their rows.
    max_threads : int, optional
    sorts : bool, default=True
        If false, X must be dense. Only its values can then be read, and no column has a mode.

    Attributes
    ----------
    features : ndarray of shape (n_columns,)
        Each column's number in X.
    """

    def __init__(self, X, is_categorical=None, max_threads=None, bint sorts=True):
        self.n_rows, self.n_features = X.shape
        if self.n_rows >= 2**31 or self.n_features > 2**30:
            raise ValueError(f"Trees take under 2**31 rows and 2**30 columns; got {X.shape}.")
        used = UsedColumns.of(X)
        self.is_sparse, self.is_narrow = not isinstance(X, np.ndarray), X.dtype == np.float32
        self.X = X = used.take(X).tocsc() if self.is_sparse else X
        self.values = <const char*>address(X.data if self.is_sparse else X)
        if self.is_sparse:
            self.indices = X.indices.astype(np.int32, copy=False)
            self.indptr = X.indptr.astype(np.int64)
        else:
            self.row_stride, self.column_stride = X.strides
        self.n_columns = X.shape[1]
        self.source_of = np.arange(self.n_columns, dtype=np.int64)
        if is_categorical is None:
            is_categorical = np.zeros(self.n_columns, bool)
        self.is_categorical = is_categorical.view(np.uint8)

        if sorts:
            kept = Sorter(self, max_threads).sort()
            self.starts, self.sizes = np.asarray(self.starts)[kept], np.asarray(self.sizes)[kept]
            self.modes = np.asarray(self.modes)[kept]
        else:
            kept = self.varying_columns()
            self.modes, self.longest = np.full(len(kept), INFINITY), self.n_rows
        self.n_columns, self.source_of = len(kept), kept
        self.feature_of = self.features = used.numbers[kept].astype(np.int64)
        self.is_categorical = np.asarray(self.is_categorical)[kept]
        self.grid_starts = np.zeros(self.n_columns + 1, np.int64)
        if sorts and not self.is_narrow:
            self.list_grids()

    def list_grids(self):
        """Keep the values of each column that repeats them, unless float32 holds them all.

        Tenths or standardised counts lie on their neighbours' midpoints, to within rounding.
        `to_sklearn` must know on which side they fell, also where the node did not hold them.
        """
        cdef int64_t[::1] sizes = np.zeros(self.n_columns, np.int64), starts = self.grid_starts
        cdef Py_ssize_t column, i, count, n_known
        cdef Arms arms
        with nogil:
            for column in range(self.n_columns):
                arms = self.whole(column)
                count, n_known = 0, arms.size[<int>LOW] + arms.size[<int>HIGH]
                for i in range(n_known):
                    count += arms.entries[i] & 1
                if count < min(n_known, GRID_VALUES + self.n_rows // 8):
                    sizes[column] = count + 1
        self.grids = np.empty(np.sum(sizes) + 1)
        with nogil:
            for column in range(self.n_columns):
                count = self.fill_grid(column, &self.grids[starts[column]]) if sizes[column] else 0
                starts[column + 1] = starts[column] + count

    cdef Py_ssize_t fill_grid(self, Py_ssize_t column, double* grid) noexcept nogil:
        """Write the column's values in rising order, and count them; 0 if float32 holds all."""
        cdef Arms arms = self.whole(column)
        cdef Py_ssize_t i, count = 0, n_low = arms.size[<int>LOW]
        for i in range(n_low):
            if arms.entries[i] & 1:
                grid[count], count = self.value_of(arms.entries[i], column), count + 1
        if n_entries(&arms) < self.n_rows:
            grid[count], count = self.modes[column], count + 1
        for i in reversed(range(n_low, n_low + arms.size[<int>HIGH])):
            if arms.entries[i] & 1:
                grid[count], count = self.value_of(arms.entries[i], column), count + 1
        for i in range(count):
            if <float>grid[i] != grid[i]:
                return count
        return 0

    cdef void close_in(
        self, Py_ssize_t column, double at, double* low, double* high
    ) noexcept nogil:
        """Replace two values around a threshold by the nearest of the column's grid, if any."""
        cdef Py_ssize_t first = self.grid_starts[column]
        cdef Py_ssize_t size = self.grid_starts[column + 1] - first - 1
        if size < 1:
            return
        while size > 1:
            first += size // 2 * (self.grids[first + size // 2] <= at)
            size -= size // 2
        low[0], high[0] = self.grids[first], self.grids[first + 1]

    def varying_columns(self):
        """Those of a dense X, each read only as far as its second value."""
        cdef uint8_t[::1] is_varying = np.zeros(self.n_columns, np.uint8)
        cdef Py_ssize_t row, column
        cdef double first, value
        with nogil:
            for column in range(self.n_columns):
                first = self.value_of(0, column)
                for row in range(self.n_rows):
                    value = self.value_of(row << 1, column)
                    if value != first and not (isnan(value) and isnan(first)):
                        is_varying[column] = True
                        break
        return np.flatnonzero(is_varying).astype(np.int64)

    cdef double value_of(self, Entry entry, Py_ssize_t column) noexcept nogil:
        """The value of a row that the column lists."""
        cdef Py_ssize_t row = entry >> 1, source = self.source_of[column], first, size
        if not self.is_sparse:
            return read(self, row * self.row_stride + source * self.column_stride)
        first, size = self.indptr[source], self.indptr[source + 1] - self.indptr[source]
        while size > 1:
            first += size // 2 * (self.indices[first + size // 2] <= row)
            size -= size // 2
        return stored(self, first)

    cdef double value_at(self, Entry entry, Py_ssize_t column) noexcept nogil:
        return self.modes[column] if entry == AT_MODE else self.value_of(entry, column)

    cdef void fetch(self, Entry entry, Py_ssize_t column) noexcept nogil:
        """Ask for a value that will soon be read."""
        cdef Py_ssize_t offset = self.source_of[column] * self.column_stride
        prefetch(self.values + offset + (entry >> 1) * self.row_stride)

    cdef Arms whole(self, Py_ssize_t column) noexcept nogil:
        cdef Arms arms
        arms.entries, arms.column = self.first_entry + self.starts[column], column
        memcpy(arms.size, &self.sizes[column, 0], sizeof(arms.size))
        return arms


cdef inline double stored(Columns columns, Py_ssize_t position) noexcept nogil:
    return read(columns, position * (4 if columns.is_narrow else 8))


@cython.final
cdef class Sorter:
    """The passes that fill a `Columns`, and their scratch memory."""

    cdef Columns columns
    cdef Team team
    cdef InterruptCheck interrupts
    cdef double[::1] modes
    cdef int64_t[::1] counts
    cdef uint32_t[:, ::1] sizes
    cdef uint8_t[::1] is_varying
    cdef uint64_t* keys
    cdef uint32_t* spare_rows
    cdef Py_ssize_t first_task

    def __cinit__(self, Columns columns, max_threads):
        self.columns, self.team, self.interrupts = columns, Team(max_threads), InterruptCheck()

    def sort(self):
        """Fill the columns, and return those that vary."""
        cdef Columns columns = self.columns
        cdef Py_ssize_t n_columns = columns.n_columns, n_blocks = (n_columns - 1) // BLOCK + 1
        self.modes, self.sizes = np.zeros(n_columns), np.zeros((n_columns, 3), np.uint32)
        columns.modes, columns.sizes = self.modes, self.sizes
        self.is_varying = np.zeros(n_columns, np.uint8)
        if columns.is_sparse:
            self.counts = np.diff(columns.indptr)
        else:
            self.counts = np.zeros(n_columns, np.int64)
            self.run(count_block, n_blocks, BLOCK * columns.n_rows, 0.5)

        # Each column has a spare entry, as loops without branches write one before they know.
        counts = np.asarray(self.counts)
        ends = np.cumsum(counts + 1)
        check_memory(8 * ends[n_columns - 1], "Sorting the columns of X", "Fit on fewer rows.")
        columns.starts, columns.longest = ends - counts - 1, counts.max()
        columns.entries = np.empty(ends[n_columns - 1], np.uint32)
        columns.first_entry = <Entry*>address(columns.entries)
        if not columns.is_sparse:
            self.run(list_block, n_blocks, BLOCK * columns.n_rows, 1)

        cdef Arena arena = Arena()
        self.keys = <uint64_t*>arena.empty(2 * self.team.n_threads * columns.longest, 8)
        self.spare_rows = <uint32_t*>arena.empty(self.team.n_threads * columns.longest, 4)
        self.run(sort_column, n_columns, ends[n_columns - 1] // n_columns, 15)
        return np.flatnonzero(self.is_varying).astype(np.int64)

    cdef int run(self, Task task, Py_ssize_t n_tasks, Py_ssize_t cells, double cost) except -1:
        """Run tasks of so many cells each, at this time for a cell."""
        cdef Py_ssize_t count, step = max(SLICE_CELLS // cells, self.team.n_threads)
        self.first_task = 0
        with nogil:
            while self.first_task < n_tasks:
                self.interrupts.check()
                count = min(step, n_tasks - self.first_task)
                self.team.run(task, <void*>self, count, cost * cells * count)
                self.first_task += count
        return 0

    cdef double likely_mode(self, Py_ssize_t column) noexcept nogil:
        """The commonest value of a few rows, or infinity if none is common."""
        cdef double[SAMPLE] sample
        cdef Py_ssize_t i, j, count, most = SAMPLE // 8 - 1, n_rows = self.columns.n_rows
        cdef Py_ssize_t size = min(n_rows, SAMPLE)
        cdef double mode = INFINITY
        if self.columns.is_categorical[column]:
            return mode
        for i in range(size):
            sample[i] = self.columns.value_of(i * n_rows // size << 1, column)
        for i in range(min(size, SAMPLE // 4)):
            count = 0
            for j in range(size):
                count += sample[j] == sample[i * size // min(size, SAMPLE // 4)]
            if count > most:
                most, mode = count, sample[i * size // min(size, SAMPLE // 4)]
        return mode

    cdef void sweep(self, Py_ssize_t block, bint lists) noexcept nogil:
        """Count the rows off the mode in a block of dense columns, and perhaps list them."""
        cdef Py_ssize_t first = block * BLOCK, width = min(self.columns.n_columns - first, BLOCK)
        cdef Py_ssize_t row, j, offset, stride = self.columns.column_stride
        cdef Py_ssize_t[BLOCK] ends
        cdef double[BLOCK] modes
        cdef Entry* entries = self.columns.first_entry
        for j in range(width):
            if not lists:
                self.modes[first + j] = self.likely_mode(first + j)
            modes[j] = self.modes[first + j]
            ends[j] = self.columns.starts[first + j] if lists else 0
        for row in range(self.columns.n_rows):
            offset = row * self.columns.row_stride + first * stride
            for j in range(width):
                if lists:
                    entries[ends[j]] = row << 1
                ends[j] += read(self.columns, offset + j * stride) != modes[j]
        if not lists:
            for j in range(width):
                self.counts[first + j] = ends[j]

    cdef void sort_one(self, Py_ssize_t column, int thread) noexcept nogil:
        cdef Py_ssize_t i, size = 0, n_low = 0, n_missing = 0, longest = self.columns.longest
        cdef Entry* entries = self.columns.first_entry + self.columns.starts[column]
        cdef uint64_t* keys = self.keys + 2 * thread * longest
        cdef double value, mode = self.modes[column]
        for i in range(self.counts[column]):
            if self.columns.is_sparse:
                entries[size] = <Entry>self.columns.indices[self.columns.indptr[column] + i] << 1
                value = stored(self.columns, self.columns.indptr[column] + i)
            else:
                self.columns.fetch(entries[min(i + FETCH_AHEAD, self.counts[column] - 1)], column)
                value = self.columns.value_of(entries[i], column)
            keys[size] = key_of(INFINITY if isnan(value) else value)
            n_low += value < mode
            n_missing += isnan(value) != 0
            size += value != mode
        sort_by_key(keys, entries, size, keys + longest, self.spare_rows + thread * longest)

        cdef Py_ssize_t last, n_high = size - n_low - n_missing
        for i in range(n_low, n_low + n_high // 2):
            last = 2 * n_low + n_high - 1 - i
            keys[i], keys[last] = keys[last], keys[i]
            entries[i], entries[last] = entries[last], entries[i]
        for i in range(size):
            entries[i] |= i == 0 or keys[i] != keys[i - 1]
        self.sizes[column, <int>LOW], self.sizes[column, <int>HIGH] = n_low, n_high
        self.sizes[column, <int>MISSING] = n_missing
        cdef Arms arms = self.columns.whole(column)
        self.is_varying[column] = varies(&arms, self.columns.n_rows)


cdef void count_block(void* sorter, Py_ssize_t index, int thread) noexcept nogil:
    (<Sorter>sorter).sweep((<Sorter>sorter).first_task + index, False)


cdef void list_block(void* sorter, Py_ssize_t index, int thread) noexcept nogil:
    (<Sorter>sorter).sweep((<Sorter>sorter).first_task + index, True)


cdef void sort_column(void* sorter, Py_ssize_t index, int thread) noexcept nogil:
    (<Sorter>sorter).sort_one((<Sorter>sorter).first_task + index, thread)


cdef void sort_by_key(
    uint64_t* keys, uint32_t* items, Py_ssize_t n, uint64_t* spare_keys, uint32_t* spare_items
) noexcept nogil:
    """A stable radix sort from the leading digit, which is taken from the keys' own range."""
    cdef Py_ssize_t i, place, start = 0, n_buckets
    cdef uint64_t key, least = <uint64_t>-1, largest = 0
    cdef uint32_t item
    if n <= FEW_KEYS:
        for i in range(1, n):
            key, item, place = keys[i], items[i], i
            while place and keys[place - 1] > key:
                keys[place], items[place] = keys[place - 1], items[place - 1]
                place -= 1
            keys[place], items[place] = key, item
        return

    for i in range(n):
        least, largest = min(least, keys[i]), max(largest, keys[i])
    if least == largest:
        return
    cdef int shift = 0
    while (largest - least) >> shift >= <uint64_t>min(2 * n, 1 << RADIX_BITS):
        shift += 1
    cdef uint32_t[(1 << RADIX_BITS) + 1] ends
    n_buckets = ((largest - least) >> shift) + 1
    memset(ends, 0, (n_buckets + 1) * sizeof(uint32_t))
    for i in range(n):
        ends[((keys[i] - least) >> shift) + 1] += 1
    for i in range(n_buckets):
        ends[i + 1] += ends[i]
    for i in range(n):
        place = ends[(keys[i] - least) >> shift]
        ends[(keys[i] - least) >> shift] = place + 1
        spare_keys[place], spare_items[place] = keys[i], items[i]
    memcpy(keys, spare_keys, n * sizeof(uint64_t))
    memcpy(items, spare_items, n * sizeof(uint32_t))
    for i in range(n_buckets):
        if ends[i] - start > 1:
            sort_by_key(keys + start, items + start, ends[i] - start, spare_keys, spare_items)
        start = ends[i]
