"""Operators for solvers that mostly multiply by K, and what their products cost."""

from kernelcore._solve.arrays import Doubles, Matrix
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

# In multiplications: reading a stored value back, and first touching its memory.
READING_COST, _STORING_COST = 20, 200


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
