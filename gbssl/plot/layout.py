"""Laying a graph's rows out in the plane, with linked rows close together."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from gbssl._api import knn_graph, pca
from gbssl.backends import to_host
from gbssl.graph import Graph, LocalSpace

_ROUNDS = 250


def layout(graph: Graph, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(m, 2) places for these rows of a graph."""
    weights = to_host(graph.weights)
    if len(rows) < len(graph):  # a sample of the rows has too few edges of its own
        if not isinstance(graph.space, LocalSpace) or graph.space.is_supplied:
            weights = knn_graph(_diffused_noise(weights, rng)[rows]).weights
        else:
            sample = to_host(graph.space.features.values)[rows]
            weights = knn_graph(sample, metric=graph.space.recipe.metric).weights
    start = pca(_diffused_noise(weights, rng), 2).scores @ [1, 1j]
    points = 5 * start / (start.std() or 1) + rng.normal(0, 0.1, (len(rows), 2)) @ [1, 1j]
    edges = sp.coo_array(weights)
    for step in np.linspace(1, 0.02, _ROUNDS):
        points += step * _forces(points, edges, rng)
    return np.column_stack([points.real, points.imag])


def _diffused_noise(weights: Any, rng: np.random.Generator) -> np.ndarray:
    """Noise averaged along the edges, which ends up alike in rows that are close."""
    transition = sp.diags_array(1 / np.maximum(weights.sum(axis=1), 1e-30)) @ weights
    transition, signals = (
        transition.astype(np.float32),
        rng.standard_normal((transition.shape[0], 32), np.float32),
    )
    for _ in range(60):
        signals = (signals + 3 * (transition @ signals)) / 4
    return signals / np.linalg.norm(signals, axis=1, keepdims=True).clip(1e-30)


def _forces(points: np.ndarray, edges: Any, rng: np.random.Generator) -> np.ndarray:
    """Attraction along edges and repulsion of random pairs, as in UMAP. Points are complex."""
    n = len(points)
    along = points[edges.col] - points[edges.row]
    along_edges = along * edges.data / (1 + along.real**2 + along.imag**2)
    attraction = np.bincount(edges.row, along_edges.real, n) + 1j * np.bincount(
        edges.row, along_edges.imag, n
    )
    apart = points - points[rng.integers(n, size=(8, n))]
    squares = apart.real**2 + apart.imag**2
    repulsion = (apart / ((0.05 + squares) * (1 + squares))).sum(axis=0)
    return 1.5 * attraction / np.bincount(edges.row, edges.data, n).clip(1e-30) + repulsion
