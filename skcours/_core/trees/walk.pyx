# skcours: compile once
"""Send rows down trees. Hundreds of them take a step in turn, so none waits for memory."""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t, uint32_t

from skcours._core.runtime.address cimport address
from skcours._core.runtime.buffer cimport Arena
from skcours._core.runtime.interrupts cimport InterruptCheck
from skcours._core.runtime.team cimport Team
from skcours._core.simd.prefetch cimport prefetch
from skcours._core.trees.node cimport CATEGORICAL_BIT, FEATURE, MISSING_LEFT_BIT, Node, NodePointer

import numpy as np
from sklearn.utils import assert_all_finite

from skcours._core.runtime.machine import L2_BYTES

cdef enum:
    # So many pairs of a row and a tree walk together.
    BATCH = 256

# The time of a walk down one tree, roughly, and the work between two checks for Ctrl-C.
cdef double WALK_COST = 15
cdef double SLICE_COST = 1e8
# The nodes whose often used part stays in cache beside a batch of rows.
cdef Py_ssize_t CACHED_NODES = 2 * L2_BYTES // sizeof(Node)


cdef struct Layout:
    const Node* nodes
    const double* answers
    const int32_t* categories
    Py_ssize_t n_nodes


cdef class Nodes:
    """What a walk reads of a tree. The arrays must be sound, and outlive this object."""

    cdef Layout layout
    cdef readonly Py_ssize_t n_features
    cdef Py_ssize_t width
    cdef bint has_categories

    def __init__(
        self,
        const Node[::1] nodes,
        const double[:, ::1] answers,
        const int32_t[::1] categories,
        Py_ssize_t n_features,
    ):
        self.layout = Layout(&nodes[0], NULL, NULL, nodes.shape[0])
        self.n_features, self.width = n_features, answers.shape[1]
        self.has_categories = categories.shape[0] > 0
        if answers.shape[0]:
            self.layout.answers = &answers[0, 0]
        if self.has_categories:
            self.layout.categories = &categories[0]


def has_missing(values):
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(values.sum()):
            return False
    assert_all_finite(values, allow_nan=True, input_name="X")
    return True


