from collections.abc import Callable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

FAR_SINGLE: float

@final
class Samples:
    count: int
    longest: int
    depth: float
    def __init__(
        self,
        values: NDArray[np.float64],
        count: int,
        n_features: int,
        indices: NDArray[np.int32] | None = None,
        indptr: NDArray[np.int64] | None = None,
    ) -> None: ...

@final
class Formula:
    cost: float
    callback: Callable[[NDArray[np.int64], NDArray[np.int64]], NDArray[np.float64]] | None
    def __init__(
        self,
        metric: str,
        function: str,
        cost: float,
        scale: float = 1,
        offset: float = 0,
        degree: int = 1,
        amplitude: float = 1,
        centre: NDArray[np.float64] | None = None,
        callback: Callable[[NDArray[np.int64], NDArray[np.int64]], Any] | None = None,
    ) -> None: ...
