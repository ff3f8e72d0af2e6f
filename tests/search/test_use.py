"""The searches as estimators: default grids, warnings, errors, pipelines and pictures."""

import pickle
import warnings

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_digits, make_circles
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import kernelcore as kc
from kernelcore.plot import search_heatmap
from kernelcore.search import GridEdgeWarning

pytestmark = pytest.mark.filterwarnings("ignore::kernelcore.search.GridEdgeWarning")
SMALL = [
    kc.SVCCV(Cs=2, gammas=2, cv=2, tol=1e-10),
    kc.SVRCV(Cs=2, gammas=3, epsilons=1, cv=2, tol=1e-10),
    kc.KernelRidgeCV(alphas=2, gammas=3, cv=2),
    kc.KernelRidgeCV(alphas=2, gammas=3, cv="loo"),
]


@pytest.fixture(params=SMALL, ids=["svc", "svr", "ridge", "loo"])
def case(request, curve):
    X, y = curve
    return clone(request.param), X, y > 0 if is_classifier(request.param) else y


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_estimator_checks(case):
    check_estimator(case[0].set_params(n_jobs=1), on_skip=None)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1e5, 1e8)])
def test_default_grids_follow_the_data(curve, scale, offset):
    X, y = make_circles(200, noise=0.08, factor=0.5, random_state=0)
    assert kc.SVCCV().fit(X * scale + offset, y).best_score_ > 0.98
    X, y = curve[0] * scale + offset, curve[1] * scale
    assert kc.SVRCV().fit(X, y + offset).best_score_ > 0.93
    assert kc.KernelRidgeCV().fit(X, y).best_score_ > 0.93


@pytest.mark.parametrize("kernel", ["linear", "poly", "laplacian", "chi2", "cosine"])
def test_default_grids_suit_each_kernel(kernel):
    X, y = load_digits(n_class=3, return_X_y=True)
    assert kc.SVCCV(kernel=kernel, cv=3).fit(X[:150] * 1000, y[:150]).best_score_ > 0.93


def test_identical_rows_still_get_a_grid(case):
    search, X, y = case
    assert np.isfinite(search.fit(np.ones_like(X), y).best_score_)


def test_edge_warning(labelled):
    X, y = make_circles(100, noise=0.05, factor=0.3, random_state=0)
    with pytest.warns(GridEdgeWarning, match="gamma=1 is the largest tried") as caught:
        kc.SVCCV(Cs=[1], gammas=[1e-5, 1e-4, 1]).fit(X, y)
    assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        kc.SVCCV(Cs=[1, 10, 100], gammas=[1e-5, 1, 1e5]).fit(X, y)  # every C ties


def test_pipeline_nesting_and_pickle(case):
    search, X, y = case
    pipeline = make_pipeline(StandardScaler(), search.set_params(cv=GroupKFold(3)))
    pipeline.fit(X, y, **{f"{pipeline.steps[-1][0]}__groups": np.arange(120) % 5})
    assert_array_equal(pickle.loads(pickle.dumps(pipeline)).predict(X), pipeline.predict(X))
    assert cross_val_score(search.set_params(cv=2), X, y, cv=2).mean() > 0.7


def test_without_refit(case):
    search, X, y = case
    best = search.fit(X, y).best_params_
    assert search.set_params(refit=False).fit(X, y).best_params_ == best
    assert not hasattr(search, "best_estimator_")
    assert not hasattr(search, "predict")
    with pytest.raises(AttributeError, match="refit=True"):
        search.score(X, y)


def test_same_bits_again_and_same_scores_on_one_thread(case):
    search, X, y = case
    first, second, alone = (
        search.set_params(n_jobs=n_jobs).fit(X, y).cv_results_["mean_test_score"]
        for n_jobs in (2, 2, 1)
    )
    assert_array_equal(first, second)
    assert_allclose(first, alone, atol=1e-6)


def test_heatmap(case):
    search, X, y = case
    ax = search_heatmap(search.fit(X, y), Figure().subplots())
    assert {ax.get_xlabel(), ax.get_ylabel()} in ({"C", "gamma"}, {"alpha", "gamma"})
    assert ax.images[0].get_array().max() == search.best_score_


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"Cs": []}, "'Cs' parameter must be a count or a non-empty list"),
        ({"Cs": 1.0}, "'Cs' parameter must be a count"),
        ({"Cs": 0}, "'Cs' parameter must be an integer"),
        ({"Cs": [1, -1]}, "'Cs' parameter must be a number"),
        ({"gammas": [np.nan]}, "'gammas' parameter must be a number"),
        ({"gammas": ["wide"]}, "'gammas' parameter must be one of"),
        ({"cv": []}, "at least one split"),
        ({"cv": [([0, 1], [500])]}, "positions among the 150 rows"),
        ({"cv": KFold(2)}, "fold 0 hold only 1 class"),
        ({"scoring": ["accuracy", "f1"]}, "several metrics"),
        ({"scoring": lambda model, X, y: {"a": 1}}, "must return one number"),
        ({"scoring": lambda model, X, y: np.nan}, "Every point of the grid scored NaN"),
        ({"scoring": "neg_log_loss"}, "predict_proba"),
        ({"kernel": "precomputed"}, "square"),
        ({"class_weight": {0: 0}}, "positive for at least two classes"),
        ({"cache_size": -1}, "cache_size"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_settings_are_named_and_leave_the_last_fit(labelled, params, message):
    X, y = labelled()
    X, y = X[y.argsort()], np.sort(y)
    search = kc.SVCCV(Cs=1, gammas=1).fit(X, y)
    before = search.cv_results_
    with pytest.raises((ValueError, AttributeError), match=message):
        search.set_params(**params).fit(X, y)
    assert search.cv_results_ is before


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("outlier", [1e9, 1e15])
def test_a_far_outlier_leaves_the_default_gammas_alone(labelled, kernel, outlier):
    X, y = labelled(2, 120)
    spoilt = X.copy()
    spoilt[3, 0] = outlier
    search = kc.SVCCV(Cs=1, gammas=1, kernel=kernel)
    clean, found = (search.fit(each, y).best_params_["gamma"] for each in (X, spoilt))
    assert found == pytest.approx(clean, rel=0.1)
