/* Many rows times a matrix that stays in the second cache level. The rows are read where they lie:
 * BLAS would copy them first, which takes as long as a product with some fifty columns. */
#ifndef REAL_BITS
#ifndef SKCOURS_THIN_PRODUCT_H
#define SKCOURS_THIN_PRODUCT_H
#include "skcours/_core/simd/product.h"

/* The sums of a tile take three quarters of the registers. */
enum { THIN_HEIGHT = 6, THIN_WIDTH = sizeof(vec_f32) == 64 ? 4 : 2 };
/* The rows of the right operand are padded to a multiple of this many bytes. */
enum { THIN_PADDING = sizeof(vec_f64) };

#define TEMPLATE "skcours/_core/design/thin_product.h"
#include "skcours/_core/simd/each_real.h"

#define sk_thin_product(out, ...) BY_TYPE(sk_thin_product, out)(out, __VA_ARGS__)
#endif
#else

PRIMITIVE void NAME(thin_tile)(
    int width, real *out, ptrdiff_t n_rows, ptrdiff_t n_left, ptrdiff_t n_columns,
    const real *rows, ptrdiff_t depth, const real *right, ptrdiff_t stride
) {
    const TileShape shape = {THIN_HEIGHT, width, OUTER, PRODUCT};
    const real *left[THIN_HEIGHT], *ahead = rows + THIN_HEIGHT * depth;
    vec sums[THIN_HEIGHT * THIN_WIDTH];
    real found[THIN_HEIGHT][THIN_WIDTH * LANES];
    UNROLL for (int r = 0; r < THIN_HEIGHT; r++) left[r] = rows + (r < n_rows ? r : 0) * depth;
    tile_clear(sums, shape);
    for (ptrdiff_t k = 0; k < depth; k++) {
        PREFETCH(ahead + THIN_HEIGHT * k);
        tile_update(sums, shape, left, k, right + k * stride, LANES, 0);
    }
    tile_store(sums, shape, found[0], THIN_WIDTH * LANES, 0);
    const ptrdiff_t n_found = n_left < width * LANES ? n_left : width * LANES;
    for (ptrdiff_t r = 0; r < THIN_HEIGHT && r < n_rows; r++)
        memcpy(out + r * n_columns, found[r], n_found * sizeof(real));
}

/* out = rows right, all in C order. The rows of `right` lie `stride` apart. */
static inline void NAME(sk_thin_product)(
    real *out, const real *rows, const real *right, ptrdiff_t n_rows, ptrdiff_t depth,
    ptrdiff_t n_columns, ptrdiff_t stride
) {
#define TILE(width) NAME(thin_tile)( \
    width, out + i * n_columns + j, n_rows - i, n_columns - j, n_columns, rows + i * depth, depth, \
    right + j, stride)
    for (ptrdiff_t i = 0; i < n_rows; i += THIN_HEIGHT)
        for (ptrdiff_t j = 0; j < n_columns; j += THIN_WIDTH * LANES) {
            if (stride - j == LANES) TILE(1);
            else if (THIN_WIDTH == 2 || stride - j == 2 * LANES) TILE(2);
            else if (stride - j == 3 * LANES) TILE(THIN_WIDTH - 1);
            else TILE(THIN_WIDTH);
        }
#undef TILE
}

#endif
