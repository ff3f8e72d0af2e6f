"""Labels, scores and probabilities, and that they agree with one another."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from svm_cases import every_classifier, every_estimator, every_form, in_form, problem, scores

from kernelcore import SVC, NuSVC, OneClassSVM
from kernelcore._solve.svm.calibration import couple, stratified_folds
from kernelcore._solve.svm.pairs import pair_classes


def labels_from_scores(model, X):
    if isinstance(model, OneClassSVM):
        return np.where(model.decision_function(X) >= 0, 1, -1)
    values = model.set_params(decision_function_shape="ovo").decision_function(X)
    if values.ndim == 1:
        return model.classes_[(values >= 0).astype(int)]
    winners = np.where(values > 0, *pair_classes(len(model.classes_)).T)
    return model.classes_[[np.bincount(row).argmax() for row in winners]]


def near_boundary(model, X, halvings):
    """Rows that close in on the boundary, from pairs of rows on its two sides."""
    labels = labels_from_scores(model, X)
    inside, outside = X[labels == labels[0]], X[labels != labels[0]]
    inside, outside = inside[: len(outside)], outside[: len(inside)]
    for _ in range(halvings):
        middle = (inside + outside) / 2
        within = (labels_from_scores(model, middle) == labels[0])[:, None]
        inside, outside = np.where(within, middle, inside), np.where(within, outside, middle)
    return np.r_[inside, outside]


@pytest.mark.parametrize(("Estimator", "classes"), [(SVC, 2), (NuSVC, 4), (OneClassSVM, 2)])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian", "linear"])
@pytest.mark.parametrize("halvings", [18, 24, 60])
@pytest.mark.parametrize("d", [4, 40])
def test_labels_follow_scores_right_up_to_the_boundary(Estimator, classes, kernel, halvings, d):
    X, y = problem(Estimator, 300, d, classes)
    X[:, :2] += 3
    model = Estimator(kernel=kernel, **({} if Estimator is SVC else {"nu": 0.8})).fit(X, y)
    close = near_boundary(model, X, halvings)
    for rows in np.r_[X, close], np.r_[X, close[:5]], sp.csr_array(np.r_[X, close]), close[:1]:
        assert_array_equal(model.predict(rows), labels_from_scores(model, rows))


@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian"])
@pytest.mark.parametrize("unit", [1e-30, 1e3, 1e12, 1e25, 1e60])
def test_labels_follow_scores_far_from_the_training_data(kernel, unit):
    X, y = problem(SVC, 200, classes=3)
    model = SVC(kernel=kernel).fit(X, y)
    assert_array_equal(model.predict(X * unit), labels_from_scores(model, X * unit))


@pytest.mark.parametrize("n", [1, 200])
def test_an_overflowing_kernel_is_an_error(n):
    X, y = problem(SVC, 200)
    model = SVC(kernel="poly").fit(X, y)
    for method in model.predict, model.decision_function:
        with pytest.raises(ValueError, match="overflow"):
            method(X[:n] * 1e150)


@every_estimator
@every_form
def test_a_score_does_not_depend_on_its_batch_and_changes_nothing(Estimator, form):
    X, y = problem(Estimator, 260, 30, classes=3)
    own, convert = in_form(form, X, gamma=0.1)
    model = Estimator(**own).fit(convert(X), y)
    before, whole = pickle.dumps(model), scores(model, convert(X))
    for n in 1, 8, 9, 129:
        assert_allclose(scores(model, convert(X[:n])), whole[:n], rtol=0, atol=1e-11)
    assert pickle.dumps(model) == before


@every_classifier
@pytest.mark.parametrize("given", [{}, {"break_ties": True}, {"decision_function_shape": "ovo"}])
def test_tied_votes_and_pair_order_are_scikit_learns(Estimator, given):
    X, y = problem(Estimator, 100, classes=5)
    y, new = np.random.default_rng(0).permutation(y), problem(Estimator, 500, seed=1)[0]
    ours = Estimator(**given, tol=1e-9).fit(X, y)
    theirs = getattr(sklearn.svm, Estimator.__name__)(**given, tol=1e-9).fit(X, y)
    assert_array_equal(ours.predict(new), theirs.predict(new))
    assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-3)


def test_memory_follows_the_result_with_a_thousand_classes():
    rng, y = np.random.default_rng(0), np.arange(1000)
    X = rng.normal(size=(1000, 5))
    model = SVC().fit(X, y)
    tracemalloc.start()
    try:
        assert_array_equal(model.predict(X[:200]), y[:200])
        assert model.decision_function(X[:200]).shape == (200, 1000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 80e6  # the pairs' scores would take 800 MB


@every_classifier
@every_form
@pytest.mark.parametrize(("classes", "multi_class"), [(2, "ovo"), (4, "ovo"), (3, "ovr")])
def test_probability_leaves_the_model_alone(Estimator, form, classes, multi_class):
    X, y = problem(Estimator, 120, classes=classes)
    own, convert = in_form(form, X)
    rows, given = convert(X), {**own, "multi_class": multi_class, "random_state": 0, "tol": 1e-7}
    model, again = (Estimator(**given, probability=True).fit(rows, y) for _ in range(2))
    p = model.predict_proba(rows)
    assert_allclose(p.sum(axis=1), 1)
    assert_array_equal(p, again.predict_proba(rows))
    assert_allclose(model.predict_log_proba(rows), np.log(p))
    assert_allclose(scores(model, rows), scores(Estimator(**given).fit(rows, y), rows), atol=1e-5)
    assert (p.argmax(axis=1) == model.predict(rows)).mean() > 0.7


@every_classifier
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_sigmoid_is_the_weighted_fit_to_held_out_scores(Estimator, kernel):
    X, y = problem(Estimator, 150)
    weights, given = 1.0 + np.arange(150) % 3, {"kernel": kernel, "gamma": 0.5, "tol": 1e-9}
    model = Estimator(**given, probability=True, random_state=0).fit(X + 5, y, weights)
    folds, held = stratified_folds(y, 5, np.random.RandomState(0).randint(2**31 - 1)), 0.0 * y
    for fold in range(5):
        out = folds == fold
        held[out] = scores(Estimator(**given).fit(X[~out], y[~out], weights[~out]), X[out])
    negative, positive = np.bincount(y, weights)
    targets = np.where(y, (positive + 1) / (positive + 2), 1 / (negative + 2))
    residual = weights * (targets - 1 / (1 + np.exp(model.probA_ * held - model.probB_)))
    assert_allclose([residual.sum(), residual @ held], 0, atol=1e-2)


@every_classifier
@pytest.mark.parametrize("seed", range(10))
def test_probability_never_falls_as_the_score_rises(Estimator, seed):
    X = np.random.default_rng(seed).normal(size=(4 + 2 * seed, 3))
    model = Estimator(probability=True, random_state=seed).fit(X, np.arange(len(X)) % 2)
    assert (np.diff(model.predict_proba(X)[scores(model, X).argsort(), 1]) >= -1e-12).all()


@every_classifier
@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
@pytest.mark.parametrize("y", [[0, 1], [0, 1, 2], [0, 1, 1, 1, 2, 2]])
def test_probability_with_classes_of_one_row(Estimator, multi_class, y):
    X = np.arange(len(y))[:, None]
    given = {"nu": 0.2} if Estimator is NuSVC else {}
    model = Estimator(**given, probability=True, multi_class=multi_class).fit(X, y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_coupling_recovers_consistent_probabilities():
    p = np.random.default_rng(0).dirichlet(np.ones(6), size=20)
    earlier, later = pair_classes(6).T
    assert_allclose(couple(p[:, earlier] / (p[:, earlier] + p[:, later]), 6), p, atol=1e-9)


def test_probability_must_be_asked_for_before_the_fit():
    X, y = problem(SVC)
    assert not hasattr(SVC(probability="deprecated").fit(X, y), "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        SVC().fit(X, y).set_params(probability=True).predict_proba(X)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("dual_coef_", lambda a: a[:, 1:]),
        ("dual_coef_", lambda a: a[1:]),
        ("dual_coef_", np.ravel),
        ("intercept_", lambda a: a[1:]),
        ("support_vectors_", lambda a: a[1:]),
        ("support_vectors_", lambda a: a[:, 1:]),
        ("n_support_", lambda a: a + 10**6),
        ("n_support_", lambda a: a + np.array([-1000, 1000, 0])),
        ("n_support_", lambda a: a + np.array([2**63 - 99, 2**63 - 99, 198])),
        ("classes_", lambda a: a[1:]),
        ("probA_", lambda a: a[1:]),
    ],
)
def test_attributes_that_do_not_fit_together_are_an_error(kernel, name, change):
    X, y = problem(SVC, classes=3)
    model = SVC(kernel=kernel, probability=True).fit(X, y)
    setattr(model, name, change(getattr(model, name)))
    with pytest.raises(ValueError, match="altered"):
        model.predict(X)


@pytest.mark.parametrize("shift", [-1000, 1000])
def test_precomputed_columns_out_of_range_are_an_error(shift):
    X, y = problem(SVC)
    model = SVC(kernel="precomputed").fit(X @ X.T, y)
    model.support_ += shift
    with pytest.raises(ValueError, match="altered"):
        model.predict(X @ X.T)


@pytest.mark.parametrize("Estimator", [SVC, OneClassSVM])
def test_edited_coefficients_take_effect(Estimator):
    X, y = problem(Estimator)
    model = Estimator().fit(X, y)
    before = scores(model, X)
    model.dual_coef_ *= 2
    model.intercept_ = list(2 * model.intercept_)
    assert_allclose(scores(model, X), 2 * before, atol=1e-12)


def test_a_pair_score_of_exactly_zero_counts_as_in_scikit_learn():
    X, y, far = np.array([[0.0], [1], [2]]), [0, 1, 2], [[50.0]]
    for break_ties in False, True:
        ours = SVC(gamma=1e3, break_ties=break_ties).fit(X, y)
        theirs = sklearn.svm.SVC(gamma=1e3, break_ties=break_ties).fit(X, y)
        assert_array_equal(ours.decision_function(far), theirs.decision_function(far))
        assert_array_equal(ours.predict(far), theirs.predict(far))


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("d", [4, 60])
def test_one_sparse_row_keeps_its_digits_beside_an_offset(kernel, d):
    X, y = problem(SVC, 100, d)
    X = sp.csr_array(X + 1e8 * np.eye(d)[1])
    model = SVC(kernel=kernel, gamma=0.1).fit(X, y)
    assert_allclose(scores(model, X[:1]), scores(model, X)[:1], atol=1e-10)
