/* What the checks of src/ share: seeded numbers, reals of either precision, and the verdict. */
#ifndef KC_CHECK_H
#define KC_CHECK_H

#include <math.h>
#include <stdint.h>

#include "kernelcore.h"

/* Zeroed, 64-byte aligned and no larger than asked, so that a sanitizer sees an overrun.
 * It lasts until the next `begin`. */
void *zeros(int64_t count, int size);
double uniform(double low, double high);

/* Names the case, printf-style, for the messages of `expect`. */
void begin(const char *format, ...);
void expect(const char *what, double got, double wanted, double tolerance);

static inline int is_single(const kc_routines *table) { return table->real_size == sizeof(float); }
static inline double rounding(const kc_routines *table) { return is_single(table) ? 2e-5 : 1e-12; }

static inline double get(const kc_routines *table, const void *reals, int64_t at) {
    return is_single(table) ? ((const float *)reals)[at] : ((const double *)reals)[at];
}

static inline void put(const kc_routines *table, void *reals, int64_t at, double value) {
    if (is_single(table)) ((float *)reals)[at] = value;
    else ((double *)reals)[at] = value;
}

static inline void *random_reals(const kc_routines *table, int64_t count) {
    void *reals = zeros(count, table->real_size);
    for (int64_t k = 0; k < count; k++) put(table, reals, k, uniform(-1, 1));
    return reals;
}

void check_tiles(const kc_routines *table);
void check_stored(const kc_routines *table);
void check_block_solvers(const kc_simd *simd, const kc_routines *table);
void check_scans(const kc_simd *simd);

#endif
