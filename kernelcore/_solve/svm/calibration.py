"""From scores to probabilities: Platt's sigmoid, and pairwise coupling."""

import numpy as np
from numpy.typing import NDArray

from kernelcore._solve.arrays import Doubles, Indices
from kernelcore._solve.svm.pairs import pair_classes
from kernelcore._solve.svm.qp import Chains, Tasks

N_FOLDS = 5
_LEAST_PROBABILITY = 1e-7


def stratified_folds(codes: NDArray[np.integer], n_folds: int, seed: int) -> Indices:
    """Each row's fold: the rows of each class are shuffled, then dealt out in turn."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(codes >= 0))
    order = order[np.argsort(codes[order], kind="stable")]
    folds = np.full(len(codes), -1)
    folds[order] = np.arange(len(order)) % n_folds
    return folds


def sigmoid(scores: Doubles, slope: Doubles, offset: Doubles) -> Doubles:
    """P(positive) = 1 / (1 + exp(slope * score + offset)), with LIBSVM's signs."""
    return 1 / (1 + np.exp(np.minimum(slope * scores + offset, 700)))


def fit_sigmoids(tasks: Tasks, scores: Doubles, signs: Doubles, weights: Doubles) -> Doubles:
    """Return the slopes and offsets of greatest weighted likelihood, one of each per task.

    Targets are smoothed as in Platt (1999). The slope is held at or below zero, so that
    probability never falls as the score rises. All tasks take their Newton steps together.
    """
    each = Chains(tasks, 1)
    positive, negative = each.total(weights * (signs > 0)), each.total(weights * (signs < 0))
    targets = np.where(
        signs > 0, each.spread((positive + 1) / (positive + 2)), each.spread(1 / (negative + 2))
    )
    shares = weights / each.spread(np.maximum(positive + negative, 1e-300))
    # Standardised scores keep the steps well conditioned, even when a tiny C bunches them.
    mean = each.total(shares * scores)
    centred = scores - each.spread(mean)
    spread = np.sqrt(each.total(shares * centred**2))
    spread = np.where(spread > 1e-12 * np.abs(mean) + 1e-300, spread, np.inf)
    x = centred / each.spread(spread)
    prior = np.clip(each.total(shares * targets), 1e-300, 1 - 1e-16)
    # The loss is convex, so its derivative at slope 0 tells whether the constraint binds.
    x *= each.spread(each.total(shares * targets * x) > 0)
    line = np.array([np.zeros_like(prior), np.log((1 - prior) / prior)])

    def loss(line: Doubles) -> Doubles:
        z = each.spread(line[0]) * x + each.spread(line[1])
        return each.total(
            shares * (np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))) - (1 - targets) * z)
        )

    current = loss(line)
    for _ in range(100):
        p = sigmoid(x, *each.spread(line))
        residual, curvature = shares * (targets - p), shares * p * (1 - p)
        g0, g1 = each.total(residual * x), each.total(residual)
        h00, h01, h11 = (each.total(curvature * term) for term in (x * x, x, 1.0))
        h00, h11 = h00 + 1e-12, h11 + 1e-12
        step = np.array([h01 * g1 - h11 * g0, h01 * g0 - h00 * g1]) / (h00 * h11 - h01**2)
        if (-(step[0] * g0 + step[1] * g1)).max() < 1e-13:
            break
        for _ in range(40):
            trial = loss(line + step)
            worse = trial > current + 1e-14
            if not worse.any():
                break
            step[:, worse] /= 2
        line, current = line + step, trial
    slope = np.minimum(line[0], 0) / spread
    return np.array([slope, line[1] - slope * mean])


def couple(pairwise: Doubles, n_classes: int) -> Doubles:
    """Class probabilities from each pair's P(earlier class), by Wu, Lin and Weng's (2004) second
    method: minimise the sum of (r_ji p_i - r_ij p_j)^2 with the p summing to 1."""
    pairwise = np.clip(pairwise, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    if n_classes == 2:
        return np.hstack([pairwise, 1 - pairwise])
    earlier, later = pair_classes(n_classes).T
    wins = np.zeros((len(pairwise), n_classes, n_classes))
    wins[:, earlier, later], wins[:, later, earlier] = pairwise, 1 - pairwise
    # Adding ones makes the form definite, and only adds a constant where the p sum to 1.
    form = 1 - wins * wins.transpose(0, 2, 1)
    np.einsum("rii->ri", form)[...] += np.einsum("rji,rji->ri", wins, wins)
    p = np.maximum(np.linalg.solve(form, np.ones((len(wins), n_classes, 1)))[..., 0], 1e-300)
    return p / p.sum(axis=1, keepdims=True)
