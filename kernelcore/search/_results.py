"""From trials to GridSearchCV's table of results, with a warning where it may mislead."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ParameterGrid

from kernelcore.search._study import Study, Trial

_CALLER = 5  # frames from a warning here to the call of `fit`


class GridEdgeWarning(UserWarning):
    """The best point of a search lies on the edge of its grid."""


class TaskResult(NamedTuple):
    gamma: Any
    trials: list[Trial]
    seconds: float


def tabulate(study: Study, tasks: list[TaskResult]) -> dict[str, Any]:
    """Return `cv_results_`."""
    points = list(ParameterGrid(study.grid))
    found = _by_point(tasks)
    table = [
        [found[frozenset(point.items()), fold] for fold in range(len(study.splits))]
        for point in points
    ]
    scores, fit_times, score_times = np.array(table).transpose(2, 0, 1)
    results: dict[str, Any] = {}
    for name, times in ("fit_time", fit_times), ("score_time", score_times):
        results[f"mean_{name}"], results[f"std_{name}"] = times.mean(axis=1), times.std(axis=1)
    for name, axis in sorted(study.grid.items()):
        kind = object if any(isinstance(value, str) for value in axis) else None
        results[f"param_{name}"] = np.ma.array([p[name] for p in points], kind, mask=False)
    results["params"] = points
    results.update((f"split{k}_test_score", column.copy()) for k, column in enumerate(scores.T))
    means = results["mean_test_score"] = np.ascontiguousarray(scores).mean(axis=1)
    results["std_test_score"] = scores.std(axis=1)
    _check_means(means)
    ranks = rankdata(np.where(np.isnan(means), np.inf, -means), method="min").astype(np.int32)
    results["rank_test_score"] = ranks
    _warn_of_edges(study.grid, [points[k] for k in np.flatnonzero(ranks == 1)])
    return results


def _by_point(tasks: list[TaskResult]) -> dict[Any, tuple[float, float, float]]:
    """The score, fit time and score time of each point and fold."""
    found, shortfalls = {}, []
    for gamma, trials, seconds in tasks:
        fit_seconds = (seconds - sum(trial.score_seconds for trial in trials)) / len(trials)
        for trial in trials:
            point = trial.params if gamma is None else {**trial.params, "gamma": gamma}
            key = frozenset(point.items()), trial.fold
            found[key] = trial.score, fit_seconds, trial.score_seconds
            if trial.warning:
                shortfalls.append(f"At {point}: {trial.warning}")
    if shortfalls:
        message = f"{len(shortfalls)} of {len(found)} fits fell short. {shortfalls[0]}"
        warnings.warn(message, ConvergenceWarning, stacklevel=_CALLER)
    return found


def _check_means(means: np.ndarray) -> None:
    n_missing = np.count_nonzero(np.isnan(means))
    if n_missing == len(means):
        raise ValueError(
            "Every point of the grid scored NaN. The scorer may be undefined on a fold, as "
            "R squared is on 1 sample and ROC AUC on one class: change cv or scoring."
        )
    if n_missing:
        message = f"{n_missing} of {len(means)} points of the grid scored NaN, and rank last."
        warnings.warn(message, stacklevel=_CALLER)


def _warn_of_edges(grid: dict[str, list[Any]], best_points: list[dict[str, Any]]) -> None:
    """An edge does not count if an equally good point lies further in, or nothing lies beyond."""
    edges = []
    for name, axis in grid.items():
        numbers = sorted({value for value in axis if not isinstance(value, str)})
        reached = {point[name] for point in best_points}
        if len(numbers) > 1 and reached in ({numbers[0]}, {numbers[-1]}) and 0 not in reached:
            end = "smallest" if numbers[0] in reached else "largest"
            edges.append(f"{name}={reached.pop():g} is the {end} tried")
    if edges:
        warnings.warn(
            f"The best point is on the edge of the grid: {' and '.join(edges)}. "
            "A wider grid may find a better one.",
            GridEdgeWarning,
            stacklevel=_CALLER,
        )
