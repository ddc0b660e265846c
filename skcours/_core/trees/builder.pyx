# skcours: compile once
"""Grow a tree: depth first, or the leaf of largest gain first."""

cimport cython
from libc.math cimport INFINITY, frexp, isnan, ldexp
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from skcours._core.runtime.buffer cimport Arena
from skcours._core.runtime.interrupts cimport InterruptCheck
from skcours._core.simd.vector cimport clip, largest_size
from skcours._core.trees.arranger cimport Arranger, Span
from skcours._core.trees.columns cimport LOW, MISSING, Arms, Entry, Columns, arm_of, midpoint
from skcours._core.trees.containers cimport Keyed, Pile, extend, heap_pop, heap_push
from skcours._core.trees.criteria cimport Criterion, Memo
from skcours._core.trees.node cimport CATEGORICAL_BIT, MISSING_LEFT_BIT, Node, crowding
from skcours._core.trees.random cimport offspring
from skcours._core.trees.search cimport Search, Site, Split, part_is_left

import numpy as np

NODE = np.dtype([("threshold", np.float64), ("test", np.uint32), ("skip", np.int32)])
# Rows to visit between two looks at the clock.
cdef Py_ssize_t ROWS_A_CHECK = 1024
# The children of a smaller node are summarised from their rows.
cdef Py_ssize_t MIN_ROWS_TO_HAND_DOWN = 24
# The values for a threshold are asked for so many nodes ahead.
cdef Py_ssize_t FETCH_AHEAD = 32
# Weights beyond 2 to this power, or its inverse, are rescaled, since they will be squared.
cdef int EXTREME_EXPONENT = 100


cdef struct Record:
    double threshold, impurity, weight
    # Its row among the values, or -1 - the class of a pure node.
    int32_t value
    uint32_t first_row, n_rows, test
    # The column of a threshold, or else -1, and what lies on the threshold's two sides.
    int32_t column
    Entry neighbours[2]
    # They are 0 in a leaf.
    int32_t children[2]
    uint8_t crowding


cdef struct Pending:
    Site site
    Memo memo
    Py_ssize_t depth, parent
    int side


