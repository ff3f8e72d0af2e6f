cimport cython
from libc.stdint cimport int32_t, int64_t

from kernelcore._core.memory cimport Buffer
from kernelcore._core.simd cimport KC_MAX_BLOCK
from kernelcore._core.tiles cimport Tiler
from kernelcore._core.variables cimport Variables


@cython.final
cdef class WorkingSet:
    cdef Variables variables
    cdef Tiler tiler
    cdef int size
    cdef double span  # violations larger than this count as equal
    cdef bint complete  # whether it holds every active variable that can move
    cdef bint local  # whether it is mostly one neighbourhood
    cdef double[2] yields  # by `local`: the last such round's gain for each row that moved
    cdef int64_t[KC_MAX_BLOCK] members  # variables, the newest first
    cdef int64_t[KC_MAX_BLOCK] names  # the members as layer * stride + key, which swaps keep
    cdef Buffer memory

    cdef void reset(self) noexcept nogil
    cdef int select(self, int64_t rounds, bint crawling, bint rough,
                    bint rows_cached) except -1 nogil
    cdef int _wanted(self, int64_t rounds, bint crawling) noexcept nogil
    cdef void _sort_by_sample(self) noexcept nogil
    cdef bint _take_all(self, int wanted) noexcept nogil
    cdef int _keep_free(self, int64_t *kept, int most) noexcept nogil
    cdef int _take_worst(self, int group, bint rising, int wanted, const int64_t *kept,
                         int n_kept) except -1 nogil
    cdef void _take_largest(self, const int32_t *keys, int first_layer, int n_layers,
                            int wanted) noexcept nogil
    cdef int _take_neighbours(self, int wanted) except -1 nogil
