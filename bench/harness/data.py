"""Data sets: public ones read from a folder, and generated or bundled ones that need no files."""

from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.preprocessing import normalize


def read_dataset(folder, name):
    """Float64 (X, y) from `name`.npz, which holds X or its CSR parts, or libsvm/`name`."""
    if (text := Path(folder, "libsvm", name)).exists() and not Path(folder, f"{name}.npz").exists():
        return datasets.load_svmlight_file(text)
    with np.load(Path(folder, f"{name}.npz")) as stored:
        if "X" in stored:
            X = stored["X"]
        else:
            parts = stored["data"], stored["indices"], stored["indptr"]
            X = sparse.csr_matrix(parts, shape=tuple(stored["shape"]))
        return X.astype(np.float64), stored["y"].astype(np.float64)


def built_in_dataset(name):
    """Float64 (X, y) of "digits", "friedman", "words", or "clusters" and a number of columns."""
    if name == "digits":
        X, y = datasets.load_digits(return_X_y=True)
    elif name == "friedman":
        X, y = datasets.make_friedman1(20_000, noise=1.0, random_state=0)
    elif name == "words":
        X, y = _documents(rows=3_000, vocabulary=20_000, length=60)
    else:
        X, y = datasets.make_classification(
            100_000,
            n_features=int(name.removeprefix("clusters")),
            n_informative=10,
            n_clusters_per_class=8,
            flip_y=0.03,
            random_state=0,
        )
    return X, y.astype(np.float64)


def _documents(rows, vocabulary, length):
    """Unit-length word counts that follow Zipf's law, labelled by a random linear rule."""
    rng = np.random.default_rng(0)
    frequency = 1 / np.arange(10, vocabulary + 10)
    words = rng.choice(vocabulary, rows * length, p=frequency / frequency.sum())
    documents = np.repeat(np.arange(rows), length)
    X = normalize(sparse.csr_matrix((np.ones(words.size), (documents, words))))
    score = X @ rng.normal(size=vocabulary)
    return X, score > np.median(score)


def standardise(values):
    """Columns of mean 0 and variance 1; a constant column becomes 0."""
    spread = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)
