"""The features of a supplied graph's nodes, spread along its edges."""

import numpy as np
lazy from sklearn.utils.extmath import randomized_svd

from gbssl.backends import Array, move, to_host
from gbssl.graph import Graph, systematic_sample
from gbssl.methods.auto.settings import Settings
from gbssl.neighbors import Points, points_of


def convolved_points(graph: Graph, settings: Settings) -> Points:
    """The sum of (alpha S)^i X for centred X, in rows of unit length."""
    assert graph.space is not None
    space, backend = graph.space, graph.backend
    sample = space.points.gather(systematic_sample(space.positions, settings.sample_rows[0]))
    sources = move(_narrowed(space.points, sample, settings.convolution_columns), backend)
    sources = sources - sources.mean(axis=0)
    values = sources = (sources / max(float(abs(sources).max()), 1e-30)).astype(np.float32)
    step = graph.edges.transition.symmetric_step(np.float32)
    for _ in range(settings.convolution_steps):
        values = step(values, settings.convolution_alpha, sources)
    values = values / (backend.xp.sqrt(backend.squared_norms(values))[:, None] + 1e-30)
    return points_of(move(values.astype(np.float32), space.backend))


def _narrowed(points: Points, sample: Points, width: int) -> Array:
    """Dense coordinates along at most `width` of the sample's leading directions."""
    if points.width <= width:
        return points.dense(slice(None))
    rows = to_host(sample.coordinates(slice(None))).astype(np.float32)
    directions = randomized_svd(rows, width, n_iter=2, random_state=0)[2]
    return points.coordinates(slice(None)) @ points.backend.upload(directions.T.copy())
