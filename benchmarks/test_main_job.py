"""Exact search, the solver, and the whole LGC call."""

import numpy as np
import pytest
from sklearn.semi_supervised import LabelSpreading

import gbssl
from benchmarks import peers
from benchmarks.datasets import draw_labels, load


def test_exact_search(race):
    X = load("fashion")[0].astype(np.float32)
    judge = peers.recall_judge(X, 15, sample=500)
    ratio = race(
        "Exact search, Fashion-MNIST",
        lambda: gbssl.knn(X, 15, search="exact"),
        {"Bare all-pairs product": lambda: peers.all_pairs_product(X)},
        target=2,
        quality=lambda found: judge(found) if found else "",
        rounds=1,
    )
    assert ratio >= 2


def test_solver(race):
    X, truth = load("fashion")
    y, graph = draw_labels(truth, 100, seed=0), gbssl.knn_graph(X.astype(np.float32))
    exact = peers.scipy_cg(peers.lgc_matrix(graph.weights, np.float64), y, 1e-9)
    matrix = peers.lgc_matrix(graph.weights, np.float32)

    def error(scores):
        return np.linalg.norm(scores - exact) / np.linalg.norm(exact)

    # The peer is handed its matrix, and the loosest tolerance that happens to be enough.
    tolerances = np.geomspace(4e-4, 1e-6, 14)
    rtol = next(rtol for rtol in tolerances if error(peers.scipy_cg(matrix, y, rtol)) <= 1e-4)
    ratio = race(
        "LGC on a built graph, Fashion-MNIST",
        lambda: gbssl.propagate(graph, y, method="lgc").scores,
        {"SciPy cg": lambda: peers.scipy_cg(matrix, y, rtol)},
        target=2,
        quality=lambda scores: f"error {error(scores):.0e}",
        rounds=7,
    )
    assert ratio >= 2


@pytest.mark.parametrize("name", ["optdigits", "isolet"])
def test_whole_lgc_call(name, race):
    X, truth = load(name)
    X, y = X.astype(np.float32), draw_labels(truth, 100, seed=0)
    spreading = LabelSpreading(kernel="knn", n_neighbors=15, alpha=0.99, max_iter=10_000, n_jobs=-1)
    ratio = race(
        f"Whole LGC call, {name}",
        lambda: gbssl.propagate(X, y, method="lgc").labels,
        {"LabelSpreading": lambda: spreading.fit(X, y).transduction_},
        target=4,
        quality=peers.accuracy_judge(truth, y),
        rounds=5,
        peer_rounds=3,
    )
    assert ratio >= 4
