"""Matrix products on the kernel tiles.

BLAS's threads spin after each call and slow OpenMP's, so loops that also compute kernel values
take their large products from here.
"""

import numpy as np

from kernelcore._core import gram
from kernelcore._core.samples import Formula, Samples
from kernelcore._solve.arrays import Doubles
from kernelcore._solve.storage import dense_samples


def multiply(formula: Formula, left: Samples, right: Samples, V: Doubles, threads: int) -> Doubles:
    """K(left, right) @ V."""
    panels = gram.multiply(formula, left, right, np.require(V, np.float64, ["C", "A"]), threads)
    return panels.transpose(0, 2, 1).reshape(-1, V.shape[1])[: left.count]


def combine_rows(weights: Doubles, M: Doubles, threads: int) -> Doubles:
    """weights @ M, for a C-contiguous M with long rows."""
    formula = Formula("lookup", "identity", 8 + len(weights))
    columns = Samples(np.empty(0), M.shape[1], 0)
    V = np.ascontiguousarray(weights.T)
    panels = gram.multiply(formula, columns, dense_samples(M), V, threads)
    return panels.transpose(1, 0, 2).reshape(len(weights), -1)[:, : M.shape[1]]


def row_products(A: Doubles, B: Doubles, out: Doubles, threads: int) -> None:
    """out = A @ B.T, all three C-contiguous."""
    formula = Formula("dot", "identity", A.shape[1])
    gram.fill(formula, dense_samples(A), dense_samples(B), out, threads)


def product(A: Doubles, V: Doubles, threads: int) -> Doubles:
    """A @ V, for a C-contiguous A and a V of few columns."""
    out = np.empty((len(A), V.shape[1]))
    row_products(A, np.require(V.T, np.float64, ["C", "A"]), out, threads)
    return out
