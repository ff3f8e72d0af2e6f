"""Keeping BLAS's threads out of the way: they spin after each call, and slow all others."""

import threading
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cache
from typing import Any


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """Holds BLAS to one thread. The limit is global, so the last fit to leave lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._fits = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._fits == 0:
                self._limit.enter_context(_blas().limit(limits=1))
            self._fits += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._fits -= 1
            if self._fits == 0:
                self._limit.close()


_SERIAL_BLAS = _SerialBlas()


def serial_blas(wanted: bool = True) -> AbstractContextManager[object]:
    """Hold BLAS and LAPACK to one thread."""
    return _SERIAL_BLAS if wanted else nullcontext()
