"""Two ways to make probabilities less sure, both of which keep the classes in order."""

from typing import NamedTuple

import numpy as np

from gbssl.backends import Array, backend_of, to_host
from gbssl.methods.auto.task import Task

_MOST_SHARE = 0.999  # so that float32 still tells the classes apart


class Flattening(NamedTuple):
    """Mixes in the uniform distribution, as far as a row's novelty exceeds the `usual` one."""

    factor: float
    usual: float

    def share(self, novelty: Array) -> Array:
        gain = _MOST_SHARE * self.factor / max(1 - self.usual, 1e-3)
        return gain * (novelty - self.usual).clip(0, None)

    def __call__(self, proba: Array, novelty: Array) -> Array:
        """In place."""
        share = self.share(novelty)[:, None]
        proba *= 1 - share
        proba += share / proba.shape[1]
        return proba

    def keeping_means(self, task: Task, proba: Array, novelty: Array) -> Flattening:
        """Weakened until the mean probabilities hardly move, so that they still match a prior."""
        xp, matrix = task.graph.backend.xp, task.candidates.matrix
        sizes = to_host(xp.ones_like(novelty) @ matrix(proba))
        moves = to_host(self.share(novelty) @ matrix(1 / proba.shape[1] - proba))
        excess = float((np.abs(moves) / (sizes + 1)).max()) / task.settings.prior_drift
        return self._replace(factor=self.factor / max(excess, 1))


def tempered(proba: Array, power: float) -> Array:
    """proba^power, scaled in place to sum to 1 in each row."""
    backend = backend_of(proba)
    ones = backend.xp.ones(proba.shape[1], dtype=proba.dtype)

    def temper(rows: slice) -> None:
        block = backend.xp.exp(backend.xp.log(proba[rows] + np.float32(1e-37)) * np.float32(power))
        proba[rows] = block / (block @ ones)[:, None]

    backend.map(temper, backend.chunks(*proba.shape))
    return proba
