"""The largest eigenpairs of a centred kernel matrix H K H, where H = I - 1 1' / n."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, qr

from kernelcore._solve.arrays import EPSILON, Doubles
from kernelcore._solve.blas import serial_blas
from kernelcore._solve.matrices import product_cost, require_memory, stored_if_it_pays
from kernelcore._solve.operator import KernelOperator, StoredOperator
from kernelcore._solve.resources import memory_limit

# A residual bounds its eigenvalue's error. The first is sought, the second is good enough.
_SOUGHT, _ACCEPTED = 1e-8, 1e-6
_PATIENCE, _MOST_PASSES = 40, 2000
_WIDEST_BLOCK = 32
# Multiplications a row, under which a product with K costs less than the rest of a step.
_CHEAP_PRODUCT = 100_000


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
    dense_bytes = 8 * n * (3 * n if 5 * count > n else n + 2 * count)
    quicker = n < 200 + 12 * count and 8 * n * n <= cache_bytes
    if dense or quicker or n < 2 * _basis_size(count, _block_size(count)):
        require_memory(dense_bytes, what, cure)
        return _by_lapack(operator, count)
    require_memory(8 * n * (_basis_size(count, count) + 6 * count), what, cure)
    operator = stored_if_it_pays(operator, 8 + count // 8, cache_bytes)
    passes = max_passes or _MOST_PASSES
    rescue = max_passes is None and 8 * n * n <= cache_bytes and dense_bytes < memory_limit() / 2
    if rescue:  # once iterating has cost as much as LAPACK would
        passes = _PATIENCE + n // 64
    block = 8 if count <= 8 and _is_cheap(operator) else _block_size(count)
    with serial_blas():
        found = _by_lanczos(operator, count, block, tol, passes, seed)
        if _may_hide_copies(found.values, block):
            found = _by_lanczos(operator, count, count, tol, passes, seed)
    return _by_lapack(operator, count) if rescue and found.residual else found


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


def _is_cheap(operator: KernelOperator) -> bool:
    return product_cost(operator) * operator.shape[0] < _CHEAP_PRODUCT


def _block_size(count: int) -> int:
    return 8 if count <= 4 else 16 if count <= 24 else _WIDEST_BLOCK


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


def _by_lapack(operator: KernelOperator, count: int) -> Spectrum:
    n = operator.shape[0]
    K = operator.K.copy() if isinstance(operator, StoredOperator) else operator.block()
    means = K.mean(axis=1)
    noise = _rounding(K.diagonal(), means)
    K -= means
    K -= K.mean(axis=1)[:, None]
    trace = K.trace()
    with serial_blas(operator.threads == 1 or n < 500):
        if 5 * count <= n:
            subset = n - count, n - 1
            values, vectors = eigh(K.T, subset_by_index=subset, check_finite=False)
        # Bisection can come back short when the subset's edge falls inside a cluster.
        if 5 * count > n or len(values) < count:
            values, vectors = eigh(K.T, driver="evd", overwrite_a=True, check_finite=False)
    return _tidy(values[::-1][:count], vectors[:, ::-1][:, :count], means, trace, noise)


def _next_block(W: Doubles, basis: Doubles) -> Doubles:
    """Orthonormal rows that span W's, less their parts along `basis` and the constant vector."""
    for _ in range(4):
        W = qr(W.T, mode="economic", overwrite_a=True, check_finite=False)[0].T
        means, overlap = W.mean(axis=1, keepdims=True), W @ basis.T
        W -= means
        W -= overlap @ basis
        if np.square(overlap).sum() + W.shape[1] * np.square(means).sum() < 1e-14:
            break
    return W


def _by_lanczos(
    operator: KernelOperator, count: int, block: int, tol: float, max_passes: int, seed: int
) -> Spectrum:
    """Block Lanczos with full reorthogonalisation and thick restarts. Vectors are rows here."""
    n, random = operator.shape[0], np.random.default_rng(seed)
    capacity = min(_basis_size(count, block), n - 1 - block)
    basis, projected = np.empty((capacity, n)), np.zeros((capacity, capacity))
    newest = _next_block(random.uniform(-1, 1, (block, n)), basis[:0])
    first = operator.dot(np.column_stack([newest.T, np.full(n, 1 / n)]))
    images, means, diagonal = first[:, :-1], first[:, -1].copy(), operator.diagonal()
    noise = _rounding(diagonal, means)
    # Added to each block, so that one with nothing left in it still yields new directions.
    dither = noise / n or 1e-100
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
        if size >= count and (passes >= min(due, max_passes) or size + block > capacity):
            values, mixes = np.linalg.eigh(projected[:size, :size])
            values, mixes = values[::-1], mixes[:, ::-1]
            tails = mixes[start:, :count]
            residuals = np.sqrt(np.abs((tails * (W @ W.T @ tails)).sum(axis=0)))
            excess = residuals - noise - 16 * EPSILON * np.abs(values).max()
            worst = (excess / np.maximum(np.abs(values[:count]), noise + 1e-300)).max()
            wanted = tol or (_SOUGHT if passes < min(_PATIENCE, max_passes) else _ACCEPTED)
            if worst <= wanted or passes >= max_passes:
                break
            if _is_cheap(operator):  # a step seldom gains three digits, so some tests can wait
                due = passes + 1 + int(min(np.log10(worst) - np.log10(wanted), 9) / 3)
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
