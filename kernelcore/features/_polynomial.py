"""The polynomial kernel's explicit feature map."""

import math
import warnings
from operator import mul
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.validation import check_is_fitted

from kernelcore._core.monomials import fill_columns, fill_values
from kernelcore._dask import lazy_on_dask
from kernelcore._kernel_estimator import FeatureMap, output_type
from kernelcore._solve.arrays import Doubles, is_sparse, offsets, stored_values
from kernelcore._solve.checks import altered, check_bool, check_int, check_real
from kernelcore._solve.resources import require_memory
from kernelcore._validation import all_or_nothing, check_samples

_CURE = "Lower the degree, or use the kernel itself or Nystroem."
_HIGHEST_DEGREE = 1000
_MOST_COLUMNS = 2**63 // _HIGHEST_DEGREE  # counting them multiplies by the degree


class PolynomialMap(FeatureMap, BaseEstimator):
    """Monomials, scaled so that their dot products equal ``(gamma * <x, y> + coef0) ** degree``.

    Columns are in the order of scikit-learn's ``PolynomialFeatures``. Sparse input stays sparse.

    Parameters
    ----------
    degree : int, default=2
    gamma : float, optional
        By default ``1 / n_features``, as for the kernel.
    coef0 : float, default=1.0
        Not negative. With 0, only monomials of the full degree remain.
    weighted : bool, default=True
        False gives every plain monomial up to `degree`, and ignores gamma and coef0.

    Attributes
    ----------
    n_output_features_ : int
    gamma_ : float
    """

    def __init__(
        self,
        degree: int = 2,
        gamma: float | None = None,
        coef0: float = 1.0,
        *,
        weighted: bool = True,
    ) -> None:
        self.degree, self.gamma, self.coef0, self.weighted = degree, gamma, coef0, weighted

    def _lowest_degree(self) -> int:
        return int(self.degree) if self.weighted and self.coef0 == 0 else 0

    def _count(self, n_features: int) -> int:
        """The number of monomials in this many features."""
        degree = int(self.degree)
        return math.comb(n_features + degree - (self._lowest_degree() > 0), degree)

    @all_or_nothing
    def fit(self, X: Any, y: object = None) -> Self:
        """Count the columns, and refuse a map of which not even one row would fit."""
        degree = check_int("degree", self.degree, 0, _HIGHEST_DEGREE)
        if check_bool("weighted", self.weighted):
            check_real("coef0", self.coef0, 0, ends="[)")
        X = check_samples(self, X, "poly", True, 1)
        d = X.shape[1]
        self.gamma_ = 1 / d if self.gamma is None else check_real("gamma", self.gamma, 0, ends="[)")
        self.n_output_features_ = self._count(d)
        if not (is_sparse(X) and self.n_output_features_ < _MOST_COLUMNS):
            what = f"One dense row of the degree {degree} map of {d:,} features"
            require_memory(8 * self.n_output_features_, what, _CURE)
        return self

    def _factors(self) -> tuple[Doubles, Doubles]:
        """The steps and scales of `fill_values`, whose product for a monomial is the square root
        of its coefficient in the kernel's multinomial expansion."""
        degree = int(self.degree)
        if not self.weighted:
            return np.ones((degree + 1, degree + 1)), np.ones(degree)
        powers = np.arange(degree + 1)
        steps = math.sqrt(self.gamma_) * np.sqrt(powers[:, None] / np.maximum(powers, 1))
        binomials = np.sqrt([float(math.comb(degree, power)) for power in range(degree)])
        return steps, binomials * float(self.coef0) ** ((degree - powers[:-1]) / 2)

    @lazy_on_dask
    def transform(self, X: Any) -> Any:
        """Return the map of each row, as CSR if X is sparse."""
        check_is_fitted(self)
        dtype, X = output_type(X), check_samples(self, X, "poly", False, 1)
        (n, d), width, lowest = X.shape, self.n_output_features_, self._lowest_degree()
        if not self._count(d) == width < _MOST_COLUMNS:
            raise altered("n_output_features_, degree and coef0")
        what, itemsize = f"A map of {n:,} rows to {width:,} columns", np.dtype(dtype).itemsize
        if is_sparse(X):
            starts = X.indptr.astype(np.int64)
            lengths, which, repeats = np.unique(
                np.diff(starts), return_inverse=True, return_counts=True
            )
            counts = [self._count(length) for length in lengths.tolist()]
            size = sum(map(mul, counts, repeats.tolist()))
            index = np.dtype(np.int32 if max(size, n, width) < 2**31 else np.int64)
            require_memory((itemsize + index.itemsize) * size + 8 * counts[-1], what, _CURE)
            columns, ends = np.empty(size, index), offsets(np.array(counts)[which]).astype(index)
            fill_columns(X.indices.astype(np.int64), starts, d, lowest, self.degree, columns)
        else:
            starts, size = d * np.arange(n + 1, dtype=np.int64), n * width
            require_memory(itemsize * size + 8 * width, what, _CURE)
        values = np.empty(size, dtype)
        if fill_values(stored_values(X), starts, lowest, *self._factors(), values):
            message = "A monomial overflowed. Scale the data or lower the degree."
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        if not is_sparse(X):
            return values.reshape(n, width)
        kind = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
        return kind((values, columns, ends), shape=(n, width))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        """Return the monomials' names, such as "x0^2 x1"."""
        check_is_fitted(self)
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        width = self.n_output_features_
        require_memory(8 * width * self.n_features_in_, f"Naming {width:,} columns", _CURE)
        lowest = self._lowest_degree()
        monomials = PolynomialFeatures((lowest, self.degree), include_bias=lowest == 0)
        return monomials.fit(np.zeros((1, self.n_features_in_))).get_feature_names_out(names)
