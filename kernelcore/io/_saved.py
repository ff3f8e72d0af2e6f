"""Saving and loading fitted estimators, with no pickle."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NoReturn

from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

import kernelcore
from kernelcore.io import _adopted
from kernelcore.io._archive import Archive, open_archive, write_archive
from kernelcore.io._fields import Fields, attribute_of
from kernelcore.io._schema import SCHEMAS
from kernelcore.io._streams import File, name_of
from kernelcore.io._values import Unstorable, decode, encode

FORMAT, VERSION = "kernelcore estimator", 1
_NESTED = ("best_estimator_",)


@dataclass(frozen=True)
class NotStored:
    """Stands in for a scorer or a splitter. A default in its place would give other results."""

    parameter: str

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise ValueError(
            f"The {self.parameter!r} parameter was not stored with this search. "
            f"Hand it back with set_params({self.parameter}=...)."
        )

    split = get_n_splits = __call__


def _class_named(name: str) -> Any:
    return getattr(_adopted if name.startswith("Libsvm") else kernelcore, name)


def _is_code(parameter: str, value: Any) -> bool:
    if parameter == "cv":
        return not (value is None or isinstance(value, (Integral, str)))
    return parameter in ("kernel", "scoring") and callable(value)


def _record(estimator: Any, arrays: dict[str, NDArray[Any]]) -> dict[str, Any]:
    name = type(estimator).__name__
    if name not in SCHEMAS or type(estimator) is not _class_named(name):
        kind = f"{type(estimator).__module__}.{name}"
        raise TypeError(f"save takes kernelcore's own estimators, and {kind} is not one.")
    check_is_fitted(estimator)
    fields = Fields(estimator, vars(estimator), saving=True)
    try:
        SCHEMAS[name](fields)
    except ValueError as error:
        raise ValueError(f"The estimator was altered after its fit: {error}.") from None

    def encoded(key: str, value: Any) -> Any:
        try:
            return _record(value, arrays) if key in _NESTED else encode(value, arrays)
        except Unstorable as error:
            raise TypeError(
                f"{name}'s {key} holds {error}, which cannot be saved as plain data."
            ) from None

    parameters = estimator.get_params(deep=False)
    code = [key for key, value in parameters.items() if _is_code(key, value)]
    return {
        "class": name,
        "parameters": {k: encoded(k, value) for k, value in parameters.items() if k not in code},
        "not_stored": code,
        "output": getattr(estimator, "_sklearn_output_config", {}).get("transform"),
        "state": {key: encoded(key, value) for key, value in fields.taken.items()},
    }


class _Loader:
    def __init__(self, archive: Archive, kernel: Any) -> None:
        self.archive, self.needs_kernel = archive, False
        self.kernel = NotStored("kernel") if kernel is None else kernel

    def read(self) -> Any:
        document = self.archive.document()
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError("it was not written by kernelcore.io.save")
        if document["version"] != VERSION:
            raise ValueError(
                f"it has format version {document['version']}, from kernelcore "
                f"{document['written_by']}, and this release reads up to {VERSION}; upgrade it"
            )
        return self._estimator(document["estimator"])

    def _values(self, nodes: Any) -> dict[str, Any]:
        return {
            key: self._estimator(node) if key in _NESTED else decode(node, self.archive.array)
            for key, node in dict(nodes).items()
        }

    def _stand_in(self, parameter: str) -> Any:
        self.needs_kernel |= parameter == "kernel"
        return self.kernel if parameter == "kernel" else NotStored(parameter)

    def _estimator(self, record: Any) -> Any:
        name = record["class"]
        if name not in SCHEMAS:
            raise ValueError(f"this release has no estimator called {name!r}")
        parameters, state = self._values(record["parameters"]), self._values(record["state"])
        parameters |= {key: self._stand_in(key) for key in record["not_stored"]}
        estimator = _class_named(name)(**parameters)
        fields = Fields(estimator, state, saving=False)
        SCHEMAS[name](fields)
        if unknown := state.keys() - fields.taken.keys():
            raise ValueError(f"{name} has no field called {min(unknown)!r}")
        vars(estimator).update((attribute_of(key), value) for key, value in fields.taken.items())
        if "kernel_name" in state:
            is_function = state["kernel_name"] == "callable"
            estimator._kernel_function = self._stand_in("kernel") if is_function else None
        if record["output"] is not None:
            fields.require("output", hasattr(estimator, "set_output"), "cannot be set")
            estimator.set_output(transform=record["output"])
        return estimator


def save(path: File, estimator: Any) -> None:
    """Save a fitted estimator as plain arrays, in a file that every later release can load.

    Parameters
    ----------
    path : path or binary file object
        A path is written whole or not at all, and compressed if it ends in .gz, .bz2 or .xz.
    estimator : any fitted estimator of kernelcore
        Code is not stored: neither a callable kernel or scorer, nor a splitter or a list of splits.
    """
    arrays: dict[str, NDArray[Any]] = {}
    header = {"format": FORMAT, "version": VERSION, "written_by": kernelcore.__version__}
    write_archive(path, {**header, "estimator": _record(estimator, arrays)}, arrays)


def load(path: File, kernel: Callable[..., Any] | None = None) -> Any:
    """Load an estimator that `save` wrote. The file is checked, and no code in it can run.

    Parameters
    ----------
    path : path or binary file object
        A path that ends in .gz, .bz2 or .xz is decompressed.
    kernel : callable, optional
        The function that the estimator was fitted with, if its kernel was one.

    Raises
    ------
    FormatError
        A ValueError that names the file and the cause.
    """
    if not (kernel is None or callable(kernel)):
        raise TypeError(f"kernel must be a function or None. Got {kernel!r} instead.")
    with open_archive(path) as archive:
        loader = _Loader(archive, kernel)
        estimator = loader.read()
    if loader.needs_kernel and kernel is None:
        raise ValueError(
            f"The kernel of {name_of(path)} is a function, which is not stored. "
            "Hand it back with load(path, kernel=function)."
        )
    if kernel is not None and not loader.needs_kernel:
        raise ValueError(f"{name_of(path)} was not fitted with a function, so takes no kernel.")
    return estimator
