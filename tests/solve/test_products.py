"""Products on the tiles agree with NumPy, and refuse shapes that would overrun memory."""

import numpy as np
import pytest
from naive_kernels import samples
from numpy.testing import assert_allclose

from kernelcore._solve.products import combine_rows


@pytest.mark.parametrize("n_sums", [1, 7])
def test_combining_rows(n_sums):
    weights, M = samples(n_sums, 50), samples(50, 131)
    assert_allclose(combine_rows(weights, M, 2), weights @ M, atol=1e-12)


@pytest.mark.parametrize("shape", [(0, 50), (2, 49), (2, 51)])
def test_weights_that_do_not_fit_are_refused(shape):
    with pytest.raises(ValueError, match="do not fit 50 samples"):
        combine_rows(np.ones(shape), samples(50, 131), 1)
