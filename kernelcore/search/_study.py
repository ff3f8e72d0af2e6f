"""What a search hands to its tasks, and what they hand back."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelcore._solve.arrays import Doubles, Indices, Matrix, take_rows
from kernelcore._solve.kernel import Kernel
from kernelcore.search._scoring import Scorer, StandIn


class Split(NamedTuple):
    train: Indices
    test: Indices


@dataclass
class Study:
    """Everything that a task needs, checked. It travels to other processes."""

    estimator: Any  # unfitted, with the fixed parameters
    kernel: Kernel
    X: Matrix
    y: NDArray[Any]
    weights: Doubles
    weighted: bool
    splits: list[Split]
    grid: dict[str, list[Any]]
    scorer: Scorer
    frame: Any = None  # the user's data frame, for a scorer that may read its columns
    series: Any = None  # the user's pandas y, for a scorer that may read its index

    def fold_weights(self, fold: int) -> Doubles:
        """Each row's weight in a fold's training set, which may hold it more than once."""
        weights = self.weights * np.bincount(self.splits[fold].train, minlength=len(self.weights))
        if not weights.any():
            raise ValueError(f"Every sample_weight in the training rows of fold {fold} is zero.")
        return weights

    def score(self, estimator: Any, fold: int) -> float:
        """Score a fitted estimator, or its stand-in, on a fold's held-out rows."""
        rows, X = self.splits[fold].test, None
        weights = self.weights[rows] if self.weighted else None
        if weights is not None and not weights.any():
            raise ValueError(f"Every sample_weight in the test rows of fold {fold} is zero.")
        if not self.scorer.reads_only_predictions:
            X = take_rows(self.X if self.frame is None else self.frame, rows)
            named = self.frame is not None and all(type(c) is str for c in self.frame.columns)
            if isinstance(estimator, StandIn):
                estimator.held_out = X
            elif named:
                estimator.feature_names_in_ = np.asarray(self.frame.columns, dtype=object)
        y = take_rows(self.y if self.series is None else self.series, rows)
        return self.scorer(estimator, X, y, weights)


class Trial(NamedTuple):
    """One point on one fold. `params` has the grid's values apart from gamma."""

    params: dict[str, Any]
    fold: int
    score: float
    score_seconds: float
    warning: str | None = None
