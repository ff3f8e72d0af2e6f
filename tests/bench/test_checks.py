"""The checks must pass scikit-learn's models and catch spoiled ones."""

import numpy as np
import pytest
from harness.checks import extract, judge, measure
from harness.contenders import build
from harness.workloads import REGRESSORS, TRANSFORMERS, Job, Workload
from scipy import sparse

SVM_CASES = [
    ("SVC", {"C": 10}, 2),
    ("SVC", {"C": 10}, 4),
    ("SVC", {"kernel": "poly", "coef0": 1}, 3),
    ("SVC", {"kernel": "linear"}, 2),
    ("NuSVC", {"nu": 0.4}, 2),
    ("NuSVC", {"nu": 0.4}, 3),
    ("SVR", {"C": 3}, 0),
    ("NuSVR", {"C": 1}, 0),
    ("NuSVR", {"C": 1, "nu": 1.0}, 0),
    ("OneClassSVM", {"nu": 0.2}, 2),
]
PCA = {"kernel": "rbf", "n_components": 4}
FEATURES = {"n_components": 20, "random_state": 0}
GRID = {"Cs": [0.1, 10], "gammas": [0.01, 1], "cv": 3}


def make_job(call, params, classes=2, container=np.asarray):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 5))
    y = np.sin(X[:, 0]) + X[:, 1] + 0.2 * rng.normal(size=500)
    if call not in REGRESSORS:
        y = y.argsort().argsort() * classes // len(y)
    return Job(call, params, container(X[:200]), y[:200], container(X[200:]), y[200:])


def answer_of(job, contender="sklearn", **changes):
    model = build(contender, job.call, job.params | changes, threads=1)
    if job.call == "gram":
        return extract(job, model, model(job.X))
    if job.call in TRANSFORMERS:
        return extract(job, model, model.fit_transform(job.X))
    return extract(job, model, model.fit(job.X, job.y).predict(job.X_test))


def failures(job, answer, reference=None):
    workload = Workload("svc", "case", job.call, job.params, "", len(job.y))
    findings = judge(workload, measure(job, answer), reference and measure(job, reference))
    assert findings
    return {finding.name for finding in findings if not finding.passed}


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("call", "params", "classes"), SVM_CASES)
def test_gap_follows_the_solvers_tolerance(call, params, classes, container):
    job = make_job(call, params, classes, container)
    tight, loose = answer_of(job, tol=1e-6), answer_of(job, tol=0.1)
    assert measure(job, tight)["gap"] < 1e-4
    assert failures(job, tight, answer_of(job, tol=1e-5)) == set()
    assert 1e-3 < measure(job, loose)["gap"] < 0.1001
    assert failures(job, loose, tight) >= {"gap", "objective"}


@pytest.mark.parametrize(("call", "params", "classes"), SVM_CASES)
def test_libsvm_official_solves_the_same_dual(call, params, classes):
    pytest.importorskip("libsvm")
    job = make_job(call, params, classes)
    assert failures(job, answer_of(job, "libsvm", tol=1e-6), answer_of(job, tol=1e-6)) == set()


@pytest.mark.parametrize(("call", "params", "classes"), SVM_CASES)
@pytest.mark.parametrize("value", [0.0, np.nan])
def test_one_spoiled_multiplier_is_caught(call, params, classes, value):
    job = make_job(call, params, classes)
    answer = answer_of(job, tol=1e-6)
    last_pair = answer["dual_coef_"][-1]
    last_pair[np.flatnonzero(last_pair)[-1]] = value
    assert "infeasibility" in failures(job, answer)


def test_objective_of_two_points():
    # The multipliers are 1/2 each, so the objective is |w|^2 / 2 - 1 with w = 1.
    X, y = np.array([[-1.0], [1.0]]), np.array([0, 1])
    job = Job("SVC", {"kernel": "linear"}, X, y, X, y)
    assert measure(job, answer_of(job))["objective"] == pytest.approx(-0.5)


@pytest.mark.parametrize(
    ("call", "params", "contender", "change", "caught_by"),
    [
        ("SVC", {"tol": 1e-4}, "sklearn", {"C": 2}, {"infeasibility"}),
        ("SVC", {"tol": 1e-4}, "sklearn", {"gamma": 2}, {"gap", "disagreement"}),
        ("SVR", {"tol": 1e-4}, "sklearn", {"epsilon": 0.2}, {"gap", "disagreement"}),
        ("NuSVR", {"tol": 1e-4}, "sklearn", {"nu": 0.3}, {"gap", "objective"}),
        ("NuSVC", {"tol": 1e-4}, "sklearn", {"nu": 0.4}, {"infeasibility"}),
        ("LinearSVC", {}, "sklearn", {"C": 0.5}, {"objective"}),
        ("gram", {"kernel": "rbf"}, "sklearn", {"gamma": 0.2 + 1e-9}, {"entries"}),
        ("gram", {"kernel": "laplacian"}, "sklearn", {"gamma": 0.2 + 1e-9}, {"entries"}),
        ("KernelPCA", PCA, "sklearn/arpack", {"gamma": 0.201}, {"eigenvalues", "embedding"}),
        ("KernelRidge", {"kernel": "rbf"}, "sklearn", {"alpha": 1.01}, {"predictions", "residual"}),
        ("Nystroem", FEATURES, "sklearn", {"random_state": 1}, {"features"}),
        ("RBFSampler", FEATURES, "sklearn", {"gamma": 1.001}, {"features"}),
        ("SVCCV", GRID, "sklearn", {"Cs": [0.2, 10]}, {"scores"}),
    ],
)
def test_the_answer_to_another_problem_is_caught(call, params, contender, change, caught_by):
    job = make_job(call, params)
    right = answer_of(job, contender)
    assert failures(job, right, right) == set()
    assert failures(job, answer_of(job, contender, **change), right) >= caught_by
