"""Large offsets and magnitudes, stalls, extreme parameters and degenerate models."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracles import audit, dense, naive_kernel
from sklearn.exceptions import ConvergenceWarning
from svm_cases import (
    assert_optimal,
    every_estimator,
    every_form,
    in_form,
    problem,
    scores,
)

from kernelcore import SVC, SVR, NuSVC, NuSVR, OneClassSVM

PATIENCE = {"max_time": 3}  # a stall fails with a warning, rather than hanging the tests


@every_estimator
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("offset", [2.0**14, 2.0**27, 2.0**27 * np.eye(30)[1]], ids=range(3))
def test_an_offset_changes_nothing(Estimator, kernel, convert, offset):
    if (Estimator, kernel) == (OneClassSVM, "linear"):
        pytest.skip("This model measures from the origin.")
    X, y = problem(Estimator, 150, 30)
    X = (X * 1024).round() / 1024  # so that adding the offset is exact
    given = {"kernel": kernel, "gamma": 0.1, "tol": 1e-7, **PATIENCE}
    near, far = Estimator(**given).fit(X, y), Estimator(**given).fit(convert(X + offset), y)
    for rows in X, X[:2]:
        assert_allclose(scores(far, convert(rows + offset)), scores(near, rows), atol=1e-4)


@pytest.mark.parametrize(("kernel", "width"), [("rbf", 2**19), ("rbf", 2**32), ("linear", 2**19)])
def test_an_offset_changes_nothing_in_very_wide_data(kernel, width):
    X, y = problem(SVC, 150, 30)
    S = sp.csr_array(X + 1e8 * np.eye(30)[1])
    indices = S.indices.astype(np.int64) * (width // 30)
    wide = sp.csr_array((S.data, indices, S.indptr), shape=(150, width))
    model = SVC(kernel=kernel, gamma=0.1, tol=1e-7, **PATIENCE)
    assert_allclose(scores(model.fit(wide, y), wide), scores(model.fit(X, y), X), atol=1e-4)


@every_estimator
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("unit", [1e-100, 1e-25, 1e25, 1e100])
def test_gamma_scale_makes_units_irrelevant(Estimator, convert, unit):
    X, y = problem(Estimator, 150, 30)
    plain, scaled = Estimator(tol=1e-7).fit(X, y), Estimator(tol=1e-7).fit(convert(X * unit), y)
    assert_allclose(scores(scaled, convert(X * unit)), scores(plain, X), atol=1e-4)
    assert_allclose(scaled.predict(convert(X * unit)), plain.predict(X), atol=1e-4)


@pytest.mark.parametrize("Estimator", [SVR, NuSVR])
def test_an_offset_in_the_targets_moves_only_the_intercept(Estimator):
    X, y = problem(Estimator)
    far = Estimator(tol=1e-5, **PATIENCE).fit(X, y + 1e9)
    assert_allclose(far.predict(X) - 1e9, Estimator(tol=1e-5).fit(X, y).predict(X), atol=1e-3)


@pytest.mark.parametrize("Estimator", [SVC, NuSVC])
@every_form
@pytest.mark.parametrize("big", [1e4, 5e4])
def test_two_points_lie_on_the_margins_beside_a_large_feature(Estimator, form, big):
    X = np.array([[big, 1], [big, 4]])
    own, convert = in_form(form, X, kernel="poly", degree=2)
    model = Estimator(**own, **PATIENCE).fit(convert(X), [0, 1])
    assert_allclose(model.decision_function(convert(X)), [-1, 1], atol=1e-2)


@pytest.mark.parametrize("Estimator", [SVC, NuSVC])
@every_form
def test_kernel_values_beyond_single_precision(Estimator, form):
    X, y = problem(Estimator, 140, 2)
    X = X / 10 + 4 * y[:, None] - 2
    own, convert = in_form(form, X, kernel="poly", degree=5, gamma=1e9)
    assert Estimator(**own, **PATIENCE).fit(convert(X), y).score(convert(X), y) == 1


@pytest.mark.parametrize("Estimator", [SVC, SVR, NuSVR])
@every_form
@pytest.mark.parametrize(
    ("kernel", "units", "C"),
    [
        ({"kernel": "linear"}, 1e3, 1),
        ({"kernel": "linear"}, [1e-2, 1, 1e2, 1e3], 10),
        ({"kernel": "poly", "degree": 5, "coef0": 1}, 2, 100),
        ({"kernel": "rbf", "gamma": 0.01}, 1, 1e7),
    ],
    ids=["large units", "mixed units", "high degree", "large C"],
)
def test_duals_on_which_plain_smo_crawls(Estimator, form, kernel, units, C):
    X, y = problem(Estimator, 120)
    own, convert = in_form(form, X * units, **kernel)
    model = Estimator(**own, C=C, **PATIENCE).fit(convert(X * units), y)
    assert_optimal(model, naive_kernel(X * units, X * units, **{"gamma": 0.5, **kernel}), y)


@every_estimator
@pytest.mark.filterwarnings("ignore:The margin is no wider")
@pytest.mark.parametrize("kind", ["symmetric noise", "negative definite", "zero"])
def test_indefinite_kernels_end_at_a_stationary_point(Estimator, kind):
    X, y = problem(Estimator, 100, 100)
    K = {"symmetric noise": X + X.T, "negative definite": -X @ X.T, "zero": 0 * X}[kind]
    model = Estimator(kernel="precomputed", **PATIENCE).fit(K, y)
    assert audit(model, K, y).gap < model.tol
    assert np.isfinite(scores(model, K)).all()


@every_form
def test_an_infinite_C_is_a_hard_margin(form):
    X, y = problem(SVC)
    own, convert = in_form(form, X)
    model = SVC(**own, C=np.inf, **PATIENCE).fit(convert(X), y)
    assert ((2 * y - 1) * model.decision_function(convert(X))).min() == pytest.approx(1, abs=1e-3)
    X, y = problem(SVR)
    model = SVR(**own, C=np.inf, **PATIENCE).fit(convert(X), y)
    assert np.abs(model.predict(convert(X)) - y).max() == pytest.approx(0.1, abs=1e-3)


@pytest.mark.parametrize("Estimator", [SVC, SVR])
@every_form
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_inseparable_data_with_an_infinite_C_is_reported(Estimator, form, kernel):
    X, y = problem(Estimator, 300, 2)
    if kernel == "rbf":
        X[y.argmin()] = X[y.argmax()]
    own, convert = in_form(form, X, kernel=kernel)
    with pytest.raises(ValueError, match="not separable"):
        Estimator(**own, C=np.inf, **PATIENCE).fit(convert(X), y)


@every_form
def test_nu_of_one_is_a_parzen_window(form):
    X, _ = problem(OneClassSVM)
    own, convert = in_form(form, X)
    weights = np.linspace(0.1, 3, 60)
    model = OneClassSVM(**own, nu=1).fit(convert(X), sample_weight=weights)
    assert_allclose(model.score_samples(convert(X)), naive_kernel(X, X, gamma=0.5) @ weights)


@pytest.mark.parametrize("Estimator", [NuSVC, OneClassSVM])
@every_form
@pytest.mark.parametrize("nu", [1e-6, 1e-12, 1e-40])
def test_a_tiny_nu_is_the_hard_margin_limit(Estimator, form, nu):
    X, y = problem(Estimator)
    own, convert = in_form(form, X)
    tiny = Estimator(**own, nu=nu, **PATIENCE).fit(convert(X), y)
    small = Estimator(gamma=0.5, nu=1e-3, tol=1e-8).fit(X, y)
    factor = 1 if Estimator is NuSVC else 1e-3 / nu / 0.06
    expected = scores(small, X) / (1 if Estimator is NuSVC else 0.06)
    assert_allclose(factor * scores(tiny, convert(X)), expected, atol=1e-2)
    assert_array_equal(tiny.predict(convert(X)), y if Estimator is NuSVC else 1)


@every_form
@pytest.mark.parametrize("nu", [0.01, 0.1, 0.5, 1])
def test_nu_bounds_the_share_of_outliers(form, nu):
    X, _ = problem(OneClassSVM, 200)
    own, convert = in_form(form, X)
    model = OneClassSVM(**own, nu=nu).fit(convert(X))
    assert (model.predict(convert(X)) < 0).mean() <= nu <= len(model.support_) / 200


@every_form
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize(("n", "value"), [(1, 0.3), (9, 0.0), (9, 0.1), (200, 1e3 / 3)])
def test_identical_rows_are_inliers(form, kernel, n, value):
    X = np.full((n, 3), value)
    own, convert = in_form(form, X, kernel=kernel)
    assert_array_equal(OneClassSVM(**own, nu=0.3).fit_predict(convert(X)), 1)


@pytest.mark.parametrize("value", [0, 0.1, 1e9 / 7])
def test_identical_rows_predict_the_majority(value):
    X, y = np.full((200, 3), value), np.arange(200) % 3 > 0
    assert SVC().fit(X, y).predict(X + 1e-3).all()
    assert SVC().fit(X, y)._gamma == 1


@every_form
def test_a_nu_classifier_without_a_margin_says_so(form):
    X = np.repeat(problem(NuSVC, 10)[0], 2, axis=0)
    own, convert = in_form(form, X)
    with pytest.warns(ConvergenceWarning, match="margin"):
        model = NuSVC(**own, **PATIENCE).fit(convert(X), np.arange(20) % 2)
    assert np.isfinite(model.decision_function(convert(X))).all()


@every_form
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_model_without_support_vectors_predicts_its_intercept(form, kernel):
    X, y = problem(SVR, 150)
    own, convert = in_form(form, X, kernel=kernel)
    model = SVR(**own, epsilon=100).fit(convert(X), y)
    assert dense(model.dual_coef_).shape == (1, 0)
    assert_allclose(model.predict(convert(X)), (y.min() + y.max()) / 2)
    assert_allclose(model.set_params(warm_start=True).fit(convert(X), y).intercept_, y.mean(), 0, 1)


@pytest.mark.parametrize("Estimator", [SVR, NuSVR])
@pytest.mark.parametrize("n", [1, 30])
def test_a_constant_target_is_predicted(Estimator, n):
    X, _ = problem(Estimator, n)
    assert_allclose(Estimator().fit(X, np.full(n, 3.0)).predict(X + 1), 3, atol=1e-3)


def test_a_tol_below_rounding_error_ends_with_a_warning():
    X, y = problem(SVC, 200)
    with pytest.warns(ConvergenceWarning, match="rounding"):
        model = SVC(tol=1e-300, **PATIENCE).fit(X, y)
    assert model.kkt_gap_ < 1e-10


@every_form
def test_a_far_inlier_does_not_move_a_one_class_boundary(form):
    X = np.r_[problem(OneClassSVM)[0] + 1, np.full((1, 4), 1e6)]
    own, convert = in_form(form, X, kernel="linear")
    model = OneClassSVM(**own).fit(convert(X))
    assert 60 not in model.support_
    assert np.count_nonzero(model.predict(convert(X)) < 0) in range(26, 31)
    assert audit(model, X @ X.T).intercept_error < 2 * model.tol


def test_a_nu_classifier_with_neither_gap_nor_margin_says_so():
    with pytest.warns(ConvergenceWarning, match="Raise nu"):
        NuSVC().fit([[0.0], [0], [0], [0]], [0, 1, 0, 1])


@every_estimator
@pytest.mark.parametrize("cache_size", ["auto", 0.01])
def test_wide_linear_problems_with_and_without_room_for_the_matrix(Estimator, cache_size):
    X, y = problem(Estimator, 80)
    X = X @ np.random.default_rng(1).normal(size=(4, 600)) / 30 + 0.5
    X += np.random.default_rng(2).normal(size=X.shape) / 30
    model = Estimator(kernel="linear", cache_size=cache_size, **PATIENCE).fit(X, y)
    assert_optimal(model, X @ X.T, y)
    expected = X @ X[model.support_].T @ model.dual_coef_[0] + model.intercept_
    np.testing.assert_allclose(scores(model, X), expected, atol=1e-8)


def test_a_callable_is_asked_for_little_over_half_of_the_matrix():
    X, y = problem(SVC, 1100)
    asked = []

    def kernel(A, B):
        asked.append(len(A) * len(B))
        return naive_kernel(A, B, kernel="rbf", gamma=0.5)

    model = SVC(kernel=kernel).fit(X, y)
    assert sum(asked) < 0.65 * len(X) ** 2
    assert_optimal(model, kernel(X, X), y)
    with pytest.raises(ValueError, match="not symmetric"):
        SVC(kernel=lambda A, B: A @ (B + 1).T).fit(X, y)
