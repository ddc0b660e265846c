/* Try several candidates of k-means++ on one row. */
#ifndef REAL_BITS
#ifndef SKCOURS_TRIALS_H
#define SKCOURS_TRIALS_H
#include "skcours/_core/simd/product.h"

/* k-means++ tries this many candidates in one pass over the rows. */
enum { TRIALS = 8 };
/* Dense rows meet them so many at a time. */
enum { TRIAL_ROWS = 8 };
_Static_assert(TRIALS * sizeof(float) % sizeof(vec_f32) == 0, "Wider vectors need more trials.");

/* List and count the i in [start, stop) whose flags[i] has this bit, when few have. `flags` goes
 * on with zeros to a multiple of eight. */
PRIMITIVE ptrdiff_t sk_list_by_flag(
    ptrdiff_t *out, ptrdiff_t start, ptrdiff_t stop, const uint8_t *flags, int bit
) {
    ptrdiff_t count = 0;
    for (; start < stop; start += 8) {
        uint64_t eight;
        memcpy(&eight, flags + start, sizeof eight);
        if (eight >> bit & 0x0101010101010101)
            UNROLL for (ptrdiff_t i = start; i < start + 8; i++) {
                out[count] = i;
                count += flags[i] >> bit & 1;
            }
    }
    return count;
}

#define TEMPLATE "skcours/cluster/_kmeans/trials.h"
#include "skcours/_core/simd/each_real.h"

#define sk_trial_distances(out, ...) BY_TYPE(sk_trial_distances, out)(out, __VA_ARGS__)
#define sk_trial_block(out, ...) BY_TYPE(sk_trial_block, out)(out, __VA_ARGS__)
#define sk_add_gains(gains, ...) BY_TYPE(sk_add_gains, gains)(gains, __VA_ARGS__)
#endif
#else

#define TRIAL_VECTORS (TRIALS / LANES)

/* The squared distances from one row to TRIALS others, whose feature f is line f of `table`,
 * times -2. `features` is NULL for a dense row. Four running sums hide the latency. */
PRIMITIVE void NAME(sk_trial_distances)(
    real *out, const real *values, const int32_t *features, ptrdiff_t n_values, real norm,
    const real *table, const real *table_norms
) {
    const TileShape shape = {1, TRIAL_VECTORS, OUTER, PRODUCT};
    vec sums[4][TRIAL_VECTORS];
    UNROLL for (int u = 0; u < TRIAL_VECTORS; u++) sums[0][u] = v_splat(norm);
    tile_load(sums[1], shape, table_norms, 0, 0);
    tile_clear(sums[2], shape);
    tile_clear(sums[3], shape);
#define ADD_VALUE(sum, k) \
    tile_update(sum, shape, &values, k, table + TRIALS * (features ? features[k] : k), LANES, 0)
    ptrdiff_t k = 0;
    for (; k + 4 <= n_values; k += 4)
        UNROLL for (int r = 0; r < 4; r++) ADD_VALUE(sums[r], k + r);
    for (; k < n_values; k++) ADD_VALUE(sums[0], k);
#undef ADD_VALUE
    UNROLL for (int u = 0; u < TRIAL_VECTORS; u++)
        v_store(out + u * LANES, (sums[0][u] + sums[1][u]) + (sums[2][u] + sums[3][u]));
}

/* The same, in a line of `out` for each of the TRIAL_ROWS dense rows that `rows` lists. */
PRIMITIVE void NAME(sk_trial_block)(
    real *out, const real *values, const ptrdiff_t *rows, ptrdiff_t n_features, const double *norms,
    const real *table, const real *table_norms
) {
    enum { HEIGHT = TRIAL_ROWS / TRIAL_VECTORS };
    const TileShape shape = {HEIGHT, TRIAL_VECTORS, OUTER, PRODUCT};
    for (int first = 0; first < TRIAL_ROWS; first += HEIGHT) {
        const real *left[HEIGHT];
        vec sums[HEIGHT * TRIAL_VECTORS];
        tile_load(sums, shape, table_norms, 0, 0);
        UNROLL for (int r = 0; r < HEIGHT; r++) {
            left[r] = values + rows[first + r] * n_features;
            UNROLL for (int u = 0; u < TRIAL_VECTORS; u++)
                sums[r * TRIAL_VECTORS + u] += (real)norms[rows[first + r]];
        }
        for (ptrdiff_t k = 0; k < n_features; k++)
            tile_update(sums, shape, left, k, table + k * TRIALS, LANES, 0);
        tile_store(sums, shape, out + first * TRIALS, TRIALS, 0);
    }
}

/* gains += weight * max(limit - distances, 0), over TRIALS values. Bit t says that t gained. */
PRIMITIVE int NAME(sk_add_gains)(real *gains, const real *distances, real limit, real weight) {
    int gained = 0;
    UNROLL for (int u = 0; u < TRIALS; u += LANES) {
        vec gain = v_max(limit - v_load(distances + u), v_splat(0));
        v_store(gains + u, v_load(gains + u) + weight * gain);
        gained |= v_bits(gain > 0) << u;
    }
    return gained;
}
#undef TRIAL_VECTORS

#endif
