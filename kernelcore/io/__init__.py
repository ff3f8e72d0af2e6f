"""LIBSVM's data and model files, and saved estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kernelcore.io._data import read_libsvm, write_libsvm
    from kernelcore.io._estimators import read_libsvm_model, write_libsvm_model
    from kernelcore.io._saved import load, save
    from kernelcore.io._streams import FormatError

# Names load on first use: the command needs this package, but not scikit-learn.
_HOME = {
    "FormatError": "_streams",
    "load": "_saved",
    "read_libsvm": "_data",
    "read_libsvm_model": "_estimators",
    "save": "_saved",
    "write_libsvm": "_data",
    "write_libsvm_model": "_estimators",
}
__all__ = [
    "FormatError",
    "load",
    "read_libsvm",
    "read_libsvm_model",
    "save",
    "write_libsvm",
    "write_libsvm_model",
]


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'kernelcore.io' has no attribute {name!r}")
    return getattr(import_module(f"kernelcore.io.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
