"""A score for how unlike every labelled class each row is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gbssl._support import stored
from gbssl.backends import HOST, Array, Backend, as_dense, backend_of, move, to_host
from gbssl.methods.auto.models.linear import Scaling
from gbssl.methods.auto.models.smoothing import series
from gbssl.methods.auto.settings import Settings
from gbssl.methods.auto.task import Task
from gbssl.neighbors import Points

_QUANTILES = 512
_LEAST_SQUARE = 0.01  # of the variance: nearer than this to a mean is no more typical


@stored("class means", means="dc")
@dataclass(frozen=True, eq=False)
class ClassMeans:
    """The mean of each class's labelled rows, in one view of the features."""

    scaling: Scaling
    means: np.ndarray
    """(d, c), of the scaled points."""
    least_square: float = _LEAST_SQUARE

    @classmethod
    def fit(cls, task: Task, reads: str = "points") -> ClassMeans | None:
        if (features := task.features) is None or not len(task.training[0]):
            return None
        view, (rows, codes) = getattr(features, reads), task.training
        if not (variance := view.variances.sum()):
            return None
        centre, scale = view.means * (not view.rows.is_sparse), view.means * 0 + variance**-0.5
        scaling = Scaling(centre, scale)
        labelled = features.gather(view, rows)
        Z = to_host(scaling.on(labelled.backend)(labelled, slice(None)))
        _, codes, counts = np.unique(codes, return_inverse=True, return_counts=True)
        shape, starts = (len(rows), len(counts)), np.arange(len(rows) + 1)
        members = HOST.csr(np.float32(1 / counts[codes]), codes, starts, shape)
        return cls(scaling, np.ascontiguousarray(as_dense(members.T @ Z).T))

    def on(self, backend: Backend) -> Callable[[Points, slice], Array]:
        """Gives log |x - m|² for the nearest mean m, in units of the points' variance."""
        xp, scaled = backend.xp, self.scaling.on(backend)
        doubled, lengths = backend.upload(2 * self.means), backend.upload((self.means**2).sum(0))

        def measure(points: Points, rows: slice) -> Array:
            block = scaled(points, rows)
            squares = backend.squared_norms(block) - backend.row_peaks(block @ doubled - lengths)
            return xp.log(xp.clip(squares, 0, 1e30) + self.least_square).astype(np.float32)

        return measure

    def log_distances(self, points: Points) -> Array:
        backend = points.backend
        chunks = backend.chunks(len(points), max(points.row_cost, self.means.shape[1] // 4))
        return backend.xp.concatenate(backend.map(partial(self.on(backend), points), chunks))


@stored("own score")
class OwnScore(NamedTuple):
    """What a row's own log distance d adds: gain * d + steepness * max(d - fence, 0)."""

    gain: float
    fence: float
    steepness: float

    def __call__(self, distances: Array) -> Array:
        return self.gain * distances + self.steepness * (distances - self.fence).clip(0, None)


@stored("raw distance")
class RawDistance(NamedTuple):
    """The same for new rows' own columns: the projection drops directions that no old row took."""

    means: ClassMeans
    own: OwnScore

    @classmethod
    def fit(cls, task: Task) -> RawDistance | None:
        features = task.features
        if not features or features.points.rows.width >= features.raw.rows.width:
            return None
        if not (means := ClassMeans.fit(task, "raw")):
            return None
        return cls(means, _fenced(0.0, means.log_distances(features.raw.sample), task.settings))


class Outlyingness(NamedTuple):
    """A row's score is shared + own(its log distance to the nearest class mean)."""

    scores: Array
    """(n,), about standard normal over the rows of labelled classes."""
    shared: Array
    """(n,): what a row has in common with its neighbours."""
    means: ClassMeans | None
    own: OwnScore


def outlyingness(task: Task, proba: Array) -> Outlyingness:
    """The sum of three standardised signs: far from the class means, little label mass, and doubt.

    No one of them is enough. An unlabelled class is a cluster that label mass hardly enters, while
    a stray row gets plenty from its neighbours, but lies far from them all.
    """
    backend, xp, settings = task.graph.backend, task.graph.backend.xp, task.settings
    distances = xp.zeros(len(task.graph), dtype=np.float32)
    if (means := ClassMeans.fit(task)) and (features := task.features):
        parts = features.points.rows.blockwise(means.log_distances)
        distances = move(features.of_all(backend_of(parts[0]).xp.concatenate(parts)), backend)
    faintness = -xp.log(task.support + settings.faint_support)
    doubt = xp.log(1 + settings.least_doubt - backend.row_peaks(proba))
    # Means over short walks: the column of ones gives each row's total weight.
    table = xp.stack([distances, faintness.astype(np.float32), xp.ones_like(distances)], axis=1)
    sums = task.graph.edges.transition.run(series, table, 1.0, settings.novelty_steps)
    around = sums / sums[:, 2:]
    signs = around[:, 0], around[:, 1], doubt
    factors = [
        weight / (_centre_and_spread(sign)[1] + floor)
        for sign, (weight, floor) in zip(signs, settings.novelty_signs, strict=True)
    ]
    gain = settings.own_distance * factors[0]
    total = sum(factor * sign for factor, sign in zip(factors, signs, strict=True))
    shared = task.alike_in_copies(total - gain * around[:, 0])
    centre, spread = _centre_and_spread(shared + gain * distances)
    spread = max(spread, settings.least_spread)
    shared = ((shared - centre) / spread).astype(np.float32)
    own = _fenced(gain / spread, distances, settings)
    return Outlyingness(shared + own(distances), shared, means, own)


def _fenced(gain: float, distances: Array, settings: Settings) -> OwnScore:
    """A row that lies farther out than nearly all others is novel, whatever its neighbours are."""
    middle, far = np.quantile(quantiles(distances), [0.5, settings.fence]).tolist()
    return OwnScore(gain, far, settings.beyond_fence / max(far - middle, settings.least_fence))


def quantiles(values: Array) -> np.ndarray:
    """Evenly spaced ones, on the host."""
    xp, n = backend_of(values).xp, values.shape[0]
    places = (2 * xp.arange(_QUANTILES) + 1) * n // (2 * _QUANTILES)
    return to_host(xp.sort(values, stable=False)[places]).astype(np.float64)


def _centre_and_spread(values: Array) -> tuple[float, float]:
    """From the lower part of the values, because novel rows may fill the rest."""
    low, centre, high = np.quantile(quantiles(values), [0.1, 0.4, 0.6])
    return float(centre), float(high - low) / 1.5
