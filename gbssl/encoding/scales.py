"""Each kind of column as a float32 block."""

import numpy as np

_OUTLIER = 6.0
_MANY_COLUMNS = 32
_MOST_INDICATORS = 64
_CODE_LENGTH = 32


def is_flag(values: np.ndarray) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def centred(values: np.ndarray) -> np.ndarray:
    """Less the mean, with 0 where a value is missing."""
    is_known = np.isfinite(values)
    known = np.where(is_known, values, 0)
    return (known - known.sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)) * is_known


def flag(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values, nan=np.nanmean(values)).astype(np.float32)


def standardised(values: np.ndarray) -> np.ndarray:
    """Z-scores. A wild value, such as 99999 for unknown, must not flatten all the others."""
    values = values / np.nanmax(np.abs(values))
    low, high = np.nanquantile(values[:: max(len(values) // 20_000, 1)], [0.02, 0.98])
    if high > low:
        values = values.clip(low - 2 * (high - low), high + 2 * (high - low))
    values = centred(values)
    return (values / values.std()).clip(-_OUTLIER, _OUTLIER).astype(np.float32)


def together(block: np.ndarray, variance: float) -> np.ndarray:
    """Columns in one unit keep their proportions, and get this total variance."""
    block = centred(block)
    block *= (variance / (np.einsum("ij,ij->", block, block, dtype=float) / len(block) or 1)) ** 0.5
    return block.astype(np.float32, copy=False)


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


def log_shares(counts: np.ndarray) -> np.ndarray:
    """Counts as if every row had the typical total, on a log scale."""
    counts = np.nan_to_num(counts, copy=False).clip(0, out=counts)
    totals = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    counts *= np.median(totals) / totals
    return np.log1p(counts, out=counts)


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


def indicators(codes: np.ndarray) -> np.ndarray:
    """0/1 columns, or for many categories a random direction each, which is nearly as good."""
    count = codes.max() + 1
    if count == 2 and codes.min() == 0:
        return codes[:, None].astype(np.float32)
    if count <= _MOST_INDICATORS:
        directions = np.eye(count)
    else:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (count, _CODE_LENGTH))
        directions = signs / _CODE_LENGTH**0.5
    return np.vstack([directions, np.zeros_like(directions[0])]).astype(np.float32)[codes]
