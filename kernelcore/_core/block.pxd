cimport cython
from libc.stdint cimport int64_t

from kernelcore._core.cache cimport RowCache
from kernelcore._core.memory cimport Buffer
from kernelcore._core.simd cimport KC_MAX_BLOCK, kc_block
from kernelcore._core.tiles cimport Tiler
from kernelcore._core.update cimport ScoreUpdate
from kernelcore._core.variables cimport Variables
from kernelcore._core.working_set cimport WorkingSet


@cython.final
cdef class Block:
    cdef Variables variables
    cdef Tiler tiler
    cdef RowCache cache
    cdef kc_block raw
    cdef double work  # spent on this problem, in multiplications
    cdef double tol, work_at_build, since_newton
    cdef double removals  # a Newton solve's budget for leaving variables, in factorisations
    cdef bint finished
    cdef double gain  # the objective's fall in the last commit
    cdef double magnitude  # the members' largest
    cdef int64_t[KC_MAX_BLOCK] members  # variables by group, or -1 for padding
    cdef int64_t[KC_MAX_BLOCK] positions
    cdef Buffer vectors, matrix, spare

    cdef int build(self, WorkingSet chosen) except -1 nogil
    cdef int solve_some(self, int64_t max_steps) except -1 nogil
    cdef int commit(self, ScoreUpdate update) except -1 nogil
    cdef void _arrange(self, WorkingSet chosen) noexcept nogil
    cdef int _compute(self, const int64_t *ids, int count, void *matrix) except -1 nogil
    cdef int _fill_kernel(self) except -1 nogil
    cdef int _count_free(self) noexcept nogil
