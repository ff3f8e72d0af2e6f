"""A weight of k is k copies of its row, and a weight of zero is no row at all."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracles import dense, naive_kernel
from svm_cases import (
    assert_optimal,
    every_classifier,
    every_estimator,
    every_form,
    in_form,
    problem,
    scores,
)

from kernelcore import SVC, NuSVC, OneClassSVM


@every_estimator
@every_form
def test_weights_equal_copies(Estimator, form):
    X, y = problem(Estimator, classes=3)
    counts, results = np.arange(60) % 4, []
    for rows, weights in (np.arange(60), counts), (np.arange(60).repeat(counts), None):
        own, convert = in_form(form, X[rows], gamma="scale" if form in ("dense", "sparse") else 1)
        model = Estimator(**own, tol=1e-8).fit(convert(X[rows]), y[rows], sample_weight=weights)
        results.append(scores(model, convert(X)))
    assert_allclose(*results, atol=1e-5)


@every_classifier
def test_balanced_classes_count_weights_as_copies(Estimator):
    X, y = problem(Estimator, classes=3)
    counts = np.arange(60) % 3 * (1 + y)
    weighted = Estimator(class_weight="balanced", tol=1e-8).fit(X, y, counts)
    copied = Estimator(class_weight="balanced", tol=1e-8).fit(X.repeat(counts, 0), y.repeat(counts))
    assert_allclose(weighted.class_weight_, copied.class_weight_)
    assert_allclose(scores(weighted, X), scores(copied, X), atol=1e-5)


@every_classifier
@every_form
def test_class_weight_is_a_factor_on_sample_weight(Estimator, form):
    X, y = problem(Estimator)
    own, convert = in_form(form, X)
    by_class = Estimator(**own, class_weight={1: 2.5}).fit(convert(X), y)
    by_row = Estimator(**own).fit(convert(X), y, 1 + 1.5 * y)
    assert_optimal(by_class, naive_kernel(X, X, gamma=0.5), y)
    assert_array_equal(dense(by_class.dual_coef_), dense(by_row.dual_coef_))


@every_estimator
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("absent", "size"), [(1, 1e8), (1, 1e200), (100, 1e12)])
def test_rows_of_weight_zero_leave_no_trace(Estimator, kernel, convert, absent, size):
    X, y = problem(Estimator)
    X += 1
    padded, weights = np.r_[np.full((absent, 4), size), X], np.r_[np.zeros(absent), np.ones(60)]
    given = {"kernel": kernel, "tol": 1e-8} | ({"nu": 0.7} if hasattr(Estimator(), "nu") else {})
    model = Estimator(**given).fit(convert(padded), np.r_[np.full(absent, 7), y], weights)
    assert_array_equal(dense(model.support_vectors_), padded[model.support_])
    assert model.support_.min() >= absent
    assert_allclose(scores(model, X), scores(Estimator(**given).fit(X, y), X), atol=1e-4)


@every_classifier
@every_form
@pytest.mark.parametrize("gone", range(3))
def test_a_class_of_weight_zero_is_absent(Estimator, form, gone):
    X, y = problem(Estimator, classes=3)
    own, convert = in_form(form, X)
    model = Estimator(**own, probability=True, tol=1e-8).fit(convert(X), y, y != gone)
    without = Estimator(gamma=0.5, tol=1e-8).fit(X[y != gone], y[y != gone])
    assert_array_equal(model.classes_, without.classes_)
    assert_array_equal(model.predict(convert(X)), without.predict(X))
    assert model.predict_proba(convert(X)).shape == (60, 2)


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
@pytest.mark.parametrize("gone", [[0], [1], [3], [0, 2]])
def test_a_class_weight_of_zero_is_never_predicted(multi_class, gone):
    X, y = problem(SVC, 80, classes=4)
    given = {"multi_class": multi_class, "tol": 1e-8, "probability": True, "random_state": 0}
    model = SVC(**given, gamma=0.5, class_weight=dict.fromkeys(gone, 0)).fit(X, y)
    kept = ~np.isin(y, gone)
    without = SVC(**given, gamma=0.5).fit(X[kept], y[kept])
    assert_array_equal(model.predict(X), without.predict(X))
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)] == gone[0], False)


@pytest.mark.parametrize("form", ["precomputed", "callable"])
def test_rows_of_weight_zero_do_not_move_a_one_class_boundary(form):
    X = np.r_[np.full((1, 4), 1e8), problem(OneClassSVM)[0] + 1]
    own, convert = in_form(form, X, kernel="linear")
    model = OneClassSVM(**own, tol=1e-8).fit(convert(X), sample_weight=np.arange(61) > 0)
    assert_allclose(model.offset_, OneClassSVM(kernel="linear", tol=1e-8).fit(X[1:]).offset_, 1e-6)


def test_class_weight_may_name_a_class_that_sample_weight_removes():
    X, y = problem(SVC, classes=3)
    assert_array_equal(SVC(class_weight={0: 5}).fit(X, y, y > 0).class_weight_, [1, 1])


@every_estimator
@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (np.r_[np.nan, np.ones(59)], "NaN"),
        (np.r_[np.inf, np.ones(59)], "infinity"),
        (np.r_[1, -2, np.ones(58)], "negative in row 1"),
        (np.zeros(60), "zero"),
        (np.ones(59), "shape"),
        (np.ones((60, 2)), "shape"),
        (np.full(60, 1e308), "sum"),
        (np.full(60, 1j), "omplex"),
    ],
)
def test_bad_weights_are_refused(Estimator, weights, cause):
    with pytest.raises(ValueError, match=cause):
        Estimator().fit(*problem(Estimator), sample_weight=weights)


@every_classifier
@pytest.mark.parametrize("class_weight", [{0: -1}, {0: np.nan}, {0: 0}, {7: 1}, "even", [1, 2]])
def test_bad_class_weights_are_refused(Estimator, class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        Estimator(class_weight=class_weight).fit(*problem(Estimator))


def test_an_infeasible_nu_gives_the_largest_feasible():
    X, y = problem(NuSVC)
    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.2,"):
        NuSVC(class_weight={0: 9}).fit(X, y)
    model = NuSVC(nu=0.2, gamma=0.5, class_weight={0: 9}).fit(X, y)
    assert_optimal(model, naive_kernel(X, X, gamma=0.5), y)
