"""Times a contender on a cell, in a fork of a server that has imported every library once."""

import multiprocessing
import os
import signal
import traceback
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import sleep
from unittest.mock import patch

import numpy as np
from harness import contenders
from harness.contenders import library_of
from harness.timing import IDLE_SECONDS, best_of
from harness.workloads import SVMS
from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits

from crossing.models import fit, methods_of
from crossing.verdict import extract

_COLD_SECONDS = 0.5  # A fork's first call copies pages, so a shorter one is never the only one.
_OUR_MODULES = ("svm", "linear", "kernels", "decomposition", "ridge", "features", "search")
_PRELOADED = ["crossing.worker", "pandas", "sklearn.decomposition", "sklearn.kernel_ridge"]
_PRELOADED += ["harness.libsvm_peer", "sklearnex.svm"]  # A module that is missing is passed over.
_PRELOADED += [f"kernelcore.{name}" for name in (*_OUR_MODULES, "approximate")]


def race(contender, job, threads, cache_size, fit_limit, time_limit, repeat):
    """A dict of `seconds` by method, `warnings` and `answer`.

    A call that met its limit is named by `stopped`, with that time. A failure sets `error`.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    receiver, sender = context.Pipe(duplex=False)
    request = contender, job, threads, cache_size, fit_limit, time_limit, repeat
    process = context.Process(target=_report, args=(sender, *request))
    # The server starts with the first process, and does not inherit sys.path.
    search_path = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]
    variables = {"PYTHONPATH": os.pathsep.join(filter(None, search_path)), "PYTHONSAFEPATH": "1"}
    with patch.dict(os.environ, variables):
        process.start()
    sender.close()
    result = {"seconds": {}}
    try:
        with suppress(EOFError):
            while not result.keys() & {"answer", "error"}:
                result = receiver.recv()
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)  # with a search's own workers
        process.join()
    if not result.keys() & {"answer", "error"} and process.exitcode != -signal.SIGALRM:
        return {"seconds": {}, "error": f"exit status {process.exitcode}"}
    return result


def _report(sender, *request):
    os.setsid()
    os.set_inheritable(sender.fileno(), False)  # or a search's workers would hold the pipe open
    with open(os.devnull, "w") as null:
        os.dup2(null.fileno(), 1)  # LIBSVM and joblib's tracker print from outside Python.
        os.dup2(null.fileno(), 2)
    try:
        _time_methods(sender.send, *request)
    except Exception as error:
        sender.send({"seconds": {}, "error": traceback.format_exception_only(error)[-1].strip()})


def _warm_up(contender, job, threads):
    """Start the library's threads, which a program pays for only once."""
    if job.call in SVMS:
        X, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2
        contenders.build(library_of(contender), "SVC", {}, threads).fit(X, y).predict(X)
    if contender.endswith("/n_jobs") and job.call.endswith("CV"):
        Parallel(threads)(delayed(methods_of)(job) for _ in range(4 * threads))


def _time_methods(send, contender, job, threads, cache_size, fit_limit, time_limit, repeat):
    seconds = {}

    def timed(method, call, limit, repeat):
        # If the limit ends this process, this message stands.
        send({"seconds": seconds | {method: limit}, "stopped": method})
        seconds[method], _, output = best_of(call, 1e-9, limit)
        if seconds[method] < _COLD_SECONDS:
            if method == "fit":  # BLAS's threads start anew in a fork, and spin for a while.
                sleep(IDLE_SECONDS)
            seconds[method] = min(seconds[method], best_of(call, repeat)[0])
        return output

    if threads < cpu_count():
        threadpool_limits(threads)  # Otherwise left alone: this sets OpenBLAS's threads spinning.
    with warnings.catch_warnings(record=True, action="always") as caught:
        warnings.filterwarnings("ignore", "The best point is on the edge")
        _warm_up(contender, job, threads)
        call = partial(fit, contender, job, threads, cache_size)
        model, fitted = timed("fit", call, fit_limit, repeat)
        if threads > 1:
            sleep(IDLE_SECONDS)
        outputs = {
            method: timed(
                method, partial(getattr(model, method), job.X_test), time_limit, repeat / 4
            )
            for method in methods_of(job)
            if hasattr(model, method)
        }
        messages = sorted({f"{each.category.__name__}: {each.message}" for each in caught})
        answer = extract(job, model, fitted, outputs)
    send({"seconds": seconds, "warnings": messages, "answer": answer})
