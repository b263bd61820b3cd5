"""A second opinion from the features: linear discriminant analysis on the current beliefs."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gbssl.backends import Array, backend_of, move, to_host
from gbssl.graph.space import Space
from gbssl.neighbors import Points
from gbssl.neighbors.sparse import SparsePoints

_RIDGE = 0.01


class Discriminant:
    def __init__(self, space: Space) -> None:
        self.points: Points = space.points
        self.copies, self._origin = space.copies, None
        if not self.points.is_sparse:
            rough = self.points.frame(slice(None))
            sums = self.points.blockwise(partial(_sums, rough))
            self._origin = rough + sum(sums) / len(self.points)

    def votes(self, beliefs: Array) -> Array:
        """Each row's likelihood under each class, as a share of its largest."""
        backend, home = self.points.backend, backend_of(beliefs)
        xp, beliefs = backend.xp, move(beliefs, backend)[self.copies.firsts]
        masses = xp.ones(beliefs.shape[0]) @ beliefs + 1e-30
        scores = _discriminate(self._likeness(beliefs / masses), beliefs, masses)
        scores -= backend.row_peaks(scores)[:, None]
        return move(xp.exp(xp.maximum(scores, -60))[self.copies.groups], home)

    def _likeness(self, weights: Array) -> Array:
        """Each point's dot product with each class's mean, which leaves the point itself out.

        Among many columns, a point's own part in a mean would only confirm its belief.
        """
        points = self.points
        means = sum(points.blockwise(partial(_weighted_sums, self._origin), weights))
        products = points.blockwise(partial(_products, self._origin, means), weights)
        return points.backend.xp.concatenate(products)


def _centred(points: Points, origin: Array, term: Callable[[Array, slice], Array]) -> list[Array]:
    """`term` of each chunk of dense points, seen from `origin`, and of its rows."""
    chunks = points.backend.chunks(len(points), points.width)
    return points.backend.map(lambda rows: term(points.dense(rows) - origin, rows), chunks)


def _sums(origin: Array, points: Points) -> Array:
    return sum(_centred(points, origin, lambda block, _: block.sum(axis=0)))


def _weighted_sums(origin: Array, points: Points, weights: Array) -> Array:
    if isinstance(points, SparsePoints):
        return points.sparse(slice(None)).T.tocsr() @ weights
    return sum(
        _centred(points, origin, lambda block, rows: block.T @ weights[rows].astype(block.dtype))
    )


def _products(origin: Array, means: Array, points: Points, weights: Array) -> Array:
    backend = points.backend
    if isinstance(points, SparsePoints):
        block = points.sparse(slice(None))
        squares = backend.row_sums(backend.with_data(block, block.data**2))
        return block @ means - squares[:, None] * weights

    def products(block: Array, rows: slice) -> Array:
        return block @ means - backend.row_dots(block, block)[:, None] * weights[rows]

    return backend.xp.concatenate(_centred(points, origin, products))


def _discriminate(values: Array, beliefs: Array, masses: Array) -> Array:
    """Log-likelihoods, up to a term a row, under normal classes with one covariance."""
    backend = backend_of(values)
    xp, count = backend.xp, values.shape[1]
    weights = beliefs @ xp.ones(count)
    values -= weights @ values / weights.sum()
    sizes = to_host(masses)
    means = to_host(beliefs.T @ values) / sizes[:, None]
    scatter = to_host((values * weights[:, None]).T @ values)
    within = (scatter - (means.T * sizes) @ means) / sizes.sum()
    ridge = _RIDGE * np.trace(within) + 1e-9 * np.trace(scatter) / sizes.sum() + 1e-300
    slopes = np.linalg.solve(within + ridge / count * np.eye(count), means.T)
    return values @ backend.upload(slopes) - backend.upload((means * slopes.T).sum(axis=1) / 2)
