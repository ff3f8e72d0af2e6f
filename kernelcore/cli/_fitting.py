"""svm-train's work on kernelcore's solver: fits, probability models and cross-validation."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelcore._solve.arrays import Doubles, Indices
from kernelcore._solve.progress import progress_bar
from kernelcore._solve.resources import cache_bytes, thread_count
from kernelcore._solve.svm import duals
from kernelcore._solve.svm.calibration import N_FOLDS, stratified_folds
from kernelcore._solve.svm.model import Model
from kernelcore._solve.svm.session import Limits
from kernelcore._solve.svm.train import Fit, Trainer
from kernelcore.cli._console import warn
from kernelcore.cli._options import Options
from kernelcore.cli._scoring import Predictor
from kernelcore.io._model_file import (
    CLASSIFIERS,
    LARGEST_INT,
    N_MARKS,
    REGRESSORS,
    ModelFile,
    kernel_named,
    serial_rows,
)
from kernelcore.io._rows import Rows, kernel_values, renumbered, serial_numbers

SEED = 0
_QUIET_SECONDS = 0.5  # a shorter job shows no bar, and saves its import


class Trained(NamedTuple):
    predictor: Predictor
    fit: Fit | None  # None for a single class
    codes: NDArray[np.intp]  # each row's class, 0 where there are none, or -1 if left out


def ordered_classes(y: Doubles) -> tuple[Indices, NDArray[np.intp]]:
    """LIBSVM's order, by first appearance but with +1 before -1, and each row's place in it."""
    labels, firsts, codes = np.unique(y, return_index=True, return_inverse=True)
    order = np.array([1, 0]) if labels.tolist() == [-1, 1] else np.argsort(firsts)
    return labels[order].astype(np.int64), np.argsort(order)[codes]


def check_class_labels(rows: Rows) -> None:
    """LIBSVM would truncate them, and so merge classes or classify a regression's targets."""
    y = rows.labels
    wrong = (y % 1 != 0) | (y > LARGEST_INT) | (y < -LARGEST_INT - 1)
    if wrong.any():
        cause = f"the class label {y[wrong][0]} is not a 32-bit integer; for regression, use -s 3"
        raise rows.fault(wrong.argmax(), cause)


def _dual(options: Options) -> duals.Dual:
    return [
        duals.CClassifier(),
        duals.NuClassifier(options.nu),
        duals.OneClass(options.nu),
        duals.EpsilonRegressor(options.epsilon),
        duals.NuRegressor(options.nu),
    ][options.svm]


