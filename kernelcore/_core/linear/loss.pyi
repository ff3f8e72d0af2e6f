import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

class Loss:
    target: _Floats
    cost: _Floats
    lower: _Floats
    upper: _Floats
    epsilon: float
    squared: bool
    def __init__(
        self,
        target: _Floats,
        cost: _Floats,
        lower: _Floats,
        upper: _Floats,
        epsilon: float,
        squared: bool,
    ) -> None: ...
    def take(self, rows: NDArray[np.intp]) -> Loss: ...
    def measure(self, residual: _Floats, beta: _Floats) -> tuple[float, float]: ...
    def kkt_gap(self, residual: _Floats, beta: _Floats) -> float: ...
    def respond(
        self,
        residual: _Floats,
        sharpness: float,
        centre: _Floats,
        beta: _Floats,
        change: _Floats,
        band: _Floats,
    ) -> tuple[int, bool, float]: ...
    def distances(self, residual: _Floats, sharpness: float, out: _Floats) -> None: ...
    def search(
        self,
        residual: _Floats,
        sharpness: float,
        beta: _Floats,
        rates: _Floats,
        slope: float,
        bend: float,
    ) -> float: ...
