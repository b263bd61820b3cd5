"""The paper's graph: one bandwidth for all edges."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gbssl._support import warn
from gbssl.backends import Array, Sparse, backend_of, to_host
from gbssl.graph.csr import from_lists, maximum
from gbssl.graph.lists import NeighborLists, Pending
from gbssl.neighbors import Neighbors

_SMALLEST = 1e-300
Distances = Callable[[Array], Array]  # from what the lists hold to distances in the user's units


def rbf_weights(
    lists: NeighborLists, distances: Distances, sigma: float, dtype: Any
) -> list[Pending]:
    """Strips of exp(-d² / 2 sigma²) on the union of the lists; in float64 if `dtype` underflows."""
    _check_sigma(lists, distances, sigma)
    one_way = lists.map(partial(_one_way, distances, sigma, dtype, lists.size))
    return lists.symmetrized(one_way, maximum)


def _kernel(indices: Array, distances: Array, sigma: float) -> Array:
    xp = backend_of(indices).xp
    weights = xp.exp((xp.minimum(distances, 40 * sigma) / sigma) ** 2 / -2)
    return xp.where((indices >= 0) & (weights > _SMALLEST), weights, 0)


def _one_way(distances: Distances, sigma: float, dtype: Any, n: int, found: Neighbors) -> Sparse:
    weights = _kernel(found.indices, distances(found.half_squared_distances), sigma)
    least = float(backend_of(weights).xp.where(weights > 0, weights, 1).min())
    fits = least > np.finfo(dtype).tiny
    return from_lists(found.indices, weights.astype(dtype) if fits else weights, n)


def _underflows(distances: Distances, sigma: float, found: Neighbors) -> tuple[int, int, float]:
    """How many rows lose every edge, how many have a neighbour, and the median distance."""
    nearest, half_squares = found.indices[:, 0], found.half_squared_distances
    listing = int((nearest >= 0).sum())
    lost = listing - int((_kernel(nearest, distances(half_squares[:, 0]), sigma) > 0).sum())
    typical = np.median(to_host(distances(half_squares[found.indices >= 0]))) if lost else np.nan
    return lost, listing, typical


def _check_sigma(lists: NeighborLists, distances: Distances, sigma: float) -> None:
    counts = lists.compute(*lists.map(partial(_underflows, distances, sigma)))
    lost, listing, medians = zip(*counts, strict=True)
    if isolated := sum(lost):
        typical = np.nanmedian(medians)
        message = (
            f"sigma={sigma:g} is so small that every weight of {isolated:,} rows underflows to "
            f"zero; neighbours are typically {typical:.3g} apart. Use a sigma near that, or none."
        )
        if 2 * isolated > sum(listing):
            raise ValueError(message)
        warn(message)
