"""Top-k on any back end. One pass finds the minima of groups of columns; the rest reads little."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gbssl.backends import keys

COLUMN_GROUP = 32
"""The columns in a group. A tile whose width is no multiple of this is copied first."""


def smallest(
    xp: Any, tiles: Any, rows: Any, limits: Any, ids: Any, k: int, most_keys: int
) -> Iterator[tuple[Any, Any]]:
    """`Backend.smallest`: every group with an entry within its row's limit, a few at a time."""
    if gap := -tiles.shape[2] % COLUMN_GROUP:
        infinities = xp.full((*rows.shape, gap), np.inf, dtype=tiles.dtype)
        tiles, ids = xp.concatenate([tiles, infinities], axis=2), xp.pad(ids, ((0, 0), (0, gap)))
    groups, ids = (
        tiles.reshape(*rows.shape, COLUMN_GROUP, -1),
        ids.reshape(len(ids), COLUMN_GROUP, -1),
    )
    if tiles.flags.c_contiguous:
        minima = groups.min(axis=2)
    else:  # read in the order of memory
        minima = groups.transpose(0, 2, 3, 1).min(axis=1).swapaxes(1, 2)
    limits = finite(xp, limits)[..., None]
    hits = xp.nonzero(minima <= limits)
    if len(hits[0]) >= min(2 * k * rows.size, minima.size) and tiles.shape[2] >= k:
        entries = minima if minima.shape[2] >= 2 * k else tiles  # a narrow tile has too few groups
        limits = xp.minimum(limits, _kth_at_most(xp, entries, k))
        hits = xp.nonzero(minima <= limits)
    step = max(most_keys // COLUMN_GROUP, 1)
    for start in range(0, len(hits[0]), step):
        tile, row, group = (axis[start : start + step] for axis in hits)
        values = groups[tile, row, :, group]
        found = keys.pack(values, ids[tile, :, group])
        yield rows[tile, row], xp.where(values <= limits[tile, row], found, keys.EMPTY)


def finite(xp: Any, limits: Any) -> Any:
    """Limits that keep out infinite entries, with which tiles are padded."""
    return xp.minimum(limits, np.finfo(np.float32).max)


def _kth_at_most(xp: Any, entries: Any, k: int) -> Any:
    """An upper bound on each row's k-th smallest entry: the k-th among up to 4k minima."""
    count = min(4 * k, entries.shape[2])
    whole = entries[..., : entries.shape[2] // count * count]
    coarse = whole.reshape(*entries.shape[:2], -1, count).min(axis=2)
    return xp.maximum(xp.sort(coarse, axis=2)[..., k - 1 : k], 0)  # negatives count as zero


def merged(xp: Any, lists: Any, found: list[tuple[Any, Any]], most_keys: int) -> tuple[Any, Any]:
    """For `Backend.merge`, by flat sorts: CuPy sorts the rows of a table as one array anyway."""
    rows, offered = (xp.concatenate(parts) for parts in zip(*found, strict=True))
    is_changed = xp.zeros(len(lists), dtype=bool)
    is_changed[rows] = True
    changed, filled = xp.flatnonzero(is_changed), xp.flatnonzero(offered < keys.EMPTY)
    best = lists[changed]
    best_rows = xp.broadcast_to(changed[:, None], best.shape).ravel()
    for start in range(0, len(filled), most_keys):  # more than once only where many entries tie
        places = filled[start : start + most_keys]
        owners = xp.concatenate([best_rows, rows[places // offered.shape[1]]])
        entries = xp.concatenate([best.reshape(-1), offered.reshape(-1)[places]])
        order = xp.argsort(entries, stable=False)
        order = order[xp.argsort(owners[order], stable=True)]
        starts = xp.searchsorted(owners[order], changed)
        best = entries[order[starts[:, None] + xp.arange(lists.shape[1])]]
    return changed, best
