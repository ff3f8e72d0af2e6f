"""libsvm-official behind fit and predict, by the quickest route through its Python binding."""

import numpy as np
from libsvm import svm, svmutil
from scipy import sparse

from harness.reference import svm_settings

_TYPES = ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"]
_KERNELS = ["linear", "poly", "rbf", "sigmoid"]
_FLAGS = {
    "C": "c",
    "cache_size": "m",
    "coef0": "r",
    "degree": "d",
    "epsilon": "p",
    "gamma": "g",
    "nu": "n",
    "tol": "e",
}


def _problem(X, y):
    # The binding copies a CSR matrix row by row, but a dense one value by value.
    return svm.svm_problem(np.asarray(y, dtype=np.float64), sparse.csr_matrix(X, dtype=float))


class Libsvm:
    """Takes scikit-learn's parameters. `classes_` is in LIBSVM's order, as are the coefficients."""

    def __init__(self, call, params):
        self.call = call
        self.params = params

    def fit(self, X, y):
        X = X if sparse.issparse(X) else np.asarray(X)
        settings = svm_settings(self.params, X)
        options = ["-q", "-s", _TYPES.index(self.call), "-t", _KERNELS.index(settings["kernel"])]
        options += ["-b", int(settings.get("probability", False))]
        for name, flag in _FLAGS.items():
            options += [f"-{flag}", settings[name]]
        # LIBSVM gives a tied vote to the class that it met first, scikit-learn to the smallest.
        is_classifier = self.call in ("SVC", "NuSVC")
        self.order = np.argsort(y, kind="stable") if is_classifier else np.arange(len(y))
        problem = _problem(X[self.order], y[self.order])
        self.model = svmutil.svm_train(problem, list(map(str, options)))
        return self

    def predict(self, X):
        rows = _problem(X, np.zeros(X.shape[0]))
        return np.array([svm.libsvm.svm_predict(self.model, rows.x[i]) for i in range(rows.l)])

    @property
    def classes_(self):
        return np.array(self.model.get_labels())

    @property
    def support_(self):
        return self.order[np.array(self.model.get_sv_indices()) - 1]

    @property
    def dual_coef_(self):
        return np.array(self.model.get_sv_coef()).T