class Problem:
    """A training file under svm-train's options. Each fit takes a subset of its rows."""

    def __init__(self, rows: Rows, options: Options) -> None:
        self.rows, self.y = rows, rows.labels
        self.codes = np.zeros(rows.n_rows, np.intp)
        if options.svm_type in CLASSIFIERS:
            check_class_labels(rows)
            self.labels, self.codes = ordered_classes(self.y)
        if options.kernel_type == "precomputed":
            self.serials = serial_numbers(rows, rows.width - 1)
            self.X = kernel_values(rows, self.serials)
        else:
            self.X = renumbered(rows)[1][0].matrix()
        self.weights = np.ones(rows.n_rows)
        for label, weight in options.weights if options.svm_type in CLASSIFIERS else ():
            if label not in self.y:
                warn(f"class label {label} specified in weight is not found")
            elif options.svm_type == "c_svc":
                self.weights[self.y == label] *= weight
        self.limits = Limits(
            options.tol, cache_bytes(options.cache), thread_count(None), bool(options.shrinking)
        )
        self._fits_done, self._warnings = 0, set[str]()
        self.shows_progress = sys.stderr.isatty() and not options.quiet
        self.use(options)

    def use(self, options: Options) -> None:
        """Take options that differ from the first only in C, gamma, epsilon or probability."""
        self.options, self.dual = options, _dual(options)
        gamma = options.gamma or 1 / max(1, self.rows.width - 1)
        self.kernel = kernel_named(options.kernel_type, gamma, options.degree, options.coef0)
        self.bounds = self.weights * (1 if options.svm in (1, 2) else options.C)

    @contextmanager
    def showing_progress(self, n_fits: int) -> Iterator[None]:
        """Show one bar for the fits to come, if there is a terminal to show it on."""
        with ExitStack() as stack:
            start, bars = monotonic(), list[Callable[[float, float], None] | None]()

            def report(share: float, gap: float) -> None:
                if not bars and monotonic() - start > _QUIET_SECONDS:
                    bars.append(stack.enter_context(progress_bar("Training", True)))
                if bars and bars[0]:
                    bars[0]((self._fits_done + share) / n_fits, gap)

            self._fits_done, self._warnings = 0, set()
            if self.shows_progress:
                self.limits = self.limits._replace(report=report)
            yield
        for message in sorted(self._warnings)[:1]:
            warn(message)

    def train(self, used: NDArray[np.bool_] | None = None) -> Trained:
        """Fit the rows in use; a classifier is also calibrated, if the options ask for that."""
        options, labels, folds = self.options, None, None
        used = np.ones(len(self.y), dtype=bool) if used is None else used
        codes = used.astype(np.intp) - 1
        if options.svm_type in CLASSIFIERS:
            present, codes[used] = np.unique(self.codes[used], return_inverse=True)
            labels = self.labels[present]
            if len(labels) == 1:
                empty = Model(self.kernel, self.X[:0], np.empty((0, 0)), np.empty(0))
                sigmoids = np.empty((2, 0)) if options.probability else None
                return Trained(Predictor(options.svm_type, empty, labels, sigmoids), None, codes)
            folds = stratified_folds(codes, N_FOLDS, SEED) if options.probability else None
        # As in LIBSVM, -w prices errors in training, but does not tilt the probabilities.
        bounds = self.bounds * used
        trainer = Trainer(self.kernel, self.X, self.dual, bounds, self.limits, folds=folds)
        fit = trainer.single(self.y) if labels is None else trainer.one_vs_one(codes, len(labels))
        self._fits_done += 1
        self._warnings.update([fit.warning] if fit.warning else [])
        predictor = Predictor(options.svm_type, fit.model, labels, fit.model.sigmoids)
        return Trained(predictor, fit, codes)

    def fold_count(self, wanted: int) -> int:
        n_rows = len(self.y)
        if n_rows < 2:
            raise ValueError("cross-validation needs at least two rows")
        if wanted > n_rows:
            warn(f"# folds ({wanted}) > # data ({n_rows}), so each row is left out in turn")
        return min(wanted, n_rows)

    def folds(self, n_folds: int) -> Indices:
        return stratified_folds(self.codes, n_folds, SEED)

    def cross_validate(self, n_folds: int) -> Doubles:
        """Each row's prediction by a model that has not seen it."""
        folds, predicted = self.folds(n_folds), np.empty(len(self.y))
        for fold in range(min(n_folds, len(self.y))):
            predictor, X = self.train(folds != fold).predictor, self.X[folds == fold]
            by_votes = predictor.calibration is None
            own = predictor.predict(X) if by_votes else predictor.with_probabilities(X)[0]
            predicted[folds == fold] = own
        return predicted

    def final_model(self) -> tuple[Trained, ModelFile]:
        """Fit all rows, with the probability model that the options ask for."""
        wanted, svm_type = self.options.probability, self.options.svm_type
        with self.showing_progress(1 + N_FOLDS * (wanted and svm_type in REGRESSORS)):
            trained = self.train()
            calibration, model = trained.predictor.calibration, trained.predictor.model
            if wanted and svm_type in REGRESSORS:
                calibration = self._laplace_scale()
            elif wanted and svm_type == "one_class":
                calibration = _density_marks(trained.predictor.scores(self.X)[:, 0])
        support = trained.fit.support if trained.fit else np.empty(0, np.int64)
        if self.kernel.name == "precomputed":
            vectors = serial_rows(model.coef, self.serials[support])
        else:
            vectors = self.rows.take(support)._replace(targets=model.coef.T)
        counts = model.class_counts if trained.fit else np.zeros(1, np.int64)
        rho, labels = 0.0 - model.intercept, trained.predictor.labels
        return trained, ModelFile(svm_type, self.kernel, vectors, rho, labels, counts, calibration)

    def _laplace_scale(self) -> Doubles:
        if len(self.y) < 2:
            raise ValueError("-b 1 needs at least two rows")
        errors = np.abs(self.y - self.cross_validate(N_FOLDS))
        return errors[errors <= 5 * np.sqrt(2) * errors.mean()].mean(keepdims=True)


def _density_marks(scores: Doubles) -> Doubles | None:
    """Midpoints between the fifths of the outliers' scores, zero, and those of the inliers'."""
    scores, half = np.sort(scores), N_MARKS // 2
    outliers = int(np.sum(scores < 0))
    inliers = len(scores) - outliers
    if min(outliers, inliers) < half:
        warn(f"probabilities need {half} rows on each side of the boundary; the model has none")
        return None
    steps = np.arange(half)
    above = scores[outliers - 1 + (steps + 1) * inliers // half]
    edges = np.concatenate([scores[steps * outliers // half], [0], above])
    return (edges[:-1] + edges[1:]) / 2
