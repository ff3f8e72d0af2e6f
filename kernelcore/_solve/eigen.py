"""The largest eigenpairs of a centred kernel matrix H K H, where H = I - 1 1' / n."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, eigh_tridiagonal
from scipy.linalg.blas import dsymv
from scipy.linalg.lapack import dgeqrf, dorgqr, dstev

from kernelcore._core.gram import mirror
from kernelcore._core.lapack import Tridiagonal
from kernelcore._solve.arrays import EPSILON, Doubles
from kernelcore._solve.blas import serial_blas
from kernelcore._solve.cholesky import factorise_in_place
from kernelcore._solve.operator import KernelOperator, StoredOperator
from kernelcore._solve.operator.multiplying import product_cost, stored_if_it_pays
from kernelcore._solve.resources import memory_limit, require_memory

# A residual bounds its eigenvalue's error. The first is sought, the second is good enough.
_SOUGHT, _ACCEPTED = 1e-8, 1e-6
_PATIENCE, _MOST_PASSES = 40, 2000
_ROWS_PER_STEP = 4  # so many single Lanczos steps cost less than LAPACK's reduction
_FIRST_TEST, _TEST_STEPS, _EARLY_RESIDUAL = 14, 8, 1e-10  # of those steps
_NARROW_BLOCK, _WIDEST_BLOCK = 8, 32
# Multiplications a row, under which a product with K costs less than the rest of a step.
_CHEAP_PRODUCT = 100_000
_STEP_OVERHEAD = 10**7  # the interpreter's share of a step, in multiplications
# A step gains about a digit, so a failed test tells how many more are needed. The share of them
# that go by untested is this times the basis's blocks, over the root of a step's multiplications:
# the more a test's eigh costs against a step, the rarer it is.
_TEST_DELAY = 270
_MOST_DIGITS = 9  # the first residuals can be any size


class Spectrum(NamedTuple):
    values: Doubles  # (k,), falling; zero where negative or lost in rounding
    vectors: Doubles  # (n, k), orthonormal
    means: Doubles  # (n,), of the columns of K
    trace: float  # of H K H
    passes: int = 0  # products with K
    residual: float = 0.0  # relative; non-zero only if the iteration was cut short


def leading_eigenpairs(
    operator: KernelOperator,
    count: int,
    cache_bytes: int,
    dense: bool = False,
    tol: float = 0.0,
    max_passes: int | None = None,
    seed: int = 0,
) -> Spectrum:
    """The `count` algebraically largest, by LAPACK if `dense` or quicker, else by block Lanczos."""
    n = operator.shape[0]
    what, cure = f"Finding {count:,} components of {n:,} rows", "Ask for fewer, or use Nystroem."
    dense_bytes = 8 * n * (2 * n + 2 * count if _are_few(count, n) else 3 * n)
    storable = 8 * n * n <= cache_bytes
    if dense or (storable and n < 350 + 6 * count) or n < 2 * _basis_size(count, _NARROW_BLOCK):
        require_memory(dense_bytes, what, cure)
        return _by_reducing(operator, count, may_stop=not dense)
    require_memory(8 * n * (_basis_size(count, count) + 6 * count), what, cure)
    operator = stored_if_it_pays(operator, 8 + count // 8, cache_bytes)
    # A narrow block needs more passes, but fewer vectors in all.
    cheap = max_passes is None and product_cost(operator) * n < _CHEAP_PRODUCT
    block = _NARROW_BLOCK if cheap else _block_size(count)
    passes = max_passes or _MOST_PASSES
    rescue = max_passes is None and storable and dense_bytes < memory_limit() / 2
    if rescue:  # once iterating has cost as much as LAPACK would
        passes = _patience(count, block) + n // 64
    with serial_blas():
        found = _by_lanczos(operator, count, block, tol, passes, seed)
        if found is None and not (rescue and n < 25 * count):
            found = _by_lanczos(operator, count, count, tol, passes, seed)
    if found is None or (rescue and found.residual):
        return _by_reducing(operator, count)
    return found


def linear_eigenpairs(X: Doubles, count: int, threads: int) -> Spectrum:
    """The same for K = X X', from the singular vectors of X less its mean."""
    mean = X.mean(axis=0)
    centred = X - mean
    with serial_blas(threads == 1 or X.size < 2**18):
        means = X @ mean
        values, axes = np.linalg.eigh(centred.T @ centred)
        values, axes = values[::-1], axes[:, ::-1]
        # X' X is several times quicker, but loses the directions of small eigenvalues.
        if values[count - 1] > 1e-6 * values[0]:
            vectors = centred @ (axes[:, :count] / np.sqrt(values[:count]))
        else:
            vectors, singular, _ = np.linalg.svd(centred, full_matrices=False)
            values = singular**2
    noise = (EPSILON * max(X.shape)) ** 2 * values[0]
    return _tidy(values[:count], vectors[:, :count], means, values.sum(), noise)


