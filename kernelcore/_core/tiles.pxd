cimport cython
from libc.stdint cimport int64_t

from kernelcore._core.memory cimport Buffer
from kernelcore._core.samples cimport Formula, Samples
from kernelcore._core.simd cimport kc_kernel, kc_panel, kc_routines, kc_row, kc_sink


@cython.final
cdef class Tiler:
    cdef Formula formula
    cdef Samples row_samples, column_samples
    cdef kc_kernel kernel
    cdef const kc_routines *routines
    cdef bint single, held_single
    cdef int threads
    cdef int64_t entries  # kernel values computed so far
    cdef kc_row *rows
    cdef const int64_t *row_ids
    cdef kc_panel *panels  # one for each thread
    cdef const int64_t *held_ids
    cdef int64_t held_count
    cdef Buffer row_table, row_values, scratch, held

    cdef void set_precision(self, bint single) noexcept nogil
    cdef int64_t stored_width(self) noexcept nogil
    cdef int team(self, double work) noexcept nogil
    cdef int64_t rows_at_once(self) noexcept nogil
    cdef int64_t columns_at_once(self, int64_t n_rows) noexcept nogil
    cdef int load_rows(self, const int64_t *ids, int64_t count, bint in_place=*) except -1 nogil
    cdef int load_sum(self, const int64_t *ids, const double *weights,
                      int64_t count) except -1 nogil
    cdef const kc_panel *pack(self, int thread, const int64_t *ids, int width) noexcept nogil
    cdef bint holds(self, const int64_t *ids, int64_t count) noexcept nogil
    cdef int hold(self, const int64_t *ids, int64_t count, int64_t max_bytes) except -1 nogil
    cdef int sweep(self, int64_t first_row, int64_t n_rows, const int64_t *ids, int64_t start,
                   int64_t stop, kc_sink sink, int64_t diagonal=*) except -1 nogil
    cdef void mirror(self, void *matrix, int64_t stride, int64_t start,
                     int64_t stop) noexcept nogil

    cdef int _allocate_panels(self) except -1
    cdef void _pack_row(self, int64_t r, char *values) noexcept nogil
    cdef void _pack_held(self, int64_t column) noexcept nogil
    cdef int64_t _held_bytes(self) noexcept nogil
    cdef kc_panel _held_panel(self, int64_t column) noexcept nogil
    cdef void _sweep_panel(self, int thread, const kc_row *rows, int64_t n_rows,
                           const int64_t *ids, int64_t column, int64_t stop, kc_sink sink,
                           int64_t diagonal) noexcept nogil
    cdef int _sweep_callback(self, int64_t first_row, int64_t n_rows, const int64_t *ids,
                             int64_t start, int64_t stop, kc_sink sink) except -1
