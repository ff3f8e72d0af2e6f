"""Build kernelcore into .venv, then run something. Needs only Python 3.11 and a C compiler.

python3 run.py demo
python3 run.py test [pytest's arguments]
python3 run.py sanitize [pytest's arguments]   with AddressSanitizer and UBSan (Linux, GCC)
python3 run.py race [bench/race.py's arguments]
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / "bin"
PYTHON = PROGRAMS / "python"
SANITIZED = VENV / "sanitized"

# Command: (the extra that it needs, what it runs).
COMMANDS = {
    "demo": (None, [PROGRAMS / "kernelcore", "demo"]),
    "test": ("test", [PYTHON, "-m", "pytest"]),
    # A sanitizer writes to the real stderr and ends the process, so pytest must not capture that.
    "sanitize": ("test", [PYTHON, "-m", "pytest", "--capture=sys"]),
    "race": ("bench", [PYTHON, ROOT / "bench" / "race.py"]),
}

SANITIZER_OPTIONS = [
    "-Db_sanitize=address,undefined",
    "-Dbuildtype=plain",
    "-Dc_args=-Og -g1 -fno-sanitize-recover=all",
]
# Between them, these reach every compiled module.
SANITIZED_TESTS = [
    "tests/core",
    "tests/test_gram.py",
    "tests/test_perceptron.py",
    "tests/svm/test_optimality.py",
    "tests/svm/test_prediction.py",
    "tests/linear/test_optimality.py",
    "tests/io/test_data_files.py",
    "tests/stress/test_tampering.py",
]


def pip_install(*arguments):
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, *arguments], cwd=ROOT, check=True)


def install_requirements(extra):
    import tomllib

    if not (PROGRAMS / "pip").exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    config = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    project = config["project"]
    extras = project["optional-dependencies"].get(extra, [])
    pip_install("ninja", *config["build-system"]["requires"], *project["dependencies"], *extras)


def build(folder, *arguments):
    """Install the current source. The build folder is kept, so only changes are compiled."""
    kept = f"--config-settings=build-dir={VENV / folder}"
    pip_install("--no-deps", "--no-build-isolation", kept, *arguments, ".")


def use_sanitized_build():
    """Build with the sanitizers beside the usual build, and set the environment that loads it."""
    options = [f"--config-settings=setup-args={option}" for option in SANITIZER_OPTIONS]
    build("build-sanitized", *options, "--upgrade", "--target", SANITIZED)
    # Python itself is not instrumented, so the runtime must load first. It also wraps the C++
    # exceptions that SciPy throws, and looks for them as it starts.
    runtimes = [
        subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so.6")
    ]
    os.environ.update(
        PYTHONPATH=str(SANITIZED),
        PYTHONMALLOC="malloc",
        LD_PRELOAD=" ".join(runtimes),
        # Python frees little at exit, and some tests ask for more memory than there is.
        ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=32",
        UBSAN_OPTIONS="print_stacktrace=1",
    )


def main():
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"kernelcore needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    name = sys.argv[1] if len(sys.argv) > 1 else None
    if name not in COMMANDS:
        print(__doc__)
        sys.exit(0 if name in ("-h", "--help") else 2)
    extra, command = COMMANDS[name]

    os.environ["PATH"] = os.pathsep.join([str(PROGRAMS), *os.get_exec_path()])
    print("Building kernelcore in .venv (a minute or two the first time)", flush=True)
    try:
        install_requirements(extra)
        if name == "sanitize":
            use_sanitized_build()
            command = [*command, "--override-ini", f"testpaths={' '.join(SANITIZED_TESTS)}"]
        else:
            build("build")
    except subprocess.CalledProcessError:
        sys.exit("The set-up failed, for the reason shown above.")
    if extra == "test":
        os.chdir(ROOT)
        # Keeps the unbuilt source folder off the path, also in processes that the tests start.
        os.environ["PYTHONSAFEPATH"] = "1"
    os.execv(command[0], [*command, *sys.argv[2:]])


if __name__ == "__main__":
    main()
