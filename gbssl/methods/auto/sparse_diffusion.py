"""Diffusion among very many classes. A row hears of few, so the scores can stay sparse."""

from functools import partial

import numpy as np

from gbssl.backends import Sparse, backend_of
from gbssl.graph import Edges

_ENTRIES_A_ROW = 24  # about how many edges a row has, in sizing chunks


def pruned_series(edges: Edges, sources: Sparse, alpha: float, steps: int, share: float) -> Sparse:
    """Sum of (alpha T)^i B up to `steps`, less the entries under a `share` of their row's best."""
    values = sources = edges.backend.pruned(sources, share)
    factors = (alpha / edges.transition.degrees).astype(np.float32)
    for _ in range(steps):
        strips = edges.blockwise(partial(_step, share), values, sources, factors)
        values = edges.backend.sparse.vstack([part for s in strips for part in s], format="csr")
    return values


def _step(
    share: float, weights: Sparse, rows: slice, values: Sparse, sources: Sparse, factors: np.ndarray
) -> list[Sparse]:
    backend = backend_of(weights)

    def step(part: slice) -> Sparse:
        own, strip = slice(rows.start + part.start, rows.start + part.stop), weights[part]
        data = strip.data.astype(np.float32) * backend.per_entry(strip, factors[own])
        strip = backend.with_data(strip, data)
        return backend.pruned_product(strip, values, sources[own], share, values.shape[1])

    return backend.map(step, backend.chunks(weights.shape[0], _ENTRIES_A_ROW))
