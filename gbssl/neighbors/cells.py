"""An inverted file (IVF): k-means cells, each probed by the outside rows near its boundary."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from gbssl.backends import Array, backend_of, keys, spans, to_host
from gbssl.decomposition import kmeans, nearest_centres
from gbssl.neighbors.dense import DensePoints, rough_median
from gbssl.neighbors.shortlist import Shortlist
from gbssl.neighbors.stacks import in_stacks, stacked

_TRAINING_ROWS = 16  # for each centre, on top of a base that costs next to nothing
_TRAINING_BASE = 16_384
_TRIAL_CELLS = 24
_PROBES_A_WAVE = 2**24  # bounds the memory for lists of probers


def by_cell(probes: Array, count: int) -> list[Array]:
    """For each of `count` cells its rows in ascending order, from keys of cell << 32 | row."""
    xp = backend_of(probes).xp
    probes.sort()
    starts = to_host(xp.searchsorted(probes, xp.arange(count + 1) << 32)).tolist()
    probes &= 2**32 - 1
    return [probes[start:stop] for start, stop in pairwise(starts)]


def draw_centres(
    coordinates_of: Callable[[np.ndarray], Array], n: int, tile_rows: int, rng: np.random.Generator
) -> Array:
    """Centres for the cells of `n` rows, from a sample of them."""
    count = max(int(min(2.5 * n / tile_rows, 2.2 * math.sqrt(n))), 2)
    size = min(n, _TRAINING_BASE + _TRAINING_ROWS * count)
    training = np.sort(rng.choice(n, size, replace=False))
    centres = kmeans(coordinates_of(training), count, rng, rounds=5)
    # Nearby cells get nearby numbers, so that the rows that probe them are still in the cache.
    regions = nearest_centres(centres, kmeans(centres, 1 + count // 48, rng, rounds=3))
    return centres[backend_of(centres).xp.argsort(regions, stable=True)]


def draw_cells(coordinates: Array, rng: np.random.Generator) -> Cells:
    backend, n = backend_of(coordinates), coordinates.shape[0]
    centres = draw_centres(
        lambda rows: coordinates[backend.upload(rows)], n, backend.tile_rows, rng
    )
    return Cells(coordinates, centres, nearest_centres(coordinates, centres))


class Cells:
    """A partition of points by their nearest centre, in the space of `coordinates`.

    A row assigned to -1 belongs to a cell on another machine, and can only probe.
    """

    def __init__(self, coordinates: Array, centres: Array, cell_ids: Array) -> None:
        backend = self.backend = backend_of(centres)
        self.coordinates, self.centres, self.cell_ids = coordinates, centres, cell_ids
        self.members = by_cell(
            cell_ids << 32 | backend.xp.arange(cell_ids.shape[0]), centres.shape[0]
        )
        self.occupied = [cell for cell, rows in enumerate(self.members) if rows.shape[0]]

    def boundary_distances(self, rows: Array, cells: Array) -> Array:
        """How far each row is from the hyperplane between its own cell and the one in `cells`."""
        dots, xp = self.backend.row_dots, self.backend.xp
        centre = self.centres[self.cell_ids[rows]]
        outward = self.centres[cells] - centre
        apart = xp.sqrt(dots(outward, outward))
        return apart / 2 - dots(self.coordinates[rows] - centre, outward) / xp.maximum(apart, 1e-30)

    def probers(
        self, near: Array, far: Array, n_probe: int, sources: slice = slice(None)
    ) -> list[Array]:
        """For each cell, the outside rows whose distance from its boundary is in (`near`, `far`].

        A row looks only at the `n_probe` cells that lie closest to its own. `sources` selects the
        occupied cells whose rows are considered.
        """
        backend, xp, dots = self.backend, self.backend.xp, self.backend.row_dots
        offsets = dots(self.centres, self.centres) / 2
        occupied, n_probe = self.occupied[sources], min(n_probe, len(self.members) - 1)

        def probes(stack: list[int]) -> Array:
            own = [occupied[position] for position in stack]
            rows, is_padding, _ = stacked([self.members[cell] for cell in own])
            cells = backend.upload(np.array(own))
            centres = self.centres[cells]
            scores = offsets - centres @ self.centres.T
            scores[xp.arange(len(own)), cells] = np.inf
            others = xp.argsort(scores, axis=1, stable=False)[:, :n_probe]
            outward = self.centres[others] - centres[:, None]
            apart = xp.maximum(xp.sqrt(dots(outward, outward)), 1e-30)
            outward /= apart[..., None]
            distances = (centres[:, None] - self.coordinates[rows]) @ outward.swapaxes(1, 2)
            distances += apart[:, None] / 2
            reach = far[rows] if is_padding is None else xp.where(is_padding, -np.inf, far[rows])
            hits = xp.flatnonzero(distances <= reach[..., None])
            places = hits // n_probe
            probers = rows.reshape(-1)[places]
            is_new = distances.reshape(-1)[hits] > near[probers]
            probed = others[places // rows.shape[1], hits - places * n_probe]
            return (probed << 32 | probers)[is_new]

        shapes = [(len(self.members[cell]), n_probe + self.centres.shape[1]) for cell in occupied]
        found = backend.map(probes, in_stacks(shapes, backend.batch * backend.chunk_elements))
        return by_cell(xp.concatenate(found), len(self.members))


class CellSearch:
    """Shortlists from the pairs inside each cell, and between a cell and the rows that probe it.

    A tile serves both of its sides, so a pair is found if either row probes the other's cell.
    That takes a third as many probes as asking each row to find its own neighbours.
    """

    def __init__(
        self, points: DensePoints, cells: Cells, length: int, inner: Shortlist | None = None
    ) -> None:
        """`inner` takes up a search in which the pairs inside each cell have been compared."""
        backend, xp = points.backend, points.backend.xp
        self.points, self.cells = points, cells
        self.spreads = xp.zeros(len(points), dtype=np.float32)
        """|x - origin|² / 2 in each row's cell. Rounding errors are in proportion to it."""
        self.inner = inner or Shortlist(backend, len(points), length)
        if inner is None:
            self._compare(cells.members, None)
        # Two rows may probe each other's cells, so what a row finds by probing is kept apart.
        self._outer = Shortlist(backend, len(points), length)
        self._outer.limits = self.inner.limits
        limits = self.inner.limits
        known = xp.isfinite(limits)
        typical = xp.where(known, limits, 0).sum() / xp.maximum(known.sum(), 1)
        self.radii = xp.sqrt(2 * xp.where(known, limits, typical.astype(np.float32))) + 1e-30
        """How far each row's neighbours are, judged from its own cell."""
        self.margin = -math.inf

    def widen(self, margin: float, n_probe: int, most_pairs: float = math.inf) -> bool:
        """Probe the cells within `margin` times each row's radius, unless that is too costly."""
        cells, near, far = self.cells, self.radii * self.margin, self.radii * margin
        step = max(len(cells.occupied) // _TRIAL_CELLS, 1)
        trial = cells.probers(near, far, n_probe, slice(None, None, step))
        pairs = sum(len(a) * len(b) for a, b in zip(cells.members, trial, strict=True))
        if step * pairs > most_pairs:
            return False
        waves = min(step * sum(map(len, trial)) // _PROBES_A_WAVE + 1, len(cells.occupied))
        for wave in range(waves):
            self.probe(cells.probers(near, far, n_probe, slice(wave, None, waves)))
        self.margin = margin
        return True

    def probe(self, probers: list[Array]) -> None:
        self._compare(probers, self._outer)

    def _compare(self, probers: list[Array], outer: Shortlist | None) -> None:
        backend, size = self.points.backend, self.points.backend.tile_rows
        most = backend.batch * size**2
        jobs = [
            (members[part], probing)
            for members, probing in zip(self.cells.members, probers, strict=True)
            for part in spans(len(members), size)
        ]

        def compare(stack: list[int]) -> None:
            members, probing = zip(*(jobs[position] for position in stack), strict=True)
            rows, row_padding, lengths = stacked(members)
            columns, padding, _ = stacked(probing)
            frames = rough_median(self.points, rows, lengths)
            left, self.spreads[rows] = self._panels(rows, row_padding, frames, left=True)
            width = min(max(most, size**2) // rows.size, 4 * size)
            for batch in spans(columns.shape[1], width if padding is None else columns.shape[1]):
                right, _ = self._panels(columns[:, batch], padding, frames, left=False)
                tiles = left @ right.swapaxes(1, 2)
                self.inner.offer(rows, columns[:, batch], tiles)
                if outer is not None:
                    outer.offer(columns[:, batch], rows, tiles.swapaxes(1, 2))

        border = self.points.width  # the panels take room too
        shapes = [(len(members) + border, len(probing) + border) for members, probing in jobs]
        backend.map(compare, in_stacks(shapes, most), "Neighbours")
        for shortlist in filter(None, [self.inner, outer]):
            shortlist.settle()

    def _panels(
        self, rows: Array, is_padding: Array | None, frames: Array, *, left: bool
    ) -> tuple[Array, Array]:
        """`plain_panel`, with the padding infinitely far from everything."""
        panels, halves = self.points.plain_panel(rows, frames, left=left)
        if is_padding is not None:
            panels[..., -1 - left] = self.points.backend.xp.where(is_padding, np.inf, halves)
        return panels, halves

    def best(self) -> tuple[Array, Array]:
        """Each row's candidates, with -1 for none, and |x - y|² / 2 as the products gave it."""
        backend, xp, length = self.points.backend, self.points.backend.xp, self.inner.length

        candidates = xp.empty((len(self.points), length), dtype=np.int32)
        half_squares = xp.empty((len(self.points), length))

        def merge(rows: slice) -> None:
            found = xp.concatenate([self.inner.keys[rows], self._outer.keys[rows]], axis=1)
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
