"""What an expert would write without gbssl, and ways to judge both sides' answers."""

import os

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import cg

ALPHA = 0.99
CORES = os.cpu_count()


def all_pairs_product(X):
    """Every dot product, in tiles, with nothing selected from them."""
    tile = np.empty((2048, len(X)), X.dtype)
    for start in range(0, len(X), 2048):
        rows = X[start : start + 2048].copy()
        np.matmul(rows, X.T, out=tile[: len(rows)])


def lgc_matrix(weights, dtype):
    scale = sp.diags_array(weights.sum(axis=1, dtype=np.float64) ** -0.5)
    matrix = sp.eye_array(weights.shape[0]) - ALPHA * (scale @ weights @ scale)
    return sp.csr_array(matrix).astype(dtype)


def scipy_cg(matrix, y, rtol):
    sources = (y == np.unique(y[y >= 0])[:, None]).astype(matrix.dtype)
    return np.column_stack([cg(matrix, source, rtol=rtol)[0] for source in sources])


def nndescent(X, k):
    from pynndescent import NNDescent

    indices, distances = NNDescent(X, n_neighbors=k + 1, random_state=0, n_jobs=-1).neighbor_graph
    return indices[:, 1:], distances[:, 1:]


def faiss_hnsw(X, k):
    import faiss

    index = faiss.IndexHNSWFlat(X.shape[1], 16)
    index.add(X)
    index.hnsw.efSearch = 32
    squares, indices = index.search(X, k + 1)
    return indices[:, 1:], np.sqrt(squares[:, 1:])


def nndescent_and_cg(X, y):
    """LGC with local bandwidths and class mass normalisation."""
    indices, distances = nndescent(X, 15)
    data = np.exp(-4 * (distances / distances[:, -1:]) ** 2).ravel()
    one_way = sp.csr_array((data, indices.ravel(), np.arange(0, data.size + 1, 15)))
    one_way.resize(len(X), len(X))
    scores = scipy_cg(lgc_matrix(one_way + one_way.T, np.float32), y, 1e-4)
    return (scores / scores.sum(axis=0)).argmax(axis=1)


def graphlearning_laplace(X, y):
    import graphlearning as gl

    rows = np.flatnonzero(y >= 0)
    return gl.ssl.laplace(gl.weightmatrix.knn(X, 10), mean_shift=True).fit_predict(rows, y[rows])


def recall_judge(X, k, sample=2000):
    """A function that gives the recall of (indices, ...) on a sample, by float64 brute force."""
    from sklearn.metrics import euclidean_distances

    rows = np.random.default_rng(1).choice(X.shape[0], sample, replace=False)
    wide = X.astype(np.float64)
    table = euclidean_distances(wide[rows], wide, squared=True)
    table[np.arange(sample), rows] = np.inf
    limits = np.partition(table, k - 1, axis=1)[:, k - 1 : k] * (1 + 1e-9)

    def judge(found):
        within = np.take_along_axis(table, found[0][rows].astype(np.intp), axis=1) <= limits
        return f"recall {within.mean():.3f}"

    return judge


def accuracy_judge(truth, y):
    return lambda labels: f"accuracy {(labels == truth)[y < 0].mean():.1%}"
