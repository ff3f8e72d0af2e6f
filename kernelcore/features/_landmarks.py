"""Features from kernel values against a set of landmarks."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from kernelcore._dask import lazy_on_dask
from kernelcore._kernel_estimator import (
    FEWER_COLUMNS,
    FeatureMap,
    KernelEstimator,
    output_type,
    own_copy,
)
from kernelcore._solve.arrays import Indices, Matrix, as_matrix, row_count, take_rows
from kernelcore._solve.checks import ParameterError, altered, check_choice, check_int
from kernelcore._solve.landmarks import fill_features, inverse_root, pivoted_landmarks
from kernelcore._solve.matrices import fill_matrix, new_matrix
from kernelcore._solve.operator import KernelOperator, StoredOperator, kernel_operator
from kernelcore._solve.operator.multiplying import square_operator
from kernelcore._solve.resources import require_memory, thread_count
from kernelcore._validation import all_or_nothing, fitted_rows


class _LandmarkMap(FeatureMap, KernelEstimator):
    random_state: Any

    def _check_training_samples(self, X: Any) -> Matrix:
        X = self._check_samples(X, reset=True)
        if self.kernel == "precomputed":
            StoredOperator(X, 1).check_symmetric()
        return X

    def _sample(self, name: str, wanted: Any, n: int) -> Indices:
        count = check_int(name, wanted, 1)
        if count > n:
            message = f"{name} is {count}, but there are only {n} samples, so all are used."
            warnings.warn(message, stacklevel=4)
        return check_random_state(self.random_state).permutation(n)[:count].astype(np.int64)

    def _against(self, X: Matrix, name: str, indices: Indices | None) -> KernelOperator:
        """The kernel between checked samples and the landmarks in the attribute `name`."""
        landmarks = fitted_rows(self, name)
        if self.kernel == "precomputed":
            X = X.take(indices, axis=1)
        operator = kernel_operator(self._make_kernel(), X, landmarks, thread_count(self.n_jobs))
        if not 0 < operator.shape[1] == row_count(landmarks if indices is None else indices):
            raise altered(name)
        return operator


class LandmarkFeatures(_LandmarkMap):
    """Kernel values against landmarks: feature j of x is ``k(x, landmarks_[j])``.

    Parameters
    ----------
    landmarks : array-like or int, optional
        The points themselves, or how many training rows to sample. By default, all of them.
    kernel : str or callable, default="rbf"
        A kernel's name, "precomputed", or a function ``k(A, B)`` of two blocks of samples.
    gamma, degree, coef0
        As in `gram`. gamma defaults to ``1 / n_features``.
    random_state : int or RandomState, optional
    n_jobs : int, optional
        Threads. None follows the OpenMP limit.

    Attributes
    ----------
    landmarks_ : ndarray or sparse matrix of shape (n_landmarks, n_features)
    landmark_indices_ : ndarray of shape (n_landmarks,) or None
        Their training rows; None for given points.
    """

    def __init__(
        self,
        landmarks: Any = None,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        gamma: float | None = None,
        *,
        degree: float = 3,
        coef0: float = 1,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.landmarks, self.kernel, self.gamma = landmarks, kernel, gamma
        self.degree, self.coef0 = degree, coef0
        self.random_state, self.n_jobs = random_state, n_jobs

    @property
    def _n_features_out(self) -> int:
        return row_count(self.landmarks_)

    def _block_function(self) -> Callable[[Any, Any], Any]:
        return self.kernel

    @all_or_nothing
    def fit(self, X: Any, y: object = None) -> Self:
        """Choose the landmarks."""
        X = self._check_training_samples(X)
        self.landmark_indices_: Indices | None = None
        if self.landmarks is None:
            self.landmark_indices_ = np.arange(row_count(X))
        elif isinstance(self.landmarks, Integral):
            self.landmark_indices_ = self._sample("landmarks", self.landmarks, row_count(X))
        if self.landmark_indices_ is None:
            self.landmarks_ = own_copy(self._given_points())
        else:
            self.landmarks_ = take_rows(X, self.landmark_indices_)
        if self._make_kernel().restricts_data:
            self._against(X, "landmarks_", self.landmark_indices_)
        return self

    def _given_points(self) -> Matrix:
        points = self.landmarks
        if self.kernel == "precomputed" or np.isscalar(points):
            raise ParameterError(
                "The 'landmarks' parameter must be None, a count or, unless the kernel is "
                f"precomputed, an array of points. Got {type(points).__name__} instead."
            )
        if not hasattr(self, "n_features_in_"):
            if row_count(points) == 0:
                raise ValueError("landmarks is empty.")
            return points
        names = getattr(self, "feature_names_in_", None)
        if names is not None and list(getattr(points, "columns", names)) != list(names):
            raise ValueError("landmarks must have the same columns as X, in the same order.")
        points = as_matrix(points, "landmarks")
        if points.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {self.n_features_in_} features, but landmarks has {points.shape[1]}."
            )
        return points

    @lazy_on_dask
    def transform(self, X: Any) -> NDArray[np.floating]:
        """Return the kernel between each row and each landmark."""
        check_is_fitted(self)
        dtype, X = output_type(X), self._check_samples(X, reset=False)
        operator = self._against(X, "landmarks_", self.landmark_indices_)
        out = new_matrix(operator.shape, dtype, "Use fewer landmarks.")
        return fill_matrix(operator, out)


class Nystroem(_LandmarkMap):
    """Features whose dot products approximate a kernel, from a subset of the training rows.

    With uniform landmarks, the same seed gives scikit-learn's features.

    Parameters
    ----------
    kernel : str or callable, default="rbf"
        A kernel's name, "precomputed", or a function ``k(a, b, **kernel_params)`` of two samples.
        A precomputed matrix has a column for every training row, also in `transform`.
    gamma, coef0, degree, kernel_params
        As in scikit-learn.
    n_components : int, default=100
    landmarks : {"uniform", "pivoted"}, default="uniform"
        "pivoted" is randomly pivoted Cholesky, which favours rows that the others explain badly.
    random_state : int or RandomState, optional
    n_jobs : int, optional
        Threads. None follows the OpenMP limit.

    Attributes
    ----------
    components_, component_indices_, normalization_
        As in scikit-learn: the landmarks, their rows, and their kernel's inverse square root.
    """

    def __init__(
        self,
        kernel: str | Callable[..., Any] = "rbf",
        *,
        gamma: float | None = None,
        coef0: float | None = None,
        degree: float | None = None,
        kernel_params: dict[str, Any] | None = None,
        n_components: int = 100,
        landmarks: str = "uniform",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel, self.gamma, self.coef0, self.degree = kernel, gamma, coef0, degree
        self.kernel_params, self.n_components = kernel_params, n_components
        self.landmarks, self.random_state, self.n_jobs = landmarks, random_state, n_jobs

    @property
    def _n_features_out(self) -> int:
        return len(self.component_indices_)

    def _kernel_settings(self) -> dict[str, Any]:
        defaults = {"gamma": None, "degree": 3, "coef0": 1}
        given = {name: getattr(self, name) for name in defaults if getattr(self, name) is not None}
        if not callable(self.kernel) and self.kernel != "precomputed":
            return defaults | dict(self._kernel_params()) | given
        if given:
            raise ValueError(
                "Don't pass gamma, coef0 or degree to Nystroem with a callable or precomputed "
                "kernel, which would ignore them."
            )
        return defaults

    @all_or_nothing
    def fit(self, X: Any, y: object = None) -> Self:
        """Choose the landmarks and factorise their kernel matrix."""
        pivoted = check_choice("landmarks", self.landmarks, ("uniform", "pivoted")) == "pivoted"
        X = self._check_training_samples(X)
        kernel, threads, n = self._make_kernel(), thread_count(self.n_jobs), row_count(X)
        indices = self._sample("n_components", self.n_components, n)
        count = len(indices)
        require_memory(8 * count * (4 * count + pivoted * n), f"{count:,} landmarks", FEWER_COLUMNS)
        if pivoted:
            random = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
            indices = pivoted_landmarks(square_operator(kernel, X, threads, 0), count, random)
        points = take_rows(X, indices)
        among = points.take(indices, axis=1) if kernel.name == "precomputed" else points
        K = square_operator(kernel, among, threads, 8 * count**2).block()
        self.normalization_ = inverse_root(K, threads)
        self.components_, self.component_indices_ = points, indices
        return self

    @lazy_on_dask
    def transform(self, X: Any) -> NDArray[np.floating]:
        """Return the kernel against the landmarks, times `normalization_`."""
        check_is_fitted(self)
        dtype, X = output_type(X), self._check_samples(X, reset=False)
        operator = self._against(X, "components_", self.component_indices_)
        if self.normalization_.shape != (operator.shape[1],) * 2:
            raise altered("normalization_")
        out = new_matrix(operator.shape, dtype, FEWER_COLUMNS)
        return fill_features(operator, self.normalization_, out)
