"""Neighbour lists after rows have been added."""

import numpy as np

from gbssl.backends import Array, backend_of, keys
from gbssl.neighbors.exact import Neighbors


def with_new_rows(old: Neighbors, new: Neighbors) -> Neighbors:
    """The lists of all rows, from those that the old ones had and those of the new ones.

    An old row considers only the new rows that list it, so it may miss a one-way neighbour.
    """
    backend = backend_of(old.indices)
    xp, (n, k) = backend.xp, old.indices.shape
    indices = xp.concatenate([old.indices, new.indices])
    half_squares = xp.concatenate([old.half_squared_distances, new.half_squared_distances])
    listed, lengths = new.indices.reshape(-1), new.half_squared_distances.reshape(-1)
    nearer = xp.flatnonzero((listed < n) & (lengths < half_squares[listed, -1]))
    nearer = nearer[xp.argsort(_keys(lengths[nearer], listed[nearer], by_row=True), stable=True)]
    rows, firsts, groups = xp.unique(listed[nearer], return_index=True, return_inverse=True)
    offers = xp.full((rows.shape[0], k + 1), keys.EMPTY, dtype=np.uint64)
    ranks = xp.minimum(xp.arange(nearer.shape[0]) - firsts[groups], k)  # k takes the surplus
    offers[groups, ranks] = _keys(lengths[nearer], n + nearer // k)

    def merge(chunk: slice) -> None:
        own = rows[chunk]
        both = xp.concatenate([_keys(half_squares[own], indices[own]), offers[chunk, :k]], axis=1)
        both.sort(axis=1)
        indices[own], half_squares[own] = keys.rows_of(both[:, :k]), keys.values_of(both[:, :k])

    backend.map(merge, backend.chunks(rows.shape[0], 4 * k))
    return Neighbors(indices, half_squares, "approximate")


def _keys(half_squares: Array, rows: Array, by_row: bool = False) -> Array:
    packed = keys.pack(half_squares.astype(np.float32), rows)
    return keys.swap(packed) if by_row else packed
