"""The two models against scikit-learn's Nystroem with LinearSVC or Ridge, and against NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from naive_kernels import KERNELS, naive_gram, samples
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

import kernelcore as kc

pytestmark = pytest.mark.usefixtures("either_route")

SETTINGS = {"gamma": 0.3, "coef0": 0.5, "n_components": 25, "random_state": 0}


def problem(n, kernel="rbf", classes=2, d=6, density=1.0):
    X = samples(n, d, kernel, density)
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * samples(n, 1, seed=1)[:, 0]
    return X, y, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))


def features(X, model):
    """Nystroem's features by their definition, from the model's landmarks."""
    Z, settings = X[model.component_indices_], (model.kernel, model.gamma_, 3, model.coef0)
    values, vectors = np.linalg.eigh(naive_gram(Z, Z, *settings))
    kept = np.abs(values) > 1e-12 * np.abs(values).max()
    return naive_gram(X, Z, *settings) @ vectors[:, kept] / np.sqrt(np.abs(values[kept]))


def linear_svc(**params):
    return LinearSVC(tol=1e-12, dual=False, max_iter=10_000, **params)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", KERNELS)
def test_every_kernel(kernel, form):
    X, y, labels = problem(300, kernel, classes=3, d=12, density=0.3 if form is sp.csr_array else 1)
    svc = kc.NystroemSVC(kernel=kernel, tol=1e-12, **SETTINGS).fit(form(X), labels)
    F = features(X, svc)
    expected = linear_svc().fit(F, labels).decision_function(F)
    assert_allclose(svc.decision_function(form(X)), expected, atol=1e-4)
    ridge = kc.NystroemRidge(0.1, kernel=kernel, **SETTINGS).fit(form(X), y)
    assert_allclose(ridge.predict(form(X)), Ridge(0.1).fit(F, y).predict(F), atol=1e-6)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "params",
    [
        {"C": 30},
        {"fit_intercept": False},
        {"intercept_scaling": 7, "class_weight": {0: 5, 1: 0.2}},
        {"class_weight": "balanced"},
    ],
    ids=str,
)
def test_classifier_is_the_pipeline(params, classes):
    X, _, labels = problem(500, classes=classes)
    weights = np.random.default_rng(0).exponential(size=500)
    model = kc.NystroemSVC(tol=1e-12, **SETTINGS, **params).fit(X, labels, weights)
    mapping = Nystroem(**SETTINGS).fit(X)
    assert_array_equal(model.components_, mapping.components_)
    if params.get("class_weight") == "balanced":
        params = {
            "class_weight": dict(enumerate(weights.sum() / classes / np.bincount(labels, weights)))
        }
    oracle = linear_svc(**params).fit(mapping.transform(X), labels, weights)
    new = samples(50, 6, seed=2)
    expected = oracle.decision_function(mapping.transform(new))
    assert_allclose(model.decision_function(new), expected, atol=1e-4)
    assert_array_equal(model.predict(new), oracle.predict(mapping.transform(new)))


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("alpha", [0, 0.5, [1, 1, 2, 2, 3, 3], 10.0 ** np.arange(-3, 3)], ids=str)
def test_ridge_is_the_pipeline(alpha, fit_intercept):
    X, y, _ = problem(500)
    Y = np.column_stack([y, y**2 + 100, 1e6 * y, np.ones(500), np.zeros(500), X[:, 0]])
    weights = np.random.default_rng(0).exponential(size=500)
    model = kc.NystroemRidge(alpha, fit_intercept=fit_intercept, **SETTINGS).fit(X, Y, weights)
    F = Nystroem(**SETTINGS).fit_transform(X)
    oracle = Ridge(np.resize(alpha, 6), fit_intercept=fit_intercept).fit(F, Y, weights)
    assert_allclose(model.predict(X), oracle.predict(F), 1e-6, 1e-8)


@pytest.mark.parametrize(("C", "classes", "skew"), [(1, 2, 0), (1e3, 2, 3), (10, 3, 0)])
def test_sampled_hessians_reach_the_promised_gap(C, classes, skew):
    X, y, labels = problem(20_000, classes=classes, d=3)
    order = np.argsort(y)  # sorted rows must not mislead the sample
    X, labels = X[order], labels[order]
    weights = np.random.default_rng(0).lognormal(0, skew, len(X))
    model = kc.NystroemSVC(C=C, gamma=2, n_components=300, random_state=0).fit(X, labels, weights)
    K = kc.gram(X, model.components_, gamma=2)
    among = K[model.component_indices_]
    signs = np.where(labels[:, None] == (np.arange(classes) if classes > 2 else 1), 1, -1)
    coef, intercept = model.dual_coef_.T, model.intercept_
    slack = np.maximum(0, 1 - signs * (K @ coef + intercept))
    pulls = 2 * C * weights[:, None] * signs * slack
    value = ((coef * (among @ coef)).sum(0) + intercept**2) / 2 + C * weights @ slack**2
    slopes = among @ coef - K.T @ pulls
    gaps = (slopes * np.linalg.solve(among, slopes)).sum(0) + (intercept - pulls.sum(0)) ** 2
    assert (gaps / 2 <= 1.01e-4 * value).all()
    assert model.n_iter_ < 200


def test_ridge_with_a_sampled_preconditioner():
    X, y, _ = problem(30_000, d=3)
    settings = {"gamma": 2, "n_components": 400, "random_state": 0}
    model = kc.NystroemRidge(0.01, **settings).fit(X, y)
    F = Nystroem(**settings).fit_transform(X)
    assert 3 < model.n_iter_ < 100
    assert_allclose(model.predict(X), Ridge(0.01).fit(F, y).predict(F), atol=1e-4)


def test_ridge_on_features_far_from_zero():
    X, y, _ = problem(40_000)  # several blocks
    X += 1000
    weights = np.random.default_rng(0).exponential(size=len(X)) * (X[:, 3] > np.median(X[:, 3]))
    model = kc.NystroemRidge(1e-6, kernel="linear", n_components=25, random_state=0)
    expected = Ridge(1e-6, solver="svd").fit(X, y, weights).predict(X)
    assert_allclose(model.fit(X, y, weights).predict(X), expected, atol=1e-6)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("far", [30, 999, 9999])
def test_ridge_with_a_far_row(far, fit_intercept):
    X, y, _ = problem(1000, d=3)
    X[-1, :2] = far
    weights = np.arange(1.0, 1001) % 3
    model = kc.NystroemRidge([1, 30], kernel="poly", fit_intercept=fit_intercept, **SETTINGS)
    Y = np.column_stack([y, X[:, 2] ** 2])
    model.fit(X, Y, weights)
    F = features(X, model)
    expected = Ridge([1, 30], solver="svd", fit_intercept=fit_intercept).fit(F, Y, weights)
    assert_allclose(model.predict(X[:-1]), expected.predict(F[:-1]), atol=1e-3)


def test_ridge_with_heavy_tails():
    """The landmarks span all cubics, so this is ridge regression on the kernel's own features."""
    X = np.exp(3 * samples(1000, 3))
    y, F = np.log1p(X[:, 0]), kc.PolynomialMap(3, gamma=0.3, coef0=0.5).fit_transform(X)
    model = kc.NystroemRidge(kernel="poly", **SETTINGS | {"n_components": 50}).fit(X, y)
    assert_allclose(model.predict(X), Ridge(solver="svd").fit(F, y).predict(F), atol=1e-2)


