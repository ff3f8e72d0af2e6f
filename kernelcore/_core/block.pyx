"""The working set's own small QP: its block of K, and SMO with Newton steps on it."""
cimport cython
from cython.parallel cimport prange
from libc.math cimport isfinite
from libc.stdint cimport int64_t

from kernelcore._core.simd cimport KC_PAD, KC_PANEL, current, get_real, kc_sink, round_up, set_real
from kernelcore._core.variables cimport group_of, position_at

# Work is counted in multiplications.
cdef double GATHER_COST = 80  # of picking one value out of a cached row
cdef double REMOVAL_COST = 6  # of a multiplication in updating a factor, which waits on memory
cdef double WORK_PER_SOLVE = 4e9  # after which the other variables get their turn
cdef double MOST_REMOVAL_WORK = 1.5e8  # in one Newton solve, so that it can be interrupted soon

ctypedef fused real:
    float
    double


cdef void gather_row(real *row, const real *source, const int64_t *columns,
                     int size) noexcept nogil:
    cdef int k
    for k in range(size):
        row[k] = source[columns[k]]


cdef void spread_row(real *matrix, int64_t stride, int row, const real *fresh,
                     const int64_t *fresh_index, int size) noexcept nogil:
    """Fill a row from the fresh values, and from the cached rows by symmetry."""
    cdef int k
    for k in range(size):
        matrix[row * stride + k] = (
            fresh[fresh_index[k]] if fresh_index[k] >= 0 else matrix[k * stride + row])


