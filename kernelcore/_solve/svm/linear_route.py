"""Linear-kernel QPs are first solved through the weight vector, in time linear in the rows.

SMO then starts from that solution, so the fit still ends on the same certificate.
"""

import numpy as np

from kernelcore._solve.arrays import Matrix
from kernelcore._solve.svm.qp import Problems

_LEAST_ROWS = 1000  # below this, SMO alone is quicker


def start_from_weights(problems: Problems, X: Matrix, threads: int) -> None:
    """Give a guess to every problem that is large and has one equality, summing to zero."""
    chains = problems.chains
    large = np.flatnonzero(chains.sizes >= _LEAST_ROWS)
    if problems.split or len(large) == 0 or np.isinf(problems.upper - problems.lower).any():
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
