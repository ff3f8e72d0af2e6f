"""A user's kernel function as an operator."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kernelcore._solve.kernel import make_kernel
from kernelcore._solve.operator import training_operator


@pytest.mark.parametrize("cache_bytes", [0, 2**22])
@pytest.mark.parametrize("n", [100, 600])
def test_a_function_may_reuse_its_result(n, cache_bytes):
    X, buffer = np.random.default_rng(0).normal(size=(n, 3)), np.empty(n * n)

    def kernel(A, B):
        return np.matmul(A, B.T, out=buffer[: len(A) * len(B)].reshape(len(A), len(B)))

    operator = training_operator(make_kernel(kernel), X, 1, cache_bytes)
    kernel(X[::-1], X)  # as a scorer does, between a search's fits
    assert_allclose(operator.diagonal(), (X * X).sum(axis=1))
    assert_allclose(operator.block(), X @ X.T, atol=1e-12)


@pytest.mark.parametrize("cache_bytes", [0, 2**24])
def test_asymmetry_between_distant_rows_is_refused(cache_bytes):
    def kernel(A, B):
        return 1.0 + (A - B.T > 300)

    X = np.arange(700.0)[:, None]
    with pytest.raises(ValueError, match="not symmetric") as raised:
        training_operator(make_kernel(kernel), X, 1, cache_bytes)
    row, column, value = re.search(r"K\[(\d+), (\d+)\] is (\d)", str(raised.value)).groups()
    assert abs(int(row) - int(column)) > 300
    assert kernel(X[[int(row)]], X[[int(column)]]) == int(value)
