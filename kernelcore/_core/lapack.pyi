import numpy as np
from numpy.typing import NDArray

def cholesky_upper(matrix: NDArray[np.float64]) -> bool: ...
def cholesky_strip(matrix: NDArray[np.float64], start: int, width: int) -> bool: ...
def substitute(
    factor: NDArray[np.float64],
    rows: NDArray[np.float64],
    upper: bool = False,
    forward: bool = True,
    back: bool = True,
) -> None: ...

class Tridiagonal:
    diagonal: NDArray[np.float64]
    beside: NDArray[np.float64]
    def __init__(self, matrix: NDArray[np.float64]) -> None: ...
    def rotate(self, columns: NDArray[np.float64], back: bool) -> NDArray[np.float64]: ...