@cython.final
cdef class Block:
    def __init__(self, Variables variables, Tiler tiler, RowCache cache):
        self.variables, self.tiler, self.cache = variables, tiler, cache
        self.vectors, self.matrix, self.spare = Buffer(), Buffer(), Buffer()

    cdef void _arrange(self, WorkingSet chosen) noexcept nogil:
        cdef int group, k, size = 0
        for group in range(self.variables.groups):
            self.raw.split = size
            for k in range(chosen.size):
                if group_of(self.variables, chosen.members[k] >= self.variables.stride) == group:
                    self.members[size] = chosen.members[k]
                    self.positions[size] = position_at(self.variables, chosen.members[k])
                    size += 1
            while size % KC_PAD:
                self.members[size], self.positions[size] = -1, self.positions[size - 1]
                size += 1
        self.raw.size = size
        # An odd number of cache lines, so that a column does not fall into few cache sets.
        self.raw.stride = size | KC_PAD

    cdef int build(self, WorkingSet chosen) except -1 nogil:
        self._arrange(chosen)
        cdef int size = self.raw.size, k
        cdef double *beta = <double *>self.vectors.reserve(56 * round_up(size, 256))
        cdef double *lower = beta + size
        cdef double *upper = lower + size
        cdef double gradient, origin
        cdef int64_t variable
        self.raw.beta, self.raw.lower, self.raw.upper = beta, lower, upper
        self.raw.gradient, self.raw.scratch = upper + size, upper + 2 * size
        self.magnitude = 0
        for k in range(size):
            variable = self.members[k]
            beta[k] = lower[k] = upper[k] = gradient = 0
            if variable >= 0:
                beta[k] = self.variables.beta[variable]
                lower[k], upper[k] = self.variables.lower[variable], self.variables.upper[variable]
                origin = self.variables.extremes[group_of(self.variables, k >= self.raw.split)][0]
                gradient = self.variables.scores[self.positions[k]]
                gradient += self.variables.linear[variable]
                gradient -= origin if isfinite(origin) else 0
                self.magnitude = max(self.magnitude, self.variables.magnitude[self.positions[k]])
            set_real(self.raw.gradient, k, gradient, self.tiler.single)
        self._fill_kernel()
        self.work_at_build, self.since_newton, self.removals = self.work, 0, 0.15
        return 0

    cdef int _compute(self, const int64_t *ids, int count, void *matrix) except -1 nogil:
        cdef void *rows[KC_MAX_BLOCK]
        cdef int k
        for k in range(count):
            rows[k] = <char *>matrix + k * self.raw.stride * self.tiler.routines.real_size
        self.tiler.load_rows(ids, count)
        self.tiler.sweep(0, count, ids, 0, count, kc_sink(&rows[0], 0, NULL, 0, NULL), 0)
        self.tiler.mirror(matrix, self.raw.stride, 0, count)
        self.work += self.tiler.formula.cost * count * (count + KC_PANEL) / 2
        return 0

    cdef int _fill_kernel(self) except -1 nogil:
        """Costly values come from cached rows where possible; cheap ones are computed anew."""
        cdef int64_t[KC_MAX_BLOCK] ids, fresh_index, slots
        cdef int size = self.raw.size, n_fresh = 0, k
        cdef int64_t row_bytes = self.raw.stride * self.tiler.routines.real_size
        cdef int64_t room = round_up(size, 256) + KC_PAD  # so that the buffers seldom grow
        cdef int64_t matrix_bytes = self.tiler.routines.real_size * room * room
        cdef char *matrix = <char *>self.matrix.reserve(matrix_bytes)
        cdef bint gather = self.tiler.formula.cost > 2 * GATHER_COST
        self.raw.kernel = matrix
        for k in range(size):
            slots[k] = self.cache.find(self.variables.keys[self.positions[k]]) if gather else -1
            fresh_index[k] = -1
            if slots[k] < 0 or self.cache.slots[slots[k]].length < self.variables.active:
                ids[n_fresh], fresh_index[k] = self.variables.ids[self.positions[k]], n_fresh
                n_fresh += 1
        if n_fresh == size:
            return self._compute(ids, size, matrix)

        cdef char *fresh = <char *>self.spare.reserve(matrix_bytes)
        cdef int team = self.tiler.team(GATHER_COST * size * size)
        self._compute(ids, n_fresh, fresh)
        self.work += GATHER_COST * size * size
        for k in prange(size, num_threads=team, schedule="dynamic", chunksize=8):
            if fresh_index[k] < 0 and self.tiler.single:
                gather_row(<float *>(matrix + k * row_bytes), <float *>self.cache.row(slots[k]),
                           self.positions, size)
            elif fresh_index[k] < 0:
                gather_row(<double *>(matrix + k * row_bytes), <double *>self.cache.row(slots[k]),
                           self.positions, size)
        for k in prange(size, num_threads=team, schedule="dynamic", chunksize=16):
            if fresh_index[k] >= 0 and self.tiler.single:
                spread_row(<float *>matrix, self.raw.stride, k,
                           <float *>(fresh + fresh_index[k] * row_bytes), fresh_index, size)
            elif fresh_index[k] >= 0:
                spread_row(<double *>matrix, self.raw.stride, k,
                           <double *>(fresh + fresh_index[k] * row_bytes), fresh_index, size)
        return 0

    cdef int _count_free(self) noexcept nogil:
        cdef int k, count = 0
        for k in range(self.raw.size):
            count += (self.raw.lower[k] < self.raw.beta[k]) & (self.raw.beta[k] < self.raw.upper[k])
        return count

    cdef int solve_some(self, int64_t max_steps) except -1 nogil:
        """Work briefly towards a gap of `tol`. Sets `finished`, and returns the SMO steps taken.

        A Newton solve comes whenever SMO has spent a good part of what one would cost.
        """
        cdef int size = self.raw.size
        cdef int64_t room = round_up(size, 256), burst = min(<int64_t>max(size, 64), max_steps)
        cdef int64_t taken = self.tiler.routines.smo(&self.raw, self.tol, burst)
        cdef double spent = taken * (5000.0 + 4 * size * self.tiler.routines.real_size)
        self.work += spent
        self.since_newton += spent
        self.finished = taken < burst or taken == max_steps
        if self.finished:
            return taken
        cdef double n_free = self._count_free(), cost = n_free ** 3 + 100 * n_free * size
        if self.since_newton >= min(0.6 * cost, WORK_PER_SOLVE / 2) and n_free > 2:
            spent = REMOVAL_COST * current().newton(
                &self.raw, self.tiler.single, min(self.removals * n_free ** 3, MOST_REMOVAL_WORK),
                <double *>self.spare.reserve(8 * (room + 8) * (room + 2 * KC_PANEL)),
            )
            self.work += cost + spent
            self.since_newton = 0
            self.removals *= 2
        self.finished = self.work - self.work_at_build > min(WORK_PER_SOLVE, 2e4 * size * size)
        return taken

    cdef int commit(self, ScoreUpdate update) except -1 nogil:
        """Write the moves back, and queue the update of the active scores."""
        cdef int k
        cdef double beta, move
        self.gain = 0
        update.begin(0, self.variables.active)
        for k in range(self.raw.size):
            beta = min(max(self.raw.beta[k], self.raw.lower[k]), self.raw.upper[k])
            if self.members[k] >= 0 and beta != self.variables.beta[self.members[k]]:
                move = beta - self.variables.beta[self.members[k]]
                # A group's moves sum to zero, so the shift of its gradient does not matter.
                self.gain -= move / 2 * (self.variables.scores[self.positions[k]]
                                         + self.variables.linear[self.members[k]]
                                         + get_real(self.raw.gradient, k, self.tiler.single))
                update.add(self.positions[k], move)
                self.variables.assign(self.members[k], beta)
        return 0
