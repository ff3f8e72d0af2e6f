"""Figures that the race does not print: distance from the hardware's limits, and overheads."""

import argparse
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
from harness.arguments import positive, run
from harness.reference import kernel_dot, svm_settings
from harness.timing import IDLE_SECONDS
from harness.workloads import load, select
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

import kernelcore
from kernelcore._core import simd


def best_times(calls, seconds, rounds=2):
    """Each call's least time and last result. They take turns, so that noise falls on all."""
    times, results = [np.inf] * len(calls), [None] * len(calls)
    for _ in range(rounds):
        for place, call in enumerate(calls):
            sleep(min(IDLE_SECONDS, seconds))
            until, end = perf_counter() + seconds / rounds, 0
            while end < until:
                start = perf_counter()
                results[place] = call()
                end = perf_counter()
                times[place] = min(times[place], end - start)
    return times, results


def _target(met, text):
    return f"{'met' if met else 'MISSED':7}{text}"


def floor(options):
    """Each svc fit against one gram_dot of all rows with its support vectors."""
    for workload in select(options.workloads, options.data):
        job = load(workload.name, options.data)
        fit = partial(kernelcore.SVC(**job.params).fit, job.X, job.y)
        model, settings = fit(), svm_settings(job.params, job.X)
        vectors, coef = job.X[model.support_], np.ones((len(model.support_), 1))
        kernel = {name: settings[name] for name in ("kernel", "gamma", "degree", "coef0")}
        product = partial(kernelcore.gram_dot, job.X, vectors, coef, **kernel)
        (fitted, least), (_, sums) = best_times([fit, product], options.seconds)
        np.testing.assert_allclose(sums[:32], kernel_dot(job.X[:32], vectors, coef, settings))
        np.testing.assert_array_less(model.kkt_gap_, model.tol)
        entries = model.fit_stats_["kernel_entries"] / (len(job.y) * len(coef))
        yield (
            f"{workload.name:12} fit {fitted:.3f} s, floor {least:.3f} s: {fitted / least:5.2f}x "
            f"the floor's time and {entries:.2f}x its kernel entries"
        )


def tile(options):
    """gram_dot's float64 RBF tiles, exp and packing included, against dgemm on the same rows."""
    # OPENBLAS_CORETYPE can hold dgemm to narrower vectors than ours.
    cores = {
        pool.get("architecture") or "unknown"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    yield f"tiles for {simd.selected()}, BLAS for {' and '.join(sorted(cores))}"
    rng = np.random.default_rng(0)
    for features in 16, 128, 784:
        A, B = rng.normal(size=(2, options.rows, features))
        out, coef = np.empty((len(A), len(B))), np.ones((len(B), 1))
        settings = {"kernel": "rbf", "gamma": 1 / features}
        ours = partial(kernelcore.gram_dot, A, B, coef, **settings)
        times, (sums, _) = best_times([ours, partial(np.matmul, A, B.T, out=out)], options.seconds)
        np.testing.assert_allclose(sums[:32], kernel_dot(A[:32], B, coef, settings))
        rate, blas = 2e-9 * out.size * features / np.array(times)
        text = f"{features} features: {rate:.0f} GFLOP/s, {rate / blas:.0%} of dgemm's {blas:.0f}"
        yield _target(rate >= 0.9 * blas, f"{text}, at least 90%") if features == 784 else text


def small(options):
    """SVC on iris's 150 rows, and its prediction of one row, against scikit-learn's."""
    X, y = load_iris(return_X_y=True)
    models = [kernelcore.SVC().fit(X, y), svm.SVC().fit(X, y)]
    np.testing.assert_array_equal(*(model.predict(X) for model in models))
    for method, arguments, least in ("fit", (X, y), 1.5), ("predict", (X[:1],), 4):
        calls = [partial(getattr(model, method), *arguments) for model in models]
        (ours, theirs), _ = best_times(calls, options.seconds / 2)
        text = f"{method}: {ours * 1e6:.0f} against {theirs * 1e6:.0f} microseconds"
        yield _target(theirs >= least * ours, f"{text}, {theirs / ours:.2f}x, at least {least}x")


def _import_milliseconds(before, statement):
    code = f"import time; {before}; t = time.perf_counter(); {statement}"
    command = [sys.executable, "-P", "-c", f"{code}; print(time.perf_counter() - t)"]
    return 1e3 * min(float(subprocess.check_output(command)) for _ in range(2))


def imports(options):
    """What importing adds, in a new process."""
    bare = _import_milliseconds("pass", "import kernelcore")
    yield _target(bare < 50, f"import kernelcore: {bare:.0f} ms, under 50 ms")
    added = _import_milliseconds("import sklearn.svm", "from kernelcore import SVC")
    yield f"from kernelcore import SVC, after sklearn.svm: {added:.0f} ms"


def parallel(options):
    """Default SVC fits inside a user's two workers, against the same fits one after another."""
    job = load("magic" if options.data else "clusters16", options.data, 3 * options.rows)
    Cs = [1, 3, 10, 30]

    def search(n_jobs):
        grid = GridSearchCV(kernelcore.SVC(), {"C": Cs}, cv=3, n_jobs=n_jobs, refit=False)
        return grid.fit(job.X, job.y).cv_results_["mean_test_score"]

    def fits(mapper):
        return list(mapper(lambda C: kernelcore.SVC(C=C).fit(job.X, job.y).objective_, Cs * 2))

    with ThreadPoolExecutor(2) as pool:
        # The first round starts joblib's workers, which later searches reuse.
        for name, calls in {
            "GridSearchCV(n_jobs=2)": [partial(search, 2), partial(search, None)],
            "two threads": [partial(fits, pool.map), partial(fits, map)],
        }.items():
            (together, serial), results = best_times(calls, options.seconds, rounds=3)
            np.testing.assert_allclose(*results, rtol=0.005)
            text = f"{name}: {together:.2f} s against {serial:.2f} s in turn"
            yield _target(together <= serial, f"{text}, {serial / together:.2f}x, at least 1x")


FIGURES = {figure.__name__: figure for figure in (floor, tile, small, imports, parallel)}


def main(arguments=None):
    """A wrong answer raises. A missed target is only reported."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", default=list(FIGURES), help=f"some of {' '.join(FIGURES)}")
    add("--data", type=Path, metavar="DIR", help="the public data sets (default: built-in data)")
    add("--workloads", nargs="+", default=["svc"], metavar="NAME", help="SVC workloads, for floor")
    add("--rows", type=positive(int), default=4000, help="for tile; parallel takes 3 times as many")
    add("--seconds", type=positive(float), default=0.5, help="repeat each call for this long")
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - FIGURES.keys():
        parser.error(f"choose from {', '.join(FIGURES)}, not {unknown.pop()!r}")
    for name in options.names:
        print(f"{name}: {FIGURES[name].__doc__}")
        for line in FIGURES[name](options):
            print(f"  {line}", flush=True)
    return 0


if __name__ == "__main__":
    run(main)
