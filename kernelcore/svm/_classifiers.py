"""SVC and NuSVC."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from kernelcore._dask import lazy_on_dask
from kernelcore._labels import class_factors, encode_labels
from kernelcore._parameters import keep_arguments
from kernelcore._solve.arrays import Doubles
from kernelcore._solve.checks import altered, check_bool, check_choice, check_real
from kernelcore._solve.svm.calibration import N_FOLDS, stratified_folds
from kernelcore._solve.svm.duals import CClassifier, Dual, NuClassifier
from kernelcore._solve.svm.model import Model
from kernelcore._solve.svm.train import Trainer
from kernelcore._validation import all_or_nothing, check_targets
from kernelcore.svm._base import BaseSVM, KernelChoice, documented, scaled_weights


class BaseClassifier(ClassifierMixin, BaseSVM):
    probability: bool | str
    class_weight: Mapping[Any, float] | str | None
    decision_function_shape: str
    break_ties: bool
    multi_class: str
    random_state: Any
    classes_: NDArray[Any]

    def _dual(self, weights: Doubles) -> tuple[Dual, Doubles]:
        """The dual to solve, and each row's bound."""
        raise NotImplementedError

    def _wants_probability(self) -> bool:
        # "deprecated" is scikit-learn's default, and arrives with copied parameters.
        return self.probability != "deprecated" and check_bool("probability", self.probability)

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. A weight of k counts as k copies of its row."""
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        check_choice("multi_class", self.multi_class, ("ovo", "ovr"))
        check_bool("break_ties", self.break_ties)
        if type(self.random_state) is not int:  # seeding a generator takes as long as a small fit
            check_random_state(self.random_state)
        kernel, X, weights = self._check_training_data(X, sample_weight)
        labels = check_targets(self, y, len(weights))
        classes, codes = encode_labels(labels, weights)
        factors = class_factors(self.class_weight, classes, codes, weights, labels)
        if np.count_nonzero(factors) < 2:
            raise ValueError("class_weight must be positive for at least two classes.")
        weights *= factors[codes]
        by_pairs = self.multi_class == "ovo" or len(classes) == 2
        start = self._start(X, len(classes) - by_pairs)
        if start is not None and not np.array_equal(classes, self.classes_):
            start = None
        folds = None
        if self._wants_probability():
            seed = check_random_state(self.random_state).randint(2**31 - 1)
            folds = stratified_folds(codes, N_FOLDS, seed)
        dual, bounds = self._dual(weights)
        with self._limits() as limits:
            trainer = Trainer(
                kernel, X, dual, bounds, limits, start=start, folds=folds, weights=weights
            )
            fit = (trainer.one_vs_one if by_pairs else trainer.one_vs_rest)(codes, len(classes))
        self.classes_, self.class_weight_ = classes, factors
        self._store(fit, X)
        self.n_support_ = np.bincount(codes[fit.support], minlength=len(classes)).astype(np.int32)
        self.n_iter_ = fit.outcomes["steps"].copy()
        return self

    def _sign(self) -> float:
        return -1.0 if len(self.classes_) == 2 else 1.0

    def _store_model(self, model: Model, support: ArrayLike) -> None:
        super()._store_model(model, support)
        self._by_pairs = model.class_counts is not None
        if model.class_counts is not None:
            self.n_support_ = model.class_counts.astype(np.int32)
        self.probA_, self.probB_ = np.empty((2, 0)) if model.sigmoids is None else model.sigmoids

    def _model(self) -> Model:
        counts = np.array(self.n_support_, np.int64)
        if counts.shape != self.classes_.shape or len(counts) < 2:
            raise altered("n_support_")
        if len(self.probA_) != len(self.probB_):
            raise altered("probA_")
        sigmoids = np.array([self.probA_, self.probB_]) if len(self.probA_) else None
        return self._model_with(counts if self._by_pairs else None, sigmoids)

    @lazy_on_dask
    def decision_function(self, X: Any) -> Doubles:
        """Return scores: (n,) for two classes, else (n, classes), or (n, pairs) for "ovo"."""
        model, X, threads = self._prepare(X)
        n_classes = len(self.classes_)
        if n_classes > 2 and self._by_pairs and self.decision_function_shape == "ovr":
            return model.expansion().votes(X, n_classes, threads, confidence=True)
        scores = model.expansion().scores(X, threads)
        return -scores[:, 0] if n_classes == 2 else scores

    @lazy_on_dask
    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if len(getattr(self, "classes_", ())) > 2 and (self.break_ties or not self._by_pairs):
            return self.classes_[self.decision_function(X).argmax(axis=1)]
        model, X, threads = self._prepare(X)
        return self.classes_[model.expansion().winners(X, len(self.classes_), threads)]

    def _offers_probability(self) -> bool:
        if self.probability == "deprecated" or not self.probability:
            raise AttributeError("predict_proba is not available when probability=False")
        return True

    @available_if(_offers_probability)
    @lazy_on_dask
    def predict_proba(self, X: Any) -> Doubles:
        """Return class probabilities, calibrated on held-out folds."""
        model, X, threads = self._prepare(X)
        if model.sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return model.probabilities(X, threads)

    @available_if(_offers_probability)
    @lazy_on_dask
    def predict_log_proba(self, X: Any) -> Doubles:
        """Return the logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))


@documented
class SVC(BaseClassifier):
    """C-support vector classification.

    Parameters
    ----------
    C : float, default=1.0
        The price of a margin violation. ``inf`` asks for a hard margin.
    {parameters}
    probability : bool, default=False
        Calibrate on five held-out folds, which enables `predict_proba`.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class.
    decision_function_shape : "ovr" or "ovo", default="ovr"
        One score for each class, or for each pair of classes. It does not affect training.
    break_ties : bool, default=False
        Break tied votes by the scores, rather than for the earliest class.
    multi_class : "ovo" or "ovr", default="ovo"
        Train each pair of classes, or each class against the rest. With "ovr", `dual_coef_`,
        `intercept_` and the scores have one entry for each class.
    random_state : int or RandomState, optional
        Seeds the folds of `probability`.

    Attributes
    ----------
    classes_, class_weight_, probA_, probB_
        As in scikit-learn.
    {attributes}
    """

    C: float

    def __init__(
        self,
        *,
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
        probability: bool | str = False,
        class_weight: Mapping[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        multi_class: str = "ovo",
        random_state: Any = None,
    ) -> None:
        keep_arguments(self, locals())

    def _dual(self, weights: Doubles) -> tuple[Dual, Doubles]:
        return CClassifier(), scaled_weights(self.C, weights)


@documented
class NuSVC(BaseClassifier):
    """Nu-support vector classification. It takes the parameters of `SVC`, with nu for C.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]: at most this share of the weight violates the margin, and at least this
        share is on support vectors.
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
        probability: bool | str = False,
        class_weight: Mapping[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        multi_class: str = "ovo",
        random_state: Any = None,
    ) -> None:
        keep_arguments(self, locals())

    def _dual(self, weights: Doubles) -> tuple[Dual, Doubles]:
        return NuClassifier(check_real("nu", self.nu, 0, 1, "(]")), weights
