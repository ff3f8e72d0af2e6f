"""Support vector machines on explicit features."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from kernelcore._dask import lazy_on_dask
from kernelcore._highest_score import HighestScoreClassifier
from kernelcore._labels import class_factors, encode_labels
from kernelcore._solve.arrays import Doubles, Matrix
from kernelcore._solve.checks import (
    ParameterError,
    check_bool,
    check_choice,
    check_int,
    check_real,
    check_weights,
)
from kernelcore._solve.linear.models import Fit, Settings, fit_classes, fit_targets, one_pass_scores
from kernelcore._solve.resources import thread_count
from kernelcore._validation import all_or_nothing, check_samples, check_targets, is_plain

__all__ = ["LinearSVC", "LinearSVR"]

# Solvers aim below `tol`: far below for a smooth loss, which is flat around its minimum.
_SQUARED_MARGIN = 0.1
_PLAIN_MARGIN = 0.5


class _LinearSVM(BaseEstimator):
    """What the classifier and the regressor share: all but the loss."""

    coef_: Any
    intercept_: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _settings(self, penalty: str, squared: bool) -> Settings:
        if not isinstance(self.dual, (bool, np.bool_)):
            check_choice("dual", self.dual, ["auto"])
        if not isinstance(self.verbose, np.bool_):
            check_int("verbose", self.verbose, 0)
        check_random_state(self.random_state)
        scaling = check_real("intercept_scaling", self.intercept_scaling, 0)
        return Settings(
            penalty=penalty,
            squared=squared,
            constant=scaling if check_bool("fit_intercept", self.fit_intercept) else 0.0,
            tol=(_SQUARED_MARGIN if squared else _PLAIN_MARGIN) * check_real("tol", self.tol, 0),
            max_iter=check_int("max_iter", self.max_iter, 0),
            threads=thread_count(self.n_jobs),
        )

    def _read(self, X: Any, reset: bool) -> Matrix:
        return check_samples(self, X, "linear", reset, thread_count(self.n_jobs))

    def _store(self, fit: Fit, settings: Settings) -> None:
        self.coef_ = fit.coef
        self.intercept_ = fit.intercept if settings.constant else 0.0
        self.n_iter_ = int(fit.iterations.max())
        name, gap = type(self).__name__, fit.gaps.max()
        if self.verbose:
            print(f"[{name}] {self.n_iter_} iterations, relative duality gap {gap:.2g}")
        if gap > self.tol:
            cause = (
                f"it reached max_iter={self.max_iter}. Raise max_iter"
                if fit.iterations[fit.gaps.argmax()] >= settings.max_iter
                else "rounding errors stopped its progress. Raise tol"
            )
            warnings.warn(
                f"{name} ended with a relative duality gap of {gap:.2g}, above "
                f"tol={self.tol:g}, because {cause}, lower C or standardise the features.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _suits_one_pass(self, X: Any) -> bool:
        return (
            is_plain(self, X, reset=False)
            and type(self.coef_) is np.ndarray
            and self.coef_.shape[-1] == X.shape[1]
        )

    def _scores(self, X: Any) -> Doubles:
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        if self._suits_one_pass(X):
            scores = one_pass_scores(X, self.coef_, self.intercept_, thread_count(self.n_jobs))
            if scores is not None:  # or else the checks below name the fault
                return scores
        X = self._read(X, reset=False)
        with np.errstate(over="ignore", invalid="ignore"):
            scores = X @ self.coef_.T
        scores = (scores.toarray() if sparse.issparse(scores) else scores) + self.intercept_
        if not np.isfinite(scores).all():
            raise ValueError("X holds values so large that the scores overflow.")
        return scores


class LinearSVC(HighestScoreClassifier, _LinearSVM):
    """Linear support vector classifier, one class against the rest.

    Minimises ``penalty(w) + C * sum(weight * loss(y * (X @ w + b)))``. As in scikit-learn, the
    intercept is the weight of a constant feature, and is penalised with the others.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        Half the squared length of w, or the sum of its magnitudes, which makes it sparse.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        "hinge" needs ``penalty="l2"``.
    dual : "auto" or bool, default="auto"
        No effect: the solver is picked from the shape of the data.
    tol : float, default=1e-4
        The objective is proved to be within this share of its minimum, or the fit warns.
    C : float, default=1.0
        Cost of the loss against the penalty.
    multi_class : {"ovr"}, default="ovr"
        "crammer_singer" is refused.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
        Value of the constant feature. A larger one penalises the intercept less.
    class_weight : dict or "balanced", default=None
        Factors on C. With over two classes, each applies in its own class's fit only.
    verbose : int, default=0
        If non-zero, print the iterations and the gap at the end.
    random_state : int, RandomState or None, default=None
        No effect: every fit of the same data gives the same model.
    max_iter : int, default=1000
        Limit on Newton steps plus rounds of coordinate descent, for each class.
    n_jobs : int, default=None
        Threads. None follows the OpenMP limit, and -1 is every core.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,), or 0.0 without an intercept
    classes_ : ndarray of shape (n_classes,)
    n_iter_ : int
        The most iterations that any class took.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Present when X has string column names.
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: str | bool = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to dense or sparse X. A weight of k counts as k copies of its row."""
        if check_choice("multi_class", self.multi_class, ["ovr", "crammer_singer"]) != "ovr":
            raise ParameterError("multi_class='crammer_singer' is not supported. Use 'ovr'.")
        penalty = check_choice("penalty", self.penalty, ["l1", "l2"])
        squared = check_choice("loss", self.loss, ["hinge", "squared_hinge"]) != "hinge"
        if penalty == "l1" and not squared:
            raise ParameterError(
                "The combination of penalty='l1' and loss='hinge' is not supported. "
                "Use loss='squared_hinge'."
            )
        C, settings = check_real("C", self.C, 0), self._settings(penalty, squared)
        X = self._read(X, reset=True)
        weights = check_weights(sample_weight, X.shape[0])
        labels = check_targets(self, y, len(weights))
        self.classes_, codes = encode_labels(labels, weights)
        factors = class_factors(self.class_weight, self.classes_, codes, weights, labels)
        self._store(fit_classes(X, codes, C * weights, factors, settings), settings)
        return self

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which saves memory after an L1 fit."""
        check_is_fitted(self)
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        check_is_fitted(self)
        if sparse.issparse(self.coef_):
            self.coef_ = self.coef_.toarray()
        return self


