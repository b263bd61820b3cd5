"""What `encode` gains on a sample of covertype: python -m benchmarks.encode_gain"""

import warnings

import numpy as np
import pandas as pd
from sklearn.preprocessing import scale

import gbssl
from benchmarks.datasets import draw_labels, load

ROWS, LABELS, DRAWS = 50_000, 1000, 5


def accuracy(graph, truth):
    shares = []
    for seed in range(DRAWS):
        y = draw_labels(truth, LABELS, seed)
        shares.append((gbssl.propagate(graph, y).labels == truth)[y < 0].mean())
    return np.mean(shares)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*no path")  # such rows count as wrong
    X, truth = load("covertype")
    rows = np.random.default_rng(0).choice(len(X), ROWS, replace=False)
    X, truth = X[rows].astype(np.float64), truth[rows]
    forms = {"raw": X, "all scaled": scale(X), "encode": gbssl.encode(pd.DataFrame(X))}
    for name, features in forms.items():
        default = accuracy(gbssl.knn_graph(features), truth)
        plain = accuracy(gbssl.Graph.from_neighbors(*gbssl.knn(features)), truth)
        print(f"{name:<12}default graph {default:.1%}, plain 15-NN graph {plain:.1%}")
