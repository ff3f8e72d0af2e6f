"""`kernelcore tune`, which stands in for LIBSVM's easy.py and grid.py."""

import io
import os
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import accumulate
from types import SimpleNamespace

from kernelcore.cli import _console, _search
from kernelcore.cli._console import CommandError, Flag, warn
from kernelcore.cli._fitting import Problem
from kernelcore.cli._options import ARITY, read_options
from kernelcore.cli._ranges import find_ranges, write_ranges
from kernelcore.cli._search import PARAMETERS, Grid, Scored
from kernelcore.cli.predict import WRITING, apply_model
from kernelcore.cli.scale import feature_limits, warn_of_unseen
from kernelcore.cli.train import save_model
from kernelcore.io._model_file import REGRESSORS
from kernelcore.io._streams import name_of

USAGE = """\
Usage: kernelcore tune [options] training_file [test_file]

Scale the features, cross-validate a grid of C and gamma, train on the best point, and predict
the test file: the work of LIBSVM's easy.py and grid.py. The last line is: C gamma rate

  -log2c BEGIN,END,STEP  exponents of 2 for C (default -5,15,2), or null to hold it fixed
  -log2g BEGIN,END,STEP  the same for gamma (default 3,-15,-2)
  -log2p BEGIN,END,STEP  the same for the tube of -s 3. A regressor's default ranges follow the
                         size of its targets, and its score is the mean squared error
  -v FOLDS               default 5
  -l LOWER, -u UPPER     the limits of the scaled features (default -1 and +1)
  -noscale               take the features as they are, as grid.py does
  -q                     print nothing but warnings, errors and the last line

Other options are those of `kernelcore train`; -c, -g or -p holds that parameter fixed.
These name the outputs, which go to the current folder. null leaves one out.

  -out FILE      every point's score (default: the training file's base name plus .out)
  -png FILE      their heat map, which needs matplotlib (.png)
  -range FILE    the ranges, for `kernelcore scale -r` (.range)
  -model FILE    the model, which takes scaled data (.model)
  -predict FILE  the predictions (the test file's base name plus .predict)

Example: kernelcore tune train.txt test.txt
"""
_OUTPUTS = ("out", "png", "range", "model", "predict")
_ARITY = {
    **ARITY,
    **dict.fromkeys([*_OUTPUTS, "log2c", "log2g", "log2p", "l", "u", "svmtrain", "gnuplot"], 1),
    **dict.fromkeys(["noscale", "resume"], 0),
}


def _check_flags(flags: Sequence[Flag]) -> None:
    for flag in flags:
        if flag.name[1:] != flag.key and flag.key != "w":  # -log2C must not pass for -l
            raise CommandError(f"Unknown option: {flag.name}")
        if flag.key == "resume":
            raise CommandError("ERROR: -resume is not supported, since the points share their work")


def _output_paths(given: dict[str, Flag], files: list[str], scaling: bool) -> dict[str, str]:
    paths = {key: f"{_console.base_name(files[0])}.{key}" for key in _OUTPUTS}
    paths["predict"] = f"{_console.base_name(files[-1])}.predict"
    paths |= {key: given[key].values[0] for key in _OUTPUTS if key in given}
    unwanted = {
        "png": "gnuplot" in given and given["gnuplot"].values[0] == "null",
        "range": not scaling,
        "predict": len(files) < 2,
    }
    paths = {key: path for key, path in paths.items() if path != "null" and not unwanted.get(key)}
    if "png" in paths and not find_spec("matplotlib"):
        message = "the heat map needs matplotlib: pip install 'kernelcore[plot]'"
        if "png" in given:
            raise CommandError(f"ERROR: {message}")
        warn(message)
        del paths["png"]
    for path in paths.values():
        _console.check_output(path, WRITING, files)
    if "-" in paths.values():
        raise CommandError("ERROR: tune's outputs must be files")
    places = [os.path.realpath(path) for path in paths.values() if path != os.devnull]
    if len(set(places)) < len(places):
        raise CommandError("ERROR: two outputs have the same name")
    return paths


