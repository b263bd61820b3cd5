"""Each row's best candidates so far, and the all-pairs sweep that fills them."""

import threading
from functools import partial
from typing import Any

import numpy as np

from gbssl._support import Progress
from gbssl.backends import Array, Backend, keys, spans
from gbssl.neighbors.points import Points

_HELD_ELEMENTS = 2**22  # of the panels that are prepared once and met by every other
_HELD_STRIPS = 16


class Shortlist:
    """For each row, the `length` smallest lower bounds offered so far, with their columns.

    The outcome does not depend on the order of the offers, so threads may make them. A pair must
    be offered at most once.
    """

    def __init__(self, backend: Backend, rows: int, length: int) -> None:
        self.backend, self.length = backend, length
        self.keys = backend.xp.full((rows, length), keys.EMPTY, dtype=np.uint64)
        self.limits = backend.xp.full(rows, np.inf, dtype=np.float32)
        """No column that is missing from a row's list has a smaller bound."""
        self._lock = threading.Lock()

    @property
    def columns(self) -> Array:
        """Best first, and -1 where a list is not full."""
        return keys.rows_of(self.keys)

    def offer(self, rows: Array | slice, columns: Array, tile: Array) -> None:
        """Consider a tile of bounds between `rows` and ascending `columns`."""
        xp = self.backend.xp
        found = self.backend.smallest(tile, self.limits[rows].copy(), columns, self.length)
        if not isinstance(rows, slice):
            rows, found = self.backend.drop_empty(rows, found)
        with self._lock:
            merged = xp.concatenate([self.keys[rows], found], axis=1)
            merged.sort(axis=1)
            self.keys[rows] = merged[:, : self.length]
            last = keys.values_of(merged[:, self.length - 1])
            self.limits[rows] = xp.minimum(self.limits[rows], last)


def sweep(queries: Points, base: Points, length: int) -> Shortlist:
    """Offer every pair, tile by tile. Within one set of points, a tile serves both its sides."""
    backend = base.backend
    shortlist = Shortlist(backend, len(queries), length)
    ids = backend.xp.arange(len(base))
    frame = base.frame(slice(None))
    symmetric = queries is base
    strips = spans(len(queries), backend.tile_rows)
    column_strips = strips if symmetric else spans(len(base), backend.tile_rows)
    held = _HELD_ELEMENTS // (backend.tile_rows * min(base.row_cost, 4096))
    groups = spans(len(strips), min(held, _HELD_STRIPS))

    def scan(lefts: dict[int, Any], place: int) -> None:
        columns = column_strips[place]
        right = base.panel(columns, frame, left=False)
        for strip in reversed(lefts):
            if not symmetric or strip <= place:
                tile = base.bounds(lefts[strip], right)
                shortlist.offer(strips[strip], ids[columns], tile)
            if symmetric and strip < place:
                shortlist.offer(columns, ids[strips[strip]], tile.T)

    with Progress("Neighbours", len(strips)) as progress:
        for group in groups:
            panels = backend.map(partial(queries.panel, frame=frame, left=True), strips[group])
            places = range(group.start if symmetric else 0, len(column_strips))
            backend.map(partial(scan, dict(enumerate(panels, group.start))), places[::-1])
            progress.show(group.stop)
    return shortlist
