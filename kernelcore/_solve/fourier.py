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
_WIDE_FEATURES, _ALWAYS_WIDE = 48, 200


def _cosines(angles: Doubles, threads: int) -> None:
    """Turn angles into features, in place."""
    count = angles.shape[1]
    formula = Formula("lookup", "wave", _COSINE_COST, amplitude=np.sqrt(2 / count))
    gram.fill(formula, dense_samples(angles), Samples(np.empty(0), count, 0), angles, threads)


def is_wide(X: NDArray[Any], frequencies: NDArray[Any]) -> bool:
    """Whether copying and checking X would cost more than fusing the cosine saves."""
    least = min(max(_WIDE_FEATURES, frequencies.shape[1] // 2), _ALWAYS_WIDE)
    return X.shape[1] >= least and X.dtype == frequencies.dtype


def fill_from_wide_rows(
    X: NDArray[Any], frequencies: NDArray[Any], phases: NDArray[Any], out: NDArray[Any]
) -> bool:
    """`fill_waves` for unchecked X. False if the product shows a value that needs checking."""
    with np.errstate(all="ignore"):
        np.matmul(X, frequencies, out=out)
    if not -1e15 < out.min() <= out.max() < 1e15:
        return False
    out += phases
    if out.dtype == np.float64:
        _cosines(out, 1)
    else:
        np.cos(out, out=out)
        out *= np.float32(np.sqrt(2 / len(phases)))
    return True


def fill_waves(
    X: Matrix, frequencies: NDArray[Any], phases: NDArray[Any], out: NDArray[Any], threads: int
) -> NDArray[Any]:
    """out = sqrt(2 / columns) * cos(X @ frequencies + phases)."""
    largest = max(stored_values(X).max(initial=0), -stored_values(X).min(initial=0))
    if largest > 1e150:
        raise ValueError("X has values too large to take the cosine of. Scale it.")
    amplitude = np.sqrt(2 / len(phases))
    if is_sparse(X) or X.shape[0] < _FUSED_ROWS:
        frequencies = np.asarray(frequencies, dtype=np.float64)
        if not is_sparse(X):
            threads = 1  # the product is BLAS's, whose threads would stall ours

        def fill(rows: Indices, chunk: Doubles) -> None:
            some = X if len(rows) == len(out) else X[rows[0] : rows[-1] + 1]
            np.add(some @ frequencies, phases, out=chunk)
            _cosines(chunk, threads)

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
