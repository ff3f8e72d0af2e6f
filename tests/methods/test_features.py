import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from naive_kernels import KERNELS, naive_gram, samples
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import factorial
from sklearn import kernel_approximation
from sklearn.preprocessing import PolynomialFeatures

from kernelcore import LandmarkFeatures, Nystroem, PolynomialMap, RBFSampler

pytestmark = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])


def dense(Z):
    return Z.toarray() if sp.issparse(Z) else Z


@pytest.mark.parametrize("degree", range(6))
@pytest.mark.parametrize(("gamma", "coef0"), [(None, 1), (0.7, 2.5), (2, 0), (0, 3)])
@pytest.mark.parametrize("d", [1, 6])
def test_polynomial_map_reproduces_the_kernel(form, degree, gamma, coef0, d):
    X = samples(12, d, density=0.6)
    model = PolynomialMap(degree, gamma, coef0)
    Z, K = dense(model.fit_transform(form(X))), naive_gram(X, X, "poly", gamma, degree, coef0)
    assert_allclose(Z @ Z.T, K, atol=1e-13 * K.max())
    assert Z.shape[1] == model.n_output_features_ == len(model.get_feature_names_out())


@pytest.mark.parametrize(("degree", "d"), [(1, 4), (2, 9), (3, 3), (5, 4), (40, 2)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_column_is_its_monomial_times_its_weight(form, degree, d, dtype):
    X = samples(15, d, density=0.6).astype(dtype)
    X[[0, 7, -1]] = 0
    theirs = PolynomialFeatures(degree)
    plain, powers = theirs.fit_transform(X.astype(float)), theirs.powers_
    rest = degree - powers.sum(axis=1)
    ways = factorial(degree) / factorial(rest) / factorial(powers).prod(axis=1)
    for params, want in [
        ({"weighted": False}, plain),
        ({"coef0": 2.0}, plain * np.sqrt(ways * 0.3 ** (degree - rest) * 2.0**rest)),
        ({"coef0": 0}, (plain * np.sqrt(ways * 0.3**degree))[:, rest == 0]),
    ]:
        model = PolynomialMap(degree, 0.3, **params)
        Z = model.fit_transform(form(X))
        assert Z.dtype == dtype
        assert not sp.issparse(Z) or Z.has_canonical_format
        assert_allclose(dense(Z), want, rtol=1e-7 if dtype is np.float32 else 1e-13, atol=1e-37)
        names = theirs.get_feature_names_out()[-Z.shape[1] :]
        assert_array_equal(model.get_feature_names_out(), names)


def test_polynomial_map_of_zeros(form):
    X = form(np.zeros((3, 2)))
    assert_array_equal(dense(PolynomialMap(2, coef0=3).fit_transform(X)), 3 * np.eye(6)[[0] * 3])
    assert_array_equal(dense(PolynomialMap(2, coef0=0).fit_transform(X)), np.zeros((3, 3)))


def test_polynomial_map_warns_of_overflow(form):
    with pytest.warns(RuntimeWarning, match="overflow"):
        PolynomialMap(3).fit_transform(form(np.full((2, 2), 1e20, np.float32)))


def test_polynomial_map_refuses_a_degree_changed_since_the_fit(form):
    X = form(samples(4, 3))
    with pytest.raises(ValueError, match="degree"):
        PolynomialMap(2).fit(X).set_params(degree=3).transform(X)


def test_polynomial_columns_past_32_bits(form, monkeypatch):
    monkeypatch.setattr("kernelcore._solve.resources.memory_limit", lambda: 2**40)
    d, X = 100_000, np.zeros((1, 100_000))
    X[0, [0, -1]] = 2, 3
    Z = PolynomialMap(2, weighted=False).fit(form(X)).transform(sp.csr_array(X))
    assert_array_equal(Z.indices, [0, 1, d, d + 1, 2 * d, (d + 1) * (d + 2) // 2 - 1])
    assert_array_equal(Z.data, [1, 2, 3, 4, 6, 9])


def test_polynomial_map_of_wide_data(form):
    X = samples(5, 600 if form is np.asarray else 8000, density=0.005)
    Z = PolynomialMap(2, 0.5).fit_transform(form(X))
    assert sp.issparse(Z) == (form is not np.asarray)
    assert_allclose(dense(Z @ Z.T), (0.5 * X @ X.T + 1) ** 2)


@pytest.mark.parametrize("kernel", KERNELS)
def test_landmarks_given_sampled_or_all(form, kernel):
    X, points = samples(30, 4, kernel), samples(3, 4, kernel, seed=1)
    for landmarks, count in [(points, 3), (7, 7), (None, 30)]:
        model = LandmarkFeatures(landmarks, kernel, 0.4, random_state=0).fit(form(X))
        chosen = points if count == 3 else X[model.landmark_indices_]
        assert len(np.unique(chosen, axis=0)) == count
        assert_allclose(model.transform(form(X)), naive_gram(X, chosen, kernel, 0.4), atol=1e-12)


def test_landmarks_by_block_callable_and_by_column_name(form):
    X = samples(10, 2)
    Z = LandmarkFeatures(X[:3], lambda A, B: A @ B.T).fit_transform(form(X))
    assert_allclose(Z, X @ X[:3].T)
    frame = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match="same columns"):
        LandmarkFeatures(frame[["b", "a"]]).fit(frame)


@pytest.mark.parametrize(
    ("ours", "params"),
    [
        (Nystroem, {}),
        (Nystroem, {"kernel": "poly", "degree": 4, "kernel_params": {"coef0": 2}}),
        (Nystroem, {"kernel": "sigmoid", "gamma": 1}),
        (Nystroem, {"kernel": "laplacian"}),
        (RBFSampler, {}),
        (RBFSampler, {"gamma": "scale"}),
    ],
)
@pytest.mark.parametrize("n", [4, 500])
def test_same_seed_gives_scikit_learns_features(form, ours, params, n):
    X, new = form(samples(80, 5)), form(samples(n, 5, seed=1))
    theirs = getattr(kernel_approximation, ours.__name__)
    ours, theirs = (c(n_components=30, random_state=3, **params).fit(X) for c in (ours, theirs))
    for name in (name for name in vars(theirs) if name.endswith("_")):
        assert_allclose(dense(getattr(ours, name)), dense(getattr(theirs, name)), atol=1e-8)
    assert_allclose(ours.transform(new), theirs.transform(new), atol=1e-8)


@pytest.mark.parametrize("landmarks", ["uniform", "pivoted"])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e6])
def test_nystroem_is_exact_past_the_rank(form, landmarks, scale):
    X, new = scale * samples(60, 3), scale * samples(5, 3, seed=1)
    for kernel, train, test in [
        ("linear", form(X), form(new)),
        ("precomputed", X @ X.T, new @ X.T),
        (lambda a, b: a @ b.T, form(X), form(new)),
    ]:
        model = Nystroem(kernel, n_components=9, landmarks=landmarks, random_state=0)
        Z = model.fit_transform(train)
        assert len(set(model.component_indices_)) == 9
        assert_allclose(model.transform(test) @ Z.T, new @ X.T, atol=1e-8 * scale**2)


def test_pivoted_landmarks_find_small_clusters(form):
    X = 0.01 * samples(600, 2)
    X[:10] += 10 * np.arange(1, 11)[:, None]
    Z = Nystroem(n_components=20, landmarks="pivoted", random_state=0).fit_transform(form(X))
    assert_allclose(Z @ Z.T, naive_gram(X, X, "rbf"), atol=1e-3)


@pytest.mark.parametrize("kernel", KERNELS)
def test_nystroem_with_every_row(form, kernel):
    X = samples(12, 20, kernel)
    with pytest.warns(UserWarning, match="only 12 samples"):
        model = Nystroem(kernel, landmarks="pivoted", random_state=0).fit(form(X))
    Z, K = model.transform(form(X)), naive_gram(X, X, kernel)
    values, vectors = np.linalg.eigh(K)
    assert_allclose(Z @ Z.T, (vectors * np.abs(values)) @ vectors.T, atol=1e-9)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_fourier_features_of_wide_rows(form, dtype, tolerance):
    X = np.random.default_rng(0).random((150, 200)).astype(dtype)
    model = RBFSampler(gamma=0.01, n_components=30, random_state=0).fit(X)
    angles = X.astype(float) @ model.random_weights_ + model.random_offset_
    features = model.transform(form(X))
    assert features.dtype == dtype
    assert_allclose(features, np.sqrt(2 / 30) * np.cos(angles), atol=tolerance)
    for value, cause in [(np.nan, "NaN"), (np.inf, "infinity")]:
        X[70, 199] = value
        with pytest.raises(ValueError, match=cause):
            model.transform(form(X))


def test_the_polynomial_map_of_hashed_features_stays_sparse(form):
    X = sp.csr_array(([1.0, 2, 3, 4], [5, 2**20 - 1, 5, 77], [0, 2, 4]), shape=(2, 2**20))
    model = PolynomialMap(2, gamma=0.5)
    if form is np.asarray:
        with pytest.raises(MemoryError, match="One dense row"):
            model.fit(X.toarray())
        return
    Z = model.fit_transform(X)
    assert Z.shape == (2, (2**20 + 2) * (2**20 + 1) // 2)
    first, second = (dict(zip(row.indices, row.data, strict=True)) for row in (Z[[0]], Z[[1]]))
    assert sum(first[k] * second[k] for k in first.keys() & second.keys()) == pytest.approx(2.5**2)
