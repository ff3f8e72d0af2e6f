from typing import Any

from numpy.typing import NDArray

class BadWord(Exception): ...

class Parser:
    width: int
    unsorted: bool
    def __init__(self, n_targets: int, base: int, first_line: int, threads: int) -> None: ...
    def feed(self, text: bytes, growth: float) -> None: ...
    def finish(
        self,
    ) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]: ...
