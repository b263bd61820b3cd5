"""Lloyd's k-means."""

import numpy as np

from gbssl.backends import Array, backend_of, spans


def nearest_centres(rows: Array, centres: Array) -> Array:
    """The position of each dense or sparse row's nearest centre."""
    backend = backend_of(centres)
    xp = backend.xp
    offsets = xp.einsum("ij,ij->i", centres, centres) / 2
    transposed = xp.ascontiguousarray(centres.T)

    def assign(span: slice) -> Array:
        closeness = rows[span] @ transposed
        closeness -= offsets
        return closeness.argmax(axis=1)

    height = backend.tile_rows**2 // 4 // min(centres.shape[0], backend.tile_rows)
    return xp.concatenate(backend.map(assign, spans(rows.shape[0], height)))


def kmeans(rows: Array, count: int, rng: np.random.Generator, rounds: int) -> Array:
    """At most `count` dense centres, started from random rows. Centres that lose all rows go.

    Dense rows should lie near the origin, since distances come from dot products.
    """
    backend = backend_of(rows)
    xp, n = backend.xp, rows.shape[0]

    def dense(block: Array) -> Array:
        return block.toarray() if backend.sparse.issparse(block) else block

    centres = dense(rows[backend.upload(np.sort(rng.choice(n, min(count, n), replace=False)))])
    ones = xp.ones(n, dtype=rows.dtype)
    for _ in range(rounds):
        owners = nearest_centres(rows, centres)
        members = backend.csr(ones, owners, xp.arange(n + 1), (n, centres.shape[0])).T.tocsr()
        sizes = xp.diff(members.indptr)
        used = sizes > 0
        centres = dense(members @ rows)[used] / sizes[used].astype(rows.dtype)[:, None]
    return centres
