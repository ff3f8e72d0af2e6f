"""Build kernelcore into .venv, then run something. Needs only Python 3.11 and a C compiler.

python3 run.py demo
python3 run.py test [pytest's arguments]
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

# Command: (the extras that it needs, what it runs).
COMMANDS = {
    "demo": ("", [PROGRAMS / "kernelcore", "demo"]),
    "test": ("[test]", [PYTHON, "-m", "pytest"]),
    "race": ("[bench]", [PYTHON, ROOT / "bench" / "race.py"]),
}


def install(extras):
    """Install the current source. The build folder is kept, so only changes are compiled."""
    import tomllib

    if not (PROGRAMS / "pip").exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "ninja", *project["build-system"]["requires"]], check=True)
    build = ["--no-build-isolation", f"--config-settings=build-dir={VENV / 'build'}"]
    subprocess.run([*pip, *build, f".{extras}"], cwd=ROOT, check=True)


def main():
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"kernelcore needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    name = sys.argv[1] if len(sys.argv) > 1 else None
    if name not in COMMANDS:
        print(__doc__)
        sys.exit(0 if name in ("-h", "--help") else 2)
    extras, command = COMMANDS[name]

    os.environ["PATH"] = os.pathsep.join([str(PROGRAMS), *os.get_exec_path()])
    print("Building kernelcore in .venv (a minute or two the first time)", flush=True)
    try:
        install(extras)
    except subprocess.CalledProcessError:
        sys.exit("The set-up failed, for the reason shown above.")
    if name == "test":
        os.chdir(ROOT)
        # Keeps the unbuilt source folder off the path, also in processes that the tests start.
        os.environ["PYTHONSAFEPATH"] = "1"
    os.execv(command[0], [*command, *sys.argv[2:]])


if __name__ == "__main__":
    main()
