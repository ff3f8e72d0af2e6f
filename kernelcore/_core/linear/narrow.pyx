"""Newton's steps on a few rows and features, where calls from Python would take most of the time.

The rows are copied out by column, so that every product is one long vector operation.
"""
cimport cython
from libc.math cimport INFINITY, copysign, fabs, isfinite, sqrt
from libc.stdint cimport int64_t

from kernelcore._core.linear.lasso cimport lasso_sweeps
from kernelcore._core.linear.loss cimport Loss, Response, kc_measure, kc_respond
from kernelcore._core.linear.rows cimport Rows, kc_dense_add, kc_dense_dot

import numpy as np

cdef enum:
    SWEEPS = 100
    HALVINGS = 4


cdef bint solve_in_place(double *matrix, double *vector, int64_t n) noexcept nogil:
    """Cholesky's method on the lower triangle. False if a pivot is not positive."""
    cdef int64_t i, j
    cdef double *row
    for i in range(n):
        row = matrix + i * n
        for j in range(i):
            row[j] = (row[j] - kc_dense_dot(row, matrix + j * n, j)) * matrix[j * n + j]
        row[i] -= kc_dense_dot(row, row, i)
        if not row[i] > 0:
            return False
        row[i] = 1 / sqrt(row[i])
        vector[i] = (vector[i] - kc_dense_dot(row, vector, i)) * row[i]
    for i in range(n - 1, -1, -1):
        vector[i] *= matrix[i * n + i]
        kc_dense_add(-vector[i], matrix + i * n, vector, i)
    return True


cpdef bint has_settled(
    double step, double slope, double enough, bint crossed, bint exact
) noexcept nogil:
    """Whether a step gained under `enough`, or was a full and exact one on a single quadratic."""
    return step == 0 or -slope <= enough or (exact and not crossed and fabs(step - 1) < 1e-2)


