"""Class pairs as tasks, in LIBSVM's order: (0, 1), (0, 2), ..., (1, 2), ..."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelcore._solve.arrays import Doubles, Indices, offsets, ranges
from kernelcore._solve.svm.qp import Tasks

# Pairs are posed a lot at a time, so that memory does not grow with their number.
_VARIABLES_AT_ONCE = 400_000


class PairLot(NamedTuple):
    tasks: Tasks
    signs: Doubles  # by member: +1 in the pair's earlier class
    coef_rows: Indices  # by member: its row of LIBSVM's (classes - 1, vectors) coefficients


class ClassPairs:
    """`codes` gives each row's class, or -1 to leave it out."""

    def __init__(self, codes: NDArray[np.integer], n_classes: int) -> None:
        self.n_classes = n_classes
        counts = np.bincount(codes + 1, minlength=n_classes + 1)
        self.counts = counts[1:]
        self.rows = np.argsort(codes, kind="stable")[counts[0] :]  # grouped by class
        self.n_members = (n_classes - 1) * len(self.rows)

    @cached_property
    def classes(self) -> Indices:
        return pair_classes(self.n_classes)

    def lots(self, chain_length: int = 1) -> Iterator[PairLot]:
        class_starts = offsets(self.counts)
        ends = offsets(self.counts[self.classes].sum(axis=1))
        first = 0
        while first < len(self.classes):
            limit = ends[first] + _VARIABLES_AT_ONCE // chain_length
            last = max(first + 1, int(ends.searchsorted(limit, "right")) - 1)
            classes = self.classes[first:last]
            lengths = self.counts[classes.ravel()]
            ids = self.rows[ranges(class_starts[classes.ravel()], lengths)]
            signs = np.array([1.0, -1.0] * len(classes)).repeat(lengths)
            coef_rows = (classes[:, ::-1] - (1, 0)).ravel().repeat(lengths)
            tasks = Tasks(ids, ends[first : last + 1] - ends[first])
            yield PairLot(tasks, signs, coef_rows)
            first = last


def pair_classes(n_classes: int) -> Indices:
    """The (pairs, 2) classes of every pair."""
    classes = np.arange(n_classes)
    return np.array(np.nonzero(classes[:, None] < classes)).T
