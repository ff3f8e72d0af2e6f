"""Lets the pytest-benchmark cases import the harness, and prints the counts that they record."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parent))
_counts = {}


@pytest.fixture(autouse=True)
def _keep_counts(request, benchmark):
    yield
    if benchmark.extra_info:
        _counts[request.node.name] = benchmark.extra_info


def pytest_terminal_summary(terminalreporter):
    for case, counts in _counts.items():
        text = ", ".join(f"{name} {value:,}" for name, value in counts.items())
        terminalreporter.line(f"{case}: {text}")
