"""Data frames are read, and refused, as scikit-learn's validation would."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from kernelcore._validation import check_samples

PLAIN = pd.DataFrame({"a": [1.5, 2, 3], "b": [4, 5, 6], "c": [True, False, True]})
FRAMES = {
    "plain": PLAIN,
    "float32": PLAIN.astype(np.float32),
    "reordered": PLAIN[["b", "a", "c"]],
    "fewer": PLAIN[["a", "b"]],
    "empty": PLAIN[:0],
    "unnamed": pd.DataFrame(np.eye(3)),
    "mixed names": PLAIN.set_axis(["a", "b", 0], axis=1),
    "repeated names": PLAIN.set_axis(["a", "a", "c"], axis=1),
    "missing": PLAIN.assign(a=[1, np.nan, 2]),
    "nullable": PLAIN.assign(b=pd.array([1, None, 2], "Int64")),
    "text": PLAIN.assign(b=list("xyz")),
    "complex": PLAIN.assign(b=[1j, 2, 3]),
    "sparse": PLAIN.astype(pd.SparseDtype(float, 0)),
    "array": np.eye(3),
}


def ours(estimator, X, reset):
    return check_samples(estimator, X, "linear", reset, 1)


def theirs(estimator, X, reset):
    return validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=np.float64)


def outcome(check, first, X, reset):
    estimator = BaseEstimator()
    check(estimator, first, True)
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            X = check(estimator, X, reset)
        except Exception as error:
            return repr(error)
    values = X.toarray() if sparse.issparse(X) else X
    return sparse.issparse(X), values, vars(estimator), [str(each.message) for each in caught]


@pytest.mark.parametrize("reset", [True, False])
@pytest.mark.parametrize("first", ["plain", "array"])
@pytest.mark.parametrize("name", FRAMES)
def test_same_outcome_as_scikit_learn(name, first, reset):
    case = FRAMES[first], FRAMES[name], reset
    assert_equal(outcome(ours, *case), outcome(theirs, *case))
