"""Block conjugate gradients: each column may use the search directions of all the others.

On a graph with a few slow modes that takes half the iterations of plain CG. The residual is kept
as an orthonormal basis times a small matrix, which is Dubrulle's stable form. The start of the
Neumann series, I + alpha S, preconditions on the right: the sparse products stay about as many,
and the dense steps between them are halved.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gbssl.backends import Array, Backend, backend_of, spans, to_host
from gbssl.solvers.cg import symmetric_sources
from gbssl.solvers.monitor import Monitor
from gbssl.solvers.system import System
from gbssl.solvers.transition import Transition

_FEW_ROWS = 500
_SMOOTHING = 0.95  # at 1, a bipartite graph would gain a slow mode for each that it has
_STACK_ELEMENTS = 2**17, 2**19  # enough to be worth a thread, and few enough for the cache


def block_conjugate_gradients(
    system: System, sources: Array, monitor: Monitor, *, dtype: Any
) -> Array | None:
    transition, backend = system.transition, system.transition.backend
    if sources.shape[1] not in backend.block_cg_columns or transition.size < _FEW_ROWS:
        return None
    return transition.grouped(partial(_iterate, system.alpha, monitor, dtype), sources)


def _iterate(
    alpha: float, monitor: Monitor, dtype: Any, transition: Transition, sources: Array
) -> Array:
    backend, step = transition.backend, transition.symmetric_step(dtype)
    residual, restore = symmetric_sources(transition, sources, dtype)
    monitor.start(residual)
    basis = _widened(residual)
    stacks = _Stacks(backend, *basis.shape)

    def gram(left: Array, right: Array) -> np.ndarray:
        return to_host(sum(stacks.map(_gram, left, right))).astype(np.float64)

    def small(matrix: np.ndarray) -> Array:
        return backend.upload(np.ascontiguousarray(matrix, dtype=dtype))

    basis = basis @ small(_whitening(gram(basis, basis), dtype)[0])
    weights = gram(basis, residual)  # residual = basis @ weights
    solution, directions, moves, image = backend.xp.zeros_like(residual), basis.copy(), None, None
    while basis.shape[1]:
        moves = step(directions, _SMOOTHING * alpha, directions, spare=moves)
        image = step(moves, -alpha, moves, spare=image)
        inverse_root = _whitening(gram(directions, image), dtype)[0]
        lengths = inverse_root @ inverse_root.T
        descend = partial(_descend, small(lengths), small(lengths @ weights))
        parts = stacks.map(descend, solution, basis, moves, image)
        whiten, factor = _whitening(to_host(sum(parts)), dtype)
        weights = factor @ weights
        if monitor.is_done(solution, (weights**2).sum(axis=0), products=2):
            break
        if whiten.shape[1] == basis.shape[1]:
            stacks.map(partial(_turn, small(whiten), small(factor.T)), basis, directions)
        else:
            basis = basis @ small(whiten)
            directions = basis + directions @ small(factor.T)
    return restore(solution)


class _Stacks:
    """Runs steps on tall row-major blocks, cut into stacks of short matrices.

    BLAS is fastest on short matrices, and NumPy releases the GIL only for a result of some size.
    """

    def __init__(self, backend: Backend, rows: int, width: int) -> None:
        height = min(max(2**18 // width**2, 256), rows)
        count, self._backend = rows // height, backend
        elements = int(np.clip(rows * width / 2 + height * width, *_STACK_ELEMENTS))
        self._pieces = [
            (slice(part.start * height, part.stop * height), height)
            for part in spans(count, elements // (height * width))
        ]
        if rows % height:
            self._pieces.append((slice(count * height, rows), rows % height))

    def map(self, function: Callable[..., Any], *blocks: Array) -> list[Any]:
        def run(piece: tuple[slice, int]) -> Any:
            rows, height = piece
            return function(*(block[rows].reshape(-1, height, block.shape[1]) for block in blocks))

        if len(self._pieces) <= 2:
            return [run(piece) for piece in self._pieces]
        return self._backend.map(run, self._pieces)


def _gram(left: Array, right: Array) -> Array:
    return (left.transpose(0, 2, 1) @ right).sum(axis=0)


def _descend(
    spent: Array, gained: Array, solution: Array, basis: Array, moves: Array, image: Array
) -> Array:
    solution += moves @ gained
    basis -= image @ spent
    return _gram(basis, basis)


def _turn(whiten: Array, carried: Array, basis: Array, directions: Array) -> None:
    basis[...] = basis @ whiten
    backend_of(basis).xp.add(basis, directions @ carried, out=directions)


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
