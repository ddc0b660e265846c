# skcours: compile up to avx2
"""Search all the cuts "column j exceeds t" on columns that were sorted once.

A cut splits the rows into a *part*, which is a beginning of one of the column's arms, and the
*rest*, known by difference. So a search costs one step for each entry off the columns' modes.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint8_t
from libc.string cimport memset

from skcours._core.runtime.team cimport Team
from skcours._core.simd.vector cimport dot, squared_distance
from skcours._core.trees.columns cimport (
    HIGH,
    LOW,
    Arms,
    Columns,
    Entry,
    arm_of,
    entry_after,
    midpoint,
    n_entries,
)
from skcours._core.trees.node cimport crowding

import numpy as np

# Gains and class shares closer than this are ties, so that the order of a sum decides nothing.
cdef double TIE = 1e-12
# The rest's weight is a difference, which means nothing below this share of the total.
cdef double LEAST_WEIGHT = 1e-13
# Entries in one parallel task: some ten microseconds of work (spam).
cdef Py_ssize_t BLOCK_ENTRIES = 4096
# Doubles left between the threads' scratch rows, to keep them on separate cache lines.
cdef Py_ssize_t PADDING = 16


cdef struct Best:
    double gain
    Py_ssize_t cut


cdef struct Gap:
    double low, high


cdef struct Arm:
    # The next entry and the end of them; the next cut, the one to stop at, and the step between.
    const Entry* entry
    const Entry* stop
    Py_ssize_t cut, end, step


cdef inline bint advance(Arm* arm) noexcept nogil:
    """Pass one entry, and tell whether the next cut is reached."""
    arm.entry += 1
    return arm.entry == arm.stop or arm.entry[0] & 1


@cython.final
cdef class Cuts:
    """Every cut at the midpoint of two neighbouring values, numbered by column and by threshold.

    Parameters
    ----------
    X : ndarray, or canonical CSR or CSC matrix, of finite floats
    codes : ndarray of shape (n_rows,)
        Each row's class, below `n_classes`.
    """

    cdef readonly Py_ssize_t n_rows
    cdef Columns columns
    cdef Py_ssize_t n_classes, n_blocks, n_listed
    cdef const Py_ssize_t[::1] codes
    # Column j owns the cuts from cut_at[j], and those from high_at[j] are in its high arm.
    cdef Py_ssize_t[::1] cut_at, high_at, block_at
    cdef Team team

    # The search under way: weights that sum to 1, signed by the class if there are two.
    cdef double[::1] weights, totals, block_gain
    cdef Py_ssize_t[::1] block_cut
    cdef double[:, ::1] parts
    cdef uint8_t[::1] above

    def __init__(self, X, const Py_ssize_t[::1] codes, Py_ssize_t n_classes):
        self.columns = Columns(X)
        self.n_rows, self.codes, self.n_classes = codes.shape[0], codes, n_classes
        cdef Py_ssize_t j, n_blocked = 0, n_columns = self.columns.n_columns
        self.cut_at, self.high_at, self.block_at = np.zeros((3, n_columns + 1), np.intp)
        with nogil:
            for j in range(n_columns):
                self.count_cuts(j)
                if self.n_listed - n_blocked >= BLOCK_ENTRIES or j + 1 == n_columns:
                    self.n_blocks, n_blocked = self.n_blocks + 1, self.n_listed
                    self.block_at[self.n_blocks] = j + 1

        self.team = Team()
        self.weights, self.totals = np.empty(self.n_rows), np.empty(n_classes)
        self.block_gain, self.block_cut = np.empty(self.n_blocks), np.empty(self.n_blocks, np.intp)
        self.parts = np.empty((self.team.n_threads, n_classes + PADDING))
        self.above = np.empty(self.n_rows, np.uint8)

    cdef void count_cuts(self, Py_ssize_t j) noexcept nogil:
        """A cut follows each listed value, but for the last if no row is at the mode."""
        cdef Arms arms = self.columns.whole(j)
        cdef Py_ssize_t i, n_low = 0, n_cuts = -(n_entries(&arms) == self.n_rows)
        for i in range(n_entries(&arms)):
            n_cuts += arms.entries[i] & 1
            n_low += arms.entries[i] & (i < arms.size[<int>LOW])
        self.high_at[j] = self.cut_at[j] + min(n_low, n_cuts)
        self.cut_at[j + 1] = self.cut_at[j] + n_cuts
        self.n_listed += n_entries(&arms)

    cdef inline Arm arm(self, Py_ssize_t j, int side) noexcept nogil:
        cdef Arms arms = self.columns.whole(j)
        cdef const Entry* first = arm_of(&arms, side)
        cdef const Entry* stop = first + arms.size[side]
        if side == HIGH:
            return Arm(first, stop, self.cut_at[j + 1] - 1, self.high_at[j] - 1, -1)
        return Arm(first, stop, self.cut_at[j], self.high_at[j], 1)

    cdef Py_ssize_t column_of(self, Py_ssize_t cut) noexcept nogil:
        cdef Py_ssize_t j = 0, size = self.columns.n_columns
        while size > 1:
            j += size // 2 * (self.cut_at[j + size // 2] <= cut)
            size -= size // 2
        return j

    cdef Gap mark_above(self, Py_ssize_t cut, uint8_t[::1] above) noexcept nogil:
        """Write whether each row lies above a cut, and give the values on its two sides."""
        cdef Py_ssize_t j = self.column_of(cut), position = 0
        cdef int side = HIGH if cut >= self.high_at[j] else LOW
        cdef Arm arm = self.arm(j, side)
        memset(&above[0], side == LOW, self.n_rows)
        while arm.cut != cut + arm.step:
            above[arm.entry[0] >> 1] = side == HIGH
            arm.cut += arm.step * advance(&arm)
            position += 1
        cdef Arms arms = self.columns.whole(j)
        cdef Entry beyond = entry_after(&arms, self.n_rows, side, position)
        cdef double last = self.columns.value_of((arm.entry - 1)[0], j)
        cdef double other = self.columns.value_at(beyond, j)
        return Gap(min(last, other), max(last, other))

    def features(self, const Py_ssize_t[::1] cuts):
        """The column of X that each of these cuts tests."""
        return self.columns.features[np.searchsorted(self.cut_at, cuts, "right") - 1]

    def thresholds(self, const Py_ssize_t[::1] cuts):
        cdef Gap gap
        result = np.empty(cuts.shape[0])
        for k in range(cuts.shape[0]):
            gap = self.mark_above(cuts[k], self.above)
            result[k] = midpoint(gap.low, gap.high)
        return result

    def sides(self, const Py_ssize_t[::1] cuts):
        """Whether each row lies above each of these cuts, in shape (len(cuts), n_rows)."""
        result = np.empty((cuts.shape[0], self.n_rows), np.uint8)
        cdef uint8_t[:, ::1] above = result
        cdef Py_ssize_t k
        for k in range(cuts.shape[0]):
            self.mark_above(cuts[k], above[k])
        return result.view(bool)

    def edges(self, const double[::1] signed_weights):
        """For every cut, the sum of `signed_weights` above it less the sum below it."""
        result = np.empty(self.cut_at[self.columns.n_columns])
        cdef double[::1] edge = result
        cdef double part, total = np.sum(signed_weights)
        cdef Py_ssize_t j
        cdef int side
        cdef Arm arm
        with nogil:
            for j in range(self.columns.n_columns):
                for side in range(2):
                    arm, part = self.arm(j, side), 0
                    while arm.cut != arm.end:
                        part += signed_weights[arm.entry[0] >> 1]
                        edge[arm.cut] = arm.step * (total - 2 * part)
                        arm.cut += arm.step * advance(&arm)
        return result

    def best_stump(self, const double[::1] weights):
        """Find the cut of least weighted Gini impurity, for weights that sum to 1.

        Returns its column and threshold, the classes' shares below and above it, a record for
        `to_sklearn` (the sides' counts and weights, and the cut's `crowding`), and which rows
        the stump gets wrong. With no cut, or one class, the threshold is infinite.
        """
        shares_array, wrong_array = np.zeros((2, self.n_classes)), np.empty(self.n_rows, bool)
        cdef double[:, ::1] shares = shares_array
        cdef uint8_t[::1] wrong = wrong_array
        cdef Py_ssize_t i, cut, n_above = 0
        cdef Py_ssize_t answer[2]
        cdef double[2] masses = [0, 0]
        cdef Gap gap = Gap(INFINITY, INFINITY)
        with nogil:
            cut = self.best_cut(weights)
            if cut < 0:
                self.above[:] = 0
            else:
                gap = self.mark_above(cut, self.above)
            for i in range(self.n_rows):
                shares[self.above[i], self.codes[i]] += weights[i]
                n_above += self.above[i]
            for i in range(self.n_classes):
                masses[0] += shares[0, i]
                masses[1] += shares[1, i]
            if cut < 0:
                shares[1, :] = shares[0, :]
            for i in range(2):
                answer[i] = normalise(&shares[i, 0], self.n_classes)
            for i in range(self.n_rows):
                wrong[i] = answer[self.above[i]] != self.codes[i]
        counts, threshold = [self.n_rows - n_above, n_above], midpoint(gap.low, gap.high)
        if cut < 0:
            return 0, threshold, shares_array, (counts, masses, 0), wrong_array
        feature = self.columns.feature_of[self.column_of(cut)]
        record = counts, masses, crowding(gap.low, threshold, gap.high)
        return feature, threshold, shares_array, record, wrong_array

    cdef Py_ssize_t best_cut(self, const double[::1] weights) noexcept nogil:
        cdef Py_ssize_t i, n_present = 0
        cdef Best best = Best(-1, -1)
        self.totals[:] = 0
        for i in range(self.n_rows):
            self.totals[self.codes[i]] += weights[i]
            self.weights[i] = weights[i] * (2 * self.codes[i] - 1 if self.n_classes == 2 else 1)
        for i in range(self.n_classes):
            n_present += self.totals[i] > 0
        if n_present < 2:
            return -1
        # An entry takes about two nanoseconds.
        self.team.run(search_block, <void*>self, self.n_blocks, 2.0 * self.n_listed)
        for i in range(self.n_blocks):
            offer(&best, self.block_gain[i], self.block_cut[i])
        return best.cut


cdef Py_ssize_t normalise(double* shares, Py_ssize_t n_classes) noexcept nogil:
    """Scale a leaf's weights to sum to 1, make ties for the lead exact, and return the leader."""
    cdef double total = 0, largest = 0
    cdef Py_ssize_t k, leader = 0
    for k in range(n_classes):
        total += shares[k]
        largest = max(largest, shares[k])
    for k in range(n_classes - 1, -1, -1):
        if shares[k] >= largest - TIE * total:
            shares[k], leader = largest, k
        shares[k] /= total
    return leader


