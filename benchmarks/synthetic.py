"""Made-up data at sizes that no real set here reaches."""

import numpy as np


def manifold_blocks(rows, width, classes, hidden=12, seed=0):
    """Blocks of (features, classes): clusters in a few hidden dimensions, bent, plus noise."""
    random = np.random.default_rng(seed)
    centres = random.normal(0, 1.2 if classes < 100 else 3, (classes, hidden)).astype(np.float32)
    lift = random.normal(0, (hidden * centres.var() + hidden) ** -0.5, (hidden, width))
    for start in range(0, rows, 50_000):
        truth = random.integers(0, classes, min(50_000, rows - start))
        points = centres[truth] + random.standard_normal((len(truth), hidden), np.float32)
        noise = random.standard_normal((len(truth), width), np.float32)
        yield np.tanh(points @ lift.astype(np.float32)) + 0.05 * noise, truth


def manifold(rows, width, classes, hidden=12, out=None):
    X = np.empty((rows, width), np.float32) if out is None else out
    truth, start = np.empty(rows, np.int64), 0
    for block, codes in manifold_blocks(rows, width, classes, hidden):
        X[start : start + len(block)], truth[start : start + len(block)] = block, codes
        start += len(block)
    return X, truth


def blobs(rows, width, classes, out=None):
    """Round Gaussian clusters that overlap: no structure inside a class for a search to use."""
    random, X = (
        np.random.default_rng(0),
        np.empty((rows, width), np.float32) if out is None else out,
    )
    centres, truth = random.normal(0, 0.4, (classes, width)), random.integers(0, classes, rows)
    for start in range(0, rows, 50_000):
        block = centres[truth[start : start + 50_000]]
        X[start : start + 50_000] = block + random.standard_normal(block.shape, np.float32)
    return X, truth


def embeddings(rows, width=384, topics=200, seed=0):
    """Unit vectors with a flat spectrum: many topics, each spread over directions of its own."""
    random = np.random.default_rng(seed)
    truth = random.integers(0, topics, rows)
    X = 0.5 * random.standard_normal((rows, width), np.float32)
    for topic in range(topics):
        members = np.flatnonzero(truth == topic)
        spread = random.normal(size=(len(members), 16)) @ random.normal(0, 0.25, (16, width))
        X[members] += random.normal(0, 0.7, width) + spread
    return X / np.linalg.norm(X, axis=1, keepdims=True), truth % 20
