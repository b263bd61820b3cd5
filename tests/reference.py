"""Dense float64 arithmetic, written straight from the formulas and sharing nothing with gbssl."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

import gbssl


def rng(seed=0):
    return np.random.default_rng(seed)


def col(*values):
    return np.array(values, float)[:, None]


def path(*weights):
    return gbssl.Graph.from_adjacency(np.diag(weights, 1) + np.diag(weights, -1))


def blobs(n=120, d=4, classes=3, labelled=9, spread=2.0, seed=0):
    """Overlapping clusters, their true classes, and labels on the first few rows."""
    random = rng(seed)
    truth = np.arange(n) % classes
    X = random.normal(size=(classes, d))[truth] * spread + random.normal(size=(n, d))
    return X, truth, np.where(np.arange(n) < labelled, truth, -1)


def distances(X, metric="euclidean"):
    X = np.asarray(X, np.float64)
    table = cdist(X, X, metric)
    np.fill_diagonal(table, np.inf)
    return table


def neighbours(X, k, metric="euclidean"):
    table = distances(X, metric)
    indices = np.argsort(table, axis=1, kind="stable")[:, :k]
    return indices, np.take_along_axis(table, indices, axis=1)


def rbf_graph(X, k, sigma):
    indices, lengths = neighbours(X, k)
    W = np.zeros((len(X), len(X)))
    np.put_along_axis(W, indices, np.exp(-(lengths**2) / (2 * sigma**2)), axis=1)
    return np.maximum(W, W.T)


def one_hot(y):
    return (y[:, None] == np.unique(y[y >= 0])).astype(float)


def transition(W, method):
    degrees = np.where(W.sum(axis=1) > 0, W.sum(axis=1), 1)
    if method == "lgc":
        return W / np.sqrt(degrees)[:, None] / np.sqrt(degrees)
    return W / degrees[:, None]


def scores(W, y, method, alpha=0.99):
    W, Y = np.asarray(W, np.float64), one_hot(y)
    if method in ("lgc", "gfhf", "lnp"):
        return np.linalg.solve(np.eye(len(W)) - alpha * transition(W, method), Y)
    F, degrees = np.zeros_like(Y), W.sum(axis=1)
    L = np.diag(degrees) - W
    pieces = connected_components(W > 0)[1]
    for piece in np.unique(pieces[y >= 0]):
        given, free = (pieces == piece) & (y >= 0), (pieces == piece) & (y < 0)
        if method == "harmonic":
            F[given] = Y[given]
            F[free] = np.linalg.solve(L[free][:, free], W[free][:, given] @ Y[given])
        elif (rows := pieces == piece).sum() > 1:
            sources = np.where(given[:, None], Y - Y[given].mean(axis=0), 0)[rows]
            # Adding d d' makes L invertible and forces degree-weighted means of zero.
            F[rows] = np.linalg.solve(
                L[rows][:, rows] + np.outer(degrees[rows], degrees[rows]), sources
            )
    return F
