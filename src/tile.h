/* The first stage of a tile: metrics of a few rows against one panel, as out[row][KC_PANEL]. */
#ifndef KC_TILE_H
#define KC_TILE_H

#include "metric.h"

/* The micro-kernel. sums[r][v] += the metric, over k < depth, of the scalar a[r][k * a_step]
 * and the vector at b + k * b_step + v * LANES. `metric` and `vectors` must be constants,
 * so that the sums stay in registers. */
INLINE void register_tile(int metric, int vectors, const real *const a[KC_TILE_ROWS],
                          int64_t a_step, const real *b, int64_t b_step, int64_t depth,
                          vec sums[KC_TILE_ROWS][TILE_VECTORS]) {
    for (int64_t k = 0; k < depth; k++) {
        vec column[TILE_VECTORS];
        UNROLL for (int v = 0; v < vectors; v++) column[v] = load(b + k * b_step + v * LANES);
        UNROLL for (int r = 0; r < KC_TILE_ROWS; r++) {
            vec scalar = splat(a[r][k * a_step]);
            UNROLL for (int v = 0; v < vectors; v++)
                sums[r][v] = add_term(metric, sums[r][v], scalar, column[v]);
        }
    }
}

/* Features taken at a time, so that a strip of a very deep panel stays in the L2 cache. */
#define SLAB 1024

/* Adds the slab of features from `from` on. With `expand`, finished dot products become squared
 * distances: |a|^2 + |b|^2 - 2 a.b. */
INLINE void dense_strip(int metric, int expand, int vectors, const kc_row *rows, int n_rows,
                        const kc_panel *panel, int lane, int64_t from, real *out) {
    const real *a[KC_TILE_ROWS], *norms = panel->values;
    int64_t left = panel->depth - from;
    vec sums[KC_TILE_ROWS][TILE_VECTORS];
    UNROLL for (int r = 0; r < KC_TILE_ROWS; r++) {
        a[r] = (const real *)rows[MIN(r, n_rows - 1)].values + from;
        UNROLL for (int v = 0; v < vectors; v++)
            sums[r][v] = from ? load(out + r * KC_PANEL + lane + v * LANES) : (vec){0};
    }
    register_tile(metric, vectors, a, 1, norms + KC_PANEL + lane * panel->depth + from * STRIP,
                  STRIP, MIN(left, SLAB), sums);
    UNROLL for (int r = 0; r < KC_TILE_ROWS; r++) {
        real norm = rows[MIN(r, n_rows - 1)].norm;
        UNROLL for (int v = 0; v < vectors; v++) {
            int at = lane + v * LANES;
            store(out + r * KC_PANEL + at,
                  expand && left <= SLAB ? (load(norms + at) + norm) - 2 * sums[r][v] : sums[r][v]);
        }
    }
}

INLINE void dense_tile(int metric, int expand, const kc_row *rows, int n_rows,
                       const kc_panel *panel, int lane, int64_t from, real *out) {
    if (panel->width <= LANES) dense_strip(metric, expand, 1, rows, n_rows, panel, lane, from, out);
    else dense_strip(metric, expand, TILE_VECTORS, rows, n_rows, panel, lane, from, out);
}

INLINE void dense_slab(const kc_kernel *kernel, const kc_row *rows, int n_rows,
                       const kc_panel *panel, int64_t from, real *out) {
    for (int lane = 0; lane < panel->width; lane += STRIP) {
        for (int first = 0; first < n_rows; first += KC_TILE_ROWS) {
            const kc_row *some = rows + first;
            int count = MIN(KC_TILE_ROWS, n_rows - first), far = 0;
            real *to = out + first * KC_PANEL;
            switch (kernel->metric) {
            case KC_DOT: dense_tile(KC_DOT, 0, some, count, panel, lane, from, to); break;
            case KC_ABSOLUTE: dense_tile(KC_ABSOLUTE, 0, some, count, panel, lane, from, to); break;
            case KC_CHI2: dense_tile(KC_CHI2, 0, some, count, panel, lane, from, to); break;
            default:
                for (int r = 0; r < count; r++) far |= some[r].norm > kernel->far_norm;
                if (far) dense_tile(KC_SQUARED, 0, some, count, panel, lane, from, to);
                else dense_tile(KC_DOT, 1, some, count, panel, lane, from, to);
            }
        }
    }
}

static void dense_metrics(const kc_kernel *kernel, const kc_row *rows, int n_rows,
                          const kc_panel *panel, real *out) {
    for (int64_t from = 0; from < panel->depth; from += SLAB)
        dense_slab(kernel, rows, n_rows, panel, from, out);
}

/* One row at a time has no reuse, so it takes as many accumulators as a panel allows. */
#define ROW_VECTORS MIN(8, KC_PANEL / LANES)

/* sums[v] = the metric, over k < count, of values[k] and a line of the table: line k without
 * `indices`, else line indices[k], passed through `slots` if set. With `beyond_origin`, each
 * term counts only what it adds to the term of a zero. */
