"""Single passes over the input, where NumPy would take longer than the fit."""
from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t

from kernelcore._core.simd cimport current

import numpy as np


cdef extern from "linear/vectors.h" nogil:
    double kc_dense_dot(const double *x, const double *w, int64_t n)
    void kc_dense_add(double factor, const double *x, double *w, int64_t n)

cdef int64_t CHUNK = 1 << 16
cdef int64_t VALUES_PER_THREAD = 1 << 20  # a scan often follows BLAS, whose threads still spin

ctypedef fused index:
    int32_t
    int64_t


cdef int team_for(int64_t n_values, int threads) noexcept:
    return max(1, min(<int64_t>threads, n_values // VALUES_PER_THREAD))


def moments(const double[::1] values, const int64_t[::1] starts, double pivot, int threads):
    """Return the sums of (value - pivot) and of its square, for each run between `starts`."""
    cdef int64_t n = starts.shape[0] - 1, run
    result = np.empty((n, 2))
    cdef double[:, ::1] out = result
    cdef int team = team_for(values.shape[0], threads)
    for run in prange(n, nogil=True, num_threads=team, schedule="static"):
        current().moments(&values[0] + starts[run], starts[run + 1] - starts[run], pivot,
                          &out[run, 0])
    return result


def all_finite(const double[::1] values, int threads):
    cdef int64_t n = values.shape[0], start
    cdef int team = team_for(n, threads)
    cdef int64_t n_bad = 0
    if n <= CHUNK:
        return not has_non_finite(&values[0], n)
    for start in prange(0, n, CHUNK, nogil=True, num_threads=team, schedule="static"):
        n_bad += has_non_finite(&values[start], min(CHUNK, n - start))
    return n_bad == 0


cdef bint has_non_finite(const double *values, int64_t count) noexcept nogil:
    cdef int64_t k
    cdef double[2] sums
    current().moments(values, count, 0, sums)
    if sums[0] * 0 == 0:
        return False
    for k in range(count):  # the sum may only have overflowed
        if values[k] * 0 != 0:
            return True
    return False


cdef int rows_order(const index[::1] indices, const index[::1] starts,
                    int64_t width) noexcept nogil:
    cdef int64_t row, k, previous
    cdef bint outside = False, unordered = False
    if starts[0] != 0:
        return -1
    for row in range(starts.shape[0] - 1):
        if not starts[row] <= starts[row + 1] <= indices.shape[0]:
            return -1
        previous = -1
        for k in range(starts[row], starts[row + 1]):
            outside |= (indices[k] < 0) | (indices[k] >= width)
            unordered |= indices[k] <= previous
            previous = indices[k]
    return -1 if outside else not unordered


def csr_order(indices, starts, int64_t width):
    """Return 1 if each row's indices rise, 0 if not, and -1 if they do not fit the shape."""
    if indices.itemsize == starts.itemsize == 4:
        return rows_order[int32_t](np.ascontiguousarray(indices), np.ascontiguousarray(starts),
                                   width)
    return rows_order[int64_t](np.ascontiguousarray(indices, np.int64),
                               np.ascontiguousarray(starts, np.int64), width)


def both_products(const double[:, ::1] matrix, const double[::1] vector, int threads):
    """Return matrix @ vector and vector @ matrix, reading the square matrix once."""
    cdef int64_t n = vector.shape[0], row
    cdef int team = team_for(n * n, threads)
    result = np.zeros((1 + team, n))
    cdef double[:, ::1] out = result
    for row in prange(n, nogil=True, num_threads=team, schedule="static"):
        out[0, row] = kc_dense_dot(&matrix[row, 0], &vector[0], n)
        kc_dense_add(vector[row], &matrix[row, 0], &out[1 + threadid(), 0], n)
    return result[0], result[1:].sum(axis=0)


def compress(const double[:, ::1] matrix, const double[::1] centre, int64_t most):
    """Return the CSR arrays of matrix - centre, or None if it has over `most` non-zeros."""
    cdef int64_t n = matrix.shape[0], d = matrix.shape[1], row, column, used = 0
    values, indices = np.empty(most + d + 1), np.empty(most + d + 1, np.int32)
    indptr = np.zeros(n + 1, np.int64)
    cdef double[::1] to_values = values
    cdef int32_t[::1] to_indices = indices
    cdef int64_t[::1] to_indptr = indptr
    cdef double value
    with nogil:
        for row in range(n):
            for column in range(d):
                value = matrix[row, column] - centre[column]
                to_values[used], to_indices[used] = value, column
                used += value != 0
            to_indptr[row + 1] = used
            if used > most:
                break
    return None if used > most else (values[:used], indices[:used], indptr)
