"""The variables of the one QP, ordered so that the active samples come first.

    minimise b'Kb / 2 + linear'beta,  b = the sum of beta over the layers,
    with lower <= beta <= upper, and each group's sum of beta fixed. One of a variable's
    bounds is zero.

A variable's gradient is its sample's score (K b) plus its linear term. At the optimum, no
variable that can rise has a lower gradient than one of its group that can fall. The gap is
the worst such violation, which is LIBSVM's stopping rule.
"""
cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, isfinite
from libc.stdint cimport int64_t
from libc.string cimport memset

from kernelcore._core.simd cimport KC_PANEL, current, round_up

cdef enum:
    SAMPLE_ARRAYS = 6  # from `ids` to `anchor`
    VARIABLE_ARRAYS = 6  # from `beta` to `falling`

cdef double[2] BARS = [INFINITY, 0]  # by whether a variable can move, without a branch


@cython.final
cdef class Variables:
    def __init__(self):
        self.memory = Buffer()

    cdef int allocate(self, const Problem *problem, const double *magnitude) except -1 nogil:
        """Lay out the problem's samples in their own order, with beta and scores at zero."""
        cdef int64_t n = problem.count, stride = round_up(n, KC_PANEL), k
        cdef int64_t wide = problem.layers * stride
        cdef int64_t movable = SAMPLE_ARRAYS * stride + VARIABLE_ARRAYS * wide
        self.count, self.stride, self.active = n, stride, n
        self.layers, self.groups = problem.layers, 2 if problem.split else 1
        # One table of 8-byte columns, so that a partition can swap them all alike.
        self.ids = <int64_t *>self.memory.reserve(8 * movable + 17 * stride)
        memset(self.ids, 0, 8 * movable)
        self.keys = self.ids + stride
        self.scores = <double *>(self.keys + stride)
        self.slack = self.scores + stride
        self.magnitude = self.slack + stride
        self.anchor = self.magnitude + stride
        self.beta = self.anchor + stride
        self.lower = self.beta + wide
        self.upper = self.lower + wide
        self.linear = self.upper + wide
        self.rising = self.linear + wide
        self.falling = self.rising + wide
        self.position_of = self.ids + movable
        self.fronts = self.position_of + stride
        self.backs = self.fronts + stride // 2
        self.flags = <char *>(self.fronts + stride)
        for k in range(n):
            self.ids[k] = problem.ids[k]
            self.keys[k] = self.position_of[k] = k
            self.magnitude[k] = magnitude[problem.ids[k]]
        return 0

    cdef void load(self, const Problem *problem) noexcept nogil:
        """Take the problem's terms and start. `anchor` gets the beta that the scores reflect."""
        cdef double carry = self._best_multiple(problem.carry)
        cdef double travel = carry * carry * self.travel if carry else 0  # not yet in the slack
        cdef int64_t position
        cdef int layer
        for position in range(self.count):
            self.anchor[position] = carry * net_beta(self, position)
            self.scores[position] = carry * self.scores[position] if carry else 0
            self.slack[position] *= carry
        self.reports_objective = problem.carry == 0
        self.active, self.unbounded, self.linear_size = self.count, False, 0
        for layer in range(self.layers):
            self._load_layer(problem, layer, carry)
        self.n_free = self.n_support = 0
        self.energy = 0
        for position in range(self.layers * self.stride):
            if self.beta[position] != 0:
                self.n_free += is_free(self, position)
                self.n_support += 1
                self.energy += (
                    self.beta[position] * self.magnitude[position_at(self, position)]) ** 2
        if carry or problem.guess:
            for layer in range(self.groups):
                self._repair_sum(problem, layer)
        self.travel = travel

    cdef void _load_layer(self, const Problem *problem, int layer, double carry) noexcept nogil:
        cdef const double *given = problem.guess if problem.guess else problem.beta
        cdef int64_t position, variable, source
        cdef double start, lower, upper, linear, widest = 0, largest = self.linear_size
        # Where most multipliers sit on a bound, a row back from being held out starts on the
        # bound that its gradient points to.
        cdef bint seed = carry == 1 and self.n_support > 3 * self.n_free
        cdef double *extremes = self.extremes[group_of(self, layer)]
        cdef double level = (extremes[0] + extremes[1]) / 2
        for position in range(self.count):
            variable = layer * self.stride + position
            source = layer * problem.layer_stride + self.keys[position]
            start = carry * self.beta[variable] if carry else given[source]
            lower, upper = problem.lower[source], problem.upper[source]
            linear = problem.linear[source]
            if seed and self.lower[variable] == self.upper[variable]:
                start = upper if self.scores[position] + linear < level else lower
            if start != 0:  # the allowance keeps a scaled bound from coming free by rounding
                if start >= upper - 1e-14 * fabs(start):
                    start = upper
                elif start <= lower + 1e-14 * fabs(start):
                    start = lower
            self.beta[variable], self.linear[variable] = start, linear
            self.lower[variable], self.upper[variable] = lower, upper
            self.rising[variable] = linear + BARS[start < upper]
            self.falling[variable] = linear - BARS[start > lower]
            widest, largest = max(widest, upper - lower), max(largest, fabs(linear))
        for variable in range(layer * self.stride + self.count, (layer + 1) * self.stride):
            self.rising[variable], self.falling[variable] = INFINITY, -INFINITY
        self.unbounded |= widest == INFINITY
        self.linear_size = largest

    cdef double _best_multiple(self, double carry) noexcept nogil:
        """When the bounds grow by `carry`, the last solution grows too, stays, or is dropped."""
        cdef double linear = 0
        cdef int64_t variable
        if carry <= 1 or self.groups == 2:
            return carry
        for variable in range(self.layers * self.stride):
            linear += self.linear[variable] * self.beta[variable]
        if (carry + 1) * (self.objective() - linear) + linear < 0:
            return carry
        # Staying frees every bounded variable, and each must then be moved again.
        return 1 if self.n_support <= 3 * self.n_free else 0

    cdef void _repair_sum(self, const Problem *problem, int group) noexcept nogil:
        """Move variables towards the feasible start until the group has its sum."""
        cdef int64_t key, variable
        cdef int layer, last = group + self.layers // self.groups, attempt
        cdef double excess = 0, size = 0, room, feasible
        cdef bint whole
        for layer in range(group, last):
            for key in range(self.count):
                room = (self.beta[layer * self.stride + self.position_of[key]]
                        - problem.beta[layer * problem.layer_stride + key])
                excess += room
                size = max(size, fabs(room))
        for attempt in range(2):  # the free variables, then all
            for layer in range(group, last):
                for key in range(self.count):
                    if fabs(excess) <= 1e-12 * size:
                        return
                    variable = layer * self.stride + self.position_of[key]
                    feasible = problem.beta[layer * problem.layer_stride + key]
                    room = self.beta[variable] - feasible
                    if room * excess > 0 and (attempt or is_free(self, variable)):
                        whole = fabs(room) <= fabs(excess)
                        self.assign(variable, feasible if whole else self.beta[variable] - excess)
                        excess = excess - room if whole else 0

    cdef void assign(self, int64_t variable, double value) noexcept nogil:
        """Set one beta. The caller updates the scores."""
        cdef double magnitude = self.magnitude[position_at(self, variable)]
        cdef double old = self.beta[variable] * magnitude, new = value * magnitude
        self.energy = max(0.0, self.energy + (new - old) * (new + old))
        self.travel += (new - old) ** 2
        self.n_free -= is_free(self, variable)
        self.n_support += (value != 0) - (self.beta[variable] != 0)
        self.beta[variable] = value
        self.n_free += is_free(self, variable)
        self.rising[variable] = self.linear[variable] + BARS[value < self.upper[variable]]
        self.falling[variable] = self.linear[variable] - BARS[value > self.lower[variable]]

    cdef double near_bound(self, int64_t variable, double largest) noexcept nogil:
        """The bound that is within a sum's rounding of this beta, or NaN. `largest` is |beta|'s."""
        cdef double lower = self.lower[variable], upper = self.upper[variable]
        cdef double share = min(1e-12 + DBL_EPSILON * self.count * self.count, 1e-6)
        cdef double reach = share * min(upper - lower, largest), beta = self.beta[variable]
        return lower if beta - lower <= reach else upper if upper - beta <= reach else NAN

    cdef void measure(self) noexcept nogil:
        """Find the extremes and the gap of the active variables."""
        cdef int layer
        for layer in range(2):
            self.extremes[layer][0], self.extremes[layer][1] = INFINITY, -INFINITY
        for layer in range(self.layers):
            current().extremes(
                self.scores, self.rising + layer * self.stride, self.falling + layer * self.stride,
                round_up(self.active, KC_PANEL), self.extremes[group_of(self, layer)],
            )
        self.gap = max(self.extremes[0][1] - self.extremes[0][0],
                       self.extremes[1][1] - self.extremes[1][0], 0.0)

    cdef int64_t flag_contenders(self) noexcept nogil:
        """Flag the active samples with a variable that is free or violates, and count them."""
        cdef int64_t position, n_flagged = 0, active = self.active
        cdef int layer
        cdef double least, most
        cdef const double *scores = self.scores
        cdef const double *rising
        cdef const double *falling
        cdef char *flags = <char *>memset(self.flags, 0, active)
        for layer in range(self.layers):
            least = self.extremes[group_of(self, layer)][0]
            most = self.extremes[group_of(self, layer)][1]
            rising, falling = self.rising + layer * self.stride, self.falling + layer * self.stride
            for position in range(active):
                flags[position] |= ((scores[position] + rising[position] <= most)
                                    | (scores[position] + falling[position] >= least))
        for position in range(active):
            n_flagged += flags[position]
        return n_flagged

    cdef int64_t flag_uncertain(self) noexcept nogil:
        """Flag the inexact scores that could affect the gap, the intercept or the objective."""
        cdef int64_t position, n_flagged = 0, count = self.count
        cdef int layer
        cdef double least, most, high, low
        cdef bint exact_objective = self.reports_objective
        cdef const double *scores = self.scores
        cdef const double *slack = self.slack
        cdef const double *beta
        cdef const double *rising
        cdef const double *falling
        cdef char *flags = <char *>memset(self.flags, 0, count)
        for layer in range(self.layers):
            least = self.extremes[group_of(self, layer)][0]
            most = self.extremes[group_of(self, layer)][1]
            high, low = max(least, most), min(least, most)
            beta = self.beta + layer * self.stride
            rising, falling = self.rising + layer * self.stride, self.falling + layer * self.stride
            for position in range(count):
                flags[position] |= (slack[position] > 0) & (
                    ((beta[position] != 0) & exact_objective)
                    | (scores[position] + rising[position] - 2 * slack[position] < high)
                    | (scores[position] + falling[position] + 2 * slack[position] > low))
        for position in range(count):
            n_flagged += flags[position]
        return n_flagged

    cdef void partition(self, int64_t n_flagged) noexcept nogil:
        """Bring the flagged active samples to the front, and record the swaps."""
        cdef int64_t front, back = n_flagged, k, column
        cdef int64_t *values
        self.n_swaps = 0
        for front in range(n_flagged):
            if not self.flags[front]:
                while not self.flags[back]:
                    back += 1
                self.fronts[self.n_swaps], self.backs[self.n_swaps] = front, back
                self.position_of[self.keys[front]] = back
                self.position_of[self.keys[back]] = front
                self.n_swaps += 1
                back += 1
        for column in range(SAMPLE_ARRAYS + VARIABLE_ARRAYS * self.layers):
            values = self.ids + column * self.stride
            for k in range(self.n_swaps):
                front, back = self.fronts[k], self.backs[k]
                values[front], values[back] = values[back], values[front]

    cdef void multipliers(self, double *result) noexcept nogil:
        """Each group's gradient at the optimum: the free variables' mean, or a midpoint."""
        cdef double[2] total = [0, 0]
        cdef int64_t[2] n_free = [0, 0]
        cdef int64_t variable
        cdef int group
        cdef double least, most
        for variable in range(self.layers * self.stride):
            if self.beta[variable] != 0 and is_free(self, variable):
                group = group_of(self, variable >= self.stride)
                total[group] += self.scores[position_at(self, variable)] + self.linear[variable]
                n_free[group] += 1
        for group in range(self.groups):
            least, most = self.extremes[group][0], self.extremes[group][1]
            if n_free[group]:
                result[group] = total[group] / n_free[group]
            elif isfinite(least) and isfinite(most):
                result[group] = (least + most) / 2
            else:
                result[group] = least if isfinite(least) else most if isfinite(most) else 0

    cdef double mean_violation(self) noexcept nogil:
        """How far a sample's gradients are on the wrong side of their groups' multipliers."""
        cdef double[2] levels
        cdef double total = 0, excess
        cdef int64_t position, variable
        cdef int layer
        self.multipliers(levels)
        for layer in range(self.layers):
            for position in range(self.active):
                variable = layer * self.stride + position
                excess = self.scores[position] - levels[group_of(self, layer)]
                total += max(0.0, -excess - self.rising[variable], excess + self.falling[variable])
        return total / self.count

    cdef double objective(self) noexcept nogil:
        cdef double total = 0
        cdef int64_t variable
        for variable in range(self.layers * self.stride):
            if self.beta[variable] != 0:
                total += self.beta[variable] * (
                    self.scores[position_at(self, variable)] / 2 + self.linear[variable])
        return total
