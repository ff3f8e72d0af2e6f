"""LIBSVM's model file, as it stands on the disk."""

import io
import math
import re
from codecs import BOM_UTF8
from typing import NamedTuple

import numpy as np

from kernelcore._solve.arrays import Doubles, Indices, Matrix
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.svm.model import Model
from kernelcore.io._rows import Rows, serial_numbers
from kernelcore.io._streams import File, FormatError, contents, name_of, quoted, writing
from kernelcore.io._text import NUMBER, foreign_cause, number_cause, parse_rows, write_rows

# Both in the order of svm-train's -s and -t.
SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
KERNEL_TYPES = ("linear", "polynomial", "rbf", "sigmoid", "precomputed")
CLASSIFIERS, REGRESSORS = SVM_TYPES[:2], SVM_TYPES[3:]
LARGEST_INT = 2**31 - 1  # of LIBSVM's labels and indices
N_MARKS = 10

_KERNEL_KEYS = {
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
}
_KEYS = (
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
)


class ModelFile(NamedTuple):
    svm_type: str
    kernel: Kernel
    vectors: Rows  # whose targets are the coefficients
    rho: Doubles
    labels: Indices | None = None
    counts: Indices | None = None
    # Classifiers: Platt's (2, pairs). Regressors: the Laplace scale. One-class: the marks.
    calibration: Doubles | None = None

    def serials(self) -> Indices:
        """For a precomputed kernel, the vectors' training rows, from 1."""
        return serial_numbers(self.vectors, LARGEST_INT)

    def model(self, vectors: Matrix) -> Model:
        """The Model over these vectors, laid out to suit the data that it will score."""
        sigmoids = self.calibration if self.svm_type in CLASSIFIERS else None
        coef = np.ascontiguousarray(self.vectors.targets.T)
        model = Model(self.kernel, vectors, coef, -self.rho, self.counts, sigmoids)
        if self.kernel.name != "linear":
            return model
        # A file's coefficients may be rounded, and so need not sum to zero.
        return model._replace(weights=model.linear_weights(sums_to_zero=False))


def kernel_named(kernel_type: str, gamma: float, degree: int, coef0: float) -> Kernel:
    return Kernel("poly" if kernel_type == "polynomial" else kernel_type, gamma, degree, coef0)


def kernel_type_of(kernel: Kernel) -> str:
    return "polynomial" if kernel.name == "poly" else kernel.name


def serial_rows(coef: Doubles, serials: Indices) -> Rows:
    """The vectors of a precomputed kernel."""
    n = len(serials)
    return Rows(coef.T, serials.astype(np.float64), np.zeros(n, np.int64), np.arange(n + 1), 1)


class _Header:
    """The lines up to SV. Counts are only compared with what is there, never allocated."""

    def __init__(self, text: bytes, file: str) -> None:
        self.file, self.line, self.size = file, 0, 0
        self.entries: dict[str, tuple[int, list[bytes]]] = {}
        for match in re.finditer(rb"([^\r\n]*)(?:\r\n?|\n)|([^\r\n]+)", text):
            self.line, self.size = self.line + 1, match.end()
            words = match[0].removeprefix(BOM_UTF8).partition(b"#")[0].split()
            if words == [b"SV"]:
                return
            if words and (match[2] is None or not self.entries):
                self._add(words)
        raise FormatError(file, self.line or None, "the model is cut off before its SV line")

    def _add(self, words: list[bytes]) -> None:
        key = words[0].decode(errors="replace")
        if key in self.entries:
            raise FormatError(self.file, self.line, f"{key} appears twice")
        if key not in _KEYS:
            cause = foreign_cause(words[0]) or f"{quoted(words[0])} is not a key of LIBSVM's models"
            raise FormatError(self.file, self.line, cause)
        self.entries[key] = self.line, words[1:]

    def fault(self, key: str, cause: str) -> FormatError:
        return FormatError(self.file, self.entries[key][0], f"{key} {cause}")

    def words(self, key: str, count: int) -> list[bytes]:
        if key not in self.entries:
            raise FormatError(self.file, self.line, f"the header ends without a {key} line")
        words = self.entries[key][1]
        if len(words) != count:
            raise self.fault(
                key, f"should have {count} value{'s' * (count != 1)}, not {len(words)}"
            )
        return words

    def choice(self, key: str, choices: tuple[str, ...]) -> str:
        (word,) = self.words(key, 1)
        if word.decode(errors="replace") not in choices:
            raise self.fault(key, f"{quoted(word)} is not one of {', '.join(choices)}")
        return word.decode()

    def reals(self, key: str, count: int) -> Doubles:
        words = self.words(key, count)
        for word in words:
            if not re.fullmatch(NUMBER, word) or math.isinf(float(word)):
                raise self.fault(key, f"{quoted(word)} {number_cause(word)}")
        return np.array([float(word) for word in words])

    def integers(self, key: str, count: int, low: int) -> Indices:
        values = self.reals(key, count)
        if ((values % 1 != 0) | (values < low) | (values > LARGEST_INT)).any():
            raise self.fault(key, f"takes whole numbers from {low} to {LARGEST_INT}")
        return values.astype(np.int64)

    def kernel(self) -> Kernel:
        kernel_type = self.choice("kernel_type", KERNEL_TYPES)
        keys = _KERNEL_KEYS.get(kernel_type, ())
        gamma = float(self.reals("gamma", 1)[0]) if "gamma" in keys else 1.0
        degree = int(self.integers("degree", 1, 0)[0]) if "degree" in keys else 3
        coef0 = float(self.reals("coef0", 1)[0]) if "coef0" in keys else 0.0
        if gamma < 0:
            raise self.fault("gamma", "is negative")
        return kernel_named(kernel_type, gamma, degree, coef0)

    def classes(self, n_classes: int, total: int) -> tuple[Indices, Indices]:
        labels = self.integers("label", n_classes, -LARGEST_INT - 1)
        counts = self.integers("nr_sv", n_classes, 0)
        if len(set(labels.tolist())) < n_classes:
            raise self.fault("label", "names a class twice")
        if counts.sum() != total:
            raise self.fault("nr_sv", f"adds up to {counts.sum()}, but total_sv is {total}")
        return labels, counts

    def calibration(self, svm_type: str, n_pairs: int) -> Doubles | None:
        if svm_type in CLASSIFIERS and self.entries.keys() & {"probA", "probB"}:
            return np.array([self.reals("probA", n_pairs), self.reals("probB", n_pairs)])
        if svm_type in REGRESSORS and "probA" in self.entries:
            return self.reals("probA", 1)
        if svm_type == "one_class" and "prob_density_marks" in self.entries:
            return self.reals("prob_density_marks", N_MARKS)
        return None


