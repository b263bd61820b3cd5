"""The default edge weights, with bandwidths taken from the data."""

import numpy as np

from gbssl.backends import Array, Sparse, backend_of
from gbssl.graph.csr import from_lists
from gbssl.graph.lists import NeighborLists, Pending
from gbssl.neighbors import Neighbors

_DECAY = 3  # a row's farthest neighbour weighs exp(-3)
_MOST_DECAY = 12
_ONE_WAY = 0.15  # the share of its weight that an edge keeps if only one end lists it


def adaptive_weights(lists: NeighborLists) -> list[Pending]:
    """Strips of symmetric weights exp(-3 d² / min(b_i, b_j)), with b a row's largest listed d².

    An edge takes the bandwidth of its denser end, so an outlier is tied only weakly to a cluster.
    """
    bandwidths = lists.task(_concatenated, lists.map(_bandwidths))
    strips = zip(lists.parts, lists.spans, strict=True)
    return lists.symmetrized([lists.task(_one_way, *own, bandwidths) for own in strips], _blend)


def _concatenated(parts: list[Array]) -> Array:
    return backend_of(parts[0]).xp.concatenate(parts)


def _bandwidths(found: Neighbors) -> Array:
    (indices, half_squares), backend = found[:2], backend_of(found.indices)
    xp, largest = backend.xp, backend.xp.empty(indices.shape[0])

    def farthest(rows: slice) -> None:
        largest[rows] = backend.row_peaks(xp.where(indices[rows] >= 0, half_squares[rows], 0))

    backend.map(farthest, backend.chunks(*half_squares.shape))
    return xp.maximum(largest, 1e-290)


def _one_way(found: Neighbors, strip: slice, bandwidths: Array) -> Sparse:
    (indices, half_squares), backend = found[:2], backend_of(found.indices)
    xp, own = backend.xp, bandwidths[strip]
    weights = xp.empty(half_squares.shape, dtype=np.float32)

    def weigh(rows: slice) -> None:
        widths = xp.minimum(own[rows, None], bandwidths[indices[rows]])
        ratios = xp.where(indices[rows] >= 0, half_squares[rows], 0) / widths
        ratios = xp.minimum(ratios, _MOST_DECAY / _DECAY).astype(np.float32)
        weights[rows] = xp.exp(ratios * -_DECAY)

    backend.map(weigh, backend.chunks(*half_squares.shape))
    return from_lists(indices, weights, bandwidths.shape[0])


def _blend(forward: Sparse, backward: Sparse) -> Sparse:
    """0.85 min(W, W') + 0.15 max(W, W')."""
    combine = forward.__add__, forward.maximum  # they give one pattern, in one order
    sums, larger = backend_of(forward).map(lambda operation: operation(backward), combine)
    sums.data -= larger.data
    sums.data *= 1 - _ONE_WAY
    larger.data *= _ONE_WAY
    sums.data += larger.data
    return sums
