"""A second opinion from the features: linear discriminant analysis on the current beliefs."""

import numpy as np

from gbssl.backends import Array, backend_of, move, to_host
from gbssl.graph.space import Space
from gbssl.neighbors import Points
from gbssl.neighbors.sparse import SparsePoints

_RIDGE = 0.01


class Discriminant:
    def __init__(self, space: Space) -> None:
        self.points: Points = space.points
        self.copies, backend = space.copies, self.points.backend
        if isinstance(self.points, SparsePoints):
            self._sparse = self.points.sparse(slice(None))
            self._transposed = self._sparse.T.tocsr()
            self._squares = backend.row_sums(backend.with_data(self._sparse, self._sparse.data**2))
        else:
            points = self.points
            self._chunks = backend.chunks(len(points), points.width)
            rough = points.frame(slice(None))
            sums = backend.map(lambda rows: (points.dense(rows) - rough).sum(axis=0), self._chunks)
            self._origin = rough + sum(sums) / len(points)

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
        points, backend = self.points, self.points.backend
        if points.is_sparse:
            return self._sparse @ (self._transposed @ weights) - self._squares[:, None] * weights

        def sums(rows: slice) -> Array:
            block = points.dense(rows) - self._origin
            return block.T @ weights[rows].astype(block.dtype)

        def products(rows: slice) -> Array:
            block = points.dense(rows) - self._origin
            return block @ means - backend.row_dots(block, block)[:, None] * weights[rows]

        means = sum(backend.map(sums, self._chunks))
        return backend.xp.concatenate(backend.map(products, self._chunks))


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
