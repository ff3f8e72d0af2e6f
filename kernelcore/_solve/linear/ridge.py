"""The L2 penalty: coordinate descent where it is quick, and Newton's method where it is not."""

import math
from dataclasses import dataclass

import numpy as np

from kernelcore._core.linear.descent import DualDescent
from kernelcore._core.linear.loss import Loss
from kernelcore._solve.arrays import Doubles
from kernelcore._solve.linear.design import SLICE_WORK, Design
from kernelcore._solve.linear.newton import Newton
from kernelcore._solve.linear.systems import Overflow, direct_limit, factor_work, has_few_rows

_ROUND_PASSES = 8  # the most work between two measurements of the gap
_FEWEST_PASSES = 30  # on tall data, descent hardly ever needs less
_SMALL_WORK = 3_000_000  # Newton's method takes a millisecond, and is exact
_PATIENCE = 3  # stages without progress, after which rounding is to blame


@dataclass
class Solution:
    """`gap` bounds the objective's excess over its minimum, as a share of the objective."""

    w: Doubles
    gap: float
    iterations: int


def relative(gap: float, objective: float) -> float:
    if not math.isfinite(gap + objective):
        raise Overflow
    return gap / objective if objective > 0 else 0.0


def _half_square(vector: Doubles) -> float:
    return float(vector @ vector) / 2


def advance(descent: DualDescent, design: Design, passes: float) -> None:
    """Run a descent to its goal, or for as much work as so many passes over all rows."""
    end = descent.work + int(passes * design.pass_work)
    while not descent.done and descent.work < end:
        design.team.check()
        descent.advance(min(SLICE_WORK // 4, end - descent.work))


def _newton_work(design: Design, squared: bool) -> float:
    """A rough forecast, to decide how long descent may try."""
    steps = 8 if squared else 50
    if has_few_rows(design):
        each = 4 * design.pass_work + factor_work(design.height)
        return design.kernel_work + steps * each
    if design.width <= direct_limit(design):
        grams, factors = (2, 6) if squared else (4, 20)  # the other steps update a factor
        setup = grams * design.gram_work + factors * factor_work(design.width)
        return setup + steps * design.pass_work
    return (300 if squared else 6000) * design.pass_work


def _is_loosely_coupled(design: Design, loss: Loss) -> bool:
    """Whether a typical step of descent lands on a bound, so that a few sweeps settle most rows."""
    return not loss.squared and loss.cost @ design.norms < np.abs(loss.target).sum()


def _descend(
    design: Design, loss: Loss, beta: Doubles, tol: float, max_iter: int, passes: float
) -> Solution:
    """Dual coordinate descent on `beta`, given up once it looks like needing over `passes`."""
    w, residual = np.zeros(design.width), loss.target
    scratch = np.empty(design.height, dtype=np.int64)
    typical = design.norms.mean() / (design.constant**2 or 1) - 1  # against the constant's square
    stiffness = 1 + design.constant**2 * loss.cost.sum()
    damping = min(max(typical / 2, 1 / stiffness, 0.05), 1)
    descent = DualDescent(design.rows, loss, design.norms, beta, w, scratch, damping)
    history: list[tuple[float, float]] = []
    while True:
        total, gap = loss.measure(residual, beta)
        objective = total + _half_square(w)
        gap += (w[-1] - design.constant * beta.sum()) ** 2 / 2
        share, rounds = relative(gap, objective), len(history)
        spent = descent.work / design.pass_work + rounds / 2
        if share <= tol or rounds == max_iter or spent > passes:
            return Solution(w, share, rounds)
        if rounds >= 2 and spent > passes / 8:
            then, earlier = history[rounds // 2]
            rate = math.log(earlier / share) / (spent - then)
            if rate * passes < math.log(share / tol):
                return Solution(w, share, rounds)
        history.append((spent, share))
        descent.restart(residual, max(gap / 300, tol * objective * (1.5 if loss.squared else 0.5)))
        advance(descent, design, _ROUND_PASSES)
        residual = loss.target - design.dot(w)


def solve_l2(design: Design, loss: Loss, tol: float, max_iter: int) -> Solution:
    """Minimise |w|^2 / 2 + loss, to a relative duality gap of `tol`."""
    beta = np.zeros(design.height)
    best = Solution(np.zeros(design.width), 1.0, 0)
    work = _newton_work(design, loss.squared)
    passes = work / (3 * design.pass_work)  # a shuffled pass that also writes costs triple
    fewest = _FEWEST_PASSES if design.width < design.height else _ROUND_PASSES
    worth_trying = passes > fewest and work > _SMALL_WORK
    if _is_loosely_coupled(design, loss):
        worth_trying, passes = True, max(passes, _FEWEST_PASSES)
    if worth_trying:
        best = _descend(design, loss, beta, tol, (max_iter + 1) // 2, passes)
        if best.gap <= tol:
            return best

    warm = best.gap < 0.1
    newton = Newton(design, loss, best.w * warm)
    head_start = min(best.gap**-0.5, 30) if warm else 1
    stalls, lowest = 0, (math.inf, math.inf)
    for residual in newton.stages(beta * warm, max_iter - best.iterations, head_start):
        total, row_gap = loss.measure(residual, newton.beta)
        objective = total + _half_square(newton.w)
        newton.precise = row_gap <= 3 * tol * objective
        gap = relative(row_gap + _half_square(newton.w - newton.refresh()), objective)
        if row_gap <= tol * objective and gap > tol:
            beta = newton.polished()
            mismatch = _half_square(newton.w - design.combine(beta))
            gap = min(gap, relative(loss.measure(residual, beta)[1] + mismatch, objective))
        stalls = 0 if gap < lowest[0] or objective < lowest[1] else stalls + 1
        if objective < lowest[1] or gap <= tol:
            best.w = newton.w.copy()
        lowest = min(gap, lowest[0]), min(objective, lowest[1])
        best.gap = min(lowest[0], 1)
        if gap <= tol or stalls > _PATIENCE + 10 * (not newton.precise):
            break
    best.iterations += newton.steps
    return best
