cimport cython
from libc.stdint cimport int64_t

from kernelcore._core.block cimport Block
from kernelcore._core.cache cimport RowCache
from kernelcore._core.levels cimport Levels
from kernelcore._core.tiles cimport Tiler
from kernelcore._core.update cimport ScoreUpdate
from kernelcore._core.variables cimport Problem, Variables
from kernelcore._core.working_set cimport WorkingSet


cdef enum Status:
    CONVERGED, STEP_LIMIT, TIME_LIMIT, ROUNDING, UNBOUNDED

cdef enum Stage:
    ROUNDS, BLOCK, REVIEW, FINISHED

cdef struct Settings:
    const double *magnitude  # by sample
    const double *rounding  # by sample: |error of K_ij in float| <= this_j * magnitude_i; or NULL
    bint shrinking
    bint relative  # whether tol shrinks with half the distance between the groups' multipliers
    int64_t max_steps
    int64_t held_bytes  # for packed columns


@cython.final
cdef class Solver:
    cdef Settings settings
    cdef Problem problem
    cdef Variables variables
    cdef Tiler tiler
    cdef RowCache cache
    cdef ScoreUpdate update
    cdef Levels levels
    cdef WorkingSet working_set
    cdef Block block
    cdef Stage stage
    cdef Status status
    cdef bint stalled, snapped
    cdef int64_t steps, rounds, total_rounds, rounds_at_review, noisy_rounds, refreshes
    cdef double first_gap, best_gap, gap_at_review, work_at_review, next_audit, next_shrink
    cdef double started, deadline

    cdef int start(self, const Problem *problem, bint same_samples, bint more_follow,
                   double seconds) except -1 nogil
    cdef int advance(self) except -1 nogil
    cdef double work(self) noexcept nogil
    cdef double share_done(self) noexcept nogil
    cdef double tolerance(self) noexcept nogil
    cdef double _noise(self) noexcept nogil
    cdef double _target(self) noexcept nogil
    cdef bint _seeks_margin_in_vain(self) noexcept nogil
    cdef void _check_limits(self) noexcept nogil
    cdef bint _review_is_due(self) noexcept nogil
    cdef int _prepare_columns(self) except -1 nogil
    cdef bint _is_short_of_target(self) noexcept nogil
    cdef int _begin_round(self) except -1 nogil
    cdef int _continue_round(self) except -1 nogil
    cdef int _shrink(self) except -1 nogil
    cdef void _settle_slack(self) noexcept nogil
    cdef int _snap_to_bounds(self) except -1 nogil
    cdef int _review(self) except -1 nogil


cdef double now() noexcept nogil
