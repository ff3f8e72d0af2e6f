"""Constructor parameters that several estimators treat alike."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from kernelcore._solve.checks import check_int


def keep_arguments(estimator: object, arguments: dict[str, Any]) -> None:
    """Store a constructor's `locals()` under their own names."""
    vars(estimator).update((name, value) for name, value in arguments.items() if name != "self")


def is_verbose(verbose: Any) -> bool:
    """scikit-learn takes a bool or a level."""
    return bool(verbose if isinstance(verbose, np.bool_) else check_int("verbose", verbose, 0))


def with_kernel_tags(tags: Tags, kernel: Any) -> Tags:
    """Say in scikit-learn's tags what input this kernel takes."""
    tags.input_tags.pairwise = kernel == "precomputed"
    tags.input_tags.sparse = kernel != "precomputed"
    tags.input_tags.positive_only = kernel in ("chi2", "additive_chi2")
    return tags
