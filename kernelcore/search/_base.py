"""What every search shares: folds, tasks, GridSearchCV's results, and the refitted model."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kernelcore._parameters import is_verbose
from kernelcore._solve.arrays import Doubles, Indices, Matrix, row_count, take_rows
from kernelcore._solve.checks import check_bool, check_weights
from kernelcore._solve.kernel import Kernel, make_kernel
from kernelcore._solve.progress import progress_bar
from kernelcore._solve.resources import thread_count
from kernelcore._validation import all_or_nothing, check_samples
from kernelcore.search._scoring import Scorer
from kernelcore.search._tasks import Report, run_tasks, worker_count


class GridEdgeWarning(UserWarning):
    """The best point of a search lies on the edge of its grid."""


@dataclass
class Study:
    """Everything that a task needs, checked. It travels to other processes."""

    estimator: Any  # unfitted, with the fixed parameters
    kernel: Kernel
    X: Matrix
    y: NDArray[Any]
    weights: Doubles
    weighted: bool
    splits: list[tuple[Indices, Indices]]
    grid: dict[str, list[Any]]
    scorer: Scorer

    def fold_weights(self, fold: int) -> Doubles:
        """Each row's weight in a fold's training set, which may hold it more than once."""
        weights = self.weights * np.bincount(self.splits[fold][0], minlength=len(self.weights))
        if not weights.any():
            raise ValueError(f"Every sample_weight in the training rows of fold {fold} is zero.")
        return weights

    def held_out(self, X: Matrix, fold: int) -> tuple[Matrix, NDArray[Any], Doubles | None]:
        rows = self.splits[fold][1]
        return take_rows(X, rows), self.y[rows], self.weights[rows] if self.weighted else None


class Trial(NamedTuple):
    """One point on one fold. `params` has the grid's values apart from gamma."""

    params: dict[str, Any]
    fold: int
    score: float
    score_seconds: float
    warning: str | None = None


def delegated(name: str) -> Any:
    """A method that calls the refitted estimator's, and exists where that does."""

    def exists(search: "BaseSearch") -> bool:
        if not search.refit:
            raise AttributeError(f"{name} needs refit=True. Fit a model with best_params_ instead.")
        return hasattr(getattr(search, "best_estimator_", None) or search._estimator(), name)

    def method(self: "BaseSearch", X: Any) -> Any:
        check_is_fitted(self, "best_estimator_")
        return getattr(self.best_estimator_, name)(X)

    method.__name__, method.__doc__ = name, f"Call `{name}` on `best_estimator_`."
    return available_if(exists)(method)


