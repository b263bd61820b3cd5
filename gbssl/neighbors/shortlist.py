"""Each row's best candidates so far, and the all-pairs sweep that fills them."""

import math
import threading
from functools import partial
from typing import Any

import numpy as np

from gbssl._support import Progress
from gbssl.backends import COLUMN_GROUP, Array, Backend, keys, spans
from gbssl.neighbors.points import Points

_HELD_CHUNKS = 16  # of the panels that are prepared once and met by every other
_HELD_STRIPS = 16


class Shortlist:
    """For each row, the `length` smallest lower bounds offered so far, with their columns.

    The outcome does not depend on the order of the offers, so threads may make them. A pair must
    be offered at most once. Offers are merged in batches: call `settle` after the last one.
    """

    def __init__(self, backend: Backend, rows: int, length: int) -> None:
        self.backend, self.length = backend, length
        self.keys = backend.xp.full((rows, length), keys.EMPTY, dtype=np.uint64)
        self.limits = backend.xp.full(rows, np.inf, dtype=np.float32)
        """No column that is missing from a row's list has a smaller bound."""
        self._waiting: list[tuple[Array, Array]] = []
        self._lock = threading.RLock()

    @property
    def columns(self) -> Array:
        """Best first, and -1 where a list is not full."""
        return keys.rows_of(self.keys)

    def offer(self, rows: Array, columns: Array, tiles: Array) -> None:
        """Consider a tile of bounds between `rows` and ascending `columns`, or a stack of such."""
        backend = self.backend
        if tiles.ndim == 2:
            rows, columns, tiles = rows[None], columns[None], tiles[None]
        for found in backend.smallest(tiles, rows, self.limits[rows], columns, self.length):
            with self._lock:
                self._waiting.append(found)
                waiting = sum(entries.size for _, entries in self._waiting)
                if waiting >= backend.batch * backend.chunk_elements:
                    self.settle()

    def settle(self) -> None:
        """Bring `keys` and `limits` up to date."""
        with self._lock:
            if self._waiting:
                self.backend.merge(self.keys, self.limits, self._waiting)
                self._waiting = []


def _strips(count: int, side: int) -> list[slice]:
    """`spans`, of which all but the last hold whole groups of columns."""
    groups = spans(math.ceil(count / COLUMN_GROUP), side // COLUMN_GROUP)
    return [slice(g.start * COLUMN_GROUP, min(g.stop * COLUMN_GROUP, count)) for g in groups]


def sweep(queries: Points, base: Points, length: int) -> Shortlist:
    """Offer every pair, tile by tile. Within one set of points, a tile serves both its sides."""
    backend = base.backend
    shortlist = Shortlist(backend, len(queries), length)
    ids = backend.xp.arange(max(len(queries), len(base)))
    frame = base.frame(slice(None))
    symmetric = queries is base
    side = math.isqrt(backend.tile_rows**2 * (backend.batch or 1))
    # A few queries take wider tiles, up to a chunk of the base.
    width = min(side**2 // max(len(queries), 1), backend.chunk_elements // base.row_cost)
    strips = _strips(len(queries), side)
    column_strips = strips if symmetric else _strips(len(base), max(side, width))
    held = _HELD_CHUNKS * backend.chunk_elements // (side * min(base.row_cost, 4096))
    groups = spans(len(strips), min(held, _HELD_STRIPS))

    def compare(strip: int, left: Any, place: int, right: Any) -> None:
        rows, columns, tile = (
            ids[strips[strip]],
            ids[column_strips[place]],
            base.bounds(left, right),
        )
        shortlist.offer(rows, columns, tile)
        if symmetric and strip < place:
            shortlist.offer(columns, rows, tile.T)

    def scan(lefts: dict[int, Any], place: int) -> None:
        right = base.panel(column_strips[place], frame, left=False)
        for strip in reversed(lefts):
            if not symmetric or strip <= place:
                compare(strip, lefts[strip], place, right)

    with Progress("Neighbours", len(strips)) as progress:
        for group in groups:
            panels = backend.map(partial(queries.panel, frame=frame, left=True), strips[group])
            places = range(group.start if symmetric else 0, len(column_strips))
            backend.map(partial(scan, dict(enumerate(panels, group.start))), places[::-1])
            progress.show(group.stop)
    shortlist.settle()
    return shortlist
