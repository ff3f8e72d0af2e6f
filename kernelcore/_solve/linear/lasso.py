"""The L1 penalty with a squared loss: proximal Newton steps on a growing set of features."""

import numpy as np

from kernelcore._core.gram import mirror
from kernelcore._core.linear.descent import DualDescent
from kernelcore._core.linear.lasso import lasso_sweeps, slide
from kernelcore._core.linear.loss import Loss
from kernelcore._core.linear.narrow import NarrowSteps
from kernelcore._core.linear.rows import submatrix
from kernelcore._solve.arrays import Doubles, Indices
from kernelcore._solve.linear.design import SLICE_WORK, Design
from kernelcore._solve.linear.newton import is_narrow
from kernelcore._solve.linear.ridge import Solution, advance, relative
from kernelcore._solve.linear.systems import DIRECT_LIMIT, BandGram, Overflow, damped_factor
from kernelcore._solve.linear.team import Team

_FEW_FEATURES = 128  # so few that picking among them saves nothing
_SMALL_HESSIAN = 2**16  # entries
_MODEL_ROUNDS = 20
_DESCENT_PASSES = 100
_SET_STEPS, _NARROW_STEPS = 4, 20
_PATIENCE = 5
# The steepest gradient at zero that a cold start copes with.
_TALL_PULL = 3000
_WIDE_PULL = 100
_PATH_TOL = 0.2
_FADING, _QUIET_FADING = 2, 32  # of caution: the second after a full step that no row crossed
_CHEAP_WORK = 1_000_000


def _settle_signs(hessian: Doubles, gradient: Doubles, w: Doubles) -> None:
    """Move, in place, towards the model's minimum among weights of the same signs."""
    free = np.argsort(-np.abs(w) * np.sqrt(hessian.diagonal()))[: np.count_nonzero(w)]
    if len(free) == 0:
        return
    target, values = np.zeros(len(w)), w[free]
    factor = damped_factor(submatrix(hessian, free))
    pull, limit = -gradient[free] - np.sign(values), 50 * SLICE_WORK // len(free) ** 2
    slide(factor, pull, values, np.empty(len(free)), limit)
    target[free] = values
    move = target - w
    change = hessian @ move
    if move @ (gradient + change / 2) + (np.abs(target) - np.abs(w)).sum() <= 0:
        w[:] = target
        gradient += change