cdef inline void offer(Best* best, double gain, Py_ssize_t cut) noexcept nogil:
    """Keep the larger gain, and of two equal ones the earlier cut."""
    if gain > best.gain + TIE or (gain >= best.gain - TIE and cut < best.cut):
        best.gain, best.cut = max(gain, best.gain), cut


cdef void search_block(void* cuts, Py_ssize_t block, int thread) noexcept nogil:
    cdef Best best = Best(-1, -1)
    cdef Py_ssize_t j
    cdef int side
    for j in range((<Cuts>cuts).block_at[block], (<Cuts>cuts).block_at[block + 1]):
        for side in range(2):
            if (<Cuts>cuts).n_classes == 2:
                scan_two_classes(<Cuts>cuts, (<Cuts>cuts).arm(j, side), &best)
            else:
                scan_classes(<Cuts>cuts, (<Cuts>cuts).arm(j, side), thread, &best)
    (<Cuts>cuts).block_gain[block], (<Cuts>cuts).block_cut[block] = best.gain, best.cut


cdef inline void scan_classes(Cuts cuts, Arm arm, int thread, Best* best) noexcept nogil:
    """The Gini impurity is 1 less the gain, Σ_sides Σ_classes weight² / the side's weight.

    Running sums bound each gain from above. Only a cut that may be the best gets the exact sums.
    """
    cdef double* part = &cuts.parts[thread, 0]
    cdef double* totals = &cuts.totals[0]
    cdef double term, rest, bound, gain, weight = 0, squares = 0, cross = 0
    cdef double all_squares = dot(totals, totals, cuts.n_classes)
    cdef double rounding = 4 * DBL_EPSILON * (cuts.n_rows + cuts.n_classes)
    cdef const Py_ssize_t* codes = &cuts.codes[0]
    cdef const double* weights = &cuts.weights[0]
    cdef Py_ssize_t k
    memset(part, 0, cuts.n_classes * sizeof(double))
    while arm.cut != arm.end:
        term, k = weights[arm.entry[0] >> 1], codes[arm.entry[0] >> 1]
        # Invariant: squares == Σ part², and cross == Σ part totals.
        squares += term * (2 * part[k] + term)
        cross += term * totals[k]
        part[k] += term
        weight += term
        if not advance(&arm):
            continue
        rest = max(1 - weight, LEAST_WEIGHT)
        bound = squares * rest + (all_squares - 2 * cross + squares + rounding) * weight
        if bound >= (best.gain - TIE) * weight * rest:
            gain = dot(part, part, cuts.n_classes) / weight
            offer(best, gain + squared_distance(totals, part, cuts.n_classes) / rest, arm.cut)
        arm.cut += arm.step


cdef inline void scan_two_classes(Cuts cuts, Arm arm, Best* best) noexcept nogil:
    """Here the gain, doubled and less 1, is Σ_sides (signed weight)² / weight: two sums do."""
    cdef double total = cuts.totals[1] - cuts.totals[0]
    cdef double part = 0, weight = 0, term, rest, scaled_gain
    while arm.cut != arm.end:
        term = cuts.weights[arm.entry[0] >> 1]
        part += term
        weight += fabs(term)
        if not advance(&arm):
            continue
        rest = max(1 - weight, LEAST_WEIGHT)
        scaled_gain = part * part * rest + (total - part) * (total - part) * weight
        if scaled_gain >= (best.gain - TIE) * weight * rest:
            offer(best, scaled_gain / (weight * rest), arm.cut)
        arm.cut += arm.step
