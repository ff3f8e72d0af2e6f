"""The two forms of data below the estimators: C-contiguous doubles, and canonical CSR.

SciPy is imported only when a sparse matrix turns up, which keeps the command quick to start.
"""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kernelcore._core import survey

Doubles: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
Matrix: TypeAlias = Any  # Doubles or CSR; for a callable kernel, any sequence

EPSILON = float(np.finfo(np.float64).eps)
_SAMPLED_ROWS = 63


def is_sparse(X: object) -> bool:
    if type(X) is np.ndarray:
        return False
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def row_count(X: Matrix) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Matrix, rows: NDArray[np.integer]) -> Matrix:
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows]


def aligned_doubles(X: Any) -> Doubles:
    """X as a C-contiguous, aligned float64 array, copied only if it must be."""
    X = np.asarray(X, np.float64, order="C")
    return X if X.flags.aligned else X.copy()


def canonical_csr(X: Any) -> Any:
    """Return float64 CSR without duplicates, checked so that compiled code can trust it."""
    X = X.tocsr()
    starts, indices = X.indptr, X.indices
    # SciPy's own flag for the order goes stale when indices are edited, and reading it writes to X.
    fits = len(starts) == X.shape[0] + 1 and len(indices) == len(X.data)
    order = survey.csr_order(indices, starts, X.shape[1]) if fits else -1
    if order < 0:
        raise ValueError("The sparse matrix is malformed: its indices do not fit its shape.")
    plain = X.dtype == np.float64 and X.data.flags.c_contiguous and X.data.flags.aligned
    if not (plain and starts[-1] == len(indices) and order):
        X = type(X)((X.data.astype(np.float64), indices.copy(), starts.copy()), shape=X.shape)
        X.sum_duplicates()
    return X


def stored_values(X: Matrix) -> Doubles:
    return X.data if is_sparse(X) else X.reshape(-1)


def as_matrix(X: Any, name: str, threads: int = 1) -> Matrix:
    """Convert and check a two-dimensional, non-empty, finite array-like or sparse matrix."""
    X = X if is_sparse(X) else np.asarray(X)
    if X.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, in {name}.")
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"{name} must be a non-empty 2D array, but has shape {X.shape}.")
    X = canonical_csr(X) if is_sparse(X) else aligned_doubles(X)
    if not survey.all_finite(stored_values(X), threads):
        cause = "NaN" if np.isnan(stored_values(X)).any() else "infinity"
        raise ValueError(f"Input {name} contains {cause}.")
    return X


def sample_rows(X: Matrix) -> Matrix:
    """A few rows from all over X."""
    n = X.shape[0]
    return X if n <= _SAMPLED_ROWS else X[np.arange(_SAMPLED_ROWS) * n // _SAMPLED_ROWS]


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """Every arange(start, start + length), joined."""
    ends = np.cumsum(lengths)
    return np.repeat(starts - ends + lengths, lengths) + np.arange(ends[-1])


def offsets(lengths: NDArray[np.integer]) -> Indices:
    """Where runs of these lengths start when joined, and where the last one ends."""
    result = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=result[1:])
    return result
