"""Putting columns on a common footing, so that neither units nor outliers decide who is near."""

import numpy as np

from gbssl.backends import Array, backend_of
from gbssl.neighbors import Points

_WIDEST = 2  # a column may be this many times as wide as the median one
_TAIL = 2.5  # deviations beyond this many typical ones grow as their logarithm
_TENTH_TO_DEVIATION = 3.3  # in a normal column, from the span of a tenth of the rows
_SMALLEST = 2.0**-90  # keeps quotients inside float32


class ColumnScaler:
    """Centres each column, compresses its tails, and scales it down if it would dominate distances.

    No column is scaled up: one that hardly varies, such as a pixel in a corner, is usually noise.
    """

    def __init__(self, sample: Points, used: Array) -> None:
        backend, xp = sample.backend, sample.backend.xp
        block = sample.in_columns(slice(None), used)

        def measure(columns: slice) -> Array:
            return _measure(block[:, columns].T)

        parts = backend.map(measure, backend.chunks(block.shape[1], block.shape[0]))
        figures = xp.concatenate(parts, axis=1)
        varying = xp.flatnonzero(figures[1] > 0)
        self.columns = used[varying]
        self.centres, typical, spreads = figures[:, varying]
        typical = xp.maximum(typical, _SMALLEST)
        median = xp.median(typical)
        self.limits = _TAIL * xp.maximum(typical, median)
        self.gains = self.limits / xp.maximum(spreads, _WIDEST * median)
        self.shrinks = bool((spreads > _WIDEST * median).any())

    def apply(self, points: Points, rows: slice) -> Array:
        xp = points.backend.xp
        block = points.in_columns(rows, self.columns) - self.centres
        block /= self.limits
        flat = block.reshape(-1)
        far = xp.flatnonzero(xp.abs(flat) > 1)
        flat[far] = xp.copysign(1 + xp.log(xp.abs(flat[far])), flat[far])
        return flat.reshape(block.shape) * self.gains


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
