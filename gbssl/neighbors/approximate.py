"""Approximate search that measures its own recall."""

import math

import numpy as np

from gbssl.backends import Array, to_host
from gbssl.neighbors.cells import Cells, CellSearch, draw_cells
from gbssl.neighbors.dense import DensePoints
from gbssl.neighbors.exact import Neighbors, exact_search, measure
from gbssl.neighbors.points import Points
from gbssl.neighbors.sketch import fit_subspace, sample_rows, sketch

RECALL = 0.98
SAMPLE_ROWS = 320
_TRUSTED = 0.02  # of the spread: a product gives larger gaps to about five digits
_ROUTING_WIDTHS = 32, 96
_ROUTING_SHARE = 0.75  # of the variance, for a projection to be good enough to draw cells in
WORTHWHILE = 0.3  # the share of all pairs beyond which the exact search is as fast


def approximate_search(points: DensePoints, k: int, rng: np.random.Generator) -> Neighbors | None:
    """Each point's `k` nearest, itself included; None where exact search would be as fast.

    The true neighbours of a sample of rows show how far over the walls of their cells rows must
    look, and then what share of the true neighbours was found.
    """
    n = len(points)
    sample = sample_rows(points, SAMPLE_ROWS, rng)
    truth = exact_search(points.subset(sample), points, k)
    cells = draw_cells(sketch(points, *routing(points, rng)).coordinates, rng)
    search = CellSearch(points, cells, k)
    reaches, fan = calibrate(cells, search.radii, sample, truth.indices[:, 1:])
    for reach in reaches:
        if not search.widen(reach, fan, WORTHWHILE * n * n):
            break
        candidates, half_squares = search.best()
        checked = measure(points.subset(sample), points, candidates[sample], k)
        # A row as near as the true k-th neighbour is as good as that one.
        recall = float(
            (checked.half_squared_distances[:, 1:] <= truth.half_squared_distances[:, -1:]).mean()
        )
        if recall >= RECALL:
            return Neighbors(*tidied(search, candidates, half_squares), "approximate", recall)
    return None


def routing(points: Points, rng: np.random.Generator) -> tuple[Array, Array | None]:
    """The origin and basis of the sketch in which cells are drawn."""
    for width in _ROUTING_WIDTHS:
        if 2 * width <= points.width:
            subspace = fit_subspace(points, width, rng)
            if subspace.shares[-1] >= _ROUTING_SHARE:
                return subspace.origin, subspace.basis
    return points.frame(slice(None)), None


def calibrate(
    cells: Cells, radii: Array, sample: Array, neighbors: Array
) -> tuple[list[float], int]:
    """The reaches to try in turn and the fan, from a sample of rows and their true neighbours."""
    needed = _needed_reach(cells, radii, sample, neighbors)
    reaches = [_safe_reach(needed), 1.2 * float(needed.max()) + 0.05]
    return reaches, _needed_fan(cells, sample, neighbors)


def _needed_reach(cells: Cells, radii: Array, sample: Array, neighbors: Array) -> np.ndarray:
    """The reach at which each true pair of the sample is compared."""
    rows = sample[:, None]
    outward = cells.wall_distances(rows, cells.homes[neighbors]) / radii[rows]
    inward = cells.wall_distances(neighbors, cells.homes[rows]) / radii[neighbors]
    return to_host(cells.backend.xp.minimum(outward, inward))


def _needed_fan(cells: Cells, sample: Array, neighbors: Array) -> int:
    """How many cells around a row's own hold nearly all the true neighbours."""
    centres, xp = cells.centres, cells.backend.xp
    offsets = cells.backend.row_dots(centres, centres) / 2
    remoteness = offsets - centres[cells.homes[sample]] @ centres.T
    homes = to_host(xp.take_along_axis(remoteness, cells.homes[neighbors], axis=1))
    ordered = np.sort(to_host(remoteness), axis=1)
    ranks = [np.searchsorted(row, wanted) for row, wanted in zip(ordered, homes, strict=True)]
    return max(int(np.quantile(ranks, 0.999)), 48)


def _safe_reach(needed: np.ndarray) -> float:
    """The least reach whose recall on the sample clears the goal by three standard errors."""
    for reach in np.quantile(needed, np.linspace(RECALL + 0.004, 1, 33)):
        recalls = (needed <= reach).mean(axis=1)
        if recalls.mean() - 3 * recalls.std() / math.sqrt(len(recalls)) >= RECALL:
            break
    return float(reach) + 1e-3


def tidied(search: CellSearch, candidates: Array, half_squares: Array) -> tuple[Array, Array]:
    """Measure again where a product cancelled, and search again where a list is not full."""
    points, xp, k = search.points, search.points.backend.xp, candidates.shape[1]
    spreads = xp.maximum(search.spreads, points.backend.row_peaks(search.spreads[candidates]))
    half_squares[:, 0] = 0
    rough = xp.flatnonzero(half_squares[:, 1] <= _TRUSTED * spreads + 1e-30)
    if rough.shape[0]:
        candidates[rough], half_squares[rough], *_ = measure(
            points.subset(rough), points, candidates[rough], k
        )
    short = xp.flatnonzero((candidates[:, -1] < 0) & (search.cells.homes >= 0))
    if short.shape[0]:
        candidates[short], half_squares[short], *_ = exact_search(points.subset(short), points, k)
    return candidates, half_squares
