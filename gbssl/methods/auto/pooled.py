"""What the default leaves behind: each model's part in each row."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gbssl.backends import Array, backend_of, to_host
from gbssl.methods.auto.candidates import Candidates
from gbssl.methods.auto.flattening import Flattening
from gbssl.methods.auto.models import Predictor
from gbssl.methods.auto.novelty import Novelty
from gbssl.methods.auto.pool import floored
from gbssl.methods.auto.predictor import ClassTable, PoolPredictor, Weighted


class ModelReport(NamedTuple):
    held_out_accuracy: float | None
    """Of this model by itself. None if too few labels could be held out."""
    weight: float
    """Its share in the margins between each row's two best classes. 0 if it was left out."""


class HeldLabels(NamedTuple):
    """The labels that cross-validation held out, on the host."""

    codes: np.ndarray
    proba: np.ndarray
    """(h, c): each one's probabilities, from models and weights that were fitted without it."""


class Member(NamedTuple):
    """A model in the pool."""

    weight: float
    floor: float
    table: Array
    predictor: Predictor | None


@dataclass(frozen=True)
class Pooled:
    """A row's probabilities are (class_weights * exp(sum of weight * table))^sharpness, scaled.

    Its novelty then flattens them.
    """

    candidates: Candidates
    members: dict[str, Member]
    class_weights: np.ndarray
    sharpness: float
    novelty: Novelty
    flattening: Flattening
    graph_trust: float
    """From 0 to 1: how far held-out labels bear the graph out."""
    reports: dict[str, ModelReport]
    held: HeldLabels | None = None

    def parts(self, row: int, code: int) -> tuple[int, dict[str, float]]:
        """A class's strongest rival in a row, and each model's part in the log odds against it."""
        own, offsets = self.candidates.on_host(np.array([row])), np.log(self.class_weights)
        parts = {
            name: m.weight * (own.dense(to_host(m.table[row : row + 1]) + m.floor)[0] - m.floor)
            for name, m in self.members.items()
        } | {"prior": offsets}
        rival = int(
            np.where(np.arange(len(offsets)) == code, -np.inf, sum(parts.values())).argmax()
        )
        odds = {name: self.sharpness * float(p[code] - p[rival]) for name, p in parts.items()}
        logits = self.sharpness * np.sum([*parts.values()], axis=0, keepdims=True)
        table, novelty = own.pick(np.exp(floored(logits, 600))), self.novelty.values[row : row + 1]
        table = self.flattening(table / table.sum(), to_host(novelty))
        final = np.log(own.dense(table)[0] + 1e-300)
        odds["novelty"] = float(final[code] - final[rival]) - sum(odds.values())
        return rival, odds

    def predictor(self, rows: Array) -> PoolPredictor:
        """For new rows, whose neighbours are numbered by their place among these old `rows`."""
        members, candidates = self.members.values(), self.candidates[rows]
        own = tuple(Weighted(float(w), float(f), p) for w, f, _, p in members if p is not None)
        lenders = [member for member in members if member.predictor is None]
        shape = len(rows), next(iter(members)).table.shape[1]
        lent = backend_of(rows).xp.zeros(shape, dtype=np.float32)
        for member in lenders:
            lent += member.weight * member.table[rows]
        fill = -float(sum(member.weight * member.floor for member in lenders))
        # Half precision is within a thousandth of the log odds, and keeps a model's file small.
        table = ClassTable(lent.astype(np.float16), candidates.codes, candidates.classes, fill)
        return PoolPredictor(own, table, self.class_weights, self.sharpness, *self.flattening)
