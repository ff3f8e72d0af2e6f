import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

def lasso_sweeps(
    hessian: _Floats, gradient: _Floats, w: _Floats, goal: float, sweeps: int
) -> bool: ...
def slide(upper: _Floats, pull: _Floats, w: _Floats, move: _Floats, limit: int) -> None: ...
