"""A batch of QPs in the solver's one form; see kernelcore/_core/variables.pyx."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernelcore._solve.arrays import Doubles, Indices, offsets, ranges


class Tasks(NamedTuple):
    """Subsets of the rows, joined: task t is ids[starts[t]:starts[t + 1]]."""

    ids: Indices
    starts: Indices


def one_task(rows: Indices) -> Tasks:
    return Tasks(rows, np.array([0, len(rows)]))


class Chains:
    """Each task posed `length` times, for instance once per fold, with one kernel cache.

    The problems' variables are joined end to end, chain by chain. A variable belongs to
    row tasks.ids[member] and to the `variant`-th problem of its chain.
    """

    def __init__(self, tasks: Tasks, length: int) -> None:
        self.tasks, self.length = tasks, length
        self.sizes = (tasks.starts[1:] - tasks.starts[:-1]).repeat(length)
        self.starts = offsets(self.sizes)
        self.variants = np.arange(len(self.sizes)) % length
        self.member: Indices | slice = slice(None)
        self.variant: Indices | int = 0
        if length > 1:
            self.member = ranges(tasks.starts[:-1].repeat(length), self.sizes)
            self.variant = self.spread(self.variants)
        self.rows = tasks.ids[self.member]

    def spread(self, by_problem: np.ndarray) -> np.ndarray:
        return by_problem.repeat(self.sizes, axis=-1)

    def total(self, by_variable: Doubles) -> Doubles:
        return np.add.reduceat(by_variable, self.starts[:-1], axis=-1)


@dataclass
class Problems:
    """The QPs of some chains. Arrays by variable have shape (layers, variables)."""

    chains: Chains
    linear: Doubles
    lower: Doubles
    upper: Doubles
    beta: Doubles  # a feasible start; the solver leaves the solution here
    tol: Doubles  # by problem
    split: bool = False  # whether each layer keeps its own sum
    relative: bool = False  # whether tol shrinks with the margin between the layers
    guess: Doubles | None = None  # a better start, which the solver makes feasible
    carry: Doubles | None = None  # by problem: start from this multiple of the one before
    # By variant: an earlier one that differs only in having narrower bounds, or -1.
    narrower: Indices | None = None
    scores: Doubles | None = None  # if given, receives K @ beta for every variable's row
