"""Dask arrays as input, on Dask's own threads."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from naive_kernels import samples
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

import kernelcore as kc

dask, da = pytest.importorskip("dask"), pytest.importorskip("dask.array")

X = samples(90, 4)
LABELS = np.array(["a", "bb", "ccc"])[(X[:, 0] > 0).astype(int) + (X[:, 1] > 0)]
METHODS = [
    "predict", "decision_function", "predict_proba", "predict_log_proba", "score_samples",
    "transform",
]  # fmt: skip
SETTINGS = {
    "probability": True, "random_state": 0, "n_components": 10, "cv": 2, "Cs": [1], "gammas": [1],
}  # fmt: skip
ESTIMATORS = [name for name in kc.__all__ if name[0].isupper()]


def make(name):
    # In memory, a small NystroemSVC has another solver, which agrees only within tol.
    model = kc.NystroemSVC(tol=1e-17) if name == "NystroemSVC" else getattr(kc, name)()
    return model.set_params(**{k: v for k, v in SETTINGS.items() if k in model.get_params()})


def refuse(graph, keys, **options):
    raise AssertionError("The result is not lazy.")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_fits_and_answers_lazily(name):
    model = make(name)
    y = LABELS if is_classifier(model) else X[:, 0]
    chunked = da.from_array(X, chunks=((40, 0, 49, 1), (3, 1)))
    expected = clone(model).fit(X, y)
    model.fit(chunked, da.from_array(y, chunks=25))
    methods = [method for method in METHODS if hasattr(model, method)]
    assert methods
    for method in methods:
        with dask.config.set(scheduler=refuse):
            lazy = getattr(model, method)(chunked)
        right = getattr(expected, method)(X)
        assert isinstance(lazy, da.Array)
        assert (lazy.shape, lazy.dtype) == (right.shape, right.dtype)
        if right.dtype.kind == "f":
            assert_allclose(lazy.compute(), right, atol=1e-7)
        else:
            assert_array_equal(lazy.compute(), right)
    if hasattr(model, "score"):
        assert model.score(chunked, y) == pytest.approx(expected.score(X, y))


@pytest.mark.parametrize("name", ["NystroemRidge", "KernelRidge", "SVR"])
@pytest.mark.parametrize("form", ["filtered", "sparse", "float32", "precomputed"])
def test_other_arrays(name, form):
    model, plain, y, weights = make(name), X, X[:, 0], np.arange(90.0) % 3
    chunked = da.from_array(X, chunks=(25, 4))
    if form == "filtered":
        kept = X[:, 1] > 0
        chunked, plain, y, weights = chunked[chunked[:, 1] > 0], X[kept], y[kept], weights[kept]
    elif form == "sparse":
        chunked = chunked.map_blocks(sp.csr_matrix)
    elif form == "float32":
        chunked, plain = chunked.astype(np.float32), X.astype(np.float32)
    else:
        model, plain = model.set_params(kernel="precomputed"), kc.gram(X)
        chunked = da.from_array(plain, chunks=25)
    expected = clone(model).fit(plain, y, weights).predict(plain)
    model.fit(chunked, y, da.from_array(weights))
    assert_allclose(model.predict(chunked).compute(), expected, atol=1e-6)


def test_a_lazy_result_keeps_the_model_of_its_time():
    model = kc.SVR().fit(X, X[:, 0])
    lazy, expected = model.predict(da.from_array(X)), model.predict(X)
    later = model.fit(X, X[:, 1]).predict(da.from_array(X))
    assert_allclose(dask.compute(lazy, later), [expected, model.predict(X)])


def test_a_wide_map_gets_shorter_chunks():
    model = kc.RBFSampler(n_components=1000).fit(X)
    with dask.config.set({"array.chunk-size": "160kB"}):
        lazy = model.transform(da.from_array(X, chunks=(50, 4)))
    assert lazy.chunks == ((20, 20, 10, 20, 20), (1000,))
    assert_allclose(lazy.compute(), model.transform(X))


def test_errors_come_before_any_work():
    with dask.config.set(scheduler=refuse):
        with pytest.raises(NotFittedError):
            kc.SVC().predict(da.from_array(X))
        with pytest.raises(ValueError, match="3 features"):
            kc.SVC().fit(X, LABELS).predict(da.ones((5, 3)))
        with pytest.raises(ValueError, match="2D"):
            kc.NystroemSVC().fit(da.ones(90), LABELS)
        with pytest.raises(MemoryError, match=r"GB.*NystroemSVC"):
            kc.SVC().fit(da.ones((10**11, 100), chunks=(10**9, 100)), LABELS)


def test_dask_is_not_imported_without_a_dask_array():
    script = (
        "import sys, kernelcore as kc\n"
        "for kind in kc.SVC, kc.NystroemSVC: kind().fit([[0], [1]], [0, 1]).predict([[0]])\n"
        "assert 'dask' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-P", "-c", script]).returncode == 0
