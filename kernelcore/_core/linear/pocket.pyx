"""The perceptron's updates on stored kernel rows, with the pocket rule."""
from libc.stdint cimport int64_t
from libc.string cimport memcpy

cdef extern from *:
    """
    /* Add sign * (row + constant) to the scores, and count the samples that they get wrong. */
    static int64_t kc_correct(double sign, const double *restrict row, double constant,
                              const double *restrict signs, double *restrict scores, int64_t n) {
        double errors = 0;
        #pragma omp simd reduction(+ : errors)
        for (int64_t j = 0; j < n; j++) {
            scores[j] += sign * (row[j] + constant);
            errors += signs[j] * scores[j] > 0 ? 0.0 : 1.0;
        }
        return (int64_t)errors;
    }
    """
    int64_t kc_correct(double sign, const double *row, double constant, const double *signs,
                       double *scores, int64_t n) noexcept nogil

import numpy as np


cdef class Pocket:
    """One two-class perceptron. `signs` are 1 or -1, and a score of zero counts as a mistake.

    `coef` is each sample's sign times its corrections; `best` is the first `coef` to have made
    as few as `fewest` errors. `position` is the next place to visit in the order.
    """

    cdef readonly object signs, scores, coef, best
    cdef readonly int64_t fewest
    cdef public int64_t position
    cdef double constant

    def __init__(self, signs, scores, double constant):
        self.signs, self.scores, self.constant = signs, scores, constant
        self.coef, self.best = np.zeros((2, len(signs)))
        self.fewest = len(signs)

    def advance(self, const int64_t[::1] order, const double[:, ::1] rows,
                const int64_t[::1] slots, int64_t updates):
        """Visit samples, making at most so many updates. Sample i's row is rows[slots[i]].

        Return whether it stopped at a mistake that has no row, which a slot of -1 marks.
        """
        cdef const double[::1] signs = self.signs
        cdef double[::1] scores = self.scores, coef = self.coef, best = self.best
        cdef int64_t i, errors, n = signs.shape[0]
        cdef bint starved = False
        with nogil:
            while self.position < order.shape[0] and self.fewest > 0 and updates > 0:
                i = order[self.position]
                if not signs[i] * scores[i] > 0:
                    if slots[i] < 0:
                        starved = True
                        break
                    updates -= 1
                    coef[i] += signs[i]
                    errors = kc_correct(
                        signs[i], &rows[slots[i], 0], self.constant, &signs[0], &scores[0], n
                    )
                    if errors < self.fewest:
                        self.fewest = errors
                        memcpy(&best[0], &coef[0], n * sizeof(double))
                self.position += 1
        return starved
