"""The peers' accuracy, kept under results/ so that a long run resumes.

``python -m benchmarks.accuracy_peers [GROUP ...]`` fills the cache ahead of time.
"""

import json
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import scipy.sparse as sp

from benchmarks import accuracy_sets, everyday

CACHE = Path(__file__).parent.parent / "results" / "accuracy"
GRAPH_PEERS = ("LabelSpreading", "Tuned", "Laplace", "Laplace, centred", "Poisson", "Random walk")
SUPERVISED = ("Logistic", "Forest")
# On a split graph, GraphLearning's Poisson system has no solution and its solver would take
# 100,000 steps. Where there is a solution it takes a few hundred.
POISSON_STEPS = 2_000

Labeller = Callable[[np.ndarray], np.ndarray]


def accuracy(labels: np.ndarray, given: np.ndarray, y: np.ndarray) -> float:
    """Return the percentage of hidden rows that are labelled right."""
    return 100 * float(np.mean((labels == y)[given < 0]))


def peer_accuracies(name: str, group: str | None = None) -> dict[str, list[float]]:
    """Return each peer's accuracy on each of a set's draws. `group` is one of `everyday`'s."""
    file = CACHE / f"{group}-{name}.json" if group else CACHE / f"{name}.json"
    if not file.exists():
        X, y = everyday.load(group, name) if group else accuracy_sets.load(name)
        draws = [*everyday.draws(group, y)] if group else [g for _, g in accuracy_sets.draws(y)]
        with warnings.catch_warnings(action="ignore"):
            found = {
                peer: [accuracy(label(given), given, y) for given in draws]
                for peer, label in (everyday.peers(group, X) if group else peers(X)).items()
            }
        CACHE.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(found))
    return json.loads(file.read_text())


def peers(X: Any) -> dict[str, Labeller]:
    """Return each peer as a function from given labels to all labels, on exact neighbours."""
    import graphlearning as gl
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import StandardScaler
    from sklearn.semi_supervised import LabelSpreading

    X = X.astype(np.float64)
    n = X.shape[0]
    distances, indices = NearestNeighbors(n_neighbors=11).fit(X).kneighbors(X)
    # GraphLearning divides by the last distance, which is zero among many duplicates.
    distances[:, 1:] = np.maximum(distances[:, 1:], 1e-12)
    W = gl.weightmatrix.knn(None, 10, knn_data=(indices, distances))

    def spreading(given, k, **options):
        # The graph of kernel="knn", without a new search for every draw.
        edges = np.ones(n * k), indices[:, :k].ravel(), np.arange(0, n * k + 1, k)
        model = LabelSpreading(kernel=lambda *_: sp.csr_matrix(edges, shape=(n, n)), **options)
        model.fit(np.zeros((n, 1)), given)
        return np.where(model.label_distributions_.any(axis=1), model.transduction_, -1)

    def graph_learning(given, model):
        return model.fit_predict(np.flatnonzero(given >= 0), given[given >= 0])

    def poisson(given):
        solver = partial(gl.utils.conjgrad, max_iter=POISSON_STEPS)
        with mock.patch.object(gl.utils, "conjgrad", solver):
            return graph_learning(given, gl.ssl.poisson(W))

    def supervised(given, model, features):
        if sp.issparse(features):  # Words in no labelled row teach nothing and cost minutes.
            features = features[:, np.unique(features[given >= 0].indices)]
        return model.fit(features[given >= 0], given[given >= 0]).predict(features)

    # The better habit for each kind of features: standardised columns, or little shrinkage.
    scaled, C = (X, 100) if sp.issparse(X) else (StandardScaler().fit_transform(X), 1)
    labellers = (
        partial(spreading, k=7),
        partial(spreading, k=11, alpha=0.95, max_iter=1000),
        partial(graph_learning, model=gl.ssl.laplace(W)),
        partial(graph_learning, model=gl.ssl.laplace(W, mean_shift=True)),
        poisson,
        partial(graph_learning, model=gl.ssl.randomwalk(W)),
        partial(supervised, model=LogisticRegression(C=C, max_iter=300), features=scaled),
        partial(supervised, model=RandomForestClassifier(random_state=0), features=X),
    )
    return dict(zip(GRAPH_PEERS + SUPERVISED, labellers, strict=True))


if __name__ == "__main__":
    groups = accuracy_sets.GROUPS | everyday.GROUPS
    for group in sys.argv[1:] or groups:
        for name in groups[group]:
            found = peer_accuracies(name, group if group in everyday.GROUPS else None)
            print(f"{name:20}", *(f"{np.mean(each):5.1f}" for each in found.values()), flush=True)
