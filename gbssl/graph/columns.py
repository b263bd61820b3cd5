"""Putting columns on a common footing, so that neither units nor outliers decide who is near."""

from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Self

import numpy as np

from gbssl._support import stored
from gbssl.backends import Array, backend_of
from gbssl.neighbors import Points, Rows

_WIDEST = 2  # a column may be this many times as wide as the median one
_TAIL = 2.5  # deviations beyond this many typical ones grow as their logarithm
_TENTH_TO_DEVIATION = 3.3  # in a normal column, from the span of a tenth of the rows
_SMALLEST = 2.0**-90  # keeps quotients inside float32
_LARGEST = 2.0**20  # and squares
_MOST_UNSEEN = 256  # of the columns that are zero throughout the sample; each is made dense


@stored("column scaler", columns="d", centres="d", limits="d", gains="d")
@dataclass(frozen=True, eq=False)
class ColumnScaler:
    """Centres each column, compresses its tails, and scales it down if it would dominate distances.

    No column is scaled up: one that hardly varies, such as a pixel in a corner, is usually noise.
    """

    columns: Array
    """Those that vary. The other arrays have an entry for each."""
    centres: Array
    limits: Array
    """The deviation beyond which values grow as their logarithm."""
    gains: Array
    shrinks: bool
    """Whether any column is scaled down."""

    @classmethod
    def fit(cls, sample: Points, counts: Array, points: Rows, narrows: bool = True) -> Self:
        """`counts` are the sample's non-zeros by column. `points` show what it has missed."""
        backend, xp = sample.backend, sample.backend.xp
        used = _candidates(counts, points)
        block = sample.in_columns(slice(None), used)

        def measure(columns: slice) -> Array:
            return _measure(block[:, columns].T)

        parts = backend.map(measure, backend.chunks(block.shape[1], block.shape[0]))
        figures = xp.concatenate(parts, axis=1)
        is_seen = figures[1] > 0
        median = xp.median(xp.maximum(figures[1][is_seen], _SMALLEST))
        if (constant := xp.flatnonzero(~is_seen)).shape[0]:
            deviating = partial(_deviations, used[constant], figures[0][constant])
            rows, sums = xp.asarray(sum(points.blockwise(deviating)))
            figures[1, constant] = (sums / xp.maximum(rows, 1)).astype(figures.dtype)
        varying = xp.flatnonzero(figures[1] > 0)
        centres, typical, spreads = figures[:, varying]
        spreads = spreads if narrows else xp.zeros_like(spreads)
        limits = _TAIL * xp.maximum(typical, median)
        gains = limits / xp.maximum(spreads, _WIDEST * median)
        return cls(used[varying], centres, limits, gains, bool((spreads > _WIDEST * median).any()))

    def apply(self, points: Points, rows: slice) -> tuple[Array, Array]:
        """The scaled rows, and the squared length that each lost when its tails were compressed."""
        xp, width = points.backend.xp, self.columns.shape[0]
        block = points.in_columns(rows, self.columns) - self.centres
        block /= self.limits
        flat, lost = block.reshape(-1), xp.zeros(block.shape[0])
        if (far := xp.flatnonzero(xp.abs(flat) > 1)).shape[0]:
            sizes = xp.abs(flat[far])
            compressed = 1 + xp.log(sizes)
            flat[far] = xp.copysign(compressed, flat[far])
            losses = xp.minimum(sizes, _LARGEST) ** 2 - compressed**2
            losses = losses * self.gains[far % width].astype(np.float64) ** 2
            lost = xp.bincount(far // width, weights=losses, minlength=block.shape[0])
        return flat.reshape(block.shape) * self.gains, lost


def _candidates(counts: Array, points: Rows) -> Array:
    """The columns that the sample uses, and of the others those that most rows use."""
    xp, is_used = points.backend.xp, counts > 0
    if int((~is_used).sum()) <= _MOST_UNSEEN:
        return xp.arange(points.width)
    overall = sum(points.blockwise(methodcaller("column_counts"))) * ~is_used
    commonest = xp.argsort(-overall, stable=True)[:_MOST_UNSEEN]
    is_used[commonest[overall[commonest] > 0]] = True
    return xp.flatnonzero(is_used)


def _deviations(columns: Array, centres: Array, points: Points) -> Array:
    """How many rows differ from the centre in each column, and by how much in all."""
    backend, xp = points.backend, points.backend.xp

    def add_up(rows: slice) -> Array:
        sizes = xp.abs(points.in_columns(rows, columns) - centres).astype(np.float64)
        return xp.stack([xp.sign(sizes).sum(axis=0), sizes.sum(axis=0)])

    return sum(backend.map(add_up, backend.chunks(len(points), points.row_cost + len(columns))))


def _measure(columns: Array) -> Array:
    """The median, typical deviation and spread of each row of `columns`.

    A bimodal column's spread is that within a mode, so that it is not scaled down.
    """
    xp, count = backend_of(columns).xp, columns.shape[1]
    columns = columns.copy(order="C")
    columns.sort(axis=1)
    centres = (columns[:, (count - 1) // 2] + columns[:, count // 2]) / 2
    deviations = columns - centres[:, None]
    typical = _nonzero_quantile(xp.abs(deviations), 0.75)
    limits = _TAIL * typical[:, None]
    overall = xp.clip(deviations, -limits, limits).std(axis=1)
    step = max(count // 10, 1)
    spans = _nonzero_quantile(columns[:, step:] - columns[:, :-step], 0.5)
    within = spans * (_TENTH_TO_DEVIATION * count / (10 * step))
    return xp.stack([centres, typical, xp.maximum(xp.minimum(overall, within), 1e-6 * typical)])


def _nonzero_quantile(sizes: Array, share: float) -> Array:
    """Of each row, which it sorts. Zeros are left out because a flag or a count is mostly zero."""
    xp, count = backend_of(sizes).xp, sizes.shape[1]
    sizes.sort(axis=1)
    above = xp.maximum((sizes > 0).sum(axis=1) - 1, 0) * (1 - share)
    return sizes[xp.arange(sizes.shape[0]), count - 1 - above.astype(np.int64)]
