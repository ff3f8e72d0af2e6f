"""What scikit-learn expects of the kernel methods, and what saving them needs."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from naive_kernels import KERNELS, naive_gram, samples
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils import estimator_checks

import kernelcore as kc

TRANSFORMERS = [
    kc.KernelPCA(2, kernel="rbf"),
    kc.Nystroem(n_components=5, random_state=0),
    kc.Nystroem(n_components=5, landmarks="pivoted", random_state=0),
    kc.LandmarkFeatures(),
    kc.RBFSampler(n_components=20, random_state=0),
    kc.PolynomialMap(),
]
ESTIMATORS = [
    *TRANSFORMERS,
    kc.KernelPCA(),
    kc.KernelRidge(),
    kc.KernelRidge(kernel="rbf", gamma=0.1, fit_intercept=True, solver="cg"),
    kc.KernelRidge(kernel="precomputed"),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_estimator_checks(estimator):
    estimator_checks.check_estimator(estimator, on_skip=None)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_names_and_frames(transformer):
    for check in (
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
    ):
        check(type(transformer).__name__, clone(transformer))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, pd.DataFrame])
@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_float32_stays_float32(transformer, form):
    X = samples(300, 4).astype(np.float32)
    model = clone(transformer).fit(form(X))
    Z = model.transform(form(X))
    assert Z.dtype == np.float32
    assert_allclose(Z.toarray() if sp.issparse(Z) else Z, model.transform(X.astype(float)), 0, 1e-5)


@pytest.mark.parametrize("estimator", ESTIMATORS[:-1], ids=repr)
def test_state_is_plain_and_outlives_the_input_and_a_failed_fit(estimator):
    X, new = samples(30, 3), samples(5, 3, seed=1)
    model = clone(estimator).fit(X, X[:, 0])
    for value in vars(model).values():
        assert value is None or isinstance(value, (np.ndarray, int, float, str))
    use = getattr(model, "predict", None) or model.transform
    before = use(new)
    X[:] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X[:, :2], np.ones(30))
    assert_array_equal(use(new), before)


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (kc.KernelPCA(0), "n_components"),
        (kc.KernelPCA(kernel="gauss"), "kernel"),
        (kc.KernelPCA(eigen_solver="qr"), "eigen_solver"),
        (kc.KernelPCA(cache_size=-1), "cache_size"),
        (kc.KernelPCA(kernel="precomputed"), "square"),
        (kc.KernelPCA(kernel=lambda a, b: a * b), "one number"),
        (kc.KernelPCA(kernel="poly", degree=400, gamma=10), "too large"),
        (kc.KernelRidge(-1), "alpha"),
        (kc.KernelRidge([1, 2]), "alpha"),
        (kc.KernelRidge(kernel="chi2"), "Negative"),
        (kc.KernelRidge(kernel="poly", degree=2.5, coef0=0), "non-negative"),
        (kc.Nystroem(landmarks="best"), "landmarks"),
        (kc.Nystroem(np.dot, gamma=1), "gamma"),
        (kc.LandmarkFeatures(np.ones((2, 5))), "features"),
        (kc.LandmarkFeatures(0.5), "landmarks"),
        (kc.LandmarkFeatures(kernel="additive_chi2"), "Negative"),
        (kc.RBFSampler(gamma="auto"), "gamma"),
        (kc.PolynomialMap(coef0=-1), "coef0"),
    ],
)
def test_errors_name_their_cause(estimator, name):
    with pytest.raises(ValueError, match=name):
        estimator.fit(samples(10, 3), np.ones(10))


@pytest.mark.parametrize(
    ("estimator", "shape"),
    [
        (kc.KernelPCA(kernel="rbf"), (1_000_000, 1)),
        (kc.KernelPCA(10, kernel="rbf", eigen_solver="dense"), (1_000_000, 1)),
        (kc.KernelRidge(solver="cholesky"), (1_000_000, 1)),
        (kc.Nystroem(n_components=1_000_000), (1_000_000, 1)),
        (kc.LandmarkFeatures(), (1_000_000, 1)),
        (kc.RBFSampler(n_components=10**12), (2, 3)),
        (kc.PolynomialMap(5), (2, 1000)),
        (kc.PolynomialMap(500), (2, 1000)),
    ],
)
def test_what_cannot_fit_is_refused_with_its_size(estimator, shape):
    with pytest.raises(MemoryError, match=r"would need [\d,.e+]+ GB"):
        getattr(estimator, "fit_transform", estimator.fit)(np.ones(shape), np.ones(shape[0]))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_every_kernel_works_in_the_other_estimators(kernel, form):
    X = samples(40, 12, kernel, 0.3)
    K, y = naive_gram(X, X, kernel, 0.1, coef0=0), np.arange(40) % 2
    for model in (kc.SVC(tol=1e-9), kc.SVR(tol=1e-9), kc.KernelPerceptron(random_state=0)):
        want = model.set_params(kernel="precomputed").fit(K, y).predict(K)
        model.set_params(kernel=kernel, gamma=0.1, coef0=0).fit(form(X), y)
        assert_allclose(model.predict(form(X)), want, atol=1e-6)
