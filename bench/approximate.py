"""NystroemSVC beside scikit-learn's Nystroem with LinearSVC, and NystroemRidge as the rows grow.

python bench/approximate.py [svc] [ridge] [--data DIR] [--save FILE]
"""

import argparse
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from harness.arguments import positive, run
from harness.data import standardise
from harness.timing import best_of
from harness.workloads import TEST_ROWS, load
from sklearn import datasets, kernel_approximation, pipeline, svm

import kernelcore

C, GAMMA = 10, 0.5
SPEED_TARGET, MEMORY_TARGET = 3, 5
ACCURACY_SLACK = 0.001  # five test rows: the two solve one problem, each to its own tolerance
LINEAR_SLACK = 1.25  # on the time per row
CONTENDERS = ("kernelcore", "scikit-learn")


def classification(folder, rows):
    if folder:
        job = load("covtype", folder, rows)
        return job.X, job.y, job.X_test, job.y_test
    X, y = datasets.make_classification(
        rows + TEST_ROWS, 12, n_informative=8, n_clusters_per_class=8, random_state=0
    )
    X = standardise(X)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def time_classifier(contender, folder, rows, landmarks):
    X, y, X_test, y_test = classification(folder, rows)
    shared = {"gamma": GAMMA, "n_components": landmarks, "random_state": 0}
    if contender == "kernelcore":
        model = kernelcore.NystroemSVC(C=C, **shared)
    else:
        model = pipeline.make_pipeline(kernel_approximation.Nystroem(**shared), svm.LinearSVC(C=C))
    seconds, memory, _ = best_of(lambda: model.fit(X, y), 1.0)
    return {"fit": seconds, "memory": memory, "score": model.score(X_test, y_test)}


def time_ridge(rows, landmarks):
    X, y = datasets.make_friedman1(rows + TEST_ROWS, noise=1.0, random_state=0)
    model = kernelcore.NystroemRidge(n_components=landmarks, random_state=0)
    seconds, memory, _ = best_of(lambda: model.fit(X[:rows], y[:rows]), 1.0)
    score = model.score(X[rows:], y[rows:])
    return {"fit": seconds, "memory": memory, "score": score, "passes": model.n_iter_}


def alone(function, *arguments):
    """Call it in a new process, whose memory no earlier fit has touched."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def cells(result):
    return f"{result['fit']:.1f} | {result['memory'] / 1e6:,.0f} | {result['score']:.4f}"


def verdict(holds, text):
    print(f"{'met' if holds else 'MISSED'}: {text}")
    return holds


def race_classifiers(options):
    name = f"{'covtype' if options.data else 'generated'}, {options.rows:,} rows"
    name += f", {options.landmarks:,} landmarks"
    saved = json.loads(options.save.read_text()) if options.save and options.save.exists() else {}
    results = saved.setdefault(name, {})
    for contender in options.contenders:
        arguments = contender, options.data, options.rows, options.landmarks
        results[contender] = alone(time_classifier, *arguments)
        if options.save:
            options.save.write_text(json.dumps(saved, indent=1))
    print(f"| {name} | Fit, s | Memory added, MB | Test accuracy |\n|---|---|---|---|")
    for contender, result in results.items():
        print(f"| {contender} | {cells(result)} |")
    if len(results) < len(CONTENDERS):
        return True
    ours, peer = (results[contender] for contender in CONTENDERS)
    speed, memory = peer["fit"] / ours["fit"], peer["memory"] / max(ours["memory"], 1)
    verdicts = [
        verdict(speed >= SPEED_TARGET, f"{speed:.1f}x as fast, of {SPEED_TARGET}x"),
        verdict(memory >= MEMORY_TARGET, f"1/{memory:.1f} of the memory, of 1/{MEMORY_TARGET}"),
        verdict(ours["score"] >= peer["score"] - ACCURACY_SLACK, "as accurate"),
    ]
    return all(verdicts)


def grow_ridge(options):
    print(
        f"| Rows, {options.ridge_landmarks:,} landmarks | Fit, s | Memory added, MB | Test R^2 "
        "| Passes | Microseconds a row |\n|---|---|---|---|---|---|"
    )
    rates = []
    for rows in sorted(options.ridge_rows):
        result = alone(time_ridge, rows, options.ridge_landmarks)
        rates.append(1e6 * result["fit"] / rows)
        print(f"| {rows:,} | {cells(result)} | {result['passes']} | {rates[-1]:.2f} |", flush=True)
    growth = max(np.divide(rates, np.minimum.accumulate(rates)))
    return verdict(growth <= LINEAR_SLACK, f"linear time: a row's cost grows at most {growth:.2f}x")


def main(arguments=None):
    parts = {"svc": race_classifiers, "ridge": grow_ridge}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help="svc, ridge, or by default both")
    parser.add_argument("--data", help="a folder with covtype.npz; otherwise rows are generated")
    parser.add_argument("--rows", type=positive(int), default=200_000)
    parser.add_argument("--landmarks", type=positive(int), default=2_000)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--save", type=Path, help="keeps svc's results, so a peer is timed once")
    parser.add_argument(
        "--ridge-rows", nargs="+", type=positive(int), default=[500_000, 10**6, 5 * 10**6]
    )
    parser.add_argument("--ridge-landmarks", type=positive(int), default=500)
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part {unknown.pop()!r}: choose svc or ridge")
    return int(sum(not parts[name](options) for name in options.parts or parts) > 0)


if __name__ == "__main__":
    run(main)
