# skcours: compile up to avx2
"""Greedy k-means++: of a few candidates drawn by squared distance, keep the best.

Arthur and Vassilvitskii, "k-means++: the advantages of careful seeding", SODA (2007).

One pass, which may be in float32, scores all the candidates and flags the rows that each may win.
Float64 then decides between close scores and measures the rows won, so the seeds are those of
float64 alone. Wide rows are first screened in bytes, and the pass reads only those that are left.
"""

from cython cimport floating
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from skcours._core.pairwise.rows cimport RowSet, Rows, quantisation_error, row_add
from skcours._core.pairwise.tiles cimport fill_distances
from skcours._core.runtime.buffer cimport Arena
from skcours._core.runtime.interrupts cimport InterruptCheck
from skcours._core.runtime.team cimport Team
from skcours._core.simd.vector cimport dot
from skcours.cluster._kmeans.distance cimport ErrorBound, distance_to, error_at, error_bound

import numpy as np

from skcours._core.runtime import machine
from skcours._core.runtime.routes import takes


# Each `void*` is a `float*` or a `double*`, alike within a call.
cdef extern from "skcours/cluster/_kmeans/trials.h" nogil:
    enum: TRIALS, TRIAL_ROWS
    void trial_distances "sk_trial_distances"(
        void* out, const void* values, const int32_t* features, Py_ssize_t n_values, double norm,
        const void* table, const void* table_norms)
    void trial_block "sk_trial_block"(
        void* out, const void* values, const Py_ssize_t* rows, Py_ssize_t n_features,
        const double* norms, const void* table, const void* table_norms)
    int add_gains "sk_add_gains"(void* gains, const void* distances, double limit, double weight)
    Py_ssize_t list_by_flag "sk_list_by_flag"(
        Py_ssize_t* out, Py_ssize_t start, Py_ssize_t stop, const uint8_t* flags, int bit)


# Sums are taken block by block, so that their order does not depend on the threads.
cdef enum:
    MAX_BLOCK_ROWS = 512

# Gains that differ by less are equal but for rounding, and the earlier candidate keeps the place.
cdef double TIE = 1e-11
# A block's gain, summed in float32, is right to this share.
cdef double SUM_ERROR = 1e-4
# To screen a whole block in bytes takes as long as to score this share of it.
cdef double MIN_SCREENED = 0.25


cdef struct Seeding:
    const RowSet* rows
    const RowSet* search_rows
    ErrorBound error
    void* byte_rows       # the same `Rows` in bytes, or NULL
    ErrorBound byte_rounding
    double byte_error     # their `quantisation_error` at norm 1
    const double* shares  # the weights over their sum
    Py_ssize_t n_blocks, block_rows
    double mean_norm

    Py_ssize_t* seeds
    Py_ssize_t n_seeds
    double* closest       # each row's squared distance to its nearest seed,
    int32_t* nearest_seed  # and which seed that is
    double* potential     # each block's sum of share * closest

    const Py_ssize_t* candidates
    Py_ssize_t n_candidates
    void* table           # the candidates under trial; see `trial_distances`
    void* table_norms
    double* safe          # for each seed: no candidate can win a row of its that is this close
    double* gains         # for each block and candidate: the fall in potential, or a little more
    uint8_t* flags        # for each row, a bit for each candidate that may win it

    RowSet chosen         # one candidate, as a dense row in float64
    int chosen_trial


cdef inline void distances_from(const Seeding* seeding, Py_ssize_t i, floating* out) noexcept nogil:
    cdef const RowSet* rows = seeding.search_rows
    cdef const floating* values = <const floating*>rows.values
    if rows.compressed:
        trial_distances(
            out, values + rows.starts[i], rows.features + rows.starts[i],
            rows.starts[i + 1] - rows.starts[i], rows.norms[i], seeding.table, seeding.table_norms,
        )
    else:
        trial_distances(
            out, values + i * rows.n_features, NULL, rows.n_features, rows.norms[i],
            seeding.table, seeding.table_norms,
        )


cdef inline Py_ssize_t block_end(const Seeding* seeding, Py_ssize_t block) noexcept nogil:
    return min((block + 1) * seeding.block_rows, seeding.rows.n_rows)


