import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from naive_kernels import KERNELS, naive_gram, samples
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from kernelcore import KernelPCA

NO_CACHE = 0.01  # MB: too little for any matrix here, so only iterating can succeed


def centred(K):
    return K - K.mean(0) - K.mean(1)[:, None] + K.mean()


def check_against_dense(model, X, K):
    Z = model.fit_transform(X)
    want = np.maximum(np.linalg.eigvalsh(centred(K))[::-1][: Z.shape[1]], 0)
    rounding = 1e-12 * max(want[0], np.abs(K).max())
    assert_allclose(model.eigenvalues_, want, rtol=1e-6, atol=rounding)
    assert_allclose(Z.T @ Z, np.diag(want), atol=1e-6 * want[0] + rounding)
    assert_allclose(model.transform(X), Z, atol=1e-6 * np.sqrt(want[0]))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_every_kernel_by_iteration(kernel, form):
    X = samples(500, 12, kernel, 0.3)
    model = KernelPCA(6, kernel=kernel, cache_size=NO_CACHE)
    check_against_dense(model, form(X), naive_gram(X, X, kernel))
    assert model.n_iter_ > 1 or kernel == "linear"


@pytest.mark.parametrize("gamma", [1e-9, 1e-3, 1, 5, 1e4])
@pytest.mark.parametrize("cache_size", ["auto", NO_CACHE])
def test_spectra_from_steep_to_flat(gamma, cache_size):
    X = samples(600, 8)
    model = KernelPCA(20, kernel="rbf", gamma=gamma, cache_size=cache_size)
    check_against_dense(model, X, naive_gram(X, X, "rbf", gamma))


@pytest.mark.parametrize("spread", [0, 1e-10, 1e-7, 1e-4])
@pytest.mark.parametrize("copies", [5, 9, 22, 40])
@pytest.mark.parametrize("params", [{"cache_size": NO_CACHE}, {}, {"eigen_solver": "dense"}])
def test_clustered_and_repeated_eigenvalues(spread, copies, params):
    random = np.random.default_rng(0)
    values = np.r_[1 + spread * random.random(copies), 0.5 ** np.arange(1, 31)]
    Q = np.linalg.qr(random.normal(size=(700, len(values))))[0]
    K = (Q * values) @ Q.T
    check_against_dense(KernelPCA(24, kernel="precomputed", **params), K, K)


@pytest.mark.parametrize("count", [2, 20, 60])
def test_direct_solve_on_hundreds_of_equal_eigenvalues(count):
    X = samples(100, 3).repeat(3, axis=0)
    model = KernelPCA(count, kernel="rbf", gamma=1e4)
    check_against_dense(model, X, naive_gram(X, X, "rbf", 1e4))


@pytest.mark.parametrize("scale", [1e-170, 1, 1e100])
@pytest.mark.parametrize("count", [1, 2, 4, 9])
@pytest.mark.parametrize(
    "values",
    [
        0.5 ** np.arange(60),
        [3, 2, 1],
        [5, 5, 1, 0.5, 0.2],
        [9, 4, 3, 3, 3, 1e-3],
        [1, 1e-5, 1e-5, 1e-8, 1e-8, 1e-9],
        [-50, -50, 3, 2, 2, 1],
        np.r_[4, 3, np.linspace(1, 0, 200)],
    ],
    ids=["steep", "short", "twin", "triplet", "faint", "indefinite", "flat"],
)
def test_a_direct_solve_that_stops_early_misses_nothing(values, count, scale):
    columns = samples(320, len(values))
    Q = np.linalg.qr(columns - columns.mean(axis=0))[0]
    K = (Q * values) @ Q.T
    model = KernelPCA(count, kernel="precomputed").fit(scale * K)
    found, V = model.eigenvalues_ / scale, model.eigenvectors_
    assert_allclose(found, np.sort(np.r_[values, np.zeros(9)])[::-1][:count], rtol=0, atol=1e-12)
    assert_allclose(K @ V, V * found, atol=1e-12)
    assert_allclose(V.T @ V, np.eye(count), atol=1e-12)


def test_a_steep_spectrum_needs_no_whole_reduction(monkeypatch):
    monkeypatch.delattr("kernelcore._solve.eigen.Tridiagonal")
    X = samples(300, 3)
    check_against_dense(KernelPCA(2, kernel="rbf"), X, naive_gram(X, X, "rbf"))


@pytest.mark.parametrize("twins", [0, 5, 30])
def test_few_distinct_eigenvalues_take_few_passes(twins):
    X = samples(700, 3)
    X[:twins] = X[twins : 2 * twins]
    model = KernelPCA(50, kernel="laplacian", gamma=1e4, cache_size=NO_CACHE)
    check_against_dense(model, X, naive_gram(X, X, "laplacian", 1e4))
    assert model.n_iter_ < 5


