import warnings

import pytest


@pytest.fixture(autouse=True)
def small_grids_are_fine():
    warnings.filterwarnings("ignore", "The best point is on the edge")
