"""The cell search, with the cells dealt out to shards.

A shard holds neighbouring cells. It compares its own rows first, and then receives the rows that
visit its cells. These are the comparisons that one machine would make, so the cost is the same.
"""

from collections.abc import Callable
from functools import partial
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from gbssl.backends import Array, Backend, keys, to_host
from gbssl.decomposition.kmeans import nearest_centres
from gbssl.distributed.cluster import compute, device_task, keep, keep_in_waves, room, shared, task
from gbssl.distributed.exact import nearest_to
from gbssl.distributed.lists import Found, Lists
from gbssl.distributed.points import BlockPoints, Reader
from gbssl.neighbors import DensePoints, Points
from gbssl.neighbors.approximate import RECALL, SAMPLE_ROWS, WORTHWHILE, calibrate, routing, tidied
from gbssl.neighbors.cells import Cells, CellSearch, by_cell, draw_centres
from gbssl.neighbors.shortlist import Shortlist
from gbssl.neighbors.sketch import sample_rows, sketch

_ROUTING_ROWS = 2048
_BLOCKS_A_SHARD = 2
_BYTES_A_NEIGHBOR = 32


class _Router(NamedTuple):
    """All that a worker needs to find a row's cell. It is on the host."""

    origin: np.ndarray
    basis: np.ndarray | None
    centres: np.ndarray

    def coordinates(self, points: Points) -> Array:
        upload = points.backend.upload
        basis = None if self.basis is None else upload(self.basis)
        return sketch(points, upload(self.origin), basis).coordinates

    def cells(self, backend: Backend, homes: np.ndarray, coordinates: Array = None) -> Cells:
        return Cells(coordinates, backend.upload(self.centres), backend.upload(homes.astype(int)))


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
        _, indices, gaps = compute(found.lists_of(sample))[0]
        # A row as near as the true k-th neighbour is as good as that one.
        is_true = (indices[:, :, None] == truth.indices[:, None, :]).any(axis=2)
        recall = float((is_true | (gaps <= truth.gaps[:, -1:]))[:, 1:].mean())
        if recall >= RECALL:
            return found._replace(recall=recall)
    return None


def _fit_router(points: BlockPoints, tile_rows: int, rng: np.random.Generator) -> _Router:
    origin, basis = routing(points.gather(sample_rows(points, _ROUTING_ROWS, rng)), rng)
    router = _Router(origin, basis, centres=origin[:0])

    def coordinates_of(rows: np.ndarray) -> np.ndarray:
        return np.concatenate(points.subset(rows).blockwise(router.coordinates))

    return router._replace(centres=draw_centres(coordinates_of, len(points), tile_rows, rng))


