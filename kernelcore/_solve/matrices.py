"""Kernel matrices in memory: whether one fits, whether it pays, and filling it."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kernelcore._solve.arrays import Doubles, Indices, Matrix
from kernelcore._solve.checks import check_real
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.operator import (
    MAGNITUDE_LIMIT,
    CallableOperator,
    KernelOperator,
    StoredOperator,
    TiledOperator,
    kernel_operator,
    training_operator,
)
from kernelcore._solve.resources import memory_limit

# In multiplications: reading a stored value back, and first touching its memory.
READING_COST, _STORING_COST = 20, 200
_CHUNK_ENTRIES, _CHUNK_ROWS = 2**21, 384


class TooLargeError(MemoryError, ValueError):
    """A request that could not fit in memory, refused before any work."""


def require_memory(n_bytes: int, what: str, cure: str) -> None:
    if n_bytes > memory_limit():
        gigabytes = Decimal(n_bytes) / 10**9  # may be beyond a float's range
        size = f"{gigabytes:,.1f}" if gigabytes < 10**12 else f"{gigabytes:.2e}"
        raise TooLargeError(
            f"{what} would need {size} GB of memory, but there are {memory_limit() / 1e9:,.1f} GB. "
            + cure
        )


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


def _fractional_power(base: Kernel, degree: float, A: Matrix, B: Matrix) -> Doubles:
    values = kernel_operator(base, A, B).block()
    if values.min() < 0:
        raise ValueError(f"degree={degree} needs gamma * <x, y> + coef0 to be non-negative.")
    return np.power(values, degree, out=values)


def with_degree(kernel: Kernel, degree: Any) -> Kernel:
    """Set a degree that need not be whole. The tiles take only whole ones."""
    degree = check_real("degree", degree, 0, 2**31, ends="[)")
    if kernel.name != "poly" or degree == int(degree):
        return kernel._replace(degree=int(degree))
    function = partial(_fractional_power, kernel._replace(degree=1), degree)
    return kernel._replace(name="callable", function=function)


class FactoredOperator(TiledOperator):
    """The linear kernel, whose product X (Y' V) needs no kernel values."""

    def __init__(self, kernel: Kernel, X: Matrix, Y: Matrix, threads: int) -> None:
        super().__init__(kernel, X, Y, threads)
        self.X, self.Y = X, Y

    def dot(self, V: Doubles) -> Doubles:
        return self.X @ (self.Y.T @ V)


def _is_factored(kernel: Kernel, Y: Matrix) -> bool:
    return kernel.name == "linear" and Y.shape[1] <= Y.size  # Y' V has a row for every feature


def product_operator(kernel: Kernel, X: Matrix, Y: Matrix, threads: int) -> KernelOperator:
    """K(X, Y), for a caller that mostly multiplies by it."""
    make = FactoredOperator if _is_factored(kernel, Y) else kernel_operator
    return make(kernel, X, Y, threads)


def square_operator(kernel: Kernel, X: Matrix, threads: int, cache_bytes: int) -> KernelOperator:
    """The training operator for such a caller, checked for overflow."""
    operator: KernelOperator
    if _is_factored(kernel, X):
        operator = FactoredOperator(kernel, X, X, threads)
    else:
        operator = training_operator(kernel, X, threads, cache_bytes)
    if not (
        isinstance(operator, CallableOperator) or operator.magnitudes().max() < MAGNITUDE_LIMIT
    ):
        raise ValueError("The kernel's values are too large to compute with. Scale the data.")
    return operator


def product_cost(operator: KernelOperator) -> float:
    """What K @ v takes for each entry of K, in multiplications."""
    if isinstance(operator, FactoredOperator):
        return READING_COST * 2 * operator.right.depth / operator.shape[0]
    return READING_COST if isinstance(operator, StoredOperator) else operator.formula.cost


def stored_if_it_pays(operator: KernelOperator, passes: int, cache_bytes: int) -> KernelOperator:
    """The square operator, or its matrix if that fits and is quicker over this many products."""
    cost = product_cost(operator)
    pays = passes * (cost - READING_COST) > cost / 2 + _STORING_COST
    return operator.stored() if pays and 8 * operator.shape[0] ** 2 <= cache_bytes else operator
