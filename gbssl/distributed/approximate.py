"""The cell search, with the cells dealt out to shards.

A shard holds neighbouring cells. It compares its own rows first, and then receives the rows that
visit its cells. These are the comparisons that one machine would make, so the cost is the same.
"""

from collections.abc import Callable
from functools import partial
from operator import getitem
from typing import Any

import numpy as np
from dask.delayed import Delayed

from gbssl.backends import spans
from gbssl.distributed.cluster import compute, device_task, keep, keep_in_waves, room, shared, task
from gbssl.distributed.exact import nearest_to
from gbssl.distributed.lists import Found
from gbssl.distributed.points import BlockPoints
from gbssl.distributed.shard import (
    Router,
    find_homes,
    on_shard,
    plan_visits,
    receive_visits,
    search_at_home,
    take_stock,
)
from gbssl.neighbors.approximate import RECALL, SAMPLE_ROWS, WORTHWHILE, calibrate, routing
from gbssl.neighbors.cells import by_cell, draw_centres
from gbssl.neighbors.sketch import sample_rows

_ROUTING_ROWS = 2048
_BLOCKS_A_SHARD = 2
_BYTES_A_NEIGHBOR = 32


def search_cells(points: BlockPoints, k: int, tile_rows: int, seed: int) -> Found | None:
    """Each point's `k` nearest, itself included; None where exact search would be as fast."""
    rng = np.random.default_rng(seed)
    sample = sample_rows(points, SAMPLE_ROWS, rng)
    truth = nearest_to(points.gather(sample), points, k)
    shards = _Shards(points, _fit_router(points, tile_rows, rng), k)
    reaches, fan = shards.calibrate(sample, truth.indices[:, 1:])
    for reach in reaches:
        if (found := shards.search(reach, fan)) is None:
            break
        _, indices, half_squares = compute(found.lists_of(sample))[0]
        # A row as near as the true k-th neighbour is as good as that one.
        is_true = (indices[:, :, None] == truth.indices[:, None, :]).any(axis=2)
        recall = float(
            (is_true | (half_squares <= truth.half_squared_distances[:, -1:]))[:, 1:].mean()
        )
        if recall >= RECALL:
            return found._replace(recall=recall)
    return None


def _fit_router(points: BlockPoints, tile_rows: int, rng: np.random.Generator) -> Router:
    origin, basis = routing(points.gather(sample_rows(points, _ROUTING_ROWS, rng)), rng)
    router = Router(origin, basis, centres=origin[:0])

    def coordinates_of(rows: np.ndarray) -> np.ndarray:
        return np.concatenate(points.subset(rows).blockwise(router.coordinates))

    return router._replace(centres=draw_centres(coordinates_of, len(points), tile_rows, rng))


