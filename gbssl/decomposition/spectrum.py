"""Singular values and right vectors from Gram products, without the loss of squaring."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from gbssl._support import check_count, check_positive, warn
from gbssl.backends import Array, backend_of, to_host
from gbssl.decomposition import lanczos
from gbssl.decomposition.blocks import combine, orthonormal, times
from gbssl.decomposition.lanczos import Eigenpairs
from gbssl.decomposition.operators import Tall


@dataclass(frozen=True)
class Effort:
    """How hard to try, and the source of random starts."""

    rng: np.random.Generator
    tol: float | None = None
    max_iterations: int = lanczos.MAX_ITERATIONS

    def __post_init__(self) -> None:
        check_count("max_iterations", self.max_iterations)
        if self.tol is not None:
            check_positive("tol", self.tol, below=1)


def check_rank(k: object, shape: tuple[int, int]) -> int:
    if (count := check_count("k", k)) > min(shape):
        raise ValueError(
            f"k={count:,} is too large: a matrix of {shape[0]:,} rows and {shape[1]:,} columns "
            f"has at most {min(shape):,} components."
        )
    return count


def gram_eigenpairs(matrix: Tall, k: int, effort: Effort, enough: float = math.inf) -> Eigenpairs:
    """The `k` largest squared singular values and their right vectors.

    Rounding in a Gram matrix is relative to its largest eigenvalue, and drowns the small ones. So
    each stage keeps only the pairs that stand clear of it, and takes them out of the matrix before
    the next stage squares what is left. Fewer pairs come back once their values add up to `enough`.
    """
    xp, eps = matrix.backend.xp, float(np.finfo(matrix.dtype).eps)
    resolution = lanczos.resolution(matrix.dtype)
    values, known, converged, iterations = np.empty(0), None, True, 0
    while True:
        noise = eps**2 * values[0] if len(values) else 0.0
        stage, magnitudes = _stage(matrix, k - len(values), known, effort, noise)
        converged, iterations = converged and stage.converged, iterations + stage.iterations
        found, vectors = np.maximum(stage.values, 0), stage.vectors
        wanted = min(len(found), int((values.sum() + found.cumsum() < enough).sum()) + 1)
        clear = found >= resolution * found[0]
        last = found[0] <= noise or (clear | (found >= resolution * magnitudes))[:wanted].all()
        taken = wanted if last else int(clear.sum())
        values, vectors = np.r_[values, found[:taken]], xp.ascontiguousarray(vectors[:, :taken])
        if not last:  # one more product rids them of the small directions that are to come
            vectors = combine(matrix.deflated(known)(vectors), np.diag(1 / found[:taken]))
        if not last or known is not None:
            vectors = orthonormal(vectors, effort.rng, known)
        known = vectors if known is None else xp.concatenate([known, vectors], axis=1)
        if last:
            return Eigenpairs(np.minimum.accumulate(values), known, converged, iterations)


def _stage(
    matrix: Tall, k: int, known: Array | None, effort: Effort, noise: float
) -> tuple[Eigenpairs, np.ndarray | float]:
    """Eigenpairs, and the magnitudes to which the rounding of their values is relative."""
    backend, dtype, size = matrix.backend, matrix.dtype, matrix.shape[1]
    iterate = partial(
        lanczos.largest_eigenpairs, size=size, k=k, backend=backend, dtype=dtype, noise=noise
    )
    if not matrix.prefers_gram(k):
        pairs = iterate(matrix.deflated(known), **vars(effort))
        return pairs, pairs.values[0]
    gram = matrix.gram(known)
    if steps := _steps_worth_trying(gram, k):
        multiply = partial(times, backend.upload(gram.astype(dtype, copy=False)))
        tol = min(lanczos.default_tol(dtype) / 100, effort.tol or 1)
        if (pairs := iterate(multiply, rng=effort.rng, tol=tol, max_iterations=steps)).converged:
            return pairs, pairs.values[0]
    pairs = lanczos.matrix_eigenpairs(gram, k, backend, dtype)
    # Each entry is rounded relative to its two columns, which may be in different units.
    entries = (np.sqrt(np.abs(np.diag(gram))) @ np.abs(to_host(pairs.vectors))) ** 2
    return pairs, entries + pairs.values[0] * np.finfo(float).eps / np.finfo(dtype).eps


def _steps_worth_trying(gram: np.ndarray, k: int) -> int:
    """How many Lanczos steps cost about as much as LAPACK; none if they will hardly suffice."""
    size = len(gram)
    if size < max(500, 10 * k):
        return 0
    is_flat = np.trace(gram) ** 2 > size / 10 * np.vdot(gram, gram)
    return 0 if is_flat and size <= 1000 else size // 25


def warn_unless_converged(pairs: Eigenpairs, advice: str = "Raise max_iterations or tol.") -> None:
    if not pairs.converged:
        warn(
            f"The decomposition did not reach its tolerance in {pairs.iterations:,} iterations, so "
            f"its values may be too small. {advice}"
        )


def fix_signs(vectors: Array) -> Array:
    """Flip columns in place, so that the largest entry of each is positive. Return the signs.

    Of entries that tie but for rounding, the first is made the largest.
    """
    backend = backend_of(vectors)
    xp, peaks = backend.xp, backend.column_peaks(vectors)
    near = peaks * (1 - 64 * float(np.finfo(vectors.dtype).eps))
    columns = xp.arange(vectors.shape[1])

    def leading(rows: slice) -> Array:
        return xp.flatnonzero(xp.abs(vectors[rows]) >= near) + rows.start * len(columns)

    places = xp.concatenate(backend.map(leading, backend.chunks(*vectors.shape)))
    places = places[xp.argsort(places % len(columns), stable=True)]
    leaders = places[xp.searchsorted(places % len(columns), columns)] // len(columns), columns
    signs = xp.sign(vectors[leaders])
    vectors *= signs
    vectors[leaders] = peaks
    return signs
