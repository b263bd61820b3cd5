"""Exact search: a cheap shortlist, measured in float64 and proved complete."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gbssl.backends import Array, backend_of, spans
from gbssl.neighbors.points import Points
from gbssl.neighbors.shortlist import sweep

SPARE = 3  # extra candidates, whose bounds prove that no other row is nearer
_TIE = 2.0**-40  # distances that differ by a smaller share are equal but for rounding


class Neighbors(NamedTuple):
    indices: Array
    """(n, k), nearest first, ties to the lower index."""
    half_squared_distances: Array
    """(n, k) in float64; see `Points`."""
    search: str = "exact"
    recall: float = 1.0

    def with_lists(self, indices: Array, half_squares: Array) -> Neighbors:
        return Neighbors(indices, half_squares, self.search, self.recall)

    def followed_by(self, more: Neighbors) -> Neighbors:
        pairs = zip(self[:2], more[:2], strict=True)
        return self.with_lists(*map(backend_of(self.indices).xp.concatenate, pairs))

    def of(self, rows: Array) -> Neighbors:
        return self.with_lists(self.indices[rows], self.half_squared_distances[rows])


def exact_search(queries: Points, base: Points, k: int) -> Neighbors:
    """The `k` rows of `base` nearest to each query. A row of `base` is its own nearest."""
    shortlist = sweep(queries, base, min(k + SPARE, len(base)))
    return certify(queries, base, shortlist.columns, shortlist.limits, k)


def certify(queries: Points, base: Points, candidates: Array, floors: Array, k: int) -> Neighbors:
    """The true neighbours, given candidates and a lower bound on |x - y|² / 2 for other rows."""
    found = measure(queries, base, candidates, k)
    if candidates.shape[1] < len(base):
        doubtful = base.backend.xp.flatnonzero(~is_proved(found, floors))
        if doubtful.shape[0]:
            ceilings = found.half_squared_distances[doubtful, -1]
            found.indices[doubtful], found.half_squared_distances[doubtful] = _rescan(
                queries.subset(doubtful), base, ceilings, k
            )
    return found


def is_proved(found: Neighbors, floors: Array) -> Array:
    return found.half_squared_distances[:, -1] * (1 + 4 * _TIE) < floors


def measure(queries: Points, base: Points, candidates: Array, k: int) -> Neighbors:
    """The `k` nearest of each query's candidates, where -1 is no candidate."""
    backend, xp = base.backend, base.backend.xp
    rows = xp.arange(len(queries))
    indices = xp.empty((len(queries), k), dtype=np.int32)
    half_squares = xp.empty((len(queries), k), dtype=np.float64)
    width = candidates.shape[1]

    def rank(span: slice) -> None:
        columns, own = candidates[span].copy(), rows[span]
        columns.sort(axis=1)
        present = xp.maximum(columns, 0)
        parts = backend.chunks(own.shape[0], 2 * width * base.row_cost)
        measured = xp.concatenate(
            [queries.half_squared_distances(own[p], base, present[p]) for p in parts]
        )
        measured = xp.where(columns < 0, np.inf, _rounded(measured, base))
        indices[span], half_squares[span] = nearest_first(columns, measured, k, xp)

    size = max(backend.chunk_elements * 8 // (width * max(base.row_cost, 64)), 1)
    backend.map(rank, spans(len(queries), size), "Distances")
    return Neighbors(indices, half_squares)


def nearest_first(columns: Array, half_squares: Array, k: int, xp: Any) -> tuple[Array, Array]:
    """The `k` best of each row; ties keep their order."""
    order = xp.argsort(half_squares, axis=1, stable=True)[:, :k]
    order += xp.arange(0, half_squares.size, half_squares.shape[1])[:, None]
    return columns.reshape(-1)[order], half_squares.reshape(-1)[order]


def _rounded(half_squares: Array, points: Points) -> Array:
    """To 40 bits, so that the order of a sum does not break a tie."""
    if points.metric == "cosine":
        half_squares = points.backend.xp.where(half_squares < 1e-30, 0.0, half_squares)
    return ((half_squares.view(np.int64) + 2**11) & -(2**12)).view(np.float64)


def _rescan(queries: Points, base: Points, ceilings: Array, k: int) -> tuple[Array, Array]:
    """Search again in float64, measuring each pair that could lie within its query's ceiling.

    This serves the rows for which float32 was too coarse, and those with many ties. Columns come
    in order, so once a query has k rows, one that merely ties with the last cannot enter.
    """
    backend, xp = base.backend, base.backend.xp
    ids = xp.arange(len(base), dtype=np.int32)

    def scan(span: slice) -> tuple[Array, Array]:
        rows = xp.arange(span.start, span.stop)
        frame = base.frame(slice(None)) if queries.is_sparse else queries.frame(rows)
        left = queries.panel(rows, frame, left=True, dtype=np.float64)
        indices = xp.full((rows.shape[0], k), -1, dtype=np.int32)
        half_squares = xp.full((rows.shape[0], k), np.inf, dtype=np.float64)
        for columns in spans(len(base), backend.tile_rows):
            tile = base.bounds(left, base.panel(columns, frame, left=False, dtype=np.float64))
            limits = xp.minimum(
                ceilings[span] * (1 + 4 * _TIE), half_squares[:, -1] * (1 - 4 * _TIE)
            )
            hits = tile <= limits[:, None]
            counts = hits.sum(axis=1)
            for busy in _by_count(counts, xp):
                listed = _listed(hits[busy], counts[busy], ids[columns], xp)
                new = measure(queries.subset(rows[busy]), base, listed, listed.shape[1])
                indices[busy], half_squares[busy] = nearest_first(
                    xp.concatenate([indices[busy], new.indices], axis=1),
                    xp.concatenate([half_squares[busy], new.half_squared_distances], axis=1),
                    k,
                    xp,
                )
        return indices, half_squares

    parts = backend.map(scan, spans(len(queries), backend.tile_rows // 2), "Close calls")
    indices, half_squares = zip(*parts, strict=True)
    return xp.concatenate(indices), xp.concatenate(half_squares)


def _listed(hits: Array, counts: Array, ids: Array, xp: Any) -> Array:
    """The `ids` of each row's hits, padded with -1."""
    rows, columns = xp.nonzero(hits)
    listed = xp.full((hits.shape[0], int(counts.max())), -1, dtype=ids.dtype)
    listed[rows, xp.arange(rows.shape[0]) - (counts.cumsum() - counts)[rows]] = ids[columns]
    return listed


def _by_count(counts: Array, xp: Any) -> list[Array]:
    """The rows with hits, in groups of similar counts, so that padding stays small."""
    edges = [0, 4, 32, 256, 2**31]
    groups = [xp.flatnonzero((counts > low) & (counts <= high)) for low, high in pairwise(edges)]
    return [group for group in groups if group.shape[0]]
