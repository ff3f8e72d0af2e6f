/* Packing and kernel tiles, and the routines on stored values. */
#include <stddef.h>

#include "check.h"

enum { N_SAMPLES = 70, COLUMN = 3 };
enum { DENSE, CENTRED, SPARSE, FIXED_SLOTS, N_LAYOUTS };
#define COUNT(array) ((int)(sizeof(array) / sizeof(*(array))))

static const kc_kernel KERNELS[] = {
    {.metric = KC_DOT, .function = KC_IDENTITY, .scale = 1},
    {.metric = KC_DOT, .function = KC_POWER, .degree = 5, .scale = 0.2, .offset = 0.5},
    {.metric = KC_DOT, .function = KC_TANH, .scale = 0.7, .offset = -1},
    {.metric = KC_DOT, .function = KC_COSINE},
    {.metric = KC_DOT, .function = KC_TANIMOTO},
    {.metric = KC_DOT, .function = KC_WAVE, .scale = 2, .offset = 1, .amplitude = 0.5},
    {.metric = KC_SQUARED, .function = KC_EXP, .scale = -0.6},
    {.metric = KC_ABSOLUTE, .function = KC_EXP, .scale = -0.3},
    {.metric = KC_CHI2, .function = KC_EXP, .scale = -0.3},
    {.metric = KC_CHI2, .function = KC_IDENTITY, .scale = -1},
};
static const int WIDTHS[] = {1, 2, 5, 17, 33, KC_PANEL}; /* round each vector's lanes */

static double naive_kernel(const kc_kernel *kernel, const double *a, const double *b, int depth) {
    double metric = 0, aa = 0, bb = 0;
    for (int f = 0; f < depth; f++) {
        double difference = a[f] - b[f];
        aa += a[f] * a[f];
        bb += b[f] * b[f];
        if (kernel->metric == KC_DOT) metric += a[f] * b[f];
        else if (kernel->metric == KC_SQUARED) metric += difference * difference;
        else if (kernel->metric == KC_ABSOLUTE) metric += fabs(difference);
        else if (a[f] + b[f] > 0) metric += difference * difference / (a[f] + b[f]);
    }
    double z = kernel->scale * metric + kernel->offset;
    switch (kernel->function) {
    case KC_POWER: return pow(z, kernel->degree);
    case KC_EXP: return exp(z);
    case KC_TANH: return tanh(z);
    case KC_WAVE: return kernel->amplitude * cos(z);
    case KC_COSINE: return aa * bb > 0 ? metric / sqrt(aa * bb) : 0;
    case KC_TANIMOTO: return aa + bb > 0 ? metric / (aa + bb - metric) : 1;
    default: return z;
    }
}

/* Half of the values are zero, and so is the whole first sample. */
static double *draw_samples(int depth) {
    double *dense = zeros(N_SAMPLES * depth, sizeof(double));
    for (int k = depth; k < N_SAMPLES * depth; k++) dense[k] = fmax(0, uniform(-1, 1));
    return dense;
}

static kc_samples as_csr(const double *dense, int depth) {
    double *values = zeros(N_SAMPLES * depth, sizeof(double));
    int32_t *indices = zeros(N_SAMPLES * depth, sizeof(int32_t));
    int64_t *indptr = zeros(N_SAMPLES + 1, sizeof(int64_t)), count = 0;
    for (int k = 0; k < N_SAMPLES * depth; k++) {
        if (dense[k] != 0) values[count] = dense[k], indices[count++] = k % depth;
        indptr[k / depth + 1] = count;
    }
    return (kc_samples){.values = values, .indptr = indptr, .indices = indices, .n_features = depth};
}

static kc_panel empty_panel(const kc_routines *table, int layout, int depth, int width) {
    int64_t *ids = zeros(width, sizeof(int64_t));
    for (int lane = 0; lane < width; lane++) ids[lane] = lane * 3 % N_SAMPLES;
    int lines = layout < SPARSE ? depth : depth + 2;
    kc_panel panel = {.values = zeros((lines + 1) * KC_PANEL, table->real_size), .ids = ids, .width = width};
    if (layout < SPARSE) return panel;
    panel.slots = zeros(depth, sizeof(int32_t));
    panel.spread = zeros(lines, table->real_size);
    if (layout == SPARSE) panel.features = zeros(lines, sizeof(int32_t));
    else
        for (panel.depth = 1; panel.depth <= depth; panel.depth++) panel.slots[panel.depth - 1] = panel.depth;
    return panel;
}

/* Evaluates every sample against the panel. wanted[N_SAMPLES][KC_PANEL] holds the right values. */
static void check_sink(const kc_routines *table, const kc_kernel *kernel, const kc_samples *samples,
                       kc_panel *panel, int n_sums, const double *wanted) {
    kc_row rows[N_SAMPLES];
    void *stores[N_SAMPLES];
    int64_t padded = (samples->n_features + KC_PAD - 1) / KC_PAD * KC_PAD;
    for (int r = 0; r < N_SAMPLES; r++) {
        void *buffer = kernel->metric == KC_LOOKUP ? NULL : zeros(padded, table->real_size);
        table->pack_row(kernel, samples, r, buffer, rows + r);
        stores[r] = r % 7 == 6 ? NULL : zeros(COLUMN + panel->width + 1, table->real_size);
    }
    kc_sink sink = {.stores = stores, .column = COLUMN, .n_sums = n_sums};
    if (n_sums) {
        sink.weights = random_reals(table, N_SAMPLES * n_sums);
        sink.sums = zeros(n_sums * KC_PANEL, sizeof(double));
    }
    table->pack_panel(kernel, samples, panel);
    table->evaluate(kernel, rows, N_SAMPLES, panel, &sink);

    for (int r = 0; r < N_SAMPLES; r++)
        for (int lane = -1; stores[r] && lane <= panel->width; lane++) {
            double got = get(table, stores[r], COLUMN + lane);
            if (lane < 0 || lane == panel->width) expect("a value beside the panel", got, 0, 0);
            else expect("a value", got, wanted[r * KC_PANEL + lane], rounding(table));
        }
    for (int s = 0; s < n_sums; s++)
        for (int lane = 0; lane < panel->width; lane++) {
            double sum = 0;
            for (int r = 0; r < N_SAMPLES; r++)
                sum += get(table, sink.weights, r * n_sums + s) * wanted[r * KC_PANEL + lane];
            expect("a sum", sink.sums[s * KC_PANEL + lane], sum, 10 * rounding(table));
        }
}

