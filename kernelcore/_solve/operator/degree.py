"""Polynomial kernels of any degree."""

from functools import partial
from typing import Any

import numpy as np

from kernelcore._solve.arrays import Doubles, Matrix
from kernelcore._solve.checks import check_real
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.operator import (
    kernel_operator,
)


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
