"""How two data sets are laid out for the tiles: dense or sparse, and about which centre."""

from typing import NamedTuple

import numpy as np

from kernelcore._core import survey
from kernelcore._core.samples import Samples
from kernelcore._solve.arrays import Doubles, Indices, Matrix, is_sparse, sample_rows

# A sparse tile pays when under this share of the values is non-zero.
_SPARSE_SHARE = 0.35
# Converting dense input pays only with enough rows on both sides, and enough features.
_CONVERTED_ROWS, _CONVERTED_FEATURES = 200, 24
_INDEXED_FEATURES = 2**18
_FAR_OFFSET = 100  # in typical values


class Layout(NamedTuple):
    left: Samples
    right: Samples
    sparse: bool
    centre: Doubles | None  # left for the tiles to take off


def dense_samples(X: Doubles) -> Samples:
    return Samples(X.reshape(-1), *X.shape)


def _is_mostly_zero(X: Matrix) -> bool:
    return is_sparse(X) and X.nnz < _SPARSE_SHARE * X.shape[0] * X.shape[1]


def dense_unless_mostly_zero(X: Matrix, Y: Matrix) -> tuple[Matrix, Matrix]:
    if _is_mostly_zero(X) or _is_mostly_zero(Y):
        return X, Y
    left = X.toarray() if is_sparse(X) else X
    return left, left if X is Y else Y.toarray() if is_sparse(Y) else Y


def _dense_columns(X: Matrix, columns: Indices) -> Doubles:
    """X[:, columns] for sorted columns. SciPy's indexing takes memory by X's width."""
    wanted = np.isin(X.indices, columns, kind="sort")
    rows = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
    values = np.zeros((X.shape[0], len(columns)))
    values[rows[wanted], columns.searchsorted(X.indices[wanted])] = X.data[wanted]
    return values


def find_centre(X: Matrix) -> Doubles | None:
    """The columns' medians, from a sample of rows.

    A median is one of the values, so standardised indicator columns become mostly zero again.
    Of sparse data only columns that sit far from zero are centred, which adds few non-zeros.
    """
    # Of few, wide rows, sorting most would take longer than their kernel matrix.
    rows = sample_rows(X[:: X.shape[0] // 9] if 9 < X.shape[0] < min(X.shape[1] / 4, 500) else X)
    middle = rows.shape[0] // 2
    if not is_sparse(rows):
        return np.sort(rows, axis=0)[middle]
    columns, counts = np.unique(rows.indices, return_counts=True)
    columns = columns[counts > middle + 1]
    if len(columns) == 0 or X.shape[1] > 2**27:
        return None
    values = np.sort(_dense_columns(rows, columns), axis=0)
    offset = np.abs(values[middle]) > 4 * (values[middle * 3 // 2] - values[middle // 2])
    shift = values[middle, offset]
    if not offset.any():
        return None
    if X.shape[1] > _INDEXED_FEATURES:
        # So wide a centre is costly, and a column of ones does not need it.
        others = np.abs(rows.data[~np.isin(rows.indices, columns[offset], kind="sort")])
        if len(others) and np.abs(shift).max() < _FAR_OFFSET * np.median(others):
            return None
    centre = np.zeros(X.shape[1])
    centre[columns[offset]] = shift
    return centre


def column_ranges(X: Matrix) -> Doubles:
    spread = X.max(axis=0) - X.min(axis=0)
    return spread.toarray().ravel() if is_sparse(spread) else spread


def subtract_centre(X: Matrix, centre: Doubles | None) -> Matrix:
    if centre is None or not is_sparse(X):
        return X if centre is None else X - centre
    from scipy.sparse import csr_array

    return csr_array(X) - csr_array(np.ones((X.shape[0], 1))) @ csr_array(centre[None])


def _compressed(X: Doubles, centre: Doubles | None) -> Samples | None:
    centre = np.zeros(X.shape[1]) if centre is None else centre
    sample = X[:: len(X) // 17]
    if np.count_nonzero(sample != centre) > _SPARSE_SHARE * sample.size:
        return None
    arrays = survey.compress(X, centre, int(1.3 * _SPARSE_SHARE * X.size))
    return arrays and Samples(arrays[0], len(X), X.shape[1], *arrays[1:])


def _centred_csr(X: Matrix, centre: Doubles | None) -> Matrix:
    if is_sparse(X):
        return subtract_centre(X, centre)
    from scipy.sparse import csr_array

    centre = np.zeros(X.shape[1]) if centre is None else centre
    count = int(np.count_nonzero(centre != X))
    return csr_array(survey.compress(X, centre, count), shape=X.shape)


def _sparse_samples(matrices: list[Matrix], centre: Doubles | None) -> list[Samples]:
    matrices = [_centred_csr(X, centre) for X in matrices]
    n_features, indices = matrices[0].shape[1], [X.indices for X in matrices]
    if n_features > max(_INDEXED_FEATURES, 2 * sum(map(len, indices))):
        # Panels keep a table by feature, so drop the features that nothing uses.
        used, renumbered = np.unique(np.concatenate(indices), return_inverse=True)
        n_features, indices = len(used), np.split(renumbered, [len(indices[0])])
    return [
        Samples(
            X.data,
            X.shape[0],
            n_features,
            np.require(own, np.int32, "C"),
            np.require(X.indptr, np.int64, "C"),
        )
        for X, own in zip(matrices, indices, strict=False)
    ]


def lay_out(X: Matrix, Y: Matrix, centre: Doubles | None) -> Layout:
    """Give X and Y one form: sparse if either is, or if both are mostly at the centre."""
    matrices = [X] if X is Y else [X, Y]
    if any(map(is_sparse, matrices)):
        samples = _sparse_samples(matrices, centre)
        return Layout(samples[0], samples[-1], True, None)
    if min(map(len, matrices)) >= _CONVERTED_ROWS and X.shape[1] >= _CONVERTED_FEATURES:
        right = _compressed(matrices[-1], centre)
        left = right and (right if X is Y else _compressed(matrices[0], centre))
        if left and right:
            return Layout(left, right, True, None)
    samples = [dense_samples(M) for M in matrices]
    return Layout(samples[0], samples[-1], False, centre)
