"""Threads for the linear solvers, whose steps mix compiled loops with BLAS and LAPACK."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_INLINE_SIZE = 150_000  # stored values below which threads cost more than they save


class Team:
    """Runs short tasks side by side. Tasks that start tasks run those themselves."""

    def __init__(self, threads: int = 1) -> None:
        self._threads = threads
        self._pool: ThreadPoolExecutor | None = None
        self._busy = False
        self._cancelled = False

    @property
    def threads(self) -> int:
        """Threads that a call to `map` would use now."""
        return 1 if self._busy else self._threads

    def check(self) -> None:
        """End a task whose caller has been interrupted."""
        if self._cancelled:
            raise CancelledError

    def map(self, task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if self.threads == 1 or len(items) == 1:
            return [task(item) for item in items]
        self._pool = self._pool or ThreadPoolExecutor(self._threads)
        self._busy = True
        results = list(self._pool.map(task, items))
        self._busy = False
        return results

    def close(self) -> None:
        self._cancelled = True
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)


def assemble(threads: int, size: int) -> closing[Team]:
    """A team for a matrix of `size` stored values. Use it under `serial_blas`."""
    return closing(Team(threads if size >= _INLINE_SIZE else 1))
