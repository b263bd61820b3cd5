"""From lists of edges to CSR matrices."""

from collections.abc import Callable
from operator import call

import numpy as np

from gbssl.backends import Array, Sparse, backend_of


def from_lists(indices: Array, weights: Array, columns: int | None = None) -> Sparse:
    """Row i gets `weights[i]` at `indices[i]`, which are distinct but for the padding of -1."""
    backend = backend_of(indices)
    xp, n = backend.xp, indices.shape[0]
    kept = (indices >= 0) & (weights > 0)
    starts = xp.concatenate([xp.zeros(1, dtype=np.int64), kept.sum(axis=1).cumsum()])
    return backend.csr(weights[kept], indices[kept], starts, (n, columns or n))


def from_triples(rows: Array, columns: Array, weights: Array, n: int) -> Sparse:
    """An n x n matrix, in which a repeated entry keeps its largest weight."""
    backend = backend_of(rows)
    xp = backend.xp
    order = xp.argsort(-weights, stable=False)
    places, first = xp.unique((rows.astype(np.int64) * n + columns)[order], return_index=True)
    starts = xp.searchsorted(places, xp.arange(n + 1) * n)
    return backend.csr(weights[order[first]], places % n, starts, (n, n))


def symmetrized(matrix: Sparse, join: Callable[[Sparse, Sparse], Sparse]) -> Sparse:
    """`join(W, W')`, where both have sorted columns."""
    return join(*backend_of(matrix).map(call, [matrix.sorted_indices, matrix.T.tocsr]))


def maximum(forward: Sparse, backward: Sparse) -> Sparse:
    return forward.maximum(backward)


def union(matrix: Sparse) -> Sparse:
    """max(W, W'): each edge has the larger of its two weights."""
    return symmetrized(matrix, maximum)
