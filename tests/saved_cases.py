"""A fitted estimator of every kind that a saved file can hold.

python -P tests/saved_cases.py FOLDER

adds the cases that FOLDER lacks, each with its outputs. Files that are there are never changed.
"""

import io
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

import kernelcore as kc

METHODS = "predict", "decision_function", "predict_proba", "score_samples", "transform"

# Whole-number arithmetic, so that every platform and release has the same rows.
_STEPS = np.arange(1, 37)[:, None]
_CODES = np.arange(36) % 3
_TABLE = (_STEPS**2 * [3, 5, 7, 11] + _STEPS) % 17 // 2 / 8 + np.eye(4)[_CODES]
ROWS, NEW_ROWS = _TABLE[:30], _TABLE[30:]
CLASSES, TARGETS = _CODES[:30], ROWS[:, 0] * ROWS[:, 1] - ROWS[:, 2]
NAMES = np.array(["fig", "café", "yam"])[CLASSES]


def block_kernel(A, B):
    return (1 + A @ B.T) ** 2


def pair_kernel(a, b, shift=1):
    return (shift + a @ b) ** 2


def word_kernel(A, B):
    return np.array([[len(set(a) & set(b)) for b in B] for a in A], dtype=float)


FORMS = {
    "dense": lambda X: X,
    "single": np.float32,
    "sparse": sparse.csr_matrix,
    "sparse_array": sparse.csr_array,
    "table": lambda X: pd.DataFrame(X, columns=["a", "b", "größe", "$d$"]),
    "gram": lambda X: block_kernel(X, ROWS),
    "words": lambda X: ["".join(chr(97 + int(8 * value)) for value in row) for row in X],
    "offset": lambda X: X + 1e6,
}
_SEARCH = {"gammas": [0.5, "scale"], "cv": 2}
_RIDGE_TARGETS = np.column_stack([TARGETS, CLASSES])

# Name: the estimator, the form of its rows, and its targets.
FITTED = {
    "SVC": (kc.SVC(probability=True, class_weight={"fig": 2}), "table", NAMES),
    "SVC-binary-sparse": (kc.SVC(kernel="linear"), "sparse", CLASSES > 0),
    "SVC-ovr": (kc.SVC(multi_class="ovr", kernel="chi2", C=np.inf), "dense", CLASSES),
    "SVC-precomputed": (kc.SVC(kernel="precomputed"), "gram", CLASSES),
    "SVC-words": (kc.SVC(kernel=word_kernel), "words", CLASSES),
    "NuSVC": (kc.NuSVC(kernel="poly", coef0=1.5), "sparse_array", CLASSES),
    "SVR": (kc.SVR(kernel="laplacian"), "dense", TARGETS),
    "SVR-no-vectors": (kc.SVR(epsilon=100), "dense", TARGETS),
    "SVR-callable": (kc.SVR(kernel=block_kernel), "table", TARGETS),
    "NuSVR": (kc.NuSVR(kernel="linear"), "offset", TARGETS),
    "OneClassSVM": (kc.OneClassSVM(), "dense", None),
    "LinearSVC": (kc.LinearSVC(), "table", NAMES),
    "LinearSVR": (kc.LinearSVR(fit_intercept=False), "sparse", TARGETS),
    "KernelPerceptron": (kc.KernelPerceptron(), "dense", NAMES),
    "KernelPerceptron-linear": (kc.KernelPerceptron(kernel="linear"), "sparse", CLASSES > 0),
    "KernelPCA": (kc.KernelPCA(3, kernel="rbf", fit_inverse_transform=True), "dense", None),
    "KernelPCA-linear": (kc.KernelPCA(2).set_output(transform="pandas"), "offset", None),
    "KernelPCA-precomputed": (kc.KernelPCA(2, kernel="precomputed"), "gram", None),
    "KernelRidge": (kc.KernelRidge(np.array([1, 2]), kernel="rbf"), "sparse", _RIDGE_TARGETS),
    "KernelRidge-linear": (kc.KernelRidge(fit_intercept=True), "offset", TARGETS),
    "KernelRidge-callable": (
        kc.KernelRidge(kernel=pair_kernel, kernel_params={"shift": 2}),
        "dense",
        TARGETS,
    ),
    "PolynomialMap": (kc.PolynomialMap(3), "table", None),
    "LandmarkFeatures": (kc.LandmarkFeatures(ROWS[:4]), "dense", None),
    "LandmarkFeatures-precomputed": (kc.LandmarkFeatures(5, "precomputed"), "gram", None),
    "Nystroem": (kc.Nystroem(n_components=6), "sparse", None),
    "Nystroem-precomputed": (kc.Nystroem("precomputed", n_components=6), "gram", None),
    "RBFSampler": (
        kc.RBFSampler(n_components=8, random_state=np.random.RandomState(0)),
        "single",
        None,
    ),
    "SVCCV": (kc.SVCCV(Cs=(1, 10), scoring="f1_macro", **_SEARCH), "table", NAMES),
    "SVRCV": (kc.SVRCV(Cs=2, epsilons=2, **_SEARCH), "dense", TARGETS),
    "KernelRidgeCV": (kc.KernelRidgeCV(alphas=2, gammas=2, cv="loo"), "dense", _RIDGE_TARGETS),
    "NystroemSVC": (kc.NystroemSVC(n_components=8), "table", NAMES),
    "NystroemSVC-words": (kc.NystroemSVC(n_components=8, kernel=word_kernel), "words", CLASSES > 0),
    "NystroemRidge": (kc.NystroemRidge(n_components=8), "sparse", _RIDGE_TARGETS),
    "NystroemRidge-precomputed": (
        kc.NystroemRidge(n_components=8, kernel="precomputed"),
        "gram",
        TARGETS,
    ),
}

