import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from file_cases import write_problem
from numpy.testing import assert_allclose

from kernelcore._solve import resources
from kernelcore.cli import _fitting, tune

SMALL = "-log2c -1,3,4 -log2g -1,-5,-4 -png null"


def table(path="train.out"):
    lines = Path(path).read_text().splitlines()
    return [{k: float(v) for k, v in re.findall(r"(\w+)=(\S+)", line)} for line in lines]


def test_the_default_run_equals_its_steps(run):
    write_problem()
    lines = run("tune train test").out.splitlines()
    points = table()
    assert {(p["log2c"], p["log2g"]) for p in points} == {
        (c, g) for c in range(-5, 16, 2) for g in range(3, -16, -2)
    }
    C, gamma, rate = map(float, lines[-1].split())
    assert rate == max(p["rate"] for p in points)
    tied = [p["log2c"] for p in points if p["rate"] == rate and 2 ** p["log2g"] == gamma]
    assert 2 ** min(tied) == C
    assert re.fullmatch(rf"\[local\] \S+ \S+ \S+ \(best c={C}, g={gamma}, rate=\S+\)", lines[109])
    assert Path("train.png").read_bytes().startswith(b"\x89PNG")

    Path("scaled").write_text(run("scale -s ranges train").out)
    Path("scaled.t").write_text(run("scale -r train.range test").out)
    assert Path("ranges").read_text() == Path("train.range").read_text()
    run("train -c", C, "-g", gamma, "scaled model")
    for model in "model", "train.model":
        assert run("predict scaled.t", model, "found").out.strip() in lines
        assert Path("found").read_text() == Path("test.predict").read_text()


@pytest.mark.parametrize(
    ("svm_type", "kernel", "options", "axes"),
    [
        (0, 2, "-w7 3", "cg"),
        (0, 1, "-d 2 -r 1", "cg"),
        (0, 0, "", "c"),
        (0, 4, "", "c"),
        (1, 2, "-n 0.3", "g"),
        (2, 2, "", "g"),
        (3, 2, "", "cgp"),
        (3, 2, "-p 0.3", "cg"),
        (4, 2, "", "cg"),
    ],
)
def test_every_score_is_that_of_train_v(run, svm_type, kernel, options, axes):
    write_problem(svm_type, kernel)
    options = f"-s {svm_type} -t {kernel} -v 4 -e 1e-6 {options}"
    last = run("tune -q -noscale", SMALL, options, "train").out
    assert len(last.split()) == len(axes) + 1
    for point in table():
        *exponents, score = point.values()
        assert list(point)[:-1] == [f"log2{letter}" for letter in axes]
        chosen = [f"-{letter} {2**value}" for letter, value in zip(axes, exponents, strict=True)]
        printed = run("train", options, *chosen, "train").out
        assert_allclose(score, float(re.search(r"= ([^%\s]+)", printed)[1]), rtol=1e-4)
    scores = [list(point.values())[-1] for point in table()]
    assert float(last.split()[-1]) == (min if svm_type > 2 else max)(scores)


def test_grid_pys_options(run):
    write_problem()
    options = "-log2c null -log2g -14,-13,0.5 -svmtrain x -gnuplot null -out scores -model null"
    run("tune -noscale", options, "train")
    assert sorted(point["log2g"] for point in table("scores")) == [-14, -13.5, -13]
    assert sorted(os.listdir()) == ["scores", "test", "train"]


def test_a_class_of_one_row_is_wrong_when_held_out(run):
    Path("train").write_text("1 1:1\n1 1:2\n1 1:3\n2 1:9\n")
    assert run("tune -q -v 4", SMALL, "train").out.split()[-1] == "75"


@pytest.mark.parametrize("svm_type", [0, 1])
def test_progress_shows_only_on_a_terminal(run, monkeypatch, svm_type):
    write_problem()
    monkeypatch.setattr(_fitting, "_QUIET_SECONDS", -1)
    assert "%|" not in run("tune -s", svm_type, SMALL, "train").err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "%|" in run("tune -s", svm_type, SMALL, "train").err
    assert "%|" not in run("tune -q -s", svm_type, SMALL, "train").err


def test_a_best_point_on_the_edge_is_mentioned(run):
    write_problem(3)
    assert "edge of -log2c" in run("tune -s 3 -log2c -9,-5,2 -g 0.2 -p 0.1 -png null train").err


def test_probabilities_reach_the_predictions(run):
    write_problem()
    run("tune -b 1", SMALL, "train test")
    assert_allclose(np.loadtxt("test.predict", skiprows=1)[:, 1:].sum(axis=1), 1, atol=1e-5)


def test_without_matplotlib_the_rest_is_done(run, monkeypatch):
    write_problem()
    monkeypatch.setattr(tune, "find_spec", lambda name: None)
    assert "needs matplotlib" in run("tune -png map.png train", status=1).err
    assert "needs matplotlib" in run("tune -c 1 train").err
    assert Path("train.model").exists()


def test_scaling_that_would_fill_the_memory_is_refused(run, monkeypatch):
    Path("train").write_text("".join(f"{k % 2} {k}:1\n" for k in range(1, 400)))
    monkeypatch.setattr(resources, "memory_limit", lambda: 10**6)
    assert "-l 0" in run("tune train", status=1).err
    run("tune -l 0", SMALL, "train")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-log2c 1,2", "BEGIN,END,STEP"),
        ("-log2c 1,5,0", "STEP must lead"),
        ("-log2c 1,5,-1", "STEP must lead"),
        ("-log2c 1,5,1e-9", "STEP must lead"),
        ("-log2c 1,10000,1000", "exponents of 2"),
        ("-log2C 1,2,1", "Unknown option: -log2C"),
        ("-c 1 -log2c 1,2,1", "-c fixes C"),
        ("-c 1 -g 1", "no parameter is left"),
        ("-out train", "also an input"),
        ("-out train.model", "same name"),
        ("-resume", "not supported"),
    ],
)
def test_errors_come_before_any_output(run, options, message):
    write_problem()
    (line,) = run("tune", options, "train", status=1).err.splitlines()
    assert message in line
    assert sorted(os.listdir()) == ["test", "train"]
