"""Choosing a search, and turning its answer into each row's nearest other rows."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gbssl.backends import Array, backend_of
from gbssl.inputs import Features
from gbssl.neighbors.approximate import WORTHWHILE, Partition, approximate_search
from gbssl.neighbors.bucket_search import BucketFile, BucketIndex
from gbssl.neighbors.dense import DensePoints
from gbssl.neighbors.duplicates import find_copies, with_copies
from gbssl.neighbors.exact import Neighbors, exact_search
from gbssl.neighbors.inverted_file import InvertedFileIndex
from gbssl.neighbors.kept import KeptIndex
from gbssl.neighbors.points import Points, Rows
from gbssl.neighbors.recall import Truth, recall_of
from gbssl.neighbors.reverse import with_reversed
from gbssl.neighbors.screened import screened_search
from gbssl.neighbors.sparse import SparsePoints
from gbssl.neighbors.tree import TreeIndex, tree_columns

METRICS = "euclidean", "cosine"
SEARCHES = "auto", "exact", "approximate"
BOUNDED = "bounded"
"""As "auto", but in near-linear time even where that costs recall. It suits the default graph."""
_PAIRS_A_ROW = 200  # times the fourth root of n: a third more than 12 hidden dimensions need
_FEW_ROWS = 4096
_CHEAP_ROWS = 8192  # however wide: merely to prepare cells would cost half of all pairs
_SPARSE_PAIR = 100  # as a cost: buckets begin at 32,000 rows, where they are clearly faster
_NARROW = 32  # sparse rows this short take less room as dense ones


def as_points(features: Features, metric: str) -> Points:
    is_narrow = features.is_sparse and features.shape[1] <= _NARROW
    values = features.values.toarray() if is_narrow else features.values
    return points_of(values, features.peak, metric)


def points_of(values: Array, peak: float = 1.0, metric: str = "euclidean") -> Points:
    """The rows of a dense or CSR matrix whose largest magnitude is about `peak`."""
    kind = SparsePoints if backend_of(values).sparse.issparse(values) else DensePoints
    return kind(values, peak, metric)


def _check_affordable(points: Points, k: int) -> None:
    work = f"{k:,} neighbours of {len(points):,} rows"
    points.backend.require_memory(64 * len(points) * k, work, "Use a smaller k.")


def are_few(rows: int, k: int) -> bool:
    """Whether no search can do better than to compare all pairs."""
    return rows < max(_FEW_ROWS, 64 * k)


def all_pairs_cost(points: Rows) -> float:
    return len(points) ** 2 * (_SPARSE_PAIR if points.is_sparse else points.width + 100)


def is_cheap(points: Rows, flops: float) -> bool:
    """Whether to compare all pairs is too little work to be worth avoiding."""
    return len(points) <= _CHEAP_ROWS or all_pairs_cost(points) <= flops


class Index:
    """Searches distinct points by the fastest path that `search` allows, and keeps what it builds.

    `k` counts a point itself. Each part is built on first use, and depends only on the arguments.
    """

    def __init__(self, points: Points, k: int, search: str, seed: int) -> None:
        self.points, self.k, self.search, self.seed = points, k, search, seed
        self._lists: Neighbors | None = None
        """What `others` found, with float32 distances; inherited ones cover the first rows."""
        self._joined: Neighbors | None = None
        """The lists of an earlier `BucketIndex`."""
        self._is_cheap = is_cheap(points, points.backend.cheap_flops)
        self._is_plain = are_few(len(points), k)
        is_wanted = search == "approximate" or (search != "exact" and not self._is_cheap)
        self._may_approximate = is_wanted and not self._is_plain

    @property
    def _budget(self) -> float:
        """In pairs. Where it binds, many rows are about as near as a row's last neighbour."""
        n, cheap = len(self.points), self.points.backend.cheap_flops / all_pairs_cost(self.points)
        pairs = max(_PAIRS_A_ROW * n**1.25, WORTHWHILE * cheap * n * n)
        return pairs if self.search == BOUNDED else np.inf

    def _rng(self, stream: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream])

    @cached_property
    def tree(self) -> TreeIndex | None:
        build = self.points.backend.kd_tree
        if self._is_plain or self.points.is_sparse or build is None:
            return None
        columns = tree_columns(self.points, self.k, self._rng())
        return None if columns is None else TreeIndex(self.points, columns, build)

    @cached_property
    def _truth(self) -> Truth:
        return Truth.of(self.points, self.k, self._rng(1))

    @cached_property
    def _partition(self) -> Partition:
        return Partition.of(self.points, self._rng())

    @property
    def cell_ids(self) -> Array | None:
        """Each point's cell, if the search drew any. Nearby cells have nearby numbers."""
        return (partition := vars(self).get("_partition")) and partition.cell_ids

    def inherit(self, earlier: Index) -> None:
        """Take up the work of an index on the first of these points, if they are most of them."""
        count = len(earlier.points)
        if self.search == "exact" or are_few(count, self.k) or 3 * count < 2 * len(self.points):
            return
        if buckets := vars(earlier).get("buckets"):
            self._joined = buckets.lists
        else:
            self._lists = earlier._lists
        if partition := vars(earlier).get("_partition"):
            self._partition = partition.extended(self._from(count))

    def _from(self, start: int) -> Points:
        return self.points.subset(self.points.backend.xp.arange(start, len(self.points)))

    @cached_property
    def inverted_file(self) -> InvertedFileIndex | None:
        return self._cells_of(self.points) if self._suits_cells else None

    @property
    def _suits_cells(self) -> bool:
        return self._may_approximate and not self.points.is_sparse and not self.tree

    def _cells_of(self, points: Any) -> InvertedFileIndex:
        return InvertedFileIndex.fit(points, self._partition, self._truth)

    def kept(self, is_centred: bool) -> KeptIndex:
        """Float32 is precise enough for an approximate search of points around the origin."""
        points, values = self.points, self.points.own_values()
        kept = KeptIndex(values, points.peak, points.metric)
        searcher: Any = None
        if self.tree:
            kept, searcher = replace(kept, tree_columns=self.tree.columns), self.tree
        elif buckets := self.buckets:
            file = BucketFile(buckets.buckets, buckets.lists.indices)
            kept, searcher = replace(kept, buckets=file), buckets
        elif self._suits_cells:
            if is_centred and values.dtype == np.float64:
                kept = replace(kept, values=values.astype(np.float32), is_rounded=True)
            searcher = self._cells_of(kept.points) if kept.is_rounded else self.inverted_file
            kept = replace(kept, cells=searcher.file)
        vars(kept)["searcher"] = searcher
        return kept

    @cached_property
    def buckets(self) -> BucketIndex | None:
        points = self.points
        if not (self._may_approximate and points.is_sparse):
            return None
        # Exact search costs a row in proportion to n, and buckets in proportion to their effort.
        most_effort = (all_pairs_cost(points) / points.backend.cheap_flops) ** 0.5
        if index := BucketIndex.fit(points, self._truth, most_effort, self._rng()):
            index.join(self._truth, self._joined)
        return index

    def among(self) -> Neighbors:
        """Each point's `k` nearest."""
        points, k, found = self.points, self.k, None
        _check_affordable(points, k - 1)
        if self.tree:
            return self.tree.among(k)
        if self.buckets:
            return self.buckets.lists
        if isinstance(points, DensePoints) and not self._is_plain:
            if self._may_approximate:
                found = approximate_search(points, self._partition, self._truth, self._budget)
            elif not self._is_cheap and points.width >= points.backend.screened_width:
                found = screened_search(points, k, self._rng())
        return found or exact_search(points, points, k)

    def others(self) -> Neighbors:
        """Each point's `k - 1` nearest other points."""
        found = without_self(self.among()) if self._lists is None else self._grown(self._lists)
        self._lists = found.with_lists(found[0], found[1].astype(np.float32))
        return found

    def _grown(self, old: Neighbors) -> Neighbors:
        """An old row considers only new ones that list it, so it may miss a one-way neighbour."""
        if (count := old.indices.shape[0]) == len(self.points):
            return old.with_lists(old[0], old[1].astype(np.float64))
        new = without_self(self.nearest(self._from(count), self.k), count)
        found, (rows, truth) = with_reversed(old.followed_by(new), count), self._truth
        return found._replace(search="approximate", recall=recall_of(found.of(rows), truth))

    def nearest(self, queries: Points, k: int) -> Neighbors:
        """The `k` points nearest to each query, whichever other queries come with it."""
        if index := self.tree or self.inverted_file or self.buckets:
            return index.nearest(queries, k)
        return exact_search(queries, self.points, k)


