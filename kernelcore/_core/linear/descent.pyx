"""Coordinate descent on the dual of a linear model."""
cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from kernelcore._core.linear.loss cimport Loss, Terms, clip, kc_row_gap, shrink
from kernelcore._core.linear.rows cimport Rows, row_add, row_dot, row_prefetch

cdef enum:
    ROW_OVERHEAD = 16  # a visit's fixed cost, in stored values


@cython.final
cdef class DualDescent:
    """Minimise |w|^2 / 2 + sum(epsilon |b| - target b [+ b^2 / (4 cost)]) over b within bounds.

    w = X'b, and both are updated in place. Sweeps visit the active rows in a shuffled order,
    and drop those that rest on a bound by more than the last sweep's worst violation.

    The constant column adds to every row's curvature, and so shortens every step, though it
    stiffens one direction only. Its weight therefore takes just the share `damping` of each
    update, and makes up that share of its `lag` between sweeps (a proximal point method).
    """

    cdef Rows rows
    cdef Loss loss
    cdef const double[::1] norms
    cdef double[::1] beta, w
    cdef int64_t[::1] active
    cdef int64_t count, position, kept
    cdef uint64_t random
    cdef double allowance, violation, gap, goal, damping, lag
    cdef bint by_violation
    cdef readonly bint done
    cdef readonly int64_t work

    def __init__(
        self, Rows rows, Loss loss, const double[::1] norms, double[::1] beta, double[::1] w,
        int64_t[::1] scratch, double damping=1,
    ):
        self.rows, self.loss, self.norms, self.beta, self.w = rows, loss, norms, beta, w
        self.active, self.damping = scratch, damping

    def restart(self, const double[::1] residual, double goal, bint by_violation=False):
        """Pick the active rows. `goal` is the gap, or worst violation, at which to stop."""
        cdef int64_t i
        cdef double worst = 0, violation
        with nogil:
            for i in range(self.beta.shape[0]):
                violation = self.violation_of(i, residual[i])
                worst = violation if violation > worst else worst
            self.kept = 0
            for i in range(self.beta.shape[0]):
                self.active[self.kept] = i
                self.kept += self.violation_of(i, residual[i]) >= -worst
            self.violation, self.goal, self.by_violation = INFINITY, goal, by_violation
            self.begin_sweep()
            self.done = self.count == 0

    def advance(self, int64_t work):
        """Go on until done, or until about `work` more stored values have been visited."""
        work += self.work
        with nogil:
            while self.work < work and not self.done:
                self.visit()
                if self.position == self.count:
                    self.gap += self.lag * self.lag / 2
                    self.done = self.kept == 0 or not (
                        (self.violation if self.by_violation else self.gap) > self.goal
                    )
                    self.begin_sweep()

    cdef void begin_sweep(self) noexcept nogil:
        cdef int64_t i, j
        self.w[self.rows.table.last] += self.damping * self.lag
        self.lag -= self.damping * self.lag
        self.count, self.kept, self.position = self.kept, 0, 0
        self.allowance, self.violation, self.gap = self.violation, 0, 0
        for i in range(1, self.count):
            self.random = self.random * 6364136223846793005ULL + 1442695040888963407ULL
            j = ((self.random >> 32) * <uint64_t>(i + 1)) >> 32
            self.active[i], self.active[j] = self.active[j], self.active[i]

    cdef inline double violation_of(self, int64_t i, double residual) noexcept nogil:
        """The steepest feasible descent of one variable; negative if it is held in place."""
        cdef const Terms *t = &self.loss.terms
        cdef double beta = self.beta[i], rise = -INFINITY, fall = -INFINITY
        if t.squared:
            residual -= beta / (2 * t.cost[i])
        if beta < t.upper[i]:
            rise = residual - (t.epsilon if beta >= 0 else -t.epsilon)
        if beta > t.lower[i]:
            fall = -residual - (t.epsilon if beta <= 0 else -t.epsilon)
        return rise if rise > fall else fall

    cdef inline void visit(self) noexcept nogil:
        cdef const Terms *t = &self.loss.terms
        cdef int64_t i = self.active[self.position]
        self.position += 1
        if self.position + 1 < self.count:
            row_prefetch(&self.rows.table, self.active[self.position + 1])
        self.work += self.rows.table.stops[i] - self.rows.table.starts[i] + ROW_OVERHEAD

        cdef double residual = t.target[i] - row_dot(&self.rows.table, i, &self.w[0])
        cdef double violation = self.violation_of(i, residual)
        if violation < -self.allowance:
            return
        self.active[self.kept] = i
        self.kept += 1
        if violation <= 0:
            return

        cdef double withheld = (1 - self.damping) * self.rows.table.constant
        cdef double norm = self.norms[i] - withheld * self.rows.table.constant
        cdef double old = self.beta[i], new = shrink(residual + norm * old, t.epsilon)
        self.violation = violation if violation > self.violation else self.violation
        self.gap += kc_row_gap(t[0], i, residual, old)
        if new != 0:  # an empty row divides by zero, and rightly lands on a bound
            new /= norm + (0.5 / t.cost[i] if t.squared else 0)
        self.beta[i] = clip(new, t.lower[i], t.upper[i])
        row_add(&self.rows.table, i, self.beta[i] - old, &self.w[0])
        withheld *= self.beta[i] - old
        self.w[self.rows.table.last] -= withheld
        self.lag += withheld
