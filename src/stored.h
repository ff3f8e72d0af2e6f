/* Work on kernel values that are already in memory. */
#ifndef KC_STORED_H
#define KC_STORED_H

#include "tile.h"

static void combine(void *const *rows, const void *weights, int64_t n_rows, int64_t start,
                    int64_t stop, double *sums) {
    enum { STREAMS = 8 }; /* rows read side by side: few enough for the prefetcher to follow */
    for (int64_t first = 0; first < n_rows; first += STREAMS) {
        const real *row[STREAMS];
        real weight[STREAMS];
        UNROLL for (int r = 0; r < STREAMS; r++) {
            row[r] = rows[MIN(first + r, n_rows - 1)];
            weight[r] = first + r < n_rows ? ((const real *)weights)[first + r] : 0;
        }
        for (int64_t c = start; c < stop; c += LANES) {
            vec sum = {0};
            UNROLL for (int r = 0; r < STREAMS; r++) sum += weight[r] * load(row[r] + c);
            add_to_doubles(sums + c, sum);
        }
    }
}

INLINE void mix_strip(int vectors, const real *table, const int32_t *indices, const real *weights,
                      int64_t count, double *sums) {
    if (!indices) __builtin_unreachable();
    for (int64_t first = 0; first < count; first += KC_BATCH) {
        vec part[ROW_VECTORS];
        table_row(KC_DOT, 0, vectors, weights + first, indices + first, NULL,
                  MIN(KC_BATCH, count - first), table, part);
        UNROLL for (int v = 0; v < vectors; v++) add_to_doubles(sums + v * LANES, part[v]);
    }
}

static void mix(const void *table, const int32_t *indices, const void *weights, int64_t count,
                int width, double *sums) {
    memset(sums, 0, KC_PANEL * sizeof(double));
    if (width <= LANES) mix_strip(1, table, indices, weights, count, sums);
    else
        for (int lane = 0; lane < width; lane += ROW_VECTORS * LANES)
            mix_strip(ROW_VECTORS, (const real *)table + lane, indices, weights, count, sums + lane);
}

/* `start` is a multiple of KC_PAD. */
static void mirror(void *values, int64_t stride, int64_t start, int64_t stop) {
    real *matrix = values;
    int64_t whole = start + (stop - start) / LANES * LANES;
    for (int64_t column = 0; column < start; column += LANES) {
        for (int64_t row = start; row < whole; row += LANES) {
            vec square[LANES];
            UNROLL for (int i = 0; i < LANES; i++) square[i] = load(matrix + (row + i) * stride + column);
            transpose(square);
            UNROLL for (int i = 0; i < LANES; i++) store(matrix + (column + i) * stride + row, square[i]);
        }
        for (int64_t row = whole; row < stop; row++)
            for (int i = 0; i < LANES; i++)
                matrix[(column + i) * stride + row] = matrix[row * stride + column + i];
    }
}

#endif
