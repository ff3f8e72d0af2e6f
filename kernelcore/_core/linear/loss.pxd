from libc.math cimport fabs
from libc.stdint cimport int64_t


cdef struct Terms:
    const double *target
    const double *cost
    const double *lower
    const double *upper
    double epsilon
    bint squared


cdef struct Response:
    int64_t size  # of the band
    int64_t crossed  # rows that moved to another piece of beta(r)
    double distance  # of beta from the centre, squared, in units of the objective


cdef class Loss:
    cdef Terms terms
    cdef int64_t size
    cdef readonly object target, cost, lower, upper
    cdef readonly double epsilon
    cdef readonly bint squared

    cdef Response respond_to(
        self, const double *residual, double sharpness, const double *centre, double *beta,
        double *change, double *band,
    ) noexcept nogil
    cdef double search_along(
        self, double *residual, double sharpness, const double *beta, const double *rates,
        double slope, double bend,
    ) noexcept nogil


cdef inline double clip(double value, double low, double high) noexcept nogil:
    value = low if value < low else value
    return high if value > high else value


cdef inline double shrink(double value, double amount) noexcept nogil:
    return value - clip(value, -amount, amount)


cdef inline double row_loss(const Terms *t, int64_t i, double residual) noexcept nogil:
    cdef double excess = shrink(residual, t.epsilon)
    # A bound of zero switches its side of the loss off.
    excess *= ((excess > 0) & (t.upper[i] > 0)) | ((excess < 0) & (t.lower[i] < 0))
    return t.cost[i] * (excess * excess if t.squared else fabs(excess))


cdef inline double row_gap(const Terms *t, int64_t i, double residual, double beta) noexcept nogil:
    """The row's share of the duality gap: zero just when beta is the loss's slope."""
    cdef double gap = row_loss(t, i, residual) - beta * residual + t.epsilon * fabs(beta)
    return gap + beta * (beta / (4 * t.cost[i])) if t.squared else gap
