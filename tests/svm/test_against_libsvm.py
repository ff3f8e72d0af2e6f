"""Random problems, solved here and by scikit-learn's LIBSVM, and judged by the KKT oracle.

KERNELCORE_RANDOM_PROBLEMS sets how many.
"""

import os
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from oracles import audit, coefficients_by_row, naive_kernel
from sklearn.exceptions import ConvergenceWarning
from svm_cases import ESTIMATORS, FORMS, in_form, scores

from kernelcore import SVC, SVR, NuSVC, NuSVR

N_PROBLEMS = int(os.environ.get("KERNELCORE_RANDOM_PROBLEMS", "300"))
KERNELS = ["rbf"] * 3 + ["linear", "poly"] * 2
KERNELS += ["sigmoid", "laplacian", "chi2", "additive_chi2", "cosine", "tanimoto"]


def draw_data(rng, Estimator):
    n, d = int(np.exp(rng.uniform(np.log(4), np.log(300)))), rng.choice([1, 2, 5, 12, 40])
    X = rng.normal(size=(n, d))
    if rng.random() < 0.15:
        X = X.round()
    if rng.random() < 0.3:
        X *= rng.random((n, d)) < 0.25
    if rng.random() < 0.25:
        X = X[rng.integers(n // 2, size=n)]
    y = X @ rng.normal(size=d) / np.sqrt(d) + rng.choice([0.01, 0.3, 2]) * rng.normal(size=n)
    if Estimator in (SVR, NuSVR):
        y = y * rng.choice([0.1, 1, 1, 100]) + rng.choice([0, 0, 1e3])
    else:
        y = y.argsort().argsort() * min(rng.choice([2, 2, 3, 5]), n // 2) // n
    weights = [np.ones(n), rng.integers(4, size=n) * 1.0, np.exp(2 * rng.normal(size=n))]
    weights = weights[rng.choice([0, 0, 1, 2])]
    weights[[y.argmin(), y.argmax()]] = 1
    return X * rng.choice([1e-2, 1, 1, 1, 30]) + rng.choice([0, 0, 0, 5]), y, weights


def draw_parameters(rng, Estimator, y, weights):
    parameters = {"tol": rng.choice([1e-3, 1e-3, 1e-6]), "shrinking": bool(rng.random() < 0.8)}
    if Estimator in (SVC, SVR, NuSVR):
        parameters["C"] = rng.choice([1e-5, 0.1, 1, 1, 10, 1e3])
    if Estimator is SVR:
        parameters["epsilon"] = rng.choice([0, 0.1, 0.1, 5])
    elif Estimator is not SVC:
        parameters["nu"] = rng.choice([1e-3, 0.1, 0.5, 0.5, 0.9, 1])
    if Estimator is NuSVC:
        totals = np.bincount(y, weights)
        totals = totals[totals > 0]
        parameters["nu"] *= 2 * totals.min() / (totals.min() + totals.max())
    return parameters


def libsvm_audit(Estimator, parameters, K, y, weights):
    """None where LIBSVM fails. It misnumbers rows of weight zero, so it does not get them."""
    if parameters.get("nu") == 1:
        return None  # it can write past the end of an array
    rows = weights > 0
    problem = K[np.ix_(rows, rows)], y[rows], weights[rows]
    peer = getattr(sklearn.svm, Estimator.__name__)(kernel="precomputed", max_iter=20_000)
    with warnings.catch_warnings(action="ignore"):
        try:
            found = audit(peer.set_params(**parameters).fit(*problem), *problem)
        except ValueError:
            return None
    return found if found.infeasibility < 1e-9 else None


NU_WITHOUT_MARGIN = {566, 3691, 6116, 8571, 8771, 15936}


@pytest.mark.parametrize("seed", sorted({*range(N_PROBLEMS), *NU_WITHOUT_MARGIN}))
def test_random_problem(seed):
    rng = np.random.default_rng(seed)
    Estimator = ESTIMATORS[seed % 5]
    X, y, weights = draw_data(rng, Estimator)
    name = str(rng.choice(KERNELS))
    X = np.abs(X) if name.endswith("chi2") else X
    size = (X**2).mean() if name in ("poly", "sigmoid") else X.var()
    kernel = {
        "kernel": name,
        "gamma": rng.choice([1e-3, 0.3, 1, 1, 10]) / (X.shape[1] * size or 1),
        "degree": int(rng.integers(1, 5)),
        "coef0": rng.choice([0.0, 1.0]),
    }
    parameters = draw_parameters(rng, Estimator, y, weights)
    own, convert = in_form(rng.choice([*FORMS, "dense", "sparse"]), X, **kernel)
    model = Estimator(**own, **parameters, cache_size=rng.choice([0.01, 100]), max_time=5)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(convert(X), y, sample_weight=weights)

    K = naive_kernel(X, X, **kernel)
    found, coef = audit(model, K, y, weights), np.abs(coefficients_by_row(model, len(X)))
    mass = model.nu * weights.sum() if Estimator is NuSVC else coef.sum()
    rounding = 1e-13 * (np.abs(K).max() * mass + np.abs(y).max())
    cancelled = 0
    if Estimator is NuSVR:  # its coefficients are differences of multipliers that may be far larger
        mass = max(mass, model.nu * model.C * weights.sum())
        cancelled = 1e-15 * mass
        rounding += cancelled * np.abs(K).max()
    for warning in caught:
        # Only double precision itself excuses a fit.
        assert warning.category is ConvergenceWarning, warning.message
        assert "rounding" in str(warning.message), warning.message
        assert found.gap < 100 * rounding or "margin" in str(warning.message)
    assert found.infeasibility < 1e-9 + cancelled / (coef.sum() or 1)
    allowed = max(model.tol, model.kkt_gap_ if caught else 0) + rounding
    assert found.gap <= allowed
    if not (caught and Estimator is NuSVC):  # with no margin, its scale is arbitrary
        assert found.intercept_error <= 2 * allowed + 10 * rounding
    assert model.objective_ == pytest.approx(found.objective, rel=1e-6, abs=rounding * mass)

    if len(coef) == 1:
        expected = K @ coefficients_by_row(model, len(X))[0] + model.intercept_
        slack = 1e-12 * (np.abs(K).max() * coef.sum() + np.abs(expected).max())
        slack += cancelled * np.abs(K).max()
        np.testing.assert_allclose(scores(model, convert(X)), expected, rtol=0, atol=slack)
    assert sp.issparse(model.dual_coef_) == sp.issparse(convert(X))

    peer = None if name == "sigmoid" else libsvm_audit(Estimator, parameters, K, y, weights)
    if peer:
        # Two models within tol may differ by about the gap times the distance between them.
        slack = 1e-5 * abs(peer.objective) + (found.gap + rounding) * mass
        assert found.objective <= peer.objective + slack
