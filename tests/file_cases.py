"""Data files, and LIBSVM's own programs, for the tests of kernelcore.io and the command."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

TYPES, KERNELS = range(5), range(5)  # as in svm-train's -s and -t

needs_tools = pytest.mark.skipif(not shutil.which("svm-train"), reason="svm-train is not installed")


def official():
    return pytest.importorskip("libsvm.svmutil", reason="libsvm-official is not installed")


def tool(name, *arguments):
    """The output of svm-train, svm-predict or svm-scale."""
    command = [f"svm-{name}", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def sample(svm_type=0, labels=(7, -2, 3), n_rows=90, seed=0):
    """Overlapping classes that first appear in the given order, or a regression."""
    rng = np.random.default_rng(seed)
    codes = np.arange(n_rows) % len(labels)
    X = (rng.normal(size=(n_rows, 5)) + 1.5 * np.eye(5)[codes]).round(3)
    X[rng.random(X.shape) < 0.2] = 0
    if svm_type > 2:
        return X, (np.sin(X[:, 0]) + X[:, 1] + rng.normal(0, 0.1, n_rows)).round(3)
    if svm_type == 2:  # around the origin, a linear boundary would be undetermined
        return np.abs(X), np.ones(n_rows)
    return X, np.array(labels, float)[codes]


def as_text(X, y, serials=False):
    lines = []
    for number, (row, label) in enumerate(zip(X.tolist(), y.tolist(), strict=True), 1):
        pairs = [f"{k}:{value!r}" for k, value in enumerate(row, 1) if value or serials]
        lines.append(" ".join([f"{label:g}", *[f"0:{number}"] * serials, *pairs]) + "\n")
    return "".join(lines)


def write_problem(svm_type=0, kernel=2, labels=(7, -2, 3)):
    """Write `train` and `test` in the current folder, and return the test rows."""
    (X, y), (Z, z) = sample(svm_type, labels), sample(svm_type, labels, 150, seed=1)
    if kernel == 4:
        X, Z = (np.exp(-0.2 * ((A[:, None] - X) ** 2).sum(axis=2)) for A in (X, Z))
    Path("train").write_text(as_text(X, y, kernel == 4))
    Path("test").write_text(as_text(Z, z, kernel == 4))
    return Z


def flags(svm_type, kernel):
    """With a round nu, every multiplier could be at a bound, which leaves rho undetermined."""
    return f"-s {svm_type} -t {kernel} -g 0.1 -r 0.25 -d 2 -n 0.41 -c 2".split()


def official_predictions(model_path):
    """libsvm-official's predictions for the file `test`.

    Its svmutil.svm_predict overruns a buffer for a nu-SVC of three classes, so this calls C.
    """
    svmutil = official()
    from libsvm.svm import gen_svm_nodearray, libsvm

    model, rows = svmutil.svm_load_model(model_path), svmutil.svm_read_problem("test")[1]
    nodes = (gen_svm_nodearray(row, isKernel=model.param.kernel_type == 4)[0] for row in rows)
    return np.array([libsvm.svm_predict(model, each) for each in nodes])


def official_probabilities(model_path):
    """The predictions and the probabilities."""
    svmutil = official()
    model, (y, rows) = svmutil.svm_load_model(model_path), svmutil.svm_read_problem("test")
    labels, _, values = svmutil.svm_predict(y, rows, model, "-q -b 1")
    return np.array(labels), np.array(values)


def official_training(model_path, options):
    svmutil = official()
    problem = svmutil.svm_problem(*svmutil.svm_read_problem("train"), isKernel="-t 4" in options)
    svmutil.svm_save_model(model_path, svmutil.svm_train(problem, f"-q {options}"))


# A clean file of data or of a model, as editors and other systems save it.
AS_SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n\n"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "more spaces": lambda text: text.replace(" ", "  ").replace("\n", " \n  "),
    "comments": lambda text: "# café: 1:2\n" + text.replace("\n", " # note 3:4\n"),
    "no final newline": lambda text: text.removesuffix("\n"),
}
