/* An active-set Newton solve on a block's free variables, for duals on which SMO crawls.
 *
 * In each group the variable r with most room absorbs the others' moves, which keeps the sum
 * and leaves the Hessian H_ij = K_ij - K_ir - K_rj + K_rr. A ridge at the level of K's rounding
 * makes H definite, so along its null space a step is long and ends at a bound. The variable
 * that gets there leaves the Cholesky factor, and the rest go on. Double only.
 *
 * `scratch` holds (size + 8) * (size + 2 * KC_PANEL) doubles. */
#ifndef KC_NEWTON_H
#define KC_NEWTON_H

#include "smo.h"
#include "tile.h"

typedef struct {
    int count;
    int64_t stride;
    double *factor; /* upper triangular U with U'U = H; a variable that left has a zero row */
    double *slope;  /* minus the reduced gradient; once factorised, times the inverse of U' */
    double *direction, *ridge;
    int member[KC_MAX_BLOCK], pivot[2];
} newton_system;

INLINE double read_real(const void *values, int single, int64_t at) {
    return single ? ((const float *)values)[at] : ((const double *)values)[at];
}

INLINE void subtract_multiple(double *restrict from, double factor, const double *restrict values,
                              int start, int stop) {
    for (int k = start; k < stop; k++) from[k] -= factor * values[k];
}

INLINE int pivot_of(const kc_block *block, const newton_system *s, int variable) {
    return s->pivot[variable >= block->split];
}

static void choose_members(const kc_block *block, newton_system *s) {
    double most[2] = {0, 0};
    s->count = 0;
    s->pivot[0] = s->pivot[1] = -1;
    for (int k = 0; k < block->size; k++) {
        double room = MIN(block->upper[k] - block->beta[k], block->beta[k] - block->lower[k]);
        int group = k >= block->split, joining = k;
        if (!(room > 0)) continue;
        if (room > most[group]) {
            joining = s->pivot[group];
            s->pivot[group] = k;
            most[group] = room;
        }
        if (joining >= 0) s->member[s->count++] = joining;
    }
}

INLINE void reduce(const kc_block *block, int single, newton_system *s) {
    const void *K = block->kernel;
    for (int a = 0; a < s->count; a++) {
        int i = s->member[a], r = pivot_of(block, s, i);
        int64_t row_i = i * block->stride, row_r = r * block->stride;
        double *row = memset(s->factor + a * s->stride, 0, s->stride * sizeof(double)), base[2];
        for (int g = 0; g < 2; g++) {
            int p = MAX(s->pivot[g], 0);
            base[g] = read_real(K, single, row_i + p) - read_real(K, single, row_r + p);
        }
        for (int b = a; b < s->count; b++) {
            int j = s->member[b];
            row[b] = read_real(K, single, row_i + j) - read_real(K, single, row_r + j) -
                     base[j >= block->split];
        }
        s->ridge[a] = (single ? FLT_EPSILON : 4 * DBL_EPSILON) * sqrt(s->count) *
                      (fabs(read_real(K, single, row_i + i)) + fabs(read_real(K, single, row_r + r)));
        row[a] += s->ridge[a];
        s->slope[a] = read_real(block->gradient, single, r) - read_real(block->gradient, single, i);
    }
}

/* Left-looking Cholesky on the micro-kernel. A variable of negative curvature is left out. */
static void factorise(newton_system *s) {
    for (int first = 0; first < s->count; first += KC_TILE_ROWS) {
        int last = MIN(first + KC_TILE_ROWS, s->count);
        const double *a[KC_TILE_ROWS];
        UNROLL for (int r = 0; r < KC_TILE_ROWS; r++) a[r] = s->factor + first + r;
        for (int column = first / LANES * LANES; column < s->count; column += STRIP) {
            vec tile[KC_TILE_ROWS][TILE_VECTORS] = {0};
            register_tile(KC_DOT, TILE_VECTORS, a, s->stride, s->factor + column, s->stride, first, tile);
            UNROLL for (int r = 0; r < KC_TILE_ROWS; r++)
                if (first + r < last) UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
                    double *at = s->factor + (first + r) * s->stride + column + v * LANES;
                    store(at, load(at) - tile[r][v]);
                }
        }
        for (int i = first; i < last; i++) {
            double *row = s->factor + i * s->stride;
            double scale = row[i] > s->ridge[i] / 2 ? 1 / sqrt(row[i]) : 0;
            for (int k = i; k < s->count; k++) row[k] *= scale;
            for (int below = i + 1; below < last; below++)
                subtract_multiple(s->factor + below * s->stride, row[below], row, below, s->count);
        }
    }
}

