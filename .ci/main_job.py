"""The main job on an installed kernelcore: fit, predict, save, and the same by the command."""

import subprocess
import sysconfig
import tempfile
from pathlib import Path

import numpy as np
import sklearn.svm
from sklearn.datasets import load_digits

import kernelcore

kernelcore.show_config()
package = Path(kernelcore.__file__).parent
assert (package / "py.typed").exists()
assert (package / "_core" / "gram.pyi").exists()

X, y = load_digits(return_X_y=True)
# The command gives a tied vote to the class met first, and the estimators to the lowest.
order = y.argsort(kind="stable")
X, y = X[order] / 16, y[order]
model = kernelcore.SVC(C=10).fit(X[::2], y[::2])
expected = sklearn.svm.SVC(C=10).fit(X[::2], y[::2]).predict(X)
np.testing.assert_array_equal(model.predict(X), expected)

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    kernelcore.io.save(folder / "saved", model)
    np.testing.assert_array_equal(kernelcore.io.load(folder / "saved").predict(X), expected)

    kernelcore.io.write_libsvm(folder / "train", X[::2], y[::2])
    kernelcore.io.write_libsvm(folder / "all", X, y)
    command = Path(sysconfig.get_path("scripts"), "kernelcore")
    gamma = 1 / (X.shape[1] * X[::2].var())
    for arguments in (f"train -q -c 10 -g {gamma} train model", "predict all model labels"):
        subprocess.run([command, *arguments.split()], cwd=folder, check=True)
    np.testing.assert_array_equal(np.loadtxt(folder / "labels"), expected)
print("The main job gives scikit-learn's predictions.")
