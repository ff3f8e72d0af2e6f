"""Estimators read from LIBSVM's files, which keep its rules until they are fitted again."""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_matrix

from kernelcore._dask import lazy_on_dask
from kernelcore._solve.arrays import Doubles, Indices, Matrix, is_sparse
from kernelcore._solve.svm.model import Model
from kernelcore.io._class_order import reordered_expansion
from kernelcore.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from kernelcore.svm._base import BaseSVM
from kernelcore.svm._classifiers import BaseClassifier


def _widened(X: Matrix, width: int) -> Matrix:
    if X is None or X.shape[1] == width:
        return X
    X = csr_matrix(X)
    return csr_matrix((X.data, X.indices, X.indptr), (X.shape[0], width))


class Adopted(BaseSVM):
    """It also keeps what a model file holds and the fitted attributes do not."""

    _any_width = False  # a file does not say how many features there are
    _class_order: Indices | None = None  # the file's classes, as places in classes_
    _calibration: Doubles | None = None  # of a regressor or a one-class model

    def _store_model(self, model: Model, support: ArrayLike) -> None:
        super()._store_model(model, support)
        self._any_width, self._class_order, self._calibration = False, None, None

    def _prepare(self, X: Any) -> tuple[Model, Matrix, int]:
        """Features that one side lacks are zeros there. Only a sparse X may lack any."""
        if not self._any_width or np.ndim(X) != 2:
            return super()._prepare(X)
        width = np.shape(X)[1]
        if width <= self.n_features_in_:
            return super()._prepare(_widened(X, self.n_features_in_) if is_sparse(X) else X)
        model, wider = self._model(), copy(self)
        if model.kernel.name != "precomputed":
            vectors, weights = _widened(model.vectors, width), _widened(model.weights, width)
            model = model._replace(vectors=vectors, weights=weights)
        wider.n_features_in_ = width
        wider._store_model(model, self.support_)
        return wider._prepare(X)


class AdoptedClassifier(Adopted, BaseClassifier):
    @lazy_on_dask
    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class. Ties go by the file's order of the classes, as in LIBSVM."""
        order = self._class_order
        if order is None or self.break_ties:
            return super().predict(X)
        model, X, threads = self._prepare(X)
        expansion = reordered_expansion(model.expansion(), order)
        return self.classes_[order[expansion.winners(X, len(order), threads)]]


class LibsvmSVC(AdoptedClassifier, SVC):
    """An `SVC` read from a LIBSVM model file."""


class LibsvmNuSVC(AdoptedClassifier, NuSVC):
    """A `NuSVC` read from a LIBSVM model file."""


class LibsvmOneClassSVM(Adopted, OneClassSVM):
    """A `OneClassSVM` read from a LIBSVM model file."""


class LibsvmSVR(Adopted, SVR):
    """An `SVR` read from a LIBSVM model file."""


class LibsvmNuSVR(Adopted, NuSVR):
    """A `NuSVR` read from a LIBSVM model file."""


ADOPTED: dict[str, Any] = {
    "c_svc": LibsvmSVC,
    "nu_svc": LibsvmNuSVC,
    "one_class": LibsvmOneClassSVM,
    "epsilon_svr": LibsvmSVR,
    "nu_svr": LibsvmNuSVR,
}
