"""Classification and regression as instances of one loss, and the choice of solver."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelcore._core.linear.loss import Loss
from kernelcore._core.linear.scores import add_dense_scores, add_sparse_scores
from kernelcore._solve.arrays import Doubles, Indices, aligned_doubles, is_sparse
from kernelcore._solve.blas import serial_blas
from kernelcore._solve.linear.design import Design, repack, without_empty_columns
from kernelcore._solve.linear.lasso import solve_l1
from kernelcore._solve.linear.ridge import Solution, solve_l2
from kernelcore._solve.linear.team import assemble

_FEW_OUTPUTS = 4  # with more, a matrix product repays a separate pass to check X


@dataclass(frozen=True)
class Settings:
    """`constant` is the value of the intercept's column, and `tol` the relative duality gap."""

    penalty: str
    squared: bool
    constant: float
    tol: float
    max_iter: int
    threads: int


@dataclass
class Fit:
    """One model a row, and the `Solution` figures of each."""

    coef: Doubles
    intercept: Doubles
    gaps: Doubles
    iterations: NDArray[np.intp]


def _solve(design: Design, loss: Loss, settings: Settings) -> Solution:
    if not loss.cost.all():
        rows = np.flatnonzero(loss.cost)
        if len(rows) == 0:
            return Solution(np.zeros(design.width), 0.0, 0)
        design, loss = Design(design.matrix[rows], design.constant, design.team), loss.take(rows)
    solver = solve_l1 if settings.penalty == "l1" else solve_l2
    with np.errstate(all="ignore"):  # the solvers test for overflow themselves
        return solver(design, loss, settings.tol, settings.max_iter)


def _fit(X: Any, loss_of: Callable[[int], Loss], count: int, settings: Settings) -> Fit:
    """Solve `count` problems on X side by side."""
    coef = np.zeros((count, X.shape[1]), order="F")  # a sparse row reads it by feature
    fit = Fit(coef, np.empty(count), np.empty(count), np.empty(count, int))
    X, columns = without_empty_columns(X)

    def solve(k: int) -> None:
        solution = _solve(design, loss_of(k), settings)
        fit.coef[k, columns] = solution.w[:-1]
        fit.intercept[k] = settings.constant * solution.w[-1]
        fit.gaps[k], fit.iterations[k] = solution.gap, solution.iterations

    with serial_blas(), assemble(settings.threads, X.size) as team:
        design = Design(repack(X), settings.constant, team)
        team.map(solve, range(count))
    return fit


def one_against_rest(factors: Doubles) -> tuple[Indices, Doubles, Doubles]:
    """Each binary problem's class, and the factors on the costs of rows in it and outside it.

    Of two classes, the second meets the first. With more, as in LIBLINEAR, a class's factor
    applies in its own problem only.
    """
    if len(factors) == 2:
        return np.array([1]), factors[1:], factors[:1]
    return np.arange(len(factors)), factors, np.ones(len(factors))


def fit_classes(
    X: Any, codes: NDArray[np.intp], cost: Doubles, factors: Doubles, settings: Settings
) -> Fit:
    """Fit each of the problems that `one_against_rest` poses."""
    classes, inside, outside = one_against_rest(factors)

    def loss_of(k: int) -> Loss:
        positive = codes == classes[k]
        costs = cost * np.where(positive, inside[k], outside[k])
        limit = np.inf if settings.squared else costs
        lower, upper = np.where(positive, 0.0, -limit), np.where(positive, limit, 0.0)
        return Loss(2.0 * positive - 1, costs, lower, upper, 0, settings.squared)

    return _fit(X, loss_of, len(classes), settings)


def fit_targets(X: Any, y: Doubles, cost: Doubles, epsilon: float, settings: Settings) -> Fit:
    """Fit a regression that ignores errors up to `epsilon`."""
    limit = np.full(len(y), np.inf) if settings.squared else cost
    loss = Loss(np.ascontiguousarray(y), cost, -limit, limit, epsilon, settings.squared)
    return _fit(X, lambda _: loss, 1, settings)


def one_pass_scores(X: Any, coef: Doubles, intercept: Any, threads: int) -> Doubles | None:
    """X @ coef.T + intercept for unchecked X. None if its form does not suit, or it has a fault."""
    models = coef.reshape(-1, X.shape[1])
    scores = np.full((X.shape[0], len(models)), intercept, dtype=np.float64)
    if is_sparse(X):
        if X.format != "csr" or X.indices.dtype not in (np.int32, np.int64):
            return None
        columns, starts = np.ascontiguousarray(X.indices), np.ascontiguousarray(X.indptr, np.int64)
        values, weights = aligned_doubles(X.data), aligned_doubles(models.T)
        if not add_sparse_scores(values, columns, starts, weights, scores, threads):
            return None
    elif len(models) <= _FEW_OUTPUTS:
        single = X.dtype == np.float32 and X.flags.c_contiguous and X.flags.aligned
        rows = X if single else aligned_doubles(X)
        add_dense_scores(rows, aligned_doubles(models), scores, threads)
    else:
        return None
    return scores.reshape(-1, *coef.shape[:-1]) if np.isfinite(scores).all() else None
