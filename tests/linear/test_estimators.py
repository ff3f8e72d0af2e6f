"""The estimators' interface: scikit-learn's checks, input forms, errors and interruption."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_iris, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from kernelcore.linear import LinearSVC, LinearSVR

MODELS = [
    (LinearSVC, {}),
    (LinearSVC, {"loss": "hinge"}),
    (LinearSVC, {"penalty": "l1"}),
    (LinearSVR, {}),
    (LinearSVR, {"loss": "squared_epsilon_insensitive", "epsilon": 0.1}),
]
each_model = pytest.mark.parametrize(("model", "params"), MODELS)


@parametrize_with_checks([model(**params) for model, params in MODELS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["LinearSVC", "LinearSVR"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_parameters_and_attributes_match_scikit_learn(name, fit_intercept):
    X, y = make_classification(60, 5, random_state=0)
    ours = globals()[name](fit_intercept=fit_intercept).fit(X, y)
    theirs = getattr(svm, name)(fit_intercept=fit_intercept, max_iter=10**6).fit(X, y)
    assert type(ours)().get_params() == {**type(theirs)().get_params(), "n_jobs": None}
    for attribute, value in vars(theirs).items():
        assert np.shape(getattr(ours, attribute)) == np.shape(value)


@each_model
def test_weights_are_copies(model, params):
    X, y = load_iris(return_X_y=True)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    if model is LinearSVC:
        params = {**params, "class_weight": "balanced"}
    weighted = model(tol=1e-10, **params).fit(X, y, weights)
    repeated = model(tol=1e-10, **params).fit(X.repeat(weights, 0), y.repeat(weights))
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-6)


def test_a_class_of_zero_weight_is_absent():
    X, y = load_iris(return_X_y=True)
    fitted = LinearSVC().fit(X, y, y > 0)
    assert_array_equal(fitted.classes_, [1, 2])
    assert_allclose(fitted.coef_, LinearSVC().fit(X[y > 0], y[y > 0]).coef_)


def wide_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def split_and_reversed(X):
    """Every entry stored as two halves, in descending order of column."""
    X = sparse.csr_array(X[:, ::-1])
    parts = X.data.repeat(2) / 2, X.shape[1] - 1 - X.indices.repeat(2), 2 * X.indptr
    return sparse.csr_array(parts, shape=X.shape)


@each_model
@pytest.mark.parametrize(
    "form",
    [sparse.csc_matrix, sparse.coo_array, wide_indices, split_and_reversed, np.asfortranarray],
)
def test_input_form_does_not_matter(model, params, form):
    X, y = make_classification(200, 40, random_state=0)
    X[np.abs(X) < 1.5] = 0
    given = form(X)
    size = given.size
    fitted = model(**params).fit(given, y)
    assert_allclose(fitted.coef_, model(**params).fit(X, y).coef_, atol=1e-7)
    assert given.size == size


@each_model
@pytest.mark.parametrize("classes", [2, 3])
def test_repeats_give_the_same_bits(model, params, classes):
    X, y = make_classification(30_000, 40, n_informative=6, n_classes=classes, random_state=0)
    first, second, serial = (model(n_jobs=jobs, **params).fit(X, y) for jobs in (2, 2, 1))
    assert_array_equal(first.coef_, second.coef_)
    assert_allclose(first.coef_, serial.coef_, atol=1e-2)


def test_sparsify_keeps_the_scores():
    X, y = load_iris(return_X_y=True)
    fitted = LinearSVC(penalty="l1", C=0.05).fit(X, y)
    scores = fitted.decision_function(X)
    assert 0 < fitted.sparsify().coef_.nnz < 12
    assert_allclose(fitted.decision_function(sparse.csr_array(X)), scores)
    assert_array_equal(fitted.densify().decision_function(X), scores)


@each_model
@pytest.mark.parametrize("max_iter", [0, 1])
def test_running_out_of_iterations_warns(model, params, max_iter):
    with pytest.warns(ConvergenceWarning, match=f"gap of .* max_iter={max_iter}"):
        fitted = model(max_iter=max_iter, **params).fit(*load_breast_cancer(return_X_y=True))
    assert fitted.n_iter_ == max_iter


def test_an_unreachable_tol_warns_of_rounding():
    with pytest.warns(ConvergenceWarning, match="rounding"):
        LinearSVC(penalty="l1", tol=1e-300).fit(*load_breast_cancer(return_X_y=True))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (LinearSVC(multi_class="crammer_singer"), "crammer_singer"),
        (LinearSVC(penalty="l1", loss="hinge"), "penalty='l1' and loss='hinge'"),
        (LinearSVC(C=0), "'C'"),
        (LinearSVC(dual="yes"), "'dual'"),
        (LinearSVC(intercept_scaling=0), "'intercept_scaling'"),
        (LinearSVR(epsilon=-1), "'epsilon'"),
        (LinearSVR(loss="hinge"), "'loss'"),
        (LinearSVR(n_jobs=0), "'n_jobs'"),
    ],
)
def test_bad_parameters_are_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit([[0.0], [1.0]], [0, 1])


def test_broken_sparse_indices_are_refused():
    X = sparse.csr_array(np.eye(2))
    X.indices[1] = 7
    with pytest.raises(ValueError, match="indices"):
        LinearSVC().fit(X, [0, 1])


@each_model
def test_overflow_is_an_error_and_keeps_the_earlier_model(model, params):
    X, y = load_iris(return_X_y=True)
    fitted = model(**params).fit(X, y)
    before = fitted.predict(X)
    with pytest.raises(ValueError, match="overflow"):
        fitted.fit(X[:, :2] * 1e200, y + 1)
    assert_array_equal(fitted.predict(X), before)


def test_interrupt_ends_the_fit_and_its_threads():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4000, 400)), rng.integers(0, 200, 4000)
    estimator, threads, limits = (
        LinearSVC(loss="hinge"),
        threading.active_count(),
        threadpool_info(),
    )
    timer = threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(X, y)
    timer.join()
    assert not hasattr(estimator, "classes_")
    assert threading.active_count() == threads
    assert threadpool_info() == limits


def test_concurrent_fits_restore_the_blas_limit():
    X, y = make_classification(3000, 20, random_state=0)

    def fit(scale):
        try:
            return LinearSVC(loss="hinge").fit(X * scale, y).coef_
        except ValueError:
            return None

    with threadpool_limits(2, user_api="blas"), ThreadPoolExecutor(4) as pool:
        limits = threadpool_info()
        results = list(pool.map(fit, [1, 1e200] * 8))
        assert threadpool_info() == limits
    assert results[1] is None
    assert all(np.array_equal(coef, results[0]) for coef in results[::2])


@each_model
def test_unused_columns_change_nothing(model, params):
    X, y = make_classification(100, 10, random_state=0)
    narrow = sparse.csr_array(X)
    hashed = sparse.csr_array((narrow.data, narrow.indices * 999, narrow.indptr), (100, 2**20))
    coef = np.ravel(model(**params).fit(hashed, y).coef_)
    assert_array_equal(coef[:9990:999], np.ravel(model(**params).fit(narrow, y).coef_))
    assert np.count_nonzero(coef) <= 10


def test_prediction_refuses_broken_indices_and_overflow():
    fitted = LinearSVR(C=100).fit(np.eye(2), [50, -50])
    with pytest.raises(ValueError, match="overflow"):
        fitted.predict([[1e308, 1e308]])
    X = sparse.csr_array(np.eye(2))
    X.indices[1] = 2**30
    with pytest.raises(ValueError, match="indices"):
        fitted.predict(X)


def test_class_weight_may_name_a_class_that_weighs_nothing():
    X, y = load_iris(return_X_y=True)
    model = LinearSVC(class_weight={0: 2}).fit(X, y, sample_weight=y > 0)
    assert_allclose(model.coef_, LinearSVC().fit(X[50:], y[50:]).coef_)


@pytest.mark.parametrize("classes", [0, 2, 20])
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_sparse_scores_take_unsorted_and_repeated_columns(classes, index):
    rng = np.random.default_rng(0)
    model = LinearSVC() if classes else LinearSVR()
    model.fit(rng.normal(size=(60, 30)), np.arange(60) % (classes or 7))
    X = sparse.csr_array((3000, 30))
    X.indptr = np.append(0, rng.integers(0, 50, 3000).cumsum()).astype(index)
    X.indices = rng.integers(0, 30, X.indptr[-1]).astype(index)
    X.data = rng.normal(size=X.indptr[-1])
    score = model.decision_function if classes else model.predict
    assert_allclose(score(X), score(X.toarray()), atol=1e-11)


@pytest.mark.parametrize(
    ("array", "value", "message"),
    [
        ("data", np.nan, "NaN"),
        ("data", np.inf, "infinity"),
        ("indices", 4, "malformed"),
        ("indices", -1, "malformed"),
        ("indptr", 10**6, "malformed"),
    ],
)
def test_sparse_scores_refuse_bad_rows(array, value, message):
    X, y = load_iris(return_X_y=True)
    model, X = LinearSVC().fit(X, y), sparse.csr_array(X)
    model.coef_[:] = 0
    getattr(X, array)[5] = value
    with pytest.raises(ValueError, match=message):
        model.predict(X)


@pytest.mark.parametrize("classes", [0, 2, 3, 6])
@pytest.mark.parametrize(("dtype", "order"), [("f8", "C"), ("f4", "C"), (">f4", "C"), ("f4", "F")])
def test_dense_scores_are_exact_and_refuse_bad_rows(classes, dtype, order):
    rng = np.random.default_rng(0)
    model = LinearSVC() if classes else LinearSVR()
    model.fit(rng.normal(size=(60, 21)), np.arange(60) % (classes or 7))
    model.coef_[..., [3, 20]] = 0
    score = model.decision_function if classes else model.predict
    X = np.array(rng.normal(size=(50, 21)), dtype, order=order)
    expected = X.astype(float) @ model.coef_.T + model.intercept_
    assert_allclose(score(X), expected.squeeze(), atol=1e-13)
    for column, value, message in (3, np.inf, "infinity"), (20, np.nan, "NaN"):
        bad = X.copy(order)
        bad[-1, column] = value
        with pytest.raises(ValueError, match=message):
            score(bad)
