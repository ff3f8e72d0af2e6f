"""Three ways to solve Newton's system (I + sharpness X' diag(band) X) p = -gradient."""

import math
from typing import Protocol

import numpy as np

from kernelcore._core import lapack
from kernelcore._core.gram import mirror
from kernelcore._core.linear.rows import submatrix
from kernelcore._solve.arrays import Doubles
from kernelcore._solve.linear.design import BLAS_SPEEDUP, Design

# The largest matrix to factorise: one LAPACK call, which Ctrl-C cannot cut short.
DIRECT_LIMIT = 2100
_STRETCH = 2.4  # of that limit, where the matrix is still no larger than X
_CG_STEPS = 250
_UPDATE_WORK = 1_000_000  # a factor that costs less is sooner made again than updated
_UPDATED_SHARE = 4  # a factor takes changes in one row for so many of its own
_STEP_ERROR = 1e-6


class Overflow(ValueError):
    def __str__(self) -> str:
        return "The fit overflowed: X, y, C or the weights are too large. Scale them down."


def factor_work(size: int) -> float:
    return size**2 * (10 + size / (6 * BLAS_SPEEDUP))


def damped_factor(matrix: Doubles) -> Doubles:
    """U with U'U = matrix, in the upper triangle, from the lower. It overwrites the matrix.

    Raises the diagonal if rounding needs it.
    """
    diagonal = matrix.diagonal().copy()
    for exponent in range(-14, 3, 2):
        if lapack.cholesky_upper(mirror(matrix)):
            return matrix
        diagonal += 10.0**exponent * np.abs(diagonal)
        np.fill_diagonal(matrix, diagonal)
    raise Overflow


def solve_positive(matrix: Doubles, vector: Doubles) -> Doubles:
    """Overwrites both, and returns the vector."""
    lapack.substitute(damped_factor(matrix), vector[None], upper=True)
    return vector


class System(Protocol):
    exact: bool

    def solve(self, band: Doubles, sharpness: float, gradient: Doubles) -> Doubles: ...


class BandGram:
    """X' diag(band) X, kept up to date from the rows that enter and leave the band."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._band = np.zeros(design.height)
        self._gram = np.zeros((0, 0))
        self._peak = np.zeros(design.width)

    def _of(self, factors: Doubles) -> Doubles:
        rows = np.flatnonzero(factors > 0)
        if len(rows) == len(factors):
            return self._design.shared_gram(factors)
        return self._design.take(rows).gram(factors[rows])

    def update(self, band: Doubles) -> Doubles:
        design = self._design
        if design.gram_work < 100_000:
            return design.gram(band)
        change = band - self._band
        if np.count_nonzero(change != 0) < np.count_nonzero(band > 0):
            self._gram += self._of(change)
            self._peak = np.maximum(self._peak, self._gram.diagonal())
            self._gram -= self._of(-change)
            # A column that has lost nearly all its mass would be left with rounding errors.
            stale = (self._peak > 1e6 * (np.abs(self._gram.diagonal()) + 1)).any()
        else:
            stale = True
        if stale:
            self._gram = self._of(band)
            self._peak = self._gram.diagonal().copy()
        self._band = band.copy()
        return self._gram


class UpdatedFactor:
    """A factorised Hessian U'U that serves on while few rows' curvatures change (Woodbury)."""

    def __init__(self, design: Design, factor: Doubles, curvature: Doubles) -> None:
        self._design, self._factor, self._curvature = design, factor, curvature
        room = design.width // _UPDATED_SHARE
        self._rows = np.empty(0, np.int64)  # those that have changed at some time
        self._images = np.empty((room, design.width))  # their U'^-1 x
        self._inner = np.empty((room, room))

    def solve(self, curvature: Doubles, gradient: Doubles) -> Doubles | None:
        """Newton's direction, or None if too many rows have changed."""
        design, change = self._design, curvature - self._curvature
        new = np.setdiff1d(np.flatnonzero(change), self._rows, assume_unique=True)
        start, end = len(self._rows), len(self._rows) + len(new)
        if end > len(self._images):
            return None
        self._rows, images = np.append(self._rows, new), self._images[:end]
        design.take(new).rows.expand(np.ones(len(new)), images[start:], 0, len(new))
        lapack.substitute(self._factor, images[start:], upper=True, back=False)
        self._inner[start:end, :end] = images[start:] @ images.T

        changed, pulls, direction = np.flatnonzero(change[self._rows]), np.zeros(end), -gradient
        inner = mirror(submatrix(self._inner, changed))
        inner.flat[:: len(inner) + 1] += 1 / change[self._rows[changed]]
        lapack.substitute(self._factor, direction[None], upper=True, back=False)
        try:
            pulls[changed] = np.linalg.solve(inner, (images @ direction)[changed])
        except np.linalg.LinAlgError:
            return None
        direction -= pulls @ images
        lapack.substitute(self._factor, direction[None], upper=True, forward=False)
        return direction


