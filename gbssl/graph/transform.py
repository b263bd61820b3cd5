"""The map into the space in which the default graph is searched."""

from functools import partial

import numpy as np

from gbssl.backends import Array, backend_of
from gbssl.graph.columns import ColumnScaler
from gbssl.graph.projection import fit_projection
from gbssl.graph.words import WordWeights, are_words
from gbssl.inputs import Encoding
from gbssl.neighbors import Points, Rows, points_of

_SAMPLE_ROWS = 2048


class Transform:
    """A map from rows as given to the points between which distances are measured.

    Rows of mostly rare columns, such as documents, are weighted and stay sparse. Other rows are
    scaled column by column, then projected. Either way the values decide, not their storage.
    """

    def __init__(
        self, points: Rows, positions: Array, seed: int, encoding: Encoding | None = None
    ) -> None:
        """What an encoder has weighted or scaled, as its `encoding` says, is not done again."""
        is_weighted = encoding is not None and encoding.terms > 0
        is_scaled = encoding is not None and encoding.is_scaled
        self._scaler = self._projection = None
        self._words = WordWeights(None) if is_weighted else None
        if is_weighted or len(points) < 3:
            return
        rng = np.random.default_rng(seed)
        sample = points.gather(systematic_sample(positions, _SAMPLE_ROWS))
        counts = sample.column_counts()
        if not is_scaled and are_words(sample, counts):
            self._words = WordWeights(points)
        else:
            self._scaler = ColumnScaler(sample, counts, points, narrows=not is_scaled)
            self._projection = fit_projection(*self._scaler.apply(sample, slice(None)), rng)

    @property
    def max_distance(self) -> float:
        """The |x - y|² / 2 at which two points have nothing in common."""
        return np.inf if self._words is None else WordWeights.UNRELATED

    def apply(self, points: Points) -> Points:
        if self._words is not None:
            return self._words.apply(points)
        scaler, projection, backend = self._scaler, self._projection, points.backend
        if scaler is None or (projection is None and not scaler.shrinks):
            return points  # which saves a copy of wide embeddings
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
