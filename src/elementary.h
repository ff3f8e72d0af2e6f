/* exp, tanh and cos on vectors, to a few units in the last place.
 * The coefficients interpolate each function at Chebyshev nodes. */
#ifndef KC_ELEMENTARY_H
#define KC_ELEMENTARY_H

#include "vector.h"

#define LOG2_E 1.4426950408889634
#define COUNT(array) ((int)(sizeof(array) / sizeof(*(array))))
/* Adding this rounds to an integer, and leaves it in the low bits. */
#define ROUNDER ((real)1.5 * ((word)1 << MANTISSA_BITS))

#if KC_SINGLE
/* Well above underflow, so that products with weights are not subnormal either. */
#define LOWEST_EXPONENT -80
static const real EXP2_TERMS[] = {0.6931471805599483, 0.2402234903802024, 0.05550381013781967,
                                  0.009666368515395013, 0.001338130254505152};
#else
#define LOWEST_EXPONENT -1020
static const real EXP2_TERMS[] = {
    0.6931471805599453,    0.24022650695910097,    0.0555041086648216,    0.009618129107606888,
    0.0013333558146416936, 0.0001540353044173605,  1.525273382983615e-05, 1.321544258792168e-06,
    1.0178062445829852e-07, 7.07258594927111e-09,  4.4549606010172113e-10};
#endif
static const real SIN_PI_TERMS[] = {
    3.1415926535897927, -5.1677127800497855,    2.5501640398618677,     -0.599264528825224,
    0.0821458788163101, -0.0073703643265285385, 0.00046598701579894793, -2.1133627345894694e-05};

INLINE vec polynomial(const real *terms, int count, vec x) {
    vec sum = splat(terms[count - 1]);
    UNROLL for (int i = count - 2; i >= 0; i--) sum = sum * x + terms[i];
    return sum;
}

/* 2^z, for z <= 0 or slightly above. In double, what would underflow is exactly 0. */
INLINE vec vexp2(vec z) {
    vec kept = vmax(z, splat(LOWEST_EXPONENT));
    vec rounded = kept + ROUNDER;
    vec rest = kept - (rounded - ROUNDER);
    vec mantissa = polynomial(EXP2_TERMS, COUNT(EXP2_TERMS), rest) * rest + 1;
    bits result = (bits)mantissa + ((bits)rounded << MANTISSA_BITS);
    return (vec)(KC_SINGLE ? result : result & (bits)(z > LOWEST_EXPONENT));
}

/* With m = exp(-2|x|) - 1, tanh |x| = -m / (2 + m), which keeps small values accurate. */
INLINE vec vtanh(vec x) {
    vec z = vmax(vabs(x) * (real)(-2 * LOG2_E), splat(-64));
    vec rounded = z + ROUNDER;
    vec rest = z - (rounded - ROUNDER);
    vec power = (vec)((bits)splat(1) + ((bits)rounded << MANTISSA_BITS));
    vec m = power * rest * polynomial(EXP2_TERMS, COUNT(EXP2_TERMS), rest) + (power - 1);
    return (vec)((bits)vabs(m / (2 + m)) | ((bits)x & (bits)splat(-0.0)));
}

/* Reducing in turns errs by as much as rounding x itself did. */
INLINE vec vcos(vec x) {
    vec turns = x * (real)(0.5 / M_PI);
    turns -= (turns + ROUNDER) - ROUNDER;
    vec angle = (real)0.5 - 2 * vmin(vabs(turns), splat(0.5));
    return angle * polynomial(SIN_PI_TERMS, COUNT(SIN_PI_TERMS), angle * angle);
}

INLINE vec vpower(vec base, int degree) {
    vec result = degree & 1 ? base : splat(1);
    while (degree >>= 1) {
        base *= base;
        if (degree & 1) result *= base;
    }
    return result;
}

#endif
