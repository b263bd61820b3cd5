"""The convex combination of some neighbours that best rebuilds each row."""

from typing import Any

import numpy as np

from gbssl.backends import Array, Sparse, backend_of, move, spans
from gbssl.graph.csr import from_lists
from gbssl.neighbors import Points

RIDGE = 1e-6  # of the mean squared distance; it decides among equally good combinations
_GREEDY_ROUNDS = 10


def _reconstruction_weights(queries: Points, base: Points, indices: Array) -> Array:
    """(n, k) weights, non-negative and summing to 1, on each query's neighbours in `base`."""
    backend, xp, k = base.backend, base.backend.xp, indices.shape[1]
    backend.require_memory(
        200 * k * k, f"Rebuilding rows from {k:,} neighbours", "Use a smaller k."
    )
    rows = xp.arange(len(queries))

    def solve(span: slice) -> Array:
        own, listed = rows[span], indices[span] >= 0
        columns = xp.where(listed, indices[span], 0)
        parts = backend.chunks(own.shape[0], k * base.row_cost)
        grams = xp.concatenate([queries.local_grams(own[p], base, columns[p]) for p in parts])
        shares = minimise_on_simplex(grams, listed)
        return (
            _exact_in_float32(shares) if base.values.dtype in (np.float16, np.float32) else shares
        )

    size = backend.chunk_elements // (k * k)
    return xp.concatenate(backend.map(solve, spans(len(queries), size), "Weights"))


def lnp_weights(
    queries: Points, base: Points, places: Array, indices: Array, n: int, dtype: Any
) -> Sparse:
    """The queries' rows of LNP's matrix. Their neighbours, `indices`, lie at `places` in `base`."""
    shares = move(_reconstruction_weights(queries, base, places), backend_of(indices))
    return from_lists(indices, shares.astype(dtype), n).sorted_indices()


def _exact_in_float32(shares: Array) -> Array:
    """Multiples of 2^-24, so that a row still sums to exactly 1 once it is stored."""
    running = (shares.cumsum(axis=1) * 2**24).round() / 2**24
    shares[:, :1], shares[:, 1:] = running[:, :1], running[:, 1:] - running[:, :-1]
    return shares


def minimise_on_simplex(grams: Array, allowed: Array) -> Array:
    """For each Gram matrix G, the w >= 0 with sum 1, zero where not allowed, that minimises w'Gw.

    That w is proportional to the v >= 0 that minimises v'Gv / 2 - sum(v). Lawson and Hanson's
    active set method finds it for all matrices at once: free the most promising weight, solve
    among the free ones, and where one would turn negative, stop at zero and fix it there.
    """
    xp = backend_of(grams).xp
    count, k, _ = grams.shape
    identity = xp.eye(k)
    scale = (grams.diagonal(axis1=1, axis2=2) * allowed).sum(axis=1) / k
    grams = grams / xp.where(scale > 0, scale, 1)[:, None, None] + RIDGE * identity

    def unconstrained(grams: Array, free: Array) -> Array:
        system = xp.where(free[:, :, None] & free[:, None, :], grams, identity)
        return xp.linalg.solve(system, free.astype(np.float64)[:, :, None])[:, :, 0]

    # Dropping all negative weights at once finds most of the answer in a few solves.
    free = allowed.copy()
    for _ in range(_GREEDY_ROUNDS):
        values = unconstrained(grams, free)
        if not bool((values < 0).any()):
            break
        free &= values > 0
    values = xp.where(free, xp.maximum(values, 1e-12), 0)

    pending, current = xp.arange(count), values.copy()
    for _ in range(20 * k):
        trial = unconstrained(grams, free)
        blocked = free & (trial <= 0)
        room = xp.where(blocked, current / xp.where(blocked, current - trial + 1e-300, 1), 1)
        step = room.min(axis=1)[:, None]
        current = current + step * (trial - current)
        free &= ~(blocked & (room <= step))
        current *= free
        gain = xp.where(allowed & ~free, 1 - (grams @ current[:, :, None])[:, :, 0], 0)
        inside = ~blocked.any(axis=1)
        grows = inside & (gain.max(axis=1) > 1e-7)
        free |= grows[:, None] & (xp.arange(k) == gain.argmax(axis=1)[:, None])
        values[pending] = current
        left = xp.flatnonzero(grows | ~inside)
        if left.shape[0] == 0:
            break
        pending, grams, free, allowed, current = (
            part[left] for part in (pending, grams, free, allowed, current)
        )
    return values / xp.maximum(values.sum(axis=1), 1e-300)[:, None]
