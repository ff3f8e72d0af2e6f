"""SVR and NuSVR."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from kernelcore._dask import lazy_on_dask
from kernelcore._parameters import keep_arguments
from kernelcore._solve.arrays import Doubles
from kernelcore._solve.checks import check_real
from kernelcore._solve.svm.duals import Dual, EpsilonRegressor, NuRegressor
from kernelcore._solve.svm.train import Trainer
from kernelcore._validation import all_or_nothing, check_targets
from kernelcore.svm._base import BaseSVM, KernelChoice, documented, scaled_weights


class BaseRegressor(RegressorMixin, BaseSVM):
    C: float

    def _dual(self) -> Dual:
        raise NotImplementedError

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. A weight of k counts as k copies of its row."""
        dual = self._dual()
        kernel, X, weights = self._check_training_data(X, sample_weight)
        targets = check_targets(self, y, len(weights), np.float64)
        bounds = scaled_weights(self.C, weights)
        with self._limits() as limits:
            fit = Trainer(kernel, X, dual, bounds, limits, start=self._start(X)).single(targets)
        self._store(fit, X)
        return self

    @lazy_on_dask
    def predict(self, X: Any) -> Doubles:
        """Return each row's predicted target."""
        return self._scores(X)[:, 0]


@documented
class SVR(BaseRegressor):
    """Epsilon-support vector regression.

    Parameters
    ----------
    C : float, default=1.0
        The price of an error outside the tube.
    epsilon : float, default=0.1
        The half-width of the tube within which errors are free.
    {parameters}

    Attributes
    ----------
    {attributes}
    """

    epsilon: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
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

    def _dual(self) -> Dual:
        return EpsilonRegressor(check_real("epsilon", self.epsilon, 0, ends="[)"))


@documented
class NuSVR(BaseRegressor):
    """Nu-support vector regression, which finds the tube's width itself.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]: at most this share of the weight lies outside the tube.
    C : float, default=1.0
        The price of an error outside the tube. It must be finite.
    {parameters}

    Attributes
    ----------
    {attributes}
    """

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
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

    def _dual(self) -> Dual:
        check_real("C", self.C, 0)
        return NuRegressor(check_real("nu", self.nu, 0, 1, "(]"))
