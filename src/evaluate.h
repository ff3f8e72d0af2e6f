/* The second stage of a tile: the kernel function, with storing and summing fused in. */
#ifndef KC_EVALUATE_H
#define KC_EVALUATE_H

#include "elementary.h"
#include "tile.h"

INLINE vec apply(int function, const kc_kernel *kernel, vec metric, real row_norm, vec norms) {
    real scale = kernel->scale, offset = kernel->offset;
    vec zero = {0}, divisor;
    switch (function) {
    case KC_POWER: return vpower(metric * scale + offset, kernel->degree);
    /* Rounding can leave a distance just below zero. Single precision lives with that. */
    case KC_EXP:
        return vexp2((KC_SINGLE ? metric : vmax(zero, metric)) * (real)(kernel->scale * LOG2_E));
    case KC_TANH: return vtanh(metric * scale + offset);
    case KC_WAVE: return vcos(metric * scale + offset) * (real)kernel->amplitude;
    case KC_COSINE: /* the norms are inverse lengths here */
        return metric * (row_norm * norms);
    case KC_TANIMOTO: /* two empty sets are identical */
        divisor = (norms + row_norm) - metric;
        return choose((bits)(divisor == 0), splat(1), metric / divisor);
    default: return metric * scale;
    }
}

INLINE real inverse_length(double norm) { return norm > 0 ? 1 / sqrt(norm) : 0; }

/* Turns metrics into kernel values. Row r goes to targets[r], if set, and joins the sums. */
INLINE void finish_strip(int function, int vectors, const kc_kernel *shared, const kc_row *rows,
                         int n_rows, const real *norms, int lane, const real *metrics,
                         real *const *targets, const real *weights, double *sums) {
    const kc_kernel kernel = *shared; /* a copy that the stores cannot alias */
    vec totals[ROW_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) totals[v] = (vec){0};
    for (int r = 0; r < n_rows; r++) {
        vec values[ROW_VECTORS];
        real norm = function == KC_COSINE ? inverse_length(rows[r].norm) : rows[r].norm;
        UNROLL for (int v = 0; v < vectors; v++) {
            int at = lane + v * LANES;
            values[v] = apply(function, &kernel, load(metrics + r * KC_PANEL + at), norm,
                              load(norms + at));
        }
        if (weights) UNROLL for (int v = 0; v < vectors; v++) totals[v] += weights[r] * values[v];
        real *target = targets ? targets[r] : NULL;
        if (target) UNROLL for (int v = 0; v < vectors; v++) store(target + lane + v * LANES, values[v]);
    }
    if (weights) UNROLL for (int v = 0; v < vectors; v++) add_to_doubles(sums + lane + v * LANES, totals[v]);
}

INLINE void finish_as(int function, const kc_kernel *kernel, const kc_row *rows, int n_rows,
                      const real *norms, int width, const real *metrics, real *const *targets,
                      const real *weights, double *sums) {
    if (width <= LANES)
        finish_strip(function, 1, kernel, rows, n_rows, norms, 0, metrics, targets, weights, sums);
    else
        for (int lane = 0; lane < width; lane += STRIP)
            finish_strip(function, TILE_VECTORS, kernel, rows, n_rows, norms, lane, metrics,
                         targets, weights, sums);
}

static void finish(const kc_kernel *kernel, const kc_row *rows, int n_rows, const real *norms,
                   int width, const real *metrics, real *const *targets, const real *weights,
                   double *sums) {
#define CASE(function) \
    case function: finish_as(function, kernel, rows, n_rows, norms, width, metrics, targets, weights, sums); break
    switch (kernel->function) {
        CASE(KC_IDENTITY);
        CASE(KC_POWER);
        CASE(KC_EXP);
        CASE(KC_TANH);
        CASE(KC_COSINE);
        CASE(KC_TANIMOTO);
        CASE(KC_WAVE);
    }
#undef CASE
}

/* sums[n_sums][KC_PANEL] += weights' * values: the micro-kernel again, with rows as depth. */
INLINE void multiply_strip(int vectors, const real *values, int n_rows, int lane,
                           const real *weights, int64_t n_sums, double *sums) {
    for (int64_t first = 0; first < n_sums; first += KC_TILE_ROWS) {
        const real *a[KC_TILE_ROWS];
        vec tile[KC_TILE_ROWS][TILE_VECTORS] = {0};
        UNROLL for (int s = 0; s < KC_TILE_ROWS; s++) a[s] = weights + MIN(first + s, n_sums - 1);
        register_tile(KC_DOT, vectors, a, n_sums, values + lane, KC_PANEL, n_rows, tile);
        UNROLL for (int s = 0; s < KC_TILE_ROWS; s++)
            if (first + s < n_sums) UNROLL for (int v = 0; v < vectors; v++)
                add_to_doubles(sums + (first + s) * KC_PANEL + lane + v * LANES, tile[s][v]);
    }
}

static void multiply(const real *values, int n_rows, int width, const real *weights,
                     int64_t n_sums, double *sums) {
    if (width <= LANES) multiply_strip(1, values, n_rows, 0, weights, n_sums, sums);
    else
        for (int lane = 0; lane < width; lane += STRIP)
            multiply_strip(TILE_VECTORS, values, n_rows, lane, weights, n_sums, sums);
}

static void evaluate(const kc_kernel *kernel, const kc_row *rows, int64_t n_rows,
                     const kc_panel *panel, const kc_sink *sink) {
    real values[KC_BATCH * KC_PANEL] ALIGNED, lengths[KC_PANEL] ALIGNED, *targets[KC_BATCH];
    const real *norms = panel->values;
    if (kernel->function == KC_COSINE) {
        for (int lane = 0; lane < KC_PANEL; lane++)
            lengths[lane] = lane < panel->width ? inverse_length(norms[lane]) : 0;
        norms = lengths;
    }
    /* Whole vectors would overrun a ragged edge, and several sums need the values kept. */
    int several = sink->weights && sink->n_sums > 1;
    int staged = several || (sink->stores && panel->width < KC_PANEL);
    for (int64_t first = 0; first < n_rows; first += KC_BATCH) {
        int count = MIN(KC_BATCH, n_rows - first);
        void *const *stores = sink->stores ? sink->stores + first : NULL;
        const real *weights = sink->weights ? (const real *)sink->weights + first * sink->n_sums : NULL;
        (kernel->metric == KC_LOOKUP ? look_up : panel->slots ? sparse_metrics : dense_metrics)(
            kernel, rows + first, count, panel, values);
        for (int r = 0; (staged || stores) && r < count; r++)
            targets[r] = staged ? values + r * KC_PANEL : stores[r] ? (real *)stores[r] + sink->column : NULL;
        finish(kernel, rows + first, count, norms, panel->width, values,
               staged || stores ? targets : NULL, several ? NULL : weights, sink->sums);
        if (several) multiply(values, count, panel->width, weights, sink->n_sums, sink->sums);
        for (int r = 0; staged && stores && r < count; r++)
            if (stores[r])
                memcpy((real *)stores[r] + sink->column, targets[r], panel->width * sizeof(real));
    }
}

#endif
