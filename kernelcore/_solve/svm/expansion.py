"""The kernel expansion, which is the one predictor of every SVM."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kernelcore._core import gram, survey
from kernelcore._core.expansion import Evaluator
from kernelcore._core.samples import Formula
from kernelcore._solve.arrays import Doubles, Indices, Matrix, is_sparse, offsets, row_count
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.operator import (
    CallableOperator,
    KernelOperator,
    StoredOperator,
    TiledOperator,
)
from kernelcore._solve.storage import dense_samples

Terms: TypeAlias = tuple[NDArray[Any], NDArray[np.int32], Indices]  # CSR of (outputs, vectors)

# For this few rows, centring and packing the vectors would cost more than the kernel values.
_FEW_ROWS = 8
_SINGLE_ROWS = 128  # from here, single precision repays its preparation
_DOUBLE_MARGIN = 2.0**-20  # of single precision's: 2**-29, with room for other layouts
_DIRECT_KERNELS = ("rbf", "laplacian", "poly", "sigmoid", "linear")
_OVERFLOW = "X holds values so large that the kernel overflows."


def dense_terms(coef: Doubles) -> Terms:
    """The terms of an (outputs, vectors) array."""
    if len(coef) == 1 and np.count_nonzero(coef) == coef.size:
        return coef[0], np.arange(coef.size, dtype=np.int32), np.array([0, coef.size])
    outputs, vectors = coef.nonzero()
    counts = np.bincount(outputs, minlength=len(coef))
    return coef[outputs, vectors], vectors.astype(np.int32), offsets(counts)


class Expansion(NamedTuple):
    """Output o is the sum of terms[o, j] * K(x, vectors[j]), plus intercept[o].

    For a precomputed kernel, `vectors` holds the numbers of their columns.
    """

    kernel: Kernel
    vectors: Matrix
    terms: Terms
    intercept: Doubles

    def negated(self) -> "Expansion":
        values, indices, starts = self.terms
        return Expansion(self.kernel, self.vectors, (-values, indices, starts), -self.intercept)

    def scores(self, X: Matrix, threads: int) -> Doubles:
        """(rows, outputs), in double precision."""
        scores = _joined([each.scores() for each in self._evaluators(X, threads)])
        if not survey.all_finite(scores.reshape(-1), threads):
            raise ValueError(_OVERFLOW)
        return scores

    def votes(self, X: Matrix, n_classes: int, threads: int, confidence: bool = False) -> Doubles:
        """(rows, classes), the outputs being class pairs; see Evaluator.tally."""
        parts = []
        for evaluator in self._evaluators(X, threads):
            votes, overflows = evaluator.tally(n_classes, confidence)
            if np.count_nonzero(overflows):
                raise ValueError(_OVERFLOW)
            parts.append(votes)
        return _joined(parts)

    def winners(self, X: Matrix, n_classes: int, threads: int) -> NDArray[np.intp]:
        """The class with most votes, the earliest in a tie.

        It is the class that the scores of the same batch give, to their last bit.
        """
        votes = None
        if row_count(X) >= _SINGLE_ROWS and self._is_tiled() and self.kernel.name != "linear":
            votes = self._quick_votes(X, n_classes, threads)
        return (self.votes(X, n_classes, threads) if votes is None else votes).argmax(axis=1)

    def _quick_votes(self, X: Matrix, n_classes: int, threads: int) -> Doubles | None:
        """Votes in single precision, redone in double for rows whose winner rounding could change.

        None if single precision cannot serve, or if a row is so near a tie that even in double
        its winner could depend on the batch.
        """
        operator = TiledOperator(self.kernel, X, self.vectors, threads)
        rounding = operator.single_rounding()
        values, indices, starts = self.terms
        if rounding is None or not 1e-12 < np.abs(values).max(initial=0) < 1e12:
            return None
        errors = np.append(0, np.cumsum(np.abs(values) * rounding[indices]))
        margins = errors[starts[1:]] - errors[starts[:-1]] + 1e-12 * errors[-1]
        norms = gram.norms(operator.formula, operator.left, threads)
        row_scale = np.where(norms < 1e30, operator.magnitudes(norms), np.inf)
        evaluator = self._evaluator(operator, (values.astype(np.float32), indices, starts))
        votes, unsure = evaluator.tally(n_classes, False, margins, row_scale)
        if unsure.any():
            evaluator = self._evaluator(
                TiledOperator(self.kernel, X[unsure], self.vectors, threads), self.terms
            )
            votes[unsure], tied = evaluator.tally(
                n_classes, False, margins * _DOUBLE_MARGIN, row_scale[unsure]
            )
            if tied.any():
                return None
        return votes

    def _is_tiled(self) -> bool:
        return self.kernel.name not in ("precomputed", "callable") and row_count(self.vectors) > 0

    def _evaluator(self, operator: KernelOperator, terms: Terms) -> Evaluator:
        columns = None
        if isinstance(operator, StoredOperator):
            given = self.kernel.name == "precomputed"
            columns = self.vectors if given else np.arange(operator.shape[1])
        return Evaluator(
            operator.formula,
            operator.right,
            operator.left,
            terms,
            self.intercept,
            columns,
            False,
            operator.threads,
        )

    def _evaluators(self, X: Matrix, threads: int) -> Iterator[Evaluator]:
        """Evaluators for consecutive blocks of rows."""
        kernel, vectors = self.kernel, self.vectors
        if self._is_tiled():
            few = X.shape[0] <= _FEW_ROWS and kernel.name in _DIRECT_KERNELS
            if few and not (is_sparse(X) or is_sparse(vectors)):
                formula = _uncentred_formula(kernel, X.shape[1])
                samples = dense_samples(vectors), dense_samples(X)
                yield Evaluator(formula, *samples, self.terms, self.intercept, None, True, threads)
            else:
                operator = TiledOperator(kernel, X, vectors, threads, False if few else None)
                yield self._evaluator(operator, self.terms)
        elif kernel.name == "precomputed":
            yield self._evaluator(StoredOperator(X, threads), self.terms)
        elif row_count(vectors) == 0:
            yield self._evaluator(StoredOperator(np.empty((row_count(X), 0)), threads), self.terms)
        else:
            for _, block in CallableOperator(kernel, X, vectors, threads).row_blocks():
                yield self._evaluator(StoredOperator(block, threads), self.terms)


@lru_cache(maxsize=64)
def _uncentred_formula(kernel: Kernel, n_features: int) -> Formula:
    row = np.empty((1, n_features))
    return TiledOperator(kernel, row, row, 1, centred=False).formula


def _joined(parts: list[Doubles]) -> Doubles:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
