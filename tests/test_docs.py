"""The manual's code runs, and its reference matches the package."""

import inspect
import re
from operator import attrgetter
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import kernelcore

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# What a page's examples must show, given the names that they set and what they print.
OUTCOMES = {
    "kernel-methods.md": lambda names, printed: "would need 24,000.0 GB" in printed,
    "migrating.md": lambda names, printed: float(printed) > 0.95,
    "tuning.md": lambda names, printed: names["search"].best_score_ > 0.9,
}


def blocks(page, language):
    """The page's fenced blocks, each padded so that a traceback gives the page's line numbers."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in found]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_examples_run_in_order(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), names)
    plt.close("all")
    if page.name in OUTCOMES:
        assert OUTCOMES[page.name](names, capsys.readouterr().out)


def signature(name):
    typed = inspect.signature(attrgetter(name)(kernelcore))
    bare = [
        parameter.replace(annotation=parameter.empty) for parameter in typed.parameters.values()
    ]
    return f"{name}{inspect.Signature(bare)}"


def test_the_reference_gives_every_signature():
    names = [*kernelcore.__all__, *(f"plot.{name}" for name in kernelcore.plot.__all__)]
    names += [f"io.{name}" for name in kernelcore.io.__all__ if name != "FormatError"]
    listed = re.sub(r"\n +", " ", "".join(blocks(ROOT / "docs" / "api.md", "text")))
    assert set(filter(None, listed.splitlines())) == set(map(signature, names))
