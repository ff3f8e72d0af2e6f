"""Training: from data and a dual to a Model, through one session of the solver."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelcore._core.platt import fit_sigmoids
from kernelcore._solve.arrays import Doubles, Indices, Matrix
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.operator import (
    MAGNITUDE_LIMIT,
    KernelOperator,
    TiledOperator,
    training_operator,
)
from kernelcore._solve.svm import calibration
from kernelcore._solve.svm.assembly import Coefficients, Layout
from kernelcore._solve.svm.duals import Dual, NuClassifier, OneClass
from kernelcore._solve.svm.linear_route import start_from_weights
from kernelcore._solve.svm.model import Model
from kernelcore._solve.svm.pairs import ClassPairs
from kernelcore._solve.svm.qp import Chains, one_task
from kernelcore._solve.svm.session import Limits, LinearData, Session, shortfall

_VALUES_PER_VARIABLE = 650  # of the kernel, which even an easy problem computes
_STORED_COST = 1000  # multiplications, for a value's memory and all its lookups


class Start(NamedTuple):
    """An earlier model's support rows and coefficients, to resume from."""

    support: Indices
    coef: Doubles


class Fit(NamedTuple):
    model: Model
    support: Indices  # the vectors' rows in the training data
    outcomes: NDArray[np.void]  # by output; see kernelcore._core.batch.OUTCOME
    statistics: dict[str, int]
    warning: str | None


class Solved(NamedTuple):
    coef: Doubles  # by variable
    intercept: Doubles  # by problem
    outcomes: NDArray[np.void]
    scores: Doubles | None  # by variable: its row's decision value


def _pays_to_store(operator: KernelOperator, total: int, cache_bytes: int) -> bool:
    """Whether all of K costs less than the values that the solver would compute."""
    size, cost = operator.shape[0] ** 2, operator.formula.cost
    if not (
        isinstance(operator, TiledOperator) and operator.is_costly and 16 * size <= cache_bytes
    ):
        return False
    computed = _VALUES_PER_VARIABLE * total * cost
    if operator.single_rounding() is None:  # the solver's own values would be doubles too
        computed *= 2
    pays = computed > size * (cost / 2 + _STORED_COST)
    return pays and operator.magnitudes().max() < MAGNITUDE_LIMIT


def open_session(kernel: Kernel, X: Matrix, dual: Dual, limits: Limits, total: int) -> Session:
    """A session for `total` variables of this dual."""
    operator: KernelOperator
    linear = None
    if kernel.name == "linear":
        operator = tiled = TiledOperator(kernel, X, X, limits.threads, centred=dual.sums_to_zero)
        linear = LinearData(X, tiled.centre)
    else:
        operator = training_operator(kernel, X, limits.threads, limits.cache_bytes)
    if _pays_to_store(operator, total, limits.cache_bytes):
        operator = operator.stored()
    return Session(operator, limits, total, linear)


def solve_chains(
    session: Session,
    dual: Dual,
    chains: Chains,
    targets: Doubles,
    bounds: Doubles,
    *,
    carry: Doubles | None = None,
    narrower: Indices | None = None,
    earlier: Doubles | None = None,
    scored: bool = False,
) -> Solved:
    """Pose and solve. `carry` and `narrower` are by variant; `earlier` is by variable."""
    problems = dual.pose(chains, targets, bounds, session.limits.tol)
    if carry is not None:
        problems.carry, problems.narrower = carry[chains.variants], narrower
    if scored:
        problems.scores = np.empty(len(bounds))
    if earlier is not None:
        dual.resume(problems, earlier)
    elif session.linear is not None and dual.sums_to_zero:
        start_from_weights(problems, session.linear.X, session.magnitudes, session.limits.threads)
    outcomes = session.solve(problems)
    scale, intercept = dual.read(outcomes)
    beta, scores = problems.beta, problems.scores
    coef = beta[0] if len(beta) == 1 else beta[0] + beta[1]
    if (scale != 1).any():
        coef *= chains.spread(scale)
        scores = None if scores is None else scores * chains.spread(scale)
    if scores is not None:
        scores += chains.spread(intercept)
    return Solved(coef, intercept, outcomes, scores)


