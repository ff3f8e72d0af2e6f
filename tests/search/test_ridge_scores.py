"""KernelRidgeCV against one fit for each point and fold."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import model_selection as ms
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import rbf_kernel

import kernelcore as kc

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ALPHAS = [1, 0.01]


def compare(X, y, *, cv=3, scoring=None, fit=None, peer=KernelRidge, kernel="rbf", **params):
    shared = {"cv": cv, "scoring": scoring}
    ours = kc.KernelRidgeCV(alphas=ALPHAS, gammas=[0.1, 0.5], kernel=kernel, **shared, **params)
    ours.fit(X, y, **fit or {})
    params.pop("cache_size", None)
    grid = {"alpha": ALPHAS} | ({"gamma": [0.1, 0.5]} if kernel in ("rbf", "poly") else {})
    theirs = ms.GridSearchCV(peer(kernel=kernel, **params), grid, **shared).fit(X, y, **fit or {})
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)), 1e-6, 1e-7)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6)


@pytest.mark.parametrize(
    "cv", [3, ms.TimeSeriesSplit(2), ms.GroupKFold(2), [(np.arange(150) % 90, np.arange(70, 120))]]
)
@pytest.mark.usefixtures("weighted_grid_search")
def test_splitters_weights_and_targets(curve, cv):
    X, y = curve
    fit = {"sample_weight": np.arange(120) % 4 * 1.0, "groups": np.arange(120) % 5}
    compare(X, y, cv=cv, fit=fit)
    compare(X, np.c_[y, y**2] + 50, cv=cv, fit=fit, peer=kc.KernelRidge, fit_intercept=True)


def test_kernels_and_inputs(curve):
    X, y = curve
    compare(sp.csr_array(np.maximum(X, 0)), y)
    compare(rbf_kernel(X), y, kernel="precomputed")
    compare(rbf_kernel(X), y, kernel="precomputed", cache_size=0.01)
    compare(X, y[:, None], kernel="linear")
    compare(np.abs(X), y, kernel="poly", degree=1.5)
    compare(X[:30], y[:30], kernel=lambda a, b, c: a @ b + c, kernel_params={"c": 2})


def test_r_squared_of_constant_targets_and_single_rows(curve):
    X, y = curve
    compare(X, np.c_[y, np.zeros(len(y)), np.ones(len(y))])
    with pytest.raises(ValueError, match="score"):
        kc.KernelRidgeCV(cv=[(np.arange(1, 120), [0])]).fit(X, y)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_many_alphas(curve, n_jobs):
    alphas = np.geomspace(1e-5, 10, 7).tolist()
    ours = kc.KernelRidgeCV(alphas=alphas, gammas=[0.1, 2], cv=3, n_jobs=n_jobs).fit(*curve)
    grid = {"alpha": alphas, "gamma": [0.1, 2]}
    theirs = ms.GridSearchCV(KernelRidge(kernel="rbf"), grid, cv=3).fit(*curve)
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)), atol=1e-8)


def test_a_function_as_scorer_gets_a_model(curve):
    def scoring(model, X, y):
        return model.score(X, y) - model.alpha * np.abs(model.dual_coef_).sum()

    compare(*curve, scoring=scoring)
    far = {"kernel": "linear", "fit_intercept": True, "peer": kc.KernelRidge}
    compare(curve[0] + 1e7, curve[1], scoring=lambda m, X, y: m.score(X, y) + m.intercept_, **far)


def test_matrix_larger_than_the_cache():
    X = np.random.default_rng(0).normal(size=(600, 3))
    compare(X, np.sin(X[:, 0]), cache_size=0.5)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_leave_one_out_equals_refitting(curve, fit_intercept, weighted):
    X, y = curve[0][:25], np.c_[curve[1], curve[1] ** 2][:25] + 3
    weights = np.arange(25) % 3 * 0.7 if weighted else None
    search = kc.KernelRidgeCV(
        alphas=ALPHAS,
        gammas=[0.3],
        cv="loo",
        fit_intercept=fit_intercept,
        scoring=lambda model, X, y: r2_score(y, model.predict(X)),  # sees rows of no weight too
    ).fit(X, y, weights)
    for alpha, score in zip(ALPHAS, search.cv_results_["mean_test_score"], strict=True):
        model = kc.KernelRidge(alpha, kernel="rbf", gamma=0.3, fit_intercept=fit_intercept)
        params = {"sample_weight": weights} if weighted else {}
        predictions = ms.cross_val_predict(model, X, y, cv=ms.LeaveOneOut(), params=params)
        assert score == pytest.approx(r2_score(y, predictions), abs=1e-9)


def test_leave_one_out_as_a_splitter(curve):
    X, y = (part[:20] for part in curve)
    compare(X, y, cv=ms.LeaveOneOut(), scoring="neg_mean_squared_error")
    compare(
        rbf_kernel(X),
        y,
        cv=ms.LeaveOneOut(),
        scoring="neg_mean_absolute_error",
        kernel="precomputed",
    )


def test_leave_one_out_ranks_a_singular_system_last(curve):
    with pytest.warns(UserWarning, match="1 of 2 points of the grid scored NaN"):
        search = kc.KernelRidgeCV(alphas=[0, 1], kernel="linear", cv="loo").fit(*curve)
    assert search.best_params_ == {"alpha": 1}


def test_leave_one_out_refuses_what_cannot_fit(curve):
    with pytest.raises(MemoryError, match="needs a cache_size of 1 MB"):
        kc.KernelRidgeCV(cv="loo", cache_size=0.1).fit(*curve)
    with pytest.raises(MemoryError, match="Use folds"):
        kc.KernelRidgeCV(cv="loo").fit(np.zeros((10**6, 1)), np.zeros(10**6))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_leave_one_out_answers_a_scorer_only_about_its_rows():
    X = np.random.default_rng(0).normal(size=(40, 3))
    search = kc.KernelRidgeCV(alphas=2, gammas=2, cv="loo")
    expected = search.fit(X, X[:, 0]).best_score_
    search.set_params(scoring=lambda model, X, y: model.score(X, y))
    assert search.fit(X, X[:, 0]).best_score_ == expected
    search.set_params(scoring=lambda model, X, y: model.predict(X[:10]).mean())
    with pytest.raises(ValueError, match="only for the X that the scorer is given"):
        search.fit(X, X[:, 0])


def test_leave_one_out_warns_that_it_ignores_groups():
    X = np.random.default_rng(0).normal(size=(40, 3))
    with pytest.warns(UserWarning, match="LeaveOneGroupOut"):
        kc.KernelRidgeCV(alphas=1, gammas=1, cv="loo").fit(X, X[:, 0], groups=np.arange(40) // 4)
