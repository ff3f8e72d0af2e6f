"""The row cache's policy and its cap."""

import subprocess
import sys
from collections import OrderedDict

import numpy as np
import pytest

from kernelcore._core.cache import RowCache


def naive_lru(keys, capacity):
    held, hits, evictions = OrderedDict(), 0, 0
    for key in keys:
        if key in held:
            hits += 1
            held.move_to_end(key)
        elif capacity:
            held[key] = None
            if len(held) > capacity:
                held.popitem(last=False)
                evictions += 1
    return hits, len(keys) - hits, evictions, len(held)


def cache_of(rows, columns):
    probe = RowCache(0)
    probe.replay(np.zeros(0, np.int64), 1, columns)
    return RowCache(8 * probe.stride * rows)


@pytest.mark.parametrize("rows", [0, 1, 2, 7, 49, 50, 80])
@pytest.mark.parametrize("pattern", ["uniform", "skewed", "cyclic"])
def test_policy_is_least_recently_used(rows, pattern):
    rng = np.random.default_rng(rows)
    keys = {
        "uniform": rng.integers(50, size=2000),
        "skewed": rng.zipf(1.3, size=2000) % 50,
        "cyclic": np.arange(2000) % 50,
    }[pattern]
    cache = cache_of(rows, columns=100)
    cache.replay(keys, 50, 100)
    assert cache.capacity == min(rows, 50)
    assert (cache.hits, cache.misses, cache.evictions, cache.used) == naive_lru(keys, rows)


def test_a_reset_forgets_every_row():
    cache, keys = cache_of(10, columns=30), np.arange(10)
    cache.replay(keys, 10, 30)
    cache.replay(keys, 10, 30)
    assert (cache.hits, cache.misses) == (0, 20)


def test_rows_fill_the_cap_and_never_pass_it():
    rng = np.random.default_rng(0)
    for max_bytes, columns in rng.integers(1, [200_000, 3_000], size=(200, 2)):
        cache = RowCache(max_bytes)
        cache.replay(np.arange(5_000), 5_000, columns)
        assert cache.stride >= columns
        assert 0 <= max_bytes - 8 * cache.stride * cache.used < 8 * cache.stride


FIT = """
import pathlib, numpy, kernelcore

def megabytes(field):
    status = pathlib.Path("/proc/self/status").read_text()
    return int(status.split(field + ":")[1].split()[0]) / 1024

rng = numpy.random.default_rng(0)
X, y = rng.normal(size=(5000, 100)), rng.integers(2, size=5000)
for size in 5, 500:
    model = kernelcore.SVC(C=10, cache_size=size, n_jobs=2)
    before = megabytes("VmRSS")
    model.fit(X, y)
    print(megabytes("VmHWM") - before, model.objective_, model.fit_stats_["cache_hits"])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_fit_keeps_to_its_cap_and_reaches_the_same_optimum():
    lines = subprocess.check_output([sys.executable, "-P", "-c", FIT], text=True).splitlines()
    (capped, free), objectives, hits = np.loadtxt(lines).T
    assert capped < 5 + 50 < free  # The solver's blocks and packed rows take the rest.
    assert objectives[0] == pytest.approx(objectives[1], rel=1e-6)
    assert hits[0] < hits[1]
