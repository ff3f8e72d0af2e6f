"""Kernel ridge for many alphas at once: on a subset of the rows, or leaving each row out."""

import numpy as np
from scipy.linalg import eigh

from kernelcore._solve.arrays import Doubles, Indices, Matrix, row_count, take_rows
from kernelcore._solve.blas import serial_blas
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.operator import KernelOperator, StoredOperator
from kernelcore._solve.operator.multiplying import (
    product_operator,
    square_operator,
    stored_if_it_pays,
)
from kernelcore._solve.ridge import RidgeFit, solve_ridge

LEAVE_ONE_OUT_MATRICES = 3  # the eigenvectors and LAPACK's workspace
_LEAST_RECIPROCAL_CONDITION = 1e-13


class RidgePath:
    """One kernel's fits. The outputs are every target for the first alpha, then for the next."""

    def __init__(
        self, kernel: Kernel, X: Matrix, n_fits: int, threads: int, cache_bytes: int
    ) -> None:
        self.kernel, self.X, self.threads = kernel, X, threads
        # A fit takes its own part of a stored matrix, and factorises a copy of that.
        room = cache_bytes // 3
        self.whole = stored_if_it_pays(square_operator(kernel, X, threads, room), n_fits, room)
        self.cache_bytes = cache_bytes - self.whole.held_bytes

    def _operator(self, rows: Indices, columns: Indices) -> KernelOperator:
        if isinstance(self.whole, StoredOperator):
            return StoredOperator(self.whole.part(rows, columns), self.threads, owned=True)
        if rows is columns:
            X = take_rows(self.X, rows)
            return square_operator(self.kernel, X, self.threads, self.cache_bytes // 2)
        left, right = take_rows(self.X, rows), take_rows(self.X, columns)
        return product_operator(self.kernel, left, right, self.threads)

    def solve(
        self,
        Y: Doubles,
        alphas: Doubles,
        weights: Doubles,
        fit_intercept: bool,
        tol: float,
        rescue_bytes: int,
    ) -> RidgeFit:
        """The coefficients have a row for each row of X, which is zero where its weight is."""
        rows = np.flatnonzero(weights)
        if isinstance(self.whole, StoredOperator) and 16 * len(rows) ** 2 > self.cache_bytes:
            operator: KernelOperator = (
                self.whole
            )  # too large to copy, so zero weights leave rows out
            rows, room = np.arange(len(Y)), self.cache_bytes
        else:
            operator = self._operator(rows, rows)
            room = self.cache_bytes - operator.held_bytes
        fit = solve_ridge(
            operator,
            np.tile(Y[rows], len(alphas)),
            alphas.repeat(Y.shape[1]),
            weights[rows],
            room,
            fit_intercept,
            tol=tol,
            rescue_bytes=rescue_bytes,
        )
        coef = np.zeros((row_count(self.X), fit.coef.shape[1]))
        coef[rows] = fit.coef
        return fit._replace(coef=coef)

    def predict(self, fit: RidgeFit, rows: Indices) -> Doubles:
        if isinstance(self.whole, StoredOperator):
            with serial_blas():  # NumPy's BLAS threads would spin against SciPy's
                return self.whole.part(rows) @ fit.coef + fit.intercept
        columns = np.flatnonzero(fit.coef.any(axis=1)) if fit.coef.any() else rows[:1]
        return self._operator(rows, columns).dot(fit.coef[columns]) + fit.intercept


def leave_one_out(
    operator: KernelOperator, Y: Doubles, alphas: Doubles, weights: Doubles, fit_intercept: bool
) -> Doubles:
    """Each row's prediction by a fit to all the others, as (alphas, rows, targets).

    With S the square roots of the weights, let G be the inverse of S K S + alpha I; a free
    intercept projects the direction S 1 out of it. Row i's error is (G S y)_i / (G_ii S_i).
    It is NaN for an alpha so small that the system is singular.
    """
    rows, absent = np.flatnonzero(weights), np.flatnonzero(weights == 0)
    roots = np.sqrt(weights[rows])[:, None]
    A = operator.part(rows, rows)
    A *= roots
    A *= roots.T
    values, vectors = eigh(A.T, overwrite_a=True, check_finite=False, driver="evd")
    del A
    mean = weights @ Y / weights.sum() if fit_intercept else np.zeros(Y.shape[1])
    rotated = vectors.T @ (roots * np.column_stack([Y[rows] - mean, np.ones(len(rows))]))
    shifted = values[:, None] + alphas
    singular = np.abs(shifted).min(axis=0) <= _LEAST_RECIPROCAL_CONDITION * np.abs(values).max()
    inverses = 1 / np.where(singular, 1.0, shifted)
    solved = vectors @ (inverses[:, :, None] * rotated[:, None]).reshape(len(rows), -1)
    solved = solved.reshape(len(rows), len(alphas), -1)
    Z, constant = solved[..., :-1], solved[..., -1]
    diagonal = np.square(vectors, out=vectors) @ inverses
    intercept = np.zeros(Z.shape[1:]) + mean
    if fit_intercept:
        totals = (roots * constant).sum(axis=0)
        shift = (roots[..., None] * Z).sum(axis=0) / totals[:, None]
        Z = Z - constant[..., None] * shift
        diagonal -= constant**2 / totals
        intercept += shift
    predictions = np.empty((len(Y), *Z.shape[1:]))
    predictions[rows] = Y[rows, None] - Z / (diagonal * roots)[..., None]
    if len(absent):
        coef = np.zeros_like(predictions)
        coef[rows] = Z * roots[..., None]
        whole = operator.dot(coef.reshape(len(Y), -1)).reshape(coef.shape)
        predictions[absent] = whole[absent] + intercept
    predictions[:, singular] = np.nan
    return predictions.transpose(1, 0, 2)
