from libc.stdint cimport int32_t, int64_t


cdef extern from "kernelcore.h" nogil:
    enum:
        KC_PANEL, KC_BATCH, KC_PAD, KC_MAX_BLOCK, KC_TOP_KEY
        KC_DOT, KC_SQUARED, KC_ABSOLUTE, KC_CHI2, KC_LOOKUP
        KC_IDENTITY, KC_POWER, KC_EXP, KC_TANH, KC_COSINE, KC_TANIMOTO, KC_WAVE

    ctypedef struct kc_kernel:
        int metric, function, degree
        double scale, offset, amplitude, far_norm
        const double *centre

    ctypedef struct kc_samples:
        const double *values
        const int64_t *indptr
        const int32_t *indices
        int64_t n_features

    ctypedef struct kc_row:
        const void *values
        const int32_t *indices
        int64_t count
        double norm, near

    ctypedef struct kc_panel:
        void *values
        int64_t depth
        int width
        const int64_t *ids
        int32_t *slots
        int32_t *features
        void *spread

    ctypedef struct kc_sink:
        void **stores
        int64_t column
        const void *weights
        int64_t n_sums
        double *sums

    ctypedef struct kc_block:
        const void *kernel
        int64_t stride
        int size, split
        double *beta
        const double *lower
        const double *upper
        void *gradient
        void *scratch

    ctypedef struct kc_routines:
        int real_size
        void (*pack_row)(
            const kc_kernel *, const kc_samples *, int64_t, void *, kc_row *
        ) noexcept nogil
        void (*pack_panel)(const kc_kernel *, const kc_samples *, kc_panel *) noexcept nogil
        void (*evaluate)(
            const kc_kernel *, const kc_row *, int64_t, const kc_panel *, const kc_sink *
        ) noexcept nogil
        void (*combine)(void **, const void *, int64_t, int64_t, int64_t, double *) noexcept nogil
        void (*mix)(
            const void *, const int32_t *, const void *, int64_t, int, double *
        ) noexcept nogil
        void (*mirror)(void *, int64_t, int64_t, int64_t) noexcept nogil
        int64_t (*smo)(const kc_block *, double, int64_t) noexcept nogil

    ctypedef struct kc_simd:
        const char *name
        const kc_routines *floats
        const kc_routines *doubles
        void (*moments)(const double *, int64_t, double, double *) noexcept nogil
        void (*extremes)(
            const double *, const double *, const double *, int64_t, double *
        ) noexcept nogil
        void (*rank)(
            const double *, const double *, int64_t, double, double, int32_t *
        ) noexcept nogil
        int64_t (*largest)(const int32_t *, int64_t, int64_t, int64_t *) noexcept nogil
        double (*newton)(const kc_block *, int, double, double *) noexcept nogil


cdef const kc_simd *current() noexcept nogil


cdef inline int64_t round_up(int64_t count, int64_t unit) noexcept nogil:
    return (count + unit - 1) // unit * unit


cdef inline double get_real(const void *values, int64_t at, bint single) noexcept nogil:
    return (<const float *>values)[at] if single else (<const double *>values)[at]


cdef inline void set_real(void *values, int64_t at, double value, bint single) noexcept nogil:
    if single:
        (<float *>values)[at] = <float>value
    else:
        (<double *>values)[at] = value
