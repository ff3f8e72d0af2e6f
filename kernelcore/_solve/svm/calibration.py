"""From scores to probabilities: Platt's sigmoid, and pairwise coupling."""

import numpy as np
from numpy.typing import NDArray

from kernelcore._solve.arrays import Doubles, Indices
from kernelcore._solve.svm.pairs import pair_classes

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
