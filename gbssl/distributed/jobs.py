"""What `knn_graph`, `propagate` and `knn` do with features in row blocks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from dask.delayed import Delayed

from gbssl._support.stopwatch import timing
from gbssl.backends import HOST, Array
from gbssl.distributed.blocks import Blocks
from gbssl.distributed.cluster import task
from gbssl.distributed.graph import EDGES_A_NEIGHBOR, BlockGraph, solves_on_one_worker
from gbssl.distributed.search import Strips, nearest_among, nearest_others
from gbssl.distributed.space import BlockSpace
from gbssl.distributed.weights import weigh
from gbssl.graph import Graph, Recipe
from gbssl.graph.graph import Origin
from gbssl.inputs import Features
from gbssl.neighbors import Neighbors


def build_graph(features: Features, recipe: Recipe) -> BlockGraph:
    if (n := features.shape[0]) < 2:
        raise ValueError("X has one row, and a graph needs at least two.")
    space, seconds = BlockSpace(features, recipe), dict[str, float]()
    with HOST.session():
        with timing(seconds, "search"):
            if recipe.is_adaptive:
                found = nearest_among(space.points, space.copies.firsts, n, recipe)
            else:
                found = nearest_others(space.raw, space.copies, recipe)
        with timing(seconds, "weights"):
            strips = _in_strips(features.values, found, weigh(space, found), n, features.dtype)
    row_bytes = int(EDGES_A_NEIGHBOR * min(recipe.k, n) * (4 + features.dtype.itemsize))
    strips = replace(strips, row_bytes=row_bytes, is_kept=True)
    return BlockGraph(strips, space, Origin(found.search, found.recall, seconds))


def graph_for_solving(features: Features, recipe: Recipe, classes: int, solver: str) -> Graph:
    """The place of the solve is settled first, so that a solver it rules out fails at once."""
    whole = solves_on_one_worker(features.shape[0], recipe.k, classes, solver)
    return build_graph(features, recipe).placed(features.values.backend, whole)


def knn(features: Features, recipe: Recipe) -> tuple[Array, Array]:
    space, k = BlockSpace(features, recipe), min(recipe.k, features.shape[0] - 1)
    with HOST.session():
        found = nearest_others(space.raw, space.copies, recipe)

    def table(read: Callable[[Neighbors], np.ndarray], dtype: Any) -> Array:
        parts = [task(read, part) for part in found.parts]
        return _in_strips(features.values, found, parts, k, dtype).delivered()

    distances = partial(_distances, space.raw.specimen.distances, features.dtype)
    return table(_indices, np.int64), table(distances, features.dtype)


def _indices(found: Neighbors) -> np.ndarray:
    return found.indices.astype(np.int64)


def _distances(convert: Callable[[Array], Array], dtype: np.dtype, found: Neighbors) -> np.ndarray:
    return convert(found.half_squared_distances).astype(dtype)


def _in_strips(like: Blocks, found: Strips, parts: list[Delayed], width: int, dtype: Any) -> Blocks:
    starts = np.array([0, *(rows.stop for rows in found.spans)])
    return replace(like, starts=starts).with_parts(parts, width, dtype)
