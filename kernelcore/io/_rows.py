"""The rows of a LIBSVM file as plain arrays, to and from matrices. SciPy loads only if needed."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelcore._solve.arrays import Doubles, Indices, Matrix, is_sparse, offsets, ranges
from kernelcore.io._streams import FormatError

# Filling this many values takes less time than importing SciPy.
_SMALL_MATRIX = 2**22


class Rows(NamedTuple):
    """CSR arrays whose indices rise within each row."""

    targets: Doubles  # (rows, 1) labels, or a model's (rows, classes - 1) coefficients
    values: Doubles
    indices: NDArray[Any]
    starts: Indices
    width: int  # above every index
    lines: Indices | None = None  # each row's line in the file
    file: str = ""

    @property
    def n_rows(self) -> int:
        return len(self.targets)

    @property
    def labels(self) -> Doubles:
        return self.targets[:, 0]

    def owners(self) -> Indices:
        """Each entry's row."""
        return np.arange(self.n_rows).repeat(np.diff(self.starts))

    def fault(self, row: Any, cause: str) -> FormatError:
        return FormatError(self.file, None if self.lines is None else int(self.lines[row]), cause)

    def fault_at_entry(self, entry: Any, cause: str) -> FormatError:
        return self.fault(self.starts.searchsorted(entry, "right") - 1, cause)

    def take(self, rows: Indices) -> "Rows":
        lengths = np.diff(self.starts)[rows]
        entries = ranges(self.starts[rows], lengths) if len(rows) else rows
        arrays = self.values[entries], self.indices[entries], offsets(lengths)
        return Rows(self.targets[rows], *arrays, self.width)

    def between(self, first: int, last: int) -> "Rows":
        starts = self.starts[first : last + 1]
        entries = slice(starts[0], starts[-1])
        arrays = self.values[entries], self.indices[entries], starts - starts[0]
        return Rows(self.targets[first:last], *arrays, self.width)

    def blocks(self, size: int, extra: int = 0) -> list["Rows"]:
        """Runs of rows with about `size` numbers each, counting `extra` more in every row."""
        numbers = self.starts[:-1] + np.arange(self.n_rows) * (self.targets.shape[1] + extra)
        firsts = np.flatnonzero(np.diff(numbers // size, prepend=-1)).tolist()
        return list(map(self.between, firsts, [*firsts[1:], self.n_rows]))

    def sparse(self) -> Any:
        from scipy.sparse import csr_matrix

        return csr_matrix((self.values, self.indices, self.starts), (self.n_rows, self.width))

    def dense(self) -> Doubles:
        X = np.zeros((self.n_rows, self.width))
        X.reshape(-1)[self.owners() * self.width + self.indices] = self.values
        return X

    def is_compact(self) -> bool:
        return self.n_rows * self.width <= max(_SMALL_MATRIX, 3 * len(self.values))

    def matrix(self) -> Matrix:
        return self.dense() if self.is_compact() else self.sparse()


def from_matrix(X: Matrix, targets: Doubles) -> Rows:
    """X is dense, whose zeros are left out, or canonical CSR, whose stored zeros are kept."""
    if is_sparse(X):
        return Rows(targets, X.data, X.indices, X.indptr.astype(np.int64), X.shape[1])
    stored = X != 0
    return Rows(targets, X[stored], stored.nonzero()[1], offsets(stored.sum(axis=1)), X.shape[1])


def renumbered(*parts: Rows) -> tuple[Indices, list[Rows]]:
    """The indices in use, and the parts with each index replaced by its place among those.

    A column of zeros changes none of LIBSVM's kernels, so a huge index need cost nothing.
    """
    width = max(part.width for part in parts)
    if width <= _SMALL_MATRIX:
        present = np.zeros(width, dtype=bool)
        for part in parts:
            present[part.indices] = True
        used, table = np.flatnonzero(present), np.cumsum(present, dtype=np.int32) - 1
        places = [table[part.indices] for part in parts]
    else:
        used, joined = np.unique(np.concatenate([p.indices for p in parts]), return_inverse=True)
        places = np.split(joined, offsets(np.array([len(p.indices) for p in parts]))[1:-1])
    return used.astype(np.int64), [
        part._replace(indices=own, width=max(1, len(used)))
        for part, own in zip(parts, places, strict=True)
    ]


def serial_numbers(rows: Rows, largest: int) -> Indices:
    """The number at index 0 of each row, which names a training row of a precomputed kernel."""
    firsts = rows.starts[:-1]
    missing = (firsts == rows.starts[1:]) | (np.append(rows.indices, 1)[firsts] != 0)
    if missing.any():
        raise rows.fault(missing.argmax(), "first column must be 0:sample_serial_number")
    serials = rows.values[firsts]
    wrong = (serials < 1) | (serials > largest) | (serials % 1 != 0)
    if wrong.any():
        cause = f"sample_serial_number out of range: {serials[wrong][0]:g} is not in 1 to {largest}"
        raise rows.fault(wrong.argmax(), cause)
    return serials.astype(np.int64)


def kernel_values(rows: Rows, serials: Indices) -> Doubles:
    """The (rows, serials) precomputed values. As in LIBSVM, a row must list its zeros too."""
    firsts = rows.starts[:-1]
    indices = np.append(rows.indices, -1)
    ones = firsts + (indices[firsts] == 0)  # where index 1 should be
    largest = int(serials.max(initial=0))
    lasts = np.minimum(ones + largest - 1, len(rows.indices))
    short = (lasts >= rows.starts[1:]) | (indices[lasts] != largest)
    if largest and short.any():
        cause = f"a precomputed kernel needs every index from 1 to {largest}, zeros included"
        raise rows.fault(short.argmax(), cause)
    K = np.empty((rows.n_rows, len(serials)))
    for row, one in zip(K, ones, strict=True):
        rows.values[one : one + largest].take(serials - 1, out=row)
    return K
