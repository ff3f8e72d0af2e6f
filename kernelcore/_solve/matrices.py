"""Filling a kernel matrix in memory."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kernelcore._solve.arrays import Doubles, Indices
from kernelcore._solve.operator import (
    KernelOperator,
)
from kernelcore._solve.resources import require_memory

_CHUNK_ENTRIES, _CHUNK_ROWS = 2**21, 384


def new_matrix(shape: tuple[int, int], dtype: DTypeLike, cure: str) -> NDArray[Any]:
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    require_memory(size, f"A result of {shape[0]:,} x {shape[1]:,} values", cure)
    return np.empty(shape, dtype)


def fill_in_chunks(out: NDArray[Any], fill: Callable[[Indices, Doubles], object]) -> NDArray[Any]:
    """Call fill(rows, doubles) on a few rows of `out` at a time, rounding if it is float32."""
    n, width = out.shape
    step = _CHUNK_ROWS * max(1, _CHUNK_ENTRIES // (_CHUNK_ROWS * width))
    scratch = None if out.dtype == np.float64 else np.empty((min(step, n), width))
    for start in range(0, n, step):
        rows = np.arange(start, min(start + step, n))
        chunk = out[start : start + step]
        fill(rows, chunk if scratch is None else scratch[: len(rows)])
        if scratch is not None:
            chunk[...] = scratch[: len(rows)]
    return out


def fill_matrix(operator: KernelOperator, out: NDArray[Any]) -> NDArray[Any]:
    """Write all of K to a float64 or float32 array."""
    if out.dtype == np.float64:
        return operator.block(out)
    return fill_in_chunks(out, lambda rows, chunk: operator.part(rows, out=chunk))


def kernel_matrix(operator: KernelOperator, dtype: DTypeLike) -> NDArray[Any]:
    """All of K, in a new array."""
    cure = "Take fewer rows at a time, or use gram_dot, which never stores the matrix."
    return fill_matrix(operator, new_matrix(operator.shape, dtype, cure))
