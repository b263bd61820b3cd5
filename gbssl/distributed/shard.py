"""The steps of the cell search that a worker takes on one shard."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gbssl.backends import Array, Backend, keys, to_host
from gbssl.decomposition.kmeans import nearest_centres
from gbssl.distributed.lists import Lists
from gbssl.distributed.points import Reader
from gbssl.neighbors import DensePoints, Points
from gbssl.neighbors.approximate import tidied
from gbssl.neighbors.cells import Cells, CellSearch, by_cell
from gbssl.neighbors.shortlist import Shortlist
from gbssl.neighbors.sketch import sketch


class Router(NamedTuple):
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


def on_shard(
    function: Callable[..., Any],
    read: Reader,
    backend: Backend,
    router: Router,
    block: Array,
    *arguments: Any,
) -> Any:
    return function(read(backend.upload(block)), router, *arguments)


def find_homes(points: Points, router: Router) -> np.ndarray:
    homes = nearest_centres(router.coordinates(points), points.backend.upload(router.centres))
    return to_host(homes).astype(np.int32)


def search_at_home(
    k: int, points: DensePoints, router: Router, homes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    search = CellSearch(points, router.cells(points.backend, homes), k)
    return to_host(search.hosted.keys), to_host(search.hosted.limits), to_host(search.radii)


def plan_visits(
    fan: int,
    owners: np.ndarray,
    count: int,
    points: Points,
    router: Router,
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


def take_stock(
    sizes: np.ndarray, members: np.ndarray, visits: np.ndarray
) -> tuple[np.ndarray, int]:
    """A shard's guests, and the number of pairs that it will compare."""
    rows = keys.rows_of(visits)
    rows = np.sort(rows[~np.isin(rows, members, kind="table")])
    return rows[np.diff(rows, prepend=-1) > 0], int(sizes[visits >> 32].sum())


def receive_visits(
    k: int,
    is_first: bool,
    points: DensePoints,
    router: Router,
    rows: np.ndarray,
    homes: np.ndarray,
    limits: np.ndarray,
    hosted: tuple[np.ndarray, ...],
    visits: np.ndarray,
) -> Lists:
    """The lists of a shard's own rows and of some guests, whose `homes` are -1.

    The shard's own rows pay their visits in the first turn.
    """
    backend = points.backend
    known = np.full((len(rows), k), keys.EMPTY)
    known[:, 0] = np.arange(len(rows))  # a guest too is its own nearest
    known[homes >= 0] = _renumbered(hosted[0], np.flatnonzero(homes >= 0))
    shortlist = Shortlist(backend, 0, k)
    shortlist.keys, shortlist.limits = backend.upload(known), backend.upload(limits.copy())
    search = CellSearch(points, router.cells(backend, homes), k, shortlist)
    visitors = keys.rows_of(visits)
    places = np.full(max(rows[-1], visitors.max(initial=0)) + 1, -1, np.int32)
    places[rows] = np.where((homes < 0) | is_first, np.arange(len(rows)), -1)
    local = visits >> 32 << 32 | places[visitors]  # negative for those of other turns
    search.visit(by_cell(backend.upload(local[local >= 0]), len(router.centres)))
    indices, half_squares = map(to_host, tidied(search, *search.best()))
    useful = np.flatnonzero((homes >= 0) | (indices[:, 1] >= 0))
    return Lists(rows[useful], np.append(rows, np.int32(-1))[indices[useful]], half_squares[useful])


def _renumbered(found: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    renumbered = keys.pack(keys.values_of(found), numbers[keys.rows_of(found)])
    return np.where(found == keys.EMPTY, found, renumbered)
