"""Data that the tests of Dask input share."""

import dask.array as da
import numpy as np

from benchmarks.synthetic import manifold


def labelled(rows=2400, width=64, classes=5, every=50):
    """Overlapping clusters, so that many rows lie near a border, with some equal rows."""
    X, truth = manifold(rows, width, classes, hidden=6)
    X[100:108], X[-1] = X[5], X[700 % rows]
    return X.astype(np.float64), np.where(np.arange(rows) % every == 0, truth, -1)


def uneven(X):
    """Blocks of very different heights, among them empty ones, each cut across its columns."""
    n, width = X.shape
    heights = 0, 3, n // 3, 0, 1, n // 6, n - 4 - n // 3 - n // 6, 0
    return da.from_array(X, chunks=(heights, (width // 2, width - width // 2)))


def chain(rows=600):
    """A line with labels at one end, whose far rows need follow-up solves."""
    X = np.c_[np.arange(rows) + np.random.default_rng(0).uniform(0, 0.3, rows), np.zeros(rows)]
    y = np.full(rows, -1)
    y[[0, 40]] = 0, 1
    return X, y
