"""NystroemSVC and NystroemRidge."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning

from kernelcore._dask import computed, lazy_on_dask
from kernelcore._highest_score import HighestScoreClassifier
from kernelcore._labels import class_factors, encode_labels
from kernelcore._parameters import is_verbose, keep_arguments
from kernelcore._solve.arrays import Doubles, row_count
from kernelcore._solve.checks import check_bool, check_int, check_real, check_weights
from kernelcore._solve.nystroem.hinge import HingeFit, fit_hinge
from kernelcore._solve.nystroem.ridge import fit_ridge
from kernelcore._solve.progress import progress_bar
from kernelcore._validation import all_or_nothing, check_targets
from kernelcore.approximate._base import LandmarkModel
from kernelcore.ridge import check_alphas, check_ridge_targets


class NystroemSVC(HighestScoreClassifier, LandmarkModel):
    """An approximate support vector classifier on a sample of the rows, the landmarks.

    It solves the problem of scikit-learn's ``Nystroem`` followed by ``LinearSVC`` (squared hinge
    loss, one class against the rest, a penalised intercept), and stores the features only if they
    are few. X may be dense, sparse, memory-mapped or a Dask array.

    Parameters
    ----------
    C : float, default=1.0
        Cost of the loss against the penalty.
    n_components : int, default=1000
        Landmarks. With no more rows than this, every row is one.
    kernel : str or callable, default="rbf"
        A kernel's name, "precomputed", or a function ``k(A, B)`` of two blocks of samples.
    degree, gamma, coef0
        As in `SVC`. gamma is a number, "scale" or "auto".
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
        Value of the constant feature. A larger one penalises the intercept less.
    class_weight : dict or "balanced", optional
        Factors on C. With over two classes, each applies in its own class's fit only.
    tol : float, default=1e-4
        The objective is proved to be within this share of its minimum, or the fit warns.
    max_iter : int, default=1000
        A limit on the passes over the rows.
    verbose : bool, default=False
        Show a progress bar with the gap.
    random_state : int or RandomState, optional
        Draws the landmarks: the same seed gives the same ones as ``Nystroem``.
    n_jobs : int, optional
        Threads. None follows the OpenMP limit. A Dask task always takes one.

    Attributes
    ----------
    components_ : ndarray or sparse matrix of shape (n_components, n_features)
        The landmarks. Empty for a precomputed kernel.
    component_indices_ : ndarray of shape (n_components,)
        Their training rows.
    dual_coef_ : ndarray of shape (1, n_components) or (n_classes, n_components)
        The scores are ``K(X, components_) @ dual_coef_.T + intercept_``.
    intercept_ : ndarray of shape (1,) or (n_classes,)
    classes_ : ndarray of shape (n_classes,)
    gamma_ : float
    n_iter_ : int
        Passes over the rows, or steps of `LinearSVC`'s solver where the features are stored.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        n_components: int = 1000,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
        verbose: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        keep_arguments(self, locals())

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit. Given the landmarks, a weight of k counts as k copies of its row."""
        C, tol = check_real("C", self.C, 0), check_real("tol", self.tol, 0)
        max_iter = check_int("max_iter", self.max_iter, 1)
        constant = check_real("intercept_scaling", self.intercept_scaling, 0)
        constant *= check_bool("fit_intercept", self.fit_intercept)
        X = self._check_samples(X, reset=True)
        y, sample_weight = computed(y, sample_weight)
        weights = check_weights(sample_weight, row_count(X))
        labels = check_targets(self, y, len(weights))
        self.classes_, codes = encode_labels(labels, weights)
        factors = class_factors(self.class_weight, self.classes_, codes, weights, labels)
        with progress_bar(type(self).__name__, is_verbose(self.verbose)) as report:
            rows = self._rows(X, codes.astype(np.min_scalar_type(-len(factors))), weights)
            basis, spread = self._fit_basis(rows, constant)
            fit = fit_hinge(rows, basis, C, factors, tol, max_iter, report)
        self.dual_coef_, self.intercept_ = spread(fit.coef[:-1]).T.copy(), fit.coef[-1].copy()
        self.n_iter_ = fit.passes
        self._warn_if_unfinished(fit)
        return self

    def _warn_if_unfinished(self, fit: HingeFit) -> None:
        if fit.gaps.max() > self.tol:
            cause = (
                "rounding errors stopped its progress. Raise tol"
                if fit.stalled[fit.gaps.argmax()]
                else f"it reached max_iter={self.max_iter}. Raise max_iter"
            )
            warnings.warn(
                f"NystroemSVC ended with a relative duality gap of {fit.gaps.max():.2g}, above "
                f"tol={self.tol:g}, because {cause}, lower C or standardise the features.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _coefficients(self) -> Doubles:
        return self.dual_coef_.T


class NystroemRidge(MultiOutputMixin, RegressorMixin, LandmarkModel):
    """Approximate kernel ridge regression on a sample of the rows, the landmarks.

    It solves the problem of scikit-learn's ``Nystroem`` followed by ``Ridge``, and never stores
    the features. X may be dense, sparse, memory-mapped or a Dask array.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The penalty.
    fit_intercept : bool, default=True
        Whether to fit an unpenalised intercept.
    tol : float, default=1e-8
        The relative residual at which conjugate gradients stop.
    n_components, kernel, degree, gamma, coef0, max_iter, verbose, random_state, n_jobs
        As in `NystroemSVC`.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_components,) or (n_components, n_targets)
        The predictions are ``K(X, components_) @ dual_coef_ + intercept_``.
    intercept_ : float or ndarray of shape (n_targets,)
    components_, component_indices_, gamma_, n_iter_
        As in `NystroemSVC`.
    """

    def __init__(
        self,
        alpha: float | ArrayLike = 1.0,
        *,
        n_components: int = 1000,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        tol: float = 1e-8,
        max_iter: int = 1000,
        verbose: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        keep_arguments(self, locals())

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to one target or several. Given the landmarks, a weight of k counts as k copies."""
        tol, max_iter = check_real("tol", self.tol, 0, 1), check_int("max_iter", self.max_iter, 1)
        constant = float(check_bool("fit_intercept", self.fit_intercept))
        X = self._check_samples(X, reset=True)
        y, sample_weight = computed(y, sample_weight)
        targets = check_ridge_targets(self, y, row_count(X))
        Y = targets.reshape(len(targets), -1)
        alphas = check_alphas(self.alpha, Y.shape[1])
        with progress_bar(type(self).__name__, is_verbose(self.verbose)) as report:
            rows = self._rows(X, Y, check_weights(sample_weight, len(Y)))
            basis, spread = self._fit_basis(rows, constant)
            fit = fit_ridge(rows, basis, alphas, tol, max_iter, report)
        self.dual_coef_ = spread(fit.coef[:-1]).reshape(-1, *targets.shape[1:])
        self.intercept_ = float(fit.coef[-1, 0]) if targets.ndim == 1 else fit.coef[-1].copy()
        self.n_iter_ = max(fit.passes, 1)
        if fit.blurred:
            warnings.warn(
                "The kernel's values span too many digits for this alpha, so rounding may have "
                "spoilt the model. Scale the data, remove outliers, or raise alpha.",
                ConvergenceWarning,
                stacklevel=3,
            )
        if fit.residual:
            warnings.warn(
                f"NystroemRidge ended with a relative residual of {fit.residual:.2g}, above "
                f"tol={tol:g}, after {fit.passes} passes. Raise alpha, max_iter or tol.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self

    def _coefficients(self) -> Doubles:
        return self.dual_coef_.reshape(len(self.dual_coef_), -1)

    @lazy_on_dask
    def predict(self, X: Any) -> Doubles:
        """Return shape (n_samples,) or (n_samples, n_targets), as y had."""
        scores = self._scores(X)
        return scores[:, 0] if self.dual_coef_.ndim == 1 else scores
