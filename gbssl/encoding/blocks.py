"""Fitted maps from the values of columns to dense features. A missing value is NaN."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gbssl._support import stored

_TAIL = 4.0  # z-scores beyond this grow as their logarithm
_GAP = 0.5  # the height of a flag that marks missing numbers
_MANY_COLUMNS = 32
_MOST_INDICATORS = 64
_CODE_LENGTH = 32


@stored("standardised")
@dataclass(frozen=True, eq=False)
class Standardised:
    """Z-scores, with 0 for a gap. Wild values keep their order, but do not flatten the others."""

    peak: float
    mean: float
    deviation: float
    """Both in units of `peak`, so that nothing overflows."""
    spread: float
    """The deviation that the scores get."""
    marks_gaps: bool
    tail: float = _TAIL
    gap: float = _GAP

    @classmethod
    def fit(cls, values: np.ndarray, spread: float) -> Self:
        known = values[~np.isnan(values)]
        known /= (peak := float(np.abs(known).max()))
        low, high = np.quantile(known[:: max(len(known) // 20_000, 1)], [0.02, 0.98])
        if high > low:
            known = known.clip(low - 2 * (high - low), high + 2 * (high - low))
        marks_gaps = len(values) - len(known) > 1
        return cls(peak, float(known.mean()), float(known.std()), spread, marks_gaps)

    def apply(self, values: np.ndarray) -> np.ndarray:
        scores = np.nan_to_num((values / self.peak - self.mean) / self.deviation)
        core = scores.clip(-self.tail, self.tail)
        scores = self.spread * (core + np.arcsinh(scores - core) / self.tail)
        scores = scores.astype(np.float32)[:, None]
        return _with_flag(scores, np.isnan(values), self.gap) if self.marks_gaps else scores


@stored("flag")
@dataclass(frozen=True, eq=False)
class Flag:
    """0 and 1 as they are, with the mean for a gap."""

    mean: float

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(values, nan=self.mean).astype(np.float32)[:, None]


@stored("indicators", points="cd")
@dataclass(frozen=True, eq=False)
class Indicators:
    """A point for each category, and a last one for a missing or unseen category."""

    points: np.ndarray

    @classmethod
    def fit(cls, codes: np.ndarray) -> Self:
        """0/1 columns, or for many categories a random direction each, which is nearly as good."""
        count = int(np.nanmax(codes)) + 1
        if count == 2 and not np.isnan(codes).any():
            return cls(np.array([[0], [1], [0.5]], np.float32))
        if count <= _MOST_INDICATORS:
            points = np.eye(count)
        else:
            signs = np.random.default_rng(0).choice([-1.0, 1.0], (count, _CODE_LENGTH))
            points = signs / _CODE_LENGTH**0.5
        return cls(np.vstack([points, np.zeros_like(points[0])]).astype(np.float32))

    def apply(self, codes: np.ndarray) -> np.ndarray:
        return self.points[np.nan_to_num(codes, nan=-1).astype(np.intp)]


@stored("joint scale", mean="d", origin="d")
@dataclass(frozen=True, eq=False)
class Joint:
    """(x - origin) * scale, for columns in one unit, which so keep their proportions."""

    mean: np.ndarray
    """What a gap counts as. Its precision is that of the features."""
    origin: np.ndarray
    scale: float
    gap: float = 0.0
    """The height of a flag for rows with no values, which at the mean would be near all others."""

    @classmethod
    def fit(cls, block: np.ndarray, variance: float | None) -> Self:
        """The columns are centred and get this total variance. With None they stay as they are."""
        is_known = ~np.isnan(block)
        mean = block.sum(axis=0, dtype=float, where=is_known) / np.maximum(is_known.sum(axis=0), 1)
        mean = mean.astype(block.dtype)
        centred = np.nan_to_num(block - mean, copy=False)
        total = float(np.einsum("ij,ij->", centred, centred, dtype=float)) / len(block) or 1.0
        gap = 0.0 if is_known.any(axis=1).all() else (variance or total) ** 0.5
        if variance is None:
            return cls(mean, np.zeros_like(mean), 1.0, gap)
        return cls(mean, mean, (variance / total) ** 0.5, gap)

    def apply(self, block: np.ndarray) -> np.ndarray:
        is_gap = np.isnan(block)
        scaled = np.where(is_gap, self.mean, block).astype(self.mean.dtype, copy=False)
        scaled -= self.origin
        scaled *= self.scale
        return _with_flag(scaled, is_gap.all(axis=1), self.gap) if self.gap else scaled


@stored("log shares")
@dataclass(frozen=True, eq=False)
class LogShares:
    """log(1 + count), as if every row had the typical total."""

    total: float
    joint: Joint

    @classmethod
    def fit(cls, counts: np.ndarray, variance: float) -> Self:
        total = max(float(np.median(np.nansum(counts, axis=1))), 1.0)
        return cls(total, Joint.fit(_log_shares(counts, total), variance))

    def apply(self, counts: np.ndarray) -> np.ndarray:
        return self.joint.apply(_log_shares(counts, self.total))


Scale = Standardised | Flag | Indicators | Joint | LogShares


def _with_flag(block: np.ndarray, is_set: np.ndarray, height: float) -> np.ndarray:
    return np.column_stack([block, (is_set * height).astype(block.dtype)])


def _log_shares(counts: np.ndarray, total: float) -> np.ndarray:
    counts = np.nan_to_num(counts.astype(np.float32), copy=False).clip(0)
    counts *= total / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return np.log1p(counts, out=counts)


def is_flag(values: np.ndarray) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def find_counts(columns: list[np.ndarray]) -> np.ndarray:
    """Which columns are counts of genes or words: many, whole, often zero and mostly small."""
    samples = [values[:: max(len(values) // 500, 1)] for values in columns]
    is_count = np.array([(s >= 0).all() and not (s % 1).any() and s.min() <= 0 for s in samples])
    if is_count.sum() < max(100, len(columns) / 2):
        return np.zeros(len(columns), bool)
    entries = np.concatenate(
        [s[s > 0] for s, count in zip(samples, is_count, strict=True) if count]
    )
    if entries.max() < 8 * np.median(entries):  # pixels, ratings or flags
        return np.zeros(len(columns), bool)
    return np.array([np.nanmin(s, initial=0) >= 0 and not (s % 1 > 0).any() for s in samples])


def find_shared_unit(columns: list[np.ndarray]) -> np.ndarray:
    """Which columns are in one unit, as pixels and embeddings are: many, with like ranges.

    Standardising them one by one would magnify those that hold only noise.
    """
    ranges = np.array([np.nanmax(values) - np.nanmin(values) for values in columns])
    scaled = ranges[[not is_flag(values) for values in columns]]
    if len(scaled) < max(_MANY_COLUMNS, len(columns) / 2):
        return np.zeros(len(columns), bool)
    low, high = np.quantile(scaled, [0.25, 0.75])
    return (ranges <= 8 * high) & (high <= 3 * low)
