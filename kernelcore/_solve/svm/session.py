"""The fit loop: runs batches of QPs in short steps, for Ctrl-C, progress and time limits."""

import math
import time
from collections import Counter
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelcore._core.batch import OUTCOME, Batch
from kernelcore._solve.arrays import Doubles, Indices, Matrix
from kernelcore._solve.operator import MAGNITUDE_LIMIT, KernelOperator
from kernelcore._solve.svm.qp import Problems

_STEP_SECONDS = 0.04
_SPARE_BYTES = 32 * 2**20


class Status(IntEnum):
    """How a QP ended, as in kernelcore/_core/smo.pxd."""

    CONVERGED, STEP_LIMIT, TIME_LIMIT, ROUNDING, UNBOUNDED = range(5)


class Limits(NamedTuple):
    """When to stop, and what a fit may use on the way."""

    tol: float
    cache_bytes: int
    threads: int
    shrinking: bool = True
    max_steps: int = 2**62
    max_seconds: float = math.inf
    report: Callable[[float, float], None] | None = None  # takes the share done and the gap


class LinearData(NamedTuple):
    """The rows of a linear kernel, and the centre that its operator takes off them."""

    X: Matrix
    centre: Doubles | None


class Session:
    """Solves QPs on one kernel. `total` is the number of variables to come, over all batches."""

    def __init__(
        self, operator: KernelOperator, limits: Limits, total: int, linear: LinearData | None = None
    ) -> None:
        self.linear = linear
        self.operator, self.limits, self.total, self.done = operator, limits, total, 0
        self.deadline = time.monotonic() + limits.max_seconds
        self.magnitudes, self.rounding = operator.magnitudes(), operator.single_rounding()
        if not self.magnitudes.max() < MAGNITUDE_LIMIT:
            raise ValueError(
                "The kernel's values are too large to be finite in the solver. Scale the data, "
                "or lower gamma or degree."
            )
        self.statistics: Counter[str] = Counter()

    def solve(self, problems: Problems) -> NDArray[np.void]:
        """Solve in place, and return a record of OUTCOME for each problem."""
        tasks = problems.chains.tasks
        outcomes = np.zeros(len(problems.tol), OUTCOME)
        sizes = tasks.starts[1:] - tasks.starts[:-1]
        order = np.argsort(-sizes, kind="stable")
        n_alone = self._count_alone(sizes[order])
        threads = self.limits.threads
        for chains, workers in (order[:n_alone], 1), (order[n_alone:], threads):
            if len(chains):
                size = int(sizes[chains].sum()) * problems.chains.length
                self._run(problems, chains, outcomes, min(workers, len(chains)), size)
        if (outcomes["status"] == Status.UNBOUNDED.value).any():
            raise ValueError(
                "The data are not separable with this kernel, or only by a margin below rounding "
                "error, so C=inf has no solution. Use a finite C, or scale the data."
            )
        if not (np.isfinite(outcomes["objective"]).all() and np.isfinite(outcomes["gap"]).all()):
            raise ValueError(
                "The dual coefficients or intercepts are not finite. Scale the data, or lower C."
            )
        return outcomes

    def _count_alone(self, sizes: Indices) -> int:
        """How many of the largest chains take all threads, rather than one each side by side."""
        if len(sizes) == 1 or self.operator.formula.callback:
            return len(sizes)
        work = sizes.astype(np.float64) ** 2
        balanced = work * self.limits.threads <= 1.2 * np.cumsum(work[::-1])[::-1]
        # Small problems cannot use a team anyway.
        return int(np.append(balanced | (sizes < 500), True).argmax())

    def _run(
        self,
        problems: Problems,
        chains: Indices,
        outcomes: NDArray[np.void],
        workers: int,
        size: int,
    ) -> None:
        operator, limits = self.operator, self.limits
        share = min(1.0, 2 * size / (self.total - self.done))
        batch = Batch(
            operator.formula,
            operator.right,
            problems,
            chains,
            outcomes,
            magnitude=self.magnitudes,
            rounding=self.rounding,
            shrinking=limits.shrinking,
            max_steps=limits.max_steps,
            seconds=(self.deadline - time.monotonic()) * share,
            cache_bytes=limits.cache_bytes - operator.held_bytes,
            held_bytes=int(12 * operator.right.count * operator.right.depth) + _SPARE_BYTES,
            workers=workers,
            threads=limits.threads // workers,
        )
        try:
            while not batch.step(_STEP_SECONDS):
                if limits.report:
                    solved, gap = batch.progress()
                    limits.report((self.done + solved) / self.total, gap)
            self.statistics.update(batch.statistics())
        finally:
            del batch  # or a traceback would keep the cache alive
        self.done += size
        if limits.report:
            limits.report(self.done / self.total, float(outcomes["gap"].max()))


def shortfall(outcomes: NDArray[np.void], tol: float, relative: bool = False) -> str | None:
    """Why a fit stopped short of `tol` and what to do about it, or None if it did not."""
    if relative:  # a gap of exactly zero counts as converged, even with no margin
        high, low = outcomes["multipliers"].T
        outcomes = outcomes.copy()
        outcomes["status"][(high <= low) & (outcomes["status"] == 0)] = Status.ROUNDING
    if not outcomes["status"].any():
        return None
    worst = outcomes[np.where(outcomes["status"] > 0, outcomes["gap"], -1).argmax()]
    gap = f"with a KKT gap of {worst['gap']:.3g} (tol={tol:g})"
    if worst["status"] != Status.ROUNDING:
        limit = "max_iter" if worst["status"] == Status.STEP_LIMIT else "max_time"
        return (
            f"Solver terminated early at {limit}, {gap}. Raise {limit}, continue with "
            "warm_start=True, or scale the data with StandardScaler or MinMaxScaler."
        )
    if relative and worst["gap"] < tol:
        return (
            f"The margin is no wider than rounding error, {gap}: the classes overlap more than "
            "this nu allows, so the model is arbitrary. Raise nu."
        )
    return (
        f"Solver stopped at the rounding error of double precision, {gap}. Scale the data, "
        "lower C or degree, or raise tol."
    )
