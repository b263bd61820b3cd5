"""Flatter probabilities for the rows that resemble no labelled class."""

import numpy as np

from gbssl.backends import Array, backend_of
from gbssl.methods.auto.settings import Settings


def sharpness_of(support: Array, graph_trust: float, settings: Settings) -> Array:
    """Near 1 where label mass arrives, and lower elsewhere, as far as the graph is trusted."""
    faintness = settings.faint_support / (support + settings.faint_support)
    return backend_of(support).xp.maximum(1 - graph_trust * faintness, 1e-3).astype(np.float32)


def flatten(proba: Array, sharpness: Array) -> Array:
    """proba^sharpness, scaled in place to sum to 1 in each row. The classes keep their order."""
    backend = backend_of(proba)
    ones = backend.xp.ones(proba.shape[1], dtype=proba.dtype)

    def flatten_rows(rows: slice) -> None:
        block = backend.xp.exp(
            backend.xp.log(proba[rows] + np.float32(1e-37)) * sharpness[rows, None]
        )
        proba[rows] = block / (block @ ones)[:, None]

    backend.map(flatten_rows, backend.chunks(*proba.shape))
    return proba
