"""Neighbour lists in strips of consecutive rows, so that one weighting serves Dask too."""

from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any, NamedTuple

from gbssl.backends import HOST, Array, Sparse
from gbssl.graph.csr import symmetrized
from gbssl.neighbors import Neighbors

type Pending = Any  # what `NeighborLists.task` returns: a value, or Dask's task for one


def _computed(*values: Any) -> tuple[Any, ...]:
    return values


class NeighborLists(NamedTuple):
    """Each row's nearest other rows. On one machine there is one strip, and tasks run at once."""

    parts: list[Pending]
    """The `Neighbors` of each strip."""
    spans: list[slice]
    search: str
    recall: float
    task: Callable[..., Pending] = call
    compute: Callable[..., tuple[Any, ...]] = _computed
    cell_ids: Array = None
    """Each row's cell, if the search drew any. A solve is faster with the rows in their order."""

    @classmethod
    def of(cls, found: Neighbors) -> NeighborLists:
        return cls([found], [slice(0, found.indices.shape[0])], found.search, found.recall)

    @property
    def size(self) -> int:
        return self.spans[-1].stop

    def map(self, function: Callable[..., Any], *arguments: Any) -> list[Pending]:
        """`function(neighbors, *arguments)` for each strip."""
        return [self.task(function, part, *arguments) for part in self.parts]

    def symmetrized(
        self, strips: list[Pending], join: Callable[[Sparse, Sparse], Sparse]
    ) -> list[Pending]:
        """The strips of `join(W, W')`, from those of W."""
        if len(strips) == 1:
            return [self.task(symmetrized, strips[0], join)]
        return [
            self.task(partial(_joined, join), own, [self.task(_columns, s, rows) for s in strips])
            for own, rows in zip(strips, self.spans, strict=True)
        ]


def _columns(strip: Sparse, columns: slice) -> Sparse:
    return strip[:, columns]


def _joined(join: Callable[[Sparse, Sparse], Sparse], own: Sparse, others: list[Sparse]) -> Sparse:
    return join(own.sorted_indices(), HOST.sparse.vstack(others, format="csr").T.tocsr())
