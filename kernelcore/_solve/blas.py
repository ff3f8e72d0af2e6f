"""Keeping BLAS's threads out of the way: they spin after each call, and slow all others."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from kernelcore._core.blas_limit import BlasLimit


@cache
def _libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def serial_blas(wanted: bool = True) -> AbstractContextManager[object]:
    """Hold BLAS and LAPACK to one thread. Enter it directly: Ctrl-C can skip a wrapper's exit."""
    return BlasLimit(_libraries()) if wanted else nullcontext()
