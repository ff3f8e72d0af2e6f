"""Kernel ridge regression: minimise sum of w (y - K c - b)^2, plus alpha c' K c.

With S the square roots of the weights, c = S z where (S K S + alpha I) z = S (y - b).
A free intercept b adds the condition that c sums to zero.
"""

from typing import NamedTuple

import numpy as np

from kernelcore._solve.arrays import Doubles
from kernelcore._solve.blas import serial_blas
from kernelcore._solve.cholesky import factorisation_count, solve_shifted
from kernelcore._solve.conjugate import Iterate, Preconditioner, conjugate_gradients
from kernelcore._solve.landmarks import pivoted_cholesky
from kernelcore._solve.operator import KernelOperator, StoredOperator, TiledOperator
from kernelcore._solve.operator.multiplying import READING_COST, product_cost, stored_if_it_pays

# Costs are in the tiles' multiplications. LAPACK's and the factor's are slower by these ratios.
_CHOLESKY_COST, _FACTOR_COST = 2.0, 1.8
_USUAL_PASSES, _MOST_PASSES = 20, 2000
_ALWAYS_DIRECT = 256  # rows


class RidgeFit(NamedTuple):
    coef: Doubles  # (n, targets)
    intercept: Doubles  # (targets,)
    passes: int  # products with K; zero for a direct solve
    residual: float  # relative; non-zero only if the iteration was cut short
    singular: bool  # whether this is a least-squares solution


def solve_ridge(
    operator: KernelOperator,
    Y: Doubles,
    alphas: Doubles,
    weights: Doubles,
    cache_bytes: int,
    fit_intercept: bool = False,
    solver: str = "auto",
    tol: float = 1e-10,
    max_passes: int | None = None,
    rescue_bytes: int = 0,
) -> RidgeFit:
    """Fit each column of Y with its own alpha. `solver` is "auto", "cholesky" or "cg".

    Under "auto", an iteration that stalls gives way to a direct solve if K fits `rescue_bytes`.
    """
    n, n_targets = Y.shape
    roots = np.sqrt(weights)[:, None]
    intercept = weights @ Y / weights.sum() if fit_intercept else np.zeros(n_targets)
    B = roots * (Y - intercept)
    if fit_intercept:  # also solve for a constant target, once for each alpha
        distinct, which = np.unique(alphas, return_inverse=True)
        B, alphas = np.hstack([B, roots.repeat(len(distinct), 1)]), np.append(alphas, distinct)
    units = np.abs(B).max(axis=0)  # keeps squares of the targets in range
    B /= np.where(units > 0, units, 1)

    rescue = solver == "auto" and 8 * n * n <= max(cache_bytes, rescue_bytes)
    if solver == "auto" and (n <= _ALWAYS_DIRECT or 8 * n * n <= cache_bytes):
        solver = "cholesky" if _is_direct_quicker(operator, alphas) else "cg"
    passes, residual, singular = 0, 0.0, False
    if solver != "cholesky":
        operator = stored_if_it_pays(operator, _USUAL_PASSES, cache_bytes)
        Z, passes, residual = _iterate(
            operator, B, alphas, weights, cache_bytes, tol, max_passes, rescue
        )
    if solver == "cholesky" or (residual and rescue):
        with serial_blas(operator.threads == 1 or n < 600):
            Z, singular = solve_shifted(lambda: _weighted_matrix(operator, roots), B, alphas)
        residual = 0.0

    coef = Z * roots * units
    if fit_intercept:
        coef, constant = coef[:, :n_targets], coef[:, n_targets + which]
        totals = constant.sum(axis=0)
        shift = np.divide(coef.sum(axis=0), totals, out=np.zeros(n_targets), where=totals != 0)
        coef, intercept = coef - shift * constant, intercept + shift
    return RidgeFit(np.ascontiguousarray(coef), intercept, passes, residual, singular)


def _weighted_matrix(operator: KernelOperator, roots: Doubles) -> Doubles:
    K = operator.block(np.empty(operator.shape))
    if (roots != 1).any():
        K *= roots
        K *= roots.T
    return K


def _pass_cost(operator: KernelOperator, n_columns: int) -> float:
    # With few columns, a stored matrix comes from memory more slowly than it is used.
    return product_cost(operator) * (1 + isinstance(operator, StoredOperator)) + n_columns


def _passes_per_solve(operator: KernelOperator, alphas: Doubles) -> int:
    """Products with K that cost as much as solving directly."""
    n = operator.shape[0]
    direct = _CHOLESKY_COST * n / 6 * factorisation_count(n, alphas)
    return min(int(direct / _pass_cost(operator, len(alphas))), _MOST_PASSES)


def _is_direct_quicker(operator: KernelOperator, alphas: Doubles) -> bool:
    n = operator.shape[0]
    indefinite = isinstance(operator, TiledOperator) and (
        operator.kernel.name in ("sigmoid", "additive_chi2")
    )
    each = min(_pass_cost(operator, 0), 2 * READING_COST) + len(alphas)
    # More alphas take more factorisations, but their wider range also takes more passes.
    direct = _CHOLESKY_COST * n / 6 * np.sqrt(factorisation_count(n, alphas))
    return n <= _ALWAYS_DIRECT or indefinite or direct < 2 * _USUAL_PASSES * each


def ridge_preconditioner(
    operator: KernelOperator, weights: Doubles, alpha: float, max_bytes: int, n_columns: int = 1
) -> Preconditioner:
    """For S K S with this or any larger alpha. Its rank balances its cost against the passes'."""
    n = operator.shape[0]
    pass_cost = n * _pass_cost(operator, n_columns)

    def enough(rank: int, remainder: float) -> bool:
        # What is left out is spread over about as many directions as the factor has.
        condition = 1 + 4 * remainder / max(rank, 1) / (alpha + 1e-300)
        return condition < 1.01 or _FACTOR_COST * rank**2 > 4 * np.sqrt(condition) * pass_cost

    max_rank = min(max_bytes // (8 * n), n // 2)
    factor = pivoted_cholesky(operator, max_rank, np.random.default_rng(0), weights, enough)
    with serial_blas(operator.threads == 1 or factor.rows.size < 2**22):
        return Preconditioner(factor)


def _iterate(
    operator: KernelOperator,
    B: Doubles,
    alphas: Doubles,
    weights: Doubles,
    cache_bytes: int,
    tol: float,
    max_passes: int | None,
    rescue: bool,
) -> Iterate:
    roots = np.sqrt(weights)[:, None]
    # The factor must leave room for its own small matrices and the batch being added.
    room = int(0.8 * max(cache_bytes - operator.held_bytes, 0))
    if rescue:  # the factor may cost a tenth of the direct solve that it could fail to avoid
        share = np.sqrt(_CHOLESKY_COST / 6 / _FACTOR_COST / 10)
        room = min(room, int(8 * share * len(B) ** 2))
    preconditioner = ridge_preconditioner(operator, weights, alphas.min(), room, B.shape[1])
    usual = _passes_per_solve(operator, alphas) + 10 if rescue else _MOST_PASSES
    # A stored matrix times many columns is the one product that is left to BLAS.
    by_blas = isinstance(operator, StoredOperator) and B.size > 2**20
    with serial_blas(operator.threads == 1 or not by_blas):
        return conjugate_gradients(
            lambda V: roots * operator.dot(roots * V),
            B,
            alphas,
            preconditioner,
            tol,
            max_passes or usual,
            preconditioner.trace,
            definite=rescue,
            pace=0.9 if rescue else 0.0 if max_passes else 0.3,
        )
