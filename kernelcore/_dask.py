"""Dask arrays as input. Nothing here imports Dask: a user who has such an array already has."""

import copy
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from kernelcore._solve.arrays import is_sparse
from kernelcore._solve.blas import serial_blas
from kernelcore._solve.resources import require_memory

_Method = TypeVar("_Method", bound=Callable[..., Any])


def is_dask_array(X: object) -> bool:
    return isinstance(X, getattr(sys.modules.get("dask.array"), "Array", ()))


def computed(*values: Any) -> list[Any]:
    """The values, with every Dask array among them brought into memory."""
    lazy = {k: value for k, value in enumerate(values) if is_dask_array(value)}
    # Together, so that work which they share is done once.
    ready = sys.modules["dask"].compute(lazy)[0] if lazy else {}
    return [ready.get(k, value) for k, value in enumerate(values)]


def with_known_rows(X: Any) -> Any:
    """X with the sizes of its chunks, which a filter or a data frame leaves unknown."""
    return X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X


def gathered(X: Any) -> Any:
    """A Dask array in memory, for a fit that needs all rows at once."""
    X = with_known_rows(X)
    if not is_sparse(X._meta):
        cure = "NystroemSVC and NystroemRidge fit on a Dask array chunk by chunk."
        require_memory(8 * int(X.size), f"Gathering a Dask array of shape {X.shape}", cure)
    return X.compute()


def lazy_on_dask(method: _Method) -> _Method:
    """Make a method that treats each row alone return a lazy Dask array for a Dask array."""

    @wraps(method)
    def dispatch(self: Any, X: Any) -> Any:
        if type(X) is np.ndarray or not is_dask_array(X):
            return method(self, X)
        return _map_rows(self, method.__name__, X)

    return cast(_Method, dispatch)


class _Task:
    """An estimator's method as it is now, on one thread: Dask runs a task on every core."""

    def __init__(self, estimator: Any, name: str) -> None:
        self.estimator, self.name = copy.copy(estimator), name
        vars(self.estimator).pop("_sklearn_output_config", None)
        if hasattr(self.estimator, "n_jobs"):
            self.estimator.n_jobs = 1

    def __call__(self) -> "_Task":
        return self

    def run(self, X: Any) -> Any:
        from sklearn import config_context

        with serial_blas(), config_context(transform_output="default"):
            return getattr(self.estimator, self.name)(X)


def _run_chunk(X: Any, task: _Task, empty: Any) -> Any:
    return task.run(X) if X.shape[0] else empty


def _map_rows(estimator: Any, name: str, X: Any) -> Any:
    import dask
    import dask.array as da

    if X.ndim != 2:
        raise ValueError(f"X must be a 2D array, but this Dask array has shape {X.shape}.")
    X = (with_known_rows(X) if np.isnan(X.shape[1]) else X).rechunk({1: -1})
    task = _Task(estimator, name)
    # One made-up row gives the result's type and width, and any error that every row would.
    row = np.ones((1, X.shape[1]), X.dtype)
    empty = task.run(type(X._meta)(row) if is_sparse(X._meta) else row)[:0]
    if isinstance(empty, np.ndarray) and empty.ndim == 2 and not np.isnan(X.shape[0]):
        # A feature map can be a thousand times as wide as its input.
        limit = dask.utils.parse_bytes(dask.config.get("array.chunk-size"))
        most = max(1, limit // max(1, empty.itemsize * empty.shape[1]))
        lengths = [min(most, n - start) for n in X.chunks[0] for start in range(0, n, most)]
        X = X.rechunk({0: tuple(lengths)}) if max(X.chunks[0]) > most else X
    axes = "ik"[: empty.ndim]
    return da.blockwise(
        *(_run_chunk, axes, X, "ij", dask.delayed(task)(), None, empty, None),
        new_axes=dict(zip(axes[1:], empty.shape[1:], strict=True)),
        concatenate=True,
        meta=empty,
        token=name,
    )
