"""scaling.py and figures.py, on sizes too small to time."""

import json

import figures
import scaling


def test_scaling_checks_and_accumulates(tmp_path, capsys):
    saved = tmp_path / "saved.json"
    stopped = {"intelex": {"fit": 600, "timed_out": True}}
    saved.write_text(json.dumps({"clusters16": {"400": stopped}}))
    assert scaling.main(["400", "--contenders", "kernelcore", "--save", str(saved)]) == 0
    ours = json.loads(saved.read_text())["clusters16"]["400"]["kernelcore"]
    assert 0 < ours["gap"] < 1e-3 and ours["checked"] == 400 and ours["peak"] > ours["memory"]
    assert f"| 400 | intelex | >600.00 | >{600 / ours['fit']:.1f}x |" in capsys.readouterr().out
    wrong = stopped | {"kernelcore": ours | {"gap": 0.1}}
    assert scaling.table_row(400, "intelex", wrong).startswith("| 400 | intelex | >600.00 |  |")


def test_figures_run(capsys):
    sizes = ["--rows", "100", "--seconds", "0.001", "--workloads", "digits"]
    assert figures.main(["floor", "tile", "small", *sizes]) == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("the floor's time", "of dgemm's", "at least 4x"))
