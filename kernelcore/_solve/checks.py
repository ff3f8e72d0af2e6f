"""Checks of scalar parameters and weights. Each error names the parameter and what it accepts."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class ParameterError(ValueError, TypeError):
    """A parameter has the wrong type or value. scikit-learn's own error is also both."""


def refusal(name: str, expected: str, value: object) -> ParameterError:
    """The error for a parameter that is not as `expected`."""
    return ParameterError(f"The {name!r} parameter must be {expected}. Got {value!r} instead.")


def altered(names: str) -> ValueError:
    """The error for fitted attributes that no longer fit together."""
    return ValueError(f"The model's internal representation was altered: see {names}.")


def check_real(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, ends: str = "()"
) -> float:
    """Return a number from the interval; `ends` is "()", "[)", "(]" or "[]"."""
    if isinstance(value, (float, int, Real)):
        number = math.nan if isinstance(value, int) and abs(value) > 1e308 else float(value)
        above = number >= low if ends[0] == "[" else number > low
        below = number <= high if ends[1] == "]" else number < high
        if above and below:
            return number
    raise refusal(name, f"a number in {ends[0]}{low:g}, {high:g}{ends[1]}", value)


def check_int(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """Return an integer from [low, high]."""
    if isinstance(value, (int, Integral)) and low <= int(value) <= high:
        return int(value)
    limits = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
    raise refusal(name, f"an integer {limits}", value)


def check_bool(name: str, value: Any) -> bool:
    if isinstance(value, (bool, np.bool_)):
        return bool(value)
    raise refusal(name, "True or False", value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise refusal(name, "one of " + ", ".join(map(repr, choices)), value)


def check_weights(sample_weight: ArrayLike | None, n_samples: int) -> NDArray[np.float64]:
    """Return one finite, non-negative weight per row, in a new array."""
    if sample_weight is None:
        return np.ones(n_samples)
    weights = np.asarray(sample_weight)
    if weights.dtype.kind == "c":
        raise ValueError("Complex data not supported, in sample_weight.")
    weights = weights.astype(np.float64, order="C")
    if weights.ndim == 0:
        weights = np.full(n_samples, weights)
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weights.shape}, expected ({n_samples},).")
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight contains NaN or infinity.")
    if (weights < 0).any():
        raise ValueError(f"sample_weight is negative in row {np.argmax(weights < 0)}.")
    if weights.max(initial=0) > 1e300 / max(n_samples, 1):
        raise ValueError("sample_weight is too large for its sum to be computed. Scale it.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero: at least one weight must be non-zero.")
    return weights
