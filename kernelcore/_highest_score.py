"""Prediction for classifiers that train each class against the rest."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from kernelcore._dask import lazy_on_dask
from kernelcore._solve.arrays import Doubles


class HighestScoreClassifier(ClassifierMixin):
    """The estimator's `_scores` gives a column for each class, or one for two classes."""

    classes_: NDArray[Any]

    if TYPE_CHECKING:

        def _scores(self, X: Any) -> Doubles: ...

    @lazy_on_dask
    def decision_function(self, X: Any) -> Doubles:
        """Return a score per row and class; for two classes, the second's alone."""
        scores = self._scores(X)
        return scores.ravel() if scores.shape[1] == 1 else scores

    @lazy_on_dask
    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of the highest score."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(1)]
