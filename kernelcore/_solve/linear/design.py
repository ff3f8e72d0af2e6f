"""The data matrix as an operator. Dense and sparse input differ only here."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kernelcore._core import survey
from kernelcore._core.gram import mirror
from kernelcore._core.linear.rows import Rows
from kernelcore._solve.arrays import Doubles, Indices
from kernelcore._solve.linear.team import Team

# Work is counted in stored values visited, each of which takes about a third of a nanosecond.
ROW_OVERHEAD = 16
BLAS_SPEEDUP = 12  # multiply-adds that BLAS does in that time
SLICE_WORK = 20_000_000  # between two looks at Ctrl-C
_THREAD_WORK = 1_500_000
_BLOCK_ROWS = 512
_SPARSE_SHARE, _FULL_SHARE = 0.15, 0.6
_CACHED_VALUES = 2**23  # a pass over more is held back by memory, so packing gains more
_MANY_COLUMNS = 256


def repack(X: Any, centre: Doubles | None = None) -> Any:
    """CSR in place of a large dense X that is mostly zeros, and an array for nearly full CSR.

    A dense X that is mostly equal to `centre` becomes X - centre in CSR.
    """
    if sparse.issparse(X) and X.nnz > _FULL_SHARE * X.shape[0] * X.shape[1]:
        return X.toarray()
    if sparse.issparse(X) or X.size < 200_000 or X.shape[1] < 32:
        return X
    centre = np.zeros(X.shape[1]) if centre is None else centre
    share = _SPARSE_SHARE * (2 if X.size > _CACHED_VALUES else 1)
    sample = X[:: max(7, X.shape[0] // 61)]
    if np.count_nonzero(sample != centre) > share * sample.size:
        return X
    arrays = survey.compress(X, centre, int(1.5 * share * X.size))
    if arrays is None:  # the sample misled
        return X
    values, columns, starts = arrays
    starts = starts.astype(np.int32) if len(values) < 2**31 else starts  # or SciPy widens both
    return sparse.csr_array((values, columns, starts), shape=X.shape)


def without_empty_columns(X: Any) -> tuple[Any, Any]:
    """X without its unused columns if they are the most, as after hashing, and those kept."""
    if not sparse.issparse(X) or X.shape[1] < _MANY_COLUMNS or X.nnz == 0:
        return X, slice(None)
    if 2 * X.nnz > X.shape[0] * X.shape[1]:
        return X, slice(None)
    used = np.zeros(X.shape[1], dtype=bool)
    used[X.indices] = True
    kept = np.flatnonzero(used)
    if 2 * len(kept) > len(used):
        return X, slice(None)
    places = np.empty(len(used), dtype=X.indices.dtype)
    places[kept] = np.arange(len(kept))
    return sparse.csr_array((X.data, places[X.indices], X.indptr), (X.shape[0], len(kept))), kept


class Design:
    """Rows of X, C-ordered or canonical CSR, each followed by `constant` for the intercept.

    Products go in slices, so that they can be interrupted, and add up in a fixed order.
    """

    def __init__(self, X: Any, constant: float, team: Team) -> None:
        self.constant, self.team = constant, team
        self.width: int = X.shape[1] + 1
        self.is_sparse: bool = sparse.issparse(X)
        self._columns: NDArray[np.int32] | None = None
        if self.is_sparse:
            if X.shape[1] >= 2**31:
                raise ValueError(f"X has {X.shape[1]} features, but the limit is {2**31 - 1}.")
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
        self._last_gram: tuple[Doubles, Doubles] | None = None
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

    def weighted_columns(self, rows: Indices, factors: Doubles) -> Any:
        """(diag(factors) X[rows])' of a whole matrix, with the constant column."""
        part, constant = self.matrix[rows], np.full((1, len(rows)), self.constant)
        if self.is_sparse:
            columns = sparse.vstack([part.T.tocsr(), sparse.csr_array(constant)], format="csr")
            columns.data *= factors[columns.indices]
            return columns
        return np.multiply(np.vstack([part.T, constant]), factors, order="C")

    def _spread(
        self, work: float, shape: Any, step: Callable[[Doubles, int, int], None]
    ) -> Doubles:
        """Call step(total, first, end) on slices of the rows, and sum each thread's total."""
        if work <= _THREAD_WORK:
            self.team.check()
            step(whole := np.zeros(shape), 0, self.height)
            return whole
        threads = self.team.threads
        slices = int(work / (threads * SLICE_WORK)) + 1

        def run(thread: int) -> Doubles:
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

    def dot(self, w: Doubles) -> Doubles:
        """X w"""
        out = np.empty(self.height)
        self._spread(self.pass_work, 0, lambda _, *span: self.rows.dot(w, out, *span))
        return out

    def combine(self, factors: Doubles) -> Doubles:
        """X' factors"""
        return self._spread(self.pass_work, self.width, lambda *a: self.rows.combine(factors, *a))

    def squares(self, factors: Doubles) -> Doubles:
        """The diagonal of X' diag(factors) X"""
        add = self.rows.add_squares
        return self._spread(self.pass_work, self.width, lambda *a: add(factors, *a))

    @cached_property
    def norms(self) -> Doubles:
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

    def gram(self, factors: Doubles) -> Doubles:
        """X' diag(factors) X for factors >= 0. Only the lower triangle is sure to be filled."""
        shape, work = (self.width, self.width), self.gram_work
        if work == self._outer_work:
            return self._spread(work, shape, lambda *a: self.rows.add_outer(factors, *a))
        roots = np.sqrt(factors)
        if self.height <= _BLOCK_ROWS:
            self.team.check()
            self.rows.expand(roots, block := np.empty((self.height, self.width)), 0, self.height)
            return block.T @ block

        def add_blocks(total: Doubles, first: int, end: int) -> None:
            space = np.empty((min(max(_BLOCK_ROWS, self.width), end - first), self.width))
            while first < end:
                block = space[: end - first]
                self.rows.expand(roots, block, first, first + len(block))
                total += block.T @ block
                first += len(block)

        # Slices of few wide rows would spend their time on adding up the results.
        return self._spread(work / 4 if self.width > 500 else work, shape, add_blocks)

    def shared_gram(self, factors: Doubles) -> Doubles:
        """`gram`, remembered: classes of equal weight all start from the same one."""
        known = self._last_gram
        if known is None or not np.array_equal(known[0], factors):
            known = self._last_gram = factors.copy(), self.gram(factors)
        return known[1].copy()

    @property
    def kernel_work(self) -> float:
        return self.pass_work * self.height / (1 if self.is_sparse else 2 * BLAS_SPEEDUP)

    @cached_property
    def kernel(self) -> Doubles:
        """X X', of a whole matrix only."""
        if self.is_sparse:
            columns = self.matrix.T.tocsr()
            lower = Design(columns, 0, self.team).gram(np.ones(self.width - 1))[:-1, :-1]
            return mirror(lower + self.constant**2)
        total = np.full((self.height, self.height), self.constant**2)
        step = max(_BLOCK_ROWS, 2 * BLAS_SPEEDUP * SLICE_WORK // self.height**2)
        for first in range(0, self.width - 1, step):
            self.team.check()
            block = self.matrix[:, first : first + step]
            total += block @ block.T
        return total