@cython.final
cdef class Builder:
    """Grows trees on one set of columns, one after another, in the same memory.

    `growth` is a `Growth`. If it `keeps_inner`, a tree stores its inner nodes' values even where
    they are the means of its leaves'.
    """

    cdef Columns columns
    cdef Arranger arranger
    cdef Criterion criterion
    cdef Search search
    cdef Arena arena
    cdef InterruptCheck interrupts
    cdef Py_ssize_t max_depth, max_leaves, min_samples_split, rows_unchecked
    cdef double min_weight_share, min_decrease, total_weight
    cdef bint keeps_inner
    cdef uint32_t* rows
    cdef uint32_t* spare_rows
    cdef uint8_t* marks
    cdef Pile records, values, categories, pending, queue

    def __init__(self, Arranger arranger, Criterion criterion, growth, bint keeps_inner=False):
        self.arranger, self.columns, self.criterion = arranger, arranger.columns, criterion
        if criterion.n_rows != self.columns.n_rows:
            raise ValueError("The targets and the columns have different numbers of rows.")
        self.search = Search(
            arranger,
            criterion,
            max_features=growth.max_features,
            min_samples_leaf=growth.min_samples_leaf,
            is_random=growth.is_random,
            monotonic=growth.monotonic,
        )
        self.max_depth, self.max_leaves = growth.max_depth, growth.max_leaf_nodes or 0
        self.min_samples_split = max(growth.min_samples_split, 2 * growth.min_samples_leaf)
        self.min_weight_share = growth.min_weight_fraction_leaf
        self.min_decrease = growth.min_impurity_decrease
        self.keeps_inner = keeps_inner or criterion.tells_values or not criterion.averages
        self.arena, self.interrupts = Arena(), InterruptCheck()
        self.rows = <uint32_t*>self.arena.empty(2 * criterion.n_rows + 2, sizeof(uint32_t))
        self.spare_rows = self.rows + criterion.n_rows + 1
        self.marks = <uint8_t*>self.arena.zeros(criterion.n_rows, 1)

    def __dealloc__(self):
        free(self.records.items)
        free(self.values.items)
        free(self.categories.items)
        free(self.pending.items)
        free(self.queue.items)

    def grow(self, const double[::1] weights, uint64_t seed, Py_ssize_t[::1] leaves=None):
        """The arrays of a `Tree`, on the rows of positive weight. `leaves` gets their leaves."""
        cdef Py_ssize_t row, n_rows = 0
        cdef int exponent
        if weights.shape[0] != self.columns.n_rows:
            raise ValueError("There must be one weight for each row.")
        frexp(largest_size(&weights[0], weights.shape[0]), &exponent)
        exponent *= abs(exponent) > EXTREME_EXPONENT
        if exponent:
            weights = np.ldexp(weights, -exponent)
        self.criterion.weights = &weights[0]
        cdef Pending root
        root.site = Site(Span(self.rows, 0, 0, 0, 0), offspring(seed, 0), -INFINITY, INFINITY)
        root.depth, root.parent = 0, -1
        root.memo = Memo(0, 0, 0, 0, 0, 0, 0)
        self.records.size = self.values.size = self.categories.size = 0
        self.pending.size = self.queue.size = 0
        with nogil:
            for row in range(weights.shape[0]):
                self.rows[n_rows] = row
                n_rows += weights[row] > 0
            if not n_rows:
                raise ValueError("Sample weights must contain at least one non-zero number.")
            root.site.span.n_rows = n_rows
            self.arranger.start(&root.site.span)
            if self.max_leaves:
                self.grow_best_first(root)
            else:
                self.grow_depth_first(root)
            self.find_thresholds()
        return self.export(ldexp(1, exponent // 2), ldexp(1, exponent - exponent // 2), leaves)

    cdef int grow_depth_first(self, Pending root) except -1 nogil:
        cdef Pending[2] children
        cdef Pending node = root
        while True:
            self.arranger.release_after(&node.site.span)
            if self.visit(&node, children) >= 0:
                (<Pending*>extend(&self.pending, 1, sizeof(Pending)))[0] = children[1]
                node = children[0]
            elif self.pending.size:
                self.pending.size -= 1
                node = (<Pending*>self.pending.items)[self.pending.size]
            else:
                return 0

    cdef int grow_best_first(self, Pending root) except -1 nogil:
        cdef Pending[2] children
        cdef Py_ssize_t n_leaves, place
        self.enqueue(&root)
        for n_leaves in range(2, self.max_leaves + 1):
            if not self.queue.size:
                break
            place = heap_pop(<Keyed*>self.queue.items, self.queue.size).item
            self.queue.size -= 1
            memcpy(children, <Pending*>self.pending.items + place, sizeof(children))
            if n_leaves == self.max_leaves:  # the last two need no search
                children[0].site.span.n_live = children[1].site.span.n_live = -1
            self.enqueue(&children[0])
            self.enqueue(&children[1])
        return 0

    cdef int enqueue(self, const Pending* node) except -1 nogil:
        """Visit a node. It stays a leaf unless the queue comes to its children."""
        cdef Pending[2] children
        cdef double gain = self.visit(node, children)
        if gain >= 0:
            extend(&self.queue, 1, sizeof(Keyed))
            heap_push(
                <Keyed*>self.queue.items, self.queue.size - 1, Keyed(-gain, self.pending.size)
            )
            memcpy(extend(&self.pending, 2, sizeof(Pending)), children, sizeof(children))
        return 0

    cdef inline bint may_split(self, const Pending* node) noexcept nogil:
        return (
            node.depth < self.max_depth
            and node.site.span.n_rows >= self.min_samples_split
            and node.site.span.n_live >= 0
        )

    cdef double visit(self, const Pending* node, Pending* children) except -2 nogil:
        """Record a node. If it has a split, prepare its children and give the gain; else -1."""
        cdef const Span* span = &node.site.span
        self.rows_unchecked += span.n_rows
        if self.rows_unchecked > ROWS_A_CHECK:
            self.rows_unchecked = 0
            self.interrupts.check(self.records.size)
        self.criterion.memo = node.memo
        self.criterion.summarise(span.rows, span.n_rows)
        if node.parent < 0:
            self.total_weight = self.criterion.weight
            self.search.min_weight_leaf = self.min_weight_share * self.total_weight
        else:
            (<Record*>self.records.items)[node.parent].children[node.side] = self.records.size
        cdef Record* record = <Record*>extend(&self.records, 1, sizeof(Record))
        record.impurity, record.weight = self.criterion.impurity, self.criterion.weight
        record.first_row, record.n_rows = span.rows - self.rows, span.n_rows
        record.column, record.value, record.children[0], record.crowding = -1, 0, 0, 0

        cdef Split split
        cdef double gain = -1
        if not self.criterion.is_pure and self.may_split(node):
            if self.search.find(&node.site, &split):
                gain = split.gain * self.criterion.gain_unit if split.gain else 0
                if gain + self.search.tie * self.criterion.gain_unit < (
                    self.min_decrease * self.total_weight
                ):
                    gain = -1
        if gain < 0 or self.keeps_inner or self.max_leaves:
            self.store_value(record, &node.site)
        if gain >= 0:
            self.apply(node, &split, record, children)
        return gain

    cdef int store_value(self, Record* record, const Site* site) except -1 nogil:
        cdef Py_ssize_t width = self.criterion.n_values
        if self.criterion.only_class >= 0 and width > 1 and not self.criterion.tells_values:
            record.value = -1 - self.criterion.only_class
            return 0
        record.value = self.values.size // width
        cdef double* value = <double*>extend(&self.values, width, sizeof(double))
        self.criterion.write_value(value)
        if self.criterion.tells_values and not site.lowest <= value[width - 1] <= site.highest:
            value[width - 1] = clip(value[width - 1], site.lowest, site.highest)
            if width == 2:
                value[0] = 1 - value[1]
        return 0

    cdef int apply(
        self, const Pending* node, const Split* split, Record* record, Pending* children
    ) except -1 nogil:
        """Write the test, and send the node's rows and columns to its children."""
        cdef Py_ssize_t i, column = split.arms.column, n_rows = node.site.span.n_rows
        cdef Arms arms = split.arms
        cdef bint is_categorical = self.columns.is_categorical[column]
        if is_categorical:
            self.search.order_categories(&arms, self.search.scratch)
        cdef Py_ssize_t n_fixed = arms.size[<int>MISSING] * split.with_missing
        mark(self.marks, arm_of(&arms, split.arm), split.position)
        mark(self.marks, arm_of(&arms, MISSING), n_fixed)
        cdef bint is_left = part_is_left(split)
        cdef Py_ssize_t n_part = split.position + n_fixed
        cdef Py_ssize_t n_left = n_part if is_left else n_rows - n_part

        # What the node has not seen goes the way of most rows.
        cdef bint missing_go_left = 2 * n_left > n_rows
        if split.arms.size[<int>MISSING]:
            missing_go_left = self.marks[arm_of(&split.arms, MISSING)[0] >> 1] == is_left
        record.test = self.columns.feature_of[column] | (
            <uint32_t>missing_go_left << MISSING_LEFT_BIT | is_categorical << CATEGORICAL_BIT
        )
        record.threshold = split.threshold
        if is_categorical:
            record.threshold = self.list_categories(&split.arms, 2 * n_left <= n_rows)
        elif split.arm != MISSING:
            record.column = column
            self.arranger.find_neighbours(
                &node.site.span, &arms, split.arm, split.position, record.neighbours
            )

        cdef Span[2] spans
        spans[0] = Span(node.site.span.rows, n_left, node.site.span.first, 0, 0)
        spans[1] = Span(node.site.span.rows + n_left, n_rows - n_left, node.site.span.first, 0, 0)
        self.partition_rows(&node.site.span, is_left)
        if node.depth + 1 < self.max_depth and (
            max(n_left, n_rows - n_left) >= self.min_samples_split
        ):
            self.arranger.divide(&node.site.span, self.marks, is_left, spans)
        cdef const uint32_t* marked = spans[not is_left].rows
        cdef uint8_t* marks = self.marks
        for i in range(n_part):
            marks[marked[i]] = 0

        for i in range(2):
            children[i] = node[0]
            children[i].depth += 1
            children[i].parent, children[i].side = self.records.size - 1, i
            children[i].site.span, children[i].site.seed = spans[i], offspring(node.site.seed, i)
        cdef bint smaller = 2 * n_left > n_rows
        children[0].memo.weight = children[1].memo.weight = 0
        if n_rows > MIN_ROWS_TO_HAND_DOWN:
            self.criterion.hand_down(
                spans[smaller].rows,
                spans[smaller].n_rows,
                &children[smaller].memo,
                &children[not smaller].memo,
            )
        cdef int direction = self.search.direction(column)
        if direction:
            children[direction < 0].site.highest = split.middle_value
            children[direction > 0].site.lowest = split.middle_value
        return 0

    cdef void partition_rows(self, const Span* span, uint8_t left_mark) noexcept nogil:
        """It is stable, so that a node reads its rows' data in the order of memory."""
        cdef Py_ssize_t i, n_right = 0
        cdef uint32_t row
        cdef uint32_t* rows = span.rows
        cdef uint32_t* right = self.spare_rows
        cdef const uint8_t* marks = self.marks
        for i in range(span.n_rows):
            row = rows[i]
            rows[i - n_right] = right[n_right] = row
            n_right += marks[row] ^ left_mark
        memcpy(rows + span.n_rows - n_right, right, n_right * sizeof(uint32_t))

    cdef Py_ssize_t list_categories(self, const Arms* arms, bint of_left) except -1 nogil:
        """Store the categories of one side, the left being marked, and say where."""
        cdef Py_ssize_t i, start = self.categories.size
        cdef Entry entry
        (<int32_t*>extend(&self.categories, 2, sizeof(int32_t)))[0] = of_left
        for i in range(arms.size[<int>LOW]):
            entry = arms.entries[i]
            if (i == 0 or entry & 1) and self.marks[entry >> 1] == of_left:
                (<int32_t*>extend(&self.categories, 1, sizeof(int32_t)))[0] = (
                    <int32_t>self.columns.value_of(entry, arms.column)
                )
        (<int32_t*>self.categories.items)[start + 1] = self.categories.size - start - 2
        return start

    cdef void find_thresholds(self) noexcept nogil:
        """The midpoints, in one pass at the end, since each value is a miss of the cache."""
        cdef Record* records = <Record*>self.records.items
        cdef Record* record
        cdef double first, second, low, high
        cdef Py_ssize_t i
        for i in range(self.records.size):
            record = &records[min(i + FETCH_AHEAD, self.records.size - 1)]
            if record.column >= 0:
                self.columns.fetch(record.neighbours[0], record.column)
                self.columns.fetch(record.neighbours[1], record.column)
            record = &records[i]
            if record.column < 0:
                continue
            first = self.columns.value_at(record.neighbours[0], record.column)
            second = self.columns.value_at(record.neighbours[1], record.column)
            low, high = min(first, second), max(first, second)
            if isnan(record.threshold):
                record.threshold = midpoint(low, high)
            self.columns.close_in(record.column, record.threshold, &low, &high)
            record.crowding = crowding(low, record.threshold, high)

    cdef dict export(self, double unit, double further_unit, Py_ssize_t[::1] leaves):
        """Lay the records out in preorder."""
        cdef Py_ssize_t i, size = self.records.size, width = self.criterion.n_values
        cdef const Record* records = <Record*>self.records.items
        cdef Py_ssize_t n_answers = 0
        cdef bint is_crowded = False
        for i in range(size):
            is_crowded |= records[i].children[0] and records[i].crowding
        for i in range(size if width > 1 else 0):
            n_answers += not records[i].children[0] and records[i].value >= 0
        arrays = {
            "nodes": np.empty(size, NODE),
            "impurity": np.empty(size),
            "weights": np.empty(size),
            "counts": np.empty(size, np.uint32),
            "answers": np.empty((n_answers, width)),
            "inner": np.empty((size // 2 if self.keeps_inner else 0, width)),
            "categories": np.empty(self.categories.size, np.int32),
            "crowding": np.zeros(size * is_crowded, np.uint8),
        }
        cdef Node[::1] nodes = arrays["nodes"]
        cdef double[::1] impurity = arrays["impurity"], weights = arrays["weights"]
        cdef uint32_t[::1] counts = arrays["counts"]
        cdef double[:, ::1] answers = arrays["answers"], inner = arrays["inner"]
        cdef int32_t[::1] categories = arrays["categories"]
        cdef uint8_t[::1] crowded = arrays["crowding"] if is_crowded else None
        if self.categories.size:
            memcpy(&categories[0], self.categories.items, self.categories.size * sizeof(int32_t))

        cdef const double* values = <double*>self.values.items
        cdef const double* value
        cdef const Record* record = records
        cdef uint32_t* open_nodes = self.spare_rows  # those whose right child is yet to come
        cdef Py_ssize_t place, n_open = 0, n_inner = 0
        cdef bint lists_leaves = leaves is not None
        n_answers = 0
        with nogil:
            for place in range(size):
                impurity[place], counts[place] = record.impurity, record.n_rows
                weights[place] = record.weight * unit * further_unit
                value = values + max(record.value, 0) * width
                if record.children[0]:
                    nodes[place] = Node(record.threshold, record.test, record.children[1])
                    if is_crowded:
                        crowded[place] = record.crowding
                    if self.keeps_inner:
                        memcpy(&inner[n_inner, 0], value, width * sizeof(double))
                    open_nodes[n_open], record = place, records + record.children[0]
                    n_open, n_inner = n_open + 1, n_inner + 1
                    continue
                nodes[place] = Node(value[0] if width == 1 else record.value, 0, 0)
                if width > 1 and record.value >= 0:
                    memcpy(&answers[n_answers, 0], value, width * sizeof(double))
                    nodes[place].threshold, n_answers = n_answers, n_answers + 1
                for i in range(record.n_rows if lists_leaves else 0):
                    leaves[self.rows[record.first_row + i]] = place
                if n_open:
                    n_open -= 1
                    record = records + nodes[open_nodes[n_open]].skip
                    nodes[open_nodes[n_open]].skip = place + 1 - open_nodes[n_open]
        return arrays


cdef inline void mark(uint8_t* marks, const Entry* entries, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        marks[entries[i] >> 1] = 1
