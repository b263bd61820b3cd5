"""Neighbours of new rows, from the cells of the approximate search.

A query's nearest cell gives it a radius: the distance to its k-th nearest member. It then probes
each cell c for which (|x - c|² - |x - nearest centre|²) / 2 <= margin * radius. No step depends
on the other queries.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gbssl._support import stored
from gbssl.backends import Array, keys, spans, to_host
from gbssl.neighbors.approximate import Partition
from gbssl.neighbors.cells import by_cell
from gbssl.neighbors.dense import DensePoints, rounding_share
from gbssl.neighbors.exact import SPARE, Neighbors, exact_search, is_proved, measure
from gbssl.neighbors.points import Points
from gbssl.neighbors.recall import Truth, recall_of, safe_margin
from gbssl.neighbors.subspace import sketch

_RECALL = 0.95
_NEARBY_CELLS = 48


@stored("cells")
class InvertedFile(NamedTuple):
    """All that an `InvertedFileIndex` needs besides its points, as plain arrays and numbers."""

    partition: Partition
    margin: float = 0.0
    radius: float = 0.0
    """The typical one, for a query whose own cell has fewer than k rows."""
    recall: float = 0.0


class InvertedFileIndex:
    """Holds the points cell by cell, prepared for products: a float32 copy of them."""

    def __init__(self, points: DensePoints, file: InvertedFile) -> None:
        backend = self.backend = points.backend
        xp, (_, _, centres, cell_ids) = backend.xp, file.partition
        self.points, self.file = points, file
        self._offsets = backend.row_dots(centres, centres) / 2
        self._rounding = rounding_share(points.width, np.float32)
        ids = cell_ids.astype(np.int64) << 32 | xp.arange(len(points))
        members = by_cell(ids, centres.shape[0])
        self._order = xp.concatenate(members).astype(np.int32)
        self._starts = np.cumsum([0, *map(len, members)]).tolist()

        def prepare(rows: Array) -> tuple[Array, Array]:
            frame = points.frame(rows if rows.shape[0] else slice(None))
            return frame, points.panel(rows, frame, left=False).T.copy()

        frames, self._panels = zip(*backend.map(prepare, members), strict=True)
        self._frames = xp.stack(frames)

    def __reduce__(self) -> tuple:
        return InvertedFileIndex, (self.points, self.file)

    @classmethod
    def fit(cls, points: DensePoints, partition: Partition, known: Truth) -> InvertedFileIndex:
        """With the least margin at which the `known` rows have enough recall."""
        (rows, truth), xp = known, points.backend.xp
        sample, k = points.subset(rows), truth.indices.shape[1]
        radius = float(xp.sqrt(2 * xp.median(truth.half_squared_distances[:, -1])))
        cell_ids = _nearest_cells(points, partition)
        index = cls(points, InvertedFile(partition._replace(cell_ids=cell_ids), radius=radius))
        depths = index._depths(sample, k)[0]
        needed = xp.take_along_axis(depths, cell_ids[truth.indices[:, 1:]], axis=1)
        index.file = index.file._replace(margin=safe_margin(to_host(needed), _RECALL))
        index.file = index.file._replace(recall=recall_of(index.nearest(sample, k), truth))
        return index

    def nearest(self, queries: Points, k: int) -> Neighbors:
        backend, xp = self.backend, self.backend.xp
        order = xp.arange(len(queries))
        if len(batches := spans(len(queries), 8 * backend.tile_rows)) > 1:  # for larger tiles
            order = xp.argsort(self.file.partition.assign(queries), stable=False)
        indices = xp.empty((len(queries), k), dtype=np.int32)
        half_squares = xp.empty((len(queries), k), dtype=np.float64)

        def search(batch: slice) -> None:
            rows = order[batch]
            indices[rows], half_squares[rows], *_ = self._search(queries.subset(rows), k)

        backend.map(search, batches)
        return Neighbors(indices, half_squares, "approximate", self.file.recall)

    def _depths(self, queries: Points, k: int) -> tuple[Array, Array]:
        """The margin at which each query probes each cell, and the query's limit.

        The limit is an upper bound on |x - y|² / 2 to the k-th nearest row.
        """
        xp, file, rows = self.backend.xp, self.file, self.backend.xp.arange(len(queries))
        coordinates, squares = sketch(queries, file.partition.origin, file.partition.basis)
        scores = coordinates @ file.partition.centres.T
        xp.subtract(self._offsets, scores, out=scores)
        own = scores.argmin(axis=1)
        limits = xp.full(len(queries), np.inf, dtype=np.float32)
        order = xp.argsort(own, stable=True)
        for _, part, left, tile in self._tiles(queries, order, own[order]):
            if tile.shape[1] >= k:
                last = xp.maximum(xp.partition(tile, k - 1, axis=1)[:, k - 1], 0)
                limits[order[part]] = last + 16 * self._rounding * (last + left[:, -2])
        radii = xp.where(xp.isfinite(limits), xp.sqrt(2 * limits), file.radius)
        scores -= (scores[rows, own] + self._rounding * squares)[:, None]
        scores /= xp.maximum(radii, 1e-10)[:, None]
        return scores, limits

    def _tiles(
        self, queries: Points, rows: Array, cells: Array
    ) -> Iterator[tuple[int, slice, Array, Array]]:
        """For pairs sorted by cell: a cell, a slice of its pairs, their panel and their bounds."""
        backend, xp, coordinates = self.backend, self.backend.xp, queries.dense(slice(None))
        for chunk in backend.chunks(rows.shape[0], queries.width):
            block = coordinates.take(rows[chunk], axis=0) - self._frames.take(cells[chunk], axis=0)
            left = xp.ones((block.shape[0], queries.width + 2), dtype=np.float32)
            left[:, :-2] = block  # as in `DensePoints.panel`, but each row has its own frame
            left[:, -2] = backend.row_dots(block, block) * ((1 - self._rounding) / 2)
            ids = to_host(cells[chunk])
            cuts = [0, *(np.flatnonzero(ids[1:] != ids[:-1]) + 1).tolist(), len(ids)]
            for start, stop in pairwise(cuts):
                cell, some = int(ids[start]), left[start:stop]
                part = slice(chunk.start + start, chunk.start + stop)
                yield cell, part, some, some @ self._panels[cell]

    def _search(self, queries: Points, k: int) -> Neighbors:
        xp, count = self.backend.xp, len(queries)
        depths, limits = self._depths(queries, k)
        probes = xp.flatnonzero((depths <= self.file.margin).T)
        rows = probes % count
        ceilings, hits = limits[rows, None], []
        for cell, part, _, tile in self._tiles(queries, rows, probes // count):
            places = xp.flatnonzero(tile <= ceilings[part])
            probe = places // max(tile.shape[1], 1)
            member = places - probe * tile.shape[1]
            hits.append((probe + part.start, member + self._starts[cell], tile.take(places)))
        pairs, members, bounds = map(xp.concatenate, zip(*hits, strict=True))
        order = xp.argsort(keys.swap(keys.pack(bounds, rows[pairs])), stable=False)
        starts = xp.searchsorted(rows[pairs[order]], xp.arange(count + 1))
        candidates = xp.concatenate([self._order[members[order]], xp.full(1, -1, dtype=np.int32)])
        bounds = xp.concatenate([bounds[order], xp.full(1, np.inf, dtype=np.float32)])

        def settle(rows: Array, length: int) -> Neighbors:
            """Measure the best candidates, and more for a query whose next one might be nearer."""
            places = starts[rows, None] + xp.arange(length + 1)
            places = xp.where(places < starts[rows + 1, None], places, -1)
            found = measure(queries.subset(rows), self.points, candidates[places[:, :-1]], k)
            floors = bounds[places[:, -1]]
            if (again := xp.flatnonzero(~is_proved(found, floors) & (floors < np.inf))).shape[0]:
                better = settle(rows[again], 4 * length)
                found.indices[again], found.half_squared_distances[again] = better[:2]
            return found

        found = settle(xp.arange(count), k + SPARE)
        if (short := xp.flatnonzero(found.indices[:, -1] < 0)).shape[0]:
            exact = exact_search(queries.subset(short), self.points, k)
            found.indices[short], found.half_squared_distances[short] = exact[:2]
        return found


def _nearest_cells(points: DensePoints, partition: Partition) -> Array:
    """Among very many centres a row was given a near one. To find itself it needs the nearest."""
    backend, xp, cell_ids = points.backend, points.backend.xp, partition.cell_ids.copy()
    if partition.centres.shape[0] > backend.flat_centres:
        cells = partition.cells(points)
        zeros = xp.zeros(len(points), dtype=np.float32)
        misplaced = xp.concatenate(cells.probers(zeros - np.inf, zeros, _NEARBY_CELLS))
        if misplaced.shape[0]:
            found = exact_search(
                DensePoints(cells.coordinates[misplaced], 1.0, "euclidean"),
                DensePoints(cells.centres, 1.0, "euclidean"),
                1,
            )
            cell_ids[misplaced] = found.indices[:, 0]
    return cell_ids
