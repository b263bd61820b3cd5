"""All that it takes to search old points for new rows, in a form that a file can hold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gbssl._support import check_indices, stored
from gbssl.backends import Array, backend_of
from gbssl.neighbors.bucket_search import BucketFile, BucketIndex
from gbssl.neighbors.dense import DensePoints
from gbssl.neighbors.exact import Neighbors, exact_search
from gbssl.neighbors.inverted_file import InvertedFile, InvertedFileIndex
from gbssl.neighbors.points import Points
from gbssl.neighbors.sparse import SparsePoints
from gbssl.neighbors.tree import TreeIndex


@stored("index", values="nd", tree_columns="t")
@dataclass(frozen=True, eq=False)
class KeptIndex:
    """The search is exact unless there are `cells` or `buckets`."""

    values: Array
    """(n, d), dense or CSR. With `peak` and `metric`, they make the `Points`."""
    peak: float
    metric: str
    tree_columns: Array | None = None
    cells: InvertedFile | None = None
    buckets: BucketFile | None = None
    is_rounded: bool = False
    """Whether the points lost precision. Queries then lose as much, so that a row finds itself."""

    def check(self) -> None:
        count = self.values.shape[0]
        if self.cells:
            _, _, centres, cell_ids = self.cells.partition
            check_indices(cell_ids, (count,), len(centres))
        if self.buckets:
            self.buckets.check_for(count)

    @cached_property
    def points(self) -> Any:
        is_sparse = backend_of(self.values).sparse.issparse(self.values)
        return (SparsePoints if is_sparse else DensePoints)(self.values, self.peak, self.metric)

    @cached_property
    def searcher(self) -> TreeIndex | InvertedFileIndex | BucketIndex | None:
        if self.cells:
            return InvertedFileIndex(self.points, self.cells)
        if self.buckets:
            index = BucketIndex(self.points)
            index.buckets, index.lists = self.buckets.buckets, Neighbors(self.buckets.lists, None)
            return index
        if self.tree_columns is not None and (build := self.points.backend.kd_tree):
            return TreeIndex(self.points, self.tree_columns, build)
        return None

    def nearest(self, queries: Points, k: int) -> Neighbors:
        """The `k` points nearest to each query, whichever other queries come with it."""
        if self.is_rounded:
            values = queries.own_values().astype(self.values.dtype)
            queries = DensePoints(values, self.peak, self.metric)
        if self.searcher:
            return self.searcher.nearest(queries, k)
        return exact_search(queries, self.points, k)
