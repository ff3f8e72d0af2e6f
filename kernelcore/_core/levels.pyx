"""Shrinking by levels.

Samples that are set aside together form a level, whose scores are no longer updated. It
remembers beta as it was then, so waking it costs only the rows that have changed since.
"""
cimport cython
from libc.stdint cimport int64_t

from kernelcore._core.simd cimport KC_PANEL, round_up
from kernelcore._core.variables cimport net_beta


@cython.final
cdef class Levels:
    def __init__(self, Variables variables):
        self.variables = variables
        self.memory = Buffer()

    cdef int64_t worthwhile_size(self, int64_t n_flagged) noexcept nogil:
        """The active size that would hold the flagged samples, or 0 if too few would go."""
        cdef int64_t size = round_up(max(n_flagged, 1), KC_PANEL)
        return size if size <= 0.7 * self.variables.active else 0

    cdef int set_aside(self, int64_t active) except -1 nogil:
        """Shrink to the first `active` positions, just after a partition."""
        cdef int64_t k, front, back
        cdef int depth
        cdef double *beta = <double *>self.memory.reserve(24 * self.variables.stride)
        for depth in range(self.depth):
            beta = self.stack[depth].beta
            for k in range(self.variables.n_swaps):
                front, back = self.variables.fronts[k], self.variables.backs[k]
                beta[front], beta[back] = beta[back], beta[front]
            beta += self.stack[depth].start
        for k in range(active):
            beta[k] = net_beta(self.variables, k)
        self.stack[self.depth] = Level(active, self.variables.active, beta)
        self.depth += 1
        self.variables.active = active
        return 0

    cdef double debt(self) noexcept nogil:
        """The kernel values that waking every level would take."""
        cdef double total = 0
        cdef int64_t k, changed
        cdef int depth
        for depth in range(self.depth):
            changed = 0
            for k in range(self.stack[depth].start):
                changed += net_beta(self.variables, k) != self.stack[depth].beta[k]
            total += <double>changed * (self.stack[depth].stop - self.stack[depth].start)
        return total

    cdef int wake(self, ScoreUpdate update) except -1 nogil:
        """Make the newest level active, and queue the update of its scores."""
        cdef int64_t k
        self.depth -= 1
        cdef Level level = self.stack[self.depth]
        update.begin(level.start, level.stop)
        for k in range(level.start):
            update.add(k, net_beta(self.variables, k) - level.beta[k])
        self.variables.active = level.stop
        return 0
