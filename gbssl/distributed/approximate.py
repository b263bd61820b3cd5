"""The IVF search, with the cells dealt out to shards.

A shard holds neighbouring cells. It compares its own rows first, and then receives the rows that
probe its cells. These are the comparisons that one machine would make, so the cost is the same.
"""

from collections.abc import Callable
from functools import partial
from operator import getitem
from typing import Any

import numpy as np
from dask.delayed import Delayed

from gbssl.backends import HOST, spans
from gbssl.distributed.cluster import compute, device_task, keep, keep_in_waves, room, shared, task
from gbssl.distributed.exact import nearest_to
from gbssl.distributed.lists import Found
from gbssl.distributed.points import BlockPoints
from gbssl.distributed.shard import (
    Router,
    assign_cells,
    count_probes,
    on_shard,
    plan_probes,
    search_within_cells,
    serve_probes,
)
from gbssl.neighbors import (
    SAMPLE_ROWS,
    WORTHWHILE,
    Cells,
    Neighbors,
    by_cell,
    draw_centres,
    probe_until_recall,
    routing,
    sample_rows,
)

_ROUTING_ROWS = 2048
_BLOCKS_A_SHARD = 2
_BYTES_A_NEIGHBOR = 32


def search_cells(points: BlockPoints, k: int, tile_rows: int, seed: int) -> Found | None:
    """Each point's `k` nearest, itself included; None where exact search would be as fast."""
    rng = np.random.default_rng(seed)
    sample = sample_rows(points, SAMPLE_ROWS, rng)
    truth = nearest_to(points.gather(sample), points, k)
    shards = _Shards(points, _fit_router(points, tile_rows, rng), k)

    def probe(margin: float, n_probe: int) -> tuple[Found, Neighbors] | None:
        found = shards.search(margin, n_probe)
        return found and (found, Neighbors(*compute(found.lists_of(sample))[0][1:]))

    rows = np.union1d(sample, truth.indices)
    places = np.searchsorted(rows, sample), np.searchsorted(rows, truth.indices)
    found = probe_until_recall(probe, shards.cells_of(rows), shards.radii[rows], *places, truth)
    return found and found[0]._replace(recall=found[1])


def _fit_router(points: BlockPoints, tile_rows: int, rng: np.random.Generator) -> Router:
    origin, basis = routing(points.gather(sample_rows(points, _ROUTING_ROWS, rng)), rng)
    router = Router(origin, basis, centres=origin[:0])

    def coordinates_of(rows: np.ndarray) -> np.ndarray:
        return np.concatenate(points.subset(rows).blockwise(router.coordinates))

    return router._replace(centres=draw_centres(coordinates_of, len(points), tile_rows, rng))


class _Shards:
    """The caller knows each row's cell and radius. Workers hold the rows and their shortlists."""

    def __init__(self, points: BlockPoints, router: Router, k: int) -> None:
        self.points, self.router, self.k, self.blocks = points, router, k, points.blocks
        self._router, space, n = shared(router), room(), len(points)
        self.cell_ids = np.concatenate(
            compute(*(self._task(assign_cells, p) for p in self.blocks.parts))
        )
        self.sizes = np.bincount(self.cell_ids, minlength=len(router.centres))
        row_bytes = self.blocks.row_bytes + _BYTES_A_NEIGHBOR * k
        self._most_remote = most = max(_BLOCKS_A_SHARD * space.block_bytes // row_bytes, 1)
        count = space.lanes * -(-n // (most * space.lanes))
        groups = _bisected(np.flatnonzero(self.sizes), router.centres, self.sizes, count, k)
        self.owners = np.zeros(len(self.sizes), np.int64)
        for shard, cells in enumerate(groups):
            self.owners[cells] = shard
        self.members = by_cell(self.owners[self.cell_ids] << 32 | np.arange(n), len(groups))

        self._values = [self.blocks.take(rows) for rows in self.members]
        if space.spills or space.holds(self.blocks.nbytes):
            self._values = keep(self._values)
        self._inner = self._each(partial(search_within_cells, k))
        self.limits, self.radii = np.empty((2, n), np.float32)
        figures = compute(*(task(getitem, inner, slice(1, None)) for inner in self._inner))
        for rows, (limits, radii) in zip(self.members, figures, strict=True):
            self.limits[rows], self.radii[rows] = limits, radii

    def _task(self, function: Callable[..., Any], block: Delayed, *arguments: Any) -> Delayed:
        run = partial(on_shard, function, self.points.read)
        return device_task(self.blocks.backend, run, self._router, block, *arguments)

    def _each(self, function: Callable[..., Any], *tables: np.ndarray) -> list[Delayed]:
        tasks = [
            self._task(function, block, self.cell_ids[rows], *(table[rows] for table in tables))
            for block, rows in zip(self._values, self.members, strict=True)
        ]
        return keep_in_waves(tasks, self.blocks.nbytes)

    def cells_of(self, rows: np.ndarray) -> Cells:
        coordinates = self.router.coordinates(self.points.gather(rows))
        return self.router.cells(HOST, self.cell_ids[rows], coordinates)

    def search(self, margin: float, n_probe: int) -> Found | None:
        """Let rows probe the cells whose boundaries lie within `margin` times their radius."""
        n, count = len(self.points), len(self.members)
        plan = partial(plan_probes, n_probe, self.owners, count)
        plans = self._each(plan, self.radii * margin, np.arange(n, dtype=np.int32))
        pieces = [[task(getitem, plan, shard) for plan in plans] for shard in range(count)]
        probes, sizes = keep([task(np.concatenate, some) for some in pieces]), shared(self.sizes)
        all_remote, pairs = zip(
            *compute(*map(partial(task, count_probes, sizes), self.members, probes, strict=True)),
            strict=True,
        )
        if sum(pairs) > WORTHWHILE * n * n:
            return None

        tasks, sent = [], 0
        for shard, remote in enumerate(all_remote):
            # A shard may be probed by many times its own rows, and then serves them in turns.
            members = self.members[shard]
            for turn in spans(len(remote), self._most_remote) or [slice(0, 0)]:
                rows = np.sort(np.concatenate([members, remote[turn]], dtype=np.int32))
                tasks.append(self._serving(shard, rows, probes[shard], turn.start == 0))
                sent += len(rows)
        parts = keep_in_waves(tasks, sent * self.blocks.row_bytes)
        return Found(
            parts, [slice(0, n)] * len(parts), self.k, "approximate", cell_ids=self.cell_ids
        )

    def _serving(self, shard: int, rows: np.ndarray, probes: Delayed, is_first: bool) -> Delayed:
        cell_ids = np.where(self.owners[self.cell_ids[rows]] == shard, self.cell_ids[rows], -1)
        arguments = rows, cell_ids, self.limits[rows], self._inner[shard], probes
        serve = partial(serve_probes, self.k, is_first)
        return self._task(serve, self.blocks.take(rows), *arguments)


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
