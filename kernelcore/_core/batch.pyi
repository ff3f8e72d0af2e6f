from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from kernelcore._core.samples import Formula, Samples

OUTCOME: np.dtype[np.void]

@final
class Batch:
    def __init__(
        self,
        formula: Formula,
        samples: Samples,
        problems: Any,
        order: NDArray[np.int64],
        outcomes: NDArray[np.void],
        *,
        magnitude: NDArray[np.float64],
        rounding: NDArray[np.float64] | None,
        shrinking: bool,
        max_steps: int,
        seconds: float,
        cache_bytes: int,
        held_bytes: int,
        workers: int,
        threads: int,
    ) -> None: ...
    def step(self, seconds: float) -> bool: ...
    def progress(self) -> tuple[float, float]: ...
    def statistics(self) -> dict[str, int]: ...
