from typing import final

import numpy as np
from numpy.typing import NDArray

@final
class RowCache:
    max_bytes: int
    capacity: int
    stride: int
    used: int
    hits: int
    misses: int
    evictions: int
    def __init__(self, max_bytes: int) -> None: ...
    def replay(self, keys: NDArray[np.int64], n_keys: int, columns: int) -> None: ...
