"""The probability that a row belongs to none of the labelled classes.

Held-out labels show how outlying the rows of known classes are. Where rows are more outlying than
that, the excess is novel: this is learning from positive and unlabelled data, in one dimension.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gbssl._support import stored
from gbssl.backends import Array, Backend, backend_of, move, to_host
from gbssl.methods.auto.flattening import tempered
from gbssl.methods.auto.outlyingness import (
    ClassMeans,
    OwnScore,
    RawDistance,
    outlyingness,
    quantiles,
)
from gbssl.methods.auto.pool import Fold
from gbssl.methods.auto.settings import Settings
from gbssl.methods.auto.task import Task
from gbssl.neighbors import Points

_KNOTS = np.linspace(-8, 24, 129)  # the scores at which the curve is kept
_THRESHOLDS = np.linspace(0, 12, 49)
_SLOPES = np.array([1.0, 2.0, 4.0])


@stored("novelty", values="n", shared="n", curve="k")
@dataclass(frozen=True, eq=False)
class Novelty:
    """A row's novelty is curve(shared + own(its log distance to the nearest class mean))."""

    values: Array
    """(n,), of the old rows. It is 0 where a label was given."""
    shared: Array
    """(n,). A new row takes the mean of its neighbours'."""
    means: ClassMeans | None
    own: OwnScore
    curve: np.ndarray
    """The log odds at evenly spaced scores, from `lowest` to `highest`."""
    lowest: float = float(_KNOTS[0])
    highest: float = float(_KNOTS[-1])
    raw: RawDistance | None = None

    def at(self, rows: Array) -> Self:
        """For new rows, whose neighbours are numbered by their place among these old `rows`."""
        return replace(self, values=self.values[rows], shared=self.shared[rows])

    def moved(self, backend: Backend) -> Self:
        """With the old rows' numbers on a back end. The rest stays on the host."""
        return replace(self, values=move(self.values, backend), shared=move(self.shared, backend))

    def on(self, backend: Backend) -> Callable[[dict[str, Points], slice, Array, Array], Array]:
        """Gives the novelty of a slice of new points, from weights on their (r, k) old ones."""
        measure, curve = self.means and self.means.on(backend), backend.upload(self.curve)
        measure_raw = self.raw and self.raw.means.on(backend)

        def novelty(views: dict[str, Points], rows: slice, near: Array, weights: Array) -> Array:
            scores = (weights * self.shared[near]).sum(axis=1)
            own = self.own(measure(views["points"], rows)) if measure else 0
            if self.raw and measure_raw:  # where both fences are passed, only the larger counts
                beyond = self.raw.own(measure_raw(views["raw"], rows))
                own = backend.xp.where(beyond > 0, backend.xp.maximum(own, beyond), own)
            scores = scores + own
            return _along(curve, scores, self.lowest, self.highest)

        return novelty

    def check(self) -> None:
        if len(self.curve) < 2 or self.lowest >= self.highest:
            raise ValueError("impossible novelty")


def fit_novelty(task: Task, proba: Array, folds: list[Fold], power: float) -> tuple[Novelty, float]:
    """Also gives the mean novelty of held-out labels. `power` calibrates the folds' pools."""
    backend, found = task.graph.backend, outlyingness(task, proba)
    scores = quantiles(found.scores)

    def held_out_ranks(fold: Fold) -> np.ndarray:
        own = outlyingness(fold.pool.task, tempered(fold.pool.proba()[0], power)).scores
        at_labels = to_host(own[backend_of(own).upload(fold.rows)])
        return np.searchsorted(quantiles(own), at_labels).clip(max=len(scores) - 1)

    # A fold has other rows and fewer labels, so only its ranks carry over.
    ranks = np.concatenate([np.zeros(0, int), *backend.map(held_out_ranks, folds)])
    curve = fit_curve(scores, scores[ranks], task.settings)
    values = _along(backend.upload(curve), found.scores, _KNOTS[0], _KNOTS[-1])
    values[backend.upload(task.rows)] = 0
    values, raw = task.alike_in_copies(values), RawDistance.fit(task)
    novelty = Novelty(values, found.shared, found.means, found.own, curve, raw=raw)
    at_labels = _along(curve, scores[ranks], _KNOTS[0], _KNOTS[-1])
    return novelty, float(at_labels.mean()) if folds else 0.0


def fit_curve(scores: np.ndarray, held_out: np.ndarray, settings: Settings) -> np.ndarray:
    """The log odds of the posterior mean of q(z) = sigmoid(slope (z - threshold)).

    Labels come from the rows that are not novel, so one with the score z has the likelihood
    (1 - q(z)) / mean(1 - q(scores)).
    """

    def novel(z: np.ndarray) -> np.ndarray:
        return 0.5 + 0.5 * np.tanh(_SLOPES[:, None, None] * (z - _THRESHOLDS[:, None]) / 2)

    known, shares = 1 - novel(held_out), 1 - novel(scores).mean(axis=2, keepdims=True)
    stray = settings.stray_labels
    log_posterior = np.log((1 - stray) * known / shares + stray).sum(axis=2)
    log_posterior -= ((_THRESHOLDS - settings.novel_score) / settings.novel_score_spread) ** 2 / 2
    posterior = np.exp(log_posterior - log_posterior.max())
    q = np.tensordot(posterior / posterior.sum(), novel(_KNOTS), 2)
    return (np.log(q + 1e-15) - np.log(np.maximum(1 - q, 1e-15))).astype(np.float32)


def _along(curve: Array, scores: Array, lowest: float, highest: float) -> Array:
    xp = backend_of(scores).xp
    step = (highest - lowest) / (len(curve) - 1)
    places = xp.clip((scores.astype(np.float64) - lowest) / step, 0, len(curve) - 1.001)
    left = places.astype(np.int32)
    log_odds = curve[left] + (places - left) * (curve[left + 1] - curve[left])
    return (1 / (1 + xp.exp(-log_odds))).astype(np.float32)
