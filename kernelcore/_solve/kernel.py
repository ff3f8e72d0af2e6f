"""What a kernel is: its name and parameters, and how the tiles compute it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kernelcore._core import survey
from kernelcore._solve.arrays import Doubles, Matrix, is_sparse, stored_values
from kernelcore._solve.checks import check_choice, check_int, check_real


class Recipe(NamedTuple):
    """function(sign * gamma * metric + coef0), in the terms of src/kernelcore.h."""

    metric: str
    function: str
    sign: int = 1
    takes_gamma: bool = True

    @property
    def divides_by_lengths(self) -> bool:
        return self.function in ("cosine", "tanimoto")


RECIPES = {
    "linear": Recipe("dot", "identity", takes_gamma=False),
    "poly": Recipe("dot", "power"),
    "rbf": Recipe("squared", "exp", sign=-1),
    "sigmoid": Recipe("dot", "tanh"),
    "laplacian": Recipe("absolute", "exp", sign=-1),
    "chi2": Recipe("chi2", "exp", sign=-1),
    "additive_chi2": Recipe("chi2", "identity", sign=-1, takes_gamma=False),
    "cosine": Recipe("dot", "cosine", takes_gamma=False),
    "tanimoto": Recipe("dot", "tanimoto", takes_gamma=False),
}
_NAMES = (*RECIPES, "polynomial", "precomputed")


class Kernel(NamedTuple):
    """A checked kernel. `name` is a key of RECIPES, "precomputed", or "callable"."""

    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Any, Any], Any] | None = None  # of two blocks of samples

    @property
    def takes_gamma(self) -> bool:
        return self.name in RECIPES and RECIPES[self.name].takes_gamma

    @property
    def restricts_data(self) -> bool:
        """Whether its operator refuses some finite data: negative values or extreme lengths."""
        recipe = RECIPES.get(self.name)
        return recipe is not None and (recipe.metric == "chi2" or recipe.divides_by_lengths)

    @property
    def scale(self) -> float:
        return RECIPES[self.name].sign * (self.gamma if self.takes_gamma else 1.0)


def make_kernel(kernel: Any, gamma: Any = 1.0, degree: Any = 3, coef0: Any = 0.0) -> Kernel:
    """Check a user's kernel parameters. gamma is a number by now."""
    numbers = (
        check_real("gamma", gamma, 0, ends="[)"),
        check_int("degree", degree, 0, 2**31 - 1),
        check_real("coef0", coef0),
    )
    if callable(kernel):
        return Kernel("callable", *numbers, function=kernel)
    name = check_choice("kernel", kernel, _NAMES)
    return Kernel("poly" if name == "polynomial" else name, *numbers)


def resolve_gamma(kernel: Kernel, gamma: Any, X: Matrix, weights: Doubles, threads: int) -> Kernel:
    """Set an SVM's gamma: a number, "auto" (1 / features) or "scale" (that over the variance)."""
    return choose_gamma(
        kernel, gamma, X, lambda pivot: moments(X, weights / weights.sum(), pivot, threads)
    )


def choose_gamma(
    kernel: Kernel, gamma: Any, X: Matrix, moments_about: Callable[[float], Doubles]
) -> Kernel:
    """`resolve_gamma` for data that is read in parts. X gives only the number of features."""
    if not isinstance(gamma, str):
        return kernel._replace(gamma=check_real("gamma", gamma, 0, ends="[)"))
    check_choice("gamma", gamma, ("scale", "auto"))
    if not kernel.takes_gamma:
        return kernel
    if gamma == "auto":
        return kernel._replace(gamma=1 / X.shape[1])
    spread = X.shape[1] * _variance(moments_about)
    if spread and not 1e-300 < spread < 1e300:
        raise ValueError(
            f"X has too extreme a variance for gamma='scale' ({spread:.3g}). Scale it."
        )
    return kernel._replace(gamma=1 / spread if spread else 1.0)


def moments(X: Matrix, shares: Doubles, pivot: float, threads: int) -> Doubles:
    """Each row's mean of (entry - pivot) and of its square, summed with these shares."""
    n, d = X.shape
    starts = X.indptr.astype(np.int64) if is_sparse(X) else np.arange(0, n * d + 1, d)
    present = slice(None) if shares.all() else shares > 0
    shares = shares[present] / d
    zeros = (d - (starts[1:] - starts[:-1]))[present].astype(np.float64)
    sums = survey.moments(stored_values(X), starts, pivot, threads)[present]
    with np.errstate(over="ignore", invalid="ignore"):
        mean = (shares * (sums[:, 0] - zeros * pivot)).sum()
        return np.array([mean, (shares * (sums[:, 1] + zeros * pivot**2)).sum()])


def _variance(moments_about: Callable[[float], Doubles]) -> float:
    """The variance of all entries, a weight of k counting as k copies of its row."""
    pivot = 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        # A second or third pass, about the mean, is needed only where the first cancels.
        for _ in range(3):
            mean, square = moments_about(pivot)
            variance = square - mean**2
            if not variance < 1e-2 * mean**2:
                break
            pivot += mean
    return max(float(variance), 0.0)
