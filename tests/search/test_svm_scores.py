"""SVCCV and SVRCV against GridSearchCV over scikit-learn's estimators."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as ms
from sklearn import svm
from sklearn.metrics import f1_score, hinge_loss, make_scorer
from sklearn.metrics.pairwise import rbf_kernel

import kernelcore as kc

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
AXES = {"Cs": "C", "gammas": "gamma", "epsilons": "epsilon"}


def compare(X, y, *, cv=3, scoring=None, fit=None, peer=None, atol=0.002, **params):
    regression = y.dtype.kind == "f"
    params = {"Cs": [0.3, 30], "gammas": [0.05, 0.5], "tol": 1e-5, **params}
    if regression:
        params["epsilons"] = [0.0, 0.2]
    search = kc.SVRCV if regression else kc.SVCCV
    ours = search(cv=cv, scoring=scoring, **params).fit(X, y, **fit or {})
    grid = {AXES[name]: params.pop(name) for name in AXES if name in params}
    if "gamma" not in ours.best_params_:
        del grid["gamma"]
    estimator = (peer or (svm.SVR if regression else svm.SVC))(**params)
    theirs = ms.GridSearchCV(estimator, grid, cv=cv, scoring=scoring, error_score="raise")
    theirs.fit(X, y, **fit or {})
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key in ours.cv_results_:
        if key.endswith("_test_score") and key != "rank_test_score":
            assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], 0, atol, err_msg=key)
    return ours, theirs


@pytest.mark.parametrize("n_classes", [2, 4])
def test_results_and_refit(labelled, n_classes):
    X, y = labelled(n_classes, 400)
    y = np.array(list("dcba"))[y]
    ours, theirs = compare(X, y, Cs=[10, 0.1, 1000, 1, 10], cv=5)
    assert ours.best_params_ == theirs.best_params_
    assert (ours.best_index_, ours.n_splits_) == (theirs.best_index_, 5)
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    assert ours.score(X, y) == theirs.score(X, y)


SPLITTERS = [
    ms.KFold(3, shuffle=True, random_state=0),
    ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    ms.ShuffleSplit(3, train_size=0.4, test_size=0.3, random_state=0),
    ms.TimeSeriesSplit(3, gap=5),
    ms.GroupKFold(3),
    ms.LeaveOneGroupOut(),
    ms.PredefinedSplit(np.arange(120) % 3 - 1),
    [(np.random.default_rng(0).integers(120, size=120), np.arange(50))],  # repeats and overlap
    [(np.arange(120) < 80, np.arange(120) >= 80)],
]


@pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
def test_splitters(labelled, curve, cv):
    for X, y in labelled(2, 120), labelled(3, 120), curve:
        compare(X, y, cv=cv, fit={"groups": np.arange(120) % 4}, gammas=[0.3])


def test_leave_one_out(labelled):
    compare(*labelled(3, 30), cv=ms.LeaveOneOut(), gammas=[0.3])


def test_a_fold_may_lack_classes(labelled):
    X, y = labelled(4)
    order = np.argsort(y, kind="stable")
    compare(X[order], y[order], cv=ms.KFold(3), class_weight="balanced", Cs=[3, 30])


def support_share(estimator, X, y):
    return estimator.score(X, y) - 1e-4 * len(estimator.support_)


@pytest.mark.parametrize(
    ("n_classes", "scoring"),
    [
        (2, "roc_auc"),
        (2, "average_precision"),
        (2, make_scorer(f1_score, pos_label=0)),
        (2, make_scorer(hinge_loss, response_method=("predict_proba", "decision_function"))),
        (2, support_share),
        (3, "f1_macro"),
        (3, "top_k_accuracy"),
        (3, support_share),
        (None, "neg_max_error"),
        (None, support_share),
    ],
)
def test_scorers(labelled, curve, n_classes, scoring):
    compare(*(labelled(n_classes) if n_classes else curve), scoring=scoring)


def test_a_scorer_gets_the_data_frame(labelled):
    X, y = labelled()

    def scoring(estimator, X, y):
        return np.mean((estimator.predict(X) == y)[X["a"] > 0])

    compare(pd.DataFrame(X, columns=list("abcde")), pd.Series(y), scoring=scoring)


@pytest.mark.parametrize("scoring", [None, make_scorer(lambda y, p: -np.abs(y - p).mean())])
@pytest.mark.usefixtures("weighted_grid_search")
def test_sample_weights(labelled, curve, scoring):
    weights = np.random.default_rng(0).uniform(0.1, 3, 120)
    for X, y in labelled(2, 120), labelled(3, 120), curve:
        compare(X, y, fit={"sample_weight": weights}, scoring=scoring)


@pytest.mark.usefixtures("weighted_grid_search")
def test_zero_weights_and_balance(labelled, curve):
    fit = {"sample_weight": np.arange(120) % 4 * 1.0}
    compare(*curve, fit=fit, peer=kc.SVR)
    for n_classes in 2, 3:
        compare(*labelled(n_classes, 120), fit=fit, peer=kc.SVC, class_weight="balanced")


@pytest.mark.parametrize("class_weight", ["balanced", {0: 5.0}])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_class_weights_follow_each_fold(labelled, n_classes, class_weight):
    cv = ms.ShuffleSplit(3, train_size=0.3, random_state=0)
    # At a smaller C every multiplier is on its bound, and the intercept is not unique.
    compare(*labelled(n_classes), cv=cv, class_weight=class_weight, Cs=[3, 30])


@pytest.mark.parametrize(
    "kernel", ["linear", "poly", "sparse", "precomputed", lambda A, B: rbf_kernel(A, B, 0.2)]
)
def test_kernels_and_inputs(labelled, curve, kernel):
    for X, y in labelled(2), labelled(3), curve:
        if kernel == "sparse":
            compare(sp.csr_matrix(np.maximum(X, 0)), y, gammas=["scale", "auto", 0.5])
        else:
            X = rbf_kernel(X) if kernel == "precomputed" else X
            compare(X, y, kernel=kernel, Cs=[0.1, 1], gammas=[0.2])


def test_a_callable_takes_any_objects():
    def shared_letters(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A], dtype=float)

    words = [a + b + c for a in "xyz" for b in "abcd" for c in "efg"]
    search = kc.SVCCV(kernel=shared_letters).fit(words, [word[0] for word in words])
    assert search.best_score_ == 1
    assert search.predict(["yh"]).tolist() == ["y"]


@pytest.mark.parametrize("cache_size", [0.02, 200])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_wide_data_with_and_without_room(labelled, n_classes, cache_size):
    compare(*labelled(n_classes, 150, 300), gammas=[1e-4, 3e-3], cache_size=cache_size)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities(labelled, n_classes):
    X, y = labelled(n_classes, 300)
    settings = {"probability": True, "random_state": 0, "gammas": [0.1], "peer": kc.SVC}
    ours, theirs = compare(X, y, scoring="neg_log_loss", **settings)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    assert not hasattr(kc.SVCCV(), "predict_proba")


def test_labels_and_scores_need_no_calibration(labelled, monkeypatch):
    monkeypatch.setattr(kc.SVC, "fit", lambda *arguments: pytest.fail("a separate fit"))
    for n_classes, scoring in (2, "roc_auc"), (3, "f1_macro"):
        search = kc.SVCCV(Cs=2, gammas=2, scoring=scoring, probability=True, refit=False)
        assert search.fit(*labelled(n_classes)).best_score_ > 0.4


def test_held_out_scores_stay_exact_at_a_large_c():
    """Single precision errs by about C / 10^6 here, and the chain would carry that along."""
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 2))
    y = X[:, 0] + random.normal(size=600)
    settings = {"Cs": [1e3, 1e6], "gammas": [1e-3], "cv": 5, "tol": 1e-3}
    compare(X, y, peer=kc.SVR, **settings)
    compare(X, y > 0, peer=kc.SVC, **settings)


def test_long_grids_are_cut_into_chains(labelled, curve, monkeypatch):
    monkeypatch.setattr("kernelcore._solve.svm.grid._CHAIN_VARIABLES", 600)
    monkeypatch.setattr("kernelcore._solve.svm.pairs._VARIABLES_AT_ONCE", 900)
    for X, y in labelled(2), labelled(4), curve:
        compare(X, y)


def mean_score(y, scores):
    return scores.mean()


@pytest.mark.parametrize("n_classes", [3, 4])
@pytest.mark.parametrize(
    "scoring",
    [
        lambda model, X, y: model.decision_function(X).mean() + model.classes_.sum(),
        make_scorer(mean_score, response_method="decision_function"),
    ],
)
def test_scorers_see_only_the_classes_of_the_fold(labelled, n_classes, scoring):
    X, y = labelled(n_classes, 120)
    cv = [(np.flatnonzero(y != absent), np.arange(len(y))) for absent in (0, 1, -1)]
    compare(X, y, cv=cv, scoring=scoring)


def test_class_weight_may_name_a_class_that_a_fold_lacks(labelled):
    X, y = labelled(3, 120)
    cv = [(np.flatnonzero(y != 0), np.arange(len(y)))]
    named, plain = (kc.SVCCV(cv=cv, class_weight=each).fit(X, y) for each in ({0: 5}, None))
    assert_array_equal(named.cv_results_["mean_test_score"], plain.cv_results_["mean_test_score"])


def test_scorers_get_pandas_input_as_it_was_given(labelled):
    X, y = labelled(2, 120)
    X, y = pd.DataFrame(X, np.arange(120) + 500), pd.Series(y, np.arange(120) + 500)
    compare(X, y, scoring=lambda model, X, y: model.score(X, y) + X[0].mean())
    compare(X, y, scoring=make_scorer(lambda y, labels: np.average(y == labels, weights=y.index)))


def test_a_scorer_of_probabilities_says_what_to_set(labelled):
    with pytest.raises(ValueError, match=r"needs predict_proba\. Set probability=True"):
        kc.SVCCV(scoring="neg_log_loss").fit(*labelled(2, 60))
