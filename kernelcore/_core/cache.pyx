"""The LRU cache of kernel rows. It holds K, not Q, so it outlives a change of labels or C."""
cimport cython
from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from kernelcore._core.simd cimport KC_PAD, KC_PANEL, round_up

ctypedef fused word:
    int32_t
    int64_t


cdef int64_t swap_in_row(word *row, int64_t length, const int64_t *fronts, const int64_t *backs,
                         int64_t count) noexcept nogil:
    """Return the valid length afterwards: it ends where an unknown value moves in."""
    cdef int64_t k
    for k in range(count):
        if backs[k] >= length:
            return length if fronts[k] >= length else fronts[k] // KC_PANEL * KC_PANEL
        row[fronts[k]], row[backs[k]] = row[backs[k]], row[fronts[k]]
    return length


@cython.final
cdef class RowCache:
    """Rows never take more than `max_bytes`, and memory is touched only as they fill."""

    def __init__(self, int64_t max_bytes):
        self.max_bytes = max_bytes
        self.values, self.tables, self.history = Buffer(), Buffer(), Buffer()

    cdef int reset(self, int64_t n_keys, int64_t columns, int real_size) except -1 nogil:
        """Start afresh, for keys below `n_keys`."""
        self.n_keys = n_keys
        self.misses_of = <int64_t *>memset(self.history.reserve(8 * n_keys), 0, 8 * n_keys)
        return self.lay_out(columns, real_size)

    cdef int lay_out(self, int64_t columns, int real_size) except -1 nogil:
        """Drop every row, and make room for rows of this many columns."""
        cdef int64_t n_keys = self.n_keys
        self.real_size = real_size
        # The odd padding keeps a column from falling into few sets of the CPU's cache.
        self.stride = round_up(columns, KC_PANEL) + KC_PAD
        self.capacity = min(n_keys, self.max_bytes // (self.stride * real_size))
        self.used = self.n_rows = self.evictions = 0
        self.values.reserve(self.capacity * self.stride * real_size)
        self.slot_of = <int64_t *>self.tables.reserve(
            8 * n_keys + (self.capacity + 1) * sizeof(Slot))
        self.slots = <Slot *>(self.slot_of + n_keys)
        memset(self.slot_of, 0xff, 8 * n_keys)
        self.slots[self.capacity] = Slot(0, 0, self.capacity, self.capacity)
        return 0

    cdef int64_t count_miss(self, int64_t key) noexcept nogil:
        """Return how often the key has now been missed."""
        self.misses_of[key] += 1
        return self.misses_of[key]

    cdef void _link(self, int64_t slot, int64_t older) noexcept nogil:
        cdef int64_t newer = self.slots[older].newer
        self.slots[slot].older, self.slots[slot].newer = older, newer
        self.slots[older].newer = self.slots[newer].older = slot

    cdef void _unlink(self, int64_t slot) noexcept nogil:
        self.slots[self.slots[slot].older].newer = self.slots[slot].newer
        self.slots[self.slots[slot].newer].older = self.slots[slot].older

    cdef int64_t find(self, int64_t key) noexcept nogil:
        """Return the key's slot, now the most recently used, or -1."""
        cdef int64_t slot = self.slot_of[key]
        if slot >= 0:
            self._unlink(slot)
            self._link(slot, self.slots[self.capacity].older)
        return slot

    cdef int64_t claim(self, int64_t key) noexcept nogil:
        """Give an absent key an empty slot: a freed one, a new one, or the least recently used."""
        cdef int64_t slot = self.slots[self.capacity].newer
        if self.slots[slot].key >= 0 and self.used < self.capacity:
            slot = self.used
            self.used += 1
        else:
            self._unlink(slot)
            if self.slots[slot].key >= 0:
                self.slot_of[self.slots[slot].key] = -1
                self.evictions += 1
                self.n_rows -= 1
        self.n_rows += 1
        self.slots[slot].key, self.slots[slot].length = key, 0
        self.slot_of[key] = slot
        self._link(slot, self.slots[self.capacity].older)
        return slot

    cdef void forget(self, int64_t key) noexcept nogil:
        cdef int64_t slot = self.slot_of[key]
        if slot >= 0:
            self.slot_of[key] = self.slots[slot].key = -1
            self.slots[slot].length = 0
            self.n_rows -= 1
            self._unlink(slot)
            self._link(slot, self.capacity)

    cdef void *row(self, int64_t slot) noexcept nogil:
        return <char *>self.values.data + slot * self.stride * self.real_size

    cdef void swap_columns(self, const int64_t *fronts, const int64_t *backs, int64_t count,
                           int threads) noexcept nogil:
        """Exchange columns fronts[k] < backs[k] in every row. Both lists ascend."""
        cdef int64_t slot
        if self.used == 0:
            return
        for slot in prange(self.used, num_threads=threads, schedule="dynamic", chunksize=16):
            if self.real_size == 4:
                self.slots[slot].length = swap_in_row(
                    <int32_t *>self.row(slot), self.slots[slot].length, fronts, backs, count)
            else:
                self.slots[slot].length = swap_in_row(
                    <int64_t *>self.row(slot), self.slots[slot].length, fronts, backs, count)

    def replay(self, const int64_t[::1] keys, int64_t n_keys, int64_t columns):
        """Request these rows of doubles from an empty cache, to test or time the policy alone."""
        cdef int64_t k
        self.reset(n_keys, columns, 8)
        for k in range(keys.shape[0]):
            if self.find(keys[k]) >= 0:
                self.hits += 1
                continue
            self.misses += 1
            if self.capacity:
                self.claim(keys[k])
