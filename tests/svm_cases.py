"""Small problems for every SVM, in every form that its input can take."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from oracles import audit, naive_kernel

from kernelcore import SVC, SVR, NuSVC, NuSVR, OneClassSVM

ESTIMATORS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
FORMS = ["dense", "sparse", "precomputed", "callable"]
every_estimator = pytest.mark.parametrize("Estimator", ESTIMATORS)
every_classifier = pytest.mark.parametrize("Estimator", [SVC, NuSVC])
every_form = pytest.mark.parametrize("form", FORMS)


def problem(Estimator, n=60, d=4, classes=2, seed=0):
    """Rows that are about a quarter non-zero if d is large, and noisy targets for Estimator."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    X[:, 3:] *= rng.random((n, d))[:, 3:] < 0.15
    y = X[:, 0] + 0.5 * np.sin(2 * X[:, -1]) + 0.5 * rng.normal(size=n)
    return X, y if Estimator in (SVR, NuSVR) else y.argsort().argsort() * classes // n


def in_form(form, X, **kernel):
    """An estimator's kernel parameters, and a function that puts rows in this form."""
    kernel = {"kernel": "rbf", "gamma": 0.5, **kernel}
    function = partial(naive_kernel, **kernel)
    return {
        "dense": (kernel, np.asarray),
        "sparse": (kernel, sp.csr_array),
        "precomputed": ({"kernel": "precomputed"}, partial(function, B=X)),
        "callable": ({"kernel": function}, np.asarray),
    }[form]


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_optimal(model, K, y, sample_weight=None):
    """The model is feasible, meets its tol, and reports its gap and objective truly."""
    found = audit(model, K, y, sample_weight)
    assert found.infeasibility < 1e-9
    assert found.gap < model.tol * (1 + 1e-6)
    assert found.intercept_error < 2 * model.tol
    assert model.fit_status_ == 0
    assert model.kkt_gap_ < model.tol
    assert model.objective_ == pytest.approx(found.objective, rel=1e-6, abs=1e-9)
    return found
