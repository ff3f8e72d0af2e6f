"""bench/approximate.py, on sizes too small to time."""

import os
import subprocess
import sys
from pathlib import Path

BENCH = Path(__file__).parents[2] / "bench"


def test_the_benchmark_runs_without_data():
    sizes = ["--rows", "300", "--landmarks", "20", "--ridge-rows", "300", "--ridge-landmarks", "20"]
    result = subprocess.run(
        [sys.executable, BENCH / "approximate.py", *sizes],
        env=os.environ | {"PYTHONPATH": str(BENCH)},
        capture_output=True,
        text=True,
    )
    assert "met: as accurate" in result.stdout, result.stderr
    assert "met: linear time" in result.stdout
