"""Low-rank approximations of a kernel matrix from some of its rows, the landmarks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpstrf, dtrtri

from kernelcore._solve.arrays import EPSILON, Doubles, Indices
from kernelcore._solve.blas import serial_blas
from kernelcore._solve.matrices import fill_in_chunks
from kernelcore._solve.operator import KernelOperator
from kernelcore._solve.products import combine_rows, row_products

_FIRST_BATCH, _LARGEST_BATCH = 16, 192
# A candidate is dropped if the others of its batch explain all but this share of it.
_NOVELTY = 0.02
_PACKED_ROWS = 16  # fewer do not repay packing a matrix for the tiles
_EXHAUSTED = 1e-12  # of a diagonal entry: what is left below this is rounding


class Factor(NamedTuple):
    """S K S is about rows.T @ rows, where S holds the square roots of the weights."""

    pivots: Indices  # (rank,)
    rows: Doubles  # (rank, n)
    remainder: float  # the trace of the error


def pivoted_cholesky(
    operator: KernelOperator,
    max_rank: int,
    random: np.random.Generator,
    weights: Doubles | None = None,
    enough: Callable[[int, float], bool] | None = None,
) -> Factor:
    """Randomly pivoted Cholesky: draw each pivot by its share of the error on the diagonal.

    Pivots are drawn in batches, so that the work is in matrix products. It ends at `max_rank`,
    at the matrix's own rank, or once enough(rank, remainder) holds.
    """
    n = operator.shape[0]
    weights = np.ones(n) if weights is None else weights
    left = np.maximum(operator.diagonal(), 0)
    rounding = _EXHAUSTED * left
    rows, pivots, rank = np.empty((max_rank, n)), np.empty(max_rank, np.int64), 0
    with serial_blas():
        while True:
            remainder = float(weights @ left)
            if rank == max_rank or remainder == 0 or (enough and enough(rank, remainder)):
                break
            batch = min(max(_FIRST_BATCH, rank), _LARGEST_BATCH)
            drawn = np.unique(random.choice(n, batch, p=weights * left / remainder))
            known = rows[:rank, drawn]
            error = operator.part(drawn, drawn) - known.T @ known
            spent = error.diagonal() <= rounding[drawn]
            left[drawn[spent]] = 0
            if spent.all():
                continue
            places, inverse = _novel(error, np.flatnonzero(~spent), max_rank - rank)
            end = rank + len(places)
            pivots[rank:end] = drawn[places]
            new = operator.part(pivots[rank:end], out=rows[rank:end])
            mix = np.hstack([-inverse @ known[:, places].T, inverse])
            new[...] = combine_rows(mix, rows[:end], operator.threads)
            explained = np.einsum("ij,ij->j", new, new)
            if not (explained <= left + 1e-3 * rounding.max() / _EXHAUSTED).all():
                break  # K is indefinite, and the factor would grow without bound
            left -= explained
            left[pivots[rank:end]] = 0
            left[left <= rounding] = 0
            rank = end
    rows = rows[:rank]
    if (weights != 1).any():
        rows *= np.sqrt(weights)
    return Factor(pivots[:rank], rows, remainder)


def _novel(error: Doubles, candidates: Indices, most: int) -> tuple[Indices, Doubles]:
    """Candidates that each add something, and the inverse Cholesky factor of their block."""
    lengths = np.sqrt(error.diagonal()[candidates])
    correlations = error[np.ix_(candidates, candidates)] / np.outer(lengths, lengths)
    lower, order, count, _ = dpstrf(correlations, tol=_NOVELTY, lower=True)
    count = min(count, most)
    order = order[:count] - 1
    inverse = dtrtri(np.tril(lower[:count, :count]), lower=True)[0]
    return candidates[order], inverse / lengths[order]


def pivoted_landmarks(operator: KernelOperator, count: int, random: np.random.Generator) -> Indices:
    """`count` different rows: Cholesky's pivots and, past the matrix's rank, uniform ones."""
    pivots = pivoted_cholesky(operator, count, random).pivots
    others = np.setdiff1d(np.arange(operator.shape[0]), pivots)
    return np.concatenate([pivots, random.choice(others, count - len(pivots), replace=False)])


def inverse_root(K: Doubles, threads: int) -> Doubles:
    """The symmetric K^(-1/2) that turns kernel values against landmarks into features.

    Eigenvalues count by their size, and as at least 1e-12 (of the largest, if that is under 1).
    """
    # BLAS's threads would go on spinning, which costs the transform more than they save here.
    with serial_blas(threads == 1 or len(K) < 800):
        values, vectors = np.linalg.eigh(K)
        sizes = np.abs(values)
        floor = 1e-12 * min(1.0, sizes.max()) or 1.0
        scales = np.copysign(np.maximum(sizes, floor) ** -0.5, values)
        rounding = 4 * EPSILON * sizes.max()
        if rounding > floor:  # the floor no longer keeps noise from being magnified
            scales[sizes < rounding] = 0
        return (vectors * scales) @ vectors.T


def fill_features(operator: KernelOperator, mix: Doubles, out: NDArray[Any]) -> NDArray[Any]:
    """out = K @ mix.T, a few rows at a time."""
    if len(out) < _PACKED_ROWS:
        with serial_blas(mix.size > 2**16):
            out[...] = operator.block() @ mix.T
        return out
    mix = np.require(mix, np.float64, ["C", "A"])
    return fill_in_chunks(
        out, lambda rows, chunk: row_products(operator.part(rows), mix, chunk, operator.threads)
    )
