"""Keeping BLAS's threads out of the way: they spin after each call, and slow all others."""

import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any


@cache
def _libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


class _SerialBlas:
    """Holds BLAS to one thread. The limit is global, so the last fit to leave lifts it.

    Ctrl-C can come between any two libraries, and must not leave one of them limited.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._fits = 0
        self._before: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            try:
                if self._fits == 0:
                    self._before = [(each, each.num_threads) for each in _libraries()]
                    for library, _ in self._before:
                        library.set_num_threads(1)
            except BaseException:
                self._lift_if_unused()
                raise
            self._fits += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._fits -= 1
            try:
                self._lift_if_unused()
            finally:  # finishes the job if Ctrl-C cut it short
                self._lift_if_unused()

    def _lift_if_unused(self) -> None:
        while self._before and self._fits == 0:
            library, threads = self._before[-1]
            library.set_num_threads(threads)
            self._before.pop()


_SERIAL_BLAS = _SerialBlas()


def serial_blas(wanted: bool = True) -> AbstractContextManager[object]:
    """Hold BLAS and LAPACK to one thread."""
    return _SERIAL_BLAS if wanted else nullcontext()
