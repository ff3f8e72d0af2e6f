"""The LIBSVM reader and the command against their targets: speed, and published accuracies.

python -P bench/files.py read [--shape indicators|short|full] [--megabytes 200]
python -P bench/files.py train a9a
python -P bench/files.py start heart_scale
python -P bench/files.py guide FOLDER  (of svmguide1, svmguide3 and their .t files)

The files are on the LIBSVM data page. Time an installed wheel: an editable install
checks its build on every start.
"""

import argparse
import io
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

LEAST_MB_PER_SECOND, LEAST_READ_RATIO, LEAST_TRAIN_RATIO, MOST_EXTRA_SECONDS = 150, 10, 15, 0.15
COMMAND = [sys.executable, "-P", "-c", "import sys, kernelcore.cli as c; sys.exit(c.main())"]
# Columns, the share that is stored, and what a stored value looks like.
SHAPES = {
    "indicators": (123, 0.11, np.ones_like),
    "short": (50_000, 0.002, lambda values: values.round(6)),
    "full": (50, 1.0, lambda values: values),
}
# Hsu, Chang and Lin's "A Practical Guide to Support Vector Classification":
# the set, whether it is scaled, the options, and the test rows that come out right.
GUIDE = [
    ("svmguide1", False, "", 2677),
    ("svmguide1", True, "", 3846),
    ("svmguide1", True, "-c 2 -g 2", 3875),
    ("svmguide3", True, "-c 128 -g 0.125", 36),
]


def timed(function, runs):
    """The median time, and the last result."""
    times = []
    for _ in range(runs):
        result = None  # free it before the clock starts
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def verdict(text, met):
    print(f"{text}: {'met' if met else 'MISSED'}")
    return met


def write_sample(path, shape, megabytes):
    from scipy import sparse

    from kernelcore.io import write_libsvm

    n_features, density, finish = SHAPES[shape]
    rng, text = np.random.default_rng(0), io.BytesIO()
    X = sparse.random(int(3e5 / (n_features * density)), n_features, density, "csr", None, rng)
    X.data = finish(rng.normal(size=X.nnz))
    write_libsvm(text, X, rng.choice([-1, 1], X.shape[0]))
    with open(path, "wb") as file:
        while file.tell() < megabytes * 1e6:
            file.write(text.getbuffer())


def read(arguments, folder):
    from sklearn.datasets import load_svmlight_file

    from kernelcore.io import read_libsvm

    path, met = folder / "sample", True
    for shape in [arguments.shape] if arguments.shape else SHAPES:
        write_sample(path, shape, arguments.megabytes)
        ours, (X, y) = timed(lambda: read_libsvm(path), 3)
        theirs, (expected, labels) = timed(lambda: load_svmlight_file(path, zero_based=False), 1)
        for name in "data", "indices", "indptr":
            assert np.array_equal(getattr(X, name), getattr(expected, name))
        assert np.array_equal(y, labels)
        speed = path.stat().st_size / 1e6 / ours
        met &= verdict(
            f"{shape}: {ours:.2f} s, {speed:.0f} MB/s, {theirs / ours:.1f}x scikit-learn",
            speed >= LEAST_MB_PER_SECOND and theirs / ours >= LEAST_READ_RATIO,
        )
    return met


def train(arguments, folder):
    files = arguments.file, folder / "model"
    ours, our_text = timed(lambda: run(*COMMAND, "train", *files), 3)
    theirs, their_text = timed(lambda: run("svm-train", *files), 1)
    objectives = [float(re.search(r"obj = (\S+),", text)[1]) for text in (our_text, their_text)]
    assert np.isclose(*objectives, rtol=1e-5), objectives
    text = f"kernelcore train {ours:.2f} s, svm-train {theirs:.1f} s, {theirs / ours:.1f}x"
    return verdict(text, theirs / ours >= LEAST_TRAIN_RATIO)


def start(arguments, folder):
    ours, _ = timed(lambda: run(*COMMAND, "train", arguments.file, folder / "model"), 9)
    bare, _ = timed(lambda: run(sys.executable, "-c", "import numpy"), 9)
    text = f"kernelcore train {ours:.3f} s, import numpy {bare:.3f} s, {ours - bare:+.3f} s"
    return verdict(text, ours - bare <= MOST_EXTRA_SECONDS)


def guide(arguments, folder):
    """One row may differ: on scaled svmguide1, svm-train itself gets 3845 with -e 0.0001."""
    met = True
    for name, scaled, options, published in GUIDE:
        files = [Path(arguments.file, name + suffix) for suffix in ("", ".t")]
        for place, flag in enumerate(["-s", "-r"] if scaled else []):
            text = run(*COMMAND, "scale", flag, folder / "ranges", files[place])
            files[place] = folder / files[place].name
            files[place].write_text(text)
        run(*COMMAND, "train", *options.split(), files[0], folder / "model")
        text = run(*COMMAND, "predict", files[1], folder / "model", folder / "predictions")
        right = int(re.search(r"\((\d+)/", text)[1])
        title = f"{name} {'scaled' if scaled else 'raw'} {options}".strip()
        met &= verdict(f"{title}: {right} right, published {published}", abs(right - published) < 2)
    return met


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    jobs = parser.add_subparsers(dest="job", required=True)
    reading = jobs.add_parser("read")
    reading.add_argument("--shape", choices=SHAPES)
    reading.add_argument("--megabytes", type=float, default=200)
    for name in "train", "start", "guide":
        jobs.add_parser(name).add_argument("file")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        job = {"read": read, "train": train, "start": start, "guide": guide}[arguments.job]
        return 0 if job(arguments, Path(folder)) else 1


if __name__ == "__main__":
    sys.exit(main())
