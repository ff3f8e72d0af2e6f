"""The polynomial kernel's explicit feature map."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.validation import check_is_fitted

from kernelcore._dask import lazy_on_dask
from kernelcore._kernel_estimator import FeatureMap, output_type
from kernelcore._solve.arrays import Doubles, Indices, is_sparse
from kernelcore._solve.checks import check_bool, check_int, check_real
from kernelcore._solve.matrices import require_memory
from kernelcore._validation import all_or_nothing, check_samples

_CURE = "Lower the degree, or use the kernel itself or Nystroem."
_HIGHEST_DEGREE = 1000


def _log_repeats(places: Indices, degree: int, n_features: int) -> Doubles:
    """log of the product of the exponents' factorials, for monomials of one degree.

    `places` count from the end of PolynomialFeatures' order. They are then numbers in the
    combinatorial number system, whose digits are the monomial's features.
    """
    tables = [np.arange(n_features)]
    for _ in range(degree - 1):
        tables.append(np.cumsum(tables[-1]))
    total, run, previous = np.zeros(len(places)), np.zeros(len(places)), np.full(len(places), -1)
    for table in tables[:degree][::-1]:
        feature = np.searchsorted(table, places, side="right") - 1
        places = places - table[feature]
        run, previous = np.where(feature == previous, run + 1, 1), feature
        total += np.log(run)
    return total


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

    def _is_homogeneous(self) -> bool:
        return bool(self.weighted and self.coef0 == 0 and self.degree > 0)

    def _count(self, n_features: int) -> int:
        """The number of monomials in this many features."""
        return math.comb(n_features + int(self.degree) - self._is_homogeneous(), int(self.degree))

    @all_or_nothing
    def fit(self, X: Any, y: object = None) -> Self:
        """Count the columns, and refuse a map of which not even one row would fit."""
        degree = check_int("degree", self.degree, 0, _HIGHEST_DEGREE)
        if check_bool("weighted", self.weighted):
            check_real("coef0", self.coef0, 0, ends="[)")
        d = check_samples(self, X, "poly", True, 1).shape[1]
        self.gamma_ = 1 / d if self.gamma is None else check_real("gamma", self.gamma, 0, ends="[)")
        self.n_output_features_ = self._count(d)
        what = f"One row of the degree {degree} map of {d:,} features"
        require_memory(8 * self.n_output_features_, what, _CURE)
        return self

    def _monomials(self) -> PolynomialFeatures:
        lowest = self.degree if self._is_homogeneous() else 0
        monomials = PolynomialFeatures((lowest, self.degree), include_bias=lowest == 0)
        return monomials.set_output(transform="default").fit(np.zeros((1, self.n_features_in_)))

    def _weights(self, columns: Indices) -> Doubles:
        """The square root of each column's coefficient in the kernel's multinomial expansion."""
        degree, d = int(self.degree), self.n_features_in_
        weights, stop = np.zeros(len(columns)), 0
        for power in range(degree if self._is_homogeneous() else 0, degree + 1):
            start, stop = stop, stop + math.comb(d + power - 1, power)
            if power and self.gamma_ == 0:
                break
            own = (start <= columns) & (columns < stop)
            logs = math.log(math.perm(degree, power)) - _log_repeats(
                stop - 1 - columns[own], power, d
            )
            logs += power * math.log(self.gamma_ or 1) + (degree - power) * math.log(
                self.coef0 or 1
            )
            weights[own] = np.exp(logs / 2)
        return weights

    @lazy_on_dask
    def transform(self, X: Any) -> Any:
        """Return the map of each row, as CSR if X is sparse."""
        check_is_fitted(self)
        dtype, X = output_type(X), check_samples(self, X, "poly", False, 1)
        n, width = X.shape[0], self.n_output_features_
        size = (n * np.dtype(dtype).itemsize + 64 * bool(self.weighted)) * width
        if is_sparse(X):
            lengths, rows = np.unique(np.diff(X.indptr), return_counts=True)
            size = 32 * sum(
                self._count(int(k)) * int(r) for k, r in zip(lengths, rows, strict=True)
            )
        require_memory(size, f"A map of {n:,} rows to {width:,} columns", _CURE)
        Z = self._monomials().transform(X.astype(dtype, copy=False))
        Z = Z.tocsr() if is_sparse(Z) else Z
        if self.weighted and not is_sparse(Z):
            Z *= self._weights(np.arange(width)).astype(dtype)
        elif self.weighted and width <= Z.nnz:
            Z.data *= self._weights(np.arange(width))[Z.indices]
        elif self.weighted:
            Z.data *= self._weights(Z.indices.astype(np.int64))
        return Z

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        """Return the monomials' names, such as "x0^2 x1"."""
        check_is_fitted(self)
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        width = self.n_output_features_
        require_memory(8 * width * self.n_features_in_, f"Naming {width:,} columns", _CURE)
        return self._monomials().get_feature_names_out(names)
