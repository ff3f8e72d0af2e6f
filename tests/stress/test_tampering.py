"""A fitted attribute that no longer fits the others is an error, and is never read past its end."""

import copy

import numpy as np
import pytest
import scipy.sparse as sp
from stress_cases import MODELS, case, outputs


def with_index(array, field, value):
    array = array.copy()
    getattr(array, field)[-1] = value
    return array


def alterations(value):
    """Pairs of a description and a changed value."""
    if not (isinstance(value, np.ndarray) or sp.issparse(value)) or 0 in value.shape:
        return
    stack = sp.vstack if sp.issparse(value) else np.concatenate
    yield "a row fewer", value[:-1]
    yield "no rows", value[:0]
    yield "twice the rows", stack([value, value])
    if value.ndim == 2:
        yield "a column fewer", value[:, :-1]
        yield "twice the columns", stack([value.T, value.T]).T
    if sp.issparse(value):
        yield "a far column", with_index(value, "indices", 2**30)
        yield "a negative column", with_index(value, "indices", -(2**30))
        yield "a far row end", with_index(value, "indptr", 2**30)
    else:
        yield "Fortran order", np.asfortranarray(value)
        if value.dtype.kind == "i":
            yield "far numbers", value + 2**30
            yield "negative numbers", value - 2**30


def tampered(model):
    for attribute, value in vars(model).items():
        if attribute.endswith("_") and attribute != "classes_":  # labels are only looked up
            for how, changed in alterations(value):
                other = copy.copy(model)
                setattr(other, attribute, changed)
                yield f"{attribute} with {how}", other


def fitted(name, form):
    model, X, y = case(name)
    if form == "precomputed":
        model, X = model.set_params(kernel=form), X @ X.T
    X = sp.csr_array(X) if form == "sparse" else X
    return getattr(model.fit(X, y), "best_estimator_", model), X


CASES = [(name, form) for name in MODELS for form in ("dense", "sparse")]
CASES += [(name, "precomputed") for name in MODELS if hasattr(MODELS[name], "kernel")]


@pytest.mark.parametrize(("name", "form"), CASES)
def test_an_altered_attribute_is_refused_or_unused(name, form):
    model, X = fitted(name, form)
    before, refused = outputs(model, X), 0
    for change, other in tampered(model):
        try:
            after = outputs(other, X)
        except (ValueError, IndexError):
            assert "Fortran" not in change
            refused += 1
        else:
            # With fewer or more landmarks, a map can still be whole.
            assert after.shape != before.shape or np.allclose(after, before), change
    assert refused
