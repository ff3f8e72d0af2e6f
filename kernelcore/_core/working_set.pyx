"""Choosing each round's variables: the last round's free ones, and the worst violators."""
cimport cython
from libc.math cimport isfinite, sqrt
from libc.stdint cimport int32_t, int64_t

from kernelcore._core.simd cimport KC_PAD, KC_PANEL, current, round_up
from kernelcore._core.variables cimport group_of, is_free, position_at


@cython.final
cdef class WorkingSet:
    def __init__(self, Variables variables):
        self.variables = variables
        self.memory = Buffer()

    cdef int _wanted(self, int64_t rounds, bint crawling) noexcept nogil:
        """Small at first, since easy problems end soon; then with room for the free variables."""
        cdef double size = min(5 * sqrt(self.variables.active), 64 * 2.0 ** min(rounds, 4))
        size = max(size, 1.3 * self.variables.n_free, 64.0)
        # A block of more than 1,024 leaves the CPU's cache, and pays only when SMO crawls.
        size = min(size, KC_MAX_BLOCK if crawling else 1024)
        # Leave room to pad each group.
        return round_up(<int64_t>size, KC_PANEL) - (self.variables.groups - 1) * KC_PAD

    cdef int select(self, int64_t rounds, bint crawling, bint rough) except -1 nogil:
        """Choose active variables. The extremes must be up to date.

        Far from the optimum the worst violators are outliers that pull one another back and
        forth, so a `rough` choice samples evenly from all that are on the wrong side.
        """
        cdef int64_t[KC_MAX_BLOCK] kept
        cdef int wanted = self._wanted(rounds, crawling), side, k
        cdef int n_kept = self._keep_free(kept, <int>(wanted * (0.6 if crawling else 0.4)))
        cdef int n_sides = 2 * self.variables.groups
        cdef int64_t position
        self.span = self.variables.gap * (0.52 if rough else 1)
        self.complete = self._take_all(wanted)
        if not self.complete:
            self.size = 0
            for side in range(n_sides):
                k = (wanted - n_kept - self.size) // (n_sides - side)
                self._take_worst(side // 2, side % 2, k, kept, n_kept)
            for k in range(n_kept):
                self.members[self.size + k] = kept[k]
            self.size += n_kept
        for k in range(self.size):
            position = position_at(self.variables, self.members[k])
            self.names[k] = self.members[k] - position + self.variables.keys[position]
        return 0

    cdef bint _take_all(self, int wanted) noexcept nogil:
        cdef int64_t position, variable
        cdef int layer
        self.size = 0
        if self.variables.active > 2 * wanted:
            return False
        for layer in range(self.variables.layers):
            for position in range(self.variables.active):
                variable = layer * self.variables.stride + position
                if self.variables.lower[variable] < self.variables.upper[variable]:
                    if self.size == wanted:
                        return False
                    self.members[self.size] = variable
                    self.size += 1
        return True

    cdef int _keep_free(self, int64_t *kept, int most) noexcept nogil:
        """Keeping some of the last set stops the rounds from zigzagging."""
        cdef int k, n_kept = 0
        cdef int64_t key, position
        for k in range(self.size):
            if n_kept == most:
                break
            key = position_at(self.variables, self.names[k])
            position = self.variables.position_of[key]
            kept[n_kept] = self.names[k] - key + position
            n_kept += position < self.variables.active and is_free(self.variables, kept[n_kept])
        return n_kept

    cdef int _take_worst(self, int group, bint rising, int wanted, const int64_t *kept,
                         int n_kept) except -1 nogil:
        """Add the group's variables of least gradient that can rise, or greatest that can fall."""
        cdef int64_t stride = self.variables.stride, variable, position
        cdef int64_t width = round_up(self.variables.active, KC_PANEL)
        cdef int n_layers = self.variables.layers // self.variables.groups, layer, k
        cdef int32_t *keys = <int32_t *>self.memory.reserve(8 * stride)
        cdef double origin = self.variables.extremes[group][rising]
        cdef const double *offsets = self.variables.rising if rising else self.variables.falling
        if not isfinite(origin):
            return 0
        for layer in range(n_layers):
            current().rank(self.variables.scores, offsets + (group + layer) * stride, width, origin,
                           (-1 if rising else 1) / self.span, keys + layer * width)
        for k in range(self.size + n_kept):
            variable = self.members[k] if k < self.size else kept[k - self.size]
            layer = variable >= stride
            if group_of(self.variables, layer) == group:
                keys[(layer - group) * width + position_at(self.variables, variable)] = 0
        cdef int64_t *found = self.members + self.size
        for k in range(current().largest(keys, n_layers * width, wanted, found)):
            layer = found[k] >= width
            position = found[k] - layer * width
            found[k] = (group + layer) * stride + position
            self.size += 1
        return 0
