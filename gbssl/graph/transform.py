"""The map into the space in which the default graph is searched."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from gbssl._support import stored
from gbssl.backends import Array, backend_of
from gbssl.graph.columns import ColumnScaler
from gbssl.graph.projection import Projection, fit_projection
from gbssl.graph.words import WordWeights, are_words
from gbssl.inputs import Encoding
from gbssl.neighbors import Points, Rows, points_of

_SAMPLE_ROWS = 2048


@stored("transform")
@dataclass(frozen=True, eq=False)
class Transform:
    """A map from rows as given to the points between which distances are measured.

    Rows of mostly rare columns, such as documents, are weighted and stay sparse. Other rows are
    scaled column by column, then projected. Either way the values decide, not their storage.
    """

    words: WordWeights | None = None
    scaler: ColumnScaler | None = None
    projection: Projection | None = None

    @classmethod
    def fit(cls, points: Rows, positions: Array, seed: int, encoding: Encoding | None) -> Self:
        """What an encoder has weighted or scaled, as its `encoding` says, is not done again."""
        if encoding is not None and encoding.terms > 0:
            return cls(WordWeights())
        if len(points) < 3:
            return cls()
        is_scaled = encoding is not None and encoding.is_scaled
        sample = points.gather(systematic_sample(positions, _SAMPLE_ROWS))
        counts = sample.column_counts()
        if not is_scaled and are_words(sample, counts):
            return cls(WordWeights.fit(points))
        scaler = ColumnScaler.fit(sample, counts, points, narrows=not is_scaled)
        projection = fit_projection(*scaler.apply(sample, slice(None)), np.random.default_rng(seed))
        if projection is None and not scaler.shrinks:
            return cls()  # which saves a copy of wide embeddings
        return cls(None, scaler, projection)

    @property
    def max_distance(self) -> float:
        """The |x - y|² / 2 at which two points have nothing in common."""
        return np.inf if self.words is None else WordWeights.UNRELATED

    def apply(self, points: Points) -> Points:
        if self.words is not None:
            return self.words.apply(points)
        scaler, projection, backend = self.scaler, self.projection, points.backend
        if scaler is None:
            return points
        width = scaler.gains.shape[0] if projection is None else projection.width
        values = backend.xp.empty((len(points), width), dtype=scaler.gains.dtype)

        def project(rows: slice) -> None:
            block, lost = scaler.apply(points, rows)
            values[rows] = block if projection is None else projection.apply(block, lost)

        backend.map(project, backend.chunks(len(points), scaler.gains.shape[0]))
        return points_of(values)


def random_positions(points: Rows, seed: int) -> Array:
    """Where each row lies along a random direction: an order that no units or origin change."""
    direction = points.backend.upload(np.random.default_rng(seed).standard_normal(points.width))
    return points.backend.xp.concatenate(points.blockwise(partial(_positions, direction)))


def systematic_sample(positions: Array, size: int) -> Array:
    """Up to `size` rows, in even steps along their positions."""
    xp, n = backend_of(positions).xp, positions.shape[0]
    order, count = xp.argsort(positions, stable=False), min(n, size)
    return order[(2 * xp.arange(count) + 1) * n // (2 * count)]


def _positions(direction: Array, points: Points) -> Array:
    """In float64: in float32 the order of a sum would decide near ties, and so the sample."""
    backend, project = points.backend, partial(points.dots, vector=direction)
    chunks = backend.chunks(len(points), points.row_cost)
    return backend.xp.concatenate(backend.map(project, chunks))
