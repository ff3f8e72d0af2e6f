"""Input in every form, memory, warnings, errors, and what scikit-learn expects."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from naive_kernels import samples
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import estimator_checks

import kernelcore as kc

both = pytest.mark.parametrize("kind", [kc.NystroemSVC, kc.NystroemRidge])


def problem(n, d=4):
    X = samples(n, d)
    return X, (X[:, 0] * X[:, 1] > 0).astype(int)


@both
@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_estimator_checks(kind, kernel):
    estimator_checks.check_estimator(kind(kernel=kernel), on_skip=None)
    if kernel == "rbf":
        estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@both
@pytest.mark.parametrize(("dtype", "order"), [("f8", "C"), ("f4", "C"), (">f4", "F"), ("i2", "C")])
def test_a_memory_map_is_never_copied(kind, dtype, order, tmp_path):
    X, y = problem(100_000, 64)
    np.save(tmp_path / "X.npy", np.array(4 * X, dtype, order=order))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = kind(n_components=10, random_state=0)
    tracemalloc.start()
    model.fit(mapped, y).predict(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert type(model.components_) is np.ndarray
    X = np.array(mapped, float, order="C")
    assert_allclose(model.gamma_, 1 / (64 * X.var()))
    assert_array_equal(model.dual_coef_, kind(n_components=10, random_state=0).fit(X, y).dual_coef_)


@both
@pytest.mark.parametrize("form", [sp.csr_matrix, sp.coo_array, pd.DataFrame, np.ndarray.tolist])
def test_other_forms_give_the_same_model(kind, form):
    X, y = problem(17_000)
    expected = kind(n_components=10, random_state=0).fit(X, y)
    model = kind(n_components=10, random_state=0).fit(form(X), y)
    assert_allclose(model.dual_coef_, expected.dual_coef_, 1e-6)
    assert_allclose(model.predict(form(X)), expected.predict(X), atol=1e-8)


@both
def test_rows_of_no_weight_are_never_landmarks(kind):
    X, y = problem(100)
    y[::2] = 7
    model = kind(n_components=80).fit(X, y, np.arange(100) % 2)
    assert sorted(model.component_indices_) == list(range(1, 100, 2))
    assert_allclose(model.predict(X), kind().fit(X[1::2], y[1::2]).predict(X), atol=1e-6)


@both
def test_state_is_plain_and_outlives_the_input_and_a_failed_fit(kind):
    X, y = problem(30)
    model, new = kind().fit(X, y), samples(5, 4, seed=1)
    for value in vars(model).values():
        assert value is None or isinstance(value, (np.ndarray, int, float, str))
    before = model.predict(new)
    X[:] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X[:, :2], y)
    assert_array_equal(model.predict(new), before)


@both
def test_a_late_nan_in_a_large_array_is_found(kind):
    X, y = problem(70_000)
    model = kind(n_components=5, gamma=1).fit(X, y)
    X[-1, -1] = np.nan
    for use in (lambda: model.fit(X, y), lambda: model.predict(X)):
        with pytest.raises(ValueError, match="NaN"):
            use()


@both
def test_an_unfinished_fit_warns_and_shows_its_progress(kind, capsys):
    X, y = problem(30_000)
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        kind(n_components=400, gamma=2, max_iter=2, random_state=0).fit(X, y)
    assert caught[0].filename == __file__
    assert capsys.readouterr().err == ""
    kind(n_components=20, verbose=True).fit(X, y)
    assert "100%" in capsys.readouterr().err


def test_an_unreachable_tolerance_ends_early(either_route):
    model = kc.NystroemSVC(tol=1e-300, n_components=20, random_state=0)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert model.fit(*problem(200)).n_iter_ < 100
    assert all("rounding" in str(each.message) for each in caught)
    assert caught or either_route == "kept"  # Newton's method can end on a gap of zero


def test_a_small_unfinished_fit_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        kc.NystroemSVC(C=100, max_iter=1).fit(*problem(200))


@both
def test_a_small_job_computes_each_kernel_value_once(kind):
    sizes = []

    def kernel(A, B):
        sizes.append(len(A) * len(B))
        return kc.gram(A, B)

    kind(kernel=kernel, n_components=10).fit(*problem(1000))
    assert 10_000 <= sum(sizes) < 11_000


@both
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_constant_rows_give_the_best_constant(kind, kernel, either_route):
    y = np.array([0, 1, 1, 1] * 5)
    predictions = kind(kernel=kernel).fit(np.zeros((20, 3)), y).predict(np.zeros((2, 3)))
    assert_allclose(predictions, 1 if kind is kc.NystroemSVC else 0.75)


@both
@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"n_components": 0}, "n_components"),
        ({"kernel": "gauss"}, "kernel"),
        ({"gamma": "wide"}, "gamma"),
        ({"tol": 0}, "tol"),
        ({"max_iter": 0}, "max_iter"),
        ({"kernel": "chi2"}, "Negative"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel": lambda A, B: 1.0}, "shape"),
        ({"kernel": lambda A, B: A[:, :1] - B[:, 1]}, "not symmetric"),
        ({"kernel": "poly", "degree": 400, "gamma": 10}, "too large"),
    ],
)
def test_errors_name_their_cause(kind, params, cause, either_route):
    with pytest.raises(ValueError, match=cause):
        kind(**params).fit(*problem(20))


@both
def test_too_many_landmarks_are_refused_with_their_size(kind):
    with pytest.raises(MemoryError, match=r"would need [\d,.]+ GB"):
        kind(n_components=10**6).fit(np.ones((10**6, 1)), np.arange(10**6) % 2)
