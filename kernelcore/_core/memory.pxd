cimport cython


@cython.final
cdef class Buffer:
    cdef void *data
    cdef size_t size

    cdef void *reserve(self, size_t size) except NULL nogil
    cdef void release(self) noexcept nogil
