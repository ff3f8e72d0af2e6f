import numpy as np
from numpy.typing import NDArray

from kernelcore._core.linear.loss import Loss
from kernelcore._core.linear.rows import Rows

_Floats = NDArray[np.float64]

class DualDescent:
    done: bool
    work: int
    def __init__(
        self,
        rows: Rows,
        loss: Loss,
        norms: _Floats,
        beta: _Floats,
        w: _Floats,
        scratch: NDArray[np.int64],
        damping: float = 1,
    ) -> None: ...
    def restart(self, residual: _Floats, goal: float, by_violation: bool = False) -> None: ...
    def advance(self, work: int) -> None: ...
