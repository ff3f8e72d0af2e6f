import numpy as np
from numpy.typing import NDArray

def add_scores(
    values: NDArray[np.float64],
    columns: NDArray[np.int32] | NDArray[np.int64],
    starts: NDArray[np.int64],
    weights: NDArray[np.float64],
    out: NDArray[np.float64],
    threads: int,
) -> bool: ...
