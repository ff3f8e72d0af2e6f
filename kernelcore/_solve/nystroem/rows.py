"""Training rows, read a block at a time, and sums over them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from kernelcore._solve.arrays import (
    Doubles,
    Indices,
    Matrix,
    as_matrix,
    is_sparse,
    row_count,
    take_rows,
)
from kernelcore._solve.kernel import moments

_BLOCK_ROWS, _BLOCK_VALUES = 2**14, 2**19

Task = Callable[..., list[Any]]
Addition = Callable[[Any, Any], Any]


def block_length(X: Matrix) -> int:
    """Rows to read at a time: enough to repay each call, few enough to convert."""
    width = X.size / max(len(X), 1) if isinstance(X, np.ndarray) else 1
    return int(np.clip(_BLOCK_VALUES / max(width, 1), 384, _BLOCK_ROWS))


def blocks(X: Matrix, length: int | None = None) -> Iterator[tuple[slice, Matrix]]:
    """Consecutive rows of X as they are stored, each with its place."""
    n, length = row_count(X), length or block_length(X)
    for start in range(0, n, length):
        place = slice(start, min(start + length, n))
        if length >= n:
            yield place, X
        elif isinstance(X, np.ndarray):
            yield place, X[place]
        else:
            yield place, take_rows(X, np.arange(place.start, place.stop))


def take_part(X: Matrix, rows: Indices, columns: Indices | None) -> Matrix:
    if columns is not None:
        return X[np.ix_(rows, columns)]
    return take_rows(X.tocsr() if is_sparse(X) else X, rows)


class Shard(NamedTuple):
    """Consecutive rows in one process. A dense X may have any type and layout."""

    X: Matrix
    targets: NDArray[Any]  # class codes, or (rows, targets) values
    weights: Doubles
    threads: int
    start: int = 0  # the first row's number among all

    def take(self, rows: Indices, columns: Indices | None = None) -> Matrix:
        return take_part(self.X, rows, columns)

    def share(self, value: Any) -> Any:
        return value

    def sum(self, task: Task, *arguments: Any, add: Addition = np.add) -> list[Any]:
        return task(self, *arguments)


class Rows(Protocol):
    """All the training rows: one Shard, or many on a cluster."""

    @property
    def targets(self) -> NDArray[Any]: ...

    @property
    def weights(self) -> Doubles: ...

    @property
    def threads(self) -> int: ...

    def take(self, rows: Indices, columns: Indices | None = None) -> Matrix:
        """A copy of these rows, as they are stored. Only a dense X takes `columns`."""

    def share(self, value: Any) -> Any:
        """What stands for a large argument of many sums, so that it travels only once."""

    def sum(self, task: Task, *arguments: Any, add: Addition = np.add) -> list[Any]:
        """Add up task(shard, *arguments), item by item."""


def sum_moments(shard: Shard, total_weight: float, pivot: float) -> list[Doubles]:
    """This shard's part of the moments that gamma="scale" needs."""
    total = np.zeros(2)
    for place, X in blocks(shard.X):
        shares = shard.weights[place] / total_weight
        total += moments(as_matrix(X, "X", shard.threads), shares, pivot, shard.threads)
    return [total]
