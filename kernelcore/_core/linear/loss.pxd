from libc.math cimport fabs
from libc.stdint cimport int64_t


cdef extern from "band.h" nogil:
    ctypedef struct Terms "kc_terms":
        const double *target
        const double *cost
        const double *lower
        const double *upper
        double epsilon
        bint squared

    ctypedef struct Response "kc_response":
        int64_t size
        bint crossed
        double distance

    ctypedef struct Derivatives "kc_derivatives":
        double first
        double second

    double clip "kc_clip"(double value, double low, double high)
    Response kc_respond(
        Terms t, int64_t n, const double *residual, double sharpness, const double *centre,
        double *beta, double *change, double *band,
    )
    Derivatives kc_along(
        Terms t, int64_t n, const double *residual, double sharpness, const double *beta,
        const double *rates, double step,
    )


cdef class Loss:
    cdef Terms terms
    cdef int64_t size
    cdef readonly object target, cost, lower, upper
    cdef readonly double epsilon
    cdef readonly bint squared

    cdef double search_along(
        self, double *residual, double sharpness, const double *beta, const double *rates,
        double slope, double bend,
    ) noexcept nogil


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
