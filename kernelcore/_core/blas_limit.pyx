"""A limit of one thread on BLAS, which Ctrl-C cannot leave in place.

Python acts on a signal as a function starts, so an `__exit__` written in Python may never reach
its first line. Here only the calls into threadpoolctl can be cut short, and they are repeated.
"""
from threading import RLock

# The limit is global, so the last to leave lifts it.
cdef int holders = 0
cdef list limited = []  # of (library, its threads before)
cdef object lock = RLock()


cdef settle(list libraries):
    """Set or lift the limit, as `holders` asks. A call goes on where the last was cut short."""
    with lock:
        while holders and len(limited) < len(libraries):
            library = libraries[len(limited)]
            limited.append((library, library.num_threads))
            library.set_num_threads(1)
        while limited and not holders:
            library, threads = limited[len(limited) - 1]
            library.set_num_threads(threads)
            limited.pop()


cdef release():
    global holders
    holders -= 1
    try:
        settle([])
    except BaseException:
        settle([])
        raise


cdef class BlasLimit:
    """Holds threadpoolctl's `libraries` to one thread, for one `with` block."""
    cdef list libraries
    cdef bint holding

    def __cinit__(self, list libraries not None):
        self.libraries = libraries

    def __enter__(self):
        global holders
        holders += 1
        try:
            settle(self.libraries)
        except BaseException:
            release()
            raise
        self.holding = True

    def __exit__(self, *error):
        self.holding = False
        release()

    def __dealloc__(self):
        if self.holding:  # a signal came between `__enter__` and the block
            release()
