"""Platt's (1999) sigmoid, P(positive) = 1 / (1 + exp(slope * score + offset))."""
from libc.math cimport INFINITY, exp, fabs, log, log1p, sqrt
from libc.stdint cimport int64_t

import numpy as np

cdef struct Sample:
    int64_t count
    const double *scores
    const double *signs
    const double *weights
    double[2] targets  # smoothed, for negative and positive rows
    double unit  # a weight times this is its share
    double mean, scale  # standardised scores keep the steps well conditioned

cdef struct Line:  # on standardised scores, with the loss's derivatives there
    double slope, offset, loss
    double[2] gradient
    double[3] hessian


cdef Line line_at(const Sample *s, double slope, double offset) noexcept nogil:
    cdef Line line = Line(slope, offset, 0, [0, 0], [1e-12, 0, 1e-12])
    cdef double x, z, tail, p, share, target
    cdef int64_t k
    for k in range(s.count):
        x = (s.scores[k] - s.mean) * s.scale
        z = slope * x + offset
        tail, share, target = exp(-fabs(z)), s.weights[k] * s.unit, s.targets[s.signs[k] > 0]
        p = (tail if z > 0 else 1) / (1 + tail)
        line.loss += share * (max(z, 0.0) + log1p(tail) - (1 - target) * z)
        line.gradient[0] += share * (target - p) * x
        line.gradient[1] += share * (target - p)
        share *= p * (1 - p)
        line.hessian[0] += share * x * x
        line.hessian[1] += share * x
        line.hessian[2] += share
    return line


cdef double prepare(Sample *s) noexcept nogil:
    """Fill in the rest of the sample, and return the mean target."""
    cdef double[2] totals = [0, 0]
    cdef double variance = 0, trend = 0, share
    cdef int64_t k
    for k in range(s.count):
        totals[s.signs[k] > 0] += s.weights[k]
    s.targets[0], s.targets[1] = 1 / (totals[0] + 2), (totals[1] + 1) / (totals[1] + 2)
    s.unit, s.mean = 1 / max(totals[0] + totals[1], 1e-300), 0
    for k in range(s.count):
        s.mean += s.weights[k] * s.unit * s.scores[k]
    for k in range(s.count):
        share = s.weights[k] * s.unit * (s.scores[k] - s.mean)
        variance += share * (s.scores[k] - s.mean)
        trend += share * s.targets[s.signs[k] > 0]
    # The loss is convex, so its derivative at slope 0 tells whether the slope stays there.
    s.scale = 0
    if trend > 0 and 1e-12 * fabs(s.mean) + 1e-300 < sqrt(variance) < INFINITY:
        s.scale = 1 / sqrt(variance)
    return (totals[0] * s.targets[0] + totals[1] * s.targets[1]) * s.unit


cdef Line minimise(const Sample *s, double prior) noexcept nogil:
    cdef Line line = line_at(s, 0, log((1 - prior) / prior)), trial
    cdef double determinant, slope_step, offset_step
    cdef const double *g = line.gradient
    cdef const double *h = line.hessian
    cdef int _step, _halving
    for _step in range(100):
        determinant = h[0] * h[2] - h[1] * h[1]
        slope_step = (h[1] * g[1] - h[2] * g[0]) / determinant
        offset_step = (h[1] * g[0] - h[0] * g[1]) / determinant
        if not -(slope_step * g[0] + offset_step * g[1]) >= 1e-13:
            break
        for _halving in range(40):
            trial = line_at(s, line.slope + slope_step, line.offset + offset_step)
            if trial.loss <= line.loss + 1e-14:
                break
            slope_step, offset_step = slope_step / 2, offset_step / 2
        line = trial
    return line


def fit_sigmoids(const int64_t[::1] starts, const double[::1] scores, const double[::1] signs,
                 const double[::1] weights):
    """Return the slopes and offsets of greatest weighted likelihood, for each run of rows.

    The slope is held at or below zero, so that probability never falls as the score rises.
    """
    result = np.empty((2, starts.shape[0] - 1))
    cdef double[:, ::1] out = result
    cdef Sample sample
    cdef Line line
    cdef double prior
    cdef int64_t run, first
    with nogil:
        for run in range(out.shape[1]):
            first = starts[run]
            sample.count, sample.scores = starts[run + 1] - first, &scores[first]
            sample.signs, sample.weights = &signs[first], &weights[first]
            prior = prepare(&sample)
            line = minimise(&sample, min(max(prior, 1e-300), 1 - 1e-16))
            out[0, run] = min(line.slope, 0.0) * sample.scale
            out[1, run] = line.offset - out[0, run] * sample.mean
    return result