def _are_few(count: int, n: int) -> bool:
    """Whether LAPACK finds just these eigenpairs sooner than all of them."""
    return 8 * count < n


def _block_size(count: int) -> int:
    return _NARROW_BLOCK if count <= 4 else 16 if count <= 24 else _WIDEST_BLOCK


def _patience(count: int, block: int) -> int:
    """The passes after which a residual that is good enough will do."""
    return _PATIENCE * max(1, _block_size(count) // block)


def _basis_size(count: int, block: int) -> int:
    return 2 * count + max(4 * block, 10 * min(block, _WIDEST_BLOCK))


def _may_hide_copies(values: Doubles, block: int) -> bool:
    """A block finds only as many copies of a repeated eigenvalue as it has vectors."""
    if len(values) <= block:
        return False
    first, last = values[: len(values) - block], values[block - 1 : -1]
    return bool(((last > 0) & (first - last < 1e-3 * first)).any())


def _rounding(diagonal: Doubles, means: Doubles) -> float:
    """About how far rounding K's entries can move an eigenvalue."""
    return 2 * EPSILON * max(np.abs(diagonal).sum(), np.abs(means).sum())


def _tidy(
    values: Doubles, vectors: Doubles, means: Doubles, trace: float, noise: float
) -> Spectrum:
    """Make each vector's largest entry positive: of several that tie, the first."""
    sizes = np.abs(vectors)
    leaders = (sizes >= (1 - 1e-6) * sizes.max(axis=0)).argmax(axis=0)
    signs = np.sign(vectors[leaders, np.arange(len(values))])
    values = np.where(values > noise, values, 0.0)
    return Spectrum(values, np.multiply(vectors, signs, order="C"), means, float(trace))


def _by_reducing(operator: KernelOperator, count: int, may_stop: bool = False) -> Spectrum:
    """Through a tridiagonal form: LAPACK's or, with `may_stop`, the start of one if that does."""
    n = operator.shape[0]
    K = operator.K.copy() if isinstance(operator, StoredOperator) else operator.block()
    means = K.mean(axis=1)
    noise = _rounding(K.diagonal(), means)
    K -= means
    K -= K.mean(axis=1)[:, None]
    trace = K.trace()
    with serial_blas(operator.threads == 1 or n < 800):
        pairs = _early_eigenpairs(K, count) if may_stop else None
        if pairs is None:
            # LAPACK's own drivers either use slow bisection or transform every eigenvector back.
            reduced = Tridiagonal(K)
            values, vectors = _tridiagonal_eigenpairs(reduced.diagonal, reduced.beside, count)
            pairs = values, reduced.rotate(vectors, back=True)
            del reduced
    del K
    values, vectors = pairs
    return _tidy(values[::-1], vectors[:, ::-1], means, trace, noise)


def _early_eigenpairs(A: Doubles, count: int) -> tuple[Doubles, Doubles] | None:
    """The `count` largest, rising, if a few Lanczos steps find them."""
    n = len(A)
    tests = range(_FIRST_TEST + 2 * count, n // _ROWS_PER_STEP + 1, _TEST_STEPS)
    if not tests:
        return None
    mirror(A)  # the steps and the proof must see the same matrix
    total = float(np.vdot(A, A))
    if not 1e-200 < total < 1e300:
        return None
    basis, (diagonal, beside) = np.empty((tests[-1] + 1, n)), np.empty((2, n))
    basis[0] = np.cos(np.arange(n) ** 2.0)
    basis[0] /= np.linalg.norm(basis[0])
    for size in range(1, len(basis)):
        known, image = basis[:size], dsymv(1.0, A.T, basis[size - 1])
        overlap = known @ image
        image -= overlap @ known
        image -= known @ image @ known
        diagonal[size - 1], beside[size - 1] = overlap[-1], (image @ image) ** 0.5
        exhausted = beside[size - 1] ** 2 < 1e-29 * total
        if size in tests or (exhausted and size > count):
            values, mixes, failed = dstev(diagonal[:size], beside[: size - 1])
            rounding = 16 * EPSILON * np.abs(values).max()
            values, mixes = values[-count:], mixes[:, -count:]
            errors = _EARLY_RESIDUAL * np.abs(values) + rounding
            if not failed and (beside[size - 1] * np.abs(mixes[-1]) <= errors).all():
                vectors, level = known.T @ mixes, values[0] + errors[0]
                rest = np.sqrt(total * (1 + 1e-9) - values @ values)  # the other eigenvalues' norm
                leading = rest < level or _is_rest_below(A, values, vectors, level)
                return (values, vectors) if leading else None
        if exhausted:
            break
        basis[size] = image / beside[size - 1]
    return None


def _is_rest_below(A: Doubles, values: Doubles, vectors: Doubles, level: float) -> bool:
    """Whether A has no other eigenvalue above `level`: Lanczos steps can miss one, or a copy."""
    margin = (vectors * values) @ vectors.T - A
    margin.flat[:: len(A) + 1] += level
    return factorise_in_place(margin)


def _tridiagonal_eigenpairs(
    diagonal: Doubles, beside: Doubles, count: int
) -> tuple[Doubles, Doubles]:
    """The `count` largest, rising."""
    n = len(diagonal)
    # MRRR finds a few quickly, but in a tight cluster it can fail or lose orthogonality.
    few = {"select": "i", "select_range": (n - count, n - 1), "lapack_driver": "stemr"}
    attempts = [few, {}] if _are_few(count, n) else [{}]
    for options in attempts if n > 1 else []:
        with suppress(LinAlgError):
            values, vectors = eigh_tridiagonal(diagonal, beside, check_finite=False, **options)
            values, vectors = values[-count:], np.asfortranarray(vectors[:, -count:])
            probe = np.cos(np.arange(len(values)) ** 2.0)
            if len(values) == count and np.abs(vectors @ probe @ vectors - probe).max() < 1e-11:
                return values, vectors
    values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside, -1))
    return values[-count:], vectors[:, -count:]


