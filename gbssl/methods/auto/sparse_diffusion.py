"""Diffusion among very many classes. A row hears of few, so the scores can stay sparse."""

from functools import partial

import numpy as np

from gbssl.backends import Sparse, backend_of
from gbssl.graph import Edges

_TERMS_A_ROW = 64  # about what a row's neighbours hold between them, in sizing chunks


def pruned_series(edges: Edges, sources: Sparse, alpha: float, steps: int, share: float) -> Sparse:
    """Sum of (alpha T)^i B up to `steps`, less the entries under a `share` of their row's best."""
    values = sources = _pruned(sources, share)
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
        return _pruned(
            backend.sparse_product(backend.with_data(strip, data), values) + sources[own], share
        )

    return backend.map(step, backend.chunks(weights.shape[0], _TERMS_A_ROW))


def _pruned(matrix: Sparse, share: float) -> Sparse:
    backend = backend_of(matrix)
    xp, peaks = backend.xp, backend.xp.zeros(matrix.shape[0], dtype=matrix.dtype)
    xp.maximum.at(peaks, backend.entry_rows(matrix), matrix.data)
    kept = xp.flatnonzero(matrix.data > backend.per_entry(matrix, share * peaks))
    starts = xp.searchsorted(kept, matrix.indptr.astype(kept.dtype))
    return backend.csr(matrix.data[kept], matrix.indices[kept], starts, matrix.shape)
