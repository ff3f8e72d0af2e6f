"""The landmarks, and the features that they define.

With K(Z, Z) = L L' for the landmarks Z, the features of x are L^-1 K(Z, x) and then a constant.
They are Nystroem's, rotated, so any linear model with a squared penalty has the same solution.
A solver's weights w act through the coefficients L^-T w, so a pass needs only kernel products.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dgemm, dsyrk, dtrmm, dtrsm
from scipy.linalg.lapack import dpstrf, dtrtri

from kernelcore._solve.arrays import Doubles, Indices, Matrix, as_matrix, row_count, take_rows
from kernelcore._solve.blas import serial_blas
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.nystroem.rows import Rows, Shard, block_length, blocks
from kernelcore._solve.operator import KernelOperator, StoredOperator
from kernelcore._solve.operator.multiplying import product_operator, square_operator
from kernelcore._solve.products import combine_rows

# In multiplications. A cheaper kernel value is computed twice sooner than stored and read twice.
_STORED_COST = 100
_STORED_ENTRIES, _STORED_ROWS = 2**21, 384
_KEPT_ENTRIES, _CHEAP_KEPT_ENTRIES = 2**23, 2**21
_SERIAL_ENTRIES = 2**20  # BLAS on one thread multiplies so few sooner than the tiles
_ROW_STATE = 24  # numbers that a solver holds for each kept row
_INDEFINITE = 1e-11  # of the largest value: a factor's error that rounding does not explain

TOO_LARGE = "The kernel's values are too large to compute with. Scale the data."


class Landmarks(NamedTuple):
    kernel: Kernel
    points: Matrix  # not read if the kernel is precomputed
    indices: Indices  # their training rows

    def read(self, X: Matrix, threads: int) -> Matrix:
        """Some stored rows, in the form that `against` takes."""
        if self.kernel.name == "precomputed":
            X = X.take(self.indices, axis=1)
        return X if self.kernel.name == "callable" else as_matrix(X, "X", threads)

    def against(self, X: Matrix, threads: int) -> KernelOperator:
        return product_operator(self.kernel, X, self.points, threads)

    def fill(self, X: Matrix, out: Doubles, threads: int) -> Doubles:
        """Write K(X, landmarks), for stored rows, to the first rows of `out`."""
        return self.against(self.read(X, threads), threads).block(out[: row_count(X)])

    def scores(self, X: Matrix, coef: Doubles, threads: int) -> Doubles:
        """K(X, landmarks) @ coef, for stored rows."""
        out = np.empty((row_count(X), coef.shape[1]))
        for place, block in blocks(X):
            out[place] = self.against(self.read(block, threads), threads).dot(coef)
        return out


class Block(NamedTuple):
    """The two products with K(X[place], landmarks)."""

    place: slice
    dot: Callable[[Doubles], Doubles]
    transposed_dot: Callable[[Doubles], Doubles]


class Basis(NamedTuple):
    landmarks: Landmarks  # without those that the others span
    factor: Doubles  # L, by column
    constant: float  # the last feature
    cost: float  # of one kernel value, in multiplications

    @property
    def width(self) -> int:
        return len(self.factor) + 1

    def coefficients(self, W: Doubles) -> Doubles:
        """From weights of features, a column a model, to those of landmarks and an intercept."""
        return self._solve(W, transposed=True)

    def feature_sums(self, sums: Doubles) -> Doubles:
        """From sums of kernel values and of ones, to the same sums of features."""
        return self._solve(sums, transposed=False)

    def _solve(self, B: Doubles, transposed: bool) -> Doubles:
        with serial_blas():
            solved = dtrsm(1.0, self.factor, B[:-1], lower=True, trans_a=transposed)
        return np.vstack([solved, self.constant * B[-1]])

    def few_values(self, rows: Rows) -> Doubles | None:
        """K(X, landmarks), if the rows are in one place and few enough to keep it."""
        shape = len(rows.weights), len(self.factor)
        most = _KEPT_ENTRIES if self.cost > _STORED_COST else _CHEAP_KEPT_ENTRIES
        if not isinstance(rows, Shard) or shape[0] * (shape[1] + _ROW_STATE) > most:
            return None
        K = np.empty(shape)
        for place, block in blocks(rows.X):
            self.landmarks.fill(block, K[place], rows.threads)
        return K

    def blocks(self, X: Matrix, threads: int) -> Iterator[Block]:
        stored = self.cost > _STORED_COST or self.landmarks.kernel.name == "precomputed"
        length = min(block_length(X), self.batch) if stored else None
        scratch = np.empty((min(length or 0, row_count(X)), len(self.factor)))
        for place, rows in blocks(X, length):
            if stored:
                yield _stored_block(place, self.landmarks.fill(rows, scratch, threads), threads)
            else:
                rows = self.landmarks.read(rows, threads)
                operator = self.landmarks.against(rows, threads)
                yield Block(place, operator.dot, self._recomputed(rows, threads))

    @property
    def batch(self) -> int:
        """Rows whose kernel values may be held at once."""
        return max(_STORED_ROWS, _STORED_ENTRIES // len(self.factor))

    def _recomputed(self, X: Matrix, threads: int) -> Callable[[Doubles], Doubles]:
        kernel, points, _ = self.landmarks

        def transposed_dot(R: Doubles) -> Doubles:
            used = np.flatnonzero(R.any(axis=1))
            if len(used) == 0:
                return np.zeros((len(self.factor), R.shape[1]))
            return product_operator(kernel, points, X[used], threads).dot(R[used])

        return transposed_dot

    def features(self, K: Doubles) -> Doubles:
        """Overwrite some rows' kernel values with their features, less the constant."""
        if len(K) > 4 * len(self.factor):  # the quicker product then repays an inverse
            inverse = dtrtri(self.factor, lower=True)[0]
            return dtrmm(1.0, inverse, K.T, lower=True, overwrite_b=True).T
        return dtrsm(1.0, self.factor, K.T, lower=True, overwrite_b=True).T

    def weighted_features(
        self, X: Matrix, rows: Indices, weights: Doubles, threads: int, origin: Doubles | None
    ) -> Iterator[tuple[Indices, Doubles, Doubles]]:
        """For a few of the rising `rows` at a time: their numbers, the roots of their weights as a
        column, and their features less `origin`, times those roots. The constant is left out."""
        length = min(block_length(X), self.batch)
        values = np.empty((min(length, len(rows)), self.width - 1))
        for place, some in blocks(rows, length):
            consecutive = isinstance(X, np.ndarray) and some[-1] - some[0] == len(some) - 1
            part = X[some[0] : some[-1] + 1] if consecutive else take_rows(X, some)
            features = self.features(self.landmarks.fill(part, values, threads))
            roots = np.sqrt(weights[place])[:, None]
            if origin is not None:
                features -= origin
            if (roots != 1).any():
                features *= roots
            yield some, roots, features

    def products(
        self,
        X: Matrix,
        rows: Indices,
        weights: Doubles,
        threads: int,
        targets: Doubles | None = None,
        origin: Doubles | None = None,
    ) -> list[Doubles]:
        """F' W F in a lower triangle and F' W targets[rows], for the features F of these rows."""
        targets = np.empty((row_count(X), 0)) if targets is None else targets
        gram, sums = np.zeros((self.width,) * 2), np.zeros((self.width - 1, targets.shape[1] + 1))
        with serial_blas(threads == 1 or self.width < 300):
            for some, roots, features in self.weighted_features(X, rows, weights, threads, origin):
                gram[:-1, :-1] += dsyrk(1.0, features.T).T
                sums += dgemm(1.0, features.T, np.hstack([roots * targets[some], roots]))
        gram[-1, :-1] = self.constant * sums[:, -1]
        gram[-1, -1] = self.constant**2 * weights.sum()
        return [gram, sums[:, :-1]]


