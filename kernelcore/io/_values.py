"""Values to and from JSON and arrays. docs/files.md lists the forms, which never change."""

import math
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kernelcore._solve.arrays import canonical_csr
from kernelcore.io._archive import PLAIN_KINDS

_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_SPARSE = {"csr_matrix": sparse.csr_matrix, "csr_array": sparse.csr_array}
_TWISTER_WORDS = 624


class Unstorable(Exception):
    """Its message says what the value is."""


def encode(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    """Return the JSON form, which names any arrays that it adds to `arrays`."""
    if isinstance(value, (np.generic, np.ndarray)) and not np.ma.isMaskedArray(value):
        if value.dtype.kind in PLAIN_KINDS and value.dtype.itemsize:
            name = f"{len(arrays)}.npy"
            arrays[name] = np.asarray(value)
            return {"scalar" if isinstance(value, np.generic) else "array": name}
    elif isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(float(value))}
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, (list, range)):
        return [encode(item, arrays) for item in value]
    form, parts = _taken_apart(value)
    return {form: encode(parts, arrays)}


def _taken_apart(value: Any) -> tuple[str, Any]:
    pandas = sys.modules.get("pandas")
    if type(value) in _COLLECTIONS.values():
        return type(value).__name__, list(value)
    if isinstance(value, bytes):
        return "bytes", value.hex()
    if isinstance(value, Mapping):
        return "dict", [list(pair) for pair in value.items()]
    if isinstance(value, np.ma.MaskedArray):
        return "masked", [np.asarray(value), np.ma.getmaskarray(value)]
    if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
        form = "objects" if value.dtype.kind == "O" else "strings"
        return form, [list(value.shape), value.ravel().tolist()]
    if sparse.issparse(value):
        X = value.tocsr()
        form = "csr_matrix" if sparse.isspmatrix(X) else "csr_array"
        return form, [list(map(int, X.shape)), X.data, X.indices, X.indptr]
    if isinstance(value, np.random.RandomState):
        state: Any = value.get_state(legacy=False)
        if state["bit_generator"] == "MT19937":
            words, position = state["state"]["key"], state["state"]["pos"]
            return "random_state", [words, position, state["has_gauss"], state["gauss"]]
    if pandas and isinstance(value, pandas.Series) and value.dtype != "category":
        return "series", [value.to_numpy(), value.index.to_numpy(), value.name]
    if pandas and isinstance(value, pandas.DataFrame):
        return "table", [value.columns.to_numpy(), [column for _, column in value.items()]]
    of_dtype = f" of dtype {value.dtype}" if hasattr(value, "dtype") else ""
    raise Unstorable(f"a {type(value).__name__}{of_dtype}")


def decode(node: Any, read_array: Callable[[str], NDArray[Any]]) -> Any:
    """The value of a JSON form. Only the types named in this module are ever made."""
    if isinstance(node, list):
        return [decode(item, read_array) for item in node]
    if not isinstance(node, dict):
        return node
    ((form, parts),) = node.items()
    if form in ("array", "scalar"):
        return read_array(parts) if form == "array" else read_array(parts).reshape(())[()]
    if form not in _BUILDERS:
        raise ValueError(f"{form!r} is not a kind of value")
    return _BUILDERS[form](decode(parts, read_array))


def _check_arrays(*arrays: Any, kinds: str) -> None:
    if not all(type(each) is np.ndarray and each.dtype.kind in kinds for each in arrays):
        raise ValueError("a value has a part that is not an array of the right dtype")


def _objects(parts: Any) -> NDArray[Any]:
    shape, items = parts
    return np.fromiter(items, object, len(items)).reshape(shape)


def _masked(parts: Any) -> Any:
    values, mask = parts
    _check_arrays(values, mask, kinds=PLAIN_KINDS + "O")
    return np.ma.array(values, mask=mask.reshape(values.shape))


def _csr(form: str, parts: Any) -> Any:
    (n_rows, n_columns), values, indices, starts = parts
    _check_arrays(values, kinds="biuf")
    _check_arrays(indices, starts, kinds="i")
    X = _SPARSE[form]((values, indices, starts), shape=(n_rows, n_columns))
    canonical_csr(X)  # SciPy's compiled code trusts the indices too
    return X


def _random_state(parts: Any) -> np.random.RandomState:
    words, position, has_spare, spare = parts
    if not 0 <= position <= _TWISTER_WORDS:  # NumPy would read past the words
        raise ValueError("a random state's position is out of range")
    random = np.random.RandomState(0)
    random.set_state(("MT19937", words, position, has_spare, spare))
    return random


def _series(parts: Any) -> Any:
    import pandas

    values, index, name = parts
    _check_arrays(values, index, kinds=PLAIN_KINDS + "O")
    return pandas.Series(values, index, name=name)


def _table(parts: Any) -> Any:
    import pandas

    names, columns = parts
    return pandas.concat(columns, axis=1).set_axis(names, axis=1)


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    **_COLLECTIONS,
    "float": float,
    "bytes": bytes.fromhex,
    "dict": dict,
    "objects": _objects,
    "strings": lambda parts: _objects(parts).astype("T"),
    "masked": _masked,
    "csr_matrix": lambda parts: _csr("csr_matrix", parts),
    "csr_array": lambda parts: _csr("csr_array", parts),
    "random_state": _random_state,
    "series": _series,
    "table": _table,
}