_RBF, _ONE_OUTPUT = "kernel_type rbf\ngamma 0.5\n", "nr_class 2\ntotal_sv 2\nrho 0.25\n"
_VECTORS = "SV\n0.5 1:1 3:0.5 \n-0.25 2:1.5 \n"
# Their vectors are narrower than the rows.
FROM_LIBSVM = {
    "LibsvmSVC": f"svm_type c_svc\n{_RBF}nr_class 3\ntotal_sv 3\nrho -0.2 0.2 -0.2\nlabel 3 1 2\n"
    "probA -1 -2 -3\nprobB 0 0.5 1\nnr_sv 1 1 1\nSV\n1 1 1:1.5 \n-1 1 2:1.5 \n-1 -1 3:1.5 \n",
    "LibsvmNuSVC": f"svm_type nu_svc\nkernel_type linear\n{_ONE_OUTPUT}label 1 -1\nnr_sv 1 1\n"
    + _VECTORS,
    "LibsvmOneClassSVM": f"svm_type one_class\n{_RBF}{_ONE_OUTPUT}"
    f"prob_density_marks -5 -4 -3 -2 -1 1 2 3 4 5\n{_VECTORS}",
    "LibsvmSVR": f"svm_type epsilon_svr\n{_RBF}{_ONE_OUTPUT}probA 0.5\n{_VECTORS}",
    "LibsvmNuSVR": f"svm_type nu_svr\n{_RBF}{_ONE_OUTPUT}{_VECTORS}",
}
CASES = [*FITTED, *FROM_LIBSVM]


def fitted(name):
    if name in FROM_LIBSVM:
        return kc.io.read_libsvm_model(io.StringIO(FROM_LIBSVM[name]))
    estimator, form, y = FITTED[name]
    estimator = clone(estimator)
    if getattr(estimator, "random_state", 0) is None:
        estimator.random_state = 0
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The best point is on the edge")
        return estimator.fit(FORMS[form](ROWS), y)


def kernel_of(name):
    kernel = getattr(FITTED[name][0], "kernel", None) if name in FITTED else None
    return kernel if callable(kernel) else None


def outputs(name, estimator):
    X = FORMS[FITTED[name][1] if name in FITTED else "dense"](NEW_ROWS)
    found = {each: getattr(estimator, each)(X) for each in METHODS if hasattr(estimator, each)}
    if getattr(estimator, "fit_inverse_transform", False):
        found["inverse_transform"] = estimator.inverse_transform(found["transform"])
    return {method: np.asarray(values) for method, values in found.items()}


if __name__ == "__main__":
    for case in CASES:
        path = Path(sys.argv[1], f"{case}.npz")
        if not path.exists():
            model = fitted(case)
            kc.io.save(path, model)
            np.savez(path.with_suffix(".outputs.npz"), **outputs(case, model))
