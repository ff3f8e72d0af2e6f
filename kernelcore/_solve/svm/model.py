"""A trained SVM as plain arrays, in LIBSVM's layout and with its signs."""

from typing import NamedTuple

import numpy as np

from kernelcore._core.expansion import pair_terms
from kernelcore._solve import storage
from kernelcore._solve.arrays import (
    Doubles,
    Indices,
    Matrix,
    canonical_csr,
    is_sparse,
    row_count,
)
from kernelcore._solve.checks import altered
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.svm import calibration
from kernelcore._solve.svm.expansion import Expansion, Terms, dense_terms

_ENTRIES_AT_ONCE = 2**20
_CENTRED_ROWS = 2048  # at a time, so that the vectors are never copied whole
_FEW_ENTRIES = 2**14  # made dense sooner than SciPy sets up a sparse product


class Model(NamedTuple):
    """With `class_counts`, the outputs are class pairs: the vectors are grouped by class, `coef`
    is (classes - 1, vectors), and a positive score favours the pair's earlier class.
    Without, each row of `coef` is one output."""

    kernel: Kernel
    vectors: Matrix  # for a precomputed kernel, their column numbers
    coef: Doubles
    intercept: Doubles
    class_counts: Indices | None = None
    sigmoids: Doubles | None = None  # (2, outputs): Platt's A and B
    weights: Matrix = None  # (outputs, features), which stand in for a linear kernel's vectors

    def _check(self) -> None:
        """Check that the arrays fit together, since compiled code trusts them."""
        counts = None if self.class_counts is None else self.class_counts.tolist()
        n_vectors = row_count(self.vectors)
        k = 0 if counts is None else len(counts)
        n_outputs = len(self.coef) if counts is None else k * (k - 1) // 2
        if (
            self.coef.shape != (n_outputs if counts is None else k - 1, n_vectors)
            or self.intercept.shape != (n_outputs,)
            or (counts is not None and (min(counts) < 0 or sum(counts) != n_vectors))
            or (self.weights is not None and self.weights.shape[0] != n_outputs)
            or (self.sigmoids is not None and self.sigmoids.shape != (2, n_outputs))
        ):
            raise altered("support_vectors_, n_support_, dual_coef_ and intercept_")

    def terms(self) -> Terms:
        self._check()
        counts = self.class_counts
        return dense_terms(self.coef) if counts is None else pair_terms(self.coef, counts)

    def expansion(self) -> Expansion:
        if self.weights is None:
            return Expansion(self.kernel, self.vectors, self.terms(), self.intercept)
        self._check()
        n = len(self.intercept)
        identity = np.ones(n), np.arange(n, dtype=np.int32), np.arange(n + 1)
        return Expansion(self.kernel, self.weights, identity, self.intercept)

    def linear_weights(self, sums_to_zero: bool) -> Matrix:
        """Each output's weight vector. Where its coefficients sum to zero, the vectors are
        centred first, or a large offset would cancel."""
        values, indices, starts = self.terms()
        vectors, shape = self.vectors, (len(self.intercept), row_count(self.vectors))
        if is_sparse(vectors) and shape[1] * vectors.shape[1] <= _FEW_ENTRIES:
            from scipy.sparse import csr_array

            return csr_array(self._replace(vectors=vectors.toarray()).linear_weights(sums_to_zero))
        centre = storage.find_centre(vectors) if sums_to_zero and shape[1] else None
        if not is_sparse(vectors) and shape[0] * shape[1] <= _ENTRIES_AT_ONCE:
            spread = np.zeros(shape)
            spread[np.arange(shape[0]).repeat(np.diff(starts)), indices] = values
            total = np.zeros((shape[0], vectors.shape[1]))
            for start in range(0, shape[1], _CENTRED_ROWS):
                part = storage.subtract_centre(vectors[start : start + _CENTRED_ROWS], centre)
                total += np.einsum("ov,vf->of", spread[:, start : start + _CENTRED_ROWS], part)
            return total
        from scipy.sparse import csr_array

        vectors = storage.subtract_centre(vectors, centre)
        terms = csr_array((values, indices, starts), shape=shape)
        if not is_sparse(vectors):
            return terms @ vectors
        # SciPy's product takes memory by the column, so leave out the empty ones.
        used, columns = np.unique(vectors.indices, return_inverse=True)
        narrow = terms @ csr_array((vectors.data, columns, vectors.indptr), (shape[1], len(used)))
        arrays = narrow.data, used[narrow.indices], narrow.indptr
        return canonical_csr(csr_array(arrays, shape=(shape[0], vectors.shape[1])))

    def probabilities(self, X: Matrix, threads: int) -> Doubles:
        """(rows, classes), in blocks of rows so that memory does not follow the pairs."""
        assert self.sigmoids is not None
        expansion, n_rows, parts = self.expansion(), row_count(X), []
        step = max(1, _ENTRIES_AT_ONCE // (2 * len(self.intercept)))
        for start in range(0, n_rows, step):
            rows = X if step >= n_rows else X[start : start + step]
            p = calibration.sigmoid(expansion.scores(rows, threads), *self.sigmoids)
            if self.class_counts is None:
                p = np.maximum(p, 1e-300)
                parts.append(p / p.sum(axis=1, keepdims=True))
            else:
                parts.append(calibration.couple(p, len(self.class_counts)))
        return np.concatenate(parts)
