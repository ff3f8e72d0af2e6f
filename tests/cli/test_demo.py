import re
import subprocess
import sys

import pytest

from kernelcore.cli import demo, main


def test_demo_prints_both_libraries(capsys, monkeypatch):
    monkeypatch.setattr(demo, "_RUNS", 1)
    assert main(["demo"]) == 0
    text = capsys.readouterr().out
    accuracy = dict(re.findall(r"^(\S+) +([\d.]+)% +[\d.]+ ms +[\d.]+ ms$", text, re.MULTILINE))
    assert accuracy.keys() == {"kernelcore", "scikit-learn"}
    assert float(accuracy["kernelcore"]) > 98
    assert int(re.search(r"(\d+) of 450 predictions agree", text)[1]) >= 448


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "required"), (["fly"], "invalid choice"), (["demo", "--fast"], "--fast")],
)
def test_bad_arguments_are_named(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert message in capsys.readouterr().err


def test_the_command_starts_without_scikit_learn():
    code = "import sys, kernelcore.cli; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0
