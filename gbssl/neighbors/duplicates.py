"""Equal rows. Searching one of each keeps every path fast, however many copies there are."""

from typing import NamedTuple

import numpy as np

from gbssl.backends import Array, backend_of
from gbssl.neighbors.exact import Neighbors, nearest_first
from gbssl.neighbors.points import Rows


class Copies(NamedTuple):
    firsts: Array
    """The first row of each group of equal rows, ascending."""
    groups: Array
    """Each row's position in `firsts`; -1 for a row that can have no neighbours."""

    @property
    def all_distinct(self) -> bool:
        return self.firsts.shape[0] == self.groups.shape[0]


def find_copies(points: Rows) -> Copies:
    xp = points.backend.xp
    usable = suspects = twins = points.with_direction()
    for thorough in False, True:
        if suspects.shape[0]:
            suspects, twins = _sharing(suspects, points.fingerprints(suspects, thorough))
    originals = xp.arange(len(points))
    if suspects.shape[0]:
        originals[suspects] = xp.where(points.are_equal(suspects, twins), twins, suspects)
    firsts = usable[originals[usable] == usable]
    groups = xp.full(len(points), -1, dtype=np.int64)
    groups[firsts] = xp.arange(firsts.shape[0])
    return Copies(firsts, groups[originals])


def _sharing(rows: Array, hashes: Array) -> tuple[Array, Array]:
    """The rows whose hash another row has too, ascending, and the first row with that hash."""
    xp = backend_of(rows).xp
    order = xp.argsort(hashes, stable=False)
    hashes = hashes[order]
    repeats = xp.flatnonzero(hashes[1:] == hashes[:-1])
    shared = xp.zeros(rows.shape[0], dtype=bool)
    shared[order[repeats]] = shared[order[repeats + 1]] = True
    unsorted = xp.empty_like(hashes)
    unsorted[order] = hashes
    rows = rows[shared]
    _, first, group = xp.unique(unsorted[shared], return_index=True, return_inverse=True)
    return rows, rows[first[group]]


def with_copies(found: Neighbors, copies: Copies, k: int) -> Neighbors:
    """From each group's nearest groups to its `k` nearest rows, itself included."""
    backend = backend_of(copies.groups)
    xp = backend.xp
    members = xp.argsort(copies.groups, stable=True)
    starts = xp.searchsorted(copies.groups[members], xp.arange(copies.firsts.shape[0] + 1))
    sizes = xp.diff(starts)
    depth = xp.arange(min(k, int(sizes.max())))

    def expand(chunk: slice) -> tuple[Array, Array]:
        near = found.indices[chunk][:, :, None]
        real = depth < sizes[near]
        rows = members[starts[near] + depth * real].reshape(near.shape[0], -1)
        half_squares = xp.where(
            real, found.half_squared_distances[chunk][:, :, None], np.inf
        ).reshape(rows.shape)
        half_squares, rows = nearest_first(half_squares, rows, rows.shape[1], xp)  # ties: by row
        return nearest_first(rows, half_squares, k, xp)

    chunks = backend.chunks(found.indices.shape[0], found.indices.shape[1] * depth.shape[0])
    indices, half_squares = zip(*backend.map(expand, chunks), strict=True)
    return found.with_lists(xp.concatenate(indices), xp.concatenate(half_squares))
