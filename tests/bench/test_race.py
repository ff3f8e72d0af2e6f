import json

import numpy as np
import pytest
import race
from harness import report
from harness.outcome import Outcome, saved_peers
from harness.targets import assess
from harness.timing import run_contender
from harness.workloads import load, select

(MAGIC,) = select(["magic"], "data")


def result(fit, gap=5e-4):
    return {
        "fit": fit,
        "predict": fit / 10,
        "memory": 2**30,
        "settings": {"threads": 2, "cache_size": 100},
        "measures": {"gap": gap, "objective": -1.0, "output": [0, 1]},
    }


def test_ratio_is_over_the_fastest_peer(tmp_path):
    results = {"kernelcore": result(1), "sklearn": result(9), "intelex": result(1.25, gap=1)}
    outcome = Outcome(MAGIC, results, 0)
    assert outcome.ratio("fit") == 1.25
    assert not outcome.is_wrong
    targets = {text.split(":")[0]: met for met, text in assess([outcome])}
    assert targets == {"magic fit": False, "magic predict": True, "magic memory": False}
    assert "| magic | 1 | 9 | 1.25 | 1.25x |" in report.markdown_text([outcome])
    assert report.draw_chart([outcome], tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("ours", [result(1, gap=2e-3), {"error": "exit status 1"}])
def test_a_wrong_answer_earns_no_ratio(ours):
    outcome = Outcome(MAGIC, {"kernelcore": ours, "sklearn": result(9)}, 0)
    assert outcome.is_wrong
    assert outcome.ratio("fit") is None
    assert "WRONG" in report.summary_text([outcome])


def test_a_timeout_is_a_lower_bound():
    slow = run_contender("sklearn", load("clusters16"), threads=1, time_limit=0.05)
    outcome = Outcome(MAGIC, {"kernelcore": result(0.01), "sklearn": slow}, 0)
    assert ">5.00x" in report.workload_text(outcome)


def test_saved_peers_are_reused_for_the_same_call_only(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert race.main(["digits", "--contenders", "sklearn", "--save", "saved.json"]) == 0
    saved = json.loads((tmp_path / "saved.json").read_text())
    assert saved_peers(saved, select(["digits"])[0])["sklearn"]["measures"]["gap"] < 2e-3
    assert saved_peers({"magic": saved["digits"]}, MAGIC) == {}
    assert race.main(["digits", "--contenders", "sklearn", "--reuse", "saved.json"]) == 0
    assert "from a saved run" in capsys.readouterr().out


def test_public_data_is_prepared_and_split(tmp_path):
    rng = np.random.default_rng(1)
    X, y = rng.integers(16, size=(300, 4), dtype=np.uint8), rng.integers(26, size=300)
    np.savez(tmp_path / "letter.npz", X=X, y=y)
    job = load("letter2", tmp_path, rows=200)
    order = np.random.default_rng(0).permutation(300)
    np.testing.assert_allclose(job.X, ((X - X.mean(axis=0)) / X.std(axis=0))[order[:200]])
    np.testing.assert_array_equal(job.y_test, y[order[200:]] < 13)
