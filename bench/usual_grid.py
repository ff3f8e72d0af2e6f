"""LIBSVM's usual grid on scaled svmguide1, by SVCCV and by LIBSVM's own svm-grid.

python bench/usual_grid.py DIR    # DIR holds svmguide1 and svmguide1.t
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn import svm
from sklearn.datasets import dump_svmlight_file, load_svmlight_files
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import MinMaxScaler

from kernelcore import SVCCV

LEAST_ACCURACY = 0.965


def run_ours(X, y):
    # The file is sorted by class, and svm-train shuffles its folds too.
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    search = SVCCV(Cs=2.0 ** np.arange(-5, 16, 2), gammas=2.0 ** np.arange(3, -16, -2), cv=folds)
    started = time.perf_counter()
    search.fit(X, y)
    return time.perf_counter() - started, search.best_score_, search.best_estimator_


def run_svm_grid(X, y):
    """Its defaults are this grid and five folds."""
    with tempfile.TemporaryDirectory() as folder:
        dump_svmlight_file(X, y, f"{folder}/scaled", zero_based=False)
        trainer = shutil.which("svm-train")  # svm-grid does not search the PATH
        command = ["svm-grid", "-svmtrain", trainer, "-gnuplot", "null", "-out", "null", "scaled"]
        started = time.perf_counter()
        output = subprocess.check_output(command, cwd=folder, text=True)
        seconds = time.perf_counter() - started
    C, gamma, percent = map(float, output.splitlines()[-1].split())
    return seconds, percent / 100, svm.SVC(C=C, gamma=gamma).fit(X, y)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds svmguide1 and svmguide1.t")
    parser.add_argument("--no-peer", action="store_true", help="leave out svm-grid")
    arguments = parser.parse_args()
    paths = [arguments.folder / name for name in ("svmguide1", "svmguide1.t")]
    if not all(path.is_file() for path in paths):
        parser.error(f"{arguments.folder} must hold svmguide1 and svmguide1.t")
    X, y, X_test, y_test = load_svmlight_files(paths)
    scaler = MinMaxScaler((-1, 1))
    X, X_test = scaler.fit_transform(X.toarray()), scaler.transform(X_test.toarray())

    contenders, accuracy = {"kernelcore": run_ours}, {}
    if shutil.which("svm-grid") and shutil.which("svm-train") and not arguments.no_peer:
        contenders["svm-grid"] = run_svm_grid
    for name, run in contenders.items():
        seconds, score, model = run(X, y)
        accuracy[name] = model.score(X_test, y_test)
        print(
            f"{name:10} {seconds:6.2f} s  C={model.C:g} gamma={model.gamma:g}  "
            f"cross-validation {score:.2%}  test {accuracy[name]:.2%}",
            flush=True,
        )
    if accuracy["kernelcore"] < LEAST_ACCURACY:
        sys.exit(f"kernelcore's test accuracy is under {LEAST_ACCURACY:.1%}.")


if __name__ == "__main__":
    main()
