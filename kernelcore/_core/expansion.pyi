from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from kernelcore._core.samples import Formula, Samples

_Terms = tuple[NDArray[Any], NDArray[np.int32], NDArray[np.int64]]

def pair_terms(dual_coef: NDArray[np.float64], class_counts: NDArray[np.int64]) -> _Terms: ...

@final
class Evaluator:
    def __init__(
        self,
        formula: Formula,
        vectors: Samples,
        rows: Samples,
        terms: _Terms,
        intercept: NDArray[np.float64],
        columns: NDArray[np.int64] | None,
        in_place: bool,
        threads: int,
    ) -> None: ...
    def scores(self) -> NDArray[np.float64]: ...
    def tally(
        self,
        n_classes: int,
        confidence: bool,
        margins: NDArray[np.float64] | None = None,
        row_scale: NDArray[np.float64] | None = None,
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]: ...
