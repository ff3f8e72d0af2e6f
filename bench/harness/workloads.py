"""What is raced. In a script, with bench/ on the path::

from harness.workloads import load
job = load("magic", "path/to/data")
SVC(**job.params).fit(job.X, job.y).predict(job.X_test)
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from harness.data import built_in_dataset, read_dataset, standardise

TEST_ROWS = 5_000
SVMS = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")
REGRESSORS = ("SVR", "NuSVR", "KernelRidge")
TRANSFORMERS = ("KernelPCA", "Nystroem", "RBFSampler")

_RELABEL = {
    "y<10": lambda y: y < 10,
    "y<13": lambda y: y < 13,
    "y==2": lambda y: y == 2,
    "y-odd": lambda y: y % 2 == 1,
}


@dataclass(frozen=True)
class Workload:
    """One call on one data set. `data` is the set's name, then the steps that prepare it."""

    group: str
    name: str
    call: str
    params: dict
    data: str
    rows: int

    def __str__(self):
        params = ", ".join(f"{name}={value!r}" for name, value in self.params.items())
        return f"{self.call}({params}) on {self.rows:,} rows of {self.data}"


@dataclass(frozen=True)
class Job:
    """A workload with its rows loaded."""

    call: str
    params: dict
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray

    @property
    def data_bytes(self):
        X = self.X
        return X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes


def _group(group, *rows):
    return [Workload(group, *row) for row in rows]


_GRID = {"Cs": [0.1, 1, 10, 100, 1000], "gammas": [0.003, 0.01, 0.03, 0.1], "cv": 5}
_RBF = {"kernel": "rbf"}
_PCA = {**_RBF, "random_state": 0}
_NYSTROEM = {"n_components": 1000, "random_state": 0}
_FOURIER = {"n_components": 2000, "gamma": 0.1, "random_state": 0}

PUBLIC = [
    *_group(
        "svc",
        ("spam", "SVC", {"C": 10}, "spam std", 3_600),
        ("letter2", "SVC", {"C": 10}, "letter std y<13", 16_000),
        ("magic", "SVC", {"C": 100}, "magic std", 15_000),
        ("ijcnn1", "SVC", {"C": 32}, "ijcnn1", 45_000),
        ("cod_rna", "SVC", {"C": 10}, "cod_rna", 50_000),
        ("a9a", "SVC", {"C": 1}, "a9a", 32_561),
        ("a9a_hard", "SVC", {"C": 100}, "a9a", 16_000),
        ("covtype", "SVC", {"C": 10}, "covtype std y==2", 40_000),
        ("fashion2", "SVC", {"C": 10}, "fashion_mnist pixel y-odd", 20_000),
        ("fashion10", "SVC", {"C": 10}, "fashion_mnist pixel", 10_000),
        ("letter26", "SVC", {"C": 10}, "letter std", 16_000),
        ("shuttle7", "SVC", {"C": 100}, "shuttle std", 43_500),
    ),
    *_group(
        "family",
        ("svr", "SVR", {"C": 10}, "cadata std", 16_000),
        ("nusvr", "NuSVR", {"C": 1}, "kin8nm std", 7_000),
        ("nusvc", "NuSVC", {"nu": 0.2}, "letter std y<13", 16_000),
        ("oneclass", "OneClassSVM", {"nu": 0.1}, "cod_rna", 30_000),
        ("poly", "SVC", {"kernel": "poly", "coef0": 1}, "usps", 7_291),
        ("proba", "SVC", {"C": 10, "probability": True}, "magic std", 10_000),
        ("text", "SVC", {"C": 10}, "news20 csr y<10", 6_000),
        ("w8a", "SVC", {"C": 10}, "w8a csr", 40_000),
    ),
    *_group(
        "kernels",
        ("gram16", "gram", _RBF, "letter std", 8_000),
        ("gram784", "gram", _RBF, "fashion_mnist pixel", 8_000),
        ("laplacian", "gram", {"kernel": "laplacian"}, "usps", 5_000),
        ("kpca16", "KernelPCA", {**_PCA, "n_components": 10}, "letter std", 12_000),
        (
            "kpca784",
            "KernelPCA",
            {**_PCA, "n_components": 50, "gamma": 0.02},
            "fashion_mnist pixel",
            8_000,
        ),
        ("ridge", "KernelRidge", {**_RBF, "alpha": 0.1}, "cadata std", 12_000),
        ("nystroem", "Nystroem", _NYSTROEM, "cod_rna", 50_000),
        ("fourier", "RBFSampler", _FOURIER, "letter std", 16_000),
    ),
    *_group(
        "linear",
        ("svc_linear", "SVC", {"kernel": "linear"}, "a9a", 16_000),
        ("tall", "LinearSVC", {}, "covtype std y==2", 500_000),
        ("wide", "LinearSVC", {}, "news20 csr", 10_000),
    ),
    *_group(
        "search",
        ("grid2", "SVCCV", _GRID, "magic std", 5_000),
        ("grid10", "SVCCV", _GRID, "pendigits std", 7_494),
    ),
    *_group(
        "limits",
        ("unscaled", "SVC", {"kernel": "linear"}, "svmguide1", 3_089),
        ("linear_tenth", "SVC", {"kernel": "linear"}, "covtype std y==2", 58_101),
        ("linear_all", "SVC", {"kernel": "linear"}, "covtype std y==2", 581_012),
        ("kpca_large", "KernelPCA", {**_PCA, "n_components": 10}, "covtype std", 100_000),
        ("ridge_large", "KernelRidge", _RBF, "covtype std y==2", 100_000),
    ),
]

