"""pytest-benchmark cases for whole fits, each with its cache hits and an independent KKT gap."""

from dataclasses import replace

import pytest
from harness.checks import extract
from harness.duals import measure_dual
from harness.workloads import load

import kernelcore

# Name: built-in workload, rows, estimator, parameters.
CASES = {
    "small": ("clusters16", 150, "SVC", {}),
    "narrow": ("clusters16", 6_000, "SVC", {"C": 10}),
    "no shrinking": ("clusters16", 6_000, "SVC", {"C": 10, "shrinking": False}),
    "one thread": ("clusters16", 6_000, "SVC", {"C": 10, "n_jobs": 1}),
    "large C": ("clusters16", 3_000, "SVC", {"C": 1e4, "gamma": 0.01}),
    "wide": ("clusters200", 4_000, "SVC", {"C": 10}),
    "wide, 5 MB cache": ("clusters200", 4_000, "SVC", {"C": 10, "cache_size": 5}),
    "sparse": ("words", 2_000, "SVC", {"C": 10}),
    "ten classes": ("digits", 1_400, "SVC", {"C": 10}),
    "nu": ("clusters16", 6_000, "NuSVC", {"nu": 0.4}),
    "one class": ("clusters16", 6_000, "OneClassSVM", {"nu": 0.1}),
    "regression": ("friedman", 4_000, "SVR", {"C": 10}),
}


@pytest.mark.parametrize("case", CASES)
def test_fit(benchmark, case):
    workload, rows, call, params = CASES[case]
    job = replace(load(workload, rows=rows), call=call, params=params)
    model = benchmark(getattr(kernelcore, call)(**params).fit, job.X, job.y)
    gap = measure_dual(job, extract(job, model, None))["gap"]
    assert gap <= model.tol
    benchmark.extra_info |= {name: int(count) for name, count in model.fit_stats_.items()}
    benchmark.extra_info["gap"] = float(f"{gap:.3g}")
