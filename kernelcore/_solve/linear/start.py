"""A start for the SVM dual with a linear kernel, found through the weight vector."""

from typing import Any

import numpy as np
from scipy import sparse

from kernelcore._core.linear.loss import Loss
from kernelcore._solve.arrays import Doubles, canonical_csr
from kernelcore._solve.blas import serial_blas
from kernelcore._solve.linear.design import Design, repack
from kernelcore._solve.linear.newton import Newton
from kernelcore._solve.linear.systems import DIRECT_LIMIT, Overflow
from kernelcore._solve.linear.team import assemble
from kernelcore._solve.storage import subtract_centre

_MAX_STEPS = 1000
_PATIENCE = 4


def _suits(X: Any) -> bool:
    n, d = X.shape
    return d < DIRECT_LIMIT and (n >= 2 * d or d <= 64)


def _centred(X: Any) -> Any:
    """With a free intercept a shift changes nothing, and a large one would cost digits."""
    sample = X[:: max(1, X.shape[0] // 256)]
    sample = sample.toarray() if sparse.issparse(X) else sample
    centre = np.sort(sample, axis=0)[len(sample) // 2]  # standardised indicators return to zero
    spread = np.abs(sample - centre).mean(axis=0)
    X, was_dense = repack(X, centre), not sparse.issparse(X)
    if was_dense and sparse.issparse(X):
        return X
    # A column that is constant in the sample is judged by the others.
    spread[spread == 0] = spread[spread > 0].min() if spread.any() else 0
    shift = np.where(np.abs(centre) > 10 * spread, centre, 0)
    if not shift.any():
        return X
    # The columns of a sparse X that move are nearly full already.
    return canonical_csr(subtract_centre(X, shift)) if sparse.issparse(X) else X - shift


def _balance(loss: Loss, beta: Doubles) -> None:
    """Make beta sum to zero, by moving only free variables if they have the room."""
    excess = beta.sum()
    if excess == 0:
        return
    inside = np.minimum(np.minimum(loss.upper - beta, beta - loss.lower), np.abs(beta))
    room = inside if inside.sum() > abs(excess) else np.maximum(np.sign(excess) * beta, 0)
    if room is inside or abs(excess) > 1e-15 * room.sum():
        beta -= room * (excess / room.sum())
        np.clip(beta, loss.lower, loss.upper, out=beta)


def _solve(design: Design, loss: Loss, tol: float) -> Doubles:
    newton = Newton(design, loss, np.zeros(design.width), free_intercept=True)
    best, lowest, stalls = None, np.inf, 0
    for residual in newton.stages(np.zeros(design.height), _MAX_STEPS):
        gap = loss.kkt_gap(residual, newton.beta)
        if newton.precise:
            # The dual's own gradient comes from X' beta, which matches w only at a minimum.
            beta = newton.polished()
            _balance(loss, beta)
            true_gap = loss.kkt_gap(loss.target - design.dot(design.combine(beta)), beta)
            if true_gap < lowest:
                best, lowest = beta, true_gap
            stalls += gap < tol / 2
            if lowest < 0.9 * tol or stalls > _PATIENCE:
                break
        newton.precise = newton.precise or gap < 5 * tol
    if best is None:
        best = newton.beta
        _balance(loss, best)
    return best


def linear_start(
    X: Any, linear: Doubles, lower: Doubles, upper: Doubles, tol: float, threads: int
) -> Doubles | None:
    """Nearly minimise |X'b|^2 / 2 + sum(linear * beta), where b = beta.sum(axis=0) sums to zero.

    Parameters
    ----------
    X : C-ordered array or canonical CSR matrix of shape (n, d)
    linear, lower, upper : arrays of shape (layers, n)
        One layer for classification: -y, with bounds [0, C] or [-C, 0]. Two for regression:
        epsilon - y with bounds [0, C], then -epsilon - y with bounds [-C, 0].
    tol : float
        The gap of the worst violating pair to aim for.
    threads : int

    Returns
    -------
    array of shape (layers, n), or None
        A feasible beta. None if X is too wide to gain from this, or its values overflow.
    """
    low, high = lower.sum(axis=0), upper.sum(axis=0)
    if not (_suits(X) and low.any() and high.any()):
        return None
    cost = np.maximum(high, -low)
    epsilon = float(np.mean(linear[0] - linear[-1]) / 2)
    target = -linear.mean(axis=0)
    if len(linear) == 2:
        target -= np.median(target[cost > 0])  # the intercept absorbs it
    loss = Loss(target, cost, low, high, epsilon, False)
    rows = np.flatnonzero(cost > 0)
    beta = np.zeros(len(cost))
    with serial_blas(), assemble(threads, X.size) as team, np.errstate(all="ignore"):
        design = Design(_centred(X if len(rows) == len(cost) else X[rows]), 1, team)
        try:
            beta[rows] = _solve(design, loss.take(rows), tol)
        except Overflow:
            return None
    return np.clip(beta, lower, upper)
