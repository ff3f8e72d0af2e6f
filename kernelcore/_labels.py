"""Class labels and class weights, shared by every classifier."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets

from kernelcore._solve.checks import check_real, refusal


def encode_labels(
    y: NDArray[Any], weights: NDArray[np.float64]
) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the sorted classes and each row's position among them.

    A row of weight zero is as good as absent: it has code -1 and brings no class.
    """
    is_whole = y.dtype.kind == "f" and (y == y.round()).all() and float(np.abs(y).max()) < 2**63
    if not (is_whole or y.dtype.kind in "iubUT"):
        check_classification_targets(y)
    present = weights > 0
    codes = np.full(len(y), -1, dtype=np.intp)
    classes, codes[present] = np.unique(y[present], return_inverse=True)
    if len(classes) < 2:
        among = "" if present.all() else " among the rows of non-zero sample_weight"
        raise ValueError(f"The number of classes has to be greater than one; got 1 class{among}.")
    return classes, codes


def class_factors(
    class_weight: Any,
    classes: NDArray[Any],
    codes: NDArray[np.intp],
    weights: NDArray[np.float64],
    y: NDArray[Any],
) -> NDArray[np.float64]:
    """Return each class's factor on the weights. "balanced" counts a weight of k as k rows.

    class_weight may also name those of the labels `y` whose rows all weigh zero.
    """
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes + 1, weights, minlength=len(classes) + 1)[1:]
        return totals.sum() / (len(classes) * totals)
    if not isinstance(class_weight, Mapping):
        raise refusal("class_weight", "None, 'balanced' or a dict", class_weight)
    labels = classes.tolist()
    unnamed = [label for label in labels if label not in class_weight]
    # A fold may lack a class, but unknown keys beside unnamed classes are a slip.
    if unnamed and not set(class_weight) <= set(np.unique(y).tolist()):
        raise ValueError(f"The classes, {unnamed}, are not in class_weight")
    factors = [class_weight.get(label, 1) for label in labels]
    return np.array([check_real("class_weight", factor, 0, ends="[)") for factor in factors])
