"""What the five SVM estimators share: parameters in, fitted attributes out, and back to a Model."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kernelcore._parameters import is_verbose, with_kernel_tags
from kernelcore._solve.arrays import (
    Doubles,
    Indices,
    Matrix,
    aligned_doubles,
    canonical_csr,
    is_sparse,
    row_count,
)
from kernelcore._solve.checks import altered, check_bool, check_int, check_real, check_weights
from kernelcore._solve.kernel import RECIPES, Kernel, make_kernel, resolve_gamma
from kernelcore._solve.progress import progress_bar
from kernelcore._solve.resources import cache_bytes, thread_count
from kernelcore._solve.svm.model import Model
from kernelcore._solve.svm.session import Limits
from kernelcore._solve.svm.train import Fit, Start
from kernelcore._validation import check_samples, fitted_rows

KernelChoice: TypeAlias = str | Callable[[Any, Any], Any]

SHARED_PARAMETERS = """kernel : str or callable, default="rbf"
        "linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "additive_chi2", "cosine",
        "tanimoto", "precomputed", or a function ``k(A, B)`` of two blocks of samples.
    degree, gamma, coef0
        The kernel's parameters. gamma is a number, "scale" or "auto".
    tol : float, default=1e-3
        The fit ends when the KKT gap over all rows, in float64, is under this.
    shrinking : bool, default=True
        Whether to set aside rows that are unlikely to matter. It affects only the time.
    cache_size : float or "auto", default="auto"
        A cap on stored kernel values in MB, over all threads. "auto" allows the smaller of
        2 GB and a quarter of the memory.
    verbose : bool, default=False
        Show a progress bar with the gap.
    max_iter : int, default=-1
        A limit on the SMO steps of each binary problem, or -1 for none.
    max_time : float, optional
        A limit on the fit, in seconds. Either limit leaves a usable model, with a warning.
    warm_start : bool, default=False
        Start from the previous fit's solution, if it had as many rows and the same classes.
    n_jobs : int, optional
        Threads. None follows the OpenMP limit."""

SHARED_ATTRIBUTES = """support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_
        As in scikit-learn, as are n_iter_, fit_status_, shape_fit_ and n_features_in_.
    kkt_gap_ : float
        The final gap; the largest, if there are several binary problems.
    objective_ : float
        The minimised dual objective, summed over the binary problems.
    fit_stats_ : dict
        Counts of rounds, kernel values computed, and rows found or not found in the cache."""


def documented(cls: Any) -> Any:
    """Fill the shared parameters and attributes into a class's docstring."""
    if cls.__doc__:
        cls.__doc__ = cls.__doc__.format(parameters=SHARED_PARAMETERS, attributes=SHARED_ATTRIBUTES)
    return cls