static void solve_forward(newton_system *s) {
    double *x = s->slope;
    for (int i = 0; i < s->count; i++) {
        const double *row = s->factor + i * s->stride;
        x[i] = row[i] > 0 ? x[i] / row[i] : 0;
        if (x[i] != 0) subtract_multiple(x, x[i], row, i + 1, s->count);
    }
}

/* Whole aligned vectors run faster, and the entries not yet solved for are zero. */
static void solve_direction(newton_system *s) {
    double *x = memset(s->direction, 0, s->stride * sizeof(double));
    for (int i = s->count - 1; i >= 0; i--) {
        const double *row = s->factor + i * s->stride;
        if (row[i] == 0) continue;
        vec sum = {0};
        double inverse = 1 / row[i];
        for (int k = (s->count - 1) / LANES * LANES; k + LANES > i; k -= LANES)
            sum += load(row + k) * load(x + k);
        x[i] = (s->slope[i] - lane_sum(sum)) * inverse;
    }
}

/* Givens rotations fold the leaving row into the rows below it, and the slope with it.
 * They also touch entries left of the diagonal, which nothing reads but times zero. */
static void remove_member(newton_system *s, int leaving) {
    double *restrict spare = s->factor + leaving * s->stride;
    for (int i = leaving + 1; i < s->count; i++) {
        double *restrict row = s->factor + i * s->stride;
        if (row[i] == 0) continue;
        double inverse = 1 / sqrt(row[i] * row[i] + spare[i] * spare[i]);
        double cosine = row[i] * inverse, sine = spare[i] * inverse;
        for (int k = i / LANES * LANES; k < s->count; k += LANES) {
            vec kept = load(row + k), other = load(spare + k);
            store(row + k, cosine * kept + sine * other);
            store(spare + k, cosine * other - sine * kept);
        }
        double kept = s->slope[i];
        s->slope[i] = cosine * kept + sine * s->slope[leaving];
        s->slope[leaving] = cosine * s->slope[leaving] - sine * kept;
    }
    spare[leaving] = 0;
}

/* Takes the longest feasible part of the step. Returns the member that it stopped at, or -1
 * when there is nothing more to do: the step was whole, or a pivot reached its bound. */
static int take_step(const kc_block *block, newton_system *s) {
    double *direction = s->direction, length = 1;
    int count = s->count, blocking = -1;
    direction[count] = direction[count + 1] = 0;
    for (int a = 0; a < count; a++) direction[count + (s->member[a] >= block->split)] -= direction[a];
    if (!isfinite(direction[count] + direction[count + 1])) return -1;
    for (int pass = 0; pass < 2; pass++) {
        for (int a = 0; a < count + 2; a++) {
            if (direction[a] == 0) continue;
            int k = a < count ? s->member[a] : s->pivot[a - count];
            double bound = direction[a] > 0 ? block->upper[k] : block->lower[k];
            if (pass == 1) block->beta[k] = moved(block->beta[k], length * direction[a], bound);
            else if (fabs(bound - block->beta[k]) < length * fabs(direction[a]))
                length = (bound - block->beta[k]) / direction[a], blocking = a;
        }
    }
    for (int a = 0; a < count; a++) s->slope[a] *= 1 - length;
    return blocking < count ? blocking : -1;
}

static double newton(const kc_block *block, int single, double budget, double *scratch) {
    newton_system s;
    choose_members(block, &s);
    int size = block->size;
    /* An odd number of cache lines, so that a column does not fall into few cache sets. */
    s.stride = (s.count + STRIP + 15) / 16 * 16 + 8;
    s.factor = scratch;
    s.slope = scratch + s.count * s.stride;
    s.direction = s.slope + s.stride;
    s.ridge = s.direction + s.stride;
    double *before = memcpy(s.ridge + s.stride, block->beta, size * sizeof(double));
    if (single) reduce(block, 1, &s);
    else reduce(block, 0, &s);
    factorise(&s);
    solve_forward(&s);
    double spent = 0;
    for (; spent <= budget; spent += s.count * (s.count + 200.0)) {
        solve_direction(&s);
        int leaving = take_step(block, &s);
        if (leaving < 0) break;
        remove_member(&s, leaving);
    }

    double *change = memset(before + size, 0, size * sizeof(double));
    for (int i = 0; i < size; i++) {
        double step = block->beta[i] - before[i];
        for (int k = 0; step != 0 && k < size; k++)
            change[k] += step * read_real(block->kernel, single, i * block->stride + k);
    }
    for (int k = 0; k < size; k++) {
        if (single) ((float *)block->gradient)[k] += change[k];
        else ((double *)block->gradient)[k] += change[k];
    }
    return spent;
}

#endif
