import pytest

from kernelcore._solve.nystroem import basis


@pytest.fixture(params=["kept", "streamed"])
def either_route(request, monkeypatch):
    """Small jobs keep their kernel values, so the route of large ones must be asked for."""
    if request.param == "streamed":
        monkeypatch.setattr(basis.Basis, "keeping", lambda self, rows: self)
    return request.param
