"""The four losses as one, and the passes over the rows that Newton's method makes.

With the residual r = target - score, a row's loss is cost * max(|r| - epsilon, 0), or its square.
Its multiplier, beta, is the slope in r and lies in [lower, upper]. Newton's method sees the smooth

    beta(r) = clip(sharpness * cost * shrink(r, epsilon), lower, upper),

which at sharpness 2 is the squared loss itself. Rows that are not clipped make up the *band*.
"""
from libc.math cimport INFINITY, fabs

cdef enum:
    SEARCH_STEPS = 60


cdef const double *first_of(const double[::1] array):
    return &array[0]


cdef class Loss:
    """Costs are positive. A bound is zero, or the cost (infinity if squared) with its sign."""

    def __init__(self, target, cost, lower, upper, double epsilon, bint squared):
        self.target, self.cost, self.lower, self.upper = target, cost, lower, upper
        self.epsilon, self.squared, self.size = epsilon, squared, len(target)
        self.terms = Terms(
            first_of(target), first_of(cost), first_of(lower), first_of(upper), epsilon, squared
        )

    def take(self, rows):
        return Loss(
            self.target[rows], self.cost[rows], self.lower[rows], self.upper[rows],
            self.epsilon, self.squared,
        )

    def measure(self, const double[::1] residual, const double[::1] beta):
        """Return the total loss and the rows' total share of the duality gap."""
        cdef Totals totals
        with nogil:
            totals = kc_measure(self.terms, self.size, &residual[0], &beta[0])
        return totals.loss, totals.gap

    def kkt_gap(self, const double[::1] residual, const double[::1] beta):
        """The worst violating pair's gap, where the multipliers must sum to zero."""
        cdef Terms t = self.terms
        cdef double highest = -INFINITY, lowest = INFINITY, rise, fall
        cdef int64_t i
        with nogil:
            for i in range(self.size):
                rise = residual[i] - (t.epsilon if beta[i] >= 0 else -t.epsilon)
                fall = residual[i] + (t.epsilon if beta[i] <= 0 else -t.epsilon)
                highest = max(highest, rise if beta[i] < t.upper[i] else -INFINITY)
                lowest = min(lowest, fall if beta[i] > t.lower[i] else INFINITY)
        return highest - lowest

    def respond(
        self, const double[::1] residual, double sharpness, const double[::1] centre,
        double[::1] beta, double[::1] change, double[::1] band,
    ):
        """Update beta, its change, and `band`: the cost in the band and zero elsewhere.

        Return the fields of a `Response`.
        """
        cdef Response r
        with nogil:
            r = kc_respond(
                self.terms, self.size, &residual[0], sharpness, &centre[0], &beta[0], &change[0],
                &band[0],
            )
        return r.size, r.crossed, r.distance

    def distances(self, const double[::1] residual, double sharpness, double[::1] out):
        """How far each residual is from the band."""
        cdef Terms t = self.terms
        cdef double r, far = t.epsilon + (INFINITY if t.squared else 1 / sharpness)
        cdef double above, below
        cdef int64_t i
        with nogil:
            for i in range(self.size):
                r = residual[i]
                above = fabs(r - clip(r, t.epsilon, far)) if t.upper[i] > 0 else INFINITY
                below = fabs(r - clip(r, -far, -t.epsilon)) if t.lower[i] < 0 else INFINITY
                out[i] = above if above < below else below

    def search(
        self, double[::1] residual, double sharpness, const double[::1] beta,
        const double[::1] rates, double slope, double bend,
    ):
        """Move the residuals to the minimum along a line, and return the step taken.

        Scores rise by `rates` a unit step. `slope` is the objective's derivative at step zero,
        and `bend` is the penalty's second derivative.
        """
        cdef double step
        with nogil:
            step = self.search_along(&residual[0], sharpness, &beta[0], &rates[0], slope, bend)
        return step

    cdef double search_along(
        self, double *residual, double sharpness, const double *beta, const double *rates,
        double slope, double bend,
    ) noexcept nogil:
        cdef double step = 1, low = 0, high = INFINITY, first
        cdef Derivatives loss
        cdef int64_t i
        for _ in range(SEARCH_STEPS):
            loss = kc_along(self.terms, self.size, residual, sharpness, beta, rates, step)
            first = slope + step * bend + loss.first
            if fabs(first) <= -1e-2 * slope:
                break
            if first < 0:
                low = step
            else:
                high = step
            step -= first / (bend + loss.second)
            if not low < step < high:
                step = 4 * low if high == INFINITY else low + (high - low) / (2 if low else 8)
        else:
            step = low
        for i in range(self.size):
            residual[i] -= step * rates[i]
        return step
