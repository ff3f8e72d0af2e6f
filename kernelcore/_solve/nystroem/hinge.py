"""The squared hinge loss on the features, one class against the rest.

Each model minimises f(w) = |w|^2 / 2 + sum of cost * max(0, 1 - sign * score)^2. A pass gives f and
its gradient g for all models at once and keeps nothing by row, so shards need no state. f is within
|g|^2 / 2 of its minimum: that is the duality gap.

The steps are Newton's, with a Hessian from a sample of the rows inside the margin, and L-BFGS
corrections for what the sample missed and for rows that have crossed the margin since. A Hessian is
renewed when the passes made with it have cost as much as a new one would.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelcore._solve.arrays import Doubles, Indices
from kernelcore._solve.blas import serial_blas
from kernelcore._solve.linear.models import Settings, fit_classes, one_against_rest
from kernelcore._solve.linear.systems import Overflow
from kernelcore._solve.nystroem import curvature
from kernelcore._solve.nystroem.basis import Basis
from kernelcore._solve.nystroem.descent import Descent
from kernelcore._solve.nystroem.line import add_bends, best_length, new_bends
from kernelcore._solve.nystroem.rows import Rows, Shard

_FIRST_SAMPLE_PASSES, _SAMPLE_PASSES = 1, 2  # what a Hessian's rows may cost
_FIRST_ROWS_PER_LANDMARK, _ROWS_PER_LANDMARK = 5, 8  # its least sample
_EXACT_RATIO = 1.5  # with no more rows than this many samples, all are taken
_GROWTH = 1.25  # of each sample over the last, so that a hard problem ends with exact Hessians
_FACTOR_BYTES = 2**28  # past this, models share Hessians
_OVERFLOW = "C, the weights or the kernel's values are too large. Lower C, or scale the data."


class Contests(NamedTuple):
    """Binary problems: one class each, and the costs of a unit of weight in it and outside."""

    classes: Indices
    inside: Doubles
    outside: Doubles

    def take(self, which: Indices) -> "Contests":
        return Contests(self.classes[which], self.inside[which], self.outside[which])

    def terms(self, shard: Shard, place: slice) -> tuple[Doubles, Doubles]:
        """The signs and costs of these rows, a column for each problem."""
        positive = shard.targets[place, None] == self.classes
        costs = shard.weights[place, None] * np.where(positive, self.inside, self.outside)
        return 2.0 * positive - 1, costs

    def curvatures(self, shard: Shard, place: slice, scores: Doubles) -> Doubles:
        """The loss's second derivative by row, averaged over the problems."""
        total = np.zeros(len(shard.weights[place]))
        for k in range(len(self.classes)):
            signs, costs = self.take(np.array([k])).terms(shard, place)
            total += costs[:, 0] * (signs[:, 0] * scores[:, k] < 1)
        return 2 * total / len(self.classes)


class HingeFit(NamedTuple):
    coef: Doubles  # (landmarks + 1, models), the last row being the intercept
    passes: int
    gaps: Doubles  # relative
    stalled: NDArray[np.bool_]


def _sum_loss(shard: Shard, basis: Basis, contests: Contests, coef: Doubles) -> list[Doubles]:
    """The loss's slopes by coefficient, the loss and the count of rows inside the margin, and the
    bends on the way. `coef` holds the ends of the models' steps, and then the steps."""
    count = len(contests.classes)
    slopes, totals, bends = np.zeros((len(coef), count)), np.zeros((2, count)), new_bends(count)
    with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
        for block in basis.blocks(shard.X, shard.threads):
            signs, costs = contests.terms(shard, block.place)
            scores = block.dot(coef[:-1]) + coef[-1]
            slack = 1 - signs * scores[:, :count]
            rates = -signs * scores[:, count:]
            add_bends(bends, slack - rates, rates, costs)
            costs *= slack > 0
            pulls = signs * costs * slack
            slopes[:-1] -= 2 * block.transposed_dot(pulls)
            slopes[-1] -= 2 * pulls.sum(axis=0)
            totals += (costs * slack**2).sum(axis=0), (costs > 0).sum(axis=0)
    return [slopes, totals, bends]


