/* Vector types for one instruction set and precision (KC_SINGLE), on GCC/Clang extensions.
 * KC_VECTOR_BYTES may exceed the target's width, which tests wide code on a narrow CPU. */
#ifndef KC_VECTOR_H
#define KC_VECTOR_H

#include <float.h>
#include <math.h>
#include <string.h>

#include "kernelcore.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

#if KC_SINGLE
typedef float real;
typedef int32_t word;
#define LANES (KC_VECTOR_BYTES / 4)
#define MANTISSA_BITS 23
#define EPSILON FLT_EPSILON
#define X86(name) JOIN(JOIN(X86_PREFIX, name), _ps)
#else
typedef double real;
typedef int64_t word;
#define LANES (KC_VECTOR_BYTES / 8)
#define MANTISSA_BITS 52
#define EPSILON DBL_EPSILON
#define X86(name) JOIN(JOIN(X86_PREFIX, name), _pd)
#endif

#if KC_VECTOR_BYTES == 64 && defined(__AVX512F__)
#define X86_PREFIX _mm512_
#define HAS_AVX512 1
#elif KC_VECTOR_BYTES == 32 && defined(__AVX2__)
#define X86_PREFIX _mm256_
#elif KC_VECTOR_BYTES == 16 && defined(__SSE2__)
#define X86_PREFIX _mm_
#endif
#ifdef X86_PREFIX
#include <immintrin.h>
#endif

typedef real vec __attribute__((vector_size(KC_VECTOR_BYTES)));
typedef word bits __attribute__((vector_size(KC_VECTOR_BYTES)));
typedef real loose_vec __attribute__((vector_size(KC_VECTOR_BYTES), aligned(4), may_alias));

/* A register tile is KC_TILE_ROWS x TILE_VECTORS accumulators: 24 of 32 registers, or 12 of 16. */
#define TILE_VECTORS (KC_VECTOR_BYTES == 64 ? 4 : 2)
#define STRIP (TILE_VECTORS * LANES)
#define ALIGNED __attribute__((aligned(64)))

INLINE vec load(const real *from) { return *(const loose_vec *)from; }
INLINE void store(real *to, vec v) { *(loose_vec *)to = v; }
INLINE vec splat(real x) { return x - (vec){0}; }
INLINE vec choose(bits mask, vec a, vec b) { return (vec)((mask & (bits)a) | (~mask & (bits)b)); }
INLINE vec vabs(vec v) { return (vec)((bits)v & ~(bits)splat(-0.0)); }

/* Both give b where a is NaN. */
#ifdef X86_PREFIX
INLINE vec vmax(vec a, vec b) { return X86(max)(a, b); }
INLINE vec vmin(vec a, vec b) { return X86(min)(a, b); }
#else
INLINE vec vmax(vec a, vec b) { return choose((bits)(a > b), a, b); }
INLINE vec vmin(vec a, vec b) { return choose((bits)(a < b), a, b); }
#endif

/* a / b to 11 bits or more. */
INLINE vec rough_ratio(vec a, vec b) {
#ifdef HAS_AVX512
    return a * X86(rcp14)(b);
#elif defined(X86_PREFIX) && KC_SINGLE
    return a * X86(rcp)(b);
#else
    return a / b;
#endif
}

/* The lanes of the first and of the second halves of two vectors, taken in turn. */
#if LANES == 2
#define ZIP_LOW 0, 2
#define ZIP_HIGH 1, 3
#elif LANES == 4
#define ZIP_LOW 0, 4, 1, 5
#define ZIP_HIGH 2, 6, 3, 7
#elif LANES == 8
#define ZIP_LOW 0, 8, 1, 9, 2, 10, 3, 11
#define ZIP_HIGH 4, 12, 5, 13, 6, 14, 7, 15
#else
#define ZIP_LOW 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define ZIP_HIGH 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#endif
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (bits){__VA_ARGS__})
#endif

INLINE void transpose(vec square[LANES]) {
    UNROLL for (int pass = 1; pass < LANES; pass *= 2) {
        vec zipped[LANES];
        UNROLL for (int i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = SHUFFLE(square[i], square[i + LANES / 2], ZIP_LOW);
            zipped[2 * i + 1] = SHUFFLE(square[i], square[i + LANES / 2], ZIP_HIGH);
        }
        UNROLL for (int i = 0; i < LANES; i++) square[i] = zipped[i];
    }
}

INLINE real lane_max(vec v) {
#ifdef HAS_AVX512
    return X86(reduce_max)(v);
#else
    UNROLL for (int pass = 1; pass < LANES; pass *= 2)
        v = vmax(SHUFFLE(v, v, ZIP_LOW), SHUFFLE(v, v, ZIP_HIGH));
    return v[0];
#endif
}

INLINE real lane_sum(vec v) {
    UNROLL for (int pass = 1; pass < LANES; pass *= 2)
        v = SHUFFLE(v, v, ZIP_LOW) + SHUFFLE(v, v, ZIP_HIGH);
    return v[0];
}

INLINE bits lane_numbers(void) {
    bits numbers = {0};
    UNROLL for (int i = 0; i < LANES; i++) numbers[i] = i;
    return numbers;
}

/* Long sums are kept in double, whatever the precision of their terms. */
INLINE void add_to_doubles(double *sums, vec v) {
    typedef double wide __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
    *(wide *)sums += __builtin_convertvector(v, wide);
}

#endif
