"""OneClassSVM."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OutlierMixin

from kernelcore._dask import lazy_on_dask
from kernelcore._parameters import keep_arguments
from kernelcore._solve.arrays import Doubles
from kernelcore._solve.checks import check_real
from kernelcore._solve.svm.duals import OneClass
from kernelcore._solve.svm.model import Model
from kernelcore._solve.svm.train import Trainer
from kernelcore._validation import all_or_nothing
from kernelcore.svm._base import BaseSVM, KernelChoice, documented

_LABELS = np.array([-1, 1], dtype=np.intp)


@documented
class OneClassSVM(OutlierMixin, BaseSVM):
    """Outlier detection by estimating the support of the data.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]: at most this share of the weight ends up outside the boundary.
    {parameters}

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        ``decision_function = score_samples - offset_``. It is lowered by the final gap, so
        that rows on the boundary are inliers.
    {attributes}
    """

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool = False,
        max_iter: int = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        keep_arguments(self, locals())

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model; y is ignored. A weight of k counts as k copies of its row."""
        dual = OneClass(check_real("nu", self.nu, 0, 1, "(]"))
        kernel, X, weights = self._check_training_data(X, sample_weight)
        with self._limits() as limits:
            trainer = Trainer(kernel, X, dual, weights, limits, start=self._start(X))
            fit = trainer.single(np.ones(len(weights)))
        self._store(fit, X)
        return self

    def _store_model(self, model: Model, support: ArrayLike) -> None:
        super()._store_model(model, support)
        self.offset_ = -self.intercept_

    @lazy_on_dask
    def decision_function(self, X: Any) -> Doubles:
        """Return the signed distance from the boundary: negative for outliers."""
        return self._scores(X)[:, 0]

    @lazy_on_dask
    def score_samples(self, X: Any) -> Doubles:
        """Return the scores without the offset."""
        return self.decision_function(X) + self.offset_

    @lazy_on_dask
    def predict(self, X: Any) -> NDArray[np.intp]:
        """Return +1 for inliers and -1 for outliers."""
        model, X, threads = self._prepare(X)
        # As a vote between two classes, in which a score of zero goes to the second.
        return _LABELS[model.expansion().negated().winners(X, 2, threads)]
