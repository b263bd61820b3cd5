"""Probabilities for new rows, from their nearest old rows and the default's models of features."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from gbssl._support import map_arrays, stored
from gbssl.backends import Array, Backend, backend_of, move
from gbssl.graph import Schema, Space, Transform
from gbssl.inputs import Features
from gbssl.methods import ClassTable, Novelty, Outcome, PoolPredictor, Ranking
from gbssl.neighbors import Neighbors, Points
from gbssl.result import readout

Search = Callable[[Points, int], Neighbors]


@stored("neighbor weights")
class NeighborWeights(NamedTuple):
    """exp(-decay * t), where t goes from 0 at the nearest old point to 1 at the k-th."""

    k: int
    max_distance: float
    """The |x - y|² / 2 from which a point has no weight."""
    decay: float = 3.0
    same: float = 1e-8
    """The share of the k-th |x - y|² / 2 within which a new row counts as the old one."""
    far: float = 1e4
    """Times the old rows' largest value. Beyond this only a row's direction matters."""

    def of(self, half_squares: Array) -> tuple[Array, Array]:
        """The (m, k) weights, and a mask of the rows that were seen before."""
        xp = backend_of(half_squares).xp
        nearest, farthest = half_squares[:, :1], half_squares[:, -1:]
        steps = (half_squares - nearest) / xp.maximum(farthest - nearest, 1e-300)
        is_same = half_squares <= self.same * farthest
        weights = xp.where(is_same[:, :1], is_same, xp.exp(-self.decay * steps))
        return weights * (half_squares < self.max_distance), is_same[:, 0]


@stored("fitted", unreached="n")
@dataclass(frozen=True, eq=False)
class Fitted:
    """All that decides a new row's probabilities, but for the encoder and the old points."""

    schema: Schema
    transform: Transform
    weights: NeighborWeights
    proba: ClassTable
    """Like `unreached`, it has a row for each old point."""
    unreached: Array
    pool: PoolPredictor | None
    dtype: Literal["float32", "float64"]
    novelty: Novelty | None = None

    @classmethod
    def of(cls, outcome: Outcome, space: Space) -> Self:
        rows, pooled = move(space.copies.firsts, outcome.method.backend), outcome.pooled
        weights = NeighborWeights(min(int(space.recipe.k), len(rows)), space.transform.max_distance)
        dtype: Any = outcome.method.graph.dtype.name
        tables = _proba_table(outcome, rows), outcome.unreached[rows]
        pool = pooled.predictor(rows) if pooled else None
        fitted = cls(space.schema, space.transform, weights, *tables, pool, dtype).on(space.backend)
        return fitted.with_novelty(pooled.novelty, space) if pooled else fitted

    def with_novelty(self, novelty: Novelty, space: Space) -> Self:
        return replace(self, novelty=novelty.moved(space.backend).at(space.copies.firsts))

    def check(self) -> None:
        tables = [self.proba.values, *(self.pool.tables if self.pool else ())]
        tables += [self.novelty.values] if self.novelty else []
        if {len(table) for table in tables} != {len(self.unreached)}:
            raise ValueError("the tables differ in length")
        if not 0 <= self.weights.k <= len(self.unreached):
            raise ValueError("impossible k")

    def on(self, backend: Backend) -> Self:
        moved = map_arrays(
            lambda array: move(array, backend), replace(self, pool=None, novelty=None)
        )
        novelty = self.novelty and self.novelty.moved(backend)
        return replace(moved, pool=self.pool and self.pool.moved(backend), novelty=novelty)


def _proba_table(outcome: Outcome, rows: Array) -> ClassTable:
    """After batches of classes, only each row's best ones count, so that nothing is solved."""
    count = len(outcome.method.labels.classes)
    if isinstance(outcome.mass, Ranking):
        codes, shares = readout.top(outcome, outcome.mass.codes.shape[1])
        return ClassTable(shares[rows], codes[rows].clip(0).astype(np.int32), count)
    return ClassTable(readout.proba_of(outcome, rows), None, count)


class Block(NamedTuple):
    proba: Array
    """Zero in a row that no label reaches."""
    novelty: Array

    @property
    def codes(self) -> Array:
        backend, proba = backend_of(self.proba), self.proba
        return backend.xp.where(backend.row_peaks(proba) > 0, proba.argmax(axis=1), -1)


class Predictor:
    """`Fitted` values, made ready once for any number of calls."""

    def __init__(self, fitted: Fitted, search: Search) -> None:
        self.fitted, self.search, self.backend = fitted, search, backend_of(fitted.unreached)
        self._pooled = fitted.pool and fitted.pool.on(self.backend)
        self._novelty = fitted.novelty and fitted.novelty.on(self.backend)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.fitted, self.search)

    def predict(self, new: Features, read: Callable[[Block], Array]) -> Array:
        """`read` of each block of rows."""
        fitted, backend, xp = self.fitted, self.backend, self.backend.xp
        if fitted.schema.metric != "cosine":
            new = _drawn_in(new, fitted.weights.far * fitted.schema.peak)
        raw = fitted.schema.points(new, backend)
        views = {"raw": raw, "points": fitted.transform.apply(raw)}
        near, weights, is_seen = self._neighbors(views["points"])
        if new.blank is not None:
            weights *= backend.upload(~new.blank)[:, None]
        is_reached = weights.any(axis=1)

        def block(rows: slice) -> Array:
            proba = fitted.proba.means(near[rows], weights[rows])
            proba /= xp.maximum(proba.sum(axis=1, keepdims=True), 1e-300)
            novelty = xp.zeros(proba.shape[0], dtype=np.float32)
            if self._novelty and fitted.novelty:
                novelty = self._novelty(views, rows, near[rows], weights[rows])
                old = (weights[rows] * fitted.novelty.values[near[rows]]).sum(axis=1)
                novelty = xp.where(is_seen[rows], old.astype(np.float32), novelty)
            if self._pooled:  # a row seen before keeps its result
                pooled = self._pooled(views, rows, near[rows], weights[rows], novelty)
                proba = xp.where(is_seen[rows, None], proba, pooled)
            reached = is_reached[rows]
            return read(Block(xp.where(reached[:, None], proba, 0), xp.where(reached, novelty, 1)))

        work = max(near.shape[1] * fitted.proba.values.shape[1], fitted.proba.classes, raw.row_cost)
        work = max(work, fitted.pool.row_cost if fitted.pool else 0)
        return xp.concatenate(backend.map(block, backend.chunks(len(raw), work)))

    def _neighbors(self, points: Points) -> tuple[Array, Array, Array]:
        """Each row's (m, k) old points, weights that sum to 1 or 0, and whether it was seen."""
        fitted, xp, usable = self.fitted, self.backend.xp, points.with_direction()
        shape = len(points), fitted.weights.k
        near, weights = xp.zeros(shape, dtype=np.int64), xp.zeros(shape)
        is_seen = xp.zeros(len(points), dtype=bool)
        if usable.shape[0] and fitted.weights.k:
            found = self.search(points.subset(usable), fitted.weights.k)
            near[usable] = found.indices
            weights[usable], is_seen[usable] = fitted.weights.of(found.half_squared_distances)
        weights *= ~fitted.unreached[near]
        return near, weights / xp.maximum(weights.sum(axis=1, keepdims=True), 1e-300), is_seen


def _drawn_in(new: Features, limit: float) -> Features:
    """Very distant rows moved closer, so that their distances stay distinguishable."""
    backend, values = new.backend, new.values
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
