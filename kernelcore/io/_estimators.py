"""Fitted estimators to and from LIBSVM's model files."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from kernelcore._solve.arrays import Indices
from kernelcore._solve.checks import check_int
from kernelcore.io._adopted import ADOPTED
from kernelcore.io._class_order import reordered_file
from kernelcore.io._data import index_base, with_width
from kernelcore.io._model_file import (
    CLASSIFIERS,
    KERNEL_TYPES,
    LARGEST_INT,
    SVM_TYPES,
    ModelFile,
    kernel_type_of,
    read_model_file,
    serial_rows,
    write_model_file,
)
from kernelcore.io._rows import from_matrix
from kernelcore.io._streams import File, FormatError
from kernelcore.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

_ESTIMATORS = dict(zip(SVM_TYPES, (SVC, NuSVC, OneClassSVM, SVR, NuSVR), strict=True))


def _across_boundary(model: ModelFile, direction: float) -> ModelFile:
    """LIBSVM's inliers have sum > rho, and ours sum >= rho: one step of rho makes them agree."""
    if model.svm_type != "one_class":
        return model
    return model._replace(rho=np.nextafter(model.rho, direction) + 0.0)


def read_libsvm_model(path: File, n_features: int | None = None, zero_based: bool = False) -> Any:
    """Read a model that LIBSVM wrote, as an estimator that predicts what LIBSVM would.

    Parameters
    ----------
    path : path or file object
        A path that ends in .gz, .bz2 or .xz is decompressed.
    n_features : int, optional
        The width that X must have. The file does not record it, so by default X may be wider
        than the support vectors and, if it is sparse, narrower.
    zero_based : bool, default=False
        Whether the first column has index 0 rather than 1.

    Returns
    -------
    SVC, NuSVC, OneClassSVM, SVR or NuSVR
        An instance of a subclass. Its `classes_` are sorted, while tied votes follow the file's
        order. C, nu, epsilon and tol are not in the file, and so have their defaults.

    Raises
    ------
    FormatError
        A ValueError that names the file, the line and the cause.
    """
    base = index_base(zero_based)
    stored = _across_boundary(read_model_file(path, base), np.inf)
    kernel, rows = stored.kernel, stored.vectors
    if stored.labels is not None and len(stored.labels) == 1:
        cause = f"the model has one class, {stored.labels[0]}, and a classifier needs two"
        raise FormatError(rows.file, None, cause)
    if kernel.name == "precomputed":
        width = int(stored.serials().max(initial=1))
        width = width if n_features is None else check_int("n_features", n_features, width)
    else:
        stored = stored._replace(vectors=with_width(rows, n_features, base))
        width = stored.vectors.width

    estimator = ADOPTED[stored.svm_type](kernel=kernel.name, degree=kernel.degree)
    estimator.set_params(coef0=kernel.coef0, gamma=kernel.gamma if kernel.takes_gamma else "auto")
    class_order, calibration = None, stored.calibration
    if stored.labels is not None:
        order = np.argsort(stored.labels)
        stored, class_order, calibration = reordered_file(stored, order), np.argsort(order), None
        estimator.classes_, estimator.class_weight_ = stored.labels, np.ones(len(order))
        estimator.probability = stored.calibration is not None
    if kernel.name == "precomputed":
        vectors = support = stored.serials() - 1
    else:
        vectors, support = stored.vectors.matrix(), np.arange(rows.n_rows)
    estimator.n_features_in_ = width
    estimator._store_model(stored.model(vectors), support)
    if stored.counts is not None:
        estimator.n_support_ = stored.counts.astype(np.int32)
    # No training set has 0 rows, so a warm start never trusts these made-up row numbers.
    estimator.shape_fit_, estimator.fit_status_ = (0, width), 0
    estimator._any_width = n_features is None
    estimator._class_order, estimator._calibration = class_order, calibration
    return estimator


def _refuse(reason: str, can_be_saved: bool = True) -> ValueError:
    cure = " Use kernelcore.io.save." * can_be_saved
    return ValueError(f"LIBSVM's format cannot hold this model: {reason}.{cure}")


def _integer_labels(classes: NDArray[Any]) -> Indices:
    for label in classes.tolist():
        is_number = isinstance(label, (int, float, np.integer))
        if not (is_number and label % 1 == 0 and -LARGEST_INT - 1 <= label <= LARGEST_INT):
            raise _refuse(f"its labels must be 32-bit integers, and {label!r} is not one")
    return classes.astype(np.int64)


def _as_file(estimator: Any, svm_type: str, base: int) -> ModelFile:
    model, order = estimator._model(), getattr(estimator, "_class_order", None)
    model.terms()
    if kernel_type_of(model.kernel) not in KERNEL_TYPES:
        raise _refuse(f"it has no {model.kernel.name} kernel")
    if model.kernel.name == "precomputed":
        rows = serial_rows(model.coef, model.vectors + 1)
    else:
        rows = from_matrix(model.vectors, model.coef.T)
    if int(rows.indices.max(initial=0)) + base > LARGEST_INT:
        raise _refuse(f"its feature indices end at {LARGEST_INT}")
    stored = ModelFile(svm_type, model.kernel, rows, 0.0 - model.intercept)
    if svm_type not in CLASSIFIERS:
        return stored._replace(calibration=getattr(estimator, "_calibration", None))
    if model.class_counts is None:
        raise _refuse("it holds class pairs, not multi_class='ovr'")
    if estimator.break_ties and len(estimator.classes_) > 2:
        raise _refuse("it gives tied votes to the first class, unlike break_ties=True")
    labels = _integer_labels(estimator.classes_)
    stored = stored._replace(labels=labels, counts=model.class_counts, calibration=model.sigmoids)
    return stored if order is None else reordered_file(stored, order)


def write_libsvm_model(path: File, estimator: Any, zero_based: bool = False) -> None:
    """Write a fitted SVM as a model file that LIBSVM reads, with every digit.

    Parameters
    ----------
    path : path or file object
        A path is written whole or not at all, and compressed if it ends in .gz, .bz2 or .xz.
    estimator : SVC, NuSVC, OneClassSVM, SVR or NuSVR
        Or a search whose `best_estimator_` is one.
    zero_based : bool, default=False
        Whether to give the first column index 0 rather than 1.

    Raises
    ------
    ValueError
        If the format cannot hold the model. The message gives the reason.
    """
    base = index_base(zero_based)
    if hasattr(estimator, "refit"):
        unfitted = "This %(name)s has no model to write. Fit it with refit=True."
        check_is_fitted(estimator, "best_estimator_", msg=unfitted)
        estimator = estimator.best_estimator_
    svm_type = next((key for key, cls in _ESTIMATORS.items() if isinstance(estimator, cls)), None)
    if svm_type is None:
        kind = f"{type(estimator).__module__.partition('.')[0]}.{type(estimator).__name__}"
        reason = f"it is a {kind}, not kernelcore's SVC, NuSVC, OneClassSVM, SVR or NuSVR"
        raise _refuse(reason, can_be_saved=kind.startswith("kernelcore."))
    check_is_fitted(estimator, "support_")
    write_model_file(path, _across_boundary(_as_file(estimator, svm_type, base), -np.inf), base)
