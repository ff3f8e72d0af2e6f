"""Preconditioned conjugate gradients for (A + alpha I) Z = B, each column with its own alpha."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelcore._solve.arrays import EPSILON, Doubles
from kernelcore._solve.cholesky import factorise_in_place, substitute
from kernelcore._solve.landmarks import Factor


class Preconditioner:
    """Applies (F' F + shift I)^-1 by Woodbury's identity. One factor F serves every alpha."""

    def __init__(self, factor: Factor) -> None:
        self.rows = factor.rows
        self.inner = self.rows @ self.rows.T
        self.trace = float(self.inner.trace()) + factor.remainder
        # What the factor misses acts on average like more alpha. The identity cancels, so the
        # shift must also stay above the rounding of F' F.
        self.extra = factor.remainder / self.rows.shape[1] + 1e-13 * self.trace
        self.factors: dict[float, Doubles] = {}

    def _factor(self, shift: float) -> Doubles:
        if shift not in self.factors:
            self.factors[shift] = self.inner + shift * np.eye(len(self.inner))
            factorise_in_place(self.factors[shift])
        return self.factors[shift]

    def __call__(self, R: Doubles, alphas: Doubles) -> Doubles:
        if len(self.rows) == 0:
            return R.copy()
        shifts, reduced = alphas + self.extra, self.rows @ R
        for shift in np.unique(shifts):
            columns = shifts == shift
            reduced[:, columns] = substitute(self._factor(shift), reduced[:, columns])
        return (R - (reduced.T @ self.rows).T) / shifts


class Iterate(NamedTuple):
    Z: Doubles
    passes: int
    residual: float  # relative; zero if every column reached its tolerance or the rounding level


def _dots(A: Doubles, B: Doubles) -> Doubles:
    return np.einsum("ij,ij->j", A, B)


def conjugate_gradients(
    product: Callable[[Doubles], Doubles],
    B: Doubles,
    alphas: Doubles,
    precondition: Callable[[Doubles, Doubles], Doubles],
    tol: float,
    max_passes: int,
    norm: float = 0.0,
    definite: bool = False,
    pace: float = 0.0,
) -> Iterate:
    """Iterate until each true residual is under `tol` times its column of B.

    With `norm`, about that of A, a residual that rounding the product explains also passes.
    With `definite`, give up on finding that A + alpha I is not positive definite.
    With `pace`, give up on falling behind that share of the rate that would just reach `tol`,
    once a quarter of the passes are used.
    """
    lengths = np.sqrt(_dots(B, B))
    Z, R, passes = np.zeros_like(B), B.copy(), 0
    best, least = Z.copy(), lengths.copy()
    unfinished, closest = np.flatnonzero(lengths), np.inf
    while len(unfinished) and passes < max_passes:
        active, residuals = unfinished, R[:, unfinished]
        directions, previous = np.zeros_like(residuals), np.ones(len(active))
        while len(active) and passes < max_passes:
            steepest = precondition(residuals, alphas[active])
            current = _dots(residuals, steepest)
            directions = steepest + current / previous * directions
            images = product(directions) + alphas[active] * directions
            curvatures, passes = _dots(directions, images), passes + 1
            if not (curvatures > 0 if definite else np.abs(curvatures) > 0).all():
                max_passes = passes
                break
            Z[:, active] += current / curvatures * directions
            residuals -= current / curvatures * images
            left = np.sqrt(_dots(residuals, residuals)) / lengths[active]
            closest = min(closest, left.max())
            if pace and 4 * passes >= max_passes and closest > tol ** (pace * passes / max_passes):
                max_passes = passes
            going = left > tol
            active, previous = active[going], current[going]
            residuals, directions = residuals[:, going], directions[:, going]
        # The updated residuals drift from the true ones, which therefore decide.
        solutions = Z[:, unfinished]
        residuals = B[:, unfinished] - product(solutions) - alphas[unfinished] * solutions
        R[:, unfinished], passes = residuals, passes + 1
        errors = np.sqrt(_dots(residuals, residuals))
        better = unfinished[errors < least[unfinished]]
        best[:, better] = Z[:, better]
        least[unfinished] = np.fmin(errors, least[unfinished])
        rounding = 4 * EPSILON * (norm + alphas[unfinished]) * np.sqrt(_dots(solutions, solutions))
        # A singular system blows Z up until rounding would excuse any residual.
        rounding = np.minimum(rounding, 1e-3 * lengths[unfinished])
        unfinished = unfinished[~(errors <= 2 * tol * lengths[unfinished] + rounding)]
    return Iterate(best, passes, float((least[unfinished] / lengths[unfinished]).max(initial=0)))
