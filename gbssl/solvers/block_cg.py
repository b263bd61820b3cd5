"""Block conjugate gradients: each column may use the search directions of all the others.

On a graph with a few slow modes that takes half the iterations of plain CG. The residual is kept
as an orthonormal basis times a small matrix, which is Dubrulle's stable form.
"""

from functools import partial
from typing import Any

import numpy as np

from gbssl.backends import Array, backend_of, to_host
from gbssl.solvers.cg import symmetric_sources
from gbssl.solvers.monitor import Monitor
from gbssl.solvers.system import System

_WIDTHS = 2, 64  # one column has no partners, and wide blocks cost more in dense products
_FEW_ROWS = 500


def block_conjugate_gradients(
    system: System, sources: Array, monitor: Monitor, *, dtype: Any
) -> Array | None:
    walk, backend = system.walk, system.walk.backend
    # Each iteration factors small matrices on the host, which would stall a device.
    if not backend.reads_cheaply or walk.size < _FEW_ROWS:
        return None
    if not _WIDTHS[0] <= sources.shape[1] <= _WIDTHS[1]:
        return None
    xp, step = backend.xp, walk.symmetric_step(dtype)
    residual, restore = symmetric_sources(walk, sources, dtype)
    monitor.start(residual)
    chunks = backend.chunks(walk.size, max(sources.shape[1], 8))

    def gram(left: Array, right: Array) -> np.ndarray:
        parts = backend.map(lambda rows: left[rows].T @ right[rows], chunks)
        return to_host(sum(parts)).astype(np.float64)

    def small(matrix: np.ndarray) -> Array:
        return backend.upload(np.ascontiguousarray(matrix, dtype=dtype))

    basis = _widened(residual)
    basis = basis @ small(_whitening(gram(basis, basis), dtype)[0])
    weights = gram(basis, residual)  # residual = basis @ weights
    solution, directions = xp.zeros_like(residual), basis.copy()

    def descend(image: Array, spent: Array, gained: Array, rows: slice) -> Array:
        solution[rows] += directions[rows] @ gained
        basis[rows] -= image[rows] @ spent
        return basis[rows].T @ basis[rows]

    def turn(whiten: Array, carried: Array, rows: slice) -> None:
        basis[rows] = basis[rows] @ whiten
        xp.add(basis[rows], directions[rows] @ carried, out=directions[rows])

    image = None
    while basis.shape[1]:
        image = step(directions, -system.alpha, directions, spare=image)
        inverse_root = _whitening(gram(directions, image), dtype)[0]
        lengths = inverse_root @ inverse_root.T
        parts = backend.map(
            partial(descend, image, small(lengths), small(lengths @ weights)), chunks
        )
        whiten, factor = _whitening(to_host(sum(parts)), dtype)
        weights = factor @ weights
        if monitor.is_done(solution, (weights**2).sum(axis=0)):
            break
        if whiten.shape[1] == basis.shape[1]:
            backend.map(partial(turn, small(whiten), small(factor.T)), chunks)
        else:
            basis = basis @ small(whiten)
            directions = basis + directions @ small(factor.T)
    return restore(solution)


def _widened(block: Array) -> Array:
    """Products run fastest on multiples of four columns, and random extra ones help to converge.

    They are zero wherever the block is, so that a component without sources stays exactly zero.
    """
    backend = backend_of(block)
    xp, (n, count) = backend.xp, block.shape
    sizes = xp.sqrt(backend.row_dots(block, block))
    rows = xp.flatnonzero(sizes)
    noise = np.random.default_rng(0).standard_normal((rows.shape[0], -count % 4))
    extra = xp.zeros((n, noise.shape[1]), dtype=block.dtype)
    extra[rows] = backend.upload(noise) * sizes[rows][:, None]
    return xp.concatenate([block, extra], axis=1)


def _whitening(gram: np.ndarray, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    """For a block B with this Gram matrix, W and F such that B W is orthonormal and B = B W F.

    Directions that rounding has swallowed are dropped; refinement picks up what they held.
    """
    gram = np.where(np.isfinite(gram), gram, 0)
    lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-30), dtype=np.float64)
    values, vectors = np.linalg.eigh(gram / lengths[:, None] / lengths)
    kept = values > 50 * np.finfo(dtype).eps
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return vectors / roots / lengths[:, None], (vectors * roots).T * lengths
