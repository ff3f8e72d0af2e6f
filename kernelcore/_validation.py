"""Input validation for estimators, and fits that either complete or change nothing."""

import sys
from collections.abc import Callable, Mapping, Set
from contextvars import copy_context
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import column_or_1d, validate_data

from kernelcore._core import survey
from kernelcore._dask import gathered, is_dask_array
from kernelcore._solve.arrays import (
    Matrix,
    aligned_doubles,
    canonical_csr,
    is_sparse,
    row_count,
    stored_values,
)
from kernelcore._solve.checks import altered

_Fit = TypeVar("_Fit", bound=Callable[..., Any])


def all_or_nothing(fit: _Fit) -> _Fit:
    """Put the estimator back as it was if `fit` fails or is interrupted."""

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = self.__dict__.copy()
        try:
            # Ctrl-C can skip the end of an np.errstate block. NumPy 2 keeps that in the context.
            return copy_context().run(fit, self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(_Fit, guarded)


def is_plain(estimator: Any, X: Any, reset: bool) -> bool:
    """Whether scikit-learn's slower checks could fault nothing in X but its values."""
    return (
        (type(X) in (np.ndarray, np.memmap) or is_sparse(X))
        and X.ndim == 2
        and 0 not in X.shape
        and X.dtype.kind in "fiub"
        and not hasattr(estimator, "feature_names_in_")
        and (reset or X.shape[1] == getattr(estimator, "n_features_in_", None))
    )


def _read_plain_frame(estimator: Any, X: Any, reset: bool, threads: int) -> Matrix | None:
    """The values of a pandas DataFrame in which scikit-learn's slower checks would find nothing."""
    if type(X) is not getattr(sys.modules.get("pandas"), "DataFrame", None) or 0 in X.shape:
        return None
    if not all(
        isinstance(each, np.dtype) and each.kind in "fiub" for each in set(X.dtypes.tolist())
    ):
        return None
    names = X.columns.tolist()
    if set(map(type, names)) != {str} or len(set(names)) < len(names):
        return None
    if not reset and names != list(getattr(estimator, "feature_names_in_", ())):
        return None
    values = aligned_doubles(X.to_numpy(np.float64))
    if not survey.all_finite(stored_values(values), threads):
        return None
    if reset:
        estimator.n_features_in_ = len(names)
        estimator.feature_names_in_ = np.array(names, dtype=object)
    return values if len(names) == estimator.n_features_in_ else None


def _holds_objects(X: Any) -> bool:
    """Whether X has no columns to count. Lists of equal length may be so only by chance."""
    return len(getattr(X, "shape", ())) != 2 or getattr(X, "dtype", None) == np.dtype(object)


def check_samples(estimator: Any, X: Any, kernel: str, reset: bool, threads: int) -> Matrix:
    """Return X as finite C-contiguous doubles or canonical CSR; `kernel` is a Kernel's name.

    A callable kernel gets its samples as the user gave them, whatever they are.
    """
    if type(X) is not np.ndarray and is_dask_array(X):
        X = gathered(X)
    if kernel == "callable":
        if isinstance(X, (str, bytes, Mapping, Set)) or not (
            X.shape if hasattr(X, "shape") else hasattr(X, "__len__")
        ):
            raise ValueError(f"X must be a sequence of samples. Got {type(X).__name__} instead.")
        if row_count(X) == 0:
            raise ValueError("X has 0 samples, while a minimum of 1 is required.")
        if _holds_objects(X):
            for name in ("n_features_in_", "feature_names_in_") if reset else ():
                vars(estimator).pop(name, None)
        elif not is_plain(estimator, X, reset):
            validate_data(estimator, X, reset=reset, skip_check_array=True)
        elif reset:
            estimator.n_features_in_ = X.shape[1]
        return X.tocsr() if is_sparse(X) else X
    if kernel == "precomputed" and is_sparse(X):
        raise TypeError("Sparse precomputed kernels are not supported: pass K.toarray().")
    if is_plain(estimator, X, reset):
        X = canonical_csr(X) if is_sparse(X) else aligned_doubles(X)
        if survey.all_finite(stored_values(X), threads):
            if reset:
                estimator.n_features_in_ = X.shape[1]
            return X
    elif (values := _read_plain_frame(estimator, X, reset, threads)) is not None:
        return values
    X = validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=np.float64, order="C")
    return canonical_csr(X) if is_sparse(X) else aligned_doubles(X)


def fitted_rows(estimator: Any, name: str) -> Matrix:
    """The samples that a fit kept in this attribute, checked again in case they were changed."""
    rows = getattr(estimator, name)
    if not hasattr(estimator, "n_features_in_") and callable(estimator.kernel):  # any objects
        return rows
    rows = canonical_csr(rows) if is_sparse(rows) else aligned_doubles(rows)
    if rows.shape[1:] != (estimator.n_features_in_,):
        raise altered(name)
    return rows


def check_targets(estimator: Any, y: Any, n_samples: int, dtype: Any = None) -> NDArray[Any]:
    """Return y as one finite value or label per sample."""
    name = type(estimator).__name__
    if y is None:
        raise ValueError(
            f"This {name} estimator requires y to be passed, but the target y is None."
        )
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "fiubUT"):
        y = column_or_1d(y, warn=True)
    y = y if dtype is None else y.astype(dtype, copy=False)
    if y.dtype.kind == "O" or (y.dtype.kind == "f" and not np.isfinite(y).all()):
        assert_all_finite(y, input_name="y", estimator_name=name)
    if len(y) != n_samples:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: [{n_samples}, {len(y)}]"
        )
    return y