BUILT_IN = [
    *_group(
        "svc",
        ("digits", "SVC", {"C": 10}, "digits", 1_400),
        ("clusters16", "SVC", {"C": 10}, "clusters16 std", 12_000),
        ("clusters200", "SVC", {"C": 1}, "clusters200 std", 4_000),
    ),
    *_group(
        "family",
        ("friedman", "SVR", {"C": 10}, "friedman std", 6_000),
        ("words", "SVC", {"C": 10}, "words csr", 2_000),
    ),
    *_group(
        "kernels",
        ("clusters_gram", "gram", _RBF, "clusters16 std", 5_000),
        ("clusters_pca", "KernelPCA", {**_PCA, "n_components": 10}, "clusters16 std", 5_000),
        ("friedman_ridge", "KernelRidge", {**_RBF, "alpha": 0.1}, "friedman std", 6_000),
    ),
    *_group("linear", ("clusters_linear", "LinearSVC", {}, "clusters50 std", 95_000)),
    *_group("search", ("clusters_grid", "SVCCV", _GRID, "clusters16 std", 1_000)),
]


def select(names, folder=None):
    """The workloads with these names or in these groups; with no names, all but "limits"."""
    workloads = PUBLIC if folder else BUILT_IN
    known = list(dict.fromkeys(name for each in workloads for name in (each.group, each.name)))
    if unknown := [name for name in names if name not in known]:
        raise ValueError(
            f"Unknown workload {unknown[0]!r}. {'With' if folder else 'Without'} a data folder, "
            f"the groups and names are: {', '.join(known)}."
        )
    if not names:
        return [each for each in workloads if each.group != "limits"]
    return [each for each in workloads if each.group in names or each.name in names]


def load(name, folder=None, rows=None):
    """The Job of the named workload, with `rows` training rows if given."""
    (workload,) = select([name], folder)
    dataset, *steps = workload.data.split()
    X, y = read_dataset(folder, dataset) if folder else built_in_dataset(dataset)
    if "csr" in steps:
        X = sparse.csr_matrix(X)
    elif sparse.issparse(X):
        X = X.toarray()
    if "std" in steps:
        X = standardise(X)
    if "pixel" in steps:
        X = X / 255
    for step in _RELABEL.keys() & steps:
        y = _RELABEL[step](y)
    y = standardise(y.astype(np.float64)) if workload.call in REGRESSORS else y.astype(np.int64)

    rows = rows or workload.rows
    order = np.random.default_rng(0).permutation(len(y))
    train, test = order[:rows], order[rows : rows + TEST_ROWS]
    if not test.size:
        test = train[:TEST_ROWS]
    return Job(workload.call, dict(workload.params), X[train], y[train], X[test], y[test])
