# Selection among keys, with equal ones going to the lower index.

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t


cdef extern from "skcours/_core/neighbors/bits.h" nogil:
    int lowest_bit "sk_lowest_bit"(uint64_t bits)
    int count_bits "sk_count_bits"(uint64_t bits)


cdef enum:
    FEW_ITEMS = 48  # are sorted sooner by comparing every pair
    BISECTIONS = 14  # nearly always reach a value between two neighbouring keys


cdef struct Candidate:
    double key
    Py_ssize_t index


cdef inline bint precedes(Candidate a, Candidate b) noexcept nogil:
    return (a.key < b.key) | ((a.key == b.key) & (a.index < b.index))


cdef inline Py_ssize_t pivot_for(
    const Candidate* items, Py_ssize_t count, Py_ssize_t k
) noexcept nogil:
    """Of three items, the place of the one that is likeliest to rank near k."""
    cdef Py_ssize_t low = count // 4, middle = count // 2, high = count - 1 - count // 8
    if count < 16:
        return middle
    if precedes(items[middle], items[low]):
        low, middle = middle, low
    if precedes(items[high], items[middle]):
        middle, high = high, middle
    if precedes(items[middle], items[low]):
        low, middle = middle, low
    return low if 4 * k < count else high if 4 * k > 3 * count else middle


cdef inline Py_ssize_t partition(Candidate* items, Py_ssize_t count, Py_ssize_t at) noexcept nogil:
    """Split around the item `at`, and return where that item ends.

    A block of items is compared, without a branch, before any of it moves.
    """
    cdef Candidate pivot = items[at]
    cdef Candidate* block = items
    cdef unsigned char offsets[256]
    cdef Py_ssize_t j, n_moving, length, n_before = 0
    items[at] = items[count - 1]
    while block < items + count - 1:
        length, n_moving = min(items + count - 1 - block, 256), 0
        for j in range(length):
            offsets[n_moving] = <unsigned char>j
            n_moving += precedes(block[j], pivot)
        for j in range(n_moving):
            items[n_before + j], block[offsets[j]] = block[offsets[j]], items[n_before + j]
        block, n_before = block + length, n_before + n_moving
    items[count - 1] = items[n_before]
    items[n_before] = pivot
    return n_before


cdef inline void bring_forward(Candidate* items, Py_ssize_t count, Py_ssize_t k) noexcept nogil:
    """Put the k-th item in its place, after all that precede it."""
    cdef Py_ssize_t place
    while count > 1:
        place = partition(items, count, pivot_for(items, count, k))
        if place == k - 1:
            return
        if place >= k:
            count = place
        else:
            items, count, k = items + place + 1, count - place - 1, k - place - 1


cdef inline double kth_key(
    Candidate* items, Py_ssize_t count, Py_ssize_t k, double high
) noexcept nogil:
    """The k-th smallest key, or a value short of the next. It is sought between 0 and `high`.

    Bisection only counts, which vectors do well. Where ties or outliers defeat it, the items move.
    """
    cdef double middle, low = 0
    cdef Py_ssize_t j, n_within
    if high == INFINITY:
        high = 0
        for j in range(count):
            high = max(high, items[j].key)
    for _ in range(BISECTIONS):
        middle, n_within = (low + high) / 2, 0
        for j in range(count):
            n_within += items[j].key <= middle
        if n_within == k:
            return middle
        low, high = (middle if n_within < k else low), (high if n_within < k else middle)
    bring_forward(items, count, k)
    return items[k - 1].key


cdef inline uint64_t bits_within(
    const Candidate* items, Py_ssize_t count, double limit
) noexcept nogil:
    """Which of the first 64 items, or of all if they are fewer, do not exceed the limit."""
    cdef uint64_t bits = 0
    cdef Py_ssize_t j
    for j in range(min(count, 64)):
        bits |= <uint64_t>(items[j].key <= limit) << j
    return bits


cdef inline Py_ssize_t keep_within(Candidate* items, Py_ssize_t count, double limit) noexcept nogil:
    """Drop the items above the limit, and count the rest."""
    cdef Py_ssize_t first, n_kept = 0
    cdef uint64_t bits
    for first in range(0, count, 64):
        bits = bits_within(items + first, count - first, limit)
        while bits:
            items[n_kept] = items[first + lowest_bit(bits)]
            bits &= bits - 1
            n_kept += 1
    return n_kept


cdef inline void write_sorted(
    Candidate* items, Py_ssize_t count, double* keys, Py_ssize_t* indices
) noexcept nogil:
    """Halve the items until they are few. Each of a few then counts those that precede it."""
    cdef double own_keys[FEW_ITEMS]
    cdef Py_ssize_t tags[FEW_ITEMS]
    cdef Py_ssize_t i, j, rank, half = count // 2
    if count > FEW_ITEMS:
        bring_forward(items, count, half)
        write_sorted(items, half, keys, indices)
        write_sorted(items + half, count - half, keys + half, indices + half)
        return
    for i in range(count):
        own_keys[i], tags[i] = items[i].key, items[i].index * FEW_ITEMS + i  # no two are equal
    for i in range(count):
        rank = 0
        for j in range(count):
            rank += precedes(Candidate(own_keys[j], tags[j]), Candidate(own_keys[i], tags[i]))
        keys[rank], indices[rank] = items[i].key, items[i].index
