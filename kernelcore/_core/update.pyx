"""scores[start:stop] += K[rows, start:stop]' weights, from the cache and fresh tiles.

The work is done in slices of a few milliseconds, so the solver can always be paused.
"""
cimport cython
from cython.parallel cimport prange
from libc.stdint cimport int64_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from kernelcore._core.simd cimport (
    KC_DOT, KC_IDENTITY, KC_PAD, KC_PANEL, kc_sink, round_up, set_real,
)
from kernelcore._core.variables cimport has_free_variable, net_beta

# Costs of one kernel value, in multiplications.
cdef double READ_COST = 16  # from the cache
cdef double STORE_COST = 200  # in memory that is touched for the first time

cdef int64_t LEAST_SPARSE_ROWS = 256  # packing wide sparse columns costs about as much as these
cdef int64_t COLUMNS_PER_TASK = 2048
cdef int64_t PICKING_RATIO = 8  # picking one stored value fetches this many from memory


cdef int most_known_first(const void *left, const void *right) noexcept nogil:
    cdef const Term *a = <const Term *>left
    cdef const Term *b = <const Term *>right
    if a.known != b.known:
        return -1 if a.known > b.known else 1
    if a.position != b.position:
        return -1 if a.position < b.position else 1
    return (a.weight > b.weight) - (a.weight < b.weight)


