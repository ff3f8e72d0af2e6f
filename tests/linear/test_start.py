"""The start for linear-kernel SVMs is feasible, and meets LIBSVM's stopping rule."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets

from kernelcore._solve.linear.start import linear_start


def classification(y, cost):
    signs = np.where(y > np.median(y) - (y.dtype.kind != "f") / 2, 1.0, -1.0)[None]
    return -signs, np.minimum(signs * cost, 0), np.maximum(signs * cost, 0)


def regression(y, cost, epsilon=0.1):
    linear = np.array([epsilon - y, -epsilon - y])
    return linear, np.array([0 * cost, -cost]), np.array([cost, 0 * cost])


def check(X, linear, lower, upper, form=np.asarray, tol=1e-3):
    beta = linear_start(form(X), linear, lower, upper, tol, 2)
    assert ((lower <= beta) & (beta <= upper)).all()
    assert abs(beta.sum()) <= 1e-13 * np.abs(beta).sum()
    X = X - X.mean(axis=0)
    gradient = X @ (X.T @ beta.sum(axis=0)) + linear
    assert gradient[beta > lower].max() - gradient[beta < upper].min() < tol


@pytest.mark.parametrize("dual", [classification, regression])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seed", range(12))
def test_random_problems(dual, form, seed):
    rng = np.random.default_rng(seed)
    n, d = int(10 ** rng.uniform(1, 4.4)), rng.integers(1, 30)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.6)
    y = X @ rng.normal(size=d) + rng.uniform(0, 2) * rng.normal(size=n) + 50
    X = X * 10 ** rng.uniform(-2, 2, d) + 1e4 * (rng.random(d) < 0.2)
    cost = 10 ** rng.uniform(-3, 2) * rng.integers(0, 4, n)
    check(X, *dual(y, cost), form)


@pytest.mark.parametrize("C", [1e-4, 1, 100])
def test_unscaled_data(C):
    X, y = datasets.load_breast_cancer(return_X_y=True)
    check(X, *classification(y, np.full(len(y), float(C))))
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    check(X, *regression(y, np.full(len(y), float(C)), epsilon=0))


def test_a_whole_class_on_the_margin():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 5)), 1.0 * (rng.random(20_000) < 0.1)
    check(X, *classification(y, np.ones(len(y))), tol=1e-6)


def test_a_tube_that_holds_every_row():
    X = np.random.default_rng(0).normal(size=(50, 2))
    assert not linear_start(X, *regression(X[:, 0], np.ones(50), epsilon=10), 1e-3, 1).any()


def test_wide_or_overflowing_data_is_declined():
    problem = classification(np.arange(20.0), np.ones(20))
    assert linear_start(np.eye(20, 500), *problem, 1e-3, 1) is None
    assert linear_start(np.eye(20, 3) * 1e200, *problem, 1e-3, 1) is None


@pytest.mark.parametrize("offset", [0, 1e6])
def test_standardised_indicators(offset):
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((6000, 40)) < np.geomspace(0.002, 0.3, 40))
    y = X @ rng.normal(size=40) + rng.normal(size=6000)
    X = (X - X.mean(axis=0)) / X.std(axis=0) + offset
    for rows in (1000, 6000):  # dense, and packed
        check(X[:rows], *classification(y[:rows], np.ones(rows)))