def test_ridge_warns_of_a_row_too_far_for_double_precision():
    X, y, _ = problem(1000, d=3)
    X[-1] = 1e8
    with pytest.warns(ConvergenceWarning, match="too many digits"):
        kc.NystroemRidge(kernel="poly", **SETTINGS).fit(X, y)


def test_every_row_a_landmark_is_kernel_ridge():
    X, y, _ = problem(150)
    X[100:] = X[:50]
    exact = kc.KernelRidge(0.1, kernel="rbf", gamma=0.3, fit_intercept=True).fit(X, y)
    assert_allclose(
        kc.NystroemRidge(0.1, gamma=0.3).fit(X, y).predict(X), exact.predict(X), 0, 1e-8
    )


@pytest.mark.parametrize("kind", [kc.NystroemSVC, kc.NystroemRidge])
def test_precomputed_and_callable_kernels(kind):
    X, _, labels = problem(600, d=200)  # wide, so that the named kernel's blocks are stored too
    settings = {"n_components": 25, "random_state": 0, "tol": 1e-12}

    def scores(model, X):
        return getattr(model, "decision_function", model.predict)(X)

    def rbf(A, B):
        return naive_gram(np.array([X[int(a)] for a in A]), X[[int(b) for b in B]], "rbf", 0.01)

    expected = scores(kind(gamma=0.01, **settings).fit(X, labels), X[:20])
    K, names = kc.gram(X, gamma=0.01), [str(row) for row in range(600)]
    assert_allclose(scores(kind(kernel="precomputed", **settings).fit(K, labels), K[:20]), expected)
    assert_allclose(scores(kind(kernel=rbf, **settings).fit(names, labels), names[:20]), expected)


def test_class_weight_may_name_a_class_whose_rows_weigh_nothing():
    X, _, y = problem(90, classes=3)
    fits = [
        kc.NystroemSVC(**SETTINGS, class_weight=given).fit(X, y, sample_weight=y != 2)
        for given in ({0: 3, 2: 5}, {0: 3})
    ]
    assert_array_equal(fits[0].decision_function(X), fits[1].decision_function(X))
