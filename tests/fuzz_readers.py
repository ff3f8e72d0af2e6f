"""Fuzz the data, model and range readers under AddressSanitizer. Needs clang and atheris.

python -P tests/fuzz_readers.py FOLDER -max_total_time=600

FOLDER keeps the instrumented build, the corpus and any findings. Other arguments are libFuzzer's.
"""

import importlib.util
import io
import os
import re
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "kernelcore" / "_core" / "text"
MODULES = ("parser", "printer")
HEADER = "svm_type {}\nkernel_type {}\ndegree 2\ngamma 0.5\ncoef0 1\nnr_class {}\ntotal_sv 3\n"
VECTORS = "SV\n1 1:0.5 \n-0.5 2:1 \n-0.5 1:1 3:2 \n"
SEEDS = [
    "+1 1:0.5 3:-2e-3\n-1 qid:3 2:1 7:0.12345678901234567 # note\r\n\n2\n",
    "\ufeff1\t9:1 2:.5 4000000000:1e300 remark\r0 0:9007199254740993.00000000000000001",
    HEADER.format("c_svc", "rbf", 3)
    + "rho 1 2 3\nlabel 3 1 2\nprobA -1 -2 -3\nprobB 0 0 1\nnr_sv 1 1 1\n"
    + "SV\n1 1 1:0.5 \n-1 1 2:1 \n-1 -1 1:1 3:2 \n",
    HEADER.format("nu_svc", "linear", 2) + "rho 1\nlabel 1 -1\nnr_sv 1 2\n" + VECTORS,
    HEADER.format("epsilon_svr", "polynomial", 2) + "rho 1\nprobA 0.5\n" + VECTORS,
    HEADER.format("one_class", "sigmoid", 2)
    + "rho 1\nprob_density_marks -5 -4 -3 -2 -1 1 2 3 4 5\n"
    + VECTORS,
    HEADER.format("nu_svr", "precomputed", 2) + "rho 1\nSV\n1 0:1 \n-1 0:3 \n1 0:2 \n",
    "y\n-1 1\n0 9\nx\n-1 1\n1 0 2.5\n3 -1 4\n",
]


def build(folder):
    """Compile the text modules with the sanitizer, and with pieces small enough to split on."""
    changed = max(path.stat().st_mtime for path in SOURCES.iterdir() if path.is_file())
    for name in MODULES:
        source, library = folder / f"{name}.c", folder / f"{name}.so"
        if library.exists() and library.stat().st_mtime > changed:
            continue
        cython = [sys.executable, "-m", "cython", "-3", "-X", "boundscheck=False,cdivision=True"]
        subprocess.run([*cython, SOURCES / f"{name}.pyx", "-o", source], check=True)
        flags = "-shared -fPIC -O1 -g -w -fsanitize=address,fuzzer-no-link -DLEAST_PIECE_BYTES=8"
        includes = f"-I{SOURCES}", f"-I{sysconfig.get_path('include')}"
        subprocess.run(["clang", *flags.split(), *includes, source, "-o", library], check=True)


def plain_reading(text):
    """The labels and pairs of a text that the parser accepted, by Python's own float."""
    for line in text.splitlines():
        line = line.removeprefix(b"\xef\xbb\xbf").partition(b"#")[0]
        if words := re.sub(rb"qid:[^ \t]*", b"", line).split():
            pairs = re.findall(rb"[ \t]\+?(\d+): ?([^ ]+)", b" ".join(words))
            yield float(words[0]), sorted((int(index), float(value)) for index, value in pairs)


def listed(rows):
    pairs = list(zip(rows.indices.tolist(), rows.values.tolist(), strict=True))
    spans = zip(rows.labels.tolist(), rows.starts[:-1], rows.starts[1:], strict=True)
    return [(label, pairs[start:end]) for label, start, end in spans]


def fuzz(folder):
    import atheris
    import scipy.sparse  # noqa: F401  (not worth instrumenting)

    for name in MODULES:
        full_name = f"kernelcore._core.text.{name}"
        spec = importlib.util.spec_from_file_location(full_name, folder / f"{name}.so")
        sys.modules[full_name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[full_name])
    from kernelcore._core.text.parser import BadWord, Parser
    from kernelcore.cli import _ranges, predict
    from kernelcore.io import FormatError, _model_file, _rows, _text

    for module in _ranges, _model_file, _rows, _text:
        owners = [module, *(each for each in vars(module).values() if isinstance(each, type))]
        for function in (each for owner in owners for each in vars(owner).values()):
            if hasattr(function, "__code__") and function.__module__ == module.__name__:
                atheris.instrument_func(function)
    probe = _text.read_rows(io.BytesIO(b"1 0:1 1:0.5 2:0 3:-1\n"))

    def check_data(text):
        with suppress(BadWord):  # with no spare room in the arrays
            Parser(1 + len(text) % 3, len(text) % 2, 1, 4).feed(text + b"\n", 1)
        rows, copy = _text.read_rows(io.BytesIO(text)), io.BytesIO()
        assert listed(rows) == list(plain_reading(text))
        _text.write_rows(copy.write, rows)
        assert listed(rows) == list(plain_reading(copy.getvalue()))

    def check_model(text):
        model, first, second = (
            _model_file.read_model_file(io.BytesIO(text)),
            io.BytesIO(),
            io.BytesIO(),
        )
        _model_file.write_model_file(first, model)
        _model_file.write_model_file(
            second, _model_file.read_model_file(io.BytesIO(first.getvalue()))
        )
        assert first.getvalue() == second.getvalue()
        try:
            predict.apply_model(model, probe, os.devnull, model.calibration is not None)
        except ValueError as error:
            assert isinstance(error, FormatError) or "overflows" in str(error), error

    def check(text):
        _text._BLOCK_BYTES = 8 << len(text) % 8
        for reader in check_data, check_model, lambda text: _ranges.read_ranges(io.BytesIO(text)):
            try:
                reader(text)
            except FormatError as error:
                assert str(error).isprintable(), error

    options = [
        "-max_len=2000",
        "-timeout=20",
        "-malloc_limit_mb=100",
        f"-artifact_prefix={folder}/",
    ]
    atheris.Setup([sys.argv[0], str(folder / "corpus"), *options, *sys.argv[2:]], check)
    atheris.Fuzz()


def main():
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    if "asan_with_fuzzer" in os.environ.get("LD_PRELOAD", ""):
        del os.environ["LD_PRELOAD"]  # not for programs that an import may start
        return fuzz(folder)
    import atheris

    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS):
        (folder / "corpus" / f"seed{number}").write_bytes(seed.encode())
    build(folder)
    environment = os.environ | {
        "LD_PRELOAD": os.path.join(atheris.path(), "asan_with_fuzzer.so"),
        "ASAN_OPTIONS": "detect_leaks=0",
        "PYTHONMALLOC": "malloc",
        "OMP_NUM_THREADS": "1",
    }
    os.execve(sys.executable, [sys.executable, "-P", *sys.argv], environment)


if __name__ == "__main__":
    main()
