/* Which instruction sets this CPU runs. Compiled for the baseline. */
#include <stddef.h>

#include "kernelcore.h"

extern const kc_simd kc_simd_baseline, kc_simd_avx2, kc_simd_avx512;

const kc_simd *kc_supported_simd(int index) {
    if (index == 0) return &kc_simd_baseline;
#ifdef __x86_64__
    /* These also check that the operating system saves the wider registers. */
    int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (index == 1 && avx2) return &kc_simd_avx2;
    if (index == 2 && avx2 && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return &kc_simd_avx512;
#endif
    return NULL;
}
