"""A user's kernel function."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kernelcore._core import gram
from kernelcore._core.samples import Formula, Samples
from kernelcore._solve.arrays import (
    Doubles,
    Indices,
    Matrix,
    is_sparse,
    row_count,
    sample_rows,
    take_rows,
)
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.operator.base import KernelOperator, StoredOperator, deliver

_CALLBACK_COST = 2000  # of one value, in multiplications
_CALLABLE_ENTRIES, _CALLABLE_BAND = 2**20, 256


class CallableOperator(KernelOperator):
    """A user's function of two blocks of samples, called on about a million entries at a time."""

    def __init__(self, kernel: Kernel, X: Matrix, Y: Matrix, threads: int) -> None:
        self.kernel, self.X, self.Y, self.threads = kernel, X, Y, threads
        self.shape = row_count(X), row_count(Y)
        self.left = self.right = Samples(np.empty(0), self.shape[0], 0)
        # A closure rather than a method: a cycle would keep the data alive after an interrupt.
        self.formula = Formula(
            "lookup",
            "identity",
            _CALLBACK_COST,
            callback=lambda rows, columns: _call(kernel, take_rows(X, rows), take_rows(Y, columns)),
        )

    def row_blocks(self) -> Iterator[tuple[slice, Doubles]]:
        n, m = self.shape
        step = max(1, _CALLABLE_ENTRIES // m)
        for start in range(0, n, step):
            rows = slice(start, min(start + step, n))
            yield rows, _call(self.kernel, _span(self.X, rows), self.Y)

    def block(self, out: Doubles | None = None) -> Doubles:
        out = np.empty(self.shape) if out is None else out
        for rows, values in self.row_blocks():
            out[rows] = values
        return out

    def stored(self) -> StoredOperator:
        """Of K(X, X), in bands below the diagonal. Its squares are whole, and are checked."""
        n = self.shape[0]
        K = np.empty((n, n))
        height = n if n <= 2 * _CALLABLE_BAND else _CALLABLE_BAND
        for start in range(0, n, height):
            band = slice(start, min(start + height, n))
            rows = _span(self.X, band)
            K[band, band] = square = _call(self.kernel, rows, rows)
            StoredOperator(square, 1).check_symmetric(np.arange(start, band.stop))
            if start:
                K[band, :start] = _call(self.kernel, rows, _span(self.X, slice(0, start)))
        if n > height:
            gram.mirror(K)
            self._check_mirrored(K)
        return StoredOperator(K, self.threads, owned=True)

    def _check_mirrored(self, K: Doubles) -> None:
        """Ask for a few of the values that were mirrored. None has been asked for before."""
        n = len(K)
        edge = _CALLABLE_BAND * (n // 2 // _CALLABLE_BAND)
        rows, columns = sample_rows(np.arange(edge)), sample_rows(np.arange(edge, n))
        both = np.concatenate([rows, columns])
        square = K[np.ix_(both, both)]
        square[: len(rows), len(rows) :] = self.part(rows, columns)
        StoredOperator(square, 1).check_symmetric(both)

    def dot(self, V: Doubles) -> Doubles:
        return np.concatenate([values @ V for _, values in self.row_blocks()])

    def part(
        self, rows: Indices, columns: Indices | None = None, out: Doubles | None = None
    ) -> Doubles:
        if columns is rows and self.X is self.Y:
            return deliver(self._square(rows), out)
        others = self.Y if columns is None else take_rows(self.Y, columns)
        return deliver(_call(self.kernel, take_rows(self.X, rows), others), out)

    def _square(self, rows: Indices) -> Doubles:
        part = take_rows(self.Y, rows)
        return _call(self.kernel, part, part)

    def diagonal(self) -> Doubles:
        parts = np.array_split(np.arange(self.shape[1]), 1 + self.shape[1] // 32)
        return np.concatenate([self._square(rows).diagonal().copy() for rows in parts])

    def check_symmetric(self) -> None:
        """On rows from all over X."""
        rows = sample_rows(np.arange(self.shape[0]))
        StoredOperator(self._square(rows), 1).check_symmetric(rows)


def _span(X: Matrix, rows: slice) -> Matrix:
    """Consecutive rows, without a copy where that is possible."""
    if rows.stop - rows.start == row_count(X):
        return X
    return X[rows] if isinstance(X, np.ndarray) else take_rows(X, np.arange(rows.start, rows.stop))


def _call(kernel: Kernel, A: Matrix, B: Matrix) -> Doubles:
    """The result may be the function's own buffer: copy whatever must outlast the next call."""
    assert kernel.function is not None
    result: Any = kernel.function(A, B)
    values = np.asarray(result.toarray() if is_sparse(result) else result, dtype=np.float64)
    expected = row_count(A), row_count(B)
    if values.shape != expected:
        raise ValueError(
            f"The kernel k(A, B) must return an array of shape (len(A), len(B)) = {expected}, "
            f"but it returned shape {values.shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError("The kernel function returned NaN or infinity.")
    return np.require(values, requirements=["C", "A"])
