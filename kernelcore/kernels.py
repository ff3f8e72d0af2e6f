"""Kernel matrices and their products."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelcore._solve.arrays import as_matrix, is_sparse
from kernelcore._solve.checks import ParameterError
from kernelcore._solve.kernel import make_kernel
from kernelcore._solve.matrices import fill_matrix, kernel_matrix
from kernelcore._solve.operator import KernelOperator, kernel_operator
from kernelcore._solve.operator.degree import with_degree
from kernelcore._solve.resources import thread_count


def _operator(
    X: Any,
    Y: Any,
    kernel: Any,
    gamma: float | None,
    degree: float,
    coef0: float,
    n_jobs: int | None,
) -> KernelOperator:
    threads = thread_count(n_jobs)
    checked = make_kernel(kernel, 1.0 if gamma is None else gamma, coef0=coef0)
    if checked.name != "callable":
        same = Y is None or Y is X
        X = as_matrix(X, "X", threads)
        Y = X if same else as_matrix(Y, "Y", threads)
        if checked.name != "precomputed" and X.shape[1] != Y.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features, but Y has {Y.shape[1]}.")
        if gamma is None and checked.name != "chi2":
            checked = checked._replace(gamma=1 / X.shape[1])
    return kernel_operator(with_degree(checked, degree), X, Y, threads)


def _check_out(out: Any, shape: tuple[int, int], *inputs: Any) -> None:
    if not isinstance(out, np.ndarray) or out.dtype not in (np.float64, np.float32):
        found = getattr(out, "dtype", type(out).__name__)
        raise ParameterError(f"out must be a float64 or float32 NumPy array. Got {found} instead.")
    if out.shape != shape:
        raise ValueError(f"out must have shape {shape}, but has shape {out.shape}.")
    if not out.flags.carray:
        raise ValueError("out must be C-contiguous, aligned and writeable.")
    for M in inputs:
        if hasattr(M, "__array__") and np.may_share_memory(out, M):
            raise ValueError("out must not share memory with X or Y.")


def gram(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    kernel: str | Callable[[Any, Any], Any] = "rbf",
    *,
    gamma: float | None = None,
    degree: float = 3,
    coef0: float = 1.0,
    n_jobs: int | None = None,
    out: NDArray[np.floating] | None = None,
) -> NDArray[Any]:
    """Compute the kernel between every row of X and every row of Y.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, n_features)
    Y : array-like or sparse matrix of shape (m, n_features), default=X
    kernel : str or callable, default="rbf"
        A kernel's name, or a function ``k(A, B)`` of two blocks of samples.
    gamma, degree, coef0
        As in scikit-learn's ``pairwise_kernels``. gamma defaults to ``1 / n_features``.
    n_jobs : int, optional
        Threads. None follows the OpenMP limit.
    out : ndarray of shape (n, m), optional
        Where to write: a C-contiguous float64 or float32 array, such as a memory map.
        Values are computed in float64 either way.

    Returns
    -------
    ndarray of shape (n, m)
        `out`, or a new float64 array whatever the input's type.
    """
    operator = _operator(X, Y, kernel, gamma, degree, coef0, n_jobs)
    if out is None:
        return kernel_matrix(operator, np.float64)
    _check_out(out, operator.shape, X, Y)
    return fill_matrix(operator, out)


def gram_dot(
    X: ArrayLike,
    Y: ArrayLike | None,
    V: ArrayLike,
    kernel: str | Callable[[Any, Any], Any] = "rbf",
    *,
    gamma: float | None = None,
    degree: float = 3,
    coef0: float = 1.0,
    n_jobs: int | None = None,
) -> NDArray[np.float64]:
    """Compute ``gram(X, Y, ...) @ V`` without storing the kernel matrix.

    V has shape (m,) or (m, k), and the result (n,) or (n, k). See `gram` for the rest.
    """
    operator = _operator(X, Y, kernel, gamma, degree, coef0, n_jobs)
    V = np.asarray(V.toarray() if is_sparse(V) else V)  # type: ignore[union-attr]
    if V.ndim not in (1, 2) or len(V) != operator.shape[1]:
        raise ValueError(f"V must have {operator.shape[1]} rows, but has shape {V.shape}.")
    result = operator.dot(as_matrix(V[:, None] if V.ndim == 1 else V, "V"))
    return result[:, 0] if V.ndim == 1 else result
