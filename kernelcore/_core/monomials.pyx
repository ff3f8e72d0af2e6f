"""The monomials of each row, by rising degree and then in dictionary order.

Those of degree p are, for each feature a, x_a times those of degree p - 1 that start at a or
later, which are the last of their list. So each list grows from the one before, in place and
towards the front of a buffer. A sparse row is a short dense one whose columns are renumbered.
"""
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t

import numpy as np

cdef extern from "<fenv.h>" nogil:
    int FE_OVERFLOW
    int feclearexcept(int)
    int fetestexcept(int)

cdef int64_t VALUES_BETWEEN_SIGNALS = 1 << 24

ctypedef fused real:
    float
    double

ctypedef fused index:
    int32_t
    int64_t


cdef int64_t count(int64_t degree, int64_t n_features) noexcept nogil:
    """The number of monomials of exactly this degree."""
    cdef int64_t total = 1, p
    for p in range(degree):
        total = total * (n_features + p) // (p + 1)
    return total


cdef object count_table(int64_t degree, const int64_t[::1] starts):
    """count(p, m) at [m, p], for as many features as the longest row has."""
    table = np.zeros((np.diff(starts).max() + 1, degree + 1), np.int64)
    table[:, 0] = 1
    for p in range(degree):
        np.cumsum(table[1:, p], out=table[1:, p + 1])
    return table


cdef int hear_signals(int64_t *unheard, int64_t work) except -1 nogil:
    unheard[0] += work
    if unheard[0] > VALUES_BETWEEN_SIGNALS:
        unheard[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0


cdef inline void raise_degree(const double *x, int64_t n, int64_t p, const int64_t *counts,
                              int64_t stride, const double *steps, const double *end,
                              real *out) noexcept nogil:
    """Write the monomials of degree p, from those of degree p - 1 that stop at `end`."""
    cdef int64_t a, rest, k, length
    cdef const int64_t *later
    cdef const double *source
    cdef double factor
    for a in range(n):
        later = counts + (n - 1 - a) * stride
        source = end - later[stride + p - 1]
        for rest in range(p):  # the degree in later features
            factor, length = x[a] * steps[p - rest], later[rest]
            for k in range(length):
                out[k] = <real>(factor * source[k])
            out += length
            source += length


def fill_values(const double[::1] values, const int64_t[::1] starts, int64_t lowest,
                const double[:, ::1] steps, const double[::1] scales, real[::1] out):
    """Write each row's monomials from degree `lowest` up. Returns whether one overflowed.

    A monomial's weight grows by steps[p, e] as it reaches degree p and its first feature the
    exponent e. Those below the full degree, which is len(scales), are then scaled by scales[p].
    """
    cdef int64_t degree = scales.shape[0], row, n, p, k, unheard = 0
    cdef const int64_t[:, ::1] counts = count_table(degree, starts)
    cdef double[::1] buffer = np.empty(max(1, counts[counts.shape[0] - 1, max(degree - 1, 0)]))
    cdef double *end = &buffer[0] + buffer.shape[0]
    cdef double *current
    cdef const double *x
    cdef real *to = &out[0]
    with nogil:
        feclearexcept(FE_OVERFLOW)
        for row in range(starts.shape[0] - 1):
            x, n = &values[starts[row]], starts[row + 1] - starts[row]
            (end - 1)[0] = 1
            for p in range(degree):
                current = end - counts[n, p]
                if p:
                    raise_degree(x, n, p, &counts[0, 0], degree + 1, &steps[p, 0], end, current)
                if p >= lowest:
                    for k in range(counts[n, p]):
                        to[k] = <real>(scales[p] * current[k])
                    to += counts[n, p]
            if degree:
                raise_degree(x, n, degree, &counts[0, 0], degree + 1, &steps[degree, 0], end, to)
            else:
                to[0] = 1
            to += counts[n, degree]
            hear_signals(&unheard, (degree + 1) * counts[n, degree])
    return fetestexcept(FE_OVERFLOW) != 0


def fill_columns(const int64_t[::1] features, const int64_t[::1] starts, int64_t n_features,
                 int64_t lowest, int64_t degree, index[::1] out):
    """Write the column of each value that `fill_values` gives for the rows of a CSR matrix."""
    cdef int64_t row, n, p, a, k, length, later, last, unheard = 0
    cdef const int64_t[:, ::1] counts = count_table(degree, starts)
    # For each monomial, how many of its degree follow it among all the features' monomials.
    cdef int64_t[::1] buffer = np.empty(max(1, counts[counts.shape[0] - 1, degree]), np.int64)
    cdef int64_t *end = &buffer[0] + buffer.shape[0]
    cdef int64_t *current
    cdef index *to = &out[0]
    with nogil:
        for row in range(starts.shape[0] - 1):
            n, last = starts[row + 1] - starts[row], -1
            (end - 1)[0] = 0
            for p in range(degree + 1):
                for a in range(n if p else 0):
                    later = count(p, n_features - 1 - features[starts[row] + a])
                    current, length = end - counts[n - a, p], counts[n - a, p - 1]
                    for k in range(length):
                        current[k] = end[k - length] + later
                if p >= lowest:
                    last += count(p, n_features)
                    length = counts[n, p]
                    for k in range(length):
                        to[k] = <index>(last - end[k - length])
                    to += length
            hear_signals(&unheard, (degree + 1) * counts[n, degree])
