"""Threaded kernel tiles: a list of rows against a range of columns.

Threads share out panels of columns, and each column sums its rows in order,
so the results do not depend on the number of threads.
A team of one takes a plain loop: even for that, OpenMP allocates and calls the system.
"""
cimport cython
from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from kernelcore._core.samples cimport row_length
from kernelcore._core.simd cimport KC_BATCH, KC_DOT, KC_LOOKUP, KC_PAD, KC_PANEL, current, round_up

import numpy as np

# Work is counted in multiplications.
cdef double WORK_PER_THREAD = 2e5  # less does not repay waking a thread
# Kernel values from outside mostly come from BLAS, whose idle threads then spin against ours.
cdef double LOOKUPS_PER_THREAD = 3e7
cdef double WORK_PER_SLICE = 4e8  # a few milliseconds, between checks for Ctrl-C
cdef double PACKING_COST = 40  # of one value
cdef int64_t ROW_BYTES = 8 << 20


cdef inline int64_t n_panels(int64_t n_columns) noexcept nogil:
    return round_up(n_columns, KC_PANEL) // KC_PANEL


@cython.final
cdef class Tiler:
    def __init__(self, Formula formula not None, Samples row_samples not None,
                 Samples column_samples not None, int threads):
        self.formula, self.row_samples, self.column_samples = formula, row_samples, column_samples
        self.kernel = formula.raw
        self.threads = threads if formula.callback is None else 1
        self.row_table, self.row_values = Buffer(), Buffer()
        self.scratch, self.held = Buffer(), Buffer()
        self.set_precision(False)
        self._allocate_panels()

    cdef int _allocate_panels(self) except -1:
        cdef int64_t n_features = self.column_samples.raw.n_features, depth = n_features
        cdef bint sparse = self.column_samples.raw.indptr != NULL
        # With few features, giving each a fixed slot is quicker than finding those in use.
        cdef bint narrow = n_features <= 32 * self.column_samples.depth
        if self.kernel.metric == KC_LOOKUP:
            depth = 0
        elif sparse:
            depth = min(n_features, KC_PANEL * self.column_samples.longest) + 2
        cdef int64_t values = (depth + 1) * KC_PANEL * 8, header, feature
        cdef int64_t each = values + (round_up(12 * depth + 4 * n_features, 64) if sparse else 0)
        header = round_up(self.threads * sizeof(kc_panel), 64)
        self.panels = <kc_panel *>self.scratch.reserve(header + self.threads * each)
        memset(self.panels, 0, header)
        cdef int thread
        cdef kc_panel *panel
        for thread in range(self.threads):
            panel = self.panels + thread
            panel.values = <char *>self.panels + header + thread * each
            if sparse:
                panel.spread = <char *>panel.values + values
                panel.features = <int32_t *>(<double *>panel.spread + depth)
                panel.slots = <int32_t *>memset(panel.features + depth, 0, 4 * n_features)
            if sparse and narrow:
                panel.features, panel.depth = NULL, n_features + 1
                for feature in range(n_features):
                    panel.slots[feature] = feature + 1
        return 0

    cdef void set_precision(self, bint single) noexcept nogil:
        self.single = single
        self.routines = current().floats if single else current().doubles
        self.kernel.far_norm = self.formula.far_single if single else self.formula.raw.far_norm

    cdef int64_t stored_width(self) noexcept nogil:
        """That of the kernel matrix if it is in memory, else 0."""
        return self.row_samples.raw.n_features if self.kernel.metric == KC_LOOKUP else 0

    cdef int team(self, double work) noexcept nogil:
        """The number of threads that this much work deserves."""
        work /= LOOKUPS_PER_THREAD if self.kernel.metric == KC_LOOKUP else WORK_PER_THREAD
        return <int>max(1.0, min(<double>self.threads, work))

    cdef int64_t rows_at_once(self) noexcept nogil:
        cdef double row_bytes = 8 * self.row_samples.depth + 1
        if self.kernel.metric == KC_LOOKUP:
            row_bytes = 1
        return KC_BATCH * <int64_t>max(1.0, min(32.0, ROW_BYTES / row_bytes / KC_BATCH))

    cdef int64_t columns_at_once(self, int64_t n_rows) noexcept nogil:
        cdef double panel_work = self.formula.cost * KC_PANEL * (n_rows + KC_BATCH)
        return self.threads * KC_PANEL * <int64_t>max(1.0, WORK_PER_SLICE / panel_work)

    cdef int load_rows(self, const int64_t *ids, int64_t count,
                       bint in_place=False) except -1 nogil:
        """Pack the rows that `sweep` will use. `in_place` skips the copy; see pack_row."""
        cdef int64_t r, size = 0
        self.rows = <kc_row *>self.row_table.reserve(count * sizeof(kc_row))
        self.row_ids = ids
        in_place |= self.kernel.metric == KC_LOOKUP or (
            self.kernel.metric == KC_DOT and self.kernel.centre == NULL and not self.single)
        for r in range(count):
            self.rows[r].count = size  # the row's place, until it is packed
            size += round_up(row_length(&self.row_samples.raw, ids[r]), KC_PAD)
        size = 0 if in_place else size
        cdef char *values = <char *>self.row_values.reserve(size * self.routines.real_size)
        cdef int team = self.team(size * PACKING_COST)
        if team == 1:
            for r in range(count):
                self._pack_row(r, NULL if in_place else values)
        else:
            for r in prange(count, num_threads=team, schedule="static"):
                self._pack_row(r, NULL if in_place else values)
        return 0

    cdef void _pack_row(self, int64_t r, char *values) noexcept nogil:
        if values:
            values += self.rows[r].count * self.routines.real_size
        self.routines.pack_row(&self.kernel, &self.row_samples.raw, self.row_ids[r], values,
                               self.rows + r)

    cdef int load_sum(self, const int64_t *ids, const double *weights,
                      int64_t count) except -1 nogil:
        """Load the weighted sum of the rows as one row: enough for a linear kernel. Double only."""
        cdef int64_t d = self.row_samples.raw.n_features, padded = round_up(d, KC_PAD), r, k
        cdef double *total = <double *>self.row_values.reserve(20 * padded)
        cdef double *values = total + padded
        cdef int32_t *indices = <int32_t *>(values + padded)
        cdef kc_row row
        memset(total, 0, 8 * d)
        for r in range(count):
            self.routines.pack_row(&self.kernel, &self.row_samples.raw, ids[r], values, &row)
            for k in range(row.count):
                total[row.indices[k] if row.indices else k] += weights[r] * values[k]
        row = kc_row(total, NULL, d, 0, 0)
        if self.row_samples.raw.indptr:
            row = kc_row(values, indices, 0, 0, 0)
            for k in range(d):
                values[row.count], indices[row.count] = total[k], k
                row.count += total[k] != 0
        self.rows = <kc_row *>self.row_table.reserve(sizeof(kc_row))
        self.rows[0] = row
        return 0

    cdef const kc_panel *pack(self, int thread, const int64_t *ids, int width) noexcept nogil:
        """Pack up to KC_PANEL columns into this thread's scratch."""
        cdef kc_panel *panel = self.panels + thread
        panel.ids, panel.width = ids, width
        self.routines.pack_panel(&self.kernel, &self.column_samples.raw, panel)
        return panel

    cdef int64_t _held_bytes(self) noexcept nogil:
        return (self.column_samples.raw.n_features + 1) * self.routines.real_size

    cdef kc_panel _held_panel(self, int64_t column) noexcept nogil:
        return kc_panel(
            <char *>self.held.data + column * self._held_bytes(),
            self.column_samples.raw.n_features, min(<int64_t>KC_PANEL, self.held_count - column),
            self.held_ids + column, NULL, NULL, NULL,
        )

    cdef bint holds(self, const int64_t *ids, int64_t count) noexcept nogil:
        return ids == self.held_ids and count <= self.held_count and self.single == self.held_single

    cdef int hold(self, const int64_t *ids, int64_t count, int64_t max_bytes) except -1 nogil:
        """Keep dense columns packed for later sweeps over the same `ids`, if they fit."""
        cdef int64_t size = round_up(count, KC_PANEL) * self._held_bytes(), k
        self.held_ids = NULL
        if self.kernel.metric == KC_LOOKUP or self.column_samples.raw.indptr or size > max_bytes:
            return 0
        self.held.reserve(size)
        self.held_ids, self.held_count, self.held_single = ids, count, self.single
        cdef int team = self.team(count * self.column_samples.depth * PACKING_COST)
        if team == 1:
            for k in range(n_panels(count)):
                self._pack_held(k * KC_PANEL)
        else:
            for k in prange(n_panels(count), num_threads=team, schedule="static"):
                self._pack_held(k * KC_PANEL)
        return 0

    cdef void _pack_held(self, int64_t column) noexcept nogil:
        cdef kc_panel panel = self._held_panel(column)
        self.routines.pack_panel(&self.kernel, &self.column_samples.raw, &panel)

    cdef int sweep(self, int64_t first_row, int64_t n_rows, const int64_t *ids, int64_t start,
                   int64_t stop, kc_sink sink, int64_t diagonal=-1) except -1 nogil:
        """Evaluate loaded rows against the samples ids[start:stop], `start` being a whole panel.

        Column c goes to stores[row][c], and to sums[c // KC_PANEL][output][c % KC_PANEL].
        If the first row is column `diagonal`, values above the diagonal panels may be skipped.
        """
        if n_rows == 0:
            return 0
        if self.formula.callback is not None:
            with gil:
                return self._sweep_callback(first_row, n_rows, ids, start, stop, sink)
        cdef int64_t k, count = n_panels(stop - start), entries = (stop - start) * n_rows
        cdef int team = min(self.team((entries + 8 * (stop - start)) * self.formula.cost), count)
        cdef const kc_row *rows = self.rows + first_row
        self.entries += entries if diagonal < 0 else entries // 2
        if team <= 1:
            for k in range(count):
                self._sweep_panel(0, rows, n_rows, ids, start + k * KC_PANEL, stop, sink, diagonal)
        else:
            for k in prange(count, num_threads=team, schedule="dynamic",
                            chunksize=1 + count // (16 * self.threads)):
                self._sweep_panel(threadid(), rows, n_rows, ids, start + k * KC_PANEL, stop, sink,
                                  diagonal)
        return 0

    cdef void _sweep_panel(self, int thread, const kc_row *rows, int64_t n_rows,
                           const int64_t *ids, int64_t column, int64_t stop, kc_sink sink,
                           int64_t diagonal) noexcept nogil:
        cdef int width = min(<int64_t>KC_PANEL, stop - column)
        cdef int64_t skipped = 0 if diagonal < 0 else max(0, column - diagonal)
        cdef kc_panel panel
        if self.holds(ids, column + width):
            panel = self._held_panel(column)
            panel.width = width
        else:
            panel = self.pack(thread, ids + column, width)[0]
        sink.column = column
        if sink.stores:
            sink.stores += skipped
        if sink.sums:
            sink.sums += column * sink.n_sums
        self.routines.evaluate(&self.kernel, rows + skipped, n_rows - skipped, &panel, &sink)

    cdef int _sweep_callback(self, int64_t first_row, int64_t n_rows, const int64_t *ids,
                             int64_t start, int64_t stop, kc_sink sink) except -1:
        cdef const double[:, ::1] block = self.formula.callback(
            np.array(<int64_t[:n_rows]><int64_t *>(self.row_ids + first_row)),
            np.array(<int64_t[:stop - start]><int64_t *>(ids + start)),
        )
        cdef const int64_t[::1] places = np.arange(-start, stop - start, dtype=np.int64)
        cdef int64_t r, column
        for r in range(n_rows):
            self.rows[first_row + r].values = &block[r, 0]
        for column in range(start, stop, KC_PANEL):
            self._sweep_panel(0, self.rows + first_row, n_rows, &places[0], column, stop, sink, -1)
        self.entries += (stop - start) * n_rows
        return 0

    cdef void mirror(self, void *matrix, int64_t stride, int64_t start,
                     int64_t stop) noexcept nogil:
        """Fill in what a sweep of rows [start, stop) skipped above the diagonal panels."""
        cdef int64_t row
        cdef int team = self.team(8.0 * (stop - start) * stop)
        if team == 1:
            while start < stop:
                self.routines.mirror(matrix, stride, start, min(start + KC_PANEL, stop))
                start += KC_PANEL
        else:
            for row in prange(start, stop, KC_PANEL, num_threads=team, schedule="dynamic"):
                self.routines.mirror(matrix, stride, row, min(row + KC_PANEL, stop))
