"""What the default leaves behind: each model's part in each row, and the way to score new rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gbssl.backends import Array, backend_of, move, to_host
from gbssl.methods.auto.candidates import Candidates
from gbssl.methods.auto.models import Predictor
from gbssl.methods.auto.novelty import flatten
from gbssl.methods.auto.pool import floored
from gbssl.neighbors import Points


class ModelReport(NamedTuple):
    held_out_accuracy: float | None
    """Of this model by itself. None if too few labels could be held out."""
    weight: float
    """Its share in the margins between each row's two best classes. 0 if it was left out."""


class Member(NamedTuple):
    """A model in the pool."""

    weight: float
    floor: float
    table: Array
    predictor: Predictor | None


@dataclass(frozen=True)
class Pooled:
    """A row's probabilities are (class_weights * exp(sum of weight * table))^sharpness, scaled."""

    candidates: Candidates
    members: dict[str, Member]
    class_weights: np.ndarray
    sharpness: Array
    reports: dict[str, ModelReport]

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
        sharpness = float(self.sharpness[row])
        return rival, {
            name: sharpness * float(part[code] - part[rival]) for name, part in parts.items()
        }

    def predict_proba(
        self, views: dict[str, Points], rows: slice, near: Array, weights: Array
    ) -> Array:
        """(r, c) probabilities for some new `rows`, given (r, k) weights on their `near` old rows.

        Models of the features score the rows themselves. The others lend their neighbours' scores.
        """
        backend, flat, logits = backend_of(near), near.reshape(-1), 0
        xp, weights = backend.xp, weights.astype(np.float32)
        for weight, floor, table, predictor in self.members.values():
            if predictor is None:
                lent = self.candidates[flat].dense(xp.exp(table[flat])).reshape(*near.shape, -1)
                scores = xp.log((weights[:, :, None] * lent).sum(axis=1) + np.float32(1e-37))
            else:
                points = views[predictor.reads]
                scores = move(predictor.on(points.backend)(points, rows), backend)
            logits = logits + weight * floored(scores, floor)
        logits = logits + backend.upload(np.log(self.class_weights).astype(np.float32))
        sharpness = (weights * self.sharpness[near]).sum(axis=1)
        return flatten(xp.exp(floored(logits, 80)), sharpness)
