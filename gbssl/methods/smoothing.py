"""A short second diffusion, in which every row has a voice."""

import numpy as np

from gbssl.backends import Array, Sparse, backend_of
from gbssl.graph import Graph
from gbssl.solvers import Transition

_ALPHA, _STEPS = 0.9, 6
_LABEL_VOICE = 4
_EVEN = 1e-6


def smoothed(graph: Graph, opinion: Array, given: Array, one_hot: Array) -> Array:
    """Votes from the beliefs around each row. Overwrites the `given` rows of `opinion`."""
    opinion[given] = _LABEL_VOICE * one_hot
    votes = graph.edges.transition.run(_short_diffusion, opinion)
    # A row with one neighbour follows it, so the copies of a row agree with it and its label.
    votes[given] += one_hot * votes[given].sum(axis=1)[:, None]
    leaves, stems = map(
        graph.backend.xp.concatenate, zip(*graph.edges.blockwise(_leaves), strict=True)
    )
    votes[leaves] = votes[stems]
    return votes


def _short_diffusion(transition: Transition, sources: Array) -> Array:
    step, scale, start = transition.step, None, sources
    if (
        float(transition.roots.min() / transition.roots.max()) > _EVEN
    ):  # the solve's float32 product is faster
        step, scale = (
            transition.symmetric_step(np.float32),
            (transition.roots / transition.roots.max())[:, None],
        )
        start = (sources * scale).astype(np.float32)
    values = start
    for _ in range(_STEPS):
        values = step(values, _ALPHA, start)
    return values if scale is None else values / scale


def _leaves(weights: Sparse, rows: slice) -> tuple[Array, Array]:
    """The rows with one neighbour, and that neighbour."""
    xp = backend_of(weights).xp
    leaves = xp.flatnonzero(xp.diff(weights.indptr) == 1)
    return leaves + rows.start, weights.indices[weights.indptr[leaves]]
