/* The metrics: each is a sum over features of one term. */
#ifndef KC_METRIC_H
#define KC_METRIC_H

#include "vector.h"

INLINE vec add_term(int metric, vec sum, vec a, vec b) {
    vec difference = a - b;
    switch (metric) {
    case KC_DOT: return sum + a * b;
    case KC_SQUARED: return sum + difference * difference;
    case KC_ABSOLUTE: return sum + vabs(difference);
    default: /* chi-squared, on non-negative data; 0 / 0 counts as 0 */
        return sum + difference * (difference / vmax(a + b, splat(KC_SINGLE ? FLT_MIN : DBL_MIN)));
    }
}

INLINE int has_squared_norm(int metric) { return metric == KC_DOT || metric == KC_SQUARED; }

/* One feature's share of a sample's norm. */
INLINE vec norm_term(int metric, vec v) { return has_squared_norm(metric) ? v * v : vabs(v); }
INLINE real scalar_norm_term(int metric, real x) {
    return has_squared_norm(metric) ? x * x : (real)fabs(x);
}

#endif
