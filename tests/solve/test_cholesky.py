"""`factorise_in_place` leaves the factor in the caller's own array, or refuses it."""

import numpy as np
import pytest
from naive_kernels import naive_gram, samples
from numpy.testing import assert_allclose

from kernelcore import gram
from kernelcore._solve import cholesky

LAYOUTS = {
    "plain": lambda n: np.empty((n, n)),
    "by columns": lambda n: np.empty((n, n), order="F"),
    "strided": lambda n: np.empty((n, 2 * n))[:, ::2],
    "corner": lambda n: np.empty((n + 1, n + 1))[:n, :n],
    "unaligned": lambda n: np.empty(8 * n * n + 1, np.uint8)[1:].view(np.float64).reshape(n, n),
}


@pytest.mark.parametrize("by_blocks", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_factorised_in_place(monkeypatch, layout, by_blocks):
    if by_blocks:
        monkeypatch.setattr(cholesky, "_WHOLE_ROWS", 0)
        monkeypatch.setattr(cholesky, "_BLOCK_ROWS", 16)
    X, B = samples(40, 9), samples(40, 2)
    A, factor = naive_gram(X, X, "rbf") + np.eye(40), LAYOUTS[layout](40)
    factor[...] = A
    assert cholesky.factorise_in_place(factor)
    assert_allclose(np.tril(factor), np.linalg.cholesky(A), atol=1e-12)
    assert_allclose(A @ cholesky.substitute(factor, B), B, atol=1e-12)
    factor[...] = A - 2 * np.eye(40)
    assert not cholesky.factorise_in_place(factor)


@pytest.mark.parametrize("A", [np.eye(3, dtype=np.float32), np.broadcast_to(np.eye(3), (3, 3))])
def test_an_array_that_cannot_hold_the_factor_is_refused(A):
    with pytest.raises(ValueError, match="writeable float64"):
        cholesky.factorise_in_place(A)


def test_cholesky_by_blocks(monkeypatch):
    monkeypatch.setattr(cholesky, "_WHOLE_ROWS", 0)
    A, B = gram(samples(1100, 9)) + np.eye(1100), samples(1100, 2)
    factor = A.copy()
    assert cholesky.factorise_in_place(factor)
    assert_allclose(A @ cholesky.substitute(factor, B), B, atol=1e-10)
    assert not cholesky.factorise_in_place(A - 2 * np.eye(1100))


@pytest.mark.parametrize("n", [1, 2, 3, 90])
@pytest.mark.parametrize("kind", ["definite", "indefinite", "badly scaled", "zero"])
@pytest.mark.parametrize("n_alphas", [6, 30])
def test_many_alphas_match_a_solve_for_each(n, kind, n_alphas):
    X, alphas = samples(n, 4), np.geomspace(1e-3, 50, n_alphas).repeat(2)
    A, B = naive_gram(X, X, "rbf"), samples(n, len(alphas), seed=1)
    scales = np.geomspace(1, 1e7, n) if kind == "badly scaled" else np.ones(n)
    A = (kind != "zero") * (A - 0.7 * (kind == "indefinite") * np.eye(n)) * np.outer(scales, scales)
    Z, singular = cholesky.solve_shifted(A.copy, B, alphas)
    assert not singular
    for z, b, alpha in zip(Z.T, B.T, alphas, strict=True):
        want = np.linalg.solve(A + alpha * np.eye(n), b)
        assert_allclose(z, want, atol=1e-7 * np.abs(want).max())


def test_a_singular_system_among_many_gets_least_squares():
    X, B = samples(30, 3), samples(30, 6, seed=1)
    Z, singular = cholesky.solve_shifted(lambda: X @ X.T, B, np.arange(6.0))
    assert singular
    assert_allclose(Z[:, 0], np.linalg.pinv(X @ X.T, 1e-10) @ B[:, 0], atol=1e-10)
