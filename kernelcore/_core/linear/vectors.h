/* Dot products and scaled sums of one row, dense or sparse, with a dense vector. */
#ifndef KC_LINEAR_VECTORS_H
#define KC_LINEAR_VECTORS_H

#include <stdint.h>

/* Without FMA, the wider clone rounds exactly as the baseline does. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define KC_CLONED __attribute__((target_clones("avx2", "default"), unused))
#else
#define KC_CLONED __attribute__((unused))
#endif

typedef double kc_quad __attribute__((vector_size(32), aligned(8), may_alias));
#define KC_QUAD(pointer) (*(kc_quad *)(pointer))

KC_CLONED static double kc_long_dot(const double *x, const double *w, int64_t n)
{
    kc_quad even = {0}, odd = {0};
    double tail = 0;
    int64_t j = 0;
    for (; j + 8 <= n; j += 8) {
        even += KC_QUAD(x + j) * KC_QUAD(w + j);
        odd += KC_QUAD(x + j + 4) * KC_QUAD(w + j + 4);
    }
    for (; j < n; j++) tail += x[j] * w[j];
    even += odd;
    return (even[0] + even[2]) + (even[1] + even[3]) + tail;
}

KC_CLONED static double kc_single_dot(const float *x, const double *w, int64_t n)
{
    kc_quad even = {0}, odd = {0};
    double tail = 0;
    int64_t j = 0;
    for (; j + 8 <= n; j += 8) {
        even += (kc_quad){x[j], x[j + 1], x[j + 2], x[j + 3]} * KC_QUAD(w + j);
        odd += (kc_quad){x[j + 4], x[j + 5], x[j + 6], x[j + 7]} * KC_QUAD(w + j + 4);
    }
    for (; j < n; j++) tail += x[j] * w[j];
    even += odd;
    return (even[0] + even[2]) + (even[1] + even[3]) + tail;
}

KC_CLONED static void kc_long_add(double factor, const double *x, double *w, int64_t n)
{
    int64_t j = 0;
    for (; j + 4 <= n; j += 4) KC_QUAD(w + j) += factor * KC_QUAD(x + j);
    for (; j < n; j++) w[j] += factor * x[j];
}

KC_CLONED static void kc_rotate(double cosine, double sine, double *x, double *y, int64_t n)
{
#pragma omp simd
    for (int64_t j = 0; j < n; j++) {
        double old = x[j];
        x[j] = cosine * old + sine * y[j];
        y[j] = cosine * y[j] - sine * old;
    }
}

/* A clone is called through a pointer, which costs more than a short row's arithmetic. */
static inline double kc_dense_dot(const double *x, const double *w, int64_t n)
{
    if (n >= 8) return kc_long_dot(x, w, n);
    double total = 0;
    for (int64_t j = 0; j < n; j++) total += x[j] * w[j];
    return total;
}

static inline void kc_dense_add(double factor, const double *x, double *w, int64_t n)
{
    if (n >= 8) kc_long_add(factor, x, w, n);
    else for (int64_t j = 0; j < n; j++) w[j] += factor * x[j];
}

static inline double kc_sparse_dot(const double *x, const int32_t *at, const double *w, int64_t n)
{
    double a = 0, b = 0, c = 0, d = 0;
    int64_t j = 0;
    for (; j + 4 <= n; j += 4) {
        a += x[j] * w[at[j]];
        b += x[j + 1] * w[at[j + 1]];
        c += x[j + 2] * w[at[j + 2]];
        d += x[j + 3] * w[at[j + 3]];
    }
    for (; j < n; j++) a += x[j] * w[at[j]];
    return (a + b) + (c + d);
}

static inline void kc_sparse_add(double factor, const double *x, const int32_t *at, double *w,
                                 int64_t n)
{
#pragma GCC unroll 4
    for (int64_t j = 0; j < n; j++) w[at[j]] += factor * x[j];
}

/* Ask for the first cache lines of an array that is about to be read. */
static inline void kc_prefetch(const void *start, int64_t bytes)
{
    for (int64_t k = 0; k < bytes && k < 1024; k += 64) __builtin_prefetch((const char *)start + k);
}

#endif
