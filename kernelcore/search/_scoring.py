"""Scoring held-out rows, without building or running a model where their scores are known."""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring

from kernelcore._solve.arrays import Doubles
from kernelcore._solve.checks import ParameterError


class KnownScores:
    """Stands in for a fitted estimator on its held-out rows, before one of scikit-learn's named
    scorers. Anything but labels and scores comes from the real estimator, made on demand."""

    def __init__(self, template: Any, scores: Doubles, make_estimator: Callable[[], Any]) -> None:
        self._template, self._scores, self._make_estimator = template, scores, make_estimator
        if hasattr(template, "classes_"):
            self.classes_ = template.classes_

    def __sklearn_tags__(self) -> Any:
        return self._template.__sklearn_tags__()

    def decision_function(self, X: Any) -> Doubles:
        return self._scores

    def predict(self, X: Any) -> Any:
        if "classes_" in vars(self):
            return self.classes_[(self._scores >= 0).astype(np.intp)]
        return self._scores

    @cached_property
    def _estimator(self) -> Any:
        return self._make_estimator()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._estimator, name)


class Scorer:
    """One scorer. `named` says that it looks only at an estimator's predictions."""

    def __init__(self, estimator: Any, scoring: Any, is_classifier: bool) -> None:
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise ParameterError(
                "The 'scoring' parameter must be None, a scorer's name or a callable; several "
                f"metrics at once are not supported. Got {scoring!r} instead."
            )
        self.scoring = ("accuracy" if is_classifier else "r2") if scoring is None else scoring
        self.named = isinstance(self.scoring, str)
        self.function = check_scoring(estimator, self.scoring)

    def __call__(self, estimator: Any, X: Any, y: Any, weights: Doubles | None) -> float:
        """Like GridSearchCV, pass the weights on if the scorer takes them."""
        if self.named and self.scoring == "accuracy":  # its checks would cost more than the fit
            return float(np.average(estimator.predict(X) == y, weights=weights))
        if weights is None or "sample_weight" not in inspect.signature(self.function).parameters:
            return float(self.function(estimator, X, y))
        try:
            return float(self.function(estimator, X, y, sample_weight=weights))
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
            return float(self.function(estimator, X, y))
