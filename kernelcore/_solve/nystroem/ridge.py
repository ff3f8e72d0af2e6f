"""Ridge regression on the features. A free intercept is eliminated by centring.

One pass sums the normal equations if that is cheap, and otherwise conjugate gradients take a pass
an iteration. Where rounding those equations would outweigh alpha, the rows are rotated into a
triangle instead, which never squares them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import svd
from scipy.linalg.lapack import dtpqrt

from kernelcore._solve.arrays import EPSILON, Doubles
from kernelcore._solve.blas import serial_blas
from kernelcore._solve.cholesky import substitute
from kernelcore._solve.conjugate import conjugate_gradients
from kernelcore._solve.nystroem import curvature
from kernelcore._solve.nystroem.basis import TOO_LARGE, Basis
from kernelcore._solve.nystroem.rows import Rows, Shard
from kernelcore._solve.storage import find_centre

_SAMPLE_PASSES = 3  # what the preconditioner may cost
_ROWS_PER_LANDMARK = 8  # its least sample
_EXACT_RATIO = 5  # the whole system may cost this much more, as it saves all other passes
_MOST_FACTORS = 4
# The least alpha, as a share of the trace, for summed equations and for a preconditioner.
_SUMMED_ALPHA, _ITERATED_ALPHA = 1e-10, 1e-14

Report = Callable[[float, float], None]


class RidgeFit(NamedTuple):
    coef: Doubles  # (landmarks + 1, targets), the last row being the intercept
    passes: int
    residual: float = 0.0  # relative; non-zero only if the iteration was cut short
    blurred: bool = False  # whether even the triangle's rounding outweighs alpha


class _Problem(NamedTuple):
    rows: Rows
    basis: Basis
    shared: Any  # stands for the basis
    alphas: Doubles
    centre: Doubles  # the targets are fitted less this,
    units: Doubles  # and in these

    def origin(self) -> Doubles | None:
        """Features far from zero would cancel in the centring. The landmarks' are the factor."""
        return find_centre(self.basis.factor) if self.basis.constant else None

    def coef(self, W: Doubles, means: Doubles) -> Doubles:
        """From the weights of centred features."""
        coef = self.basis.coefficients(np.vstack([W, -means @ W])) * self.units
        coef[-1] += self.centre
        return coef


def _sum_products(
    shard: Shard, basis: Basis, centre: Doubles, units: Doubles, origin: Doubles | None
) -> list[Doubles]:
    rows, Y = np.flatnonzero(shard.weights), (shard.targets - centre) / units
    return basis.products(shard.X, rows, shard.weights[rows], shard.threads, Y, origin)


def _absorb(triangle: Doubles, rows: Doubles) -> Doubles:
    """The R of a QR factorisation of both, stacked."""
    return dtpqrt(0, min(len(triangle), 32), triangle, rows)[0]


def _sum_triangles(
    shard: Shard, basis: Basis, centre: Doubles, units: Doubles, origin: Doubles | None
) -> list[Doubles]:
    """R for the weighted columns: the constant, the other features and the targets."""
    rows, triangle = np.flatnonzero(shard.weights), np.zeros((basis.width + len(centre),) * 2)
    parts = basis.weighted_features(shard.X, rows, shard.weights[rows], shard.threads, origin)
    with serial_blas(shard.threads == 1 or basis.width < 300):
        for some, roots, features in parts:
            Y = roots * (shard.targets[some] - centre) / units
            triangle = _absorb(triangle, np.hstack([basis.constant * roots, features, Y]))
    return [triangle]


def _sum_targets(shard: Shard, basis: Basis, centre: Doubles, units: Doubles) -> list[Doubles]:
    """Weighted sums of kernel values times each target and, last, times one."""
    total = np.zeros((basis.width, len(centre) + 1))
    with serial_blas():
        for block in basis.blocks(shard.X, shard.threads):
            Y = (shard.targets[block.place] - centre) / units
            R = shard.weights[block.place, None] * np.column_stack([Y, np.ones(len(Y))])
            total[:-1] += block.transposed_dot(R)
    return [total]


def _sum_scores(shard: Shard, basis: Basis, coef: Doubles) -> list[Doubles]:
    """Weighted sums of kernel values times each model's scores."""
    total = np.zeros_like(coef)
    with serial_blas():
        for block in basis.blocks(shard.X, shard.threads):
            R = shard.weights[block.place, None] * (block.dot(coef[:-1]) + coef[-1])
            total[:-1] += block.transposed_dot(R)
            total[-1] += R.sum(axis=0)
    return [total]


def _weights(shard: Shard, place: slice, scores: Doubles) -> Doubles:
    return shard.weights[place]


def _sample_size(rows: Rows, basis: Basis, n_targets: int) -> float:
    budget = _SAMPLE_PASSES * curvature.pass_cost(basis, len(rows.weights), n_targets)
    return max(curvature.affordable_rows(basis, budget), _ROWS_PER_LANDMARK * basis.width)


def _estimate_gram(problem: _Problem, sample: float) -> Doubles:
    rows, basis, shared, alphas, _, _ = problem
    loss = curvature.Curvature(_weights, np.empty((basis.width, 0)))
    estimate = partial(
        curvature.estimate_hessian, rows, basis, shared, loss, np.random.default_rng(0)
    )
    guide = curvature.shifted_factor(estimate(sample / 5), alphas.min(), rows.threads)
    return estimate(sample, guide)