def search_distinct(points: Points, k: int, search: str, seed: int) -> Neighbors:
    """Each point's `k` nearest, itself included."""
    return Index(points, k, search, seed).among()


def nearest_others(points: Points, k: int, search: str, seed: int) -> Neighbors:
    """Each point's `k` nearest other points. Where there are none, the index is -1."""
    _check_affordable(points, k)
    xp, copies = points.backend.xp, find_copies(points)
    if copies.all_distinct:
        return without_self(search_distinct(points, k + 1, search, seed))
    n, count = len(points), copies.firsts.shape[0]
    usable = xp.flatnonzero(copies.groups >= 0)
    indices, half_squares = xp.full((n, k + 1), -1, dtype=np.int32), xp.full((n, k + 1), np.inf)
    found = Neighbors(indices, half_squares)
    if count:
        width = min(k + 1, usable.shape[0])
        found = search_distinct(points.subset(copies.firsts), min(k + 1, count), search, seed)
        found = with_copies(found, copies, width)
        groups = copies.groups[usable]
        indices[usable, :width] = found.indices[groups]
        half_squares[usable, :width] = found.half_squared_distances[groups]
    return without_self(found.with_lists(indices, half_squares))


def without_self(found: Neighbors, start: int = 0) -> Neighbors:
    """Drop each row from its own list, or the last entry if earlier copies pushed it out."""
    xp = backend_of(found.indices).xp
    is_self = found.indices == start + xp.arange(found.indices.shape[0])[:, None]
    if bool(is_self[:, 0].all()):
        return found.with_lists(found.indices[:, 1:], found.half_squared_distances[:, 1:])
    passed = is_self.cumsum(axis=1)[:, :-1] > 0
    return found.with_lists(*(xp.where(passed, table[:, 1:], table[:, :-1]) for table in found[:2]))
