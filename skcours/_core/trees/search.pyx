# skcours: compile up to avx2
"""Find the best split of one node, among the columns that it draws."""

cimport cython
from libc.math cimport INFINITY, NAN, nextafter
from libc.string cimport memcpy

from skcours._core.simd.vector cimport largest_size
from skcours._core.trees.arranger cimport MAX_TASKS, n_tasks_of
from skcours._core.trees.columns cimport HIGH, LOW, MISSING, arm_of, key_of, n_entries, sort_by_key
from skcours._core.trees.criteria cimport skip_light_cuts
from skcours._core.trees.random cimport below, offspring, uniform

import numpy as np

# Gains that differ by this share of the node's impurity are ties, so rounding decides nothing.
cdef double TIE = 1e-12
# A side's weight may be a difference, which means nothing below this share of the node's.
cdef double LEAST_SHARE = 1e-14


@cython.final
cdef class Search:
    """Ties between columns are drawn by lot.

    Within a column they go to the lowest threshold. `monotonic` has an entry for each feature.
    """

    def __init__(
        self,
        Arranger arranger,
        Criterion criterion,
        *,
        max_features,
        min_samples_leaf,
        is_random,
        monotonic,
    ):
        self.arranger, self.criterion, self.arena = arranger, criterion, Arena()
        self.columns, self.team = arranger.columns, arranger.team
        self.max_features, self.min_samples_leaf = max_features, min_samples_leaf
        self.is_random = is_random
        if monotonic is not None:
            self.monotonic, criterion.tells_values = monotonic[self.columns.features], True

        cdef Py_ssize_t i, room = self.columns.longest + 16, n_columns = self.columns.n_columns
        self.task_bests = <Split*>self.arena.empty(MAX_TASKS, sizeof(Split))
        self.undrawn = <int32_t*>self.arena.empty(2 * n_columns, sizeof(int32_t))
        self.swaps = self.undrawn + n_columns
        for i in range(n_columns):
            self.undrawn[i] = i
        self.scratch = <Scratch*>self.arena.zeros(self.team.n_threads, sizeof(Scratch))
        cdef Scratch* scratch
        for i in range(self.team.n_threads):
            scratch = &self.scratch[i]
            scratch.cuts.positions = <uint32_t*>self.arena.empty(room, sizeof(uint32_t))
            scratch.cuts.weights = <double*>self.arena.empty(room, sizeof(double))
            scratch.cuts.gains = <double*>self.arena.empty(room, sizeof(double))
            scratch.cuts.sums = <double*>self.arena.zeros(criterion.n_sums + 8, sizeof(double))
            if criterion.tells_values:
                scratch.cuts.part_values = <double*>self.arena.empty(room, sizeof(double))
                scratch.cuts.rest_values = <double*>self.arena.empty(room, sizeof(double))
            if np.any(self.columns.is_categorical):
                scratch.entries = <Entry*>self.arena.empty(room, sizeof(Entry))
                scratch.keys = <uint64_t*>self.arena.empty(2 * room, sizeof(uint64_t))
                scratch.groups = <uint32_t*>self.arena.empty(2 * room, sizeof(uint32_t))

    cdef bint find(self, const Site* site, Split* best) noexcept nogil:
        """Whether the node that the criterion has just summarised has a split, and the best."""
        cdef Py_ssize_t task, n_tasks = n_tasks_of(&site.span)
        self.site, self.tie, best.gain = site, TIE * self.criterion.largest_gain, -INFINITY
        self.least_weight = max(self.min_weight_leaf, LEAST_SHARE * self.criterion.weight)
        if (
            self.max_features < self.columns.n_features
            or self.arranger.live_columns(&site.span) == NULL
        ):
            self.try_drawn(best)
        elif site.span.n_rows == 2 and not self.criterion.tells_values:
            self.try_pair(best)
        elif n_tasks == 1:
            self.try_live(0, best, self.scratch)
        else:
            self.team.run(try_share, <void*>self, n_tasks, site.span.n_listed)
            for task in range(n_tasks):
                if self.task_bests[task].gain >= 0 and self.beats(&self.task_bests[task], best):
                    best[0] = self.task_bests[task]
        return best.gain >= 0

    cdef int direction(self, Py_ssize_t column) noexcept nogil:
        return self.monotonic[column] if self.criterion.tells_values else 0

    cdef void try_drawn(self, Split* best) noexcept nogil:
        """Draw `max_features` features without replacement, and more until one of them varies."""
        cdef Py_ssize_t i, n_wanted = self.max_features, n_columns = self.columns.n_columns
        cdef Py_ssize_t n_features = self.columns.n_features, n_drawn = 0
        cdef uint64_t state = self.site.seed
        cdef int32_t* undrawn = self.undrawn
        cdef bint any_varies = False
        cdef Arms arms
        if n_columns < n_features and n_wanted < n_features:
            # Features that are constant in all of X are no columns, but use up their draws.
            n_wanted = 0
            for i in range(self.max_features):
                n_wanted += below(&state, n_features - i) < n_columns - n_wanted
        n_wanted = min(n_wanted, n_columns)
        for n_drawn in range(n_wanted):
            self.draw_column(n_drawn, &state)
        self.arranger.expect(&self.site.span, undrawn, n_wanted)
        n_drawn = 0
        while n_drawn < n_columns and (n_drawn < n_wanted or not any_varies):
            if n_drawn >= n_wanted:
                self.draw_column(n_drawn, &state)
            if self.arranger.arrange(&self.site.span, undrawn[n_drawn], &arms):
                any_varies = True
                self.try_column(&arms, best, self.scratch)
                if best.gain >= 0 and best.arms.column == arms.column:
                    self.arranger.keep()
            n_drawn += 1
        self.arranger.close(&self.site.span)
        for i in reversed(range(n_drawn)):
            undrawn[i], undrawn[self.swaps[i]] = undrawn[self.swaps[i]], undrawn[i]

    cdef void draw_column(self, Py_ssize_t place, uint64_t* state) noexcept nogil:
        """A step of Fisher and Yates's shuffle, noted so that it can be undone."""
        cdef Py_ssize_t other = place + below(state, self.columns.n_columns - place)
        self.swaps[place] = other
        self.undrawn[place], self.undrawn[other] = self.undrawn[other], self.undrawn[place]

    cdef uint64_t priority_of(self, Py_ssize_t column) noexcept nogil:
        cdef uint64_t feature = self.columns.feature_of[column]
        return offspring(self.site.seed, 2 + feature)

    cdef void try_pair(self, Split* best) noexcept nogil:
        """All the columns that tell two rows apart are tied, so one will do."""
        cdef const Arms* live = self.arranger.live_columns(&self.site.span)
        cdef Py_ssize_t i, first = 0
        cdef uint64_t priority, least = <uint64_t>-1
        for i in range(self.site.span.n_live):
            priority = self.priority_of(live[i].column)
            first, least = i if priority < least else first, min(priority, least)
        if self.site.span.n_live:
            self.try_column(&live[first], best, self.scratch)

    cdef void try_live(self, Py_ssize_t first, Split* best, Scratch* scratch) noexcept nogil:
        """One task's share of all the columns that vary."""
        cdef const Span* span = &self.site.span
        cdef const Arms* live = self.arranger.live_columns(span)
        cdef Py_ssize_t step = n_tasks_of(span)
        while first < span.n_live:
            self.try_column(&live[first], best, scratch)
            first += step

    cdef void try_column(self, const Arms* arms, Split* best, Scratch* scratch) noexcept nogil:
        cdef Split trial
        cdef Py_ssize_t position
        trial.arms, trial.threshold = arms[0], NAN
        trial.priority = self.priority_of(arms.column)
        if not self.columns.is_categorical[arms.column]:
            if self.is_random:
                self.try_random_cut(&trial, best, &scratch.cuts)
            else:
                self.try_every_cut(&trial, best, &scratch.cuts)
            return
        position = self.order_categories(&trial.arms, scratch)
        trial.arm, trial.with_missing = LOW, False
        if self.is_random:
            self.try_arm(&trial, position, position, best, &scratch.cuts)
        else:
            self.try_arm(&trial, 1, n_entries(arms), best, &scratch.cuts)
        if best.gain >= 0 and best.arms.column == arms.column:
            best.arms = arms[0]  # as the scratch will not last

    cdef void try_every_cut(self, Split* trial, Split* best, Cuts* cuts) noexcept nogil:
        """The missing rows may join either side, or be one."""
        cdef Py_ssize_t n_missing = trial.arms.size[<int>MISSING]
        cdef int arm, with_missing
        for with_missing in range(1 + (n_missing > 0)):
            for arm in range(2):
                if trial.arms.size[arm]:
                    trial.arm, trial.with_missing = arm, with_missing
                    self.try_arm(trial, 1, trial.arms.size[arm], best, cuts)
        if n_missing:
            trial.arm, trial.with_missing, trial.threshold = MISSING, False, INFINITY
            self.try_arm(trial, n_missing, n_missing, best, cuts)

    cdef void try_random_cut(self, Split* trial, Split* best, Cuts* cuts) noexcept nogil:
        """A threshold drawn uniformly over the node's range (Geurts, Ernst and Wehenkel, 2006)."""
        cdef const Arms* arms = &trial.arms
        cdef uint64_t state = trial.priority
        cdef double least, most
        self.arranger.find_range(&self.site.span, arms, &least, &most)
        cdef Py_ssize_t n_missing = arms.size[<int>MISSING]
        cdef double share = uniform(&state), lot = uniform(&state)
        if n_missing and (least == most or lot < 0.25):
            trial.arm, trial.with_missing, trial.threshold = MISSING, False, INFINITY
            self.try_arm(trial, n_missing, n_missing, best, cuts)
            return
        trial.threshold = (1 - share) * least + share * most
        trial.threshold = min(max(trial.threshold, least), nextafter(most, least))
        trial.arm = LOW if trial.threshold < self.columns.modes[arms.column] else HIGH
        trial.with_missing = n_missing and (lot < 0.625) == part_is_left(trial)
        cdef Py_ssize_t position = self.arranger.cut(arms, trial.arm, trial.threshold)
        self.try_arm(trial, position, position, best, cuts)

    cdef void try_arm(
        self, Split* trial, Py_ssize_t least, Py_ssize_t most, Split* best, Cuts* cuts
    ) noexcept nogil:
        """The cuts of the trial's arm that take from `least` to `most` of its entries."""
        cdef Py_ssize_t n_rows = self.site.span.n_rows, n_missing = trial.arms.size[<int>MISSING]
        cdef Part part
        part.fixed, part.n_fixed = arm_of(&trial.arms, MISSING), n_missing * trial.with_missing
        part.entries, part.size = arm_of(&trial.arms, trial.arm), trial.arms.size[trial.arm]
        part.least = max(least, self.min_samples_leaf - part.n_fixed)
        part.most = min(most, n_rows - self.min_samples_leaf - part.n_fixed)
        part.tie, part.least_weight = self.tie, self.least_weight
        if trial.arm != MISSING:
            part.most = min(part.most, n_rows - n_missing - 1)
        if part.least > part.most:
            return

        cdef Py_ssize_t cut, first = 0, end = self.criterion.rate(&part, cuts)
        if self.direction(trial.arms.column):
            end = self.keep_monotonic(trial, cuts, end)
        skip_light_cuts(cuts, &part, self.criterion.weight, &first, &end)
        if first == end:
            return
        trial.gain = largest_size(cuts.gains + first, end - first)
        if not trial.gain >= best.gain - self.tie:
            return

        cdef int step = 1 if part_is_left(trial) else -1
        cut = first if part_is_left(trial) else end - 1
        while cuts.gains[cut] < trial.gain - self.tie:
            cut += step
        trial.position = cuts.positions[cut]
        # By the rows of known value on the left, and then the missing ones on the right first.
        if part_is_left(trial):
            trial.order = 2 * trial.position + (trial.with_missing != 0)
        elif trial.arm == HIGH:
            trial.order = 2 * (n_rows - n_missing - trial.position) + (not trial.with_missing)
        else:
            trial.order = 2 * n_rows
        if self.beats(trial, best):
            best[0] = trial[0]
            if self.criterion.tells_values:
                best.middle_value = cuts.part_values[cut] / 2 + cuts.rest_values[cut] / 2

    cdef Py_ssize_t keep_monotonic(
        self, const Split* trial, Cuts* cuts, Py_ssize_t count
    ) noexcept nogil:
        """Drop the cuts whose two values are in the wrong order, or out of the node's bounds."""
        cdef bint part_is_lower = part_is_left(trial) == (self.direction(trial.arms.column) > 0)
        cdef const double* lower = cuts.part_values if part_is_lower else cuts.rest_values
        cdef const double* upper = cuts.rest_values if part_is_lower else cuts.part_values
        cdef Py_ssize_t cut, n_kept = 0
        for cut in range(count):
            if self.site.lowest <= lower[cut] <= upper[cut] <= self.site.highest:
                cuts.positions[n_kept], cuts.gains[n_kept] = cuts.positions[cut], cuts.gains[cut]
                cuts.weights[n_kept] = cuts.weights[cut]
                cuts.part_values[n_kept] = cuts.part_values[cut]
                cuts.rest_values[n_kept] = cuts.rest_values[cut]
                n_kept += 1
        return n_kept

    cdef bint beats(self, const Split* trial, const Split* best) noexcept nogil:
        if trial.gain > best.gain + self.tie or trial.gain < best.gain - self.tie:
            return trial.gain > best.gain
        if trial.priority != best.priority:
            return trial.priority < best.priority
        return trial.order < best.order

    cdef Py_ssize_t order_categories(self, Arms* arms, Scratch* scratch) noexcept nogil:
        """Make one arm of the categories, by their mean target. Missing rows count as one.

        The best of all subsets is then a cut. A random search draws each category's side instead,
        and gets the cut's position.
        """
        cdef Py_ssize_t i, row, end = 0, n_groups = 0, size = n_entries(arms)
        cdef uint64_t state = self.priority_of(arms.column)
        cdef double weight, total
        while end < size:
            scratch.groups[n_groups], weight, total = end, 0, 0
            for i in range(end, group_end(arms, end)):
                row, end = arms.entries[i] >> 1, i + 1
                weight += self.criterion.weights[row]
                total += self.criterion.weights[row] * self.criterion.target(row)
            scratch.keys[n_groups] = key_of(uniform(&state) if self.is_random else total / weight)
            n_groups += 1
        sort_by_key(
            scratch.keys, scratch.groups, n_groups, scratch.keys + size, scratch.groups + size
        )

        cdef Py_ssize_t start, length, position = 0, filled = 0
        for i in range(n_groups):
            start = scratch.groups[i]
            length = group_end(arms, start) - start
            memcpy(scratch.entries + filled, arms.entries + start, length * sizeof(Entry))
            scratch.entries[filled] |= 1
            filled += length
            if i == 0 or (i < n_groups - 1 and scratch.keys[i] < key_of(0.5)):
                position = filled
        arms.entries, arms.size[0], arms.size[2] = scratch.entries, size, 0
        return position


cdef void try_share(void* search, Py_ssize_t task, int thread) noexcept nogil:
    cdef Split best
    best.gain = -INFINITY
    (<Search>search).try_live(task, &best, &(<Search>search).scratch[thread])
    (<Search>search).task_bests[task] = best


cdef inline Py_ssize_t group_end(const Arms* arms, Py_ssize_t start) noexcept nogil:
    """Where the category that begins at `start` ends."""
    cdef Py_ssize_t end = start + 1, n_known = arms.size[<int>LOW]
    if start >= n_known:
        return n_entries(arms)
    while end < n_known and not arms.entries[end] & 1:
        end += 1
    return end
