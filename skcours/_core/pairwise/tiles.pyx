"""One tile of kernel values or distances, small enough to stay in the first cache level.

`load_panel` packs up to `tile.stride` right-hand rows, transposed, and `fill_tile` sets up to
`TILE_ROWS` left-hand rows against them. Both sides are reached through index lists, so no packed
copy of the data exists. Loading a panel costs as much as filling some 16 rows against it.
"""

from cython cimport floating
from libc.string cimport memset

from skcours._core.pairwise.rows cimport dense_length, direct_distance
from skcours._core.simd.vector cimport dot

from skcours._core.runtime import machine
from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.routes import takes


# Each `void*` is a `float*` or a `double*`, alike within a call.
cdef extern from "skcours/_core/pairwise/tiles.h" nogil:
    enum: PANEL_VECTORS, STRIP_VECTORS, BLOCK_ROWS
    enum: PRODUCT, SQUARED_GAP, ABSOLUTE_GAP, MINIMUM

    Py_ssize_t sk_lanes(bint single)
    void dense_block "sk_dense_block"(
        int term, void* out, const void* rows, Py_ssize_t n_features, const void* panel,
        Py_ssize_t width, const void* left_norms, const void* right_norms)
    Py_ssize_t sparse_line "sk_sparse_line"(
        int term, void* out, const void* values, const int32_t* lines, Py_ssize_t n_values,
        Py_ssize_t end_line, bint first, bint last, const void* panel, double left_norm,
        const void* right_norms)
    void transpose_rows "sk_transpose_rows"(
        void* panel, const void* values, const Py_ssize_t* index, Py_ssize_t width,
        Py_ssize_t n_features)
    void tile_decay "sk_tile_decay"(void* tile, Py_ssize_t n_lines, Py_ssize_t width, double gamma)
    void tile_power "sk_tile_power"(
        void* tile, Py_ssize_t n_lines, Py_ssize_t width, double gamma, double coef0,
        int64_t degree)
    void tile_tanh "sk_tile_tanh"(
        void* tile, Py_ssize_t n_lines, Py_ssize_t width, double gamma, double coef0)
    bint any_below "sk_any_below"(const void* line, Py_ssize_t width, double limit)


cdef extern from "skcours/_core/pairwise/bytes.h" nogil:
    void raise_panel "sk_raise_panel"(float* panel, Py_ssize_t n_words)
    void byte_block "sk_byte_block"(
        float* out, const void* rows, Py_ssize_t n_words, const float* panel, Py_ssize_t width,
        const float* left, const float* right_norms, const float* right_scales)
    void byte_products "sk_byte_products"(
        float* out, const void* rows, const double* totals, Py_ssize_t n_rows, const void* query,
        Py_ssize_t n_bytes)

VECTOR_BYTES = sizeof(double) * sk_lanes(False)

FORMULAS = {
    "linear": (PRODUCT, AS_IS),
    "poly": (PRODUCT, POWER),
    "sigmoid": (PRODUCT, TANH),
    "rbf": (SQUARED_GAP, DECAY),
    "laplacian": (ABSOLUTE_GAP, DECAY),
    "min": (MINIMUM, AS_IS),
    "sqeuclidean": (SQUARED_GAP, AS_IS),
    "manhattan": (ABSOLUTE_GAP, AS_IS),
}

cdef Py_ssize_t LINE_BYTES = PANEL_VECTORS * VECTOR_BYTES
# This many lines of a panel fit the first cache level, with room for the rows that meet them.
# Going by such bands pays when a row has enough values in each to repay reloading its sums.
cdef Py_ssize_t BAND_LINES = 7 * machine.L1_BYTES // 8 // LINE_BYTES
cdef Py_ssize_t MIN_BAND_VALUES = 10
#: A distance found from norms has lost its leading digits when it is below this share of them.
#: In float64 it is then found again from the gaps, which leaves a relative error near 1e-12.
CANCELLATION = 1e-4
cdef double LEAST_SHARE = CANCELLATION


cdef Py_ssize_t lanes(bint single) noexcept nogil:
    return sk_lanes(single)


