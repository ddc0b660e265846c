# skcours: compile up to avx2
"""The impurities of CART, and the gain of each cut.

The Gini index and the squared error are both variances. If a part of weight w, in a node of weight
W, has the sum s of deviations from the node's mean, splitting it off gains |s|² W / (w (W - w)).
"""

cimport cython
from libc.math cimport M_LN2, NAN, fabs, isnan, log
from libc.stdint cimport int32_t
from libc.string cimport memmove, memset

from skcours._core.simd.vector cimport dot, largest_size

import numpy as np

cdef enum:
    # So many entries of one value are added without a look at the cuts.
    RUN = 16
    # Cuts are sifted so many at a time, which keeps them in the first cache.
    BATCH = 256

# Below this share of a node's weight, a running sum of squares has lost too many digits.
cdef double SMALL_REST = 1e-6
# A node's targets are centred anew when its variance is less than this share of the sums that it
# was found from.
cdef double STALE = 1.0 / 64


cdef class Criterion:
    """The targets of one tree, and what they say of one node at a time.

    A subclass gives `add` and `gain`, from which `rate` follows, and may have a quicker `rate`.
    """

    def __cinit__(self):
        self.arena, self.only_class, self.averages = Arena(), -1, True

    cdef void summarise(self, const uint32_t* rows, Py_ssize_t n) noexcept nogil:
        """Make these rows the node. `memo` is what its parent handed down."""

    cdef void hand_down(
        self, const uint32_t* rows, Py_ssize_t n, Memo* smaller, Memo* larger
    ) noexcept nogil:
        """Fill the memos of the node's children, of which the smaller has these rows."""

    cdef void write_value(self, double* value) noexcept nogil:
        """The `n_values` numbers that the node predicts."""

    cdef double target(self, Py_ssize_t row) noexcept nogil:
        """The number by whose mean the categories of a column are ordered."""
        return 0

    cdef void add(self, const Entry* entries, Py_ssize_t n, double* sums) noexcept nogil:
        """Put rows in the part."""

    cdef double gain(self, const double* sums, double weight, double* values) noexcept nogil:
        """The part's gain, or NaN if it is not allowed. `values` gets its own and the rest's."""
        return NAN

    cdef void clear(self, const Part* part, double* sums) noexcept nogil:
        memset(sums, 0, self.n_sums * sizeof(double))

    cdef Py_ssize_t rate(self, const Part* part, Cuts* cuts) noexcept nogil:
        """Fill `cuts`, and count them. Several threads may call it at once."""
        cdef Py_ssize_t i, n_added = 0, count = 0
        cdef double gain, weight = 0
        cdef double[2] values
        self.add(part.fixed, part.n_fixed, cuts.sums)
        for i in range(part.n_fixed):
            weight += self.weights[part.fixed[i] >> 1]
        for i in range(1, part.most + 1):
            weight += self.weights[part.entries[i - 1] >> 1]
            if i >= part.least and is_cut(part, i) and weight < self.weight:
                self.add(part.entries + n_added, i - n_added, cuts.sums)
                gain, n_added = self.gain(cuts.sums, weight, values), i
                cuts.positions[count], cuts.weights[count] = i, weight
                cuts.gains[count] = max(gain, 0)
                if self.tells_values:
                    cuts.part_values[count], cuts.rest_values[count] = values[0], values[1]
                count += not isnan(gain)
        self.clear(part, cuts.sums)
        return count


cdef struct Deviation:
    # A row's weight, and that times its deviation.
    double weight, sum


