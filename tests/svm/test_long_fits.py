"""Limits, resuming, progress, interrupts and memory."""

import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import audit, naive_kernel
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from stress_cases import on_linux, resident_megabytes
from svm_cases import (
    assert_optimal,
    every_classifier,
    every_estimator,
    every_form,
    in_form,
    problem,
    scores,
)

from kernelcore import SVC, SVR, NuSVC, NuSVR, OneClassSVM


def noise(n, d=50, classes=2):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, d)), rng.integers(classes, size=n)


@every_estimator
@every_form
@pytest.mark.parametrize("max_iter", [0, 7])
def test_max_iter_leaves_a_usable_model_that_resumes(Estimator, form, max_iter):
    X, y = problem(Estimator, 150, classes=3)
    own, convert = in_form(form, X)
    K, model = naive_kernel(X, X, gamma=0.5), Estimator(**own, max_iter=max_iter, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="max_iter.*gap") as caught:
        model.fit(convert(X), y)
    assert caught[0].filename == __file__
    assert model.fit_status_ == 1
    assert np.max(model.n_iter_) == max_iter
    assert np.isfinite(scores(model, convert(X))).all()
    if model.support_.size and Estimator is not NuSVR:
        assert model.kkt_gap_ == pytest.approx(audit(model, K, y).gap, rel=1e-4)
    assert_optimal(model.set_params(max_iter=-1).fit(convert(X), y), K, y)


@every_estimator
@pytest.mark.parametrize("classes", [2, 4])
def test_max_time_leaves_a_usable_model(Estimator, classes):
    X, y = noise(8000, classes=classes)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = Estimator(max_time=0.001).fit(X, y)
    assert np.isfinite(scores(model, X[:9])).all()
    assert np.ptp(scores(model, X[:9])) > 0


@every_estimator
@every_form
@pytest.mark.parametrize("classes", [2, 3])
def test_a_warm_start_from_the_optimum_has_little_to_do(Estimator, form, classes):
    X, y = problem(Estimator, 200, classes=classes)
    own, convert = in_form(form, X)
    model = Estimator(**own, warm_start=True)
    cold = np.sum(model.fit(convert(X), y).n_iter_)
    assert np.sum(model.fit(convert(X), y).n_iter_) <= cold / 10


@every_estimator
@pytest.mark.parametrize("change", ["targets", "rows", "fewer rows", "weights", "bound", "kernel"])
def test_a_warm_start_from_another_problem_reaches_the_optimum(Estimator, change):
    X, y = problem(Estimator, 90, classes=3)
    model, weights = Estimator(gamma=0.5, warm_start=True).fit(X, y), None
    if change == "targets":
        y = y[::-1]
    elif change.endswith("rows"):
        X, y = problem(Estimator, 90 if change == "rows" else 50, 6, classes=3, seed=1)
    elif change == "weights":
        weights = np.arange(90) % 3
    elif change == "bound":
        model.set_params(**({"nu": 0.2} if hasattr(model, "nu") else {"C": 0.1}))
    else:
        model.set_params(kernel="laplacian")
    assert_optimal(model.fit(X, y, weights), naive_kernel(X, X, model.kernel, 0.5), y, weights)


@every_classifier
@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
def test_a_warm_start_does_not_leak_into_the_calibration(Estimator, multi_class):
    X, y = problem(Estimator, 90, classes=3)
    model = Estimator(probability=True, random_state=0, tol=1e-8, multi_class=multi_class)
    cold = model.fit(X, y).predict_proba(X)
    assert_allclose(model.set_params(warm_start=True).fit(X, y).predict_proba(X), cold, atol=1e-5)


@every_estimator
@pytest.mark.parametrize("verbose", [False, True, 2, np.True_])
def test_the_progress_bar_shows_the_gap(Estimator, verbose, capfd):
    model = Estimator(verbose=verbose).fit(*problem(Estimator, classes=3))
    out, err = capfd.readouterr()
    assert out == ""
    last = err.split("\r")[-1]
    assert last.startswith(f"{Estimator.__name__}: 100%") if verbose else err == ""
    assert not verbose or f"gap {model.kkt_gap_:.2g}" in last


@pytest.mark.parametrize("kernel", ["precomputed", "sigmoid"])
@pytest.mark.parametrize("seed", range(25))
def test_a_warm_start_keeps_the_intercept_when_no_vector_is_free(kernel, seed):
    rng, y = np.random.default_rng(seed), np.arange(310) % 2
    X = rng.normal(size=(310, 4)) + rng.normal(size=(2, 4))[y]
    X = naive_kernel(X, X, gamma=0.05) if kernel == "precomputed" else X
    model = SVC(C=0.03, kernel=kernel, gamma=0.05, warm_start=True).fit(X, y)
    expected = svm.SVC(C=0.01, kernel=kernel, gamma=0.05).fit(X, y).intercept_
    assert_allclose(model.set_params(C=0.01).fit(X, y).intercept_, expected, atol=5e-3)


def interrupt(call, after):
    """Return the processor time that this thread spent after Ctrl-C, and the exception."""
    previous, spent = signal.signal(signal.SIGALRM, signal.default_int_handler), time.thread_time()
    try:
        signal.setitimer(signal.ITIMER_REAL, after)
        with pytest.raises(KeyboardInterrupt) as raised:
            call()
        return time.thread_time() - spent - after, raised
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@on_linux
@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (SVC(C=10), 2),
        (SVC(probability=True), 6),
        (SVC(kernel="linear", C=10), 30),
        (SVC(kernel=lambda A, B: A @ B.T, cache_size=100), 2),
        (NuSVC(), 2),
        (SVR(), 9),
        (NuSVR(), 9),
        (OneClassSVM(), 2),
    ],
    ids=lambda value: type(value).__name__,
)
def test_ctrl_c_is_prompt_frees_memory_and_keeps_the_earlier_model(model, classes):
    X, y = noise(60_000, 100, classes)
    before = scores(model.fit(X[:50], y[:50]), X[:5])
    resident = resident_megabytes()
    late, _traceback = interrupt(lambda: model.fit(X, y), 0.3)
    assert late < 0.2
    assert resident_megabytes() < resident + 100  # the traceback keeps the posed problems
    assert_array_equal(scores(model, X[:5]), before)


def test_ctrl_c_stops_a_prediction():
    X, y = noise(2000, 20)
    model, rows = SVC(kernel="laplacian").fit(X, y), np.tile(X, (300, 1))
    assert interrupt(lambda: model.decision_function(rows), 0.1)[0] < 0.2


MEASURE_PEAK = """
import re, numpy as np
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.svm import duals, session, train

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024

X = np.random.default_rng(0).normal(size=(12_000, 100))
before, limits = peak(), session.Limits(1e-3, 20 * 2**20, 2)
trainer = train.Trainer(Kernel("rbf", 0.01), X, duals.CClassifier(), np.ones(len(X)), limits)
trainer.one_vs_one(np.arange(len(X)) % 2, 2)
print(peak() - before - 3 * X.nbytes - limits.cache_bytes)
"""


@on_linux
def test_a_fit_stays_within_its_cache_and_three_times_the_data():
    excess = subprocess.check_output([sys.executable, "-P", "-c", MEASURE_PEAK])
    assert int(excess) < 100e6
