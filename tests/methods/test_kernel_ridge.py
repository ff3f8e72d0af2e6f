import numpy as np
import pytest
import scipy.sparse as sp
from naive_kernels import KERNELS, naive_gram, samples
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import LinAlgWarning
from sklearn import kernel_ridge
from sklearn.exceptions import ConvergenceWarning

from kernelcore import KernelRidge, gram


def targets(X, count=2):
    return np.sin(X[:, :count]) + 0.1 * samples(len(X), count, seed=5)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("solver", ["cholesky", "cg"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_every_kernel(kernel, solver, form):
    X, new = samples(300, 10, kernel, 0.3), samples(20, 10, kernel, 0.3, seed=1)
    Y = targets(X)
    coef = np.linalg.solve(naive_gram(X, X, kernel) + 0.3 * np.eye(300), Y)
    model = KernelRidge(0.3, kernel=kernel, solver=solver).fit(form(X), Y)
    assert_allclose(model.predict(form(new)), naive_gram(new, X, kernel) @ coef, atol=1e-7)


@pytest.mark.parametrize("gamma", [0.01, 0.3, 5])
@pytest.mark.parametrize("condition", [1e3, 1e6, 1e9, 1e13])
def test_iteration_is_as_accurate_as_cholesky(gamma, condition):
    X, new = samples(700, 3), samples(100, 3, seed=1)
    y, K = targets(X)[:, 0], naive_gram(X, X, "rbf", gamma)
    norm = np.linalg.eigvalsh(K)[-1]
    A = K + norm / condition * np.eye(700)
    model = KernelRidge(norm / condition, kernel="rbf", gamma=gamma)
    model.set_params(solver="cg" if gamma < 5 or condition < 1e9 else "auto").fit(X, y)
    coef = model.dual_coef_
    if condition <= 1e9:
        want = naive_gram(new, X, "rbf", gamma) @ np.linalg.solve(A, y)
        assert_allclose(model.predict(new), want, rtol=0, atol=1e-6)
    else:
        assert np.linalg.norm(A @ coef - y) < 1e-13 * norm * np.linalg.norm(coef)


@pytest.mark.parametrize("solver", ["cholesky", "cg"])
@pytest.mark.parametrize("n_targets", [3, 15])
def test_weights_intercept_and_an_alpha_for_each_target(solver, n_targets):
    X, alphas = samples(120, 15), np.geomspace(0.01, 3, n_targets)
    Y, weights = targets(X, n_targets) + 50, np.arange(120) % 4
    model = KernelRidge(alphas, kernel="rbf", fit_intercept=True, solver=solver).fit(X, Y, weights)
    copies, Y = X.repeat(weights, 0), Y.repeat(weights, 0)
    K, ones = naive_gram(copies, copies, "rbf"), np.ones((len(Y), 1))
    for j, alpha in enumerate(alphas):
        bordered = np.block([[K + alpha * np.eye(len(K)), ones], [ones.T, 0]])
        *coef, intercept = np.linalg.solve(bordered, np.r_[Y[:, j], 0])
        want = naive_gram(X, copies, "rbf") @ coef + intercept
        assert_allclose(model.predict(X)[:, j], want, rtol=0, atol=1e-7)


@pytest.mark.parametrize("offset", [1e3, 1e8])
@pytest.mark.parametrize("n", [50, 1500])
def test_linear_kernel_on_offset_data(n, offset):
    X = samples(n, 4).astype(np.float16).astype(float)
    y, middle = targets(X)[:, 0], X - X.mean(0)
    want = middle @ np.linalg.solve(middle.T @ middle + np.eye(4), middle.T @ y) + y.mean()
    model = KernelRidge(fit_intercept=True).fit(X + offset, y)
    assert_allclose(model.predict(X + offset), want, atol=1e-7)
    slope = middle.T @ model.dual_coef_
    assert_allclose(model.intercept_, y.mean() - (X.mean(0) + offset) @ slope, rtol=1e-7)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"kernel": "poly", "degree": 2.5, "coef0": 9},
        {"kernel": "sigmoid", "gamma": 3, "alpha": 0.1},
        {"kernel": "precomputed"},
        {"kernel": lambda a, b, c: np.minimum(a, b).sum() + c, "kernel_params": {"c": 30}},
    ],
)
@pytest.mark.filterwarnings("ignore:Singular matrix")
def test_matches_scikit_learn(params):
    X = samples(40, 3)
    y, weights = targets(X)[:, :1], 1 + np.arange(40) % 3
    X = X @ X.T if params.get("kernel") == "precomputed" else X
    theirs = kernel_ridge.KernelRidge(**params).fit(X, y, weights)
    ours = KernelRidge(**params).fit(X, y, weights)
    assert theirs.get_params().items() <= ours.get_params().items()
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-8)
    assert_allclose(ours.predict(X[:5]), theirs.predict(X[:5]), atol=1e-8)


@pytest.mark.parametrize("n", [4, 30, 1200])
def test_singular_system_gets_least_squares(n):
    X = samples(n, 3)
    y = targets(X)[:, 0]
    with pytest.warns(LinAlgWarning, match="singular"):
        model = KernelRidge(0).fit(X, y)
    assert_allclose(model.predict(X), X @ np.linalg.lstsq(X, y, rcond=None)[0], atol=1e-8)


def test_a_stalled_iteration_falls_back_or_warns():
    X = samples(2800, 6)
    y, model = targets(X)[:, 0], KernelRidge(1e-4, kernel="rbf", max_iter=2)
    coef = model.fit(X, y).dual_coef_
    assert model.n_iter_ > 1
    assert_allclose(gram(X) @ coef + 1e-4 * coef, y, atol=1e-7)
    with pytest.warns(ConvergenceWarning, match="residual"):
        model.set_params(cache_size=5).fit(X, y)


def test_a_hopeless_iteration_is_abandoned_early():
    X, y = samples(2800, 6), samples(2800, 1)[:, 0]
    model = KernelRidge(1e-4, kernel="rbf", gamma=0.5, max_iter=60).fit(X, y)
    assert 1 < model.n_iter_ < 20
    assert_allclose(model.predict(X) + 1e-4 * model.dual_coef_, y, atol=1e-8)


def test_a_hopeless_iteration_warns_early_if_the_matrix_cannot_be_stored():
    X, model = samples(500, 6), KernelRidge(1e-6, kernel="sigmoid", cache_size=0.1)
    with pytest.warns(ConvergenceWarning, match="residual"):
        model.fit(X, targets(X))
    assert model.n_iter_ < 600


@pytest.mark.parametrize("scale", [0, 1e-200, 1e200])
def test_targets_of_any_size(scale):
    X = samples(100, 3)
    y, model = targets(X)[:, 0], KernelRidge(kernel="rbf", solver="cg")
    want = scale * model.fit(X, y).predict(X)
    assert_allclose(model.fit(X, scale * y).predict(X), want, atol=1e-8 * scale)


def test_repeated_fits_give_the_same_bits():
    X, model = samples(2500, 4), KernelRidge(kernel="rbf")
    assert_array_equal(model.fit(X, X[:, 0]).dual_coef_, model.fit(X, X[:, 0]).dual_coef_)
