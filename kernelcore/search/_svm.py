"""SVCCV and SVRCV."""

import time
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier

from kernelcore._labels import class_factors, encode_labels
from kernelcore._parameters import keep_arguments
from kernelcore._solve.arrays import Doubles
from kernelcore._solve.checks import check_bool, check_real
from kernelcore._solve.kernel import Kernel, resolve_gamma
from kernelcore._solve.operator import kernel_operator
from kernelcore._solve.svm.grid import GridSolver, Solution, visiting_order
from kernelcore._solve.svm.session import Limits
from kernelcore._validation import check_targets
from kernelcore.search import _grids
from kernelcore.search._base import BaseSearch, Study, Trial, delegated
from kernelcore.search._scoring import KnownScores
from kernelcore.search._tasks import Report
from kernelcore.svm import SVC, SVR
from kernelcore.svm._base import KernelChoice

_COSTLY = 150  # multiplications a value, from which reading K beats computing it


class _Task:
    """One kernel's share of a search: some folds, with every C and epsilon."""

    def __init__(self, study: Study, kernel: Kernel, limits: Limits) -> None:
        self.study, self.kernel, self.X, self.limits = study, kernel, study.X, limits
        self.template = copy(study.estimator).set_params(gamma=kernel.gamma, n_jobs=limits.threads)
        self.targets, self.n_classes = study.y, None
        if is_classifier(self.template):
            self.template.classes_, self.targets = encode_labels(study.y, study.weights)
            self.n_classes = len(self.template.classes_)
        if study.scorer.named and (self.n_classes or 0) > 2:
            self._store_costly_kernel()
        if hasattr(self.X, "shape") and len(self.X.shape) == 2:
            self.template.n_features_in_ = self.X.shape[1]

    def _store_costly_kernel(self) -> None:
        """Class pairs and held-out predictions then share every value."""
        size = 8 * len(self.targets) ** 2
        if self.kernel.name in ("precomputed", "linear") or size > 0.8 * self.limits.cache_bytes:
            return
        operator = kernel_operator(self.kernel, self.X, threads=self.limits.threads)
        if operator.formula.cost > _COSTLY:
            self.kernel, self.X = Kernel("precomputed"), operator.block()
            self.limits = self.limits._replace(cache_bytes=self.limits.cache_bytes - size)

    def _fold_weights(self, fold: int) -> Doubles:
        weights = self.study.fold_weights(fold)
        if self.n_classes is None:
            return weights
        present, codes = np.unique(self.targets[weights > 0], return_inverse=True)
        if len(present) < 2:
            raise ValueError(f"The training rows of fold {fold} hold only 1 class.")
        classes = self.template.classes_[present]
        factors = class_factors(self.template.class_weight, classes, codes, weights[weights > 0])
        weights[weights > 0] *= factors[codes]
        return weights

    def _params(self, solution: Solution) -> dict[str, Any]:
        point = solution.point
        return {"C": point.C} if self.n_classes else {"C": point.C, "epsilon": point.epsilon}

    def _fitted(self, solution: Solution) -> Any:
        estimator = copy(self.template)
        vars(estimator).update(self._params(solution))
        if getattr(estimator, "probability", False) and not self._reads_only_scores():
            # Calibration has folds of its own, so this point gets an ordinary fit.
            if self.kernel.name == "precomputed":
                estimator.kernel = "precomputed"
            return estimator.fit(self.X, self.study.y, self.study.fold_weights(solution.point.fold))
        model, support = solution.assemble()
        estimator._store_model(model, support)
        if model.class_counts is not None:
            estimator.n_support_ = model.class_counts.astype(np.int32)
        return estimator

    def _reads_only_scores(self) -> bool:
        return self.study.scorer.named and self.study.scorer.scoring == "accuracy"

    def trials(self, folds: list[int]) -> Iterator[Trial]:
        study = self.study
        Cs, epsilons = (np.array(study.grid.get(name, [0]), float) for name in ("C", "epsilon"))
        solver = GridSolver(
            self.kernel, self.X, self.targets, self.n_classes, self._fold_weights, self.limits
        )
        for solution in solver.solve(visiting_order(folds, Cs, epsilons)):
            started, fold = time.perf_counter(), solution.point.fold
            if solution.scores is not None and study.scorer.named:
                scores = solution.scores[study.splits[fold][1]] * (-1 if self.n_classes else 1)
                estimator = KnownScores(self.template, scores, partial(self._fitted, solution))
            else:
                estimator = self._fitted(solution)
            score = study.scorer(estimator, *study.held_out(self.X, fold))
            seconds = time.perf_counter() - started
            yield Trial(self._params(solution), fold, score, seconds, solution.warning)


class _SVMSearch(BaseSearch):
    Cs: int | Sequence[float]
    gammas: int | Sequence[float | str]
    tol: float

    def _make_grid(self, study: Study, unit: float = 1.0) -> dict[str, list[Any]]:
        """`unit` is the size of the targets, which a default C follows."""
        if _grids.is_count(self.Cs):
            unit /= _grids.kernel_spread(study.kernel, study.X, study.weights)
        top = 1000 if is_classifier(self) else 100
        grid = {"C": _grids.axis("Cs", self.Cs, 0.1 * unit, top * unit)}
        gammas = _grids.gamma_axis(self.gammas, study.kernel, study.X, study.weights)
        return grid if gammas is None else {**grid, "gamma": gammas}

    @staticmethod
    def _trials(
        study: Study, gamma: Any, folds: list[int], threads: int, cache: int, report: Report | None
    ) -> Iterator[Trial]:
        kernel, estimator = study.kernel, study.estimator
        if gamma is not None:
            kernel = resolve_gamma(kernel, gamma, study.X, study.fold_weights(folds[0]), threads)
        tol = check_real("tol", estimator.tol, 0)
        limits = Limits(
            tol, cache, threads, check_bool("shrinking", estimator.shrinking), report=report
        )
        return _Task(study, kernel, limits).trials(folds)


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
            study.estimator.tol = check_real("tol", self.tol, 0) * unit
        return {**super()._make_grid(study, unit), "epsilon": epsilons}

    score = BaseSearch.score
