"""What every kernel operator offers, and the simplest one: a matrix in memory."""

from abc import ABC, abstractmethod

import numpy as np

from kernelcore._core import survey
from kernelcore._core.samples import Formula, Samples
from kernelcore._solve import products, storage
from kernelcore._solve.arrays import (
    Doubles,
    Indices,
)

# Costs of one kernel value, in multiplications. The solver plans its caching by them.
_LOOKUP_COST, _COSTLY = 30, 200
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


class StoredOperator(KernelOperator):
    """A kernel matrix in memory. It is never copied."""

    def __init__(self, K: Doubles, threads: int, owned: bool = False) -> None:
        self.K, self.shape, self.threads = K, K.shape, threads
        self.left = self.right = storage.dense_samples(K)
        self.formula = Formula("lookup", "identity", _LOOKUP_COST)
        self.held_bytes = K.nbytes if owned else 0

    def block(self, out: Doubles | None = None) -> Doubles:
        return deliver(self.K, out)

    def part(
        self, rows: Indices, columns: Indices | None = None, out: Doubles | None = None
    ) -> Doubles:
        return deliver(self.K[rows] if columns is None else self.K[np.ix_(rows, columns)], out)

    def diagonal(self) -> Doubles:
        return self.K.diagonal().copy()

    def dot(self, V: Doubles) -> Doubles:
        if self.shape[0] < 300 or V.size > 2**20:
            return self.K @ V
        return products.product(self.K, V, self.threads)

    def check_symmetric(self, numbers: Indices | None = None) -> None:
        """Refuse a training matrix that is not square, or asymmetric beyond rounding.

        `numbers` are those of its rows, if it is part of a larger matrix.
        """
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
            i, j = (row, column) if numbers is None else numbers[[row, column]]
            raise ValueError(
                f"The kernel matrix is not symmetric: K[{i}, {j}] is "
                f"{self.K[row, column]:.6g} but K[{j}, {i}] is {self.K[column, row]:.6g}. "
                "Give rows and columns the same samples in the same order, or use (K + K.T) / 2."
            )


def deliver(values: Doubles, out: Doubles | None) -> Doubles:
    if out is None:
        return values
    out[...] = values
    return out
