"""The default edge weights, with bandwidths taken from the data."""

import numpy as np

from gbssl.backends import Array, Sparse, backend_of
from gbssl.graph.edges import both_ways, from_lists

_DECAY = 3  # a row's farthest neighbour weighs exp(-3)
_FAINTEST = 12
_ONE_WAY = 0.15


def adaptive_weights(indices: Array, gaps: Array) -> Sparse:
    """Symmetric weights in (0, 1] from (n, k) lists, nearest first, padded with -1 and infinity.

    `gaps` are proportional to squared distances. An edge takes the bandwidth of its denser end, so
    an outlier hangs weakly from a cluster. A one-way edge counts for a fraction of a mutual one.
    """
    reach = bandwidths(indices, gaps)
    return blend(*both_ways(from_lists(indices, one_way_weights(indices, gaps, reach, reach))))


def bandwidths(indices: Array, gaps: Array) -> Array:
    backend = backend_of(indices)
    return backend.xp.maximum(backend.row_peaks(backend.xp.where(indices >= 0, gaps, 0)), 1e-290)


def one_way_weights(indices: Array, gaps: Array, own: Array, reach: Array) -> Array:
    """For the lists of some rows, given their `own` bandwidths and those of all rows."""
    xp = backend_of(indices).xp
    gaps = xp.where(indices >= 0, gaps, 0)
    exponents = xp.minimum(gaps / xp.minimum(own[:, None], reach[indices]), _FAINTEST / _DECAY)
    return xp.exp(exponents.astype(np.float32) * -_DECAY)


def blend(forward: Sparse, backward: Sparse) -> Sparse:
    """Some rows of the weights, from those of the one-way matrix and of its transpose."""
    backend = backend_of(forward)
    sums, larger = forward + backward, forward.maximum(backward)  # one pattern, in one order
    smaller = sums.data - larger.data
    return backend.with_data(sums, _ONE_WAY * larger.data + (1 - _ONE_WAY) * smaller)
