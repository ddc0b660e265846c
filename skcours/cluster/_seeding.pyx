"""Greedy k-means++: of a few candidates drawn by squared distance, keep the best."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from skcours._core.buffer cimport Arena
from skcours._core.pulse cimport Pulse
from skcours._core.rows cimport RowSet, Rows, direct_distance
from skcours._core.team cimport Team
from skcours._core.vector cimport dot

import numpy as np


cdef extern from "skcours/cluster/nearest.h" nogil:
    enum: TRIALS
    void trial_distances "sk_trial_distances"(
        double* out, const double* values, const int32_t* features, Py_ssize_t n_values,
        double norm, const double* table, const double* table_norms)
    bint add_gains "sk_add_gains"(
        double* gains, const double* distances, double closest, double weight)


# Sums are taken block by block, so that their order does not depend on the threads.
cdef enum:
    BLOCK = 512

# A distance below this share of the row's norm is computed again from the gaps.
cdef double CANCELLATION = 1e-8
# Gains that differ by less are equal but for rounding, and the earlier candidate keeps the place.
cdef double TIE = 1e-11


cdef struct Seeding:
    const RowSet* rows
    const double* weights
    Py_ssize_t* seeds
    Py_ssize_t n_seeds
    double* closest     # each row's squared distance to its nearest seed,
    int32_t* owner      # and which seed that is
    double* potential   # each block's sum of weight * closest

    double* table       # the candidates under trial; see `trial_distances`
    double* table_norms
    double* safe        # for each seed: no candidate can win a row of its that is this close
    double* gains       # for each block and candidate: the fall in potential
    # Each block lists, from its own first position, the rows that some candidate would win.
    Py_ssize_t* n_won
    Py_ssize_t* won
    double* won_distances
    int winner


cdef inline void distances_from(Seeding* seeding, Py_ssize_t i, double* out) noexcept nogil:
    cdef const RowSet* rows = seeding.rows
    cdef const double* values = <const double*>rows.values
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


cdef void write_table(
    Seeding* seeding, const Py_ssize_t* candidates, Py_ssize_t count, double factor
) noexcept nogil:
    """Enter the candidates times `factor`. Spare places repeat the last one."""
    cdef const RowSet* rows = seeding.rows
    cdef const double* values = <const double*>rows.values
    cdef Py_ssize_t trial, i, k
    for trial in range(TRIALS):
        i = candidates[min(trial, count - 1)]
        seeding.table_norms[trial] = rows.norms[i]
        if rows.compressed:
            for k in range(rows.starts[i], rows.starts[i + 1]):
                seeding.table[<Py_ssize_t>rows.features[k] * TRIALS + trial] = factor * values[k]
        else:
            for k in range(rows.n_features):
                seeding.table[k * TRIALS + trial] = factor * values[i * rows.n_features + k]


cdef void score_block(void* context, Py_ssize_t block, int thread) noexcept nogil:
    cdef Seeding* seeding = <Seeding*>context
    cdef Py_ssize_t first = block * BLOCK, i, position, n_exposed = 0, end = first
    cdef Py_ssize_t exposed[BLOCK]
    cdef double gains[TRIALS]
    cdef double distances[TRIALS]
    for i in range(first, min(first + BLOCK, seeding.rows.n_rows)):
        exposed[n_exposed] = i
        n_exposed += seeding.closest[i] > seeding.safe[seeding.owner[i]]
    memset(gains, 0, sizeof(gains))
    for position in range(n_exposed):
        i = exposed[position]
        distances_from(seeding, i, distances)
        memcpy(seeding.won_distances + end * TRIALS, distances, sizeof(distances))
        seeding.won[end] = i
        end += add_gains(gains, distances, seeding.closest[i], seeding.weights[i])
    seeding.n_won[block] = end - first
    memcpy(seeding.gains + block * TRIALS, gains, sizeof(gains))


cdef void hand_over_block(void* context, Py_ssize_t block, int thread) noexcept nogil:
    """Give the newest seed the rows that it wins."""
    cdef Seeding* seeding = <Seeding*>context
    cdef const RowSet* rows = seeding.rows
    cdef Py_ssize_t first = block * BLOCK, i, position, newest = seeding.n_seeds - 1
    cdef double distance
    for position in range(first, first + seeding.n_won[block]):
        i = seeding.won[position]
        distance = seeding.won_distances[position * TRIALS + seeding.winner]
        if distance < CANCELLATION * rows.norms[i]:
            distance = direct_distance(rows, i, rows, seeding.seeds[newest], False)
        if distance < seeding.closest[i]:
            seeding.closest[i], seeding.owner[i] = distance, <int32_t>newest
    seeding.potential[block] = dot(
        seeding.weights + first, seeding.closest + first, min(<Py_ssize_t>BLOCK, rows.n_rows - first)
    )


cdef Py_ssize_t draw_row(Seeding* seeding, Py_ssize_t n_blocks, double uniform) noexcept nogil:
    """The first row at which the running sum of weight * closest reaches this share of the whole."""
    cdef Py_ssize_t block, i
    cdef double remaining = 0
    for block in range(n_blocks):
        remaining += seeding.potential[block]
    remaining *= uniform
    block = 0
    while block < n_blocks - 1 and remaining > seeding.potential[block]:
        remaining -= seeding.potential[block]
        block += 1
    for i in range(block * BLOCK, seeding.rows.n_rows):
        remaining -= seeding.weights[i] * seeding.closest[i]
        if remaining <= 0:
            return i
    return seeding.rows.n_rows - 1


cdef void score(
    Seeding* seeding, Team team, Py_ssize_t n_blocks, const Py_ssize_t* candidates,
    Py_ssize_t count, double cost,
) noexcept nogil:
    """Try up to TRIALS candidates, and set `winner` to the best."""
    cdef Py_ssize_t seed, block
    cdef int trial
    cdef double gain, best = -1
    cdef double distances[TRIALS]
    write_table(seeding, candidates, count, -2)
    # By the triangle inequality, a row within half the way to every candidate stays.
    for seed in range(seeding.n_seeds):
        distances_from(seeding, seeding.seeds[seed], distances)
        seeding.safe[seed] = INFINITY
        for trial in range(count):
            seeding.safe[seed] = min(seeding.safe[seed], distances[trial] / 4)
    team.run(score_block, seeding, n_blocks, cost)
    write_table(seeding, candidates, count, 0)
    for trial in range(count):
        gain = 0
        for block in range(n_blocks):
            gain += seeding.gains[block * TRIALS + trial]
        if gain > best * (1 + TIE):
            best, seeding.winner = gain, trial


def plus_plus(Rows rows, const double[::1] weights, Py_ssize_t first, const double[:, ::1] uniforms):
    """The rows that k-means++ chooses after row `first`, given a line of `uniforms` for each.

    `rows` are in float64, and `weights` positive.
    """
    cdef Py_ssize_t n_rows = rows.data.n_rows, n_blocks = 1 + (n_rows - 1) // BLOCK
    cdef Py_ssize_t n_seeds = 1 + uniforms.shape[0], n_trials = uniforms.shape[1]
    chosen = np.empty(n_seeds, dtype=np.intp)
    cdef Py_ssize_t[::1] seeds = chosen, candidates = np.empty(n_trials, dtype=np.intp)
    cdef double[::1] closest = np.full(n_rows, np.inf)
    cdef Arena arena = Arena()
    cdef Team team = Team()
    cdef Pulse pulse = Pulse()
    cdef Seeding seeding = Seeding(
        rows=&rows.data,
        weights=&weights[0],
        seeds=&seeds[0],
        n_seeds=0,
        closest=&closest[0],
        owner=<int32_t*>arena.zeros(n_rows, sizeof(int32_t)),
        potential=<double*>arena.zeros(n_blocks, sizeof(double)),
        table=<double*>arena.zeros(rows.data.n_features * TRIALS, sizeof(double)),
        table_norms=<double*>arena.zeros(TRIALS, sizeof(double)),
        safe=<double*>arena.zeros(n_seeds, sizeof(double)),
        gains=<double*>arena.zeros(n_blocks * TRIALS, sizeof(double)),
        n_won=<Py_ssize_t*>arena.zeros(n_blocks, sizeof(Py_ssize_t)),
        won=<Py_ssize_t*>arena.zeros(n_rows, sizeof(Py_ssize_t)),
        won_distances=<double*>arena.zeros(n_rows * TRIALS, sizeof(double)),
        winner=0,
    )
    cdef double cost = 0.5 * rows.values.size + 2 * n_rows
    cdef Py_ssize_t step, trial, start, count
    with nogil:
        for step in range(n_seeds):
            candidates[0], count = first, 1
            if step > 0:
                count = n_trials
                for trial in range(count):
                    candidates[trial] = draw_row(&seeding, n_blocks, uniforms[step - 1, trial])
            # With more candidates than one pass can try, the best so far joins the next group.
            start = 0
            while True:
                score(
                    &seeding, team, n_blocks, &candidates[start],
                    min(<Py_ssize_t>TRIALS, count - start), cost,
                )
                seeds[step] = candidates[start + seeding.winner]
                if start + TRIALS >= count:
                    break
                start += TRIALS - 1
                candidates[start] = seeds[step]
            seeding.n_seeds += 1
            team.run(hand_over_block, &seeding, n_blocks, n_rows)
            pulse.check()
    return chosen
