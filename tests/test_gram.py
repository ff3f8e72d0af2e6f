"""gram and gram_dot against the kernels' definitions, on every instruction set."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from naive_kernels import KERNELS, naive_gram, samples
from numpy.testing import assert_array_equal

from kernelcore import RBFSampler, gram, gram_dot
from kernelcore._core import simd

FORMS = [np.asarray, sp.csr_array]


@pytest.fixture(params=simd.supported())
def every_simd(request):
    before = simd.selected()
    simd.select(request.param)
    yield
    simd.select(before)


def assert_close(got, want):
    assert got.shape == want.shape
    assert np.abs(got - want).max() <= 1e-12 * np.abs(want).max()


def check_all_uses(X, Y, kernel, **params):
    want, square = naive_gram(X, Y, kernel, **params), naive_gram(X, X, kernel, **params)
    V = np.random.default_rng(2).random((len(Y), 7))
    for form in FORMS:
        assert_close(gram(form(X), form(Y), kernel, **params), want)
        K = gram(form(X), kernel=kernel, **params)
        assert_close(K, square)
        assert_array_equal(K, K.T)
        for vectors in (V, V[:, 0]):
            error = gram_dot(form(X), Y, vectors, kernel, **params) - want @ vectors
            assert np.abs(error).max() <= 1e-12 * np.abs(want).max() * len(Y)


@pytest.mark.parametrize("name", simd.supported())
def test_the_environment_chooses_the_instruction_set(name, tmp_path):
    X, path = samples(77, 5) + 1e8, tmp_path / "array.npy"
    np.save(path, X)
    script = (
        "import sys, numpy, kernelcore; from kernelcore._core import simd; print(simd.selected());"
        "numpy.save(sys.argv[1], kernelcore.gram(numpy.load(sys.argv[1])))"
    )
    command, environment = [sys.executable, "-P", "-c", script, path], {"KERNELCORE_SIMD": name}
    assert subprocess.check_output(command, env=os.environ | environment).split() == [name.encode()]
    assert_close(np.load(path), naive_gram(X, X, "rbf"))


@pytest.mark.parametrize("kernel", KERNELS)
def test_ragged_sizes(every_simd, kernel):
    for n, m, d in [(1, 1, 1), (5, 3, 2), (7, 65, 9), (49, 64, 17), (211, 130, 3), (401, 9, 41)]:
        check_all_uses(samples(n, d, kernel), samples(m, d, kernel, seed=1), kernel)


@pytest.mark.parametrize("kernel", KERNELS)
def test_mostly_zero_data_with_empty_rows(every_simd, kernel):
    X, Y = samples(203, 30, kernel, 0.1), samples(215, 30, kernel, 0.1, seed=1)
    X[[0, 70]] = Y[-1] = 0
    check_all_uses(X, Y, kernel)
    check_all_uses(X[:9], Y[-3:], kernel)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("density", [1, 0.15])
def test_large_offset(every_simd, kernel, density):
    offset = 1e8 * (np.arange(12) < 12 * density)
    X, Y = (samples(n, 12, kernel, density, seed=n) + offset for n in (205, 70))
    check_all_uses(X, Y, kernel)


@pytest.mark.parametrize("density", [1, 0.15])
def test_few_wide_rows_far_from_the_origin(density):
    X = samples(45, 700, density=density) + 1e8 * (np.arange(700) < 700 * density)
    check_all_uses(X, X[::-2], "rbf")


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("d", [1024, 2051])
def test_rows_of_several_slabs(every_simd, kernel, d):
    X = samples(67, d, kernel)
    X[3] *= 30  # far from the centre
    check_all_uses(X, X[:5] + 1, kernel, gamma=1 / d)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("density", "form"), [(1, np.asarray), (0.3, sp.csr_array)])
@pytest.mark.parametrize("n", [1, 70, 151])
def test_a_costly_square_product_uses_each_half_twice(monkeypatch, kernel, density, form, n):
    monkeypatch.setattr("kernelcore._solve.operator.tiled._SQUARE", 70)
    X, V = samples(n, 700, kernel, density), samples(n, 3)
    want = naive_gram(X, X, kernel) @ V
    one, two = (gram_dot(form(X), None, V, kernel, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert np.abs(one - want).max() <= 1e-11 * np.abs(want).max()
    assert_array_equal(one, two)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "chi2"])
@pytest.mark.parametrize("distance", [12, 1e3, 1e8])
@pytest.mark.parametrize("density", [1, 0.15])
def test_far_clusters_and_outliers(every_simd, kernel, distance, density):
    X = samples(230, 10, kernel, density)
    clusters, outliers = X.copy(), X.copy()
    clusters[::2, 0] += distance
    clusters[::3, 1] += 3 * distance
    outliers[[3, 228], :2] += distance
    check_all_uses(clusters, clusters[::-3], kernel, gamma=0.5)
    check_all_uses(outliers, outliers[::-1], kernel, gamma=0.5)
    check_all_uses(outliers, X[:20], kernel, gamma=0.5)


@pytest.mark.parametrize("degree", [0, 1, 2, 5, 8])
def test_polynomial_degrees(every_simd, degree):
    check_all_uses(samples(20, 4), samples(9, 4, seed=1), "poly", degree=degree, coef0=-0.5)


@pytest.mark.parametrize("degree", [2.0, 1.5])
def test_degrees_need_not_be_integers(degree):
    X = np.abs(samples(20, 4))
    assert_close(gram(X, kernel="poly", degree=degree), naive_gram(X, X, "poly", degree=degree))


def test_tanimoto_is_jaccard_on_sets():
    X = [[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 0]]
    assert_close(gram(X, kernel="tanimoto"), np.array([[1, 1 / 3, 0], [1 / 3, 1, 0], [0, 0, 1]]))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n", [3, 301])
def test_fused_cosine(every_simd, form, n):
    X = 5 * samples(n, 6)
    model = RBFSampler(n_components=131, random_state=0).fit(X)
    want = np.sqrt(2 / 131) * np.cos(X @ model.random_weights_ + model.random_offset_)
    assert_close(model.transform(form(X)), want)
    assert np.abs(model.transform(form(X.astype(np.float32))) - want).max() < 5e-6


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("d", "density"), [(5, 1), (60, 1), (60, 0.1)])
def test_same_bits_across_thread_counts(kernel, d, density):
    X, Y, V = samples(1700, d, kernel, density), samples(333, d, kernel, density), samples(333, 3)
    X[5] *= 100
    for call in (
        lambda n_jobs: gram(X, kernel=kernel, n_jobs=n_jobs),
        lambda n_jobs: gram(X, Y, kernel, n_jobs=n_jobs),
        lambda n_jobs: gram_dot(X, Y, V, kernel, n_jobs=n_jobs),
    ):
        assert np.array_equal(call(1), call(2))
    K = gram(X[6:], kernel=kernel)
    assert np.array_equal(K, K.T)


def test_input_forms():
    X = np.random.default_rng(0).integers(-3, 4, (20, 6)).astype(float)
    frozen = X.copy()
    frozen.flags.writeable = False
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    forms = [np.asfortranarray(X), strided, frozen, X.astype(int), X.astype(np.float32)]
    for form in [*forms, X.tolist(), pd.DataFrame(X), sp.coo_matrix(X), sp.csc_array(X)]:
        K = gram(form)
        assert K.dtype == np.float64
        assert_close(K, naive_gram(X, X, "rbf"))


@pytest.mark.parametrize("kernel", ["rbf", "precomputed", lambda A, B: A @ B.T])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_out(kernel, dtype):
    X = samples(2000, 3)
    X = X @ X.T if kernel == "precomputed" else X
    out = np.full((2000, 2000), np.nan, dtype)
    assert gram(X, kernel=kernel, out=out) is out
    K = gram(X, kernel=kernel)
    assert not np.shares_memory(K, X)
    assert np.abs(out - K).max() <= 4 * np.finfo(dtype).eps * K.max()


SQUARE = np.ones((3, 3))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"X": [[np.nan]]}, "NaN"),
        ({"Y": [[1, np.inf, 1]]}, "Y contains infinity"),
        ({"X": sp.csr_array([[np.nan]])}, "NaN"),
        ({"X": np.ones((0, 3))}, "non-empty"),
        ({"X": [1, 2]}, "2D"),
        ({"X": [[1j]]}, "Complex"),
        ({"Y": np.ones((2, 4))}, "features"),
        ({"kernel": "gauss"}, "kernel"),
        ({"kernel": lambda A, B: 1.0}, "shape"),
        ({"X": -SQUARE, "kernel": "chi2"}, "Negative"),
        ({"gamma": -1}, "gamma"),
        ({"degree": -1}, "degree"),
        ({"X": 1e200 * SQUARE, "Y": SQUARE, "kernel": "cosine"}, "too large"),
        ({"Y": sp.csr_array(1e-200 * np.eye(3)), "kernel": "tanimoto"}, "too small"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"out": np.empty((3, 2))}, "shape"),
        ({"out": np.empty((3, 3), int)}, "float64"),
        ({"out": np.empty((3, 3)).T}, "contiguous"),
        ({"out": SQUARE}, "share memory"),
        ({"X": np.ones((2_000_000, 1))}, "32,000.0 GB"),
    ],
)
def test_bad_input(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        gram(**{"X": SQUARE} | arguments)


@pytest.mark.parametrize(("V", "cause"), [(np.ones(2), "3 rows"), ([1, np.nan, 1], "NaN")])
def test_bad_vectors(V, cause):
    with pytest.raises(ValueError, match=cause):
        gram_dot(SQUARE, None, V)
