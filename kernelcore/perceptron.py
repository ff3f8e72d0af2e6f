"""The kernel perceptron with the pocket rule."""

import math
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from kernelcore._dask import lazy_on_dask
from kernelcore._labels import encode_labels
from kernelcore._parameters import keep_arguments
from kernelcore._solve.arrays import Doubles, Indices, take_rows
from kernelcore._solve.checks import check_bool, check_int
from kernelcore._solve.perceptron import KernelRows, Schedule, train
from kernelcore._solve.resources import cache_bytes, thread_count
from kernelcore._solve.svm.model import Model
from kernelcore._validation import all_or_nothing, check_targets
from kernelcore.svm._base import BaseSVM, KernelChoice

__all__ = ["KernelPerceptron"]


class KernelPerceptron(ClassifierMixin, BaseSVM):
    """Perceptron in a kernel's feature space, which keeps the best weights that it has seen.

    Each sample on the wrong side of the boundary, or on it, is added to the weights with its
    sign. After every update the training errors are counted, and the first weights to make the
    fewest go into the pocket. With ``kernel="linear"`` this is the classical pocket perceptron.
    With over two classes, each is trained against the rest.

    Parameters
    ----------
    kernel : str or callable, default="rbf"
        As in `SVC`.
    degree, gamma, coef0
        The kernel's parameters. gamma is a number, "scale" or "auto".
    fit_intercept : bool, default=True
        Whether each update also moves the intercept by 1.
    max_iter : int, default=1000
        A limit on the epochs, which are passes over the samples.
    n_iter_no_change : int or None, default=20
        Stop after so many epochs that leave the pocket as it is; if `max_iter` comes first, warn.
        None goes on until there are no errors or `max_iter` is reached, and never warns.
    shuffle : bool, default=True
        Whether each epoch visits the samples in a new random order.
    random_state : int, RandomState or None, default=0
    cache_size : float or "auto", default="auto"
        A cap on stored kernel rows in MB, as in `SVC`.
    n_jobs : int, optional
        Threads for the kernel. None follows the OpenMP limit.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    support_, support_vectors_
        The samples that are part of the weights: their row numbers, and the rows.
    dual_coef_ : array of shape (1, n_vectors) or (n_classes, n_vectors)
        How often each was added, with its sign. Sparse if X was.
    intercept_ : ndarray of shape (1,) or (n_classes,)
    coef_ : array of shape (1, n_features) or (n_classes, n_features)
        The weights, for the linear kernel.
    n_errors_ : ndarray of shape (1,) or (n_classes,)
        Each pocket's training errors. Zero means that it separates the data.
    n_iter_ : int
        The most epochs that any class took.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    fit_intercept: bool
    n_iter_no_change: int | None
    shuffle: bool
    random_state: Any

    def __init__(
        self,
        *,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        n_iter_no_change: int | None = 20,
        shuffle: bool = True,
        random_state: Any = 0,
        cache_size: float | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        keep_arguments(self, locals())

    def _schedule(self, n_samples: int) -> Schedule:
        random, shuffle = check_random_state(self.random_state), check_bool("shuffle", self.shuffle)
        patience = self.n_iter_no_change

        def next_order() -> Indices:
            return random.permutation(n_samples) if shuffle else np.arange(n_samples)

        return Schedule(
            next_order,
            check_int("max_iter", self.max_iter, 1),
            math.inf if patience is None else check_int("n_iter_no_change", patience, 1),
        )

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fit the model. Each update takes time in proportion to the number of samples."""
        constant = float(check_bool("fit_intercept", self.fit_intercept))
        kernel, X, ones = self._check_training_data(X, None)
        schedule = self._schedule(len(ones))
        self.classes_, codes = encode_labels(check_targets(self, y, len(ones)), ones)
        positives = np.arange(int(len(self.classes_) == 2), len(self.classes_))
        signs = np.where(codes == positives[:, None], 1.0, -1.0)
        rows = KernelRows(kernel, X, thread_count(self.n_jobs), cache_bytes(self.cache_size))
        result = train(rows, signs, constant, schedule)

        support = np.flatnonzero(result.coef.any(axis=0))
        vectors = support if kernel.name == "precomputed" else take_rows(X, support)
        coef = result.coef.take(support, axis=1)
        model = Model(kernel, vectors, coef, constant * coef.sum(axis=1))
        if kernel.name == "linear":
            model = model._replace(weights=model.linear_weights(sums_to_zero=False))
        self._store_model(model, support)
        self.n_errors_, self.n_iter_ = result.errors, result.epochs
        if result.cut_short and self.n_iter_no_change is not None:
            warnings.warn(
                f"KernelPerceptron reached max_iter={self.max_iter} with {result.errors.max()} "
                "training errors, and may yet improve. Raise max_iter or standardise the features.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self

    @lazy_on_dask
    def decision_function(self, X: Any) -> Doubles:
        """Return a score per row and class; for two classes, the second's alone."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @lazy_on_dask
    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of the highest score."""
        scores = self.decision_function(X)
        return self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else 1 * (scores > 0)]
