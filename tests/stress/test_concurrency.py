"""Forks, worker processes and threads get the answers that one quiet process gets."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from stress_cases import MODELS, case, every_model, fit_and_answer, on_linux, outputs

ROWS = 700  # enough to start threads
JOBS = [(name, ROWS) for name in MODELS]
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:The best")


@pytest.fixture(scope="module")
def expected():
    return [fit_and_answer(*job) for job in JOBS]


def assert_same(found, expected):
    # Not to the bit: a linear fit in another thread changes how many threads BLAS takes.
    for job, own, other in zip(JOBS, found, expected, strict=True):
        assert_allclose(own, other, atol=1e-8, err_msg=job[0])


@on_linux
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_worker_processes_after_a_fit(method, expected):
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert_same(pool.starmap_async(fit_and_answer, JOBS).get(90), expected)
    assert_array_equal(fit_and_answer(*JOBS[0]), expected[0])


@on_linux
def test_forks_while_another_thread_fits():
    job = "SVR", 2000
    expected = fit_and_answer(*job)
    with ThreadPoolExecutor(1) as threads:
        running = [threads.submit(fit_and_answer, *job) for _ in range(10)]
        for _ in range(3):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                assert_array_equal(pool.apply_async(fit_and_answer, job).get(60), expected)
    for each in running:
        assert_array_equal(each.result(), expected)


def test_fits_in_several_threads(expected):
    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(lambda job: fit_and_answer(*job), JOBS)), expected)


@every_model
def test_threads_share_a_fitted_model(name):
    model, X, y = case(name, 300)
    model.fit(X, y)
    batches = [X[:size] for size in (1, 7, 130, 300)] * 3
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda rows: outputs(model, rows), batches))
    for own, rows in zip(found, batches, strict=True):
        assert_array_equal(own, outputs(model, rows))
