"""Building a graph from features."""

from typing import Any

import numpy as np

from gbssl._support.stopwatch import timing
from gbssl.backends import Sparse, backend_of
from gbssl.graph.adaptive import adaptive_weights
from gbssl.graph.edges import from_lists, union
from gbssl.graph.graph import Graph, Origin
from gbssl.graph.rbf import rbf_weights
from gbssl.graph.simplex import reconstruction_weights
from gbssl.graph.space import Recipe, Space
from gbssl.inputs import Features
from gbssl.neighbors import Copies, Neighbors, nearest_others, search_distinct, without_self


def build_graph(features: Features, recipe: Recipe) -> Graph:
    """The graph of `features`, on the back end that holds them."""
    if features.shape[0] < 2:
        raise ValueError("X has one row, and a graph needs at least two.")
    space, seconds = Space(features, recipe), dict[str, float]()
    with features.backend.session():
        with timing(seconds, "search"):
            found = _search(space)
        with timing(seconds, "weights"):
            weights = weigh(space, found)
    origin = Origin(found.search, found.recall, seconds)
    directed = recipe.weights == "lnp"
    return Graph(weights, dtype=features.dtype, directed=directed, space=space, origin=origin)


def _search(space: Space) -> Neighbors:
    recipe, xp = space.recipe, space.features.backend.xp
    if not recipe.is_adaptive:
        k = min(recipe.k, len(space.raw) - 1)
        return nearest_others(space.raw, k, recipe.search, recipe.seed)
    if (count := len(space.distinct)) < 2:
        return Neighbors(xp.full((count, 1), -1, dtype=np.int32), xp.full((count, 1), np.inf))
    found = search_distinct(space.points, min(recipe.k + 1, count), recipe.search, recipe.seed)
    return within_max_distance(without_self(found), space.embedding.max_distance)


def within_max_distance(found: Neighbors, max_distance: float) -> Neighbors:
    xp = backend_of(found.indices).xp
    return found._replace(
        indices=xp.where(found.half_squared_distances < max_distance, found.indices, -1)
    )


def weigh(space: Space, found: Neighbors) -> Sparse:
    recipe, dtype, backend = space.recipe, space.features.dtype, space.features.backend
    if recipe.weights == "lnp":
        shares = reconstruction_weights(space.raw, space.raw, found.indices)
        return from_lists(found.indices, shares.astype(dtype)).sorted_indices()
    if recipe.sigma is not None:
        return rbf_weights(
            found.indices, space.raw.distances(found.half_squared_distances), recipe.sigma, dtype
        )
    weights = _with_copies(
        adaptive_weights(found.indices, found.half_squared_distances), space.copies
    )
    return backend.with_data(weights, weights.data.astype(dtype, copy=False))


def _with_copies(distinct: Sparse, copies: Copies) -> Sparse:
    """A graph on all rows, in which each copy hangs from the first row equal to it.

    Searching among copies instead would cut their groups off from the rest.
    """
    if copies.all_distinct:
        return distinct
    backend = backend_of(distinct)
    xp, n = backend.xp, copies.groups.shape[0]
    starts = distinct.indptr[xp.searchsorted(copies.firsts, xp.arange(n + 1))]
    spread = backend.csr(distinct.data, copies.firsts[distinct.indices], starts, (n, n))
    return spread + copy_links(copies, distinct.dtype)


def copy_links(copies: Copies, dtype: Any) -> Sparse:
    xp, n = backend_of(copies.groups).xp, copies.groups.shape[0]
    originals = xp.concatenate([copies.firsts, xp.full(1, -1)])[copies.groups]
    originals = xp.where(originals == xp.arange(n), -1, originals)[:, None]
    return union(from_lists(originals, xp.ones((n, 1), dtype=dtype)))
