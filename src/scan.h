/* Scans over the input, and over all active variables for the stopping rule and the working set.
 * Double only. */
#ifndef KC_SCAN_H
#define KC_SCAN_H

#include "vector.h"

static void moments(const double *values, int64_t count, double pivot, double *sums) {
    double first = 0, second = 0;
    int64_t k = 0;
    if (count >= 2 * LANES) {
        vec totals[2][2] = {0};
        for (; k + 2 * LANES <= count; k += 2 * LANES)
            UNROLL for (int v = 0; v < 2; v++) {
                vec x = load(values + k + v * LANES) - pivot;
                totals[0][v] += x;
                totals[1][v] += x * x;
            }
        first = lane_sum(totals[0][0] + totals[0][1]);
        second = lane_sum(totals[1][0] + totals[1][1]);
    }
    for (; k < count; k++) {
        first += values[k] - pivot;
        second += (values[k] - pivot) * (values[k] - pivot);
    }
    sums[0] = first;
    sums[1] = second;
}

/* `count` is a multiple of KC_PAD. */
static void extremes(const double *scores, const double *rising, const double *falling,
                     int64_t count, double *range) {
    vec least = splat(range[0]), most = splat(range[1]);
    for (int64_t k = 0; k < count; k += LANES) {
        least = vmin(load(scores + k) + load(rising + k), least);
        most = vmax(load(scores + k) + load(falling + k), most);
    }
    range[0] = -lane_max(-least);
    range[1] = lane_max(most);
}

static void rank(const double *scores, const double *offsets, int64_t count, double origin,
                 double scale, int32_t *keys) {
    typedef int32_t key_vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
    for (int64_t k = 0; k < count; k += LANES) {
        vec key = ((load(scores + k) + load(offsets + k) - origin) * scale + 1) * (KC_TOP_KEY / 2);
        *(key_vec *)(keys + k) = __builtin_convertvector(vmin(vmax(key, splat(0)), splat(KC_TOP_KEY)), key_vec);
    }
}

static int64_t count_above(const int32_t *keys, int64_t count, int32_t threshold) {
    int32_t above = 0;
    for (int64_t k = 0; k < count; k++) above += keys[k] > threshold;
    return above;
}

static int64_t largest(const int32_t *keys, int64_t count, int64_t wanted, int64_t *places) {
    /* Bisect until few keys lie in (low, high]: all above are taken, and some of those. */
    int32_t low = 0, high = KC_TOP_KEY;
    int64_t above_low = count_above(keys, count, 0), above_high = 0;
    while (high - low > 1 && above_low > wanted + (above_high ? wanted / 8 : 0)) {
        int32_t middle = (low + high) / 2;
        int64_t above = count_above(keys, count, middle);
        if (above >= wanted) low = middle, above_low = above;
        else high = middle, above_high = above;
    }
    /* Ties are taken at even intervals, since neighbouring rows are often alike. */
    int64_t n_tied = above_low - above_high, n_taken = MIN(wanted - above_high, n_tied);
    int64_t found = 0, credit = 0;
    for (int64_t first = 0; first < count; first += KC_PAD) {
        uint32_t mask = 0;
        for (int k = 0; k < KC_PAD; k++) mask |= (uint32_t)(keys[first + k] > low) << k;
        for (; mask; mask &= mask - 1) {
            int64_t place = first + __builtin_ctz(mask);
            if (keys[place] <= high) {
                if ((credit += n_taken) < n_tied) continue;
                credit -= n_tied;
            }
            places[found++] = place;
        }
    }
    return found;
}

#endif
