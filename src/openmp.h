/* The few OpenMP calls that the Cython layer makes, with serial stand-ins. */
#ifndef KC_OPENMP_H
#define KC_OPENMP_H

#ifdef _OPENMP
#include <omp.h>
#define KC_HAS_OPENMP 1
static inline int kc_max_threads(void) { return omp_get_max_threads(); }
#else
#define KC_HAS_OPENMP 0
static inline int kc_max_threads(void) { return 1; }
#endif

/* GCC's runtime can stop the calling thread's own pool. LLVM's would stop those in use too. */
#if defined(_OPENMP) && !defined(KMP_VERSION_MAJOR)
#define KC_STOPS_THREADS 1
static inline void kc_stop_threads(void) { omp_pause_resource_all(omp_pause_hard); }
#else
#define KC_STOPS_THREADS 0
static inline void kc_stop_threads(void) {}
#endif

#endif
