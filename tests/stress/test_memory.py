"""Memory stays flat over many fits, and running out of it is an exception."""

import gc
import os
import subprocess
import sys

import scipy.sparse as sp
from stress_cases import MODELS, case, on_linux, outputs, resident_megabytes

pytestmark = on_linux


def test_memory_is_flat_over_five_thousand_fits():
    jobs = []
    for name in MODELS:
        model, X, y = case(name, 24)
        is_quick = name in ("SVC-ovr", "NuSVC", "SVR", "NuSVR", "OneClassSVM")
        jobs += [(model, X, y)] * (17 if is_quick else 1) + [(model, sp.csr_array(X), y)]

    def run(n_fits):
        for k in range(n_fits):
            model, X, y = jobs[k % len(jobs)]
            outputs(model.fit(X, y), X)
        gc.collect()
        return resident_megabytes(), sys.getallocatedblocks()

    before, after = run(500), run(5000)
    assert after[0] < before[0] + 3
    assert after[1] < before[1] + 2500  # under one object in two fits


UNDER_A_CAP = """
import resource, numpy as np, kernelcore as kc

rng = np.random.default_rng(0)
X, y = rng.normal(size=(2500, 200)), rng.integers(3, size=2500)
hard = resource.getrlimit(resource.RLIMIT_AS)[1]
for model in kc.SVC(cache_size=500), kc.NuSVR(cache_size=500), kc.KernelPCA(2, kernel="rbf"):
    answer = getattr(model, "predict", None) or model.transform
    expected, failures = (model.fit(X, y), answer(X))[1], 0
    for megabytes in 0, 0.5, 1, 2, 4, 8, 16:
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + int(megabytes * 2**20), hard))
        for call in lambda: model.fit(X, y), lambda: answer(X):
            try:
                call()
            except MemoryError:
                failures += 1
        resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
        assert np.allclose(answer(X), expected, atol=0.01)
    assert failures, model
"""


def test_a_failed_allocation_is_a_memory_error(tmp_path):
    # A fixed threshold makes the C library hand large blocks back, so that the cap binds.
    environment = os.environ | {"MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_ARENA_MAX": "1"}
    command = [sys.executable, "-c", UNDER_A_CAP]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
