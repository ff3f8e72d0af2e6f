"""Kernels in plain NumPy and SciPy (chi2 from scikit-learn), sharing no code with kernelcore."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import additive_chi2_kernel
from threadpoolctl import threadpool_limits

_BLOCK_ROWS, _BLOCK_COLUMNS = 512, 1024
_DENSE_SHARE = 0.05  # Above this, BLAS beats a sparse product.
_SVM_DEFAULTS = {
    "C": 1.0,
    "coef0": 0.0,
    "degree": 3,
    "epsilon": 0.1,
    "kernel": "rbf",
    "nu": 0.5,
    "tol": 1e-3,
}


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def _squared_norms(X):
    if sparse.issparse(X):
        return np.asarray(X.multiply(X).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", X, X)


def svm_settings(params, X):
    """`params` with scikit-learn's SVM defaults filled in, gamma="scale" as a number."""
    variance = _squared_norms(X).mean() / X.shape[1] - X.mean() ** 2
    return {**_SVM_DEFAULTS, "gamma": float(1 / (X.shape[1] * variance)), **params}


def kernel_settings(params, X):
    """`params` with the default gamma of everything but the SVMs filled in."""
    return {"gamma": 1 / X.shape[1], **params}


def distance_kernel(A, B, settings):
    """The RBF or Laplacian kernel from differences, which is slow but never cancels."""
    metric = {"rbf": "sqeuclidean", "laplacian": "cityblock"}[settings["kernel"]]
    return np.exp(-settings["gamma"] * cdist(A, B, metric))


def kernel_block(A, B, settings):
    """K(A, B) for any named kernel."""
    kernel, gamma = settings["kernel"], settings.get("gamma")
    if kernel == "laplacian":
        return distance_kernel(dense(A), dense(B), settings)
    if "chi2" in kernel:
        block = additive_chi2_kernel(np.array(A), np.array(B))
        return np.exp(gamma * block) if kernel == "chi2" else block
    if sparse.issparse(A) and A.nnz > _DENSE_SHARE * A.shape[0] * A.shape[1]:
        A, B = dense(A), dense(B)
    block = dense(A @ B.T)
    if kernel == "linear":
        return block
    if kernel == "poly":
        return (gamma * block + settings["coef0"]) ** settings["degree"]
    if kernel == "sigmoid":
        return np.tanh(gamma * block + settings["coef0"])
    if kernel == "cosine":
        lengths = np.sqrt(np.outer(_squared_norms(A), _squared_norms(B)))
        return block / np.where(lengths > 0, lengths, 1)
    if kernel == "tanimoto":
        union = np.add.outer(_squared_norms(A), _squared_norms(B)) - block
        return np.divide(block, union, out=np.ones_like(block), where=union > 0)
    if kernel != "rbf":
        raise ValueError(f"The checks have no {kernel!r} kernel.")
    block *= 2 * gamma
    block -= gamma * _squared_norms(A)[:, None]
    block -= gamma * _squared_norms(B)
    return np.exp(block, out=block)


def kernel_dot(A, B, weights, settings):
    """K(A, B) @ weights for 2-D weights, a block at a time."""
    if settings["kernel"] == "linear":
        return A @ (B.T @ weights)
    starts = range(0, B.shape[0], _BLOCK_COLUMNS)
    columns = [(B[i : i + _BLOCK_COLUMNS], weights[i : i + _BLOCK_COLUMNS]) for i in starts]
    result = np.zeros((A.shape[0], weights.shape[1]))

    def fill(start):
        rows = slice(start, start + _BLOCK_ROWS)
        for points, part in columns:
            result[rows] += kernel_block(A[rows], points, settings) @ part

    with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(fill, range(0, A.shape[0], _BLOCK_ROWS)))
    return result
