cimport cython
from libc.stdint cimport int64_t

from kernelcore._core.memory cimport Buffer
from kernelcore._core.update cimport ScoreUpdate
from kernelcore._core.variables cimport Variables


cdef struct Level:
    int64_t start, stop  # its positions
    double *beta  # of the positions before `start`, when it was set aside


@cython.final
cdef class Levels:
    cdef Variables variables
    cdef int depth
    cdef Level[80] stack  # 0.7 ** 80 of any possible problem is less than a panel
    cdef Buffer memory

    cdef int64_t worthwhile_size(self, int64_t n_flagged) noexcept nogil
    cdef int set_aside(self, int64_t active) except -1 nogil
    cdef double debt(self) noexcept nogil
    cdef int wake(self, ScoreUpdate update) except -1 nogil
