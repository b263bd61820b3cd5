"""The space of a graph whose features stay on the workers."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from dask.delayed import Delayed

from gbssl.backends import Array
from gbssl.distributed.blocks import BlockFeatures, Blocks
from gbssl.distributed.cluster import keep
from gbssl.distributed.edges import EDGES_A_NEIGHBOR, BlockEdges, solves_on_one_worker
from gbssl.distributed.exact import nearest_to
from gbssl.distributed.lnp import lnp_strips
from gbssl.distributed.points import BlockPoints
from gbssl.distributed.search import nearest_among, nearest_others
from gbssl.graph import Edges, NeighborLists, Space
from gbssl.neighbors import Index, KeptIndex, Neighbors, Points

_MOST_ROWS = 2**31 - 1  # neighbours are numbered in int32


class BlockSpace(Space):
    features: BlockFeatures

    @cached_property
    def raw(self) -> BlockPoints:
        if (n := self.size) > _MOST_ROWS:
            raise ValueError(f"X has {n:,} rows, and a graph can have at most {_MOST_ROWS:,}.")
        return BlockPoints(self.features.blocks, self.features.peak, self.recipe.metric)

    def _transformed(self, rows: BlockPoints) -> BlockPoints:
        return rows.mapped(self.transform.apply)

    def nearest(self, located: Points, k: int) -> Neighbors:
        return nearest_to(located, self.points, k)

    @property
    def kept_index(self) -> KeptIndex:
        points = self.points.gather(np.arange(len(self.points)))
        return Index(points, self.recipe.k + 1, "exact", self.recipe.seed).kept(is_centred=False)

    def search(self) -> NeighborLists:
        if self.recipe.is_adaptive:
            return nearest_among(self.points, self.copies.firsts, self.size, self.recipe)
        return nearest_others(self.raw, self.equal_rows, self.recipe)

    def knn(self) -> tuple[Array, Array]:
        lists = nearest_others(self.raw, self.equal_rows, self.recipe)
        k = min(self.recipe.k, self.size - 1)
        indices = self._strips(lists, lists.map(_indices), k, np.int64).delivered()
        distances = lists.map(_distances, self.distances, self.dtype)
        return indices, self._strips(lists, distances, k, self.dtype).delivered()

    def lnp_weights(self, lists: NeighborLists) -> list[Delayed]:
        return lnp_strips(self.raw, lists, self.recipe.k, self.dtype)

    def edges(self, lists: NeighborLists, weights: list[Delayed]) -> Edges:
        k = min(self.recipe.k, self.size)
        row_bytes = int(EDGES_A_NEIGHBOR * k * (4 + self.dtype.itemsize))
        strips = self._strips(lists, keep(weights), self.size, self.dtype)
        strips = replace(strips, row_bytes=row_bytes, is_kept=True)
        return BlockEdges(strips, self.directed, k, groups=lists.cell_ids)

    def check_solver(self, classes: int, solver: str) -> None:
        solves_on_one_worker(self.size, self.recipe.k, classes, solver)

    def _strips(self, lists: NeighborLists, parts: list[Delayed], width: int, dtype: Any) -> Blocks:
        starts = np.array([0, *(rows.stop for rows in lists.spans)])
        return replace(self.raw.blocks, starts=starts).with_parts(parts, width, dtype)


def _indices(found: Neighbors) -> np.ndarray:
    return found.indices.astype(np.int64)


def _distances(found: Neighbors, convert: Callable[[Array], Array], dtype: np.dtype) -> np.ndarray:
    return convert(found.half_squared_distances).astype(dtype)
