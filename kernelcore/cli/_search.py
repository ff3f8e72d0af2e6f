"""grid.py's search: the score of every point on the folds of `train -v`, and the best one."""

import itertools
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kernelcore.cli._console import CommandError, Flag, warn
from kernelcore.cli._fitting import Problem
from kernelcore.io._model_file import REGRESSORS

# By the letter of svm-train's flag: base 2 logarithms, of each axis or at one point.
Grid: TypeAlias = dict[str, list[float]]
Point: TypeAlias = dict[str, float]

PARAMETERS = {"c": "C", "g": "gamma", "p": "epsilon"}
_MOST_VALUES, _MOST_POINTS, _LARGEST_EXPONENT = 1000, 100_000, 500


class Scored(NamedTuple):
    point: Point
    merit: float  # the percentage right, or minus the mean squared error


def settings(point: Point) -> dict[str, Any]:
    return {PARAMETERS[letter]: 2.0**exponent for letter, exponent in point.items()}


def read_axis(flag: Flag) -> list[float]:
    """BEGIN,END,STEP as exponents, or none for null."""
    words = flag.values[0].split(",")
    if words == ["null"]:
        return []
    if len(words) != 3:
        raise CommandError(f"ERROR: {flag.name} takes BEGIN,END,STEP or null")
    begin, end, step = (flag._replace(values=words).real(place) for place in range(3))
    if max(abs(begin), abs(end)) > _LARGEST_EXPONENT:
        raise CommandError(f"ERROR: {flag.name} takes exponents of 2, up to {_LARGEST_EXPONENT}")
    n_steps = 0 if begin == end else (end - begin) / step if step else -1
    if not 0 <= n_steps < _MOST_VALUES:
        cause = f"STEP must lead from BEGIN to END in under {_MOST_VALUES} steps"
        raise CommandError(f"ERROR: in {flag.name}, {cause}")
    return [round(begin + k * step, 12) for k in range(int(n_steps + 1e-9) + 1)]


def default_grid(problem: Problem) -> Grid:
    """The axes that this type and kernel have. A regressor's follow the size of its targets."""
    svm_type, grid = problem.options.svm_type, {}
    unit = round(np.log2(problem.y.std() or 1)) if svm_type in REGRESSORS else 0
    if svm_type == "c_svc":
        grid["c"] = range(-5, 16, 2)
    elif svm_type in REGRESSORS:
        grid["c"] = range(unit - 3, unit + 8, 2)
    if problem.kernel.takes_gamma:
        grid["g"] = range(3, -16, -2)
    if svm_type == "epsilon_svr":
        grid["p"] = range(unit - 5, unit, 2)
    return {letter: list(map(float, axis)) for letter, axis in grid.items()}


def _points(grid: Grid) -> list[Point]:
    """From the middle outwards, so that a tie goes to the more central point."""
    if np.prod([len(axis) for axis in grid.values()]) > _MOST_POINTS:
        raise CommandError(f"ERROR: the grid has over {_MOST_POINTS} points")
    places = [
        [(abs((k + 0.5) / len(axis) - 0.5), value) for k, value in enumerate(axis)]
        for axis in grid.values()
    ]
    cells = sorted(itertools.product(*places), key=lambda cell: sum(far**2 for far, _ in cell))
    return [dict(zip(grid, (value for _, value in cell), strict=True)) for cell in cells]


def _on_engine(problem: Problem, grid: Grid, points: list[Point], n_folds: int) -> list[float]:
    from kernelcore.search import SVCCV, SVRCV, GridEdgeWarning

    options, kernel, folds = problem.options, problem.kernel, problem.folds(n_folds)
    fixed = {"C": options.C, "gamma": kernel.gamma, "epsilon": options.epsilon}
    axes = {
        name: [2.0**exponent for exponent in grid[letter]] if letter in grid else [fixed[name]]
        for letter, name in PARAMETERS.items()
    }
    sizes = np.bincount(folds)
    search: Any
    y: Any
    if options.svm_type == "c_svc":
        y = problem.codes  # so that tied votes follow the file's order of the classes
        search = SVCCV(class_weight=dict(zip(y.tolist(), problem.weights, strict=True)))
    else:
        y = problem.y
        search = SVRCV(epsilons=axes["epsilon"], scoring="neg_mean_squared_error")
    search.set_params(
        Cs=axes["C"],
        gammas=axes["gamma"],
        cv=[(folds != fold, folds == fold) for fold in range(len(sizes))],
        refit=False,
        kernel=kernel.name,
        degree=options.degree if kernel.name == "poly" else 3,
        coef0=kernel.coef0,
        tol=options.tol,
        shrinking=bool(options.shrinking),
        cache_size=options.cache,
        verbose=problem.shows_progress,
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        warnings.simplefilter("ignore", GridEdgeWarning)  # its best is by the mean over folds
        results = search.fit(problem.X, y).cv_results_
    for message in dict.fromkeys(str(each.message) for each in caught):
        warn(message)
    totals = sizes @ np.array([results[f"split{fold}_test_score"] for fold in range(len(sizes))])
    merits = (100 * np.round(totals) if options.svm_type == "c_svc" else totals) / len(folds)
    names = [PARAMETERS[letter] for letter in grid]
    keys = (tuple(params[name] for name in names) for params in results["params"])
    found = dict(zip(keys, merits.tolist(), strict=True))
    return [found[tuple(settings(point).values())] for point in points]


def _one_by_one(problem: Problem, points: list[Point], n_folds: int) -> Iterator[float]:
    options, y = problem.options, problem.y
    with problem.showing_progress(len(points) * n_folds):
        for point in points:
            problem.use(options._replace(**settings(point), probability=0))
            predicted = problem.cross_validate(n_folds)
            if options.svm_type in REGRESSORS:
                yield -float(np.mean((predicted - y) ** 2))
            else:
                yield 100 * int(np.sum(predicted == y)) / len(y)
    problem.use(options)


def search(problem: Problem, grid: Grid, n_folds: int) -> list[Scored]:
    """The tuning engine takes epsilon-SVR, and C-SVC if every fold trains on several classes."""
    points, svm_type = _points(grid), problem.options.svm_type
    several_classes = np.count_nonzero(np.bincount(problem.codes) > 1) > 1
    if svm_type == "epsilon_svr" or (svm_type == "c_svc" and several_classes):
        merits = _on_engine(problem, grid, points, n_folds)
    else:
        merits = list(_one_by_one(problem, points, n_folds))
    return list(map(Scored, points, merits))


def better(best: Scored, other: Scored) -> Scored:
    """As in grid.py, a tie goes to a smaller C with the same gamma, and otherwise to `best`."""
    c = other.point.get("c", np.inf)
    smaller = c < best.point.get("c", 0) and {**best.point, "c": c} == other.point
    return other if other.merit > best.merit or (other.merit == best.merit and smaller) else best


def warn_of_edges(grid: Grid, results: list[Scored], best: Scored) -> None:
    for letter, axis in grid.items():
        reached = {each.point[letter] for each in results if each.merit == best.merit}
        # The narrowest tube is as good as none, so nothing lies beyond it.
        ends = [{max(axis)}] if letter == "p" else [{min(axis)}, {max(axis)}]
        if len(axis) > 1 and reached in ends:
            warn(f"the best point is on the edge of -log2{letter}; a wider range may do better")
