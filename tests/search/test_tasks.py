"""Threads, joblib's backends, progress, Ctrl-C and the memory cap."""

import os
import signal
import threading
import time
import tracemalloc

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose

import kernelcore as kc

pytestmark = pytest.mark.filterwarnings("ignore::kernelcore.search.GridEdgeWarning")


def test_tasks_spread_over_processes(curve):
    X, y = curve
    for search, target in (kc.SVCCV(), y > 0), (kc.SVRCV(), y), (kc.KernelRidgeCV(), y):
        search.set_params(gammas=1, tol=1e-8, verbose=True)
        local = search.fit(X, target).cv_results_["mean_test_score"]
        with joblib.parallel_config(backend="loky", n_jobs=2):
            assert_allclose(search.fit(X, target).cv_results_["mean_test_score"], local, atol=1e-6)
            search.set_params(scoring=lambda *arguments: os.getpid()).fit(X, target)
        assert os.getpid() not in search.cv_results_["split0_test_score"]


@pytest.mark.parametrize("search", [kc.SVRCV, kc.KernelRidgeCV])
def test_progress(curve, capsys, search):
    search(gammas=2).fit(*curve)
    assert capsys.readouterr() == ("", "")
    search(gammas=2, verbose=True).fit(*curve)
    assert f"{search.__name__}: 100%" in capsys.readouterr().err


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("search", [kc.SVRCV, kc.KernelRidgeCV])
def test_ctrl_c_ends_every_thread(curve, search, n_jobs):
    calls, threads = [], threading.active_count()

    def scoring(estimator, X, y):
        calls.append(None)
        if len(calls) == 1:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.005)  # so that the count does not depend on the machine's speed
        return estimator.score(X, y)

    search = search(gammas=2, cv=60, scoring=scoring, n_jobs=n_jobs)
    with pytest.raises(KeyboardInterrupt):
        search.fit(*curve)
    assert len(calls) < 300  # of at least 720
    assert threading.active_count() <= threads
    assert not hasattr(search, "n_features_in_")


@pytest.mark.parametrize("search", [kc.SVCCV(Cs=[1]), kc.KernelRidgeCV(alphas=[1])])
def test_no_whole_matrix_beyond_the_cache(search):
    X = np.random.default_rng(0).normal(size=(2000, 160))
    search.set_params(gammas=[0.005], cv=2, cache_size=4)
    tracemalloc.start()
    try:
        search.fit(X, X[:, :3].argmax(axis=1))
        assert tracemalloc.get_traced_memory()[1] < 8 * 2000**2 * 0.75
    finally:
        tracemalloc.stop()
