"""Made-up data at sizes that no real set here reaches."""

import numpy as np
import scipy.sparse as sp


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


def documents(rows, length, topics=20, words=100_000, seed=0):
    """Word counts by Zipf's law. A topic favours some words, and so does each of its 50 themes."""
    random = np.random.default_rng(seed)
    themes = random.integers(0, 50 * topics, rows)
    owners = np.repeat(np.arange(rows), random.poisson(length - 2, rows) + 2)

    def zipf(count):
        return (count ** random.random(len(owners))).astype(np.int64)

    favoured = random.integers(100, words, (51 * topics, 500))
    source = random.random(len(owners))
    lists = np.where(source < 0.15, themes[owners], 50 * topics + themes[owners] % topics)
    drawn = np.where(source < 0.25, favoured[lists, zipf(500)], zipf(words))
    ones = np.ones(len(owners), np.float32)
    return sp.csr_array((ones, (owners, drawn)), shape=(rows, words)), themes % topics


def short_texts(rows, length=10):
    """`documents` spelt out in made-up words of three to seven letters."""
    counts, truth = documents(rows, length)
    random = np.random.default_rng(0)
    letters = random.choice(list("abcdefghijklmnopqrstuvwxyz"), (counts.shape[1], 7))
    words = np.array(["".join(word[: random.integers(3, 8)]) for word in letters], object)
    return [" ".join(text) for text in np.split(words[counts.indices], counts.indptr[1:-1])], truth
