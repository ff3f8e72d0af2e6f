import pytest

from kernelcore._solve.nystroem import basis, ridge


@pytest.fixture(params=["kept", "streamed"])
def either_route(request, monkeypatch):
    """Small jobs keep their kernel values or their system, so ask for the large ones' route."""
    if request.param == "streamed":
        monkeypatch.setattr(basis.Basis, "few_values", lambda self, rows: None)
        monkeypatch.setattr(ridge, "_EXACT_RATIO", 0)
    return request.param
