"""Giving the features a say where the graph is in doubt."""

import numpy as np

from gbssl.backends import Array, Sparse, backend_of
from gbssl.graph import Graph
from gbssl.methods.discriminant import Discriminant
from gbssl.methods.shares import sinkhorn_scale, territory

_CLEAN_CUT = 0.02  # up to this, the graph decides alone
_VOICE, _LOUDEST = 250, 40
_ROUNDS = 2
_GUESSES_A_COLUMN = 8  # all the guessed rows together weigh as much as this many labels a column
_MOST_CLASSES = 256  # the cost grows with their square


def with_features(
    graph: Graph, opinion: Array, given: Array, one_hot: Array
) -> tuple[Array, float]:
    """Blend a linear model, trained on `opinion` and the labels, into `opinion`.

    The model's weight, also returned, grows with the graph's cut, and falls quickly if the model
    cuts more than the graph does: the classes are then curved. Each class keeps its share.
    """
    xp = graph.backend.xp
    if graph.space is None or opinion.shape[1] > _MOST_CLASSES:
        return opinion, 0.0
    if (cut := _cut(graph, opinion)) <= _CLEAN_CUT:
        return opinion, 0.0
    model, shares = Discriminant(graph.space), territory(opinion, xp.ones(opinion.shape[1]))
    guess_weight = min(_GUESSES_A_COLUMN * model.points.width / len(graph), 1)
    blended, voice = opinion.copy(), 0.0
    for _ in range(_ROUNDS):  # in place, because these blocks can be large
        blended *= guess_weight
        blended[given] = one_hot
        blended = sinkhorn_scale(model.votes(blended), shares)
        voice = voice or min(_VOICE * cut * (cut / max(_cut(graph, blended), cut)) ** 3, _LOUDEST)
        blended *= voice
        xp.exp(blended, out=blended)
        blended *= opinion
        blended = sinkhorn_scale(blended, shares)
    return blended, voice


def _cut(graph: Graph, beliefs: Array) -> float:
    """The share of the edge weight that joins rows of different classes."""
    codes = beliefs.argmax(axis=1).astype(np.int16)  # narrow, so that lookups stay in the cache
    crossing = sum(graph.edges.blockwise(_crossing_weight, codes))
    return crossing / float(graph.edges.transition.degrees.sum())


def _crossing_weight(weights: Sparse, rows: slice, codes: Array) -> float:
    crossing = backend_of(codes).per_entry(weights, codes[rows]) != codes[weights.indices]
    return float((weights.data * crossing).sum(dtype=np.float64))
