"""The kernel operator K(X, Y): a block of K, its diagonal, and K @ V.

Dense, sparse, precomputed and callable input differ only in here.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from kernelcore._core import gram, survey
from kernelcore._core.samples import FAR_SINGLE, Formula, Samples
from kernelcore._solve import products, storage
from kernelcore._solve.arrays import (
    Doubles,
    Indices,
    Matrix,
    is_sparse,
    row_count,
    stored_values,
    take_rows,
)
from kernelcore._solve.kernel import RECIPES, Kernel

# Costs of one kernel value, in multiplications. The solver plans its caching by them.
_FUNCTION_COST, _SPARSE_TERM_COST, _LOOKUP_COST, _CALLBACK_COST = 14, 2.5, 30, 2000
_COSTLY = 200
_TERM_COST = {"dot": 1, "squared": 1, "absolute": 1.5, "chi2": 5}
# Centring rounds a value by epsilon times its distance from the centre, in kernel widths.
_EXACT_REACH = 256.0
_FLOAT_ROUNDING = 2.0**-24
_CALLABLE_ENTRIES, _CALLABLE_BAND = 2**20, 256
MAGNITUDE_LIMIT = 1e70  # below it, even a kernel value's square is finite


class KernelOperator(ABC):
    """The kernel between the rows of X and those of Y. `formula`, `left` and `right` are its
    compiled form, for the solver and the predictor."""

    shape: tuple[int, int]
    threads: int
    formula: Formula
    left: Samples
    right: Samples
    held_bytes = 0  # of kernel values that the operator computed and keeps

    @abstractmethod
    def block(self, out: Doubles | None = None) -> Doubles:
        """All of K. Without `out`, a precomputed matrix is returned itself: do not change it."""

    @abstractmethod
    def part(
        self, rows: Indices, columns: Indices | None = None, out: Doubles | None = None
    ) -> Doubles:
        """K[rows][:, columns], by default with every column and in a new array."""

    @abstractmethod
    def diagonal(self) -> Doubles:
        """K(y, y) for each row of Y."""

    @abstractmethod
    def dot(self, V: Doubles) -> Doubles:
        """K @ V, for a two-dimensional V."""

    @property
    def is_costly(self) -> bool:
        """Whether computing a value takes longer than writing it to new memory."""
        return self.formula.cost > _COSTLY

    def stored(self) -> "StoredOperator":
        return StoredOperator(self.block(), self.threads, owned=True)

    def magnitudes(self) -> Doubles:
        """m with |K(y_i, y_j)| at most about m_i * m_j."""
        # An indefinite kernel's diagonal may say nothing about its size.
        typical = np.abs(self.part(np.zeros(1, np.int64))).mean()
        return np.sqrt(np.maximum(np.abs(self.diagonal()), typical))

    def single_rounding(self) -> Doubles | None:
        """r such that single precision errs on K(x_i, y_j) by under r_j * m_i, if it can serve."""
        return None


class TiledOperator(KernelOperator):
    """A built-in kernel. With `centred=False`, the data stays exactly where it is; with True, a
    linear kernel is centred too, which changes K but not an SVM with a free intercept."""

    def __init__(
        self, kernel: Kernel, X: Matrix, Y: Matrix, threads: int, centred: bool | None = None
    ) -> None:
        self.kernel, self.recipe, self.threads = kernel, RECIPES[kernel.name], threads
        self.shape = X.shape[0], Y.shape[0]
        if self.recipe.metric == "chi2" and any(
            stored_values(M).min(initial=0) < 0 for M in (X, Y)
        ):
            raise ValueError(
                f"Negative values in data: the {kernel.name} kernel does not take them."
            )
        X, Y = storage.dense_unless_mostly_zero(X, Y)
        by_distance = self.recipe.metric in ("squared", "absolute")
        self.centre = (
            storage.find_centre(Y) if (by_distance if centred is None else centred) else None
        )
        self._lay_out(X, Y)
        if self.centre is not None and by_distance:
            power = 2 if self.recipe.metric == "squared" else 1
            if not kernel.gamma * self.norms.max() <= _EXACT_REACH**power:
                wide = kernel.gamma ** (1 / power) * storage.column_ranges(Y) > _EXACT_REACH / 4
                self.centre = np.where(wide, 0.0, self.centre)
                del self.norms
                self._lay_out(X, Y)
        if self.recipe.divides_by_lengths:
            self._check_lengths(Y, self.norms)
            if X is not Y:
                self._check_lengths(X, gram.norms(self.formula, self.left, threads))

    def _check_lengths(self, M: Matrix, norms: Doubles) -> None:
        """These kernels divide by squared lengths, which must neither overflow nor vanish."""
        vanished = np.flatnonzero(norms < 1e-290)
        if not (norms < 1e300).all() or (len(vanished) and stored_values(M[vanished]).any()):
            raise ValueError(
                f"A row is too large or too small for the {self.kernel.name} kernel. Scale it."
            )

    def _lay_out(self, X: Matrix, Y: Matrix) -> None:
        kernel, recipe = self.kernel, self.recipe
        self.left, self.right, sparse, centre = storage.lay_out(X, Y, self.centre)
        terms = self.right.depth * _TERM_COST[recipe.metric] * (_SPARSE_TERM_COST if sparse else 1)
        self.formula = Formula(
            recipe.metric,
            recipe.function,
            cost=terms + _FUNCTION_COST,
            scale=kernel.scale,
            offset=kernel.coef0,
            degree=kernel.degree,
            centre=centre,
        )
        if sparse and kernel.name == "additive_chi2" and min(self.shape):
            # This kernel has no width to judge a norm by, so a few exact values stand in.
            gram.take_differences_beyond(self.formula, 0)
            rows, columns = (np.arange(16, dtype=np.int64) * count // 16 for count in self.shape)
            some = self.part(rows, columns)
            gram.take_differences_beyond(self.formula, _EXACT_REACH * np.abs(some).max())

    @cached_property
    def norms(self) -> Doubles:
        return gram.norms(self.formula, self.right, self.threads)

    def block(self, out: Doubles | None = None) -> Doubles:
        out = np.empty(self.shape) if out is None else out
        gram.fill(self.formula, self.left, self.right, out, self.threads)
        return out

    def dot(self, V: Doubles) -> Doubles:
        return products.multiply(self.formula, self.left, self.right, V, self.threads)

    def part(
        self, rows: Indices, columns: Indices | None = None, out: Doubles | None = None
    ) -> Doubles:
        if out is None:
            out = np.empty((len(rows), self.shape[1] if columns is None else len(columns)))
        gram.fill(self.formula, self.left, self.right, out, self.threads, rows, columns)
        return out

    def diagonal(self) -> Doubles:
        kernel, function = self.kernel, self.recipe.function
        if self.recipe.metric != "dot" or function == "tanimoto":
            return np.full(self.shape[1], float(function != "identity"))
        if function == "cosine":
            return (self.norms > 0).astype(np.float64)
        if function == "identity":
            return self.norms
        inner = kernel.gamma * self.norms + kernel.coef0
        return np.tanh(inner) if function == "tanh" else inner**kernel.degree

    def magnitudes(self, norms: Doubles | None = None) -> Doubles:
        """As for any operator; with `norms`, for the samples that have them."""
        kernel, function = self.kernel, self.recipe.function
        norms = self.norms if norms is None else norms
        if function == "power":
            with np.errstate(over="ignore"):
                return (kernel.gamma * norms + abs(kernel.coef0)) ** (kernel.degree / 2)
        if function == "identity":
            return np.sqrt(norms if self.recipe.metric == "dot" else norms + norms.max())
        # A dot product that overflows would spoil even a bounded kernel.
        return np.where((norms < 1e300) | (function == "exp"), 1.0, np.inf)

    def single_rounding(self) -> Doubles | None:
        kernel, function, norms = self.kernel, self.recipe.function, self.norms
        if function not in ("exp", "power") or not 1e-20 < kernel.gamma < 1e20:
            return None
        summing = np.sqrt(1 + self.right.depth / 16)
        if function == "power":
            magnitudes = self.magnitudes()
            if not 1e-3 < magnitudes.max() < 1e5 or norms.max() > 1e30:
                return None
            return _FLOAT_ROUNDING * (2 + kernel.degree * (2 + summing)) * magnitudes
        reach = kernel.gamma * norms
        if not reach.max() < 1e7:
            return None
        # Far rows take differences, so only the rounding of their coordinates counts.
        far = np.sqrt(reach) if self.recipe.metric == "squared" else reach
        return _FLOAT_ROUNDING * (4 + 2 * summing * np.minimum(reach, 2 * FAR_SINGLE) + 2 * far)


class StoredOperator(KernelOperator):
    """A kernel matrix in memory. It is never copied."""

    def __init__(self, K: Doubles, threads: int, owned: bool = False) -> None:
        self.K, self.shape, self.threads = K, K.shape, threads
        self.left = self.right = storage.dense_samples(K)
        self.formula = Formula("lookup", "identity", _LOOKUP_COST)
        self.held_bytes = K.nbytes if owned else 0

    def block(self, out: Doubles | None = None) -> Doubles:
        return _deliver(self.K, out)

    def part(
        self, rows: Indices, columns: Indices | None = None, out: Doubles | None = None
    ) -> Doubles:
        return _deliver(self.K[rows] if columns is None else self.K[np.ix_(rows, columns)], out)

    def diagonal(self) -> Doubles:
        return self.K.diagonal().copy()

    def dot(self, V: Doubles) -> Doubles:
        if self.shape[0] < 300 or V.size > 2**20:
            return self.K @ V
        out = np.empty((self.shape[0], V.shape[1]))
        products.row_products(self.K, np.require(V.T, np.float64, ["C", "A"]), out, self.threads)
        return out

    def check_symmetric(self) -> None:
        """Refuse a training matrix that is not square, or asymmetric beyond rounding."""
        n, m = self.shape
        if n != m:
            raise ValueError(
                f"Precomputed matrix must be a square matrix. Input is a {n}x{m} matrix."
            )
        probe = np.cos(np.arange(n) ** 2.0)
        by_rows, by_columns = survey.both_products(self.K, probe + np.sign(probe), self.threads)
        errors = np.abs(by_rows - by_columns)
        row = int(errors.argmax())
        if errors[row] > 1e-3 * max(np.abs(self.K[row]).max(), np.abs(self.K.diagonal()).max()):
            column = int(np.abs(self.K[row] - self.K[:, row]).argmax())
            raise ValueError(
                f"The kernel matrix is not symmetric: K[{row}, {column}] is "
                f"{self.K[row, column]:.6g} but K[{column}, {row}] is {self.K[column, row]:.6g}. "
                "Give rows and columns the same samples in the same order, or use (K + K.T) / 2."
            )


class CallableOperator(KernelOperator):
    """A user's function of two blocks of samples, called on about a million entries at a time."""

    def __init__(self, kernel: Kernel, X: Matrix, Y: Matrix, threads: int) -> None:
        self.kernel, self.X, self.Y, self.threads = kernel, X, Y, threads
        self.shape = row_count(X), row_count(Y)
        self.left = self.right = Samples(np.empty(0), self.shape[0], 0)
        # A closure rather than a method: a cycle would keep the data alive after an interrupt.
        self.formula = Formula(
            "lookup",
            "identity",
            _CALLBACK_COST,
            callback=lambda rows, columns: _call(kernel, take_rows(X, rows), take_rows(Y, columns)),
        )

    def row_blocks(self) -> Iterator[tuple[slice, Doubles]]:
        n, m = self.shape
        step = max(1, _CALLABLE_ENTRIES // m)
        for start in range(0, n, step):
            rows = (
                self.X if step >= n else take_rows(self.X, np.arange(start, min(start + step, n)))
            )
            yield slice(start, start + step), _call(self.kernel, rows, self.Y)

    def block(self, out: Doubles | None = None) -> Doubles:
        out = np.empty(self.shape) if out is None else out
        for rows, values in self.row_blocks():
            out[rows] = values
        return out

    def stored(self) -> StoredOperator:
        """Of K(X, X), in bands below the diagonal. Its squares are whole, to show any asymmetry."""
        n = self.shape[0]
        if n <= _CALLABLE_BAND:
            return super().stored()
        K = np.empty((n, n))
        for start in range(0, n, _CALLABLE_BAND):
            band = slice(start, min(start + _CALLABLE_BAND, n))
            rows = np.arange(band.start, band.stop)
            K[band, band] = self._square(rows)
            if start:
                K[band, :start] = self.part(rows, np.arange(start))
                K[:start, band] = K[band, :start].T
        return StoredOperator(K, self.threads, owned=True)

    def dot(self, V: Doubles) -> Doubles:
        return np.concatenate([values @ V for _, values in self.row_blocks()])

    def part(
        self, rows: Indices, columns: Indices | None = None, out: Doubles | None = None
    ) -> Doubles:
        if columns is rows and self.X is self.Y:
            return _deliver(self._square(rows), out)
        others = self.Y if columns is None else take_rows(self.Y, columns)
        return _deliver(_call(self.kernel, take_rows(self.X, rows), others), out)

    def _square(self, rows: Indices) -> Doubles:
        part = take_rows(self.Y, rows)
        return _call(self.kernel, part, part)

    def diagonal(self) -> Doubles:
        parts = np.array_split(np.arange(self.shape[1]), 1 + self.shape[1] // 32)
        return np.concatenate([self._square(rows).diagonal().copy() for rows in parts])

    def check_symmetric(self) -> None:
        StoredOperator(self._square(np.arange(min(64, self.shape[1]))), 1).check_symmetric()


def _deliver(values: Doubles, out: Doubles | None) -> Doubles:
    if out is None:
        return values
    out[...] = values
    return out


def _call(kernel: Kernel, A: Matrix, B: Matrix) -> Doubles:
    """The result may be the function's own buffer: copy whatever must outlast the next call."""
    assert kernel.function is not None
    result: Any = kernel.function(A, B)
    values = np.asarray(result.toarray() if is_sparse(result) else result, dtype=np.float64)
    expected = row_count(A), row_count(B)
    if values.shape != expected:
        raise ValueError(
            f"The kernel k(A, B) must return an array of shape (len(A), len(B)) = {expected}, "
            f"but it returned shape {values.shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError("The kernel function returned NaN or infinity.")
    return np.require(values, requirements=["C", "A"])


def kernel_operator(
    kernel: Kernel, X: Matrix, Y: Matrix = None, threads: int = 1
) -> KernelOperator:
    """K(X, Y), or K(X, X). For a precomputed kernel X is that matrix, and Y is not used."""
    if kernel.name == "precomputed":
        return StoredOperator(X, threads)
    kind = CallableOperator if kernel.name == "callable" else TiledOperator
    return kind(kernel, X, X if Y is None else Y, threads)


def training_operator(kernel: Kernel, X: Matrix, threads: int, cache_bytes: int) -> KernelOperator:
    """K(X, X), checked for symmetry. A callable's values are kept, if they fit."""
    operator = kernel_operator(kernel, X, threads=threads)
    if isinstance(operator, CallableOperator) and 8 * operator.shape[0] ** 2 <= cache_bytes:
        operator = operator.stored()
    if isinstance(operator, (StoredOperator, CallableOperator)):
        operator.check_symmetric()
    return operator
