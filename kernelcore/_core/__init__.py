"""Compiled layer: tiles, the kernel cache and the solvers. It trusts its callers."""

import os
from importlib import import_module

# By default libgomp's threads spin for milliseconds at a barrier. Where BLAS or another process
# wants the core, that time is lost at every barrier. libgomp reads this variable as it loads.
_SPINS = "2000"


def _load_openmp() -> None:
    unset = not os.environ.keys() & {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"}
    if unset:
        os.environ["GOMP_SPINCOUNT"] = _SPINS
    try:
        import_module("kernelcore._core.threads")
    finally:
        if unset:
            del os.environ["GOMP_SPINCOUNT"]


_load_openmp()
