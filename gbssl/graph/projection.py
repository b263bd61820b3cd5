"""A linear map under which distance means more: few directions, with local noise whitened."""

import numpy as np

from gbssl.backends import Array, backend_of, to_host
from gbssl.decomposition import leading_directions
from gbssl.neighbors import clip_outliers, exact_search, points_of

_WIDTHS = 48, 96, 192
_OVERSAMPLE = 16
_LEAST_KEPT = 0.4
_MOST_LOST = 0.08  # of the variance: what neighbours may still share in the dropped directions
_NOISE_SHARED = 0.01  # of the dropped variance, for it to pass as noise
_CLEAR = 1.15
_FAR = 2  # times the median distance from the centre
_NEIGHBORS = 5
_ROWS_A_NEIGHBOR = 40
_DAMPING = 0.15


def fit_projection(sample: Array, rng: np.random.Generator) -> Array | None:
    """A (d, r) basis, or None where structure is spread over too many directions to drop any."""
    backend, (count, full) = backend_of(sample), sample.shape
    centred = clip_outliers(sample - sample.mean(axis=0), _FAR)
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
        near = _neighbors(projected)
        shared = (centred * centred[near[:, 0]]).sum() - (projected * projected[near[:, 0]]).sum()
        kept = float((projected * projected).sum()) / total
        if signal and float(shared) <= _NOISE_SHARED * (1 - kept) * total:
            basis, projected = basis[:, :signal], projected[:, :signal].copy()
            near = _neighbors(projected)
        # The less is kept, the less the neighbours found in it can show what was lost.
        elif kept < _LEAST_KEPT or float(shared) > _MOST_LOST * kept**2 * total:
            continue
        whitening = backend.upload(_local_whitening(projected, near).astype(np.float32))
        return (basis @ whitening).astype(sample.dtype)
    return None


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


def _neighbors(projected: Array) -> Array:
    points = points_of(projected)
    count = min(1 + len(points) // _ROWS_A_NEIGHBOR, _NEIGHBORS)
    return exact_search(points, points, count + 1).indices[:, 1:]


def _local_whitening(projected: Array, near: Array) -> np.ndarray:
    """Discriminant analysis without labels: neighbours stand in for rows of one class.

    Directions in which neighbours differ are shrunk, and more so where they differ as much as any
    two rows do. The ridge grows when there are few rows to estimate from.
    """
    count, width = projected.shape
    differences = (projected[near] - projected[:, None, :]).reshape(-1, width)
    local = to_host(differences.T @ differences).astype(np.float64) / (2 * differences.shape[0])
    overall = to_host(projected.T @ projected).astype(np.float64) / count
    variances, axes = np.linalg.eigh(local)
    ridge = (0.2 + 5 * width / count) * variances.mean() + 1e-12 * np.trace(overall)
    whitening = axes / np.sqrt(variances + ridge)
    ratios, axes = np.linalg.eigh(whitening.T @ overall @ whitening)
    signal = np.maximum(1 - 1 / np.maximum(ratios, 1), 0.02)
    return whitening @ axes * signal**_DAMPING
