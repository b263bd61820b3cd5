"""A linear map under which distance means more: few directions, with local noise whitened."""

from typing import NamedTuple

import numpy as np

from gbssl._support import stored
from gbssl.backends import Array, backend_of, to_host
from gbssl.decomposition import leading_directions
from gbssl.neighbors import clip_outliers, exact_search, points_of

_WIDTHS = 48, 96, 192
_OVERSAMPLE = 16
_MOST_DROPPED = 0.7  # of the mean variance: what a dropped direction may have, on average
_MOST_LOST = 0.08  # of the variance: what neighbours may still share in the dropped directions
_NOISE_SHARED = 0.01  # of the dropped variance, for it to pass as noise
_CLEAR = 1.15
_FAR = 2  # times the median distance from the centre
_NEIGHBORS = 5
_ROWS_A_NEIGHBOR = 40
_DAMPING = 0.15
_TIED = 4, 1e-5  # how many more neighbours may tie with the last, and within what share
_FENCE = 0.99, 1.5  # a residual is unusual this many times as far above the median as this quantile


@stored("projection", mean="d", basis="dr", whitening="rr")
class Projection(NamedTuple):
    """(x - mean) @ basis @ whitening, and one more coordinate if the basis drops directions.

    That one is how far the residual, a row's distance from the kept subspace, exceeds `fence`. It
    is zero for nearly all rows, and sets apart a group too small to show in the sample.
    """

    mean: Array
    basis: Array | None
    """(d, r), orthonormal; None if every direction is kept."""
    whitening: Array
    fence: float = np.inf
    gain: float = 1.0
    """The whitening's factor for a typical direction."""

    @property
    def width(self) -> int:
        return self.whitening.shape[1] + (self.basis is not None)

    def apply(self, block: Array, lost: Array) -> Array:
        """`lost` is the squared length that earlier steps have taken from each row."""
        if self.basis is None:
            return block @ self.whitening
        xp = backend_of(block).xp
        projected, residuals = self.split(block, lost)
        last = (self.gain * xp.maximum(residuals - self.fence, 0)).astype(projected.dtype)[:, None]
        return xp.concatenate([projected @ self.whitening, last], axis=1)

    def split(self, block: Array, lost: Array) -> tuple[Array, Array]:
        """The coordinates in the basis, and the residuals."""
        backend, centred = backend_of(block), block - self.mean
        projected = centred @ self.basis
        squares = backend.squared_norms(centred) - backend.squared_norms(projected) + lost
        return projected, backend.xp.sqrt(backend.xp.maximum(squares, 0))


def fit_projection(sample: Array, lost: Array, rng: np.random.Generator) -> Projection | None:
    """None where structure is spread over too many directions to drop any."""
    backend, (count, full), mean = backend_of(sample), sample.shape, sample.mean(axis=0)
    centred = clip_outliers(sample - mean, _FAR)
    total = float((centred * centred).sum())
    for width in _WIDTHS:
        signal = None
        if full > (width if width == _WIDTHS[0] else 2 * width):  # else hardly worth a loss
            directions, shares = leading_directions(centred, min(width + _OVERSAMPLE, full), rng)
            basis = directions[:, : min(width, count - 1)]
            signal = _above_floor(shares[:width], count, full)
        elif full <= _WIDTHS[-1]:
            basis = backend.xp.eye(full, dtype=np.float32)
        else:
            break
        projected = centred @ basis
        near, weights = _neighbors(projected)
        shared = (centred * centred[near[:, 0]]).sum() - (projected * projected[near[:, 0]]).sum()
        kept = float((projected * projected).sum()) / total
        if signal and float(shared) <= _NOISE_SHARED * (1 - kept) * total:
            basis, projected = basis[:, :signal], projected[:, :signal].copy()
            near, weights = _neighbors(projected)
        # The less is kept, the less the neighbours found in it can show what was lost.
        elif basis.shape[1] < full and (
            1 - kept > _MOST_DROPPED * (1 - width / full)
            or float(shared) > _MOST_LOST * kept**2 * total
        ):
            if kept * _WIDTHS[-1] / width < 1 - _MOST_DROPPED:
                break  # not even the widest basis can keep enough
            continue
        matrix = _local_whitening(projected, near, weights)
        whitening = backend.upload(matrix.astype(sample.dtype))
        if basis.shape[1] == full:
            return Projection(mean, None, whitening)
        projection = Projection(mean, basis.astype(sample.dtype), whitening)
        gain = float(np.median(np.linalg.norm(matrix, axis=0)))
        return projection._replace(fence=_fence(*projection.split(sample, lost)), gain=gain)
    return None


def _fence(projected: Array, residuals: Array) -> float:
    """The largest usual residual. It stays above rounding where the basis holds everything."""
    median, high = np.quantile(to_host(residuals), [0.5, _FENCE[0]])
    length = np.sqrt(np.median(to_host(backend_of(projected).squared_norms(projected))))
    return float(max(median + _FENCE[1] * (high - median), 0.1 * length, 1e-30))


def _above_floor(shares: np.ndarray, count: int, full: int) -> int | None:
    """How many directions stand clear of a flat floor of noise; None if there is no such floor.

    `shares` are cumulative. In a sample, white noise reaches up to the Marchenko-Pastur edge.
    """
    if full < len(shares) + _OVERSAMPLE or count < 2 * full:
        return None
    variances = np.diff(shares, prepend=0)
    floors = (1 - shares + variances) / (full - np.arange(len(shares)))
    edges = floors * (1 + np.sqrt(full / count)) ** 2
    first = int(np.argmax(variances <= edges))
    return max(first, 2) if first and variances[first - 1] > _CLEAR * variances[first] else None


def _neighbors(projected: Array) -> tuple[Array, Array]:
    """Each row's nearest few, with weights that sum to 1. Rows that tie share the last places."""
    points = points_of(projected)
    count = min(1 + len(points) // _ROWS_A_NEIGHBOR, _NEIGHBORS)
    found = exact_search(points, points, min(count + 1 + _TIED[0], len(points)))
    half_squares = found.half_squared_distances[:, 1:]
    last = half_squares[:, count - 1 : count]
    is_tied = abs(half_squares - last) <= _TIED[1] * last
    is_inside = (half_squares < last) & ~is_tied
    share = (count - is_inside.sum(axis=1)) / is_tied.sum(axis=1)
    return found.indices[:, 1:], (is_inside + is_tied * share[:, None]) / count


def _local_whitening(projected: Array, near: Array, weights: Array) -> np.ndarray:
    """Discriminant analysis without labels: neighbours stand in for rows of one class.

    Directions in which neighbours differ are shrunk, and more so where they differ as much as any
    two rows do. The ridge grows when there are few rows to estimate from.
    """
    count, width = projected.shape
    differences = (projected[near] - projected[:, None, :]).reshape(-1, width)
    weighted = differences * weights.astype(differences.dtype).reshape(-1, 1)
    local = to_host(weighted.T @ differences).astype(np.float64) / (2 * count)
    overall = to_host(projected.T @ projected).astype(np.float64) / count
    variances, axes = np.linalg.eigh(local)
    ridge = (0.2 + 5 * width / count) * variances.mean() + 1e-12 * np.trace(overall)
    whitening = axes / np.sqrt(variances + ridge)
    ratios, axes = np.linalg.eigh(whitening.T @ overall @ whitening)
    signal = np.maximum(1 - 1 / np.maximum(ratios, 1), 0.02)
    return whitening @ axes * signal**_DAMPING