cdef Py_ssize_t panel_width(bint single) noexcept nogil:
    return PANEL_VECTORS * sk_lanes(single)


cdef Py_ssize_t strip_width(bint single) noexcept nogil:
    return STRIP_VECTORS * sk_lanes(single)


cdef Formula formula_of(kernel) except *:
    """The formula of a `skcours._core.kernels.kernel.Kernel` whose name is in `FORMULAS`."""
    term, finish = FORMULAS[kernel.name]
    degree = int(kernel.degree) if finish == POWER else 0
    if degree < 0:
        raise ValueError(f"The degree of a polynomial kernel cannot be negative; got {degree}.")
    return Formula(term, finish, kernel.gamma, kernel.coef0, degree)


cdef Tile* new_tile(Arena arena, Formula formula, Rows left, Rows right) except NULL:
    """A workspace that is valid while `arena` and both sets of rows live."""
    if left.data.n_features != right.data.n_features:
        raise ValueError(f"Rows of shape {left.shape} cannot meet rows of shape {right.shape}.")
    if left.values.dtype != right.values.dtype:
        raise ValueError("Both sets of rows need the same float type.")
    if left.data.scales != NULL and formula.term != SQUARED_GAP:
        raise ValueError("Rows in bytes give squared distances only.")
    cdef Tile* tile = <Tile*>arena.zeros(1, sizeof(Tile))
    tile.formula, tile.left, tile.right = formula, &left.data, &right.data
    tile.single = left.data.single
    tile.stride = panel_width(tile.single)

    cdef Py_ssize_t n_lines = dense_length(&left.data)
    # A line for every feature would crowd the rows out of the second cache level.
    is_wide = n_lines * LINE_BYTES > machine.L2_BYTES // 2
    if left.data.compressed and right.data.compressed and takes("screened", is_wide):
        tile.line_of = <int32_t*>arena.zeros(n_lines, sizeof(int32_t))
        tile.met_lines = <int32_t*>arena.zeros(left.longest, sizeof(int32_t))
        tile.met_values = arena.zeros(left.longest, sizeof(double))
        n_lines = 1 + min(n_lines, tile.stride * right.longest)
    check_memory(
        n_lines * LINE_BYTES, f"A panel of {n_lines:,} features", "Use fewer features."
    )
    if left.data.compressed:  # such a row meets whole lines, beyond the panel's `width` too
        tile.panel = arena.zeros(n_lines, LINE_BYTES)
    else:
        tile.panel = arena.empty(n_lines, LINE_BYTES)
    tile.values = arena.zeros(TILE_ROWS, LINE_BYTES)
    tile.right_norms = arena.zeros(1, LINE_BYTES)
    tile.right_scales = <float*>arena.zeros(1, LINE_BYTES)
    tile.columns = <Py_ssize_t*>arena.zeros(tile.stride, sizeof(Py_ssize_t))
    return tile