def _next_block(W: Doubles, basis: Doubles) -> Doubles:
    """Orthonormal rows that span W's, less their parts along `basis` and the constant vector."""
    for _ in range(4):
        room = 64 * len(W)
        reflectors, scales = dgeqrf(W.T, room, overwrite_a=True)[:2]
        W = dorgqr(reflectors, scales, room, overwrite_a=True)[0].T
        means, overlap = W.mean(axis=1, keepdims=True), W @ basis.T
        W -= means
        W -= overlap @ basis
        if np.square(overlap).sum() + W.shape[1] * np.square(means).sum() < 1e-14:
            break
    return W


def _by_lanczos(
    operator: KernelOperator, count: int, block: int, tol: float, max_passes: int, seed: int
) -> Spectrum | None:
    """Block Lanczos with full reorthogonalisation and thick restarts. Vectors are rows here.

    None if the block may be too narrow for a repeated eigenvalue.
    """
    n, random = operator.shape[0], np.random.default_rng(seed)
    capacity = min(_basis_size(count, block), n - 1 - block)
    basis, projected = np.empty((capacity, n)), np.zeros((capacity, capacity))
    newest = _next_block(random.uniform(-1, 1, (block, n)), basis[:0])
    first = operator.dot(np.column_stack([newest.T, np.full(n, 1 / n)]))
    images, means, diagonal = first[:, :-1], first[:, -1].copy(), operator.diagonal()
    noise = _rounding(diagonal, means)
    # Added to each block, so that one with nothing left in it still yields new directions.
    dither = noise / n or 1e-100
    patience = min(_patience(count, block), max_passes)
    delay = _TEST_DELAY / block / np.sqrt(_STEP_OVERHEAD + n * n * product_cost(operator))
    size = coupled = passes = due = 0
    while True:
        passes += 1
        start, size = size, size + block
        basis[start:size] = newest
        W = np.ascontiguousarray(images.T)
        W -= W.mean(axis=1, keepdims=True)
        projected[start:size, :coupled] = 0
        projected[start:size, coupled:size] = W @ basis[coupled:size].T
        W -= projected[start:size, coupled:size] @ basis[coupled:size]
        coupled = start
        if size < count and np.linalg.norm(W) < _SOUGHT * projected.diagonal()[start:size].min():
            # So few eigenvalues differ that a full block will end in as few passes.
            return _by_lanczos(operator, count, count, tol, max_passes, seed)
        if size >= count and (passes >= min(due, max_passes) or size + block > capacity):
            values, mixes = np.linalg.eigh(projected[:size, :size])
            values, mixes = values[::-1], mixes[:, ::-1]
            if _may_hide_copies(values[:count], block):
                return None
            tails = mixes[start:, :count]
            residuals = np.sqrt(np.abs((tails * (W @ W.T @ tails)).sum(axis=0)))
            excess = residuals - noise - 16 * EPSILON * np.abs(values).max()
            worst = (excess / np.maximum(np.abs(values[:count]), noise + 1e-300)).max()
            wanted = tol or (_SOUGHT if passes < patience else _ACCEPTED)
            if worst <= wanted or passes >= max_passes:
                break
            digits = min(np.log10(worst) - np.log10(wanted), _MOST_DIGITS)
            due = passes + 1 + int(digits * min(delay * size, 1))
        W += random.uniform(-dither, dither, W.shape)
        newest = _next_block(W, basis[:size])
        images = operator.dot(newest.T)
        if size + block > capacity:
            kept = count + (capacity - block - count) // 3
            basis[:kept] = mixes[:, :kept].T @ basis[:size]
            projected[:kept, :kept] = np.diag(values[:kept])
            size, coupled = kept, 0
    vectors = basis[:size].T @ np.ascontiguousarray(mixes[:, :count])
    spectrum = _tidy(values[:count], vectors, means, diagonal.sum() - means.sum(), noise)
    return spectrum._replace(passes=passes, residual=0.0 if worst <= wanted else float(worst))