class _Shards:
    """The caller knows each row's cell and radius. Workers hold the rows and their shortlists."""

    def __init__(self, points: BlockPoints, router: _Router, k: int) -> None:
        self.points, self.router, self.k, self.blocks = points, router, k, points.values
        self._router, space, n = shared(router), room(), len(points)
        self.homes = np.concatenate(compute(*(self._task(_homes, p) for p in self.blocks.parts)))
        self.sizes = np.bincount(self.homes, minlength=len(router.centres))
        size = n * (self.blocks.row_bytes + _BYTES_A_NEIGHBOR * k)
        count = space.lanes * -(-size // (_BLOCKS_A_SHARD * space.block_bytes * space.lanes))
        groups = _bisected(np.flatnonzero(self.sizes), router.centres, self.sizes, count, k)
        self.owners = np.zeros(len(self.sizes), np.int64)
        for shard, cells in enumerate(groups):
            self.owners[cells] = shard
        self.members = by_cell(self.owners[self.homes] << 32 | np.arange(n), len(groups))

        self._values = [self.blocks.take(rows) for rows in self.members]
        if space.spills or space.holds(self.blocks.nbytes):
            self._values = keep(self._values)
        self._hosted = self._each(partial(_search_at_home, k))
        self.limits, self.radii = np.empty((2, n), np.float32)
        figures = compute(*(task(getitem, hosted, slice(1, None)) for hosted in self._hosted))
        for rows, (limits, radii) in zip(self.members, figures, strict=True):
            self.limits[rows], self.radii[rows] = limits, radii

    def _task(self, function: Callable[..., Any], block: Delayed, *arguments: Any) -> Delayed:
        run = partial(_on_shard, function, self.points.read)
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
        plan = partial(_plan_visits, fan, self.owners, count)
        plans = self._each(plan, self.radii * reach, np.arange(n, dtype=np.int32))
        pieces = [[task(getitem, plan, shard) for plan in plans] for shard in range(count)]
        visits, sizes = keep([task(np.concatenate, some) for some in pieces]), shared(self.sizes)
        needs, pairs = zip(
            *compute(*map(partial(task, _take_stock, sizes), self.members, visits)), strict=True
        )
        if sum(pairs) > WORTHWHILE * n * n:
            return None

        def reception(shard: int, rows: np.ndarray) -> Delayed:
            homes = np.where(self.owners[self.homes[rows]] == shard, self.homes[rows], -1)
            arguments = rows, homes, self.limits[rows], self._hosted[shard], visits[shard]
            return self._task(partial(_receive_visits, self.k), self.blocks.take(rows), *arguments)

        tasks = [reception(*need) for need in enumerate(needs)]
        parts = keep_in_waves(tasks, sum(map(len, needs)) * self.blocks.row_bytes)
        return Found(parts, [slice(0, n)] * count, self.k, "approximate")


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


def _on_shard(
    function: Callable[..., Any],
    read: Reader,
    backend: Backend,
    router: _Router,
    block: Array,
    *arguments: Any,
) -> Any:
    return function(read(backend.upload(block)), router, *arguments)


def _homes(points: Points, router: _Router) -> np.ndarray:
    homes = nearest_centres(router.coordinates(points), points.backend.upload(router.centres))
    return to_host(homes).astype(np.int32)


def _search_at_home(
    k: int, points: DensePoints, router: _Router, homes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    search = CellSearch(points, router.cells(points.backend, homes), k)
    return to_host(search.hosted.keys), to_host(search.hosted.limits), to_host(search.radii)


def _plan_visits(
    fan: int,
    owners: np.ndarray,
    count: int,
    points: Points,
    router: _Router,
    homes: np.ndarray,
    reaches: np.ndarray,
    rows: np.ndarray,
) -> list[np.ndarray]:
    """For each shard, the visits of these rows to its cells, as keys of cell << 32 | row."""
    backend, xp = points.backend, points.backend.xp
    cells = router.cells(backend, homes, router.coordinates(points))
    visitors = cells.visitors(xp.full(len(points), -np.inf), backend.upload(reaches), fan)
    hosts = np.repeat(np.arange(len(visitors)), [some.shape[0] for some in visitors])
    visits, shards = hosts << 32 | rows[to_host(xp.concatenate(visitors))], owners[hosts]
    order = np.argsort(shards, kind="stable")
    return np.split(visits[order], np.searchsorted(shards[order], np.arange(1, count)))


def _take_stock(
    sizes: np.ndarray, members: np.ndarray, visits: np.ndarray
) -> tuple[np.ndarray, int]:
    """The rows that a shard needs, and the number of pairs that it will compare."""
    rows = np.sort(np.concatenate([members.astype(np.int32), keys.rows_of(visits)]))
    return rows[np.diff(rows, prepend=-1) > 0], int(sizes[visits >> 32].sum())


def _receive_visits(
    k: int,
    points: DensePoints,
    router: _Router,
    rows: np.ndarray,
    homes: np.ndarray,
    limits: np.ndarray,
    hosted: tuple[np.ndarray, ...],
    visits: np.ndarray,
) -> Lists:
    """The lists of a shard's own rows and of its guests, whose `homes` are -1."""
    backend = points.backend
    known = np.full((len(rows), k), keys.EMPTY)
    known[:, 0] = np.arange(len(rows))  # a guest too is its own nearest
    known[homes >= 0] = _renumbered(hosted[0], np.flatnonzero(homes >= 0))
    shortlist = Shortlist(backend, 0, k)
    shortlist.keys, shortlist.limits = backend.upload(known), backend.upload(limits.copy())
    search = CellSearch(points, router.cells(backend, homes), k, shortlist)
    places = np.empty(rows[-1] + 1, np.int32)
    places[rows] = np.arange(len(rows))
    local = visits >> 32 << 32 | places[keys.rows_of(visits)]
    search.visit(by_cell(backend.upload(local), len(router.centres)))
    indices, gaps = map(to_host, tidied(search, *search.best()))
    useful = np.flatnonzero((homes >= 0) | (indices[:, 1] >= 0))
    return Lists(rows[useful], np.append(rows, np.int32(-1))[indices[useful]], gaps[useful])


def _renumbered(found: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    renumbered = keys.pack(keys.values_of(found), numbers[keys.rows_of(found)])
    return np.where(found == keys.EMPTY, found, renumbered)