class BaseSearch(BaseEstimator):
    _estimator_class: ClassVar[Any]
    kernel: Any
    degree: int
    coef0: float
    cv: Any
    scoring: Any
    refit: bool
    cache_size: float | str
    verbose: bool
    n_jobs: int | None

    def _estimator(self) -> Any:
        """The estimator, with every parameter that the search shares with it."""
        estimator = self._estimator_class()
        shared = estimator.get_params().keys() & self.get_params(deep=False).keys() - {"verbose"}
        return estimator.set_params(**{name: getattr(self, name) for name in shared})

    def _check_targets(self, y: Any, weights: Doubles) -> NDArray[Any]:
        raise NotImplementedError

    def _make_grid(self, study: Study) -> dict[str, list[Any]]:
        raise NotImplementedError

    @staticmethod
    def _trials(
        study: Study, gamma: Any, folds: list[int], threads: int, cache: int, report: Report | None
    ) -> Iterator[Trial]:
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
        self._store_results(study, *self._search(study))
        vars(self).pop("best_estimator_", None)
        if refit:
            started = time.perf_counter()
            best = clone(study.estimator).set_params(**self.best_params_)
            self.best_estimator_ = best.fit(X, study.y, sample_weight=sample_weight)
            self.refit_time_ = time.perf_counter() - started
        return self

    def _study(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Study:
        kernel = make_kernel(self.kernel, 1.0, self.degree, self.coef0)
        X = check_samples(self, X, kernel.name, True, thread_count(self.n_jobs))
        n = row_count(X)
        if kernel.name == "precomputed" and X.shape[1] != n:
            raise ValueError(f"Precomputed matrix must be a square matrix. Its shape is {X.shape}.")
        weights = check_weights(sample_weight, n)
        y = self._check_targets(y, weights)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        rows = np.arange(n)
        splits = [(rows[train], rows[test]) for train, test in splitter.split(X, y, groups)]
        if not splits or not all(len(train) and len(test) for train, test in splits):
            raise ValueError("cv must give at least one split, each with training and test rows.")
        estimator = self._estimator()
        scorer = Scorer(estimator, self.scoring, is_classifier(self))
        study = Study(
            estimator, kernel, X, y, weights, sample_weight is not None, splits, {}, scorer
        )
        study.grid = self._make_grid(study)
        return study

    def _fold_groups(self, study: Study, gamma: Any) -> list[list[int]]:
        """Folds share most when they stay together, so they are split only to occupy workers."""
        n_folds, n_gammas = len(study.splits), len(study.grid.get("gamma", [None]))
        workers = worker_count(self.n_jobs)
        if gamma == "scale":  # depends on the training rows
            n_groups = n_folds
        elif study.kernel.name == "callable" or n_gammas >= 2 * workers or n_gammas == workers:
            n_groups = 1
        else:
            n_groups = min(n_folds, workers // np.gcd(workers, n_gammas))
        return [group.tolist() for group in np.array_split(np.arange(n_folds), n_groups)]

    def _search(self, study: Study) -> tuple[Doubles, Doubles, Doubles]:
        """Return (points, folds) arrays of scores, fit times and score times."""
        gammas = dict.fromkeys(study.grid.get("gamma", [None]))
        # Narrow kernels are the slow ones, so they go first.
        jobs = [
            (gamma, folds)
            for gamma in sorted(gammas, key=lambda g: 0 if g in (None, "scale", "auto") else -g)
            for folds in self._fold_groups(study, gamma)
        ]
        tasks = [partial(_run_task, type(self), study, *job) for job in jobs]
        with progress_bar(type(self).__name__, is_verbose(self.verbose)) as report:
            results = run_tasks(tasks, self.n_jobs, self.cache_size, report)
        found, shortfalls = {}, []
        for (gamma, _), (trials, seconds) in zip(jobs, results, strict=True):
            fit_seconds = (seconds - sum(trial.score_seconds for trial in trials)) / len(trials)
            for trial in trials:
                params = trial.params if gamma is None else {**trial.params, "gamma": gamma}
                found[frozenset(params.items()), trial.fold] = (
                    trial.score,
                    fit_seconds,
                    trial.score_seconds,
                )
                if trial.warning:
                    shortfalls.append(f"At {params}: {trial.warning}")
        if shortfalls:
            message = f"{len(shortfalls)} of {len(found)} fits fell short. {shortfalls[0]}"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        table = [
            [found[frozenset(params.items()), fold] for fold in range(len(study.splits))]
            for params in ParameterGrid(study.grid)
        ]
        scores, fit_times, score_times = np.array(table).transpose(2, 0, 1)
        return scores, fit_times, score_times

    def _store_results(
        self, study: Study, scores: Doubles, fit_times: Doubles, score_times: Doubles
    ) -> None:
        points = list(ParameterGrid(study.grid))
        means = np.average(scores, axis=1)
        if np.isnan(means).all():
            raise ValueError("The scorer gave NaN at every point of the grid.")
        results: dict[str, Any] = {}
        for name, values in ("fit_time", fit_times), ("score_time", score_times):
            results[f"mean_{name}"], results[f"std_{name}"] = (
                values.mean(axis=1),
                values.std(axis=1),
            )
        for name, axis in sorted(study.grid.items()):
            kind = object if any(isinstance(value, str) for value in axis) else None
            results[f"param_{name}"] = np.ma.array([p[name] for p in points], kind, mask=False)
        results["params"] = points
        results.update((f"split{k}_test_score", column.copy()) for k, column in enumerate(scores.T))
        results["mean_test_score"], results["std_test_score"] = means, scores.std(axis=1)
        ranks = rankdata(np.where(np.isnan(means), np.inf, -means), method="min").astype(np.int32)
        results["rank_test_score"] = ranks
        self.cv_results_, self.n_splits_ = results, len(study.splits)
        self.best_index_ = int(ranks.argmin())
        self.best_params_ = points[self.best_index_]
        self.best_score_ = float(means[self.best_index_])
        edges = _edges(study.grid, [points[k] for k in np.flatnonzero(ranks == 1)])
        if edges:
            warnings.warn(
                f"The best point is on the edge of the grid: {' and '.join(edges)}. "
                "A wider grid may find a better one.",
                GridEdgeWarning,
                stacklevel=4,
            )

    predict = delegated("predict")

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Score `best_estimator_` with `scoring`."""
        check_is_fitted(self, "best_estimator_")
        if self.scoring is None:
            return float(self.best_estimator_.score(X, y, sample_weight=sample_weight))
        weighting = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(self.scorer_(self.best_estimator_, X, y, **weighting))

    @property
    def scorer_(self) -> Any:
        check_is_fitted(self, "best_params_")
        return Scorer(self._estimator(), self.scoring, is_classifier(self)).function


def _run_task(search: type[BaseSearch], study: Study, *arguments: Any) -> tuple[list[Trial], float]:
    started = time.perf_counter()
    return list(search._trials(study, *arguments)), time.perf_counter() - started


def _edges(grid: dict[str, list[Any]], best_points: list[dict[str, Any]]) -> list[str]:
    """Where the best point meets the grid's edge, unless an equally good one lies further in."""
    edges = []
    for name, axis in grid.items():
        numbers = sorted({value for value in axis if not isinstance(value, str)})
        reached = {point[name] for point in best_points}
        if len(numbers) > 1 and reached in ({numbers[0]}, {numbers[-1]}) and 0 not in reached:
            end = "smallest" if numbers[0] in reached else "largest"
            edges.append(f"{name}={reached.pop():g} is the {end} tried")
    return edges
