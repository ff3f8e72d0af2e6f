"""`kernelcore train`, which stands in for svm-train."""

from collections.abc import Iterator, Sequence

import numpy as np

from kernelcore._solve.arrays import offsets
from kernelcore._solve.svm.pairs import pair_classes
from kernelcore.cli import _console
from kernelcore.cli._fitting import Problem, Trained
from kernelcore.cli._options import ARITY, read_options
from kernelcore.cli._scoring import LAPLACE_LINES, regression_scores
from kernelcore.io._model_file import LARGEST_INT, REGRESSORS, ModelFile, write_model_file

USAGE = """\
Usage: kernelcore train [options] training_file [model_file]

Train an SVM on a LIBSVM data file, with the flags and the model format of svm-train.
A file may end in .gz, .bz2 or .xz, and - is standard input or output. The model goes
to the training file's base name plus .model, unless you name it.

  -s TYPE     0 C-SVC (default), 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR
  -t KERNEL   0 linear       u.v
              1 polynomial   (gamma u.v + coef0)^degree
              2 RBF          exp(-gamma |u - v|^2) (default)
              3 sigmoid      tanh(gamma u.v + coef0)
              4 precomputed  rows are: label 0:serial 1:K(x,x1) 2:K(x,x2) ...
  -d DEGREE   default 3
  -g GAMMA    default 1 / the largest feature index
  -r COEF0    default 0
  -c C        the price of an error, for types 0, 3 and 4 (default 1)
  -n NU       for types 1, 2 and 4 (default 0.5)
  -p EPSILON  the half-width of epsilon-SVR's tube (default 0.1)
  -wLABEL W   multiply C by W for one class of C-SVC, as in -w1 5 or -w-1 2
  -b 0|1      also fit a probability model (default 0)
  -v FOLDS    cross-validate, and write no model
  -e TOL      the stopping tolerance (default 0.001)
  -m MB       the most memory for stored kernel values (default 100)
  -h 0|1      shrinking (default 1)
  -q          print nothing but warnings, errors and the result of -v

OMP_NUM_THREADS limits the threads.

Example: kernelcore train -c 8 -g 0.5 train.txt train.model
"""
SAVING = "can't save model to file"


def _summaries(problem: Problem, trained: Trained) -> Iterator[str]:
    """svm-train's lines on each binary problem."""
    fit, labels, svm_type = trained.fit, trained.predictor.labels, problem.options.svm_type
    assert fit is not None
    model, outcomes = fit.model, fit.outcomes
    coef, vectors, starts = model.terms()
    scales = problem.dual.read(outcomes).scale
    sizes = np.bincount(trained.codes)
    prices = np.bincount(trained.codes, problem.bounds) / sizes
    pairs = np.zeros((1, 1), np.intp) if labels is None else pair_classes(len(labels))
    bounds = problem.bounds[fit.support[vectors]] * scales.repeat(np.diff(starts))
    at_bound = np.abs(coef) >= bounds * (1 - 1e-12)
    n_bounded = np.diff(offsets(at_bound.astype(np.int64))[starts])
    n_vectors = np.diff(offsets(coef != 0)[starts])
    for k, (outcome, classes) in enumerate(zip(outcomes, pairs, strict=True)):
        yield f"*\noptimization finished, #iter = {outcome['steps']}"
        first, last = prices[classes[[0, -1]]]
        if svm_type in ("c_svc", "epsilon_svr") and abs(first - last) <= 1e-9 * first:
            mass = np.abs(coef[starts[k] : starts[k + 1]]).sum()
            yield f"nu = {mass / (first * sizes[classes].sum()):f}"
        elif svm_type == "nu_svc":
            yield f"C = {scales[k]:f}"
        elif svm_type == "nu_svr":
            yield f"epsilon = {np.diff(outcome['multipliers'])[0] / 2:f}"
        objective = outcome["objective"] * scales[k] ** 2
        yield f"obj = {objective:f}, rho = {0.0 - model.intercept[k]:f}"
        yield f"nSV = {n_vectors[k]}, nBSV = {n_bounded[k]}"


def _report(problem: Problem, trained: Trained, model: ModelFile) -> Iterator[str]:
    if model.svm_type in REGRESSORS and model.calibration is not None:
        yield f"{LAPLACE_LINES} {model.calibration[0]:g}"
    if trained.fit:
        yield from _summaries(problem, trained)
    else:
        yield "WARNING: training data in only one class. See README for details."
    if model.labels is not None:
        yield f"Total nSV = {model.vectors.n_rows}"


def _cross_validate(problem: Problem, n_folds: int) -> None:
    y, n_folds = problem.y, problem.fold_count(n_folds)
    with problem.showing_progress(n_folds):
        predicted = problem.cross_validate(n_folds)
    if problem.options.svm_type in REGRESSORS:
        error, correlation = regression_scores(predicted, y)
        print(f"Cross Validation Mean squared error = {error:g}")
        print(f"Cross Validation Squared correlation coefficient = {correlation:g}")
    else:
        print(f"Cross Validation Accuracy = {100 * np.sum(predicted == y) / len(y):g}%")


def save_model(path: str, model: ModelFile) -> None:
    if model.vectors.indices.max(initial=0) > LARGEST_INT:
        _console.warn(f"the model has indices above {LARGEST_INT}, which LIBSVM itself misreads")
    with _console.blaming(SAVING, path):
        write_model_file(_console.destination(path), model)


def main(arguments: Sequence[str]) -> int:
    flags, files = _console.split_arguments(arguments, ARITY, range(1, 3), USAGE)
    options = read_options(flags)
    path = files[1] if files[1:] else _console.base_name(files[0]) + ".model"
    if not options.folds:
        _console.check_output(path, SAVING, files[:1])
    problem = Problem(_console.read_data(files[0]), options)
    if options.folds:
        _cross_validate(problem, options.folds)
        return 0
    trained, model = problem.final_model()
    save_model(path, model)
    if not options.quiet and path != "-":
        print(*_report(problem, trained, model), sep="\n")
    return 0
