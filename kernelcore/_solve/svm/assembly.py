"""From solved coefficients to a Model."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelcore._solve.arrays import Doubles, Indices, Matrix, is_sparse, row_count, take_rows
from kernelcore._solve.kernel import Kernel
from kernelcore._solve.svm.duals import Dual
from kernelcore._solve.svm.model import Model
from kernelcore._solve.svm.session import LinearData


class Coefficients(NamedTuple):
    """Non-zero entries of a Model's `coef`, by the training row that they belong to."""

    coef_rows: Indices
    rows: Indices
    values: Doubles


class Layout(NamedTuple):
    """What all models of one session share. With `codes`, their outputs are class pairs."""

    kernel: Kernel
    X: Matrix
    dual: Dual
    linear: LinearData | None
    order: Indices  # the rows, in the order that support vectors keep
    n_coef_rows: int
    codes: NDArray[np.integer] | None

    def assemble(self, parts: list[Coefficients], intercept: Doubles) -> tuple[Model, Indices]:
        """Return the model, and its support vectors' rows."""
        column = np.zeros(row_count(self.X), dtype=np.int64)
        for part in parts:
            column[part.rows] = 1
        support = self.order[column[self.order] > 0]
        column[support] = np.arange(len(support))
        coef = np.zeros((self.n_coef_rows, len(support)))
        for part in parts:
            coef[part.coef_rows, column[part.rows]] = part.values
        counts = None
        if self.codes is not None:
            counts = np.bincount(self.codes[support], minlength=self.n_coef_rows + 1)
        vectors = support if self.kernel.name == "precomputed" else take_rows(self.X, support)
        model = Model(self.kernel, vectors, coef, intercept, counts)
        return self._with_weights(model, self.linear.centre) if self.linear else model, support

    def _with_weights(self, model: Model, centre: Doubles | None) -> Model:
        """The solver saw centred data, so its intercept is relative to the centre."""
        weights = model.linear_weights(self.dual.sums_to_zero)
        if centre is None:
            return model._replace(weights=weights)
        shift = weights @ centre if is_sparse(weights) else (weights * centre).sum(axis=1)
        return model._replace(weights=weights, intercept=model.intercept - shift)
