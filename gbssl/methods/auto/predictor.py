"""The pool's way to score new rows: fitted values alone, with none of the settings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from gbssl._support import check_indices, map_arrays, stored
from gbssl.backends import Array, Backend, backend_of, move
from gbssl.methods.auto.flattening import Flattening, tempered
from gbssl.methods.auto.models import Predictor
from gbssl.methods.auto.pool import floored
from gbssl.neighbors import Points

Views = dict[str, Points]


@stored("class table", values="nm")
@dataclass(frozen=True, eq=False)
class ClassTable:
    """A value for each old point and class. With `codes`, the classes not listed have `fill`."""

    values: Array
    codes: Array | None
    classes: int
    fill: float = 0.0

    def check(self) -> None:
        if self.codes is not None:
            check_indices(self.codes, self.values.shape, self.classes)
        elif self.values.shape[1:] != (self.classes,):
            raise ValueError("impossible table")

    def means(self, near: Array, weights: Array) -> Array:
        """(r, c) means over (r, k) `near` points, whose weights sum to 1."""
        xp, height = backend_of(near).xp, near.shape[0]
        values = self.values.take(near, axis=0).astype(weights.dtype, copy=False)
        if self.codes is None:
            return (weights[:, None, :] @ values)[:, 0]
        places = self.codes.take(near, axis=0) + self.classes * xp.arange(height)[:, None, None]
        terms = weights[:, :, None] * (values - self.fill)
        sums = xp.bincount(places.reshape(-1), terms.reshape(-1), minlength=height * self.classes)
        return sums.reshape(height, -1).astype(weights.dtype) + self.fill


@stored("pooled predictor")
class Weighted(NamedTuple):
    weight: float
    floor: float
    predictor: Predictor


@stored("pool", class_weights="c")
@dataclass(frozen=True, eq=False)
class PoolPredictor:
    """Models of the features score the new rows. The others lend their neighbours' scores."""

    predictors: tuple[Weighted, ...]
    lent: ClassTable
    """The weighted sum of the other models' log scores."""
    class_weights: np.ndarray
    sharpness: float
    flattening: float
    usual_novelty: float = 0.0

    @property
    def tables(self) -> list[Array]:
        """The arrays that have a row for each old point."""
        return [self.lent.values]

    @property
    def row_cost(self) -> int:
        return max((each.predictor.row_cost for each in self.predictors), default=0)

    def moved(self, backend: Backend) -> Self:
        """With its `tables` on a back end. The rest stays on the host, and `on` uploads it."""
        return replace(self, lent=map_arrays(lambda array: move(array, backend), self.lent))

    def on(self, backend: Backend) -> Callable[[Views, slice, Array, Array, Array], Array]:
        """Gives (r, c) probabilities from weights on new rows' (r, k) old points, and novelty."""
        xp, scorers = backend.xp, [each.predictor.on(backend) for each in self.predictors]
        offsets = backend.upload(np.log(self.class_weights).astype(np.float32))

        def proba(views: Views, rows: slice, near: Array, weights: Array, novelty: Array) -> Array:
            weights = weights.astype(np.float32)
            logits = self.lent.means(near, weights) + offsets
            for (weight, floor, predictor), score in zip(self.predictors, scorers, strict=True):
                logits += weight * floored(score(views[predictor.reads], rows), floor)
            table = tempered(xp.exp(floored(logits, 80)), self.sharpness)
            return Flattening(self.flattening, self.usual_novelty)(table, novelty)

        return proba
