"""A user's kernel function as an operator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kernelcore._solve.kernel import make_kernel
from kernelcore._solve.operator import training_operator


@pytest.mark.parametrize("cache_bytes", [0, 2**20])
@pytest.mark.parametrize("n", [100, 300])
def test_a_function_may_reuse_its_result(n, cache_bytes):
    X, buffer = np.random.default_rng(0).normal(size=(n, 3)), np.empty(n * n)

    def kernel(A, B):
        return np.matmul(A, B.T, out=buffer[: len(A) * len(B)].reshape(len(A), len(B)))

    operator = training_operator(make_kernel(kernel), X, 1, cache_bytes)
    kernel(X[::-1], X)  # as a scorer does, between a search's fits
    assert_allclose(operator.diagonal(), (X * X).sum(axis=1))
    assert_allclose(operator.block(), X @ X.T, atol=1e-12)
