cimport cython
from libc.stdint cimport int64_t

from kernelcore._core.cache cimport RowCache
from kernelcore._core.memory cimport Buffer
from kernelcore._core.tiles cimport Tiler
from kernelcore._core.variables cimport Variables


cdef struct Term:
    int64_t position
    double weight
    int64_t slot  # in the cache, or -1
    int64_t known  # leading columns that the slot holds


@cython.final
cdef class ScoreUpdate:
    cdef Variables variables
    cdef Tiler tiler
    cdef RowCache cache
    cdef bint linear, keep_all
    cdef double work  # spent on this problem, in multiplications
    cdef Term *terms
    cdef int64_t n_terms, start, stop
    cdef int64_t first, n_loaded, first_packed, cursor  # the part under way
    cdef void **rows
    cdef int64_t *ids
    cdef void *weights
    cdef int64_t *columns  # the samples whose scores change, and where those are summed
    cdef double *sums
    cdef Buffer memory, afresh, total

    cdef int begin(self, int64_t start, int64_t stop) except -1 nogil
    cdef int begin_afresh(self, int64_t n_flagged) except -1 nogil
    cdef void _replace_scores(self) noexcept nogil
    cdef void add(self, int64_t position, double weight) noexcept nogil
    cdef bint pending(self) noexcept nogil
    cdef int advance(self) except -1 nogil
    cdef bint is_costly(self) noexcept nogil
    cdef bint _worth_keeping(self, int64_t position) noexcept nogil
    cdef void _find_slots(self, Term *terms) noexcept nogil
    cdef void _fetch_ahead(self, Term *terms) noexcept nogil
    cdef int _load(self) except -1 nogil
    cdef void _combine(self, int64_t n_rows, int64_t start, int64_t stop,
                       double *sums) noexcept nogil
    cdef int _add_whole_rows(self) except -1 nogil
    cdef void _end_lot(self, int64_t n_rows) noexcept nogil
