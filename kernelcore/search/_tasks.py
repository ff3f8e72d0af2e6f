"""Spreading a search's independent tasks through joblib, with progress and cancellation."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from kernelcore._solve.resources import cache_bytes, thread_count

Report = Callable[[float, float], None]
Task = Callable[[int, int, Report | None], Any]  # takes threads, cache bytes and a report


class _Cancelled(Exception):
    """Ends a thread's task when the search has already failed."""


def _is_local() -> bool:
    return bool(getattr(get_active_backend(prefer="threads")[0], "supports_sharedmem", False))


def worker_count(n_jobs: int | None) -> int:
    """Threads of this process, or the workers of the backend that the user has chosen."""
    if _is_local():
        return thread_count(n_jobs)
    return effective_n_jobs(n_jobs or get_active_backend()[1] or -1)


def _run_remotely(task: Task, cache_size: float | str, sharers: int) -> Any:
    """A worker gets one thread: the backend has already given every core a task."""
    return task(1, cache_bytes(cache_size) // (1 if cache_size == "auto" else sharers), None)


def run_tasks(
    tasks: Sequence[Task], n_jobs: int | None, cache_size: float | str, report: Report | None
) -> list[Any]:
    """Return the tasks' results, in order. `cache_size` caps all of them together."""
    available, budget = worker_count(n_jobs), cache_bytes(cache_size)
    workers = min(available, len(tasks))
    if not _is_local():
        calls = (delayed(_run_remotely)(task, cache_size, workers) for task in tasks)
        results = []
        for result in Parallel(max(workers, 2), return_as="generator", batch_size=1)(calls):
            results.append(result)
            if report:
                report(len(results) / len(tasks), 0.0)
        return results

    shares = [0.0] * len(tasks)
    cancelled, drawing = threading.Event(), threading.Lock()

    def run(number: int) -> Any:
        def on_progress(share: float, gap: float) -> None:
            if cancelled.is_set():
                raise _Cancelled
            shares[number] = share
            if report:
                with drawing:
                    report(sum(shares) / len(tasks), gap)

        return tasks[number](available // workers, budget // workers, on_progress)

    try:
        if workers == 1:
            return [run(number) for number in range(len(tasks))]
        pool = Parallel(workers, prefer="threads", batch_size=1)
        return list(pool(delayed(run)(number) for number in range(len(tasks))))
    finally:
        cancelled.set()  # Ctrl-C reaches only the main thread
