"""Whole kernel matrices, their products with vectors, and the samples' norms."""
from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t

from kernelcore._core.memory cimport Buffer
from kernelcore._core.samples cimport Formula, Samples
from kernelcore._core.simd cimport (
    KC_BATCH, KC_CHI2, KC_EXP, KC_LOOKUP, KC_PANEL, current, kc_panel, kc_row, kc_sink, round_up,
)
from kernelcore._core.tiles cimport Tiler

import numpy as np

cdef int64_t HELD_BYTES = 256 << 20
cdef int64_t BANDED_VALUES = 1 << 20  # columns that stay in the cache from band to band
cdef double MIRRORED_COST = 48  # a cheaper value is computed sooner than it is copied

cdef enum:
    BAND = 24
    LOT = 384  # rows that repay packing a panel afresh


cdef int sweep_in_slices(Tiler tiler, int64_t n_rows, const int64_t *ids, int64_t n_columns,
                         kc_sink sink, int64_t diagonal=-1) except -1:
    cdef int64_t start = 0, stop
    while start < n_columns:
        stop = min(n_columns, start + tiler.columns_at_once(n_rows))
        with nogil:
            tiler.sweep(0, n_rows, ids, start, stop, sink, diagonal)
        PyErr_CheckSignals()
        start = stop
    return 0


