"""The built-in kernels, computed by the tiles."""

from functools import cached_property

import numpy as np

from kernelcore._core import gram
from kernelcore._core.samples import FAR_SINGLE, Formula
from kernelcore._solve import products, storage
from kernelcore._solve.arrays import (
    Doubles,
    Indices,
    Matrix,
    stored_values,
)
from kernelcore._solve.kernel import RECIPES, Kernel
from kernelcore._solve.operator.base import KernelOperator

# Costs of one kernel value, in multiplications.
_FUNCTION_COST, _SPARSE_TERM_COST = 14, 2.5
_TERM_COST = {"dot": 1, "squared": 1, "absolute": 1.5, "chi2": 5}
# Of using a value for its mirror image too: once, and for each column of V.
_MIRROR_COST, _MIRROR_COLUMN_COST = 350, 20
_SQUARE = 1536  # rows: enough to repay their packing, and to share among many threads
# Centring rounds a value by epsilon times its distance from the centre, in kernel widths.
_EXACT_REACH = 256.0
_FLOAT_ROUNDING = 2.0**-24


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
        mirror_cost = _MIRROR_COST + _MIRROR_COLUMN_COST * V.shape[1]
        if self.left is self.right and self.formula.cost > mirror_cost:
            return self._dot_by_halves(V)
        return products.multiply(self.formula, self.left, self.right, V, self.threads)

    def _dot_by_halves(self, V: Doubles) -> Doubles:
        """K(X, X) @ V, in which each square below the diagonal also serves for its mirror image."""
        n, out = len(V), np.zeros(V.shape)
        parts = np.split(np.arange(n), range(_SQUARE, n, _SQUARE))
        scratch = np.empty(len(parts[0]) ** 2)
        for number, rows in enumerate(parts):
            for columns in parts[: number + 1]:
                K = scratch[: len(rows) * len(columns)].reshape(len(rows), -1)
                self.part(rows, columns, K)
                out[rows] += products.product(K, V[columns], self.threads)
                if columns is not rows:
                    out[columns] += products.combine_rows(V[rows].T, K, self.threads).T
        return out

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
