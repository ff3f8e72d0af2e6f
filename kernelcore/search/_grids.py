"""Each axis of a search: the user's own values, or a count spread over the data's scale."""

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


def axis(name: str, values: Any, low: float, high: float, ends: str = "()") -> list[Any]:
    """A count becomes that many values, evenly spaced in the logarithm from `low` to `high`."""
    if is_count(values):
        count = check_int(name, values, 1, _MOST_VALUES)
        spaced = np.geomspace(low, high, count) if count > 1 else [np.sqrt(low * high)]
        return [float(f"{value:.6g}") for value in spaced]
    if isinstance(values, (str, bytes)) or not np.iterable(values) or not (values := list(values)):
        raise ParameterError(
            f"The {name!r} parameter must be a count or a non-empty list. Got {values!r} instead."
        )
    for value in values:
        if name == "gammas" and isinstance(value, str):
            check_choice(name, value, ("scale", "auto"))
        else:
            check_real(name, value, 0, ends=ends)
    return values


def _sample_gram(kernel: Kernel, X: Matrix, weights: Doubles) -> Doubles:
    rows = np.flatnonzero(weights)
    rows = rows[:: max(1, len(rows) // _SAMPLED_ROWS)]
    if kernel.name == "precomputed":
        return X[np.ix_(rows, rows)]
    return kernel_operator(kernel, take_rows(X, rows)).block()


def gamma_axis(values: Any, kernel: Kernel, X: Matrix, weights: Doubles) -> list[Any] | None:
    """None if the kernel has no gamma. A count is centred where kernel values are neither all
    near 0 nor all near 1."""
    if not kernel.takes_gamma or not is_count(values):
        given = axis("gammas", values, 1, 1, "[)")
        return given if kernel.takes_gamma else None
    if RECIPES[kernel.name].function != "exp":
        length = _sample_gram(Kernel("linear"), X, weights).diagonal().mean() or 1.0
        return axis("gammas", values, 0.25 / length, 4 / length)
    # At a tiny gamma the kernel's logarithm gives the distances, whatever the metric.
    probe = resolve_gamma(kernel, "scale", X, weights, 1).gamma
    for _ in range(40):
        K = _sample_gram(kernel._replace(gamma=probe), X, weights)
        typical = np.median(K[K < 1]) if (K < 1).any() else None
        if typical is not None and 1e-100 < typical < 1 - 1e-9:
            probe *= -2 / np.log(typical)
            break
        probe *= 1e4 if typical is None or typical > 0.5 else 1e-2
    else:
        probe = 1.0  # the sampled rows are all alike
    return axis("gammas", values, probe / 27, probe * 27)


def kernel_spread(kernel: Kernel, X: Matrix, weights: Doubles) -> float:
    """The data's variance in feature space, where no gamma brings that near 1."""
    if kernel.takes_gamma:
        return 1.0
    K = _sample_gram(kernel, X, weights)
    return abs(float(K.diagonal().mean() - K.mean())) or 1.0
