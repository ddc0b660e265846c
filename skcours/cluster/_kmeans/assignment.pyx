"""Keep each row with its nearest centre while the centres move.

A row is searched again only when the centres have drifted far enough to use up the margin between
its two nearest: Hamerly, "Making k-means even faster", SIAM International Conference on Data
Mining (2010). The search may run in float32 or in bytes, with a bound on its error, and float64
decides whatever falls within that bound. Equal distances go to the lower centre.

Late in a run most centres stand still. A row of theirs can only be lost to one that has moved, so
it meets those alone, unless one of them comes close.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from skcours._core.pairwise.matrix cimport PairwiseMatrix, Selection
from skcours._core.pairwise.rows cimport RowSet, Rows, quantisation_error, row_add
from skcours._core.pairwise.tiles cimport Tile, round_up, strip_width
from skcours._core.simd.vector cimport dot, squared_distance
from skcours.cluster._kmeans.distance cimport (
    ErrorBound, distance_to, error_at, error_bound, rounded_up,
)

import numpy as np

from skcours._core.kernels.kernel import Kernel


cdef extern from "skcours/cluster/_kmeans/nearest.h" nogil:
    enum: POSITIONS
    ctypedef struct TwoSmallest:
        double first
        double second
        Py_ssize_t position
    TwoSmallest two_smallest "sk_two_smallest"(const void* line, Py_ssize_t width)
    Py_ssize_t list_within "sk_list_within"(
        const void* line, Py_ssize_t width, double limit, int32_t* positions, double* least_other)


# Rows are searched this many at a time, which bounds the scratch memory.
cdef Py_ssize_t BATCH_ROWS = 65536, BATCH_DISTANCES = 1 << 20
# The sums follow the moves. They are added up afresh when that has cancelled this much of them.
cdef double CANCELLATION = 1e-4


cdef struct Search:
    const RowSet* rows
    const RowSet* centres
    const Py_ssize_t* stale  # the rows whose margin is used up
    TwoSmallest* found  # for each of those
    Py_ssize_t n_columns
    ErrorBound error
    # Row i keeps its centre c while max_drift[i] > drift[c].
    double* max_drift
    const double* drift
    # It is at most reach[i] + travel[c] away from that centre.
    double* reach
    const double* travel
    # For a search in bytes: its `quantisation_error` at norm 1, and for each stale row its rounded
    # distances to all the centres. These are many ties, and not all of them are worth measuring.
    double byte_error
    double max_norm  # of the centres
    float* rounded


cdef TwoSmallest search_among_ties(
    Search* search, Py_ssize_t i, float* rounded, double limit, double error
) noexcept nogil:
    """Measure the centres whose rounded distance is within the limit. The second is a bound."""
    cdef TwoSmallest found = TwoSmallest(INFINITY, INFINITY, 0)
    cdef Py_ssize_t j, c
    cdef double distance, nearest_other
    cdef int32_t* ties = <int32_t*>rounded  # the list overwrites only what has been read
    for j in range(list_within(rounded, search.n_columns, limit, ties, &nearest_other)):
        c = min(ties[j], search.centres.n_rows - 1)
        distance = distance_to(search.rows, i, search.centres, c)
        if distance < found.first:
            found = TwoSmallest(distance, found.first, c)
        elif distance < found.second:
            found.second = distance
    found.second = min(found.second, nearest_other - error)
    return found


cdef TwoSmallest search_exactly(Search* search, Py_ssize_t i) noexcept nogil:
    cdef TwoSmallest found = TwoSmallest(INFINITY, INFINITY, 0)
    cdef Py_ssize_t c
    cdef double distance
    for c in range(search.centres.n_rows):
        distance = distance_to(search.rows, i, search.centres, c)
        if distance < found.first:
            found = TwoSmallest(distance, found.first, c)
        elif distance < found.second:
            found.second = distance
    return found


cdef inline double byte_error_at(const Search* search, double norm) noexcept nogil:
    return search.byte_error * sqrt(norm) if search.byte_error else 0


cdef inline void confirm_nearest(Search* search, Py_ssize_t position) noexcept nogil:
    """Make sure of the nearest centre of a stale row, and note how long it must stay so."""
    cdef Py_ssize_t i = search.stale[position]
    cdef TwoSmallest* found = search.found + position
    cdef double norm = search.rows.norms[i], error = byte_error_at(search, norm)
    cdef double upper = found.first + error_at(search.error, norm, found.first) + error
    cdef double lower = found.second - error_at(search.error, norm, found.second) - error
    if not lower > upper:
        if search.rounded == NULL:
            found[0] = search_exactly(search, i)
        else:
            error += 2 * error_at(search.error, norm, upper + error + search.max_norm)
            found[0] = search_among_ties(
                search, i, search.rounded + position * search.n_columns, upper + error, error
            )
        upper, lower = found.first * (1 + 1e-10), max(found.second, 0)
    search.max_drift[i] = search.drift[found.position] + (sqrt(lower) - sqrt(upper))
    search.reach[i] = sqrt(upper) - search.travel[found.position]


cdef void keep_nearest(
    void* context, Tile* tile, Py_ssize_t first_row, Py_ssize_t n_rows, Py_ssize_t first_column
) noexcept nogil:
    cdef TwoSmallest* found = (<Search*>context).found + first_row
    cdef Py_ssize_t line
    cdef double least
    for line in range(n_rows):
        if tile.single:
            least = two_smallest(<float*>tile.values + line * tile.stride, tile.width).first
        else:
            least = two_smallest(<double*>tile.values + line * tile.stride, tile.width).first
        found[line].first = min(least, found[line].first) if first_column > 0 else least


cdef void keep_two_nearest(
    void* context, Tile* tile, Py_ssize_t first_row, Py_ssize_t n_rows, Py_ssize_t first_column
) noexcept nogil:
    cdef Search* search = <Search*>context
    cdef TwoSmallest* found = search.found + first_row
    cdef TwoSmallest new
    cdef Py_ssize_t line
    cdef bint closer
    for line in range(n_rows):
        if tile.single:
            new = two_smallest(<float*>tile.values + line * tile.stride, tile.width)
        else:
            new = two_smallest(<double*>tile.values + line * tile.stride, tile.width)
        if first_column > 0:
            closer = new.first < found[line].first
            new.second = min(min(new.second, found[line].second), max(new.first, found[line].first))
            new.first = min(new.first, found[line].first)
            new.position = found[line].position + closer * (
                first_column + new.position - found[line].position
            )
        found[line] = new
        if search.rounded != NULL:
            memcpy(
                search.rounded + (first_row + line) * search.n_columns + first_column,
                <float*>tile.values + line * tile.stride, tile.n_columns * sizeof(float),
            )
    if first_column + tile.n_columns == search.n_columns:
        for line in range(n_rows):
            confirm_nearest(search, first_row + line)


@cython.final
cdef class Assignment:
    """The nearest centre of each row, and the sums over each cluster.

    Parameters
    ----------
    rows : Rows
        In float64, or dense in the float32 in which they were given.
    search_rows : Rows
        The same rows, in the type of the search.
    weights : ndarray of shape (n_rows,)
    n_clusters : int

    Attributes
    ----------
    labels : ndarray of shape (n_rows,)
    sums, masses : ndarray of shapes (n_clusters, n_features) and (n_clusters,)
        Each cluster's sum of weight * row, and of weight. They change in place.
    inertia : float
        The weighted sum of squared distances to the nearest centres.
    """

    cdef readonly object labels, sums, masses
    cdef readonly double inertia

    cdef Rows rows, centres, search_centres
    cdef PairwiseMatrix pairwise
    cdef const double[::1] weights
    cdef int32_t[::1] label_of
    cdef double[:, ::1] sum_of
    cdef double[::1] mass_of, max_drift, drift, last_drift, reach, travel, shifts
    # Each cluster's sum of weight * squared norm, and that of the rows which have left it.
    cdef double[::1] square_sums, squares_removed
    cdef Py_ssize_t[::1] stale, settled, moved
    cdef Py_ssize_t n_moved
    cdef char[::1] found
    cdef float[::1] rounded
    cdef double summed_inertia  # `inertia` when the sums were last added up afresh
    cdef bint started, cancelled
    cdef Search search

    def __cinit__(
        self, Rows rows, Rows search_rows, const double[::1] weights, Py_ssize_t n_clusters
    ):
        n_rows, n_features = rows.shape
        if search_rows.shape != rows.shape or len(weights) != n_rows or not 0 < n_clusters < 2**31:
            raise ValueError(f"Cannot assign {len(weights)} rows to {n_clusters} clusters.")
        self.rows, self.weights = rows, weights
        self.label_of = self.labels = np.zeros(n_rows, dtype=np.int32)
        self.sum_of = self.sums = np.zeros((n_clusters, n_features))
        self.mass_of = self.masses = np.zeros(n_clusters)
        self.max_drift, self.reach = np.zeros((2, n_rows))
        self.last_drift, self.travel = np.zeros((2, n_clusters))
        self.moved = np.empty(n_clusters, np.intp)
        self.drift, self.shifts, self.square_sums, self.squares_removed = np.zeros((4, n_clusters))
        cdef bint in_bytes = search_rows.data.scales != NULL
        batch_rows = max(BATCH_DISTANCES // n_clusters, 256) if in_bytes else BATCH_ROWS
        self.stale, self.settled = np.empty((2, min(n_rows, batch_rows)), dtype=np.intp)
        self.found = np.empty(len(self.stale) * sizeof(TwoSmallest), dtype=np.int8)

        # Centres out of everyone's reach fill the last strip of the engine's tiles.
        cdef bint single = search_rows.data.single
        dtype = search_rows.values.dtype
        n_columns = round_up(n_clusters, strip_width(single))
        self.centres = Rows(np.zeros((n_clusters, n_features)), compress=False)
        self.search_centres = Rows(
            np.zeros((n_columns, n_features), "f" if single else "d"), dtype=dtype, compress=False
        )
        self.search_centres.norms[n_clusters:] = np.finfo("f" if single else "d").max / 2
        self.pairwise = PairwiseMatrix(Kernel("sqeuclidean"), search_rows, self.search_centres)
        self.search = Search(
            &rows.data, &self.centres.data, &self.stale[0], <TwoSmallest*>&self.found[0],
            n_columns, ErrorBound(0, 0), &self.max_drift[0], &self.drift[0], &self.reach[0],
            &self.travel[0], 0, 0, NULL,
        )
        if in_bytes:
            self.rounded = np.empty(len(self.stale) * n_columns, np.float32)
            self.search.rounded = &self.rounded[0]
        self.search.error = error_bound(search_rows, POSITIONS)

    def move_to(self, const double[:, ::1] centres, bint labels_only=False):
        """Assign every row to the nearest of these centres. After `labels_only`, do no more."""
        if (centres.shape[0], centres.shape[1]) != self.centres.shape:
            raise ValueError("The centres do not have the shape of this assignment.")
        cdef Py_ssize_t start = 0
        if self.search.rounded != NULL:
            self.search_centres.requantise(np.asarray(centres), np.zeros(centres.shape[1]))
            self.search.byte_error = quantisation_error(self.pairwise.left, self.search_centres, 1)
            self.search.max_norm = self.search_centres.max_norm
        with nogil:
            self.set_centres(centres)
            while start < self.rows.data.n_rows:
                start = self.reassign(start)
            self.cancelled |= self.inertia < CANCELLATION * self.summed_inertia
            if (self.cancelled or not self.started) and not labels_only:
                self.sum_afresh()
            self.started = True

    def distances(self):
        """Each row's squared distance to its centre."""
        distances = np.empty(self.rows.data.n_rows)
        cdef double[::1] out = distances
        cdef Py_ssize_t i
        with nogil:
            for i in range(out.shape[0]):
                out[i] = distance_to(&self.rows.data, i, &self.centres.data, self.label_of[i])
        return distances

    cdef void set_centres(self, const double[:, ::1] centres) noexcept nogil:
        """Store the centres, and account for their moves in `inertia` and `drift`."""
        cdef Py_ssize_t c, k, farthest = 0, n_features = centres.shape[1]
        cdef double* old
        cdef const double* new
        cdef double shift, runner_up = 0
        self.n_moved = 0
        for c in range(centres.shape[0]):
            old, new = <double*>self.centres.data.values + c * n_features, &centres[c, 0]
            shift = squared_distance(old, new, n_features)
            self.shifts[c] = sqrt(shift) * (1 + 1e-10) if self.started else 0
            if shift == 0 and self.started:
                continue
            self.moved[self.n_moved] = c
            self.n_moved += 1
            self.travel[c] = rounded_up(self.travel[c] + self.shifts[c])
            self.inertia += self.inertia_change(c, old, new)
            memcpy(old, new, n_features * sizeof(double))
            (<double*>self.centres.data.norms)[c] = dot(new, new, n_features)
            (<double*>self.search_centres.data.norms)[c] = self.centres.data.norms[c]
            if self.search.rounded != NULL:
                continue
            if self.search_centres.data.single:
                for k in range(n_features):
                    (<float*>self.search_centres.data.values)[c * n_features + k] = <float>new[k]
            else:
                memcpy(
                    <double*>self.search_centres.data.values + c * n_features, new,
                    n_features * sizeof(double),
                )
        for c in range(1, centres.shape[0]):
            runner_up = max(runner_up, min(self.shifts[c], self.shifts[farthest]))
            if self.shifts[c] > self.shifts[farthest]:
                farthest = c
        # A margin shrinks by at most the move of the row's own centre and that of any other.
        for c in range(centres.shape[0]):
            shift = self.shifts[c] + (runner_up if c == farthest else self.shifts[farthest])
            self.last_drift[c] = self.drift[c]
            self.drift[c] = rounded_up(self.drift[c] + shift)

    cdef double inertia_change(
        self, Py_ssize_t c, const double* old, const double* new
    ) noexcept nogil:
        """How the inertia of cluster c changes when its centre moves and its rows stay."""
        cdef const double* total = &self.sum_of[c, 0]
        cdef double mass = self.mass_of[c], change = 0
        cdef Py_ssize_t k
        for k in range(self.sum_of.shape[1]):
            change += (new[k] - old[k]) * (mass * (new[k] + old[k]) - 2 * total[k])
        return change

    cdef Py_ssize_t reassign(self, Py_ssize_t start) except -1 nogil:
        """Search one batch of stale rows from `start` on, and say where the next begins."""
        cdef Py_ssize_t* stale = &self.stale[0]
        cdef int32_t* labels = &self.label_of[0]
        cdef const double* max_drift = self.search.max_drift
        cdef const double* drift = self.search.drift
        cdef Py_ssize_t i, position, target, count = 0, n_movers = 0
        cdef TwoSmallest* found = self.search.found
        while start < self.rows.data.n_rows and count < self.stale.shape[0]:
            stale[count] = start
            count += max_drift[start] <= drift[labels[start]]
            start += 1
        if 0 < 2 * round_up(self.n_moved, strip_width(self.pairwise.left.data.single)) <= (
            self.search.n_columns
        ):
            count = self.drop_settled(count)
        self.pairwise.sweep(
            Selection(stale, count), Selection(NULL, self.search.n_columns), keep_two_nearest,
            &self.search,
        )
        # Listing the movers first leaves loops without branches, whose cache misses overlap.
        for position in range(count):
            i, target = stale[position], found[position].position
            stale[n_movers], found[n_movers].position = i, target
            n_movers += target != labels[i]
        for position in range(n_movers):
            i, target = stale[position], found[position].position
            if self.started:
                self.move_row(i, labels[i], target)
            labels[i] = <int32_t>target
        return start

    cdef Py_ssize_t drop_settled(self, Py_ssize_t count) except -1 nogil:
        """Strike from the stale rows those whose centre is still, and safe from all that moved."""
        cdef Search* search = &self.search
        cdef Py_ssize_t position, i, c, n_stale = 0, n_settled = 0
        cdef double norm, lower, margin
        for position in range(count):
            i = self.stale[n_stale] = self.settled[n_settled] = self.stale[position]
            n_settled += self.shifts[self.label_of[i]] == 0
            n_stale = position + 1 - n_settled
        self.pairwise.sweep(
            Selection(&self.settled[0], n_settled), Selection(&self.moved[0], self.n_moved),
            keep_nearest, search,
        )
        for position in range(n_settled):
            i = self.settled[position]
            c, norm, lower = self.label_of[i], search.rows.norms[i], search.found[position].first
            lower -= error_at(search.error, norm, lower) + byte_error_at(search, norm)
            margin = sqrt(max(lower, 0)) - (self.reach[i] + rounded_up(self.travel[c]))
            if margin > 0:
                margin = min(margin, self.max_drift[i] - self.last_drift[c])
                self.max_drift[i] = self.drift[c] + margin
            else:
                self.stale[n_stale] = i
                n_stale += 1
        return n_stale

    cdef void move_row(self, Py_ssize_t i, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        cdef const RowSet* rows = &self.rows.data
        cdef double weight = self.weights[i], square = weight * rows.norms[i]
        self.inertia += weight * (
            distance_to(rows, i, &self.centres.data, target)
            - distance_to(rows, i, &self.centres.data, source)
        )
        row_add(rows, i, -weight, &self.sum_of[source, 0])
        row_add(rows, i, weight, &self.sum_of[target, 0])
        self.mass_of[source] -= weight
        self.mass_of[target] += weight
        self.square_sums[source] -= square
        self.square_sums[target] += square
        self.squares_removed[source] += square
        if (
            self.mass_of[source] < CANCELLATION * weight
            or self.square_sums[source] < CANCELLATION * CANCELLATION * self.squares_removed[source]
        ):
            self.cancelled = True

    cdef void sum_afresh(self) noexcept nogil:
        cdef const RowSet* rows = &self.rows.data
        cdef Py_ssize_t i, c
        cdef double inertia = 0
        self.sum_of[:, :] = 0
        self.mass_of[:] = 0
        self.square_sums[:] = 0
        self.squares_removed[:] = 0
        for i in range(rows.n_rows):
            c = self.label_of[i]
            row_add(rows, i, self.weights[i], &self.sum_of[c, 0])
            self.mass_of[c] += self.weights[i]
            self.square_sums[c] += self.weights[i] * rows.norms[i]
            inertia += self.weights[i] * distance_to(rows, i, &self.centres.data, c)
        self.inertia = self.summed_inertia = inertia
        self.cancelled = False
