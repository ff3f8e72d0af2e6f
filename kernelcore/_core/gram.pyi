import numpy as np
from numpy.typing import NDArray

from kernelcore._core.samples import Formula, Samples

def fill(
    formula: Formula,
    left: Samples,
    right: Samples,
    out: NDArray[np.float64],
    threads: int,
    row_ids: NDArray[np.int64] | None = None,
    column_ids: NDArray[np.int64] | None = None,
) -> None: ...
def fill_singles(
    formula: Formula, left: Samples, right: Samples, out: NDArray[np.float32], threads: int
) -> None: ...
def multiply(
    formula: Formula, left: Samples, right: Samples, vectors: NDArray[np.float64], threads: int
) -> NDArray[np.float64]: ...
def mirror(square: NDArray[np.float64]) -> NDArray[np.float64]: ...
def take_differences_beyond(formula: Formula, norm: float) -> None: ...
def norms(formula: Formula, samples: Samples, threads: int) -> NDArray[np.float64]: ...
