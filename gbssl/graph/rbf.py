"""The paper's graph: one bandwidth for all edges."""

from typing import Any

import numpy as np

from gbssl._support.checks import warn
from gbssl.backends import Array, Sparse, backend_of, to_host
from gbssl.graph.edges import from_lists, union

_SMALLEST = 1e-300


def rbf_weights(indices: Array, distances: Array, sigma: float, dtype: Any) -> Sparse:
    """exp(-d² / 2 sigma²) on the union of the lists; in float64 if `dtype` cannot hold that."""
    weights = one_way_rbf(indices, distances, sigma, dtype)
    check_sigma(indices, distances, weights, sigma)
    return union(from_lists(indices, weights))


def one_way_rbf(indices: Array, distances: Array, sigma: float, dtype: Any) -> Array:
    xp = backend_of(indices).xp
    weights = xp.exp((xp.minimum(distances, 40 * sigma) / sigma) ** 2 / -2)
    weights = xp.where((indices >= 0) & (weights > _SMALLEST), weights, 0)
    fits = float(xp.where(weights > 0, weights, 1).min()) > np.finfo(dtype).tiny
    return weights.astype(dtype) if fits else weights


def check_sigma(indices: Array, distances: Array, weights: Array, sigma: float) -> None:
    listed = indices >= 0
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
