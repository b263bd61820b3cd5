"""From the rows of a space to weighted edges: search, then weigh."""

from dataclasses import dataclass, field
from operator import add
from typing import Any

import numpy as np

from gbssl._support import timing
from gbssl.backends import Array, Sparse, backend_of
from gbssl.graph.adaptive import adaptive_weights
from gbssl.graph.csr import from_lists, union
from gbssl.graph.edges import Edges
from gbssl.graph.lists import NeighborLists, Pending
from gbssl.graph.rbf import rbf_weights
from gbssl.graph.space import Space
from gbssl.neighbors import Copies, Neighbors


@dataclass(frozen=True)
class Origin:
    """How a graph's neighbours were found."""

    search: str | None = None
    recall: float | None = None
    seconds: dict[str, float] = field(default_factory=dict)


def build_edges(space: Space) -> tuple[Edges, Origin]:
    if space.size < 2:
        raise ValueError("X has one row, and a graph needs at least two.")
    seconds: dict[str, float] = {}
    with space.backend.session():
        with timing(seconds, "search"):
            lists = space.search()
        with timing(seconds, "weights"):
            edges = space.edges(lists, _weigh(space, lists))
    return edges, Origin(lists.search, lists.recall, seconds)


def _weigh(space: Space, lists: NeighborLists) -> list[Pending]:
    if space.directed:
        return space.lnp_weights(lists)
    if space.recipe.sigma is not None:
        return rbf_weights(lists, space.distances, space.recipe.sigma, space.dtype)
    if (max_distance := space.transform.max_distance) < np.inf:
        lists = lists._replace(parts=lists.map(_within, max_distance))
    strips, copies = adaptive_weights(lists), space.copies
    if not copies.all_distinct:
        # Searching among copies would cut their groups off, so each is tied to its first row.
        spans, links = lists.spans, _copy_links(copies)
        if lists.size < space.size:  # the lists number only the distinct rows
            strips, spans = [_spread(strips[0], copies.firsts, space.size)], [slice(None)]
        strips = [lists.task(add, s, links[rows]) for s, rows in zip(strips, spans, strict=True)]
    return [lists.task(_as_type, strip, space.dtype) for strip in strips]


def _within(found: Neighbors, max_distance: float) -> Neighbors:
    is_near = found.half_squared_distances < max_distance
    return found._replace(indices=backend_of(is_near).xp.where(is_near, found.indices, -1))


def _spread(weights: Sparse, rows: Array, n: int) -> Sparse:
    """The n x n matrix that has `weights` in these ascending rows and columns."""
    backend = backend_of(weights)
    starts = weights.indptr[backend.xp.searchsorted(rows, backend.xp.arange(n + 1))]
    return backend.csr(weights.data, rows[weights.indices], starts, (n, n))


def _copy_links(copies: Copies) -> Sparse:
    xp, n = backend_of(copies.groups).xp, copies.groups.shape[0]
    originals = xp.concatenate([copies.firsts, xp.full(1, -1)])[copies.groups]
    originals = xp.where(originals == xp.arange(n), -1, originals)[:, None]
    return union(from_lists(originals, xp.ones((n, 1), dtype=np.float32)))


def _as_type(weights: Sparse, dtype: Any) -> Sparse:
    return backend_of(weights).with_data(weights, weights.data.astype(dtype, copy=False))
