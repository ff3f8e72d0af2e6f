"""Every solver reaches the optimum, judged by LIBLINEAR and by objectives written out in NumPy."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import datasets, svm

from kernelcore import linear
from kernelcore._core.linear.lasso import slide
from kernelcore._solve.linear import lasso, newton, ridge, systems
from kernelcore._solve.linear.design import Design
from kernelcore._solve.linear.team import Team

CLASSIFIERS = [{}, {"loss": "hinge"}, {"penalty": "l1"}]
REGRESSORS = [{}, {"epsilon": 0.3}, {"loss": "squared_epsilon_insensitive", "epsilon": 0.3}]
MODELS = [("LinearSVC", p) for p in CLASSIFIERS] + [("LinearSVR", p) for p in REGRESSORS]
each_model = pytest.mark.parametrize(("name", "params"), MODELS)


def objectives(model, X, y, weights=1.0):
    coef = np.atleast_2d(model.coef_)
    scores = X @ coef.T + model.intercept_
    if hasattr(model, "classes_"):
        signs = np.where(y[:, None] == model.classes_[-len(coef) :], 1, -1)
        errors = np.maximum(1 - signs * scores, 0)
    else:
        errors = np.maximum(np.abs(y[:, None] - scores) - model.epsilon, 0)
    losses = (weights * errors.T ** (1 + model.loss.startswith("squared"))).sum(axis=1)
    w = np.column_stack([coef, np.zeros(len(coef)) + model.intercept_ / model.intercept_scaling])
    if getattr(model, "penalty", "l2") == "l1":
        return np.abs(w).sum(axis=1) + model.C * losses
    return (w**2).sum(axis=1) / 2 + model.C * losses


def liblinear(name, params, X, y, weights=None, **options):
    with warnings.catch_warnings(action="ignore"):
        return getattr(svm, name)(random_state=0, **params, **options).fit(X, y, weights)


def assert_as_good_as_liblinear(name, params, X, y, weights=None):
    ours = getattr(linear, name)(**params).fit(X, y, weights)
    theirs = liblinear(name, params, X, y, weights, tol=1e-6, max_iter=2000)
    weights = 1.0 if weights is None else weights
    bound = objectives(theirs, X, y, weights) * (1 + 1e-4)
    assert (objectives(ours, X, y, weights) <= bound).all()


def problem(name, n, d, density=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < density)
    y = X @ rng.normal(size=d) / np.sqrt(d * density) + 0.3 * rng.normal(size=n) + 0.5
    return X, y if name == "LinearSVR" else y > 0


@each_model
@pytest.mark.parametrize("data", ["iris", "wine", "breast_cancer"])
def test_defaults_converge_on_unscaled_data(name, params, data):
    X, y = getattr(datasets, f"load_{data}")(return_X_y=True)
    assert_as_good_as_liblinear(name, params, X, y)


@pytest.mark.parametrize("params", REGRESSORS)
def test_defaults_converge_on_unscaled_targets(params):
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    assert_as_good_as_liblinear("LinearSVR", params, X, y)


@each_model
@pytest.mark.parametrize(
    ("n", "d", "density"), [(12_000, 12, 1), (40, 300, 1), (2500, 100, 0.05), (2200, 2200, 0.003)]
)
def test_shapes(name, params, n, d, density):
    X, y = problem(name, n, d, density)
    X = sparse.csr_array(X) if d > 1000 else X
    assert_as_good_as_liblinear(name, {"C": 0.2, **params}, X, y)


@each_model
@pytest.mark.parametrize("seed", range(8))
def test_random_settings(name, params, seed):
    rng = np.random.default_rng(seed)
    X, y = problem(name, rng.integers(20, 120), rng.integers(1, 90), rng.uniform(0.1, 1), seed)
    X *= 10 ** rng.uniform(-2, 2, X.shape[1])
    X[0], X[1] = 0, X[2]
    params = {
        "C": 10 ** rng.uniform(-3, 2),
        "fit_intercept": seed % 3 > 0,
        "intercept_scaling": 10 ** rng.uniform(-1, 2),
        **params,
    }
    assert_as_good_as_liblinear(name, params, X, y, rng.uniform(0.1, 3, len(y)))


@each_model
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("descent_first", [True, False])
def test_solvers_for_large_problems_agree_with_direct_ones(
    name, params, form, descent_first, monkeypatch
):
    X, y = problem(name, 150, 200, 0.1)
    direct = getattr(linear, name)(tol=1e-9, **params).fit(X, y)
    for module in (lasso, systems):
        monkeypatch.setattr(module, "DIRECT_LIMIT", 0)
    monkeypatch.setattr(ridge, "_SMALL_WORK", 0 if descent_first else np.inf)
    iterative = getattr(linear, name)(**params).fit(form(X), y)
    assert_allclose(objectives(iterative, X, y), objectives(direct, X, y), rtol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_class_weights_act_as_in_liblinear(classes):
    X, y = datasets.load_iris(return_X_y=True)
    y = np.maximum(y, 3 - classes)
    params = {"class_weight": {1: 5.0, 2: 0.3}, "tol": 1e-10}
    ours, theirs = linear.LinearSVC(**params).fit(X, y), liblinear("LinearSVC", params, X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


@each_model
def test_no_information_gives_no_weights(name, params):
    fitted = getattr(linear, name)(fit_intercept=False, **params)
    assert not fitted.fit(sparse.csr_array((4, 3)), [0, 1, 0, 1]).coef_.any()


@each_model
def test_features_of_wildly_different_scales(name, params):
    X, y = problem(name, 300, 20)
    assert_as_good_as_liblinear(name, {"C": 100, **params}, X * np.logspace(-2, 6, 20) + 100, y)


def test_few_rows_of_huge_features():
    X, y = problem("LinearSVC", 15, 140)
    assert_as_good_as_liblinear("LinearSVC", {"C": 100}, X * np.logspace(-2, 6, 140) + 100, y)


@each_model
def test_a_start_from_a_sample_changes_nothing(name, params, monkeypatch):
    X, y = problem(name, 5000, 3)
    plain = getattr(linear, name)(**params).fit(X, y)
    monkeypatch.setattr(newton, "_MANY_ROWS", 0)
    sampled = getattr(linear, name)(**params).fit(X, y)
    assert_allclose(objectives(sampled, X, y), objectives(plain, X, y), rtol=1e-4)


@each_model
@pytest.mark.parametrize("C", [1e-3, 1, 100])
def test_compiled_steps_agree_with_the_general_ones(name, params, C, monkeypatch):
    X, y = problem(name, 300, 12)
    model = getattr(linear, name)(C=C, tol=1e-9, **params)
    compiled = objectives(model.fit(X, y), X, y)
    monkeypatch.setattr(newton, "_NARROW_WIDTH", 0)
    assert_allclose(compiled, objectives(model.fit(X, y), X, y), rtol=2e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(60, 100), (100, 60)])
def test_a_system_no_larger_than_the_data_is_factorised(form, shape, monkeypatch):
    monkeypatch.setattr(systems, "DIRECT_LIMIT", 30)
    monkeypatch.delattr(systems, "IterativeSystem")
    X, y = problem("LinearSVR", *shape)
    assert_as_good_as_liblinear("LinearSVR", {"C": 10}, form(X + 3), y)


@pytest.mark.parametrize("seed", range(5))
def test_a_slide_ends_at_the_minimum_over_the_weights_that_it_leaves(seed):
    rng = np.random.default_rng(seed)
    A, pull, start = rng.normal(size=(50, 40)), 20 * rng.normal(size=40), rng.normal(size=40)
    hessian, w = A.T @ A, start.copy()
    slide(systems.damped_factor(hessian.copy()), pull.copy(), w, np.empty(40), 41)
    assert 0 < np.count_nonzero(w) < 38
    assert (w * start >= 0).all()
    assert_allclose((hessian @ (w - start))[w != 0], pull[w != 0], atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("free_intercept", [False, True])
def test_an_updated_factor_gives_newtons_steps(form, free_intercept, monkeypatch):
    rng, (X, _) = np.random.default_rng(0), problem("LinearSVR", 900, 420, 0.2)
    system = systems.FeatureSystem(Design(form(X), 1.0, Team()), free_intercept)
    factors, factorise = [], systems.damped_factor
    monkeypatch.setattr(systems, "damped_factor", lambda A: factors.append(1) or factorise(A))
    X, costs, inside = np.c_[X, np.ones(900)], rng.exponential(size=900), rng.random(900) < 0.5
    for step in range(16):
        inside[rng.integers(200, size=15 * (step % 4))] ^= True  # some return, and at times none
        band, gradient = costs * inside, rng.normal(size=421)
        hessian = np.diag(np.r_[np.ones(420), not free_intercept]) + 30 * (X.T * band) @ X
        assert_allclose(hessian @ system.solve(band, 30, gradient), -gradient, atol=1e-7)
    assert 1 < len(factors) < 6


def test_an_update_that_rounding_spoils_is_dropped():
    X, gradient = problem("LinearSVR", 600, 420)[0], np.ones(421)
    system, band = systems.FeatureSystem(Design(X, 1.0, Team()), False), np.ones(600)
    system.solve(np.r_[1e14, band[1:]], 1, gradient)
    X = np.c_[X, np.ones(600)]
    assert_allclose((np.eye(421) + X.T @ X) @ system.solve(band, 1, gradient), -gradient, atol=1e-7)


def test_a_matrix_that_rounding_left_singular_is_factorised():
    matrix = np.ones((70, 70))
    upper = np.triu(systems.damped_factor(np.tril(matrix)))
    assert_allclose(upper.T @ upper, matrix, atol=1e-9)


@pytest.mark.parametrize("shape", [(100, 100), (150, 400)])
def test_l1_on_separable_data_meets_its_optimality_conditions(shape):
    X, y = problem("LinearSVC", *shape)
    X = np.column_stack([X * np.logspace(-1, 1, shape[1]), np.ones(len(X))])
    w = linear.LinearSVC("l1", C=1000, fit_intercept=False, tol=1e-7).fit(X, y).coef_[0]
    signs = 2.0 * y - 1
    pull = 2000 * X.T @ (signs * np.maximum(1 - signs * (X @ w), 0))
    assert np.abs(pull).max() < 1 + 1e-5
    assert_allclose(pull[w != 0], np.sign(w[w != 0]), atol=1e-4)