cdef inline Deviation add_up(
    const Deviation* rows, const Entry* entries, Py_ssize_t n, Deviation total
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        total.weight += rows[entries[i] >> 1].weight
        total.sum += rows[entries[i] >> 1].sum
    return total


cdef inline bint any_change(const Entry* run) noexcept nogil:
    cdef Entry bits = 0
    cdef int i
    for i in range(RUN):
        bits |= run[i]
    return bits & 1


cdef inline Deviation add_run(
    const Deviation* rows, const Entry* run, Deviation total
) noexcept nogil:
    """`add_up` in four sums, which do not wait for one another."""
    cdef Deviation part
    cdef int i
    for i in range(4):
        part = add_up(rows, run + i * (RUN // 4) + 1, RUN // 4 - 1, rows[run[i * (RUN // 4)] >> 1])
        total = Deviation(total.weight + part.weight, total.sum + part.sum)
    return total


cdef inline Py_ssize_t rate_variance(
    const Deviation* rows, double node_weight, double mean, const Part* part, Cuts* cuts
) noexcept nogil:
    """The cuts of one numeric target. Each step writes one, and keeps it if the value changes."""
    cdef Deviation total = add_up(rows, part.fixed, part.n_fixed, Deviation(0, 0))
    total = add_up(rows, part.entries, part.least, total)
    cdef Py_ssize_t i, count = 0, n_kept = 0
    cdef const Entry* entries = part.entries
    cdef Cuts found = cuts[0]
    cdef Entry entry
    cdef double best = 0
    cdef Py_ssize_t start = part.least, end
    while start < part.most:
        end = min(start + RUN, part.most)
        if end - start == RUN and not any_change(entries + start):
            total = add_run(rows, entries + start, total)
        else:
            for i in range(start, end):
                entry = entries[i]
                found.positions[count], found.weights[count] = i, total.weight
                found.gains[count] = total.sum
                count += entry & 1
                total.weight += rows[entry >> 1].weight
                total.sum += rows[entry >> 1].sum
            if count - n_kept >= BATCH:
                sums_to_gains(cuts, n_kept, count, node_weight, mean)
                count = n_kept = sift(cuts, n_kept, count, part, node_weight, &best)
        start = end
    found.positions[count], found.weights[count] = part.most, total.weight
    found.gains[count] = total.sum
    count += is_cut(part, part.most)
    sums_to_gains(cuts, n_kept, count, node_weight, mean)
    return count


cdef inline void sums_to_gains(
    Cuts* cuts, Py_ssize_t first, Py_ssize_t end, double node_weight, double mean
) noexcept nogil:
    cdef double* gains = cuts.gains
    cdef const double* weights = cuts.weights
    cdef Py_ssize_t i
    for i in range(first, end):
        gains[i] -= mean * weights[i]
        gains[i] *= gains[i] / (weights[i] * (node_weight - weights[i]))


cdef Py_ssize_t sift(
    Cuts* cuts, Py_ssize_t first, Py_ssize_t end, const Part* part, double node_weight, double* best
) noexcept nogil:
    """Drop the cuts before `first` or those from it on, if the others beat them all.

    `best` is the largest gain so far. Returns how many cuts are left.
    """
    cdef Py_ssize_t n = end - first, start = first, stop = end
    skip_light_cuts(cuts, part, node_weight, &start, &stop)
    cdef double earlier = best[0], later = largest_size(cuts.gains + start, stop - start)
    best[0] = max(earlier, later)
    if later < earlier - part.tie:
        return first
    if later <= earlier + part.tie:
        return end
    memmove(cuts.positions, cuts.positions + first, n * sizeof(uint32_t))
    memmove(cuts.weights, cuts.weights + first, n * sizeof(double))
    memmove(cuts.gains, cuts.gains + first, n * sizeof(double))
    return n


cdef class SquaredError(Criterion):
    """The variance of one target, `y`, which may be rewritten between two trees.

    Targets are centred and scaled before they are summed. A node keeps its parent's centre while
    that costs no accuracy, and its sums are then those of its parent less its sibling's.
    """

    cdef const double[::1] y
    cdef Deviation* deviations
    # The mean deviation.
    cdef double shift

    def __init__(self, y):
        self.y, self.n_rows = y, len(y)
        self.n_outputs = self.n_values = self.n_sums = 1
        self.deviations = <Deviation*>self.arena.empty(self.n_rows, sizeof(Deviation))

    cdef void summarise(self, const uint32_t* rows, Py_ssize_t n) noexcept nogil:
        cdef Memo* memo = &self.memo
        self.is_pure = False
        if not is_fresh(memo):
            self.is_pure = not self.centre(rows, n)
        self.weight, self.shift = memo.weight, memo.sum / memo.weight
        self.largest_gain = max(memo.squares - memo.sum * self.shift, 0) / memo.weight
        self.gain_unit = memo.weight / memo.scale / memo.scale
        self.impurity = self.largest_gain / memo.scale / memo.scale

    cdef bint centre(self, const uint32_t* rows, Py_ssize_t n) noexcept nogil:
        """Write the rows' deviations from their mean, unless all are equal."""
        cdef Py_ssize_t i
        cdef const double* y = &self.y[0]
        cdef const double* weights = self.weights
        cdef double pivot = y[rows[0]], total = 0, offset = 0, spread = 0
        for i in range(n):
            total += weights[rows[i]]
            offset += weights[rows[i]] * (y[rows[i]] - pivot)
            spread += fabs(y[rows[i]] - pivot)
        self.memo = Memo(pivot + offset / total, 1 / max(spread, 1e-300), total, 0, 0, total, 0)
        if spread:
            self.add_deviations(rows, n, &self.memo, True)
            self.memo.outer_squares = self.memo.squares
        return spread != 0

    cdef inline void add_deviations(
        self, const uint32_t* rows, Py_ssize_t n, Memo* memo, bint writes
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef const double* y = &self.y[0]
        cdef const double* weights = self.weights
        cdef Deviation* deviations = self.deviations
        cdef Memo sums = Memo(memo.pivot, memo.scale, 0, 0, 0, 0, 0)
        cdef double weight, deviation
        for i in range(n):
            weight, deviation = weights[rows[i]], (y[rows[i]] - sums.pivot) * sums.scale
            if writes:
                deviations[rows[i]] = Deviation(weight, weight * deviation)
            sums.weight += weight
            sums.sum += weight * deviation
            sums.squares += weight * deviation * deviation
        memo.weight, memo.sum, memo.squares = sums.weight, sums.sum, sums.squares

    cdef void hand_down(
        self, const uint32_t* rows, Py_ssize_t n, Memo* smaller, Memo* larger
    ) noexcept nogil:
        smaller[0] = larger[0] = self.memo
        self.add_deviations(rows, n, smaller, False)
        smaller.outer_weight, smaller.outer_squares = smaller.weight, smaller.squares
        larger.weight -= smaller.weight
        larger.sum -= smaller.sum
        larger.squares -= smaller.squares

    cdef void write_value(self, double* value) noexcept nogil:
        value[0] = self.memo.pivot + self.shift / self.memo.scale

    cdef double target(self, Py_ssize_t row) noexcept nogil:
        return self.y[row] - self.memo.pivot

    cdef Py_ssize_t rate(self, const Part* part, Cuts* cuts) noexcept nogil:
        if self.tells_values:
            return Criterion.rate(self, part, cuts)
        return rate_variance(self.deviations, self.weight, self.shift, part, cuts)

    cdef void add(self, const Entry* entries, Py_ssize_t n, double* sums) noexcept nogil:
        sums[0] += add_up(self.deviations, entries, n, Deviation(0, 0)).sum

    cdef double gain(self, const double* sums, double weight, double* values) noexcept nogil:
        cdef double rest = self.weight - weight, deviation = sums[0] - weight * self.shift
        values[0] = self.memo.pivot + (self.shift + deviation / weight) / self.memo.scale
        values[1] = self.memo.pivot + (self.shift - deviation / rest) / self.memo.scale
        return deviation * deviation / (weight * rest)


cdef inline bint is_fresh(const Memo* memo) noexcept nogil:
    return memo.weight > STALE * memo.outer_weight and (
        memo.squares - memo.sum * memo.sum / memo.weight > STALE * memo.outer_squares > 1e-200
    )


@cython.final
cdef class TwoClassGini(SquaredError):
    """Twice the variance of a `y` of zeros and ones."""

    cdef const uint32_t* rows
    cdef Py_ssize_t size

    def __init__(self, y):
        super().__init__(y)
        self.n_values = 2

    cdef void summarise(self, const uint32_t* rows, Py_ssize_t n) noexcept nogil:
        SquaredError.summarise(self, rows, n)
        self.rows, self.size = rows, n
        self.impurity, self.gain_unit = 2 * self.impurity, 2 * self.gain_unit
        self.only_class = <Py_ssize_t>self.memo.pivot if self.is_pure else -1

    cdef void write_value(self, double* value) noexcept nogil:
        """From the rows themselves, so that classes of equal weight get equal shares."""
        cdef Py_ssize_t i
        cdef double first = 0, second = 0
        for i in range(self.size):
            first += self.weights[self.rows[i]] * (1 - self.y[self.rows[i]])
            second += self.weights[self.rows[i]] * self.y[self.rows[i]]
        value[0], value[1] = first / (first + second), second / (first + second)


@cython.final
cdef class SquaredErrors(Criterion):
    """The mean variance of the columns of `y`, which each node centres and scales."""

    cdef const double[:, ::1] y
    # For each output the mean is pivot + shift, which holds more digits than one number.
    cdef double* pivots
    cdef double* shifts
    cdef double scale

    def __init__(self, y):
        self.y = y
        self.n_rows, self.n_outputs = y.shape
        self.n_values = self.n_sums = self.n_outputs
        self.shifts = <double*>self.arena.empty(self.n_outputs, sizeof(double))

    cdef void summarise(self, const uint32_t* rows, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i, k, width = self.n_outputs
        cdef double weight, deviation, total = 0, spread = 0, squares = 0
        cdef const double* y
        self.pivots = <double*>&self.y[rows[0], 0]
        memset(self.shifts, 0, width * sizeof(double))
        for i in range(n):
            y, weight = &self.y[rows[i], 0], self.weights[rows[i]]
            total += weight
            for k in range(width):
                self.shifts[k] += weight * (y[k] - self.pivots[k])
                spread += fabs(y[k] - self.pivots[k])
        for k in range(width):
            self.shifts[k] /= total
        self.weight, self.is_pure, self.scale = total, spread == 0, 1 / max(spread, 1e-300)
        for i in range(n):
            y, weight = &self.y[rows[i], 0], self.weights[rows[i]]
            for k in range(width):
                deviation = (y[k] - self.pivots[k] - self.shifts[k]) * self.scale
                squares += weight * deviation * deviation
        self.largest_gain, self.gain_unit = squares / total, total / width / self.scale / self.scale
        self.impurity = squares / total / width / self.scale / self.scale

    cdef void write_value(self, double* value) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            value[k] = self.pivots[k] + self.shifts[k]

    cdef void add(self, const Entry* entries, Py_ssize_t n, double* sums) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef double weight
        cdef const double* y
        for i in range(n):
            y, weight = &self.y[entries[i] >> 1, 0], self.weights[entries[i] >> 1] * self.scale
            for k in range(self.n_outputs):
                sums[k] += weight * (y[k] - self.pivots[k] - self.shifts[k])

    cdef double gain(self, const double* sums, double weight, double* values) noexcept nogil:
        return dot(sums, sums, self.n_outputs) / (weight * (self.weight - weight))


cdef inline double x_log(double x, double y) noexcept nogil:
    return x * log(y) if x > 0 else 0


@cython.final
cdef class Poisson(Criterion):
    """Half the Poisson deviance. A side whose targets are all zero is not allowed."""

    cdef const double[:, ::1] y
    # For each output, the sum of the targets, then the number of positive ones. So in a part.
    cdef double* totals

    def __init__(self, y):
        self.y = y
        self.n_rows, self.n_outputs = y.shape
        self.n_values, self.n_sums = self.n_outputs, 2 * self.n_outputs
        self.totals = <double*>self.arena.empty(self.n_sums, sizeof(double))
        self.gain_unit = 1.0 / self.n_outputs

    cdef void summarise(self, const uint32_t* rows, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef Entry entry
        cdef double y, mean, deviance = 0
        memset(self.totals, 0, self.n_sums * sizeof(double))
        self.weight, self.is_pure = 0, True
        for i in range(n):
            entry = rows[i] << 1
            self.weight += self.weights[rows[i]]
            self.add(&entry, 1, self.totals)
        for k in range(self.n_outputs):
            mean = self.totals[2 * k] / self.weight
            for i in range(n):
                y = self.y[rows[i], k]
                self.is_pure &= y == self.y[rows[0], k]
                deviance += self.weights[rows[i]] * (x_log(y, y / mean) - (y - mean))
        self.largest_gain = 0 if self.is_pure else max(deviance, 0)
        self.impurity = self.largest_gain / self.weight / self.n_outputs

    cdef void write_value(self, double* value) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            value[k] = self.totals[2 * k] / self.weight

    cdef double target(self, Py_ssize_t row) noexcept nogil:
        return self.y[row, 0]

    cdef void add(self, const Entry* entries, Py_ssize_t n, double* sums) noexcept nogil:
        cdef Py_ssize_t i, k, row
        for i in range(n):
            row = entries[i] >> 1
            for k in range(self.n_outputs):
                sums[2 * k] += self.weights[row] * self.y[row, k]
                sums[2 * k + 1] += self.y[row, k] > 0

    cdef double gain(self, const double* sums, double weight, double* values) noexcept nogil:
        cdef Py_ssize_t k
        cdef double mean, part, rest, gain = 0
        for k in range(self.n_outputs):
            if not 0 < sums[2 * k + 1] < self.totals[2 * k + 1]:
                return NAN
            part, rest = sums[2 * k], self.totals[2 * k] - sums[2 * k]
            mean = self.totals[2 * k] / self.weight
            values[0], values[1] = part / weight, rest / (self.weight - weight)
            gain += x_log(part, values[0] / mean) + x_log(rest, values[1] / mean)
        return gain


cdef class Classes(Criterion):
    """The weight of each class. Only those that a node holds cost it anything.

    `codes` has shape (n_rows, n_outputs). Class c of output k has the code k * n_classes + c.
    """

    cdef const int32_t[:, ::1] codes
    cdef double* totals
    cdef int32_t* present
    cdef Py_ssize_t n_present

    def __init__(self, codes, Py_ssize_t n_classes):
        self.codes = codes
        self.n_rows, self.n_outputs = codes.shape
        self.n_values = self.n_sums = self.n_outputs * n_classes
        self.totals = <double*>self.arena.zeros(self.n_values, sizeof(double))
        self.present = <int32_t*>self.arena.empty(self.n_values + 1, sizeof(int32_t))

    cdef void summarise(self, const uint32_t* rows, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i, k, code, n_present = 0, width = self.n_outputs
        cdef double weight, total = 0
        cdef double* totals = self.totals
        cdef const double* weights = self.weights
        cdef const int32_t* codes = &self.codes[0, 0]
        cdef int32_t* present = self.present
        self.clear(NULL, totals)
        for k in range(width):
            total = 0
            for i in range(n):
                code, weight = codes[rows[i] * width + k], weights[rows[i]]
                present[n_present] = code
                n_present += totals[code] == 0
                totals[code] += weight
                total += weight
        self.weight, self.n_present, self.is_pure = total, n_present, n_present == width
        self.only_class = present[0] if n_present == 1 else -1

    cdef void write_value(self, double* value) noexcept nogil:
        cdef Py_ssize_t i
        memset(value, 0, self.n_values * sizeof(double))
        for i in range(self.n_present):
            value[self.present[i]] = self.totals[self.present[i]] / self.weight

    cdef double target(self, Py_ssize_t row) noexcept nogil:
        return self.codes[row, 0]

    cdef void add(self, const Entry* entries, Py_ssize_t n, double* sums) noexcept nogil:
        cdef Py_ssize_t i, k
        for k in range(self.n_outputs):
            for i in range(n):
                sums[self.codes[entries[i] >> 1, k]] += self.weights[entries[i] >> 1]

    cdef void clear(self, const Part* part, double* sums) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_present):
            sums[self.present[i]] = 0


cdef inline Py_ssize_t count_changes(const Part* part) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t count = 0
    for i in range(part.most):
        count += part.entries[i] & 1
    return count


@cython.final
cdef class Gini(Classes):
    """The Gini index."""

    cdef double squared_shares

    cdef void summarise(self, const uint32_t* rows, Py_ssize_t n) noexcept nogil:
        Classes.summarise(self, rows, n)
        cdef Py_ssize_t i
        cdef double share, unit = 1 / self.weight
        self.squared_shares = self.largest_gain = 0
        for i in range(0 if self.is_pure else self.n_present):
            share = self.totals[self.present[i]] * unit
            self.squared_shares += share * share
            self.largest_gain += share * (self.weight - self.totals[self.present[i]]) * unit
        self.impurity = self.largest_gain / self.n_outputs
        self.gain_unit = self.weight / self.n_outputs

    cdef double gain(self, const double* sums, double weight, double* values) noexcept nogil:
        cdef Py_ssize_t i
        cdef double deviation, squares = 0, share = weight / self.weight
        for i in range(self.n_present):
            deviation = sums[self.present[i]] - share * self.totals[self.present[i]]
            squares += deviation * deviation
        return squares / (weight * (self.weight - weight))

    cdef Py_ssize_t rate(self, const Part* part, Cuts* cuts) noexcept nogil:
        cdef Py_ssize_t count
        if self.n_outputs == 1 and not part.n_fixed:
            if part.most > RUN and count_changes(part) * (self.n_present + RUN) < 2 * part.most:
                return self.rate_by_runs(part, cuts)
            count = self.rate_by_squares(part, cuts)
            if not count or self.weight - cuts.weights[count - 1] > SMALL_REST * self.weight:
                return count
        return Criterion.rate(self, part, cuts)

    cdef Py_ssize_t rate_by_runs(self, const Part* part, Cuts* cuts) noexcept nogil:
        """Where cuts are few, a row costs only one addition, and a cut visits all the classes."""
        cdef Py_ssize_t i, count = 0, least = part.least, most = part.most
        cdef const Entry* entries = part.entries
        cdef const int32_t* codes = &self.codes[0, 0]
        cdef const double* weights = self.weights
        cdef double* sums = cuts.sums
        cdef double weight = 0
        for i in range(1, most + 1):
            sums[codes[entries[i - 1] >> 1]] += weights[entries[i - 1] >> 1]
            weight += weights[entries[i - 1] >> 1]
            if is_cut(part, i) and i >= least:
                cuts.positions[count], cuts.weights[count] = i, weight
                cuts.gains[count] = self.gain(sums, weight, NULL)
                count += 1
        self.clear(part, sums)
        return count

    cdef Py_ssize_t rate_by_squares(self, const Part* part, Cuts* cuts) noexcept nogil:
        """|s|² from running sums, so that a row costs the same however many classes there are."""
        cdef Py_ssize_t i, code, count = 0, least = part.least
        cdef double weight = 0, squares = 0, overlap = 0, own, before, node_weight = self.weight
        cdef double squared_shares = self.squared_shares, factor = 2 / node_weight
        cdef const Entry* entries = part.entries
        cdef const int32_t* codes = &self.codes[0, 0]
        cdef const double* weights = self.weights
        cdef const double* totals = self.totals
        cdef Cuts found = cuts[0]
        for i in range(part.most):
            count += entries[i] & (i >= least)
            code, own = codes[entries[i] >> 1], weights[entries[i] >> 1]
            before = found.sums[code]
            found.sums[code] = before + own
            squares += own * (2 * before + own)
            weight += own
            overlap += own * totals[code]
            found.positions[count], found.weights[count] = i + 1, weight
            found.gains[count] = squares + weight * (weight * squared_shares - factor * overlap)
        count += is_cut(part, part.most)
        for i in range(count):
            found.gains[i] = max(found.gains[i], 0) / (
                found.weights[i] * (node_weight - found.weights[i])
            )
        self.clear(part, found.sums)
        return count


@cython.final
cdef class Entropy(Classes):
    """Shannon's entropy, in bits."""

    # x log x of the whole numbers, which is what weights mostly are.
    cdef const double[::1] table

    def __init__(self, codes, Py_ssize_t n_classes):
        super().__init__(codes, n_classes)
        numbers = np.arange(self.n_rows + 1.0)
        self.table = numbers * np.log(np.maximum(numbers, 1))
        self.gain_unit = 1 / M_LN2 / self.n_outputs

    cdef inline double x_log_x(self, double x) noexcept nogil:
        if 0 <= x < self.table.shape[0] and x == <Py_ssize_t>x:
            return self.table[<Py_ssize_t>x]
        return x_log(x, x)

    cdef void summarise(self, const uint32_t* rows, Py_ssize_t n) noexcept nogil:
        Classes.summarise(self, rows, n)
        cdef Py_ssize_t i
        cdef double total
        self.largest_gain = 0
        for i in range(0 if self.is_pure else self.n_present):
            total = self.totals[self.present[i]]
            self.largest_gain += x_log(total, self.weight / total)
        self.impurity = self.largest_gain * self.gain_unit / self.weight

    cdef double gain(self, const double* sums, double weight, double* values) noexcept nogil:
        cdef Py_ssize_t i
        cdef double part, left = self.x_log_x(weight) + self.x_log_x(self.weight - weight)
        left *= self.n_outputs
        for i in range(self.n_present):
            part = sums[self.present[i]]
            left -= self.x_log_x(part) + self.x_log_x(self.totals[self.present[i]] - part)
        if self.tells_values:
            values[0] = sums[1] / weight
            values[1] = (self.totals[1] - sums[1]) / (self.weight - weight)
        return self.largest_gain - left
