"""Many QPs on one kernel, solved side by side and paused on request.

Problems come in chains. A chain's problems share their samples, and one worker solves them in
order with one cache, so no result depends on which worker takes which chain.
"""
cimport cython
from cython.parallel cimport prange
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from kernelcore._core.memory cimport Buffer
from kernelcore._core.samples cimport Formula, Samples
from kernelcore._core.simd cimport KC_LOOKUP
from kernelcore._core.smo cimport FINISHED, Settings, Solver, now
from kernelcore._core.tiles cimport Tiler
from kernelcore._core.variables cimport Problem, Variables

import numpy as np


cdef extern from * nogil:
    """#define fetch_add(counter, amount) __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED)"""
    int64_t fetch_add(int64_t *counter, int64_t amount)

cdef struct Outcome:
    double gap, objective
    double[2] multipliers
    int64_t steps, status, n_bounded

OUTCOME = np.dtype([
    ("gap", "f8"), ("objective", "f8"), ("multipliers", "f8", 2), ("steps", "i8"), ("status", "i8"),
    ("n_bounded", "i8"),
])

# Folds and the points of a grid end in a few rounds. Up to this size, shrinking then saves less
# than it costs to reorder the cached rows.
cdef int64_t UNSHRUNK_ROWS = 2500

# A batch that ends so soon does not repay waking a thread. Kernel values from outside mostly come
# from BLAS, whose idle threads then hold the other cores for a time slice.
cdef double INLINE_SECONDS = 2e-4, LOOKUP_INLINE_SECONDS = 5e-3

cdef struct Worker:
    void *solver
    int64_t chain, problem  # under way, or -1


cdef int64_t flag_held_out(Variables v, double harmless) noexcept nogil:
    """Flag the samples fixed at zero whose slack matters, and count them."""
    cdef int64_t position, second = (v.layers - 1) * v.stride, n_flagged = 0
    cdef double[2] multipliers
    cdef double share = 0.25 if v.layers == 1 else 0
    v.multipliers(multipliers)
    for position in range(v.count):
        v.flags[position] = (
            (v.lower[position] == v.upper[position])
            & (v.lower[second + position] == v.upper[second + position])
            & (v.slack[position] > harmless + share * fabs(v.scores[position] - multipliers[0])))
        n_flagged += v.flags[position]
    return n_flagged


