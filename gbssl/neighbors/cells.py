"""k-means cells, and the search that compares each cell with the rows near its walls."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from gbssl.backends import Array, backend_of, keys, spans, to_host
from gbssl.decomposition.kmeans import kmeans, nearest_centres
from gbssl.neighbors.dense import DensePoints
from gbssl.neighbors.shortlist import Shortlist

_TRAINING_ROWS = 16  # for each centre, on top of a base that costs next to nothing
_TRAINING_BASE = 16_384
_TRIAL_CELLS = 24
_VISITS_A_WAVE = 2**24  # bounds the memory for lists of visitors


def by_cell(visits: Array, count: int) -> list[Array]:
    """For each of `count` cells its rows in ascending order, from keys of cell << 32 | row."""
    xp = backend_of(visits).xp
    visits.sort()
    starts = to_host(xp.searchsorted(visits, xp.arange(count + 1) << 32)).tolist()
    visits &= 2**32 - 1
    return [visits[start:stop] for start, stop in pairwise(starts)]


def draw_centres(
    coordinates_of: Callable[[np.ndarray], Array], n: int, tile_rows: int, rng: np.random.Generator
) -> Array:
    """Centres for the cells of `n` rows, from a sample of them."""
    count = max(int(min(2.5 * n / tile_rows, 2.2 * math.sqrt(n))), 2)
    size = min(n, _TRAINING_BASE + _TRAINING_ROWS * count)
    training = np.sort(rng.choice(n, size, replace=False))
    centres = kmeans(coordinates_of(training), count, rng, rounds=5)
    # Cells that lie together come together, so that their visitors are still in the cache.
    regions = nearest_centres(centres, kmeans(centres, 1 + count // 48, rng, rounds=3))
    return centres[backend_of(centres).xp.argsort(regions, stable=True)]


def draw_cells(coordinates: Array, rng: np.random.Generator) -> "Cells":
    backend, n = backend_of(coordinates), coordinates.shape[0]
    centres = draw_centres(
        lambda rows: coordinates[backend.upload(rows)], n, backend.tile_rows, rng
    )
    return Cells(coordinates, centres, nearest_centres(coordinates, centres))


class Cells:
    """A partition of points by their nearest centre, in the space of `coordinates`.

    A row whose home is -1 belongs to a cell on another machine, and can only visit.
    """

    def __init__(self, coordinates: Array, centres: Array, homes: Array) -> None:
        backend = self.backend = backend_of(centres)
        self.coordinates, self.centres, self.homes = coordinates, centres, homes
        self.members = by_cell(homes << 32 | backend.xp.arange(homes.shape[0]), centres.shape[0])
        self.occupied = [cell for cell, rows in enumerate(self.members) if rows.shape[0]]

    def wall_distances(self, rows: Array, cells: Array) -> Array:
        """How far each row is from the wall between its own cell and the cell paired with it."""
        dots, xp = self.backend.row_dots, self.backend.xp
        home = self.centres[self.homes[rows]]
        outward = self.centres[cells] - home
        apart = xp.sqrt(dots(outward, outward))
        return apart / 2 - dots(self.coordinates[rows] - home, outward) / xp.maximum(apart, 1e-30)

    def visitors(
        self, near: Array, far: Array, fan: int, homes: slice = slice(None)
    ) -> list[Array]:
        """For each cell, the outside rows whose distance from its wall is from `near` to `far`.

        A row looks only at the `fan` cells that lie closest to its own. `homes` selects the
        occupied cells whose rows are considered.
        """
        xp, dots = self.backend.xp, self.backend.row_dots
        offsets = dots(self.centres, self.centres) / 2

        def visits(cell: int) -> Array:
            rows, home = self.members[cell], self.centres[cell]
            remoteness = offsets - self.centres @ home
            remoteness[cell] = np.inf
            others = xp.argsort(remoteness, stable=False)[: min(fan, offsets.shape[0] - 1)]
            outward = self.centres[others] - home
            apart = xp.maximum(xp.sqrt(dots(outward, outward)), 1e-30)
            walls = (home - self.coordinates[rows]) @ (outward / apart[:, None]).T
            walls += apart / 2
            hits = xp.flatnonzero(walls <= far[rows][:, None])
            visitors = rows[hits // others.shape[0]]
            is_new = walls.reshape(-1)[hits] > near[visitors]
            return (others[hits % others.shape[0]] << 32 | visitors)[is_new]

        found = self.backend.map(visits, self.occupied[homes])
        return by_cell(xp.concatenate(found), len(self.members))


class CellSearch:
    """Shortlists from the pairs inside each cell, and between a cell and its visitors.

    A tile serves both of its sides, so a pair is found if either row visits the other's cell.
    That takes a third as many visits as asking each row to find its own neighbours.
    """

    def __init__(
        self, points: DensePoints, cells: Cells, length: int, hosted: Shortlist | None = None
    ) -> None:
        """`hosted` takes up a search in which the pairs inside each cell have been compared."""
        backend, xp = points.backend, points.backend.xp
        self.points, self.cells = points, cells
        self.spreads = xp.zeros(len(points), dtype=np.float32)
        """Each row's gap from the middle of its cell. Rounding errors are in proportion to it."""
        self.hosted = hosted or Shortlist(backend, len(points), length)
        if hosted is None:
            self._compare(cells.members, None)
        # Two rows may visit each other's cells, so what a row finds abroad is kept apart.
        self._abroad = Shortlist(backend, len(points), length)
        self._abroad.limits = self.hosted.limits
        limits = self.hosted.limits
        known = xp.isfinite(limits)
        typical = xp.where(known, limits, 0).sum() / xp.maximum(known.sum(), 1)
        self.radii = xp.sqrt(2 * xp.where(known, limits, typical.astype(np.float32))) + 1e-30
        """How far each row's neighbours are, judged from its own cell."""
        self.reach = -math.inf

    def widen(self, reach: float, fan: int, most_pairs: float = math.inf) -> bool:
        """Let rows cross the walls within `reach` times their radius, if that is affordable."""
        cells, near, far = self.cells, self.radii * self.reach, self.radii * reach
        step = max(len(cells.occupied) // _TRIAL_CELLS, 1)
        trial = cells.visitors(near, far, fan, slice(None, None, step))
        if (
            step * sum(len(a) * len(b) for a, b in zip(cells.members, trial, strict=True))
            > most_pairs
        ):
            return False
        waves = min(step * sum(map(len, trial)) // _VISITS_A_WAVE + 1, len(cells.occupied))
        for wave in range(waves):
            self.visit(cells.visitors(near, far, fan, slice(wave, None, waves)))
        self.reach = reach
        return True

    def visit(self, visitors: list[Array]) -> None:
        self._compare(visitors, self._abroad)

    def _compare(self, visitors: list[Array], abroad: Shortlist | None) -> None:
        points, size = self.points, self.points.backend.tile_rows

        def host(cell: int) -> None:
            members, guests = self.cells.members[cell], visitors[cell]
            frame = points.frame(members)
            for part in spans(members.shape[0], size):
                rows = members[part]
                left, self.spreads[rows] = points.plain_panel(rows, frame, left=True)
                for batch in spans(guests.shape[0], min(size**2 // rows.shape[0], 4 * size)):
                    tile = left @ points.plain_panel(guests[batch], frame, left=False)[0].T
                    self.hosted.offer(rows, guests[batch], tile)
                    if abroad is not None:
                        abroad.offer(guests[batch], rows, tile.T)

        points.backend.map(host, self.cells.occupied, "Neighbours")

    def best(self) -> tuple[Array, Array]:
        """Each row's candidates, with -1 for none, and their gaps as the products gave them."""
        backend, xp, length = self.points.backend, self.points.backend.xp, self.hosted.length

        candidates = xp.empty((len(self.points), length), dtype=np.int32)
        half_squares = xp.empty((len(self.points), length))

        def merge(rows: slice) -> None:
            found = xp.concatenate([self.hosted.keys[rows], self._abroad.keys[rows]], axis=1)
            by_column = keys.swap(found)
            by_column.sort(axis=1)
            found = keys.swap(by_column)
            columns = keys.rows_of(found)
            found[:, 1:] = xp.where(columns[:, 1:] == columns[:, :-1], keys.EMPTY, found[:, 1:])
            found.sort(axis=1)
            best = found[:, :length]
            candidates[rows], half_squares[rows] = keys.rows_of(best), keys.values_of(best)

        backend.map(merge, backend.chunks(len(self.points), 8 * length))
        return candidates, half_squares