static void check_kernel(const kc_routines *table, kc_kernel kernel, int layout, int width, int far) {
    int depth = uniform(1, 40), n_sums = (int[]){0, 1, 2, 7}[(int)uniform(0, 4)];
    begin("metric %d, function %d, layout %d, width %d, far %d, depth %d, %d sums", kernel.metric,
          kernel.function, layout, width, far, depth, n_sums);
    double *dense = draw_samples(depth), *wanted = zeros(N_SAMPLES * KC_PANEL, sizeof(double));
    kc_samples samples = {.values = dense, .n_features = depth};
    if (layout >= SPARSE) samples = as_csr(dense, depth);
    if (layout == CENTRED) kernel.centre = dense + depth;
    kernel.far_norm = far ? 0 : INFINITY;
    kc_panel panel = empty_panel(table, layout, depth, width);
    for (int r = 0; r < N_SAMPLES; r++)
        for (int lane = 0; lane < width; lane++)
            wanted[r * KC_PANEL + lane] =
                naive_kernel(&kernel, dense + r * depth, dense + panel.ids[lane] * depth, depth);
    check_sink(table, &kernel, &samples, &panel, n_sums, wanted);
}

static void check_lookup(const kc_routines *table, int width) {
    begin("lookup, width %d", width);
    kc_kernel kernel = {.metric = KC_LOOKUP, .function = KC_IDENTITY, .scale = 1};
    kc_samples samples = {.values = draw_samples(N_SAMPLES), .n_features = N_SAMPLES};
    kc_panel panel = empty_panel(table, DENSE, 0, width);
    double *wanted = zeros(N_SAMPLES * KC_PANEL, sizeof(double));
    for (int r = 0; r < N_SAMPLES; r++)
        for (int lane = 0; lane < width; lane++)
            wanted[r * KC_PANEL + lane] = samples.values[r * N_SAMPLES + panel.ids[lane]];
    check_sink(table, &kernel, &samples, &panel, 1, wanted);
}

void check_tiles(const kc_routines *table) {
    for (int w = 0; w < COUNT(WIDTHS); w++) {
        check_lookup(table, WIDTHS[w]);
        for (int k = 0; k < COUNT(KERNELS); k++)
            for (int layout = 0; layout < N_LAYOUTS; layout++) {
                int metric = KERNELS[k].metric;
                if (layout == CENTRED && metric != KC_SQUARED) continue;
                for (int far = 0; far <= (metric != KC_DOT); far++)
                    check_kernel(table, KERNELS[k], layout, WIDTHS[w], far);
            }
    }
}

static void check_combine(const kc_routines *table, int n_rows) {
    begin("combine, %d rows", n_rows);
    void **rows = zeros(n_rows, sizeof(void *)), *weights = random_reals(table, n_rows);
    double *sums = zeros(3 * KC_PANEL, sizeof(double));
    for (int r = 0; r < n_rows; r++) rows[r] = random_reals(table, 3 * KC_PANEL);
    table->combine(rows, weights, n_rows, KC_PANEL, 3 * KC_PANEL, sums);
    for (int c = 0; c < 3 * KC_PANEL; c++) {
        double sum = 0;
        for (int r = 0; c >= KC_PANEL && r < n_rows; r++) sum += get(table, weights, r) * get(table, rows[r], c);
        expect("a sum", sums[c], sum, rounding(table));
    }
}

static void check_mix(const kc_routines *table, int width, int count) {
    begin("mix, width %d, %d terms", width, count);
    void *lines = random_reals(table, N_SAMPLES * KC_PANEL), *weights = random_reals(table, count);
    int32_t *indices = zeros(count, sizeof(int32_t));
    double *sums = zeros(KC_PANEL, sizeof(double));
    for (int k = 0; k < count; k++) indices[k] = uniform(0, N_SAMPLES);
    table->mix(lines, indices, weights, count, width, sums);
    for (int lane = 0; lane < width; lane++) {
        double sum = 0;
        for (int k = 0; k < count; k++) sum += get(table, weights, k) * get(table, lines, indices[k] * KC_PANEL + lane);
        expect("a sum", sums[lane], sum, rounding(table));
    }
}

static void check_mirror(const kc_routines *table, int n_rows) {
    begin("mirror, %d rows", n_rows);
    int start = 2 * KC_PAD, size = start + n_rows;
    void *matrix = zeros(size * size, table->real_size);
    for (int k = 0; k < size * size; k++) put(table, matrix, k, k);
    table->mirror(matrix, size, start, size);
    for (int r = 0; r < size; r++)
        for (int c = 0; c < size; c++)
            expect("a value", get(table, matrix, r * size + c), r < start && c >= start ? c * size + r : r * size + c, 0);
}

void check_stored(const kc_routines *table) {
    for (int w = 0; w < COUNT(WIDTHS); w++) {
        check_combine(table, WIDTHS[w]);
        check_mix(table, WIDTHS[w], 1 + 20 * w);
        check_mirror(table, WIDTHS[w]);
    }
}
