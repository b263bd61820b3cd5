"""Exact search by k-d tree, for data that varies in few columns. It runs on the host."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gbssl.backends import Array, spans
from gbssl.neighbors.exact import Neighbors, certify, is_proved, measure
from gbssl.neighbors.points import Points

_MOST_COLUMNS = 16
_MOST_DIMENSIONS = 6


def tree_columns(points: Points, k: int, rng: np.random.Generator) -> Array | None:
    """The columns on which a tree would work well, if there are such."""
    sample = points.dense(np.sort(rng.choice(len(points), 512, replace=False)), np.float64)
    variances = sample.var(axis=0)
    order = np.argsort(-variances)
    left_over = variances.sum() - np.cumsum(variances[order])
    dimensions = 1 + int((left_over > 0.02 * variances.sum()).sum())
    # Columns may be left out if together they add little to the distance between neighbours.
    spacing = variances.sum() * (k / len(points)) ** (2 / max(dimensions, 2))
    needed = 1 + np.count_nonzero(left_over > 0.002 * spacing)
    if dimensions > _MOST_DIMENSIONS or needed > _MOST_COLUMNS:
        return None
    return order if points.width <= _MOST_DIMENSIONS else order[:needed]


class TreeIndex:
    """Distances in some columns bound the true ones from below, which `certify` completes."""

    def __init__(self, points: Points, columns: Array, build: Callable[[Array], Any]) -> None:
        self.points, self.columns = points, columns
        self.tree = build(self._coordinates(points))

    def _coordinates(self, points: Points) -> Array:
        def select(rows: slice) -> Array:
            return points.dense(rows, np.float64)[:, self.columns]

        backend = points.backend
        return np.concatenate(backend.map(select, backend.chunks(len(points), points.width)))

    def _shortlist(self, queries: Points, length: int) -> tuple[Array, Array]:
        coordinates, ranks = self._coordinates(queries), range(1, min(length, self.tree.n) + 1)

        def query(span: slice) -> tuple[Array, Array]:
            distances, indices = self.tree.query(coordinates[span], ranks)
            return indices.astype(np.int32), distances[:, -1] ** 2 / 2 * (1 - 1e-14)

        parts = queries.backend.map(query, spans(len(queries), 4096), "Neighbours")
        indices, floors = zip(*parts, strict=True)
        return np.concatenate(indices), np.concatenate(floors)

    def _usual_length(self, k: int) -> int:
        """The shortlist that proves most rows complete: longer where whole numbers make ties."""
        sample = self.points.subset(self.tree.indices[:: self.tree.n // 256 + 1])
        distances, indices = self.tree.query(self._coordinates(sample), 3 * k)
        last = measure(sample, self.points, indices, k).half_squared_distances[:, -1:]
        return int(np.quantile((distances**2 / 2 <= last * (1 + 1e-9)).sum(axis=1), 0.95)) + 1

    def nearest(self, queries: Points, k: int, length: int = 0) -> Neighbors:
        candidates, floors = self._shortlist(queries, max(length, k + 1))
        found = measure(queries, self.points, candidates, k)
        if len(rows := np.flatnonzero(~is_proved(found, floors))):
            doubtful = queries.subset(rows)
            again = certify(doubtful, self.points, *self._shortlist(doubtful, 4 * k), k)
            found.indices[rows], found.half_squared_distances[rows] = again[:2]
        return found._replace(search="tree")

    def among(self, k: int) -> Neighbors:
        rows = self.tree.indices  # in the tree's order, successive queries touch the same memory
        found = self.nearest(self.points.subset(rows), k, self._usual_length(k))
        places = np.empty_like(rows)
        places[rows] = np.arange(len(rows))
        return found.of(places)
