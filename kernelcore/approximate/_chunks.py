"""Training rows in a Dask array. Imported only when one turns up."""

import warnings
from functools import reduce
from typing import Any

import dask
import numpy as np
from numpy.typing import NDArray

from kernelcore._solve.arrays import Doubles, Indices, Matrix, is_sparse, offsets
from kernelcore._solve.nystroem.rows import Addition, Shard, Task, take_part

_FAN_IN = 4  # results that one task adds up


def _run(task: Task, X: Matrix, labels: Any, start: int, *arguments: Any) -> list[Any]:
    """One thread a task: Dask already runs a task on every core."""
    targets, weights = labels
    return task(Shard(X.tocsr() if is_sparse(X) else X, targets, weights, 1, start), *arguments)


def _add(add: Addition, *results: list[Any]) -> list[Any]:
    return [reduce(add, items) for items in zip(*results, strict=True)]


def _persisted(values: list[Any]) -> list[Any]:
    """Send values to the workers. Unlike scattered data, these survive the loss of a worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Sending large graph")
        # A task that returns the value keeps Dask from searching it for collections.
        return list(dask.persist(*(dask.delayed(_Holder(value))() for value in values)))


class _Holder:
    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


class ChunkedRows:
    """`Rows` with a shard for each chunk. No task keeps state, so any can be run again."""

    def __init__(self, X: Any, targets: NDArray[Any], weights: Doubles, threads: int) -> None:
        self.targets, self.weights, self.threads = targets, weights, threads
        X = X.rechunk({1: -1})
        lengths = np.array(X.chunks[0])
        self._chunks = X.to_delayed().ravel()[lengths > 0]
        self._bounds = offsets(lengths[lengths > 0])
        places = map(slice, self._bounds, self._bounds[1:])
        self._labels = _persisted([(targets[place], weights[place]) for place in places])

    def take(self, rows: Indices, columns: Indices | None = None) -> Matrix:
        homes = np.searchsorted(self._bounds, rows, side="right") - 1
        parts = dask.compute(
            *(
                dask.delayed(take_part)(
                    self._chunks[k], rows[homes == k] - self._bounds[k], columns
                )
                for k in np.unique(homes)
            )
        )
        places = np.argsort(np.argsort(homes, kind="stable"))
        if not is_sparse(parts[0]):
            return np.concatenate(parts)[places]
        from scipy.sparse import vstack

        return vstack(parts, format="csr")[places]

    def share(self, value: Any) -> Any:
        return _persisted([value])[0]

    def sum(self, task: Task, *arguments: Any, add: Addition = np.add) -> list[Any]:
        # Each argument enters the graph once, and the tree fixes the order of the additions.
        shared = [
            each if dask.is_dask_collection(each) else dask.delayed(_Holder(each))()
            for each in arguments
        ]
        results = [
            dask.delayed(_run)(task, chunk, labels, int(start), *shared)
            for chunk, labels, start in zip(self._chunks, self._labels, self._bounds, strict=False)
        ]
        while len(results) > 1:
            starts = range(0, len(results), _FAN_IN)
            results = [
                dask.delayed(_add)(add, *results[start : start + _FAN_IN]) for start in starts
            ]
        # Arrays arrive unaligned or read-only at times, and LAPACK would not factorise in place.
        return [np.array(item, order="C") for item in results[0].compute()]
