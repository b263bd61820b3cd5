"""Approximate (IVF) search that measures its own recall."""

import math
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from gbssl._support import stored
from gbssl.backends import Array, to_host
from gbssl.decomposition import nearest_centres
from gbssl.neighbors.cells import Cells, CellSearch, draw_cells
from gbssl.neighbors.dense import DensePoints
from gbssl.neighbors.exact import Neighbors, exact_search, measure
from gbssl.neighbors.points import Points
from gbssl.neighbors.recall import Truth, first_with_recall, safe_margin
from gbssl.neighbors.subspace import fit_subspace, sketch

RECALL = 0.98
_TRUSTED = 0.02  # of the spread: a product gives larger distances to about five digits
_ROUTING_WIDTHS = 32, 96
_ROUTING_SHARE = 0.75  # of the variance, for a projection to be good enough to draw cells in
_LEAST_MARGIN = 1e-3
WORTHWHILE = 0.3  # the share of all pairs beyond which the exact search is as fast


@stored("partition", origin="d", basis="dr", centres="cr", cell_ids="n")
class Partition(NamedTuple):
    """k-means cells in the coordinates (x - origin) @ basis."""

    origin: Array
    basis: Array | None
    centres: Array
    cell_ids: Array

    @classmethod
    def of(cls, points: Points, rng: np.random.Generator) -> Partition:
        origin, basis = routing(points, rng)
        cells = draw_cells(sketch(points, origin, basis).coordinates, rng)
        return cls(origin, basis, cells.centres, cells.cell_ids)

    def assign(self, points: Points) -> Array:
        return nearest_centres(sketch(points, self.origin, self.basis).coordinates, self.centres)

    def extended(self, new: Points) -> Partition:
        if not len(new):
            return self
        return self._replace(cell_ids=new.backend.xp.concatenate([self.cell_ids, self.assign(new)]))

    def cells(self, points: DensePoints) -> Cells:
        coordinates = sketch(points, self.origin, self.basis).coordinates
        return Cells(coordinates, self.centres, self.cell_ids)


def approximate_search(
    points: DensePoints, partition: Partition, known: Truth, budget: float = math.inf
) -> Neighbors | None:
    """Each point's nearest, as many as `known` lists; None where exact search would be as fast.

    If the goal would take more pairs than the `budget`, the search settles for a lower recall.
    """
    (sample, truth), cells = known, partition.cells(points)
    k, worthwhile = truth.indices.shape[1], WORTHWHILE * len(points) ** 2
    search = CellSearch(points, cells, k)

    def outcome() -> tuple[tuple[Array, Array], Neighbors]:
        best = search.best()
        return best, measure(points.subset(sample), points, best[0][sample], k)

    def probe(margin: float, n_probe: int) -> tuple[tuple[Array, Array], Neighbors] | None:
        if search.widen(margin, n_probe, min(worthwhile, budget)):
            return outcome()
        while budget < worthwhile and margin > max(search.margin, _LEAST_MARGIN):
            search.widen(margin := 0.9 * margin, n_probe, budget)
        return None

    found = probe_until_recall(probe, cells, search.radii, sample, truth.indices, truth)
    if found is None and budget < worthwhile:
        found = first_with_recall([outcome()], truth, 0)
    return found and Neighbors(*refine(search, *found[0]), "approximate", found[1])


def probe_until_recall[Outcome](
    probe: Callable[[float, int], tuple[Outcome, Neighbors] | None],
    cells: Cells,
    radii: Array,
    sample: Array,
    neighbors: Array,
    truth: Neighbors,
) -> tuple[Outcome, float] | None:
    """The first outcome of `probe(margin, n_probe)` with enough recall, and that recall.

    `probe` also returns what it found for the sample, or None if the search would cost too much.
    `sample` and its true `neighbors`, as rows of `cells`, show which margins are worth trying.
    """
    needed = _needed_margins(cells, radii, sample, neighbors[:, 1:])
    n_probe = _needed_probes(cells, sample, neighbors[:, 1:])
    margins = safe_margin(needed, RECALL), 1.2 * float(needed.max()) + 0.05
    attempts = takewhile(bool, (probe(margin, n_probe) for margin in margins))
    return first_with_recall(filter(None, attempts), truth, RECALL)


def routing(points: Points, rng: np.random.Generator) -> tuple[Array, Array | None]:
    """The origin and basis of the sketch in which cells are drawn."""
    for width in _ROUTING_WIDTHS:
        if 2 * width <= points.width:
            subspace = fit_subspace(points, width, rng)
            if subspace.shares[-1] >= _ROUTING_SHARE:
                return subspace.origin, subspace.basis
    return points.frame(slice(None)), None


def _needed_margins(cells: Cells, radii: Array, sample: Array, neighbors: Array) -> np.ndarray:
    """The margin at which each true pair of the sample is compared."""
    rows = sample[:, None]
    outward = cells.boundary_distances(rows, cells.cell_ids[neighbors]) / radii[rows]
    inward = cells.boundary_distances(neighbors, cells.cell_ids[rows]) / radii[neighbors]
    return to_host(cells.backend.xp.minimum(outward, inward))


def _needed_probes(cells: Cells, sample: Array, neighbors: Array) -> int:
    """How many cells around a row's own hold nearly all the true neighbours."""
    centres, xp = cells.centres, cells.backend.xp
    offsets = cells.backend.row_dots(centres, centres) / 2
    scores = offsets - centres[cells.cell_ids[sample]] @ centres.T
    cell_ids = to_host(xp.take_along_axis(scores, cells.cell_ids[neighbors], axis=1))
    ordered = np.sort(to_host(scores), axis=1)
    ranks = [np.searchsorted(row, wanted) for row, wanted in zip(ordered, cell_ids, strict=True)]
    return max(int(np.quantile(ranks, 0.999)), 48)


def refine(search: CellSearch, candidates: Array, half_squares: Array) -> tuple[Array, Array]:
    """Measure again where a product cancelled, and search again where a list is not full."""
    points, xp, k = search.points, search.points.backend.xp, candidates.shape[1]
    spreads = xp.maximum(search.spreads, points.backend.row_peaks(search.spreads[candidates]))
    half_squares[:, 0] = 0
    rough = xp.flatnonzero(half_squares[:, 1] <= _TRUSTED * spreads + 1e-30)
    if rough.shape[0]:
        candidates[rough], half_squares[rough], *_ = measure(
            points.subset(rough), points, candidates[rough], k
        )
    short = xp.flatnonzero((candidates[:, -1] < 0) & (search.cells.cell_ids >= 0))
    if short.shape[0]:
        candidates[short], half_squares[short], *_ = exact_search(points.subset(short), points, k)
    return candidates, half_squares
