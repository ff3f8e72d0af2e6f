cimport cython
from libc.stdint cimport int64_t

from kernelcore._core.memory cimport Buffer


cdef struct Slot:
    int64_t key  # -1 when free
    int64_t length  # leading columns that are valid
    int64_t older, newer


@cython.final
cdef class RowCache:
    cdef readonly int64_t max_bytes, capacity, stride, used, hits, misses, evictions
    cdef int real_size
    cdef int64_t n_keys, n_rows
    cdef Slot *slots  # a ring in order of use, through the extra slot at `capacity`
    cdef int64_t *slot_of
    cdef int64_t *misses_of
    cdef Buffer values, tables, history

    cdef int reset(self, int64_t n_keys, int64_t columns, int real_size) except -1 nogil
    cdef int lay_out(self, int64_t columns, int real_size) except -1 nogil
    cdef int64_t count_miss(self, int64_t key) noexcept nogil
    cdef int64_t find(self, int64_t key) noexcept nogil
    cdef int64_t claim(self, int64_t key) noexcept nogil
    cdef void forget(self, int64_t key) noexcept nogil
    cdef void *row(self, int64_t slot) noexcept nogil
    cdef void swap_columns(self, const int64_t *fronts, const int64_t *backs, int64_t count,
                           int threads) noexcept nogil
    cdef void _link(self, int64_t slot, int64_t older) noexcept nogil
    cdef void _unlink(self, int64_t slot) noexcept nogil
