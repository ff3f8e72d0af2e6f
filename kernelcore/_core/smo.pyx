"""Two-level SMO as a state machine: each `advance` does a bounded piece of work.

A round picks a working set, solves its block to a fraction of the gap, and updates the active
scores with the rows that moved. A review wakes every shrunk sample and looks at them all.
Rounds run in single precision where the kernel allows it. When they have done what they can,
every score whose rounding could matter is recomputed in double, and so is any further round.
"""
cimport cython
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, fabs, isinf, isnan, log, sqrt
from libc.stdint cimport int64_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from kernelcore._core.simd cimport KC_PANEL
from kernelcore._core.variables cimport group_of, is_free, net_beta, position_at

cdef int MOST_REFRESHES = 5
cdef int PATIENCE = 30  # rounds at the level of rounding before that level is accepted


cdef double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


@cython.final
cdef class Solver:
    def __init__(self, Tiler tiler, int64_t cache_bytes):
        self.tiler = tiler
        self.variables = Variables()
        self.cache = RowCache(cache_bytes)
        self.update = ScoreUpdate(self.variables, tiler, self.cache)
        self.levels = Levels(self.variables)
        self.working_set = WorkingSet(self.variables, tiler)
        self.block = Block(self.variables, tiler, self.cache)
        self.stage = FINISHED

    cdef int start(self, const Problem *problem, bint same_samples, bint more_follow,
                   double seconds) except -1 nogil:
        """Begin a problem. On the same samples as the last, it inherits the cache."""
        cdef int64_t k
        self.problem = problem[0]
        if not same_samples:
            self.variables.allocate(problem, self.settings.magnitude)
            self.tiler.held_ids = NULL
        self.variables.load(problem)
        self.tiler.set_precision(
            self.settings.rounding != NULL and not self.variables.unbounded and problem.tol > 1e-12
            and self.variables.linear_size < 1e8 and self.variables.energy < 1e16
        )
        if not same_samples:
            self.cache.reset(problem.count, problem.count, self.tiler.routines.real_size)
        self.update.keep_all = more_follow
        self.stage, self.status = REVIEW, CONVERGED
        self.stalled = self.snapped = False
        self.steps = self.rounds = self.noisy_rounds = self.refreshes = 0
        self.working_set.reset()
        self.rounds_at_review = -1
        self.block.magnitude = self.first_gap = 0
        self.best_gap = INFINITY
        # From zero, or the rounding of these sums would depend on the worker's earlier problems.
        self.update.work = self.block.work = 0
        self.started = now()
        self.deadline = self.started + seconds
        # Shrinking has its own costs, which a problem that ends soon would not repay.
        self.next_shrink = 6000.0 * problem.count
        self.update.begin(0, problem.count)
        for k in range(problem.count):
            self.update.add(k, net_beta(self.variables, k) - self.variables.anchor[k])
        return self._prepare_columns() if self.update.pending() else 0

    cdef int advance(self) except -1 nogil:
        if self.update.pending():
            return self.update.advance()
        if self.stage == ROUNDS:
            return self._begin_round()
        if self.stage == BLOCK:
            return self._continue_round()
        return self.levels.wake(self.update) if self.levels.depth else self._review()

    cdef double work(self) noexcept nogil:
        return self.update.work + self.block.work

    cdef double share_done(self) noexcept nogil:
        """An estimate. The gap hardly moves in a large fit's first half, but violators dwindle."""
        cdef double span = log(self.first_gap / self.problem.tol)
        if not span > 0:
            return 0
        cdef double left = sqrt(self.variables.mean_violation() / (self.first_gap / 2))
        cdef double closed = log(self.first_gap / self.best_gap) / span
        return 0.55 * max(0.0, 1 - left) + 0.4 * min(1.0, max(0.0, closed))

    cdef double tolerance(self) noexcept nogil:
        """The gap to reach."""
        cdef double margin = (self.variables.extremes[0][1] - self.variables.extremes[1][0]) / 2
        if self.settings.relative and not isinf(margin):
            return self.problem.tol * min(1.0, max(0.0, margin - self.variables.gap))
        return self.problem.tol

    cdef double _noise(self) noexcept nogil:
        """The typical rounding error of a score."""
        cdef double epsilon = FLT_EPSILON if self.tiler.single else DBL_EPSILON
        return (epsilon * self.block.magnitude * sqrt(self.variables.energy)
                + DBL_EPSILON * self.variables.linear_size)

    cdef double _target(self) noexcept nogil:
        """The gap at which the present precision has done its part."""
        if self.tiler.single:
            return max(0.85 * self.tolerance(), 0.5 * self._noise())
        return max(self.tolerance(), 16 * self._noise() if self.noisy_rounds > PATIENCE else 0)

    cdef bint _seeks_margin_in_vain(self) noexcept nogil:
        """With no margin the tolerance is zero, and an indefinite kernel can descend for ever.
        So the longer a fit crawls, the higher above the noise it may stop, with a warning."""
        cdef double passes = <double>self.steps / self.variables.count
        cdef double excess = passes ** 2 / 40 if passes > 200 else 16 * (self.tolerance() == 0)
        return (self.settings.relative and not self.tiler.single
                and self.variables.gap < min(self.problem.tol, excess * self._noise()))

    cdef void _check_limits(self) noexcept nogil:
        cdef double moment, closing
        if self.steps >= self.settings.max_steps:
            self.status = STEP_LIMIT
        elif self.variables.unbounded and self._noise() > 1e-3:
            self.status = UNBOUNDED  # rounding now swamps the margin of 1
        elif self._seeks_margin_in_vain():
            self.status = ROUNDING
        elif not isinf(self.deadline) and self.rounds > 0:
            # Leave time for the last review, which the reported gap needs.
            closing = self.levels.debt()
            if self.tiler.single:
                closing += 2 * <double>self.variables.n_support ** 2
            closing *= 0 if self.update.linear else self.tiler.formula.cost
            moment = now()
            closing *= (moment - self.started) / self.work()
            if moment + closing > self.deadline:
                self.status = TIME_LIMIT

    cdef bint _review_is_due(self) noexcept nogil:
        """Polishing the wrong active set is waste, so review once that has cost enough."""
        cdef double spent = self.work() - self.work_at_review, cost
        if self.levels.depth == 0 or spent < self.next_audit:
            return False
        cost = self.variables.count if self.update.linear else self.levels.debt()
        cost = cost * self.tiler.formula.cost + 2000.0 * self.variables.count
        self.next_audit = max(1.25 * spent, 2 * cost)
        return spent > cost * (2 if self.variables.gap < self.gap_at_review / 10 else 8)

    cdef int _prepare_columns(self) except -1 nogil:
        """Fit the packed columns and the cache's layout to the active samples."""
        cdef int64_t active = self.variables.active
        cdef int real_size = self.tiler.routines.real_size
        # Dropping the rows makes room for more, and saves touching new memory for short ones.
        cdef bint tighten = self.cache.stride >= 2 * active + KC_PANEL and (
            self.cache.evictions or self.cache.used == 0
            or not (self.update.is_costly() or self.update.keep_all))
        if self.cache.real_size != real_size or self.cache.stride < active or tighten:
            self.cache.lay_out(active, real_size)
        if not self.tiler.holds(self.variables.ids, active):
            self.tiler.hold(self.variables.ids, active, self.settings.held_bytes)
        return 0

    cdef bint _is_short_of_target(self) noexcept nogil:
        return self.variables.gap > 0 and self.variables.gap >= self._target()

    cdef int _begin_round(self) except -1 nogil:
        self.variables.measure()
        cdef double gap = self.variables.gap
        self.noisy_rounds += not self.tiler.single and gap < 16 * self._noise()
        cdef bint unsolved = self._is_short_of_target()
        if unsolved:
            self._check_limits()
        if not unsolved or self.status != CONVERGED or self.stalled or self._review_is_due():
            self.stage = REVIEW
            return 0
        self.best_gap = min(self.best_gap, gap)
        self._shrink()
        self._prepare_columns()
        cdef bint crawling = self.steps > 50 * self.variables.n_free + 10 * self.variables.n_support
        self.working_set.select(self.rounds, crawling, gap > self.first_gap,
                                self.update.is_costly() and not self.cache.evictions)
        self.block.build(self.working_set)
        cdef double share = 1e-3 if self.working_set.complete else (
            0.04 if self.working_set.local else 0.15)
        self.block.tol = min(0.9 * gap, max(0.9 * self._target(), self._noise(), share * gap))
        self.stage = BLOCK
        return 0

    cdef int _continue_round(self) except -1 nogil:
        self.steps += self.block.solve_some(self.settings.max_steps - self.steps)
        if self.block.finished:
            self.block.commit(self.update)
            self.working_set.yields[self.working_set.local] = self.block.gain / (
                self.update.n_terms + self.working_set.size)
            self.stalled = not self.update.pending()
            self.rounds += not self.stalled
            self.total_rounds += 1
            self.stage = ROUNDS
        return 0

    cdef int _shrink(self) except -1 nogil:
        if not self.settings.shrinking or self.work() < self.next_shrink:
            return 0
        self.next_shrink = self.work() + 1000.0 * self.variables.active
        cdef int64_t n_flagged = self.variables.flag_contenders(), k
        cdef int64_t active = self.levels.worthwhile_size(n_flagged)
        if active == 0:
            return 0
        for k in range(0 if self.update.keep_all else self.variables.active):
            if not self.variables.flags[k]:
                self.cache.forget(self.variables.keys[k])
        self.variables.partition(n_flagged)
        self.cache.swap_columns(self.variables.fronts, self.variables.backs, self.variables.n_swaps,
                                self.tiler.team(50.0 * self.cache.used * self.variables.n_swaps))
        self.tiler.held_ids = NULL
        return self.levels.set_aside(active)

    cdef void _settle_slack(self) noexcept nogil:
        """Charge the moves since the last settlement to every score's error bound.

        A kernel value's own error cancels when a move is undone. That of summing does not.
        """
        cdef double epsilon = FLT_EPSILON if self.tiler.single else DBL_EPSILON
        cdef double *slack = self.variables.slack
        cdef double bound = 8 * epsilon * sqrt(self.variables.travel)
        cdef int64_t k
        if self.tiler.single:
            for k in range(self.variables.count):
                bound += self.settings.rounding[self.variables.ids[k]] * fabs(
                    net_beta(self.variables, k) - self.variables.anchor[k])
        elif bound * self.block.magnitude < min(0.1 * self.tolerance(),
                                                fabs(self.tolerance() - self.variables.gap) / 2):
            return  # too small to carry the gap across the tolerance
        if self.refreshes == MOST_REFRESHES and self.status == CONVERGED:
            self.status = ROUNDING  # end on recomputed scores, whatever gap they show
        for k in range(self.variables.count):
            slack[k] += bound * self.variables.magnitude[k]
        self.variables.travel = 0
        self.refreshes += 1

    cdef int _snap_to_bounds(self) except -1 nogil:
        """Where only rounding keeps a group's free variables off their bounds, put them there.

        Such a variable would move the intercept from the middle of its range to one end.
        """
        cdef int64_t variable, stride = self.variables.stride, end = self.variables.layers * stride
        cdef bint[2] truly_free = [False, False]
        cdef double largest = 0, bound
        cdef int group
        for variable in range(end):
            largest = max(largest, fabs(self.variables.beta[variable]))
        for variable in range(end):
            if is_free(self.variables, variable):
                group = group_of(self.variables, variable >= stride)
                truly_free[group] |= isnan(self.variables.near_bound(variable, largest))
        self.update.begin(0, self.variables.count)
        for variable in range(end):
            group = group_of(self.variables, variable >= stride)
            if not truly_free[group] and is_free(self.variables, variable):
                bound = self.variables.near_bound(variable, largest)
                self.update.add(position_at(self.variables, variable),
                                bound - self.variables.beta[variable])
                self.variables.assign(variable, bound)
        self.snapped = self.update.pending()  # once, or rounds could undo it for ever
        return self.snapped

    cdef int _review(self) except -1 nogil:
        """With every sample active: go on, recompute uncertain scores, or finish."""
        cdef int64_t n_uncertain = 0
        self.variables.measure()
        self.first_gap = self.first_gap or self.variables.gap
        if (self.status == ROUNDING and self.refreshes <= MOST_REFRESHES
                and self.variables.gap >= self.problem.tol):
            self.status = CONVERGED  # the margin was sought in vain only among the active samples
        cdef bint stuck = self.stalled and self.rounds == self.rounds_at_review
        cdef bint done = self.status != CONVERGED or stuck or not self._is_short_of_target()
        if done and not self.snapped and self._snap_to_bounds():
            return 0
        if done:
            self._settle_slack()
        if done and self.tiler.single:
            self.tiler.set_precision(False)
            self.stalled = False
            return 0
        if not self.tiler.single and self.status != UNBOUNDED:
            n_uncertain = self.variables.flag_uncertain()
        if n_uncertain:
            self.update.begin_afresh(n_uncertain)
        elif done:
            self.stage = FINISHED
            if self.variables.gap < self.tolerance() or self.variables.gap == 0:
                self.status = CONVERGED
            elif self.status == CONVERGED:
                self.status = ROUNDING
        else:
            self.stage, self.stalled = ROUNDS, False
            self.rounds_at_review, self.gap_at_review = self.rounds, self.variables.gap
            self.work_at_review = self.work()
            self.next_audit = 0
        return 0
