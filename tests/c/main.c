/* Checks the routines of src/ against naive C, in every instruction set that this CPU runs. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

enum { MOST_BLOCKS = 1024, MOST_MESSAGES = 20 };

static void *blocks[MOST_BLOCKS];
static int n_blocks;
static long n_checks, n_failures;
static char case_name[200];

void *zeros(int64_t count, int size) {
    if (n_blocks == MOST_BLOCKS || posix_memalign(blocks + n_blocks, 64, count * size)) abort();
    return memset(blocks[n_blocks++], 0, count * size);
}

double uniform(double low, double high) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return low + (high - low) * (state >> 11) * 0x1p-53;
}

void begin(const char *format, ...) {
    while (n_blocks) free(blocks[--n_blocks]);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(case_name, sizeof case_name, format, arguments);
    va_end(arguments);
}

void expect(const char *what, double got, double wanted, double tolerance) {
    n_checks++;
    if (fabs(got - wanted) <= tolerance * (1 + fabs(wanted))) return;
    if (n_failures++ < MOST_MESSAGES)
        printf("%s: %s is %.17g, not %.17g\n", case_name, what, got, wanted);
}

int main(void) {
    const kc_simd *simd;
    long all_failures = 0;
    for (int index = 0; (simd = kc_supported_simd(index)); index++) {
        for (int single = 0; single < 2; single++) {
            const kc_routines *table = single ? simd->floats : simd->doubles;
            n_checks = n_failures = 0;
            check_tiles(table);
            check_stored(table);
            check_block_solvers(simd, table);
            if (!single) check_scans(simd);
            printf("%s float%d: %ld checks, %ld failed\n", simd->name, 8 * table->real_size,
                   n_checks, n_failures);
            all_failures += n_failures;
        }
    }
    fflush(stdout);
    return all_failures > 0;
}