cdef void write_table(
    Seeding* seeding, floating* table, const Py_ssize_t* candidates, Py_ssize_t count, int factor
) noexcept nogil:
    """Enter the candidates times `factor`. Spare places repeat the last one."""
    cdef const RowSet* rows = seeding.search_rows
    cdef const floating* values = <const floating*>rows.values
    cdef Py_ssize_t trial, i, k
    for trial in range(TRIALS):
        i = candidates[min(trial, count - 1)]
        (<floating*>seeding.table_norms)[trial] = <floating>rows.norms[i]
        if rows.compressed:
            for k in range(rows.starts[i], rows.starts[i + 1]):
                table[<Py_ssize_t>rows.features[k] * TRIALS + trial] = factor * values[k]
        else:
            for k in range(rows.n_features):
                table[k * TRIALS + trial] = factor * values[i * rows.n_features + k]


cdef Py_ssize_t screen_in_bytes(
    Seeding* seeding, Py_ssize_t first, Py_ssize_t n_rows, Py_ssize_t* at_risk, Py_ssize_t count
) noexcept nogil:
    """Of the rows at risk in a block, keep and count those that some candidate may win."""
    cdef float least[MAX_BLOCK_ROWS]
    cdef float line[MAX_BLOCK_ROWS]
    cdef Py_ssize_t trial, i, position, n_kept = 0
    cdef double norm, limit
    for trial in range(seeding.n_candidates):
        fill_distances(
            <Rows>seeding.byte_rows, seeding.candidates[trial], <Rows>seeding.byte_rows, first,
            n_rows, line,
        )
        for i in range(n_rows):
            least[i] = min(least[i], line[i]) if trial else line[i]
    for position in range(count):
        i = at_risk[n_kept] = at_risk[position]
        norm, limit = seeding.rows.norms[i], seeding.closest[i]
        limit += error_at(seeding.byte_rounding, norm, limit) + seeding.byte_error * sqrt(norm)
        n_kept += least[i - first] <= limit
    return n_kept


cdef inline void score_rows(Seeding* shared, Py_ssize_t block, floating zero) noexcept nogil:
    cdef Seeding seeding = shared[0]  # a copy that the compiler may keep in registers
    cdef Py_ssize_t at_risk[MAX_BLOCK_ROWS + TRIAL_ROWS]
    cdef Py_ssize_t first = block * seeding.block_rows, i, position, trial, n_at_risk = 0
    cdef floating gains[TRIALS]
    cdef floating distances[TRIAL_ROWS][TRIALS]
    cdef floating* line
    cdef const RowSet* rows = seeding.search_rows
    cdef double limit
    for i in range(first, block_end(shared, block)):
        at_risk[n_at_risk] = i
        n_at_risk += seeding.closest[i] > seeding.safe[seeding.nearest_seed[i]]
    if seeding.byte_rows != NULL and n_at_risk > MIN_SCREENED * seeding.block_rows:
        i = block_end(shared, block) - first
        n_at_risk = screen_in_bytes(shared, first, i, at_risk, n_at_risk)
    memset(seeding.flags + first, 0, seeding.block_rows)
    for trial in range(TRIALS):
        gains[trial] = zero
    for position in range(n_at_risk, n_at_risk + TRIAL_ROWS):
        at_risk[position] = first  # to fill the last group
    for position in range(n_at_risk):
        i, line = at_risk[position], &distances[position % TRIAL_ROWS][0]
        if rows.compressed:
            distances_from(&seeding, i, line)
        elif position % TRIAL_ROWS == 0:
            trial_block(
                line, rows.values, at_risk + position, rows.n_features, rows.norms, seeding.table,
                seeding.table_norms,
            )
        limit = seeding.closest[i] + error_at(seeding.error, rows.norms[i], seeding.closest[i])
        seeding.flags[i] = <uint8_t>add_gains(&gains[0], line, limit, seeding.shares[i])
    for trial in range(TRIALS):
        seeding.gains[block * TRIALS + trial] = gains[trial]


cdef void score_block(void* context, Py_ssize_t block, int thread) noexcept nogil:
    if (<Seeding*>context).search_rows.single:
        score_rows(<Seeding*>context, block, <float>0)
    else:
        score_rows(<Seeding*>context, block, <double>0)


cdef void score(
    Seeding* seeding, floating* table, Team team, const Py_ssize_t* candidates, Py_ssize_t count,
    double cost,
) noexcept nogil:
    """Fill the gains and the flags for up to TRIALS candidates."""
    cdef Py_ssize_t seed, i, trial
    cdef double least
    cdef floating distances[TRIALS]
    seeding.candidates, seeding.n_candidates = candidates, count
    write_table(seeding, table, candidates, count, -2)
    # By the triangle inequality, a row within half the way to every candidate stays.
    for seed in range(seeding.n_seeds):
        i, least = seeding.seeds[seed], INFINITY
        distances_from(seeding, i, &distances[0])
        for trial in range(count):
            least = min(least, distances[trial])
        seeding.safe[seed] = (least - error_at(seeding.error, seeding.rows.norms[i], least)) / 4
    team.run(score_block, seeding, seeding.n_blocks, cost)
    write_table(seeding, table, candidates, count, 0)


