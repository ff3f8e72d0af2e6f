"""Spreading a search's tasks over threads or joblib's workers, with progress and cancellation."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from threadpoolctl import threadpool_limits

from kernelcore._solve.resources import cache_bytes, thread_count

Report = Callable[[float, float], None]  # takes the share done and the gap


class Share(NamedTuple):
    """What one task may use. Both functions raise once the search has been abandoned."""

    threads: int
    cache_bytes: int
    report: Report = lambda done, gap: None
    check_wanted: Callable[[], None] = lambda: None


Task = Callable[[Share], Any]


class _Cancelled(Exception):
    """Ends a thread's task when the search has already failed."""


def _is_local() -> bool:
    return bool(getattr(get_active_backend(prefer="threads")[0], "supports_sharedmem", False))


def worker_count(n_jobs: int | None, side_by_side: bool) -> int:
    """Tasks at a time: on this process's threads, or on the backend that the user has chosen."""
    if _is_local():
        return thread_count(n_jobs) if side_by_side else 1
    return int(effective_n_jobs(n_jobs or get_active_backend()[1] or -1))


def run_tasks(
    tasks: Sequence[Task],
    workers: int,
    n_jobs: int | None,
    cache_size: float | str,
    report: Report | None,
) -> list[Any]:
    """Return the tasks' results, in order. `cache_size` caps all of them together."""
    workers, budget = min(workers, len(tasks)), cache_bytes(cache_size)
    if not _is_local():
        return _on_backend(tasks, workers, cache_size, report)
    share = Share(thread_count(n_jobs) // workers, budget // workers)
    return _on_threads(tasks, workers, share, report)


def _run_remotely(task: Task, cache_size: float | str, sharers: int) -> Any:
    """A worker gets one thread: the backend has already given every core a task."""
    with threadpool_limits(1, "openmp"):  # which also gives "auto" one core's share of memory
        return task(Share(1, cache_bytes(cache_size) // (1 if cache_size == "auto" else sharers)))


def _on_backend(
    tasks: Sequence[Task], workers: int, cache_size: float | str, report: Report | None
) -> list[Any]:
    streams = report is not None and get_active_backend()[0].supports_return_generator
    # With one job, joblib would keep the work in this process.
    pool = Parallel(max(workers, 2), return_as="generator" if streams else "list", batch_size=1)
    results = []
    for result in pool(delayed(_run_remotely)(task, cache_size, workers) for task in tasks):
        results.append(result)
        if report:
            report(len(results) / len(tasks), 0.0)
    return results


def _next_of(finished: SimpleQueue[Future[Any]]) -> Future[Any]:
    """Wait in short spells: a signal that comes just as a wait begins does not end it."""
    while True:
        with suppress(Empty):
            return finished.get(timeout=0.02)


def _on_threads(
    tasks: Sequence[Task], workers: int, share: Share, report: Report | None
) -> list[Any]:
    progress = [0.0] * len(tasks)
    cancelled, drawing = threading.Event(), threading.Lock()

    def check_wanted() -> None:
        if cancelled.is_set():
            raise _Cancelled

    def run(number: int) -> Any:
        def on_progress(done: float, gap: float) -> None:
            check_wanted()
            progress[number] = done
            if report:
                with drawing:
                    report(sum(progress) / len(tasks), gap)

        return tasks[number](share._replace(report=on_progress, check_wanted=check_wanted))

    if workers == 1:
        return [run(number) for number in range(len(tasks))]
    # A thread that Ctrl-C catches starting is never joined, so none works until all have started.
    started = threading.Event()
    pool = ThreadPoolExecutor(workers, initializer=started.wait)
    finished: SimpleQueue[Future[Any]] = SimpleQueue()  # Ctrl-C can break as_completed's lock
    try:
        futures = [pool.submit(run, number) for number in range(len(tasks))]
        for future in futures:
            future.add_done_callback(finished.put)
        started.set()
        for _ in futures:
            _next_of(finished).result()  # the first failure ends the search
        return [future.result() for future in futures]
    finally:
        cancelled.set()  # Ctrl-C reaches only the main thread
        started.set()
        pool.shutdown(cancel_futures=True)
