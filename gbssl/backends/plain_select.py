"""Top-k on any back end. One pass finds the minima of groups of columns; the rest reads little."""

from typing import Any

import numpy as np

from gbssl.backends import keys

_GROUPS = 256


def smallest(xp: Any, tile: Any, limits: Any, ids: Any, k: int) -> Any:
    """`Backend.smallest`."""
    height = tile.shape[0]
    rows, columns, values = _entries_within(xp, tile, limits, k)
    entries = keys.pack(values, ids[columns])
    order = xp.argsort(entries, stable=False)
    order = order[xp.argsort(rows[order], stable=True)]
    ranks = xp.arange(rows.shape[0]) - xp.searchsorted(rows, rows)  # `rows` was in order already
    found = xp.full((height, k + 1), keys.EMPTY, dtype=np.uint64)
    found[rows, xp.minimum(ranks, k)] = entries[order]  # column k takes the surplus
    return found[:, :k]


def _entries_within(xp: Any, tile: Any, limits: Any, k: int) -> tuple[Any, Any, Any]:
    """Ascending rows, with columns and values, of few entries that include each row's k best."""
    height, width = tile.shape
    count = min(width, max(_GROUPS, 4 * k))
    minima = _group_minima(xp, tile, count)
    hits = xp.flatnonzero(minima <= limits[:, None])
    if hits.shape[0] > k * height:
        kth = xp.sort(minima, axis=1)[:, k - 1]
        limits = xp.minimum(limits, xp.maximum(kth, 0))  # negative entries all count as zero
        hits = xp.flatnonzero(minima <= limits[:, None])
    rows = (hits // count)[:, None]
    columns = (hits % count)[:, None] + xp.arange(0, width, count)
    values = tile[rows, xp.minimum(columns, width - 1)]
    kept = xp.flatnonzero((values <= limits[rows]) & (columns < width))
    return rows[kept // columns.shape[1], 0], columns.reshape(-1)[kept], values.reshape(-1)[kept]


def _group_minima(xp: Any, tile: Any, count: int) -> Any:
    """(height, count) minima, where column j belongs to group j % count."""
    height, width = tile.shape
    depth, rest = divmod(width, count)
    whole = tile[:, : depth * count]
    if tile.flags.f_contiguous:  # read in the order of memory
        minima = whole.T.reshape(depth, count, height).min(axis=0).T
    else:
        minima = whole.reshape(height, depth, count).min(axis=1)
    if rest:
        minima[:, :rest] = xp.minimum(minima[:, :rest], tile[:, width - rest :])
    return minima