class _Shards:
    """The caller knows each row's cell and radius. Workers hold the rows and their shortlists."""

    def __init__(self, points: BlockPoints, router: Router, k: int) -> None:
        self.points, self.router, self.k, self.blocks = points, router, k, points.values
        self._router, space, n = shared(router), room(), len(points)
        self.homes = np.concatenate(
            compute(*(self._task(find_homes, p) for p in self.blocks.parts))
        )
        self.sizes = np.bincount(self.homes, minlength=len(router.centres))
        row_bytes = self.blocks.row_bytes + _BYTES_A_NEIGHBOR * k
        self._most_guests = most = max(_BLOCKS_A_SHARD * space.block_bytes // row_bytes, 1)
        count = space.lanes * -(-n // (most * space.lanes))
        groups = _bisected(np.flatnonzero(self.sizes), router.centres, self.sizes, count, k)
        self.owners = np.zeros(len(self.sizes), np.int64)
        for shard, cells in enumerate(groups):
            self.owners[cells] = shard
        self.members = by_cell(self.owners[self.homes] << 32 | np.arange(n), len(groups))

        self._values = [self.blocks.take(rows) for rows in self.members]
        if space.spills or space.holds(self.blocks.nbytes):
            self._values = keep(self._values)
        self._hosted = self._each(partial(search_at_home, k))
        self.limits, self.radii = np.empty((2, n), np.float32)
        figures = compute(*(task(getitem, hosted, slice(1, None)) for hosted in self._hosted))
        for rows, (limits, radii) in zip(self.members, figures, strict=True):
            self.limits[rows], self.radii[rows] = limits, radii

    def _task(self, function: Callable[..., Any], block: Delayed, *arguments: Any) -> Delayed:
        run = partial(on_shard, function, self.points.read)
        return device_task(self.blocks.backend, run, self._router, block, *arguments)

    def _each(self, function: Callable[..., Any], *tables: np.ndarray) -> list[Delayed]:
        tasks = [
            self._task(function, block, self.homes[rows], *(table[rows] for table in tables))
            for block, rows in zip(self._values, self.members, strict=True)
        ]
        return keep_in_waves(tasks, self.blocks.nbytes)

    def calibrate(self, sample: np.ndarray, neighbors: np.ndarray) -> tuple[list[float], int]:
        rows = np.union1d(sample, neighbors)
        near = self.points.gather(rows)
        cells = self.router.cells(near.backend, self.homes[rows], self.router.coordinates(near))
        places = np.searchsorted(rows, sample), np.searchsorted(rows, neighbors)
        return calibrate(cells, self.radii[rows], *places)

    def search(self, reach: float, fan: int) -> Found | None:
        """Let rows visit the cells whose walls lie within `reach` times their radius."""
        n, count = len(self.points), len(self.members)
        plan = partial(plan_visits, fan, self.owners, count)
        plans = self._each(plan, self.radii * reach, np.arange(n, dtype=np.int32))
        pieces = [[task(getitem, plan, shard) for plan in plans] for shard in range(count)]
        visits, sizes = keep([task(np.concatenate, some) for some in pieces]), shared(self.sizes)
        all_guests, pairs = zip(
            *compute(*map(partial(task, take_stock, sizes), self.members, visits)), strict=True
        )
        if sum(pairs) > WORTHWHILE * n * n:
            return None

        tasks, sent = [], 0
        for shard, guests in enumerate(all_guests):
            # A shard may have many times more guests than rows, and then receives them in turns.
            members = self.members[shard]
            for turn in spans(len(guests), self._most_guests) or [slice(0, 0)]:
                rows = np.sort(np.concatenate([members, guests[turn]], dtype=np.int32))
                tasks.append(self._reception(shard, rows, visits[shard], turn.start == 0))
                sent += len(rows)
        parts = keep_in_waves(tasks, sent * self.blocks.row_bytes)
        return Found(parts, [slice(0, n)] * len(parts), self.k, "approximate")

    def _reception(self, shard: int, rows: np.ndarray, visits: Delayed, is_first: bool) -> Delayed:
        homes = np.where(self.owners[self.homes[rows]] == shard, self.homes[rows], -1)
        arguments = rows, homes, self.limits[rows], self._hosted[shard], visits
        receive = partial(receive_visits, self.k, is_first)
        return self._task(receive, self.blocks.take(rows), *arguments)


def _bisected(
    cells: np.ndarray, centres: np.ndarray, sizes: np.ndarray, count: int, k: int
) -> list[np.ndarray]:
    """Up to `count` compact groups of cells, with about equally many rows."""
    if count < 2:
        return [cells]
    centred = centres[cells] - centres[cells].mean(axis=0)
    cells = cells[np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1])]
    rows = sizes[cells].cumsum()
    cut = int(np.abs(rows - rows[-1] * (count // 2) / count).argmin())
    if min(rows[cut], rows[-1] - rows[cut]) < k:
        return [cells]
    return [
        *_bisected(cells[: cut + 1], centres, sizes, count // 2, k),
        *_bisected(cells[cut + 1 :], centres, sizes, count - count // 2, k),
    ]
