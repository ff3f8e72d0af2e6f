"""The progress bar of long fits."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(label: str, shown: bool) -> Iterator[Callable[[float, float], None] | None]:
    """Yield a function of the share done and the gap, or None. The bar goes to stderr."""
    if not shown:
        yield None
        return
    with warnings.catch_warnings():
        # In a notebook without widgets, tqdm warns and then draws a text bar, which will do.
        warnings.filterwarnings("ignore", message="IProgress not found")
        from tqdm.auto import tqdm

    with tqdm(
        desc=label, total=1.0, miniters=0, bar_format="{l_bar}{bar}| {elapsed}{postfix}"
    ) as bar:

        def report(share: float, gap: float) -> None:
            bar.set_postfix_str(f"gap {gap:.2g}", refresh=False)
            bar.update(max(0.0, min(share, 1.0) - bar.n))

        yield report
