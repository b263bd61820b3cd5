"""Exact search, one pair of blocks at a time."""

from functools import partial

import numpy as np
from dask.delayed import Delayed

from gbssl._support import Progress
from gbssl.backends import Array, Backend, spans
from gbssl.distributed.cluster import compute, device_task, keep, shared, task
from gbssl.distributed.lists import Found, Lists, as_lists, merge
from gbssl.distributed.points import BlockPoints, Reader
from gbssl.neighbors import Neighbors, Points, exact_search, search_distinct

_MERGED_AT_ONCE = 8


def search_all_pairs(points: BlockPoints, k: int, seed: int) -> Found:
    """In round r, block i meets block i + r, so that few blocks are in memory at a time."""
    blocks, read = points.blocks, points.read
    parts, covers, count = blocks.parts, blocks.spans, len(blocks.parts)
    within, across = partial(_within, read, k, seed), partial(_across, read, k)
    lists = keep(
        [device_task(blocks.backend, within, *own) for own in zip(parts, covers, strict=True)]
    )

    def meeting(own: int, other: int) -> Delayed:
        arguments = lists[own], parts[own], parts[other], covers[other].start
        return device_task(blocks.backend, across, *arguments)

    with Progress("Neighbours", count) as progress:
        for step in range(1, count):
            progress.show(step)
            lists = keep([meeting(own, (own + step) % count) for own in range(count)])
    return Found(lists, covers, k)


def _within(read: Reader, k: int, seed: int, backend: Backend, block: Array, rows: slice) -> Lists:
    points = read(backend.upload(block))
    found = search_distinct(points, min(k, len(points)), "exact", seed)
    return as_lists(np.arange(rows.start, rows.stop), found, rows.start)


def _across(
    read: Reader, k: int, backend: Backend, known: Lists, block: Array, other: Array, start: int
) -> Lists:
    new = _nearest(read, read, k, backend, block, other, start)
    return merge(known.rows, [known, new._replace(rows=known.rows)], k)


def _nearest(
    read_queries: Reader,
    read: Reader,
    k: int,
    backend: Backend,
    queries: Array,
    block: Array,
    start: int,
) -> Lists:
    base = read(backend.upload(block))
    found = exact_search(read_queries(backend.upload(queries)), base, min(k, len(base)))
    return as_lists(np.arange(queries.shape[0]), found, start)


def nearest_to(queries: Points, base: BlockPoints, k: int) -> Neighbors:
    """The `k` rows of `base` nearest to each of some points that are at hand."""
    blocks, rows = base.blocks, shared(np.arange(len(queries)))
    values = shared(queries.own_values())
    search = partial(_nearest, Reader(queries.peak, queries.metric), base.read, k)
    parts = [
        device_task(blocks.backend, search, values, part, cover.start)
        for part, cover in zip(blocks.parts, blocks.spans, strict=True)
    ]
    while len(parts) > 1:
        parts = [task(merge, rows, parts[some], k) for some in spans(len(parts), _MERGED_AT_ONCE)]
    return Neighbors(*compute(*parts)[0][1:])
