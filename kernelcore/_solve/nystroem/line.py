"""Exact line search for the squared hinge loss, from sums that shards can add up.

At t times a step, the objective's slope is curvature * t - offset, where both change only when a
row crosses its margin. Sums of those changes, by bins of t, give the slope at every bin's edge.
"""

import numpy as np

from kernelcore._solve.arrays import Doubles

_EDGES = 2.0 ** np.linspace(-40, 2, 42 * 16 + 1)


def new_bends(n_models: int) -> Doubles:
    """By model and bin: the changes of the curvature, and those of the offset."""
    return np.zeros((2, n_models, len(_EDGES)))


def add_bends(bends: Doubles, slack: Doubles, rates: Doubles, costs: Doubles) -> None:
    """Add rows whose loss is cost * max(0, slack + t * rate)^2, a column for each model."""
    inside, pulls = slack > 0, 2 * costs * rates
    crossing = np.nonzero(inside != (slack + _EDGES[-1] * rates > 0))
    times = -slack[crossing] / rates[crossing]
    changes = pulls[crossing] * np.abs(rates[crossing])
    places = crossing[1] * len(_EDGES) + np.searchsorted(_EDGES[:-1], times)
    for total, values in zip(bends, (changes, changes * times), strict=True):
        total += np.bincount(places, values, total.size).reshape(total.shape)
    pulls *= inside
    bends[0, :, 0] += np.einsum("ij,ij->j", pulls, rates)
    bends[1, :, 0] -= np.einsum("ij,ij->j", pulls, slack)


def best_length(bends: Doubles, point: Doubles, step: Doubles) -> float:
    """The t, from 0 to 4, that minimises one model's loss plus |point + t * step|^2 / 2."""
    curvatures = np.maximum(np.cumsum(bends[0]), 0) + step @ step
    offsets = np.cumsum(bends[1]) - point @ step
    if not offsets[0] > 0:
        return 0.0
    rising = np.flatnonzero(curvatures * _EDGES > offsets)
    if len(rising) == 0:
        return float(_EDGES[-1])
    last = rising[0]
    first = max(last - 1, 0)
    # Continue the slope from both edges of the bin: exact, if it holds one crossing.
    zeros = offsets[[first, last]] / curvatures[[first, last]]
    zero = zeros.min() if curvatures[last] > curvatures[first] else zeros.max()
    return float(np.clip(zero, _EDGES[first] if last else 0, _EDGES[last]))
