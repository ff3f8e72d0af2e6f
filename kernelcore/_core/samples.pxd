cimport cython
from libc.stdint cimport int64_t

from kernelcore._core.simd cimport kc_kernel, kc_samples


@cython.final
cdef class Samples:
    cdef kc_samples raw
    cdef readonly int64_t count
    cdef readonly int64_t longest  # most values in a row
    cdef readonly double depth  # mean values in a row
    cdef object arrays


@cython.final
cdef class Formula:
    cdef kc_kernel raw
    cdef double far_single
    cdef readonly double cost  # of one value, in multiplications
    cdef object centre
    cdef readonly object callback


cdef inline int64_t row_length(const kc_samples *samples, int64_t row) noexcept nogil:
    if samples.indptr:
        return samples.indptr[row + 1] - samples.indptr[row]
    return samples.n_features