cdef void tidy_diagonal(double[:, ::1] out, bint unit) noexcept nogil:
    """Make the diagonal panels exactly symmetric; with `unit`, K(x, x) is exactly 1."""
    cdef int64_t row, column
    for row in range(out.shape[0]):
        for column in range(row // KC_PANEL * KC_PANEL, row):
            out[column, row] = out[row, column]
        if unit:
            out[row, row] = 1


cdef void fill_band(Tiler tiler, const kc_row *rows, int64_t count, double *out,
                    int64_t width) noexcept nogil:
    """Up to BAND whole rows, against the held panels."""
    cdef void *stores[BAND]
    cdef kc_sink sink = kc_sink(&stores[0], 0, NULL, 0, NULL)
    cdef kc_panel panel
    cdef int64_t r
    for r in range(count):
        stores[r] = out + r * width
    while sink.column < width:
        panel = tiler._held_panel(sink.column)
        tiler.routines.evaluate(&tiler.kernel, rows, count, &panel, &sink)
        sink.column += KC_PANEL


cdef bint copy_panel_norms(Tiler tiler, int64_t first, int64_t count) noexcept nogil:
    """Give rows the norms that they have as columns, so that K[i, j] and K[j, i] round alike."""
    cdef int64_t r, lane
    for r in range(count):
        lane = (first + r) % KC_PANEL
        tiler.rows[r].norm = (<double *>tiler._held_panel(first + r - lane).values)[lane]
        if tiler.rows[r].norm > tiler.kernel.far_norm:
            return False
    return True


cdef int fill_by_bands(Tiler tiler, const int64_t[::1] rows, double[:, ::1] out,
                       bint symmetric) except -1:
    """For cheap values, whose cost is the first touch of their memory: each thread writes whole
    rows, so no two clear the same page. Returns 0 if the result would not be symmetric."""
    cdef int64_t first = 0, count, band, width = out.shape[1]
    cdef int team
    while first < rows.shape[0]:
        count = min(tiler.rows_at_once(), rows.shape[0] - first)
        tiler.load_rows(&rows[first], count)
        if symmetric and not copy_panel_norms(tiler, first, count):
            return 0
        team = tiler.team(count * width * tiler.formula.cost)
        for band in prange(0, count, BAND, nogil=True, num_threads=team, schedule="static"):
            fill_band(tiler, tiler.rows + band, min(<int64_t>BAND, count - band),
                      &out[first + band, 0], width)
        PyErr_CheckSignals()
        first += count
    return 1


cdef int fill_by_panels(Tiler tiler, const int64_t[::1] rows, const int64_t[::1] columns,
                        void *out, bint symmetric) except -1:
    cdef int64_t first = 0, count, r, width = columns.shape[0]
    cdef int64_t at_once = 4 * LOT if tiler.panels.slots else LOT  # sparse panels pack slowly
    cdef Buffer pointers = Buffer()
    cdef kc_sink sink = kc_sink(<void **>pointers.reserve(8 * at_once), 0, NULL, 0, NULL)
    while first < rows.shape[0]:
        count = min(at_once, rows.shape[0] - first)
        for r in range(count):
            sink.stores[r] = <char *>out + (first + r) * width * tiler.routines.real_size
        tiler.load_rows(&rows[first], count)
        if symmetric:
            sweep_in_slices(tiler, count, &columns[0], first + count, sink, first)
            with nogil:
                tiler.mirror(out, width, first, first + count)
        else:
            sweep_in_slices(tiler, count, &columns[0], width, sink)
        first += count
    return 0


cdef ids_or_all(ids, Samples samples):
    return np.arange(samples.count, dtype=np.int64) if ids is None else ids


def fill(Formula formula, Samples left, Samples right, double[:, ::1] out, int threads,
         row_ids=None, column_ids=None):
    """out = K(left[row_ids], right[column_ids]); None stands for all.

    A square on the diagonal is exactly symmetric. Half is mirrored, unless computing it is cheaper.
    """
    cdef Tiler tiler = Tiler(formula, left, right, threads)
    cdef bint symmetric = left is right and row_ids is column_ids
    cdef const int64_t[::1] rows = ids_or_all(row_ids, left)
    cdef const int64_t[::1] columns = ids_or_all(column_ids, right)
    cdef int64_t width = columns.shape[0]
    cdef bint mirrored = symmetric and (
        formula.cost > MIRRORED_COST or formula.raw.metric == KC_CHI2)
    if not mirrored and rows.shape[0] > 3 * KC_PANEL and width * right.depth <= BANDED_VALUES:
        tiler.hold(&columns[0], width, HELD_BYTES)
    if not (tiler.held_ids and fill_by_bands(tiler, rows, out, symmetric)):
        fill_by_panels(tiler, rows, columns, &out[0, 0], symmetric)
    if symmetric:
        tidy_diagonal(out, formula.raw.function == KC_EXP)


def fill_singles(Formula formula, Samples left, Samples right, float[:, ::1] out, int threads):
    """out = K(left, right), computed in single precision."""
    cdef Tiler tiler = Tiler(formula, left, right, threads)
    cdef const int64_t[::1] ids = np.arange(max(left.count, right.count), dtype=np.int64)
    tiler.set_precision(True)
    tiler.hold(&ids[0], right.count, HELD_BYTES)
    fill_by_panels(tiler, ids[:left.count], ids[:right.count], &out[0, 0], False)


def multiply(Formula formula, Samples left, Samples right, const double[:, ::1] vectors,
             int threads):
    """Return K(left, right) @ vectors by panels: row i is [i // 64, :, i % 64]."""
    if vectors.shape[0] != right.count or vectors.shape[1] == 0:
        raise ValueError(f"Coefficients of shape {(vectors.shape[0], vectors.shape[1])} do not fit "
                         f"{right.count} samples.")
    cdef Tiler tiler = Tiler(formula, right, left, threads)
    cdef const int64_t[::1] ids = np.arange(max(left.count, right.count), dtype=np.int64)
    cdef int64_t n_sums = vectors.shape[1], first = 0, count
    cdef int64_t at_once = max(<int64_t>LOT, tiler.rows_at_once())
    result = np.zeros((round_up(left.count, KC_PANEL) // KC_PANEL, n_sums, KC_PANEL))
    cdef double[:, :, ::1] sums = result
    if formula.raw.metric == KC_LOOKUP:
        at_once = KC_BATCH  # stored rows are read side by side, and the prefetcher follows few
    while first < right.count:
        count = min(at_once, right.count - first)
        tiler.load_rows(&ids[first], count)
        sweep_in_slices(tiler, count, &ids[0], left.count,
                        kc_sink(NULL, 0, &vectors[first, 0], n_sums, &sums[0, 0, 0]))
        first += count
    return result


def mirror(square):
    """Copy a matrix's lower triangle onto its upper one, and return it."""
    cdef double[:, ::1] out = square
    cdef int64_t n = out.shape[0], panel
    with nogil:
        for panel in range(round_up(n, KC_PANEL) // KC_PANEL):
            current().doubles.mirror(&out[0, 0], n, panel * KC_PANEL,
                                     min((panel + 1) * KC_PANEL, n))
        tidy_diagonal(out, False)
    return square


def take_differences_beyond(Formula formula, double norm):
    """Set the norm past which a row's distances are not expanded, as that would cancel."""
    formula.raw.far_norm = norm


cdef double norm_of(Tiler tiler, int64_t sample, void *scratch) noexcept nogil:
    cdef kc_row row
    tiler.routines.pack_row(&tiler.kernel, &tiler.row_samples.raw, sample, scratch, &row)
    return row.norm


def norms(Formula formula, Samples samples, int threads):
    """Return each centred sample's metric against the origin (squared length for "dot")."""
    cdef Tiler tiler = Tiler(formula, samples, samples, threads)
    cdef int team = tiler.team(samples.count * samples.depth)
    cdef int64_t room = round_up(8 * samples.longest, 256), r
    cdef Buffer scratch = Buffer()
    scratch.reserve(team * room)
    result = np.empty(samples.count)
    cdef double[::1] out = result
    for r in prange(samples.count, nogil=True, num_threads=team, schedule="static"):
        out[r] = norm_of(tiler, r, <char *>scratch.data + threadid() * room)
    return result
