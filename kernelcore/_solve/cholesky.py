"""Direct solves of (A + alpha I) Z = B, for a symmetric A in memory."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dgtsv, dlange, dstebz, dsycon, dsysv, dsysv_lwork

from kernelcore._core import lapack
from kernelcore._solve.arrays import EPSILON, Doubles, aligned_doubles

_WHOLE_ROWS, _BLOCK_ROWS = 4096, 256
_CACHED_ROWS = 2000  # past this, a reduction waits for memory
# A reduction rounds at the scale of A's largest entries, so it serves an alpha only if every
# shifted eigenvalue is above this share of them.
_LEAST_EIGENVALUE = 1e-8


def factorise_in_place(A: Doubles) -> bool:
    """Overwrite the lower triangle with Cholesky's factor. False if A is not positive definite.

    A large matrix goes by blocks, so that Ctrl-C is heard between them.
    """
    if A.dtype != np.float64 or not A.flags.writeable:
        raise ValueError("Only a writeable float64 matrix can be factorised in place.")
    n, factor = len(A), aligned_doubles(A)
    width = _WHOLE_ROWS if n <= _WHOLE_ROWS else _BLOCK_ROWS
    definite = all(lapack.cholesky_strip(factor, start, width) for start in range(0, n, width))
    if not np.may_share_memory(factor, A):  # LAPACK got a copy of an unaligned or strided A
        A[...] = factor
    return definite


def substitute(factor: Doubles, B: Doubles) -> Doubles:
    """A^-1 B, from what `factorise_in_place` left."""
    rows = np.array(B.T, np.float64, order="C")
    lapack.substitute(aligned_doubles(factor), np.atleast_2d(rows))
    return rows.T


def factorisation_count(n: int, alphas: Doubles) -> int:
    """What `solve_shifted` costs, in factorisations: one reduction can serve every alpha."""
    return min(len(np.unique(alphas)), 4 if n <= _CACHED_ROWS else 12)


def solve_shifted(
    matrix: Callable[[], Doubles], B: Doubles, alphas: Doubles
) -> tuple[Doubles, bool]:
    """Solve for each column of B with its own alpha; `matrix()` gives a new copy of A.

    Also returns whether a system was singular, and so got its least-squares solution.
    """
    Z, left = np.empty_like(B), np.unique(alphas).tolist()
    if len(B) > 1 and factorisation_count(len(B), alphas) < len(left):
        Z, left = _by_reducing(matrix(), B, alphas)
    while left:
        own = alphas == left[-1]
        solution = _by_factorising(matrix, B[:, own], left.pop())
        if solution is None:
            own |= np.isin(alphas, left)
            Z[:, own], singular = _by_eigenpairs(matrix(), B[:, own], alphas[own])
            return Z, singular
        Z[:, own] = solution
    return Z, False


def _by_reducing(A: Doubles, B: Doubles, alphas: Doubles) -> tuple[Doubles, list[float]]:
    """Solve through A's tridiagonal form. Also returns the alphas that this cannot serve."""
    reduced = lapack.Tridiagonal(A)
    Z, beside, left = reduced.rotate(B, back=False), reduced.beside, []
    least = _LEAST_EIGENVALUE * max(np.abs(reduced.diagonal).max(), np.abs(beside).max(), 1e-140)
    for alpha in np.unique(alphas).tolist():
        own, diagonal = alphas == alpha, reduced.diagonal + alpha
        n_small = dstebz(diagonal, beside, 1, -least, least, 1, 1, least, "B")[0]
        if n_small:
            left.append(alpha)
        else:
            Z[:, own] = dgtsv(beside, diagonal, beside, Z[:, own])[3]
    return reduced.rotate(Z, back=True), left


def _by_eigenpairs(A: Doubles, B: Doubles, alphas: Doubles) -> tuple[Doubles, bool]:
    values, vectors = eigh(A.T, overwrite_a=True, check_finite=False, driver="evd")
    shifted = values[:, None] + alphas
    lost = np.abs(shifted) <= np.sqrt(len(B)) * 4 * EPSILON * np.abs(values).max()
    return vectors @ (vectors.T @ B / np.where(lost, np.inf, shifted)), bool(lost.any())


def _by_factorising(matrix: Callable[[], Doubles], B: Doubles, alpha: float) -> Doubles | None:
    def shifted() -> Doubles:
        A = matrix()
        A.flat[:: len(A) + 1] += alpha
        return A

    A = shifted()
    diagonal = A.diagonal().copy()
    if factorise_in_place(A):
        # A pivot at the rounding level is positive only by luck.
        return substitute(A, B) if (A.diagonal() ** 2 > 16 * EPSILON * diagonal).all() else None
    del A
    A = shifted()
    norm, room = dlange("1", A.T), int(dsysv_lwork(len(A))[0])
    factor, pivots, Z, failed = dsysv(A.T, B, lwork=room, overwrite_a=True)
    return None if failed or dsycon(factor, pivots, norm)[0] < 4 * EPSILON else Z
