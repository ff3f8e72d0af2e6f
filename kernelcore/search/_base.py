"""What every search shares: folds, tasks, GridSearchCV's attributes, and the refitted model."""

import math
import time
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kernelcore._parameters import is_verbose
from kernelcore._solve.arrays import Doubles, Matrix, row_count
from kernelcore._solve.checks import check_bool, check_weights
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.progress import progress_bar
from kernelcore._validation import all_or_nothing
from kernelcore.search._results import TaskResult, tabulate
from kernelcore.search._scoring import Scorer
from kernelcore.search._study import Split, Study, Trial
from kernelcore.search._tasks import Share, run_tasks, worker_count


def delegated(name: str) -> Any:
    """A method that calls the refitted estimator's, and exists where that does."""

    def exists(search: "BaseSearch") -> bool:
        if not search.refit:
            raise AttributeError(f"{name} needs refit=True. Fit a model with best_params_ instead.")
        return bool(getattr(getattr(search, "best_estimator_", None) or search._estimator(), name))

    def method(self: "BaseSearch", X: Any) -> Any:
        check_is_fitted(self, "best_estimator_")
        return getattr(self.best_estimator_, name)(X)

    method.__name__, method.__doc__ = name, f"Call `{name}` on `best_estimator_`."
    return available_if(exists)(method)


class BaseSearch(BaseEstimator):
    _estimator_class: ClassVar[Any]
    cv: Any
    scoring: Any
    refit: bool
    cache_size: float | str
    verbose: bool
    n_jobs: int | None

    def _estimator(self) -> Any:
        """The estimator, with every parameter that the search shares with it."""
        estimator = self._estimator_class()
        shared = vars(estimator).keys() & vars(self).keys() - {"verbose"}
        vars(estimator).update((name, getattr(self, name)) for name in shared)
        return estimator

    def _check_input(self, X: Any) -> tuple[Kernel, Matrix]:
        raise NotImplementedError

    def _check_targets(self, y: Any, weights: Doubles) -> NDArray[Any]:
        raise NotImplementedError

    def _make_grid(self, study: Study) -> dict[str, list[Any]]:
        raise NotImplementedError

    def _side_by_side(self, study: Study) -> bool:
        """Whether local tasks each take a share of the threads."""
        return True

    @staticmethod
    def _trials(study: Study, gamma: Any, folds: list[int], share: Share) -> Iterator[Trial]:
        """Score every point of the grid that has this gamma, on these folds."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = self._estimator().__sklearn_tags__().input_tags
        return tags

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Score every point on every fold, then refit the best on all rows.

        Weights apply to the fits and, if it takes them, to the scorer. `groups` go to `cv`.
        """
        refit = check_bool("refit", self.refit)
        study = self._study(X, y, sample_weight, groups)
        results = self.cv_results_ = tabulate(study, self._search(study))
        self.n_splits_ = len(study.splits)
        self.best_index_ = int(results["rank_test_score"].argmin())
        self.best_params_ = results["params"][self.best_index_]
        self.best_score_ = float(results["mean_test_score"][self.best_index_])
        for name in "best_estimator_", "refit_time_":
            self.__dict__.pop(name, None)
        if refit:
            started = time.perf_counter()
            best = clone(study.estimator).set_params(**self.best_params_)
            self.best_estimator_ = best.fit(X, study.y, sample_weight=sample_weight)
            self.refit_time_ = time.perf_counter() - started
        return self

    def _study(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Study:
        kernel, samples = self._check_input(X)
        n = row_count(samples)
        if kernel.name == "precomputed" and samples.shape[1] != n:
            raise ValueError(
                f"Precomputed matrix must be a square matrix. Its shape is {samples.shape}."
            )
        weights = check_weights(sample_weight, n)
        series = y if hasattr(y, "iloc") and callable(self.scoring) else None
        y = self._check_targets(y, weights)
        splits = self._make_splits(X if hasattr(X, "iloc") else samples, y, weights, groups)
        estimator = self._estimator()
        scorer = Scorer(estimator, self.scoring)
        study = Study(
            estimator, kernel, samples, y, weights, sample_weight is not None, splits, {}, scorer
        )
        is_frame = hasattr(X, "iloc") and X.ndim == 2
        study.frame = X if is_frame and not scorer.reads_only_predictions else None
        study.series = series
        study.grid = self._make_grid(study)
        return study

    def _make_splits(self, X: Matrix, y: Any, weights: Doubles, groups: Any) -> list[Split]:
        splitter, rows = check_cv(self.cv, y, classifier=is_classifier(self)), np.arange(len(y))
        given = list(splitter.split(X, y, groups))
        if not given or not all(len(train) and len(test) for train, test in given):
            raise ValueError("cv must give at least one split, each with training and test rows.")
        try:
            return [Split(rows[train], rows[test]) for train, test in given]
        except IndexError as error:
            raise ValueError(f"cv must give positions among the {len(y)} rows: {error}") from None

    def _search(self, study: Study) -> list[TaskResult]:
        workers = worker_count(self.n_jobs, self._side_by_side(study))
        gammas = dict.fromkeys(study.grid.get("gamma", [None]))
        # Narrow kernels are the slow ones, so they go first.
        tasks = [
            partial(_run_task, type(self), study, gamma, folds)
            for gamma in sorted(gammas, key=lambda g: 0 if g in (None, "scale", "auto") else -g)
            for folds in _fold_groups(study, gamma, len(gammas), workers)
        ]
        with progress_bar(type(self).__name__, is_verbose(self.verbose)) as report:
            return run_tasks(tasks, workers, self.n_jobs, self.cache_size, report)

    predict = delegated("predict")

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Score `best_estimator_` with `scoring`."""
        if not self.refit:
            raise AttributeError("score needs refit=True. Fit a model with best_params_ instead.")
        weighting = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(self.scorer_(self.best_estimator_, X, y, **weighting))

    @property
    def scorer_(self) -> Any:
        check_is_fitted(self, "best_params_")
        return Scorer(self._estimator(), self.scoring).function


def _fold_groups(study: Study, gamma: Any, n_gammas: int, workers: int) -> list[list[int]]:
    """Folds share most when they stay together, so they are split only to occupy workers."""
    n_folds = len(study.splits)
    if gamma == "scale":  # depends on the training rows
        n_groups = n_folds
    elif study.kernel.name == "callable" or n_gammas >= 2 * workers or n_gammas == workers:
        n_groups = 1
    else:
        n_groups = min(n_folds, workers // math.gcd(workers, n_gammas))
    return [group.tolist() for group in np.array_split(np.arange(n_folds), n_groups)]


def _run_task(
    search: type[BaseSearch], study: Study, gamma: Any, folds: list[int], share: Share
) -> TaskResult:
    started = time.perf_counter()
    trials = []
    for trial in search._trials(study, gamma, folds, share):
        share.check_wanted()  # a slow scorer must not hold up Ctrl-C
        trials.append(trial)
    return TaskResult(gamma, trials, time.perf_counter() - started)
