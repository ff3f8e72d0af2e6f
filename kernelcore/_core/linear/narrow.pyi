import numpy as np
from numpy.typing import NDArray

from kernelcore._core.linear.loss import Loss
from kernelcore._core.linear.rows import Rows

_Floats = NDArray[np.float64]

def has_settled(step: float, slope: float, enough: float, crossed: bool, exact: bool) -> bool: ...

class NarrowSteps:
    def __init__(
        self, rows: Rows, loss: Loss, w: _Floats, beta: _Floats, band: _Floats
    ) -> None: ...
    def run(
        self, residual: _Floats, sharpness: float, centre: _Floats, accuracy: float, max_steps: int
    ) -> tuple[int, bool]: ...
    def run_lasso(self, residual: _Floats, accuracy: float, max_steps: int) -> tuple[int, bool]: ...
