"""The default edge weights, with bandwidths taken from the data."""

import numpy as np

from gbssl.backends import Array, Sparse, backend_of
from gbssl.graph.edges import both_ways, from_lists


def adaptive_weights(indices: Array, gaps: Array) -> Sparse:
    """Symmetric weights in (0, 1] from (n, k) lists, nearest first, padded with -1 and infinity.

    `gaps` are proportional to squared distances. A mutual edge counts twice.
    """
    xp = backend_of(indices).xp
    gaps = xp.where(indices >= 0, gaps, 0)
    farthest = xp.maximum(gaps.max(axis=1), 1e-300)[:, None]
    one_way = xp.exp((gaps / farthest * -4).astype(np.float32)) / 2
    forward, backward = both_ways(from_lists(indices, one_way))
    return forward + backward
