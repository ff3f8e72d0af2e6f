from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kernelcore._solve import checks


@pytest.mark.parametrize("ends", ["()", "[)", "(]", "[]"])
def test_an_interval_includes_only_its_closed_ends(ends):
    for value, allowed in (0, ends[0] == "["), (1, ends[1] == "]"), (0.5, True), (np.nan, False):
        if allowed:
            assert checks.check_real("x", value, 0, 1, ends) == value
        else:
            with pytest.raises(checks.ParameterError, match=rf"'x'.* \{ends[0]}0, 1\{ends[1]}"):
                checks.check_real("x", value, 0, 1, ends)


@pytest.mark.parametrize("value", [2, np.float32(2), np.uint8(2), Fraction(2)])
def test_any_real_becomes_a_float(value):
    assert repr(checks.check_real("x", value)) == "2.0"


@pytest.mark.parametrize(
    ("check", "arguments", "good", "bad"),
    [
        (checks.check_real, (), 1.5, ["1", None, 1j, [1], np.inf, 10**400]),
        (checks.check_int, (1, 3), np.int8(3), [0, 4, 2.0, "2"]),
        (checks.check_bool, (), np.True_, [1, "True", None]),
        (checks.check_choice, (("a", "b"),), "b", ["c", ["a"], np.array(["a", "b"])]),
    ],
)
@pytest.mark.parametrize("error", [ValueError, TypeError])
def test_errors_name_the_parameter(check, arguments, good, bad, error):
    assert check("x", good, *arguments) == good
    for value in bad:
        with pytest.raises(error, match="The 'x' parameter must be"):
            check("x", value, *arguments)


def test_weights_are_a_new_array():
    given = np.array([0.0, 2.0])
    assert not np.shares_memory(checks.check_weights(given, 2), given)
    assert_array_equal(checks.check_weights(None, 2), [1, 1])
    assert_array_equal(checks.check_weights(3, 2), [3, 3])
    assert_array_equal(checks.check_weights([True, False], 2), [1, 0])
