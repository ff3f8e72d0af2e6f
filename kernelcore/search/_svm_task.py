"""One kernel's share of a search over SVMs: some folds, with every C and epsilon."""

import time
from collections.abc import Iterator
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from kernelcore._labels import class_factors, encode_labels
from kernelcore._solve.arrays import Doubles, take_rows
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.operator import kernel_operator
from kernelcore._solve.svm.grid import GridSolver, Solution, visiting_order
from kernelcore._solve.svm.session import Limits
from kernelcore.search._scoring import StandIn
from kernelcore.search._study import Study, Trial


class SVMTask:
    def __init__(self, study: Study, kernel: Kernel, limits: Limits) -> None:
        self.study, self.kernel, self.X, self.limits = study, kernel, study.X, limits
        self.template = copy(study.estimator)
        self.template.gamma, self.template.n_jobs = kernel.gamma, limits.threads
        self.targets, self.n_classes = study.y, None
        if is_classifier(self.template):
            self.template.classes_, self.targets = encode_labels(study.y, study.weights)
            self.n_classes = len(self.template.classes_)
        if study.scorer.reads_only_predictions and (self.n_classes or 0) > 2:
            self._store_costly_kernel()
        self._classes: dict[int, NDArray[Any]] = {}  # of each fold that lacks some
        if len(getattr(self.X, "shape", ())) == 2:
            self.template.n_features_in_ = self.X.shape[1]

    def _store_costly_kernel(self) -> None:
        """Class pairs and held-out predictions then share every value."""
        size = 8 * len(self.targets) ** 2
        if self.kernel.name in ("precomputed", "linear") or size > 0.8 * self.limits.cache_bytes:
            return
        operator = kernel_operator(self.kernel, self.X, threads=self.limits.threads)
        if operator.is_costly:
            self.kernel, self.X = Kernel("precomputed"), operator.block()
            self.template.kernel = "precomputed"
            self.limits = self.limits._replace(cache_bytes=self.limits.cache_bytes - size)

    def _fold_weights(self, fold: int) -> Doubles:
        weights = self.study.fold_weights(fold)
        if self.n_classes is None:
            return weights
        present, codes = np.unique(self.targets[weights > 0], return_inverse=True)
        if len(present) < 2:
            raise ValueError(
                f"The training rows of fold {fold} hold only 1 class. Use a stratified or "
                "shuffled cv."
            )
        classes = self.template.classes_[present]
        if len(classes) < self.n_classes:
            self._classes[fold] = classes
        class_weight = self.template.class_weight
        factors = class_factors(class_weight, classes, codes, weights[weights > 0], self.study.y)
        if np.count_nonzero(factors) < 2:
            raise ValueError("class_weight must be positive for at least two classes.")
        weights[weights > 0] *= factors[codes]
        return weights

    def _params(self, solution: Solution) -> dict[str, Any]:
        point = solution.point
        return {"C": point.C} if self.n_classes else {"C": point.C, "epsilon": point.epsilon}

    def _fitted(self, solution: Solution, afresh: bool) -> Any:
        """An ordinary fit is needed to calibrate, and to leave out a class that the fold lacks."""
        estimator = copy(self.template)
        vars(estimator).update(self._params(solution))
        if afresh:
            estimator.cache_size = self.limits.cache_bytes / 2**20
            return estimator.fit(self.X, self.study.y, self.study.fold_weights(solution.point.fold))
        model, support = solution.assemble()
        estimator._store_model(model, support)
        estimator.fit_status_ = int(solution.warning is not None)
        return estimator

    def _answer(self, solution: Solution, method: str) -> Any:
        """What this method of the fitted estimator gives on the held-out rows."""
        fold = solution.point.fold
        rows = self.study.splits[fold].test
        afresh = "proba" in method or (fold in self._classes and method != "predict")
        if solution.unbeaten is not None and method == "predict":
            labels, unsure = self.study.y[rows], ~solution.unbeaten[rows]
            if unsure.any():
                model = self._fitted(solution, False)
                labels[unsure] = model.predict(take_rows(self.X, rows[unsure]))
            return labels
        if solution.scores is None or afresh:
            return getattr(self._fitted(solution, afresh), method)(take_rows(self.X, rows))
        if self.n_classes is None:
            return solution.scores[rows]
        scores = -solution.scores[rows]
        return self.template.classes_[(scores >= 0) * 1] if method == "predict" else scores

    def trials(self, folds: list[int]) -> Iterator[Trial]:
        study = self.study
        Cs, epsilons = (np.array(study.grid.get(name, [0]), float) for name in ("C", "epsilon"))
        solver = GridSolver(
            self.kernel, self.X, self.targets, self.n_classes, self._fold_weights, self.limits
        )
        for solution in solver.solve(visiting_order(folds, Cs, epsilons)):
            started, fold = time.perf_counter(), solution.point.fold
            if study.scorer.reads_only_predictions:
                estimator: Any = StandIn(self.template, partial(self._answer, solution))
                if fold in self._classes:
                    estimator.classes_ = self._classes[fold]
            else:
                afresh = fold in self._classes or hasattr(self.template, "predict_proba")
                estimator = self._fitted(solution, afresh)
            score = study.score(estimator, fold)
            seconds = time.perf_counter() - started
            yield Trial(self._params(solution), fold, score, seconds, solution.warning)