class Trainer:
    """One fit. `bounds` is C times the weight of each row; a row of bound zero is left out.

    With `folds` (each row's fold), classifiers are also calibrated on held-out scores, which
    weigh by `weights`. Each fold starts from the problem before it, on the same cache.
    """

    def __init__(
        self,
        kernel: Kernel,
        X: Matrix,
        dual: Dual,
        bounds: Doubles,
        limits: Limits,
        *,
        start: Start | None = None,
        folds: Indices | None = None,
        weights: Doubles | None = None,
    ) -> None:
        self.kernel, self.X, self.dual, self.bounds, self.limits = kernel, X, dual, bounds, limits
        self.start, self.folds = start, folds
        self.weights = np.ones(len(bounds)) if weights is None else weights
        self.length = 1 if folds is None else 1 + calibration.N_FOLDS
        self.terms: list[Coefficients] = []
        self.intercepts: list[Doubles] = []
        self.outcomes: list[NDArray[np.void]] = []
        self.sigmoids: list[Doubles] = []

    def single(self, targets: Doubles) -> Fit:
        """A regressor or a one-class model."""
        rows = np.flatnonzero(self.bounds)
        session = self._session(len(rows))
        self._solve(
            session, Chains(one_task(rows), 1), targets[rows], np.zeros(len(rows), np.int64)
        )
        if isinstance(self.dual, OneClass):
            # Rows on the boundary score within the gap of it, and count as inliers.
            _, support, coef = self.terms[0]
            sizes = np.sqrt(np.abs(session.operator.diagonal()[support]))
            reach = sizes.max() * (sizes * coef).sum() + np.abs(self.intercepts[0])
            self.intercepts[0] += self.outcomes[0]["gap"] + 1e-13 * reach
        return self._assemble(session, rows, 1, None)

    def one_vs_one(self, codes: NDArray[np.integer], n_classes: int) -> Fit:
        pairs = ClassPairs(codes, n_classes)
        if isinstance(self.dual, NuClassifier):
            self.dual.check_feasible(*self._class_totals(codes, n_classes)[pairs.classes.T])
        session = self._session(pairs.n_members)
        for lot in pairs.lots(self.length):
            chains = Chains(lot.tasks, self.length)
            self._solve(session, chains, lot.signs[chains.member], lot.coef_rows[chains.member])
        return self._assemble(session, pairs.rows, n_classes - 1, codes)

    def one_vs_rest(self, codes: NDArray[np.integer], n_classes: int) -> Fit:
        """All classes form one chain, so they share one cache."""
        rows = ClassPairs(codes, n_classes).rows
        if isinstance(self.dual, NuClassifier):
            totals = self._class_totals(codes, n_classes)
            self.dual.check_feasible(totals, totals.sum() - totals)
        session = self._session(n_classes * len(rows))
        chains = Chains(one_task(rows), n_classes * self.length)
        output = chains.spread(chains.variants // self.length)
        self._solve(session, chains, np.where(codes[chains.rows] == output, 1.0, -1.0), output)
        return self._assemble(session, rows, n_classes, None)

    def _class_totals(self, codes: NDArray[np.integer], n_classes: int) -> Doubles:
        return np.bincount(codes + 1, self.bounds, minlength=n_classes + 1)[1:].astype(np.float64)

    def _session(self, n_members: int) -> Session:
        return open_session(self.kernel, self.X, self.dual, self.limits, n_members * self.length)

    def _earlier(self, rows: Indices, coef_rows: Indices) -> Doubles | None:
        if self.start is None:
            return None
        column = np.full(len(self.bounds), -1)
        column[self.start.support] = np.arange(len(self.start.support))
        return np.pad(self.start.coef, ((0, 0), (0, 1)))[coef_rows, column[rows]]

    def _solve(
        self, session: Session, chains: Chains, targets: Doubles, coef_rows: Indices
    ) -> None:
        """Of every `length` problems, the first is the model's own and the rest are its folds."""
        rows, bounds, carry = chains.rows, self.bounds[chains.rows], None
        if self.folds is not None:
            fold = chains.variant % self.length - 1
            held_out = self.folds[rows] == fold
            bounds[held_out] = 0
            carry = np.minimum(np.arange(chains.length) % self.length, 1.0)
        earlier = self._earlier(rows, coef_rows)
        solved = solve_chains(
            session,
            self.dual,
            chains,
            targets,
            bounds,
            carry=carry,
            earlier=earlier,
            scored=carry is not None,
        )
        kept = solved.coef != 0
        if solved.scores is not None:
            kept &= fold < 0
            # Each output's folds hold out every one of its rows once.
            starts, weights = chains.starts[:: self.length], self.weights[rows[held_out]]
            scores, signs = solved.scores[held_out], targets[held_out]
            self.sigmoids.append(fit_sigmoids(starts // self.length, scores, signs, weights))
        self.terms.append(Coefficients(coef_rows[kept], rows[kept], solved.coef[kept]))
        self.intercepts.append(solved.intercept[:: self.length])
        self.outcomes.append(solved.outcomes)

    def _assemble(
        self, session: Session, order: Indices, n_coef_rows: int, codes: NDArray[np.integer] | None
    ) -> Fit:
        layout = Layout(self.kernel, self.X, self.dual, session.linear, order, n_coef_rows, codes)
        model, support = layout.assemble(self.terms, np.concatenate(self.intercepts))
        if self.sigmoids:
            model = model._replace(sigmoids=np.hstack(self.sigmoids))
        outcomes = np.concatenate(self.outcomes)
        own, tol = outcomes[:: self.length], self.limits.tol
        warning = shortfall(own, tol, isinstance(self.dual, NuClassifier))
        if self.sigmoids and not warning:  # a fold may lack a margin where the model has one
            warning = shortfall(outcomes[outcomes["gap"] >= tol], tol)
        return Fit(model, support, own, dict(session.statistics), warning)
