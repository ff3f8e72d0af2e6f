"""The matrix covers its axes, passes right answers and catches spoiled ones."""

from dataclasses import replace

import matrix
import numpy as np
import pytest
from crossing import cells, models, verdict
from crossing.inputs import load, present

import kernelcore

SAMPLE = [cells.draw(0, number) for number in range(1000)]
CALLS = sorted({cell.call for cell in SAMPLE})


def test_the_default_sample_covers_every_axis():
    sample = SAMPLE[:300]
    without_peer = {"KernelPerceptron", "show_config"}
    assert {cell.call for cell in sample} == set(kernelcore.__all__) - without_peer
    assert len({cell.params.get("kernel") for cell in sample} - {None}) == 9
    assert len({cell.input for cell in sample}) == 6
    assert {cell.rows for cell in sample} >= {100, 100_000}
    assert {cell.features for cell in sample} >= {2, 5_000}
    for flag in "imbalanced", "duplicates", "cache_size", "one_thread", "waits":
        assert {bool(getattr(cell, flag)) for cell in sample} == {False, True}


def answer_of(contender, job, input):
    given = present(job, input)
    model, fitted = models.fit(contender, given, threads=1)
    outputs = {method: getattr(model, method)(given.X_test) for method in models.methods_of(job)}
    return verdict.extract(given, model, fitted, outputs)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("call", CALLS)
def test_checks_tell_a_right_answer_from_one_on_other_rows(call):
    cell = next(cell for cell in SAMPLE if cell.call == call)
    tame = {"C": 1.0, "alpha": 1.0, "n_components": 20, "kernel": "rbf"}
    params = {name: tame.get(name, value) for name, value in cell.params.items()}
    if "kernel" in params:
        params = {name: params[name] for name in params.keys() - {"degree", "coef0"}}
    cell = replace(cell, params=params, data="clusters", rows=150, features=5, classes=3)
    cell = replace(cell, one_thread=True, imbalanced=False, input="dense")
    job = load(replace(cell, gamma=1.0) if "kernel" in params else cell)
    reference = answer_of(models.peers_of(cell)[0], job, "dense")

    def passes(answer):
        findings = verdict.judge(job, answer, reference)
        assert findings
        return all(finding.passed for finding in findings)

    assert passes(answer_of("kernelcore", job, "dense"))
    other = replace(job, X=np.roll(job.X, 1, axis=0))
    assert not passes(answer_of("kernelcore", other, "dense"))


def record(ours, peer, **changes):
    fields = {"seed": 0, "number": 1, "cell": "a cell", "checks": 1, "wrong": []}
    return fields | {"ours": ours, "peers": {"sklearn": peer}} | changes


def test_a_stopped_call_gives_a_bound_and_a_wrong_answer_no_ratio():
    quick, stopped = {"seconds": {"fit": 1}}, {"seconds": {"fit": 5}, "stopped": "fit"}
    records = [record(stopped, quick), record(quick, stopped), record(stopped, stopped)]
    records.append(record(quick, stopped, wrong=["gap 1 > 0.001"]))
    lines = matrix.summary(records).splitlines()
    assert [line[:15] for line in lines if line.startswith("fit")] == [
        "fit over 5.00x ",
        "fit under 0.20x",
    ]
    assert "    WRONG: gap 1 > 0.001" in lines


def test_cells_run_and_resume(tmp_path, capsys):
    saved = tmp_path / "saved.jsonl"
    arguments = ["6", "--peers", "sklearn", "--repeat", "0.01", "--save", str(saved), "--resume"]
    assert matrix.main(arguments) == matrix.main(arguments) == 0
    assert len(saved.read_text().splitlines()) == 1
    (result,) = matrix.read_records([saved]).values()
    assert result["checks"] > 2 and "fit" in result["peers"]["sklearn"]["seconds"]
    assert matrix.main(["--report", str(saved)]) == 0
    assert "1 cells" in capsys.readouterr().out
