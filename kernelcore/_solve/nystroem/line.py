"""Exact line search for the squared hinge loss, from sums that shards can add up.

Along a step, with t from 0 to 1, the objective's slope is linear between the points where a row
crosses its margin. Sums over those crossings, by bins of t, give the slope at every bin's edge.
"""

import numpy as np

from kernelcore._solve.arrays import Doubles

_EDGES = 2.0 ** np.linspace(-40, 0, 40 * 16 + 1)


def new_bends(n_models: int) -> Doubles:
    """By model and bin: the changes of curvature, and those times their t."""
    return np.zeros((2, n_models, len(_EDGES)))


def add_bends(bends: Doubles, slack: Doubles, rates: Doubles, costs: Doubles) -> None:
    """Add rows whose loss is cost * max(0, slack + (t - 1) * rate)^2, a column for each model."""
    inside, curvatures = slack > rates, 2 * costs * rates**2
    bends[0, :, 0] += np.einsum("ij,ij->j", curvatures, inside)
    crossing = np.nonzero(inside != (slack > 0))
    times = 1 - slack[crossing] / rates[crossing]
    changes = np.copysign(curvatures[crossing], rates[crossing])
    places = crossing[1] * len(_EDGES) + np.searchsorted(_EDGES[:-1], times)
    for total, values in zip(bends, (changes, changes * times), strict=True):
        total += np.bincount(places, values, total.size).reshape(total.shape)


def best_share(bends: Doubles, slope: float, penalty_curvature: float) -> float:
    """The best t for one model, given the objective's slope at zero."""
    curvatures = np.maximum(np.cumsum(bends[0]), 0) + penalty_curvature
    offsets = np.cumsum(bends[1]) - slope
    rising = np.flatnonzero(curvatures * _EDGES > offsets)
    if len(rising) == 0 or not slope < 0:
        return 1.0
    last = rising[0]
    first = max(last - 1, 0)
    # Continue the slope from both edges of the bin: exact, if it holds one crossing.
    zeros = offsets[[first, last]] / curvatures[[first, last]]
    zero = zeros.min() if curvatures[last] > curvatures[first] else zeros.max()
    return float(np.clip(zero, _EDGES[first], _EDGES[last]))
