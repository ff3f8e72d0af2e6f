/* The block solvers, judged by the optimality conditions, and the scans that choose a block. */
#include <stdlib.h>

#include "check.h"

typedef struct {
    kc_block block;
    const double *linear; /* the gradient at beta = 0 */
} problem;

/* Minimise beta' K beta / 2 + linear' beta, where K is a Laplacian kernel plus the identity. */
static problem draw_problem(const kc_routines *table, int size, int split, double bound) {
    double *points = zeros(size, sizeof(double)), *linear = zeros(size, sizeof(double));
    double *lower = zeros(size, sizeof(double)), *upper = zeros(size, sizeof(double));
    void *kernel = zeros(size * size, table->real_size), *gradient = random_reals(table, size);
    for (int i = 0; i < size; i++) {
        points[i] = uniform(0, 10);
        linear[i] = get(table, gradient, i);
        upper[i] = i % KC_PAD == KC_PAD - 1 ? 0 : bound; /* as padding is */
        lower[i] = -upper[i];
    }
    for (int i = 0; i < size; i++)
        for (int j = 0; j < size; j++)
            put(table, kernel, i * size + j, exp(-fabs(points[i] - points[j])) + (i == j));
    kc_block block = {
        .kernel = kernel, .stride = size, .size = size, .split = split,
        .beta = zeros(size, sizeof(double)), .lower = lower, .upper = upper,
        .gradient = gradient, .scratch = zeros(3 * size, table->real_size),
    };
    return (problem){block, linear};
}

/* With `free_only`, variables at a bound may violate: Newton's method never releases one. */
static void check_group(const kc_routines *table, const problem *p, int start, int stop,
                        int free_only, double tol) {
    const kc_block *block = &p->block;
    double sum = 0, least = INFINITY, most = -INFINITY, shift = 0;
    for (int i = start; i < stop; i++) {
        double beta = block->beta[i], gradient = p->linear[i];
        for (int j = 0; j < block->size; j++)
            gradient += get(table, block->kernel, i * block->stride + j) * block->beta[j];
        if (i == start) shift = get(table, block->gradient, i) - gradient;
        expect("a gradient", get(table, block->gradient, i) - shift, gradient, rounding(table));
        expect("a bounded variable", beta, fmin(fmax(beta, block->lower[i]), block->upper[i]), 0);
        sum += beta;
        int can_rise = beta < block->upper[i], can_fall = beta > block->lower[i];
        if (free_only && !(can_rise && can_fall)) continue;
        if (can_rise) least = fmin(least, gradient);
        if (can_fall) most = fmax(most, gradient);
    }
    expect("a group's sum", sum, 0, 1e-12);
    expect("the gap", fmax(most - least, 0), 0, tol);
}

static void check_solver(const kc_simd *simd, const kc_routines *table, int newton, int size,
                         int split, double bound) {
    begin("%s, size %d, split %d, bound %g", newton ? "newton" : "smo", size, split, bound);
    problem p = draw_problem(table, size, split, bound);
    double tol = is_single(table) ? 1e-3 : 1e-8;
    if (newton) {
        /* A variable with ample room in each group, so that the solve runs to its end. */
        double *lower = (double *)p.block.lower, *upper = (double *)p.block.upper;
        lower[0] = lower[split % size] = -1e3;
        upper[0] = upper[split % size] = 1e3;
        simd->newton(&p.block, is_single(table), 1e12, zeros((size + 8) * (size + 2 * KC_PANEL), sizeof(double)));
    } else {
        expect("the steps of a run cut short", table->smo(&p.block, tol, 2), 2, 0);
        table->smo(&p.block, tol / 2, 1000000);
    }
    check_group(table, &p, 0, split, newton, tol);
    check_group(table, &p, split, size, newton, tol);
}

void check_block_solvers(const kc_simd *simd, const kc_routines *table) {
    for (int newton = 0; newton < 2; newton++)
        for (int size = KC_PAD; size <= 7 * KC_PAD; size += 3 * KC_PAD)
            for (int split = 0; split <= size; split += 2 * KC_PAD) {
                check_solver(simd, table, newton, size, split, 0.3);
                check_solver(simd, table, newton, size, split, 100);
            }
}

static int descending(const void *a, const void *b) { return *(const int32_t *)b - *(const int32_t *)a; }

/* `largest` may blur its cut by an eighth of the count. */
static void check_largest(const kc_simd *simd, const int32_t *keys, int count, int wanted) {
    int64_t *places = zeros(wanted, sizeof(int64_t)), positive = 0;
    int32_t *sorted = zeros(count, sizeof(int32_t));
    for (int k = 0; k < count; k++) positive += (sorted[k] = keys[k]) > 0;
    qsort(sorted, count, sizeof(int32_t), descending);
    int64_t found = simd->largest(keys, count, wanted, places);
    expect("the number found", found, fmin(wanted, positive), 0);
    int32_t cut = fmax(1, sorted[(int)fmin(wanted + wanted / 8, count) - 1]);
    for (int k = 0; k < found; k++) {
        expect("a chosen key", keys[places[k]], fmax(keys[places[k]], cut), 0);
        if (k > 0) expect("whether places rise", places[k] > places[k - 1], 1, 0);
    }
}

void check_scans(const kc_simd *simd) {
    for (int count = KC_PAD; count <= 40 * KC_PAD; count += 13 * KC_PAD) {
        begin("scans of %d", count);
        double *scores = random_reals(simd->doubles, count), range[2] = {0.5, -0.5};
        double *rising = zeros(count, sizeof(double)), *falling = zeros(count, sizeof(double));
        double least = range[0], most = range[1];
        for (int k = 0; k < count; k++) {
            if (k % 3 == 0) rising[k] = INFINITY;
            else least = fmin(least, scores[k]);
            if (k % 3 == 1) falling[k] = -INFINITY;
            else most = fmax(most, scores[k]);
        }
        simd->extremes(scores, rising, falling, count, range);
        expect("the least", range[0], least, 0);
        expect("the most", range[1], most, 0);

        int32_t *keys = zeros(count, sizeof(int32_t));
        simd->rank(scores, falling, count, 0.2, 1.5, keys);
        for (int k = 0; k < count; k++) {
            double place = fmin(fmax((scores[k] + falling[k] - 0.2) * 1.5, -1), 1);
            expect("a key", keys[k], floor((place + 1) * 4096), 0);
        }
        for (int wanted = 1; wanted <= 2 * count; wanted *= 3) check_largest(simd, keys, count, wanted);
    }
}
