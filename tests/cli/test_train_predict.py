import io
import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from file_cases import (
    KERNELS,
    TYPES,
    flags,
    needs_tools,
    official_probabilities,
    official_training,
    tool,
    write_problem,
)
from numpy.testing import assert_allclose, assert_array_equal

from kernelcore.io import read_libsvm_model

NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?"


def results(text):
    """svm-train's lines with the numbers taken out, and those that do not count iterations."""
    lines = [line for line in text.splitlines() if " = " in line]
    numbers = re.findall(NUMBER, " ".join(line for line in lines if "#iter" not in line))
    return [re.sub(NUMBER, "#", line) for line in lines], np.array(numbers, float)


def header_keys(path):
    return [line.split()[0] for line in Path(path).read_text().split("SV\n")[0].splitlines()]


@needs_tools
@pytest.mark.parametrize(("svm_type", "kernel"), [*itertools.product(TYPES, KERNELS)])
def test_the_same_lines_and_files_as_libsvm(run, svm_type, kernel):
    write_problem(svm_type, kernel)
    # A sigmoid kernel has one optimum only while it is nearly linear.
    options = [*flags(svm_type, kernel), "-e", 1e-7, *["-g", 0.002, "-r", 0] * (kernel == 3)]
    lines, numbers = results(run("train", *options, "train ours").out)
    expected_lines, expected = results(tool("train", *options, "train", "theirs"))
    assert lines == expected_lines
    assert_allclose(numbers, expected, rtol=2e-3, atol=2e-4)
    assert header_keys("ours") == header_keys("theirs")
    for model in "ours", "theirs":
        assert run("predict test", model, "found").out == tool("predict", "test", model, "expected")
        assert_allclose(np.loadtxt("found"), np.loadtxt("expected"), atol=1e-9)


@needs_tools
@pytest.mark.parametrize(
    ("labels", "options"),
    [((-1, 1), ""), ((0, 1), "-h 0 -m 1"), ((-1, 1), "-w-1 5"), ((3, 1, 2), "-w1 2 -w1 2 -w3 .5")],
)
def test_defaults_weights_and_the_order_of_labels(run, labels, options):
    write_problem(labels=labels)
    ours = results(run("train -e 1e-7", options, "train").out)
    theirs = results(tool("train", "-e", 1e-7, *options.split(), "train", "theirs"))
    assert ours[0] == theirs[0]
    assert_allclose(ours[1], theirs[1], atol=1e-4)
    for key in "gamma", "label", "nr_sv":
        lines = {re.search(f"{key} .*", Path(p).read_text())[0] for p in ("train.model", "theirs")}
        assert len(lines) == 1


@needs_tools
@pytest.mark.parametrize("svm_type", [0, 1, 3, 4])
def test_probabilities_are_printed_as_svm_predict_prints_them(run, svm_type):
    write_problem(svm_type)
    run("train -b 1 -s", svm_type, "train ours")
    tool("train", "-b", 1, "-s", svm_type, "train", "theirs")
    for model, choice in itertools.product(["ours", "theirs"], [0, 1]):
        expected = tool("predict", "-b", choice, "test", model, "expected")
        assert run("predict -b", choice, "test", model, "found").out == expected
        if svm_type < 2:
            assert Path("found").read_text() == Path("expected").read_text()


@pytest.mark.parametrize("svm_type", [0, 2])
def test_probability_models_are_close_to_libsvms(run, svm_type):
    write_problem(svm_type)
    official_training("theirs", f"-b 1 -s {svm_type}")
    run("train -b 1 -s", svm_type, "train ours")
    tables = []
    for model in "ours", "theirs":
        run("predict -b 1 test", model, "found")
        tables.append(np.loadtxt("found", skiprows=1))
        labels, probabilities = official_probabilities(model)
        assert_array_equal(tables[-1][:, 0], labels)
        assert_allclose(tables[-1][:, 1:], probabilities, atol=1e-6)
    assert np.abs(tables[0] - tables[1])[:, 1:].mean() < 0.05


@needs_tools
@pytest.mark.parametrize(("svm_type", "kernel"), [(0, 2), (0, 4), (2, 2), (3, 2)])
def test_leaving_one_out_needs_no_shuffle_to_agree(run, svm_type, kernel):
    write_problem(svm_type, kernel)
    options = ["-q", "-s", svm_type, "-t", kernel, "-e", 1e-7, "-v", 90, "train"]
    ours, theirs = results(run("train", *options).out), results(tool("train", *options))
    assert ours[0] == theirs[0]
    assert_allclose(ours[1], theirs[1], rtol=1e-4)
    assert sorted(os.listdir()) == ["test", "train"]