cdef void choose(Seeding* seeding, Py_ssize_t i, Py_ssize_t trial) noexcept nogil:
    cdef double* values = <double*>seeding.chosen.values
    memset(values, 0, seeding.rows.n_features * sizeof(double))
    row_add(seeding.rows, i, 1, values)
    seeding.chosen.norms, seeding.chosen_trial = seeding.rows.norms + i, <int>trial


cdef Py_ssize_t flagged_rows(Seeding* seeding, Py_ssize_t block, Py_ssize_t* out) noexcept nogil:
    """List the rows of a block that the chosen candidate may win, and count them."""
    cdef Py_ssize_t first = block * seeding.block_rows, end = block_end(seeding, block)
    return list_by_flag(out, first, end, seeding.flags, seeding.chosen_trial)


cdef double exact_gain(Seeding* seeding) noexcept nogil:
    cdef Py_ssize_t rows[MAX_BLOCK_ROWS]
    cdef Py_ssize_t block, position, i
    cdef double gain = 0, distance
    for block in range(seeding.n_blocks):
        for position in range(flagged_rows(seeding, block, rows)):
            i = rows[position]
            distance = distance_to(seeding.rows, i, &seeding.chosen, 0)
            gain += seeding.shares[i] * max(seeding.closest[i] - distance, 0)
    return gain


cdef Py_ssize_t best_trial(
    Seeding* seeding, const Py_ssize_t* candidates, Py_ssize_t count
) noexcept nogil:
    """The scored candidate with the largest gain."""
    cdef double gains[TRIALS]
    cdef double best = 0, gain
    cdef Py_ssize_t block, trial, winner = 0, n_close = 0
    for trial in range(count):
        gains[trial] = 0
        for block in range(seeding.n_blocks):
            gains[trial] += seeding.gains[block * TRIALS + trial]
        if gains[trial] > best:
            best, winner = gains[trial], trial
    cdef double close = best * (1 - SUM_ERROR) - 2 * (
        error_at(seeding.error, seeding.mean_norm, total_potential(seeding))
        + seeding.error.absolute * seeding.rows.n_rows
    )
    for trial in range(count):
        n_close += gains[trial] >= close
    if n_close > 1:
        best = -1
        for trial in range(count):
            if gains[trial] >= close:
                choose(seeding, candidates[trial], trial)
                gain = exact_gain(seeding)
                if gain > best * (1 + TIE):
                    best, winner = gain, trial
    return winner


cdef void reassign_block(void* context, Py_ssize_t block, int thread) noexcept nogil:
    """Give the chosen candidate, as the next seed, the rows that it wins."""
    cdef Seeding* seeding = <Seeding*>context
    cdef Py_ssize_t rows[MAX_BLOCK_ROWS]
    cdef Py_ssize_t first = block * seeding.block_rows
    cdef Py_ssize_t position, i, count = flagged_rows(seeding, block, rows)
    cdef double distance
    for position in range(count):
        i = rows[position]
        distance = distance_to(seeding.rows, i, &seeding.chosen, 0)
        if distance < seeding.closest[i]:
            seeding.closest[i], seeding.nearest_seed[i] = distance, <int32_t>seeding.n_seeds
    if count > 0:
        count = block_end(seeding, block) - first
        seeding.potential[block] = dot(seeding.shares + first, seeding.closest + first, count)


cdef double total_potential(Seeding* seeding) noexcept nogil:
    cdef Py_ssize_t block
    cdef double total = 0
    for block in range(seeding.n_blocks):
        total += seeding.potential[block]
    return total


cdef Py_ssize_t draw_row(Seeding* seeding, double remaining) noexcept nogil:
    """The first row at which the running sum of share * closest reaches `remaining`."""
    cdef Py_ssize_t block = 0, i
    while block < seeding.n_blocks - 1 and remaining > seeding.potential[block]:
        remaining -= seeding.potential[block]
        block += 1
    for i in range(block * seeding.block_rows, seeding.rows.n_rows):
        remaining -= seeding.shares[i] * seeding.closest[i]
        if remaining <= 0:
            return i
    return seeding.rows.n_rows - 1