cdef void load_panel(
    Tile* tile, const Py_ssize_t* columns, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    """Take the right-hand rows `columns[first:first + count]`: from 1 to `tile.stride` of them."""
    if tile.single:
        load(tile, <float*>tile.panel, columns, first, count)
    else:
        load(tile, <double*>tile.panel, columns, first, count)


cdef void load(
    Tile* tile, floating* panel, const Py_ssize_t* columns, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef const RowSet* right = tile.right
    cdef Py_ssize_t j
    if right.compressed:
        clear_compressed(tile, panel)
    tile.n_columns = count
    tile.width = round_up(count, strip_width(tile.single))
    # The padding repeats the last row, so that it overflows only if a real value does.
    for j in range(tile.width):
        tile.columns[j] = pick(columns, first + min(j, count - 1))
        (<floating*>tile.right_norms)[j] = <floating>right.norms[tile.columns[j]]
    if right.compressed:
        scatter_compressed(tile, panel)
    else:
        transpose_rows(
            panel, <const floating*>right.values, tile.columns, tile.width, dense_length(right)
        )
    if right.scales != NULL:
        raise_panel(<float*>panel, dense_length(right))
        for j in range(tile.width):
            tile.right_scales[j] = <float>right.scales[tile.columns[j]]


cdef void clear_compressed(Tile* tile, floating* panel) noexcept nogil:
    """Undo the last `scatter_compressed`."""
    cdef const RowSet* right = tile.right
    cdef Py_ssize_t j, k
    if tile.line_of == NULL:
        memset(panel, 0, right.n_features * tile.stride * sizeof(floating))
        return
    memset(panel + tile.stride, 0, tile.n_lines * tile.stride * sizeof(floating))
    tile.n_lines = 0
    for j in range(tile.n_columns):
        for k in range(right.starts[tile.columns[j]], right.starts[tile.columns[j] + 1]):
            tile.line_of[right.features[k]] = 0


cdef void scatter_compressed(Tile* tile, floating* panel) noexcept nogil:
    cdef const RowSet* right = tile.right
    cdef const floating* values = <const floating*>right.values
    cdef Py_ssize_t j, k, line
    for j in range(tile.width):
        for k in range(right.starts[tile.columns[j]], right.starts[tile.columns[j] + 1]):
            line = right.features[k]
            if tile.line_of != NULL:
                if tile.line_of[line] == 0:
                    tile.n_lines += 1
                    tile.line_of[line] = <int32_t>tile.n_lines
                line = tile.line_of[line]
            panel[line * tile.stride + j] = values[k]


cdef void fill_tile(
    Tile* tile, const Py_ssize_t* rows, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    """Set the left-hand rows `rows[first:first + count]`, at most TILE_ROWS, against the panel."""
    if tile.single:
        fill(tile, <float*>tile.values, rows, first, count)
    else:
        fill(tile, <double*>tile.values, rows, first, count)


cdef void fill(
    Tile* tile, floating* values, const Py_ssize_t* rows, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef Formula* formula = &tile.formula
    cdef Py_ssize_t i
    if tile.line_of != NULL:
        for i in range(count):
            sum_wide(tile, values + i * tile.stride, pick(rows, first + i))
    elif tile.left.compressed:
        sum_compressed(tile, values, rows, first, count)
    elif tile.left.scales != NULL:
        sum_bytes(tile, rows, first, count)
    else:
        sum_dense(tile, values, rows, first, count)

    if floating is double:
        if formula.term == SQUARED_GAP or (formula.term == ABSOLUTE_GAP and tile.left.compressed):
            for i in range(count):
                repair_cancellation(tile, values + i * tile.stride, pick(rows, first + i))

    if formula.finish == DECAY:
        exponentiate(tile, count, formula.gamma)
    elif formula.finish == POWER:
        tile_power(values, count, tile.width, formula.gamma, formula.coef0, formula.degree)
    elif formula.finish == TANH:
        tile_tanh(values, count, tile.width, formula.gamma, formula.coef0)


cdef void exponentiate(Tile* tile, Py_ssize_t n_lines, double gamma) noexcept nogil:
    """Replace each value x by exp(-gamma x)."""
    if tile.single:
        tile_decay(<float*>tile.values, n_lines, tile.width, gamma)
    else:
        tile_decay(<double*>tile.values, n_lines, tile.width, gamma)


cdef void sum_dense(
    Tile* tile, floating* values, const Py_ssize_t* rows, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef const RowSet* left = tile.left
    cdef const floating* block[BLOCK_ROWS]
    cdef floating norms[BLOCK_ROWS]
    cdef Py_ssize_t i, row, start = 0
    while start < count:
        for i in range(BLOCK_ROWS):
            row = pick(rows, first + min(start + i, count - 1))
            block[i] = <const floating*>left.values + row * left.n_features
            norms[i] = <floating>left.norms[row]
        dense_block(
            tile.formula.term, values + start * tile.stride, &block[0], left.n_features,
            <floating*>tile.panel, tile.width, &norms[0], <floating*>tile.right_norms,
        )
        start += BLOCK_ROWS


cdef void sum_bytes(
    Tile* tile, const Py_ssize_t* rows, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef const RowSet* left = tile.left
    cdef const float* block[BLOCK_ROWS]
    cdef float figures[BLOCK_ROWS][3]
    cdef Py_ssize_t i, row, start = 0, n_words = dense_length(left)
    while start < count:
        for i in range(BLOCK_ROWS):
            row = pick(rows, first + min(start + i, count - 1))
            block[i] = <const float*>left.values + row * n_words
            figures[i][0], figures[i][1] = <float>left.norms[row], <float>left.scales[row]
            figures[i][2] = <float>left.totals[row]
        byte_block(
            <float*>tile.values + start * tile.stride, &block[0], n_words, <float*>tile.panel,
            tile.width, &figures[0][0], <float*>tile.right_norms, tile.right_scales,
        )
        start += BLOCK_ROWS


cdef void fill_distances(
    Rows left, Py_ssize_t i, Rows right, Py_ssize_t first, Py_ssize_t count, float* out
) noexcept nogil:
    """One line of squared distances with no panel, for dense rows in float32 or in bytes."""
    cdef Py_ssize_t j, length = dense_length(&left.data)
    cdef const float* query = <const float*>left.data.values + i * length
    cdef const float* rows = <const float*>right.data.values + first * length
    cdef const double* norms = right.data.norms + first
    cdef double norm = left.data.norms[i], scale
    if left.data.scales == NULL:
        for j in range(count):
            out[j] = <float>max(norm + norms[j] - 2 * dot(rows + j * length, query, length), 0)
        return
    byte_products(out, rows, right.data.totals + first, count, query, 4 * length)
    scale = 2 * left.data.scales[i]
    for j in range(count):
        out[j] = <float>max(norm + norms[j] - scale * right.data.scales[first + j] * out[j], 0)


cdef void sum_compressed(
    Tile* tile, floating* values, const Py_ssize_t* rows, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    """All the rows pass over one band of the panel while it is in the first cache level."""
    cdef const RowSet* left = tile.left
    cdef Py_ssize_t done[TILE_ROWS]
    cdef Py_ssize_t i, row, at, end = 0, band = left.n_features
    if left.starts[left.n_rows] * BAND_LINES >= MIN_BAND_VALUES * left.n_rows * left.n_features:
        band = BAND_LINES
    memset(done, 0, sizeof(done))
    while end < left.n_features:
        end += band
        for i in range(count):
            row = pick(rows, first + i)
            at = left.starts[row] + done[i]
            done[i] += sparse_line(
                tile.formula.term, values + i * tile.stride, <const floating*>left.values + at,
                left.features + at, left.starts[row + 1] - at, end, end == band,
                end >= left.n_features, <floating*>tile.panel, left.norms[row],
                <floating*>tile.right_norms,
            )


cdef inline void sum_wide(Tile* tile, floating* out, Py_ssize_t row) noexcept nogil:
    cdef const RowSet* left = tile.left
    cdef floating* met_values = <floating*>tile.met_values
    cdef Py_ssize_t k, n_met = 0
    cdef int32_t line
    # Only an absolute gap gains anything from a feature that the panel lacks.
    cdef bint keep_all = tile.formula.term == ABSOLUTE_GAP
    for k in range(left.starts[row], left.starts[row + 1]):
        line = tile.line_of[left.features[k]]
        tile.met_lines[n_met], met_values[n_met] = line, (<const floating*>left.values)[k]
        n_met += (line != 0) | keep_all
    sparse_line(
        tile.formula.term, out, met_values, tile.met_lines, n_met, tile.n_lines + 1, True, True,
        <floating*>tile.panel, left.norms[row], <floating*>tile.right_norms,
    )


cdef inline void repair_cancellation(Tile* tile, double* distances, Py_ssize_t row) noexcept nogil:
    """Recompute the distances of this row that are tiny beside its norm, if that can matter."""
    cdef double limit = LEAST_SHARE * tile.left.norms[row]
    cdef Py_ssize_t j
    if tile.formula.finish == DECAY and tile.formula.gamma * limit < 1:
        return
    if any_below(distances, tile.width, limit):
        for j in range(tile.n_columns):
            if distances[j] < limit:
                distances[j] = direct_distance(
                    tile.left, row, tile.right, tile.columns[j], tile.formula.term == ABSOLUTE_GAP
                )
