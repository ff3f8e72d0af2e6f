"""The checks from which the schema of saved estimators is built."""

from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from kernelcore._solve.arrays import canonical_csr, is_sparse, stored_values

# A name stands for one length wherever it appears in an estimator.
Shape: TypeAlias = tuple[int | str, ...]

# The format's names for what estimators keep privately. An attribute may change; a name may not.
_ATTRIBUTES = {
    "kernel_name": "_kernel_name",
    "kernel_gamma": "_gamma",
    "kernel_degree": "_degree",
    "kernel_coef0": "_coef0",
    "linear_weights": "_weights",
    "by_pairs": "_by_pairs",
    "any_width": "_any_width",
    "libsvm_class_order": "_class_order",
    "libsvm_calibration": "_calibration",
    "origin": "_origin",
    "intercept_at_origin": "_offset",
    "kernel_means": "_means",
}


def attribute_of(name: str) -> str:
    return _ATTRIBUTES.get(name, name)


class Fields:
    """One estimator's fitted state. Each method checks a field, adds it to `taken` and returns it.

    Saving and loading make the same calls, so whatever is written can be read.
    """

    def __init__(self, estimator: Any, values: Mapping[str, Any], saving: bool) -> None:
        self.estimator = estimator  # for its parameters
        self.taken: dict[str, Any] = {}
        self.lengths: dict[str, int] = {}
        self._values, self._key = values, attribute_of if saving else str

    def fault(self, name: str, cause: str) -> ValueError:
        return ValueError(f"{type(self.estimator).__name__}'s {name} {cause}")

    def require(self, name: str, holds: Any, cause: str) -> None:
        if not holds:
            raise self.fault(name, cause)

    def has(self, name: str) -> bool:
        return self._key(name) in self._values

    def take(self, name: str, kind: Any = object) -> Any:
        self.require(name, self.has(name), "is missing")
        value = self.taken[name] = self._values[self._key(name)]
        self.require(name, isinstance(value, kind), f"cannot be a {type(value).__name__}")
        return value

    def is_none(self, name: str) -> bool:
        return self.take(name) is None

    def flag(self, name: str) -> bool:
        return self.take(name, bool)

    def choice(self, name: str, choices: Collection[str]) -> str:
        value = self.take(name, str)
        self.require(name, value in choices, f"cannot be {value!r}")
        return value

    def integer(self, name: str, low: int = 0, high: int = 2**63 - 1) -> int:
        value = self.take(name, Integral)
        self.require(name, low <= value <= high, f"is not from {low} to {high}")
        return int(value)

    def real(self, name: str, low: float = -np.inf) -> float:
        value = float(self.take(name, Real))
        self.require(name, np.isfinite(value) and value >= low, f"cannot be {value}")
        return value

    def match(self, name: str, actual: tuple[int, ...], shape: Shape) -> None:
        for size, length in zip(shape, actual, strict=False):
            if isinstance(size, str):
                self.lengths.setdefault(size, length)
        expected = tuple(
            self.lengths.get(size, size) if isinstance(size, str) else size for size in shape
        )
        self.require(name, actual == expected, f"has the shape {actual}, not {expected}")

    def array(self, name: str, shape: Shape, kinds: str = "") -> Any:
        value = self.take(name, np.ndarray)
        plain = not np.ma.isMaskedArray(value) and value.dtype.kind in (kinds or value.dtype.kind)
        self.require(name, plain, f"cannot have the dtype {value.dtype}")
        self.match(name, value.shape, shape)
        return value

    def integers(self, name: str, shape: Shape, below: int = 2**63) -> Any:
        value = self.array(name, shape, "i")
        inside = value.min(initial=0) >= 0 and int(value.max(initial=-1)) < below
        self.require(name, inside, f"has a value that is not from 0 to {below - 1}")
        return value

    def reals(self, name: str, shape: Shape, single: bool = False) -> Any:
        """Finite float64, or with `single`, perhaps float32."""
        value = self.array(name, shape)
        self._check_numbers(name, value, single)
        return value

    def matrix(self, name: str, shape: Shape) -> Any:
        """As `reals`, or CSR whose indices rise within each row."""
        value = self.take(name)
        if not is_sparse(value):
            return self.reals(name, shape)
        self.match(name, value.shape, shape)
        self.taken[name] = canonical_csr(value)
        self._check_numbers(name, stored_values(self.taken[name]), False)
        return self.taken[name]

    def sequence(self, name: str, length: str) -> None:
        """Samples that only the user's kernel looks into."""
        value = self.take(name)
        shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
        self.match(name, shape[:1], (length,))

    def _check_numbers(self, name: str, values: Any, single: bool) -> None:
        allowed = values.dtype == np.float64 or (single and values.dtype == np.float32)
        self.require(name, allowed, f"cannot have the dtype {values.dtype}")
        self.require(name, np.isfinite(values).all(), "holds NaN or infinity")
