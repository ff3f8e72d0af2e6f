"""pytest-benchmark cases for the row cache's bookkeeping alone."""

import numpy as np
import pytest

from kernelcore._core.cache import RowCache

KEYS, REQUESTS, COLUMNS = 20_000, 1_000_000, 1_000


@pytest.mark.parametrize("megabytes", [2, 20, 200])
@pytest.mark.parametrize("pattern", ["uniform", "skewed"])
def test_requests(benchmark, pattern, megabytes):
    rng = np.random.default_rng(0)
    keys = rng.integers(KEYS, size=REQUESTS) if pattern == "uniform" else rng.zipf(1.2, REQUESTS)
    keys %= KEYS

    def replay():
        cache = RowCache(megabytes * 2**20)
        cache.replay(keys, KEYS, COLUMNS)
        return cache

    cache = benchmark(replay)
    assert cache.hits + cache.misses == REQUESTS
    assert cache.misses == cache.used + cache.evictions
    benchmark.extra_info["hit rate"] = round(cache.hits / REQUESTS, 3)
