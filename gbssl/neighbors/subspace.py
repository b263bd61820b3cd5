"""Points in their first few principal components."""

from typing import NamedTuple

import numpy as np

from gbssl.backends import Array, backend_of
from gbssl.decomposition import leading_directions
from gbssl.neighbors.points import Points, Rows

_SAMPLE_ROWS = 2048


class Subspace(NamedTuple):
    origin: Array
    basis: Array
    shares: np.ndarray
    """The share of the variance in the first 1, 2, ... directions."""


class Sketch(NamedTuple):
    coordinates: Array
    """(n, r) in float32."""
    squares: Array
    """Each point's whole squared distance from the origin."""


def sample_rows(points: Rows, count: int, rng: np.random.Generator) -> Array:
    rows = rng.choice(len(points), min(count, len(points)), replace=False)
    return points.backend.upload(np.sort(rows))


def clip_outliers(centred: Array, most: float) -> Array:
    """A sample for PCA, in float32, with no row longer than `most` times the median length."""
    backend, clipped = backend_of(centred), centred.astype(np.float32)
    lengths = backend.xp.sqrt(backend.squared_norms(clipped))
    limit = most * backend.xp.median(lengths) + 1e-30
    clipped *= (limit / backend.xp.maximum(lengths, limit))[:, None]
    return clipped


def fit_subspace(points: Points, width: int, rng: np.random.Generator) -> Subspace:
    rows = sample_rows(points, _SAMPLE_ROWS, rng)
    origin = points.frame(rows)
    sample = clip_outliers(points.dense(rows) - origin, 3)
    mean = sample.mean(axis=0)
    return Subspace(origin + mean, *leading_directions(sample - mean, width, rng))


def sketch(points: Points, origin: Array, basis: Array | None) -> Sketch:
    """Project the points; without a basis, only centre them."""
    backend, xp = points.backend, points.backend.xp
    width = points.width if basis is None else basis.shape[1]
    coordinates = xp.empty((len(points), width), dtype=np.float32)
    result = Sketch(coordinates, xp.empty(len(points), dtype=np.float32))

    def project(rows: slice) -> None:
        centred = (points.dense(rows) - origin).astype(np.float32, copy=False)
        result.coordinates[rows] = centred if basis is None else centred @ basis
        result.squares[rows] = backend.row_dots(centred, centred)

    backend.map(project, backend.chunks(len(points), points.width))
    return result
