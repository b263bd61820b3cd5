"""Top-k on the host: filter a tile by a threshold, and sort only what is left."""

import numpy as np

from gbssl.backends import keys
from gbssl.backends.base import Array

LONGEST_SIDE = 2**16
_SHORT, _LONG = np.uint64(16), np.uint64(48)


def smallest(tile: Array, limits: Array, ids: Array, k: int) -> Array:
    """(height, k) sorted keys for `Backend.smallest`, from one tile of up to `LONGEST_SIDE`."""
    height = len(tile)
    rows, columns, values = _entries_within(tile, limits, k)
    # Row, value and column fit one integer, so a flat sort ranks the entries of every row.
    entries = np.maximum(values.view(np.int32), 0).astype(np.uint64)
    entries <<= _SHORT
    entries |= ((rows << 48) | columns).view(np.uint64)
    entries.sort()
    counts = np.bincount(rows, minlength=height)
    rows = (entries >> _LONG).view(np.int64)
    ranks = np.arange(len(entries)) - (counts.cumsum() - counts)[rows]
    ranked = (entries >> _SHORT) << np.uint64(32)
    ranked |= ids[entries.astype(np.uint16)].astype(np.uint64)
    found = np.full((height, k + 1), keys.EMPTY)
    found.reshape(-1)[rows * (k + 1) + np.minimum(ranks, k)] = ranked  # column k takes the surplus
    return found[:, :k]


def _entries_within(tile: Array, limits: Array, k: int) -> tuple[Array, Array, Array]:
    """Rows, columns and values of few entries, among them each row's k best within its limit."""
    transposed = not tile.flags.c_contiguous
    stored = tile.T if transposed else tile
    shape = (1, -1) if transposed else (-1, 1)
    mask = None if np.isinf(limits).any() else stored <= limits.reshape(shape)
    if mask is None or np.count_nonzero(mask) > 2 * k * len(tile):
        limits = np.minimum(limits, _kth_at_most(tile, k))
        mask = stored <= limits.reshape(shape)
    positions = np.flatnonzero(mask)
    major = positions // stored.shape[1]
    minor = positions - major * stored.shape[1]
    values = stored.reshape(-1)[positions]
    return (minor, major, values) if transposed else (major, minor, values)


def _kth_at_most(tile: Array, k: int) -> Array:
    """An upper bound on each row's k-th smallest entry: the k-th among minima of groups."""
    height, width = tile.shape
    if width < k:
        return np.full(height, np.inf, np.float32)
    members = width // max(6 * k, 128)
    if members > 1:
        groups = width // members
        tile = tile[:, : members * groups].reshape(height, members, groups).min(axis=1)
    kth = np.partition(np.ascontiguousarray(tile), k - 1, axis=1)[:, k - 1]
    return np.maximum(kth, 0)  # negative entries all count as zero
