"""Preconditioned L-BFGS for a 1-strongly convex function, driven from outside.

The caller asks for a `step`, and hands back the value and gradient at its end and the best multiple
of it. One pass over the data can thus serve many of these. Where the function is nearly quadratic,
the gradient at the best multiple is interpolated, which makes this conjugate gradients.
"""

import math
from collections import deque

import numpy as np

from kernelcore._solve.arrays import Doubles
from kernelcore._solve.blas import serial_blas
from kernelcore._solve.cholesky import substitute

_MEMORY = 30  # steps
_NEAR = 0.03  # a best multiple this close to one is taken as one
_MISFIT = 0.3  # the share of the slope by which an interpolated gradient may be off
_ROUNDING = 1e-13  # of a value
_PATIENCE = 30  # trials that improve neither the value nor the gap


class Descent:
    """Starts at zero. `factor` is the Cholesky factor of an estimate of the Hessian.

    `answer` is a point whose true gradient shows that it is within `gap` of the minimum, as a share
    of its value.
    """

    def __init__(self, width: int, tol: float) -> None:
        self.point = self.answer = self._gradient = np.zeros(width)
        self.tol, self.gap = tol, math.inf
        self.factor: Doubles | None = None
        self._step: Doubles | None = np.zeros(width)  # a zero step measures the gradient
        self._pairs: deque[tuple[Doubles, Doubles]] = deque(maxlen=_MEMORY)
        self._least_value, self._least_gaps = math.inf, [math.inf]  # the latter, after each trial
        self._idle = 0

    @property
    def stalled(self) -> bool:
        return self._idle >= _PATIENCE

    def passes_left(self) -> float:
        """Trials until the gap is under `tol`, at the recent rate."""
        recent = self._least_gaps[-8:]
        rate = math.log(recent[0] / recent[-1]) / (len(recent) - 1)
        return math.log(recent[-1] / self.tol) / rate if 0 < rate < math.inf else math.inf

    def restart(self, factor: Doubles, exact: bool) -> None:
        """Take a new Hessian. The corrections still help one that comes from a sample."""
        self.factor = factor
        if exact:
            self._pairs.clear()

    def step(self) -> Doubles:
        if self._step is None:
            with serial_blas():
                self._step = -self._inverse_times(self._gradient)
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

    def advance(self, value: float, gradient: Doubles, length: float) -> None:
        """Take the value and gradient at the step's end, and move by `length` times the step."""
        step, change = self.step(), gradient - self._gradient
        self._record(self.point + step, value, gradient)
        length = 1.0 if abs(length - 1) < _NEAR or not step.any() else length
        slope, bend = self._gradient @ step, change @ step
        trusted = length == 1 or (length > 0.1 and abs(slope + length * bend) < -_MISFIT * slope)
        self._step = None
        if not trusted:
            self._step = length * step
            return
        if bend > 0:
            self._pairs.append((step, change))
        self.point = self.point + length * step
        self._gradient = gradient + (length - 1) * change
        if length != 1 and self._gradient @ self._gradient < self.tol * value:
            self._step = np.zeros_like(step)

    def _record(self, point: Doubles, value: float, gradient: Doubles) -> None:
        gap = float(gradient @ gradient / 2 / value) if value else 0.0
        fell, least = value < self._least_value * (1 - _ROUNDING), self._least_gaps[-1]
        if fell or gap < self.gap:
            self.answer, self.gap = point, gap
        self._idle = 0 if fell or gap < least / 2 else self._idle + 1
        self._least_value = min(self._least_value, value)
        self._least_gaps.append(min(least, gap))
