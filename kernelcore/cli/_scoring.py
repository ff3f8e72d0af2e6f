"""Predictions and scores by LIBSVM's rules."""

from typing import NamedTuple

import numpy as np

from kernelcore._solve.arrays import Doubles, Indices, Matrix, row_count
from kernelcore._solve.resources import thread_count
from kernelcore._solve.svm.calibration import sigmoid
from kernelcore._solve.svm.model import Model
from kernelcore._solve.svm.pairs import pair_classes
from kernelcore.io._model_file import N_MARKS, REGRESSORS

LAPLACE_LINES = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="
)
_ENTRIES_AT_ONCE = 2**20


class Predictor(NamedTuple):
    svm_type: str
    model: Model
    labels: Indices | None = None
    calibration: Doubles | None = None  # as in ModelFile

    def scores(self, X: Matrix) -> Doubles:
        return self.model.expansion().scores(X, thread_count(None))

    def predict(self, X: Matrix) -> Doubles:
        if self.svm_type in REGRESSORS:
            return self.scores(X)[:, 0]
        labels = self._outcomes()
        if len(labels) == 1:
            return labels.repeat(row_count(X))
        return labels[self.model.expansion().winners(X, len(labels), thread_count(None))]

    def with_probabilities(self, X: Matrix) -> tuple[Doubles, Doubles]:
        """The predictions, which for a classifier are the likeliest classes, and the odds."""
        labels = self._outcomes()
        assert self.calibration is not None
        if len(labels) == 1:
            return self.predict(X), np.ones((row_count(X), 1))
        if self.labels is None:
            scores = self.scores(X)[:, 0]
            normal = np.clip(self.calibration.searchsorted(scores, "right") / N_MARKS, 0.001, 0.999)
            return np.where(scores > 0, 1.0, -1.0), np.column_stack([normal, 1 - normal])
        step, parts = max(1, _ENTRIES_AT_ONCE // len(labels) ** 2), []
        for start in range(0, row_count(X), step):
            pairwise = sigmoid(self.scores(X[start : start + step]), *self.calibration)
            parts.append(_coupled(np.clip(pairwise, 1e-7, 1 - 1e-7), len(labels)))
        probabilities = np.concatenate(parts)
        return labels[probabilities.argmax(axis=1)], probabilities

    def _outcomes(self) -> Doubles:
        return np.array([1, -1] if self.labels is None else self.labels, dtype=np.float64)


def _coupled(pairwise: Doubles, k: int) -> Doubles:
    """Algorithm 2 of Wu, Lin and Weng (2004), stopped where LIBSVM stops it.

    The estimators solve the same problem exactly, which differs in the third decimal. A
    deployed model's output should not change with the program that reads it.
    """
    if k == 2:
        return np.hstack([pairwise, 1 - pairwise])
    earlier, later = pair_classes(k).T
    wins = np.zeros((len(pairwise), k, k))
    wins[:, earlier, later], wins[:, later, earlier] = pairwise, 1 - pairwise
    form = -wins * wins.transpose(0, 2, 1)
    np.einsum("rii->ri", form)[...] = np.einsum("rji,rji->ri", wins, wins)
    result = np.full((len(wins), k), 1 / k)
    rows = np.arange(len(wins))
    for _ in range(max(100, k)):
        slope = np.einsum("rij,rj->ri", form, result[rows])
        value = np.einsum("ri,ri->r", slope, result[rows])
        going = np.abs(slope - value[:, None]).max(axis=1) >= 0.005 / k
        if not going.any():
            break
        rows, form, slope = rows[going], form[going], slope[going]
        p = result[rows]
        for t in range(k):
            step = (np.einsum("ri,ri->r", slope, p) - slope[:, t]) / form[:, t, t]
            p[:, t] += step
            p /= 1 + step[:, None]
            slope = (slope + step[:, None] * form[:, t]) / (1 + step[:, None])
        result[rows] = p
    return result


def regression_scores(predicted: Doubles, y: Doubles) -> tuple[float, float]:
    """The mean squared error, and the squared correlation, which is NaN for a constant."""
    with np.errstate(all="ignore"):
        a, b = predicted - predicted.mean(), y - y.mean()
        varies = np.ptp(predicted) > 0 and np.ptp(y) > 0
        correlation = (a * b).sum() ** 2 / ((a * a).sum() * (b * b).sum()) if varies else np.nan
        return float(np.mean((predicted - y) ** 2)), float(correlation)
