"""LIBSVM text to arrays, a block of whole lines at a time, on several threads."""
cimport cython
from cython.parallel cimport prange
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memchr, memmove

import numpy as np


cdef extern from "lines.h" nogil:
    enum:
        POWER_REACH, LEAST_PIECE_BYTES
    ctypedef struct Power:
        uint64_t mantissa
        int64_t exponent
    Power *powers_of_ten
    ctypedef enum Fault:
        FINE, NEEDS_WIDE, BAD_TARGET, BAD_PAIR, BAD_VALUE, HUGE_INDEX, ZERO_INDEX
    ctypedef struct Piece:
        const char *start
        const char *end
        int64_t n_targets, base
        bint wide
        double *targets
        double *values
        void *indices
        int64_t *ends
        int64_t *lines
        int64_t n_rows, n_entries, n_lines, width
        bint unsorted
        Fault fault
        const char *word
    void measure_piece(Piece *piece)
    void parse_piece(Piece *piece)

cdef enum:
    MOST_PIECES = 16

cdef dict FAULTS = {
    BAD_TARGET: "target", BAD_PAIR: "pair", BAD_VALUE: "value", HUGE_INDEX: "huge",
    ZERO_INDEX: "zero",
}


cdef void tabulate_powers() except *:
    cdef object power = 1, one = 1, bits
    cdef int q
    for q in range(POWER_REACH + 1):
        bits = power.bit_length()
        powers_of_ten[POWER_REACH + q].mantissa = (power << 64) >> bits
        powers_of_ten[POWER_REACH + q].exponent = bits - 64
        if q:
            powers_of_ten[POWER_REACH - q].mantissa = (one << (bits + 63)) // power
            powers_of_ten[POWER_REACH - q].exponent = -bits - 63
        power *= 10


tabulate_powers()


class BadWord(Exception):
    """Its arguments are the kind of fault, the line's number, and the word's offset."""


cdef char *address(array) except NULL:
    cdef unsigned char[::1] raw = array.view(np.uint8)
    return <char *>&raw[0]


cdef object grown(array, int64_t used, int64_t needed, double growth):
    """Room that is never touched costs nothing, so it is taken ahead."""
    if needed <= len(array):
        return array
    larger = np.empty(<int64_t>(needed * growth) + 1, array.dtype)
    larger[:used] = array[:used]
    return larger


@cython.final
cdef class Parser:
    """Gathers rows of `n_targets` numbers and then pairs, whose indices count from `base`."""

    cdef int64_t n_targets, base, line, n_rows, n_entries
    cdef int threads
    cdef object targets, values, indices, starts, lines
    cdef readonly int64_t width
    cdef readonly bint unsorted

    def __init__(self, int64_t n_targets, int64_t base, int64_t first_line, int threads):
        self.n_targets, self.base, self.line = n_targets, base, first_line
        self.threads = min(threads, MOST_PIECES)
        self.targets, self.values, self.indices = np.empty(1), np.empty(1), np.empty(1, np.int32)
        self.starts, self.lines = np.zeros(2, np.int64), np.empty(1, np.int64)

    def feed(self, bytes text, double growth):
        """Parse whole lines. Arrays that fill up grow to `growth` (1 or more) times the need."""
        if not text.endswith(b"\n"):
            raise ValueError("The text must end with a line break.")
        cdef Piece[MOST_PIECES] pieces
        cdef int k, count = self.split(text, len(text), pieces)
        for k in prange(count, nogil=True, num_threads=count):
            measure_piece(&pieces[k])
        self.allot(pieces, count, growth)
        for k in prange(count, nogil=True, num_threads=count):
            parse_piece(&pieces[k])
        cdef int64_t line = self.line
        for k in range(count):
            if pieces[k].fault == NEEDS_WIDE:
                self.indices = self.indices.astype(np.int64)
                return self.feed(text, growth)
            line += pieces[k].n_lines
            if pieces[k].fault != FINE:
                raise BadWord(FAULTS[pieces[k].fault], line, pieces[k].word - <const char *>text)
        for k in range(count):
            self.join(&pieces[k])

    cdef int split(self, const char *text, int64_t size, Piece *pieces) noexcept:
        cdef int k, count = max(1, min(<int64_t>self.threads, size // LEAST_PIECE_BYTES))
        cdef int64_t cut
        for k in range(count):
            cut = size * (k + 1) // count - 1
            pieces[k].start = pieces[k - 1].end if k else text
            pieces[k].end = <const char *>memchr(text + cut, c"\n", size - cut) + 1
            pieces[k].n_targets, pieces[k].base = self.n_targets, self.base
        return count

    cdef void allot(self, Piece *pieces, int count, double growth) except *:
        cdef int64_t row = self.n_rows, entry = self.n_entries, rows = row, entries = entry
        cdef int64_t index_size = self.indices.itemsize, n_targets = self.n_targets
        cdef int k
        for k in range(count):
            rows += pieces[k].n_rows
            entries += pieces[k].n_entries
        self.targets = grown(self.targets, row * n_targets, rows * n_targets, growth)
        self.starts = grown(self.starts, row + 1, rows + 1, growth)
        self.lines = grown(self.lines, row, rows, growth)
        self.values = grown(self.values, entry, entries, growth)
        self.indices = grown(self.indices, entry, entries, growth)
        for k in range(count):
            pieces[k].wide = index_size == 8
            pieces[k].targets = <double *>address(self.targets) + row * n_targets
            pieces[k].ends = <int64_t *>address(self.starts) + row + 1
            pieces[k].lines = <int64_t *>address(self.lines) + row
            pieces[k].values = <double *>address(self.values) + entry
            pieces[k].indices = address(self.indices) + entry * index_size
            row += pieces[k].n_rows
            entry += pieces[k].n_entries

    cdef void join(self, const Piece *piece) except *:
        """Close the gap that comments and blank lines left before this piece."""
        cdef int64_t row, index_size = self.indices.itemsize
        cdef double *values = <double *>address(self.values) + self.n_entries
        cdef int64_t *ends = <int64_t *>address(self.starts) + self.n_rows + 1
        cdef int64_t *lines = <int64_t *>address(self.lines) + self.n_rows
        if values != piece.values:
            memmove(values, piece.values, 8 * piece.n_entries)
            memmove(address(self.indices) + self.n_entries * index_size, piece.indices,
                    index_size * piece.n_entries)
        memmove(<double *>address(self.targets) + self.n_rows * self.n_targets, piece.targets,
                8 * piece.n_rows * self.n_targets)
        for row in range(piece.n_rows):
            ends[row] = piece.ends[row] + self.n_entries
            lines[row] = piece.lines[row] + self.line
        self.n_rows += piece.n_rows
        self.n_entries += piece.n_entries
        self.line += piece.n_lines
        self.width = max(self.width, piece.width)
        self.unsorted |= piece.unsorted

    def finish(self):
        """Hand over the targets, values, indices, row starts and line numbers."""
        arrays = self.targets, self.values, self.indices, self.starts, self.lines
        self.targets = self.values = self.indices = self.starts = self.lines = None
        n, entries = self.n_rows, self.n_entries
        for array, shape in zip(arrays, [(n, self.n_targets), entries, entries, n + 1, n]):
            array.resize(shape, refcheck=False)
        return arrays
