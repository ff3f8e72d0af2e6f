"""The five SVM duals, each as the one QP in signed multipliers beta = y * alpha.

`targets` are signs or regression targets, and `bounds` are C times the weights; both are by
variable. A bound of zero holds a row out. The decision function is sum(coef * K) + intercept.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelcore._solve.arrays import Doubles
from kernelcore._solve.svm.qp import Chains, Problems


class Readout(NamedTuple):
    """By problem: coef = scale * beta, summed over the layers."""

    scale: Doubles
    intercept: Doubles


def _fill(chains: Chains, bounds: Doubles, mass: Doubles) -> Doubles:
    """Spend each problem's mass on its variables in turn, each up to its bound."""
    # In shares of the problem's total, so that a heavy problem does not round a light one.
    totals = chains.spread(np.maximum(chains.total(bounds), np.finfo(float).tiny))
    shares = bounds / totals
    before = np.cumsum(shares) - shares
    before -= chains.spread(before[chains.starts[:-1]])
    left = chains.spread(mass) - before * totals
    filled = np.where(left >= bounds * (1 - 1e-6), bounds, 0.0)
    # The first variable with room takes what remains, without the running sum's rounding.
    rest = mass - chains.total(filled)
    open_places = np.append(np.flatnonzero(filled < bounds), len(bounds))
    first = open_places[np.searchsorted(open_places, chains.starts[:-1])]
    takes = (first < chains.starts[1:]) & (rest > 1e-14 * mass)
    filled[first[takes]] = np.minimum(rest[takes], bounds[first[takes]])
    return filled


def _two_sided(
    chains: Chains, linear: Doubles, above: Doubles, below: Doubles, tol: float | Doubles
) -> Problems:
    """Layer 0 lies in [0, above] and layer 1 in [-below, 0]."""
    zeros = np.zeros_like(above)
    lower, upper = np.array([zeros, -below]), np.array([above, zeros])
    return Problems(chains, linear, lower, upper, np.zeros_like(lower), _each(chains, tol))


def _each(chains: Chains, value: float | Doubles) -> Doubles:
    return np.full(len(chains.sizes), value)


class Dual:
    sums_to_zero = True  # so a linear kernel may be centred

    def pose(self, chains: Chains, targets: Doubles, bounds: Doubles, tol: float) -> Problems:
        raise NotImplementedError

    def read(self, outcomes: NDArray[np.void]) -> Readout:
        """A free variable's gradient is minus the intercept."""
        return Readout(np.ones(len(outcomes)), -outcomes["multipliers"][:, 0])

    def resume(self, problems: Problems, coef: Doubles) -> None:
        """Start from earlier coefficients."""
        problems.guess = np.clip(coef, problems.lower, problems.upper)


class CClassifier(Dual):
    """min b'Kb / 2 - y'b, with 0 <= y b <= C and sum(b) = 0."""

    def pose(self, chains: Chains, targets: Doubles, bounds: Doubles, tol: float) -> Problems:
        signed = (targets * bounds)[None]
        lower, upper = np.minimum(signed, 0), np.maximum(signed, 0)
        return Problems(
            chains, -targets[None], lower, upper, np.zeros_like(lower), _each(chains, tol)
        )


@dataclass
class NuClassifier(Dual):
    """min b'Kb / 2, with 0 <= y b <= w, and y b summing to nu * sum(w) / 2 in each class.

    The classes' multipliers are the scores on the two margins; scaling puts them at +1 and -1.
    """

    nu: float

    def pose(self, chains: Chains, targets: Doubles, bounds: Doubles, tol: float) -> Problems:
        above, below = bounds * (targets > 0), bounds * (targets < 0)
        # A fold can be infeasible where the whole is not; it takes the largest nu that it can.
        smaller = np.minimum(chains.total(above), chains.total(below))
        mass = np.minimum(self.nu * chains.total(bounds) / 2, smaller)
        problems = _two_sided(chains, np.zeros((2, len(bounds))), above, below, tol)
        problems.beta = np.array([_fill(chains, above, mass), -_fill(chains, below, mass)])
        problems.split = problems.relative = True
        return problems

    def check_feasible(self, own: Doubles, other: Doubles) -> None:
        """`own` and `other` are the total weights on the two sides of each problem."""
        largest = float((2 * np.minimum(own, other) / (own + other)).min())
        if self.nu > largest * (1 + 1e-12):
            unit = 10.0 ** (np.floor(np.log10(max(largest, 1e-300))) - 5)
            raise ValueError(
                f"specified nu is infeasible: with these class sizes and weights, the largest "
                f"feasible nu is {np.floor(largest / unit + 1e-6) * unit:.6g}, but nu is {self.nu}."
            )

    def read(self, outcomes: NDArray[np.void]) -> Readout:
        high, low = outcomes["multipliers"].T
        margin = np.maximum((high - low) / 2, outcomes["gap"])
        scale = 1 / np.where(margin > 1e-300, margin, 1.0)
        return Readout(scale, -(high + low) / 2 * scale)

    def resume(self, problems: Problems, coef: Doubles) -> None:
        chains = problems.chains
        earlier = np.maximum(chains.total(np.abs(coef)), 1e-300)
        super().resume(problems, coef * chains.spread(2 * chains.total(problems.beta[0]) / earlier))


@dataclass
class OneClass(Dual):
    """min b'Kb / 2, with 0 <= b <= w and sum(b) = nu * sum(w)."""

    nu: float
    sums_to_zero = False

    def pose(self, chains: Chains, targets: Doubles, bounds: Doubles, tol: float) -> Problems:
        mass, zeros = self.nu * chains.total(bounds), np.zeros((1, len(bounds)))
        start = _fill(chains, bounds, mass)[None]
        return Problems(chains, zeros, zeros, bounds[None], start, tol * np.minimum(mass, 1))


@dataclass
class EpsilonRegressor(Dual):
    """min b'Kb / 2 - y'b + epsilon |b|, with |b| <= C and sum(b) = 0. The layers are b's signs."""

    epsilon: float | Doubles  # or one for each problem of a chain

    def pose(self, chains: Chains, targets: Doubles, bounds: Doubles, tol: float) -> Problems:
        epsilon = np.broadcast_to(self.epsilon, chains.length)[chains.variant]
        linear = np.array([epsilon - targets, -epsilon - targets])
        return _two_sided(chains, linear, bounds, bounds, tol)


@dataclass
class NuRegressor(Dual):
    """min b'Kb / 2 - y'b, where b's two signs lie within C and each sums to nu * sum(C) / 2."""

    nu: float

    def pose(self, chains: Chains, targets: Doubles, bounds: Doubles, tol: float) -> Problems:
        problems = _two_sided(chains, np.array([-targets, -targets]), bounds, bounds, tol)
        start = _fill(chains, bounds, self.nu * chains.total(bounds) / 2)
        problems.beta, problems.split = np.array([start, -start]), True
        return problems

    def read(self, outcomes: NDArray[np.void]) -> Readout:
        return Readout(np.ones(len(outcomes)), -outcomes["multipliers"].sum(axis=1) / 2)
