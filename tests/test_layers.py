"""Each layer imports only those before it, and the light ones stay light."""

import ast
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "kernelcore"
SOURCES = sorted(path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyx", ".pxd"))
ESTIMATORS = 2
LAYERS = {"_core": 0, "_solve": 1, "io": 3, "plot": 3, "cli": 4, "__main__": 4, "__init__": 4}


def imports(path):
    """The dotted names that a file imports, anywhere in it."""
    if path.suffix != ".py":
        return re.findall(r"^\s*(?:from|c?import) ([\w.]+)", path.read_text(), re.MULTILINE)
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return names


def python(*arguments, cwd=None):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


def test_layers_import_one_way():
    assert SOURCES
    for path in SOURCES:
        own = LAYERS.get(Path(path.relative_to(PACKAGE).parts[0]).stem, ESTIMATORS)
        for name in imports(path):
            top, part, *_ = [*name.split("."), ""]
            if top == "kernelcore":
                assert LAYERS.get(part, ESTIMATORS) <= own, f"{path} imports {name}"
            if top == "sklearn":
                assert own >= ESTIMATORS, f"{path} imports {name}"
                assert "._" not in name, f"{path} imports the private {name}"


@pytest.mark.parametrize("module", ["kernelcore", "kernelcore._solve.svm.train"])
def test_light_modules_load_neither_scikit_learn_nor_scipy(module):
    result = python("-P", "-c", f"import sys, {module}; print(*sys.modules)")
    assert module in result.stdout.split(), result.stderr
    assert not {"sklearn", "scipy"} & set(result.stdout.split())


def test_the_unbuilt_tree_says_what_to_do(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "kernelcore", ignore=shutil.ignore_patterns("*.so"))
    result = python("-S", "-E", "-c", "import kernelcore", cwd=tmp_path)
    assert "unbuilt source folder" in result.stderr
    assert "pip install ." in result.stderr
