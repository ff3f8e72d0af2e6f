"""svm-train's options."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from kernelcore.cli._console import CommandError, Flag
from kernelcore.io._model_file import KERNEL_TYPES, SVM_TYPES

ARITY = dict.fromkeys("stdgrcnpmehbwv", 1) | {"q": 0}

_INTEGERS = {"s": "svm", "t": "kernel", "d": "degree", "h": "shrinking", "b": "probability"}
_REALS = {"g": "gamma", "r": "coef0", "c": "C", "n": "nu", "p": "epsilon", "m": "cache", "e": "tol"}


class Options(NamedTuple):
    svm: int = 0
    kernel: int = 2
    degree: int = 3
    gamma: float = 0.0
    coef0: float = 0.0
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1
    cache: float | str = 100.0
    tol: float = 1e-3
    shrinking: int = 1
    probability: int = 0
    weights: tuple[tuple[int, float], ...] = ()  # label, factor on C
    folds: int | None = None
    quiet: bool = False

    @property
    def svm_type(self) -> str:
        return SVM_TYPES[self.svm]

    @property
    def kernel_type(self) -> str:
        return KERNEL_TYPES[self.kernel]


def _weight(flag: Flag) -> tuple[int, float]:
    try:
        label = flag._replace(values=[flag.name[2:]]).integer()
    except CommandError:
        raise CommandError(f"ERROR: {flag.name} needs an integer label, as in -w1 5") from None
    if flag.real() <= 0:
        raise CommandError(f"ERROR: {flag.name} takes a weight above 0")
    return label, flag.real()


def read_options(flags: Iterable[Flag], **defaults: Any) -> Options:
    """The messages are LIBSVM's, since scripts match them."""
    options = Options(**defaults)
    for flag in flags:
        change: dict
        if flag.key in _INTEGERS:
            change = {_INTEGERS[flag.key]: flag.integer()}
        elif flag.key in _REALS:
            change = {_REALS[flag.key]: flag.real()}
        elif flag.key == "w":
            change = {"weights": (*options.weights, _weight(flag))}
        else:
            change = {"folds": flag.integer()} if flag.key == "v" else {"quiet": True}
        options = options._replace(**change)
    if options.folds is not None and options.folds < 2:
        raise CommandError("n-fold cross validation: n must >= 2")
    faults = {
        "unknown svm type": not 0 <= options.svm < len(SVM_TYPES),
        "unknown kernel type": not 0 <= options.kernel < len(KERNEL_TYPES),
        "gamma < 0": options.kernel in (1, 2, 3) and options.gamma < 0,
        "degree of polynomial kernel < 0": options.kernel == 1 and options.degree < 0,
        "cache_size <= 0": not isinstance(options.cache, str) and options.cache <= 0,
        "eps <= 0": options.tol <= 0,
        "C <= 0": options.svm in (0, 3, 4) and options.C <= 0,
        "nu <= 0 or nu > 1": options.svm in (1, 2, 4) and not 0 < options.nu <= 1,
        "p < 0": options.svm == 3 and options.epsilon < 0,
        "shrinking != 0 and shrinking != 1": options.shrinking not in (0, 1),
        "probability != 0 and probability != 1": options.probability not in (0, 1),
    }
    for message, found in faults.items():
        if found:
            raise CommandError(f"ERROR: {message}")
    return options
