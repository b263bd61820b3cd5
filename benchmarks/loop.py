"""How well suggest, suspects and predict work, on real sets. `python -m benchmarks.loop`."""

import argparse
import warnings

import numpy as np

import gbssl
from benchmarks.datasets import draw_labels, load

SETS = "optdigits", "usps", "pendigits", "satimage", "coil20", "isolet", "reuters_r8"
MOST_PICKS = 100


def per_class(truth, count, seed):
    order, y = np.random.default_rng(seed).permutation(len(truth)), np.full(len(truth), -1)
    for code in np.unique(truth):
        y[order[truth[order] == code][:count]] = code
    return y


def accuracy(graph, truth, y):
    return 100 * (gbssl.propagate(graph, y).labels == truth)[y < 0].mean()


def suggested(graph, truth, seed):
    """Four rounds from one label a class to five; and twice as many labels drawn at random."""
    y, classes = per_class(truth, 1, seed), truth.max() + 1
    for _ in range(4):
        picks = gbssl.propagate(graph, y).suggest(classes)
        y[picks] = truth[picks]
    at_random = draw_labels(truth, 10 * classes, seed), per_class(truth, 10, seed)
    return [accuracy(graph, truth, given) for given in (y, *at_random)]


def picks_to_find(graph, truth, seed):
    """Picks until a withheld class turns up, five at a time; and what random picks would need."""
    withheld = np.random.default_rng(seed).integers(truth.max() + 1)
    y = np.where(truth == withheld, -1, per_class(truth, 5, seed))
    at_random = ((y < 0).sum() + 1) / ((truth == withheld).sum() + 1)
    for done in range(0, MOST_PICKS, 5):
        picks = gbssl.propagate(graph, y).suggest(5)
        if (truth[picks] == withheld).any():
            return done + 1 + np.argmax(truth[picks] == withheld), min(at_random, MOST_PICKS)
        y[picks] = truth[picks]
    return MOST_PICKS, min(at_random, MOST_PICKS)


def flips_found(graph, truth, seed):
    """With 20 labels a class and a tenth flipped, the percentage of top suspects that are flips."""
    y, random, classes = per_class(truth, 20, seed), np.random.default_rng(seed), truth.max() + 1
    flipped = random.choice(np.flatnonzero(y >= 0), 2 * classes, replace=False)
    y[flipped] = (y[flipped] + random.integers(1, classes, len(flipped))) % classes
    return [100 * np.isin(gbssl.propagate(graph, y).suspects(len(flipped)), flipped).mean()]


def predicted(X, graph, truth, seed):
    """Accuracy on a tenth of the rows, when they are new and when they are part of the graph."""
    y = per_class(truth, 10, seed)
    new = (np.random.default_rng([seed, 1]).random(len(y)) < 0.1) & (y < 0)
    answers = (
        gbssl.propagate(X[~new], y[~new]).predict(X[new]),
        gbssl.propagate(graph, y).labels[new],
    )
    return [100 * (labels == truth[new]).mean() for labels in answers]


COLUMNS = (
    *("5 a class by suggest", "10 a class at random", "10 of each class"),
    *("Picks to a withheld class", "At random"),
    "Suspects that are flips",
    *("predict", "Included"),
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--draws", type=int, default=5)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", ".*result.unreached marks them")
    print("| Set |", " | ".join(COLUMNS), "|\n" + "|---" * (len(COLUMNS) + 1) + "|")
    table = []
    for name in arguments.sets:
        X, truth = load(name)
        graph = gbssl.knn_graph(X)
        draws = [
            [
                *suggested(graph, truth, seed),
                *picks_to_find(graph, truth, seed),
                *flips_found(graph, truth, seed),
                *predicted(X, graph, truth, seed),
            ]
            for seed in range(arguments.draws)
        ]
        table.append(np.mean(draws, axis=0))
        print(f"| {name} |", " | ".join(f"{value:.1f}" for value in table[-1]), "|", flush=True)
    print("| Mean |", " | ".join(f"{value:.1f}" for value in np.mean(table, axis=0)), "|")


if __name__ == "__main__":
    main()
