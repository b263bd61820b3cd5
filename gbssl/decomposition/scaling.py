"""Column moments, and the centring and scaling that follow from them, at any finite scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gbssl.backends import Array, Sparse, backend_of, spans, to_host
from gbssl.decomposition.blocks import summed
from gbssl.inputs import Features

_ORDINARY = 2.0**20  # magnitudes within this factor of 1 can be raised to the fourth power


def unit_for(magnitude: np.ndarray | float, dtype: np.dtype) -> np.ndarray:
    """A power of two that brings `magnitude` near 1, or 1 where it is ordinary already."""
    exponent, limit = np.frexp(magnitude)[1], np.finfo(dtype).maxexp - 4
    return np.ldexp(1.0, np.where(np.abs(exponent) > 12, -np.clip(exponent, -limit, limit), 0))


@dataclass(frozen=True)
class Scaling:
    """The map `(x * unit - origin - remainder) * factor`, as host numbers or one for each column.

    The mean is split in two because one number of the data's precision is too coarse for it.
    """

    unit: np.ndarray | float = 1.0
    origin: np.ndarray | float = 0.0
    remainder: np.ndarray | float = 0.0
    factor: np.ndarray | float = 1.0


class Moments(NamedTuple):
    """Of each column times its `unit`; in float64 on the host."""

    rows: int
    unit: np.ndarray
    origin: np.ndarray
    """A point near the mean."""
    offset: np.ndarray
    """The mean less `origin`."""
    squares: np.ndarray
    """The sum of squared differences from the mean."""

    @property
    def deviation(self) -> np.ndarray:
        return np.sqrt(self.squares / self.rows)


def column_moments(features: Features, each_column: bool = False) -> Moments:
    """The moments of the columns. `each_column` keeps those of negligible columns accurate too."""
    if features.is_sparse:
        return _sparse_moments(features)
    if not each_column and features.peak < _ORDINARY:
        moments = _dense_moments(features, np.ones(features.shape[1]))
        if moments.deviation.max() > 1 / _ORDINARY:
            return moments
    backend, values = features.backend, features.values

    def peaks(rows: slice) -> Array:
        return backend.column_peaks(values[rows].astype(features.dtype, copy=False))

    parts = spans(len(values), max(backend.chunk_elements // values.shape[1], 64))
    magnitudes = to_host(backend.xp.stack(backend.map(peaks, parts)).max(axis=0))
    return _dense_moments(features, unit_for(magnitudes, features.dtype))


def _dense_moments(features: Features, unit: np.ndarray) -> Moments:
    backend, values, dtype = features.backend, features.values, features.dtype
    xp, n = backend.xp, len(values)
    sample = to_host(values[:: -(-n // 64)]) * unit
    origin = (sample[0] + (sample - sample[0]).mean(axis=0)).astype(dtype)  # exact if constant
    if (np.abs(origin) <= 4 * sample.std(axis=0)).all():
        origin[:] = 0  # near enough, and saves a pass
    shifted = tile_scaler(Scaling(unit, origin), features, dtype)

    def sums(rows: slice) -> Array:
        tile = shifted(values[rows])
        total = backend.inner(xp.ones((len(tile), 1), dtype=dtype), tile)[0]
        return xp.stack([total, backend.column_dots(tile, tile)])

    total, squares = to_host(summed(backend, sums, backend.chunks(*values.shape)))
    squares = np.maximum(squares - total**2 / n, 0)
    return Moments(n, unit, origin.astype(np.float64), total / n, squares)


def _sparse_moments(features: Features) -> Moments:
    backend, matrix, n = features.backend, features.values, features.shape[0]

    def sums(entries: Array) -> np.ndarray:
        return column_sums(matrix, entries)

    def at_entries(vector: np.ndarray) -> Array:
        return backend.upload(vector)[matrix.indices]

    data = matrix.data.astype(np.float64)
    zeros = n - sums(backend.xp.ones_like(data))
    unit = unit_for(sums(abs(data) / n), features.dtype)
    data *= at_entries(unit)
    origin = sums(data) / n
    data -= at_entries(origin)
    offset = (sums(data) - zeros * origin) / n
    data -= at_entries(offset)
    return Moments(n, unit, origin, offset, sums(data * data) + zeros * (origin + offset) ** 2)


def pooled_moments(parts: Sequence[Moments], dtype: np.dtype) -> Moments:
    """The moments of several blocks of rows together. Each block has its own units and origin."""
    rows, units, origins, offsets, squares = map(np.array, zip(*parts, strict=True))
    deviations = np.sqrt(squares / rows[:, None])
    unit = unit_for(((np.abs(origins + offsets) + deviations) / units).max(axis=0), dtype)
    origins, offsets, deviations = (
        table * (unit / units) for table in (origins, offsets, deviations)
    )
    means = origins - origins[0] + offsets
    offset = rows @ means / rows.sum()
    squares = rows @ (deviations**2 + (means - offset) ** 2)
    return Moments(int(rows.sum()), unit, origins[0], offset, squares)


def column_sums(matrix: Sparse, entries: Array) -> np.ndarray:
    """The sum, on the host, of float64 `entries` laid out like those of a CSR matrix."""
    if not matrix.nnz:
        return np.zeros(matrix.shape[1])
    return to_host(backend_of(entries).xp.bincount(matrix.indices, entries, matrix.shape[1]))


def is_constant(mean: Any, deviation: Any, dtype: np.dtype) -> Any:
    """Whether values differ only by the rounding of a few operations, as totals of shares do."""
    return deviation <= 4 * np.finfo(dtype).eps * np.abs(mean)


def centring(moments: Moments, dtype: np.dtype, standardize: bool) -> tuple[Scaling, float]:
    """The scaling that centres the columns, and the factor by which it also magnifies them all."""
    deviation, unit = moments.deviation, moments.unit
    varies = deviation > 0
    if standardize:
        varies = ~is_constant(moments.origin + moments.offset, deviation, dtype)
        gain, factor = 1.0, 1 / np.where(varies, deviation, unit)
    else:
        gain = float(unit_for((deviation / unit).max(), dtype))
        factor = gain / np.where(varies, unit, np.maximum(unit, gain / np.finfo(dtype).max * 2))
    origin = (moments.origin + moments.offset).astype(dtype).astype(np.float64)
    remainder = (moments.origin - origin) + moments.offset
    if (np.abs(remainder) <= 8 * np.finfo(dtype).eps * deviation).all():
        remainder = np.zeros_like(remainder)
    return Scaling(unit, origin, remainder, factor), gain


def tile_scaler(scaling: Scaling, features: Features, dtype: np.dtype) -> Callable[..., Array]:
    """A function that widens and scales a dense tile, or stored entries, in the given columns.

    The result may be the tile itself, so it is never to be written to.
    """
    backend, xp = features.backend, features.backend.xp
    steps = [
        (operation, backend.upload(np.full(features.shape[1], operand, dtype=dtype)))
        for operation, operand, neutral in [
            (xp.multiply, scaling.unit, 1),
            (xp.subtract, scaling.origin, 0),
            (xp.subtract, scaling.remainder, 0),
            (xp.multiply, scaling.factor, 1),
        ]
        if np.any(operand != neutral)
    ]

    def scaled(tile: Array, columns: slice | Array = slice(None)) -> Array:
        own = tile.dtype != dtype
        tile = tile.astype(dtype, copy=False)
        for operation, operand in steps:
            tile, own = operation(tile, operand[columns], out=tile if own else None), True
        return tile

    return scaled