def _inverse(gram: Doubles, alphas: Doubles, threads: int) -> Callable[[Doubles, Doubles], Doubles]:
    """Applies (gram + alpha I)^-1, once the constant feature is eliminated from gram."""
    gram, last = gram[:-1, :-1], gram[-1]
    gram = gram - np.outer(last[:-1], last[:-1] / last[-1]) if last[-1] else gram.copy()
    distinct = np.unique(alphas)
    if len(distinct) > _MOST_FACTORS:
        with serial_blas(threads == 1):
            values, vectors = np.linalg.eigh(gram)
        values = np.maximum(values, 0)[:, None]
        return lambda R, alphas: vectors @ (vectors.T @ R / (values + alphas))
    factors = {
        alpha: curvature.shifted_factor(
            gram if alpha == distinct[-1] else gram.copy(), alpha, threads
        )
        for alpha in distinct
    }

    def apply(R: Doubles, alphas: Doubles) -> Doubles:
        out = np.empty_like(R)
        for alpha in np.unique(alphas):
            out[:, alphas == alpha] = substitute(factors[alpha], R[:, alphas == alpha])
        return out

    return apply


def _check_finite(*arrays: Doubles) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise ValueError(TOO_LARGE)


def _by_summing(problem: _Problem) -> RidgeFit | None:
    rows, _, shared, alphas, centre, units = problem
    origin = problem.origin()
    gram, B = rows.sum(_sum_products, shared, centre, units, origin)
    _check_finite(B, gram.diagonal())
    if not alphas.min() > _SUMMED_ALPHA * gram[:-1, :-1].trace():
        return None
    means = gram[-1, :-1] / rows.weights.sum()
    solve = _inverse(gram, alphas, rows.threads)
    with serial_blas():
        W = solve(B, alphas)
    return RidgeFit(problem.coef(W, means if origin is None else means + origin), 1)


def _by_rotating(problem: _Problem) -> RidgeFit:
    rows, basis, shared, alphas, centre, units = problem
    origin, width = problem.origin(), basis.width
    (R,) = rows.sum(_sum_triangles, shared, centre, units, origin, add=_absorb)
    _check_finite(R)
    with serial_blas(rows.threads == 1 or width < 300):
        left, values, right = svd(R[1:width, 1:width], check_finite=False)
        rounding = 16 * EPSILON * values[0]
        kept = values > rounding
        sizes = values[kept, None]
        W = right[kept].T @ (left[:, kept].T @ R[1:width, width:] / (sizes + alphas / sizes))
    means = np.zeros(width - 1) if not basis.constant else R[0, 1:width] / R[0, 0]
    # Without a penalty, the directions that rounding hides are left out by design.
    limits = np.hypot(np.sqrt(alphas[alphas > 0]), values[-1])
    coef = problem.coef(W, means if origin is None else means + origin)
    return RidgeFit(coef, 2, blurred=bool((limits < rounding).any()))


def _by_iterating(
    problem: _Problem, sample: float, tol: float, max_passes: int, report: Report | None
) -> RidgeFit | None:
    rows, basis, shared, alphas, centre, units = problem
    sums = basis.feature_sums(rows.sum(_sum_targets, shared, centre, units)[0])[:-1]
    B, means = sums[:, :-1], basis.constant * sums[:, -1] / rows.weights.sum()
    _check_finite(sums)
    gram = _estimate_gram(problem, sample)
    norm = float(gram.trace())
    if not alphas.min() > _ITERATED_ALPHA * norm:
        return None
    solve = _inverse(gram, alphas, rows.threads)
    del gram

    def product(W: Doubles) -> Doubles:
        coef = basis.coefficients(np.vstack([W, -means @ W]))
        images = basis.feature_sums(rows.sum(_sum_scores, shared, coef)[0])
        return images[:-1] - np.outer(means, images[-1])

    def precondition(R: Doubles, alphas: Doubles) -> Doubles:
        if report:
            residual = float(np.linalg.norm(R) / np.linalg.norm(B))
            report(np.log(max(residual, tol)) / np.log(tol), residual)
        return solve(R, alphas)

    with serial_blas():
        W, passes, residual = conjugate_gradients(
            product, B, alphas, precondition, tol, max_passes, norm
        )
    return RidgeFit(problem.coef(W, means), passes, residual)


def fit_ridge(
    rows: Rows, basis: Basis, alphas: Doubles, tol: float, max_passes: int, report: Report | None
) -> RidgeFit:
    """Minimise sum of weight * error^2, plus alpha |w|^2, for each target with its own alpha."""
    weights, Y = rows.weights, rows.targets
    centre = basis.constant * (weights @ Y) / weights.sum()
    units = np.maximum(Y.max(axis=0) - centre, centre - Y.min(axis=0))  # keeps squares in range
    units[units == 0] = 1
    problem = _Problem(rows, basis, rows.share(basis), alphas, centre, units)
    sample = _sample_size(rows, basis, len(alphas))
    if np.count_nonzero(weights) <= _EXACT_RATIO * sample:
        fit = _by_summing(problem)
    else:
        fit = _by_iterating(problem, sample, tol, max_passes, report)
    fit = fit or _by_rotating(problem)
    if report and not fit.residual:
        report(1.0, tol)
    return fit
