"""The SVMs inside scikit-learn's tools and their neighbours."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from oracles import naive_kernel
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from svm_cases import every_estimator, every_form, in_form, problem, scores

from kernelcore import SVC, SVR, NuSVC, NuSVR, OneClassSVM

TIGHT = {"tol": 1e-12}  # the checks compare weights with copies to seven digits


def expected_failures(estimator):
    infeasible = {"check_class_weight_classifiers": "Its weights make nu infeasible."}
    return infeasible if isinstance(estimator, NuSVC) else {}


@pytest.mark.filterwarnings("ignore:The margin is no wider")  # some checks draw random labels
@parametrize_with_checks(
    [
        SVC(**TIGHT),
        SVC(**TIGHT, multi_class="ovr"),
        NuSVC(**TIGHT, nu=0.2),
        SVR(**TIGHT),
        NuSVR(**TIGHT),
        OneClassSVM(**TIGHT),
        SVC(kernel="precomputed", tol=1e-9),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda svm: make_pipeline(StandardScaler(), svm),
        CalibratedClassifierCV,
        OneVsRestClassifier,
    ],
)
def test_meta_estimators_get_what_libsvm_gives(wrap):
    X, y = problem(SVC, 90, classes=3)
    ours, theirs = (wrap(Model(tol=1e-8)).fit(X, y) for Model in (SVC, sklearn.svm.SVC))
    method = "predict_proba" if hasattr(ours, "predict_proba") else "decision_function"
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-4)


def test_a_grid_search_in_worker_processes():
    X, y = problem(SVC, 90, classes=3)
    grid = {"C": [0.1, 10], "gamma": [0.1, 1]}
    with joblib.parallel_config(max_nbytes=1):  # workers get read-only memory maps
        ours = GridSearchCV(SVC(tol=1e-8), grid, n_jobs=2, error_score="raise").fit(X, y)
    theirs = GridSearchCV(sklearn.svm.SVC(tol=1e-8), grid).fit(X, y)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize("probability", [False, True])
def test_bagging_with_a_class_that_some_bags_miss(probability):
    X, y = problem(SVC, 60)
    y[0] = -1
    svm = SVC(probability=probability)
    bag = BaggingClassifier(svm, random_state=0).fit(X, y)
    assert {len(member.classes_) for member in bag.estimators_} == {2, 3}
    assert bag.score(X, y) > 0.8


@pytest.mark.parametrize("Estimator", [SVC, NuSVC, SVR, NuSVR])
def test_cross_validation_slices_a_precomputed_kernel(Estimator):
    X, y = problem(Estimator)
    stored = cross_val_predict(Estimator(kernel="precomputed", tol=1e-8), naive_kernel(X, X), y)
    assert_allclose(stored, cross_val_predict(Estimator(gamma=1, tol=1e-8), X, y), atol=1e-5)


@pytest.mark.parametrize("Estimator", [SVC, OneClassSVM])
def test_a_decision_boundary_display(Estimator):
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    X, y = problem(Estimator, d=2)
    model = Estimator().fit(X, y)
    shown = DecisionBoundaryDisplay.from_estimator(model, X, grid_resolution=20, ax=axes)
    grid = np.c_[shown.xx0.ravel(), shown.xx1.ravel()]
    assert_array_equal(shown.response.ravel(), model.decision_function(grid))


def test_an_imbalanced_learn_pipeline():
    pytest.importorskip("imblearn")
    from imblearn.over_sampling import SMOTE, SVMSMOTE
    from imblearn.pipeline import make_pipeline

    X, y = problem(SVC, 160, classes=8)
    for sampler in SMOTE(random_state=0), SVMSMOTE(random_state=0, svm_estimator=SVC()):
        found = make_pipeline(sampler, SVC()).fit(X, y == 7).predict(X)
        assert found[y == 7].mean() > 0.8 > 0.3 > found[y < 7].mean()


@every_estimator
@every_form
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_pickles_and_memory_maps(Estimator, form, kernel, tmp_path):
    X, y = problem(Estimator, 150, 30, classes=3)
    own, convert = in_form(form, X, kernel=kernel)
    model = Estimator(**own, verbose=False, warm_start=True)
    model.set_params(**({"probability": True} if hasattr(model, "probability") else {}))
    rows = convert(X)
    joblib.dump(model.fit(rows, y), tmp_path / "model")
    for copy in pickle.loads(pickle.dumps(model)), joblib.load(tmp_path / "model", mmap_mode="r"):
        for method in "predict", "decision_function", "predict_proba":
            if hasattr(model, method):
                assert_array_equal(getattr(copy, method)(rows), getattr(model, method)(rows))
        assert copy.fit(rows, y).kkt_gap_ < model.tol


def is_plain(value):
    if isinstance(value, (tuple, dict)):
        return all(map(is_plain, value.values() if isinstance(value, dict) else value))
    if type(value) is np.ndarray:
        return value.dtype.kind != "O"
    return value is None or sp.issparse(value) or type(value) in (bool, int, float, str)


@every_estimator
@every_form
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_fitted_state_is_plain(Estimator, form, kernel):
    X, y = problem(Estimator, classes=3)
    own, convert = in_form(form, X + 1, kernel=kernel)
    state = vars(Estimator(**own).fit(convert(X + 1), y))
    odd = {name for name, value in state.items() if not is_plain(value)}
    assert odd == ({"kernel", "_kernel_function"} if form == "callable" else set())


@every_estimator
def test_feature_names_are_checked(Estimator):
    X, y = problem(Estimator)
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = Estimator().fit(frame, y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("badc")])
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(X)
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@every_estimator
def test_parameters_set_after_a_fit_wait_for_the_next(Estimator):
    X, y = problem(Estimator)
    model = Estimator(**getattr(sklearn.svm, Estimator.__name__)(kernel="poly").get_params())
    before = scores(model.fit(X, y), X)
    assert_array_equal(scores(model.set_params(kernel="rbf", gamma=9, degree=2), X), before)
