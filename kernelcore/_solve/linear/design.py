"""The data matrix as an operator. Dense and sparse input differ only here."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kernelcore._core.linear.rows import Rows, pack_nonzeros
from kernelcore._solve.linear.team import Team

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

# Work is counted in stored values visited, each of which takes about a third of a nanosecond.
ROW_OVERHEAD = 16
BLAS_SPEEDUP = 12  # multiply-adds that BLAS does in that time
SLICE_WORK = 20_000_000  # between two looks at Ctrl-C
_THREAD_WORK = 1_500_000
_BLOCK_ROWS = 512
_SPARSE_SHARE = 0.15


def _canonical(X: Any) -> Any:
    """CSR with valid, ascending, distinct columns. The caller's matrix is left alone."""
    if X.shape[1] >= 2**31:
        raise ValueError(f"X has {X.shape[1]} features, but the limit is {2**31 - 1}.")
    columns = X.indices[: X.indptr[-1]]
    if (np.diff(X.indptr) < 0).any() or (
        len(columns) and not 0 <= columns.min() <= columns.max() < X.shape[1]
    ):
        raise ValueError("X is not a valid sparse matrix: its indices are out of range.")
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def compress(X: Any) -> Any:
    """CSR in place of a large dense X that is mostly zeros."""
    if sparse.issparse(X) or X.size < 200_000 or X.shape[1] < 32:
        return X
    sample = X[:: max(1, X.shape[0] // 61)]
    if np.count_nonzero(sample) > _SPARSE_SHARE * sample.size:
        return X
    capacity = int(1.5 * _SPARSE_SHARE * X.size) + X.shape[1]
    values, columns = np.empty(capacity), np.empty(capacity, dtype=np.int32)
    offsets = np.zeros(X.shape[0] + 1, dtype=np.int64)
    step = SLICE_WORK // X.shape[1] + 1
    for first in range(0, X.shape[0], step):
        if not pack_nonzeros(X[first : first + step], values, columns, offsets[first:]):
            return X  # the sample misled
    end = offsets[-1]
    pointers = offsets.astype(np.int32) if end < 2**31 else offsets
    return sparse.csr_array((values[:end], columns[:end], pointers), shape=X.shape)


class Design:
    """Rows of X, C-ordered or CSR, each followed by `constant` for the intercept.

    Products go in slices, so that they can be interrupted, and add up in a fixed order.
    """

    def __init__(self, X: Any, constant: float, team: Team) -> None:
        self.constant, self.team = constant, team
        self.width: int = X.shape[1] + 1
        self.is_sparse: bool = sparse.issparse(X)
        self._columns: NDArray[np.int32] | None = None
        if self.is_sparse:
            X = _canonical(X)
            self._values = np.ascontiguousarray(X.data)
            self._columns = np.ascontiguousarray(X.indices, dtype=np.int32)
            offsets = np.ascontiguousarray(X.indptr, dtype=np.int64)
        else:
            self._values = X.reshape(-1)
            offsets = np.arange(X.shape[0] + 1, dtype=np.int64) * X.shape[1]
        self.matrix = X  # None in a subset
        self._set_rows(offsets[:-1], offsets[1:], int(offsets[-1]))

    def _set_rows(self, starts: NDArray[np.int64], stops: NDArray[np.int64], size: int) -> None:
        self._starts, self._stops = starts, stops
        self.rows = Rows(self._values, self._columns, starts, stops, self.width - 1, self.constant)
        self.height = len(starts)
        self.pass_work = size + ROW_OVERHEAD * self.height

    def take(self, rows: Indices) -> "Design":
        """A view of some rows."""
        subset = copy(self)
        subset.matrix = None
        for name in ("norms", "kernel", "_outer_work"):
            vars(subset).pop(name, None)
        starts, stops = self._starts[rows], self._stops[rows]
        subset._set_rows(starts, stops, int((stops - starts).sum()))
        return subset

    @cached_property
    def _by_column(self) -> Any:
        return self.matrix.tocsc()

    def take_features(self, features: Indices) -> "Design":
        """A copy of some columns of a whole matrix."""
        if self.is_sparse:
            return Design(self._by_column[:, features].tocsr(), self.constant, self.team)
        return Design(self.matrix.take(features, axis=1), self.constant, self.team)

    def weighted_columns(self, rows: Indices, factors: Floats) -> Any:
        """(diag(factors) X[rows])' of a whole matrix, with the constant column."""
        part, constant = self.matrix[rows], np.full((1, len(rows)), self.constant)
        if self.is_sparse:
            columns = sparse.vstack([part.T.tocsr(), sparse.csr_array(constant)], format="csr")
            columns.data *= factors[columns.indices]
            return columns
        return np.multiply(np.vstack([part.T, constant]), factors, order="C")

    def _spread(self, work: float, shape: Any, step: Callable[[Floats, int, int], None]) -> Floats:
        """Call step(total, first, end) on slices of the rows, and sum each thread's total."""
        threads = self.team.threads if work > _THREAD_WORK else 1
        slices = int(work / (threads * SLICE_WORK)) + 1

        def run(thread: int) -> Floats:
            total = np.zeros(shape)
            for k in range(thread * slices, (thread + 1) * slices):
                self.team.check()
                parts = threads * slices
                step(total, k * self.height // parts, (k + 1) * self.height // parts)
            return total

        if threads == 1:
            return run(0)
        first, *others = self.team.map(run, range(threads))
        return sum(others, first)

    def dot(self, w: Floats) -> Floats:
        """X w"""
        out = np.empty(self.height)
        self._spread(self.pass_work, 0, lambda _, *span: self.rows.dot(w, out, *span))
        return out

    def combine(self, factors: Floats) -> Floats:
        """X' factors"""
        return self._spread(self.pass_work, self.width, lambda *a: self.rows.combine(factors, *a))

    def squares(self, factors: Floats) -> Floats:
        """The diagonal of X' diag(factors) X"""
        add = self.rows.add_squares
        return self._spread(self.pass_work, self.width, lambda *a: add(factors, *a))

    @cached_property
    def norms(self) -> Floats:
        """The diagonal of X X'"""
        out = np.empty(self.height)
        self._spread(self.pass_work, 0, lambda _, *span: self.rows.norms(out, *span))
        return out

    @cached_property
    def _outer_work(self) -> float:
        if not self.is_sparse:
            return np.inf
        sizes = self._stops - self._starts + 4.0
        return float(sizes @ sizes)

    @property
    def gram_work(self) -> float:
        blocked = self.height * self.width * (2 + self.width / (2 * BLAS_SPEEDUP))
        return min(blocked, self._outer_work)

    def gram(self, factors: Floats) -> Floats:
        """X' diag(factors) X for factors >= 0. Only the lower triangle is sure to be filled."""
        shape, work = (self.width, self.width), self.gram_work
        if work == self._outer_work:
            return self._spread(work, shape, lambda *a: self.rows.add_outer(factors, *a))
        roots = np.sqrt(factors)

        def add_blocks(total: Floats, first: int, end: int) -> None:
            space = np.empty((min(max(_BLOCK_ROWS, self.width), end - first), self.width))
            while first < end:
                block = space[: end - first]
                self.rows.expand(roots, block, first, first + len(block))
                total += block.T @ block
                first += len(block)

        # Slices of few wide rows would spend their time on adding up the results.
        return self._spread(work / 4 if self.width > 500 else work, shape, add_blocks)

    @property
    def kernel_work(self) -> float:
        return self.pass_work * self.height / (1 if self.is_sparse else 2 * BLAS_SPEEDUP)

    @cached_property
    def kernel(self) -> Floats:
        """X X', of a whole matrix only."""
        if self.is_sparse:
            columns = self.matrix.T.tocsr()
            lower = Design(columns, 0, self.team).gram(np.ones(self.width - 1))[:-1, :-1]
            return mirror(lower) + self.constant**2
        total = np.full((self.height, self.height), self.constant**2)
        step = max(_BLOCK_ROWS, 2 * BLAS_SPEEDUP * SLICE_WORK // self.height**2)
        for first in range(0, self.width - 1, step):
            self.team.check()
            block = self.matrix[:, first : first + step]
            total += block @ block.T
        return total


def mirror(lower: Floats) -> Floats:
    """The symmetric matrix with this lower triangle."""
    return np.where(np.tri(len(lower), dtype=bool), lower, lower.T)
