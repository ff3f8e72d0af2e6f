import signal
import threading
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import load_iris, make_circles, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils.estimator_checks import parametrize_with_checks

from kernelcore import KernelPerceptron, gram

KERNELS = "linear poly rbf sigmoid laplacian chi2 additive_chi2 cosine".split()  # noqa: SIM905


@parametrize_with_checks([KernelPerceptron(kernel=k) for k in ("rbf", "linear", "precomputed")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def naive_pocket(features, updates, signs, orders):
    """Scores are features @ w, and a mistake on row i adds updates[i] to w with its sign."""
    w = best = np.zeros(features.shape[1])
    fewest = len(signs)
    for i in np.concatenate(orders):
        if signs[i] * (features[i] @ w) <= 0:
            w = w + signs[i] * updates[i]
            errors = np.sum(signs * (features @ w) <= 0)
            if errors < fewest:
                best, fewest = w, errors
    return best, fewest


def epochs(count, **params):
    return KernelPerceptron(max_iter=count, n_iter_no_change=None, **params)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize(
    ("n", "d", "cache_size"),
    [(90, 6, "auto"), (90, 6, 1e-9), (1300, 6, "auto"), (1300, 6, 0.3), (2500, 40, 36)],
)
@pytest.mark.parametrize("intercept", [True, False])
def test_linear_kernel_is_the_classical_pocket_perceptron(form, n, d, cache_size, intercept):
    X, y = make_classification(n, d, n_informative=4, n_classes=3, random_state=n)
    X = np.round(2 * X)  # whole numbers make ties common, and the arithmetic exact
    model = epochs(3, kernel="linear", cache_size=cache_size, fit_intercept=intercept)
    scores = model.fit(form(X), y).decision_function(form(X))
    random, padded = np.random.RandomState(0), np.c_[X, np.full(n, intercept)]
    orders = [random.permutation(n) for _ in range(3)]
    for k in range(3):
        w, errors = naive_pocket(padded, padded, np.where(y == k, 1, -1), orders)
        assert_array_equal(np.r_[csr_array(model.coef_).toarray()[k], model.intercept_[k]], w)
        assert_array_equal(scores[:, k], padded @ w)
        assert model.n_errors_[k] == errors


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_kernels_match_a_naive_dual(kernel, form):
    X, y = make_classification(120, 8, random_state=0)
    X = np.maximum(X, 0) + 0.1 * np.eye(120, 8)
    params = {"gamma": 0.2, "coef0": 0.5, "degree": 2}
    K = pairwise_kernels(X, metric=kernel, filter_params=True, **params) + 1
    coef, _ = naive_pocket(K, np.eye(120), 2 * y - 1, [np.arange(120)] * 4)
    model = epochs(4, kernel=kernel, shuffle=False, cache_size=0.02, **params).fit(form(X), y)
    assert_array_equal(model.support_, np.flatnonzero(coef))
    assert_allclose(model.decision_function(form(X)), K @ coef, atol=1e-9)


@pytest.mark.parametrize("cache_size", ["auto", 0.01])
def test_precomputed_and_callable_kernels(cache_size):
    X, y = load_iris(return_X_y=True)
    K = gram(X, kernel="tanimoto")
    expected = epochs(5, kernel="tanimoto").fit(X, y).decision_function(X)
    given = epochs(5, kernel="precomputed", cache_size=cache_size).fit(K, y)
    assert_allclose(given.decision_function(K), expected, atol=1e-9)

    def by_name(A, B):
        return K[np.ix_(list(map(int, A)), list(map(int, B)))]

    names = list(map(str, range(150)))
    called = epochs(5, kernel=by_name, cache_size=cache_size).fit(names, y)
    assert_allclose(called.decision_function(names), expected, atol=1e-9)


def test_stopping():
    X, y = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    separated = KernelPerceptron().fit(X, y)
    assert separated.n_errors_.tolist() == [0]
    assert separated.score(X, y) == 1
    stalled = KernelPerceptron(kernel="linear", n_iter_no_change=4).fit(X, y)
    errors = [
        epochs(stalled.n_iter_ - back, kernel="linear").fit(X, y).n_errors_[0] for back in (0, 4)
    ]
    assert errors == [np.sum(stalled.predict(X) != y)] * 2
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        KernelPerceptron(kernel="linear", max_iter=2).fit(X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_a_pocket_that_stays_empty(kernel, form):
    X = form(np.zeros((4, 2)))
    model = KernelPerceptron(kernel=kernel, fit_intercept=False).fit(X, [0, 1, 0, 1])
    assert model.score(X, [0, 1, 0, 1]) == 0.5


def test_memory_follows_cache_size():
    X, y = make_classification(8000, 5, random_state=0)
    tracemalloc.start()
    epochs(1, cache_size=4).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6  # the whole kernel takes 512e6


def test_failure_and_interrupt_keep_the_earlier_model():
    X, y = load_iris(return_X_y=True)
    model = epochs(10**9, kernel="linear").fit(X, y == 0)
    before = model.decision_function(X)
    with pytest.raises(ValueError, match="overflows"):
        model.fit(X * 1e200, y)
    timer = threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:, :2], y)
    assert_array_equal(model.decision_function(X), before)


@pytest.mark.parametrize(
    "params", [{"max_iter": 0}, {"n_iter_no_change": 0}, {"shuffle": "no"}, {"cache_size": -1}]
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        KernelPerceptron(**params).fit([[0.0], [1.0]], [0, 1])
