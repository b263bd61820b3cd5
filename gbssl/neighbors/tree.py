"""Exact search by k-d tree, for data that varies in few columns. It runs on the host."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gbssl.backends import Array, spans
from gbssl.neighbors.exact import SPARE, Neighbors, certify, is_proved, measure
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


def tree_search(points: Points, columns: Array, k: int, build: Callable[[Array], Any]) -> Neighbors:
    """Distances in some columns bound the true ones from below, which `certify` completes."""
    backend, n = points.backend, len(points)
    chunks = backend.chunks(n, points.width)
    coordinates = np.concatenate(
        backend.map(lambda rows: points.dense(rows, np.float64)[:, columns], chunks)
    )
    tree = build(coordinates)

    def shortlist(rows: Array, length: int) -> tuple[Array, Array]:
        def query(span: slice) -> tuple[Array, Array]:
            distances, indices = tree.query(coordinates[rows[span]], range(1, min(length, n) + 1))
            return indices.astype(np.int32), distances[:, -1] ** 2 / 2 * (1 - 1e-14)

        indices, floors = zip(
            *backend.map(query, spans(len(rows), 4096), "Neighbours"), strict=True
        )
        return np.concatenate(indices), np.concatenate(floors)

    rows = tree.indices  # in the tree's own order, successive queries touch the same memory
    candidates, floors = shortlist(rows, k + SPARE // 2)
    found = measure(points.subset(rows), points, candidates, k)
    doubtful = np.flatnonzero(~is_proved(found, floors))
    if len(doubtful):
        again = certify(points.subset(rows[doubtful]), points, *shortlist(rows[doubtful], 4 * k), k)
        found.indices[doubtful], found.half_squared_distances[doubtful] = again[:2]
    places = np.empty_like(rows)
    places[rows] = np.arange(n)
    return Neighbors(found.indices[places], found.half_squared_distances[places], "tree")
