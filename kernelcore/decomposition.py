"""Kernel principal component analysis."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from kernelcore._dask import lazy_on_dask
from kernelcore._kernel_estimator import FeatureMap, KernelEstimator, output_type, own_copy
from kernelcore._solve.arrays import (
    Doubles,
    Matrix,
    aligned_doubles,
    as_matrix,
    is_sparse,
    row_count,
)
from kernelcore._solve.checks import altered, check_bool, check_choice, check_int, check_real
from kernelcore._solve.eigen import Spectrum, leading_eigenpairs, linear_eigenpairs
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.operator.multiplying import product_operator, square_operator
from kernelcore._solve.resources import cache_bytes, thread_count
from kernelcore._solve.ridge import solve_ridge
from kernelcore._solve.storage import find_centre, subtract_centre
from kernelcore._validation import all_or_nothing, fitted_rows
from kernelcore.ridge import rescue_bytes, warn_if_inexact

__all__ = ["KernelPCA"]

# As in scikit-learn, an eigenvalue under this share of the largest counts as zero.
_NEGLIGIBLE, _NEGLIGIBLE_IN_SINGLE = 1e-12, 2e-7


class KernelPCA(FeatureMap, KernelEstimator):
    """Kernel principal component analysis, without the kernel matrix when the data is large.

    Parameters
    ----------
    n_components : int, optional
        By default, every component with a positive eigenvalue.
    kernel : str or callable, default="linear"
        A kernel's name, "precomputed", or a function ``k(a, b, **kernel_params)`` of two samples.
    gamma, degree, coef0, kernel_params
        As in scikit-learn. gamma defaults to ``1 / n_features``.
    alpha : float, default=1.0
        The ridge penalty of the inverse transform.
    fit_inverse_transform : bool, default=False
        Whether to learn a map from components back to samples.
    eigen_solver : {"auto", "dense", "arpack", "randomized"}, default="auto"
        "dense" forces LAPACK. The others all take the quicker of LAPACK and block Lanczos.
    tol : float, default=0
        The relative residual at which Lanczos stops. 0 seeks 1e-8.
    max_iter : int, optional
        A limit on its passes over the kernel.
    iterated_power : int or "auto", default="auto"
        Accepted for compatibility. The residual decides when to stop.
    remove_zero_eig : bool, default=False
        Whether to drop components whose eigenvalue is not positive. Kept ones are all zero.
    random_state : int or RandomState, optional
        Seeds the starting vectors. None is a fixed seed.
    copy_X : bool, default=True
        Whether `X_fit_` is a copy. A precomputed matrix is neither copied nor changed.
    cache_size : float or "auto", default="auto"
        A cap in MB on the kernel matrix that the iteration may keep.
    n_jobs : int, optional
        Threads. None follows the OpenMP limit.

    Attributes
    ----------
    eigenvalues_, eigenvectors_, gamma_, X_fit_, dual_coef_, X_transformed_fit_
        As in scikit-learn.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each eigenvalue over the centred matrix's trace, or over their sum if that is larger,
        as it can be for an indefinite kernel.
    intercept_ : ndarray of shape (n_features,)
        The samples' mean, which `inverse_transform` restores.
    n_iter_ : int
        Passes over the kernel; 1 for a direct solve.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: str | Callable[..., Any] = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        cache_size: float | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.kernel, self.kernel_params = n_components, kernel, kernel_params
        self.gamma, self.degree, self.coef0 = gamma, degree, coef0
        self.alpha, self.fit_inverse_transform = alpha, fit_inverse_transform
        self.eigen_solver, self.tol, self.max_iter = eigen_solver, tol, max_iter
        self.iterated_power, self.remove_zero_eig = iterated_power, remove_zero_eig
        self.random_state, self.copy_X = random_state, copy_X
        self.cache_size, self.n_jobs = cache_size, n_jobs

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    @all_or_nothing
    def fit(self, X: Any, y: object = None) -> Self:
        """Find the components of X."""
        inverse = check_bool("fit_inverse_transform", self.fit_inverse_transform)
        trim = check_bool("remove_zero_eig", self.remove_zero_eig) or self.n_components is None
        copy = check_bool("copy_X", self.copy_X) and self.kernel != "precomputed"
        alpha = check_real("alpha", self.alpha, 0, ends="[)")
        rounded = self.kernel == "precomputed" and output_type(X) is np.float32
        X = self._check_samples(X, reset=True)
        if inverse and (self.kernel == "precomputed" or not hasattr(self, "n_features_in_")):
            raise ValueError(
                "Cannot fit_inverse_transform with a precomputed kernel, "
                "or with samples that are not rows of numbers."
            )
        if inverse and is_sparse(X):
            raise NotImplementedError("fit_inverse_transform needs dense samples: use X.toarray().")
        kernel = self._make_kernel()
        # Centring cancels a shift of the linear kernel's data, along with its digits.
        origin = find_centre(X) if kernel.name == "linear" else None
        self._origin = origin if origin is not None and origin.any() else None
        spectrum = self._decompose(kernel, subtract_centre(X, self._origin))

        values = spectrum.values
        values[values < (_NEGLIGIBLE_IN_SINGLE if rounded else _NEGLIGIBLE) * values[0]] = 0
        kept = slice(np.count_nonzero(values) if trim else None)
        self.eigenvalues_ = values[kept]
        self.eigenvectors_ = np.ascontiguousarray(spectrum.vectors[:, kept])
        self.explained_variance_ratio_ = values[kept] / (max(spectrum.trace, values.sum()) or 1)
        self._means, self.gamma_, self.n_iter_ = spectrum.means, kernel.gamma, spectrum.passes or 1
        self.X_fit_ = own_copy(X) if copy else X
        for name in ("dual_coef_", "intercept_", "X_transformed_fit_"):
            self.__dict__.pop(name, None)
        if inverse:
            self._fit_inverse(kernel, X, alpha)
        return self

    def _decompose(self, kernel: Kernel, X: Matrix) -> Spectrum:
        solvers = ("auto", "dense", "arpack", "randomized")
        dense = check_choice("eigen_solver", self.eigen_solver, solvers) == "dense"
        tol, cache = check_real("tol", self.tol, 0, ends="[)"), cache_bytes(self.cache_size)
        max_passes = None if self.max_iter is None else check_int("max_iter", self.max_iter, 1)
        if self.iterated_power != "auto":
            check_int("iterated_power", self.iterated_power, 0)
        seed = 0
        if self.random_state is not None:
            seed = check_random_state(self.random_state).randint(2**31 - 1)
        n = row_count(X)
        count = min(n, X.shape[1]) if kernel.name == "linear" else n
        rank, threads = count, thread_count(self.n_jobs)
        if self.n_components is not None:
            count = min(n, check_int("n_components", self.n_components, 1))
        operator = square_operator(kernel, X, threads, cache)
        thin = kernel.name == "linear" and not is_sparse(X) and 2 * rank <= n
        if thin and count <= rank <= 400 + 8 * count:
            return linear_eigenpairs(X, count, threads)
        spectrum = leading_eigenpairs(operator, count, cache, dense, tol, max_passes, seed)
        if spectrum.residual:
            warnings.warn(
                f"The eigenvectors' relative residual is still {spectrum.residual:.2g} after "
                f"{spectrum.passes} passes. Raise max_iter, or use eigen_solver='dense'.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return spectrum

    def _fit_inverse(self, kernel: Kernel, X: Matrix, alpha: float) -> None:
        self.X_transformed_fit_ = self.eigenvectors_ * np.sqrt(self.eigenvalues_)
        self.intercept_, self.dual_coef_ = X.mean(axis=0), np.zeros_like(X)
        if len(self.eigenvalues_) == 0:
            return
        cache, threads = cache_bytes(self.cache_size), thread_count(self.n_jobs)
        fit = solve_ridge(
            square_operator(_signed(kernel), self.X_transformed_fit_, threads, cache),
            X - self.intercept_,
            np.full(X.shape[1], alpha),
            np.ones(len(X)),
            cache,
            rescue_bytes=rescue_bytes(self.cache_size),
        )
        warn_if_inexact(fit)
        self.dual_coef_ = fit.coef

    def fit_transform(self, X: Any, y: object = None) -> NDArray[np.floating]:
        """Fit, and return the components of X, which takes no more kernel values."""
        self.fit(X)
        return (self.eigenvectors_ * np.sqrt(self.eigenvalues_)).astype(output_type(X), copy=False)

    @lazy_on_dask
    def transform(self, X: Any) -> NDArray[np.floating]:
        """Project samples on the components."""
        check_is_fitted(self)
        dtype, X = output_type(X), self._check_samples(X, reset=False)
        if self.eigenvectors_.shape != (row_count(self.X_fit_), len(self.eigenvalues_)):
            raise altered("X_fit_, eigenvectors_ and eigenvalues_")
        if len(self.eigenvalues_) == 0:
            return np.empty((row_count(X), 0), dtype)
        roots = np.sqrt(self.eigenvalues_)
        axes: Doubles = self.eigenvectors_ / np.where(roots > 0, roots, np.inf)
        # Axes that sum to zero centre the new rows' kernel values for free.
        axes -= axes.mean(axis=0)
        X = subtract_centre(X, self._origin)
        known = subtract_centre(fitted_rows(self, "X_fit_"), self._origin)
        operator = product_operator(self._make_kernel(), X, known, thread_count(self.n_jobs))
        offsets = np.einsum("i,ij->j", self._means, axes)
        return (operator.dot(axes) - offsets).astype(dtype, copy=False)

    @lazy_on_dask
    def inverse_transform(self, X: Any) -> NDArray[np.floating]:
        """Map components back to approximate samples. Needs ``fit_inverse_transform=True``."""
        if not hasattr(self, "dual_coef_"):
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True.")
        dtype, Z = output_type(X), as_matrix(X, "X")
        known = aligned_doubles(self.X_transformed_fit_)
        if known.ndim != 2 or self.dual_coef_.shape != (len(known), self.n_features_in_):
            raise altered("X_transformed_fit_ and dual_coef_")
        if Z.shape[1] != known.shape[1]:
            raise ValueError(f"X has {Z.shape[1]} components, but the fit has {known.shape[1]}.")
        kernel = _signed(self._make_kernel())
        operator = product_operator(kernel, Z, known, thread_count(self.n_jobs))
        return (operator.dot(self.dual_coef_) + self.intercept_).astype(dtype, copy=False)


def _signed(kernel: Kernel) -> Kernel:
    """The kernel between components. They can be negative, which chi-squared does not allow."""
    return kernel._replace(name="rbf") if kernel.name in ("chi2", "additive_chi2") else kernel
