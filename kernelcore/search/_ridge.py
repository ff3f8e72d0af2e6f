"""KernelRidgeCV."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.model_selection import LeaveOneOut

from kernelcore._kernel_estimator import KernelEstimator
from kernelcore._parameters import keep_arguments
from kernelcore._solve.arrays import Doubles, Matrix
from kernelcore._solve.blas import serial_blas
from kernelcore._solve.checks import check_bool, check_real
from kernelcore._solve.kernel import Kernel, make_kernel
from kernelcore._solve.operator.multiplying import square_operator
from kernelcore._solve.resources import (
    MEGABYTE,
    TooLargeError,
    cache_bytes,
    require_memory,
    thread_count,
)
from kernelcore._solve.ridge_path import LEAVE_ONE_OUT_MATRICES, RidgePath, leave_one_out
from kernelcore._solve.storage import find_centre, subtract_centre
from kernelcore.ridge import KernelRidge, check_ridge_targets, rescue_bytes
from kernelcore.search import _grids
from kernelcore.search._base import BaseSearch
from kernelcore.search._scoring import StandIn
from kernelcore.search._study import Split, Study, Trial
from kernelcore.search._tasks import Share

# Up to here, folds side by side use the cores better than LAPACK's threads do.
_SMALL_ROWS = 3000


def _leaves_one_out(cv: Any) -> bool:
    return isinstance(cv, LeaveOneOut) or (isinstance(cv, str) and cv == "loo")


def _known(study: Study, predictions: Doubles) -> StandIn:
    predictions = predictions[:, 0] if study.y.ndim == 1 else predictions
    return StandIn(study.estimator, lambda method: predictions)


def _samples(study: Study, template: KernelRidge) -> Matrix:
    return subtract_centre(study.X, template._origin)


def _fitted(template: KernelRidge, study: Study, coef: Doubles, intercept: Doubles) -> KernelRidge:
    estimator = copy(template)
    estimator.dual_coef_, estimator.X_fit_ = coef.reshape(study.y.shape), study.X
    estimator._offset = intercept
    if template._origin is not None:
        intercept = intercept - template._origin @ (_samples(study, template).T @ coef)
    estimator.intercept_ = float(intercept[0]) if study.y.ndim == 1 else intercept
    if len(getattr(study.X, "shape", ())) == 2:
        estimator.n_features_in_ = study.X.shape[1]
    return estimator


def _fold_trials(
    study: Study, template: KernelRidge, folds: list[int], share: Share
) -> Iterator[Trial]:
    alphas, Y = np.unique(study.grid["alpha"]).astype(float), study.y.reshape(len(study.y), -1)
    kernel, X = template._make_kernel(), _samples(study, template)
    path = RidgePath(kernel, X, len(folds), share.threads, share.cache_bytes)
    solve = partial(
        path.solve,
        fit_intercept=template.fit_intercept,
        tol=template.tol,
        rescue_bytes=rescue_bytes(template.cache_size),
    )
    for number, fold in enumerate(folds):
        with serial_blas(share.threads < thread_count(study.estimator.n_jobs)):
            fit = solve(Y, alphas, study.fold_weights(fold))
        predictions = path.predict(fit, study.splits[fold].test)
        warning = None
        if fit.residual:
            warning = (
                f"The ridge system's relative residual is still {fit.residual:.2g}. "
                "Raise the least alpha or cache_size, or scale the data."
            )
        for k, alpha in enumerate(alphas.tolist()):
            started, own = time.perf_counter(), slice(k * Y.shape[1], (k + 1) * Y.shape[1])
            estimator: Any = _known(study, predictions[:, own])
            if not study.scorer.reads_only_predictions:
                template.alpha = alpha
                estimator = _fitted(template, study, fit.coef[:, own], fit.intercept[own])
            score = study.score(estimator, fold)
            seconds = time.perf_counter() - started
            yield Trial({"alpha": alpha}, fold, score, seconds, None if k else warning)
        share.report((number + 1) / len(folds), fit.residual)


def _leave_one_out_trials(study: Study, template: KernelRidge, share: Share) -> Iterator[Trial]:
    alphas, Y = np.unique(study.grid["alpha"]).astype(float), study.y.reshape(len(study.y), -1)
    operator = square_operator(template._make_kernel(), _samples(study, template), share.threads, 0)
    with serial_blas(share.threads == 1 or len(Y) < 600):
        predictions = leave_one_out(operator, Y, alphas, study.weights, template.fit_intercept)
    for alpha, own in zip(alphas.tolist(), predictions, strict=True):
        started = time.perf_counter()
        score = study.score(_known(study, own), 0) if np.isfinite(own).all() else np.nan
        yield Trial({"alpha": alpha}, 0, score, time.perf_counter() - started)
    share.report(1.0, 0.0)


class KernelRidgeCV(MultiOutputMixin, RegressorMixin, BaseSearch, KernelEstimator):
    """KernelRidge with alpha and gamma chosen by cross-validation. See `SVCCV` for the rest.

    Parameters
    ----------
    alphas : int or list of float, default=6
        The values, or how many to spread from 0.0001 to 10. For a kernel without gamma, that
        range is multiplied by the data's variance in feature space.
    gammas : int or list of float, default=7
    cv : int, splitter, list of splits or "loo", default=5
        "loo", or a ``LeaveOneOut``, predicts each row exactly as a fit to all the others would,
        from one factorisation for each gamma. The scorer sees those predictions together, as one
        split. It takes 24 bytes for each pair of rows.
    scoring : str or callable, optional
        The default is R squared.
    kernel : str or callable, default="rbf"
    degree, coef0, kernel_params, fit_intercept, tol
        As for `KernelRidge`.
    """

    _estimator_class = KernelRidge
    alphas: int | Sequence[float]
    gammas: int | Sequence[float]
    fit_intercept: bool
    tol: float

    def __init__(
        self,
        *,
        alphas: int | Sequence[float] = 6,
        gammas: int | Sequence[float] = 7,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool = True,
        kernel: str | Callable[..., Any] = "rbf",
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        tol: float = 1e-10,
        cache_size: float | str = "auto",
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        keep_arguments(self, locals())

    def _kernel_settings(self) -> dict[str, Any]:
        return {"gamma": 1.0, "degree": self.degree, "coef0": self.coef0}

    def _check_input(self, X: Any) -> tuple[Kernel, Matrix]:
        check_bool("fit_intercept", self.fit_intercept)
        check_real("tol", self.tol, 0, 1)
        X, kernel = self._check_samples(X, reset=True), self._make_kernel()
        # A fractional degree makes a polynomial kernel a callable, but it still takes gamma.
        return kernel if callable(self.kernel) else make_kernel(self.kernel), X

    def _check_targets(self, y: Any, weights: Doubles) -> NDArray[Any]:
        return check_ridge_targets(self, y, len(weights))

    def _make_splits(self, X: Matrix, y: Any, weights: Doubles, groups: Any) -> list[Split]:
        if not _leaves_one_out(self.cv):
            return super()._make_splits(X, y, weights, groups)
        if groups is not None:
            message = "Leave-one-out ignores groups. To hold them out, use cv=LeaveOneGroupOut()."
            warnings.warn(message, stacklevel=5)
        n = np.count_nonzero(weights)
        if n < 2:
            raise ValueError("Leave-one-out needs 2 rows of non-zero weight, but got 1 sample.")
        size, what = 8 * LEAVE_ONE_OUT_MATRICES * int(n) ** 2, f"Leave-one-out on {n:,} rows"
        require_memory(size, what, "Use folds, such as cv=5.")
        if self.cache_size != "auto" and size > cache_bytes(self.cache_size):
            raise TooLargeError(
                f"{what} needs a cache_size of {size // MEGABYTE + 1:,} MB. "
                "Raise it, or use folds, such as cv=5."
            )
        return [Split(np.arange(0), np.arange(len(y)))]  # no one set of rows trains them all

    def _make_grid(self, study: Study) -> dict[str, list[Any]]:
        unit = 1.0
        if _grids.is_count(self.alphas):
            unit = _grids.kernel_spread(study.kernel, study.X, study.weights)
        grid = {"alpha": _grids.axis("alphas", self.alphas, 1e-4 * unit, 10 * unit, "[)")}
        return grid | _grids.gamma_axis(self.gammas, study.kernel, study.X, study.weights)

    def _side_by_side(self, study: Study) -> bool:
        n, room = len(study.y), cache_bytes(self.cache_size) // thread_count(self.n_jobs)
        return len(study.splits[0].train) > 0 and n <= _SMALL_ROWS and 24 * n * n <= room

    @staticmethod
    def _trials(study: Study, gamma: Any, folds: list[int], share: Share) -> Iterator[Trial]:
        template = copy(study.estimator).set_params(gamma=gamma, n_jobs=share.threads)
        shifts = template.fit_intercept and study.kernel.name == "linear"  # as KernelRidge does
        template._origin = find_centre(study.X) if shifts else None
        if len(study.splits[0].train) == 0:
            return _leave_one_out_trials(study, template, share)
        return _fold_trials(study, template, folds, share)

    score = BaseSearch.score
