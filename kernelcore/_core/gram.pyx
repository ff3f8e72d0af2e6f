"""Whole kernel matrices, their products with vectors, and the samples' norms."""
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t

from kernelcore._core.memory cimport Buffer
from kernelcore._core.samples cimport Formula, Samples
from kernelcore._core.simd cimport KC_EXP, KC_PANEL, kc_sink, round_up
from kernelcore._core.tiles cimport Tiler

import numpy as np

cdef int64_t HELD_BYTES = 256 << 20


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


def fill(Formula formula, Samples left, Samples right, double[:, ::1] out, int threads):
    """out = K(left, right). When they are the same object, half is computed and mirrored."""
    cdef Tiler tiler = Tiler(formula, left, right, threads)
    cdef const int64_t[::1] ids = np.arange(max(left.count, right.count), dtype=np.int64)
    cdef bint symmetric = left is right
    cdef int64_t first = 0, count, r
    cdef int64_t at_once = round_up(min(tiler.rows_at_once(), 384), 3 * KC_PANEL)
    cdef Buffer pointers = Buffer()
    cdef kc_sink sink = kc_sink(<void **>pointers.reserve(8 * at_once), 0, NULL, 0, NULL)
    if left.count > at_once:
        tiler.hold(&ids[0], right.count, HELD_BYTES)
    while first < left.count:
        count = min(at_once, left.count - first)
        for r in range(count):
            sink.stores[r] = &out[first + r, 0]
        tiler.load_rows(&ids[first], count)
        if symmetric:
            sweep_in_slices(tiler, count, &ids[0], first + count, sink, first)
            with nogil:
                tiler.mirror(&out[0, 0], right.count, first, first + count)
        else:
            sweep_in_slices(tiler, count, &ids[0], right.count, sink)
        first += count
    if symmetric:
        tidy_diagonal(out, formula.raw.function == KC_EXP)


def multiply(Formula formula, Samples left, Samples right, const double[:, ::1] vectors,
             int threads):
    """Return K(left, right) @ vectors."""
    cdef Tiler tiler = Tiler(formula, right, left, threads)
    cdef const int64_t[::1] ids = np.arange(max(left.count, right.count), dtype=np.int64)
    cdef int64_t n_sums = vectors.shape[1], first = 0, count
    result = np.zeros((round_up(left.count, KC_PANEL) // KC_PANEL, n_sums, KC_PANEL))
    cdef double[:, :, ::1] sums = result
    if right.count > tiler.rows_at_once():
        tiler.hold(&ids[0], left.count, HELD_BYTES)
    while first < right.count:
        count = min(tiler.rows_at_once(), right.count - first)
        tiler.load_rows(&ids[first], count)
        sweep_in_slices(tiler, count, &ids[0], left.count,
                        kc_sink(NULL, 0, &vectors[first, 0], n_sums, &sums[0, 0, 0]))
        first += count
    return result.transpose(0, 2, 1).reshape(-1, n_sums)[:left.count]


def norms(Formula formula, Samples samples, int threads):
    """Return each centred sample's metric against the origin (squared length for "dot")."""
    cdef Tiler tiler = Tiler(formula, samples, samples, threads)
    cdef const int64_t[::1] ids = np.arange(samples.count, dtype=np.int64)
    result = np.empty(samples.count)
    cdef double[::1] out = result
    cdef int64_t first = 0, count, r
    with nogil:
        while first < samples.count:
            count = min(tiler.rows_at_once() // 4, samples.count - first)
            tiler.load_rows(&ids[first], count)
            for r in range(count):
                out[first + r] = tiler.rows[r].norm
            first += count
    return result