def _ends_like_the_rest(vectors: Rows) -> bool:
    """Whether the last vector stops at the highest index, as most of the others do."""
    ends = np.append(-1, vectors.indices)[vectors.starts[1:]]
    complete = (ends == vectors.width - 1) & (np.diff(vectors.starts) > 0)
    return bool(complete[-1] and 2 * complete[:-1].sum() > len(complete) - 1)


def _read_vectors(text: bytes, header: _Header, base: int, n_coef: int, total: int) -> Rows:
    def cut_off(cause: str) -> FormatError:
        return FormatError(header.file, len(text.splitlines()), f"the model is cut off {cause}")

    # A last line that was cut between two digits or two pairs would still parse.
    last = text[max(text.rfind(b"\n"), text.rfind(b"\r"), header.size - 1) + 1 :]
    unended = bool(last.strip()) and b"#" not in last
    advice = "in this line; if the line is whole, end it with a line break"
    if unended and not last[-1:].isspace():
        raise cut_off(advice)
    stream = io.BytesIO(text)
    stream.seek(header.size)
    vectors = parse_rows(stream, header.file, base, n_coef, header.line + 1, "coefficient")
    if vectors.n_rows > total:
        raise vectors.fault(total, f"there are more support vectors than total_sv, {total}")
    if vectors.n_rows < total:
        raise cut_off(f"after {vectors.n_rows} of its {total} support vectors")
    if unended and total and not _ends_like_the_rest(vectors):
        raise cut_off(advice)
    return vectors


def read_model_file(file: File, base: int = 0) -> ModelFile:
    """Read and check a model. `base` is taken off the indices of features."""
    text, name = contents(file), name_of(file)
    header = _Header(text, name)
    svm_type, kernel = header.choice("svm_type", SVM_TYPES), header.kernel()
    n_classes = int(header.integers("nr_class", 1, 1)[0])
    total = int(header.integers("total_sv", 1, 0)[0])
    if svm_type not in CLASSIFIERS and (n_classes != 2 or "label" in header.entries):
        raise header.fault("nr_class", f"must be 2, with no labels, for {svm_type}")
    if n_classes == 1 and total:
        raise header.fault("total_sv", "must be 0 for a single class")
    rho = header.reals("rho", n_classes * (n_classes - 1) // 2)
    labels, counts = header.classes(n_classes, total) if svm_type in CLASSIFIERS else (None, None)
    calibration = header.calibration(svm_type, len(rho))

    base = 0 if kernel.name == "precomputed" else base
    vectors = _read_vectors(text, header, base, max(1, n_classes - 1), total)
    if kernel.name == "precomputed":
        serial_numbers(vectors, LARGEST_INT)
    return ModelFile(svm_type, kernel, vectors, rho, labels, counts, calibration)


def write_model_file(file: File, model: ModelFile, base: int = 0) -> None:
    """Write a model with every digit. `base` is added to the indices of features."""
    kernel_type = kernel_type_of(model.kernel)
    numbers = {key: [getattr(model.kernel, key)] for key in _KERNEL_KEYS.get(kernel_type, ())}
    entries = {
        **numbers,
        "nr_class": [2 if model.labels is None else len(model.labels)],
        "total_sv": [model.vectors.n_rows],
        "rho": model.rho,
        "label": model.labels,
        "nr_sv": model.counts,
    }
    if model.calibration is not None and model.svm_type in CLASSIFIERS:
        entries["probA"], entries["probB"] = model.calibration
    else:
        entries["probA" if model.svm_type in REGRESSORS else "prob_density_marks"] = (
            model.calibration
        )
    lines = [f"svm_type {model.svm_type}", f"kernel_type {kernel_type}"]
    for key in _KEYS:
        if (values := entries.get(key)) is not None:
            lines.append(" ".join([key, *(f"{value:.17g}" for value in values)]))
    with writing(file) as write:
        write("\n".join([*lines, "SV\n"]).encode())
        base = 0 if kernel_type == "precomputed" else base
        write_rows(write, model.vectors, base, digits=(17, 0), closing_space=True)
