"""Each axis of a search: the user's own values, or a count spread over the data's scale."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np

from kernelcore._solve.arrays import Doubles, Matrix, take_rows
from kernelcore._solve.checks import ParameterError, check_choice, check_int, check_real
from kernelcore._solve.kernel import RECIPES, Kernel, resolve_gamma
from kernelcore._solve.operator import kernel_operator

_SAMPLED_ROWS = 200
_MOST_VALUES = 10_000


def is_count(values: Any) -> bool:
    return isinstance(values, Integral)


def axis(
    name: str, values: Any, low: float, high: float, ends: str = "()", names: Collection[str] = ()
) -> list[Any]:
    """A count becomes that many values, evenly spaced in the logarithm from `low` to `high`.

    A list may hold numbers, zero if `ends` is "[)", and the strings in `names`.
    """
    if is_count(values):
        count = check_int(name, values, 1, _MOST_VALUES)
        spaced = np.geomspace(low, high, count) if count > 1 else [np.sqrt(low * high)]
        return [float(f"{value:.{3 if count < 100 else 6}g}") for value in spaced]
    if isinstance(values, (str, bytes)) or not np.iterable(values) or not (values := list(values)):
        raise ParameterError(
            f"The {name!r} parameter must be a count or a non-empty list. Got {values!r} instead."
        )
    for value in values:
        if names and isinstance(value, str):
            check_choice(name, value, names)
        else:
            check_real(name, value, 0, ends=ends)
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _sample_gram(kernel: Kernel, X: Matrix, weights: Doubles) -> tuple[Doubles, Doubles]:
    """The kernel on a few rows, and their shares of the weight."""
    rows = np.flatnonzero(weights)
    if len(rows) > _SAMPLED_ROWS:  # at random, since a stride could follow a period of the data
        rows = np.sort(np.random.default_rng(0).choice(rows, _SAMPLED_ROWS, replace=False))
    shares = weights[rows] / weights[rows].sum()
    if kernel.name == "precomputed":
        return X[np.ix_(rows, rows)], shares
    return kernel_operator(kernel, take_rows(X, rows)).block(), shares


def _median(values: Doubles, weights: Doubles) -> float:
    order = values.argsort()
    running = weights[order].cumsum()
    return float(values[order[running.searchsorted(running[-1] * (0.5 - 1e-9))]])


def gamma_axis(
    values: Any, kernel: Kernel, X: Matrix, weights: Doubles, names: Collection[str] = ()
) -> dict[str, list[Any]]:
    """The grid's entry for gamma, if the kernel has one."""
    low = high = 1.0
    if kernel.takes_gamma and is_count(values):
        low, high = _gamma_range(kernel, X, weights)
    gammas = axis("gammas", values, low, high, "[)", names)
    return {"gamma": gammas} if kernel.takes_gamma else {}


def _gamma_range(kernel: Kernel, X: Matrix, weights: Doubles) -> tuple[float, float]:
    """Centred where kernel values are neither all near 0 nor all near 1."""
    if RECIPES[kernel.name].function != "exp":
        K, shares = _sample_gram(Kernel("linear"), X, weights)
        length = float(shares @ K.diagonal()) or 1.0
        return 0.25 / length, 4 / length
    # The kernel's logarithm gives the distances, whatever the metric, unless it rounds to 0 or 1.
    probe = resolve_gamma(kernel, "scale", X, weights, 1).gamma
    # Equal rows are told by differences, which a far outlier cannot round away.
    apart = _sample_gram(Kernel("laplacian", 1e200), X, weights)[0] < 0.5
    for _ in range(40 if apart.any() else 0):
        K, shares = _sample_gram(kernel._replace(gamma=probe), X, weights)
        typical = _median(K[apart], np.outer(shares, shares)[apart])
        if 1e-100 < typical < 1 - 1e-9:
            centre = -2 * probe / np.log(typical)
            return centre / 27, centre * 27
        probe *= 1e4 if typical > 0.5 else 1e-2
        if not 1e-300 < probe < 1e300:
            break
    return 1 / 27, 27  # the sampled rows are all alike


def kernel_spread(kernel: Kernel, X: Matrix, weights: Doubles) -> float:
    """The data's variance in feature space, where no gamma brings that near 1."""
    if kernel.takes_gamma:
        return 1.0
    K, shares = _sample_gram(kernel, X, weights)
    spread = abs(float(shares @ K.diagonal() - shares @ K @ shares))
    return spread if spread > 1e-13 * np.abs(K).max() else 1.0
