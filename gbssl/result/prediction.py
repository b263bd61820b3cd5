"""Labels for new rows, from their nearest old rows and the default's models of the features."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gbssl.backends import Array, backend_of, move, spans
from gbssl.graph import Space
from gbssl.inputs import Features
from gbssl.methods import BATCH_SCORES, Outcome
from gbssl.result.readout import proba_of

_FAR = 1e4  # times the old rows' largest value; beyond this only a row's direction matters
_SAME = 1e-8  # of the k-th gap


def predicted_blocks(outcome: Outcome, space: Space, new: Features) -> Iterator[Array]:
    """Probabilities of successive blocks of new rows; zero for a row that no label reaches."""
    backend, xp = outcome.method.backend, outcome.method.backend.xp
    count = len(outcome.method.labels.classes)
    old, k = space.points, min(space.recipe.k, len(space.points))
    new = new if space.recipe.metric == "cosine" else _drawn_in(new, space)
    located = space.locate(new)
    usable = located.with_direction()
    rows = old.backend.xp.zeros((len(located), k), dtype=np.int64)
    weights = old.backend.xp.zeros((len(located), k))
    is_seen = old.backend.xp.zeros(len(located), dtype=bool)
    if usable.shape[0] and k:
        found = space.nearest(located.subset(usable), k)
        max_distance = space.transform.max_distance if space.recipe.is_adaptive else np.inf
        is_seen[usable] = _is_same(found.half_squared_distances)[:, 0]
        rows[usable] = space.copies.firsts[found.indices]
        weights[usable] = _weights(found.half_squared_distances) * (
            found.half_squared_distances < max_distance
        )
    rows, weights, is_seen = (move(table, backend) for table in (rows, weights, is_seen))
    for block in spans(len(located), BATCH_SCORES // (4 * max(k, 1) * count)):
        near = rows[block]
        known = proba_of(outcome, near.reshape(-1)).reshape(*near.shape, count)
        lent = weights[block] * ~outcome.unreached[near]
        mixed = (lent[:, :, None] * known).sum(axis=1)
        mixed /= xp.maximum(mixed.sum(axis=1), 1e-300)[:, None]
        if outcome.pooled:
            views = {"raw": space.like_raw(new), "points": located}
            shares = lent / xp.maximum(totals := lent.sum(axis=1, keepdims=True), 1e-300)
            pooled = outcome.pooled.predict_proba(views, block, near, shares)
            mixed = xp.where(is_seen[block, None] | (totals == 0), mixed, pooled)
        yield mixed


def _weights(half_squares: Array) -> Array:
    """They fall from the nearest row to the k-th. A row seen before keeps its result."""
    xp = backend_of(half_squares).xp
    nearest, farthest = half_squares[:, :1], half_squares[:, -1:]
    weights = xp.exp(-3 * (half_squares - nearest) / xp.maximum(farthest - nearest, 1e-300))
    is_same = _is_same(half_squares)
    return xp.where(is_same[:, :1], is_same, weights)


def _is_same(half_squares: Array) -> Array:
    return half_squares <= _SAME * half_squares[:, -1:]


def _drawn_in(new: Features, space: Space) -> Features:
    """Very distant rows moved closer, so that their distances stay distinguishable."""
    limit, backend, values = _FAR * space.features.peak, new.backend, new.values
    if not new.peak > limit > 0:
        return new
    xp = backend.xp
    if new.is_sparse:
        sizes = backend.row_sums(backend.with_data(values, xp.abs(values.data)))
        factors = backend.per_entry(values, limit / xp.maximum(sizes, limit))
        return replace(new, values=backend.with_data(values, values.data * factors), peak=limit)
    values = values.astype(np.float64)
    factors = limit / xp.maximum(xp.abs(values).max(axis=1), limit)
    return replace(new, values=values * factors[:, None], peak=limit)
