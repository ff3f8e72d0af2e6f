"""Views of data and of a kernel's formula, in the form that the C routines read."""
cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t

from kernelcore._core cimport simd

cdef dict METRICS = {
    "dot": simd.KC_DOT, "squared": simd.KC_SQUARED, "absolute": simd.KC_ABSOLUTE,
    "chi2": simd.KC_CHI2, "lookup": simd.KC_LOOKUP,
}
cdef dict FUNCTIONS = {
    "identity": simd.KC_IDENTITY, "power": simd.KC_POWER, "exp": simd.KC_EXP,
    "tanh": simd.KC_TANH, "cosine": simd.KC_COSINE, "tanimoto": simd.KC_TANIMOTO,
    "wave": simd.KC_WAVE,
}

# Expanding a distance errs by about epsilon * gamma * norm. Rows past these take differences.
cdef double FAR_DOUBLE = 64
FAR_SINGLE = 16.0


@cython.final
cdef class Samples:
    """Rows of `n_features` doubles, flattened, or the three arrays of a canonical CSR matrix."""

    def __init__(self, const double[::1] values, int64_t count, int64_t n_features,
                 const int32_t[::1] indices=None, const int64_t[::1] indptr=None):
        cdef int64_t row
        self.arrays = values, indices, indptr
        self.raw = kc_samples(&values[0], NULL, NULL, n_features)
        self.count = count
        self.depth = self.longest = n_features
        if indptr is not None:
            self.raw.indptr, self.raw.indices = &indptr[0], &indices[0]
            self.depth = <double>indptr[count] / max(count, 1)
            self.longest = 0
            for row in range(count):
                self.longest = max(self.longest, row_length(&self.raw, row))


@cython.final
cdef class Formula:
    """function(scale * metric + offset). A lookup may come from `callback(rows, columns)`."""

    def __init__(self, metric, function, double cost, double scale=1, double offset=0,
                 int degree=1, double amplitude=1, const double[::1] centre=None, callback=None):
        self.raw = kc_kernel(
            metric=METRICS[metric], function=FUNCTIONS[function], degree=degree, scale=scale,
            offset=offset, amplitude=amplitude, far_norm=INFINITY, centre=NULL,
        )
        self.far_single = INFINITY
        if function == "exp":
            self.raw.far_norm = min(FAR_DOUBLE / fabs(scale), 1e300)
            self.far_single = <double>FAR_SINGLE / fabs(scale)
        if centre is not None:
            self.raw.centre = &centre[0]
        self.cost, self.centre, self.callback = cost, centre, callback
