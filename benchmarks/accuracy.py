"""How accurate and how well calibrated the default is, beside its peers.

python -m benchmarks.accuracy [business] [business-more] [business-held-out] [texts]
                              [embeddings] [suite] [tables] [held-out] [graphs] [picked]
"""

import sys
import warnings
from collections.abc import Iterable
from functools import partial

import numpy as np

import gbssl
from benchmarks import accuracy_sets, datasets, everyday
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


def measure_everyday(graph: gbssl.Graph, y: np.ndarray, draws: Iterable[np.ndarray]) -> np.ndarray:
    """Return the accuracy and the calibration error in percent, each by budget and draw."""
    found = []
    for given in draws:
        result, hidden = gbssl.propagate(graph, given), given < 0
        error = calibration_error(result.confidence[hidden], (result.labels == y)[hidden])
        found.append([accuracy(result.labels, given, y), 100 * error])
    return np.transpose(found).reshape(2, 3, -1)


def compare_on_everyday(group: str) -> None:
    """The lead is over a set's best peer; on texts and embeddings, from 5 labels a class."""
    rows, judged = [], slice(not group.startswith("business"), None)
    for name in everyday.GROUPS[group]:
        X, y = everyday.load(group, name)
        ours, errors = measure_everyday(gbssl.knn_graph(X), y, everyday.draws(group, y))
        found = peer_accuracies(name, group)
        theirs = np.reshape(list(found.values()), (len(found), *ours.shape))
        if not rows:
            budgets = [f"{what} {budget}" for what in ("Accuracy", "ECE") for budget in (1, 2, 3)]
            _print_header(group, "gbssl", *found, "Lead", *budgets)
        lead = ours[judged].mean() - theirs[:, judged].mean(axis=(1, 2)).max()
        rows.append([ours.mean(), *theirs.mean(axis=(1, 2)), lead, *ours.mean(1), *errors.mean(1)])
        _print_row(name, rows[-1])
    _print_row("**Mean**", np.mean(rows, axis=0))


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
    words = [set(text.split()) for text in everyday.texts("reuters_r8")[0]]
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
    others |= {group: partial(compare_on_everyday, group) for group in everyday.GROUPS}
    for part in sys.argv[1:] or [*everyday.GROUPS, *accuracy_sets.GROUPS, "graphs", "picked"]:
        others[part]() if part in others else compare_on(part)
