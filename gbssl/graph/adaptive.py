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
    backend = backend_of(indices)
    xp = backend.xp
    gaps = xp.where(indices >= 0, gaps, 0)
    reach = xp.maximum(backend.row_peaks(gaps), 1e-290)
    exponents = xp.minimum(gaps / xp.minimum(reach[:, None], reach[indices]), _FAINTEST / _DECAY)
    one_way = xp.exp(exponents.astype(np.float32) * -_DECAY)
    forward, backward = both_ways(from_lists(indices, one_way))
    sums, larger = forward + backward, forward.maximum(backward)  # one pattern, in one order
    smaller = sums.data - larger.data
    return backend.with_data(sums, _ONE_WAY * larger.data + (1 - _ONE_WAY) * smaller)