def _grid(given: dict[str, Flag], problem: Problem) -> Grid:
    grid = _search.default_grid(problem)
    for letter, name in PARAMETERS.items():
        axis = _search.read_axis(given[f"log2{letter}"]) if f"log2{letter}" in given else None
        if axis and letter in given:
            raise CommandError(f"ERROR: -{letter} fixes {name}, so -log2{letter} cannot vary it")
        if axis and letter not in grid:
            warn(f"-log2{letter} is ignored, since this type and kernel have no {name}")
        elif axis:
            grid[letter] = axis
        elif axis == [] or letter in given:
            grid.pop(letter, None)
    if not grid:
        raise CommandError("ERROR: no parameter is left to search; use `kernelcore train -v`")
    return grid


def _heat_map(results: list[Scored], best: Scored, is_regressor: bool) -> bytes:
    from matplotlib.figure import Figure

    from kernelcore.plot import search_heatmap

    metric, unit = ("-MSE", 1) if is_regressor else ("accuracy", 100)
    table = {
        "params": [_search.settings(each.point) for each in results],
        f"mean_test_{metric}": [each.merit / unit for each in results],
    }
    found = SimpleNamespace(
        cv_results_=table, best_params_=_search.settings(best.point), refit=metric
    )
    figure, picture = Figure((8, 6), layout="constrained"), io.BytesIO()
    search_heatmap(found, figure.add_subplot())
    figure.savefig(picture, format="png", dpi=120)
    return picture.getvalue()


def _score(scored: Scored) -> str:
    return f"{abs(scored.merit):g}"


def _progress_line(scored: Scored, best: Scored, measure: str) -> str:
    point = " ".join(map(str, scored.point.values()))
    leader = "".join(f"{letter}={2.0**exponent}, " for letter, exponent in best.point.items())
    return f"[local] {point} {_score(scored)} (best {leader}{measure}={_score(best)})"


def _table_line(scored: Scored, measure: str) -> str:
    point = "".join(f"log2{letter}={exponent} " for letter, exponent in scored.point.items())
    return f"{point}{measure}={_score(scored)}\n"


def main(arguments: Sequence[str]) -> int:
    flags, files = _console.split_arguments(arguments, _ARITY, range(1, 3), USAGE)
    _check_flags(flags)
    given = {flag.key: flag for flag in flags}
    options = read_options((flag for flag in flags if flag.key in ARITY), cache="auto")
    limits = feature_limits(given)
    scaling = "noscale" not in given and options.kernel_type != "precomputed"
    paths = _output_paths(given, files, scaling)

    parts = [_console.read_data(path) for path in files]
    if scaling:
        ranges = find_ranges(parts[0], *limits)
        for rows in parts[1:]:
            warn_of_unseen(find_ranges(rows, *limits), ranges, rows.file, "the training ranges")
        parts = [ranges.all_scaled(rows) for rows in parts]
    problem = Problem(parts[0], options)
    grid, is_regressor = _grid(given, problem), options.svm_type in REGRESSORS
    results = _search.search(problem, grid, problem.fold_count(options.folds or 5))
    leaders, measure = list(accumulate(results, _search.better)), "mse" if is_regressor else "rate"
    best = leaders[-1]
    lines = [_progress_line(*pair, measure) for pair in zip(results, leaders, strict=True)]

    # Everything slow comes first, so that an interruption leaves no ranges without their model.
    contents = {"out": "".join(_table_line(each, measure) for each in results).encode()}
    if "png" in paths:
        contents["png"] = _heat_map(results, best, is_regressor)
    if "model" in paths or parts[1:]:
        problem.use(options._replace(**_search.settings(best.point)))
        model = problem.final_model()[1]
    if "model" in paths:
        save_model(paths["model"], model)
    if "range" in paths:
        with _console.output(paths["range"], WRITING) as write:
            write_ranges(write, ranges)
    for key in sorted(contents.keys() & paths.keys()):
        with _console.output(paths[key], WRITING) as write:
            write(contents[key])
    for rows in parts[1:]:
        probability = model.calibration is not None
        lines += apply_model(model, rows, paths.get("predict", os.devnull), probability)

    if paths:
        lines.append(f"Wrote {', '.join(map(name_of, paths.values()))}")
    if "model" in paths and "range" in paths:
        lines.append(f"The model takes data from: kernelcore scale -r {name_of(paths['range'])}")
    _search.warn_of_edges(grid, results, best)
    if not options.quiet:
        print(*lines, sep="\n")
    print(*_search.settings(best.point).values(), _score(best))
    return 0
