/* Packing: samples become rows and panels of reals, centred, with their norms. */
#ifndef KC_PACK_H
#define KC_PACK_H

#include "metric.h"

/* Up to LANES features as a vector, zero beyond `count`. */
INLINE vec narrow(const double *values, const double *centre, int64_t count) {
    typedef double wide __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
    if (count >= LANES) {
        wide whole = *(const wide *)values;
        if (centre) whole -= *(const wide *)centre;
        return __builtin_convertvector(whole, vec);
    }
#ifdef HAS_AVX512
    union { wide whole; __m512d halves[LANES / 8]; } part;
    UNROLL for (int half = 0; half < LANES / 8; half++) {
        __mmask8 mask = ((1u << count) - 1) >> 8 * half;
        part.halves[half] = _mm512_maskz_loadu_pd(mask, values + 8 * half);
        if (centre) part.halves[half] -= _mm512_maskz_loadu_pd(mask, centre + 8 * half);
    }
    return __builtin_convertvector(part.whole, vec);
#else
    vec part = {0};
    for (int i = 0; i < count; i++) part[i] = values[i] - (centre ? centre[i] : 0);
    return part;
#endif
}

INLINE int divides_by_lengths(int function) { return function == KC_COSINE || function == KC_TANIMOTO; }

/* Writes whole vectors, so `buffer` needs room for the count rounded up to KC_PAD. */
static void pack_row(const kc_kernel *kernel, const kc_samples *samples, int64_t id, void *buffer,
                     kc_row *row) {
    int64_t start = samples->indptr ? samples->indptr[id] : id * samples->n_features;
    int64_t count = samples->indptr ? samples->indptr[id + 1] - start : samples->n_features;
    const double *values = samples->values + start, *centre = kernel->centre;
    const int32_t *indices = samples->indptr ? samples->indices + start : NULL;
    *row = (kc_row){values, indices, count, INFINITY, INFINITY};
    if (!buffer && !divides_by_lengths(kernel->function)) return;
    vec norm = {0};
    for (int64_t f = 0; f < count; f += LANES) {
        vec v = narrow(values + f, centre ? centre + f : NULL, count - f);
        if (buffer) store((real *)buffer + f, v);
        norm += norm_term(kernel->metric, v);
    }
    if (buffer) row->values = buffer;
    row->norm = lane_sum(norm);
    if (!(row->norm > kernel->far_norm)) return;
    /* Single precision bounds only a value's absolute error, which shrinks with the value.
     * Double needs a distance that hardly cancels, or a value that underflows. */
    double exponent = KC_SINGLE ? log(row->norm / kernel->far_norm) : 750;
    row->near = MIN(row->norm / 4, exponent / fabs(kernel->scale) + 1000 * EPSILON * row->norm);
}

/* A dense panel is laid out [strip][feature][STRIP], so that a tile reads it in order. */
static void pack_dense_panel(const kc_kernel *kernel, const kc_samples *samples, kc_panel *panel) {
    int64_t depth = panel->depth = samples->n_features;
    real *norms = panel->values;
    int lanes = panel->width <= LANES ? LANES : (panel->width + STRIP - 1) / STRIP * STRIP;
    for (int lane = 0; lane < lanes; lane += LANES) {
        real *to = norms + KC_PANEL + lane / STRIP * depth * STRIP + lane % STRIP;
        const double *from[LANES];
        for (int i = 0; i < LANES; i++)
            from[i] = samples->values + panel->ids[MIN(lane + i, panel->width - 1)] * depth;
        vec norm = {0};
        for (int64_t f = 0; f < depth; f += LANES) {
            vec square[LANES], part = {0};
            const double *centre = kernel->centre ? kernel->centre + f : NULL;
            UNROLL for (int i = 0; i < LANES; i++) square[i] = narrow(from[i] + f, centre, depth - f);
            transpose(square);
            UNROLL for (int i = 0; i < LANES; i++) {
                if (f + i < depth) store(to + (f + i) * STRIP, square[i]);
                part += norm_term(kernel->metric, square[i]);
            }
            norm += part;
        }
        store(norms + lane, norm);
    }
}

/* Gives a slot to each feature that the panel uses, and takes back those of the last one. */
static void assign_slots(const kc_samples *samples, kc_panel *panel) {
    int32_t *slots = panel->slots;
    for (int64_t slot = 1; slot < panel->depth; slot++) slots[panel->features[slot]] = 0;
    int32_t depth = 1;
    for (int lane = 0; lane < panel->width; lane++) {
        const int64_t *span = samples->indptr + panel->ids[lane];
        for (int64_t k = span[0]; k < span[1]; k++) {
            /* Branch-free: whether a feature is new cannot be predicted. */
            int32_t feature = samples->indices[k], slot = slots[feature], is_new = slot == 0;
            panel->features[depth] = feature;
            slots[feature] = slot | (-is_new & depth);
            depth += is_new;
        }
    }
    panel->depth = depth;
}

/* A sparse panel is laid out [slot][KC_PANEL]. */
static void pack_sparse_panel(const kc_kernel *kernel, const kc_samples *samples, kc_panel *panel) {
    real *norms = panel->values, *table = norms + KC_PANEL;
    const int32_t *slots = panel->slots;
    for (int lane = 0; lane < panel->width; lane++) {
        int64_t start = samples->indptr[panel->ids[lane]];
        __builtin_prefetch(samples->indices + start);
        __builtin_prefetch(samples->values + start);
        __builtin_prefetch(samples->values + start + 8);
    }
    if (panel->features) assign_slots(samples, panel);
    memset(norms, 0, (size_t)(panel->depth + 1) * KC_PANEL * sizeof(real));
    for (int lane = 0; lane < panel->width; lane++) {
        const int64_t *span = samples->indptr + panel->ids[lane];
        real norm = 0;
        for (int64_t k = span[0]; k < span[1]; k++) {
            real value = samples->values[k];
            table[(int64_t)slots[samples->indices[k]] * KC_PANEL + lane] = value;
            norm += scalar_norm_term(kernel->metric, value);
        }
        norms[lane] = norm;
    }
}

static void pack_panel(const kc_kernel *kernel, const kc_samples *samples, kc_panel *panel) {
    if (kernel->metric == KC_LOOKUP) return;
    (samples->indptr ? pack_sparse_panel : pack_dense_panel)(kernel, samples, panel);
}

#endif
