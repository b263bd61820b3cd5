"""A second opinion from the features: linear discriminant analysis on the current beliefs."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gbssl.backends import Array, backend_of, move, to_host
from gbssl.graph import Space
from gbssl.neighbors import Points, rough_median

_RIDGE = 0.01
_COLUMN_RIDGE = 0.03
_WIDE = 25  # columns a class


class Discriminant:
    def __init__(self, space: Space) -> None:
        self.points = space.points
        self.copies, self._standard = space.copies, None
        if not self.points.is_sparse:
            # The default graph's columns are uncorrelated, so scaling them whitens them.
            xp, rough = self.points.backend.xp, rough_median(self.points)
            as_is = xp.stack([rough, xp.ones_like(rough)])
            moments = sum(self.points.blockwise(partial(_moments, as_is)))
            means, squares = xp.asarray(moments) / len(self.points)
            variances = xp.maximum(squares - means**2, 1e-30)
            scales = (variances + _COLUMN_RIDGE * variances.mean()) ** -0.5
            self._standard = xp.stack([rough + means, scales])
        squares = self.points.blockwise(partial(_squares, self._standard))
        self._squares = self.points.backend.xp.concatenate(squares)

    def votes(self, beliefs: Array) -> Array:
        """Each row's likelihood under each class, as a share of its largest.

        Rows are reduced to their dot products with the classes' means. Each is judged without its
        own part in those means, which would only confirm its belief.
        """
        points, backend, home = self.points, self.points.backend, backend_of(beliefs)
        xp, copies, beliefs = backend.xp, self.copies, move(beliefs, backend)
        beliefs = beliefs if copies.all_distinct else beliefs[copies.firsts]
        sizes = xp.ones(len(points)) @ beliefs + 1e-30
        means = sum(points.blockwise(partial(_weighted_sums, self._standard), beliefs)) / sizes
        table = _joined(points.blockwise(partial(_products, self._standard, means)))
        chunks = backend.chunks(*table.shape)

        def fair(rows: slice) -> Array:
            return table[rows] - self._squares[rows, None] * (beliefs[rows] / sizes)

        def moments(rows: slice) -> Array:
            # Among few columns, the lack of its own part would give a row's class away.
            values = fair(rows) if points.width > _WIDE * table.shape[1] else table[rows]
            weighted = values * (beliefs[rows] @ xp.ones(table.shape[1]))[:, None]
            return xp.stack([beliefs[rows].T @ values, weighted.T @ values])

        fitted = _fit(to_host(sizes), *to_host(sum(backend.map(moments, chunks))))
        slopes, offsets = map(backend.upload, fitted)

        def vote(rows: slice) -> None:
            scores = fair(rows) @ slopes + offsets
            table[rows] = xp.exp(xp.maximum(scores - backend.row_peaks(scores)[:, None], -60))

        backend.map(vote, chunks)
        return move(table if copies.all_distinct else table[copies.groups], home)


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else backend_of(parts[0]).xp.concatenate(parts)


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
    if points.is_sparse:
        return points.sparse(slice(None)).T.tocsr() @ weights
    return sum(
        _scaled(points, standard, lambda block, rows: block.T @ weights[rows].astype(block.dtype))
    )


def _squares(standard: Array, points: Points) -> Array:
    backend = points.backend
    if points.is_sparse:
        return backend.squared_norms(points.sparse(slice(None)))
    return backend.xp.concatenate(
        _scaled(points, standard, lambda block, _: backend.row_dots(block, block))
    )


def _products(standard: Array, means: Array, points: Points) -> Array:
    if points.is_sparse:
        return points.sparse(slice(None)) @ means
    table = points.backend.xp.empty((len(points), means.shape[1]))

    def fill(block: Array, rows: slice) -> None:
        table[rows] = block @ means.astype(block.dtype)

    _scaled(points, standard, fill)
    return table


def _fit(sizes: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slopes and offsets of the log-likelihoods under normal classes with one covariance."""
    means, count = sums / sizes[:, None], len(sizes)
    centre = sizes @ means / sizes.sum()
    within = (squares - sums.T @ means) / sizes.sum()
    ridge = _RIDGE * np.trace(within) + 1e-9 * np.trace(squares) / sizes.sum() + 1e-300
    slopes = np.linalg.solve(within + ridge / count * np.eye(count), (means - centre).T)
    return slopes, -((means + centre) / 2 * slopes.T).sum(axis=1)
