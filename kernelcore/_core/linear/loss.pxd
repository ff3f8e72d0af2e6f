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

    ctypedef struct Totals "kc_totals":
        double loss
        double gap

    double kc_row_gap(Terms t, int64_t i, double residual, double beta)
    Totals kc_measure(Terms t, int64_t n, const double *residual, const double *beta)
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
