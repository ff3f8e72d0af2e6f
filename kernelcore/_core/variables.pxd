cimport cython
from libc.stdint cimport int64_t

from kernelcore._core.memory cimport Buffer


cdef struct Problem:
    int64_t count
    const int64_t *ids  # the samples
    int layers  # variables for each sample
    bint split  # whether each layer keeps its own sum, or both keep one
    int64_t layer_stride
    const double *linear
    const double *lower
    const double *upper
    double *beta  # a feasible start, then the solution
    const double *guess  # a better start that need not be feasible, or NULL
    double *scores  # K @ beta at the end, or NULL
    double tol
    double carry  # if positive, start from this multiple of the last solution on these samples


@cython.final
cdef class Variables:
    cdef int64_t count, stride, active
    cdef int layers, groups
    # By position. Variable `layer * stride + position` belongs to the sample at `position`.
    cdef int64_t *ids
    cdef int64_t *keys  # the sample's place in the problem
    cdef double *scores  # K @ beta
    cdef double *slack  # a bound on the score's rounding error, or 0 where it is exact
    cdef double *magnitude  # |K_ij| <= magnitude_i * magnitude_j
    cdef double *anchor  # the beta that the scores reflected when the problem was loaded
    cdef char *flags
    # By variable.
    cdef double *beta
    cdef double *lower
    cdef double *upper
    cdef double *linear
    cdef double *rising  # `linear` where beta can rise, else +inf
    cdef double *falling  # `linear` where beta can fall, else -inf
    cdef int64_t *position_of  # by key
    # By group: the least gradient that can rise, and the greatest that can fall.
    cdef double[2][2] extremes
    cdef double gap
    cdef double energy, travel  # sums of squares of beta and of its moves, times magnitude
    cdef int64_t n_free, n_support
    cdef double linear_size  # the largest linear term
    cdef bint unbounded
    cdef bint reports_objective  # a fold or a point of a grid does not
    cdef int64_t *fronts  # the last partition's swaps
    cdef int64_t *backs
    cdef int64_t n_swaps
    cdef Buffer memory

    cdef int allocate(self, const Problem *problem, const double *magnitude) except -1 nogil
    cdef void load(self, const Problem *problem) noexcept nogil
    cdef void assign(self, int64_t variable, double value) noexcept nogil
    cdef double near_bound(self, int64_t variable, double largest) noexcept nogil
    cdef void measure(self) noexcept nogil
    cdef int64_t flag_contenders(self) noexcept nogil
    cdef int64_t flag_uncertain(self) noexcept nogil
    cdef void partition(self, int64_t n_flagged) noexcept nogil
    cdef void multipliers(self, double *result) noexcept nogil
    cdef double mean_violation(self) noexcept nogil
    cdef double objective(self) noexcept nogil
    cdef double _best_multiple(self, double carry) noexcept nogil
    cdef void _repair_sum(self, const Problem *problem, int group) noexcept nogil
    cdef void _load_layer(self, const Problem *problem, int layer, double carry) noexcept nogil


cdef inline double net_beta(Variables v, int64_t position) noexcept nogil:
    return v.beta[position] + (v.beta[v.stride + position] if v.layers == 2 else 0)


cdef inline bint is_free(Variables v, int64_t variable) noexcept nogil:
    return (v.lower[variable] < v.beta[variable]) & (v.beta[variable] < v.upper[variable])


cdef inline bint has_free_variable(Variables v, int64_t position) noexcept nogil:
    return is_free(v, position) or (v.layers == 2 and is_free(v, v.stride + position))


cdef inline int64_t position_at(Variables v, int64_t variable) noexcept nogil:
    return variable - v.stride if variable >= v.stride else variable


cdef inline int group_of(Variables v, int layer) noexcept nogil:
    return layer if v.groups == 2 else 0
