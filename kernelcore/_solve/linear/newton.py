"""Newton's method for |w|^2 / 2 + loss, whose speed does not depend on the features' scales.

A squared loss is piecewise quadratic, so the method ends exactly once the band is right. A plain
loss is met by the method of multipliers: each stage minimises a smoothed loss whose residuals are
shifted by the last stage's multipliers, and the fixed point is the optimum of the plain loss.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from kernelcore._core.linear.loss import Loss
from kernelcore._core.linear.narrow import NarrowSteps, has_settled
from kernelcore._solve.arrays import Doubles, Indices
from kernelcore._solve.linear.design import Design
from kernelcore._solve.linear.systems import Overflow, choose_system

_STAGE_ACCURACY = 1e-2
_ITERATIVE_ACCURACY = 1e-7
_STAGE_STEPS = 50
_TRIAL_STEPS = 8
_EASY_STEPS = 6
_MANY_ROWS = 100_000
_SAMPLING = 10
_SUBSET_WORK = 300_000  # a pass cheaper than this is not worth avoiding
_SHARPEST = 1e7
_NARROW_WIDTH, _NARROW_WORK = 64, 1_000_000  # beyond these, BLAS repays the calls from Python


def is_narrow(design: Design) -> bool:
    fits = design.width <= _NARROW_WIDTH and design.pass_work <= _SUBSET_WORK
    return fits and design.height * design.width**2 <= _NARROW_WORK


class Newton:
    """Minimises penalty(w) + smoothed loss - pull . w, where `pull` stands for absent rows.

    Attributes
    ----------
    w : the weights, the constant column's last.
    beta : each row's multiplier. At the minimum, w = X' beta + pull.
    residual : target - X w, plus the stage's shift.
    precise : set it to have the coming stages solved in full.
    """

    def __init__(
        self, design: Design, loss: Loss, w: Doubles, free_intercept: bool = False
    ) -> None:
        self.design, self.loss, self.w = design, loss, w
        self._free_intercept = free_intercept
        self._system = choose_system(design, loss.cost, free_intercept)
        self.beta, self._change, self._band = np.zeros((3, design.height))
        self._support = np.zeros(design.width)  # X' beta + pull
        self.steps = self._inner_steps = 0
        self.precise = False
        self._narrow = None
        if design.matrix is not None and not free_intercept and is_narrow(design):
            self._narrow = NarrowSteps(design.rows, loss, w, self.beta, self._band)

    def _begin(self, residual: Doubles, reach: float, centre: Doubles) -> None:
        """Start a stage from the plain residuals of w.

        Multipliers are tied to `centre` by a spring that weakens as `reach` grows.
        """
        self.sharpness, self._centre = 1 / (1 / reach + self.loss.squared / 2), centre
        self.residual = residual + centre / (reach * self.loss.cost)

    def _respond(self) -> bool:
        self._band_size, crossed, self._distance = self.loss.respond(
            self.residual, self.sharpness, self._centre, self.beta, self._change, self._band
        )
        self._support += self.design.combine(self._change)
        return crossed

    def _penalised(self, vector: Doubles) -> Doubles:
        return np.append(vector[:-1], 0) if self._free_intercept else vector

    def refresh(self) -> Doubles:
        """Return X' beta, rid of the rounding errors that its updates gathered."""
        self._support = self.design.combine(self.beta)
        return self._support

    def polished(self) -> Doubles:
        """Multipliers after one more step, taken on them alone.

        With large features, the rounding of a residual is enough to set X' beta apart from w.
        """
        gradient = self._penalised(self.w) - self.refresh()
        direction = self._system.solve(self._band, self.sharpness, gradient)
        rows, beta = np.flatnonzero(self._band > 0), self.beta.copy()
        beta[rows] -= self.sharpness * self._band[rows] * self.design.take(rows).dot(direction)
        return np.clip(beta, self.loss.lower, self.loss.upper, out=beta)

    def minimise(self, accuracy: float, max_steps: int, near_size: int = 0) -> bool:
        """Step until one gains under `accuracy` of the stage's progress; False if steps ran out.

        With `near_size`, steps come from solving on about that many rows near the band.
        """
        least_gain = max(accuracy, 1e-24)
        if self._narrow is not None:
            stage = self.residual, self.sharpness, self._centre
            steps, settled = self._narrow.run(*stage, least_gain, max_steps)
            self.steps, max_steps = self.steps + steps, max_steps - steps
            if settled or max_steps == 0:
                return settled
            self.refresh()
        self._respond()
        near = np.zeros(self.design.height, dtype=bool) if near_size else None
        for _ in range(max_steps):
            self.steps += 1
            gradient = self._penalised(self.w) - self._support
            if near is not None and not self._widen(near, near_size):
                near = None
            if near is None:
                direction = self._system.solve(self._band, self.sharpness, gradient)
            else:
                direction, solved = self._solve_on(np.flatnonzero(near), accuracy)
            slope = float(gradient @ direction)
            if not np.isfinite(slope):
                raise Overflow
            if slope >= 0:
                return True
            step = self.loss.search(
                self.residual,
                self.sharpness,
                self.beta,
                self.design.dot(direction),
                slope,
                float(direction @ self._penalised(direction)),
            )
            self.w += step * direction
            crossed = self._respond()
            exact = near is None and self._system.exact
            if has_settled(step, slope, least_gain * self._distance, crossed, exact):
                return True
            if near is None or not solved or step != 1:
                continue
            if accuracy > 0 or not self._change[~near].any():
                return True
        return False

    def _widen(self, near: NDArray[np.bool_], size: int) -> bool:
        """Add the rows nearest to the band. Return whether they are still a small share."""
        size = max(size, int(1.5 * self._band_size))
        if 3 * size > len(near):
            return False
        distances = np.empty(len(near))
        self.loss.distances(self.residual, self.sharpness, distances)
        sample = distances[:: max(1, size // 200)]
        rank = size * len(sample) // len(near)
        near |= distances <= np.partition(sample, rank)[rank]
        return 2 * int(np.count_nonzero(near)) < len(near)

    def _solve_on(self, rows: Indices, accuracy: float) -> tuple[Doubles, bool]:
        """The move of w to the minimum with the other rows' multipliers held."""
        part = Newton(
            self.design.take(rows), self.loss.take(rows), self.w.copy(), self._free_intercept
        )
        part.sharpness, part._centre = self.sharpness, self._centre[rows]
        part.residual, part.beta = self.residual[rows], self.beta[rows]
        part._support = self._support.copy()
        solved = part.minimise(accuracy, _STAGE_STEPS)
        self._inner_steps += part.steps
        return part.w - self.w, solved

    def _gentle_reach(self, scale: float) -> float:
        """The reach at which multipliers that add up to |w|^2 leave a wide band."""
        w = self._penalised(self.w)
        return float(w @ w / (scale**2 * (self._band.sum() or self.loss.cost.sum())))

    def _accuracy(self, reach: float) -> float:
        if self._system.exact and (self.precise or reach == np.inf):
            return 0
        return _STAGE_ACCURACY if reach < np.inf else _ITERATIVE_ACCURACY

    def _rehearse(self) -> float:
        """Move w by a few stages on a sample of the rows, and return their sharpness."""
        rows = np.flatnonzero(np.random.default_rng(0).random(self.design.height) < 1 / _SAMPLING)
        part = self.loss.take(rows)
        cost, lower, upper = (_SAMPLING * each for each in (part.cost, part.lower, part.upper))
        loss = Loss(part.target, cost, lower, upper, part.epsilon, part.squared)
        sample = Newton(self.design.take(rows), loss, self.w, self._free_intercept)
        for _ in islice(sample.stages(np.zeros(len(rows)), _STAGE_STEPS), 1 if loss.squared else 3):
            pass
        return sample.sharpness

    def stages(self, beta: Doubles, max_steps: int, head_start: float = 1) -> Iterator[Doubles]:
        """Yield the plain residuals after each stage, until the steps run out."""
        design, loss = self.design, self.loss
        scale = float(loss.cost @ np.abs(loss.target) / loss.cost.sum()) or 1.0
        reach = np.inf if loss.squared else 0.5 * head_start / scale
        if design.height > max(_MANY_ROWS, 100 * _SAMPLING * design.width) and not self.w.any():
            reach = max(reach, self._rehearse())
        residual = loss.target - design.dot(self.w)
        near_size, on_trial = 0, True
        while self.steps < max_steps:
            before, self._inner_steps = self.steps, 0
            self._begin(residual, reach, beta)
            steps = _TRIAL_STEPS if on_trial or reach == np.inf else _STAGE_STEPS
            solved = self.minimise(self._accuracy(reach), min(steps, max_steps - before), near_size)
            residual = loss.target - design.dot(self.w)
            yield residual

            if on_trial and not solved:
                # On nearly separable data the band is thin, and a step finds few of its rows.
                gentle = self._gentle_reach(scale)
                if 0 < gentle < self.sharpness / 100:
                    reach, on_trial = gentle, False
                continue
            beta, on_trial = self.beta.copy(), False
            reach *= 4 if max(self.steps - before, self._inner_steps) <= _EASY_STEPS else 2
            if loss.squared:
                reach = reach if reach < 10 else np.inf
                continue
            reach = min(reach, _SHARPEST / scale)
            if design.pass_work > _SUBSET_WORK and design.width < design.height:
                near_size = max(3 * self._band_size, 8 * design.width, design.height // 50)