@cython.final
cdef class Walk:
    """The rows of a validated X, dense or sparse, ready to go down any trees.

    Unless it `is_finite` for sure, X is searched for missing values, and infinity is refused.
    """

    cdef object X
    cdef readonly Py_ssize_t n_rows
    cdef Team team
    cdef Py_ssize_t n_features, row_stride, column_stride, block_rows
    cdef bint is_narrow, is_sparse, walks_alone, is_careful
    cdef const char* values
    cdef const int64_t[::1] indptr
    cdef const int32_t[::1] indices
    # Each thread makes a few sparse rows dense here.
    cdef double* dense
    cdef Arena arena
    # The call under way.
    cdef Layout* trees
    cdef Py_ssize_t n_trees, width, n_groups, first_row, end_row, task_rows
    cdef const Py_ssize_t* rows
    cdef double* sums
    cdef Py_ssize_t* leaves
    cdef double factor

    def __init__(self, X, max_threads=None, *, bint is_finite=False):
        self.is_sparse, self.is_narrow = not isinstance(X, np.ndarray), X.dtype == np.float32
        self.X = X = X.tocsr() if self.is_sparse else X
        self.team = Team(max_threads)
        self.n_rows, self.n_features = X.shape
        values = X.data if self.is_sparse else X
        self.values = <const char*>address(values)
        self.walks_alone = not is_finite and has_missing(values)
        if not self.is_sparse:
            self.row_stride, self.column_stride = X.strides
            # Each block reads all the trees, so it is as large as the cache can hold.
            self.block_rows = max(4 * L2_BYTES // (X.itemsize * self.n_features), 2 * BATCH)
            return
        self.indptr = X.indptr.astype(np.int64)
        self.indices = X.indices.astype(np.int32, copy=False)
        self.row_stride, self.column_stride = 8 * self.n_features, 8
        self.block_rows = min(max(4 * L2_BYTES // self.row_stride, 1), X.shape[0])
        # Down a wide sparse row's path most values are zero, and a branch is well predicted.
        if self.block_rows < min(BATCH // 4, self.n_rows):
            self.walks_alone, self.block_rows = True, 1
        self.arena = Arena()
        self.dense = <double*>self.arena.zeros(
            self.team.n_threads * self.block_rows, self.row_stride
        )

    def find_leaves(self, trees):
        """The leaf of each row in each tree, in an array of shape (n_rows, n_trees)."""
        leaves = np.empty((self.n_rows, len(trees)), np.intp)
        self.sums, self.leaves, self.rows = NULL, <Py_ssize_t*>address(leaves), NULL
        self.run(trees, len(leaves))
        return leaves

    def add_answers(self, trees, double[:, ::1] sums, double factor=1, rows=None):
        """Add `factor` times the trees' answers to `sums`, in their order, on all or some rows.

        If `sums` is k times as wide as an answer, the trees take its k parts in turn.
        """
        cdef Py_ssize_t[::1] chosen = rows
        cdef Py_ssize_t width = (<Nodes?>trees[0]).width
        if sums.shape[0] != self.n_rows or sums.shape[1] < width or sums.shape[1] % width:
            raise ValueError("The trees do not fit the shape of the model's answers.")
        if rows is None or len(rows):
            self.sums, self.factor, self.n_groups = &sums[0, 0], factor, sums.shape[1] // width
            self.rows = NULL if rows is None else &chosen[0]
            self.run(trees, sums.shape[0] if rows is None else len(rows))

    cdef int run(self, trees, Py_ssize_t n_rows) except -1:
        cdef Arena arena = Arena()
        cdef Nodes tree
        cdef Py_ssize_t i, n_tasks
        self.n_trees, self.is_careful = len(trees), self.walks_alone
        self.trees = <Layout*>arena.empty(self.n_trees, sizeof(Layout))
        for i in range(self.n_trees):
            tree = <Nodes?>trees[i]
            if tree.n_features != self.n_features or (i and tree.width != self.width):
                raise ValueError("The trees were fitted on other features or other outputs.")
            self.trees[i], self.width = tree.layout, tree.width
            self.is_careful |= tree.has_categories

        cdef double row_cost = WALK_COST * max(self.n_trees, 1)
        cdef Py_ssize_t slice_rows = max(<Py_ssize_t>(SLICE_COST / row_cost), self.team.n_threads)
        cdef InterruptCheck interrupts = InterruptCheck()
        self.end_row = 0
        with nogil:
            while self.end_row < n_rows:
                interrupts.check()
                self.first_row, self.end_row = self.end_row, min(self.end_row + slice_rows, n_rows)
                i = self.end_row - self.first_row
                n_tasks = ((i - 1) // (self.block_rows * self.team.n_threads) + 1)
                n_tasks *= self.team.n_threads
                self.task_rows = (i - 1) // n_tasks + 1
                self.team.run(walk_task, <void*>self, (i - 1) // self.task_rows + 1, i * row_cost)
        return 0

    cdef inline Py_ssize_t row_at(self, Py_ssize_t place) noexcept nogil:
        return self.rows[place] if self.rows else place

    cdef void scatter(self, Py_ssize_t row, Py_ssize_t end, double* dense, bint on) noexcept nogil:
        """Write sparse rows into zeros, or write the zeros back."""
        cdef Py_ssize_t place, i
        cdef double value
        for place in range(row, end):
            for i in range(self.indptr[self.row_at(place)], self.indptr[self.row_at(place) + 1]):
                value = (<float*>self.values)[i] if self.is_narrow else (<double*>self.values)[i]
                dense[(place - row) * self.n_features + self.indices[i]] = value if on else 0

    cdef void walk_block(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        cdef double* dense = NULL
        if self.is_sparse:
            dense = self.dense + thread * self.block_rows * self.n_features
            self.scatter(first, end, dense, True)
        cdef Py_ssize_t batch, start, n_nodes, tree = 0, end_tree = 0
        while tree < self.n_trees:
            n_nodes = 0
            while end_tree < self.n_trees and (n_nodes < CACHED_NODES or end - first < BATCH):
                n_nodes, end_tree = n_nodes + self.trees[end_tree].n_nodes, end_tree + 1
            for batch in range((end - first - 1) // BATCH + 1):
                start = first + batch * BATCH
                self.walk_batch(
                    start,
                    min(end - start, BATCH),
                    tree,
                    end_tree,
                    dense + (start - first) * self.n_features if dense else NULL,
                )
            tree = end_tree
        if dense:
            self.scatter(first, end, dense, False)

    cdef void walk_batch(
        self, Py_ssize_t start, Py_ssize_t size, Py_ssize_t tree, Py_ssize_t end, double* dense
    ) noexcept nogil:
        """Some rows down some trees. Few rows fill the batch with several trees."""
        cdef NodePointer[BATCH] nodes
        cdef const char* rows[BATCH]
        cdef const char* own_rows[BATCH]
        cdef Py_ssize_t n_trees, t, i
        for i in range(size):
            if dense:
                own_rows[i] = <char*>(dense + i * self.n_features)
            else:
                own_rows[i] = self.values + self.row_at(start + i) * self.row_stride
        while tree < end:
            n_trees = min(BATCH // size, end - tree)
            for t in range(n_trees):
                for i in range(size):
                    nodes[t * size + i] = self.trees[tree + t].nodes
                    rows[t * size + i] = own_rows[i]
            self.descend(nodes, rows, tree, n_trees, size)
            for t in range(n_trees):
                self.deliver(tree + t, nodes + t * size, start, size)
            tree += n_trees

    cdef inline void descend(
        self, NodePointer* nodes, const char** rows, Py_ssize_t tree, Py_ssize_t n_trees,
        Py_ssize_t size,
    ) noexcept nogil:
        cdef bint is_narrow = self.is_narrow and not self.is_sparse
        cdef Py_ssize_t i
        if self.is_careful:
            for i in range(n_trees * size):
                nodes[i] = descend_alone(
                    &self.trees[tree + i // size], rows[i], self.column_stride, is_narrow
                )
        elif is_narrow:
            descend_together[float](nodes, rows, n_trees * size, self.column_stride, 0)
        else:
            descend_together[double](nodes, rows, n_trees * size, self.column_stride, 0)

    cdef inline void deliver(
        self, Py_ssize_t tree, NodePointer* leaves, Py_ssize_t start, Py_ssize_t size
    ) noexcept nogil:
        cdef Py_ssize_t i, k, answer, width = self.width
        cdef double factor = self.factor
        cdef double* sums
        if self.sums == NULL:
            for i in range(size):
                self.leaves[(start + i) * self.n_trees + tree] = leaves[i] - self.trees[tree].nodes
            return
        cdef double* first_sums = self.sums + tree % self.n_groups * width
        for i in range(size):
            sums = first_sums + self.row_at(start + i) * self.n_groups * width
            if width == 1:
                sums[0] += factor * leaves[i].threshold
                continue
            answer = <Py_ssize_t>leaves[i].threshold
            if answer < 0:
                sums[-1 - answer] += factor
            else:
                for k in range(width):
                    sums[k] += factor * self.trees[tree].answers[answer * width + k]


cdef void walk_task(void* walk, Py_ssize_t task, int thread) noexcept nogil:
    cdef Py_ssize_t first = (<Walk>walk).first_row + task * (<Walk>walk).task_rows
    cdef Py_ssize_t end = min(first + (<Walk>walk).task_rows, (<Walk>walk).end_row)
    (<Walk>walk).walk_block(first, end, thread)


cdef inline void descend_together(
    NodePointer* nodes, const char** rows, Py_ssize_t n, Py_ssize_t stride, cython.floating value
) noexcept nogil:
    """Move each node to its row's leaf, with no branch on the data. `value` gives X's type."""
    cdef NodePointer[BATCH] walking
    cdef int32_t[BATCH] places
    cdef const Node* node
    cdef Py_ssize_t i, n_left
    for i in range(n):
        walking[i], places[i] = nodes[i], i
    while n:
        step_down(walking, rows, n, stride, value)
        step_down(walking, rows, n, stride, value)
        step_down(walking, rows, n, stride, value)
        n_left = 0
        for i in range(n):
            node = walking[i]
            nodes[places[i]] = node
            walking[n_left], rows[n_left], places[n_left] = node, rows[i], places[i]
            n_left += node.skip != 0
        n = n_left


cdef inline void step_down(
    NodePointer* nodes, const char** rows, Py_ssize_t n, Py_ssize_t stride, cython.floating value
) noexcept nogil:
    cdef const Node* node
    cdef Py_ssize_t i
    cdef uint32_t goes_right
    for i in range(n):
        node = nodes[i]
        value = (<const cython.floating*>(rows[i] + (node.test & FEATURE) * stride))[0]
        # To the right, `skip`; to the left, 1; and at a leaf, 0.
        goes_right = value > node.threshold
        node += (<uint32_t>node.skip & -goes_right) + (<uint32_t>(node.skip != 0) > goes_right)
        nodes[i] = node
        prefetch(node)


cdef const Node* descend_alone(
    const Layout* tree, const char* row, Py_ssize_t stride, bint is_narrow
) noexcept nogil:
    """The leaf of a row that may have missing values, in a tree that may test categories."""
    cdef const Node* node = tree.nodes
    cdef const char* place
    cdef double value
    cdef bint goes_left
    while node.skip:
        place = row + (node.test & FEATURE) * stride
        value = (<const float*>place)[0] if is_narrow else (<const double*>place)[0]
        if isnan(value):
            goes_left = node.test >> MISSING_LEFT_BIT
        elif node.test >> CATEGORICAL_BIT & 1:
            goes_left = category_goes_left(tree.categories + <Py_ssize_t>node.threshold, value)
        else:
            goes_left = value <= node.threshold
        node += 1 if goes_left else node.skip
    return node


cdef inline bint category_goes_left(const int32_t* test, double category) noexcept nogil:
    cdef const int32_t* listed = test + 2
    cdef Py_ssize_t size = test[1]
    while size > 1:
        listed += size // 2 * (listed[size // 2] <= category)
        size -= size // 2
    return (size == 1 and listed[0] == category) == test[0]
