"""The pocket perceptron in the dual.

Every sample's score is kept current, so an update costs one kernel row and gives the exact
training error. Rows are cheap only in batches. A rehearsal on the next few samples, which needs
just their own small block of the kernel, tells which rows the coming mistakes will ask for.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelcore._core.linear.pocket import Pocket
from kernelcore._solve.arrays import Doubles, Indices, Matrix, row_count, take_rows
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.operator import StoredOperator, kernel_operator, training_operator
from kernelcore._solve.resources import MEGABYTE

_WINDOW = 512  # samples in a rehearsal
_BATCH_BYTES = 32 * MEGABYTE
_WORTH_KEEPING = 50  # multiplications a value; a cheaper row is recomputed sooner than stored
_SLICE_ENTRIES = 20_000_000  # between two looks at Ctrl-C


class KernelRows:
    """Rows of K(X, X): sample i's is values[slots[i]], or absent if its slot is -1.

    The first rows to be asked for stay, and later ones pass through the last batch of slots.
    Epochs sweep all the samples, so evicting the oldest rows would lose each before its reuse.
    """

    def __init__(self, kernel: Kernel, X: Matrix, threads: int, cache_bytes: int) -> None:
        self._kernel, self._X, self._threads = kernel, X, threads
        n, operator = row_count(X), training_operator(kernel, X, threads, cache_bytes)
        capacity = min(n, max(1, cache_bytes // (8 * n)))
        self._batch = min(capacity, max(16, _BATCH_BYTES // (8 * n)))
        if operator.formula.cost < _WORTH_KEEPING:
            capacity = self._batch
        self._room = n if capacity == n else capacity - self._batch
        self._kept, self._passing = 0, np.empty(0, dtype=np.int64)
        if isinstance(operator, StoredOperator) or capacity == n <= 2 * _WINDOW:
            self.values, self.slots = operator.block(), np.arange(n)
        else:
            self.values, self.slots = np.empty((capacity, n)), np.full(n, -1)

    def among(self, samples: Indices) -> Doubles:
        part = take_rows(self._X, samples)
        return kernel_operator(self._kernel, part, threads=self._threads).block()

    def fetch(self, samples: Indices) -> None:
        """Hold the first of these samples' rows, and as many of the others as one batch allows."""
        self.slots[self._passing] = -1
        samples = samples[self.slots[samples] < 0][: self._batch]
        first, end = self._kept, self._kept + len(samples)
        if len(samples):
            part = take_rows(self._X, samples)
            operator = kernel_operator(self._kernel, part, self._X, self._threads)
            operator.block(self.values[first:end])
        self.slots[samples] = np.arange(first, end)
        self._kept = min(end, self._room)
        self._passing = samples[self._kept - first :]


def _coming_mistakes(
    pockets: list[Pocket], order: Indices, rows: KernelRows, constant: float
) -> Indices:
    """The samples that the hindmost perceptrons will soon get wrong, in order."""
    start = min(pocket.position for pocket in pockets)
    window = order[start : start + _WINDOW]
    block, places = rows.among(window), np.arange(len(window))
    wrong = places == 0
    for pocket in pockets:
        rehearsal = Pocket(pocket.signs[window], pocket.scores[window], constant)
        rehearsal.position = pocket.position - start
        rehearsal.advance(places, block, places, len(window))
        wrong |= rehearsal.coef != 0
    return window[wrong]


def _run_epoch(pockets: list[Pocket], order: Indices, rows: KernelRows, constant: float) -> None:
    updates = 1 + _SLICE_ENTRIES // len(order)
    for pocket in pockets:
        pocket.position = 0
    while pockets:
        starved = [p for p in pockets if p.advance(order, rows.values, rows.slots, updates)]
        if len(starved) == len(pockets):
            rows.fetch(_coming_mistakes(starved, order, rows, constant))
        pockets = [p for p in pockets if p.fewest and p.position < len(order)]


class Schedule(NamedTuple):
    """A perceptron stops at no errors, after `patience` epochs without fewer, or `max_epochs`."""

    next_order: Callable[[], Indices]
    max_epochs: int
    patience: float


class Result(NamedTuple):
    coef: Doubles  # (problems, samples), from the pockets
    errors: Indices
    epochs: int
    cut_short: bool


def train(rows: KernelRows, signs: Doubles, constant: float, schedule: Schedule) -> Result:
    """Run a perceptron on K + constant for each row of `signs`, all in the same order."""
    pockets = [Pocket(own, np.zeros(len(own)), constant) for own in signs]
    running, epochs = pockets, 0
    last_gain = dict.fromkeys(pockets, 0)
    while running and epochs < schedule.max_epochs:
        epochs += 1
        before = [pocket.fewest for pocket in running]
        _run_epoch(running, schedule.next_order(), rows, constant)
        for pocket, fewest in zip(running, before, strict=True):
            if not np.isfinite(pocket.scores).all():
                raise ValueError("X holds values so large that the kernel overflows. Scale it.")
            if pocket.fewest < fewest:
                last_gain[pocket] = epochs
        running = [p for p in running if p.fewest and epochs - last_gain[p] < schedule.patience]
    coef, errors = np.array([p.best for p in pockets]), np.array([p.fewest for p in pockets])
    return Result(coef, errors, epochs, bool(running))
