"""Fast, exact kernel methods with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

try:
    import_module("kernelcore._core")
except ModuleNotFoundError as error:
    raise ImportError(
        f"Python found kernelcore's unbuilt source folder, {__path__[0]}. Run `pip install .` "
        "in the repository, then start Python in another folder or as `python -P`."
    ) from error

if TYPE_CHECKING:
    from kernelcore import io as io
    from kernelcore import plot as plot
    from kernelcore._config import *  # noqa: F403
    from kernelcore.approximate import *  # noqa: F403
    from kernelcore.decomposition import *  # noqa: F403
    from kernelcore.features import *  # noqa: F403
    from kernelcore.kernels import *  # noqa: F403
    from kernelcore.linear import *  # noqa: F403
    from kernelcore.perceptron import *  # noqa: F403
    from kernelcore.ridge import *  # noqa: F403
    from kernelcore.search import *  # noqa: F403
    from kernelcore.svm import *  # noqa: F403

__version__ = "0.1.0"

# Names load on first use, since importing scikit-learn takes over a second.
_MODULES = {
    "_config": ["show_config"],
    "approximate": ["NystroemRidge", "NystroemSVC"],
    "decomposition": ["KernelPCA"],
    "features": ["LandmarkFeatures", "Nystroem", "PolynomialMap", "RBFSampler"],
    "kernels": ["gram", "gram_dot"],
    "linear": ["LinearSVC", "LinearSVR"],
    "perceptron": ["KernelPerceptron"],
    "ridge": ["KernelRidge"],
    "search": ["SVCCV", "SVRCV", "KernelRidgeCV"],
    "svm": ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"],
}
_HOME = {name: module for module, names in _MODULES.items() for name in names}
__all__ = list(_HOME)


def __getattr__(name: str) -> Any:
    if name in ("io", "plot"):
        return import_module(f"kernelcore.{name}")
    if name not in _HOME:
        raise AttributeError(f"module 'kernelcore' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"kernelcore.{_HOME[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