@cython.final
cdef class ScoreUpdate:
    def __init__(self, Variables variables, Tiler tiler, RowCache cache):
        self.variables, self.tiler, self.cache = variables, tiler, cache
        self.linear = tiler.kernel.metric == KC_DOT and tiler.kernel.function == KC_IDENTITY
        self.memory, self.afresh, self.total = Buffer(), Buffer(), Buffer()

    cdef int begin(self, int64_t start, int64_t stop) except -1 nogil:
        """Start an update with no rows yet. `start` is a whole number of panels."""
        cdef int64_t most = self.variables.layers * self.variables.count
        self.terms = <Term *>self.memory.reserve(most * (sizeof(Term) + 24))
        self.rows = <void **>(self.terms + most)
        self.ids = <int64_t *>(self.rows + most)
        self.weights = self.ids + most
        self.start, self.stop = start, stop
        self.columns, self.sums = self.variables.ids, self.variables.scores
        self.n_terms = self.first = self.n_loaded = 0
        return 0

    cdef int begin_afresh(self, int64_t n_flagged) except -1 nogil:
        """Queue the flagged samples' scores to be computed from nothing, bypassing the cache."""
        cdef int64_t position, padded = round_up(n_flagged, KC_PANEL), k = 0
        self.begin(0, n_flagged)
        self.sums = <double *>memset(self.afresh.reserve(16 * padded), 0, 8 * padded)
        self.columns = <int64_t *>(self.sums + padded)
        for position in range(self.variables.count):
            if self.variables.flags[position]:
                self.columns[k] = self.variables.ids[position]
                k += 1
            self.add(position, net_beta(self.variables, position))
        if not self.pending():
            self._replace_scores()
        return 0

    cdef void _replace_scores(self) noexcept nogil:
        cdef int64_t position, k = 0
        for position in range(self.variables.count):
            if self.variables.flags[position]:
                self.variables.scores[position], self.variables.slack[position] = self.sums[k], 0
                k += 1

    cdef void add(self, int64_t position, double weight) noexcept nogil:
        if weight != 0:
            self.terms[self.n_terms] = Term(position, weight, -1, 0)
            self.n_terms += 1

    cdef bint pending(self) noexcept nogil:
        return self.first < self.n_terms

    cdef bint is_costly(self) noexcept nogil:
        """Whether rows are kept from their first use."""
        return self.tiler.formula.cost - READ_COST >= STORE_COST

    cdef bint _worth_keeping(self, int64_t position) noexcept nogil:
        """Rent or buy: keep a row once recomputing it has cost as much as new memory would."""
        cdef double saving = self.tiler.formula.cost - READ_COST
        cdef int64_t misses = self.cache.count_miss(self.variables.keys[position])
        # A variable at a bound rarely moves again in the same problem.
        cdef bint likely = self.keep_all or has_free_variable(self.variables, position)
        return self.is_costly() or (
            likely and saving >= 3 * READ_COST and saving * misses >= STORE_COST)

    cdef void _find_slots(self, Term *terms) noexcept nogil:
        """Look every row up before claiming any, so that none of these is evicted."""
        cdef int64_t k, key, in_use = 0
        for k in range(self.n_loaded):
            terms[k].slot = self.cache.find(self.variables.keys[terms[k].position])
            if terms[k].slot >= 0:
                in_use += 1
                terms[k].known = min(self.cache.slots[terms[k].slot].length, self.stop)
                if terms[k].known < self.start:
                    terms[k].slot, terms[k].known = -1, 0
        if in_use:
            qsort(terms, self.n_loaded, sizeof(Term), most_known_first)
        if self.start > 0 or self.stop > self.cache.stride:
            return
        for k in range(self.n_loaded):
            key = self.variables.keys[terms[k].position]
            if (self.cache.slot_of[key] < 0 and in_use < self.cache.capacity
                    and self._worth_keeping(terms[k].position)):
                terms[k].slot = self.cache.claim(key)
                in_use += 1
        if self.tiler.panels.features and self.is_costly() and terms[self.n_loaded - 1].known == 0:
            self._fetch_ahead(terms)

    cdef void _fetch_ahead(self, Term *terms) noexcept nogil:
        """Pad a last lot of few fresh rows with violators', which are likely to be needed soon."""
        cdef int64_t n_fresh = 0, k, key, room = self.variables.count - self.n_terms
        if self.first + self.n_loaded < self.n_terms:
            return
        for k in range(self.n_loaded):
            n_fresh += terms[k].known == 0
        room = min(room, LEAST_SPARSE_ROWS - n_fresh, self.cache.capacity - self.cache.n_rows)
        self.variables.measure()
        self.variables.flag_contenders()
        for k in range(self.variables.active):
            key = self.variables.keys[k]
            if room > 0 and self.variables.flags[k] and self.cache.slot_of[key] < 0:
                terms[self.n_loaded] = Term(k, 0, self.cache.claim(key), 0)
                self.n_loaded += 1
                self.n_terms += 1
                room -= 1

    cdef int _load(self) except -1 nogil:
        """Prepare the next lot of rows, those best known to the cache first."""
        cdef Term *terms = self.terms + self.first
        cdef int64_t k
        self.n_loaded = self.n_terms - self.first
        if not self.linear:
            self.n_loaded = min(self.n_loaded, self.tiler.rows_at_once())
            if (self.sums == self.variables.scores
                    and self.cache.real_size == self.tiler.routines.real_size):
                self._find_slots(terms)
        self.cursor, self.first_packed = self.start, 0
        for k in range(self.n_loaded):
            self.ids[k] = self.variables.ids[terms[k].position]
            self.rows[k] = self.cache.row(terms[k].slot) if terms[k].slot >= 0 else NULL
            set_real(self.weights, k, terms[k].weight, self.tiler.single)
            self.first_packed += terms[k].known == self.stop
        self.cache.hits += self.first_packed
        self.cache.misses += self.n_loaded - self.first_packed
        if self.linear:
            self.tiler.load_sum(self.ids, <double *>self.weights, self.n_loaded)
            (<double *>self.weights)[0] = 1
            return 0
        return self.tiler.load_rows(self.ids + self.first_packed, self.n_loaded - self.first_packed)

    cdef void _combine(self, int64_t n_rows, int64_t start, int64_t stop,
                       double *sums) noexcept nogil:
        cdef int64_t column, width = stop - start
        cdef int team = self.tiler.team(READ_COST * n_rows * width)
        if team == 1 and width <= COLUMNS_PER_TASK:
            self.tiler.routines.combine(self.rows, self.weights, n_rows, start, stop, sums)
            return
        cdef int64_t step = min(COLUMNS_PER_TASK, round_up(width // team + 1, KC_PANEL)), task
        for task in prange((width + step - 1) // step, num_threads=team, schedule="dynamic"):
            column = start + task * step
            self.tiler.routines.combine(self.rows, self.weights, n_rows, column,
                                        min(column + step, stop), sums)

    cdef int _add_whole_rows(self) except -1 nogil:
        """Sum a lot of a stored matrix's rows from end to end, and then pick the columns."""
        cdef int64_t n = self.tiler.stored_width(), whole = n // KC_PAD * KC_PAD, k, column
        cdef int64_t count = min(self.n_terms - self.first, self.tiler.rows_at_once())
        cdef double *total = <double *>memset(self.total.reserve(8 * n), 0, 8 * n)
        cdef const double *row
        cdef Term *term
        for k in range(count):
            term = self.terms + self.first + k
            row = self.tiler.row_samples.raw.values + self.variables.ids[term.position] * n
            self.rows[k], (<double *>self.weights)[k] = <void *>row, term.weight
            for column in range(whole, n):  # a ragged vector would read past the matrix
                total[column] += term.weight * row[column]
        self._combine(count, 0, whole, total)
        for column in range(self.start, self.stop):
            self.sums[column] += total[self.columns[column]]
        self.cache.misses += count
        self.tiler.entries += count * n
        self.work += READ_COST * count * n
        self._end_lot(count)
        return 0

    cdef void _end_lot(self, int64_t n_rows) noexcept nogil:
        self.first += n_rows
        self.n_loaded = 0
        if self.sums != self.variables.scores and not self.pending():
            self._replace_scores()

    cdef int advance(self) except -1 nogil:
        """Do one slice: columns over which each loaded row is wholly cached or wholly not."""
        if 0 < self.tiler.stored_width() < (self.stop - self.start) * PICKING_RATIO:
            return self._add_whole_rows()
        if self.n_loaded == 0:
            self._load()
        cdef Term *terms = self.terms + self.first
        cdef int64_t n_known = 0, k
        while n_known < self.n_loaded and terms[n_known].known > self.cursor:
            n_known += 1
        cdef int64_t n_fresh = 1 if self.linear else self.n_loaded - n_known
        cdef int64_t n_read = <int64_t>(n_known * READ_COST / self.tiler.formula.cost)
        cdef int64_t width = self.tiler.columns_at_once(n_fresh + n_read)
        cdef int64_t stop = min(self.stop, self.cursor + width)
        cdef void **stores = NULL
        if n_known:
            stop = min(stop, terms[n_known - 1].known)
            self._combine(n_known, self.cursor, stop, self.variables.scores)
        if stop <= self.cache.stride:
            for k in range(n_known, self.n_loaded):
                if terms[k].slot >= 0:
                    self.cache.slots[terms[k].slot].length = stop
                    stores = self.rows + n_known
        self.tiler.sweep(
            n_known - self.first_packed, n_fresh, self.columns, self.cursor, stop,
            kc_sink(stores, 0, <char *>self.weights + n_known * self.tiler.routines.real_size, 1,
                    self.sums),
        )
        self.work += (stop - self.cursor) * (
            n_known * READ_COST + n_fresh * self.tiler.formula.cost)
        self.cursor = stop
        if stop == self.stop:
            self._end_lot(self.n_loaded)
        return 0
