import enum
import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from saved_cases import (
    CASES,
    CLASSES,
    FORMS,
    FROM_LIBSVM,
    NEW_ROWS,
    ROWS,
    block_kernel,
    fitted,
    kernel_of,
    outputs,
    word_kernel,
)
from scipy import sparse
from sklearn import svm
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import kernelcore
from kernelcore import SVC, SVCCV, LinearSVC
from kernelcore.io import load, save, write_libsvm_model


def reloaded(estimator, **options):
    save("model", estimator)
    return load("model", **options)


def assert_same(found, expected, place=""):
    assert type(found) is type(expected), place
    if isinstance(expected, BaseEstimator):
        assert_same(vars(found), vars(expected), place)
    elif isinstance(expected, dict):
        assert found.keys() == expected.keys(), place
        for key, value in expected.items():
            assert_same(found[key], value, f"{place}.{key}")
    elif isinstance(expected, np.random.RandomState):
        np.testing.assert_equal(found.get_state(), expected.get_state())
    elif sparse.issparse(expected):
        assert_same(found.toarray(), expected.toarray(), place)
    elif isinstance(expected, np.ndarray):
        assert_array_equal(found, expected, place, strict=True)
    elif isinstance(expected, (pd.DataFrame, pd.Series)):
        assert found.equals(expected), place
    else:
        assert found == expected, place


def test_every_estimator_has_a_case():
    assert {name for name in kernelcore.__all__ if name[0].isupper()} <= set(CASES)


@pytest.mark.parametrize("name", CASES)
def test_nothing_is_lost(name):
    """An attribute that an estimator gains fails here until the schema has it."""
    estimator = fitted(name)
    copy = reloaded(estimator, kernel=kernel_of(name))
    assert_same(copy, estimator)
    assert_same(outputs(name, copy), outputs(name, estimator))
    save("again", copy)
    assert Path("again").read_bytes() == Path("model").read_bytes()


@pytest.mark.parametrize("name", FROM_LIBSVM)
def test_a_libsvm_model_can_still_be_written_back(name):
    before, after = io.StringIO(), io.StringIO()
    write_libsvm_model(before, fitted(name))
    write_libsvm_model(after, reloaded(fitted(name)))
    assert after.getvalue() == before.getvalue()


@pytest.mark.parametrize("kind", [SVC, LinearSVC])
@pytest.mark.parametrize(
    "labels",
    [
        np.array([True, False, True]),
        np.array([-128, 0, 127], np.int8),
        np.array([0, 2**63, 2**64 - 1], np.uint64),
        np.array([1, 2, 3], np.float32),
        np.array(["", "a\nb", "\U0001f600"]),
        np.array(["nul\0", "\ud800", '"'], object),
        np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "datetime64[D]"),
    ],
    ids=lambda labels: labels.dtype.name,
)
def test_labels_keep_their_dtype(kind, labels):
    model = kind().fit(ROWS, labels[CLASSES])
    assert_same(reloaded(model).predict(NEW_ROWS), model.predict(NEW_ROWS))


def test_labels_of_a_string_enumeration_become_their_text():
    labels = np.array([*enum.StrEnum("Fruit", "fig yam oat")], object)[CLASSES]
    assert reloaded(SVC().fit(ROWS, labels)).classes_.tolist() == ["fig", "oat", "yam"]


def test_feature_names_are_still_checked():
    with pytest.raises(ValueError, match="feature names"):
        reloaded(fitted("SVC")).predict(FORMS["table"](NEW_ROWS).iloc[:, ::-1])


def test_a_sparsified_model_stays_sparse():
    model = LinearSVC().fit(ROWS, CLASSES).sparsify()
    assert_same(reloaded(model), model)


def test_the_fitted_kernel_outlives_set_params():
    model = SVC(kernel=block_kernel).fit(ROWS, CLASSES).set_params(kernel="rbf", gamma=9)
    assert_same(reloaded(model, kernel=block_kernel), model)


def test_a_loaded_model_can_warm_start():
    model = reloaded(SVC(warm_start=True).fit(ROWS, CLASSES))
    cold = model.n_iter_.sum()
    assert model.fit(ROWS, CLASSES).n_iter_.sum() < cold


@pytest.mark.parametrize(
    "container",
    [
        pd.Series,
        lambda words: list(map(frozenset, words)),
        lambda words: [word.encode() for word in words],
        lambda words: np.array(words, "T" if hasattr(np.dtypes, "StringDType") else "U"),
    ],
)
def test_samples_that_are_not_rows(container):
    words = container(FORMS["words"](ROWS))
    model = SVC(kernel=word_kernel).fit(words, CLASSES)
    assert_same(reloaded(model, kernel=word_kernel), model)


def test_a_kernel_is_handed_back_only_where_one_was_used():
    with pytest.raises(ValueError, match=r"load\(path, kernel=function\)"):
        reloaded(fitted("SVC-words"))
    with pytest.raises(ValueError, match="takes no kernel"):
        reloaded(fitted("SVR"), kernel=block_kernel)


def test_scorers_and_splitters_are_not_replaced_by_defaults():
    def scorer(estimator, X, y):
        return -3.0

    search = SVCCV(Cs=[1], kernel=block_kernel, cv=KFold(3), scoring=scorer).fit(ROWS, CLASSES)
    copy = reloaded(reloaded(search, kernel=block_kernel), kernel=block_kernel)
    assert_array_equal(copy.predict(NEW_ROWS), search.predict(NEW_ROWS))
    with pytest.raises(ValueError, match=r"set_params\(scoring="):
        copy.score(ROWS, CLASSES)
    assert copy.set_params(scoring=scorer).score(ROWS, CLASSES) == -3
    with pytest.raises(ValueError, match=r"set_params\(cv="):
        copy.fit(ROWS, CLASSES)


def test_a_search_without_a_refit():
    search = SVCCV(Cs=[1], gammas=[1], refit=False).fit(ROWS, CLASSES)
    assert_same(reloaded(search), search)


def test_what_would_not_load_is_not_saved():
    class SVC(kernelcore.SVC):
        pass

    altered, odd = fitted("SVR"), fitted("KernelRidge-callable")
    altered.dual_coef_, odd.kernel_params = altered.dual_coef_[:, 1:], {"shift": object()}
    for estimator, error, message in [
        (kernelcore.SVC(), NotFittedError, "not fitted"),
        (svm.SVC().fit(ROWS, CLASSES), TypeError, "own estimators"),
        (SVC().fit(ROWS, CLASSES), TypeError, "own estimators"),
        (altered, ValueError, "dual_coef_ has the shape"),
        (odd, TypeError, "kernel_params holds"),
    ]:
        with pytest.raises(error, match=message):
            save("model", estimator)
    assert not Path("model").exists()


def test_files_streams_and_numpy():
    model, stream = fitted("SVR"), io.BytesIO()
    save(stream, model)
    save("model.gz", model)
    for source in io.BytesIO(stream.getvalue()), "model.gz":
        assert_same(load(source), model)
    assert_same(pickle.loads(pickle.dumps(load("model.gz"))), model)
    with np.load(io.BytesIO(stream.getvalue())) as arrays:
        assert any(np.array_equal(each, model.support_vectors_) for each in arrays.values())
    with pytest.raises(TypeError, match="binary"):
        save(io.StringIO(), model)
