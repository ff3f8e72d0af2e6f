"""The kernel operator K(X, Y): a block of K, its diagonal, and K @ V.

Dense, sparse, precomputed and callable input differ only in here.
"""

from kernelcore._solve.arrays import Matrix
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.operator.base import MAGNITUDE_LIMIT, KernelOperator, StoredOperator
from kernelcore._solve.operator.function import CallableOperator
from kernelcore._solve.operator.tiled import TiledOperator

__all__ = [
    "MAGNITUDE_LIMIT",
    "CallableOperator",
    "KernelOperator",
    "StoredOperator",
    "TiledOperator",
    "kernel_operator",
    "training_operator",
]


def kernel_operator(
    kernel: Kernel, X: Matrix, Y: Matrix = None, threads: int = 1
) -> KernelOperator:
    """K(X, Y), or K(X, X). For a precomputed kernel X is that matrix, and Y is not used."""
    if kernel.name == "precomputed":
        return StoredOperator(X, threads)
    kind = CallableOperator if kernel.name == "callable" else TiledOperator
    return kind(kernel, X, X if Y is None else Y, threads)


def training_operator(kernel: Kernel, X: Matrix, threads: int, cache_bytes: int) -> KernelOperator:
    """K(X, X), checked for symmetry. A callable's values are kept, if they fit."""
    operator = kernel_operator(kernel, X, threads=threads)
    if isinstance(operator, CallableOperator) and 8 * operator.shape[0] ** 2 <= cache_bytes:
        return operator.stored()
    if isinstance(operator, (StoredOperator, CallableOperator)):
        operator.check_symmetric()
    return operator
