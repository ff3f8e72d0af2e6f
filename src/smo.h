/* SMO on one block, with the second-order choice of Fan, Chen and Lin (2005).
 *
 * Each step raises the variable i of least gradient g that can rise, and lowers the j of its
 * group that gains most: (g_j - g_i)^2 / (K_ii + K_jj - 2 K_ij). A scan finds its best lane
 * in one maximum, by carrying the lane's index in the low bits of the value. */
#ifndef KC_SMO_H
#define KC_SMO_H

#include "vector.h"

/* Finite, because an infinity with an index in it is NaN. */
#define BARRED (KC_SINGLE ? 1e30 : 1e300)
#define LEAST_CURVATURE (KC_SINGLE ? 1e-18 : 1e-150)
#define INDEX_MASK (KC_MAX_BLOCK - 1)

typedef struct {
    real *gradient, *diagonal;
    real *rise_bar, *fall_bar; /* 0 where the variable can move that way, else BARRED */
} smo_state;

typedef struct {
    int start, stop; /* the group's variables */
    int rising, falling;
    real gain, gap;
} smo_choice;

INLINE vec tag(vec v, bits index) { return (vec)(((bits)v & ~(word)INDEX_MASK) | index); }

INLINE int untag(real tagged) {
    word raw;
    memcpy(&raw, &tagged, sizeof raw);
    return raw & INDEX_MASK;
}

/* Adds step * (row_i - row_j) to a group's gradient, and finds its variable to raise. */
INLINE void update_and_choose_rising(const smo_state *s, smo_choice *choice, real step,
                                     const real *row_i, const real *row_j) {
    vec best = splat(-2 * BARRED);
    bits index = lane_numbers() + choice->start;
    for (int k = choice->start, stop = choice->stop; k < stop; k += LANES, index += LANES) {
        vec g = load(s->gradient + k) + step * (load(row_i + k) - load(row_j + k));
        store(s->gradient + k, g);
        best = vmax(tag(-load(s->rise_bar + k) - g, index), best);
    }
    choice->rising = MAX(untag(lane_max(best)), choice->start);
    choice->rising = MIN(choice->rising, choice->stop - 1);
}

INLINE real curvature_floor(real diagonal) {
    return 2 * EPSILON * (real)fabs(diagonal) + (real)LEAST_CURVATURE;
}

INLINE void choose_falling(const smo_state *s, smo_choice *choice, const real *row) {
    int i = choice->rising;
    real least = s->gradient[i] + s->rise_bar[i], own = s->diagonal[i];
    vec best = {0}, widest = {0}, floor = splat(curvature_floor(own));
    bits index = lane_numbers() + choice->start;
    for (int k = choice->start, stop = choice->stop; k < stop; k += LANES, index += LANES) {
        vec slope = vmax(load(s->gradient + k) - load(s->fall_bar + k) - least, (vec){0});
        vec curvature = vmax((load(s->diagonal + k) + own) - 2 * load(row + k), floor);
        widest = vmax(slope, widest);
        best = vmax(tag(rough_ratio(slope * slope, curvature), index), best);
    }
    choice->gain = lane_max(best);
    choice->falling = untag(choice->gain);
    choice->gap = lane_max(widest);
}

INLINE void set_bars(const kc_block *block, const smo_state *s, int k) {
    s->rise_bar[k] = block->beta[k] < block->upper[k] ? 0 : BARRED;
    s->fall_bar[k] = block->beta[k] > block->lower[k] ? 0 : BARRED;
}

/* A variable that ends within rounding of its bound is on it, not free. */
INLINE double moved(double beta, double step, double bound) {
    double result = beta + step;
    return fabs(bound - result) <= 0x1p-46 * MAX(fabs(step), fabs(beta)) ? bound : result;
}

/* Tags drop low bits, so the gradients that matter must stay near zero. */
INLINE void recentre(const smo_state *s, const smo_choice *choice) {
    real origin = s->gradient[choice->rising];
    if (fabs(origin) > 8 * choice->gap && choice->gap > 0)
        for (int k = choice->start; k < choice->stop; k++) s->gradient[k] -= origin;
}

static int64_t smo(const kc_block *block, double tol, int64_t max_steps) {
    const real *kernel = block->kernel, *row_i = kernel, *row_j = kernel;
    real *scratch = block->scratch;
    int size = block->size, n_groups = 0;
    const smo_state s = {block->gradient, scratch, scratch + size, scratch + 2 * size};
    smo_choice groups[2];
    if (block->split > 0) groups[n_groups++] = (smo_choice){.start = 0, .stop = block->split};
    if (block->split < size) groups[n_groups++] = (smo_choice){.start = block->split, .stop = size};
    for (int k = 0; k < size; k++) {
        s.diagonal[k] = kernel[k * block->stride + k];
        set_bars(block, &s, k);
    }
    double step = 0;
    for (int64_t steps = 0;; steps++) {
        const smo_choice *best = NULL;
        for (int g = 0; g < n_groups; g++) {
            smo_choice *choice = groups + g;
            update_and_choose_rising(&s, choice, step, row_i, row_j);
            choose_falling(&s, choice, kernel + choice->rising * block->stride);
            recentre(&s, choice);
            if (choice->gap >= tol && (!best || choice->gain > best->gain)) best = choice;
        }
        if (!best || steps == max_steps) return steps;

        int i = best->rising, j = best->falling;
        if (j < best->start || j >= best->stop) return steps; /* a gain overflowed */
        row_i = kernel + i * block->stride;
        row_j = kernel + j * block->stride;
        real curvature = (s.diagonal[j] + s.diagonal[i]) - 2 * row_i[j];
        step = (s.gradient[j] - s.gradient[i]) / MAX(curvature, curvature_floor(s.diagonal[i]));
        step = MIN(step, MIN(block->upper[i] - block->beta[i], block->beta[j] - block->lower[j]));
        if (!(step > 0)) return steps;
        block->beta[i] = moved(block->beta[i], step, block->upper[i]);
        block->beta[j] = moved(block->beta[j], -step, block->lower[j]);
        set_bars(block, &s, i);
        set_bars(block, &s, j);
    }
}

#endif
