"""How accurate and how well calibrated the default is, beside its peers.

python -m benchmarks.accuracy [suite] [tables] [held-out] [graphs] [picked]
"""

import json
import lzma
import os
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import gbssl
from benchmarks import accuracy_sets, datasets
from benchmarks.accuracy_peers import GRAPH_PEERS, SUPERVISED, accuracy, peer_accuracies, peers

CALIBRATION_BUDGET = 20
# DGL's label propagation on the standard split, as DGL reports it.
PUBLISHED = {"cora": 69.2, "citeseer": 51.3, "pubmed": 71.4}
KEYWORDS = "acquire", "oil", "dividend", "wheat", "rate", "currency", "port", "tariffs"


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """Return the expected calibration error over ten bins of equal width."""
    bins = np.minimum((confidence * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, weights=confidence - right)).sum() / len(right))


def measure(name: str) -> dict[str, float]:
    """Return one set's row of the table."""
    X, y = accuracy_sets.load(name)
    graph, shares = gbssl.knn_graph(X), dict(enumerate(np.bincount(y) / len(y)))
    plain, informed, errors = [], [], []
    for budget, given in accuracy_sets.draws(y):
        result = gbssl.propagate(graph, given)
        plain.append(accuracy(result.labels, given, y))
        informed.append(accuracy(gbssl.propagate(graph, given, prior=shares).labels, given, y))
        if budget == CALIBRATION_BUDGET:
            hidden = given < 0
            errors.append(
                calibration_error(result.confidence[hidden], (result.labels == y)[hidden])
            )
    found = {"gbssl": plain, "True prior": informed, **peer_accuracies(name)}
    row = {column: float(np.mean(values)) for column, values in found.items()}
    row["Over best peer"] = row["gbssl"] - max(row[peer] for peer in GRAPH_PEERS)
    return row | {"ECE, %": 100 * float(np.mean(errors)) if errors else np.nan}


def compare_on(group: str) -> None:
    rows = {}
    for name in accuracy_sets.GROUPS[group]:
        rows[name] = measure(name)
        if len(rows) == 1:
            _print_header("Set", *rows[name])
        _print_row(name, rows[name].values())
    means = {column: np.nanmean([row[column] for row in rows.values()]) for column in rows[name]}
    _print_row("**Mean**", means.values())
    best = max(GRAPH_PEERS, key=means.__getitem__)
    fewer = 1 - (100 - means["gbssl"]) / (100 - means[best])
    worst = min(rows, key=lambda name: rows[name]["Over best peer"])
    print(f"\n{fewer:.1%} fewer errors than the best single peer, {best}.")
    print(f"Worst against a set's best peer: {rows[worst]['Over best peer']:+.1f} on {worst}.")


def compare_on_graphs() -> None:
    """As in the published figures, an unreached node counts as class 0."""
    _print_header("Graph", "gbssl", "Published")
    rows = []
    for name, published in PUBLISHED.items():
        adjacency, y, split = datasets.load_graph(name)
        given = np.full(len(y), -1)
        given[split["train"]] = y[split["train"]]
        labels = gbssl.propagate(gbssl.Graph.from_adjacency(adjacency), given).labels
        rows.append([100 * np.mean((np.maximum(labels, 0) == y)[split["test"]]), published])
        _print_row(name, rows[-1])
    _print_row("**Mean**", np.mean(rows, axis=0))


def compare_on_picked_labels() -> None:
    """Ten Reuters labels a topic: any of its documents, or only those that hold a keyword."""
    X, y = datasets.load("reuters_r8")
    with lzma.open(Path(os.environ["GBSSL_DATA"]) / "reuters_r8.jsonl.xz") as lines:
        words = [set(json.loads(line)["text"].split()) for line in lines]
    has_keyword = np.array([KEYWORDS[topic] in text for topic, text in zip(y, words, strict=True)])
    graph = gbssl.knn_graph(X)
    labellers = {"gbssl": lambda given: gbssl.propagate(graph, given).labels, **peers(X)}
    _print_header("Ten labels a topic", "gbssl", *GRAPH_PEERS, *SUPERVISED)
    for name, eligible in {"Any document": True, "By keyword": has_keyword}.items():
        found = []
        for seed in range(accuracy_sets.DRAWS):
            rng, given = np.random.default_rng(seed), np.full(len(y), -1)
            for topic in range(len(KEYWORDS)):
                given[rng.permutation(np.flatnonzero((y == topic) & eligible))[:10]] = topic
            found.append([accuracy(label(given), given, y) for label in labellers.values()])
        _print_row(name, np.mean(found, axis=0))


def _print_header(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")


def _print_row(name: str, figures: Iterable[float]) -> None:
    cells = ("" if np.isnan(figure) else f"{figure:.1f}" for figure in figures)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # unreached rows are expected, and count as wrong
    others = {"graphs": compare_on_graphs, "picked": compare_on_picked_labels}
    for part in sys.argv[1:] or [*accuracy_sets.GROUPS, *others]:
        others[part]() if part in others else compare_on(part)
