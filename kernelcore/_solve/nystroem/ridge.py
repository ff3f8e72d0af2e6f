"""Ridge regression on the features, by conjugate gradients on the normal equations.

One pass forms those if that is cheap. Otherwise each iteration takes a pass.
A free intercept is eliminated by centring the features and the targets.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import dsymm

from kernelcore._solve.arrays import Doubles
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


class RidgeFit(NamedTuple):
    coef: Doubles  # (landmarks + 1, targets), the last row being the intercept
    passes: int
    residual: float  # relative; non-zero only if the iteration was cut short


def _sum_products(
    shard: Shard, basis: Basis, centre: Doubles, units: Doubles, origin: Doubles | None
) -> list[Doubles]:
    Y = (shard.targets - centre) / units
    return basis.products(shard.X, None, shard.weights, shard.threads, Y, origin)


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


def _estimate_gram(rows: Rows, basis: Basis, shared: Any, sample: float, alpha: float) -> Doubles:
    loss = curvature.Curvature(_weights, np.empty((basis.width, 0)))
    estimate = partial(
        curvature.estimate_hessian, rows, basis, shared, loss, np.random.default_rng(0)
    )
    if np.count_nonzero(rows.weights) <= _EXACT_RATIO * sample:
        return estimate(None)
    return estimate(sample, curvature.shifted_factor(estimate(sample / 5), alpha, rows.threads))


def _preconditioner(
    gram: Doubles, alphas: Doubles, threads: int
) -> Callable[[Doubles, Doubles], Doubles]:
    """Applies (gram + alpha I)^-1, once the constant feature is eliminated from gram."""
    gram, last = gram[:-1, :-1], gram[-1]
    gram = gram - np.outer(last[:-1], last[:-1] / last[-1]) if last[-1] else gram.copy()
    floor = 1e-14 * (gram.trace() + (last[:-1] @ last[:-1] / last[-1] if last[-1] else 0))
    distinct = np.unique(alphas)
    if len(distinct) > _MOST_FACTORS:
        with serial_blas(threads == 1):
            values, vectors = np.linalg.eigh(gram)
        values = np.maximum(values, floor or 1.0)[:, None]
        return lambda R, alphas: vectors @ (vectors.T @ R / (values + alphas))
    factors = {
        alpha: curvature.shifted_factor(
            gram if alpha == distinct[-1] else gram.copy(), max(alpha, floor), threads
        )
        for alpha in distinct
    }

    def apply(R: Doubles, alphas: Doubles) -> Doubles:
        out = np.empty_like(R)
        for alpha in np.unique(alphas):
            out[:, alphas == alpha] = substitute(factors[alpha], R[:, alphas == alpha])
        return out

    return apply


def fit_ridge(
    rows: Rows,
    basis: Basis,
    alphas: Doubles,
    tol: float,
    max_passes: int,
    report: Callable[[float, float], None] | None,
) -> RidgeFit:
    """Minimise sum of weight * error^2, plus alpha |w|^2, for each target with its own alpha."""
    weights, Y, shared = rows.weights, rows.targets, rows.share(basis)
    total_weight = weights.sum()
    centre = basis.constant * (weights @ Y) / total_weight
    units = np.maximum(Y.max(axis=0) - centre, centre - Y.min(axis=0))  # keeps squares in range
    units[units == 0] = 1
    sample = _sample_size(rows, basis, len(alphas))
    whole, origin = len(weights) <= _EXACT_RATIO * sample, None
    if whole:
        # Features far from zero would cancel in the centring. The landmarks' are the factor's rows.
        origin = find_centre(basis.factor) if basis.constant else None
        gram, B = rows.sum(_sum_products, shared, centre, units, origin)
        means = gram[-1, :-1] / total_weight
    else:
        sums = basis.feature_sums(rows.sum(_sum_targets, shared, centre, units)[0])[:-1]
        B, means = sums[:, :-1], basis.constant * sums[:, -1] / total_weight
    if not (np.isfinite(B).all() and np.isfinite(means).all()):
        raise ValueError(TOO_LARGE)
    if not whole:
        gram = _estimate_gram(rows, basis, shared, sample, alphas.min())
    solve = _preconditioner(gram, alphas, rows.threads)

    def product(W: Doubles) -> Doubles:
        W = np.vstack([W, -means @ W])
        if whole:
            images = dsymm(1.0, gram.T, W)
        else:
            images = basis.feature_sums(rows.sum(_sum_scores, shared, basis.coefficients(W))[0])
        return images[:-1] - np.outer(means, images[-1])

    def precondition(R: Doubles, alphas: Doubles) -> Doubles:
        if report:
            residual = float(np.linalg.norm(R) / np.linalg.norm(B))
            report(np.log(max(residual, tol)) / np.log(tol), residual)
        return solve(R, alphas)

    with serial_blas():
        W, passes, residual = conjugate_gradients(
            product, B, alphas, precondition, tol, max_passes, float(gram.trace())
        )
    if report and not residual:
        report(1.0, tol)
    intercept = -(means if origin is None else means + origin) @ W
    coef = basis.coefficients(np.vstack([W, intercept])) * units
    coef[-1] += centre
    return RidgeFit(coef, 1 if whole else passes, residual)
