"""Random Fourier features on the tiles, with the cosine fused in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelcore._core import gram
from kernelcore._core.samples import Formula, Samples
from kernelcore._solve.arrays import Doubles, Indices, Matrix, is_sparse, stored_values
from kernelcore._solve.matrices import fill_in_chunks
from kernelcore._solve.storage import dense_samples

_COSINE_COST = 16
_CHUNK_ROWS, _CHUNK_VALUES = 1536, 2**20
_FUSED_ROWS = 128  # fewer do not repay packing the frequencies


def fill_waves(
    X: Matrix, frequencies: NDArray[Any], phases: NDArray[Any], out: NDArray[Any], threads: int
) -> NDArray[Any]:
    """out = sqrt(2 / columns) * cos(X @ frequencies + phases)."""
    largest = max(stored_values(X).max(initial=0), -stored_values(X).min(initial=0))
    if largest > 1e150:
        raise ValueError("X has values too large to take the cosine of. Scale it.")
    amplitude = np.sqrt(2 / len(phases))
    if is_sparse(X) or X.shape[0] < _FUSED_ROWS:
        formula = Formula("lookup", "wave", _COSINE_COST, amplitude=amplitude)
        frequencies = np.asarray(frequencies, dtype=np.float64)
        if not is_sparse(X):
            threads = 1  # the product is BLAS's, whose threads would stall ours

        def fill(rows: Indices, chunk: Doubles) -> None:
            some = X if len(rows) == len(out) else X[rows[0] : rows[-1] + 1]
            np.add(some @ frequencies, phases, out=chunk)
            columns = Samples(np.empty(0), len(phases), 0)
            gram.fill(formula, dense_samples(chunk), columns, chunk, threads)

        return fill_in_chunks(out, fill)

    # The phase rides in one more feature, which is 1 in every row.
    formula = Formula("dot", "wave", X.shape[1] + _COSINE_COST, amplitude=amplitude)
    waves = dense_samples(np.column_stack([frequencies.T, phases]).astype(np.float64, order="C"))

    def extended(start: int, count: int) -> Samples:
        return dense_samples(np.column_stack([X[start : start + count], np.ones(count)]))

    # Rounding a phase to float32 errs by no more than rounding the input to it already has.
    if out.dtype == np.float32 and largest * np.abs(frequencies).max() + largest < 1e20:
        step = max(_CHUNK_ROWS, _CHUNK_VALUES // X.shape[1])
        for start in range(0, len(out), step):
            chunk = out[start : start + step]
            gram.fill_singles(formula, extended(start, len(chunk)), waves, chunk, threads)
        return out
    return fill_in_chunks(
        out,
        lambda rows, chunk: gram.fill(formula, extended(rows[0], len(rows)), waves, chunk, threads),
    )