INLINE void table_row(int metric, int beyond_origin, int vectors, const real *values,
                      const int32_t *indices, const int32_t *slots, int64_t count,
                      const real *table, vec sums[ROW_VECTORS]) {
    UNROLL for (int v = 0; v < vectors; v++) sums[v] = (vec){0};
    for (int64_t k = 0; k < count; k++) {
        int64_t line = !indices ? k : slots ? slots[indices[k]] : indices[k];
        vec scalar = splat(values[k]);
        UNROLL for (int v = 0; v < vectors; v++) {
            vec b = load(table + line * KC_PANEL + v * LANES);
            sums[v] = add_term(metric, sums[v], scalar, b);
            if (beyond_origin) sums[v] -= norm_term(metric, b);
        }
    }
}

/* Visits only the row's own features; the panel's norms account for the others. */
INLINE void sparse_strip(int metric, int vectors, const kc_row *row, const kc_panel *panel,
                         int lane, real *out) {
    const real *norms = (const real *)panel->values + lane;
    vec sums[ROW_VECTORS];
    if (!row->indices || !panel->slots) __builtin_unreachable();
    int term = has_squared_norm(metric) ? KC_DOT : metric;
    if (panel->features)
        table_row(term, term != KC_DOT, vectors, row->values, row->indices, panel->slots,
                  row->count, norms + KC_PANEL, sums);
    else
        table_row(term, term != KC_DOT, vectors, row->values, row->indices, NULL, row->count,
                  norms + 2 * KC_PANEL, sums);
    UNROLL for (int v = 0; v < vectors; v++) {
        vec norm = load(norms + v * LANES);
        if (metric == KC_SQUARED) sums[v] = (norm + (real)row->norm) - 2 * sums[v];
        else if (metric != KC_DOT) sums[v] += norm;
        store(out + lane + v * LANES, sums[v]);
    }
}

/* Nothing cancels here: the row is spread over every feature that the panel uses. */
INLINE void far_sparse_row(int metric, const kc_row *row, const kc_panel *panel, real *out) {
    const real *values = row->values, *table = (const real *)panel->values + KC_PANEL;
    real *spread = memset(panel->spread, 0, panel->depth * sizeof(real)), outside = 0;
    for (int64_t k = 0; k < row->count; k++) {
        int32_t slot = panel->slots[row->indices[k]];
        if (slot) spread[slot] = values[k];
        else outside += scalar_norm_term(metric, values[k]);
    }
    for (int lane = 0; lane < panel->width; lane += ROW_VECTORS * LANES) {
        vec sums[ROW_VECTORS];
        table_row(metric, 0, ROW_VECTORS, spread, NULL, NULL, panel->depth, table + lane, sums);
        UNROLL for (int v = 0; v < ROW_VECTORS; v++) store(out + lane + v * LANES, sums[v] + outside);
    }
}

INLINE int has_near_column(const kc_row *row, int width, const real *metrics) {
    vec least = load(metrics);
    for (int lane = LANES; lane < width; lane += LANES) least = vmin(load(metrics + lane), least);
    return -lane_max(-least) < row->near;
}

INLINE void sparse_rows(int metric, double far_norm, const kc_row *rows, int n_rows,
                        const kc_panel *panel, real *out) {
    for (const kc_row *row = rows; row < rows + n_rows; row++, out += KC_PANEL) {
        int far = metric != KC_DOT && row->norm > far_norm;
        if (!far || row->near < INFINITY) {
            if (panel->width <= LANES) sparse_strip(metric, 1, row, panel, 0, out);
            else
                for (int lane = 0; lane < panel->width; lane += ROW_VECTORS * LANES)
                    sparse_strip(metric, ROW_VECTORS, row, panel, lane, out);
            far = far && has_near_column(row, panel->width, out);
        }
        if (far) far_sparse_row(metric, row, panel, out);
    }
}

static void sparse_metrics(const kc_kernel *kernel, const kc_row *rows, int n_rows,
                           const kc_panel *panel, real *out) {
    double far_norm = kernel->far_norm;
    switch (kernel->metric) {
    case KC_DOT: sparse_rows(KC_DOT, far_norm, rows, n_rows, panel, out); break;
    case KC_SQUARED: sparse_rows(KC_SQUARED, far_norm, rows, n_rows, panel, out); break;
    case KC_ABSOLUTE: sparse_rows(KC_ABSOLUTE, far_norm, rows, n_rows, panel, out); break;
    default: sparse_rows(KC_CHI2, far_norm, rows, n_rows, panel, out);
    }
}

static void look_up(const kc_kernel *kernel, const kc_row *rows, int n_rows, const kc_panel *panel,
                    real *out) {
    (void)kernel;
    for (int r = 0; r < n_rows; r++, out += KC_PANEL) {
        const double *values = rows[r].values;
        for (int lane = 0; lane < panel->width; lane++) out[lane] = values[panel->ids[lane]];
        for (int lane = panel->width; lane < KC_PANEL; lane++) out[lane] = 0;
    }
}

#endif
