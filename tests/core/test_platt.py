import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn import svm
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from kernelcore import SVC
from kernelcore._core.platt import fit_sigmoids
from kernelcore._solve.svm.calibration import stratified_folds


def cross_entropy(line, scores, signs, weights):
    positive, negative = weights[signs > 0].sum(), weights[signs < 0].sum()
    targets = np.where(signs > 0, (positive + 1) / (positive + 2), 1 / (negative + 2))
    z = line[0] * scores + line[1]
    return weights @ (np.logaddexp(0, z) - (1 - targets) * z)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("signal", [-1, 0.3, 30])
def test_each_run_gets_the_best_rising_sigmoid(seed, signal):
    rng = np.random.default_rng(seed)
    starts = np.array([0, 7, 60, 300])
    signs, weights = rng.choice([-1.0, 1.0], 300), rng.uniform(0.1, 3, 300)
    scores = signal * signs + rng.normal(size=300)
    lines = fit_sigmoids(starts, scores, signs, weights).T
    for line, start, stop in zip(lines, starts, starts[1:], strict=False):
        run = scores[start:stop], signs[start:stop], weights[start:stop]
        best = minimize(cross_entropy, [0, 0], run, bounds=[(None, 0), (None, None)], tol=1e-12)
        assert line[0] <= 0
        assert cross_entropy(line, *run) == pytest.approx(best.fun, rel=1e-7)


def test_equal_scores_give_the_smoothed_share_of_positives():
    signs = np.array([1.0, 1, 1, -1])
    slope, offset = fit_sigmoids(np.array([0, 4]), np.full(4, 0.1), signs, np.ones(4))[:, 0]
    assert slope == 0
    assert 1 / (1 + np.exp(offset)) == pytest.approx((3 * 4 / 5 + 1 / 3) / 4)


def test_a_fit_calibrates_on_its_held_out_scores():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], [200, 6])
    X = rng.normal(size=(206, 3)) + 2 * y[:, None]
    folds = PredefinedSplit(stratified_folds(y, 5, np.random.RandomState(0).randint(2**31 - 1)))
    model = SVC(C=10, gamma=0.3, tol=1e-6, probability=True, random_state=0).fit(X, y)
    peer = svm.SVC(C=10, gamma=0.3, tol=1e-6)
    scores = -cross_val_predict(peer, X, y, cv=folds, method="decision_function")
    best = minimize(cross_entropy, [0, 0], (scores, 1 - 2.0 * y, np.ones(len(y))))
    assert [model.probA_[0], model.probB_[0]] == pytest.approx(best.x, abs=1e-3)
