"""AnchorGraph: every row is a mix of a few k-means centres, and only the centres get scores."""

import numpy as np
lazy from scipy.linalg import cho_factor, cho_solve

from gbssl._support import check_count
from gbssl.backends import HOST, Array, Sparse, spans, to_host
from gbssl.decomposition import kmeans
from gbssl.graph import LocalSpace, minimise_on_simplex
from gbssl.methods.base import Columns, Method, Problem
from gbssl.neighbors import Points, sample_rows
from gbssl.solvers import Status

DEFAULT_ANCHORS = 500
NEAREST_ANCHORS = 3
GAMMA = 0.01
RIDGE = 1e-6
_TRAINING_ROWS = 100  # for each anchor
_KMEANS_ROUNDS = 5


class Anchor(Method):
    """F = Z (Zl'Zl + gamma (G - G Lam^-1 G))^-1 Zl' Yl, with each column divided by its sum."""

    name = "anchor"
    options = ("anchors",)

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        assert isinstance(self.graph.space, LocalSpace)
        n, count = len(self.graph), problem.anchors
        count = min(DEFAULT_ANCHORS, n) if count is None else check_count("anchors", count)
        if count > n:
            raise ValueError(f"anchors={count:,} is more than the {n:,} rows.")
        points = self.graph.space.raw
        needed = 32 * count * (count + points.width)
        HOST.require_memory(needed, f"anchors={count:,}", "Use fewer anchors.")
        mixes = to_host(anchor_mixes(points, count, np.random.default_rng(problem.solver.seed)))
        mixes = mixes[:, np.flatnonzero(mixes.sum(axis=0))]
        self.mixes, self._labelled_mixes = self.backend.upload(mixes), mixes[self.labels.rows]
        self._masses = mixes.sum(axis=0)
        self.chosen["anchors"] = mixes.shape[1]

        gram = (mixes.T @ mixes).toarray()
        smoothness = gram - (gram / self._masses) @ gram
        fit = (self._labelled_mixes.T @ self._labelled_mixes).toarray()
        self._factors = cho_factor(fit + GAMMA * smoothness + RIDGE * np.eye(len(gram)))

    @property
    def converges(self) -> bool:
        return False

    def _solve(self, block: np.ndarray) -> np.ndarray:
        return cho_solve(self._factors, block)

    def solve(self, classes: slice) -> Columns:
        on_anchors = self._solve(self._labelled_mixes.T @ self.labels.one_hot(classes))
        on_anchors /= np.maximum(self._masses @ on_anchors, 1e-12)
        scores = self.backend.product(self.mixes)(self.backend.upload(on_anchors))
        mass = self.backend.xp.maximum(scores, 0)
        resolved = self.backend.row_peaks(mass) > 0
        return Columns(scores, mass, resolved, Status("direct", error_bound=None))

    def influence(self, row: int) -> np.ndarray:
        mix = to_host(self.mixes[row : row + 1]).toarray()[0]
        shares, masses = (self._labelled_mixes @ self._solve(np.c_[mix, self._masses])).T
        return shares / np.maximum(np.bincount(self.labels.codes, masses), 1e-12)[self.labels.codes]


def anchor_mixes(points: Points, count: int, rng: np.random.Generator) -> Sparse:
    """Z, whose row i is the convex mix of i's nearest anchors that comes closest to it."""
    backend, xp, n = points.backend, points.backend.xp, len(points)
    origin = None if points.is_sparse else points.frame(slice(None))

    def coordinates(rows: Array | slice) -> Array:
        block = points.coordinates(rows, np.float64)
        return block if origin is None else block - origin

    training = coordinates(sample_rows(points, _TRAINING_ROWS * count, rng)).astype(np.float32)
    anchors = kmeans(training, count, rng, _KMEANS_ROUNDS).astype(np.float64)
    among, transposed = anchors @ anchors.T, xp.ascontiguousarray(anchors.T)
    nearest = min(NEAREST_ANCHORS, anchors.shape[0])

    def embed(rows: slice) -> tuple[Array, Array]:
        block = coordinates(rows)
        products = block @ transposed
        ranked = xp.argpartition(among.diagonal() / 2 - products, nearest - 1, axis=1)
        near = xp.sort(ranked[:, :nearest], axis=1)
        toward = xp.take_along_axis(products, near, axis=1)
        grams = among[near[:, :, None], near[:, None, :]] - toward[:, :, None] - toward[:, None, :]
        grams += backend.squared_norms(block)[:, None, None]
        allowed = xp.ones(near.shape, dtype=bool)
        if points.lengths is not None:
            allowed &= (points.lengths[rows] > 0)[:, None]
        return near, minimise_on_simplex(grams, allowed)

    near, shares = zip(*backend.map(embed, spans(n, backend.tile_rows), "Anchors"), strict=True)
    near, shares = xp.concatenate(near).reshape(-1), xp.concatenate(shares).reshape(-1)
    return backend.csr(shares, near, xp.arange(n + 1) * nearest, (n, anchors.shape[0]))
