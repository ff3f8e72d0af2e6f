from libc.stdint cimport int32_t, int64_t


cdef extern from "vectors.h" nogil:
    double kc_dense_dot(const double *x, const double *w, int64_t n)
    double kc_single_dot(const float *x, const double *w, int64_t n)
    void kc_dense_add(double factor, const double *x, double *w, int64_t n)
    void kc_rotate(double cosine, double sine, double *x, double *y, int64_t n)
    double kc_sparse_dot(const double *x, const int32_t *at, const double *w, int64_t n)
    void kc_sparse_add(double factor, const double *x, const int32_t *at, double *w, int64_t n)
    void kc_prefetch(const void *start, int64_t size)


cdef struct Table:
    const double *values
    const int32_t *columns  # NULL when dense
    const int64_t *starts
    const int64_t *stops
    int64_t last  # index of the constant column
    double constant


cdef class Rows:
    cdef Table table
    cdef object arrays


cdef inline double row_dot(const Table *t, int64_t i, const double *w) noexcept nogil:
    cdef int64_t start = t.starts[i], size = t.stops[i] - start
    cdef double total = t.constant * w[t.last]
    if t.columns == NULL:
        return total + kc_dense_dot(t.values + start, w, size)
    return total + kc_sparse_dot(t.values + start, t.columns + start, w, size)


cdef inline void row_add(const Table *t, int64_t i, double factor, double *w) noexcept nogil:
    cdef int64_t start = t.starts[i], size = t.stops[i] - start
    w[t.last] += factor * t.constant
    if t.columns == NULL:
        kc_dense_add(factor, t.values + start, w, size)
    else:
        kc_sparse_add(factor, t.values + start, t.columns + start, w, size)


cdef inline void row_prefetch(const Table *t, int64_t i) noexcept nogil:
    cdef int64_t start = t.starts[i], size = t.stops[i] - start
    kc_prefetch(t.values + start, 8 * size)
    if t.columns != NULL:
        kc_prefetch(t.columns + start, 4 * size)
