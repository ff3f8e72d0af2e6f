import numpy as np
from numpy.typing import NDArray

class Pocket:
    signs: NDArray[np.float64]
    scores: NDArray[np.float64]
    coef: NDArray[np.float64]
    best: NDArray[np.float64]
    fewest: int
    position: int
    def __init__(
        self, signs: NDArray[np.float64], scores: NDArray[np.float64], constant: float
    ) -> None: ...
    def advance(
        self,
        order: NDArray[np.int64],
        rows: NDArray[np.float64],
        slots: NDArray[np.int64],
        updates: int,
    ) -> bool: ...