def test_runs_repeat_and_quiet_is_quiet(run):
    write_problem()
    assert run("train -v 5 train") == run("train -v 5 train")
    for quiet in run("train -q -b 1 train a"), run("train -q -b 1 train b"):
        assert quiet.out == quiet.err == ""
    assert Path("a").read_text() == Path("b").read_text()
    assert run("predict -q test a found").out == ""


def test_indices_are_literal_and_may_be_huge(run):
    huge = 2**40
    Path("train").write_text(f"1 0:1\n-1 {huge}:1\n")
    Path("test").write_text(f"1 0:1 7:1\n-1 {huge}:2 {huge + 1}:1\n1 0:3\n")
    assert "LIBSVM itself misreads" in run("train -g 1 train model").err
    assert Path("model").read_text().endswith(f"SV\n1 0:1 \n-1 {huge}:1 \n")
    assert "(3/3)" in run("predict test model found").out


def test_features_that_the_model_lacks_still_count(run):
    write_problem(3)
    run("train -s 3 train model")
    Path("test").write_text("0 1:1\n0 1:1 9:2\n")
    run("predict test model found")
    narrow, wide = np.loadtxt("found") - read_libsvm_model("model").intercept_
    assert wide == pytest.approx(narrow * np.exp(-4 / 5))


def test_a_single_class_is_always_predicted(run):
    Path("train").write_text("4 1:1\n4 1:2\n")
    assert "only one class" in run("train train").out
    assert run("predict train train.model -").out == "4\n4\n"


def test_standard_input_and_compressed_models(run, monkeypatch):
    write_problem()
    run("train train plain")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("train").read_bytes())))
    run("train - packed.gz")
    assert run("predict test packed.gz -").out == run("predict test plain -").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train -c 0 train", "ERROR: C <= 0"),
        ("train -c ten train", "ERROR: -c takes a number, not 'ten'"),
        ("train -s 5 train", "ERROR: unknown svm type"),
        ("train -g -1 train", "ERROR: gamma < 0"),
        ("train -v 1 train", "n-fold cross validation: n must >= 2"),
        ("train -s 1 -n 0.9 uneven", "specified nu is infeasible"),
        ("train train -c 2", "options come before the file names"),
        ("train absent", "can't open input file absent"),
        ("train train absent/model", "can't save model to file absent/model"),
        ("train train train", "it is also an input"),
        ("train bad old", "Wrong input format at line 2 of bad: duplicate index 1"),
        ("train real", "line 1 of real: the class label 0.5 is not a 32-bit integer"),
        ("train -t 4 train", "first column must be 0:sample_serial_number"),
        ("predict bad model old", "Wrong input format at line 2 of bad"),
        ("predict test cut old", "can't open model file cut: line 1: the model is cut off"),
        ("predict test absent old", "can't open model file absent"),
        ("predict -b 1 test model old", "Model does not support probabiliy estimates"),
        ("predict test model model", "it is also an input"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(run, arguments, message):
    write_problem()
    run("train train model")
    texts = {"bad": "1 1:1\n2 1:1 1:2\n", "real": "0.5 1:1\n", "cut": "svm_type c_svc\n"}
    for name, text in {**texts, "old": "kept", "uneven": "1 1:1\n2 1:2\n2 1:3\n2 1:4\n"}.items():
        Path(name).write_text(text)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    (line,) = run(arguments, status=1).err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("command", ["train", "predict", "scale", "tune"])
def test_help(run, command):
    text = run(command, "--help").out
    assert text.startswith(f"Usage: kernelcore {command}")
    assert run(command, status=1).out == text
    assert "Unknown option: -z" in run(command, "-z 1 file", status=1).err


def test_libsvms_commands_import_neither_scikit_learn_nor_scipy(run):
    write_problem()
    code = (
        "import sys; from kernelcore.cli import main\n"
        "for each in 'scale train', 'train train model', 'predict test model found':\n"
        "    assert main(each.split()) == 0\n"
        "sys.exit(bool({'sklearn', 'scipy', 'tqdm'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