def _stored_block(place: slice, K: Doubles, threads: int) -> Block:
    if threads == 1 or K.size <= _SERIAL_ENTRIES:
        return Block(place, K.dot, lambda R: (R.T @ K).T)
    return Block(place, StoredOperator(K, threads).dot, lambda R: combine_rows(R.T, K, threads).T)


def make_basis(landmarks: Landmarks, constant: float, threads: int) -> tuple[Basis, Indices]:
    """Return the basis, and which landmarks it uses. Precomputed `points` are K among them."""
    kernel, points, indices = landmarks
    operator = square_operator(kernel, points, threads, 0)
    with serial_blas(threads == 1 or len(indices) < 300):
        K = operator.block()
        lower, order = _pivoted_factor(K)
        if not _explains(lower, order, K):
            # As in Nystroem, an indefinite kernel's eigenvalues count by their size.
            values, vectors = np.linalg.eigh(K)
            lower, order = _pivoted_factor((vectors * np.abs(values)) @ vectors.T)
    rank = lower.shape[1]
    used = order[: max(rank, 1)]
    factor = np.asfortranarray(lower[:rank]) if rank else np.ones((1, 1))
    points = np.empty((0, 0)) if kernel.name == "precomputed" else take_rows(points, used)
    cost = operator.formula.cost if kernel.name != "linear" else min(operator.formula.cost, 30)
    return Basis(Landmarks(kernel, points, indices[used]), factor, constant, cost), used


def _pivoted_factor(K: Doubles) -> tuple[Doubles, Indices]:
    """K[order][:, order] is about lower @ lower.T, with as few columns as rounding allows."""
    # At unit length, so that one far landmark does not make the others look like rounding.
    lengths = np.sqrt(np.where(K.diagonal() > 0, K.diagonal(), 1))
    unit = K / lengths
    unit /= lengths[:, None]
    lower, order, rank, _ = dpstrf(unit.T, lower=True, overwrite_a=True)
    lower *= lengths[order - 1, None]
    for column in range(1, rank):
        lower[:column, column] = 0
    return lower[:, :rank], order.astype(np.int64) - 1


def _explains(lower: Doubles, order: Indices, K: Doubles) -> bool:
    rank = lower.shape[1]
    error = K[np.ix_(order[rank:], order[rank:])] - lower[rank:] @ lower[rank:].T
    return bool(np.abs(error).max(initial=0) <= _INDEFINITE * max(K.max(), -K.min()))
