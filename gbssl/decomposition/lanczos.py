"""The largest eigenpairs of a symmetric operator, by block Lanczos with thick restarts."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import numpy as np
import scipy  # loads scipy.linalg on first use

from gbssl._support import Progress
from gbssl.backends import Array, Backend, backend_of, spans, to_host
from gbssl.decomposition.blocks import combine, inner, orthonormal, random_block

MAX_ITERATIONS = 2000
_HOST_SIZE = 3000  # the largest matrix that is factored whole once iterating has cost more


class Eigenpairs(NamedTuple):
    values: np.ndarray
    """(k,), descending, in float64 on the host."""
    vectors: Array
    """(size, k), orthonormal, on the back end."""
    converged: bool = True
    iterations: int = 0
    """The number of Lanczos steps."""


def default_tol(dtype: np.dtype) -> float:
    return 1e-4 if dtype == np.float32 else 1e-8


def resolution(dtype: np.dtype) -> float:
    """The share of the largest eigenvalue below which rounding costs others too many digits."""
    return 3e-4 if dtype == np.float32 else 1e-5


def _block_width(k: int) -> int:
    """Wider blocks multiply faster by the column, but need more columns to converge."""
    return 16 if k > 32 else 8 if k > 8 else 4 if k > 1 else 1


def _capacity(k: int, width: int) -> int:
    """How many vectors the basis holds before a restart."""
    return 2 * k + 8 * max(width, 8)


def iterates(size: int, k: int) -> bool:
    """Whether the Lanczos basis would be much smaller than the whole matrix."""
    return size > 1.5 * _capacity(k, _block_width(k))


def require_room(backend: Backend, size: int, k: int, dtype: np.dtype, rows: int = 0) -> None:
    """Refuse `k` eigenpairs, with `k` more vectors of `rows` entries, if they cannot fit."""
    held = min(size, _capacity(k, _block_width(k))) if iterates(size, k) else size
    needed = (size * (held + 2 * k) + 3 * rows * k) * np.dtype(dtype).itemsize + 32 * held**2
    backend.require_memory(needed, f"Finding {k:,} components", "Ask for fewer.")


def largest_eigenpairs(
    multiply: Callable[[Array], Array],
    size: int,
    k: int,
    *,
    backend: Backend,
    dtype: np.dtype,
    rng: np.random.Generator,
    tol: float | None = None,
    noise: float = 0.0,
    max_iterations: int = MAX_ITERATIONS,
) -> Eigenpairs:
    """The `k` algebraically largest eigenpairs of a symmetric, perhaps indefinite, operator.

    Parameters
    ----------
    multiply : callable
        The product with a row-major (size, b) block of `dtype` on `backend`, as a new array.
        The square of the operator's norm must be well within the range of `dtype`.
    tol : float, optional
        Stop once `|A v - value v| <= tol |value| + noise` for every pair. Values too small for
        that, given the rounding of the largest, count as `resolution(dtype)` times the largest.
    max_iterations : int
        The most block products in one run. The caller must check `converged`.
    """
    dtype = np.dtype(dtype)
    tol = default_tol(dtype) if tol is None else tol
    require_room(backend, size, k, dtype)
    width = _block_width(k)
    with backend.session():
        while size > 1.5 * _capacity(k, width):
            patience = 3 * size // width if size <= _HOST_SIZE else max_iterations
            run = _Lanczos(multiply, random_block(backend, (size, width), dtype, rng), k, rng)
            pairs = run.solve(tol, noise, min(patience, max_iterations))
            if not pairs.converged and patience < max_iterations:
                break
            if not pairs.converged or not run.may_lack_copies:
                return pairs
            width = min(4 * width, k)
        return matrix_eigenpairs(as_matrix(multiply, size, backend, dtype), k, backend, dtype)


def as_matrix(
    multiply: Callable[[Array], Array], size: int, backend: Backend, dtype: np.dtype
) -> np.ndarray:
    """A symmetric operator written out in float64 on the host."""
    matrix = np.empty((size, size))
    for part in spans(size, 64):
        units = np.eye(size, part.stop - part.start, -part.start, dtype=dtype)
        matrix[part] = to_host(multiply(backend.upload(units))).T
    return (matrix + matrix.T) / 2


def matrix_eigenpairs(matrix: np.ndarray, k: int, backend: Backend, dtype: np.dtype) -> Eigenpairs:
    """The `k` largest eigenpairs of a symmetric host matrix, by LAPACK."""
    size, values = len(matrix), np.empty(0)
    if not np.isfinite(matrix).all():
        raise ValueError("A product with the matrix gave NaN or infinity.")
    if 8 * k < size:
        with suppress(np.linalg.LinAlgError):
            values, vectors = scipy.linalg.eigh(matrix, subset_by_index=(size - k, size - 1))
    if len(values) < k:  # the subset driver can come back short on repeated values
        values, vectors = np.linalg.eigh(matrix)
    vectors = np.ascontiguousarray(vectors[:, ::-1][:, :k], dtype=dtype)
    return Eigenpairs(values[::-1][:k], backend.upload(vectors))


class _Lanczos:
    """An orthonormal basis, and the lower triangle of the operator's projection onto it."""

    def __init__(
        self, multiply: Callable[[Array], Array], start: Array, k: int, rng: np.random.Generator
    ) -> None:
        self.multiply, self.k, self.rng = multiply, k, rng
        size, self.width = start.shape
        self.capacity = _capacity(k, self.width)
        room = self.capacity + self.width
        self.basis = backend_of(start).xp.empty((room, size), dtype=start.dtype).T
        self.projection = np.zeros((room, room))
        self.block = orthonormal(start, rng)
        self.filled = self.coupled = 0  # the next block's product reaches back to `coupled`
        self.may_lack_copies = False

    def solve(self, tol: float, noise: float, max_iterations: int) -> Eigenpairs:
        k, next_check = self.k, self.k + 2 * self.width
        with Progress("Decomposing") as progress:
            for step in count(1):
                self._extend()
                progress.show(step)
                full = self.filled + self.width > self.capacity
                spent = step >= max_iterations and self.filled >= k
                if self.filled < next_check and not full and not spent:
                    continue
                values, rotation, coupling = self._ritz_pairs()
                floor = resolution(self.block.dtype) * np.abs(values).max()
                allowed = tol * np.maximum(np.abs(values[:k]), floor) + noise
                residuals = np.linalg.norm(coupling[:, :k], axis=0)
                pending = int((residuals > allowed).sum())
                if not pending or spent:
                    break
                if full:
                    self._restart(values, rotation, coupling)
                next_check = self.filled + max(pending, self.filled // 10)
        norm = np.abs(values).max()
        rounding = 32 * (np.finfo(self.block.dtype).eps * norm + (noise * norm) ** 0.5)
        self.may_lack_copies = _fills_a_block(values[:k], residuals, allowed, rounding, self.width)
        vectors = combine(self.basis[:, : self.filled], rotation[:, :k])
        return Eigenpairs(values[:k], vectors, not pending, step)

    def _extend(self) -> None:
        start, stop = self.filled, self.filled + self.width
        self.basis[:, start:stop] = self.block
        image = self.multiply(self.block)
        diagonal = inner(self.block, image)
        recent = self.basis[:, self.coupled : stop]
        self.block = orthonormal(image, self.rng, self.basis[:, :stop], first=recent)
        self.projection[start:stop, start:stop] = (diagonal + diagonal.T) / 2
        self.projection[stop : stop + self.width, start:stop] = inner(self.block, image)
        self.coupled, self.filled = start, stop

    def _ritz_pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Descending values, their vectors in the basis, and their residuals in the next block."""
        filled = self.filled
        values, rotation = np.linalg.eigh(self.projection[:filled, :filled])
        values, rotation = values[::-1], rotation[:, ::-1]
        return values, rotation, self.projection[filled : filled + self.width, :filled] @ rotation

    def _restart(self, values: np.ndarray, rotation: np.ndarray, coupling: np.ndarray) -> None:
        kept = self.k + (self.filled - self.k) // 4
        combine(self.basis[:, : self.filled], rotation[:, :kept], out=self.basis[:, :kept])
        self.projection[:] = 0
        self.projection[:kept, :kept] = np.diag(values[:kept])
        self.projection[kept : kept + self.width, :kept] = coupling[:, :kept]
        self.coupled, self.filled = 0, kept


def _fills_a_block(
    values: np.ndarray, residuals: np.ndarray, allowed: np.ndarray, rounding: float, width: int
) -> bool:
    """Whether `width` values are too close to be told apart, and smaller ones follow them.

    A block finds no more of such a cluster than that, and further members would displace the rest.
    """
    for first, last in enumerate(range(width - 1, len(values))):
        spread, drop = values[first] - values[last], values[last] - values[-1]
        blur = np.sqrt(10 * residuals[first : last + 1].max() * max(spread, drop))
        if drop > allowed[last] and spread <= blur + rounding:
            return True
    return False
