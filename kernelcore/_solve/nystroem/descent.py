"""Preconditioned L-BFGS for a 1-strongly convex function, driven from outside.

The caller asks for a `step` and hands back the value and gradient at its end, so that one pass over
the data can serve many of these.
"""

import math
from collections import deque

import numpy as np

from kernelcore._solve.arrays import Doubles
from kernelcore._solve.cholesky import substitute
from kernelcore._solve.products import serial_blas

_MEMORY = 30  # steps
_ROUNDING = 1e-13  # of a value
_PATIENCE = 30  # trials that improve neither the value nor the gap


class Descent:
    """Starts at zero. `factor` is the Cholesky factor of an estimate of the Hessian."""

    def __init__(self, width: int) -> None:
        self.point, self.gradient, self.value = np.zeros(width), np.zeros(width), math.inf
        self.factor: Doubles | None = None
        self._step: Doubles | None = np.zeros(width)
        self._pairs: deque[tuple[Doubles, Doubles]] = deque(maxlen=_MEMORY)
        self._least_gaps = [math.inf]  # after each trial
        self._idle = 0

    @property
    def gap(self) -> float:
        """A bound on the distance to the minimum, as a share of the value."""
        return float(self.gradient @ self.gradient / 2 / self.value) if self.value else 0.0

    @property
    def stalled(self) -> bool:
        return self._idle >= _PATIENCE

    def passes_left(self, tol: float) -> float:
        """Trials until the gap is under `tol`, at the recent rate."""
        recent = self._least_gaps[-6:]
        rate = math.log(recent[0] / recent[-1]) / (len(recent) - 1)
        return math.log(recent[-1] / tol) / rate if 0 < rate < math.inf else math.inf

    def restart(self, factor: Doubles) -> None:
        """Take a new Hessian. A step that was cut stays: it is known to be good."""
        self.factor = factor
        self._pairs.clear()

    def step(self) -> Doubles:
        if self._step is None:
            with serial_blas():
                self._step = -self._inverse_times(self.gradient)
        return self._step

    def _inverse_times(self, vector: Doubles) -> Doubles:
        assert self.factor is not None
        shares = []
        for step, change in reversed(self._pairs):
            shares.append(step @ vector / (step @ change))
            vector = vector - shares[-1] * change
        if self._pairs:
            step, change = self._pairs[-1]
            vector, image = substitute(self.factor, np.column_stack([vector, change])).T
            vector = vector * (step @ change / (change @ image))
        else:
            vector = substitute(self.factor, vector)
        for (step, change), share in zip(self._pairs, reversed(shares), strict=True):
            vector = vector + (share - change @ vector / (step @ change)) * step
        return vector

    def consider(self, value: float, gradient: Doubles, best_share: float) -> bool:
        """Move by the step and return True, or else cut it to the share of it that is best."""
        step, fall, rounding = self.step(), self.value - value, _ROUNDING * value
        before, after = self.gradient @ step, gradient @ step
        # Where rounding hides the fall, the slopes that gave `best_share` still show it.
        moved = fall >= (-rounding if best_share > 0.7 else -before * best_share / 4)
        if moved:
            if after > before:
                self._pairs.append((step, gradient - self.gradient))
            self.point, self.gradient, self.value = self.point + step, gradient, value
        self._step = None if moved else min(best_share, 0.9) * step
        least = self._least_gaps[-1]
        self._idle = 0 if (moved and fall > rounding) or self.gap < least / 2 else self._idle + 1
        self._least_gaps.append(min(least, self.gap))
        return bool(moved)
