"""Aligned scratch memory that grows without the GIL and is freed with its owner."""
cimport cython
from libc.stdlib cimport free
from posix.stdlib cimport posix_memalign


cdef extern from * nogil:
    """
    #include <sys/mman.h>
    static void prefer_huge_pages(void *start, size_t size) {
    #ifdef MADV_HUGEPAGE
        madvise(start, size, MADV_HUGEPAGE);
    #endif
    }
    """
    void prefer_huge_pages(void *start, size_t size)

cdef size_t HUGE_PAGE = 2 << 20


@cython.final
cdef class Buffer:
    def __dealloc__(self):
        free(self.data)

    cdef void *reserve(self, size_t size) except NULL nogil:
        """Return at least `size` bytes. Growing loses the contents."""
        if self.data and size <= self.size:
            return self.data
        self.release()
        # Touching small pages for the first time costs more than filling them.
        cdef bint huge = size >= HUGE_PAGE
        if posix_memalign(&self.data, HUGE_PAGE if huge else 64, size + 64):
            self.data = NULL
            with gil:
                raise MemoryError(f"Could not allocate {size / 1e6:,.1f} MB.")
        if huge:
            prefer_huge_pages(self.data, size)
        self.size = size
        return self.data

    cdef void release(self) noexcept nogil:
        free(self.data)
        self.data = NULL
        self.size = 0
