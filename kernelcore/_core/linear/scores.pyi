import numpy as np
from numpy.typing import NDArray

def add_dense_scores(
    X: NDArray[np.float32] | NDArray[np.float64],
    coef: NDArray[np.float64],
    out: NDArray[np.float64],
    threads: int,
) -> None: ...
def add_sparse_scores(
    values: NDArray[np.float64],
    columns: NDArray[np.int32] | NDArray[np.int64],
    starts: NDArray[np.int64],
    weights: NDArray[np.float64],
    out: NDArray[np.float64],
    threads: int,
) -> bool: ...
