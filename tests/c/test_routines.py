"""Runs the C checks in this folder on the routines of the installed build."""

import ctypes
import subprocess
from pathlib import Path

from kernelcore._core import simd

FOLDER = Path(__file__).parent


def test_the_routines_match_naive_c(tmp_path, capfd):
    # The extension needs Python's symbols, so the checks run here and not as a program.
    library = tmp_path / "checks.so"
    flags = ["-shared", "-fPIC", "-Wall", "-Werror", f"-I{FOLDER.parents[1] / 'src'}"]
    sources = [*FOLDER.glob("*.c"), simd.__file__]
    subprocess.run(["cc", *flags, *sources, "-lm", "-o", library], check=True)
    status = ctypes.CDLL(library).main()
    report = capfd.readouterr().out
    assert status == 0, report
    tables = [f"{name} float{bits}" for name in simd.supported() for bits in (64, 32)]
    assert [line.split(":")[0] for line in report.splitlines()] == tables
