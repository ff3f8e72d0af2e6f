"""A cluster gives the results of one machine. Functions for the workers are local, so that they
travel by value."""

import os
import signal
import threading

import joblib
import numpy as np
import pytest
import threadpoolctl
from naive_kernels import samples
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import kernelcore as kc

da, psutil = pytest.importorskip("dask.array"), pytest.importorskip("psutil")

X = samples(12_000, 3)
Y = np.column_stack([np.sin(X[:, 0]) * X[:, 1], X[:, 2] ** 2])
LABELS = np.digitize(Y[:, 0] + 0.3 * samples(len(X), 1, seed=1)[:, 0], [-0.3, 0.3])
SETTINGS = {"n_components": 150, "gamma": 1, "random_state": 0}


def chunked(array=X):
    return da.from_array(array, chunks=(3500, -1))


def test_the_classifier_fits_by_chunks(client):
    weights = np.arange(len(X)) % 4
    model = kc.NystroemSVC(C=0.01, tol=1e-10, class_weight="balanced", **SETTINGS)
    expected = clone(model).fit(X, LABELS, weights)
    model.fit(chunked().persist(), da.from_array(LABELS), weights)
    assert_array_equal(model.components_, expected.components_)
    scores = model.decision_function(chunked()).compute()
    assert_allclose(scores, expected.decision_function(X), atol=1e-4)


def test_ridge_fits_by_chunks(client):
    model = kc.NystroemRidge([0.1, 1], n_components=150, random_state=0)
    expected = clone(model).fit(X, Y)
    assert_allclose(model.fit(chunked(), Y).predict(chunked()), expected.predict(X), atol=1e-6)
    assert model.gamma_ == pytest.approx(1 / (3 * X.var()))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["SVCCV", "SVRCV", "KernelRidgeCV"])
def test_searches_run_on_the_workers(client, name):
    search = getattr(kc, name)(gammas=[0.1, 1], cv=3)
    y = LABELS[:200] if name == "SVCCV" else Y[:200, 0]
    expected = clone(search).fit(X[:200], y)

    def tasks_done(dask_worker):
        return dask_worker.state.executed_count

    before = sum(client.run(tasks_done).values())
    with joblib.parallel_config(backend="dask"):
        search.fit(X[:200], y)
    assert sum(client.run(tasks_done).values()) >= before + 2
    assert search.best_params_ == expected.best_params_
    means = [each.cv_results_["mean_test_score"] for each in (search, expected)]
    assert_allclose(*means, atol=1e-6)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_task_takes_one_thread(client):
    def native_threads():
        kc.NystroemRidge, kc.SVCCV  # noqa: B018 (loads BLAS, which starts its pool)
        return psutil.Process().num_threads() - threading.active_count()

    def kernel(A, B):
        pools = threadpoolctl.threadpool_info() if os.getpid() != driver else []
        assert all(pool["num_threads"] == 1 for pool in pools if pool["user_api"] == "blas")
        return kc.gram(A, B, n_jobs=1)

    driver, before = os.getpid(), client.run(native_threads)
    kc.NystroemRidge(n_jobs=2, **SETTINGS).fit(chunked(), Y).predict(chunked()).compute()
    kc.NystroemRidge(kernel=kernel, n_components=400).fit(chunked()[:3000], Y[:3000])
    kc.SVC(n_jobs=2).fit(X[:2000], LABELS[:2000]).predict(chunked()).compute()
    kc.SVC(kernel=kernel).fit(X[:50], LABELS[:50]).predict(chunked()).compute()
    with joblib.parallel_config(backend="dask"):
        kc.SVCCV(Cs=[1], gammas=[0.1, 1], cv=2).fit(X[:2000], LABELS[:2000])
    # OpenMP keeps the threads that it starts.
    assert client.run(native_threads) == before


@pytest.mark.parametrize("during", ["fit", "predict"])
def test_a_worker_dies_part_way(client, during, tmp_path):
    before, calls = set(client.run(os.getpid).values()), tmp_path / "calls"
    victim, fatal_call = min(before), 8 if during == "fit" else 2

    def kernel(A, B):
        if os.getpid() == victim:
            with calls.open("a") as file:
                file.write(".")
            if calls.stat().st_size == fatal_call:
                os.kill(victim, signal.SIGKILL)
        return kc.gram(A, B, gamma=1, n_jobs=1)

    model = kc.NystroemSVC(C=0.01, kernel=kernel, tol=1e-10, n_components=30, random_state=0)
    expected = clone(model).fit(X, LABELS).decision_function(X)
    model.fit(chunked().persist() if during == "fit" else X, LABELS)
    rows = chunked() if during == "fit" else da.from_array(X, chunks=(100, -1)).persist()
    assert_allclose(model.decision_function(rows).compute(), expected, atol=1e-4)
    assert calls.stat().st_size == fatal_call
    assert victim not in client.run(os.getpid).values()
