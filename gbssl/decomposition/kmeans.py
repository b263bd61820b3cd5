"""Lloyd's k-means."""

import numpy as np

from gbssl.backends import Array, as_dense, backend_of, spans

_REGIONS, _REGION_SHARE = 128, 6


def nearest_centres(rows: Array, centres: Array) -> Array:
    """The position of each dense or sparse row's nearest centre; among very many, a near one.

    A row then picks one of a few regions first, and looks only at the centres around that.
    """
    backend, count = backend_of(centres), centres.shape[0]
    if count <= backend.flat_centres:
        return _nearest(rows, centres)
    xp, regions = backend.xp, kmeans(centres, _REGIONS, np.random.default_rng(0), rounds=5)
    assignments, offsets = _nearest(rows, regions), backend.row_dots(centres, centres) / 2
    order = xp.argsort(assignments.astype(np.int16), stable=True)
    starts = xp.searchsorted(assignments[order], xp.arange(regions.shape[0] + 1))

    def refine(region: int) -> None:
        members = order[starts[region] : starts[region + 1]]
        around = xp.argsort(offsets - centres @ regions[region])[: count // _REGION_SHARE]
        if members.shape[0]:
            assignments[members] = around[_nearest(rows[members], centres[around])]

    backend.map(refine, range(regions.shape[0]))
    return assignments


def _nearest(rows: Array, centres: Array) -> Array:
    backend = backend_of(centres)
    xp = backend.xp
    offsets = xp.einsum("ij,ij->i", centres, centres) / 2
    transposed = xp.ascontiguousarray(centres.T)

    def assign(span: slice) -> Array:
        scores = rows[span] @ transposed
        scores -= offsets
        return scores.argmax(axis=1)

    height = backend.tile_rows**2 // 4 // min(centres.shape[0], backend.tile_rows)
    return xp.concatenate(backend.map(assign, spans(rows.shape[0], height)))


def kmeans(rows: Array, count: int, rng: np.random.Generator, rounds: int) -> Array:
    """At most `count` dense centres, started from random rows. Centres that lose all rows go.

    Dense rows should lie near the origin, since distances come from dot products.
    """
    backend = backend_of(rows)
    xp, n = backend.xp, rows.shape[0]

    centres = as_dense(rows[backend.upload(np.sort(rng.choice(n, min(count, n), replace=False)))])
    ones = xp.ones(n, dtype=rows.dtype)
    for _ in range(rounds):
        assignments = nearest_centres(rows, centres)
        members = backend.csr(ones, assignments, xp.arange(n + 1), (n, centres.shape[0])).T.tocsr()
        sizes = xp.diff(members.indptr)
        used = sizes > 0
        centres = as_dense(members @ rows)[used] / sizes[used].astype(rows.dtype)[:, None]
    return centres