class _Solver:
    def __init__(self, rows: Rows, basis: Basis, contests: Contests, tol: float) -> None:
        self.rows, self.basis, self.contests = rows, basis, contests
        self.shared, self.n_rows = rows.share(basis), len(rows.weights)
        count = len(contests.classes)
        self.models = [Descent(basis.width, tol) for _ in range(count)]
        self.margin_counts = np.zeros(count)
        self.random = np.random.default_rng(0)
        self.renewals = 0
        self.spent = 0.0  # multiplications, since the Hessians were renewed

    def pass_cost(self, going: Indices) -> float:
        return curvature.pass_cost(self.basis, self.n_rows, len(going))

    def evaluate(self, going: Indices) -> None:
        """Try the next point of each model, in one pass."""
        steps = np.column_stack([self.models[k].step() for k in going])
        W = np.column_stack([self.models[k].point for k in going]) + steps
        contests, coef = self.contests.take(going), self.basis.coefficients(np.hstack([W, steps]))
        slopes, totals, bends = self.rows.sum(_sum_loss, self.shared, contests, coef)
        losses, counts = totals
        gradients = W + self.basis.feature_sums(slopes)
        if not np.abs(gradients).max() < 1e150:
            raise ValueError(_OVERFLOW)
        values = losses + (W * W).sum(axis=0) / 2
        for column, k in enumerate(going):
            length = best_length(bends[:, column], self.models[k].point, steps[:, column])
            self.models[k].advance(values[column], gradients[:, column].copy(), length)
        self.margin_counts[going] = counts
        self.spent += self.pass_cost(going)

    def sample_size(self, going: Indices, passes: float, least: float) -> float:
        affordable = curvature.affordable_rows(self.basis, passes * self.pass_cost(going))
        return max(affordable, least * self.basis.width)

    def margin_rows(self, group: Indices) -> float:
        """At most this many rows are inside the margin of one of these models."""
        return min(self.margin_counts[group].sum(), self.n_rows)

    def start(self, going: Indices) -> None:
        """At zero, every model has every row inside its margin, so one Hessian serves all."""
        sample = self.sample_size(going, _FIRST_SAMPLE_PASSES, _FIRST_ROWS_PER_LANDMARK)
        if self.n_rows > _EXACT_RATIO * sample:
            self.renew(going, self.basis.width / 2)  # only to guide the next
        self.renew(going, sample)

    def renew(self, group: Indices, sample: float) -> None:
        """Give these models one Hessian, from about this many rows."""
        coef = self.basis.coefficients(np.column_stack([self.models[k].point for k in group]))
        exact = self.margin_rows(group) <= _EXACT_RATIO * sample
        hessian = curvature.estimate_hessian(
            self.rows,
            self.basis,
            self.shared,
            curvature.Curvature(self.contests.take(group).curvatures, coef),
            self.random,
            None if exact else sample,
            self.models[group[0]].factor,
        )
        factor = curvature.shifted_factor(hessian, 1.0, self.rows.threads)
        for k in group:
            self.models[k].restart(factor, exact)
        self.spent = 0.0

    def renew_if_it_pays(self, going: Indices) -> None:
        most = max(1, _FACTOR_BYTES // (8 * self.basis.width**2))
        groups = np.array_split(going, min(len(going), most))
        sample = self.sample_size(going, _SAMPLE_PASSES / len(groups), _ROWS_PER_LANDMARK)
        sample *= _GROWTH**self.renewals
        price = sum(
            curvature.factor_cost(self.basis, min(sample, self.margin_rows(group)))
            for group in groups
        )
        left = max(self.models[k].passes_left() for k in going) * self.pass_cost(going)
        price += len(groups) * (self.pass_cost(going[:1]) - curvature.PASS_OVERHEAD)
        sampled = any(self.margin_rows(group) > _EXACT_RATIO * sample for group in groups)
        # A new sample is as noisy as the last, so it gains less than an exact Hessian.
        if min(self.spent, left / 2) >= (2 * price if sampled else price):
            for group in groups:
                self.renew(group, sample)
            self.renewals += sample < self.n_rows


def fit_hinge(
    rows: Rows,
    basis: Basis,
    C: float,
    factors: Doubles,
    tol: float,
    max_passes: int,
    report: Callable[[float, float], None] | None,
) -> HingeFit:
    """Iterate until each model's duality gap is under `tol` times its objective."""
    if (K := basis.few_values(rows)) is not None:
        fit = _fit_kept(rows, basis, K, C, factors, tol, max_passes)
        if report:
            report(1.0, fit.gaps.max())
        return fit
    classes, inside, outside = one_against_rest(factors)
    solver, passes = _Solver(rows, basis, Contests(classes, C * inside, C * outside), tol), 0
    going, first_gap = np.arange(len(solver.models)), 0.0
    while len(going) and passes < max_passes:
        if passes == 1:
            solver.start(going)
        elif passes:
            solver.renew_if_it_pays(going)
        solver.evaluate(going)
        passes += 1
        gaps = np.array([model.gap for model in solver.models])
        stalled = np.array([model.stalled for model in solver.models])
        going, first_gap = np.flatnonzero((gaps > tol) & ~stalled), first_gap or gaps.max()
        for k in np.flatnonzero(gaps <= tol):
            solver.models[k].factor = None
        if report:
            done = np.log(first_gap / gaps.max()) / np.log(first_gap / tol) if len(going) else 1.0
            report(done, gaps.max())
    W = np.column_stack([model.answer for model in solver.models])
    return HingeFit(basis.coefficients(W), passes, gaps, stalled)


def _fit_kept(
    rows: Rows, basis: Basis, K: Doubles, C: float, factors: Doubles, tol: float, max_steps: int
) -> HingeFit:
    """The same by LinearSVC's solver, on features that overwrite the kept kernel values."""
    with serial_blas(rows.threads == 1 or basis.width < 300):
        features = basis.features(K)
    settings = Settings("l2", True, basis.constant, tol, max_steps, rows.threads)
    try:
        fit = fit_classes(features, rows.targets, C * rows.weights, factors, settings)
    except Overflow:
        raise ValueError(_OVERFLOW) from None
    W = np.vstack([fit.coef.T, fit.intercept / (basis.constant or 1)])
    passes = max(int(fit.iterations.max()), 1)
    return HingeFit(basis.coefficients(W), passes, fit.gaps, fit.iterations < max_steps)
