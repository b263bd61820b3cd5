"""Exact search that rules most pairs out in a few principal components.

With P the projection on r components and Q = I - P, |x - y|² >= |Px - Py|² + (|Qx| - |Qy|)².
A quick search of nearby cells gives each row a limit; then each cell is
multiplied in full only with the rows that some member's limit lets through.
"""

import numpy as np

from gbssl.backends import Array, backend_of, spans
from gbssl.neighbors.cells import CellSearch, draw_cells
from gbssl.neighbors.dense import DensePoints, rounding_share
from gbssl.neighbors.exact import SPARE, Neighbors, certify
from gbssl.neighbors.shortlist import Shortlist
from gbssl.neighbors.subspace import Sketch, fit_subspace, sketch

_COARSE = 24
_QUICK_MARGIN, _QUICK_PROBES = 0.12, 32
_TRIAL_CELLS = 8
_OVERHEAD = 16  # what looking at an entry of a tile costs, counted in columns of a product


def screened_search(points: DensePoints, k: int, rng: np.random.Generator) -> Neighbors | None:
    """Each point's `k` nearest, itself included; None where screening would not pay."""
    backend, n = points.backend, len(points)
    subspace = fit_subspace(points, min(points.width // 3, 160), rng)
    if subspace.shares[-1] < 0.7:
        return None
    projected = sketch(points, subspace.origin, subspace.basis)
    cells = draw_cells(backend.xp.ascontiguousarray(projected.coordinates[:, :_COARSE]), rng)
    quick = CellSearch(points, cells, k + SPARE)
    quick.widen(_QUICK_MARGIN, _QUICK_PROBES)
    shortlist = Shortlist(backend, n, k + SPARE)
    shortlist.limits = (quick.best()[1][:, -1] * 1.001).astype(np.float32)
    screens = [_Screen(projected, width, points.width) for width in (_COARSE, len(subspace.shares))]

    def complete(cell: int) -> int:
        """Finish one cell's shortlists, and return the cost of that."""
        cost = 0
        for part in spans(cells.members[cell].shape[0], backend.tile_rows):
            rows = cells.members[cell][part]
            columns: Array = None
            for screen in screens:
                cost += rows.shape[0] * (n if columns is None else len(columns)) * screen.cost
                columns = screen.survivors(rows, shortlist.limits[rows], columns)
            frame = points.frame(rows)
            left = points.panel(rows, frame, left=True)
            for batch in spans(columns.shape[0], backend.tile_rows):
                right = points.panel(columns[batch], frame, left=False)
                shortlist.offer(rows, columns[batch], points.bounds(left, right))
            cost += rows.shape[0] * columns.shape[0] * (points.width + 4 * _OVERHEAD)
        return cost

    trial, rest = cells.occupied[:_TRIAL_CELLS], cells.occupied[_TRIAL_CELLS:]
    plain = sum(len(cells.members[cell]) for cell in trial) * n * (points.width / 2 + 2 * _OVERHEAD)
    if sum(backend.map(complete, trial)) > plain:
        return None
    backend.map(complete, rest, "Neighbours")
    shortlist.settle()
    return certify(points, points, shortlist.columns, shortlist.limits, k)


class _Screen:
    """Lower bounds on half squared distances, from the first `width` components."""

    def __init__(self, projected: Sketch, width: int, full_width: int) -> None:
        backend = self.backend = backend_of(projected.squares)
        xp, squares = backend.xp, projected.squares
        coordinates = projected.coordinates[:, :width]
        slack = squares * (4 * rounding_share(full_width, np.float32)) + 1e-30
        left_over = xp.maximum(squares - backend.row_dots(coordinates, coordinates), 0)
        extras = xp.stack([xp.sqrt(left_over + slack), xp.ones_like(slack), squares / 2 - slack], 1)
        self.panel = xp.concatenate([coordinates, extras], axis=1)
        self.cost = width + _OVERHEAD

    def survivors(self, rows: Array, limits: Array, columns: Array | None) -> Array:
        """Those of `columns`, by default all, that may be within the limit of any of `rows`."""
        xp = self.backend.xp
        left = -self.panel[rows]
        left[:, -2] = self.panel[rows, -1] - xp.minimum(limits, 1e30)  # the test is now "<= 0"
        left[:, -1] = 1
        count = self.panel.shape[0] if columns is None else columns.shape[0]
        least = [
            (left @ self.panel[part if columns is None else columns[part]].T).min(axis=0)
            for part in spans(count, self.backend.tile_rows)
        ]
        passed = xp.flatnonzero(xp.concatenate(least) <= 0)
        return passed if columns is None else columns[passed]
