"""A fit that fails or is interrupted leaves the earlier model, whole."""

import copy
import itertools
import signal
import sys
import time
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from stress_cases import case, every_model, on_linux, outputs
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from kernelcore import PolynomialMap


def was_interrupted(call, after):
    def on_alarm(*_):
        if armed:  # an alarm that went to another thread can come late
            raise KeyboardInterrupt

    armed, previous = True, signal.signal(signal.SIGALRM, on_alarm)
    try:
        signal.setitimer(signal.ITIMER_REAL, after)
        call()
    except KeyboardInterrupt:
        return True
    finally:
        armed = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_IGN)  # drops one that is pending
        signal.signal(signal.SIGALRM, previous)
    return False


def thread_limits():
    return [library["num_threads"] for library in threadpool_info()]


@on_linux
@every_model
def test_ctrl_c_at_random_moments(name):
    earlier, rows, targets = case(name, seed=1)
    old = outputs(earlier.fit(rows, targets), rows)
    _, X, y = case(name, 600)
    new, limits = outputs(copy.deepcopy(earlier).fit(X, y), rows), thread_limits()
    model, start = copy.deepcopy(earlier), time.perf_counter()
    model.fit(X, y)
    seconds, interrupts = time.perf_counter() - start, 0
    for share in np.random.default_rng(0).random(12) ** 2:
        model = copy.deepcopy(earlier)
        stopped = was_interrupted(lambda: model.fit(X, y), share * seconds + 1e-6)  # noqa: B023
        interrupts += stopped
        found = outputs(model, rows)
        assert np.array_equal(found, new) or (stopped and np.array_equal(found, old))
    assert interrupts
    assert thread_limits() == limits
    assert_array_equal(outputs(model.fit(X, y), rows), new)


def interrupt_in_plumbing(call, moment):
    """Raise Ctrl-C at one of the calls that enter or leave a `with` block, or set threads."""
    calls = itertools.count()

    def on_event(frame, event, argument):
        code = frame.f_code
        is_plumbing = code.co_name in ("__enter__", "__exit__", "set_num_threads")
        if event == "call" and is_plumbing and next(calls) == moment:
            raise KeyboardInterrupt

    sys.setprofile(on_event)
    try:
        call()
    except KeyboardInterrupt as error:
        return error  # whose traceback keeps every frame alive, as a notebook does
    finally:
        sys.setprofile(None)
    return None


@pytest.mark.parametrize("name", ["Nystroem", "LinearSVC", "KernelRidge", "KernelPCA"])
def test_ctrl_c_leaves_blas_and_numpy_as_they_were(name):
    model, X, y = case(name, 40)
    model.set_params(n_jobs=1).fit(X, y)
    handling = np.geterr()
    with threadpool_limits(2, "blas"), np.errstate(**handling):
        libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        for moment in itertools.count():
            error = interrupt_in_plumbing(lambda: model.fit(X, y), moment)
            assert all(library.num_threads == 2 for library in libraries)
            assert np.geterr() == handling or np.__version__.startswith("1.")
            if error is None:
                break
    assert moment > 0


@on_linux
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_ctrl_c_ends_a_long_polynomial_map(form):
    X = form(np.full((20_000, 2), 0.5))  # many seconds of work
    model, start = PolynomialMap(1000, coef0=0).fit(X), time.process_time()
    assert was_interrupted(lambda: model.transform(X), 0.05)
    assert time.process_time() - start < 2


@every_model
def test_a_failed_fit_changes_nothing(name):
    model, X, y = case(name)
    before, state = outputs(model.fit(X, y), X), dict(vars(model))
    narrower = X[:, :5].copy()
    narrower[-1, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.fit(narrower, y)
    assert vars(model).keys() == state.keys()
    assert_array_equal(outputs(model, X), before)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC"])
def test_a_warning_raised_as_an_error_changes_nothing(name):
    model, X, y = case(name)
    before = outputs(model.fit(X, y), X)
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(ConvergenceWarning, match="max_iter"),
    ):
        model.set_params(max_iter=1).fit(X[::2, :5], y[::2])
    assert_array_equal(outputs(model, X), before)