class LinearSVR(RegressorMixin, _LinearSVM):
    """Linear support vector regression.

    Minimises ``|w|^2 / 2 + C * sum(weight * loss(y - X @ w - b))``. As in scikit-learn, the
    intercept is the weight of a constant feature, and is penalised with the others.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size cost nothing.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        The part of an error beyond `epsilon`, or its square.
    tol, C, fit_intercept, intercept_scaling, dual, verbose, random_state, max_iter, n_jobs
        As in `LinearSVC`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : ndarray of shape (1,), or 0.0 without an intercept
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Present when X has string column names.
    """

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: str | bool = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to dense or sparse X. A weight of k counts as k copies of its row."""
        losses = ["epsilon_insensitive", "squared_epsilon_insensitive"]
        squared = check_choice("loss", self.loss, losses) == losses[1]
        epsilon = check_real("epsilon", self.epsilon, 0, ends="[)")
        C, settings = check_real("C", self.C, 0), self._settings("l2", squared)
        X = self._read(X, reset=True)
        weights = check_weights(sample_weight, X.shape[0])
        targets = check_targets(self, y, len(weights), np.float64)
        self._store(fit_targets(X, targets, C * weights, epsilon, settings), settings)
        self.coef_ = self.coef_[0]
        return self

    @lazy_on_dask
    def predict(self, X: Any) -> Doubles:
        """Return ``X @ coef_ + intercept_``."""
        return self._scores(X)
