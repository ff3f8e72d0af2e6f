import bz2
import gzip
import io
import lzma
import math
from decimal import Decimal, localcontext
from pathlib import Path

import numpy as np
import pytest
from file_cases import AS_SAVED, as_text, sample
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from kernelcore.io import FormatError, read_libsvm, write_libsvm

CLEAN = "1 1:0.5 3:-2\n-1\n2.5 2:1e-3 3:4\n"
TABLE, LABELS = [[0.5, 0, -2], [0, 0, 0], [0, 0.001, 4]], [1, -1, 2.5]
SPELLINGS = {
    "qid": "1 qid:3 1:0.5 3:-2\n-1 qid:3\n2.5 qid:4 2:1e-3 3:4\n",
    "unsorted": "1 3:-2 1:0.5\n-1\n2.5 3:4 2:1e-3\n",
    "numbers": "+1 01:.5 3:-2.\n-1.0\n25e-1 2:1E-3 3:+4\n",
    "closing remark": "1 1:0.5 3:-2 first row\n-1\n2.5 2:1e-3 3:4\n",
    **{name: change(CLEAN) for name, change in AS_SAVED.items()},
}


def read(text, **options):
    Path("data").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_libsvm("data", **options)


@pytest.mark.parametrize("name", SPELLINGS)
def test_files_as_people_save_them(name):
    X, y = read(SPELLINGS[name])
    assert_array_equal(X.toarray(), TABLE)
    assert_array_equal(y, LABELS)
    assert X.has_sorted_indices


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 2:1 2:3", "duplicate index 2"),
        ("1 2:1 1:1 2:3", "duplicate index 2"),
        ("1 1:nan", "NaN"),
        ("nan 1:1", "NaN"),
        ("1 1:-inf", "infinite"),
        ("1 1:1e999", "too large"),
        ("1 1:0,5", "comma"),
        ("1,0.5,2", "CSV"),
        ("1;0.5;2", "CSV"),
        ("1,2 1:1", "one label"),
        ("1 0.5 2", "expected index:value"),
        ("1 0:1", "zero_based=True"),
        ("1 -1:1", "not a whole number"),
        ("1 1:", "no value"),
        ("1 1:2x", "not a number"),
        ("1:1 2:1", "label is missing"),
        ("cat 1:1", "not a number"),
        (f"1 {2**64 + 1}:1", "63 bits"),
        ("1 1:\x1b[0m\x00", "not a number"),
    ],
)
def test_a_bad_line_is_named(line, cause):
    with pytest.raises(FormatError, match=f"at line 4 of data: .*{cause}") as caught:
        read(f"1 1:1\n\n# note\n{line}\n1 1:1\n")
    assert str(caught.value).isprintable()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"# nothing\n", "no rows"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        (gzip.compress(CLEAN.encode(), mtime=0), "compressed"),
        (b"svm_type c_svc\n", "model file"),
    ],
)
def test_other_kinds_of_file_are_named(text, cause):
    with pytest.raises(FormatError, match=cause):
        read(text)


def test_the_width_and_the_base_are_never_guessed():
    assert read(CLEAN, n_features=7)[0].shape == (3, 7)
    assert_array_equal(read(CLEAN, zero_based=True)[0].toarray()[:, 1:], TABLE)
    with pytest.raises(FormatError, match=r"line 1 .* index 3 is beyond n_features=2"):
        read(CLEAN, n_features=2)


def test_indices_past_32_bits():
    X, y = read(f"1 2:1\n2 {2**40}:3 {2**31 + 1}:2\n")
    assert X.shape == (2, 2**40)
    assert X.indices.tolist() == [1, 2**31, 2**40 - 1]
    write_libsvm("copy", X, y)
    assert Path("copy").read_text() == f"1 2:1\n2 {2**31 + 1}:2 {2**40}:3\n"


def test_numbers_round_as_python_rounds_them():
    rng = np.random.default_rng(0)
    doubles = rng.integers(0, 0x7FE << 52, 3000).view(np.float64).tolist()
    words = ["5e-324", "2e-324", "1e-400", "9007199254740993", "1.7976931348623157e308", "-0"]
    words += [f"{x:.{digits}g}" for x in doubles for digits in (3, 15, 17, 19, 25)]
    with localcontext(prec=1200):
        for x in [*doubles[:300], *rng.normal(size=300).tolist()]:
            tie = (Decimal(x) + Decimal(math.nextafter(x, math.inf))) / 2
            words += map(str, [tie, tie.next_plus(), tie.next_minus(), f"{tie:.18e}"])
    X, y = read("".join(f"{word} 1:{word}\n" for word in words))
    assert X.data.tobytes() == y.tobytes() == np.array(list(map(float, words))).tobytes()


def test_a_file_of_many_blocks_matches_scikit_learn():
    block = as_text(*sample(3, n_rows=500)) + "# 1:1 2:2\n\n"
    text = block * (5_000_000 // len(block))
    X, y = read(text)
    expected, labels = load_svmlight_file("data", zero_based=False)
    assert (expected != X).nnz == 0
    assert_array_equal(y, labels)
    n_lines = text.count("\n")
    with pytest.raises(FormatError, match=f"line {n_lines + 1} "):
        read(text + "1 x\n")
    wide = read(text + f"1 {2**33}:1\n")[0]
    assert_array_equal(wide.indices, [*X.indices, 2**33 - 1])


@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.coo_array])
def test_writing_keeps_every_bit(form, zero_based):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 6)) * 10.0 ** rng.integers(-300, 300, (40, 6))
    X[rng.random(X.shape) < 0.4], y = 0, rng.normal(size=40)
    write_libsvm("data", form(X), y, zero_based=zero_based)
    for reader in read_libsvm, load_svmlight_file:
        found, labels = reader("data", zero_based=zero_based)
        assert_array_equal(found.toarray(), X)
        assert_array_equal(labels, y)


def test_scikit_learns_files_are_read():
    dump_svmlight_file(TABLE, LABELS, "data", comment="made: today", query_id=[1, 1, 2])
    assert_array_equal(read_libsvm("data", zero_based=True)[0].toarray(), TABLE)


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([[np.nan]], [1], "NaN"),
        ([[1]], [np.inf], "infinity"),
        ([[1]], ["a"], "Encode y"),
        ([[1]], [1, 2], "shape"),
        ([[1]], [2**53 + 1], "read back exactly"),
    ],
)
def test_what_would_not_read_back_is_not_written(X, y, cause):
    with pytest.raises(ValueError, match=cause):
        write_libsvm("data", X, y)
    assert not Path("data").exists()


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compression_goes_by_suffix(suffix, module):
    path = Path(f"data.{suffix}")
    write_libsvm(path, TABLE, LABELS)
    assert module.decompress(path.read_bytes()).decode() == CLEAN.replace("1e-3", "0.001")
    assert_array_equal(read_libsvm(path)[0].toarray(), TABLE)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(FormatError, match="cannot be decompressed"):
        read_libsvm(path)


@pytest.mark.parametrize("kind", [io.BytesIO, io.StringIO])
def test_file_objects_are_left_open(kind):
    stream = kind()
    write_libsvm(stream, TABLE, LABELS)
    stream.seek(0)
    assert_array_equal(read_libsvm(stream)[0].toarray(), TABLE)
    assert not stream.closed
