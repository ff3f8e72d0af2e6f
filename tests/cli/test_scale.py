from pathlib import Path

import pytest
from file_cases import AS_SAVED, needs_tools, tool, write_problem

RANGES = "x\n0 1\n1 0 4\n3 -2 2\n"


@needs_tools
@pytest.mark.parametrize("options", ["", "-l 0", "-l -3 -u 0.5", "-y 0 1"])
def test_the_same_bytes_as_svm_scale(run, options):
    write_problem(3)
    with open("train", "a") as file:
        file.write("1 7:2 9:0\n2\n")
    expected = tool("scale", *options.split(), "-s", "theirs", "train")
    assert run("scale", options, "-s ours train").out == expected
    assert Path("ours").read_text() == Path("theirs").read_text()
    assert run("scale -r ours test").out == tool("scale", "-r", "theirs", "test")


@pytest.mark.parametrize("change", AS_SAVED)
def test_saved_ranges_are_applied_without_clipping(run, change):
    Path("ranges").write_bytes(AS_SAVED[change](RANGES).encode())
    Path("data").write_text("1 1:8 2:5\n2 3:-2\n")
    result = run("scale -r ranges data")
    assert result.out == "1 1:2 3:0.5 \n2 \n"
    assert "feature index 2 of data is not in ranges" in result.err


def test_a_huge_index_costs_nothing(run):
    Path("data").write_text(f"1 {2**50}:4\n2 {2**50}:2\n")
    assert run("scale data").out == f"1 {2**50}:1 \n2 {2**50}:-1 \n"


@pytest.mark.parametrize(
    ("options", "ranges", "message"),
    [
        ("-l 1 -u 1", "", "inconsistent lower/upper specification"),
        ("-r ranges -s other", "", "cannot use -r and -s simultaneously"),
        ("-r absent", "", "can't open file absent"),
        ("-s data", "", "it is also an input"),
        ("-r ranges", "x\n", "cut off"),
        ("-r ranges", RANGES + "4 1", "line 5 of ranges: expected an index, a minimum and"),
        ("-r ranges", RANGES + "1 0 1\n", "line 5 of ranges: duplicate index 1"),
        ("-r ranges", RANGES + "4 0,5 1\n", "comma"),
    ],
)
def test_errors(run, options, ranges, message):
    Path("data").write_text("1 1:1\n2 1:2\n")
    Path("ranges").write_text(ranges)
    result = run("scale", options, "data", status=1)
    assert message in result.err
    assert result.out == ""
