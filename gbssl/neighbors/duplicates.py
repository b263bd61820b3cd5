"""Equal rows. Searching one of each keeps every path fast, however many copies there are."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gbssl.backends import Array, backend_of
from gbssl.neighbors.exact import Neighbors, nearest_first
from gbssl.neighbors.points import Points, Rows, mix

_DIRECTIONS = 4
_RESOLUTION = 1e-4  # of the span of a tenth of the rows: about 3e-5 of a normal deviation
_CROWD = 3  # two rows may be that close by chance, and do no harm


class Copies(NamedTuple):
    firsts: Array
    """The first row of each group of equal rows, ascending."""
    groups: Array
    """Each row's position in `firsts`; -1 for a row that can have no neighbours."""

    @property
    def all_distinct(self) -> bool:
        return self.firsts.shape[0] == self.groups.shape[0]

    @classmethod
    def of(cls, originals: Array, usable: Array) -> Copies:
        """From the first row that equals each row, and the rows that can have neighbours."""
        xp = backend_of(originals).xp
        firsts = usable[originals[usable] == usable]
        groups = xp.full(originals.shape[0], -1, dtype=np.int64)
        groups[firsts] = xp.arange(firsts.shape[0])
        return cls(firsts, groups[originals])

    def merged(self, further: Copies) -> Copies:
        """These groups, joined as `further` groups their first rows."""
        if further.all_distinct:
            return self
        xp = backend_of(self.groups).xp
        groups = xp.where(self.groups < 0, -1, further.groups[self.groups])
        return Copies(self.firsts[further.firsts], groups)


def find_copies(points: Rows) -> Copies:
    xp = points.backend.xp
    usable = suspects = twins = points.with_direction()
    for thorough in False, True:
        if suspects.shape[0]:
            suspects, twins = _sharing(suspects, points.fingerprints(suspects, thorough))
    originals = xp.arange(len(points))
    if suspects.shape[0]:
        originals[suspects] = xp.where(points.are_equal(suspects, twins), twins, suspects)
    return Copies.of(originals, usable)


def find_near_copies(points: Rows, seed: int) -> Copies:
    """Groups of rows that fall into one cell of a very fine grid, in a few random directions.

    A group may straddle the grid's lines, but with so few directions it has few parts.
    """
    backend, xp, n = points.backend, points.backend.xp, len(points)
    rows, originals = xp.arange(n), xp.arange(n)
    if n > _CROWD:
        directions = np.random.default_rng(seed).standard_normal((points.width, _DIRECTIONS))
        positions = xp.concatenate(points.blockwise(partial(_along, backend.upload(directions))))
        ordered = positions[:: n // 4096 + 1].T.copy()
        ordered.sort(axis=1)
        tenth = max(ordered.shape[1] // 10, 1)
        steps = _RESOLUTION * xp.median(ordered[:, tenth:] - ordered[:, :-tenth], axis=1)
        origin, steps = ordered[:, ordered.shape[1] // 2], xp.maximum(steps, 1e-100)

        def hashes(chunk: slice) -> Array:
            cells = xp.floor((positions[chunk] - origin) / steps + 0.5)
            return mix(cells, xp.arange(_DIRECTIONS)).sum(axis=1)

        cells = xp.concatenate(backend.map(hashes, backend.chunks(n, 4 * _DIRECTIONS)))
        suspects, twins = _sharing(rows, cells)
        if suspects.shape[0]:
            originals[suspects] = xp.where(xp.bincount(twins)[twins] >= _CROWD, twins, suspects)
    return Copies.of(originals, rows)


def _along(directions: Array, points: Points) -> Array:
    def project(rows: slice) -> Array:
        return points.coordinates(rows, np.float64) @ directions

    chunks = points.backend.chunks(len(points), points.row_cost)
    return points.backend.xp.concatenate(points.backend.map(project, chunks))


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
