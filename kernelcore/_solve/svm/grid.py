"""Cross-validation over C (and epsilon) on one kernel.

A fold's held-out rows are variables fixed at zero, so all folds and all C pose QPs on the same
samples. They form a chain: each starts from the one before and inherits its cache, and each is
solved to the full tolerance, which leaves no trace of where it started.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelcore._solve.arrays import Doubles, Indices, Matrix, offsets, ranges, row_count
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.svm.assembly import Coefficients, Layout
from kernelcore._solve.svm.duals import CClassifier, Dual, EpsilonRegressor
from kernelcore._solve.svm.model import Model
from kernelcore._solve.svm.pairs import ClassPairs, PairLot
from kernelcore._solve.svm.qp import Chains, Tasks, one_task
from kernelcore._solve.svm.session import Limits, Session, shortfall
from kernelcore._solve.svm.train import open_session, solve_chains

# Longer chains are cut, so that memory does not grow with the grid.
_CHAIN_VARIABLES = 500_000
_HELD_COEFFICIENTS = 4_000_000


class Point(NamedTuple):
    fold: int
    C: float
    epsilon: float = 0.0


class Solution(NamedTuple):
    point: Point
    assemble: Callable[[], tuple[Model, Indices]]
    scores: Doubles | None  # of every row, with the Model's sign; only for a single output
    # Without scores: the rows that win every duel of their own class, which is so predicted.
    unbeaten: NDArray[np.bool_] | None
    warning: str | None


def visiting_order(folds: Sequence[int], Cs: Doubles, epsilons: Doubles) -> list[Point]:
    """A path on which neighbours differ in one thing, most often the fold, and C only rises."""
    path: list[Point] = []
    folds, widths = list(folds), sorted(set(epsilons.tolist()), reverse=True)
    for C in sorted(set(Cs.tolist())):
        for epsilon in widths:
            path += [Point(fold, C, epsilon) for fold in folds]
            folds.reverse()
        widths.reverse()
    return path


def _by_variable(bounds: Doubles, tasks: Tasks) -> Doubles:
    """From (variants, rows) to the chains' order of variables."""
    parts = [bounds.take(tasks.ids[a:b], axis=1).ravel() for a, b in pairwise(tasks.starts)]
    return np.concatenate(parts)


def _by_variant(lot: PairLot, chains: Chains, coef: Doubles) -> list[Coefficients]:
    kept = np.flatnonzero(coef != 0)
    bounds = kept.searchsorted(chains.starts)
    by_variant = np.argsort(chains.variants, kind="stable")
    counts = np.diff(bounds)[by_variant]
    kept = kept[ranges(bounds[by_variant], counts)]
    member = kept if isinstance(chains.member, slice) else chains.member[kept]
    coef_rows, rows, values = lot.coef_rows[member], lot.tasks.ids[member], coef[kept]
    cuts = offsets(counts)[:: len(lot.tasks.starts) - 1]
    return [Coefficients(coef_rows[a:b], rows[a:b], values[a:b]) for a, b in pairwise(cuts)]


class GridSolver:
    """`targets` are class codes if `n_classes` is set (-1 leaves a row out), else real values.
    `fold_weights(fold)` gives each row's training weight, which is zero where it is held out."""

    def __init__(
        self,
        kernel: Kernel,
        X: Matrix,
        targets: NDArray,
        n_classes: int | None,
        fold_weights: Callable[[int], Doubles],
        limits: Limits,
    ) -> None:
        self.kernel, self.X, self.targets = kernel, X, targets
        self.fold_weights, self.limits = fold_weights, limits
        self.pairs = None if n_classes is None else ClassPairs(targets, n_classes)
        self.rows = np.arange(row_count(X)) if self.pairs is None else self.pairs.rows
        self.n_coef_rows = 1 if n_classes is None else n_classes - 1

    def solve(self, path: list[Point]) -> Iterator[Solution]:
        n_members = self.n_coef_rows * len(self.rows)
        dual = Dual()  # both kinds sum to zero, which is all that a session asks
        session = open_session(self.kernel, self.X, dual, self.limits, n_members * len(path))
        if session.operator.is_costly and len(path) > 3:
            # Costly rows are computed once and cached. Single precision would have every point
            # recompute its support vectors' scores.
            session.rounding = None
            if 8 * len(self.rows) ** 2 <= self.limits.cache_bytes:
                # Whole rows are needed sooner or later, so shrinking would only reorder them.
                session.limits = self.limits._replace(shrinking=False)
        codes = None if self.pairs is None else self.targets
        layout = Layout(
            self.kernel, self.X, dual, session.linear, self.rows, self.n_coef_rows, codes
        )
        length = max(1, min(_CHAIN_VARIABLES // len(self.rows), _HELD_COEFFICIENTS // n_members))
        for first in range(0, len(path), length):
            yield from self._solve_chain(session, layout, path[first : first + length])

    def _lots(self, length: int) -> Iterator[PairLot]:
        if self.pairs is not None:
            return self.pairs.lots(length)
        tasks = one_task(self.rows)
        return iter([PairLot(tasks, self.targets, np.zeros_like(self.rows))])

    def _solve_chain(
        self, session: Session, layout: Layout, points: list[Point]
    ) -> Iterator[Solution]:
        folds, Cs, epsilons = (np.array(column) for column in zip(*points, strict=True))
        weights = {fold: self.fold_weights(fold) for fold in set(folds.tolist())}
        bounds = np.array([point.C * weights[point.fold] for point in points])
        dual = EpsilonRegressor(epsilons) if self.pairs is None else CClassifier()
        carry = np.append(0, Cs[1:] / Cs[:-1])
        narrower, last_seen = np.empty(len(points), np.int64), dict[tuple[int, float], int]()
        for variant, point in enumerate(points):
            narrower[variant] = last_seen.get((point.fold, point.epsilon), -1)
            last_seen[point.fold, point.epsilon] = variant
        scores = unbeaten = None
        if self.n_coef_rows == 1 and len(self.rows) == len(self.targets):
            scores = np.empty_like(bounds)
        elif self.pairs is not None:
            unbeaten = np.tile(self.targets >= 0, (len(points), 1))
        parts: list[list[Coefficients]] = [[] for _ in points]
        intercepts, outcomes = [], []
        for lot in self._lots(len(points)):
            chains = Chains(lot.tasks, len(points))
            targets = lot.signs[chains.member]
            solved = solve_chains(
                session,
                dual,
                chains,
                targets,
                _by_variable(bounds, lot.tasks),
                carry=carry,
                narrower=narrower,
                scored=True,
            )
            for part, own in zip(parts, _by_variant(lot, chains, solved.coef), strict=True):
                part.append(own)
            intercepts.append(solved.intercept.reshape(-1, len(points)))
            outcomes.append(solved.outcomes.reshape(-1, len(points)))
            assert solved.scores is not None
            if scores is not None:
                scores[chains.variant, chains.rows] = solved.scores
            if unbeaten is not None:
                lost = np.flatnonzero(np.multiply(solved.scores, targets, out=solved.scores) <= 0)
                variants = chains.variants[chains.starts.searchsorted(lost, "right") - 1]
                unbeaten[variants, chains.rows[lost]] = False
        all_intercepts, all_outcomes = np.concatenate(intercepts).T, np.concatenate(outcomes).T
        for variant, point in enumerate(points):
            yield Solution(
                point,
                partial(layout.assemble, parts[variant], all_intercepts[variant].copy()),
                None if scores is None else scores[variant],
                None if unbeaten is None else unbeaten[variant],
                shortfall(all_outcomes[variant], self.limits.tol),
            )