@cython.final
cdef class Batch:
    """Solves the chains `order` of a kernelcore._solve.svm.qp.Problems, in place."""

    cdef const int64_t[::1] ids, sample_starts, variable_starts, order, narrower
    cdef const double[::1] tol, carry, magnitude, rounding
    cdef const double[:, ::1] linear, lower, upper, guess
    cdef double[:, ::1] beta
    cdef double[::1] scores
    cdef char[::1] outcomes
    cdef bint split, shrinking
    cdef int n_workers
    cdef int64_t chain_length, next_chain, waiting, finished  # the last two count variables
    cdef double deadline, inline_seconds
    cdef list solvers
    cdef Buffer memory
    cdef Worker *workers

    def __init__(self, Formula formula, Samples samples, problems, order, outcomes, *, magnitude,
                 rounding, bint shrinking, int64_t max_steps, double seconds, int64_t cache_bytes,
                 int64_t held_bytes, int workers, int threads):
        self.ids, self.sample_starts = problems.chains.tasks
        self.variable_starts, self.chain_length = problems.chains.starts, problems.chains.length
        self.linear, self.lower, self.upper = problems.linear, problems.lower, problems.upper
        self.beta, self.scores, self.split = problems.beta, problems.scores, problems.split
        self.tol, self.carry, self.guess = problems.tol, problems.carry, problems.guess
        self.narrower, self.shrinking = problems.narrower, shrinking
        self.order, self.outcomes = order, outcomes.view(np.int8)
        self.magnitude, self.rounding = magnitude, rounding
        self.n_workers, self.deadline = workers, now() + seconds
        self.inline_seconds = (
            LOOKUP_INLINE_SECONDS if formula.raw.metric == KC_LOOKUP else INLINE_SECONDS)
        cdef int64_t chain, k
        for k in range(self.order.shape[0]):
            chain = self.order[k]
            self.waiting += self.chain_length * (
                self.sample_starts[chain + 1] - self.sample_starts[chain])
        self.solvers, self.memory = [], Buffer()
        self.workers = <Worker *>self.memory.reserve(workers * sizeof(Worker))
        cdef Settings settings = Settings(&self.magnitude[0], NULL, shrinking, False, max_steps,
                                          held_bytes // workers)
        settings.relative = problems.relative
        if rounding is not None:
            settings.rounding = &self.rounding[0]
        cdef Solver solver
        for k in range(workers):
            solver = Solver(Tiler(formula, samples, samples, threads), cache_bytes // workers)
            solver.settings = settings
            self.solvers.append(solver)
            self.workers[k] = Worker(<void *>solver, -1, -1)

    def step(self, double seconds):
        """Work for about this long. Return whether everything is solved."""
        cdef double until = now() + seconds, inline_until = now() + self.inline_seconds
        cdef int k, n_busy = 0
        # A team of one would make the solver's own teams nested.
        cdef bint alone = self.n_workers == 1
        if alone or self.next_chain == 0:
            with nogil:
                n_busy = self._run(self.workers, until if alone else min(until, inline_until))
            if alone or not n_busy:
                return not n_busy
        n_busy = 0
        for k in prange(self.n_workers, nogil=True, num_threads=self.n_workers, schedule="static",
                        chunksize=1):
            n_busy += self._run(self.workers + k, until)
        return n_busy == 0

    cdef int _run(self, Worker *worker, double until) except -1 nogil:
        """Return whether the worker has more to do."""
        while True:
            if (<Solver>worker.solver).stage != FINISHED or (
                    <Solver>worker.solver).update.pending():
                (<Solver>worker.solver).advance()
            elif not self._next_problem(worker, <Solver>worker.solver):
                return 0
            if now() > until:
                return 1

    cdef int _next_problem(self, Worker *worker, Solver solver) except -1 nogil:
        cdef int64_t place
        if worker.problem >= 0:
            if self._refresh_held_out(solver):
                return 1
            self._record(worker.problem, solver)
            worker.problem += 1
            while worker.problem % self.chain_length and self._copy_solution(worker.problem):
                worker.problem += 1
        cdef bint same = worker.problem > 0 and worker.problem % self.chain_length != 0
        if not same:
            place = fetch_add(&self.next_chain, 1)
            if place >= self.order.shape[0]:
                worker.problem = -1
                return 0
            worker.chain = self.order[place]
            worker.problem = worker.chain * self.chain_length
        cdef int64_t first = self.variable_starts[worker.problem]
        cdef Problem problem = Problem(
            self.variable_starts[worker.problem + 1] - first,
            &self.ids[self.sample_starts[worker.chain]], self.beta.shape[0], self.split,
            self.beta.shape[1], &self.linear[0, first], &self.lower[0, first],
            &self.upper[0, first], &self.beta[0, first],
            NULL, NULL, self.tol[worker.problem], 0,
        )
        if self.guess is not None:
            problem.guess = &self.guess[0, first]
        if self.scores is not None:
            problem.scores = &self.scores[first]
        if same and self.carry is not None:
            problem.carry = self.carry[worker.problem]
        solver.settings.shrinking = self.shrinking and not (
            problem.count <= UNSHRUNK_ROWS and (problem.carry or self.narrower is not None))
        # Under a time limit, a problem may take twice its share of what is left.
        cdef double share = 2.0 * self.n_workers * problem.count / fetch_add(
            &self.waiting, -problem.count)
        solver.start(&problem, same, (worker.problem + 1) % self.chain_length != 0,
                     (self.deadline - now()) * min(1.0, share))
        return 1

    cdef int _refresh_held_out(self, Solver solver) except -1 nogil:
        """Queue the held-out scores that rounding may have spoilt, and return whether any are.

        The solver certifies only variables that can move. The slack is a worst case, many times
        the usual error, so a classifier's score may keep one that is a fraction of its size.
        """
        if solver.problem.scores == NULL:
            return False
        cdef int64_t n_flagged = flag_held_out(solver.variables, 10 * solver.tolerance())
        if n_flagged:
            solver.update.begin_afresh(n_flagged)
        return n_flagged > 0

    cdef bint _copy_solution(self, int64_t index) noexcept nogil:
        """Widening bounds that a solution does not touch leaves it the solution."""
        if self.narrower is None or self.narrower[index % self.chain_length] < 0:
            return False
        cdef int64_t source = index - index % self.chain_length + self.narrower[
            index % self.chain_length]
        cdef Outcome *outcomes = <Outcome *>&self.outcomes[0]
        if outcomes[source].n_bounded or outcomes[source].status:
            return False
        outcomes[index] = outcomes[source]
        cdef int64_t first = self.variable_starts[index], origin = self.variable_starts[source]
        cdef int64_t count = self.variable_starts[index + 1] - first
        cdef int layer
        for layer in range(self.beta.shape[0]):
            memcpy(&self.beta[layer, first], &self.beta[layer, origin], 8 * count)
        if self.scores is not None:
            memcpy(&self.scores[first], &self.scores[origin], 8 * count)
        fetch_add(&self.finished, count)
        return True

    cdef void _record(self, int64_t index, Solver solver) noexcept nogil:
        cdef Outcome *outcome = <Outcome *>&self.outcomes[0] + index
        cdef int64_t position, key
        cdef int layer
        outcome.gap, outcome.objective = solver.variables.gap, solver.variables.objective()
        outcome.steps, outcome.status = solver.steps, solver.status
        outcome.n_bounded = solver.variables.n_support - solver.variables.n_free
        solver.variables.multipliers(outcome.multipliers)
        for position in range(solver.variables.count):
            key = solver.variables.keys[position]
            for layer in range(solver.variables.layers):
                solver.problem.beta[layer * solver.problem.layer_stride + key] = (
                    solver.variables.beta[layer * solver.variables.stride + position])
            if solver.problem.scores:
                solver.problem.scores[key] = solver.variables.scores[position]
        fetch_add(&self.finished, solver.variables.count)

    def progress(self):
        """Return the variables solved, counting a share for problems under way, and their gap."""
        cdef double done = self.finished, gap = 0
        cdef Solver solver
        for solver in self.solvers:
            if solver.stage != FINISHED and solver.best_gap < INFINITY:
                gap = max(gap, solver.variables.gap)
                done += solver.variables.count * solver.share_done()
        return done, gap

    def statistics(self):
        cdef Solver solver
        counts = [
            (solver.cache.hits, solver.cache.misses, solver.tiler.entries, solver.total_rounds)
            for solver in self.solvers
        ]
        return dict(zip(("cache_hits", "cache_misses", "kernel_entries", "rounds"),
                        map(sum, zip(*counts))))