class FeatureSystem:
    """Few features: factorise the Hessian."""

    exact = True

    def __init__(self, design: Design, free_intercept: bool) -> None:
        self._design, self._gram = design, BandGram(design)
        self._free_intercept = free_intercept
        self._last: UpdatedFactor | None = None

    def _is_newton_step(self, direction: Doubles, curvature: Doubles, gradient: Doubles) -> bool:
        """Whether the model's minimum along this direction is at its end."""
        rows = np.flatnonzero(curvature)
        penalised = direction[:-1] if self._free_intercept else direction
        bend = penalised @ penalised + curvature[rows] @ self._design.take(rows).dot(direction) ** 2
        return bool(abs(bend + gradient @ direction) < _STEP_ERROR * bend)

    def solve(self, band: Doubles, sharpness: float, gradient: Doubles) -> Doubles:
        curvature = sharpness * band
        direction = self._last.solve(curvature, gradient) if self._last and band.any() else None
        if direction is not None and self._is_newton_step(direction, curvature, gradient):
            return direction
        self._last = None
        hessian = sharpness * self._gram.update(band)
        corner = hessian[-1, -1]
        hessian.reshape(-1)[:: len(hessian) + 1] += 1
        if self._free_intercept and band.any():
            hessian[-1, -1] = corner
        direction = solve_positive(hessian, -gradient)
        if factor_work(len(hessian)) > _UPDATE_WORK + self._design.pass_work:
            self._last = UpdatedFactor(self._design, hessian, curvature)
        return direction


class RowSystem:
    """Few rows: factorise their inner products, by Woodbury's identity."""

    exact = True

    def __init__(self, design: Design) -> None:
        self._design = design

    def solve(self, band: Doubles, sharpness: float, gradient: Doubles) -> Doubles:
        rows = np.flatnonzero(band)
        if len(rows) == 0:
            return -gradient
        inner = submatrix(self._design.kernel, rows)
        inner.flat[:: len(rows) + 1] += 1 / (sharpness * band[rows])
        subset = self._design.take(rows)
        return subset.combine(solve_positive(inner, subset.dot(gradient))) - gradient


def _preconditioner(diagonal: Doubles, n_rows: int, wide: bool) -> Doubles:
    """The full diagonal would scatter the many eigenvalues that are exactly one.

    With far fewer rows than columns, those are nearly all, so only outsized columns are scaled.
    """
    if not wide:
        return 1 / (1 + 0.01 * diagonal)
    rank = -1 - n_rows // 20
    return 1 / np.maximum(1, diagonal / (1 + 100 * np.partition(diagonal, rank)[rank]))


class IterativeSystem:
    """Many of both: conjugate gradients, preconditioned by a damped diagonal."""

    exact = False

    def __init__(self, design: Design) -> None:
        self._design = design

    def solve(self, band: Doubles, sharpness: float, gradient: Doubles) -> Doubles:
        rows = np.flatnonzero(band)
        subset, curvature = self._design.take(rows), sharpness * band[rows]
        wide = 2 * len(rows) < subset.width
        inverse = _preconditioner(subset.squares(curvature), len(rows), wide)
        solution, residual = np.zeros(len(gradient)), -gradient
        direction = inverse * residual
        size, gain = residual @ direction, 0.0
        for count in range(1, _CG_STEPS + 1):
            if not size > 0:
                break
            product = direction + subset.combine(curvature * subset.dot(direction))
            step = float(size / (direction @ product))
            solution += step * direction
            residual -= step * product
            gain += float(step * size)
            if count * step * size < (0.01 if wide else 0.05) * gain:
                break  # the quadratic model has stopped falling
            scaled = inverse * residual
            size, previous = residual @ scaled, size
            direction = scaled + (size / previous) * direction
        return solution


def direct_limit(design: Design) -> float:
    return min(max(DIRECT_LIMIT, math.isqrt(design.pass_work)), _STRETCH * DIRECT_LIMIT)


def has_few_rows(design: Design) -> bool:
    limit = direct_limit(design)
    return (
        design.matrix is not None
        and design.height <= limit
        and (design.width > max(design.height, 64) or design.width > limit)
    )


def choose_system(design: Design, cost: Doubles, free_intercept: bool) -> System:
    if has_few_rows(design) and not free_intercept:
        # Woodbury's identity subtracts terms this much larger than its result.
        cancels = cost @ design.norms > 1e12
        if not cancels or design.width > direct_limit(design):
            return RowSystem(design)
    if design.width <= direct_limit(design):
        return FeatureSystem(design, free_intercept)
    return IterativeSystem(design)
