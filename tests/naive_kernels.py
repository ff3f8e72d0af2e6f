"""Kernels by their definitions, as an oracle."""

import numpy as np

KERNELS = [
    "linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "additive_chi2", "cosine", "tanimoto",
]  # fmt: skip


def naive_gram(X, Y, kernel, gamma=None, degree=3, coef0=1.0):
    if gamma is None:
        gamma = 1.0 if kernel == "chi2" else 1 / X.shape[1]
    a, b = X[:, None], Y[None]
    if kernel in ("rbf", "laplacian"):
        return np.exp(-gamma * (np.abs(a - b) ** (2 if kernel == "rbf" else 1)).sum(-1))
    if kernel in ("chi2", "additive_chi2"):
        distances = ((a - b) ** 2 / np.where(a + b > 0, a + b, 1)).sum(-1)
        return np.exp(-gamma * distances) if kernel == "chi2" else -distances
    dots, left, right = X @ Y.T, (a * a).sum(-1), (b * b).sum(-1)
    if kernel == "cosine":
        return dots / np.where(left * right > 0, np.sqrt(left * right), 1)
    if kernel == "tanimoto":
        union = left + right - dots
        return np.where(union > 0, dots / np.where(union > 0, union, 1), 1)
    if kernel == "linear":
        return dots
    return (gamma * dots + coef0) ** degree if kernel == "poly" else np.tanh(gamma * dots + coef0)


def samples(n, d, kernel="rbf", density=1.0, seed=0):
    """Random rows that the kernel accepts."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d)) * (random.random((n, d)) < density)
    return np.abs(X) if "chi2" in kernel else X
