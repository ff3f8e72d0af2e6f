"""Neither pauses nor the instruction set change what the solver finds."""

import math

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.base import clone

import kernelcore
from kernelcore._core import simd
from kernelcore._core.batch import Batch
from kernelcore._solve.svm import session

# Name: estimator, parameters, classes (0 for a regression target), container.
CASES = {
    "binary": ("SVC", {"C": 10}, 2, np.asarray),
    "pairs": ("SVC", {"C": 10}, 4, np.asarray),
    "sparse": ("SVC", {"kernel": "poly", "coef0": 1}, 2, sparse.csr_matrix),
    "small cache": ("SVC", {"C": 10, "cache_size": 0.1}, 2, np.asarray),
    "nu": ("NuSVC", {"nu": 0.5}, 2, np.asarray),
    "regression": ("SVR", {"C": 3}, 0, np.asarray),
    "nu regression": ("NuSVR", {}, 0, np.asarray),
    "one class": ("OneClassSVM", {"nu": 0.3}, 2, np.asarray),
}


def problem(case, rows):
    name, params, classes, container = CASES[case]
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 13)) * (rng.random((rows, 13)) < 0.5)
    y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=rows)
    if classes:
        y = y.argsort().argsort() * classes // rows
    return getattr(kernelcore, name)(**params), container(X), y


def fit_in_steps(monkeypatch, model, X, y, seconds):
    """The fitted model, and how often the solver paused."""
    finished = []

    class Stepped:
        def __init__(self, *arguments, **settings):
            self.batch = Batch(*arguments, **settings)
            self.progress, self.statistics = self.batch.progress, self.batch.statistics

        def step(self, _):
            self.progress()
            finished.append(self.batch.step(seconds))
            return finished[-1]

    monkeypatch.setattr(session, "Batch", Stepped)
    return clone(model).fit(X, y), finished.count(False)


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("case", CASES)
def test_pausing_at_every_chance_gives_the_same_bits(monkeypatch, case, n_jobs):
    model, X, y = problem(case, 1501)
    model.set_params(n_jobs=n_jobs)
    straight, no_pauses = fit_in_steps(monkeypatch, model, X, y, math.inf)
    paused, pauses = fit_in_steps(monkeypatch, model, X, y, -1.0)
    assert no_pauses == 0 and pauses > 3
    for name in "support_", "intercept_", "n_iter_", "kkt_gap_", "objective_":
        np.testing.assert_array_equal(getattr(paused, name), getattr(straight, name))
    assert (sparse.csr_matrix(paused.dual_coef_) != sparse.csr_matrix(straight.dual_coef_)).nnz == 0


@pytest.mark.parametrize("case", CASES)
def test_every_instruction_set_finds_libsvms_model(case):
    model, X, y = problem(case, 701)
    model.set_params(tol=1e-7)
    method = "decision_function" if hasattr(model, "decision_function") else "predict"
    name, params, *_ = CASES[case]
    expected = getattr(getattr(svm, name)(**params, tol=1e-7).fit(X, y), method)(X)
    before, scores = simd.selected(), []
    try:
        for instruction_set in simd.supported():
            simd.select(instruction_set)
            scores.append(getattr(model.fit(X, y), method)(X))
    finally:
        simd.select(before)
    for found in scores:
        np.testing.assert_allclose(found, scores[0], atol=1e-5)
        np.testing.assert_allclose(found, expected, atol=1e-3)  # LIBSVM's rows are float32.


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_a_result_does_not_depend_on_what_its_worker_solved_before(monkeypatch, container):
    model, X, y = problem("pairs", 2401)
    X = container(np.hstack([X, np.zeros((len(X), 30))]))
    model.set_params(n_jobs=1, probability=True, random_state=0)
    forwards = clone(model).fit(X, y)

    def reversed_batch(formula, samples, problems, order, outcomes, **settings):
        return Batch(formula, samples, problems, order[::-1].copy(), outcomes, **settings)

    monkeypatch.setattr(session, "Batch", reversed_batch)
    model.fit(X, y)
    for name in "support_", "intercept_", "n_iter_", "objective_", "probA_":
        np.testing.assert_array_equal(getattr(model, name), getattr(forwards, name))


def test_progress_moves_while_the_gap_is_still_wide(monkeypatch):
    model, X, y = problem("binary", 6000)
    reports = []

    class Watched:
        def __init__(self, *arguments, **settings):
            self.batch = Batch(*arguments, **settings)
            self.statistics = self.batch.statistics

        def step(self, _):
            reports.append(self.batch.progress())
            return self.batch.step(0)

    monkeypatch.setattr(session, "Batch", Watched)
    model.fit(X, y)
    solved, gaps = np.array(reports).T
    assert solved[gaps >= 2].max() > 0.1 * len(y)
    assert 0.8 * len(y) < solved.max() <= len(y)
