"""Scoring held-out rows, without building or running a model where its answers are known."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring, get_scorer

from kernelcore._solve.arrays import Doubles
from kernelcore._solve.checks import ParameterError

_METHODS = ("predict", "decision_function", "predict_proba", "predict_log_proba")


class StandIn:
    """Passes for a fitted `template` before a scorer that reads only predictions.

    `answer(method)` gives that method's result on the held-out rows, and runs only if asked.
    """

    def __init__(self, template: Any, answer: Callable[[str], Any]) -> None:
        self._template, self._answer = template, answer
        self.held_out: Any = None  # the X that a scorer is given, and may alone ask about

    def score(self, *arguments: Any, **keywords: Any) -> Any:
        return type(self._template).score(self, *arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._template, name)
        if name not in _METHODS:
            return value

        def method(X: Any) -> Any:
            if X is not self.held_out:
                raise ValueError(
                    "Leave-one-out has predictions only for the X that the scorer is given. "
                    "Pass it on as it is, or use folds, such as cv=5."
                )
            return self._answer(name)

        method.__name__ = name  # by which scikit-learn tells scores from probabilities
        return method


def _plain_r2(y: Any, predictions: Doubles, weights: Doubles | None) -> float | None:
    """R squared, or None in the corners where scikit-learn has a rule or a message."""
    if len(y) < 2:
        return None
    with np.errstate(all="ignore"):
        errors, spread = (
            np.average(np.square(y - guess), axis=0, weights=weights)
            for guess in (predictions, np.average(y, axis=0, weights=weights))
        )
        score = float(np.mean(1 - errors / spread))
    return score if np.isfinite(score) else None


class Scorer:
    """One scorer: a name, a result of `make_scorer`, or any function of (estimator, X, y)."""

    def __init__(self, estimator: Any, scoring: Any) -> None:
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise ParameterError(
                "The 'scoring' parameter must be None, a scorer's name or a callable; several "
                f"metrics at once are not supported. Got {scoring!r} instead."
            )
        if scoring is None:
            scoring = "accuracy" if is_classifier(estimator) else "r2"
        self.function = check_scoring(estimator, scoring)
        self.is_accuracy = scoring == "accuracy" and is_classifier(estimator)
        self.is_r2 = scoring == "r2" and not is_classifier(estimator)
        self.reads_only_predictions = type(self.function) is type(get_scorer("accuracy"))
        self._check_method(estimator, scoring)
        self.takes_weights = "sample_weight" in inspect.signature(self.function).parameters

    def _check_method(self, estimator: Any, scoring: Any) -> None:
        """Fail before any fit, and say what to change."""
        wanted = np.atleast_1d(getattr(self.function, "_response_method", "predict")).tolist()
        if not any(hasattr(estimator, method) for method in wanted):
            cure = "Set probability=True." if is_classifier(estimator) else "It is for classifiers."
            raise ParameterError(f"scoring={scoring!r} needs {' or '.join(wanted)}. {cure}")

    def __call__(self, estimator: Any, X: Any, y: Any, weights: Doubles | None) -> float:
        """Like GridSearchCV, pass the weights on if the scorer takes them."""
        if self.is_accuracy:  # its checks would cost more than the fit
            return float(np.average(estimator.predict(X) == y, weights=weights))
        if self.is_r2 and (r2 := _plain_r2(y, estimator.predict(X), weights)) is not None:
            return r2
        weighting = {"sample_weight": weights} if weights is not None and self.takes_weights else {}
        try:
            score = self.function(estimator, X, y, **weighting)
        except TypeError as error:
            # A result of make_scorer takes weights even when its metric does not.
            if not weighting or "keyword argument 'sample_weight'" not in str(error):
                raise
            score = self.function(estimator, X, y)
        if np.ndim(score) or not np.issubdtype(np.asarray(score).dtype, np.number):
            raise ValueError(f"scoring must return one number, but it returned {score!r}.")
        return float(score)
