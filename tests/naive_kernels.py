"""The kernel oracle with `gram`'s defaults, and samples for it."""

import numpy as np
from oracles import naive_kernel

KERNELS = [
    "linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "additive_chi2", "cosine", "tanimoto",
]  # fmt: skip


def naive_gram(X, Y, kernel, gamma=None, degree=3, coef0=1.0):
    if gamma is None:
        gamma = 1.0 if kernel == "chi2" else 1 / X.shape[1]
    return naive_kernel(X, Y, kernel, gamma, degree, coef0)


def samples(n, d, kernel="rbf", density=1.0, seed=0):
    """Random rows that the kernel accepts."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d)) * (random.random((n, d)) < density)
    return np.abs(X) if "chi2" in kernel else X
