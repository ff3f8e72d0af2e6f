"""Models of class pairs in another order of the classes.

LIBSVM orders classes by first appearance, and scikit-learn sorts them. In each function, class
i of the result is class `order[i]` of the argument.
"""

import numpy as np

from kernelcore._solve.arrays import Doubles, Indices, offsets, ranges
from kernelcore._solve.svm.expansion import Expansion
from kernelcore._solve.svm.pairs import pair_classes
from kernelcore.io._model_file import ModelFile


def _pairs(order: Indices) -> tuple[Indices, Doubles]:
    """For each new pair, the old one, and -1 if its classes have changed places."""
    first, second = order[pair_classes(len(order))].T
    low, high = np.minimum(first, second), np.maximum(first, second)
    return low * (2 * len(order) - low - 3) // 2 + high - 1, np.where(first < second, 1.0, -1.0)


def reordered_file(model: ModelFile, order: Indices) -> ModelFile:
    assert model.counts is not None and model.labels is not None
    counts = model.counts[order]
    vectors = model.vectors.take(ranges(offsets(model.counts)[order], counts))
    coef = np.empty_like(vectors.targets)
    for own, (start, end) in enumerate(zip(offsets(counts), np.cumsum(counts), strict=False)):
        others = np.delete(np.arange(len(order)), own)
        was_later = order[others] > order[own]
        signs = np.where(was_later == (others > own), 1.0, -1.0)
        coef[start:end] = vectors.targets[start:end, order[others] - was_later] * signs + 0.0
    pairs, signs = _pairs(order)
    sigmoids = model.calibration
    if sigmoids is not None:
        sigmoids = np.array([sigmoids[0, pairs], sigmoids[1, pairs] * signs])
    return model._replace(
        vectors=vectors._replace(targets=coef),
        rho=model.rho[pairs] * signs,
        labels=model.labels[order],
        counts=counts,
        calibration=sigmoids,
    )


def reordered_expansion(expansion: Expansion, order: Indices) -> Expansion:
    values, indices, starts = expansion.terms
    pairs, signs = _pairs(order)
    lengths = np.diff(starts)[pairs]
    entries = ranges(starts[pairs], lengths)
    terms = values[entries] * signs.repeat(lengths), indices[entries], offsets(lengths)
    return expansion._replace(terms=terms, intercept=expansion.intercept[pairs] * signs)
