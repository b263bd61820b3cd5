"""The pool on one task: each model's scores, their weights, and the probabilities that follow."""

from typing import NamedTuple

import numpy as np

from gbssl.backends import Array, backend_of, to_host
from gbssl.methods.auto.models import Model, Scores
from gbssl.methods.auto.priors import Prior, estimate_prior, sinkhorn_scale
from gbssl.methods.auto.task import Task

Weights = dict[str, float]


class Pool:
    def __init__(self, task: Task, shares: np.ndarray | None) -> None:
        self.task, self.scores, self.weights = task, dict[str, Scores](), Weights()
        self.prior = None if shares is None else Prior(shares, task.settings.prior_firmness)

    def run(self, models: tuple[Model, ...]) -> None:
        """Run these models, which may learn from the pool as it stands."""
        proba = self.proba()[0] if self.weights and models else None
        for model in models:
            self.scores.pop(model.name, None)
            if (found := model.scores(self.task, proba)) is not None:
                floored(found.table, getattr(self.task.settings, model.name).floor)
                self.scores[model.name] = found

    def at(self, name: str, rows: np.ndarray) -> np.ndarray:
        """One model's scores for some rows, on the host."""
        return to_host(self.scores[name].table[self.task.graph.backend.upload(rows)])

    def likelihoods(self) -> Array:
        """exp(sum of w_j S_j), with a peak of 1 in each row."""
        backend, like = self.task.graph.backend, self.task.densities
        table = backend.xp.empty_like(like)

        def fill(rows: slice) -> None:
            parts = (w * self.scores[name].table[rows] for name, w in self.weights.items())
            backend.xp.exp(_below_peak(sum(parts), 60), out=table[rows])

        backend.map(fill, backend.chunks(*table.shape))
        return table

    def proba(self) -> tuple[Array, np.ndarray]:
        """The table of probabilities, and the weight of each class in them."""
        task, backend = self.task, self.task.graph.backend
        table = self.likelihoods()
        matrix = task.candidates.matrix(table)
        trust = float(task.settings.graph_trust(self.weights))
        self.prior = self.prior or estimate_prior(matrix, task.counts, trust, task.settings)
        scale = sinkhorn_scale(matrix, self.prior, task.settings)
        on_backend = backend.upload(scale.astype(np.float32))
        table /= (matrix @ on_backend)[:, None]
        table *= task.candidates.look_up(on_backend)
        return table, scale


class Fold(NamedTuple):
    pool: Pool
    rows: np.ndarray
    """The rows of the labels that the pool has not seen."""
    codes: np.ndarray
    places: np.ndarray
    """The positions of those labels among the whole task's."""


def floored(table: Array, floor: float) -> Array:
    """Log scores, changed in place to lie from -floor to 0 in each row."""
    backend = backend_of(table)
    backend.map(lambda rows: _below_peak(table[rows], floor), backend.chunks(*table.shape))
    return table


def _below_peak(block: Array, floor: float) -> Array:
    backend = backend_of(block)
    block -= backend.row_peaks(block)[:, None]
    return backend.xp.maximum(block, -floor, out=block)
