"""The default edge weights, with bandwidths taken from the data."""

import numpy as np

from gbssl.backends import Array, Sparse, backend_of
from gbssl.graph.edges import both_ways, from_lists

_DECAY = 3  # a row's farthest neighbour weighs exp(-3)
_FAINTEST = 12
_ONE_WAY = 0.15


def adaptive_weights(indices: Array, half_squares: Array) -> Sparse:
    """Symmetric weights in (0, 1] from (n, k) lists, nearest first, padded with -1 and infinity.

    `gaps` are proportional to squared distances. An edge takes the bandwidth of its denser end, so
    an outlier hangs weakly from a cluster. A one-way edge counts for a fraction of a mutual one.
    """
    reach = bandwidths(indices, half_squares)
    return blend(
        *both_ways(from_lists(indices, one_way_weights(indices, half_squares, reach, reach)))
    )


def bandwidths(indices: Array, half_squares: Array) -> Array:
    backend, xp = backend_of(indices), backend_of(indices).xp
    reach = xp.empty(half_squares.shape[0])

    def farthest(rows: slice) -> None:
        reach[rows] = backend.row_peaks(xp.where(indices[rows] >= 0, half_squares[rows], 0))

    backend.map(farthest, backend.chunks(*half_squares.shape))
    return xp.maximum(reach, 1e-290)


def one_way_weights(indices: Array, half_squares: Array, own: Array, reach: Array) -> Array:
    """For the lists of some rows, given their `own` bandwidths and those of all rows."""
    backend, xp = backend_of(indices), backend_of(indices).xp
    weights = xp.empty(half_squares.shape, dtype=np.float32)

    def weigh(rows: slice) -> None:
        widths = xp.minimum(own[rows, None], reach[indices[rows]])
        ratios = xp.where(indices[rows] >= 0, half_squares[rows], 0) / widths
        weights[rows] = xp.exp(xp.minimum(ratios, _FAINTEST / _DECAY).astype(np.float32) * -_DECAY)

    backend.map(weigh, backend.chunks(*half_squares.shape))
    return weights


def blend(forward: Sparse, backward: Sparse) -> Sparse:
    """Some rows of the weights, from those of the one-way matrix and of its transpose."""
    combine = forward.__add__, forward.maximum  # they give one pattern, in one order
    sums, larger = backend_of(forward).map(lambda operation: operation(backward), combine)
    sums.data -= larger.data
    sums.data *= 1 - _ONE_WAY
    larger.data *= _ONE_WAY
    sums.data += larger.data
    return sums
