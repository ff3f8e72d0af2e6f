"""Times one contender on one job, in a process of its own."""

import os
import pickle
import resource
import signal
import subprocess
import sys
import tempfile
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import perf_counter

from joblib import cpu_count

from harness.checks import extract
from harness.contenders import build
from harness.workloads import TRANSFORMERS

MAX_RUNS = 7
FIT_SECONDS, PREDICT_SECONDS = 2.0, 0.5  # A call is repeated until it has used this much time.
IDLE_SECONDS = 0.15  # Long enough for the last call's idle threads to stop spinning.
_WARM_UP_ROWS = 200
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def run_contender(contender, job, threads, cache_size=None, time_limit=None):
    """A dict of `fit` and `predict` seconds, `memory` and `peak` bytes, `stats` and `answer`.

    After a timeout it holds `fit` (the limit) and `timed_out`; after a failure, `error`.
    """
    # joblib would hand these to each of a search's workers, which then oversubscribe the cores.
    environment = {name: text for name, text in os.environ.items() if name not in _THREAD_VARIABLES}
    if threads != cpu_count():
        environment |= dict.fromkeys(_THREAD_VARIABLES, str(threads))
    search_path = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
    with tempfile.TemporaryDirectory() as folder:
        exchange, log = Path(folder, "exchange"), Path(folder, "log")
        exchange.write_bytes(pickle.dumps((contender, job, threads, cache_size, time_limit)))
        command = [sys.executable, "-P", "-m", "harness.timing", str(exchange)]
        with log.open("w") as output:
            process = subprocess.Popen(
                command, env=environment, stdout=output, stderr=output, start_new_session=True
            )
        try:
            status = process.wait()
        finally:
            # A search's worker processes would outlive a timeout and slow the next contender.
            # joblib's resource tracker ignores this signal, and so still cleans up after them.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
        if status == 0:
            return pickle.loads(exchange.read_bytes())
        if status == -signal.SIGALRM:
            return {"fit": time_limit, "timed_out": True}
        return {"error": f"exit status {status}\n{log.read_text(errors='replace').strip()}"}


def _peak_memory(reset=False):
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Linux's ru_maxrss starts from the parent's peak and cannot be reset.
    if reset:
        Path("/proc/self/clear_refs").write_text("5")
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def best_of(call, seconds, time_limit=None):
    """The least time of several calls, the memory that the first added, and the last result."""
    times = []
    baseline = _peak_memory(reset=True)
    while len(times) < MAX_RUNS and sum(times) < seconds:
        result = None  # Freeing the last result is no part of the next call.
        # SIGALRM's default action ends the process, even inside compiled code.
        signal.setitimer(signal.ITIMER_REAL, time_limit or 0)
        start = perf_counter()
        result = call()
        times.append(perf_counter() - start)
        signal.setitimer(signal.ITIMER_REAL, 0)
        if len(times) == 1:
            memory = _peak_memory() - baseline
    return min(times), memory, result


def _time_job(contender, job, threads, cache_size, time_limit):
    def fit(job):
        model = build(contender, job.call, job.params, threads, cache_size)
        if job.call == "gram":
            return model, model(job.X)
        if job.call in TRANSFORMERS:
            return model, model.fit_transform(job.X)
        return model.fit(job.X, job.y), None

    with warnings.catch_warnings(action="ignore"):
        model, output = fit(replace(job, X=job.X[:_WARM_UP_ROWS], y=job.y[:_WARM_UP_ROWS]))
        if output is None:
            model.predict(job.X_test[:_WARM_UP_ROWS])

    seconds, memory, (model, output) = best_of(lambda: fit(job), FIT_SECONDS, time_limit)
    result = {"fit": seconds, "memory": memory, "peak": _peak_memory()}
    if output is None:
        result["predict"], _, output = best_of(lambda: model.predict(job.X_test), PREDICT_SECONDS)
    if hasattr(model, "fit_stats_"):
        result["stats"] = {name: int(count) for name, count in model.fit_stats_.items()}
    return result | {"answer": extract(job, model, output)}


if __name__ == "__main__":
    exchange = Path(sys.argv[1])
    with exchange.open("rb") as file:
        request = pickle.load(file)
    exchange.write_bytes(pickle.dumps(_time_job(*request)))
