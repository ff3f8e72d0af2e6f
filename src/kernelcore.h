/* The contract between the Cython layer and the SIMD routines.
 *
 * The routines never allocate, start threads or touch Python. They are compiled once per
 * instruction set and precision; "real" below is the precision of the table in use.
 * A kernel value is function(scale * metric(a, b) + offset), for a from a list of rows and
 * b from a panel of columns. */
#ifndef KERNELCORE_H
#define KERNELCORE_H

#include <stdint.h>

enum {
    KC_PANEL = 64,     /* samples in a panel */
    KC_TILE_ROWS = 6,  /* rows in a register tile */
    KC_BATCH = 48,     /* rows whose values against one panel stay in the L1 cache */
    KC_PAD = 16,       /* lanes in the widest vector */
    KC_MAX_BLOCK = 2048, /* variables in a working set */
    KC_TOP_KEY = 8192    /* the greatest key by which variables are chosen */
};

enum { KC_DOT, KC_SQUARED, KC_ABSOLUTE, KC_CHI2, KC_LOOKUP };
enum { KC_IDENTITY, KC_POWER, KC_EXP, KC_TANH, KC_COSINE, KC_TANIMOTO, KC_WAVE };

typedef struct {
    int metric, function, degree;
    double scale, offset;
    double amplitude;     /* KC_WAVE is amplitude * cos(...) */
    const double *centre; /* taken off dense samples as they are packed, or NULL */
    double far_norm;      /* a row with a larger norm takes differences: expansions would cancel */
} kc_kernel;

/* A C-contiguous matrix, or CSR without duplicates when indptr is set.
 * For KC_LOOKUP it holds kernel values, and a column sample is only its index. */
typedef struct {
    const double *values;
    const int64_t *indptr;
    const int32_t *indices;
    int64_t n_features;
} kc_samples;

typedef struct {
    const void *values;     /* real[count]; double for KC_LOOKUP */
    const int32_t *indices; /* NULL when dense */
    int64_t count;
    double norm; /* the metric against the origin; the squared length for KC_DOT */
    double near; /* a far row's expanded metrics are good enough beyond this */
} kc_row;

/* Up to KC_PANEL samples, transposed so that a vector holds one feature of several. */
typedef struct {
    void *values;       /* real[KC_PANEL] norms, then real[depth * KC_PANEL]; 64-byte aligned */
    int64_t depth;      /* dense: features; sparse: slots in use, slot 0 being all zero */
    int width;          /* samples */
    const int64_t *ids; /* their indices */
    /* Sparse only. `slots` maps a feature to its slot, and must start out zeroed.
     * Without `features`, it is fixed instead: feature f has slot f + 1. */
    int32_t *slots, *features;
    void *spread; /* real[depth], scratch */
} kc_panel;

/* Where kernel values go. Either part may be NULL. */
typedef struct {
    void **stores;       /* row r is written from (real *)stores[r] + column, if that is set */
    int64_t column;
    const void *weights; /* real[rows][n_sums] */
    int64_t n_sums;
    double *sums; /* [n_sums][KC_PANEL], increased by weights' * values */
} kc_sink;

/* A working set's own QP. Variables [0, split) and [split, size) each keep their sum.
 * Both counts are multiples of KC_PAD, padded with variables whose bounds are equal. */
typedef struct {
    const void *kernel; /* real[size][stride] */
    int64_t stride;
    int size, split;
    double *beta;
    const double *lower, *upper;
    void *gradient; /* real[size]; each group's may be shifted by a constant */
    void *scratch;  /* real[3 * size] */
} kc_block;

typedef struct {
    int real_size;
    /* `buffer` takes the row's values as reals. With NULL, a double table reads them in place,
     * uncentred, and a distance treats the row as far. */
    void (*pack_row)(const kc_kernel *, const kc_samples *, int64_t id, void *buffer, kc_row *);
    /* Fills the panel from its ids and width. */
    void (*pack_panel)(const kc_kernel *, const kc_samples *, kc_panel *);
    void (*evaluate)(const kc_kernel *, const kc_row *, int64_t n_rows, const kc_panel *,
                     const kc_sink *);
    /* sums[c] += sum over r of weights[r] * rows[r][c], for c in [start, stop). A ragged last
     * vector is taken whole, which leaves arbitrary values in the padding of `sums`. */
    void (*combine)(void *const *rows, const void *weights, int64_t n_rows, int64_t start,
                    int64_t stop, double *sums);
    /* sums[KC_PANEL] = sum over k of weights[k] * table[indices[k]][KC_PANEL]. */
    void (*mix)(const void *table, const int32_t *indices, const void *weights, int64_t count,
                int width, double *sums);
    /* Copies rows [start, stop), left of column `start`, across the diagonal. */
    void (*mirror)(void *matrix, int64_t stride, int64_t start, int64_t stop);
    /* SMO until the gap is under tol. Returns the steps taken: max_steps if it was cut short. */
    int64_t (*smo)(const kc_block *, double tol, int64_t max_steps);
} kc_routines;

typedef struct {
    const char *name;
    const kc_routines *floats, *doubles;
    /* sums[0] and sums[1] = the sums of (value - pivot) and of its square. */
    void (*moments)(const double *values, int64_t count, double pivot, double *sums);
    /* Folds min(scores + rising) and max(scores + falling) into range[0] and range[1]. */
    void (*extremes)(const double *scores, const double *rising, const double *falling,
                     int64_t count, double *range);
    /* keys = (scores + offsets - origin) * scale, mapped from (-1, 1] to positive integers. */
    void (*rank)(const double *scores, const double *offsets, int64_t count, double origin,
                 double scale, int32_t *keys);
    /* Writes the places of the `wanted` largest positive keys, and returns how many. */
    int64_t (*largest)(const int32_t *keys, int64_t count, int64_t wanted, int64_t *places);
    /* Moves the block's free variables towards their joint minimum, in about `budget`
     * multiplications beyond one factorisation, and returns those spent.
     * See newton.h for the size of `scratch`. */
    double (*newton)(const kc_block *, int single, double budget, double *scratch);
} kc_simd;

/* The instruction sets that this CPU runs, narrowest first; NULL past the last. */
const kc_simd *kc_supported_simd(int index);

#endif
