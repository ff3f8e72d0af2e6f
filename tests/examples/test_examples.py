"""Each example runs, shows what docs/examples.md says of it, and has its picture there."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def run(monkeypatch):
    pyplot.switch_backend("agg")
    monkeypatch.setattr(pyplot, "show", lambda: pyplot.gcf().canvas.draw())
    yield lambda name: SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / f"{name}.py")))
    pyplot.close("all")


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("examples/*.py")))
def test_is_documented_and_tested(name):
    assert f"(pictures/{name}.png)" in (ROOT / "docs" / "examples.md").read_text(encoding="utf-8")
    assert (ROOT / "docs" / "pictures" / f"{name}.png").stat().st_size < 100_000
    assert f"test_{name}" in globals()


def test_kernel_trick(run):
    shown = run("kernel_trick")
    assert_allclose(shown.rbf[0], [1, 0.81873075, 0.44932896, 0.16529889], atol=5e-9)
    assert_allclose(shown.by_map, (shown.X @ shown.X.T + 1) ** 2, rtol=1e-13)
    assert_allclose(shown.by_kernel, shown.by_map, rtol=1e-13)


def test_lifting(run):
    shown = run("lifting")
    assert_allclose(shown.lifted, np.exp(-0.3 * (shown.x - [-1, 1]) ** 2))
    assert_array_equal(shown.line.predict(shown.lifted), shown.middle)
    assert shown.straight.score(shown.u, shown.height) < 0.01
    assert shown.parabola.score(shown.u, shown.height) > 0.97
    centred, off_centre, quadratic = shown.accuracy.values()
    assert centred == quadratic == 1
    assert off_centre < 0.9


def test_kernels_compared(run):
    shown = run("kernels_compared")
    assert min(shown.accuracy[kernel] for kernel in ("poly", "rbf", "laplacian")) > 0.99
    assert max(shown.accuracy[kernel] for kernel in ("linear", "sigmoid")) < 0.8
    assert shown.custom.score(shown.petals, shown.species) > 0.95


def test_gamma(run):
    shown = run("gamma")
    assert list(shown.train.values()) == sorted(shown.train.values())
    assert max(shown.test, key=shown.test.get) == 1
    assert shown.test[1] > max(shown.test[0.1], shown.test[100]) + 0.05


def test_iris(run):
    shown = run("iris")
    assert all(0.77 < accuracy < 0.85 for accuracy in shown.accuracy.values())
    by_pairs, by_rest = (model.predict(shown.sepals) for model in list(shown.models.values())[:2])
    assert (by_pairs != by_rest).any()
    assert shown.penalised["l2"].coef_.all()
    assert np.flatnonzero(shown.penalised["l1"].coef_).tolist() == [3]


def test_imbalance(run):
    shown = run("imbalance")
    plain, balanced, weighted = (
        model.predict(shown.X) == shown.y for model in (shown.plain, shown.balanced, shown.weighted)
    )
    assert plain[shown.rare].mean() < 0.8
    assert balanced[shown.rare].all()
    assert balanced[~shown.rare].mean() < plain[~shown.rare].mean()
    assert weighted[shown.missed] and not plain[shown.missed]


def test_kernel_pca(run):
    shown = run("kernel_pca")

    def overlap(values):
        first, second = values[shown.y == 0], values[shown.y == 1]
        return min(first.max(), second.max()) - max(first.min(), second.min())

    assert overlap(shown.unfolded[:, 0]) < 0 < overlap(shown.rotated[:, 0])
