/* The passes of a Newton step over the loss, written so that they vectorise. */
#ifndef KC_LINEAR_BAND_H
#define KC_LINEAR_BAND_H

#include <math.h>

#include "vectors.h"

typedef struct {
    const double *target, *cost, *lower, *upper;
    double epsilon;
    int squared;
} kc_terms;

typedef struct {
    int64_t size;    /* of the band */
    int crossed;     /* whether a row moved to another piece of beta(r) */
    double distance; /* of beta from the centre, squared, in units of the objective */
} kc_response;

typedef struct {
    double first, second;
} kc_derivatives;

typedef struct {
    double loss, gap;
} kc_totals;

static inline double kc_clip(double value, double low, double high)
{
    value = value < low ? low : value;
    return value > high ? high : value;
}

static inline double kc_row_loss(kc_terms t, int64_t i, double residual)
{
    /* A bound of zero switches its side of the loss off. */
    double low = t.lower[i] < 0 ? -t.epsilon : -INFINITY;
    double high = t.upper[i] > 0 ? t.epsilon : INFINITY;
    double excess = fabs(residual - kc_clip(residual, low, high));
    return t.cost[i] * (excess * (t.squared ? excess : 1));
}

/* The row's share of the duality gap: zero just when beta is the loss's slope. */
static inline double kc_row_gap(kc_terms t, int64_t i, double residual, double beta)
{
    double gap = kc_row_loss(t, i, residual) - beta * residual + t.epsilon * fabs(beta);
    return t.squared ? gap + beta * (beta / (4 * t.cost[i])) : gap;
}

KC_CLONED static kc_totals kc_measure(kc_terms t, int64_t n, const double *residual,
                                      const double *beta)
{
    double loss = 0, gap = 0;
#pragma omp simd reduction(+ : loss, gap)
    for (int64_t i = 0; i < n; i++) {
        loss += kc_row_loss(t, i, residual[i]);
        gap += kc_row_gap(t, i, residual[i], beta[i]);
    }
    return (kc_totals){loss, gap};
}

/* Return beta(residual). The curvature is the row's cost in the band, and zero elsewhere. */
static inline double kc_slope(kc_terms t, int64_t i, double residual, double sharpness,
                              double *curvature)
{
    double cost = t.cost[i], lower = t.lower[i], upper = t.upper[i];
    double beta = sharpness * cost * (residual - kc_clip(residual, -t.epsilon, t.epsilon));
    int in_band = (beta > lower) & (beta < upper) & (fabs(residual) >= t.epsilon);
    *curvature = in_band ? cost : 0;
    return kc_clip(beta, lower, upper);
}

KC_CLONED static kc_response kc_respond(kc_terms t, int64_t n, const double *residual,
                                        double sharpness, const double *centre, double *beta,
                                        double *change, double *band)
{
    double size = 0, crossed = 0, distance = 0, has_gap = t.epsilon > 0;
#pragma omp simd reduction(+ : size, crossed, distance)
    for (int64_t i = 0; i < n; i++) {
        double curvature, old = beta[i], fresh = kc_slope(t, i, residual[i], sharpness, &curvature);
        double inside = curvature > 0 ? 1.0 : 0.0, flip = has_gap * fresh * old;
        size += inside;
        /* A row can enter or leave the band, leap over it, or leap over the epsilon tube. */
        crossed += fabs(curvature - band[i]) + (1 - inside) * fabs(fresh - old);
        crossed += fabs(flip) - flip;
        distance += (fresh - centre[i]) * ((fresh - centre[i]) / t.cost[i]);
        change[i] = fresh - old;
        beta[i] = fresh;
        band[i] = curvature;
    }
    return (kc_response){(int64_t)size, crossed != 0, distance / sharpness};
}

/* At `step` along a line: the change in the loss's derivative, and its second derivative. */
KC_CLONED static kc_derivatives kc_along(kc_terms t, int64_t n, const double *residual,
                                         double sharpness, const double *beta,
                                         const double *rates, double step)
{
    double first = 0, second = 0;
#pragma omp simd reduction(+ : first, second)
    for (int64_t i = 0; i < n; i++) {
        double curvature;
        double fresh = kc_slope(t, i, residual[i] - step * rates[i], sharpness, &curvature);
        first -= rates[i] * (fresh - beta[i]);
        second += curvature * rates[i] * rates[i];
    }
    return (kc_derivatives){first, sharpness * second};
}

#endif
