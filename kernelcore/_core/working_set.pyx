"""Choosing each round's variables: the worst violators, and free ones that interact with them."""
cimport cython
from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from kernelcore._core.simd cimport (
    KC_PAD,
    KC_PANEL,
    KC_TOP_KEY,
    current,
    kc_sink,
    round_up,
    set_real,
)
from kernelcore._core.variables cimport group_of, is_free, position_at


cdef inline int32_t log_key(double ratio) noexcept nogil:
    """A positive key that grows with |ratio| up to 1, in 64 steps for each factor of two."""
    cdef int64_t bits
    ratio = fabs(ratio)
    memcpy(&bits, &ratio, 8)
    return max(1, min(0, (bits >> 46) - 1023 * 64) + KC_TOP_KEY)


cdef int ascending(const void *left, const void *right) noexcept nogil:
    cdef int64_t a = (<const int64_t *>left)[0], b = (<const int64_t *>right)[0]
    return (a > b) - (a < b)


@cython.final
cdef class WorkingSet:
    def __init__(self, Variables variables, Tiler tiler):
        self.variables, self.tiler = variables, tiler
        self.memory = Buffer()

    cdef void reset(self) noexcept nogil:
        self.size, self.local = 0, False
        self.yields[0] = self.yields[1] = INFINITY

    cdef int _wanted(self, int64_t rounds, bint crawling) noexcept nogil:
        """Small at first, since easy problems end soon; then with room for the free variables."""
        cdef double size = min(5 * sqrt(self.variables.active), 64 * 2.0 ** min(rounds, 4))
        size = max(size, 1.3 * self.variables.n_free, 64.0)
        # A block of more than 1,024 leaves the CPU's cache, and pays only when SMO crawls.
        size = min(size, KC_MAX_BLOCK if crawling else 1024)
        # Leave room to pad each group.
        return round_up(<int64_t>size, KC_PANEL) - (self.variables.groups - 1) * KC_PAD

    cdef int select(self, int64_t rounds, bint crawling, bint rough,
                    bint rows_cached) except -1 nogil:
        """Choose active variables. The extremes must be up to date.

        Far from the optimum the worst violators are outliers that pull one another back and
        forth, so a `rough` choice samples evenly from all that are on the wrong side.

        Of very many free variables, a scattered sample barely interacts, and each is revisited
        dozens of times. A `local` choice takes neighbours instead, at the price of a kernel row.
        The kind that last yielded more is used; yields fall, so the other soon has a turn.
        """
        cdef int64_t[KC_MAX_BLOCK] kept
        cdef int wanted = self._wanted(rounds, crawling), side, k
        cdef int n_kept = self._keep_free(kept, <int>(wanted * (0.6 if crawling else 0.4)))
        cdef int n_sides = 2 * self.variables.groups, n_worst = wanted - n_kept
        cdef int64_t position
        self.span = self.variables.gap * (0.52 if rough else 1)
        self.complete = self._take_all(wanted)
        self.local = (not rows_cached and self.variables.n_free > max(1.5 * wanted, 1500)
                      and self.yields[1] >= self.yields[0])
        if self.local:  # a few from everywhere let the regions trade their sums
            n_kept, n_worst = 0, max(wanted // 10, n_sides)
        if not self.complete:
            self.size = 0
            for side in range(n_sides):
                k = (n_worst - self.size) // (n_sides - side)
                self._take_worst(side // 2, side % 2, k, kept, n_kept)
            for k in range(n_kept):
                self.members[self.size + k] = kept[k]
            self.size += n_kept
            if self.local:
                self._take_neighbours(wanted - self.size)
        for k in range(self.size):
            position = position_at(self.variables, self.members[k])
            self.names[k] = self.members[k] - position + self.variables.keys[position]
        if self.tiler.stored_width():
            self._sort_by_sample()
        return 0

    cdef void _sort_by_sample(self) noexcept nogil:
        """So that a block reads along the rows of a stored matrix, which is never 2**31 wide."""
        cdef int64_t position
        cdef int k
        for k in range(self.size):
            position = position_at(self.variables, self.members[k])
            self.members[k] += self.variables.ids[position] << 32
        qsort(self.members, self.size, 8, ascending)
        for k in range(self.size):
            self.members[k] = <uint32_t>self.members[k]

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
        cdef int64_t stride = self.variables.stride, variable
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
        self._take_largest(keys, group, n_layers, wanted)
        return 0

    cdef void _take_largest(self, const int32_t *keys, int first_layer, int n_layers,
                            int wanted) noexcept nogil:
        cdef int64_t width = round_up(self.variables.active, KC_PANEL), k
        cdef int64_t *found = self.members + self.size
        cdef int layer
        for k in range(current().largest(keys, n_layers * width, wanted, found)):
            layer = found[k] >= width
            found[k] += (first_layer + layer) * self.variables.stride - layer * width
            self.size += 1

    cdef int _take_neighbours(self, int wanted) except -1 nogil:
        """Add the variables nearest the worst member that are free, violate, or almost do."""
        cdef int64_t stride = self.variables.stride, position, variable, seed = 0
        cdef int64_t width = round_up(self.variables.active, KC_PANEL)
        cdef int32_t *keys = <int32_t *>self.memory.reserve(16 * stride)
        cdef double *row = <double *>memset(keys + 2 * stride, 0, 8 * width)
        cdef double[2] levels
        cdef double one, worst = 0, excess, level
        cdef int layer, k
        cdef bint contends
        self.variables.multipliers(levels)
        for k in range(self.size):
            variable = self.members[k]
            position = position_at(self.variables, variable)
            excess = fabs(self.variables.scores[position] + self.variables.linear[variable]
                          - levels[group_of(self.variables, variable >= stride)])
            if excess > worst:
                worst, seed = excess, position
        set_real(&one, 0, 1, self.tiler.single)
        self.tiler.load_rows(self.variables.ids + seed, 1)
        self.tiler.sweep(0, 1, self.variables.ids, 0, self.variables.active,
                         kc_sink(NULL, 0, &one, 1, row))
        cdef const double *magnitude = self.variables.magnitude
        for layer in range(self.variables.layers):
            level = levels[group_of(self.variables, layer)]
            for position in range(width):
                variable = layer * stride + position
                excess = self.variables.scores[position] - level
                contends = ((excess + self.variables.rising[variable] <= 0.2 * worst)
                            | (excess + self.variables.falling[variable] >= -0.2 * worst))
                keys[layer * width + position] = contends * log_key(
                    row[position] / (magnitude[position] * magnitude[seed]))
        for k in range(self.size):
            variable = self.members[k]
            keys[(variable >= stride) * width + position_at(self.variables, variable)] = 0
        self._take_largest(keys, 0, self.variables.layers, wanted)
        return 0