def _minimise_model(
    hessian: Doubles, gradient: Doubles, w: Doubles, goal: float, team: Team
) -> Doubles:
    """Minimise a quadratic plus |w|_1: sweeps find the signs, and exact solves the values."""
    w, gradient = w.copy(), gradient.copy()
    # A little damping keeps the minimum finite when features are collinear.
    hessian.flat[:: len(w) + 1] += 1e-14 * hessian.diagonal() + 1e-12
    sweeps = min(10 + len(w) // 32, 10 * SLICE_WORK // len(w) ** 2)
    if _violations(gradient, w)[w != 0].max(initial=0) > 1:
        _settle_signs(hessian, gradient, w)  # or sweeps would wake every weight to share their work
    for _ in range(_MODEL_ROUNDS):
        if lasso_sweeps(hessian, gradient, w, goal, sweeps):
            break
        team.check()
        _settle_signs(hessian, gradient, w)
        if _violations(gradient, w).max() <= goal:
            break
    return w


def _descend_model(
    design: Design, curvature: Doubles, gradient: Doubles, w: Doubles, goal: float
) -> tuple[Doubles, bool]:
    """The same without the Hessian, and whether it got there. The model has a dual's form."""
    rows = np.flatnonzero(curvature)
    roots = np.sqrt(curvature[rows])
    columns = Design(design.weighted_columns(rows, roots), 0, design.team)
    # Descent keeps the scores' change, which starts at zero.
    unbounded = np.full(len(w), np.inf)
    model = Loss(-gradient, np.ones(len(w)), -unbounded, unbounded, 1, False)
    w, scratch = w.copy(), np.empty(len(w), dtype=np.int64)
    norms = columns.norms + 1e-12
    descent = DualDescent(columns.rows, model, norms, w, np.zeros(columns.width), scratch)
    descent.restart(-gradient, goal, by_violation=True)
    advance(descent, columns, _DESCENT_PASSES)
    return w, descent.done


def _violations(gradient: Doubles, w: Doubles) -> Doubles:
    return np.where(w == 0, np.abs(gradient) - 1, np.abs(gradient + np.sign(w)))


class _Iterate:
    """Weights with their residuals, multipliers and objective."""

    def __init__(self, loss: Loss, w: Doubles, residual: Doubles) -> None:
        self.w, self.residual = w, residual
        self.beta, change, self.band = np.zeros((3, len(residual)))
        self.band_size = loss.respond(residual, 2, self.beta, self.beta, change, self.band)[0]
        self.objective = loss.measure(residual, self.beta)[0] + np.abs(w).sum()

    def gap(self, loss: Loss, gradient: Doubles) -> float:
        """The relative duality gap, with the multipliers scaled to be feasible."""
        scale = 1 / max(1.0, np.abs(gradient).max())
        gap = loss.measure(self.residual, scale * self.beta)[1]
        return relative(gap + np.abs(self.w).sum() + scale * (gradient @ self.w), self.objective)


class _Model:
    """Minimises the objective's quadratic model, by descent for as long as that is cheaper."""

    def __init__(self) -> None:
        self.descent_failed = False
        self._caution: Doubles | float = 0.0

    def learn(self, blocking: Doubles | float, cost: Doubles, fading: float) -> None:
        """Keep some fading curvature for rows outside the band that cut a step short."""
        if np.any(faded := self._caution / fading):
            blocking = np.maximum(faded * (faded > 1e-6 * cost), blocking)
        self._caution = blocking

    def use(self, design: Design) -> None:
        self.design, self._gram = design, BandGram(design)

    def minimise(self, point: _Iterate, gradient: Doubles) -> Doubles:
        design, goal = self.design, 0.03 * _violations(gradient, point.w).max()
        band = np.maximum(point.band, self._caution)
        large_hessian = design.width**2 > max(_SMALL_HESSIAN, design.pass_work / 2)
        if design.width > DIRECT_LIMIT or (large_hessian and not self.descent_failed):
            w, done = _descend_model(design, 2 * band, gradient, point.w, goal)
            self.descent_failed |= not done
            return w
        hessian = mirror(2 * self._gram.update(band))
        if not np.isfinite(hessian.diagonal()).all():
            raise Overflow
        return _minimise_model(hessian, gradient, point.w, min(goal, 0.1), design.team)


def _improve(model: _Model, loss: Loss, point: _Iterate, gradient: Doubles) -> _Iterate:
    """One proximal Newton step, halved until the objective falls."""
    design, w = model.design, model.minimise(point, gradient)
    move = w - point.w
    rates = design.dot(move)
    promise = gradient @ move + (np.abs(w) - np.abs(point.w)).sum()
    blocking: Doubles | float = 0.0
    for halvings in range(50):
        design.team.check()
        step = 0.5**halvings
        trial = _Iterate(loss, point.w + step * move, point.residual - step * rates)
        if trial.objective <= point.objective * (1 + 1e-13) + 0.01 * step * promise:
            if point.band_size < 2 * np.count_nonzero(point.w):
                blocking = np.maximum(blocking, 0.01 * point.band)  # a thin band's rows come back
            quiet = halvings == 0 and np.array_equal(trial.band, point.band)
            model.learn(blocking, loss.cost, _QUIET_FADING if quiet else _FADING)
            return trial
        blocking = 0.01 * trial.band
    return point


def _pick_features(gradient: Doubles, w: Doubles, band_size: int, direct: bool) -> Indices:
    """The non-zero weights, up to as many again of the most promising, and the constant."""
    priority = np.where(w == 0, np.abs(gradient), np.inf)[:-1]
    support = int(np.count_nonzero(w))
    # The model's minimum uses no more weights than the band has rows.
    size = max(_FEW_FEATURES, min(2 * support, max(support, band_size) + _FEW_FEATURES))
    if direct and support < 0.95 * DIRECT_LIMIT:
        size = min(size, DIRECT_LIMIT - 1)  # few enough to factorise
    chosen = np.flatnonzero(priority > 0.8)
    if len(chosen) > size:
        chosen = np.sort(chosen[np.argpartition(priority[chosen], -size)[-size:]])
    return np.append(chosen, len(w) - 1)


def solve_l1(design: Design, loss: Loss, tol: float, max_iter: int) -> Solution:
    """Minimise |w|_1 + loss, to a relative duality gap of `tol`."""
    w, steps = np.zeros(design.width), 0
    if design.constant:  # the best intercept alone, which is most of a rare class's model
        lean = 2 * design.constant * (loss.cost @ loss.target)
        w[-1] = (lean - np.clip(lean, -1, 1)) / (2 * design.constant**2 * loss.cost.sum())
    model = _Model()
    if design.width > min(_FEW_FEATURES, design.height / 4):
        # Wide data may be nearly separable, and then a cold start crawls: approach C from below.
        pull = np.abs(design.combine(2 * loss.cost * loss.target)).max()
        share = max((_WIDE_PULL if design.width > design.height else _TALL_PULL) / pull, 1e-12)
        while share < 0.5 and steps < max_iter // 2:
            softer = Loss(loss.target, share * loss.cost, loss.lower, loss.upper, 0, True)
            limit = min(_SET_STEPS, max_iter // 2 - steps)
            stage = _solve_from(model, design, softer, w, _PATH_TOL, limit)
            w, steps, share = stage.w, steps + max(1, stage.iterations), 4 * share
    solution = _solve_from(model, design, loss, w, tol, max_iter - steps)
    solution.iterations += steps
    return solution


def _solve_from(
    model: _Model, design: Design, loss: Loss, w: Doubles, tol: float, max_iter: int
) -> Solution:
    steps, confirmed, residual = 0, False, loss.target - design.dot(w)
    if is_narrow(design):
        narrow = NarrowSteps(design.rows, loss, w, *np.zeros((2, design.height)))
        steps, confirmed = narrow.run_lasso(residual, tol / 10, min(max_iter, _NARROW_STEPS))
    point = _Iterate(loss, w, residual)
    whole = design.width <= _FEW_FEATURES or (
        design.width <= min(DIRECT_LIMIT, design.height / 4) and not design.is_sparse
    )
    model.use(design)
    stalls, lowest = 0, (np.inf, np.inf)
    while True:
        gradient = -design.combine(point.beta)
        gap = point.gap(loss, gradient)
        progress = gap < 0.9 * lowest[0] or point.objective < (1 - 1e-13) * lowest[1]
        stalls = 0 if progress else stalls + 1
        lowest = min(gap, lowest[0]), min(point.objective, lowest[1])
        # Correlated features leave the weights loose at `tol`; where it is cheap, step once more.
        settled = confirmed or tol >= _PATH_TOL or gap <= 1e-12 or design.gram_work > _CHEAP_WORK
        confirmed = gap <= tol
        if (confirmed and settled) or steps >= max_iter or stalls > _PATIENCE:
            return Solution(point.w, gap, steps)
        steps += 1
        if whole:
            point = _improve(model, loss, point, gradient)
            continue

        features = _pick_features(gradient, point.w, point.band_size, model.descent_failed)
        part = design.take_features(features[:-1])
        model.use(part)
        point.w, gradient = point.w[features], gradient[features]
        for _ in range(_SET_STEPS):
            point = _improve(model, loss, point, gradient)
            gradient = -part.combine(point.beta)
            if point.gap(loss, gradient) <= max(0.1 * gap, tol / 2):
                break
        w = np.zeros(design.width)
        w[features] = point.w
        point.w = w
