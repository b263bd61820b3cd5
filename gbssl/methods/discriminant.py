"""A second opinion from the features: linear discriminant analysis on the current beliefs."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gbssl.backends import Array, backend_of, move, to_host
from gbssl.graph.space import Space
from gbssl.neighbors import Points
from gbssl.neighbors.sparse import SparsePoints

_RIDGE = 0.01
_COLUMN_RIDGE = 0.03


class Discriminant:
    def __init__(self, space: Space) -> None:
        self.points: Points = space.points
        self.copies, self._standard = space.copies, None
        if not self.points.is_sparse:
            # The default graph's columns are uncorrelated, so scaling them whitens them.
            xp, rough = self.points.backend.xp, self.points.frame(slice(None))
            as_is = xp.stack([rough, xp.ones_like(rough)])
            means, squares = sum(self.points.blockwise(partial(_moments, as_is))) / len(self.points)
            variances = xp.maximum(squares - means**2, 1e-30)
            scales = (variances + _COLUMN_RIDGE * variances.mean()) ** -0.5
            self._standard = xp.stack([rough + means, scales])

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
        means = sum(points.blockwise(partial(_weighted_sums, self._standard), weights))
        products = points.blockwise(partial(_products, self._standard, means), weights)
        return points.backend.xp.concatenate(products)


def _scaled(points: Points, standard: Array, term: Callable[[Array, slice], Array]) -> list[Array]:
    """`term` of each chunk of dense points and of its rows. `standard` is an origin and scales."""
    (origin, scales), chunks = standard, points.backend.chunks(len(points), points.width)
    return points.backend.map(
        lambda rows: term((points.dense(rows) - origin) * scales, rows), chunks
    )


def _moments(standard: Array, points: Points) -> Array:
    def sums(block: Array, _: slice) -> Array:
        return points.backend.xp.stack([block.sum(axis=0), (block * block).sum(axis=0)])

    return sum(_scaled(points, standard, sums))


def _weighted_sums(standard: Array, points: Points, weights: Array) -> Array:
    if isinstance(points, SparsePoints):
        return points.sparse(slice(None)).T.tocsr() @ weights
    return sum(
        _scaled(points, standard, lambda block, rows: block.T @ weights[rows].astype(block.dtype))
    )


def _products(standard: Array, means: Array, points: Points, weights: Array) -> Array:
    backend = points.backend
    if isinstance(points, SparsePoints):
        block = points.sparse(slice(None))
        squares = backend.row_sums(backend.with_data(block, block.data**2))
        return block @ means - squares[:, None] * weights

    def products(block: Array, rows: slice) -> Array:
        return block @ means - backend.row_dots(block, block)[:, None] * weights[rows]

    return backend.xp.concatenate(_scaled(points, standard, products))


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
