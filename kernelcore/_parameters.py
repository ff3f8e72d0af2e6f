"""Constructor parameters that several estimators treat alike."""

from typing import Any

import numpy as np

from kernelcore._solve.checks import check_int


def keep_arguments(estimator: object, arguments: dict[str, Any]) -> None:
    """Store a constructor's `locals()` under their own names."""
    vars(estimator).update((name, value) for name, value in arguments.items() if name != "self")


def is_verbose(verbose: Any) -> bool:
    """scikit-learn takes a bool or a level."""
    return bool(verbose if isinstance(verbose, np.bool_) else check_int("verbose", verbose, 0))