cdef Py_ssize_t next_seed(
    Seeding* seeding, Team team, Py_ssize_t* candidates, Py_ssize_t n_candidates, double cost
) noexcept nogil:
    """Choose among the candidates. If one pass cannot try them all, its best joins the next."""
    cdef Py_ssize_t count, winner
    while True:
        count = min(<Py_ssize_t>TRIALS, n_candidates)
        if seeding.search_rows.single:
            score(seeding, <float*>seeding.table, team, candidates, count, cost)
        else:
            score(seeding, <double*>seeding.table, team, candidates, count, cost)
        winner = best_trial(seeding, candidates, count)
        if count == n_candidates:
            choose(seeding, candidates[winner], winner)
            return candidates[winner]
        candidates[count - 1] = candidates[winner]
        candidates, n_candidates = candidates + count - 1, n_candidates - count + 1


def plus_plus(
    Rows rows, Rows search_rows, weights, Py_ssize_t first, const double[:, ::1] uniforms,
    Rows byte_rows=None,
):
    """The rows that k-means++ chooses from row `first` on, given `uniforms` for each next one.

    `rows` are exact, `search_rows` are the same in any float type, and `weights` are positive.
    """
    cdef Py_ssize_t n_rows = rows.data.n_rows, n_features = rows.data.n_features
    if search_rows.shape != rows.shape or len(weights) != n_rows or not 0 <= first < n_rows:
        raise ValueError(f"Expected {n_rows} weights, and one of as many rows to start from.")
    cdef Py_ssize_t block_rows = 8 if takes("threaded", False) else MAX_BLOCK_ROWS
    cdef Py_ssize_t n_blocks = 1 + (n_rows - 1) // block_rows, n_trials = uniforms.shape[1]
    found = np.full(1 + uniforms.shape[0], first, dtype=np.intp)
    cdef Py_ssize_t[::1] seeds = found, candidates = np.empty(n_trials, dtype=np.intp)
    cdef double[::1] closest = np.full(n_rows, np.inf), shares = weights / weights.sum()
    cdef Arena arena = Arena()
    cdef Team team = Team()
    cdef InterruptCheck interrupt = InterruptCheck()
    cdef Seeding seeding = Seeding(
        rows=&rows.data,
        search_rows=&search_rows.data,
        error=ErrorBound(0, 0),
        byte_rows=NULL,
        byte_rounding=ErrorBound(0, 0),
        byte_error=0,
        shares=&shares[0],
        n_blocks=n_blocks,
        block_rows=block_rows,
        mean_norm=dot(&shares[0], rows.data.norms, n_rows),
        seeds=&seeds[0],
        n_seeds=0,
        closest=&closest[0],
        nearest_seed=<int32_t*>arena.zeros(n_rows, sizeof(int32_t)),
        potential=<double*>arena.zeros(n_blocks, sizeof(double)),
        candidates=NULL,
        n_candidates=0,
        table=arena.zeros(n_features * TRIALS, sizeof(double)),
        table_norms=arena.zeros(TRIALS, sizeof(double)),
        safe=<double*>arena.zeros(seeds.shape[0], sizeof(double)),
        gains=<double*>arena.zeros(n_blocks * TRIALS, sizeof(double)),
        flags=<uint8_t*>arena.zeros(n_blocks, block_rows),
        chosen=RowSet(
            1, n_features, False, False, arena.zeros(n_features, sizeof(double)), NULL, NULL, NULL,
            NULL, NULL,
        ),
        chosen_trial=0,
    )
    seeding.error = error_bound(search_rows, 0)
    if byte_rows is not None:
        seeding.byte_rows, seeding.byte_rounding = <void*>byte_rows, error_bound(byte_rows, 0)
        seeding.byte_error = quantisation_error(byte_rows, byte_rows, 1)
    cdef double cost = (rows.values.size + TRIALS * n_rows) / machine.VECTOR_RATE, potential
    cdef Py_ssize_t step, trial
    with nogil:
        choose(&seeding, first, 0)
        memset(seeding.flags, 1, n_rows)
        for step in range(uniforms.shape[0]):
            team.run(reassign_block, &seeding, n_blocks, cost / (1 + step))
            seeding.n_seeds += 1
            potential = total_potential(&seeding)
            for trial in range(n_trials):
                candidates[trial] = draw_row(&seeding, uniforms[step, trial] * potential)
            seeds[1 + step] = next_seed(&seeding, team, &candidates[0], n_trials, cost)
            interrupt.check()
    return found
