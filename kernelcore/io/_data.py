"""LIBSVM's data files."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernelcore._solve.arrays import Doubles, as_matrix
from kernelcore._solve.checks import check_bool, check_int
from kernelcore.io._rows import Rows, from_matrix
from kernelcore.io._streams import File, writing
from kernelcore.io._text import read_rows, write_rows


def index_base(zero_based: Any) -> int:
    return 0 if check_bool("zero_based", zero_based) else 1


def with_width(rows: Rows, n_features: int | None, base: int) -> Rows:
    """Give the rows `n_features` columns. None is ever dropped, which would change distances."""
    if n_features is None:
        return rows._replace(width=max(rows.width, 1))
    n_features = check_int("n_features", n_features, 1, 2**63 - 1)
    if rows.width > n_features:
        entry = np.argmax(rows.indices >= n_features)
        raise rows.fault_at_entry(
            entry,
            f"index {rows.indices[entry] + base} is beyond n_features={n_features}; "
            f"the file needs {rows.width}",
        )
    return rows._replace(width=n_features)


def read_libsvm(
    path: File, n_features: int | None = None, zero_based: bool = False
) -> tuple[Any, Doubles]:
    """Read a data file in the LIBSVM (SVMlight) format.

    Parameters
    ----------
    path : path or file object
        A path that ends in .gz, .bz2 or .xz is decompressed.
    n_features : int, optional
        The number of columns. By default, as many as the largest index needs.
    zero_based : bool, default=False
        Whether the first column has index 0 rather than 1. It is never guessed.

    Returns
    -------
    X : scipy.sparse.csr_matrix of float64
    y : ndarray of float64

    Raises
    ------
    FormatError
        A ValueError that names the file, the line and the cause.
    """
    base = index_base(zero_based)
    rows = with_width(read_rows(path, base), n_features, base)
    return rows.sparse(), rows.labels


def write_libsvm(path: File, X: Any, y: ArrayLike, zero_based: bool = False) -> None:
    """Write a data file from which `read_libsvm` gets the same numbers back, bit for bit.

    Parameters
    ----------
    path : path or file object
        A path is written whole or not at all, and compressed if it ends in .gz, .bz2 or .xz.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Zeros are left out, unless a sparse matrix stores them.
    y : array-like of shape (n_samples,)
        Numbers.
    zero_based : bool, default=False
        Whether to give the first column index 0 rather than 1.
    """
    base, X, y = index_base(zero_based), as_matrix(X, "X"), np.asarray(y)
    if y.shape not in ((X.shape[0],), (X.shape[0], 1)):
        raise ValueError(f"y has shape {y.shape}, expected ({X.shape[0]},).")
    if y.dtype.kind == "O":
        y = np.array(y.tolist())
    if y.dtype.kind not in "fiub":
        raise ValueError("The format holds only real numbers as labels. Encode y first.")
    if y.dtype.kind in "iu" and max(int(y.max()), -int(y.min())) > 2**53:
        raise ValueError("y holds integers beyond 2**53, which would not read back exactly.")
    rows = from_matrix(X, as_matrix(y.reshape(-1, 1), "y"))
    with writing(path) as write:
        write_rows(write, rows, base)
