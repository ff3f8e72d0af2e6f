"""pytest-benchmark cases for the tiles."""

import numpy as np
import pytest
from harness.reference import kernel_block
from scipy import sparse

from kernelcore import gram, gram_dot
from kernelcore._core import simd

ROWS = 2_000
KERNELS = ["linear", "poly", "rbf", "sigmoid", "laplacian", "chi2"]


def rows_of(features, density=1.0):
    rng = np.random.default_rng(0)
    X = rng.random((ROWS, features)) * (rng.random((ROWS, features)) < density)
    return X if density == 1 else sparse.csr_matrix(X)


def settings_of(X, kernel):
    return {"kernel": kernel, "gamma": 1 / X.shape[1], "degree": 3, "coef0": 1.0}


def time_product(benchmark, X, kernel="rbf"):
    settings, V = settings_of(X, kernel), np.ones(ROWS)
    sums = benchmark(gram_dot, X, X.copy(), V, **settings)
    np.testing.assert_allclose(sums[:8], kernel_block(X[:8], X, settings) @ V, rtol=1e-10)


@pytest.mark.parametrize("features", [16, 128, 784])
@pytest.mark.parametrize("kernel", KERNELS)
def test_product(benchmark, kernel, features):
    time_product(benchmark, rows_of(features), kernel)


@pytest.mark.parametrize(("features", "density"), [(300, 0.04), (5_000, 0.005)])
def test_sparse_product(benchmark, features, density):
    time_product(benchmark, rows_of(features, density))


@pytest.mark.parametrize("name", simd.supported())
def test_instruction_set(benchmark, request, name):
    before = simd.selected()
    request.addfinalizer(lambda: simd.select(before))
    simd.select(name)
    time_product(benchmark, rows_of(128))


@pytest.mark.parametrize("features", [16, 784])
def test_stored_matrix(benchmark, features):
    X = rows_of(features)
    settings = settings_of(X, "rbf")
    K = benchmark(gram, X, out=np.empty((ROWS, ROWS)), **settings)
    np.testing.assert_allclose(K[-8:], kernel_block(X[-8:], X, settings), rtol=1e-10)
