"""Every form of input that users bring, and a clear error for each that is bad."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracles import naive_kernel
from sklearn.exceptions import NotFittedError
from svm_cases import (
    ESTIMATORS,
    assert_optimal,
    every_classifier,
    every_estimator,
    every_form,
    in_form,
    problem,
    scores,
)

from kernelcore import SVC, SVR, NuSVR


def read_only(X):
    X = X.copy()
    for array in (X.data, X.indices, X.indptr) if sp.issparse(X) else (X,):
        array.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


def wide_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def duplicated(X):
    X = sp.csr_array(X)
    return sp.csr_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), shape=X.shape)


def renumbered(X):
    """Columns renamed in place, after SciPy has noted that they were in order."""
    S = sp.csr_array(X[:, ::-1])
    assert S.has_canonical_format
    S.indices = X.shape[1] - 1 - S.indices
    return S


def strided_parts(X):
    X = sp.csr_array(X)
    X.data, X.indices, X.indptr = (part.repeat(2)[::2] for part in (X.data, X.indices, X.indptr))
    return X


CONTAINERS = {
    "Fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "read-only": read_only,
    "unaligned": unaligned,
    "list": np.ndarray.tolist,
    "frame": pd.DataFrame,
    "nullable frame": lambda X: pd.DataFrame(X).astype("Int64"),
    **{t: lambda X, t=t: X.astype(t) for t in ("int8", "int64", "f2", "f4", ">f8", "g", "O")},
    **{f: getattr(sp, f"{f}_array") for f in ("csr", "csc", "coo", "lil", "dok", "bsr")},
    "csr_matrix": sp.csr_matrix,
    "sparse int8": lambda X: sp.csr_array(X.astype(np.int8)),
    "64-bit indices": wide_indices,
    "duplicates": duplicated,
    "read-only duplicates": lambda X: read_only(duplicated(X)),
    "renumbered": renumbered,
    "strided parts": strided_parts,
}


@pytest.mark.parametrize(("Estimator", "kernel"), [(SVC, "rbf"), (SVR, "linear"), (SVC, "chi2")])
@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_give_one_model(Estimator, kernel, container):
    X, y = problem(Estimator, 70, 30, classes=3)
    X = np.abs(3 * X).round()
    given = CONTAINERS[container](X)
    plain, model = (Estimator(kernel=kernel, tol=1e-8).fit(rows, y) for rows in (X, given))
    for fitted, rows in (model, given), (model, X), (plain, given):
        assert_allclose(scores(fitted, rows), scores(plain, X), atol=1e-5)


@every_estimator
@every_form
def test_a_fit_neither_changes_nor_keeps_its_input(Estimator, form):
    X, y = problem(Estimator)
    own, convert = in_form(form, X)
    Estimator(**own).fit(read_only(convert(X)), read_only(y), read_only(np.ones(60)))
    rows = convert(X.copy())
    model = Estimator(**own).fit(rows, y)
    before = scores(model, rows)
    rows *= 0
    assert_array_equal(scores(model, convert(X)), before)


@every_estimator
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("width", [10**7, 2**40])
def test_very_wide_sparse_data_stays_sparse(Estimator, kernel, width):
    X, y = problem(Estimator, 150, 30)
    S = wide_indices(np.c_[X[:, :-1], np.ones(150)])
    wide = sp.csr_array((S.data, S.indices * (width // 30), S.indptr), shape=(150, width))
    given = {"kernel": kernel, "gamma": 0.1, "tol": 1e-8}
    tracemalloc.start()
    try:
        found = scores(Estimator(**given).fit(wide, y), wide)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
    assert_allclose(found, scores(Estimator(**given).fit(S, y), S), atol=1e-4)


@every_classifier
@pytest.mark.parametrize(
    "labels",
    [
        np.array(["ant", "bee"]),
        np.array(["ant", "bee"], dtype=object),
        np.array([False, True]),
        np.array([-1.0, 1.0], dtype=np.float32),
        np.array([2**62, 2**62 + 1]),
    ],
)
@pytest.mark.parametrize("wrap", [np.asarray, np.ndarray.tolist, pd.Series, pd.Categorical])
def test_signs_follow_sorted_labels_of_any_type(Estimator, labels, wrap):
    X, y = problem(Estimator)
    model = Estimator(tol=1e-8).fit(X[::-1], wrap(labels[y[::-1]]))
    assert_array_equal(model.classes_, labels)
    assert_allclose(scores(model, X), scores(Estimator(tol=1e-8).fit(X, y), X), atol=1e-5)


@every_estimator
@pytest.mark.parametrize("mapped", [False, True])
def test_a_precomputed_matrix_is_never_copied(Estimator, mapped, tmp_path):
    X, y = problem(Estimator, 1000, 2, classes=3)
    K = naive_kernel(X, X)
    if mapped:
        np.save(tmp_path / "K.npy", K)
        K = np.load(tmp_path / "K.npy", mmap_mode="r")
    tracemalloc.start()
    try:
        Estimator(kernel="precomputed", cache_size=0.1).fit(K, y, np.arange(1000) > 5).predict(K)
        assert tracemalloc.get_traced_memory()[1] < K.nbytes / 2
    finally:
        tracemalloc.stop()


@every_estimator
def test_bad_precomputed_matrices_are_refused(Estimator):
    X, y = problem(Estimator)
    K, model = naive_kernel(X, X), Estimator(kernel="precomputed")
    for bad, cause in (K[:, 1:], "square"), (np.triu(K), r"K\.T\) / 2"), (K[::-1], "symmetric"):
        with pytest.raises(ValueError, match=cause):
            model.fit(bad, y)
    with pytest.raises(TypeError, match="toarray"):
        model.fit(sp.csr_array(K), y)
    model.fit(K + 1e-7 * np.triu(K), y)
    with pytest.raises(ValueError, match="60 features"):
        model.predict(K[:, model.support_[1:]])


@every_estimator
@pytest.mark.parametrize("classes", [2, 3])
def test_a_callable_is_asked_once_for_each_entry_and_in_blocks(Estimator, classes):
    X, y = problem(Estimator, 520, classes=classes)
    K, asked, calls = naive_kernel(X, X), np.zeros((520, 520), dtype=int), []

    def kernel(A, B):
        calls.append(1)
        np.add.at(asked, np.ix_(A, B), 1)
        return K[np.ix_(A, B)]

    model = Estimator(kernel=kernel)
    model.set_params(**({"probability": True} if hasattr(model, "probability") else {}))
    model.fit(list(range(520)), y)
    assert asked.max() == 1
    asked[:] = 0
    model.predict(list(range(5)))
    assert_array_equal(asked.sum(axis=0), 5 * np.isin(range(520), model.support_))
    assert len(calls) <= 7  # three squares, two bands, the check of symmetry, and the prediction


@every_estimator
def test_a_callable_too_large_for_the_cache(Estimator):
    X, y = problem(Estimator, 400, classes=3)
    model = Estimator(kernel=naive_kernel, cache_size=0.1).fit(X, y)
    assert_optimal(model, naive_kernel(X, X), y)


def shared_items(A, B):
    return [[len(set(a) & set(b)) for b in B] for a in A]


@every_estimator
@pytest.mark.parametrize(
    "wrap",
    [
        list,
        tuple,
        np.array,
        lambda words: pd.Series(words, index=np.arange(len(words))[::-1] + 3),
        lambda words: [set(word) for word in words],
        lambda words: [dict.fromkeys(word) for word in words],
        lambda words: [list(word.encode()) for word in words],
    ],
)
def test_a_callable_takes_any_objects(Estimator, wrap):
    words, new = ["cat", "act", "tab", "dog", "god", "fog"], ["tact", "good"]
    y = np.arange(6) // 3
    model = Estimator(kernel=shared_items).fit(wrap(words), y)
    stored = Estimator(kernel="precomputed").fit(shared_items(words, words), y)
    assert_allclose(scores(model, wrap(new)), scores(stored, shared_items(new, words)))


@pytest.mark.parametrize("cache_size", [1e-3, 100])
@pytest.mark.parametrize(
    ("kernel", "error", "cause"),
    [
        (lambda A, B: 1.0, ValueError, r"\(len\(A\), len\(B\)\)"),
        (lambda A, B: A @ B.T * np.nan, ValueError, "NaN"),
        (lambda A, B: A @ (B + 1).T, ValueError, "symmetric"),
        (lambda A, B: {}["mine"] if len(B) > 64 else A @ B.T, KeyError, "mine"),
    ],
)
def test_bad_callables_are_reported(kernel, error, cause, cache_size):
    with pytest.raises(error, match=cause):
        SVC(kernel=kernel, cache_size=cache_size).fit(*problem(SVC, 200))


@pytest.mark.parametrize("X", ["ab", 3, None, {"a", "b"}, np.array(1.0), [], iter("ab")])
def test_a_callable_needs_a_sequence(X):
    with pytest.raises(ValueError, match="samples"):
        SVC(kernel=shared_items).fit(X, [0, 1])


def spoiled(X, value):
    X = X.astype(type(value))
    X[-1, -1] = value
    return X


def out_of_range(X):
    X = sp.csr_array(X.astype(np.float32))
    X.indices[-1] = 10**9
    return X


@every_estimator
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda X: spoiled(X, np.nan), "NaN"),
        (lambda X: spoiled(X, -np.inf), "infinity"),
        (lambda X: sp.csr_array(spoiled(X, np.nan)), "NaN"),
        (lambda X: sp.lil_array(spoiled(X, np.inf)), "infinity"),
        (lambda X: spoiled(X, 1j), "Complex"),
        (lambda X: spoiled(X, "a"), "string"),
        (lambda X: X[:0], "0 sample"),
        (lambda X: X[:, :0], "0 feature"),
        (lambda X: X[:, 0], "2D"),
        (lambda X: X[:, :, None], "dim 3"),
        (out_of_range, "malformed"),
    ],
)
def test_bad_samples_are_refused(Estimator, spoil, cause):
    X, y = problem(Estimator)
    model = Estimator().fit(X, y)
    before = scores(model, X)
    for call in model.predict, lambda rows: model.fit(rows, y):
        with pytest.raises(ValueError, match=cause):
            call(spoil(X))
    assert_array_equal(scores(model, X), before)


@pytest.mark.parametrize(
    ("Estimator", "y", "cause"),
    [
        (SVC, np.zeros(60), "1 class"),
        (SVC, np.linspace(0, 1, 60), "continuous"),
        (SVC, np.r_[np.nan, np.arange(59) % 2], "NaN"),
        (SVC, np.arange(59) % 2, "inconsistent"),
        (SVC, np.eye(60, 2), "1d array"),
        (SVC, None, "requires y"),
        (SVR, [None, *range(59)], "NaN"),
        (SVR, np.r_[np.inf, np.ones(59)], "infinity"),
        (SVR, np.full(60, 1j), "Complex"),
        (SVR, ["a"] * 60, "string"),
    ],
)
def test_bad_targets_are_refused(Estimator, y, cause):
    model = Estimator()
    with pytest.raises(ValueError, match=cause):
        model.fit(problem(Estimator)[0], y)
    with pytest.raises(NotFittedError):
        model.predict(np.ones((1, 4)))


BAD_PARAMETERS = {
    "C": [0, -1, np.nan, "1", 10**400],
    "nu": [0, 1.01, np.nan],
    "epsilon": [-1, np.inf],
    "kernel": ["gauss", None, np.eye(2)],
    "degree": [-1, 2.5],
    "gamma": [-1, np.inf, "fast", None],
    "coef0": [np.nan],
    "tol": [0, np.inf],
    "cache_size": [0, "big"],
    "shrinking": ["no"],
    "verbose": [-1, "yes"],
    "max_iter": [-2, 1.5],
    "max_time": [0, np.nan],
    "warm_start": ["yes"],
    "n_jobs": [0, 1.5],
    "probability": ["yes"],
    "decision_function_shape": ["all"],
    "multi_class": ["all"],
    "break_ties": ["yes"],
}


@pytest.mark.parametrize("name", BAD_PARAMETERS)
def test_bad_parameters_are_named(name):
    for Estimator in filter(lambda each: hasattr(each(), name), ESTIMATORS):
        for value in BAD_PARAMETERS[name]:
            with pytest.raises(ValueError, match=f"'{name}' parameter"):
                Estimator(**{name: value}).fit(*problem(Estimator))


def test_nu_regression_needs_a_finite_C():
    with pytest.raises(ValueError, match="'C' parameter"):
        NuSVR(C=np.inf).fit(*problem(NuSVR))


@every_estimator
@pytest.mark.parametrize("given", [{}, {"kernel": "linear"}, {"kernel": "poly", "gamma": 1}])
def test_values_too_large_to_square_ask_for_scaling(Estimator, given):
    X, y = problem(Estimator)
    with pytest.raises(ValueError, match="Scale"):
        Estimator(**given).fit(X * 1e200, y)


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="needs NumPy 2")
def test_labels_of_variable_width_strings():
    X, y = problem(SVC)
    names = np.array(["no", "yes"], dtype=np.dtypes.StringDType())
    assert (SVC().fit(X, names[y]).predict(X) == names[SVC().fit(X, y).predict(X)]).all()
