"""Self-training: linear discriminant analysis, fitted to the pool's probabilities of all rows."""

from functools import partial

import numpy as np

from gbssl.backends import Array, Sparse, as_dense, move, spans, to_host
from gbssl.methods.auto.models.base import Scores, predicted
from gbssl.methods.auto.models.linear import LinearModel, Scaling
from gbssl.methods.auto.task import Task
from gbssl.neighbors import Points

_COLUMN_RIDGE = 0.03  # of the mean variance, so that a quiet column is not magnified
_RIDGE = 0.03  # of the mean variance within a class
_WIDE = 25  # columns a class. Among fewer, the lack of its own part would give a row's class away


def scores(task: Task, proba: Array) -> Scores | None:
    """Rows are first reduced to their dot products with the class means, so any width will do.

    Each is scored without its own part in those means, which would only confirm its class.
    """
    if (features := task.features) is None:
        return None
    view, candidates, backend = features.points, task.candidates, features.points.rows.backend
    centre, variances = view.means, view.variances
    if not variances.any():
        return None
    # The graph's columns are uncorrelated, so scaling whitens them. Words are already weighted.
    scale = (variances + _COLUMN_RIDGE * variances.mean()) ** -0.5
    scaling = Scaling(0 * centre, scale**0) if view.rows.is_sparse else Scaling(centre, scale)
    proba **= task.settings.sharpening
    members = features.of_distinct(candidates.matrix(task.clamp(proba)))
    sizes = to_host(backend.xp.ones(members.shape[0], dtype=np.float32) @ members) + 1e-9
    parts = view.rows.blockwise(partial(_sums, scaling), members)
    means = (to_host(sum(sums for sums, _ in parts)) / sizes).astype(np.float32)
    squares = backend.xp.concatenate([squares for _, squares in parts])

    sample = backend.upload(features.sample)
    weights, Z = to_host(members[sample]), scaling.on(backend)(view.sample, slice(None))
    if view.rows.width < len(sizes):  # there is nothing to reduce
        coefficients, intercepts = _gaussian_log_likelihoods(to_host(as_dense(Z)), weights, means.T)
        # A row's part in its own score is its squared Mahalanobis distance: about the width.
        gains, squares = np.full(len(sizes), view.rows.width), backend.xp.ones_like(squares)
    else:
        reduced = to_host(Z @ backend.upload(means))
        if view.rows.width > _WIDE * len(sizes):
            reduced = reduced - to_host(squares[sample])[:, None] * as_dense(weights) / sizes
        slopes, intercepts = _gaussian_log_likelihoods(reduced, weights)
        coefficients, gains = means @ slopes, slopes.diagonal()
    found = predicted(LinearModel("points", scaling, coefficients, intercepts), task)

    own = task.graph.backend.upload((gains / sizes).astype(np.float32))
    proba *= candidates.look_up(own)
    proba *= move(features.of_all(squares), task.graph.backend)[:, None]
    return found._replace(table=task.graph.backend.xp.subtract(found.table, proba, out=proba))


def _sums(scaling: Scaling, points: Points, members: Array | Sparse) -> tuple[Array, Array]:
    """Z' members, (d, c), and each row's squared length."""
    backend, scaled = points.backend, scaling.on(points.backend)

    def sums(rows: slice) -> tuple[Array, Array]:
        block = scaled(points, rows)
        return as_dense(block.T @ members[rows]), backend.squared_norms(block).astype(np.float32)

    # With at least as many rows as columns, a chunk's sums are no larger than its work.
    height = max(backend.chunk_elements // points.row_cost, points.width)
    totals, squares = zip(*backend.map(sums, spans(len(points), height)), strict=True)
    return sum(totals), backend.xp.concatenate(squares)


def _gaussian_log_likelihoods(
    X: np.ndarray, weights: Array, known: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and intercepts for normal classes with one covariance, from weighted members.

    The (c, d) means of the classes may be `known` from more rows than these.
    """
    sizes, count = weights.sum(axis=0, dtype=np.float64) + 1e-9, X.shape[1]
    centre = (weights.sum(axis=1) @ X / sizes.sum()).astype(X.dtype)
    X = (X - centre).astype(np.float32, copy=False)
    sums = weights.T @ X
    X *= np.sqrt(weights.sum(axis=1))[:, None]
    total = X.T @ X / sizes.sum()
    means = sums / sizes[:, None]
    within = total - sums.T @ means / sizes.sum()
    ridge = _RIDGE * max(np.trace(within), 0) + 1e-5 * np.trace(total) + 1e-30
    means = means if known is None else known - centre
    slopes = np.linalg.solve(within + ridge / count * np.eye(count), means.T)
    return slopes.astype(np.float32), -((means / 2 + centre) * slopes.T).sum(axis=1)
