"""A cell's rows: in float64 for the checks, and in the cell's own form for the contenders."""

from dataclasses import replace
from functools import partial

import numpy as np
from harness.data import read_dataset, standardise
from harness.reference import dense, kernel_block, svm_settings
from harness.workloads import Job
from scipy import sparse
from sklearn.preprocessing import normalize

from crossing.cells import PUBLIC_SETS, REGRESSORS, SEARCHES

TEST_ROWS = 1_000
KERNEL_PARAMS = ("kernel", "gamma", "degree", "coef0")
_LEAST_MEMBERS = 5  # of a class, so that every fold has one


def _labels(cell, rng, count):
    shares = np.ones(cell.classes)
    if cell.imbalanced:
        shares[0] = 50 * (cell.classes - 1)
    labels = rng.choice(cell.classes, count, p=shares / shares.sum())
    seated = np.arange(cell.classes).repeat(_LEAST_MEMBERS)
    labels[: len(seated)] = seated
    return labels


def _generate(cell, rng):
    """Three clusters a class in up to ten hidden dimensions, seen through the features."""
    count, hidden = cell.rows + TEST_ROWS, min(cell.features, 10)
    y = _labels(cell, rng, count)
    centres = rng.normal(size=(cell.classes, 3, hidden)) * 3.5 / hidden**0.5
    points = centres[y, rng.integers(3, size=count)] + rng.normal(size=(count, hidden))
    X = points @ np.linalg.qr(rng.normal(size=(cell.features, hidden)))[0].T
    X = X / X.std() + rng.uniform(-0.7, 0.7, X.shape)
    if cell.call in REGRESSORS:
        y = np.sin(points[:, 0]) + points[:, 1] / 2 + 0.2 * rng.normal(size=count)

    if cell.data == "noisy":
        mixed = np.flatnonzero(rng.random(count) < 0.6)
        mixed = mixed[mixed >= _LEAST_MEMBERS * cell.classes]
        y[mixed] = rng.permutation(y[mixed])
    elif cell.data == "unscaled":
        X = (X + 5) * 10 ** rng.uniform(-1, 2, cell.features)
    elif cell.data == "binary":
        X = (X > 1.2).astype(np.float64)
    elif cell.data == "words":
        chances = np.minimum(8 / np.arange(10, cell.features + 10) * np.exp(X - 0.5), 1)
        X = normalize((rng.random(X.shape) < chances).astype(np.float64))
    return X, y


def _read(cell, rng, folder):
    if folder is None:
        raise FileNotFoundError(None, None, f"--data with {cell.data}")
    X, y = read_dataset(folder, cell.data)
    order = rng.permutation(len(y))[: cell.rows + TEST_ROWS]
    X, y = dense(X[order]), y[order]
    return standardise(X) if cell.data in ("cpusmall", "skin") else X, y


def _params(cell, X, y):
    params = dict(cell.params)
    if cell.gamma:
        scale = svm_settings({}, X)["gamma"]
        if params.get("kernel") in ("laplacian", "chi2"):
            scale = 1 / np.abs(X[:100] - X[-100:][::-1]).sum(axis=1).mean()
        params["gamma"] = float(cell.gamma * scale)
    if cell.call == "NuSVC":
        counts = np.bincount(y)
        params["nu"] *= float(2 * counts.min() / (counts.min() + counts.max()))
    if cell.call in SEARCHES:
        gamma = params.pop("gamma")
        name = "alphas" if cell.call == "KernelRidgeCV" else "Cs"
        params |= {name: [0.1, 1, 10], "gammas": [gamma / 3, gamma], "cv": 3}
    if cell.call == "SVRCV":
        params["epsilons"] = [0.1]
    if cell.call == "LandmarkFeatures":
        params["landmarks"] = dense(X[:100])
    if "n_components" in params or "probability" in params:
        params["random_state"] = 0
    return params


def load(cell, folder=None):
    """The cell's Job, in float64 arrays or CSR matrices."""
    rng = np.random.default_rng([cell.seed, cell.number, 1])
    X, y = _read(cell, rng, folder) if cell.data in PUBLIC_SETS else _generate(cell, rng)
    y = standardise(y) if cell.call in REGRESSORS else np.unique(y, return_inverse=True)[1]
    if "chi2" in cell.params.get("kernel", ""):
        X = X - X.min(axis=0)
    if cell.input == "float32":
        X = X.astype(np.float32).astype(np.float64)
    train = np.arange(cell.rows)
    if cell.duplicates:
        half = cell.rows // 2
        train[half:] = rng.integers(half // 5, size=cell.rows - half)
    train = rng.permutation(train)
    params = _params(cell, X[train], y[train])
    if cell.input == "sparse":
        X = sparse.csr_matrix(X)
    return Job(cell.call, params, X[train], y[train], X[cell.rows :], y[cell.rows :])


def without_kernel(params):
    return {name: value for name, value in params.items() if name not in KERNEL_PARAMS}


def present(job, input):
    """The job as a user with this kind of input would pass it."""
    kernel = partial(kernel_block, settings=job.params)
    if input == "callable":
        return replace(job, params=without_kernel(job.params) | {"kernel": kernel})
    if input == "precomputed":
        job = replace(job, params=without_kernel(job.params) | {"kernel": "precomputed"})
        return replace(job, X=kernel(job.X, job.X), X_test=kernel(job.X_test, job.X))
    if input == "float32":
        return replace(job, X=job.X.astype(np.float32), X_test=job.X_test.astype(np.float32))
    if input == "DataFrame":
        from pandas import DataFrame

        names = [f"x{column}" for column in range(job.X.shape[1])]
        return replace(
            job, X=DataFrame(job.X, None, names), X_test=DataFrame(job.X_test, None, names)
        )
    return job
