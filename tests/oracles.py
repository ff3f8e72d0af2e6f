"""Slow, plain references that share no code with the package: kernels, and the SVMs' KKT rules."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp


def dense(X):
    return X.toarray() if sp.issparse(X) else np.asarray(X, dtype=float)


def _ratio(top, bottom, where_zero=0.0):
    return np.divide(top, bottom, out=np.full(top.shape, where_zero), where=bottom != 0)


def naive_kernel(A, B, kernel="rbf", gamma=1.0, degree=3, coef0=0.0):
    """The kernel matrix, straight from each definition."""
    A, B = dense(A), dense(B)
    if kernel in ("rbf", "laplacian", "chi2", "additive_chi2"):
        distance = np.zeros((len(A), len(B)))
        for a, b in zip(A.T, B.T, strict=True):
            apart = a[:, None] - b
            if kernel.endswith("chi2"):
                distance += _ratio(apart**2, a[:, None] + b)
            else:
                distance += apart**2 if kernel == "rbf" else np.abs(apart)
        return -distance if kernel == "additive_chi2" else np.exp(-gamma * distance)
    dots, left, right = A @ B.T, (A**2).sum(axis=1)[:, None], (B**2).sum(axis=1)
    return {
        "linear": lambda: dots,
        "poly": lambda: (gamma * dots + coef0) ** degree,
        "sigmoid": lambda: np.tanh(gamma * dots + coef0),
        "cosine": lambda: _ratio(dots, np.sqrt(left * right)),
        "tanimoto": lambda: _ratio(dots, left + right - dots, 1.0),
    }[kernel]()


class Audit(NamedTuple):
    """A fitted model's standing in its dual, on the scale of LIBSVM's stopping rule."""

    gap: float  # the worst violating pair, over all binary problems
    objective: float  # summed over them
    infeasibility: float  # the worst breach of a bound or a sum, relative to the coefficients
    intercept_error: float  # how far an intercept lies outside what the multipliers allow


def _span(slope, value, low, high):
    """The least slope among variables that can rise, and the greatest among those that can fall."""
    slack = 1e-11 * np.abs(value)
    rises, falls = value < high - slack, value > low + slack
    return slope[rises].min(initial=np.inf), slope[falls].max(initial=-np.inf)


def _one_sum(slope, value, low, high, total, intercept, objective):
    """The audit of a problem with one equality, whose multiplier is minus the intercept."""
    least, greatest = _span(slope, value, low, high)
    breach = max((low - value).max(), (value - high).max(), abs(value.sum() - total))
    error = max(0.0, -intercept - least, greatest + intercept)
    size = max(np.abs(value).sum(), 1e-300)
    return Audit(max(greatest - least, 0.0), objective, breach / size, error)


def _c_classifier(K, coef, intercept, signs, bounds):
    scores = K @ coef
    low, high = np.minimum(signs * bounds, 0), np.maximum(signs * bounds, 0)
    objective = coef @ scores / 2 - signs @ coef
    return _one_sum(scores - signs, coef, low, high, 0, intercept, objective)


def _nu_classifier(K, coef, intercept, signs, weights, nu):
    """The stored coefficients are the dual's, divided by the margin."""
    mass = nu * weights.sum()
    margin = mass / np.abs(coef).sum()
    alpha, slope = signs * coef * margin, signs * (K @ coef) * margin
    sides = [
        _one_sum(slope[own], alpha[own], 0, weights[own], mass / 2, (s * intercept - 1) * margin, 0)
        for s, own in ((1, signs > 0), (-1, signs < 0))
    ]
    return Audit(*np.max(sides, axis=0))._replace(objective=alpha @ slope / 2)


def _epsilon_regressor(K, coef, intercept, y, bounds, epsilon):
    residual, zeros = K @ coef - y, np.zeros(len(y))
    return _one_sum(
        np.r_[residual + epsilon, residual - epsilon],
        np.r_[np.maximum(coef, 0), np.minimum(coef, 0)],
        np.r_[zeros, -bounds],
        np.r_[bounds, zeros],
        0,
        intercept,
        coef @ (residual - y) / 2 + epsilon * np.abs(coef).sum(),
    )


def _nu_regressor(K, coef, intercept, y, bounds, nu):
    """The coefficients' two signs each keep their own sum, and straddle the intercept."""
    residual, mass = K @ coef - y, nu * bounds.sum()
    result = _epsilon_regressor(K, coef, intercept, y, bounds, 0.0)
    # With mass to spare the tube has no width; the signs then cancel, which hides their gaps.
    gap, error = result.gap / 2, result.intercept_error
    if np.abs(coef).sum() > mass * (1 - 1e-9):
        above = _span(residual, np.maximum(coef, 0), 0, bounds)
        below = _span(residual, np.minimum(coef, 0), -bounds, 0)
        gap = max(0.0, above[1] - above[0], below[1] - below[0])
        error = max(0.0, -intercept - (above[0] + below[0]) / 2)
        error = max(error, intercept + (above[1] + below[1]) / 2)
    excess = np.abs(coef).sum() / mass - 1
    return Audit(gap, coef @ (residual - y) / 2, max(result.infeasibility, excess), error)


def coefficients_by_row(model, n_rows):
    spread = np.zeros((model.dual_coef_.shape[0], n_rows))
    spread[:, model.support_] = dense(model.dual_coef_)
    return spread


def _binary_problems(model, coef, y, present):
    """Each problem's rows, coefficients, intercept and signs."""
    members = [present & (y == label) for label in model.classes_]
    if len(members) == 2 or getattr(model, "multi_class", "ovo") == "ovr":
        for k, own in enumerate(members[1:] if len(members) == 2 else members):
            yield present, coef[k], model.intercept_[k], np.where(own, 1.0, -1.0)
        return
    for k, (i, j) in enumerate(combinations(range(len(members)), 2)):
        both = np.where(members[i], coef[j - 1], coef[i])
        yield members[i] | members[j], both, model.intercept_[k], np.where(members[i], 1.0, -1.0)


def audit(model, K, y=None, sample_weight=None):
    """Check any of the five SVMs, ours or scikit-learn's, from its public attributes alone."""
    kind, y = type(model).__name__, np.asarray(y)
    weights = np.ones(len(K)) if sample_weight is None else np.array(sample_weight, dtype=float)
    coef = coefficients_by_row(model, len(K))
    if kind == "OneClassSVM":
        scores, mass = K @ coef[0], model.nu * weights.sum()
        return _one_sum(scores, coef[0], 0, weights, mass, -model.offset_[0], coef[0] @ scores / 2)
    if kind.endswith("SVC"):
        for label, factor in zip(model.classes_, model.class_weight_, strict=True):
            weights[y == label] *= factor
    bounds = np.where(weights > 0, 1.0 if kind == "NuSVC" else model.C, 0) * weights
    if kind == "SVR":
        return _epsilon_regressor(K, coef[0], model.intercept_[0], y, bounds, model.epsilon)
    if kind == "NuSVR":
        return _nu_regressor(K, coef[0], model.intercept_[0], y, bounds, model.nu)
    parts = []
    for rows, values, intercept, signs in _binary_problems(model, coef, y, weights > 0):
        problem = K[np.ix_(rows, rows)], values[rows], intercept, signs[rows], bounds[rows]
        is_nu = kind == "NuSVC"
        parts.append(_nu_classifier(*problem, model.nu) if is_nu else _c_classifier(*problem))
    return Audit(*np.max(parts, axis=0))._replace(objective=sum(part.objective for part in parts))
