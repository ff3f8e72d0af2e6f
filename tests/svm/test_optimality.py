"""Fits reach the optimum, whatever the kernel, the input and the solver's resources."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from oracles import audit, dense, naive_kernel
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris
from svm_cases import (
    assert_optimal,
    every_classifier,
    every_estimator,
    every_form,
    in_form,
    problem,
    scores,
)

from kernelcore import SVC, NuSVR, OneClassSVM
from kernelcore._core import simd
from kernelcore._solve.kernel import RECIPES


@pytest.fixture(params=simd.supported())
def instruction_set(request):
    before = simd.selected()
    simd.select(request.param)
    yield
    simd.select(before)


@every_estimator
@every_form
def test_gap_and_objective_are_the_true_ones(Estimator, form):
    X, y = problem(Estimator, 200, 30, classes=3)
    own, convert = in_form(form, X, gamma=0.1)
    model = Estimator(**own).fit(convert(X), y)
    found = assert_optimal(model, naive_kernel(X, X, gamma=0.1), y)
    assert model.kkt_gap_ >= found.gap - 1e-9
    assert model.kkt_gap_ == pytest.approx(found.gap, abs=1e-5) or Estimator is NuSVR


@every_estimator
def test_the_oracle_notices_a_poor_model(Estimator):
    X, y = problem(Estimator)
    model = Estimator(gamma=0.5).fit(X, y)
    assert audit(model, naive_kernel(X, X, gamma=0.6), y).gap > 10 * model.tol
    model.dual_coef_[0, 0] *= 0.5
    assert audit(model, naive_kernel(X, X, gamma=0.5), y).infeasibility > 1e-5


@every_estimator
@pytest.mark.parametrize("kernel", RECIPES)
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_every_kernel_on_every_instruction_set(instruction_set, Estimator, kernel, convert):
    X, y = problem(Estimator, 131, 29)
    X = np.abs(X + 3 * np.eye(29)[0]) if kernel.endswith("chi2") else X
    given = {"kernel": kernel, "gamma": 0.1, "coef0": 0.5}
    model = Estimator(**given, **({"nu": 0.7} if hasattr(Estimator(), "nu") else {}))
    K = naive_kernel(X, X, **given)
    assert_optimal(model.fit(convert(X), y), K, y)
    expected = K[:, model.support_] @ dense(model.dual_coef_)[0] + model.intercept_
    for rows in slice(None), slice(3):
        assert_allclose(scores(model, convert(X[rows])), expected[rows], atol=1e-8)


@every_estimator
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("classes", [2, 4])
def test_attributes_and_outputs_are_libsvms(Estimator, convert, classes):
    X, y = problem(Estimator, 90, classes=classes)
    new = convert(problem(Estimator, 40, seed=1)[0])
    ours = Estimator(tol=1e-9).fit(convert(X), y)
    theirs = getattr(sklearn.svm, Estimator.__name__)(tol=1e-9).fit(convert(X), y)
    public = {name for name in vars(theirs) if name.endswith("_") and not name.startswith("_")}
    # With sparse rows and no classes, scikit-learn 1.6 miscounts its own support vectors.
    counted = theirs.n_support_.sum() == len(theirs.support_)
    for name in (public | {"n_support_"}) if counted else public:
        own, other = getattr(ours, name), getattr(theirs, name)
        assert (type(own), np.shape(own)) == (type(other), np.shape(other)), name
        if name != "n_iter_":
            assert_allclose(dense(own), dense(other), rtol=1e-3, atol=1e-3, err_msg=name)
    assert_allclose(scores(ours, new), scores(theirs, new), atol=1e-4)
    assert_allclose(ours.predict(new), theirs.predict(new), atol=1e-4)
    assert set(theirs.get_params()) <= set(ours.get_params())


@every_estimator
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_matrix])
def test_linear_coefficients_are_libsvms(Estimator, convert):
    X, y = problem(Estimator, classes=3)
    given = {"kernel": "linear", "tol": 1e-8} | ({"nu": 0.81} if hasattr(Estimator(), "nu") else {})
    ours = Estimator(**given).fit(convert(X + 2), y)
    theirs = getattr(sklearn.svm, Estimator.__name__)(**given).fit(convert(X + 2), y)
    assert sp.issparse(ours.coef_) == sp.issparse(theirs.coef_)
    assert_allclose(dense(ours.coef_), dense(theirs.coef_), rtol=1e-3, atol=1e-3)
    assert not hasattr(Estimator().fit(X, y), "coef_")
    assert not hasattr(Estimator().fit(X, y).set_params(kernel="linear"), "coef_")


@pytest.mark.parametrize("load", [load_iris, load_digits])
def test_real_data_agrees_with_libsvm(load):
    X, y = load(return_X_y=True)
    ours, theirs = (Model(C=10).fit(X[::2], y[::2]) for Model in (SVC, sklearn.svm.SVC))
    K = naive_kernel(X[::2], X[::2], gamma=1 / (X.shape[1] * X[::2].var()))
    best = audit(theirs, K, y[::2]).objective
    assert assert_optimal(ours, K, y[::2]).objective <= best + 1e-5 * abs(best)
    assert (ours.predict(X[1::2]) == theirs.predict(X[1::2])).mean() >= 0.995


def test_a_plateau_is_crossed():
    X, y = np.random.default_rng(0).normal(size=(20_000, 10)), np.arange(20_000) % 2
    assert SVC(gamma=100).fit(X, y).score(X, y) == 1


@every_estimator
@pytest.mark.parametrize(
    "resources",
    [{}, {"cache_size": 1e-6}, {"cache_size": 0.5}, {"shrinking": False}, {"n_jobs": 1}],
    ids=str,
)
def test_resources_change_only_the_time(Estimator, resources):
    X, y = problem(Estimator, 1500, 40)
    model = Estimator(gamma=0.1, **resources).fit(X, y)
    lengths = (X**2).sum(axis=1)
    assert_optimal(model, np.exp(-0.1 * (lengths[:, None] + lengths - 2 * X @ X.T)), y)


@every_estimator
@pytest.mark.parametrize("classes", [2, 5])
def test_repeats_give_the_same_bits(Estimator, classes):
    X, y = problem(Estimator, 2500, 20, classes)
    first, second = (Estimator(n_jobs=2).fit(X, y) for _ in range(2))
    for name in "support_", "dual_coef_", "intercept_", "n_iter_", "objective_":
        assert_array_equal(getattr(first, name), getattr(second, name))
    assert_array_equal(scores(first, X), scores(second.set_params(n_jobs=1), X))


@every_classifier
@every_form
def test_one_vs_rest_is_a_binary_fit_for_each_class(Estimator, form):
    X, y = problem(Estimator, 90, classes=3)
    own, convert = in_form(form, X)
    model = Estimator(**own, tol=1e-8, multi_class="ovr").fit(convert(X), y)
    assert_optimal(model, naive_kernel(X, X, gamma=0.5), y)
    each = [scores(clone(model).fit(convert(X), y == k), convert(X)) for k in range(3)]
    assert_allclose(model.decision_function(convert(X)).T, each, atol=1e-5)
    assert_array_equal(model.predict(convert(X)), np.argmax(each, axis=0))


def test_one_vs_rest_shares_its_kernel_values():
    X, y = problem(SVC, 600, 300, classes=6)
    entries = []

    def kernel(A, B):
        entries.append(len(A) * len(B))
        return A @ B.T / 300

    SVC(kernel=kernel, multi_class="ovr").fit(X, y)
    assert sum(entries) <= 600**2


@every_estimator
def test_thousands_of_free_variables(Estimator):
    """These are solved a neighbourhood at a time."""
    X, y = problem(Estimator, 2600, 8)
    model = Estimator(gamma=8.0)
    model.set_params(**({"C": 100} if "C" in model.get_params() else {"nu": 0.2})).fit(X, y)
    sizes = np.abs(model.dual_coef_)
    assert (sizes < 0.999 * sizes.max()).sum() > 1600
    assert_optimal(model, naive_kernel(X, X, gamma=8.0), y)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("size", [5, 30, 3000])
def test_sparse_rows_far_from_the_origin(kernel, size):
    """Rows that share a large indicator are close, though their norms nearly cancel."""
    rng = np.random.default_rng(0)
    X = np.hstack([rng.normal(size=(600, 3)), size * np.eye(60)[rng.integers(60, size=600)]])
    y = X[:, 0] + rng.normal(size=600) > 0
    model = SVC(kernel=kernel, gamma=0.5, C=10).fit(sp.csr_array(X), y)
    K = naive_kernel(X, X, kernel=kernel, gamma=0.5)
    assert_optimal(model, K, y)
    expected = K[:, model.support_] @ dense(model.dual_coef_)[0] + model.intercept_
    assert_allclose(model.decision_function(sp.csr_array(X)), expected, atol=1e-11)


@pytest.mark.parametrize(
    ("model", "classes"),
    [(OneClassSVM(nu=0.95), 2), (NuSVR(C=10), 2), (SVC(C=100), 3), (SVC(C=100), 25)],
    ids=str,
)
def test_a_large_stored_matrix(model, classes):
    """Its rows are summed whole, in several lots, unless a pair needs few of the columns."""
    X, y = problem(type(model), 1709, classes=classes)
    K = naive_kernel(X, X)
    assert_optimal(model.set_params(kernel="precomputed").fit(K, y), K, y)


def test_a_small_costly_kernel_shared_by_many_pairs():
    X, y = problem(SVC, 300, 400, classes=6)
    assert_optimal(SVC(gamma=0.002).fit(X, y), naive_kernel(X, X, gamma=0.002), y)


@every_estimator
@pytest.mark.parametrize("cache_size", [0.3, 100])
def test_long_rows_of_a_wide_sparse_matrix(Estimator, cache_size):
    """Their kernel rows are fetched ahead of need."""
    rng = np.random.default_rng(0)
    X = sp.csr_array(rng.random((700, 4000)) * (rng.random((700, 4000)) < 0.025))
    _, y = problem(Estimator, 700)
    model = Estimator(gamma=0.02, cache_size=cache_size).fit(X, y)
    K = (X @ X.T).toarray()
    assert_optimal(model, np.exp(-0.02 * (K.diagonal() + K.diagonal()[:, None] - 2 * K)), y)
