# skcours: compile once
"""How a tree sees a node's rows in one column. No subclass sorts values again.

`Partitioned` carries every column's order down the tree, and suits nodes that try most columns.
`Gathered` looks up the ranks of the few columns that a node draws, and sorts those. `Unsorted`
reads X itself, since a random threshold needs no order.
"""

from skcours._core.trees.columns cimport HIGH, LOW, arm_of, entry_after


cdef class Arranger:
    """One tree's view of the columns. The methods are called in this order, for each node."""

    def __init__(self, Columns columns, max_threads):
        self.columns, self.team, self.arena = columns, Team(max_threads), Arena()

    cdef int start(self, Span* root) except -1 nogil:
        """Begin a tree on these rows."""
        return 0

    cdef const Arms* live_columns(self, const Span* span) noexcept nogil:
        """All the `span.n_live` columns that vary in a node, or NULL if they are not at hand."""
        return NULL

    cdef void expect(self, const Span* span, const int32_t* columns, Py_ssize_t n) noexcept nogil:
        """These columns are about to be arranged."""

    cdef bint arrange(self, const Span* span, Py_ssize_t column, Arms* arms) noexcept nogil:
        """Whether a column varies in a node. If so, `arms` holds it until the next call."""
        return False

    cdef void find_range(
        self, const Span* span, const Arms* arms, double* least, double* most
    ) noexcept nogil:
        """The least and the largest value in the column last arranged."""
        least[0] = self.columns.value_at(entry_after(arms, span.n_rows, LOW, 0), arms.column)
        most[0] = self.columns.value_at(entry_after(arms, span.n_rows, HIGH, 0), arms.column)

    cdef Py_ssize_t cut(self, const Arms* arms, int arm, double threshold) noexcept nogil:
        """How many entries of its low or its high arm come before a threshold."""
        cdef const Entry* entries = arm_of(arms, arm)
        cdef Py_ssize_t middle, first = 0, end = arms.size[arm]
        while first < end:
            middle = (first + end) // 2
            if (self.columns.value_of(entries[middle], arms.column) <= threshold) == (arm == LOW):
                first = middle + 1
            else:
                end = middle
        return first

    cdef void keep(self) noexcept nogil:
        """Let the column last arranged outlive the node's further calls of `arrange`."""

    cdef void close(self, const Span* span) noexcept nogil:
        """End a node's calls of `arrange`."""

    cdef void find_neighbours(
        self, const Span* span, const Arms* arms, int arm, Py_ssize_t position, Entry* neighbours
    ) noexcept nogil:
        """Where the two values next to the chosen cut are, for `Columns.value_at`."""
        neighbours[0] = entry_after(arms, span.n_rows, arm, position - 1)
        neighbours[1] = entry_after(arms, span.n_rows, arm, position)

    cdef int divide(
        self, const Span* span, const uint8_t* marks, bint marked_go_left, Span* children
    ) except -1 nogil:
        """Prepare the two children, whose rows are set. `marks` is 1 on the rows of one."""
        return 0

    cdef void release_after(self, const Span* span) noexcept nogil:
        """Forget the nodes made after this one, which a depth-first search has finished."""
