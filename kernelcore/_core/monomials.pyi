import numpy as np
from numpy.typing import NDArray

_Doubles = NDArray[np.float64]
_Indices = NDArray[np.int64]

def fill_values(
    values: _Doubles,
    starts: _Indices,
    lowest: int,
    steps: _Doubles,
    scales: _Doubles,
    out: NDArray[np.floating],
) -> bool: ...
def fill_columns(
    features: _Indices,
    starts: _Indices,
    n_features: int,
    lowest: int,
    degree: int,
    out: NDArray[np.integer],
) -> None: ...
