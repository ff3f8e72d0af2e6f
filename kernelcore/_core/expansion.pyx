"""Kernel expansions, sum_j coef[o, j] K(x, vector_j) + intercept[o], a panel of rows at a time.

Each kernel value is computed once, however many outputs use it. Outputs that are class pairs
can be tallied as they come, so memory does not grow with the number of pairs.
"""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from kernelcore._core.memory cimport Buffer
from kernelcore._core.samples cimport Formula, Samples
from kernelcore._core.simd cimport KC_LOOKUP, KC_PANEL, kc_panel, kc_samples, kc_sink
from kernelcore._core.tiles cimport Tiler

import numpy as np


def pair_terms(const double[:, ::1] dual_coef, const int64_t[::1] class_counts):
    """Return the CSR arrays of (class pairs, vectors), from LIBSVM's layout of coefficients."""
    cdef int64_t n_classes = class_counts.shape[0], first, second, k, used = 0, pair = 0
    cdef int64_t most = 1, own, row
    cdef int side
    cdef Buffer buffer = Buffer()
    cdef int64_t *class_starts = <int64_t *>buffer.reserve(8 * (n_classes + 1))
    class_starts[0] = 0
    for own in range(n_classes):
        class_starts[own + 1] = class_starts[own] + class_counts[own]
    for row in range(dual_coef.shape[0]):
        for k in range(dual_coef.shape[1]):
            most += dual_coef[row, k] != 0
    arrays = (np.empty(most), np.empty(most, np.int32),
              np.zeros(n_classes * (n_classes - 1) // 2 + 1, np.int64))
    cdef double[::1] values = arrays[0]
    cdef int32_t[::1] indices = arrays[1]
    cdef int64_t[::1] indptr = arrays[2]
    for first in range(n_classes):
        for second in range(first + 1, n_classes):
            for side in range(2):
                own, row = (second, first) if side else (first, second - 1)
                for k in range(class_starts[own], class_starts[own + 1]):
                    values[used], indices[used] = dual_coef[row, k], k
                    used += dual_coef[row, k] != 0
            pair += 1
            indptr[pair] = used
    return arrays[0][:used], arrays[1][:used], arrays[2]


@cython.final
cdef class Evaluator:
    """The terms are CSR arrays of (outputs, vectors); float32 values select single precision.

    For a lookup, `rows` holds kernel values and `columns` says which belong to the vectors.
    """

    cdef Tiler tiler
    cdef const char[::1] values
    cdef const int32_t[::1] indices
    cdef const int64_t[::1] indptr, columns
    cdef int64_t *ids
    cdef const double[::1] intercept, margins, row_scale
    cdef double[:, ::1] out
    cdef unsigned char[::1] unsure
    cdef int64_t n_vectors, n_rows, n_classes, scratch_bytes
    cdef bint direct, confidence
    cdef Buffer scratch, pointers, numbers

    def __init__(self, Formula formula, Samples vectors, Samples rows, terms, intercept, columns,
                 bint in_place, int threads):
        values, self.indices, self.indptr = terms
        self.values, self.intercept, self.columns = values.view(np.int8), intercept, columns
        self.n_vectors = vectors.count if columns is None else len(columns)
        self.n_rows = rows.count
        self.scratch, self.pointers, self.numbers = Buffer(), Buffer(), Buffer()
        self.ids = <int64_t *>self.numbers.reserve(8 * max(self.n_vectors, self.n_rows))
        cdef int64_t k
        for k in range(max(self.n_vectors, self.n_rows)):
            self.ids[k] = k
        self.tiler = Tiler(formula, vectors, rows, min(threads, 1 + (rows.count - 1) // KC_PANEL))
        self.tiler.set_precision(values.itemsize == 4)
        if formula.raw.metric != KC_LOOKUP:
            with nogil:
                self.tiler.load_rows(self.ids, self.n_vectors, in_place)
            # One output over every vector is summed in the tile, with no table.
            self.direct = len(intercept) == 1 and len(values) == self.n_vectors

    def scores(self):
        """Return (rows, outputs)."""
        return self._run(0, self.intercept.shape[0])

    def tally(self, int64_t n_classes, bint confidence, margins=None, row_scale=None):
        """Return each class's votes, and the rows that overflow or are won within the margins.

        A positive score votes for the earlier class of its pair. With `confidence`, the votes
        are scikit-learn's: zero counts as positive, and summed scores add a tie-breaking fraction.
        """
        self.confidence, self.margins, self.row_scale = confidence, margins, row_scale
        unsure = np.empty(self.n_rows, bool)
        self.unsure = unsure
        return self._run(n_classes, n_classes), unsure

    cdef _run(self, int64_t n_classes, int64_t n_columns):
        result = np.empty((self.n_rows, n_columns))
        self.out, self.n_classes = result, n_classes
        cdef int64_t line = KC_PANEL * self.tiler.routines.real_size, start = 0, stop, k, first
        cdef int64_t n_lines = 0 if self.direct else self.n_vectors
        cdef double work = <double>self.n_rows * (
            self.n_vectors * self.tiler.formula.cost + self.indices.shape[0])
        cdef int team = self.tiler.team(work), thread
        self.scratch_bytes = n_lines * line + 32 * KC_PANEL * n_classes
        self.scratch.reserve(team * self.scratch_bytes)
        cdef void **stores = <void **>self.pointers.reserve(8 * team * n_lines)
        for thread in range(team):
            for k in range(n_lines):
                stores[thread * n_lines + k] = (
                    <char *>self.scratch.data + thread * self.scratch_bytes + k * line)
        cdef int64_t step = 4 * self.tiler.columns_at_once(
            <int64_t>(work / self.n_rows / self.tiler.formula.cost) + self.intercept.shape[0])
        while start < self.n_rows:
            stop = min(self.n_rows, start + step)
            for first in prange(start, stop, KC_PANEL, nogil=True, num_threads=team,
                                schedule="dynamic"):
                self._panel(threadid(), first, min(<int64_t>KC_PANEL, stop - first))
            PyErr_CheckSignals()
            start = stop
        return result

    cdef void _fill_table(self, int thread, int64_t first, int width,
                          double *sums) noexcept nogil:
        """Compute the panel's kernel values; in the direct case, its one output instead."""
        cdef void **stores = <void **>self.pointers.data + thread * self.n_vectors
        cdef kc_sink sink = kc_sink(stores, 0, NULL, 0, NULL)
        if self.direct:
            sink = kc_sink(NULL, 0, &self.values[0], 1, <double *>memset(sums, 0, 8 * KC_PANEL))
        cdef const kc_panel *panel = self.tiler.pack(thread, &self.ids[first], width)
        self.tiler.routines.evaluate(&self.tiler.kernel, self.tiler.rows, self.n_vectors, panel,
                                     &sink)

    cdef void _pick_columns(self, double *table, int64_t first, int width) noexcept nogil:
        """Transpose stored values. Eight rows fill a cache line, and can be prefetched."""
        cdef const kc_samples *matrix = &self.tiler.column_samples.raw
        cdef const double *sources[8]
        cdef int64_t start, lane, k, column
        for start in range(0, width, 8):
            for lane in range(8):
                sources[lane] = matrix.values + matrix.n_features * (
                    first + min(start + lane, width - 1))
            for k in range(self.n_vectors):
                column = self.columns[k]
                for lane in range(8):
                    table[k * KC_PANEL + start + lane] = sources[lane][column]

    cdef void _output(self, const char *table, int64_t output, int width,
                      double *sums) noexcept nogil:
        cdef int64_t start = self.indptr[output], lane
        cdef double intercept = self.intercept[output]
        if not self.direct:
            self.tiler.routines.mix(
                table, &self.indices[0] + start,
                &self.values[0] + start * self.tiler.routines.real_size,
                self.indptr[output + 1] - start, width, sums)
        for lane in range(width):
            sums[lane] += intercept

    cdef void _panel(self, int thread, int64_t first, int width) noexcept nogil:
        cdef double[KC_PANEL] sums
        cdef char *table = <char *>self.scratch.data + thread * self.scratch_bytes
        cdef int64_t output, lane
        if self.tiler.kernel.metric == KC_LOOKUP:
            self._pick_columns(<double *>table, first, width)
        else:
            self._fill_table(thread, first, width, sums)
        if self.n_classes:
            self._tally_panel(table, first, width, sums)
            return
        for output in range(self.intercept.shape[0]):
            self._output(table, output, width, sums)
            for lane in range(width):
                self.out[first + lane, output] = sums[lane]

    cdef void _tally_panel(self, char *table, int64_t first, int width,
                           double *sums) noexcept nogil:
        cdef int64_t size = self.n_classes * KC_PANEL, earlier, later, lane, pair = 0, a, b
        cdef double *votes = <double *>memset(table + self.scratch_bytes - 32 * size, 0, 32 * size)
        cdef double *totals = votes + size
        cdef double *shaky_wins = totals + size
        cdef double *shaky_losses = shaky_wins + size
        cdef double margin, won
        cdef double[KC_PANEL] overflow  # NaN where a score is not finite
        memset(overflow, 0, sizeof(overflow))
        for earlier in range(self.n_classes):
            for later in range(earlier + 1, self.n_classes):
                self._output(table, pair, width, sums)
                a, b = earlier * KC_PANEL, later * KC_PANEL
                for lane in range(width):
                    overflow[lane] += 0 * sums[lane]
                    won = sums[lane] > 0 or (self.confidence and sums[lane] == 0)
                    votes[a + lane] += won
                    votes[b + lane] += 1 - won
                for lane in range(width if self.confidence else 0):
                    totals[a + lane] += sums[lane]
                    totals[b + lane] -= sums[lane]
                for lane in range(0 if self.margins is None else width):
                    margin = self.margins[pair] * self.row_scale[first + lane]
                    if not fabs(sums[lane]) > margin:
                        shaky_wins[(a if sums[lane] > 0 else b) + lane] += 1
                        shaky_losses[(b if sums[lane] > 0 else a) + lane] += 1
                pair += 1
        for lane in range(width):
            self.unsure[first + lane] = overflow[lane] != 0
            b = lane  # the winner
            for later in range(self.n_classes):
                a = later * KC_PANEL + lane
                self.out[first + lane, later] = votes[a] + totals[a] / (3 * (fabs(totals[a]) + 1))
                b = a if votes[a] > votes[b] else b
            for later in range(self.n_classes):
                a = later * KC_PANEL + lane
                if a != b and (shaky_wins[b] or shaky_losses[a]):
                    self.unsure[first + lane] |= (
                        votes[a] + shaky_losses[a] >= votes[b] - shaky_wins[b])
