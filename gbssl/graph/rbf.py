"""The paper's graph: one bandwidth for all edges."""

from typing import Any

import numpy as np

from gbssl._support.checks import warn
from gbssl.backends import Array, Sparse, backend_of, to_host
from gbssl.graph.edges import from_lists, union

_SMALLEST = 1e-300


def rbf_weights(indices: Array, distances: Array, sigma: float, dtype: Any) -> Sparse:
    """exp(-d² / 2 sigma²) on the union of the lists; in float64 if `dtype` cannot hold that."""
    xp = backend_of(indices).xp
    weights = xp.exp((xp.minimum(distances, 40 * sigma) / sigma) ** 2 / -2)
    listed = indices >= 0
    weights = xp.where(listed & (weights > _SMALLEST), weights, 0)
    connectable = listed.any(axis=1)
    if stranded := int((connectable & (weights.max(axis=1) == 0)).sum()):
        typical = np.median(to_host(distances[listed]))
        message = (
            f"sigma={sigma:g} is so small that every weight of {stranded:,} rows underflows to "
            f"zero; neighbours are typically {typical:.3g} apart. Use a sigma near that, or none."
        )
        if 2 * stranded > int(connectable.sum()):
            raise ValueError(message)
        warn(message)
    if float(xp.where(weights > 0, weights, 1).min()) > np.finfo(dtype).tiny:
        weights = weights.astype(dtype)
    return union(from_lists(indices, weights))
