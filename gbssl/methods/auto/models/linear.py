"""A linear model, which ridge regression and discriminant analysis both come to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from gbssl._support import stored
from gbssl.backends import Array, Backend, Sparse
from gbssl.methods.auto.models.base import Scorer
from gbssl.neighbors import Points

_LARGEST = 1e15  # deviations. A wild cell is cut to this, which keeps its products finite


@stored("scaling", centre="d", scale="d")
@dataclass(frozen=True)
class Scaling:
    """z = (x - centre) * scale, in float32."""

    centre: np.ndarray
    scale: np.ndarray

    def on(self, backend: Backend) -> Callable[[Points, slice], Array | Sparse]:
        """Sparse rows are only scaled: see `shift`."""
        xp, centre, scale = backend.xp, backend.upload(self.centre), backend.upload(self.scale)

        def apply(points: Points, rows: slice) -> Array | Sparse:
            block = points.coordinates(rows)
            if points.is_sparse:
                data = xp.clip(block.data * scale[block.indices], -_LARGEST, _LARGEST)
                return backend.with_data(block, data.astype(np.float32))
            block = block - centre.astype(block.dtype)
            block *= scale.astype(block.dtype)
            if points.peak * points.scale * self.scale.max() > _LARGEST:
                block = xp.clip(block, -_LARGEST, _LARGEST)
            return block.astype(np.float32, copy=False)

        return apply

    def shift(self, points: Points) -> np.ndarray:
        """What remains to be subtracted from these rows once they are scaled."""
        return (self.centre * self.scale * points.is_sparse).astype(np.float32)


@stored("linear model", coefficients="dc", intercepts="c")
@dataclass(frozen=True)
class LinearModel:
    """z @ coefficients + intercepts."""

    reads: Literal["raw", "points"]
    scaling: Scaling
    coefficients: np.ndarray
    """(d, c)"""
    intercepts: np.ndarray

    @property
    def row_cost(self) -> int:
        return len(self.intercepts) // 4  # a product needs many rows at once to be fast

    def on(self, backend: Backend) -> Scorer:
        scaled, coefficients = self.scaling.on(backend), backend.upload(self.coefficients)
        shift = (self.scaling.centre * self.scaling.scale) @ self.coefficients
        intercepts = backend.upload(
            np.array([self.intercepts, self.intercepts - shift], np.float32)
        )

        by_class = cache(lambda: backend.xp.asfortranarray(coefficients))

        def score(points: Points, rows: slice, codes: Array = None) -> Array:
            block, offsets = scaled(points, rows), intercepts[int(points.is_sparse)]
            if codes is not None:
                matrix = coefficients if points.is_sparse else by_class()
                return backend.picked_product(block, matrix, codes) + offsets.take(codes)
            scores = block @ coefficients
            scores += offsets
            return scores

        return score
