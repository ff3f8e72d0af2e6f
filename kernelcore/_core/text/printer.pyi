import numpy as np
from numpy.typing import NDArray

def print_rows(
    targets: NDArray[np.float64],
    values: NDArray[np.float64],
    indices: NDArray[np.int64],
    starts: NDArray[np.int64],
    base: int,
    target_digits: int,
    value_digits: int,
    closing_space: bool,
) -> bytes: ...
