"""Files that earlier releases wrote must load for ever. Never write them again."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from saved_cases import CASES, fitted, kernel_of, outputs

from kernelcore.io import load

VERSION_1 = Path(__file__).parent / "saved" / "version1"


@pytest.mark.parametrize("name", CASES)
def test_version_1_files_predict_as_they_did(name):
    estimator = load(VERSION_1 / f"{name}.npz", kernel=kernel_of(name))
    assert vars(estimator).keys() == vars(fitted(name)).keys()
    found = outputs(name, estimator)
    with np.load(VERSION_1 / f"{name}.outputs.npz") as expected:
        assert expected.files
        for method, values in expected.items():
            if values.dtype.kind == "f":
                tolerance = 1e-6 if values.dtype == np.float32 else 1e-8
                assert_allclose(found[method], values, tolerance, tolerance)
            else:
                assert found[method].tolist() == values.tolist()