@cython.final
cdef class NarrowSteps:
    """Steps that update, in place, the arrays of the solver that they belong to."""

    cdef Loss loss
    cdef double[:, ::1] columns, banded, hessian
    cdef double[::1] w, beta, band, scaled, rates, gradient, direction
    cdef int64_t[::1] members
    cdef int64_t height, width

    def __init__(self, Rows rows, Loss loss, w, beta, band):
        self.loss, self.w, self.beta, self.band = loss, w, beta, band
        self.height, self.width = len(beta), len(w)
        block = np.empty((self.height, self.width))
        rows.expand(np.ones(self.height), block, 0, self.height)
        self.columns, self.banded = block.T.copy(), block.reshape(self.width, self.height)
        self.hessian = np.empty((self.width, self.width))
        self.scaled, self.rates = np.empty((2, self.height))
        self.gradient, self.direction = np.empty((2, self.width))
        self.members = np.empty(self.height, np.int64)

    cdef void fill_hessian(self, double sharpness, int64_t band_size, double ridge) noexcept nogil:
        cdef int64_t i, j, k, size = self.height
        cdef const double *columns = &self.columns[0, 0]
        cdef const double *factors = &self.band[0]
        cdef double *scaled = &self.scaled[0]
        if 2 * band_size < size:
            size = self.gather_band()
            columns, factors = &self.banded[0, 0], &self.rates[0]
        for j in range(self.width):
            for i in range(size):
                scaled[i] = factors[i] * columns[j * self.height + i]
            for k in range(j + 1):
                self.hessian[j, k] = kc_dense_dot(scaled, columns + k * self.height, size)
                self.hessian[j, k] = self.hessian[k, j] = sharpness * self.hessian[j, k]
            self.hessian[j, j] += ridge

    cdef int64_t gather_band(self) noexcept nogil:
        """Copy the band's rows to `banded` and their costs to `rates`, and count them."""
        cdef int64_t i, j, size = 0
        for i in range(self.height):
            self.members[size], self.rates[size] = i, self.band[i]
            size += self.band[i] > 0
        for j in range(self.width):
            for i in range(size):
                self.banded[j, i] = self.columns[j, self.members[i]]
        return size

    cdef Response respond(
        self, double *residual, double sharpness, const double *centre
    ) noexcept nogil:
        """Update the multipliers, and set the gradient to w - X' beta."""
        cdef int64_t j
        cdef Response response = kc_respond(
            self.loss.terms, self.height, residual, sharpness, centre, &self.beta[0],
            &self.scaled[0], &self.band[0],
        )
        for j in range(self.width):
            self.gradient[j] = self.w[j] - kc_dense_dot(
                &self.columns[j, 0], &self.beta[0], self.height
            )
        return response

    cdef void fill_rates(self) noexcept nogil:
        cdef int64_t j
        self.rates[:] = 0
        for j in range(self.width):
            kc_dense_add(self.direction[j], &self.columns[j, 0], &self.rates[0], self.height)

    cdef double lasso_value(self, const double *residual, double step) noexcept nogil:
        """|w|_1 + loss, after this step."""
        cdef int64_t i
        for i in range(self.height):
            self.scaled[i] = residual[i] - step * self.rates[i]
        cdef double total = kc_measure(
            self.loss.terms, self.height, &self.scaled[0], &self.beta[0]
        ).loss
        for i in range(self.width):
            total += fabs(self.w[i] + step * self.direction[i])
        return total

    def run_lasso(self, double[::1] residual, double accuracy, int64_t max_steps):
        """Proximal Newton steps on |w|_1 + a squared loss, for as long as they are easy.

        Return their number, and whether they brought every violation under `accuracy`.
        """
        cdef int64_t j, steps = 0
        cdef double worst, slope, step, value = INFINITY, trial
        cdef Response response
        with nogil:
            while True:
                response, worst = self.respond(&residual[0], 2, &self.beta[0]), 0
                for j in range(self.width):
                    self.gradient[j] = slope = self.gradient[j] - self.w[j]
                    slope = fabs(slope + copysign(1, self.w[j])) if self.w[j] else fabs(slope) - 1
                    worst = max(worst, slope)
                if worst <= accuracy or steps == max_steps:
                    break
                self.fill_hessian(2, response.size, 1e-12)
                self.direction[:] = self.w
                if not lasso_sweeps(
                    self.hessian, self.gradient, self.direction, min(worst, 10) / 100, SWEEPS
                ):
                    break
                kc_dense_add(-1, &self.w[0], &self.direction[0], self.width)
                self.fill_rates()
                value = value if steps else self.lasso_value(&residual[0], 0)
                for j in range(HALVINGS):
                    step = 0.5**j
                    trial = self.lasso_value(&residual[0], step)
                    if trial < value:
                        break
                else:
                    break
                steps, value = steps + 1, trial
                kc_dense_add(step, &self.direction[0], &self.w[0], self.width)
                kc_dense_add(-step, &self.rates[0], &residual[0], self.height)
        return steps, worst <= accuracy

    def run(
        self, double[::1] residual, double sharpness, const double[::1] centre, double accuracy,
        int64_t max_steps,
    ):
        """Return the steps taken and whether they settled. Trouble with rounding ends them too."""
        cdef double *direction = &self.direction[0]
        cdef double *rates = &self.rates[0]
        cdef int64_t j, steps = 0
        cdef double slope, step
        cdef bint settled = False
        cdef Response response
        with nogil:
            response = self.respond(&residual[0], sharpness, &centre[0])
            while steps < max_steps and not settled:
                self.fill_hessian(sharpness, response.size, 1)
                for j in range(self.width):
                    direction[j] = -self.gradient[j]
                if not solve_in_place(&self.hessian[0, 0], direction, self.width):
                    break
                slope = kc_dense_dot(&self.gradient[0], direction, self.width)
                if not (isfinite(slope) and slope < 0):
                    break
                steps += 1
                self.fill_rates()
                step = self.loss.search_along(
                    &residual[0], sharpness, &self.beta[0], rates, slope,
                    kc_dense_dot(direction, direction, self.width),
                )
                kc_dense_add(step, direction, &self.w[0], self.width)
                response = self.respond(&residual[0], sharpness, &centre[0])
                settled = has_settled(
                    step, slope, accuracy * response.distance, response.crossed, True
                )
        return steps, settled
