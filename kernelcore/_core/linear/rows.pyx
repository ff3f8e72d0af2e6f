"""Products with the rows of a dense or CSR matrix that ends in a constant column."""
from libc.string cimport memset

import numpy as np


cdef class Rows:
    """Row i is values[starts[i]:stops[i]], so any subset of rows is a view.

    `columns` is None for dense rows, and ascends within each sparse row. Vectors over the
    columns have n_features + 1 entries. Methods work on the rows from `first` up to `end`.
    """

    def __init__(
        self, const double[::1] values, const int32_t[::1] columns, const int64_t[::1] starts,
        const int64_t[::1] stops, int64_t n_features, double constant,
    ):
        self.arrays = values, columns, starts, stops
        self.table = Table(&values[0], NULL, &starts[0], &stops[0], n_features, constant)
        if columns is not None:
            self.table.columns = &columns[0]

    def dot(self, const double[::1] w, double[::1] out, int64_t first, int64_t end):
        """out[i] = x_i . w"""
        cdef int64_t i
        with nogil:
            for i in range(first, end):
                if i + 4 < end:
                    row_prefetch(&self.table, i + 4)
                out[i] = row_dot(&self.table, i, &w[0])

    def combine(self, const double[::1] factors, double[::1] out, int64_t first, int64_t end):
        """out += sum of factors[i] x_i"""
        cdef int64_t i
        with nogil:
            for i in range(first, end):
                if i + 4 < end and factors[i + 4] != 0:
                    row_prefetch(&self.table, i + 4)
                if factors[i] != 0:
                    row_add(&self.table, i, factors[i], &out[0])

    def norms(self, double[::1] out, int64_t first, int64_t end):
        """out[i] = x_i . x_i"""
        cdef Table t = self.table
        cdef const double *x
        cdef int64_t i
        with nogil:
            for i in range(first, end):
                x = t.values + t.starts[i]
                out[i] = kc_dense_dot(x, x, t.stops[i] - t.starts[i]) + t.constant * t.constant

    def add_squares(self, const double[::1] factors, double[::1] out, int64_t first, int64_t end):
        """out += the diagonal of the sum of factors[i] x_i x_i'"""
        cdef Table t = self.table
        cdef int64_t i, k, column
        with nogil:
            for i in range(first, end):
                for k in range(t.starts[i], t.stops[i]):
                    column = k - t.starts[i] if t.columns == NULL else t.columns[k]
                    out[column] += factors[i] * t.values[k] * t.values[k]
                out[t.last] += factors[i] * t.constant * t.constant

    def add_outer(self, const double[::1] factors, double[:, ::1] out, int64_t first, int64_t end):
        """out += the lower triangle of the sum of factors[i] x_i x_i', for sparse rows."""
        cdef Table t = self.table
        cdef int64_t i, k, start
        with nogil:
            for i in range(first, end):
                start = t.starts[i]
                for k in range(start, t.stops[i]):
                    kc_sparse_add(
                        factors[i] * t.values[k], t.values + start, t.columns + start,
                        &out[t.columns[k], 0], k - start + 1,
                    )
                row_add(&t, i, factors[i] * t.constant, &out[t.last, 0])

    def expand(self, const double[::1] factors, double[:, ::1] out, int64_t first, int64_t end):
        """out[i - first] = factors[i] x_i"""
        cdef int64_t i
        with nogil:
            for i in range(first, end):
                if i + 4 < end:
                    row_prefetch(&self.table, i + 4)
                memset(&out[i - first, 0], 0, out.shape[1] * sizeof(double))
                row_add(&self.table, i, factors[i], &out[i - first, 0])


def submatrix(const double[:, ::1] square, const Py_ssize_t[::1] chosen):
    """A new matrix with the lower triangle of square[chosen][:, chosen]."""
    cdef Py_ssize_t i, j, n = chosen.shape[0]
    result = np.empty((n, n))
    cdef double[:, ::1] out = result
    with nogil:
        for i in range(n):
            for j in range(i + 1):
                out[i, j] = square[chosen[i], chosen[j]]
    return result
