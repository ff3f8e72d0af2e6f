"""How many threads and how much memory a call may use."""

import math
import os
from decimal import Decimal
from functools import cache
from numbers import Integral
from pathlib import Path

from kernelcore._core import threads
from kernelcore._solve.checks import check_real, refusal

MEGABYTE = 2**20
_AUTO_CACHE_LIMIT = 2048 * MEGABYTE


def _container_limit(*names: str) -> list[float]:
    """The numbers in these cgroup files, or [] where they set no limit."""
    try:
        words = [
            word for name in names for word in Path("/sys/fs/cgroup", name).read_text().split()
        ]
    except OSError:
        return []
    return [float(word) for word in words] if all(map(str.isdigit, words)) else []


@cache
def core_count() -> int:
    """Cores that this process may use, given its affinity and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = _container_limit("cpu.max") or _container_limit(
        "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"
    )
    return min(cores or 1, math.ceil(quota[0] / quota[1])) if quota else cores or 1


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs`: None follows the OpenMP limit, and -1 is every core."""
    if n_jobs is None:
        return min(threads.max_threads(), core_count())
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise refusal("n_jobs", "None or a non-zero integer", n_jobs)
    if not threads.are_usable():
        return 1
    return min(int(n_jobs), core_count()) if n_jobs > 0 else max(1, core_count() + 1 + int(n_jobs))


@cache
def _installed_memory() -> int:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limit = _container_limit("memory.max") or _container_limit("memory/memory.limit_in_bytes")
    return int(min([physical, *limit]))


def memory_limit() -> int:
    """Bytes that this process may use. Not the free memory, which would vary between runs."""
    import resource

    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space == resource.RLIM_INFINITY:
        return _installed_memory()
    return min(_installed_memory(), address_space)


def cache_bytes(cache_size: float | str) -> int:
    """The cap on stored kernel values, for a `cache_size` in MB or "auto"."""
    if isinstance(cache_size, str) and cache_size == "auto":
        # A worker limited to a share of the cores has siblings that want memory too.
        share = thread_count(None) / core_count() if threads.HAS_OPENMP else 1
        return int(min(_AUTO_CACHE_LIMIT, memory_limit() / 4) * share)
    return int(min(check_real("cache_size", cache_size, 0) * MEGABYTE, memory_limit()))


class TooLargeError(MemoryError, ValueError):
    """A request that could not fit in memory, refused before any work."""


def require_memory(n_bytes: int, what: str, cure: str) -> None:
    if n_bytes > memory_limit():
        gigabytes = Decimal(n_bytes) / 10**9  # may be beyond a float's range
        size = f"{gigabytes:,.1f}" if gigabytes < 10**12 else f"{gigabytes:.2e}"
        raise TooLargeError(
            f"{what} would need {size} GB of memory, but there are {memory_limit() / 1e9:,.1f} GB. "
            + cure
        )
