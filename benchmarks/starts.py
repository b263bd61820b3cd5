"""The figures in docs/results.md: guesses, class names, positives and networks.

Run ``python -m benchmarks.starts``, or name some of those four parts after it. Class names need
the ``embed`` extra.
"""

import sys
import warnings
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import normalize

import gbssl
from benchmarks import datasets, everyday

Rows = Iterator[dict[str, Any]]
EMBEDDINGS = everyday.GROUPS["embeddings"]
REUTERS = ["acq", "crude", "earn", "grain", "interest", "money-fx", "ship", "trade"]
POSITIVES, SEARCHES = 10, 20


def accuracy(labels: np.ndarray, y: np.ndarray, rows: Any = slice(None)) -> float:
    return 100 * float((labels == y)[rows].mean())


def smoothed(graph: gbssl.Graph, table: np.ndarray, alpha: float) -> np.ndarray:
    """Plain smoothing: the best class in the sum of (alpha T)^i P."""
    transition, values = normalize(graph.weights, "l1"), table
    for _ in range(30):
        values = alpha * (transition @ values) + table
    return values.argmax(axis=1)


@cache
def embedded(name: str) -> tuple[np.ndarray, np.ndarray, gbssl.Graph]:
    X, y = everyday.load("embeddings", name)
    return X, y, gbssl.knn_graph(X)


def networks() -> Rows:
    """Accuracy on the standard split. The guesses are those of a logistic model of the words."""
    for name in "cora", "citeseer":
        adjacency, y, split = datasets.load_graph(name)
        train, test = split["train"], split["test"]
        with np.load(datasets.path_of(f"{name}_words")) as stored:
            parts = stored["data"].astype(np.float32), stored["indices"], stored["indptr"]
            words = sp.csr_array(parts, shape=stored["shape"])
        given, edges = (
            dict(zip(train, y[train], strict=True)),
            gbssl.Graph.from_adjacency(adjacency),
        )
        unit = normalize(words)
        proba = LogisticRegression(C=10).fit(unit[train], y[train]).predict_proba(unit)
        found = {
            "edges": gbssl.propagate(edges, given).labels,
            "with words": gbssl.propagate(
                gbssl.Graph.from_adjacency(adjacency, features=words), given
            ).labels,
            "guesses": proba.argmax(axis=1),
            "smoothed": smoothed(edges, proba, 0.8),
            "corrected": gbssl.propagate(edges, given, predictions=proba).labels,
            "without y": gbssl.propagate(edges, predictions=proba).labels,
        }
        yield {"set": name} | {way: accuracy(labels, y, test) for way, labels in found.items()}


def guesses() -> Rows:
    """The net share of errors mended, and the points that random guesses add to some labels."""
    for name in EMBEDDINGS:
        _, y, graph = embedded(name)
        rng, count = np.random.default_rng(0), y.max() + 1
        wrong = (y + rng.integers(1, count, len(y))) % count
        flipped, useless = np.where(rng.random(len(y)) < 0.3, wrong, y), rng.permutation(y)
        plain = [smoothed(graph, np.eye(count, dtype="f4")[flipped], a) for a in (0.7, 0.8, 0.9)]
        errors = [(labels != y).sum() for labels in plain]
        ours, before = gbssl.propagate(graph, predictions=flipped).labels, (flipped != y).sum()
        row = {"set": name, "best smoothing": 100 * (1 - min(errors) / before)}
        row["mended"] = 100 * (1 - (ours != y).sum() / before)
        for each in 1, 5:
            given = datasets.draw_labels(y, each * count, 0)
            both = (gbssl.propagate(graph, given, predictions=p).labels for p in (None, useless))
            alone, beside = (accuracy(labels, y, given < 0) for labels in both)
            row[f"useless, {each} a class"] = beside - alone
        yield row


def names() -> Rows:
    """Accuracy from the classes' names as the data sets spell them, and with some labels."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    for name in everyday.GROUPS["texts"]:
        (texts, y), X = everyday.load("texts", name), everyday.load("embeddings", name)[0]
        classes = REUTERS if name == "reuters_r8" else np.setdiff1d(everyday.texts(name)[1], "oos")
        phrases = [str(each).removeprefix("atis_").replace("_", " ") for each in classes]
        vectors = model.encode(phrases)
        known = dict(zip([*phrases, *texts], [*vectors, *X], strict=True))
        graph = gbssl.knn_graph(texts, embed=lambda some, known=known: [known[t] for t in some])
        described = dict(enumerate(phrases))
        row = {"set": name, "nearest name": accuracy((X @ vectors.T).argmax(axis=1), y)}
        row["names"] = accuracy(gbssl.propagate(graph, descriptions=described).labels, y)
        for each in 1, 5:
            given = datasets.draw_labels(y, each * len(phrases), 0)
            for title, option in (f"{each} a class", None), (f"{each} and names", described):
                labels = gbssl.propagate(graph, given, descriptions=option).labels
                row[title] = accuracy(labels, y, given < 0)
        row["names, words"] = accuracy(gbssl.propagate(texts, descriptions=described).labels, y)
        yield row


def positives() -> Rows:
    """Average precision among the other rows, for random classes with enough rows."""
    for name in EMBEDDINGS:
        X, y, graph = embedded(name)
        unit, rng, found = normalize(X), np.random.default_rng(1), []
        classes = rng.permutation(np.flatnonzero(np.bincount(y) >= 2 * POSITIVES))
        for wanted in np.resize(classes, SEARCHES):
            rows = rng.choice(np.flatnonzero(y == wanted), POSITIVES, replace=False)
            is_given = np.isin(np.arange(len(y)), rows)
            models = {
                "logistic": LogisticRegression(),
                "balanced": LogisticRegression(class_weight="balanced"),
            }
            scores = {
                way: m.fit(unit, is_given).decision_function(unit) for way, m in models.items()
            }
            scores["similarity"] = gbssl.similarity(graph, rows)
            truth = y[~is_given] == wanted
            found.append(
                {w: average_precision_score(truth, s[~is_given]) for w, s in scores.items()}
            )
        yield {"set": name} | (100 * pd.DataFrame(found).mean()).to_dict()


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    parts = {part.__name__: part for part in (networks, guesses, names, positives)}
    for title in sys.argv[1:] or parts:
        table = pd.DataFrame(parts[title]()).set_index("set")
        table.loc["mean"] = table.mean()
        print(parts[title].__doc__, table.round(1).to_string(), "", sep="\n", flush=True)
