"""What KernelPCA, KernelRidge and the feature maps share: kernels and samples from parameters."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from kernelcore._parameters import with_kernel_tags
from kernelcore._solve.arrays import Doubles, Matrix, is_sparse
from kernelcore._solve.checks import refusal
from kernelcore._solve.kernel import Kernel, make_kernel
from kernelcore._solve.operator.degree import with_degree
from kernelcore._solve.resources import thread_count
from kernelcore._validation import check_samples

FEWER_COLUMNS = "Lower n_components, or take fewer rows at a time."


def _call_on_pairs(function: Callable[..., Any], A: Matrix, B: Matrix) -> Doubles:
    """A block of values from a function of two samples; half of them, if A is B."""
    left, right = (
        [M[[row]] for row in range(M.shape[0])] if is_sparse(M) else list(M) for M in (A, B)
    )
    values = np.empty((len(left), len(right)))
    for row, a in enumerate(left):
        start = row if A is B else 0
        results = [function(a, b) for b in right[start:]]
        if is_sparse(results[0]):
            results = [result.toarray() for result in results]
        if np.size(results[0]) != 1:
            raise ValueError(
                "The kernel k(a, b) must return one number for two samples, "
                f"but it returned shape {np.shape(results[0])}."
            )
        values[row, start:] = np.ravel(results)
        if A is B:
            values[start:, row] = values[row, start:]
    return values


def output_type(X: Any) -> type[np.floating]:
    """float32 for float32 input, and otherwise float64."""
    types = set(getattr(X, "dtypes", ())) if hasattr(X, "columns") else None
    single = all(each == np.float32 for each in types or [getattr(X, "dtype", None)])
    return np.float32 if single else np.float64


def own_copy(X: Matrix) -> Matrix:
    return X.copy() if hasattr(X, "copy") else list(X)


class KernelEstimator(BaseEstimator):
    """An estimator with the kernel parameters of scikit-learn's ``pairwise_kernels``."""

    kernel: Any
    gamma: float | None
    degree: Any
    coef0: Any
    n_jobs: int | None

    def __sklearn_tags__(self) -> Tags:
        return with_kernel_tags(super().__sklearn_tags__(), self.kernel)

    def _kernel_settings(self) -> dict[str, Any]:
        return {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}

    def _kernel_params(self) -> Mapping[str, Any]:
        params = getattr(self, "kernel_params", None)
        if not (params is None or isinstance(params, Mapping)):
            raise refusal("kernel_params", "a dict or None", params)
        return params or {}

    def _block_function(self) -> Callable[[Any, Any], Any]:
        """The user's callable, as a function of two blocks."""
        params = self._kernel_params()
        return partial(_call_on_pairs, partial(self.kernel, **params) if params else self.kernel)

    def _make_kernel(self) -> Kernel:
        """The kernel, once the number of features is known."""
        settings = self._kernel_settings()
        gamma = settings["gamma"]
        if gamma is None:
            gamma = 1.0 if self.kernel == "chi2" else 1 / getattr(self, "n_features_in_", 1)
        chosen = self._block_function() if callable(self.kernel) else self.kernel
        return with_degree(make_kernel(chosen, gamma, coef0=settings["coef0"]), settings["degree"])

    def _check_samples(self, X: Any, reset: bool) -> Matrix:
        """Finite doubles or CSR. A callable kernel also takes a list of any other objects."""
        threads = thread_count(self.n_jobs)
        if not callable(self.kernel):
            return check_samples(self, X, make_kernel(self.kernel).name, reset, threads)
        X = check_samples(self, X, "callable", reset, threads)
        if hasattr(self, "n_features_in_"):
            return check_samples(self, X, "linear", reset, threads)
        return X.to_numpy() if hasattr(X, "to_numpy") else X


class FeatureMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    """A transformer with named outputs that returns float32 for float32 input."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags
