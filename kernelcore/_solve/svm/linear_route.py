"""Linear-kernel QPs are first solved through the weight vector, in time linear in the rows.

SMO then starts from that solution, so the fit still ends on the same certificate.
"""

import numpy as np

from kernelcore._solve.arrays import Doubles, Indices, Matrix
from kernelcore._solve.svm.qp import Problems

_LEAST_ROWS = 1000  # below this, SMO alone is quicker
_PASS_GROWTH, _FACTOR_ROWS = 0.7, 9  # fitted to timings at 30 to 1,000 features


def _suit_weights(problems: Problems, lengths: Doubles, n_features: int) -> Indices:
    """The problems on which SMO would take longer than Newton's method.

    A pass of SMO costs about n^1.5 d, and their number grows with how far a multiplier at its
    bound moves its own score. Newton's method costs about n d^2, and d^3 for its factors.
    """
    chains, n, d = problems.chains, problems.chains.sizes, float(n_features)
    if problems.split or n.max() < _LEAST_ROWS:
        return np.empty(0, np.int64)
    widths = (problems.upper - problems.lower).max(axis=0)
    if np.isinf(widths).any():
        return np.empty(0, np.int64)
    targets = problems.linear.mean(axis=0)
    spread = np.abs(targets - chains.spread(chains.total(targets) / n))
    with np.errstate(all="ignore"):
        # The sum of zero limits how many can be at a bound. If few, one block holds them all.
        sides = np.array([problems.upper.max(axis=0), -problems.lower.min(axis=0)])
        room, counts = chains.total(sides), chains.total(np.sign(sides))
        bounded = (counts * room.min(axis=0) / room).sum(axis=0)
        pull = chains.total(widths * lengths[chains.rows] ** 2) / chains.total(spread)
        slower = (1 + pull**_PASS_GROWTH) * n**1.5 > d * (n + _FACTOR_ROWS * d)
    return np.flatnonzero(slower & (n >= _LEAST_ROWS) & (2 * bounded >= _LEAST_ROWS))


def start_from_weights(problems: Problems, X: Matrix, lengths: Doubles, threads: int) -> None:
    """Give a guess to the problems that gain from one. `lengths` are those of the centred rows."""
    chains, large = problems.chains, _suit_weights(problems, lengths, X.shape[1])
    if len(large) == 0:
        return
    from kernelcore._solve.linear.start import linear_start  # imports SciPy

    problems.guess = problems.beta.copy()
    for problem in large:
        places = np.arange(*chains.starts[problem : problem + 2])
        order = np.argsort(chains.rows[places], kind="stable")
        places, rows = places[order], chains.rows[places[order]]
        own = X if np.array_equal(rows, np.arange(X.shape[0])) else X[rows]  # X may be huge
        linear, lower, upper = (
            a.take(places, axis=1) for a in (problems.linear, problems.lower, problems.upper)
        )
        beta = linear_start(own, linear, lower, upper, problems.tol[problem], threads)
        if beta is not None:
            problems.guess[:, places] = beta
            if problems.carry is not None:
                problems.carry[problem] = 0
