"""What the two models share: reading the rows, choosing landmarks, and scoring."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelcore._dask import is_dask_array, with_known_rows
from kernelcore._parameters import with_kernel_tags
from kernelcore._solve.arrays import Doubles, Matrix, as_matrix
from kernelcore._solve.checks import check_int
from kernelcore._solve.kernel import Kernel, choose_gamma, make_kernel
from kernelcore._solve.nystroem.basis import TOO_LARGE, Basis, Landmarks, make_basis
from kernelcore._solve.nystroem.rows import Rows, Shard, sum_moments
from kernelcore._solve.resources import require_memory, thread_count
from kernelcore._validation import check_samples

_COPIED_VALUES = 2**18  # a smaller array may be converted whole
_SQUARES = 4  # matrices of landmarks by landmarks that a fit holds


def _is_read_in_blocks(X: Any) -> bool:
    large = type(X) in (np.ndarray, np.memmap) and X.size > _COPIED_VALUES
    return (large or is_dask_array(X)) and X.ndim == 2 and X.dtype.kind in "fiub"


class LandmarkModel(BaseEstimator):
    kernel: str | Callable[[Any, Any], Any]
    degree: int
    gamma: float | str
    coef0: float
    n_components: int
    random_state: Any
    n_jobs: int | None
    dual_coef_: Doubles
    intercept_: Any

    def __sklearn_tags__(self) -> Tags:
        return with_kernel_tags(super().__sklearn_tags__(), self.kernel)

    def _kernel(self, gamma: float = 1.0) -> Kernel:
        return make_kernel(self.kernel, gamma, self.degree, self.coef0)

    def _check_samples(self, X: Any, reset: bool) -> Matrix:
        """A large array stays where it is: its blocks are converted and checked when read."""
        if is_dask_array(X):
            X = with_known_rows(X)
            if not _is_read_in_blocks(X) or 0 in X.shape:
                raise ValueError(f"X must be a non-empty 2D array of real numbers. Got {X!r}.")
        if not _is_read_in_blocks(X):
            return check_samples(self, X, self._kernel().name, reset, thread_count(self.n_jobs))
        validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _rows(self, X: Matrix, targets: NDArray[Any], weights: Doubles) -> Rows:
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(
                "Precomputed matrix must be a square matrix. "
                f"Input is a {X.shape[0]}x{X.shape[1]} matrix."
            )
        threads = thread_count(self.n_jobs)
        if not is_dask_array(X):
            return Shard(np.asarray(X) if type(X) is np.memmap else X, targets, weights, threads)
        from kernelcore.approximate._chunks import ChunkedRows

        return ChunkedRows(X, targets, weights, threads)

    def _fit_basis(self, rows: Rows, constant: float) -> tuple[Basis, Callable[[Doubles], Doubles]]:
        """Choose the landmarks. Also return a function from the basis's coefficients to theirs."""
        weights, wanted = rows.weights, check_int("n_components", self.n_components, 1)
        order = check_random_state(self.random_state).permutation(len(weights))
        indices = (order if weights.all() else order[weights[order] > 0])[:wanted].astype(np.int64)
        count, kernel = len(indices), self._kernel()
        require_memory(8 * _SQUARES * count**2, f"{count:,} landmarks", "Lower n_components.")
        points = rows.take(indices, indices if kernel.name == "precomputed" else None)
        points = points if kernel.name == "callable" else as_matrix(points, "X")
        kernel = choose_gamma(
            kernel, self.gamma, points, lambda pivot: rows.sum(sum_moments, weights.sum(), pivot)[0]
        )
        basis, used = make_basis(Landmarks(kernel, points, indices), constant, rows.threads)
        self.components_ = np.empty((0, 0)) if kernel.name == "precomputed" else points
        self.component_indices_, self.gamma_ = indices, float(kernel.gamma)

        def spread(coef: Doubles) -> Doubles:
            full = np.zeros((count, coef.shape[1]))
            full[used] = coef
            return full

        return basis, spread

    def _coefficients(self) -> Doubles:
        """`dual_coef_` with a row for each landmark."""
        raise NotImplementedError

    def _scores(self, X: Any) -> Doubles:
        if not hasattr(self, "dual_coef_"):
            check_is_fitted(self, "dual_coef_")
        X, coef = self._check_samples(X, reset=False), self._coefficients()
        kernel, points = self._kernel(self.gamma_), self.components_
        if kernel.name not in ("precomputed", "callable"):
            points = as_matrix(points, "components_")
            if points.shape != (len(coef), X.shape[1]):
                raise ValueError("The model's components_ and dual_coef_ do not fit together.")
        landmarks = Landmarks(kernel, points, self.component_indices_)
        with np.errstate(over="ignore", invalid="ignore"):
            scores = landmarks.scores(X, coef, thread_count(self.n_jobs)) + self.intercept_
        if not np.isfinite(scores).all():
            raise ValueError(TOO_LARGE)
        return scores
