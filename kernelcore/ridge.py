"""Kernel ridge regression."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import LinAlgWarning
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from kernelcore._dask import lazy_on_dask
from kernelcore._kernel_estimator import KernelEstimator, own_copy
from kernelcore._solve.arrays import Doubles, as_matrix, is_sparse, row_count
from kernelcore._solve.checks import (
    ParameterError,
    altered,
    check_bool,
    check_choice,
    check_int,
    check_real,
    check_weights,
)
from kernelcore._solve.operator.multiplying import product_operator, square_operator
from kernelcore._solve.resources import cache_bytes, memory_limit, require_memory, thread_count
from kernelcore._solve.ridge import RidgeFit, solve_ridge
from kernelcore._solve.storage import find_centre, subtract_centre
from kernelcore._validation import all_or_nothing, check_targets, fitted_rows

__all__ = ["KernelRidge"]


def check_ridge_targets(estimator: Any, y: Any, n_samples: int) -> Doubles:
    """Return finite targets of shape (n_samples,) or (n_samples, n_targets)."""
    y = y if y is None else np.asarray(y.toarray() if is_sparse(y) else y)
    if y is None or y.ndim != 2:
        return check_targets(estimator, y, n_samples, np.float64)
    y = as_matrix(y, "y")
    check_targets(estimator, y[:, 0], n_samples)
    return y


def check_alphas(alpha: Any, n_targets: int) -> Doubles:
    """Return one penalty for each target."""
    alphas = [check_real("alpha", each, 0, ends="[)") for each in np.ravel(alpha).tolist()]
    if len(alphas) not in (1, n_targets):
        raise ParameterError(f"alpha has {len(alphas)} values, but y has {n_targets} targets.")
    return np.resize(alphas, n_targets)


def rescue_bytes(cache_size: float | str) -> int:
    """How large a matrix a stalled iteration may store. A number of MB remains a hard cap."""
    return memory_limit() // 4 if cache_size == "auto" else 0


def warn_if_inexact(fit: RidgeFit) -> None:
    if fit.residual:
        warnings.warn(
            f"The ridge system's relative residual is still {fit.residual:.2g} after {fit.passes} "
            "passes. Raise alpha, cache_size or max_iter, or scale the data.",
            ConvergenceWarning,
            stacklevel=4,
        )
    if fit.singular:
        message = "The ridge system is singular, so this is its least-squares solution."
        warnings.warn(message, LinAlgWarning, stacklevel=4)


class KernelRidge(MultiOutputMixin, RegressorMixin, KernelEstimator):
    """Kernel ridge regression, without the kernel matrix when the data is large.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1
        The penalty.
    kernel : str or callable, default="linear"
        A kernel's name, "precomputed", or a function ``k(a, b, **kernel_params)`` of two samples.
    gamma, degree, coef0, kernel_params
        As in scikit-learn. gamma defaults to ``1 / n_features``.
    fit_intercept : bool, default=False
        Whether to fit an unpenalised intercept.
    solver : {"auto", "cholesky", "cg"}, default="auto"
        "auto" takes the quicker, and turns to Cholesky if conjugate gradients stall.
    tol : float, default=1e-10
        The relative residual at which conjugate gradients stop.
    max_iter : int, optional
        A limit on their passes over the kernel.
    cache_size : float or "auto", default="auto"
        A cap in MB on the stored kernel matrix and the preconditioner.
    n_jobs : int, optional
        Threads. None follows the OpenMP limit.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
    intercept_ : float or ndarray of shape (n_targets,)
    X_fit_ : ndarray or sparse matrix
        The training samples.
    n_iter_ : int
        Passes over the kernel; 1 for a direct solve.
    """

    def __init__(
        self,
        alpha: float | ArrayLike = 1,
        *,
        kernel: str | Callable[..., Any] = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        solver: str = "auto",
        tol: float = 1e-10,
        max_iter: int | None = None,
        cache_size: float | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha, self.kernel, self.kernel_params = alpha, kernel, kernel_params
        self.gamma, self.degree, self.coef0 = gamma, degree, coef0
        self.fit_intercept, self.solver, self.tol = fit_intercept, solver, tol
        self.max_iter, self.cache_size, self.n_jobs = max_iter, cache_size, n_jobs

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to one target or several. A weight of k counts as k copies of its row."""
        solver = check_choice("solver", self.solver, ("auto", "cholesky", "cg"))
        X = self._check_samples(X, reset=True)
        n, cache = row_count(X), cache_bytes(self.cache_size)
        y = check_ridge_targets(self, y, n)
        Y = y.reshape(n, -1)
        if solver == "cholesky":
            require_memory(8 * n * n, f"Cholesky on {n:,} rows", "Use solver='auto'.")
        kernel, free = self._make_kernel(), check_bool("fit_intercept", self.fit_intercept)
        # The intercept absorbs a shift of the linear kernel's data, which would cost digits.
        self._origin = find_centre(X) if free and kernel.name == "linear" else None
        shifted = subtract_centre(X, self._origin)
        fit = solve_ridge(
            alphas=check_alphas(self.alpha, Y.shape[1]),
            weights=check_weights(sample_weight, n),
            fit_intercept=free,
            tol=check_real("tol", self.tol, 0, 1),
            max_passes=None if self.max_iter is None else check_int("max_iter", self.max_iter, 1),
            operator=square_operator(kernel, shifted, thread_count(self.n_jobs), cache),
            Y=Y,
            cache_bytes=cache,
            solver=solver,
            rescue_bytes=rescue_bytes(self.cache_size),
        )
        warn_if_inexact(fit)
        self.dual_coef_ = fit.coef.reshape(y.shape)
        self._offset = intercept = fit.intercept
        if self._origin is not None:
            intercept = intercept - self._origin @ (shifted.T @ fit.coef)
        self.intercept_ = float(intercept[0]) if y.ndim == 1 else intercept
        # The model must not change when the caller's array does. A precomputed one is not read.
        self.X_fit_ = X if self.kernel == "precomputed" else own_copy(X)
        self.n_iter_ = max(fit.passes, 1)
        return self

    @lazy_on_dask
    def predict(self, X: Any) -> Doubles:
        """Return shape (n_samples,) or (n_samples, n_targets), as y had."""
        check_is_fitted(self)
        X = subtract_centre(self._check_samples(X, reset=False), self._origin)
        known = subtract_centre(fitted_rows(self, "X_fit_"), self._origin)
        if row_count(known) != len(self.dual_coef_):
            raise altered("X_fit_ and dual_coef_")
        operator = product_operator(self._make_kernel(), X, known, thread_count(self.n_jobs))
        scores = operator.dot(self.dual_coef_.reshape(len(self.dual_coef_), -1)) + self._offset
        return scores[:, 0] if self.dual_coef_.ndim == 1 else scores
