"""SVCCV and SVRCV."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier

from kernelcore._labels import encode_labels
from kernelcore._parameters import keep_arguments
from kernelcore._solve.arrays import Doubles, Matrix
from kernelcore._solve.checks import check_bool, check_real
from kernelcore._solve.kernel import Kernel, make_kernel, resolve_gamma
from kernelcore._solve.resources import thread_count
from kernelcore._solve.svm.session import Limits
from kernelcore._validation import check_samples, check_targets
from kernelcore.search import _grids
from kernelcore.search._base import BaseSearch, delegated
from kernelcore.search._study import Study, Trial
from kernelcore.search._svm_task import SVMTask
from kernelcore.search._tasks import Share
from kernelcore.svm import SVC, SVR
from kernelcore.svm._base import KernelChoice


class _SVMSearch(BaseSearch):
    Cs: int | Sequence[float]
    gammas: int | Sequence[float | str]
    kernel: KernelChoice
    degree: int
    coef0: float
    tol: float
    shrinking: bool

    def _check_input(self, X: Any) -> tuple[Kernel, Matrix]:
        check_real("tol", self.tol, 0)
        check_bool("shrinking", self.shrinking)
        kernel = make_kernel(self.kernel, 1.0, self.degree, self.coef0)
        return kernel, check_samples(self, X, kernel.name, True, thread_count(self.n_jobs))

    def _make_grid(self, study: Study, unit: float = 1.0) -> dict[str, list[Any]]:
        """`unit` is the size of the targets, which a default C follows."""
        data = study.kernel, study.X, study.weights
        if _grids.is_count(self.Cs):
            unit /= _grids.kernel_spread(*data)
        top = 1000 if is_classifier(self) else 100
        grid = {"C": _grids.axis("Cs", self.Cs, 0.1 * unit, top * unit)}
        return grid | _grids.gamma_axis(self.gammas, *data, names=("scale", "auto"))

    @staticmethod
    def _trials(study: Study, gamma: Any, folds: list[int], share: Share) -> Iterator[Trial]:
        kernel, estimator = study.kernel, study.estimator
        if gamma is not None:
            weights = study.fold_weights(folds[0])
            kernel = resolve_gamma(kernel, gamma, study.X, weights, share.threads)
        limits = Limits(
            estimator.tol,
            share.cache_bytes,
            share.threads,
            estimator.shrinking,
            report=share.report,
        )
        return SVMTask(study, kernel, limits).trials(folds)


class SVCCV(ClassifierMixin, _SVMSearch):
    """SVC with C and gamma chosen by cross-validation.

    It gives the results of ``GridSearchCV(SVC(...), {"C": Cs, "gamma": gammas})``, but its fits
    share kernel values and start from one another's solutions.

    Parameters
    ----------
    Cs : int or list of float, default=5
        The values, or how many to spread from 0.1 to 1,000. For a kernel without gamma, that
        range is divided by the data's variance in feature space.
    gammas : int or list, default=7
        The values, or how many to spread around the scale of the data. Not used by a kernel
        without gamma.
    cv : int, splitter or list of splits, default=5
    scoring : str or callable, optional
        One scikit-learn scorer. The default is accuracy.
    refit : bool, default=True
        Fit `best_estimator_` on all rows, which prediction needs.
    kernel, degree, coef0, tol, shrinking, class_weight, probability, random_state
        As for `SVC`. Balanced class weights are computed for each training fold.
    cache_size, verbose, n_jobs
        As for `SVC`, for the whole search. Under ``joblib.parallel_config(backend=...)``, the
        gammas and folds are spread over that backend's workers.

    Attributes
    ----------
    best_params_, best_score_, best_index_, best_estimator_, cv_results_, n_splits_, scorer_
        As for GridSearchCV. Fits that share work are each given an equal part of its time.
    classes_ : ndarray

    Warns
    -----
    GridEdgeWarning
        If the best point lies on the edge of the grid.
    """

    _estimator_class = SVC

    def __init__(
        self,
        *,
        Cs: int | Sequence[float] = 5,
        gammas: int | Sequence[float | str] = 7,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool = True,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        probability: bool = False,
        random_state: Any = None,
        cache_size: float | str = "auto",
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        keep_arguments(self, locals())

    def _check_targets(self, y: Any, weights: Doubles) -> NDArray[Any]:
        y = check_targets(self, y, len(weights))
        self.classes_ = encode_labels(y, weights)[0]
        return y

    decision_function = delegated("decision_function")
    predict_proba = delegated("predict_proba")
    predict_log_proba = delegated("predict_log_proba")
    score = BaseSearch.score


class SVRCV(RegressorMixin, _SVMSearch):
    """SVR with C, gamma and epsilon chosen by cross-validation. See `SVCCV` for the rest.

    Parameters
    ----------
    Cs : int or list of float, default=4
        The values, or how many to spread from 0.1 to 100 standard deviations of y.
    epsilons : int or list of float, default=3
        The values, or how many to spread from 0.03 to 0.3 standard deviations of y. With a
        count, `tol` is in standard deviations too, so that y's unit does not matter.
    scoring : str or callable, optional
        The default is R squared.
    """

    _estimator_class = SVR
    epsilons: int | Sequence[float]

    def __init__(
        self,
        *,
        Cs: int | Sequence[float] = 4,
        gammas: int | Sequence[float | str] = 7,
        epsilons: int | Sequence[float] = 3,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool = True,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        keep_arguments(self, locals())

    def _check_targets(self, y: Any, weights: Doubles) -> NDArray[Any]:
        return check_targets(self, y, len(weights), np.float64)

    def _make_grid(self, study: Study, unit: float = 1.0) -> dict[str, list[Any]]:
        mean = np.average(study.y, weights=study.weights)
        unit = float(np.sqrt(np.average((study.y - mean) ** 2, weights=study.weights))) or 1.0
        epsilons = _grids.axis("epsilons", self.epsilons, 0.03 * unit, 0.3 * unit, "[)")
        if _grids.is_count(self.epsilons):
            study.estimator.tol = self.tol * unit
        return {**super()._make_grid(study, unit), "epsilon": epsilons}

    score = BaseSearch.score
