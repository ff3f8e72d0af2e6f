"""`kernelcore predict`, which stands in for svm-predict."""

from collections.abc import Sequence

import numpy as np

from kernelcore._solve.arrays import Doubles, Matrix
from kernelcore.cli import _console
from kernelcore.cli._console import CommandError
from kernelcore.cli._scoring import LAPLACE_LINES, Predictor, regression_scores
from kernelcore.io._model_file import REGRESSORS, ModelFile, read_model_file
from kernelcore.io._rows import Rows, kernel_values, renumbered
from kernelcore.io._streams import FormatError, Write
from kernelcore.io._text import write_rows

USAGE = """\
Usage: kernelcore predict [options] test_file model_file output_file

Apply a LIBSVM model to a data file, as svm-predict does, and score it against the file's labels.
A file may end in .gz, .bz2 or .xz, and - is standard input or output.

  -b 0|1   also write probabilities, for a model trained with -b 1 (default 0)
  -q       print nothing but errors

Example: kernelcore predict test.txt train.model predictions.txt
"""
WRITING = "can't open output file"


def _read_model(path: str) -> ModelFile:
    action = "can't open model file"
    try:
        with _console.blaming(action, path):
            return read_model_file(_console.source(path))
    except FormatError as error:
        line = f"line {error.line}: " if error.line else ""
        raise CommandError(f"{action} {error.file}: {line}{error.cause}") from None


def _aligned(stored: ModelFile, rows: Rows) -> tuple[Predictor, Matrix]:
    """The model and the data over the same columns: all those that either uses."""
    vectors: Matrix
    if stored.kernel.name == "precomputed":
        X, vectors = kernel_values(rows, stored.serials()), np.arange(stored.vectors.n_rows)
    else:
        _, (rows, own) = renumbered(rows, stored.vectors)
        as_dense = rows.is_compact() and own.is_compact()
        X, vectors = (part.dense() if as_dense else part.sparse() for part in (rows, own))
    model = stored.model(vectors)
    return Predictor(stored.svm_type, model, stored.labels, stored.calibration), X


def _write_table(write: Write, table: Doubles, digits: int) -> None:
    no_pairs = np.empty(0), np.empty(0, np.int64), np.zeros(len(table) + 1, np.int64)
    write_rows(write, Rows(table, *no_pairs, width=0), digits=(digits, 0))


def apply_model(stored: ModelFile, rows: Rows, path: str, probability: bool) -> list[str]:
    """Write the predictions, and return the lines that sum them up."""
    predictor, X = _aligned(stored, rows)
    is_regressor, y, lines = stored.svm_type in REGRESSORS, rows.labels, []
    if probability and not is_regressor:
        predicted, probabilities = predictor.with_probabilities(X)
        names = ["label normal outlier"] if stored.labels is None else ["labels", *stored.labels]
        with _console.output(path, WRITING) as write:
            write(" ".join(map(str, names)).encode() + b"\n")
            # %g would round a label of seven digits.
            digits = 6 if np.abs(predicted).max() < 1e6 else 10
            _write_table(write, np.column_stack([predicted, probabilities]), digits)
    else:
        predicted = predictor.predict(X)
        with _console.output(path, WRITING) as write:
            _write_table(write, predicted[:, None], 17)
    if stored.calibration is not None and not probability:
        lines.append("Model supports probability estimates, but disabled in prediction.")
    elif stored.calibration is not None and is_regressor:
        lines.append(f"{LAPLACE_LINES}{stored.calibration[0]:g}")
    if is_regressor:
        error, correlation = regression_scores(predicted, y)
        lines.append(f"Mean squared error = {error:g} (regression)")
        lines.append(f"Squared correlation coefficient = {correlation:g} (regression)")
    else:
        right = int(np.sum(predicted == y))
        lines.append(f"Accuracy = {right / len(y) * 100:g}% ({right}/{len(y)}) (classification)")
    return lines


def main(arguments: Sequence[str]) -> int:
    flags, files = _console.split_arguments(arguments, {"b": 1, "q": 0}, range(3, 4), USAGE)
    choices = [flag.integer() for flag in flags if flag.key == "b"]
    probability = bool(choices and choices[-1])
    data_path, model_path, path = files
    if data_path == model_path == "-":
        raise CommandError("ERROR: the data and the model cannot both be standard input")
    _console.check_output(path, WRITING, files[:2])
    stored = _read_model(model_path)
    if probability and stored.calibration is None:
        raise CommandError("Model does not support probabiliy estimates")  # LIBSVM's spelling
    lines = apply_model(stored, _console.read_data(data_path), path, probability)
    if path != "-" and not any(flag.key == "q" for flag in flags):
        print(*lines, sep="\n")
    return 0
