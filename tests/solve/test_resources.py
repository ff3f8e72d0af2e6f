import os
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_limits

from kernelcore._core import threads
from kernelcore._solve import resources
from kernelcore._solve.resources import MEGABYTE, cache_bytes, thread_count

pytestmark = pytest.mark.skipif(not threads.HAS_OPENMP, reason="built without OpenMP")


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(resources, "core_count", lambda: 8)


@pytest.mark.parametrize(("n_jobs", "expected"), [(1, 1), (3, 3), (99, 8), (-1, 8), (-99, 1)])
def test_n_jobs_counts_as_in_joblib(eight_cores, n_jobs, expected):
    assert thread_count(n_jobs) == expected


@pytest.mark.parametrize(("limit", "gigabytes", "cache"), [(8, 64, 2048), (8, 2, 512), (2, 2, 128)])
def test_defaults_follow_the_openmp_limit(eight_cores, monkeypatch, limit, gigabytes, cache):
    monkeypatch.setattr(resources, "memory_limit", lambda: gigabytes * 2**30)
    with threadpool_limits(limit, "openmp"):
        assert thread_count(None) == limit
        assert cache_bytes("auto") == cache * MEGABYTE


def test_a_number_is_a_cap_in_megabytes():
    assert cache_bytes(1.5) == 1.5 * MEGABYTE
    assert cache_bytes(1e308) == resources.memory_limit()


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000"}, 16),
        ({"cpu.cfs_quota_us": "50000", "cpu.cfs_period_us": "100000"}, 1),
    ],
)
def test_a_container_quota_limits_the_cores(monkeypatch, tmp_path, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / ("" if name == "cpu.max" else "cpu") / name).write_text(text + "\n")
    monkeypatch.setattr(resources, "Path", lambda _, name: tmp_path / name)
    monkeypatch.setattr(resources.os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert resources.core_count.__wrapped__() == cores


@pytest.mark.parametrize(("given", "spins"), [({}, "2000"), ({"GOMP_SPINCOUNT": "77"}, "77")])
def test_idle_threads_spin_briefly_unless_the_user_says_otherwise(given, spins):
    others = {name: text for name, text in os.environ.items() if "OMP_" not in name}
    code = "import os, kernelcore; print(os.environ.get('GOMP_SPINCOUNT'))"
    result = subprocess.run(
        [sys.executable, "-P", "-c", code],
        env=others | given | {"OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        text=True,
        check=True,
    )
    if "GOMP_SPINCOUNT" not in result.stderr:
        pytest.skip("not GCC's OpenMP")
    assert f"GOMP_SPINCOUNT = '{spins}'" in result.stderr
    assert result.stdout.strip() == str(given.get("GOMP_SPINCOUNT"))
