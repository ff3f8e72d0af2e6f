"""Direct solves of (A + alpha I) Z = B, for a symmetric A in memory."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh, solve_triangular
from scipy.linalg.lapack import dlange, dpotrf, dpotrs, dsycon, dsysv, dsysv_lwork

from kernelcore._solve.arrays import EPSILON, Doubles
from kernelcore._solve.blas import serial_blas

_WHOLE_ROWS, _BLOCK_ROWS = 4096, 512
_FACTORISATIONS_PER_EIGH = 12


def factorise(A: Doubles) -> bool:
    """Overwrite the lower triangle with Cholesky's factor. False if A is not positive definite.

    A large matrix goes by blocks, so that Ctrl-C is heard between them.
    """
    if A.dtype != np.float64 or not A.flags.writeable:
        raise ValueError("Only a writeable float64 matrix can be factorised in place.")
    n = len(A)
    if n <= _WHOLE_ROWS:
        factor, failed = dpotrf(A.T, overwrite_a=True, clean=False)
        if not np.may_share_memory(factor, A):  # LAPACK got a copy of an unaligned or strided A
            A[...] = factor.T
        return not failed
    for start in range(0, n, _BLOCK_ROWS):
        stop = min(start + _BLOCK_ROWS, n)
        strip = A[start:, start:stop]
        strip -= A[start:, :start] @ A[start:stop, :start].T
        try:
            corner = strip[: stop - start] = np.linalg.cholesky(strip[: stop - start])
        except np.linalg.LinAlgError:
            return False
        below = strip[stop - start :]
        with serial_blas():  # SciPy's BLAS has its own threads, which would stall NumPy's
            below[...] = solve_triangular(corner, below.T, lower=True, check_finite=False).T
    return True


def substitute(factor: Doubles, B: Doubles) -> Doubles:
    """A^-1 B, from what `factorise` left."""
    return dpotrs(factor.T, B)[0]


def solve_shifted(
    matrix: Callable[[], Doubles], B: Doubles, alphas: Doubles
) -> tuple[Doubles, bool]:
    """Solve for each column of B with its own alpha; `matrix()` gives a new copy of A.

    Also returns whether a system was singular, and so got its least-squares solution.
    """
    distinct = np.unique(alphas)
    if len(distinct) <= _FACTORISATIONS_PER_EIGH:
        Z = np.empty_like(B)
        for alpha in distinct:
            solution = _by_factorising(matrix, B[:, alphas == alpha], alpha)
            if solution is None:
                break
            Z[:, alphas == alpha] = solution
        else:
            return Z, False
    values, vectors = eigh(matrix().T, overwrite_a=True, check_finite=False, driver="evd")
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
    if factorise(A):
        # A pivot at the rounding level is positive only by luck.
        return substitute(A, B) if (A.diagonal() ** 2 > 16 * EPSILON * diagonal).all() else None
    del A
    A = shifted()
    norm, room = dlange("1", A.T), int(dsysv_lwork(len(A))[0])
    factor, pivots, Z, failed = dsysv(A.T, B, lwork=room, overwrite_a=True)
    return None if failed or dsycon(factor, pivots, norm)[0] < 4 * EPSILON else Z