def test_direct_solve_survives_a_failing_tridiagonal_solver(monkeypatch):
    def fail(*arguments, **options):
        raise np.linalg.LinAlgError

    monkeypatch.setattr("kernelcore._solve.eigen.eigh_tridiagonal", fail)
    X = samples(50, 3)
    check_against_dense(KernelPCA(3, kernel="rbf"), X, naive_gram(X, X, "rbf"))


@pytest.mark.parametrize("smallest", [0.1, 2e-3, 1e-5])
def test_linear_components_stay_orthonormal_as_they_shrink(smallest):
    X = samples(300, 6) * np.geomspace(1, smallest, 6) @ np.linalg.qr(samples(6, 6))[0]
    model = KernelPCA().fit(X)
    assert_allclose(model.eigenvalues_, np.linalg.svd(X - X.mean(0))[1] ** 2, rtol=1e-8)
    assert_allclose(model.eigenvectors_.T @ model.eigenvectors_, np.eye(6), atol=1e-8)


@pytest.mark.parametrize("n", [40, 500])
def test_indefinite_kernels_give_the_largest_positive_part(n):
    X = samples(n, 7)
    K = (X * [-50, -40, -30, 3, 2, 1, -20]) @ X.T
    model = KernelPCA(5, kernel="precomputed")
    check_against_dense(model, K, K)
    assert_array_equal(model.eigenvalues_ > 0, [1, 1, 1, 0, 0])
    assert 0 < model.explained_variance_ratio_.sum() <= 1 + 1e-12
    assert model.set_params(remove_zero_eig=True).fit_transform(K).shape == (n, 3)


@pytest.mark.parametrize("n", [1, 20, 500])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_identical_rows_have_no_components(n, kernel):
    X = np.full((n, 3), 0.1)
    assert not KernelPCA(2, kernel=kernel).fit(X).transform(X + 1).any()
    assert KernelPCA(kernel=kernel).fit(X).transform(X).shape == (n, 0)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "cosine"])
@pytest.mark.parametrize("n_components", [None, 3])
def test_matches_scikit_learn(kernel, n_components):
    X, new = samples(25, 4), samples(7, 4, seed=1)
    ours = KernelPCA(n_components, kernel=kernel).fit(X)
    theirs = decomposition.KernelPCA(n_components, kernel=kernel).fit(X)
    assert theirs.get_params().items() <= ours.get_params().items()
    for name in (name for name in vars(theirs) if name.endswith("_")):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8, err_msg=name)
    assert_allclose(ours.transform(new), theirs.transform(new), atol=1e-8)


@pytest.mark.parametrize("n", [31, 600])
def test_signs_are_stable_on_symmetric_data(n):
    X = np.linspace(-1, 1, n)[:, None]
    want = KernelPCA(4, kernel="rbf", eigen_solver="dense").fit_transform(X)
    for seed in range(4):
        model = KernelPCA(4, kernel="rbf", eigen_solver="arpack", random_state=seed)
        assert_allclose(model.fit_transform(X), want, atol=1e-7)


@pytest.mark.parametrize("n", [30, 600])
def test_explained_variance_ratio(n):
    X = samples(n, 3)
    K = centred(naive_gram(X, X, "rbf"))
    want = np.linalg.eigvalsh(K)[::-1][:3] / K.trace()
    assert_allclose(KernelPCA(3, kernel="rbf").fit(X).explained_variance_ratio_, want)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_shift_changes_nothing(kernel, form):
    X = samples(500, 4).astype(np.float16).astype(float)
    want = KernelPCA(3, kernel=kernel).fit_transform(X)
    model = KernelPCA(3, kernel=kernel).fit(form(X + 1e8))
    assert_allclose(model.transform(form(X + 1e8)), want, atol=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "chi2"])
def test_inverse_restores_the_samples_and_their_mean(kernel):
    X = samples(50, 3) + 200
    model = KernelPCA(kernel=kernel, fit_inverse_transform=True, alpha=1e-10).fit(X)
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-3)
    with pytest.raises(NotFittedError):
        model.set_params(fit_inverse_transform=False).fit(X).inverse_transform(X)


@pytest.mark.parametrize("items", [["ab", "abc", "cd", "d", "bd"], [[1], [1, 2], [2, 3, 4], [4]]])
def test_callable_on_any_objects(items):
    def overlap(a, b, scale):
        return scale * len(set(a) & set(b))

    K = np.array([[overlap(a, b, 2.0) for b in items] for a in items])
    check_against_dense(KernelPCA(2, kernel=overlap, kernel_params={"scale": 2.0}), items, K)


def test_warns_when_cut_short():
    with pytest.warns(ConvergenceWarning, match="residual"):
        KernelPCA(5, kernel="rbf", max_iter=2).fit(samples(600, 8))


def test_never_stores_a_matrix_over_the_cap():
    X = samples(4000, 60)
    tracemalloc.start()
    KernelPCA(2, kernel="rbf", cache_size=50).fit(X * 0.8 ** np.arange(60))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 4000**2 / 5
