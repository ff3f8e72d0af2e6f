"""Preconditioners: the loss's Hessian over a sample of the rows, factorised.

A uniform sample misses the few rows that alone reach some direction. So rows are drawn by their
leverage under an earlier estimate, which a few random projections give at the cost of a pass.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import dtrsm

from kernelcore._solve.arrays import Doubles
from kernelcore._solve.blas import serial_blas
from kernelcore._solve.cholesky import factorise_in_place
from kernelcore._solve.nystroem.basis import TOO_LARGE, Basis
from kernelcore._solve.nystroem.rows import Rows, Shard

_ROUNDING = 1e-14  # of the trace
_PROJECTIONS = 12
_LEVELS = 2.0 ** np.arange(-300, 300, 0.25)  # of importance
# In the tiles' multiplications: one of BLAS's, and the fixed work of a pass.
_BLAS_COST, PASS_OVERHEAD = 2.0, 5e7


class Curvature(NamedTuple):
    """The loss's second derivative in each row's score is of_rows(shard, place, scores)."""

    of_rows: Callable[[Shard, slice, Doubles], Doubles]
    coef: Doubles  # gives the scores; it may have no columns


def _importances(
    shard: Shard, basis: Basis, curvature: Curvature, projections: Doubles
) -> tuple[Doubles, Doubles]:
    """Each row's curvature, and that times its leverage if there are projections."""
    coef, count = np.hstack([curvature.coef, projections]), curvature.coef.shape[1]
    if not coef.any():
        curvatures = curvature.of_rows(shard, slice(None), np.zeros((1, count)))
        return curvatures, curvatures
    curvatures, leverages = np.ones((2, len(shard.weights)))
    with serial_blas():
        for block in basis.blocks(shard.X, shard.threads):
            scores = block.dot(coef[:-1]) + coef[-1]
            curvatures[block.place] = curvature.of_rows(shard, block.place, scores[:, :count])
            if projections.size:
                leverages[block.place] = (scores[:, count:] ** 2).mean(axis=1)
    return curvatures, curvatures * leverages


def _count_levels(shard: Shard, *arguments: Any) -> list[Any]:
    importances = _importances(shard, *arguments)[1]
    levels = np.searchsorted(_LEVELS[:-1], importances[importances > 0])
    return [np.bincount(levels, minlength=len(_LEVELS))]


def _sum_gram(
    shard: Shard,
    basis: Basis,
    curvature: Curvature,
    projections: Doubles,
    threshold: float,
    seed: int,
) -> list[Doubles]:
    """Draw every landmark, and other rows with probability importance / threshold.

    A row's lot depends on its number and the seed, so the sample does not depend on the shards.
    """
    curvatures, importances = _importances(shard, basis, curvature, projections)
    chances = np.minimum(importances / threshold, 1) if threshold else np.ones(len(curvatures))
    own = basis.landmarks.indices - shard.start
    chances[own[(own >= 0) & (own < len(chances))]] = 1
    lots = np.random.Generator(np.random.PCG64(seed).advance(shard.start)).random(len(chances))
    rows = np.flatnonzero((lots < chances) & (curvatures > 0))
    return basis.products(shard.X, rows, curvatures[rows] / chances[rows], shard.threads)[:1]


def estimate_hessian(
    rows: Rows,
    basis: Basis,
    shared: Any,
    curvature: Curvature,
    random: np.random.Generator,
    sample: float | None,
    guide: Doubles | None = None,
) -> Doubles:
    """The sum of curvature * outer(features), from about `sample` rows or else from all.

    `shared` stands for the basis, and `guide` is the factor of an earlier estimate.
    """
    projections, threshold = np.empty((basis.width, 0)), 0.0
    if sample is not None:
        if guide is not None:
            noise = random.standard_normal((basis.width, _PROJECTIONS))
            with serial_blas():
                projections = basis.coefficients(dtrsm(1.0, guide.T, noise))
        (counts,) = rows.sum(_count_levels, shared, curvature, projections)
        sizes = np.cumsum(counts * _LEVELS) / _LEVELS + (counts.sum() - np.cumsum(counts))
        threshold = float(_LEVELS[(sizes <= sample).argmax()]) if counts.sum() > sample else 0.0
    return rows.sum(
        _sum_gram, shared, curvature, projections, threshold, int(random.integers(2**62))
    )[0]


def shifted_factor(gram: Doubles, shift: float, threads: int) -> Doubles:
    """Overwrite a Gram matrix with the factor of gram + shift * I, for `substitute`."""
    trace = gram.trace()
    if not np.isfinite(trace):
        raise ValueError(TOO_LARGE)
    gram.flat[:: len(gram) + 1] += max(shift, _ROUNDING * trace) or 1.0
    with serial_blas(threads == 1 or len(gram) < 300):
        if not factorise_in_place(gram):
            raise ValueError(TOO_LARGE)
    return gram


def pass_cost(basis: Basis, n_rows: int, n_columns: int) -> float:
    """Multiplications in one pass with this many models."""
    return PASS_OVERHEAD + 2 * n_rows * basis.width * (basis.cost + n_columns)


def factor_cost(basis: Basis, n_rows: float) -> float:
    """Multiplications in a factorised Hessian of this many rows."""
    return _BLAS_COST * basis.width**2 * (n_rows + basis.width / 3)


def affordable_rows(basis: Basis, cost: float) -> float:
    """The sample that this many multiplications buy."""
    return cost / (_BLAS_COST * basis.width**2)
