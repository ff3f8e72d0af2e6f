"""Unchecked rows times the weights. No term is skipped, so a NaN or infinity shows in its score."""
from cython cimport floating
from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint64_t

from kernelcore._core.linear.rows cimport kc_dense_add, kc_dense_dot, kc_single_dot

ctypedef fused index:
    int32_t
    int64_t

cdef int64_t THREAD_WORK = 500_000  # multiplications


cdef inline bint add_row(
    const double *values, const index *columns, int64_t count, const double *weights,
    uint64_t width, int64_t outputs, double *out,
) noexcept nogil:
    cdef int64_t k
    cdef double total = 0
    for k in range(count):
        if <uint64_t>columns[k] >= width:
            return False
        if outputs == 1:
            total += values[k] * weights[columns[k]]
        else:
            kc_dense_add(values[k], weights + columns[k] * outputs, out, outputs)
    out[0] += total
    return True


def add_dense_scores(
    const floating[:, ::1] X, const double[:, ::1] coef, double[:, ::1] out, int threads
):
    """out += X @ coef.T"""
    cdef int64_t i, k, width = X.shape[1], outputs = coef.shape[0]
    cdef int team = max(1, min(<int64_t>threads, X.shape[0] * width * outputs // THREAD_WORK))
    for i in prange(X.shape[0], nogil=True, num_threads=team, schedule="static"):
        for k in range(outputs):
            if floating is float:
                out[i, k] += kc_single_dot(&X[i, 0], &coef[k, 0], width)
            else:
                out[i, k] += kc_dense_dot(&X[i, 0], &coef[k, 0], width)


def add_sparse_scores(
    const double[::1] values, const index[::1] columns, const int64_t[::1] starts,
    const double[:, ::1] weights, double[:, ::1] out, int threads,
):
    """out += X @ weights, for CSR arrays in any order. Return False if they are malformed."""
    cdef int64_t i, faults = 0, size = values.shape[0], outputs = weights.shape[1]
    cdef int team = max(1, min(<int64_t>threads, size * outputs // THREAD_WORK))
    if starts.shape[0] != out.shape[0] + 1 or starts[0] != 0 or columns.shape[0] != size:
        return False
    for i in prange(out.shape[0], nogil=True, num_threads=team, schedule="static"):
        faults += not (
            0 <= starts[i] <= starts[i + 1] <= size
            and add_row(
                &values[starts[i]], &columns[starts[i]], starts[i + 1] - starts[i],
                &weights[0, 0], weights.shape[0], outputs, &out[i, 0],
            )
        )
    return faults == 0
