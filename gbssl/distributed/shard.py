"""The steps of the IVF search that a worker takes on one shard."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gbssl.backends import Array, Backend, keys, to_host
from gbssl.decomposition import nearest_centres
from gbssl.distributed.lists import Lists
from gbssl.distributed.points import Reader
from gbssl.neighbors import (
    Cells,
    CellSearch,
    DensePoints,
    Points,
    Shortlist,
    by_cell,
    refine,
    sketch,
)


class Router(NamedTuple):
    """All that a worker needs to find a row's cell. It is on the host."""

    origin: np.ndarray
    basis: np.ndarray | None
    centres: np.ndarray

    def coordinates(self, points: Points) -> Array:
        upload = points.backend.upload
        basis = None if self.basis is None else upload(self.basis)
        return sketch(points, upload(self.origin), basis).coordinates

    def cells(self, backend: Backend, cell_ids: np.ndarray, coordinates: Array = None) -> Cells:
        return Cells(
            coordinates, backend.upload(self.centres), backend.upload(cell_ids.astype(int))
        )


def on_shard(
    function: Callable[..., Any],
    read: Reader,
    backend: Backend,
    router: Router,
    block: Array,
    *arguments: Any,
) -> Any:
    return function(read(backend.upload(block)), router, *arguments)


def assign_cells(points: Points, router: Router) -> np.ndarray:
    cell_ids = nearest_centres(router.coordinates(points), points.backend.upload(router.centres))
    return to_host(cell_ids).astype(np.int32)


def search_within_cells(
    k: int, points: DensePoints, router: Router, cell_ids: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    search = CellSearch(points, router.cells(points.backend, cell_ids), k)
    return to_host(search.inner.keys), to_host(search.inner.limits), to_host(search.radii)


def plan_probes(
    n_probe: int,
    owners: np.ndarray,
    count: int,
    points: Points,
    router: Router,
    cell_ids: np.ndarray,
    margins: np.ndarray,
    rows: np.ndarray,
) -> list[np.ndarray]:
    """For each shard, the probes of these rows to its cells, as keys of cell << 32 | row."""
    backend, xp = points.backend, points.backend.xp
    cells = router.cells(backend, cell_ids, router.coordinates(points))
    probers = cells.probers(xp.full(len(points), -np.inf), backend.upload(margins), n_probe)
    probed = np.repeat(np.arange(len(probers)), [some.shape[0] for some in probers])
    probes, shards = probed << 32 | rows[to_host(xp.concatenate(probers))], owners[probed]
    order = np.argsort(shards, kind="stable")
    return np.split(probes[order], np.searchsorted(shards[order], np.arange(1, count)))


def count_probes(
    sizes: np.ndarray, members: np.ndarray, probes: np.ndarray
) -> tuple[np.ndarray, int]:
    """The remote rows that probe a shard, and the number of pairs that it will compare."""
    rows = keys.rows_of(probes)
    rows = np.sort(rows[~np.isin(rows, members, kind="table")])
    return rows[np.diff(rows, prepend=-1) > 0], int(sizes[probes >> 32].sum())


def serve_probes(
    k: int,
    is_first: bool,
    points: DensePoints,
    router: Router,
    rows: np.ndarray,
    cell_ids: np.ndarray,
    limits: np.ndarray,
    inner: tuple[np.ndarray, ...],
    probes: np.ndarray,
) -> Lists:
    """The lists of a shard's own rows and of some remote ones, whose `cell_ids` are -1.

    The shard's own rows make their probes in the first turn.
    """
    backend = points.backend
    known = np.full((len(rows), k), keys.EMPTY)
    known[:, 0] = np.arange(len(rows))  # a remote row too is its own nearest
    known[cell_ids >= 0] = _renumbered(inner[0], np.flatnonzero(cell_ids >= 0))
    shortlist = Shortlist(backend, 0, k)
    shortlist.keys, shortlist.limits = backend.upload(known), backend.upload(limits.copy())
    search = CellSearch(points, router.cells(backend, cell_ids), k, shortlist)
    probers = keys.rows_of(probes)
    places = np.full(max(rows[-1], probers.max(initial=0)) + 1, -1, np.int32)
    places[rows] = np.where((cell_ids < 0) | is_first, np.arange(len(rows)), -1)
    local = probes >> 32 << 32 | places[probers]  # negative for those of other turns
    search.probe(by_cell(backend.upload(local[local >= 0]), len(router.centres)))
    indices, half_squares = map(to_host, refine(search, *search.best()))
    useful = np.flatnonzero((cell_ids >= 0) | (indices[:, 1] >= 0))
    return Lists(rows[useful], np.append(rows, np.int32(-1))[indices[useful]], half_squares[useful])


def _renumbered(found: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    renumbered = keys.pack(keys.values_of(found), numbers[keys.rows_of(found)])
    return np.where(found == keys.EMPTY, found, renumbered)
