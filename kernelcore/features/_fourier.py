"""Random Fourier features."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from kernelcore._dask import lazy_on_dask
from kernelcore._kernel_estimator import FEWER_COLUMNS, FeatureMap, output_type
from kernelcore._solve.checks import altered, check_choice, check_int
from kernelcore._solve.fourier import fill_from_wide_rows, fill_waves, is_wide
from kernelcore._solve.kernel import Kernel, resolve_gamma
from kernelcore._solve.matrices import new_matrix
from kernelcore._solve.resources import require_memory, thread_count
from kernelcore._validation import all_or_nothing, check_samples, is_plain


class RBFSampler(FeatureMap, BaseEstimator):
    """Random features whose dot products approximate the RBF kernel.

    The same seed gives scikit-learn's features.

    Parameters
    ----------
    gamma : float or "scale", default=1.0
        The kernel is ``exp(-gamma * |x - y|^2)``. "scale" is ``1 / (n_features * X.var())``.
    n_components : int, default=100
    random_state : int or RandomState, optional
    n_jobs : int, optional
        Threads. None follows the OpenMP limit.

    Attributes
    ----------
    random_weights_ : ndarray of shape (n_features, n_components)
    random_offset_ : ndarray of shape (n_components,)
    """

    def __init__(
        self,
        *,
        gamma: float | str = 1.0,
        n_components: int = 100,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.gamma, self.n_components = gamma, n_components
        self.random_state, self.n_jobs = random_state, n_jobs

    @property
    def _n_features_out(self) -> int:
        return len(self.random_offset_)

    @all_or_nothing
    def fit(self, X: Any, y: object = None) -> Self:
        """Draw the frequencies and phases."""
        count, threads = check_int("n_components", self.n_components, 1), thread_count(self.n_jobs)
        if isinstance(self.gamma, str):
            check_choice("gamma", self.gamma, ("scale",))
        dtype, X = output_type(X), check_samples(self, X, "rbf", True, threads)
        n, d = X.shape
        require_memory(8 * d * count, f"{count:,} frequencies of {d:,} features", FEWER_COLUMNS)
        gamma = resolve_gamma(Kernel("rbf"), self.gamma, X, np.ones(n), threads).gamma
        random = check_random_state(self.random_state)
        frequencies = random.normal(0, np.sqrt(2 * gamma), (d, count))
        self.random_weights_ = frequencies.astype(dtype, copy=False)
        self.random_offset_ = random.uniform(0, 2 * np.pi, count).astype(dtype, copy=False)
        return self

    @lazy_on_dask
    def transform(self, X: Any) -> NDArray[np.floating]:
        """Return ``sqrt(2 / n_components) * cos(X @ random_weights_ + random_offset_)``."""
        check_is_fitted(self)
        threads = thread_count(self.n_jobs)
        dtype, waves = output_type(X), (self.random_weights_, self.random_offset_)
        if self.random_weights_.shape != (self.n_features_in_, *self.random_offset_.shape):
            raise altered("random_weights_ and random_offset_")
        if type(X) is np.ndarray and is_plain(self, X, reset=False) and is_wide(X, waves[0]):
            out = new_matrix((len(X), self._n_features_out), dtype, FEWER_COLUMNS)
            if fill_from_wide_rows(X, *waves, out):
                return out
        X = check_samples(self, X, "rbf", False, threads)
        out = new_matrix((X.shape[0], self._n_features_out), dtype, FEWER_COLUMNS)
        return fill_waves(X, *waves, out, threads)
