import numpy as np
from numpy.typing import NDArray

_Doubles = NDArray[np.float64]

def fit_sigmoids(
    starts: NDArray[np.int64], scores: _Doubles, signs: _Doubles, weights: _Doubles
) -> _Doubles: ...
