import pytest


@pytest.fixture(autouse=True)
def _close_figures():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")