class BaseSVM(BaseEstimator):
    kernel: KernelChoice
    degree: int
    gamma: float | str
    coef0: float
    tol: float
    shrinking: bool
    cache_size: float | str
    verbose: bool
    max_iter: int
    max_time: float | None
    warm_start: bool
    n_jobs: int | None

    def __sklearn_tags__(self) -> Tags:
        return with_kernel_tags(super().__sklearn_tags__(), self.kernel)

    def _check_training_data(
        self, X: Any, sample_weight: ArrayLike | None
    ) -> tuple[Kernel, Matrix, Doubles]:
        kernel = make_kernel(self.kernel, 1.0, self.degree, self.coef0)
        threads = thread_count(self.n_jobs)
        X = check_samples(self, X, kernel.name, True, threads)
        weights = check_weights(sample_weight, row_count(X))
        kernel = resolve_gamma(kernel, self.gamma, X, weights, threads)
        if sample_weight is not None and kernel.name in RECIPES and not weights.all():
            # Absent rows must not sway the centre or the error bounds, so others stand in.
            rows, absent = np.arange(len(weights)), weights == 0
            rows[absent] = np.resize(rows[~absent], np.count_nonzero(absent))
            X = X[rows]
        return kernel, X, weights

    @contextmanager
    def _limits(self) -> Iterator[Limits]:
        max_iter = check_int("max_iter", self.max_iter, -1)
        max_time = math.inf if self.max_time is None else self.max_time
        limits = Limits(
            tol=check_real("tol", self.tol, 0),
            cache_bytes=cache_bytes(self.cache_size),
            threads=thread_count(self.n_jobs),
            shrinking=check_bool("shrinking", self.shrinking),
            max_steps=min(max_iter, 2**62) if max_iter >= 0 else 2**62,
            max_seconds=check_real("max_time", max_time, 0, ends="(]"),
        )
        with progress_bar(type(self).__name__, is_verbose(self.verbose)) as report:
            yield limits._replace(report=report)

    def _sign(self) -> float:
        """The factor between the public coefficients and the Model's."""
        return 1.0

    def _start(self, X: Matrix, n_coef_rows: int = 1) -> Start | None:
        if not check_bool("warm_start", self.warm_start) or not hasattr(self, "support_"):
            return None
        if self.shape_fit_[0] != row_count(X) or self.dual_coef_.shape[0] != n_coef_rows:
            return None
        return Start(self.support_.astype(np.int64), self._sign() * _dense(self.dual_coef_))

    def _store(self, fit: Fit, X: Matrix) -> None:
        self._store_model(fit.model, fit.support)
        self.shape_fit_ = X.shape if hasattr(X, "shape") else (len(X),)
        self.kkt_gap_ = float(fit.outcomes["gap"].max())
        self.objective_ = float(fit.outcomes["objective"].sum())
        self.fit_status_ = int(fit.warning is not None)
        self.fit_stats_ = fit.statistics
        self.n_iter_: Any = int(fit.outcomes["steps"].sum())
        if fit.warning:
            warnings.warn(fit.warning, ConvergenceWarning, stacklevel=4)

    def _store_model(self, model: Model, support: ArrayLike) -> None:
        """Set the attributes that prediction needs."""
        kernel, sign = model.kernel, self._sign()
        self._kernel_name, self._gamma = kernel.name, kernel.gamma
        self._degree, self._coef0, self._kernel_function = (
            kernel.degree,
            kernel.coef0,
            kernel.function,
        )
        self.support_ = np.asarray(support, dtype=np.int32)
        self.support_vectors_ = np.empty((0, 0)) if kernel.name == "precomputed" else model.vectors
        self.n_support_ = np.array([len(self.support_)], dtype=np.int32)
        self.dual_coef_: Any = sign * model.coef
        if is_sparse(model.vectors) and kernel.name != "callable":
            self.dual_coef_ = type(model.vectors)(self.dual_coef_)
        self.intercept_ = sign * model.intercept
        self._weights = model.weights

    def _model(self) -> Model:
        """The fitted attributes as a Model, checked against tampering."""
        return self._model_with(None, None)

    def _model_with(self, class_counts: Indices | None, sigmoids: Doubles | None) -> Model:
        kernel = Kernel(
            self._kernel_name, self._gamma, self._degree, self._coef0, self._kernel_function
        )
        vectors, sign = self.support_vectors_, self._sign()
        if kernel.name == "precomputed":
            vectors = np.ascontiguousarray(self.support_, dtype=np.int64)
            if vectors.ndim != 1 or ((vectors < 0) | (vectors >= self.n_features_in_)).any():
                raise altered("support_")
        elif kernel.name != "callable":
            vectors = fitted_rows(self, "support_vectors_")
        coef, intercept = _dense(self.dual_coef_), _dense(self.intercept_)
        weights = None if self._weights is None else fitted_rows(self, "_weights")
        if sign < 0:
            coef, intercept = -coef, -intercept
        return Model(kernel, vectors, coef, intercept, class_counts, sigmoids, weights)

    def _prepare(self, X: Any) -> tuple[Model, Matrix, int]:
        """The model, the checked rows and the threads, for any prediction."""
        if not hasattr(self, "support_"):
            check_is_fitted(self, "support_")
        threads = thread_count(self.n_jobs)
        return self._model(), check_samples(self, X, self._kernel_name, False, threads), threads

    def _scores(self, X: Any) -> Doubles:
        model, X, threads = self._prepare(X)
        return model.expansion().scores(X, threads)

    @property
    def coef_(self) -> Matrix:
        """The weights of the features, for the linear kernel."""
        if getattr(self, "_kernel_name", self.kernel) != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        check_is_fitted(self, "support_")
        coef = self._sign() * self._weights
        (coef.data if is_sparse(coef) else coef).flags.writeable = False
        return coef


def _dense(values: Any) -> Doubles:
    if not is_sparse(values):
        return aligned_doubles(values)
    values = canonical_csr(values)
    full = len(values.data) == math.prod(values.shape)  # as one output's coefficients are
    return values.data.reshape(values.shape) if full else values.toarray()


def scaled_weights(C: Any, weights: Doubles) -> Doubles:
    """C times the weights, where zero stays zero even for an infinite C."""
    C = check_real("C", C, 0, ends="(]")
    return np.where(weights > 0, C, 0.0) * weights
