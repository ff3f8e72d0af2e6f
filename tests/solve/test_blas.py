import pytest

from kernelcore._solve import blas


class Library:
    def __init__(self, calls):
        self.num_threads, self.calls = 4, calls

    def set_num_threads(self, count):
        if next(self.calls) == 0:
            raise KeyboardInterrupt
        self.num_threads = count


@pytest.mark.parametrize("interrupted_call", range(4))
def test_ctrl_c_leaves_no_library_limited(monkeypatch, interrupted_call):
    calls = iter(range(-interrupted_call, 99))
    libraries = [Library(calls), Library(calls)]
    monkeypatch.setattr(blas, "_libraries", lambda: libraries)
    with pytest.raises(KeyboardInterrupt), blas.serial_blas():
        pass
    assert [library.num_threads for library in libraries] == [4, 4]
    with blas.serial_blas():
        with blas.serial_blas():
            pass
        assert [library.num_threads for library in libraries] == [1, 1]
    assert [library.num_threads for library in libraries] == [4, 4]


def test_a_limit_that_is_dropped_without_an_exit_is_lifted(monkeypatch):
    library = Library(iter(range(1, 99)))
    monkeypatch.setattr(blas, "_libraries", lambda: [library])
    limit = blas.serial_blas()
    limit.__enter__()
    assert library.num_threads == 1
    del limit
    assert library.num_threads == 4
