"""Improving neighbour lists for free: a distance serves both of its ends."""

import numpy as np

from gbssl.backends import Array, backend_of, keys
from gbssl.neighbors.exact import Neighbors


def with_reversed(found: Neighbors, start: int = 0) -> Neighbors:
    """Offer each row from `start` on to the rows that it lists. The lists change in place."""
    (indices, half_squares), backend = found[:2], backend_of(found.indices)
    xp, (n, k) = backend.xp, indices.shape
    last = half_squares[:, -1].copy()

    def offered(chunk: slice) -> tuple[Array, Array]:
        own = slice(start + chunk.start, start + chunk.stop)
        places = xp.flatnonzero(half_squares[own] < last[indices[own]])
        rows, listed = own.start + places // k, indices[own].take(places)
        is_new = ~(indices[listed] == rows[:, None]).any(axis=1)
        return listed[is_new], _keys(half_squares[own].take(places), rows)[is_new]

    parts = backend.map(offered, backend.chunks(n - start, k * k // 4))
    listed, offers = map(xp.concatenate, zip(*parts, strict=True))
    order = xp.argsort(keys.swap(keys.pack(keys.values_of(offers), listed)), stable=True)
    rows, firsts, groups = xp.unique(listed[order], return_index=True, return_inverse=True)
    table = xp.full((rows.shape[0], k + 1), keys.EMPTY, dtype=np.uint64)
    ranks = xp.minimum(xp.arange(order.shape[0]) - firsts[groups], k)  # k takes the surplus
    table[groups, ranks] = offers[order]

    def merge(chunk: slice) -> None:
        own = rows[chunk]
        both = xp.concatenate([_keys(half_squares[own], indices[own]), table[chunk, :k]], axis=1)
        both.sort(axis=1)
        indices[own], half_squares[own] = keys.rows_of(both[:, :k]), keys.values_of(both[:, :k])

    backend.map(merge, backend.chunks(rows.shape[0], 4 * k))
    return found


def _keys(half_squares: Array, rows: Array) -> Array:
    return keys.pack(half_squares.astype(np.float32), rows)
